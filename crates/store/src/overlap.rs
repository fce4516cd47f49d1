//! Counting the keys that differ in both of two runs.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use rowproof_model::{Result, Subject};
use rusqlite::{Connection, OptionalExtension, Rows};

use crate::batches::Batched;
use crate::database::StoreResult;
use crate::recorder::fault;
use crate::{Cursor, Store, StoredRun, StoredTable};

/// The count is stored if either run has this many differences. With fewer, counting again is quicker.
pub(crate) const KEPT_FROM: u64 = 50;

#[derive(Clone, Copy, Default)]
pub(crate) struct Overlap {
    pub keys: u64,
    /// Those that are wrong in the same way.
    pub stuck: u64,
    /// Whether both runs' differences are all stored.
    pub is_whole: bool,
}

/// A run's number and its table's, and then the other's.
type Both = (i64, usize, i64, usize);

impl Store {
    pub(crate) fn overlap(
        &self,
        (run, table): (&StoredRun, &StoredTable),
        (other_run, other): (&StoredRun, &StoredTable),
    ) -> Result<Overlap> {
        let both = (run.number, table.subject.number, other_run.number, other.subject.number);
        let (keys, stuck) = match (table.stored, other.stored) {
            // Also when retention has deleted a run's differences, even if an overlap was stored before that.
            (0, _) | (_, 0) => (0, 0),
            stored => self.shared_keys(both, stored)?,
        };
        let is_whole = table.stored == table.reported && other.stored == other.reported;
        Ok(Overlap { keys, stuck, is_whole: is_whole && table.subject.key() == other.subject.key() })
    }

    fn shared_keys(&self, both: Both, stored: (u64, u64)) -> Result<(u64, u64)> {
        let is_kept = stored.0.max(stored.1) >= KEPT_FROM;
        if is_kept && let Some(kept) = self.read(|connection| kept(connection, both))? {
            return Ok(kept);
        }
        let ((keys, stuck), read) = self.read(|connection| count(connection, both))?;
        // A run may have been resumed or pruned since its tables were read.
        if is_kept && read == stored {
            let sql = "INSERT OR IGNORE INTO overlaps VALUES (?, ?, ?, ?, ?, ?)";
            self.try_write(sql, (both.0, both.1, both.2, both.3, keys, stuck));
        }
        Ok((keys, stuck))
    }
}

fn kept(connection: &Connection, both: Both) -> StoreResult<Option<(u64, u64)>> {
    let sql = "SELECT keys, stuck FROM overlaps WHERE run = ? AND table_number = ? AND other_run = ? AND other_table = ?";
    Ok(connection.prepare_cached(sql)?.query_row(both, |row| Ok((row.get(0)?, row.get(1)?))).optional()?)
}

/// Returns the shared keys and the stuck ones, and then each run's number of differences. It merges here, since a join
/// would be quadratic in the copies of a repeated key.
fn count(connection: &Connection, both: Both) -> StoreResult<((u64, u64), (u64, u64))> {
    let sql = "SELECT key, fault FROM differences INDEXED BY differences_by_key
               WHERE run = ? AND table_number = ? ORDER BY key";
    let mut statements = (connection.prepare_cached(sql)?, connection.prepare_cached(sql)?);
    let (subjects, all) = (
        [both.1, both.3].map(|number| Arc::new(Subject { number, ..Subject::default() })),
        Cursor::default(),
    );
    let mut own = Walk::new(
        statements.0.query((both.0, both.1))?,
        Batched::new(connection, both.0, &subjects[0], &all)?,
    )?;
    let mut other = Walk::new(
        statements.1.query((both.2, both.3))?,
        Batched::new(connection, both.2, &subjects[1], &all)?,
    )?;
    let (mut keys, mut stuck) = (0, 0);
    while let (Some((key, _)), Some((other_key, _))) = (&own.head, &other.head) {
        match key.cmp(other_key) {
            Ordering::Less => own.step().map(drop)?,
            Ordering::Greater => other.step().map(drop)?,
            Ordering::Equal => {
                keys += 1;
                stuck += u64::from(!own.faults()?.is_disjoint(&other.faults()?));
            }
        }
    }
    while own.step()?.is_some() || other.step()?.is_some() {}
    Ok(((keys, stuck), (own.read, other.read)))
}

/// One run's keys and faults, in key order.
struct Walk<'a> {
    rows: Rows<'a>,
    /// The one that was last read from `rows`. Batched differences may come before it.
    next_row: Option<(Vec<u8>, i64)>,
    batched: Batched<'a>,
    head: Option<(Vec<u8>, i64)>,
    read: u64,
}

impl<'a> Walk<'a> {
    fn new(rows: Rows<'a>, batched: Batched<'a>) -> StoreResult<Self> {
        let mut walk = Walk { rows, next_row: None, batched, head: None, read: 0 };
        walk.take_row()?;
        walk.step().map(|_| walk)
    }

    fn take_row(&mut self) -> StoreResult<Option<(Vec<u8>, i64)>> {
        let next = self.rows.next()?.map(<(Vec<u8>, i64)>::try_from).transpose()?;
        Ok(std::mem::replace(&mut self.next_row, next))
    }

    /// Moves to the next difference, and returns the previous one.
    fn step(&mut self) -> StoreResult<Option<(Vec<u8>, i64)>> {
        let next = match self.batched.next_up_to(self.next_row.as_ref().map(|(key, _)| key.as_slice()))? {
            Some((_, difference)) => {
                let fault = fault(&difference);
                Some((difference.order, fault))
            }
            None => self.take_row()?,
        };
        self.read += u64::from(next.is_some());
        Ok(std::mem::replace(&mut self.head, next))
    }

    /// Moves past every row with the current key, and returns their faults, except the unsettled ones.
    fn faults(&mut self) -> StoreResult<BTreeSet<i64>> {
        let mut faults = BTreeSet::new();
        while let Some((key, fault)) = self.step()? {
            faults.extend((fault != 0).then_some(fault));
            if self.head.as_ref().is_none_or(|(next, _)| *next != key) {
                break;
            }
        }
        Ok(faults)
    }
}
