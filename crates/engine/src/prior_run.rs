//! Comparing or repairing only the keys that an earlier run found.

use std::sync::Arc;

use rowproof_model::{
    Difference, Encoder, Error, Reporter, Result, RowBuf, RunResult, RunStart, Side, Sides, Subject,
    TableResult, Verdict, counted,
};

use crate::lookup::RowLookup;
use crate::plan::{Plan, TablePlan};
use crate::run::{Compared, Keys, PlanRun, conclude};
use crate::{Context, Request};

/// The differences that an earlier run stored. Its tables are matched to today's by name.
pub trait PriorRun: Sync {
    fn id(&self) -> &str;

    fn table(&self, subject: &Subject) -> PriorTable;

    /// Passes each of the table's differences to `take`, in key order.
    fn differences(&self, subject: &Subject, take: &mut dyn FnMut(&Difference) -> Result<()>) -> Result<()>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PriorTable {
    /// How many differences `PriorRun::differences` returns.
    pub kept: u64,
    /// Whether the run read the table to its end, and kept every difference.
    pub is_whole: bool,
    pub target_rows: Option<u64>,
}

/// Like `compare`, but compares only the keys that differed in the given run.
pub fn compare_from(
    context: &Context,
    request: &Request,
    prior: &dyn PriorRun,
    reporter: &mut dyn Reporter,
) -> RunResult {
    let began = context.clock.elapsed();
    let start = RunStart { from: Some(prior.id().to_owned()), ..crate::start(context, request) };
    let planned = reporter.start(&start).map_err(Vec::from).and_then(|()| Plan::make(context, request));
    let mut compared = match &planned {
        Ok(plan) => PlanRun { context, strategy: &request.strategy, plan, keeps_keys: false }
            .run_from(prior, &mut Qualified { prior, reporter: &mut *reporter }),
        Err(errors) => Compared { errors: errors.clone(), ..Compared::default() },
    };
    compared.tables.iter_mut().for_each(|table| qualify_compared(prior, table));
    compared.not_compared.insert(0, other_rows(prior));
    conclude(context, (start, began), compared, reporter)
}

/// The phrase for `RunResult::not_compared`.
pub(crate) fn other_rows(prior: &dyn PriorRun) -> String {
    format!("rows that did not differ in run {}", prior.id())
}

impl PlanRun<'_> {
    /// Compares the keys of that run. Each result holds the target's size, if known, which a repair's limits need.
    pub(crate) fn run_from(self, prior: &dyn PriorRun, reporter: &mut dyn Reporter) -> Compared {
        // If the plan has problems no table is compared, so the queue must hold no key.
        let can_run = self.plan.can_run(self.strategy);
        let mut keys = Keys::new(&self.strategy.temp_dir);
        for (at, plan) in self.plan.tables().enumerate().filter(|_| can_run) {
            if let Err(error) = gather(prior, plan, &mut |lookup| keys.push(&(at, lookup))) {
                return Compared { errors: vec![error], ..Compared::default() };
            }
        }
        let mut compared = self.run(Some(keys), reporter);
        for table in &mut compared.tables {
            let plan = self.plan.tables().find(|plan| Arc::ptr_eq(&plan.subject, &table.subject));
            let PriorTable { kept, target_rows, .. } = prior.table(&table.subject);
            table.rows.target = target_rows.or_else(|| plan?.tables.target.rows).or(Some(kept));
        }
        compared
    }
}

/// Passes one lookup for each stored key to `keep`. A repeated key has several differences, but one lookup.
fn gather(
    prior: &dyn PriorRun,
    plan: &TablePlan,
    keep: &mut dyn FnMut(RowLookup) -> Result<()>,
) -> Result<()> {
    let (mut rules, mut key, mut open) = (plan.row_rules(), Vec::new(), None::<RowLookup>);
    prior.differences(&plan.subject, &mut |difference| {
        open.take_if(|lookup| lookup.key != difference.order).map_or(Ok(()), &mut *keep)?;
        let lookup =
            open.get_or_insert_with(|| RowLookup { key: difference.order.clone(), ..RowLookup::default() });
        let has_same_names = difference.subject.key().iter().map(|column| &column.name).eq(plan
            .subject
            .key()
            .iter()
            .map(|column| &column.name));
        for side in Side::BOTH {
            let Some(shown) = &difference.rows[side] else { continue };
            let held: &RowBuf = difference.held_keys[side].as_ref().unwrap_or(shown);
            key.clear();
            rules.write_key(side, held.as_row(), &mut key);
            // No row would be found under the old key, which would pass for agreement.
            if !has_same_names || key != difference.order {
                let message =
                    format!("the key of {} has changed since run {}", plan.subject.name(), prior.id());
                return Err(Error::new(message).with_help("run without --from"));
            }
            lookup.saw(plan, side, held.as_row());
            lookup.bytes = lookup.bytes.max(shown.as_row().as_bytes().len());
        }
        Ok(())
    })?;
    open.map_or(Ok(()), keep)
}

/// Notes that only some keys were compared. If that run kept only part of its differences, the table cannot pass.
pub(crate) fn qualify(
    prior: &dyn PriorRun,
    subject: &Subject,
    verdict: &mut Verdict,
    notes: &mut Vec<String>,
    errors: &mut Vec<Error>,
) {
    if subject.columns.is_empty() {
        return;
    }
    let (PriorTable { kept, is_whole, .. }, id) = (prior.table(subject), prior.id());
    notes.push(format!("only the keys of {} from run {id} were compared", counted(kept, "difference")));
    let shortfall =
        format!("run {id} did not finish {}, or did not keep all of its differences", subject.name());
    match *verdict {
        _ if is_whole => {}
        Verdict::Different | Verdict::Failed => notes.push(shortfall),
        Verdict::Identical | Verdict::Inconclusive => {
            *verdict = Verdict::Failed;
            errors.push(Error::new(shortfall).with_help("other rows may differ: run again without --from"));
        }
    }
}

fn qualify_compared(prior: &dyn PriorRun, table: &mut TableResult) {
    table.rows = Sides::default();
    qualify(prior, &table.subject, &mut table.verdict, &mut table.notes, &mut table.errors);
}

struct Qualified<'a> {
    prior: &'a dyn PriorRun,
    reporter: &'a mut dyn Reporter,
}

impl Reporter for Qualified<'_> {
    fn inner(&mut self) -> Option<&mut dyn Reporter> {
        Some(self.reporter)
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.reporter.difference(difference)
    }

    fn encoder(&mut self) -> Box<dyn Encoder> {
        self.reporter.encoder()
    }

    fn differences(&mut self, differences: &[Difference], encoder: &mut dyn Encoder) -> Result<()> {
        self.reporter.differences(differences, encoder)
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        let mut table = table.clone();
        qualify_compared(self.prior, &mut table);
        self.reporter.table(&table)
    }
}
