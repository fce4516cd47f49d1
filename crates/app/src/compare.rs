//! One comparison, reported and stored.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rowproof_engine::Context;
use rowproof_model::{Error, ErrorKind, RunResult, Verdict};

use crate::dispatcher::Dispatcher;
use crate::suggestion::Suggestions;
use crate::{Attempt, Listener, Outcome, ReportOptions, Resolved, deadline, resume, tee};

pub fn compare(resolved: &Resolved, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let context = resolved.open(listener)?;
    let report = Suggestions::of(resolved).in_report(&resolved.job.options);
    Outcome::of_comparison(once(resolved, &context, report, listener)?)
}

/// A run that failed is an error.
pub fn once(
    resolved: &Resolved,
    context: &Context,
    report: ReportOptions,
    listener: &mut dyn Listener,
) -> Attempt<RunResult> {
    let (options, exporters) = (&resolved.job.options, listener.exporters());
    let out = tee::reporters(options, report, listener)?;
    let mut dispatcher = Dispatcher::new(resolved, context, None, exporters, Box::new(out))?;
    let is_late = Arc::clone(&dispatcher.is_late);
    let stop = || {
        is_late.store(true, Ordering::SeqCst);
        context.stop.request();
    };
    let work = || match &resolved.from {
        Some(keys) => {
            Ok((rowproof_engine::compare_from(context, &resolved.request, keys, &mut dispatcher), false))
        }
        None => resume::compare(resolved, context, &mut dispatcher),
    };
    let (outcome, was_late) = deadline::watch_with(options.deadline, stop, work);
    let (mut run, is_resumable) = outcome?;
    dispatcher.complete(&mut run);
    if run.verdict != Verdict::Failed {
        return Ok(run);
    }
    let explained = |error: &Error| {
        let is_stop = error.kind() == ErrorKind::Interrupted;
        let error = if is_stop && was_late { deadline::passed() } else { error.clone() };
        if is_stop && is_resumable { error.with_help(resume::hint(resolved, &run.id)) } else { error }
    };
    Err(run.all_errors().map(explained).collect())
}
