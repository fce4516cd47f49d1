//! Choosing the table and the marks that the judge takes next.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Result, Side};

use super::Watch;
use super::board::{Board, TableId, Tick};
use super::marks::Origin;
use super::table::{Rereading, Table};
use crate::plan::TablePlan;

/// A table is compared whole once a log has marked one row in this many, and at least so many.
const ROWS_FOR_EACH_MARK: u64 = 10;
const MANY_MARKS: u64 = 50_000;

/// A queue, and the first and the last tick to take from it.
pub(super) type Span = (Origin, (Tick, Tick));

/// One table's turn.
pub(super) struct Turn {
    pub id: TableId,
    pub plan: Arc<TablePlan>,
    pub spans: Vec<Span>,
    /// Whether those marks are only dropped, since a comparison covers them.
    pub is_covered: bool,
    /// No change that it judges arose before this.
    pub since: Tick,
    pub rereading: Rereading,
    pub has_records: bool,
    pub row_bytes: Option<usize>,
}

impl Board {
    /// The queues whose fronts can be taken now, and whether a comparison covers them.
    fn spans(&self, table: &Table) -> (Vec<Span>, bool) {
        let span = |origin: Origin, last: Tick| {
            table.backlogs[origin].first().filter(|&first| first <= last).map(|first| (origin, (first, last)))
        };
        let covered = Side::BOTH.into_iter().filter_map(|side| {
            span(
                Origin::Log(side),
                if table.awaits_comparison() { self.logs[side].ready } else { table.covered[side] },
            )
        });
        let passed = table.passed.max(self.urgent);
        // A proof that waits for a comparison also waits for its findings, which are marked later.
        let is_awaited = self.proofs > 0 && !table.is_judged_to(self.urgent);
        let own = span(Origin::Watch, if is_awaited { self.tick } else { passed });
        match Vec::from_iter(covered) {
            covered if covered.is_empty() => {
                let logs = Side::BOTH.map(|side| span(Origin::Log(side), passed.min(self.logs[side].ready)));
                (logs.into_iter().chain([own]).flatten().collect(), false)
            }
            // A comparison that is awaited again and again must not keep the last one's findings from being judged.
            covered if own.is_some_and(|(_, own)| covered.iter().all(|(_, span)| own.0 < span.0)) => {
                (Vec::from_iter(own), false)
            }
            covered => (covered, true),
        }
    }

    /// The table whose work is the oldest.
    fn next_to_judge(&self, now: Duration) -> Option<TableId> {
        let oldest = |table: &Table| {
            let reread = (table.rereading.wanted > table.rereading.done).then_some(self.tick);
            let oldest = self.spans(table).0.iter().map(|(_, (first, _))| *first).chain(reread).min()?;
            let is_urgent = oldest <= self.urgent && table.judging_failure.in_a_row == 0;
            (is_urgent || now >= table.judge_after).then_some(oldest)
        };
        let free = self.tables.iter().filter(|(_, table)| table.plan.is_some() && !table.is_being_judged);
        free.filter_map(|(&id, table)| Some((oldest(table)?, id))).min().map(|(_, id)| id)
    }
}

impl Watch<'_> {
    pub(super) fn take_turn(&self) -> Result<Option<Turn>> {
        let mut board = self.board.lock();
        let Some(id) = board.next_to_judge(self.now()) else { return Ok(None) };
        self.compare_if_crowded(&mut board, id)?;
        let Some(plan) = board.plan_of(id) else { return Ok(None) };
        let Some(table) = board.tables.get(&id) else { return Ok(None) };
        let since = table.owed_since().unwrap_or(board.tick);
        let (spans, is_covered) = board.spans(table);
        let Some(table) = board.tables.get_mut(&id) else { return Ok(None) };
        table.is_being_judged = true;
        // The comparison takes over what the dropped marks were owed.
        if let Some(owed) = table.need.as_mut().and_then(|need| need.since.as_mut()).filter(|_| is_covered) {
            *owed = spans.iter().map(|(_, (first, _))| *first).fold(*owed, Tick::min);
        }
        let (rereading, has_records) = (table.rereading.clone(), table.counts.records > 0);
        Ok(Some(Turn {
            id,
            plan,
            spans,
            is_covered,
            since,
            rereading,
            has_records,
            row_bytes: table.row_bytes,
        }))
    }

    /// Has the table compared whole if that is cheaper than reading its marked keys.
    pub(super) fn compare_if_crowded(&self, board: &mut Board, id: TableId) -> Result<()> {
        let Some(table) = board.tables.get(&id).filter(|table| !table.awaits_comparison()) else {
            return Ok(());
        };
        let counted = table.compared.and_then(|compared| compared.rows.source);
        let rows = counted.max(table.plan.as_ref().map(|plan| plan.estimated_rows())).unwrap_or(0);
        let is_crowded = |side: Side| {
            let backlog = &table.backlogs[Origin::Log(side)];
            backlog.count > MANY_MARKS.max(rows / ROWS_FOR_EACH_MARK)
                && backlog.first() > Some(table.covered[side])
        };
        if !Side::BOTH.into_iter().any(is_crowded) {
            return Ok(());
        }
        let tick = board.next_tick();
        board.require_comparison(id, "so many of its rows have changed", tick);
        self.save_tables(board, [id])
    }
}
