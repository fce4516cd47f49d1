//! Comparing whole tables: at first, after a gap, and as the sweep. The keys that differ become marks.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{DateTime, Error, Proven, Result, Side, Sides, TableResult, Verdict};

use super::Watch;
use super::board::{Board, TableId};
use super::marks::{Marks, Origin};
use super::table::{Concluding, Failure, LastComparison, Need, Table};
use crate::Strategy;
use crate::plan::{Entry, Plan, TablePlan};
use crate::run::{PlanRun, WrongKey};

/// How many small tables are compared together.
const MAX_TABLES: usize = 100;

/// The least time between two sweeps of a table.
const SWEEP_PAUSE: Duration = Duration::from_secs(2);

/// Unless the user has set a rate, sweeping takes at most one part in this many of the time.
const SWEEP_SHARE: u32 = 10;

/// The same for a table that loses its proof again and again, unless a proof waits for it.
const REPEAT_SHARE: u32 = 4;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Found keys are written as marks once they take about this much memory, and with each status.
const FOUND_BYTES: usize = 2 << 20;
const LOOKUP_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Lane {
    /// No sweep begins before this.
    rests_until: Duration,
}

struct Task {
    id: TableId,
    plan: Arc<TablePlan>,
    /// For a sweep that can be spared if neither side was written: the sides whose logs vouch for them, and the others'
    /// last write marks.
    spared_by: Option<(Sides<bool>, Sides<Option<String>>)>,
}

fn between(earlier: DateTime, later: DateTime) -> Duration {
    let seconds = |time: DateTime| time.date.days().unwrap_or(0) * 86_400 + time.nanos / 1_000_000_000;
    Duration::from_secs(u64::try_from(seconds(later) - seconds(earlier)).unwrap_or(0))
}

impl Watch<'_> {
    pub(super) fn compare(&self, lane: &mut Lane, large: bool) -> Result<bool> {
        let (start, began) = (self.now(), self.context.clock.now());
        let tasks = self.take_tasks(start >= lane.rests_until, large);
        if tasks.is_empty() {
            return Ok(false);
        }
        let marks = Vec::from_iter(tasks.iter().map(|task| self.write_marks(task)));
        let is_spared = |task: &Task, marks: &Sides<Option<String>>| {
            task.spared_by.as_ref().is_some_and(|(vouched, then)| {
                Side::BOTH
                    .into_iter()
                    .all(|side| vouched[side] || marks[side].is_some() && marks[side] == then[side])
            })
        };
        let read = Vec::from_iter(
            tasks.iter().zip(&marks).filter(|(it, marks)| !is_spared(it, marks)).map(|it| it.0),
        );
        let (results, errors) = self.find_keys(&read);
        self.context.stop.check()?;

        let (mut board, now) = (self.board.lock(), self.now());
        let (took, mut has_swept) = (now.saturating_sub(start), false);
        for (task, marks) in tasks.iter().zip(marks) {
            self.write_found(&mut board, task.id)?;
            let Some(need) = board.tables.get_mut(&task.id).and_then(|it| it.comparing.take()) else {
                continue;
            };
            has_swept |=
                need.since.is_none() || board.tables.get(&task.id).is_some_and(|it| !board.is_logged(it));
            let result = results.iter().find(|result| result.subject.selector == task.plan.subject.selector);
            match result {
                None if is_spared(task, &marks) => end_comparison(&mut board, task, &need, began, None),
                Some(result) if result.verdict != Verdict::Failed => {
                    end_comparison(&mut board, task, &need, began, Some(result));
                }
                _ => {
                    let own = result.map(|result| result.errors.clone()).filter(|own| !own.is_empty());
                    fail_comparison(&mut board, task.id, need, own.unwrap_or_else(|| errors.clone()), now);
                    continue;
                }
            }
            if let Some(table) = board.tables.get_mut(&task.id) {
                (table.swept, table.write_marks) = (Some(now), marks);
                table.compare_after = now + (took * (REPEAT_SHARE - 1)).max(SWEEP_PAUSE);
            }
        }
        if has_swept && self.request.strategy.max_rows_per_second.is_none() {
            lane.rests_until = now + took * (SWEEP_SHARE - 1);
        }
        self.save_tables(&board, read.iter().map(|task| task.id))?;
        Ok(true)
    }

    /// Whether it is time to look for the writes that the table's logs may have missed.
    fn is_overdue(&self, board: &Board, table: &Table) -> bool {
        let may_miss = |side| board.follows(table, side) && board.logs[side].unlogged.is_some();
        let every = self.options.sweep_every.or(Side::BOTH.into_iter().any(may_miss).then_some(DAY));
        let since = |compared: LastComparison| between(compared.began, self.context.clock.now());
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
        let is_visible = need.since.is_none() || board.logs.all(|log| log.is_past(need.raised));
        has_waited && is_applied && is_visible && board.planned > need.raised
    }

    fn take_tasks(&self, may_sweep: bool, large: bool) -> Vec<Task> {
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

    fn write_marks(&self, Task { plan, .. }: &Task) -> Sides<Option<String>> {
        Sides::from_fn(|side| (!plan.is_logged).then(|| write_mark(&self.context, plan, side))?)
    }

    /// Returns the tables' results, and the errors that belong to none.
    fn find_keys(&self, tasks: &[&Task]) -> (Vec<TableResult>, Vec<Error>) {
        if tasks.is_empty() {
            return Default::default();
        }
        let entries =
            tasks.iter().map(|task| Entry::Compare(Box::new(TablePlan::clone(&task.plan)))).collect();
        let (plan, strategy) =
            (Plan { entries, ..Plan::default() }, Strategy { live: None, ..self.request.strategy.clone() });
        let found = |WrongKey { table, lookup, .. }: WrongKey| {
            let (id, mut board) = (tasks[table].id, self.board.lock());
            let table = board.tables.get_mut(&id).ok_or_else(Error::interrupted)?;
            table.found_bytes += 2 * lookup.key.len() + LOOKUP_BYTES;
            table.found.push(lookup);
            if table.found_bytes >= FOUND_BYTES { self.write_found(&mut board, id) } else { Ok(()) }
        };
        let run = PlanRun { context: &self.context, strategy: &strategy, plan: &plan, keeps_keys: true };
        let compared = run.find_keys(&self.throttle, &found);
        (compared.tables, compared.errors)
    }

    pub(super) fn write_found(&self, board: &mut Board, id: TableId) -> Result<()> {
        let Some(table) = board.tables.get_mut(&id).filter(|table| !table.found.is_empty()) else {
            return Ok(());
        };
        let marks = Marks { lookups: std::mem::take(&mut table.found), ..Marks::default() };
        table.found_bytes = 0;
        self.add_marks(board, Origin::Watch, [(id, marks)]).map(drop)
    }
}

/// Stays the same only while that side's table is not written. `None` if nothing shows that.
pub(super) fn write_mark(context: &crate::Context, plan: &TablePlan, side: Side) -> Option<String> {
    let table = &plan.tables[side];
    match table.is_file {
        true => table.storage.as_ref().map(|storage| storage.generation.clone()),
        false => Some(context.connect(side).ok()?.write_mark(table).ok()??.state),
    }
}

/// `result` is `None` if the table was shown to be unwritten, and so was not read.
fn end_comparison(
    board: &mut Board,
    task: &Task,
    need: &Need,
    began: DateTime,
    result: Option<&TableResult>,
) {
    let ended = board.next_tick();
    // A log vouches for its side only as far as it has been read.
    let vouching =
        Side::BOTH.into_iter().filter(|&side| task.spared_by.as_ref().is_some_and(|it| it.0[side]));
    let read_to =
        vouching.filter(|_| result.is_none()).filter_map(|side| board.logs[side].caught_up.as_ref());
    let at = read_to.map(|caught_up| caught_up.at).fold(began, DateTime::min);
    let Some(table) = board.tables.get_mut(&task.id) else { return };
    table.comparing_failure = Failure::default();
    if let Some(result) = result {
        table.compared = Some(LastComparison { began, rows: result.rows });
        // A difference that the comparison no longer found is resolved only by a read of its own.
        (table.concluding, table.rereading.wanted) = (Some(Concluding { since: need.since, ended }), ended);
    }
    if !task.plan.is_logged && table.next_proven.is_none() {
        table.next_proven = Some((ended, Proven { at, positions: Sides::default() }));
    }
}

fn fail_comparison(board: &mut Board, id: TableId, need: Need, mut errors: Vec<Error>, now: Duration) {
    let Some(table) = board.tables.get_mut(&id) else { return };
    errors.extend(errors.is_empty().then(Error::interrupted));
    table.compare_after = now + table.comparing_failure.add(errors);
    let since = table.need.iter().chain([&need]).filter_map(|need| need.since).min();
    table.need = Some(Need { since, ..table.need.take().unwrap_or(need) });
    board.renew_need(id);
}
