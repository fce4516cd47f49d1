//! The reporter that keeps a watch's run current in the store.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rowproof_model::{
    Audit, Choices, DateTime, Difference, Error, Result, RunResult, RunStart, Subject, TableStatus, Verdict,
    WatchReporter, WatchStatus,
};
use rusqlite::Transaction;
use serde::Serialize;

use super::events::{self, PendingEvent};
use super::samples;
use crate::database::{StoreResult, to_json};
use crate::recorder::{BUFFER_BYTES, PendingRow, update_total};
use crate::{Recorder, RunHeader, State, Store, StoredRun, StoredTable};

/// How often a status is stored that differs from the last only in its times and positions.
const IDLE_PAUSE: Duration = Duration::from_secs(5);

/// What a stored difference takes: its key is also in two indexes.
const STORED_BYTES: &str = "length(body) + 3 * length(key)";

pub struct WatchRecorder {
    recorder: Recorder,
    id: String,
    open: OpenDifferences,
    /// Each key's new differences, in order. A key that is resolved has none.
    edits: Vec<Edit>,
    events: Vec<PendingEvent>,
    pending_bytes: usize,
    /// The latest, which may not be stored yet.
    status: Option<WatchStatus>,
    status_stored: Instant,
    began: Instant,
}

/// The counts of what is stored, and the room that is left.
struct OpenDifferences {
    /// By selector. A table keeps its number for as long as it is watched, and no other ever gets it.
    tables: BTreeMap<String, StoredTable>,
    next_number: usize,
    unsaved: HashSet<String>,
    room: u64,
    byte_room: u64,
}

struct Edit {
    selector: String,
    key: Vec<u8>,
    rows: Vec<PendingRow>,
}

impl WatchRecorder {
    /// Adds a new run, of which at most `most` open differences are stored at a time.
    pub fn begin(
        store: Store,
        start: &RunStart,
        header: &RunHeader,
        request: &impl Serialize,
        most: u64,
    ) -> Result<Self> {
        store.write(|transaction| Ok(transaction.execute_batch(include_str!("schema.sql"))?))?;
        let recorder = Recorder::begin(store, start, header, request, most)?;
        let (tables, next_number, unsaved) = Default::default();
        let open =
            OpenDifferences { tables, next_number, unsaved, room: most, byte_room: recorder.value_room };
        let (edits, events, pending_bytes, status) = Default::default();
        let (id, began) = (start.id.clone(), Instant::now());
        Ok(WatchRecorder {
            recorder,
            id,
            open,
            edits,
            events,
            pending_bytes,
            status,
            status_stored: began,
            began,
        })
    }

    /// Gives the run the verdict of its last status, or fails it with `errors`.
    pub fn end(&mut self, errors: Vec<Error>, audit: Audit) -> Result<RunResult> {
        self.commit(true)?;
        let store = &self.recorder.store;
        let run = StoredRun { state: State::Ended, ..store.find(Some(&self.id))? };
        let mut result = RunResult { audit, elapsed: self.began.elapsed(), ..store.watch_result(&run)? };
        if !errors.is_empty() {
            (result.verdict, result.errors) = (Verdict::Failed, errors);
        }
        self.recorder.close(result.verdict, &result).map(|()| result)
    }

    /// After a failure the counts here are wrong, but the watch then ends as failed.
    fn commit(&mut self, with_status: bool) -> Result<()> {
        let (edits, events) = (std::mem::take(&mut self.edits), std::mem::take(&mut self.events));
        let (open, status) = (&mut self.open, self.status.as_ref().filter(|_| with_status));
        self.pending_bytes = 0;
        if with_status {
            self.status_stored = Instant::now();
        }
        self.recorder.commit(|transaction, run| {
            edits.iter().try_for_each(|edit| open.apply(transaction, run, edit))?;
            events::insert(transaction, run, &events)?;
            if let Some(status) = status {
                status.tables.iter().for_each(|table| open.take_count(table));
                let sql = "INSERT INTO watch_statuses VALUES (?1, ?2) ON CONFLICT DO UPDATE SET status = ?2";
                transaction.prepare_cached(sql)?.execute((run, to_json(status)?))?;
                samples::add(transaction, run, status)?;
            }
            open.save(transaction, run)
        })
    }

    fn number_of(&self, difference: &Difference) -> Result<usize> {
        let table = self.open.tables.get(&difference.subject.selector);
        table.map(|table| table.subject.number).ok_or_else(|| {
            Error::new(format!(
                "a difference was found in {}, which is not watched",
                difference.subject.name()
            ))
            .with_help("this is a bug: please report it")
        })
    }

    fn replace(&mut self, first: &Difference, rows: Vec<PendingRow>) -> Result<()> {
        let (selector, key) = (first.subject.selector.clone(), first.order.clone());
        self.pending_bytes += selector.len() + key.len() + rows.iter().map(PendingRow::bytes).sum::<usize>();
        self.edits.push(Edit { selector, key, rows });
        if self.pending_bytes >= BUFFER_BYTES { self.commit(false) } else { Ok(()) }
    }

    fn add_event(&mut self, event: StoreResult<PendingEvent>) -> Result<()> {
        let event = self.recorder.user_error(event)?;
        self.pending_bytes += event.body.len();
        self.events.push(event);
        Ok(())
    }
}

impl WatchReporter for WatchRecorder {
    fn planned(&mut self, tables: &[Arc<Subject>], choices: &Choices) -> Result<()> {
        self.commit(false)?;
        let (open, mut choices) = (&mut self.open, choices.clone());
        self.recorder.commit(|transaction, run| {
            open.follow(transaction, run, tables)?;
            for planned in &mut choices.tables {
                let table = open.tables.get(&planned.subject.selector);
                planned.subject.number = table.map_or(usize::MAX, |table| table.subject.number);
            }
            transaction.execute("UPDATE runs SET plan = ? WHERE number = ?", (to_json(&choices)?, run))?;
            open.save(transaction, run)?;
            update_total(transaction, run)
        })
    }

    fn differs(&mut self, differences: &[Difference]) -> Result<()> {
        let Some(first) = differences.first() else { return Ok(()) };
        let table = self.number_of(first)?;
        let rows = differences.iter().map(|difference| PendingRow::of(table, difference)).collect();
        self.replace(first, self.recorder.user_error(rows)?)
    }

    fn resolved(&mut self, differences: &[Difference], at: DateTime) -> Result<()> {
        let Some(first) = differences.first() else { return Ok(()) };
        let table = self.number_of(first)?;
        // A limit of 0 says that no row's value is to be stored.
        let keeps_values = self.recorder.room > 0;
        for difference in differences.iter().filter(|_| keeps_values) {
            self.add_event(PendingEvent::resolved(table, difference, at))?;
        }
        self.replace(first, Vec::new())
    }

    fn gap(&mut self, tables: &[Arc<Subject>], reason: &str, at: DateTime) -> Result<()> {
        self.add_event(PendingEvent::gap(tables, reason, at))
    }

    fn status(&mut self, status: &WatchStatus) -> Result<()> {
        let is_news = self.status.as_ref().is_none_or(|last| !says_the_same(last, status));
        self.status = Some(status.clone());
        let is_due = self.pending_bytes > 0 || self.status_stored.elapsed() >= IDLE_PAUSE;
        if is_news || is_due { self.commit(true) } else { Ok(()) }
    }
}

/// Whether two statuses differ only as those of an idle watch do: in their times and positions.
fn says_the_same(one: &WatchStatus, other: &WatchStatus) -> bool {
    let timeless =
        |table: &TableStatus| (table.proven.is_some(), TableStatus { proven: None, ..table.clone() });
    let logs =
        |status: &WatchStatus| status.logs.as_ref().map(|log| (log.position.is_some(), log.problem.clone()));
    one.waiting_for == other.waiting_for
        && logs(one) == logs(other)
        && one.tables.iter().map(timeless).eq(other.tables.iter().map(timeless))
}

impl OpenDifferences {
    /// Makes `subjects` the run's tables. One that has other columns than before starts anew.
    fn follow(
        &mut self,
        transaction: &Transaction<'_>,
        run: i64,
        subjects: &[Arc<Subject>],
    ) -> StoreResult<()> {
        let mut earlier = std::mem::take(&mut self.tables);
        let mut gone = Vec::new();
        for subject in subjects {
            let has_same_rows =
                |earlier: &Subject| earlier.columns == subject.columns && earlier.key_len == subject.key_len;
            let table = match earlier.remove(&subject.selector) {
                Some(table) if has_same_rows(&table.subject) => {
                    let subject = Arc::new(Subject { number: table.subject.number, ..(**subject).clone() });
                    self.unsaved.extend((subject != table.subject).then(|| subject.selector.clone()));
                    StoredTable { subject, ..table }
                }
                outdated => {
                    gone.extend(outdated);
                    self.add(subject)
                }
            };
            self.tables.insert(subject.selector.clone(), table);
        }
        for table in gone.into_iter().chain(earlier.into_values()) {
            let of = (run, table.subject.number);
            self.delete(transaction, "run = ? AND table_number = ?", of)?;
            transaction.execute("DELETE FROM watch_events WHERE run = ? AND table_number = ?", of)?;
            transaction.execute("DELETE FROM tables WHERE run = ? AND number = ?", of)?;
        }
        Ok(())
    }

    fn add(&mut self, subject: &Subject) -> StoredTable {
        self.unsaved.insert(subject.selector.clone());
        let subject = Arc::new(Subject { number: self.next_number, ..subject.clone() });
        self.next_number += 1;
        StoredTable { subject, reported: 0, stored: 0, result: None }
    }

    /// Deletes the differences that meet `condition`, takes back their room, and returns how many they were.
    fn delete(
        &mut self,
        transaction: &Transaction<'_>,
        condition: &str,
        parameters: impl rusqlite::Params,
    ) -> StoreResult<u64> {
        let sql = format!("DELETE FROM differences WHERE {condition} RETURNING {STORED_BYTES}");
        let (mut statement, mut count) = (transaction.prepare_cached(&sql)?, 0);
        for bytes in statement.query_map(parameters, |row| row.get::<_, u64>(0))? {
            (count, self.byte_room) = (count + 1, self.byte_room + bytes?);
        }
        self.room = self.room.saturating_add(count);
        Ok(count)
    }

    fn apply(&mut self, transaction: &Transaction<'_>, run: i64, edit: &Edit) -> StoreResult<()> {
        let Some(number) = self.tables.get(&edit.selector).map(|table| table.subject.number) else {
            return Ok(());
        };
        let deleted =
            self.delete(transaction, "run = ? AND table_number = ? AND key = ?", (run, number, &edit.key))?;
        let mut stored = 0;
        for row in &edit.rows {
            let bytes = (row.bytes() + 2 * edit.key.len()) as u64;
            if let Some(left) = self.room.checked_sub(1).zip(self.byte_room.checked_sub(bytes)) {
                row.insert(transaction, run)?;
                ((self.room, self.byte_room), stored) = (left, stored + 1);
            }
        }
        if let Some(table) = self.tables.get_mut(&edit.selector) {
            table.stored = (table.stored + stored).saturating_sub(deleted);
            table.reported = (table.reported + edit.rows.len() as u64).saturating_sub(deleted);
            self.unsaved.insert(edit.selector.clone());
        }
        Ok(())
    }

    /// Only the status says when a difference that found no room has been resolved.
    fn take_count(&mut self, status: &TableStatus) {
        let Some(table) = self.tables.get_mut(&status.selector) else { return };
        let reported = status.open.total().max(table.stored);
        if std::mem::replace(&mut table.reported, reported) != reported {
            self.unsaved.insert(status.selector.clone());
        }
    }

    fn save(&mut self, transaction: &Transaction<'_>, run: i64) -> StoreResult<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        for table in self.unsaved.drain().filter_map(|selector| self.tables.get(&selector)) {
            table.write(transaction, run)?;
        }
        update_total(transaction, run)
    }
}
