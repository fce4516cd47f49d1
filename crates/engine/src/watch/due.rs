//! Choosing the tables that are compared in full next.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Side, Sides};

use super::Watch;
use super::board::{Board, TableId};
use super::marks::Origin;
use super::table::{LastComparison, Need, Table};
use crate::plan::TablePlan;

/// How many small tables are compared together.
const MAX_TABLES: usize = 100;

/// The least time between two sweeps of a table.
pub(super) const SWEEP_PAUSE: Duration = Duration::from_secs(2);

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Task {
    pub id: TableId,
    pub plan: Arc<TablePlan>,
    /// For a sweep that can be spared if neither side was written: the sides whose logs vouch for them, and the others'
    /// last write marks.
    pub spared_by: Option<(Sides<bool>, Sides<Option<String>>)>,
}

impl Watch<'_> {
    /// Whether it is time to look for the writes that the table's logs may have missed.
    fn is_overdue(&self, board: &Board, table: &Table) -> bool {
        let may_miss = |side| board.follows(table, side) && board.logs[side].unlogged.is_some();
        let every = self.options.sweep_every.or(Side::BOTH.into_iter().any(may_miss).then_some(DAY));
        let since = |compared: LastComparison| self.context.clock.now().since(compared.began);
        every.is_some_and(|every| table.compared.is_none_or(|compared| since(compared) >= every))
    }

    fn sweep_due(&self, board: &Board, table: &Table) -> Option<String> {
        let is_busy = table.need.is_some() || table.comparing.is_some() || table.concluding.is_some();
        if is_busy || table.swept.is_some_and(|swept| self.now() < swept + SWEEP_PAUSE) {
            return None;
        }
        let routine = || self.is_overdue(board, table).then(|| "a log may have missed writes".to_owned());
        // Until a log has started, nothing tells whether it will show the table.
        let is_known = board.logs.all(|log| log.is_past(0));
        board.sweep_reason(table).or_else(routine).filter(|_| is_known)
    }

    fn can_begin(&self, board: &Board, table: &Table, may_sweep: bool) -> bool {
        let Some(need) = table.need.as_ref().filter(|_| table.comparing.is_none()) else { return false };
        let is_urgent = board.proofs > 0 && need.since.is_some_and(|since| since <= board.urgent);
        let is_rested = self.now() >= table.compare_after && table.concluding.is_none();
        let has_waited = match need.since {
            Some(_) => {
                is_rested || is_urgent && table.comparing_failure.in_a_row == 0 && table.concluding.is_none()
            }
            None => may_sweep && (is_rested || table.comparing_failure.in_a_row == 0),
        };
        // Against a target that is far behind, a comparison finds little but lag. Only the first is worth that.
        let is_applied =
            table.passed > need.raised || is_urgent || table.is_stalled && table.compared.is_none();
        let is_visible = need.since.is_none() || board.logs.all(|log| log.is_past_with_plan(need.raised));
        has_waited && is_applied && is_visible && board.planned > need.raised
    }

    pub(super) fn take_tasks(&self, may_sweep: bool, large: bool) -> Vec<Task> {
        let mut board = self.board.lock();
        let is_ours = |table: &Table| {
            table.plan.as_ref().is_some_and(|it| it.is_large(&self.request.strategy) == large)
        };
        let ours = board.tables.iter().filter(|(_, table)| may_sweep && is_ours(table));
        for (id, reason) in
            Vec::from_iter(ours.filter_map(|(&id, it)| Some((id, self.sweep_due(&board, it)?))))
        {
            board
                .tables
                .entry(id)
                .and_modify(|table| table.need = Some(Need { reason, since: None, raised: 0 }));
            board.renew_need(id);
        }
        let due = board.tables.iter().filter(|(_, it)| is_ours(it) && self.can_begin(&board, it, may_sweep));
        let mut due = Vec::from_iter(due.map(|(&id, table)| (!table.awaits_comparison(), table.swept, id)));
        due.sort_unstable();
        // What must be compared does not wait for a sweep's tables.
        let first = due.first().map(|&(is_sweep, ..)| is_sweep);
        let due = due.into_iter().filter(|&(is_sweep, ..)| Some(is_sweep) == first);
        due.take(if large { 1 } else { MAX_TABLES })
            .filter_map(|(.., id)| self.begin_task(&mut board, id))
            .collect()
    }

    fn begin_task(&self, board: &mut Board, id: TableId) -> Option<Task> {
        let (plan, table) = (board.plan_of(id)?, board.tables.get(&id)?);
        let (vouched, ready) =
            (Sides::from_fn(|side| board.follows(table, side)), board.logs.as_ref().map(|it| it.ready));
        // What a filter or an expression gives can change with the time, or with another table.
        let is_plain = plan.filters.all(Option::is_none)
            && plan
                .tables
                .all(|it| it.query.is_none() && it.columns.iter().all(|it| it.expression.is_none()));
        let can_spare =
            is_plain && !plan.is_logged && !table.awaits_comparison() && !self.is_overdue(board, table);
        let table = board.tables.get_mut(&id)?;
        let mut need = table.need.take()?;
        if let Some(since) = &mut need.since {
            let marked = Side::BOTH.into_iter().filter_map(|side| table.backlogs[Origin::Log(side)].first());
            (*since, table.covered) = (marked.fold(*since, u64::min), ready);
        }
        table.comparing = Some(need);
        Some(Task { id, plan, spared_by: can_spare.then(|| (vouched, table.write_marks.clone())) })
    }
}
