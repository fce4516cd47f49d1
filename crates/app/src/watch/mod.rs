//! A watch, from its claim on its state to the end of its run; and `prove`, which asks it from another process.

mod dispatcher;
mod proofs;
mod prove;
mod refusals;

use rowproof_engine::{Watch, WatchOptions};
use rowproof_model::{Command, Error, ErrorKind, LogOptions, Result, Sides};
use rowproof_store::{Inbox, Redactor, RunHeader, StateFile, WatchClaim, WatchRecorder};

use self::dispatcher::WatchDispatcher;
use self::proofs::Prover;
pub use self::prove::{is_for_prove, prove};
pub(crate) use self::refusals::check;
pub use self::refusals::is_refused;
use crate::audit::Auditor;
use crate::dispatcher::{header, most_stored, open_store};
use crate::{Attempt, Listener, Options, Outcome, Resolved, address, resume};

/// Blocks until it is stopped. Its outcome is what it had proven by then.
pub(crate) fn watch(resolved: &Resolved, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let (request, options) = (&resolved.request, &resolved.job.options);
    let context = resolved.open(listener)?;
    let (start, (home, store)) = (rowproof_engine::start(&context, request), open_store()?);
    let claim = WatchClaim::take(&home, &state_name(resolved)?, &start.id)?;
    let state = open_state(resolved, &claim)?;
    let redactor = options.redact.then(|| Redactor::new(Some(&home))).transpose()?;
    let (header, auditor) = (header(resolved, redactor.as_ref())?, Auditor::new(resolved, &context)?);
    let recorder =
        WatchRecorder::begin(store, &start, &header, &request.without_secrets(), most_stored(resolved))?;
    let out = listener.watching(&start, options.report(Command::Watch))?;
    tracing::info!("It runs until it is stopped. For a proof, at any time: rowproof prove {}", start.id);

    let mut dispatcher = WatchDispatcher { redactor, auditor, recorder, out };
    let logs = engine_options(options);
    let watch = Watch::new(&start.id, &context, request, &logs, &state);
    let prover = Prover { watch: &watch, id: &start.id, resolved, context: &context };
    let ended = prover.answering(Inbox::of(&home, &start.id), || watch.run(&mut dispatcher));
    // A stop is how a watch is meant to end. Whether it came too early is for the last status to say.
    let is_failure = |error: &Error| !(error.kind() == ErrorKind::Interrupted && context.stop.is_requested());
    Outcome::of_comparison(dispatcher.end(ended.err().into_iter().flatten().filter(is_failure).collect())?)
}

pub(crate) fn engine_options(options: &Options) -> WatchOptions {
    let slots = Sides { source: &options.slot, target: &options.target_slot };
    WatchOptions {
        logs: slots.map(|slot| LogOptions { slot: slot.clone() }),
        sweep_every: options.sweep_every,
    }
}

/// The same for two watches that would prove the same thing from the same logs, however they do the work.
fn state_name(resolved: &Resolved) -> Result<String> {
    let Resolved { addresses, vias, request, job, .. } = resolved;
    let places = Sides::try_from_fn(|side| address::place(&addresses[side], vias[side].as_ref()))?;
    let slots = (&job.options.slot, &job.options.target_slot);
    Ok(RunHeader::series_of(&(places, resume::question(request), slots, keeps_state(resolved))))
}

/// A state holds rows' values, and may hold the job's SQL.
fn keeps_state(resolved: &Resolved) -> bool {
    !resolved.job.options.redact && most_stored(resolved) > 0 && !resolved.request.has_secrets()
}

fn open_state(resolved: &Resolved, claim: &WatchClaim) -> Result<StateFile> {
    if !keeps_state(resolved) {
        return StateFile::temporary();
    }
    let (state, was_discarded) = claim.state()?;
    if was_discarded {
        tracing::warn!("what the last watch saved is damaged or of another version, so all is compared anew");
    }
    Ok(state)
}
