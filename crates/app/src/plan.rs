//! A job's checks and choices, without comparing.

use rowproof_engine::plan::Plan;
use rowproof_model::{Basis, Error, PlanSummary, Verdict, WatchPlan};

use crate::{Action, Attempt, Job, Listener, Outcome, Resolved, watch};

pub fn plan(resolved: &Resolved, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let (job, request) = (&resolved.job, &resolved.request);
    if job.action != Action::Watch {
        return show(job, summary(resolved, listener)?, None, listener);
    }
    let context = resolved.open(listener)?;
    let summary = Plan::make(&context, request)?.summary(&context, &request.strategy)?;
    match rowproof_engine::plan_watch(&context, request, &watch::engine_options(&job.options)) {
        Ok(logs) => show(job, summary, Some(&logs), listener),
        Err(errors) => show(job, summary, None, listener).and(Err(errors)),
    }
}

pub fn summary(resolved: &Resolved, listener: &mut dyn Listener) -> Attempt<PlanSummary> {
    if resolved.job.options.from.is_some() {
        return Err(Error::new("a plan is of whole tables, and takes no --from")
            .with_help("leave it out")
            .into());
    }
    let (request, context) = (&resolved.request, resolved.open(listener)?);
    Ok(Plan::make(&context, request)?.summary(&context, &request.strategy)?)
}

pub fn show(
    job: &Job,
    summary: PlanSummary,
    watch: Option<&WatchPlan>,
    listener: &mut dyn Listener,
) -> Attempt<Outcome> {
    listener.planned(&summary, watch, job.options.printed_format())?;
    let verdict = match () {
        // With no problem and nothing to compare, every table is on one side only.
        () if summary.tables.is_empty() => Verdict::Different,
        // The watch would work, but each of its proofs would read such a table whole.
        () if watch.is_some_and(|it| it.tables.iter().any(|table| table.basis == Basis::Sweep)) => {
            Verdict::Inconclusive
        }
        () => Verdict::Identical,
    };
    if summary.problems.is_empty() { Ok(Outcome::new(verdict)) } else { Err(summary.problems) }
}
