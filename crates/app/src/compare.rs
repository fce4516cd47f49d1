//! One comparison, reported and stored.

use rowproof_engine::Context;
use rowproof_model::{Error, ErrorKind, Reporter, Result, RunResult, Verdict};

use crate::dispatcher::Dispatcher;
use crate::report_file::ReportFile;
use crate::suggestion::Suggestions;
use crate::{Attempt, Listener, Options, Outcome, ReportOptions, Resolved, Tee, deadline, resume};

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
    let out = reporters(options, report, listener)?;
    let mut dispatcher = Dispatcher::new(resolved, context, None, exporters, Box::new(out))?;
    let work = || match &resolved.from {
        Some(keys) => {
            Ok((rowproof_engine::compare_from(context, &resolved.request, keys, &mut dispatcher), false))
        }
        None => resume::compare(resolved, context, &mut dispatcher),
    };
    let (outcome, was_late) = deadline::watch(options.deadline, &context.stop, work);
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

/// The report's file, if `options` ask for one, and then the listener.
pub fn reporters<'a>(
    options: &Options,
    report: ReportOptions,
    listener: &'a mut dyn Listener,
) -> Result<Tee<'a>> {
    let mut all: Vec<Box<dyn Reporter + 'a>> = Vec::new();
    if let Some((path, format)) = options.report_file()? {
        all.push(Box::new(ReportFile::create(path, report.for_file(format))?));
    }
    all.push(listener.reporter(report)?);
    Ok(Tee(all))
}
