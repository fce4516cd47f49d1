//! A worker's round: each target of a job, going on from what an earlier try left.

use std::fs::File;
use std::path::Path;

use jiff::Timestamp;
use rowproof_app::job_file::{JobFile, Overrides};
use rowproof_app::{Action, Attempt, Options, Resume, stored};
use rowproof_model::{Error, ErrorKind, Result, Verdict};
use rowproof_server::{FileHash, Round, TargetOutcome};
use rowproof_store::StoredRun;

use super::worker::check_not_stopping;
use super::{definition, pulse};
use crate::cli::run::introduce;
use crate::cli::screen::tell_errors;
use crate::cli::terminal::Terminal;

/// How many of the job's last runs are searched for this round's.
const RECENT_RUNS: u32 = 200;

pub fn run(path: &Path, file_hash: Option<FileHash>, record: &Path, began: Timestamp) -> Result<()> {
    let _turn = wait_for_turn(record)?;
    let (mut file, mut round) = (read_unedited(path, file_hash)?, Round::load(record, began));
    file.due = began;
    let targets = file.target_names();
    round.targets.retain(|name, outcome| outcome.is_final() && targets.contains(name));
    let pulse = pulse::start(record);
    let terminal = |options: &Options| Terminal::new(options).followed_by(pulse.clone());
    for target in &targets {
        if !round.targets.contains_key(target) {
            introduce(&file, target);
            round.targets.insert(target.clone(), run_target(&file, target, &terminal)?);
            round.save(record)?;
        }
    }
    round.save(record)
}

pub(super) fn read_unedited(path: &Path, file_hash: Option<FileHash>) -> Result<JobFile> {
    let file = JobFile::read(path, &[])?;
    if Some(definition::hash(&file)) != file_hash {
        return Err(Error::new(format!("{} was edited just as its job started", path.display())));
    }
    file.refuse_pipes().map(|()| file)
}

/// The worker of a server that was killed may still be winding down.
pub(super) fn wait_for_turn(record: &Path) -> Result<File> {
    let path = record.with_extension("lock");
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let file = folder.and_then(|()| File::create(&path)).and_then(|file| file.lock().map(|()| file));
    file.map_err(|error| Error::new(format!("cannot lock {}: {error}", path.display())))
}

/// Fails only if it is told to stop.
fn run_target(
    file: &JobFile,
    target: &str,
    terminal: &dyn Fn(&Options) -> Terminal,
) -> Result<TargetOutcome> {
    check_not_stopping()?;
    let started = Some(Timestamp::now());
    let unfinished = latest(file, target).filter(|run| run.check_resumable().is_ok());
    let mut outcome = attempt(file, target, terminal, |written| {
        unfinished.map(|run| Resume::Run(run.start.id)).or(written)
    });
    if let Err(errors) = &outcome
        && errors.iter().any(|error| error.kind() == ErrorKind::NotResumable)
    {
        errors.iter().for_each(|error| tracing::info!("{error}; a new run starts"));
        check_not_stopping()?;
        outcome = attempt(file, target, terminal, |_| None);
    }
    let errors = outcome.as_ref().err().map_or(&[][..], Vec::as_slice);
    tell_errors(errors);
    let has = |kind| errors.iter().any(|error| error.kind() == kind);
    let missed_deadline = has(ErrorKind::DeadlinePassed);
    if !missed_deadline && has(ErrorKind::Interrupted) {
        return Err(Error::interrupted());
    }
    Ok(TargetOutcome {
        verdict: outcome.as_ref().map_or(Verdict::Failed, |verdict| *verdict),
        run: latest(file, target).map(|run| run.start.id),
        problem: errors.first().map(Error::to_string),
        missed_deadline,
        started,
    })
}

/// If the job can be resumed at all, `resume` turns what its file says into the run to go on with.
fn attempt(
    file: &JobFile,
    target: &str,
    terminal: &dyn Fn(&Options) -> Terminal,
    resume: impl FnOnce(Option<Resume>) -> Option<Resume>,
) -> Attempt<Verdict> {
    let mut job = file.job(target, &Overrides::default(), file.target_names().len() > 1)?;
    let options = &mut job.options;
    let keeps_checkpoints =
        options.passes.is_none() && options.from.is_none() && !options.no_store && !options.redact;
    if job.action == Action::Compare && keeps_checkpoints {
        options.resume = resume(options.resume.take());
    }
    Ok(rowproof_app::run(&job, &mut terminal(&job.options))?.verdict)
}

/// The target's last run, if it started in this round.
fn latest(file: &JobFile, target: &str) -> Option<StoredRun> {
    let runs = stored::store().ok()?.runs(Some(&file.name), None, RECENT_RUNS).ok()?;
    // One from the future was made before the clock was put back.
    let round = file.due..=Timestamp::now();
    let is_ours = |run: &StoredRun| run.started().is_some_and(|at| round.contains(&at));
    runs.into_iter().find(|run| run.header.target_name.as_deref() == Some(target) && is_ours(run))
}
