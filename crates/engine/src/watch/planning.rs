//! Planning again whenever the tables may have changed, and keeping what is proven of those that have not.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Error, ErrorKind, Result, Side, Sides, Subject, WatchReporter};

use super::Watch;
use super::board::{Board, TableId, Tick};
use super::steps::Steps;
use super::store::table_removal;
use super::table::{Table, back_off};
use crate::plan::{Entry, Plan, TablePlan};
use crate::run::table_print;
use crate::{Context, Request};

/// Unless a proof or a table that has lost its proof waits, planning takes at most one part in this many of the time.
const SHARE_OF_TIME: u32 = 10;

/// No catalog's stamp shows a privilege that was granted, or replication that was set up. So the tables are planned
/// this often in any case, and more often while something is amiss.
const INTERVAL: Duration = Duration::from_secs(300);
const INTERVAL_IF_AMISS: Duration = Duration::from_secs(15);

/// A plan that was slow, as behind a lock, delays the next by no more than this.
const LONGEST_REST: Duration = Duration::from_secs(30);

pub(super) struct Planning {
    ended: Duration,
    rest: Duration,
}

impl Planning {
    pub(super) fn new(now: Duration) -> Self {
        Planning { ended: now, rest: Duration::ZERO }
    }

    fn is_due(&self, board: &Board, now: Duration) -> bool {
        let waited = now.saturating_sub(self.ended);
        let is_wanted = board.plan_wanted > board.planned;
        let is_held_up = |table: &Table| table.plan.is_some() && table.awaits_comparison();
        let is_amiss = || board.tables.values().any(|table| table.plan.is_none() || table.is_behind);
        let rest = match () {
            () if board.proofs > 0 => self.rest.min(back_off(1) * board.plan_failures),
            () if board.plan_failures == 0 && board.tables.values().any(is_held_up) => {
                self.rest / (SHARE_OF_TIME - 1)
            }
            () => self.rest,
        };
        waited >= rest && (is_wanted || waited >= INTERVAL || waited >= INTERVAL_IF_AMISS && is_amiss())
    }
}

impl Watch<'_> {
    /// Plans the tables as they are now, on the servers and in the files that the addresses lead to now.
    pub(super) fn make_plan(&self, context: &Context, request: &Request) -> Result<Plan, Vec<Error>> {
        // Planning that waits too long for a server stops its context, so it gets one of its own.
        let own = context.with_own_stop();
        let _follows = context.stop.guard(own.stop.clone())?;
        let (is_first, plans) = {
            let board = self.board.lock();
            (board.planned == 0, Vec::from_iter(board.plans().map(|(_, plan)| Arc::clone(plan))))
        };
        let plan_anew = |is_stale: Sides<bool>| -> Result<Plan, Vec<Error>> {
            Side::BOTH.into_iter().try_for_each(|side| self.follow_failover(side))?;
            Side::BOTH.into_iter().filter(|&side| is_stale[side]).for_each(|side| own.drop_connections(side));
            Plan::make(&own, request)
        };
        // A connection goes on reading a database file that another has replaced, and keeps the pages of one that
        // another was copied over. Without a plan, nothing tells whether a side is such a file.
        let may_be_file = |side| plans.is_empty() || plans.iter().any(|plan| is_in_local_file(plan, side));
        plan_anew(Sides::from_fn(|side| !is_first && may_be_file(side))).or_else(|errors| {
            // A server may have closed the connections that sat idle.
            let is_lost = Sides::from_fn(|side| {
                errors.iter().any(|it| it.kind() == ErrorKind::Disconnected && it.side() == Some(side))
            });
            if !is_first && is_lost.any(|&is_lost| is_lost) { plan_anew(is_lost) } else { Err(errors) }
        })
    }

    /// `None` for a table whose rows are not compared.
    pub(super) fn print_of(&self, entry: &Entry) -> Option<u128> {
        if let Entry::Compare(plan) = entry { Some(table_print(&self.request, plan)) } else { None }
    }

    /// Nothing that was proven of one server holds for the next.
    fn follow_failover(&self, side: Side) -> Result<()> {
        if !self.context.database(side).move_on() {
            return Ok(());
        }
        self.context.drop_connections(side);
        let mut board = self.board.lock();
        let (ids, tick) = (Vec::from_iter(board.tables.keys().copied()), board.next_tick());
        for &id in &ids {
            board.lose_proof(id, &format!("the {side}'s address has come to lead to another server"), tick);
            board.renew_need(id);
        }
        let log = &mut board.logs[side];
        (log.is_replaced, log.surprises) = (true, log.surprises + 1);
        self.save_tables(&board, ids)
    }

    /// Takes the table off the board and out of the state.
    fn retire(&self, id: TableId, reporter: Option<&mut dyn WatchReporter>) -> Result<()> {
        let subject = self.board.lock().tables.get(&id).map(|table| Arc::clone(&table.subject));
        if let Some((subject, reporter)) = subject.zip(reporter) {
            let now = self.context.clock.now();
            self.each_record(id, |record| match record.differences(&subject).as_slice() {
                [] => Ok(()),
                differences => self.or_end(reporter.resolved(differences, now)),
            })?;
        }
        let mut board = self.board.lock();
        board.tables.remove(&id);
        self.write(&table_removal(id))
    }
}

impl Steps<'_> {
    pub(super) fn plan(&self, planning: &mut Planning) -> Result<bool> {
        let (watch, start) = (self.watch, self.watch.now());
        let (is_routine, began) = {
            let mut board = watch.board.lock();
            board.give_up_late_logs(start);
            if !planning.is_due(&board, start) {
                return Ok(false);
            }
            (board.plan_wanted <= board.planned, board.next_tick())
        };
        // A burst of work must not leave its connections open for good.
        if is_routine {
            watch.context.drop_idle_connections();
        }
        match watch.make_plan(&watch.context, &watch.request) {
            Ok(plan) => {
                self.install(plan, began)?;
                planning.rest = (watch.now().saturating_sub(start) * (SHARE_OF_TIME - 1)).min(LONGEST_REST);
            }
            Err(errors) => {
                watch.context.stop.check()?;
                let mut board = watch.board.lock();
                (board.plan_errors, board.plan_failures) = (errors, board.plan_failures.saturating_add(1));
                board.want_plan();
                planning.rest = back_off(board.plan_failures);
            }
        }
        planning.ended = watch.now();
        Ok(true)
    }

    /// Makes `plan` the current one.
    pub(super) fn install(&self, plan: Plan, began: Tick) -> Result<()> {
        let (watch, choices, mut reporter) = (self.watch, plan.choices(), self.reporter.lock());
        let entries = Vec::from_iter(plan.entries.into_iter().map(|entry| (watch.print_of(&entry), entry)));
        let board = watch.board.lock();
        let (is_first, subjects) = (board.planned == 0, board.subjects());
        let old = BTreeMap::from_iter(
            board.tables.iter().map(|(&id, table)| (table.subject.selector.clone(), (id, table.print))),
        );
        drop(board);

        let mut kept = HashMap::new();
        for (print, entry) in &entries {
            let selector = &entry.subject().selector;
            // A table that cannot be planned for now keeps its differences, since no read has resolved them.
            let is_failing = matches!(entry, Entry::Decided(result) if !result.errors.is_empty());
            let same = old.get(selector).filter(|(_, then)| is_failing || then == print);
            kept.extend(same.map(|&(id, _)| (selector.clone(), id)));
        }
        for (_, &(id, _)) in old.iter().filter(|(selector, _)| !kept.contains_key(*selector)) {
            watch.retire(id, if is_first { None } else { Some(&mut **reporter) })?;
        }

        let (mut board, mut added) = (watch.board.lock(), Vec::new());
        for (print, entry) in entries {
            let subject = Arc::clone(entry.subject());
            let id = kept.get(&subject.selector).copied().unwrap_or_else(|| board.next_tick());
            let new = || Table::new(Arc::clone(&subject), print, &watch.request.strategy.temp_dir);
            adopt(board.tables.entry(id).or_insert_with(new), entry);
            if kept.contains_key(&subject.selector) {
                continue;
            }
            added.push(id);
            match (print, old.get(&subject.selector)) {
                (None, _) => {}
                (_, Some((_, Some(_)))) => board.lose_proof(id, "its columns or its key have changed", 0),
                _ => drop(board.require_comparison(id, "it has not been compared yet", 0)),
            }
        }
        watch.save_tables(&board, added)?;
        (board.planned, board.plan_errors, board.plan_failures) = (began, plan.errors, 0);
        if board.tables.values().any(Table::awaits_comparison) {
            let tick = board.next_tick();
            Side::BOTH.into_iter().for_each(|side| board.logs[side].wanted = tick);
        }
        let now = board.subjects();
        drop(board);
        if is_first || now != subjects { watch.or_end(reporter.planned(&now, &choices)) } else { Ok(()) }
    }
}

fn is_in_local_file(plan: &TablePlan, side: Side) -> bool {
    plan.tables[side].incarnation.iter().any(|id| id.starts_with(rowproof_model::Table::LOCAL_ID))
}

fn adopt(table: &mut Table, entry: Entry) {
    match entry {
        Entry::Compare(plan) => {
            (table.subject, table.problems) = (Arc::clone(&plan.subject), Vec::new());
            table.plan = Some(Arc::from(plan));
        }
        Entry::Decided(result) => {
            // Its records are in the columns of the plan that it had.
            let described = if table.print.is_some() { &table.subject } else { &result.subject };
            table.subject = Arc::new(Subject { number: result.subject.number, ..Subject::clone(described) });
            (table.plan, table.problems) = (None, result.errors);
        }
    }
}
