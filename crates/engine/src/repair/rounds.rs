//! Rounds of comparing and writing, until nothing differs or nothing more can be done.

use rowproof_model::{Error, ErrorKind, Journal, RepairedTable, Result, TableResult, Verdict};

use super::apply::Applier;
use super::order::SortedChanges;
use super::{Destination, Session};
use crate::live::Fences;
use crate::lookup::BatchBudget;
use crate::run::{Compared, Keys, PlanRun, Silent};

/// After this many rounds of writing, a row that still differs is being changed by someone else.
const MAX_ROUNDS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Commit {
    EachBatch,
    /// All or nothing.
    Once,
}

impl Session<'_> {
    pub(super) fn plan_run(&self, keeps_keys: bool) -> PlanRun<'_> {
        PlanRun { context: self.context, strategy: self.strategy, plan: self.plan, keeps_keys }
    }

    /// Compares every row, or under `--from` the keys of that run.
    fn compare_all(&self) -> Compared {
        match self.prior {
            Some(prior) => self.plan_run(true).run_from(prior, &mut Silent),
            None => self.plan_run(true).run(None, &mut Silent),
        }
    }

    pub(super) fn repair_tables(
        &self,
        destination: &mut Destination<'_>,
        commit: Commit,
        all: &mut Vec<RepairedTable>,
    ) -> Result<()> {
        let mut tables = self.blank_results();
        let outcome = self.rounds(destination, commit, &mut tables);
        let outcome = outcome.and_then(|()| self.sequences(destination, &mut tables));
        let reported = self.tally.report_failures();
        let is_applied = matches!(destination, Destination::Apply(_));
        for (table, counts) in tables.iter_mut().zip(self.tally.counts()) {
            (table.failed, table.skipped) = (counts.failed, counts.skipped);
            table.done = if is_applied { counts.done } else { counts.planned };
        }
        all.append(&mut tables);
        outcome.and(reported)
    }

    pub(super) fn blank_results(&self) -> Vec<RepairedTable> {
        let blank = |plan: &crate::plan::TablePlan| RepairedTable {
            notes: plan.notes.clone(),
            ..RepairedTable::new(plan.subject.clone(), Verdict::Failed)
        };
        self.plan.tables().map(blank).collect()
    }

    fn rounds(
        &self,
        destination: &mut Destination<'_>,
        commit: Commit,
        tables: &mut [RepairedTable],
    ) -> Result<()> {
        if tables.is_empty() {
            return Ok(());
        }
        let mut compared = self.compare_all();
        let sizes: Vec<u64> = compared.tables.iter().map(|table| table.rows.target.unwrap_or(0)).collect();
        tables
            .iter_mut()
            .zip(&compared.tables)
            .for_each(|(table, result)| (table.rows, table.notes) = (result.rows, result.notes.clone()));
        for round in 0.. {
            let Compared { tables: results, errors, wrong_keys, .. } = compared;
            self.take_verdicts(results, tables);
            errors.into_iter().next().map_or_else(|| self.context.stop.check(), Err)?;
            self.tally.begin_round()?;
            let Some(wrong_keys) = wrong_keys.filter(|wrong_keys| wrong_keys.len() > 0) else { break };
            tracing::debug!(
                "repair round {}: differences to confirm and write: {}",
                round + 1,
                wrong_keys.len()
            );
            let (ordered, again) = self.confirm_sparing_lossy_copies(wrong_keys)?;
            if round == if commit == Commit::Once { 1 } else { MAX_ROUNDS } {
                return self.abandon(ordered);
            }
            if !self.write(ordered, destination, (commit, &sizes), tables)? || !self.tally.made_progress() {
                break;
            }
            compared = self.compare_again(again, tables);
        }
        Ok(())
    }

    /// Compares the written keys again; or everything, if a trigger has fired and so may have changed any row.
    fn compare_again(&self, keys: Keys, tables: &mut [RepairedTable]) -> Compared {
        self.context.progress.set_activity("verifying".to_owned());
        tracing::debug!("verifying what was written");
        let mut written =
            self.targets.all.iter().zip(self.tally.counts()).filter(|(_, counts)| counts.done.total() > 0);
        if !written.any(|(target, _)| self.fires_triggers(target)) {
            return self.plan_run(true).run(Some(keys), &mut Silent);
        }
        tables.iter_mut().for_each(|table| table.unsettled = 0);
        self.compare_all()
    }

    /// An unsettled row is not compared again, so it keeps its table from being identical.
    fn take_verdicts(&self, results: Vec<TableResult>, tables: &mut [RepairedTable]) {
        for (at, (table, result)) in
            tables.iter_mut().zip(results).enumerate().filter(|(at, _)| self.tally.is_complete(*at))
        {
            table.unsettled += result.unsettled;
            table.verdict = result.verdict.max(if table.unsettled > 0 {
                Verdict::Inconclusive
            } else {
                Verdict::Identical
            });
            table.errors = result.errors;
            if result.verdict == Verdict::Failed {
                self.tally.give_up_on(at);
            }
        }
    }

    /// Returns whether the target was written.
    fn write(
        &self,
        ordered: SortedChanges,
        destination: &mut Destination<'_>,
        (commit, sizes): (Commit, &[u64]),
        tables: &mut [RepairedTable],
    ) -> Result<bool> {
        let counts = self.tally.counts();
        let mut objections = self.objections(&counts, sizes);
        if commit == Commit::Once && counts.iter().any(|counts| counts.failed.total() > 0) {
            objections.push((
                0,
                Error::new("some rows cannot be written, so the table is left as it was")
                    .with_help("`rowproof repair` writes the rows that it can"),
            ));
        }
        let may_write = objections.is_empty();
        for (table, objection) in objections {
            super::limits::refuse(
                &mut tables[table],
                objection,
                !matches!(destination, Destination::Preview),
            );
        }
        match destination {
            Destination::Preview => Ok(false),
            _ if !may_write => Err(Error::interrupted()),
            Destination::Script { forward, undo } => {
                self.write_script(ordered, &mut **forward, &mut **undo).map(|()| false)
            }
            Destination::Apply(_) if counts.iter().all(|counts| counts.planned.total() == 0) => Ok(true),
            Destination::Apply(journal) => self.apply(ordered, &mut **journal, commit).map(|()| true),
        }
    }

    pub(super) fn apply(
        &self,
        ordered: SortedChanges,
        journal: &mut dyn Journal,
        commit: Commit,
    ) -> Result<()> {
        self.context.progress.set_activity("writing".to_owned());
        let survey = super::site::Survey::take(self.context, self.plan)?;
        let (mut writer, _guard) = self.context.writer(&self.options)?;
        journal.describe(
            &self
                .targets
                .all
                .iter()
                .map(|target| target.for_journal(self.context, &survey))
                .collect::<Vec<_>>(),
        )?;
        let fences = self.strategy.live.as_ref().map(|live| Fences::new(self.context, live));
        let mut applier =
            Applier { session: self, writer: &mut *writer, journal, fences: fences.as_ref(), lock_waits: 0 };
        let outcome = match commit {
            Commit::EachBatch => applier.apply(ordered),
            Commit::Once => applier.apply_at_once(ordered).inspect_err(|_| self.tally.forget_writes()),
        };
        outcome.map_err(|error| match self.context.stop.check() {
            Err(stopped) => stopped.with_help("nothing is lost: run the same command again to finish"),
            Ok(()) if error.kind() == ErrorKind::Disconnected => {
                error.with_help("nothing is lost: run the same command again to finish")
            }
            Ok(()) => error,
        })
    }

    fn abandon(&self, mut ordered: SortedChanges) -> Result<()> {
        let reason = Error::new("it was written or tried, and differs again")
            .with_help("look for what else writes the row, and use --live if that is replication");
        while let Some(units) = ordered.batch(self.targets, BatchBudget::of(self.repair.batch_size))? {
            units.iter().flatten().try_for_each(|change| self.tally.failed(change, &reason))?;
        }
        Ok(())
    }
}
