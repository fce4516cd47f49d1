//! Telling the reporter how things stand.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Basis, LogStatus, Proven, Result, Side, Sides, TableStatus, WatchStatus};

use super::Watch;
use super::board::{Board, Tick};
use super::marks::Origin;
use super::steps::Steps;
use super::table::Table;

const INTERVAL: Duration = Duration::from_secs(1);

impl Table {
    /// Whether every difference that arose by then is open or resolved.
    fn is_settled_to(&self, barrier: Tick) -> bool {
        self.is_judged_to(barrier)
            && self.concluding.is_none_or(|concluding| concluding.ended > barrier)
            && self.counts.doubts.first_key_value().is_none_or(|(&since, _)| since > barrier)
    }

    fn advance_proof(&mut self) {
        if self.next_proven.as_ref().is_some_and(|&(barrier, _)| self.is_settled_to(barrier)) {
            let next = self.next_proven.take().map(|(_, proven)| proven);
            self.proven = self.proven.take().into_iter().chain(next).max_by_key(|proven| proven.at);
        }
    }
}

impl Board {
    fn advance_proofs(&mut self) {
        let caught_up = self.logs.source.caught_up.as_ref().zip(self.logs.target.caught_up.as_ref());
        let latest = caught_up.map(|(source, target)| {
            let positions = Sides { source, target }.map(|it| Some(it.end.shown.clone()));
            let (barrier, at) = (source.barrier.max(target.barrier), source.at.min(target.at));
            (source.began.min(target.began), (barrier, Proven { at, positions }))
        });
        let logged = Vec::from_iter(self.tables.values().map(|table| self.is_logged(table)));
        for ((&id, table), is_logged) in self.tables.iter_mut().zip(logged).filter(|it| it.0.1.plan.is_some())
        {
            table.advance_proof();
            let is_wanted = is_logged && table.next_proven.is_none();
            if let Some((_, latest)) = latest.as_ref().filter(|(began, _)| is_wanted && *began > id) {
                table.next_proven = Some(latest.clone());
                table.advance_proof();
            }
        }
    }

    fn table_status(&self, table: &Table) -> TableStatus {
        let sweep_reason = table.plan.as_ref().and_then(|_| self.sweep_reason(table));
        let failures = [&table.comparing_failure, &table.judging_failure, &table.suspects.failure];
        let mut errors = table.problems.clone();
        if table.plan.is_some() {
            errors.extend(
                failures
                    .into_iter()
                    .find(|it| !it.lasting().is_empty())
                    .iter()
                    .flat_map(|it| it.lasting())
                    .cloned(),
            );
        }
        if errors.is_empty() && self.plan_failures > 1 {
            errors.clone_from(&self.plan_errors);
        }
        let is_one_sided = table.plan.is_none() && table.problems.is_empty();
        let comparing = table.comparing.as_ref().or(table.need.as_ref().filter(|need| need.since.is_some()));
        let marks: u64 = Origin::ALL.into_iter().map(|origin| table.backlogs[origin].count).sum();
        TableStatus {
            name: table.subject.name().to_owned(),
            selector: table.subject.selector.clone(),
            only_on: Side::BOTH.into_iter().find(|&side| is_one_sided && table.subject.names[side].is_some()),
            basis: if table.plan.is_some() && sweep_reason.is_none() { Basis::Logs } else { Basis::Sweep },
            sweep_reason,
            proven: table.proven.clone(),
            compared: table.compared.map(|compared| compared.began),
            rows: table.compared.map(|compared| compared.rows).unwrap_or_default(),
            comparing: comparing.filter(|_| table.plan.is_some()).map(|need| need.reason.clone()),
            backlog: marks + table.counts.doubts.values().sum::<u64>().saturating_sub(table.counts.unsettled),
            open: table.counts.open,
            unsettled: table.counts.unsettled,
            resolved: table.counts.resolved,
            errors,
        }
    }
}

impl Watch<'_> {
    /// What holds the watch up, to follow "waiting for".
    pub(super) fn waiting_for(&self, board: &Board) -> Option<String> {
        let of_log = |side: Side| {
            let log = &board.logs[side];
            let lost = log.problem.as_ref().filter(|_| !log.is_down);
            let is_held = log.unready_since.is_some_and(|since| self.now() >= since + 5 * INTERVAL);
            (log.waiting_for.as_ref().map(|what| format!("{what}, on the {side}")))
                .or_else(|| lost.map(|problem| format!("the {side}'s log to be opened again: {problem}")))
                .or_else(|| {
                    is_held.then(|| format!("a transaction in the {side}'s log to end and become visible"))
                })
        };
        let of_plan = || {
            let error = board.plan_errors.first().filter(|_| board.plan_failures > 0)?;
            Some(format!("the tables to be planned again: {}", self.in_words(error)))
        };
        let of_fence = || {
            let stalled = board.tables.values().find(|table| table.is_behind)?;
            let why = stalled.plan.as_ref()?.replication.stopped_note().or(board.fence_problem.clone());
            Some(format!(
                "the target to apply the source's changes{}",
                why.map_or(String::new(), |why| format!(": {why}"))
            ))
        };
        Side::BOTH.into_iter().find_map(of_log).or_else(of_plan).or_else(of_fence)
    }

    fn status(&self, board: &Board) -> WatchStatus {
        let mut tables = Vec::from_iter(board.tables.values());
        tables.sort_by_key(|table| table.subject.number);
        WatchStatus {
            at: self.context.clock.now(),
            logs: board.logs.as_ref().map(|log| LogStatus {
                position: log.position.clone(),
                problem: log.problem.clone().filter(|_| log.position.is_none() || log.is_down),
                changes: log.changes,
            }),
            waiting_for: self.waiting_for(board),
            tables: tables.into_iter().map(|table| board.table_status(table)).collect(),
        }
    }
}

impl Steps<'_> {
    pub(super) fn tell(&self, next: &mut Duration) -> Result<bool> {
        if self.watch.now() < *next {
            return Ok(false);
        }
        *next = self.watch.now() + INTERVAL;
        self.tell_now().map(|()| true)
    }

    pub(super) fn tell_now(&self) -> Result<()> {
        let (watch, mut reporter) = (self.watch, self.reporter.lock());
        let (mut board, mut gaps) = (watch.board.lock(), BTreeMap::<String, Vec<_>>::new());
        for id in Vec::from_iter(board.tables.keys().copied()) {
            watch.write_found(&mut board, id)?;
            // Behind a fence that is stuck, this is what bounds the marks on disk.
            watch.compare_if_crowded(&mut board, id)?;
        }
        for (id, reason) in std::mem::take(&mut board.gaps) {
            if let Some(table) = board.tables.get(&id) {
                gaps.entry(reason).or_default().push(Arc::clone(&table.subject));
            }
        }
        board.advance_proofs();
        let status = watch.status(&board);
        drop(board);
        watch.or_end(gaps.iter().try_for_each(|(reason, tables)| reporter.gap(tables, reason, status.at)))?;
        watch.or_end(reporter.status(&status))
    }
}
