//! Counting what a repair does. Each round tries the failed keys again, so only the last one's failures are reported.

use std::sync::Arc;

use parking_lot::Mutex;
use rowproof_model::{
    ByKind, Difference, Error, Failure, Kind, Persistence, Reporter, Result, Row, RowBuf, Side, Sides,
};
use serde::{Deserialize, Serialize};

use super::change::{Change, Precondition, RowChange};
use super::target::Targets;
use crate::Context;
use crate::lookup::RowLookup;
use crate::merge::Finding;
use crate::queue::Queue;

#[derive(Clone, Default)]
pub(super) struct Counts {
    /// Whether the table was compared to its end, and so may be written.
    pub is_complete: bool,
    pub done: ByKind<u64>,
    /// This and the fields below are for the current round only.
    pub planned: ByKind<u64>,
    /// Whether some key is to have one row deleted and another inserted.
    pub replaces_rows: bool,
    pub failed: ByKind<u64>,
    pub skipped: u64,
}

#[derive(Serialize, Deserialize)]
struct FailedRow {
    table: usize,
    kind: Kind,
    key: RowBuf,
    reason: Error,
}

struct State {
    tables: Vec<Counts>,
    failures: Queue<FailedRow>,
    rounds: u32,
    /// Whether anything was written or has changed in this round, so that another could end differently.
    made_progress: bool,
}

pub(super) struct Tally<'a> {
    context: &'a Context,
    targets: &'a Targets<'a>,
    reporter: Mutex<&'a mut dyn Reporter>,
    state: Mutex<State>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(
        context: &'a Context,
        targets: &'a Targets<'a>,
        folder: &'a std::path::Path,
        reporter: &'a mut dyn Reporter,
    ) -> Self {
        let tables = vec![Counts { is_complete: true, ..Counts::default() }; targets.all.len()];
        let state =
            Mutex::new(State { tables, failures: Queue::new(folder), rounds: 0, made_progress: false });
        Tally { context, targets, reporter: Mutex::new(reporter), state }
    }

    pub(super) fn counts(&self) -> Vec<Counts> {
        self.state.lock().tables.clone()
    }

    pub(super) fn is_complete(&self, table: usize) -> bool {
        self.state.lock().tables[table].is_complete
    }

    pub(super) fn give_up_on(&self, table: usize) {
        self.state.lock().tables[table].is_complete = false;
    }

    pub(super) fn made_progress(&self) -> bool {
        self.state.lock().made_progress
    }

    pub(super) fn begin_round(&self) -> Result<()> {
        let mut state = self.state.lock();
        while state.failures.pop()?.is_some() {}
        state.tables.iter_mut().for_each(|counts| {
            *counts = Counts { is_complete: counts.is_complete, done: counts.done, ..Counts::default() }
        });
        (state.rounds, state.made_progress) = (state.rounds + 1, false);
        Ok(())
    }

    /// Resets the counts after a rollback of everything that was written.
    pub(super) fn forget_writes(&self) {
        self.state.lock().tables.iter_mut().for_each(|counts| counts.done = ByKind::default());
    }

    pub(super) fn planned(&self, change: &Change) -> Result<()> {
        let mut state = self.state.lock();
        change.rows.iter().for_each(|row| state.tables[change.table].planned[row.kind] += 1);
        let has = |kind| change.rows.iter().any(|row| row.kind == kind);
        state.tables[change.table].replaces_rows |= has(Kind::Extra) && has(Kind::Missing);
        let is_first_round = state.rounds == 1;
        drop(state);
        let mut rows = change.rows.iter().filter(|_| is_first_round);
        rows.try_for_each(|row| self.reporter.lock().difference(&self.difference(change, row)))
    }

    fn difference(&self, change: &Change, row: &RowChange) -> Difference {
        let target = &self.targets.all[change.table];
        let (plan, mut rules) = (target.plan, target.plan.row_rules());
        let is_written = |at: &usize| {
            let is_supplied = |after: &rowproof_model::Fields| {
                let mut supplied = plan.supplied.iter().filter(|supplied| supplied.fixes.contains(at));
                supplied.any(|supplied| after.columns.contains(&supplied.columns.target))
            };
            row.kind == Kind::Changed
                && row
                    .after
                    .as_ref()
                    .is_some_and(|after| after.columns.contains(&target.columns[*at]) || is_supplied(after))
        };
        let mut shown = |side: Side, row: Row<'_>| rules.shown(side, row.split_at(plan.rules.len()).0);
        let rechecked = matches!(change.precondition, Precondition::Faults(_));
        Difference {
            subject: Arc::clone(&plan.subject),
            kind: row.kind,
            order: change.lookup.key.clone(),
            rows: Sides {
                source: row.source.as_ref().map(|row| shown(Side::Source, row.as_row())),
                target: row
                    .before
                    .as_ref()
                    .filter(|_| row.kind != Kind::Missing)
                    .map(|row| shown(Side::Target, row.as_row())),
            },
            columns: (0..plan.rules.len()).filter(is_written).collect(),
            key_repeats: false,
            is_copy: false,
            block: None,
            persistence: if rechecked { Persistence::Persistent } else { Persistence::Unknown },
            held_keys: Sides::default(),
            evidence: None,
            checked: self.context.clock.now(),
        }
    }

    pub(super) fn done(&self, change: &Change) {
        let mut state = self.state.lock();
        change.rows.iter().for_each(|row| state.tables[change.table].done[row.kind] += 1);
        state.made_progress = true;
    }

    pub(super) fn skipped(&self, table: usize) {
        self.state.lock().tables[table].skipped += 1;
    }

    /// Notes that a difference has gone away by itself.
    pub(super) fn resolved(&self) {
        self.state.lock().made_progress = true;
    }

    /// Fails a change whose rows have changed since it was planned.
    pub(super) fn stale(&self, change: &Change) -> Result<()> {
        self.resolved();
        self.failed(
            change,
            &Error::new("it changed while it was being repaired")
                .with_help("run again, with --live if the table is being written"),
        )
    }

    /// Fails a change that the target refuses. An undo gets its own remedy, since it has no source and no options.
    pub(super) fn refused(&self, change: &Change, reason: &Error) -> Result<()> {
        if !matches!(change.precondition, Precondition::Undo(_)) {
            return self.failed(change, reason);
        }
        let help = "remove that cause on the target, and run the undo again: the journal keeps the row";
        self.failed(change, &reason.clone().with_help(help))
    }

    pub(super) fn failed(&self, change: &Change, reason: &Error) -> Result<()> {
        change.rows.iter().try_for_each(|row| self.failed_key(change.table, row.kind, &change.lookup, reason))
    }

    pub(super) fn failed_key(
        &self,
        table: usize,
        kind: Kind,
        lookup: &RowLookup,
        reason: &Error,
    ) -> Result<()> {
        let seen =
            Side::BOTH.into_iter().find_map(|side| Some((side, lookup.spellings[side].first()?.as_row())));
        self.fail(table, kind, seen.unwrap_or((Side::Source, Row::default())), reason)
    }

    pub(super) fn failed_finding(&self, table: usize, finding: &Finding, reason: &Error) -> Result<()> {
        let row = Side::BOTH.into_iter().find_map(|side| Some((side, finding.rows[side].as_ref()?.as_row())));
        self.fail(table, finding.kind, row.unwrap_or((Side::Source, Row::default())), reason)
    }

    fn fail(&self, table: usize, kind: Kind, (side, row): (Side, Row<'_>), reason: &Error) -> Result<()> {
        let plan = self.targets.all[table].plan;
        let key = plan.row_rules().shown(side, row.split_at(plan.subject.key_len).0);
        let mut state = self.state.lock();
        state.tables[table].failed[kind] += 1;
        state.failures.push(&FailedRow { table, kind, key, reason: reason.clone() })
    }

    pub(super) fn report_failures(&self) -> Result<()> {
        while let Some(FailedRow { table, kind, key, reason }) = self.state.lock().failures.pop()? {
            let subject = Arc::clone(&self.targets.all[table].plan.subject);
            self.reporter.lock().failure(&Failure { subject, kind, key, reason })?;
        }
        Ok(())
    }
}
