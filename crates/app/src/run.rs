//! The one way in, whichever front door built the job.

use rowproof_model::Error;

use crate::{Action, Attempt, Job, Listener, Outcome, Resolved};
use crate::{compare, from_run, passes, plan, question, repair, report_file, resume, shard, undo, watch};

/// Blocks until the job has ended. One that could not be finished gives every reason why.
pub fn run(job: &Job, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let redacted = |errors: Vec<Error>| match job.options.redact {
        true => errors.into_iter().map(Error::redacted).collect(),
        false => errors,
    };
    if job.plan {
        return plan::plan(&Resolved::new(job)?, listener).map_err(redacted);
    }
    if let Some(shard) = &job.shard {
        return shard::compare(job, shard, listener);
    }
    let resolved = Resolved::new(job)?;
    let Some(file) = job.options.report_file()? else { return start(resolved, listener).map_err(redacted) };
    let (vias, mode) = (resolved.vias.clone(), resolved.request.strategy.mode);
    let given = resolved.addresses.clone();
    let addresses = given.as_ref().map(String::as_str);
    report_file::make_way(file.0, addresses)?;
    start(resolved, listener).map_err(redacted).map_err(|mut errors| {
        errors.extend(report_file::of_failure(file, (addresses, &vias), mode, &errors).err());
        errors
    })
}

fn start(mut resolved: Resolved, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let Job { name, action, undo, options, .. } = resolved.job.clone();
    resolved.check_pipes()?;
    if name.is_some() && undo.is_none() && action != Action::Watch && !options.no_store {
        // A faulty address is reported when it is opened, with its side.
        resolved.question = question::of(&resolved).ok();
    }
    if let Some(id) = &options.from {
        from_run::take_up(&mut resolved, id)?;
    }
    if let Some(run) = &options.resume {
        resume::take_up(&mut resolved, run)?;
    }
    match (action, undo) {
        (Action::Compare, _) => {
            resolved.allow_reconnecting();
            match options.passes {
                Some(count) => passes::run(resolved, count, listener),
                None => compare::compare(&resolved, listener),
            }
        }
        (Action::Watch, _) => {
            resolved.allow_reconnecting();
            watch::watch(&resolved, listener)
        }
        (_, Some(id)) => undo::undo(resolved, &id, listener),
        (_, None) => repair::repair(&resolved, listener),
    }
}
