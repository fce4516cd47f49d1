//! The reporter that writes a run into the store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rowproof_model::{
    Choices, Difference, Encoder, Error, ErrorKind, Failure, Kind, Mode, Persistence, RepairResult, Reporter,
    Result, RunResult, RunStart, Subject, TableResult, Verdict,
};
use rusqlite::Transaction;
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3Default;

use crate::batches::{Batch, BatchEncoder};
use crate::database::{StoreError, StoreResult, pack, to_json};
use crate::heartbeat::Heartbeat;
use crate::private::RunLock;
use crate::{Progress, Retention, RunHeader, Store, StoredRun};
use crate::{StoredTable, batches, label};

/// Results are buffered for this long or this many bytes, so that the store is locked only briefly.
const PAUSE: Duration = Duration::from_millis(500);
pub(crate) const BUFFER_BYTES: usize = 1 << 20;

/// Records one run. Each `commit` writes all that is buffered, or none of it.
pub struct Recorder {
    pub(crate) store: Store,
    /// `runs.number`.
    pub(crate) run: i64,
    mode: Mode,
    /// How many more differences, and failures, may be stored.
    pub(crate) room: u64,
    failure_room: u64,
    /// How many more bytes of row values may be stored, in both together.
    pub(crate) value_room: u64,
    /// Whether none of the last differences fitted. It spares the encoders their work.
    is_full: Arc<AtomicBool>,
    /// By `Subject::number`.
    tables: BTreeMap<usize, StoredTable>,
    /// The tables that have changed since the last commit.
    unsaved: BTreeSet<usize>,
    batches: Vec<Batch>,
    /// Those that came in no batch.
    differences: Vec<Difference>,
    pending: Vec<PendingRow>,
    pending_bytes: usize,
    committed: Instant,
    /// When the run's total was last written. That reads every table's row and rewrites the plan, so it is done seldom.
    totalled: Option<Instant>,
    heartbeat: Option<Heartbeat>,
    _lock: RunLock,
}

pub(crate) enum PendingRow {
    Difference {
        table: usize,
        key: Vec<u8>,
        kind: Kind,
        columns: String,
        fault: i64,
        label: String,
        body: Vec<u8>,
    },
    Failure {
        table: usize,
        body: Vec<u8>,
    },
}

impl Recorder {
    /// Adds a new run, of which at most `most` differences will be stored.
    pub fn begin(
        store: Store,
        start: &RunStart,
        header: &RunHeader,
        request: &impl Serialize,
        most: u64,
    ) -> Result<Self> {
        let lock = store.lock(&start.id)?;
        let run = store.write(|transaction| {
            transaction.execute(
                "INSERT INTO runs (id, job, series, start, header, request) VALUES (?, ?, ?, ?, ?, ?)",
                (
                    &start.id,
                    &header.job,
                    &header.series,
                    to_json(start)?,
                    to_json(header)?,
                    to_json(request)?,
                ),
            )?;
            Ok(transaction.last_insert_rowid())
        })?;
        Recorder::new(store, run, start.mode, most, lock)
    }

    /// Marks a stored run as running again, unless another process has it. It deletes the unfinished ranges, and all
    /// reported results, which the checkpoints will repeat. Just before that, `salvage` may still read them.
    pub fn resume(
        store: Store,
        run: &StoredRun,
        most: u64,
        salvage: impl FnOnce() -> Result<()>,
    ) -> Result<Self> {
        let lock = store.lock(&run.start.id)?;
        // Another process may have finished it since it was looked up.
        let sql = "SELECT coalesce(verdict, 'failed') <> 'failed' FROM runs WHERE number = ?";
        if store.read(|connection| Ok(connection.query_row(sql, [run.number], |row| row.get(0))?))? {
            return Err(Error::new("cannot resume the run: it has finished meanwhile")
                .with_kind(ErrorKind::NotResumable)
                .with_help("`rowproof show` gives its result"));
        }
        salvage()?;
        store.write(|transaction| {
            for sql in [
                "DELETE FROM batches WHERE run = ?",
                "DELETE FROM differences WHERE run = ?",
                "DELETE FROM tables WHERE run = ?",
                "UPDATE runs SET verdict = NULL, result = NULL, differences = 0 WHERE number = ?",
                "DELETE FROM checkpoint_findings
                 WHERE run = ?1 AND range_id NOT IN (SELECT range_id FROM checkpoint_ranges WHERE run = ?1)",
            ] {
                transaction.execute(sql, [run.number])?;
            }
            Ok(())
        })?;
        Recorder::new(store, run.number, run.start.mode, most, lock)
    }

    fn new(store: Store, run: i64, mode: Mode, room: u64, lock: RunLock) -> Result<Self> {
        let (tables, unsaved, pending, pending_bytes) = Default::default();
        let committed = Instant::now();
        Ok(Recorder {
            store,
            run,
            mode,
            room,
            failure_room: room,
            value_room: Retention::from_environment()?.bytes_for_a_run(),
            is_full: Arc::default(),
            tables,
            unsaved,
            batches: Vec::new(),
            differences: Vec::new(),
            pending,
            pending_bytes,
            committed,
            totalled: None,
            heartbeat: None,
            _lock: lock,
        })
    }

    /// Writes all that is buffered, and whatever `also` writes under the run's number, in one transaction.
    pub(crate) fn commit(
        &mut self,
        also: impl FnOnce(&Transaction<'_>, i64) -> StoreResult<()>,
    ) -> Result<()> {
        let needs_total = self.pending_bytes > 0 && self.totalled.is_none_or(|then| then.elapsed() >= PAUSE);
        self.store.write(|transaction| {
            self.batches.iter().try_for_each(|batch| batch.insert(transaction, self.run))?;
            batches::insert(transaction, self.run, &mut self.differences)?;
            self.pending.iter().try_for_each(|pending| pending.insert(transaction, self.run))?;
            self.unsaved.iter().try_for_each(|number| self.tables[number].write(transaction, self.run))?;
            if needs_total {
                update_total(transaction, self.run)?;
            }
            also(transaction, self.run)
        })?;
        self.totalled = needs_total.then(Instant::now).or(self.totalled);
        self.unsaved.clear();
        self.batches.clear();
        self.differences.clear();
        self.pending.clear();
        (self.pending_bytes, self.committed) = (0, Instant::now());
        Ok(())
    }

    /// Stores what `look` returns after every `pause`, until the run ends.
    pub fn follow(&mut self, pause: Duration, look: impl FnMut() -> Progress + Send + 'static) {
        self.heartbeat = Heartbeat::start(self.store.home.clone(), self.run, pause, look);
    }

    /// The note for a table that has more differences than were stored.
    pub fn unstored_note(&self, subject: &Subject) -> Option<String> {
        let entry = self.tables.get(&subject.number)?;
        crate::replay::unstored_note(entry.reported, entry.stored)
    }

    fn entry(&mut self, subject: &Arc<Subject>) -> &mut StoredTable {
        self.unsaved.insert(subject.number);
        let new = || StoredTable { subject: Arc::clone(subject), reported: 0, stored: 0, result: None };
        self.tables.entry(subject.number).or_insert_with(new)
    }

    pub(crate) fn user_error<T>(&self, outcome: StoreResult<T>) -> Result<T> {
        outcome.map_err(|error| error.into_error(&self.store.home))
    }

    /// Takes room for `bytes` of row values, if there is that much.
    fn reserve(&mut self, bytes: usize) -> bool {
        self.value_room.checked_sub(bytes as u64).map(|left| self.value_room = left).is_some()
    }

    fn keep(&mut self, pending: PendingRow) -> Result<()> {
        self.pending_bytes += pending.bytes();
        self.pending.push(pending);
        self.commit_if_due()
    }

    fn commit_if_due(&mut self) -> Result<()> {
        let is_late = self.committed.elapsed() >= PAUSE && !self.unsaved.is_empty();
        if is_late || self.pending_bytes >= BUFFER_BYTES { self.commit(|_, _| Ok(())) } else { Ok(()) }
    }

    fn close_table(&mut self, subject: &Arc<Subject>, result: &impl Serialize) -> Result<()> {
        self.entry(subject).result = Some(self.user_error(to_json(result))?);
        Ok(())
    }

    /// Takes the count from the result, since a resumed table has more differences than this recorder was given.
    fn close_compared(&mut self, table: &TableResult) -> Result<()> {
        if self.mode != Mode::Checksum {
            self.entry(&table.subject).reported = table.found.total() + table.unsettled;
        }
        self.close_table(&table.subject, table)
    }

    pub(crate) fn close(&mut self, verdict: Verdict, result: &impl Serialize) -> Result<()> {
        self.heartbeat = None;
        self.commit(|transaction, run| {
            let sql = "UPDATE runs SET verdict = ?, result = ? WHERE number = ?";
            transaction.execute(sql, (verdict.word(), to_json(result)?, run))?;
            update_total(transaction, run)
        })
    }
}

impl Reporter for Recorder {
    fn planned(&mut self, choices: &Choices) {
        for table in &choices.tables {
            self.entry(&Arc::new(table.subject.clone()));
        }
        // A store that cannot be written fails the run at its next commit.
        let _ = self.commit(|transaction, run| {
            transaction.execute("UPDATE runs SET plan = ? WHERE number = ?", (to_json(choices)?, run))?;
            Ok(())
        });
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        let has_room = self.room > 0 && self.reserve(value_bytes(difference));
        let entry = self.entry(&difference.subject);
        entry.reported += 1;
        if !has_room {
            return Ok(());
        }
        entry.stored += 1;
        self.room -= 1;
        self.pending_bytes += size_of::<Difference>() + value_bytes(difference);
        self.differences.push(difference.clone());
        self.commit_if_due()
    }

    fn encoder(&mut self) -> Box<dyn Encoder> {
        Box::new(BatchEncoder::new(Arc::clone(&self.is_full)))
    }

    fn differences(&mut self, differences: &[Difference], encoder: &mut dyn Encoder) -> Result<()> {
        let Some(Difference { subject, .. }) = differences.first() else { return Ok(()) };
        let count = differences.len() as u64;
        let is_full =
            self.room == 0 || differences.iter().all(|one| value_bytes(one) as u64 > self.value_room);
        self.is_full.store(is_full, Ordering::Relaxed);
        if is_full {
            self.entry(subject).reported += count;
            return Ok(());
        }
        // Batches are stored first, and must not overtake an earlier difference that has one of their keys.
        let is_in_turn = |batch: &Batch| !self.differences.iter().any(|earlier| batch.spans(earlier));
        match encoder.downcast::<BatchEncoder>()?.batch.take().filter(is_in_turn) {
            Some(batch) if count <= self.room && self.reserve(differences.iter().map(value_bytes).sum()) => {
                let entry = self.entry(subject);
                (entry.reported, entry.stored) = (entry.reported + count, entry.stored + count);
                (self.room, self.pending_bytes) = (self.room - count, self.pending_bytes + batch.bytes());
                self.batches.push(batch);
                self.commit_if_due()
            }
            _ => differences.iter().try_for_each(|difference| self.difference(difference)),
        }
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        self.close_compared(table)?;
        self.commit_if_due()
    }

    /// Stores the buffered differences at once, since a checkpoint may be about to rely on them.
    fn flush(&mut self) -> Result<()> {
        if self.pending_bytes > 0 { self.commit(|_, _| Ok(())) } else { self.commit_if_due() }
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        run.tables.iter().try_for_each(|table| self.close_compared(table))?;
        self.close(run.verdict, run)?;
        if self.tables.values().any(|entry| entry.stored >= crate::overlap::KEPT_FROM) {
            // If this fails, the first reader does the work.
            let _ = self.store.prepare_trends(&run.id);
        }
        Ok(())
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        let Some(room) = self.failure_room.checked_sub(1) else { return Ok(()) };
        if !self.reserve(failure.key.as_row().as_bytes().len()) {
            return Ok(());
        }
        self.failure_room = room;
        self.entry(&failure.subject);
        let body = self.user_error(pack(failure))?;
        self.keep(PendingRow::Failure { table: failure.subject.number, body })
    }

    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        run.tables.iter().try_for_each(|table| self.close_table(&table.subject, table))?;
        self.close(run.verdict, run)
    }
}

impl Store {
    fn lock(&self, id: &str) -> Result<RunLock> {
        let lock = RunLock::take(self.lock_path(id))
            .map_err(|error| StoreError::File(error).into_error(&self.home))?;
        lock.ok_or_else(|| {
            Error::new(format!("run {id} is still going")).with_help("wait for it, or stop it")
        })
    }
}

impl PendingRow {
    pub(crate) fn of(table: usize, difference: &Difference) -> StoreResult<PendingRow> {
        let (key, kind, body) = (difference.order.clone(), difference.kind, pack(difference)?);
        let columns = difference.columns.iter().fold(",".to_owned(), |list, at| list + &format!("{at},"));
        let (label, fault) = (label::of(difference), fault(difference));
        Ok(PendingRow::Difference { table, key, kind, columns, fault, label, body })
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            PendingRow::Difference { key, body, .. } => key.len() + body.len(),
            PendingRow::Failure { body, .. } => body.len(),
        }
    }

    pub(crate) fn insert(&self, transaction: &Transaction<'_>, run: i64) -> StoreResult<()> {
        match self {
            PendingRow::Difference { table, key, kind, columns, fault, label, body } => transaction
                .prepare_cached(
                    "INSERT INTO differences (run, table_number, key, kind, columns, fault, label, body)
                     VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                )?
                .execute((run, table, key, kind.word(), columns, fault, label, body))?,
            PendingRow::Failure { table, body } => transaction
                .prepare_cached("INSERT INTO failures (run, table_number, body) VALUES (?, ?, ?)")?
                .execute((run, table, body))?,
        };
        Ok(())
    }
}

impl StoredTable {
    pub(crate) fn write(&self, transaction: &Transaction<'_>, run: i64) -> StoreResult<()> {
        let StoredTable { subject, reported, stored, result } = self;
        transaction
            .prepare_cached(
                "INSERT INTO tables (run, number, subject, heard, stored, result) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                 ON CONFLICT DO UPDATE SET subject = ?3, heard = ?4, stored = ?5, result = ?6",
            )?
            .execute((run, subject.number, to_json(&**subject)?, reported, stored, result))?;
        Ok(())
    }
}

pub(crate) fn update_total(transaction: &Transaction<'_>, run: i64) -> StoreResult<()> {
    let sql = "UPDATE runs SET differences = (SELECT coalesce(sum(stored), 0) FROM tables WHERE run = ?1)
               WHERE number = ?1";
    transaction.prepare_cached(sql)?.execute([run])?;
    Ok(())
}

/// Outside a batch, the key is stored in the body, beside it, and in two indexes.
pub(crate) fn value_bytes(difference: &Difference) -> usize {
    let rows = [&difference.rows.source, &difference.rows.target].into_iter().flatten();
    rows.map(|row| row.as_row().as_bytes().len()).sum::<usize>() + 4 * difference.order.len()
}

/// A hash of how the row is wrong: its kind, and both sides' values in the columns that differ. 0 if it is unsettled.
pub(crate) fn fault(difference: &Difference) -> i64 {
    if difference.persistence == Persistence::Unsettled {
        return 0;
    }
    let mut hasher = Xxh3Default::new();
    hasher.update(difference.kind.word().as_bytes());
    for row in [&difference.rows.source, &difference.rows.target].into_iter().flatten() {
        let (mut rest, mut passed) = (row.as_row(), 0);
        for &at in &difference.columns {
            // The columns ascend, so the row is walked once.
            (rest, passed) = (rest.split_at(at.saturating_sub(passed)).1, at);
            hasher.update(&(at as u64).to_le_bytes());
            hasher.update(rest.split_at(1).0.as_bytes());
        }
    }
    hasher.digest().cast_signed()
}
