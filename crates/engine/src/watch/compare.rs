//! Comparing whole tables: at first, after a gap, and as the sweep. The keys that differ become marks.

use std::time::Duration;

use rowproof_model::{DateTime, Error, Proven, Result, Side, Sides, TableResult, Verdict};

use super::Watch;
use super::board::{Board, TableId};
use super::due::{SWEEP_PAUSE, Task};
use super::marks::{Marks, Origin};
use super::table::{Concluding, Failure, LastComparison, Need};
use crate::plan::{Entry, Plan, TablePlan};
use crate::run::{PlanRun, WrongKey};
use crate::{Context, Strategy};

/// Unless the user has set a rate, sweeping takes at most one part in this many of the time.
const SWEEP_SHARE: u32 = 10;

/// The same for a table that loses its proof again and again, unless a proof waits for it.
const REPEAT_SHARE: u32 = 4;

/// Found keys are written as marks once they take about this much memory, and with each status.
const FOUND_BYTES: usize = 2 << 20;
const LOOKUP_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Lane {
    /// No sweep begins before this.
    rests_until: Duration,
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
pub(super) fn write_mark(context: &Context, plan: &TablePlan, side: Side) -> Option<String> {
    let table = &plan.tables[side];
    let state = match table.is_file {
        // An agent goes on describing its files as it first saw them.
        true if context.servers_before()[side].as_ref().is_some_and(|server| server.has_agent) => {
            return None;
        }
        true => table.storage.as_ref()?.generation.clone(),
        false => context.connect(side).ok()?.write_mark(table).ok()??.state,
    };
    Some(format!("{state} {:?}", table.incarnation))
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
