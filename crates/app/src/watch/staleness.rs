//! When a table's proof is overdue. Every report of a watch goes by what is decided here.

use std::time::Duration;

use rowproof_model::{Basis, DateTime, TableStatus, WatchStatus};

/// How old a proof may be, beyond the time that full comparisons need.
const MAX_AGE: Duration = Duration::from_secs(5 * 60);
/// How long a first comparison may go without reading a row. A server may have to sort a table before it sends any.
const MAX_STANDSTILL: Duration = Duration::from_secs(15 * 60);
/// The slowest that full comparisons are expected to go, with the pauses between them.
const ROWS_A_SECOND: u64 = 10_000;

#[derive(Default)]
pub struct Staleness {
    max_rows_per_second: Option<u64>,
    held_since: Option<DateTime>,
    /// While a first comparison is owed: the count of rows read, and since when it has stood there.
    standstill: Option<(u64, DateTime)>,
}

impl Staleness {
    pub fn new(max_rows_per_second: Option<u64>) -> Staleness {
        Staleness { max_rows_per_second, ..Staleness::default() }
    }

    /// `rows_read` counts all that the watch's comparisons have read.
    pub fn mark(&mut self, status: &mut WatchStatus, rows_read: u64) {
        let now = status.at;
        let is_held = status.waiting_for.is_some() || status.tables.iter().any(|table| table.unsettled > 0);
        self.held_since = is_held.then(|| self.held_since.unwrap_or(now));
        let is_first = |table: &TableStatus| table.proven.is_none() && table.comparing.is_some();
        let standstill = self.standstill.filter(|&(rows, _)| rows == rows_read).unwrap_or((rows_read, now));
        self.standstill = status.tables.iter().any(is_first).then_some(standstill);

        // A sweep's proof is as of its start, and stands until the next one ends. That takes two sweeps, and a margin.
        let rate = self.max_rows_per_second.map_or(ROWS_A_SECOND, |rate| (rate / 3).clamp(1, ROWS_A_SECOND));
        let with_time_for =
            |rows: u64, limit: Duration| limit.saturating_add(Duration::from_secs(rows / rate));
        let is_read_whole = |table: &TableStatus| table.basis == Basis::Sweep || table.comparing.is_some();
        let whole = status.tables.iter().filter(|table| is_read_whole(table));
        let rows =
            whole.flat_map(|it| [it.rows.source, it.rows.target]).flatten().fold(0, u64::saturating_add);
        let is_held_up = self.held_since.is_some_and(|since| now.since(since) > MAX_AGE);
        // A low rate is kept by long pauses between batches of rows.
        let hangs = now.since(standstill.1) > with_time_for(ROWS_A_SECOND, MAX_STANDSTILL);
        for table in status.tables.iter_mut().filter(|table| table.only_on.is_none()) {
            table.is_stale = match &table.proven {
                Some(proven) if is_read_whole(table) => now.since(proven.at) > with_time_for(rows, MAX_AGE),
                Some(proven) => now.since(proven.at) > MAX_AGE,
                // How long a first comparison should take is not known, only that it should go forward.
                None => is_held_up || (hangs && is_first(table)),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use rowproof_model::{Date, NANOS_PER_SECOND, Proven, Sides};

    use super::*;

    /// The first minute at which a table that was proven at the start is stale. `change` gives the rows read by then.
    fn stale_from(rate: Option<u64>, change: impl Fn(&mut WatchStatus, i64) -> u64) -> Option<i64> {
        let (start, mut staleness) = (Date { year: 2026, month: 3, day: 1 }.midnight(), Staleness::new(rate));
        (0..600).find(|&minute| {
            let table = TableStatus {
                basis: Basis::Logs,
                proven: Some(Proven { at: start, positions: Sides::default() }),
                rows: Sides::from_fn(|_| Some(3_000_000)),
                ..TableStatus::default()
            };
            let at = start.plus(minute * 60 * NANOS_PER_SECOND).unwrap();
            let mut status =
                WatchStatus { at, logs: Sides::default(), waiting_for: None, tables: vec![table] };
            let rows_read = change(&mut status, minute);
            staleness.mark(&mut status, rows_read);
            status.tables[0].is_stale
        })
    }

    #[test]
    fn a_proof_is_stale_once_it_is_older_than_its_basis_explains() {
        let swept = |status: &mut WatchStatus, _: i64| {
            status.tables[0].basis = Basis::Sweep;
            0
        };
        assert_eq!(stale_from(None, |_, _| 0), Some(6));
        assert_eq!(stale_from(None, swept), Some(16));
        assert_eq!(stale_from(Some(1000), swept), Some(306));
    }

    #[test]
    fn a_first_comparison_may_take_any_time_unless_it_hangs_or_is_held_up() {
        let first = |reads_until: i64, is_held: fn(i64) -> bool| {
            stale_from(None, |status, minute| {
                (status.tables[0].proven, status.tables[0].comparing) = (None, Some("it is new".to_owned()));
                status.waiting_for = is_held(minute).then(|| "a transaction".to_owned());
                minute.min(reads_until).unsigned_abs()
            })
        };
        assert_eq!(first(600, |minute| minute % 2 == 0), None);
        assert_eq!(first(100, |_| false), Some(116));
        assert_eq!(first(600, |minute| minute >= 100), Some(106));
    }
}
