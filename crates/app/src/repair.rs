//! A repair or a refresh: shown, written as a script, or applied with a journal.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rowproof_connectors::agent::via;
use rowproof_engine::Context;
use rowproof_engine::repair::{Destination, RepairTask, would_be_refused};
use rowproof_model::{
    Action as Effect, Error, ErrorKind, Journal, RepairResult, RepairedTable, Result, RunStart, Via,
};
use rowproof_store::{JournalFile, JournalHeader};

use crate::best_effort::DispensableJournal;
use crate::dispatcher::{self, Dispatcher};
use crate::options::Group;
use crate::script_files::ScriptFiles;
use crate::script_notice::{self, UnwritableRows};
use crate::shell::{self, quote};
use crate::suggestion::Suggestions;
use crate::{Action, Attempt, Listener, Options, Outcome, Resolved, Tee, address};

/// The engine's part: a repair, a refresh or an undo.
type Work<'a> = &'a dyn Fn(RepairTask<'_>) -> RepairResult;

/// One run that may write.
pub struct Writing<'a> {
    resolved: &'a Resolved,
    listener: &'a mut dyn Listener,
    context: Context,
    pub start: RunStart,
    /// Whether an undo has gone on without a journal of its own.
    is_journal_lost: Arc<AtomicBool>,
    unwritable: UnwritableRows,
}

pub fn repair(resolved: &Resolved, listener: &mut dyn Listener) -> Attempt<Outcome> {
    let Resolved { job, request, addresses, vias, .. } = resolved;
    let work = |task: RepairTask<'_>| match job.action {
        Action::Refresh => rowproof_engine::repair::refresh(task, request),
        _ => rowproof_engine::repair::repair(task, request),
    };
    let mut writing = Writing::new(resolved, listener)?;
    if let Some(path) = &job.options.script {
        return writing.script(path, &work);
    }
    if job.apply {
        let via = vias.source.as_ref();
        return writing
            .apply(Some((address::for_later(&addresses.source, via), via.map(via::for_later))), &work);
    }
    let limits = job.options.keeping(|spec| {
        spec.group == Group::Writing || ["from", "keep_going", "no_store"].contains(&spec.key())
    });
    let next = Suggestions::of(resolved).to_apply(job.action, &limits);
    Outcome::of_repair(writing.execute(Destination::Preview, next, &work)?)
}

impl<'a> Writing<'a> {
    pub fn new(resolved: &'a Resolved, listener: &'a mut dyn Listener) -> Attempt<Self> {
        let context = resolved.open(listener)?;
        let start =
            RunStart { from: resolved.id_of_keys(), ..rowproof_engine::start(&context, &resolved.request) };
        Ok(Writing {
            resolved,
            listener,
            context,
            start,
            is_journal_lost: Arc::default(),
            unwritable: UnwritableRows::default(),
        })
    }

    /// `source` is the address and the agent that the journal is to name as the repair's source.
    pub fn apply(&mut self, source: Option<(String, Option<Via>)>, work: Work<'_>) -> Attempt<Outcome> {
        let Resolved { job, addresses, vias, .. } = self.resolved;
        let header = JournalHeader {
            target: address::for_later(&addresses.target, vias.target.as_ref()),
            via: vias.target.as_ref().map(via::for_later),
            source,
            triggers: job.options.triggers.map(|triggers| triggers.word().to_owned()),
        };
        let mut journal = JournalFile::new(&journal_home(&job.options)?, &self.start.id, header);
        let next = format!("To take it back: {}", undo_command(&job.options, &self.start.id));
        let (is_lost, mut dispensable);
        let kept: &mut dyn Journal = if job.undo.is_some() {
            is_lost = Arc::clone(&self.is_journal_lost);
            dispensable = DispensableJournal { journal: &mut journal, is_lost: &is_lost };
            &mut dispensable
        } else {
            &mut journal
        };
        let mut result = self.execute(Destination::Apply(kept), next.clone(), work)?;
        // The report names the run only if it has counted a write, and a commit whose reply was lost is not counted.
        let is_unnamed = journal.has_entries() && result.tables.iter().all(|table| table.done.total() == 0);
        for error in
            result.errors.iter_mut().filter(|error| is_unnamed && error.kind() == ErrorKind::Disconnected)
        {
            let help = error.help().map_or(next.clone(), |help| format!("{help}. {next}"));
            *error = error.clone().with_help(help);
        }
        Outcome::of_repair(result)
    }

    fn script(&mut self, path: &Path, work: Work<'_>) -> Attempt<Outcome> {
        let mut files = ScriptFiles::draft(path, self.resolved.addresses())?;
        let next = format!(
            "The script is {}, and {} takes it back.",
            quote(&path.to_string_lossy()),
            quote(&files.undo_path.to_string_lossy())
        );
        let destination = Destination::Script { forward: &mut files.forward, undo: &mut files.undo };
        let result = self.execute(destination, next, work)?;
        if result.finished {
            let prior = self.resolved.from.as_ref().map(|keys| keys as _);
            files.keep(
                &script_notice::notice(&result.tables, &self.unwritable, prior),
                result.sequences_moved() > 0 || result.tables.iter().any(|table| table.done.total() > 0),
            )?;
        }
        Outcome::of_repair(result)
    }

    /// The report ends with `next` if there is anything to apply or to take back. For a preview it is the way to apply.
    fn execute(
        &mut self,
        destination: Destination<'_>,
        next: String,
        work: Work<'_>,
    ) -> Result<RepairResult> {
        let Writing { resolved, listener, context, start, is_journal_lost, unwritable } = self;
        let mut repair = resolved.job.options.repair();
        repair.source_is_pipe = resolved.pipes().source;
        let (repair, is_journal_lost) = (&repair, Arc::clone(is_journal_lost));
        let no_undo = repair.no_undo;
        let mut report = resolved.job.options.report(dispatcher::command(&resolved.job));
        report.after_repair = Box::new(move |run: &RepairResult| {
            let has_work = |table: &RepairedTable| {
                let has_no_undo = table.reloaded.is_some() || table.created || run.sequences_moved() > 0;
                let is_loaded = !no_undo && table.reloaded.is_some_and(|rows| rows > 0);
                table.done.total() > 0 || is_loaded || (run.action != Effect::Apply && has_no_undo)
            };
            let lead = match run.action {
                Effect::Preview if run.tables.iter().any(would_be_refused) => {
                    "As it stands it would be refused, and the notes say why. Once that is settled: "
                }
                Effect::Preview => "To apply it: ",
                _ => "",
            };
            (run.tables.iter().any(has_work) && (run.action == Effect::Apply || run.finished))
                .then(|| format!("{lead}{next}"))
                .filter(|_| !is_journal_lost.load(Ordering::Relaxed))
        });
        let out = Box::new(Tee(vec![Box::new(unwritable.clone()), listener.reporter(report)?]));
        let mut dispatcher = Dispatcher::new(resolved, context, Some(destination.action()), &[], out)?;
        let prior = resolved.from.as_ref().map(|keys| keys as _);
        // Built again, so that its borrows are as short as the dispatcher's.
        let destination = match destination {
            Destination::Preview => Destination::Preview,
            Destination::Script { forward, undo } => Destination::Script { forward, undo },
            Destination::Apply(journal) => Destination::Apply(journal),
        };
        let result =
            work(RepairTask { context, repair, start, prior, destination, reporter: &mut dispatcher });
        Ok(RepairResult { audit: dispatcher.audit(result.verdict), ..result })
    }
}

pub fn undo_command(options: &Options, run: &str) -> String {
    let repeated =
        Options { redact: options.redact, undo_dir: options.undo_dir.clone(), ..Options::default() };
    format!(
        "rowproof repair {}",
        shell::line(&[repeated.flags(), vec!["--undo".into(), run.into()]].concat())
    )
}

/// Nothing is written without a journal, and a redacted run leaves no value under `ROWPROOF_HOME`.
pub fn journal_home(options: &Options) -> Result<PathBuf> {
    match &options.undo_dir {
        Some(folder) => Ok(folder.clone()),
        None if options.redact => {
            Err(Error::new("the undo journal holds row values, so --redact keeps it out of ROWPROOF_HOME")
                .with_help("name a folder that may hold them, with --undo-dir FOLDER"))
        }
        None => rowproof_store::home(),
    }
}
