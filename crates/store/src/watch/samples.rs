//! A watch's backlog and open differences over time. Each `Span` keeps a fixed number of slots, so the room that they
//! take does not grow however long the watch runs.

use jiff::Timestamp;
use rowproof_model::{Result, TableStatus, WatchStatus};
use rusqlite::Transaction;

use crate::database::StoreResult;
use crate::run::timestamp;
use crate::{Store, StoredRun};

/// How far back a series of samples goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    HalfHour,
    Day,
    Quarter,
}

impl Span {
    pub const ALL: [Span; 3] = [Span::HalfHour, Span::Day, Span::Quarter];
    pub const SLOTS: i64 = 180;

    /// The shortest is twice the pause between an idle watch's statuses, so that none of its slots stays empty.
    pub fn slot_seconds(self) -> i64 {
        match self {
            Span::HalfHour => 10,
            Span::Day => 8 * 60,
            Span::Quarter => 12 * 3600,
        }
    }

    fn slot_of(self, at: Timestamp) -> i64 {
        at.as_second() / self.slot_seconds()
    }
}

/// The highest totals over all tables during one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// From 0 for the span's oldest slot.
    pub slot: i64,
    pub backlog: u64,
    /// Absent while nothing is open but some table has no proof, when a zero would claim too much.
    pub open: Option<u64>,
}

pub(super) fn add(transaction: &Transaction<'_>, run: i64, status: &WatchStatus) -> StoreResult<()> {
    let Some(at) = timestamp(status.at).filter(|_| !status.tables.is_empty()) else { return Ok(()) };
    let total = |count: fn(&TableStatus) -> u64| {
        i64::try_from(status.tables.iter().map(count).fold(0, u64::saturating_add)).unwrap_or(i64::MAX)
    };
    let is_proven = status.tables.iter().all(|table| table.proven.is_some() || table.only_on.is_some());
    let open = Some(total(|table| table.open.total())).filter(|&open| open > 0 || is_proven);
    for span in Span::ALL {
        let (seconds, slot) = (span.slot_seconds(), span.slot_of(at));
        let sql = "INSERT INTO watch_samples VALUES (?1, ?2, ?3, ?4, ?5)
                   ON CONFLICT DO UPDATE SET backlog = max(backlog, ?4), open = coalesce(max(open, ?5), open, ?5)";
        transaction.prepare_cached(sql)?.execute((run, seconds, slot, total(|table| table.backlog), open))?;
        let sql = "DELETE FROM watch_samples WHERE run = ? AND seconds = ? AND slot <= ?";
        transaction.prepare_cached(sql)?.execute((run, seconds, slot - Span::SLOTS))?;
    }
    Ok(())
}

impl Store {
    /// The `span` that ends at `end`, oldest first, without the slots in which nothing was watched. A job's watch has
    /// the samples of that target's earlier watches too, since each restart is a new run.
    pub fn watch_samples(&self, run: &StoredRun, span: Span, end: Timestamp) -> Result<Vec<Sample>> {
        let sql = "SELECT slot - ?5, max(backlog), max(open) FROM watch_samples
                   WHERE seconds = ?4 AND slot >= ?5 AND slot < ?5 + ?6 AND run IN (
                     SELECT ?1 UNION SELECT number FROM runs
                     WHERE number IN (SELECT run FROM watch_statuses WHERE run < ?1)
                       AND job = ?2 AND header ->> 'target_name' IS ?3)
                   GROUP BY slot ORDER BY slot";
        let (header, first) = (&run.header, span.slot_of(end) + 1 - Span::SLOTS);
        let of = (run.number, &header.job, &header.target_name, span.slot_seconds(), first, Span::SLOTS);
        let sample = |row: &rusqlite::Row<'_>| {
            Ok(Sample { slot: row.get(0)?, backlog: row.get(1)?, open: row.get(2)? })
        };
        self.read(|connection| connection.prepare_cached(sql)?.query_and_then(of, sample)?.collect())
    }
}
