//! What a watch's jobs share, under one lock that is never held while a server is asked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{DateTime, Error, LogPosition, Logged, Side, Sides, Subject};

use super::table::{Need, Table};
use crate::plan::TablePlan;

/// Puts the watch's own events in order. No two share one, also across restarts, and 0 is before them all.
pub(super) type Tick = u64;

/// The tick at which a table was taken up. A table whose columns change gets another.
pub(super) type TableId = Tick;

#[derive(Default)]
pub(super) struct Board {
    pub tick: Tick,
    /// The last tick of the earlier watches on this state.
    pub restored: Tick,
    pub tables: BTreeMap<TableId, Table>,
    pub logs: Sides<Log>,
    /// When the current plan began to be made, and when a newer one was last asked for.
    pub planned: Tick,
    pub plan_wanted: Tick,
    /// Why the last try at planning failed, if it did, and how many have failed in a row.
    pub plan_errors: Vec<Error>,
    pub plan_failures: u32,
    /// Why a fence cannot be asked about.
    pub fence_problem: Option<String>,
    /// How many proofs are under way. The latest waits for the work up to `urgent`, so nothing delays that work.
    pub proofs: usize,
    pub urgent: Tick,
    /// The tables that have lost their proof, and why, until the reporter is told.
    pub gaps: Vec<(TableId, String)>,
}

#[derive(Default)]
pub(super) struct Log {
    /// Whether it has been given up for now, so that every table rests on the sweep.
    pub is_down: bool,
    /// While it is being opened again: when it is given up. Its drain may wait for an open transaction for hours.
    pub reopened_by: Option<Duration>,
    pub problem: Option<String>,
    pub waiting_for: Option<String>,
    pub position: Option<String>,
    pub changes: u64,
    /// As in `LogCheck`.
    pub unlogged: Option<String>,
    /// Its marks up to here are of visible commits, and so can be judged.
    pub ready: Tick,
    /// When the oldest of the other marks was written.
    pub unready_since: Option<Duration>,
    /// When a `CaughtUp` was last asked for, and the latest.
    pub wanted: Tick,
    pub caught_up: Option<CaughtUp>,
    /// How often it has been lost, or a table has been found changed in a way that has no position in it.
    pub surprises: u64,
    /// Set when its address has come to lead to another server, until its reader has been dropped.
    pub is_replaced: bool,
}

/// A log was read to what had been its end, all of that was visible, and then the catalog was inspected.
#[derive(Clone, Debug)]
pub(super) struct CaughtUp {
    /// Both are from just before the end was asked for.
    pub began: Tick,
    pub at: DateTime,
    pub end: LogPosition,
    /// The plan whose tables the log followed.
    pub planned: Tick,
    /// All the work that follows from the changes up to `end` had arisen by this tick.
    pub barrier: Tick,
    /// The order of the last commit that named anything, and `Log::surprises`.
    pub named: u128,
    pub surprises: u64,
}

impl Log {
    /// Whether it has caught up since `tick`, or cannot be waited for.
    pub(super) fn is_past(&self, tick: Tick) -> bool {
        self.is_down || self.caught_up.as_ref().is_some_and(|caught_up| caught_up.began > tick)
    }

    /// The same, with a plan that was made since `tick` too.
    pub(super) fn is_past_with_plan(&self, tick: Tick) -> bool {
        self.is_down || self.caught_up.as_ref().is_some_and(|caught_up| caught_up.planned > tick)
    }
}

impl Board {
    pub(super) fn give_up_late_logs(&mut self, now: Duration) {
        for side in Side::BOTH {
            let log = &mut self.logs[side];
            log.is_down |= log.reopened_by.take_if(|by| now >= *by).is_some();
        }
    }

    pub(super) fn next_tick(&mut self) -> Tick {
        self.tick += 1;
        self.tick
    }

    pub(super) fn want_plan(&mut self) -> Tick {
        self.plan_wanted = self.next_tick();
        self.plan_wanted
    }

    /// The tables that can be compared.
    pub(super) fn plans(&self) -> impl Iterator<Item = (TableId, &Arc<TablePlan>)> {
        self.tables.iter().filter_map(|(&id, table)| Some((id, table.plan.as_ref()?)))
    }

    pub(super) fn subjects(&self) -> Vec<Arc<Subject>> {
        let mut subjects = Vec::from_iter(self.tables.values().map(|table| Arc::clone(&table.subject)));
        subjects.sort_by_key(|subject| subject.number);
        subjects
    }

    /// Whether that side's log reports every change of the table.
    pub(super) fn follows(&self, table: &Table, side: Side) -> bool {
        !self.logs[side].is_down && matches!(table.logged[side], Some(Logged::Rows | Logged::Coarsely(_)))
    }

    pub(super) fn is_logged(&self, table: &Table) -> bool {
        Side::BOTH.into_iter().all(|side| self.follows(table, side))
    }

    /// Why that side's log does not follow the table. `None` if it does, or if that is not known yet.
    pub(super) fn obstacle(&self, table: &Table, side: Side) -> Option<String> {
        let log = &self.logs[side];
        match &table.logged[side] {
            _ if log.is_down => Some(format!(
                "the {side}'s changes cannot be followed: {}",
                log.problem.as_deref().unwrap_or_default()
            )),
            Some(Logged::No(lack)) => Some(format!("the {side}'s log does not show it: {}", lack.problem)),
            _ => None,
        }
    }

    pub(super) fn sweep_reason(&self, table: &Table) -> Option<String> {
        Side::BOTH.into_iter().find_map(|side| self.obstacle(table, side))
    }

    /// The table's plan, for reading it now.
    pub(super) fn plan_of(&mut self, id: TableId) -> Option<Arc<TablePlan>> {
        let is_logged = self.is_logged(self.tables.get(&id)?);
        let plan = self.tables.get_mut(&id)?.plan.as_mut()?;
        if plan.is_logged != is_logged {
            Arc::make_mut(plan).is_logged = is_logged;
        }
        Some(Arc::clone(plan))
    }

    /// Has the table compared in full, because of changes that arose at `since` or later. The caller saves the table.
    /// Returns whether no such comparison was waiting.
    pub(super) fn require_comparison(&mut self, id: TableId, reason: &str, since: Tick) -> bool {
        let waiting = self.tables.get_mut(&id).and_then(|table| table.need.as_mut()?.since.as_mut());
        if let Some(earlier) = waiting {
            *earlier = since.min(*earlier);
            return false;
        }
        if let Some(table) = self.tables.get_mut(&id) {
            table.need = Some(Need { reason: reason.to_owned(), since: Some(since), raised: 0 });
        }
        self.renew_need(id);
        true
    }

    /// As `require_comparison`, for a table that has lost its proof.
    pub(super) fn lose_proof(&mut self, id: TableId, reason: &str, since: Tick) {
        if self.require_comparison(id, reason, since) {
            self.gaps.push((id, reason.to_owned()));
        }
    }

    /// Makes the table's waiting comparison wait for a newer plan, and for both logs to catch up once more.
    pub(super) fn renew_need(&mut self, id: TableId) {
        let tick = self.want_plan();
        if let Some(need) = self.tables.get_mut(&id).and_then(|table| table.need.as_mut()) {
            need.raised = tick;
        }
    }
}
