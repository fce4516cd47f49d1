//! What a proof asks of the running watch, and waits for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Error, Result, Side};

use super::{Known, Positions, Prover};
use crate::live::{FenceOutcome, Fences};
use crate::plan::TablePlan;
use crate::watch::board::{Board, TableId, Tick};
use crate::watch::table::{Failure, Table};

const POLL: Duration = Duration::from_millis(3);

/// A table has failed once the watch has tried it this many more times during the proof.
const TRIES: u32 = 3;

impl Prover<'_> {
    pub(super) fn note(&self, activity: &str) {
        tracing::debug!("proof: {activity}");
        self.context.progress.set_activity(activity.to_owned());
    }

    pub(super) fn wait<T>(
        &self,
        what: &str,
        mut outcome: impl FnMut(&mut Board) -> Result<Option<T>, Vec<Error>>,
    ) -> Result<T, Vec<Error>> {
        self.note(&format!("waiting for {what}"));
        loop {
            if let Some(outcome) = outcome(&mut self.watch.board.lock())? {
                return Ok(outcome);
            }
            self.context.sleep(POLL)?;
        }
    }

    /// Has those sides' logs read to where they end now.
    pub(super) fn catch_up(&self, sides: &[Side]) -> Result<Positions, Vec<Error>> {
        let mut board = self.watch.board.lock();
        let tick = board.next_tick();
        sides.iter().for_each(|&side| board.logs[side].wanted = tick);
        drop(board);
        self.wait("the change logs to be read", |board| {
            let positions = || board.logs.as_ref().map(|log| log.caught_up.clone().filter(|_| !log.is_down));
            Ok(sides.iter().all(|&side| board.logs[side].is_past(tick)).then(positions))
        })
    }

    /// Returns whether any fence was not reached in time.
    pub(super) fn pass_fences(&self) -> Result<bool> {
        self.note("waiting for the target to apply the source's changes");
        let plans = Vec::from_iter(self.watch.board.lock().plans().map(|(_, plan)| Arc::clone(plan)));
        let plans = Vec::from_iter(plans.iter().map(|plan| &**plan));
        let outcomes = Fences::new(self.context, &self.watch.live).pass(&plans, 0)?;
        Ok(outcomes.iter().any(|(outcome, _)| *outcome == FenceOutcome::TimedOut))
    }

    pub(super) fn wait_for_plan(&self) -> Result<(), Vec<Error>> {
        let (wanted, failures) = {
            let mut board = self.watch.board.lock();
            (board.want_plan(), board.plan_failures)
        };
        self.wait("the watch to plan its tables again", |board| {
            check_planning(board, failures)?;
            Ok((board.planned > wanted).then_some(()))
        })
    }

    /// Waits until each table's work up to the positions is done or has failed, and returns the errors of those that
    /// failed. `None` if a table no longer rests on the logs.
    pub(super) fn wait_for_judge(
        &self,
        tables: &[(&TablePlan, &Known)],
        positions: &Positions,
    ) -> Result<Option<BTreeMap<TableId, Vec<Error>>>, Vec<Error>> {
        let barrier: Tick =
            Side::BOTH.iter().filter_map(|&it| Some(positions[it].as_ref()?.barrier)).max().unwrap_or(0);
        let mut board = self.watch.board.lock();
        board.urgent = board.urgent.max(barrier);
        let (now, plan_failures, mut owed) = (self.watch.now(), board.plan_failures, Vec::new());
        for (_, Known { id, .. }) in tables {
            let Some(table) = board.tables.get_mut(id) else { return Ok(None) };
            // The proof does not sit out the pause after an old failure.
            for (failure, after) in [
                (&mut table.comparing_failure, &mut table.compare_after),
                (&mut table.judging_failure, &mut table.judge_after),
            ] {
                if failure.in_a_row > 0 {
                    (failure.in_a_row, *after) = (failure.in_a_row.min(2), now);
                }
            }
            owed.push((*id, failures(table).map(|failure| failure.in_a_row)));
        }
        drop(board);
        let mut failed = BTreeMap::new();
        self.wait("the changed keys to be judged, and any table to be compared", |board| {
            check_planning(board, plan_failures)?;
            let mut is_lost = false;
            owed.retain(|(id, before)| {
                let table =
                    board.tables.get(id).filter(|table| table.plan.is_some() && board.is_logged(table));
                let Some(table) = table else {
                    is_lost = true;
                    return false;
                };
                let lasting = failures(table)
                    .into_iter()
                    .zip(before)
                    .find(|(it, before)| it.in_a_row >= *before + TRIES);
                let is_owed = !table.is_judged_to(barrier);
                failed.extend(lasting.filter(|_| is_owed).map(|(failure, _)| (*id, failure.errors.clone())));
                is_owed && lasting.is_none()
            });
            Ok(if is_lost { Some(None) } else { owed.is_empty().then(|| Some(std::mem::take(&mut failed))) })
        })
    }
}

fn failures(table: &Table) -> [&Failure; 2] {
    [&table.comparing_failure, &table.judging_failure]
}

/// Fails once planning has failed often enough since it had failed `before` times.
fn check_planning(board: &Board, before: u32) -> Result<(), Vec<Error>> {
    if board.plan_failures >= before + TRIES { Err(board.plan_errors.clone()) } else { Ok(()) }
}
