//! Running a comparison: make the plan, compare each table, and give the verdict.

mod blocks;
mod checkpoint;
mod collector;
mod coverage;
mod execute;
mod fingerprint;
mod held;
mod keys;
mod moved;
mod recount;
mod reported;
mod resume;
mod router;
mod schedule;
mod seal;
mod shared_keys;
mod structure;
mod table;
mod tally;

use std::time::Duration;

use rowproof_model::{Checkpoints, DateTime, Difference, Error, Reporter, RunResult, RunStart, Verdict};

use crate::plan::Plan;
use crate::{Context, Request, Strategy};
pub(crate) use collector::{Compared, WrongKey};
pub(crate) use fingerprint::{Fingerprint, table_print};
pub(crate) use held::difference_of;
pub use resume::Resumption;
pub(crate) use schedule::Keys;
pub(crate) use seal::seal;
pub(crate) use tally::Tally;

/// A plan, with what is needed to run it.
#[derive(Clone, Copy)]
pub(crate) struct PlanRun<'a> {
    pub context: &'a Context,
    pub strategy: &'a Strategy,
    pub plan: &'a Plan,
    /// Whether the keys that differ are kept, for a repair.
    pub keeps_keys: bool,
}

/// For a run whose differences are not reported.
pub(crate) struct Silent;

impl Reporter for Silent {
    fn difference(&mut self, _difference: &Difference) -> Result<(), Error> {
        Ok(())
    }
}

/// Never fails: what went wrong is in the result, whose verdict is then `Failed`.
pub fn compare(context: &Context, request: &Request, reporter: &mut dyn Reporter) -> RunResult {
    compare_resumably(context, request, None, start(context, request), reporter)
}

/// Like `compare`, and saves its progress in `checkpoints`, which must be empty.
pub fn compare_resumably(
    context: &Context,
    request: &Request,
    checkpoints: Option<&dyn Checkpoints>,
    start: RunStart,
    reporter: &mut dyn Reporter,
) -> RunResult {
    let plan = || {
        let plan = Plan::make(context, request)?;
        let saving = checkpoints.map_or(Ok(()), |all| resume::save_plan(request, &plan, all));
        saving.map(|()| plan).map_err(Vec::from)
    };
    carry_out(context, request, (start, context.clock.elapsed()), plan, checkpoints, reporter)
}

fn carry_out(
    context: &Context,
    request: &Request,
    (start, began): (RunStart, Duration),
    plan: impl FnOnce() -> Result<Plan, Vec<Error>>,
    checkpoints: Option<&dyn Checkpoints>,
    reporter: &mut dyn Reporter,
) -> RunResult {
    let planned = reporter.start(&start).map_err(Vec::from).and_then(|()| plan());
    let compared = match &planned {
        Ok(plan) => {
            let run = PlanRun { context, strategy: &request.strategy, plan, keeps_keys: false };
            match request.compares_structure() {
                true => run.run_with_structure(request, checkpoints, reporter),
                false => run.run_with(None, checkpoints, reporter),
            }
        }
        Err(errors) => Compared { errors: errors.clone(), ..Compared::default() },
    };
    conclude(context, (start, began), compared, reporter)
}

/// Gives the run its verdict, and reports its end.
pub(crate) fn conclude(
    context: &Context,
    (start, began): (RunStart, Duration),
    compared: Compared,
    reporter: &mut dyn Reporter,
) -> RunResult {
    let mut result = compared.into_result(start.id, context.clock.elapsed().saturating_sub(began));
    if let Err(error) = reporter.finish(&result) {
        result.verdict = Verdict::Failed;
        add_once(&mut result.errors, error);
    }
    result
}

pub(crate) fn add_once<T: PartialEq>(all: &mut Vec<T>, one: T) {
    if !all.contains(&one) {
        all.push(one);
    }
}

pub fn start(context: &Context, request: &Request) -> RunStart {
    let started = context.clock.now();
    RunStart {
        id: run_id(started),
        started,
        addresses: context.addresses(),
        mode: request.strategy.mode,
        from: None,
    }
}

/// Sorts by time, and is unique without a registry: `20260301-020000-3fa9c1`.
fn run_id(started: DateTime) -> String {
    format!(
        "{}-{:06x}",
        started.cut_to_second().to_string().replace(['-', ':'], "").replace('T', "-"),
        fastrand::u32(..1 << 24)
    )
}
