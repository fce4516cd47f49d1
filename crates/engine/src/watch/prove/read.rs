//! A proof's own reads: the keys that have records, and the tables that rest on the sweep.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Error, Result, Sides, TableResult, Verdict};

use super::spool::Spool;
use super::{Known, Positions, Prover};
use crate::plan::{Entry, Plan, ReplicationInfo, TablePlan};
use crate::run::{Keys, PlanRun};
use crate::watch::board::TableId;
use crate::watch::compare::write_mark;
use crate::watch::table::Table;
use crate::{Live, Strategy};

impl Prover<'_> {
    /// Compares the keys that have records. Returns whether they were read only once, without rechecks.
    pub(super) fn compare_records(
        &self,
        tables: &[(&TablePlan, &Known)],
        mut failed: BTreeMap<TableId, Vec<Error>>,
        (positions, is_fence_late): (&Positions, bool),
        spool: &mut Spool,
    ) -> Result<bool> {
        self.note("reading the keys that may differ");
        let (mut keys, mut read) = (Keys::new(&self.request.strategy.temp_dir), Vec::new());
        let mut is_hurried = self.may_hurry
            && !self.is_last_round
            && positions.source.as_ref().is_some_and(|source| source.named <= source.end.order);
        for &(table, Known { id, .. }) in tables {
            if let Some(errors) = failed.remove(id) {
                spool.tables.push(TableResult::failed(Arc::clone(&table.subject), errors));
                continue;
            }
            let ReplicationInfo { fences, fences_back, .. } = &table.replication;
            let has_caught_up = !fences.is_empty() && fences_back.is_empty() && !is_fence_late;
            self.watch.each_record(*id, |mut record| {
                // Unless the target is known to have caught up, only time tells a new difference from lag.
                is_hurried &= has_caught_up || record.doubted_since.is_none();
                record.lookup.left_filter = false;
                keys.push(&(read.len(), record.lookup))
            })?;
            // A table that was retired meanwhile has lost records that no read has cleared.
            match self.watch.board.lock().tables.contains_key(id) {
                true => read.push(table),
                false => return Err(altered(table)),
            }
        }
        self.run(&read, Some(keys), (!is_hurried).then(|| self.live(is_fence_late)), spool);
        spool.tables.iter_mut().for_each(|result| result.rows = Sides::default());
        self.context.stop.check().map(|()| is_hurried)
    }

    fn live(&self, is_fence_late: bool) -> Live {
        let live = self.watch.live.clone();
        // The proof has waited for the fence once already.
        Live { fence_wait: if is_fence_late { Duration::ZERO } else { live.fence_wait }, ..live }
    }

    fn run(&self, tables: &[&TablePlan], keys: Option<Keys>, live: Option<Live>, spool: &mut Spool) {
        spool
            .fenced
            .extend(tables.iter().filter(|it| !it.replication.fences.is_empty()).map(|it| it.subject.number));
        if tables.is_empty() {
            return;
        }
        let entries = tables.iter().map(|&table| Entry::Compare(Box::new(table.clone()))).collect();
        let (plan, strategy) =
            (Plan { entries, ..Plan::default() }, Strategy { live, ..self.request.strategy.clone() });
        let run = PlanRun { context: self.context, strategy: &strategy, plan: &plan, keeps_keys: false };
        let compared = run.run_with_versions(keys, &self.watch.versions, spool);
        spool.tables.extend(compared.tables);
        spool.errors.extend(compared.errors);
    }

    /// For each side, those of the tables that its log does not follow. `None` if one of them has none.
    pub(super) fn write_marks(&self, tables: &[(&TablePlan, &Known)]) -> Sides<Option<Vec<String>>> {
        Sides::from_fn(|side| {
            let unfollowed = tables.iter().filter(|(_, known)| !known.follows[side]);
            unfollowed.map(|(table, _)| write_mark(self.context, table, side)).collect()
        })
    }

    /// Compares the tables that rest on the sweep, as `--live` does.
    pub(super) fn sweep(
        &self,
        tables: &[(&TablePlan, &Known)],
        is_fence_late: bool,
        spool: &mut Spool,
    ) -> Result<()> {
        let first = spool.tables.len();
        self.run(
            &Vec::from_iter(tables.iter().map(|&(table, _)| table)),
            None,
            Some(self.live(is_fence_late)),
            spool,
        );
        let known = BTreeMap::from_iter(tables.iter().map(|&(table, known)| (table.subject.number, known)));
        let mut board = self.watch.board.lock();
        for result in &mut spool.tables[first..] {
            let Some(Known { id, sweep_reason: Some(reason), .. }) = known.get(&result.subject.number) else {
                continue;
            };
            result.notes.push(format!("compared in full, because {reason}"));
            // What the watch reports should not trail the proof by a whole pause of the sweep.
            let is_stale = |table: &Table| table.counts.open != result.found && table.comparing.is_none();
            if result.verdict != Verdict::Failed && board.tables.get(id).is_some_and(is_stale) {
                let tick = board.next_tick();
                board.require_comparison(*id, "a proof found other differences than the last sweep", tick);
                self.watch.save_tables(&board, [*id])?;
            }
        }
        Ok(())
    }
}

fn altered(table: &TablePlan) -> Error {
    Error::new(format!("{} was altered during the proof", table.subject.name()))
        .with_help("ask for another proof")
}
