//! Where a run's findings go: to the exports as they are, and then, redacted, to the store and the reports.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rowproof_connectors::agent::via;
use rowproof_engine::{Context, Request, shown_sql};
use rowproof_model::{
    Audit, Choices, Difference, Encoder, Error, ErrorKind, Failure, Mode, RepairResult, Reporter, Result,
    RunResult, RunStart, Sides, Subject, TableResult, Verdict,
};
use rowproof_store::{Command, Progress, Recorder, Redactor, Retention, RunHeader, Store, StoredRun};

use crate::audit::Auditor;
use crate::{Action, Exporter, Job, Resolved, address, best_effort, deadline};

/// The default of `max_stored`.
pub const USUAL_MOST_STORED: u64 = 1_000_000;

const PROGRESS_PAUSE: Duration = Duration::from_secs(1);

pub struct Dispatcher<'a> {
    out: Box<dyn Reporter + 'a>,
    exports: Vec<Box<dyn Reporter + 'a>>,
    request: &'a Request,
    header: RunHeader,
    auditor: Auditor<'a>,
    most: u64,
    redactor: Option<Arc<Redactor>>,
    /// Until the run starts, and the recorder takes it.
    store: Option<Store>,
    recorder: Option<Recorder>,
    /// Whether the run fails if the store does.
    needs_store: bool,
    /// The recorder is then kept only to show that the run is still going.
    is_broken: bool,
    progress: Arc<rowproof_engine::Progress>,
    /// Set when the run is stopped at its deadline, which the engine cannot tell from a cancel.
    pub is_late: Arc<AtomicBool>,
}

impl<'a> Dispatcher<'a> {
    /// A comparison has no `writing`.
    pub fn new(
        resolved: &'a Resolved,
        context: &'a Context,
        writing: Option<rowproof_model::Action>,
        exporters: &[Exporter],
        out: Box<dyn Reporter + 'a>,
    ) -> Result<Self> {
        let options = &resolved.job.options;
        let needs_store = match command(&resolved.job) {
            Command::Compare => options.passes.is_some() || resolved.watch.is_some(),
            command => command != Command::Undo,
        };
        let (home, store) = open(options.no_store, needs_store)?.unzip();
        let redactor = options.redact.then(|| Redactor::new(home.as_deref()).map(Arc::new)).transpose()?;
        let header = RunHeader { action: writing, ..header(resolved, redactor.as_deref())? };
        let auditor = Auditor::new(resolved, context)?;
        // Last, since an export may create a table, and no refusal should come after that.
        let exports =
            exporters.iter().filter_map(|export| export(resolved, context, redactor.clone()).transpose());
        Ok(Dispatcher {
            exports: exports.collect::<Result<_>>()?,
            most: most_stored(resolved),
            progress: Arc::clone(&context.progress),
            auditor,
            redactor,
            store,
            needs_store,
            ..Dispatcher::of_merge(header, &resolved.request, Audit::default(), None, out)?
        })
    }

    /// For a run that is put together from shards. Without `most`, it is not stored.
    pub fn of_merge(
        header: RunHeader,
        request: &'a Request,
        audit: Audit,
        most: Option<u64>,
        out: Box<dyn Reporter + 'a>,
    ) -> Result<Self> {
        let store = open(most.is_none(), false)?.map(|(_, store)| store);
        let (redactor, exports, recorder, needs_store, is_broken, progress) = Default::default();
        let most = most.unwrap_or_default();
        Ok(Dispatcher {
            out,
            exports,
            request,
            header,
            auditor: Auditor::of_whole(audit),
            most,
            redactor,
            store,
            recorder,
            needs_store,
            is_broken,
            progress,
            is_late: Arc::default(),
        })
    }

    /// Enters the run in the store, unless that has been done.
    pub fn enter(&mut self, start: &RunStart) -> Result<()> {
        self.auditor.run_started(start.started);
        let Some(store) = self.store.take() else { return Ok(()) };
        let recorder =
            Recorder::begin(store, start, &self.header, &self.request.without_secrets(), self.most);
        self.record_with(excused(self.needs_store, recorder)?);
        Ok(())
    }

    /// Takes up a stored run. Only `salvage` can still read the differences that it had stored.
    pub fn enter_again(&mut self, run: &StoredRun, salvage: impl FnOnce() -> Result<()>) -> Result<()> {
        self.auditor.run_started(run.start.started);
        let recorder = match self.store.take() {
            Some(store) => Some(Recorder::resume(store, run, self.most, salvage)?),
            None => salvage().map(|()| None)?,
        };
        self.record_with(recorder);
        Ok(())
    }

    fn record_with(&mut self, recorder: Option<Recorder>) {
        self.recorder = recorder;
        if let Some(recorder) = &mut self.recorder {
            // A run may be killed before it has a plan.
            recorder.planned(&Choices { audit: self.auditor.so_far(), ..Choices::default() });
            let progress = Arc::clone(&self.progress);
            recorder.follow(PROGRESS_PAUSE, move || {
                let (rows, expected_rows) = progress.rows();
                Progress { rows, expected_rows, activity: progress.activity() }
            });
        }
    }

    /// For a run on connections that were made long before it.
    pub fn ask_servers_again(&mut self) {
        self.auditor.ask_servers_again();
    }

    pub fn is_recording(&self) -> bool {
        self.recorder.is_some() && !self.is_broken
    }

    fn record(&mut self, tell: impl FnOnce(&mut Recorder) -> Result<()>) -> Result<()> {
        if let Some(recorder) = self.recorder.as_mut().filter(|_| !self.is_broken) {
            self.is_broken = excused(self.needs_store, tell(recorder))?.is_none();
        }
        Ok(())
    }

    fn redact(&self, errors: &mut [Error]) {
        if self.redactor.is_some() {
            errors.iter_mut().for_each(|error| *error = error.clone().redacted());
        }
    }

    fn redact_table(&self, table: &mut TableResult) {
        self.redact(&mut table.errors);
        if let Some(redactor) = &self.redactor {
            table.explanations.iter_mut().for_each(|it| *it = redactor.explanation(&table.subject, it));
        }
    }

    /// The run's audit record, which ends with the first call.
    pub fn audit(&mut self, verdict: Verdict) -> Audit {
        self.auditor.end(verdict == Verdict::Failed)
    }

    /// Makes the engine's result fit to be handed on: redacted, and with its audit record.
    pub fn complete(&mut self, run: &mut RunResult) {
        run.audit = self.audit(run.verdict);
        self.redact(&mut run.errors);
        run.tables.iter_mut().for_each(|table| self.redact_table(table));
    }

    fn disclose(&self, subject: &Subject, notes: &mut Vec<String>) {
        let recorder = self.recorder.as_ref().filter(|_| !self.is_broken);
        notes.extend(recorder.and_then(|recorder| recorder.unstored_note(subject)));
    }
}

/// A resumed run keeps to the lower limit that it began with.
pub fn most_stored(resolved: &Resolved) -> u64 {
    let earlier = resolved.resumed.as_ref().and_then(|run| run.header.max_stored);
    resolved.job.options.max_stored.unwrap_or(USUAL_MOST_STORED).min(earlier.unwrap_or(u64::MAX))
}

pub fn command(job: &Job) -> Command {
    match job.action {
        Action::Compare => Command::Compare,
        Action::Repair if job.undo.is_some() => Command::Undo,
        Action::Repair => Command::Repair,
        Action::Refresh => Command::Refresh,
        Action::Watch => Command::Watch,
    }
}

pub fn header(resolved: &Resolved, redactor: Option<&Redactor>) -> Result<RunHeader> {
    let Resolved { job, addresses, vias, .. } = resolved;
    let mut addresses = Sides::from_fn(|side| address::for_later(&addresses[side], vias[side].as_ref()));
    if redactor.is_some() {
        addresses.source = crate::sources::without_sql(&addresses.source)?;
    }
    Ok(RunHeader {
        command: command(job),
        action: None,
        job: job.name.clone(),
        target_name: job.target.name.clone(),
        series: series(resolved, redactor)?,
        question: resolved.question.clone(),
        addresses,
        vias: vias.as_ref().map(|via| via.as_ref().map(via::for_later)),
        redacted: redactor.is_some(),
        max_stored: job.options.max_stored.filter(|&most| most < USUAL_MOST_STORED),
        from: job.undo.clone().or_else(|| resolved.id_of_keys()),
        only_tables: resolved.request.only_tables.clone(),
        watch: resolved.watch.clone(),
    })
}

/// The store and its folder, once there is room for another run.
pub fn open_store() -> Result<(PathBuf, Store)> {
    open_within(Retention::from_environment()?)
}

fn open_within(retention: Retention) -> Result<(PathBuf, Store)> {
    let home = rowproof_store::home()?;
    let store = Store::open(&home)?;
    store.prune(retention).map(|()| (home, store))
}

fn open(no_store: bool, needs_store: bool) -> Result<Option<(PathBuf, Store)>> {
    if no_store { Ok(None) } else { excused(needs_store, open_within(Retention::from_environment()?)) }
}

/// An enum's type lists the values that its rows hold.
pub fn redact_types(choices: &mut Choices) {
    for (types, _) in choices.tables.iter_mut().flat_map(|table| &mut table.columns) {
        *types = types.as_ref().map(|it| shown_sql(it, it.contains('\'')).to_owned());
    }
}

/// Turns the store's failure into a warning, unless the run needs the store.
fn excused<T>(needs_store: bool, outcome: Result<T>) -> Result<Option<T>> {
    if needs_store {
        return outcome.map(Some);
    }
    Ok(outcome.inspect_err(|error| best_effort::warn("this run's result is not stored", error)).ok())
}

/// Empty for a run whose counts are not of all that differs.
fn series(resolved: &Resolved, redactor: Option<&Redactor>) -> Result<String> {
    let Request { scope, per_table, strategy, .. } = &resolved.request;
    let is_comparison = resolved.job.action == Action::Compare;
    if !is_comparison || resolved.from.is_some() || !matches!(strategy.mode, Mode::Rows | Mode::Keys) {
        return Ok(String::new());
    }
    let locations =
        Sides::try_from_fn(|side| address::place(&resolved.addresses[side], resolved.vias[side].as_ref()))?;
    let asked =
        (locations, scope, per_table, strategy.mode, strategy.live.is_some(), redactor.map(Redactor::mark));
    Ok(RunHeader::series_of(&asked))
}

/// A run whose end could not be stored or written has failed, and its report must say so.
fn fail_on(stored: &Result<()>, verdict: &mut Verdict, errors: &mut Vec<Error>) {
    if let Err(error) = stored {
        *verdict = Verdict::Failed;
        errors.extend((!errors.contains(error)).then(|| error.clone()));
    }
}

/// One thread's share of the work on differences. The store's encoder and the reports' see only redacted ones.
struct Encoders {
    redactor: Option<Arc<Redactor>>,
    redacted: Option<Vec<Difference>>,
    store: Box<dyn Encoder>,
    out: Box<dyn Encoder>,
}

impl Encoder for Encoders {
    fn encode(&mut self, differences: &[Difference]) {
        let redact =
            |redactor: &Arc<Redactor>| differences.iter().map(|it| redactor.difference(it)).collect();
        self.redacted = self.redactor.as_ref().map(redact);
        let differences = self.redacted.as_deref().unwrap_or(differences);
        self.store.encode(differences);
        self.out.encode(differences);
    }
}

impl Reporter for Dispatcher<'_> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.enter(start)?;
        self.exports.iter_mut().try_for_each(|export| export.start(start))?;
        self.out.start(start)
    }

    fn planned(&mut self, choices: &Choices) {
        let mut choices = Choices { audit: self.auditor.so_far(), ..choices.clone() };
        if self.redactor.is_some() {
            redact_types(&mut choices);
        }
        self.recorder.iter_mut().for_each(|recorder| recorder.planned(&choices));
        self.out.planned(&choices);
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.exports.iter_mut().try_for_each(|export| export.difference(difference))?;
        let hidden = self.redactor.as_ref().map(|redactor| redactor.difference(difference));
        let difference = hidden.map_or(Cow::Borrowed(difference), Cow::Owned);
        self.record(|recorder| recorder.difference(&difference))?;
        self.out.difference(&difference)
    }

    fn encoder(&mut self) -> Box<dyn Encoder> {
        let store = self.recorder.as_mut().map_or(Box::new(()) as _, Recorder::encoder);
        Box::new(Encoders { redactor: self.redactor.clone(), redacted: None, store, out: self.out.encoder() })
    }

    fn differences(&mut self, differences: &[Difference], encoder: &mut dyn Encoder) -> Result<()> {
        for export in &mut self.exports {
            differences.iter().try_for_each(|difference| export.difference(difference))?;
        }
        let Encoders { redacted, store, out, .. } = encoder.downcast()?;
        let differences = redacted.as_deref().unwrap_or(differences);
        self.record(|recorder| recorder.differences(differences, &mut **store))?;
        self.out.differences(differences, &mut **out)
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        let mut table = table.clone();
        self.redact_table(&mut table);
        self.record(|recorder| recorder.table(&table))?;
        self.disclose(&table.subject, &mut table.notes);
        self.out.table(&table)
    }

    fn flush(&mut self) -> Result<()> {
        self.record(Recorder::flush)?;
        self.out.flush()
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        let mut run = run.clone();
        if self.is_late.load(Ordering::SeqCst) {
            let stops = run.errors.iter_mut().filter(|error| error.kind() == ErrorKind::Interrupted);
            stops.for_each(|error| *error = deadline::passed());
        }
        // Before an export writes its table, perhaps to one of the servers.
        self.audit(run.verdict);
        let mut exported = Ok(());
        for export in &mut self.exports {
            let written = export.finish(&run);
            fail_on(&written, &mut run.verdict, &mut run.errors);
            exported = exported.and(written);
        }
        self.complete(&mut run);
        let stored = self.record(|recorder| recorder.finish(&run));
        fail_on(&stored, &mut run.verdict, &mut run.errors);
        run.tables.iter_mut().for_each(|table| self.disclose(&table.subject, &mut table.notes));
        exported.and(stored).and(self.out.finish(&run))
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        let failure =
            self.redactor.as_ref().map_or_else(|| failure.clone(), |redactor| redactor.failure(failure));
        self.record(|recorder| recorder.failure(&failure))?;
        self.out.failure(&failure)
    }

    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        let mut run = RepairResult { audit: self.audit(run.verdict), ..run.clone() };
        self.redact(&mut run.errors);
        run.tables.iter_mut().for_each(|table| self.redact(&mut table.errors));
        let stored = self.record(|recorder| recorder.repaired(&run));
        fail_on(&stored, &mut run.verdict, &mut run.errors);
        run.tables.iter_mut().for_each(|table| self.disclose(&table.subject, &mut table.notes));
        stored.and(self.out.repaired(&run))
    }
}
