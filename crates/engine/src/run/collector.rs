//! The collector counts each table's differences, passes them to the reporter, and gives the table its verdict.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rowproof_model::{
    DateTime, Error, Evidence, Mismatch, Mode, Persistence, Proof, Reporter, Result, RunResult, Side, Sides,
    TableResult, Verdict, counted,
};
use serde::{Deserialize, Serialize};

use super::PlanRun;
use super::held::Held;
use super::shared_keys::{self, RepeatedKeys};
use super::tally::Tally;
use crate::explain::{ColumnFacts, Explainer, Matching};
use crate::live::{JudgedFinding, RecheckListener, RecheckResult, Suspect};
use crate::lookup::RowLookup;
use crate::merge::FindingRef;
use crate::plan::ReplicationInfo;
use crate::queue::Queue;
use crate::rule::{Cause, unseen_rounding};
use crate::scan::{Reader, halt_changed};
use crate::{Context, Strategy};

/// A key that differs, kept for a repair.
#[derive(Serialize, Deserialize)]
pub(crate) struct WrongKey {
    /// A position in `Plan::tables`.
    pub table: usize,
    pub lookup: RowLookup,
    /// If it was rechecked, the faults that were persistent.
    pub faults: Option<Vec<u64>>,
}

/// Takes the keys that differ, from any thread. An error halts the key's table.
pub(crate) type KeySink<'a> = dyn Fn(WrongKey) -> Result<()> + Sync + 'a;

/// The results of running a plan.
#[derive(Default)]
pub(crate) struct Compared {
    pub tables: Vec<TableResult>,
    pub notes: Vec<String>,
    pub not_compared: Vec<String>,
    /// The differences in structure that belong to no table.
    pub mismatches: Vec<Mismatch>,
    /// Whether views, routines or sequences were compared, which give a verdict even without a table.
    pub covers_others: bool,
    pub errors: Vec<Error>,
    pub may_be_in_flight: bool,
    pub wrong_keys: Option<Queue<WrongKey>>,
    /// One for each of `Plan::tables`, if any rows were read.
    pub tallies: Vec<Tally>,
    pub proof: Option<Proof>,
}

impl Compared {
    pub(crate) fn verdict(&self) -> Verdict {
        self.tables
            .iter()
            .map(|table| table.verdict)
            .chain(self.covers_others.then_some(Verdict::Identical))
            .chain((!self.mismatches.is_empty()).then_some(Verdict::Different))
            .max()
            .filter(|_| self.errors.is_empty())
            .unwrap_or(Verdict::Failed)
    }

    pub(crate) fn into_result(self, id: String, elapsed: Duration) -> RunResult {
        let verdict = self.verdict();
        let Compared { tables, errors, may_be_in_flight, notes, not_compared, mismatches, proof, .. } = self;
        RunResult {
            id,
            verdict,
            elapsed,
            tables,
            may_be_in_flight,
            notes,
            not_compared,
            mismatches,
            proof,
            errors,
            ..RunResult::default()
        }
    }
}

/// Tables that finish within this time of each other are checked against the catalogs together.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Collector<'a> {
    context: &'a Context,
    strategy: &'a Strategy,
    readers: &'a [Reader<'a>],
    tallies: Vec<Mutex<Tally>>,
    /// A table has one from its first reported difference until it is closed.
    explainers: Vec<Mutex<Option<Arc<Explainer>>>>,
    /// For each table, the keys that repeat among its several sources, until it is closed.
    repeated_keys: Vec<Mutex<Option<RepeatedKeys>>>,
    /// The reporter, and its first error. After an error it is not called again.
    reporter: Mutex<(&'a mut dyn Reporter, Option<Error>)>,
    /// If `keeps_keys`, the keys that differ are kept here for a repair, and are not reported.
    wrong_keys: Mutex<Queue<WrongKey>>,
    keeps_keys: bool,
    /// Takes them at once, in place of `wrong_keys`.
    key_sink: Option<&'a KeySink<'a>>,
    /// The finished tables that wait for the catalog check, and the time of the last check.
    finished: Mutex<(Vec<usize>, Duration)>,
    results: Mutex<Vec<TableResult>>,
    /// How many ranges were taken from checkpoints, and between which times they had been read.
    reused: Mutex<Option<(u64, [DateTime; 2])>>,
    /// Each table's replication, looked up on first use, as when a table turns out to differ.
    replication: OnceLock<Vec<ReplicationInfo>>,
}

impl<'a> Collector<'a> {
    pub(super) fn new(
        PlanRun { context, strategy, keeps_keys, .. }: PlanRun<'a>,
        readers: &'a [Reader<'a>],
        key_sink: Option<&'a KeySink<'a>>,
        reporter: &'a mut dyn Reporter,
    ) -> Self {
        let (tallies, reporter) =
            (readers.iter().map(|_| Mutex::default()).collect(), Mutex::new((reporter, None)));
        Collector {
            context,
            strategy,
            readers,
            tallies,
            repeated_keys: readers.iter().map(|_| Mutex::default()).collect(),
            explainers: readers.iter().map(|_| Mutex::default()).collect(),
            reporter,
            wrong_keys: Mutex::new(Queue::new(&strategy.temp_dir)),
            keeps_keys,
            key_sink,
            finished: Mutex::new((Vec::new(), context.clock.elapsed())),
            results: Mutex::default(),
            reused: Mutex::default(),
            replication: OnceLock::new(),
        }
    }

    pub(super) fn tally(&self, table: usize) -> MutexGuard<'_, Tally> {
        self.tallies[table].lock()
    }

    pub(super) fn keep_key(&self, wrong: impl FnOnce() -> WrongKey) -> Result<()> {
        match self.key_sink {
            _ if !self.keeps_keys => Ok(()),
            Some(sink) => sink(wrong()),
            None => self.wrong_keys.lock().push(&wrong()),
        }
    }

    /// Counts and reports a difference. Fails as interrupted once the table has reached `--max-differences`.
    pub(super) fn difference(
        &self,
        table: usize,
        found: FindingRef<'_>,
        persistence: Persistence,
        evidence: Option<Evidence>,
        checked: DateTime,
    ) -> Result<()> {
        let mut held = self.holder(table);
        held.push(found, persistence, evidence, checked);
        self.differences(table, &mut held)
    }

    pub(super) fn reports_rows(&self) -> bool {
        self.strategy.mode != Mode::Checksum && !self.keeps_keys
    }

    pub(super) fn holder(&self, table: usize) -> Held<'a> {
        Held::new(self.readers[table].plan, self.reports_rows())
    }

    /// Whether `differences` may be given several at once. Not if a single one can end the table's work.
    pub(super) fn takes_batches(&self) -> bool {
        self.strategy.mode != Mode::Checksum && self.strategy.max_differences.is_none()
    }

    /// Like `difference`, for all that are held. They lie in one range.
    pub(super) fn differences(&self, table: usize, held: &mut Held<'_>) -> Result<()> {
        if held.differences().is_empty() {
            return Ok(());
        }
        let mut tally = self.tally(table);
        if tally.capped {
            return Err(Error::interrupted());
        }
        held.causes.iter().for_each(|&cause| *tally.causes.entry(cause).or_default() += 1);
        let differences = held.differences_mut();
        let block = differences.first().and_then(|first| tally.blocks.of(&first.order));
        for difference in differences {
            difference.block = block;
            *if difference.persistence == Persistence::Unsettled {
                &mut tally.unsettled
            } else {
                &mut tally.found[difference.kind]
            } += 1;
        }
        let last = self.strategy.max_differences.is_some_and(|most| tally.found.total() >= most);
        tally.capped = last;
        drop(tally);
        if self.reports_rows() {
            self.explainer(table).add_all(held.differences());
            self.report_all(held)?;
        }
        if last { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// Encodes the differences on this thread, so that its turn at the reporter is short.
    fn report_all(&self, held: &mut Held<'_>) -> Result<()> {
        if let [only] = held.differences() {
            return self.report(|reporter| reporter.difference(only));
        }
        let mut encoder = held.encoder.take().unwrap_or_else(|| self.reporter.lock().0.encoder());
        encoder.encode(held.differences());
        let outcome = self.report(|reporter| reporter.differences(held.differences(), &mut *encoder));
        held.encoder = Some(encoder);
        outcome
    }

    fn explainer(&self, table: usize) -> Arc<Explainer> {
        let plan = self.readers[table].plan;
        let new = || {
            Arc::new(Explainer::new(
                &plan.subject,
                ColumnFacts::of(plan),
                self.strategy,
                Arc::clone(&self.context.stop),
            ))
        };
        Arc::clone(self.explainers[table].lock().get_or_insert_with(new))
    }

    fn explain(&self, table: usize) {
        let Some(explainer) = self.explainers[table].lock().take() else { return };
        let (reader, tally) = (&self.readers[table], self.tally(table));
        let (mut paired, mut rows, found) = (tally.paired(), tally.rows, tally.found);
        drop(tally);
        // A watch's proof counts no rows, and yet has every difference. Telling a cause from chance takes only estimates.
        if reader.plan.is_logged {
            let unpaired = Sides { source: found.missing, target: found.extra };
            let least = |side: Side| unpaired[side] + found.changed + 1;
            rows = Sides::from_fn(|side| reader.plan.tables[side].rows.unwrap_or(0).max(least(side)));
            paired = rows.source - found.missing;
        }
        // A comparison of only some keys counts no rows.
        let is_finished =
            reader.halted().is_none() && rows.source >= found.missing && rows.target >= found.extra;
        let is_part = reader.plan.slice.is_part();
        if is_finished && is_part {
            let survey = explainer.survey(reader, rows);
            self.tally(table).survey = survey;
        }
        let explanations =
            explainer.finish(paired, (is_finished && !is_part).then_some((rows, Matching::Read(reader))));
        self.tally(table).explanations = explanations;
    }

    pub(super) fn report(&self, tell: impl FnOnce(&mut dyn Reporter) -> Result<()>) -> Result<()> {
        let (reporter, failure) = &mut *self.reporter.lock();
        if failure.is_none() {
            *failure = tell(&mut **reporter).err();
        }
        if failure.is_some() {
            self.context.stop.request();
            return Err(Error::interrupted());
        }
        Ok(())
    }

    pub(super) fn scanned(&self, table: usize, outcome: Result<()>) {
        outcome.unwrap_or_else(|error| drop(self.readers[table].halt(error)));
        self.tally(table).scanned = true;
        self.close_if_done(table);
    }

    /// Counts a range that was read between these times, before the run was resumed.
    pub(super) fn reused(&self, [from, to]: [DateTime; 2]) {
        let mut reused = self.reused.lock();
        let (ranges, [first, last]) = reused.unwrap_or((0, [from, to]));
        *reused = Some((ranges + 1, [first.min(from), last.max(to)]));
    }

    pub(super) fn repeated_in_sources(&self, table: usize, lookup: RowLookup, differs: bool) -> Result<()> {
        let mut keys = self.repeated_keys[table].lock();
        keys.get_or_insert_with(|| Queue::new(&self.strategy.temp_dir)).push(&(lookup, differs))
    }

    /// This comes after the rechecks, by when a row that was on its way from one source to another has arrived.
    fn find_shared_keys(&self, table: usize) -> Result<()> {
        let (reader, keys) = (&self.readers[table], self.repeated_keys[table].lock().take());
        let Some(keys) = keys.filter(|_| reader.halted().is_none()) else { return Ok(()) };
        let keep = |lookup| self.keep_key(|| WrongKey { table, lookup, faults: None });
        let notes = shared_keys::find(reader, keys, keep)?;
        let mut tally = self.tally(table);
        tally.has_shared_keys = !notes.is_empty();
        tally.notes.extend(notes);
        Ok(())
    }

    fn close_if_done(&self, table: usize) {
        let mut tally = self.tally(table);
        if tally.scanned && tally.pending == 0 && !std::mem::replace(&mut tally.closed, true) {
            drop(tally);
            self.find_shared_keys(table).unwrap_or_else(|error| drop(self.readers[table].halt(error)));
            self.explain(table);
            if self.readers[table].halted().is_some() {
                return self.publish_verdict(table);
            }
            self.finished.lock().0.push(table);
            self.publish_if_due();
        }
    }

    pub(super) fn publish_if_due(&self) {
        let checked = self.finished.lock().1;
        if self.context.clock.elapsed() >= checked + CHECK_INTERVAL {
            self.publish_finished();
        }
    }

    /// Gives the finished tables their verdicts, once the catalogs show that they are still the ones that were planned.
    pub(super) fn publish_finished(&self) {
        let (tables, _) =
            std::mem::replace(&mut *self.finished.lock(), (Vec::new(), self.context.clock.elapsed()));
        halt_changed(&tables.iter().map(|&table| &self.readers[table]).collect::<Vec<_>>());
        tables.into_iter().for_each(|table| self.publish_verdict(table));
    }

    fn publish_verdict(&self, table: usize) {
        let reader = &self.readers[table];
        let result = || {
            self.tally(table).result(&reader.plan.subject, &reader.plan.notes, self.strategy, reader.halted())
        };
        if matches!(result().verdict, Verdict::Different | Verdict::Inconclusive) {
            let hint = |replica| {
                format!("the target is {replica}, so rows may only be in flight: --live rechecks them")
            };
            let stopped_note = self.replication(table).and_then(ReplicationInfo::stopped_note);
            let note = stopped_note.or_else(|| self.running_replica(table).map(hint));
            self.tally(table).notes.extend(note);
            self.note_unseen_rounding(table);
        }
        self.publish(result());
    }

    /// A checksum run may find from the counts alone that a table differs, and never see that rounding is the cause.
    fn note_unseen_rounding(&self, table: usize) {
        let (plan, mut tally) = (self.readers[table].plan, self.tally(table));
        if self.strategy.mode != Mode::Checksum || !tally.digested || plan.live {
            return;
        }
        let has_unpaired = tally.found.missing > 0 && tally.found.extra > 0;
        for (at, (rule, column)) in plan.rules.iter().zip(&plan.subject.columns).enumerate() {
            let has = |cause| tally.causes.contains_key(&(at, cause));
            if rule.could_round() && !has(Cause::Rounded) && !(has_unpaired && has(Cause::KeyTooPrecise)) {
                tally.notes.extend([unseen_rounding(&column.name)]);
            }
        }
    }

    /// What kind of replica the target is, if rows can be in flight to it and were not rechecked.
    fn running_replica(&self, table: usize) -> Option<&String> {
        let replication = self.replication(table).filter(|replication| replication.stopped.is_none());
        let is_rechecked = self.strategy.live.is_some() || self.readers[table].plan.is_logged;
        replication.filter(|_| !is_rechecked)?.replica.as_ref()
    }

    pub(super) fn is_replica(&self, table: usize) -> bool {
        self.replication(table).is_some_and(|replication| replication.replica.is_some())
    }

    fn replication(&self, table: usize) -> Option<&ReplicationInfo> {
        let detect = || {
            let plans: Vec<_> = self.readers.iter().map(|reader| reader.plan).collect();
            ReplicationInfo::observe(self.context, &plans).unwrap_or_default()
        };
        (self.strategy.live.is_some() || !self.keeps_keys)
            .then(|| self.replication.get_or_init(detect).get(table))?
    }

    pub(super) fn publish(&self, table: TableResult) {
        // `report` keeps any error, and stops the run.
        let _ = self.report(|reporter| reporter.table(&table));
        self.results.lock().push(table);
    }

    /// Ends the run. A table whose suspects were not all rechecked has failed.
    pub(super) fn close(&self) -> Compared {
        for table in 0..self.readers.len() {
            if std::mem::take(&mut self.tally(table).pending) > 0 {
                self.scanned(table, Err(Error::interrupted()));
            }
        }
        self.publish_finished();
        let on_replica = |table: usize| {
            self.tally(table).found.total() > 0
                && self.replication.get().is_some()
                && self.running_replica(table).is_some()
        };
        let may_be_in_flight = (0..self.readers.len()).any(on_replica);
        let mut tables = std::mem::take(&mut *self.results.lock());
        tables.sort_by_key(|table| table.subject.number);
        let reused = self.reused.lock().map(|(ranges, times)| {
            let [from, to] = times.map(DateTime::cut_to_second);
            format!("resumed with {} that had been read between {from}Z and {to}Z", counted(ranges, "range"))
        });
        Compared {
            notes: Vec::from_iter(reused),
            not_compared: Vec::new(),
            mismatches: Vec::new(),
            covers_others: false,
            proof: None,
            tables,
            errors: self.reporter.lock().1.take().into_iter().collect(),
            may_be_in_flight,
            wrong_keys: Some(std::mem::replace(
                &mut self.wrong_keys.lock(),
                Queue::new(&self.strategy.temp_dir),
            )),
            tallies: (0..self.readers.len()).map(|table| std::mem::take(&mut *self.tally(table))).collect(),
        }
    }

    fn wrong(&self, suspect: Suspect, judged: &[JudgedFinding], evidence: Evidence) -> Result<()> {
        for JudgedFinding { finding, faults } in judged {
            let persistence =
                if faults.is_empty() { Persistence::Unsettled } else { Persistence::Persistent };
            self.difference(
                suspect.table,
                finding.with_key(&suspect.lookup.key),
                persistence,
                Some(evidence),
                self.context.clock.now(),
            )?;
        }
        let faults: Vec<u64> = judged.iter().flat_map(|judged| judged.faults.clone()).collect();
        if faults.is_empty() {
            return Ok(());
        }
        self.keep_key(|| WrongKey { table: suspect.table, lookup: suspect.lookup, faults: Some(faults) })
    }
}

impl RecheckListener for Collector<'_> {
    fn settled(&self, suspect: Suspect, settled: RecheckResult) {
        let table = suspect.table;
        match settled {
            RecheckResult::InFlight => self.tally(table).in_flight += 1,
            RecheckResult::Wrong { judged, evidence, late } => {
                self.tally(table).late |= late;
                self.wrong(suspect, &judged, evidence)
                    .unwrap_or_else(|error| drop(self.readers[table].halt(error)));
            }
            RecheckResult::Dropped => {}
        }
        self.tally(table).pending -= 1;
        self.close_if_done(table);
    }

    fn saw_lag(&self, table: usize, lag: Duration) {
        let mut tally = self.tally(table);
        tally.lag = tally.lag.max(Some(lag));
    }
}
