//! Records: one for each key whose last reading by the judge did not show agreement.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowproof_model::{ByKind, Difference, Result, StateEdit, Subject};
use serde::{Deserialize, Serialize};

use super::Watch;
use super::board::{TableId, Tick};
use super::store::record_key;
use crate::lookup::RowLookup;

/// How many are loaded at once. Each may hold whole rows.
const PAGE: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub lookup: RowLookup,
    /// Its persistent differences as they were reported, and the ids of their faults, sorted.
    pub open: Vec<Difference>,
    pub faults: Vec<u64>,
    /// When the change arose that has no verdict yet. `None` if `open` says all that is wrong.
    pub doubted_since: Option<Tick>,
    /// Names its suspect, while one waits or is being rechecked. The verdict on any other is out of date.
    pub ticket: Option<Tick>,
    pub is_unsettled: bool,
    /// Whether a recheck has just ruled out that the lookups miss its row.
    pub is_absence_checked: bool,
}

impl Record {
    /// `open`, with the fields that are not stored.
    pub(super) fn differences(&self, subject: &Arc<Subject>) -> Vec<Difference> {
        let whole = |stored: &Difference| Difference {
            subject: Arc::clone(subject),
            order: self.lookup.key.clone(),
            ..stored.clone()
        };
        self.open.iter().map(whole).collect()
    }
}

/// Sums over one table's records.
#[derive(Clone, Default)]
pub(super) struct Counts {
    pub records: u64,
    pub open: ByKind<u64>,
    pub unsettled: u64,
    /// How many records have each `Record::doubted_since`.
    pub doubts: BTreeMap<Tick, u64>,
    /// How many differences this watch has seen resolved.
    pub resolved: u64,
}

impl Counts {
    pub(super) fn add(&mut self, record: &Record) {
        self.shift(record, 1);
    }

    fn shift(&mut self, record: &Record, by: i64) {
        let shift = |count: &mut u64| *count = count.saturating_add_signed(by);
        shift(&mut self.records);
        record.open.iter().for_each(|difference| shift(&mut self.open[difference.kind]));
        if record.is_unsettled {
            shift(&mut self.unsettled);
        }
        if let Some(since) = record.doubted_since {
            let count = self.doubts.entry(since).or_default();
            shift(count);
            if *count == 0 {
                self.doubts.remove(&since);
            }
        }
    }
}

/// Changes to one table's records. They are made while the reporter is locked, so that they and their reports keep
/// one order.
pub(super) struct Update {
    id: TableId,
    pub subject: Arc<Subject>,
    pub counts: Counts,
    pub edits: Vec<StateEdit>,
    pub reported: Vec<Vec<Difference>>,
    pub resolved: Vec<Vec<Difference>>,
}

impl Watch<'_> {
    pub(super) fn record(&self, id: TableId, key: &[u8]) -> Result<Option<Record>> {
        self.load(&record_key(id, key))
    }

    /// Passes on the table's records from key `from`, until there have been about `most`. Returns the key to go on from.
    pub(super) fn records_from(
        &self,
        id: TableId,
        (from, most): (&[u8], usize),
        mut take: impl FnMut(Record) -> Result<()>,
    ) -> Result<Option<Vec<u8>>> {
        let (mut next, end) = (from.to_vec(), record_key(id + 1, &[]));
        for _ in 0..most.div_ceil(PAGE) {
            self.context.stop.check()?;
            let page: Vec<Record> = self.load_range(&record_key(id, &next), &end, PAGE)?;
            let after = page.get(PAGE - 1).map(|last| [&last.lookup.key[..], &[0]].concat());
            page.into_iter().try_for_each(&mut take)?;
            let Some(after) = after else { return Ok(None) };
            next = after;
        }
        Ok(Some(next))
    }

    pub(super) fn each_record(&self, id: TableId, take: impl FnMut(Record) -> Result<()>) -> Result<()> {
        self.records_from(id, (&[], usize::MAX), take).map(drop)
    }

    /// `None` if the table is no longer watched.
    pub(super) fn begin_update(&self, id: TableId) -> Option<Update> {
        let board = self.board.lock();
        let table = board.tables.get(&id)?;
        let (subject, counts) = (Arc::clone(&table.subject), table.counts.clone());
        Some(Update { id, subject, counts, edits: Vec::new(), reported: Vec::new(), resolved: Vec::new() })
    }

    /// Replaces a key's record, and notes what the reporter must hear of that.
    pub(super) fn replace_record(
        &self,
        update: &mut Update,
        old: Option<&Record>,
        new: Option<&Record>,
    ) -> Result<()> {
        let Some(either) = new.or(old) else { return Ok(()) };
        let key = record_key(update.id, &either.lookup.key);
        update.edits.push(match new {
            Some(new) => self.put(key, new)?,
            None => StateEdit::Delete { key },
        });
        old.into_iter().for_each(|old| update.counts.shift(old, -1));
        new.into_iter().for_each(|new| update.counts.add(new));
        match [old, new].map(|record| record.filter(|record| !record.open.is_empty())) {
            [Some(old), None] => {
                update.counts.resolved += old.open.len() as u64;
                update.resolved.push(old.differences(&update.subject));
            }
            [old, Some(new)] if old.is_none_or(|old| old.faults != new.faults) => {
                update.reported.push(new.differences(&update.subject));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn finish_update(
        &self,
        update: Update,
        reporter: &mut dyn rowproof_model::WatchReporter,
    ) -> Result<()> {
        self.write(&update.edits)?;
        if let Some(table) = self.board.lock().tables.get_mut(&update.id) {
            table.counts = update.counts;
        }
        let now = self.context.clock.now();
        self.or_end(update.resolved.iter().try_for_each(|differences| reporter.resolved(differences, now)))?;
        self.or_end(update.reported.iter().try_for_each(|differences| reporter.differs(differences)))
    }
}
