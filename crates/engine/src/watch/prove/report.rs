//! Reporting a proof as an ordinary run.

use std::collections::BTreeMap;

use rowproof_model::{DateTime, Reporter, Side, Verdict};

use super::spool::Spool;
use super::{Known, Prover, Round};
use crate::plan::TablePlan;
use crate::run::{Compared, PlanRun};

impl Prover<'_> {
    /// Notes what each table's verdict rests on, and returns what the logs cannot have shown.
    pub(super) fn describe(&self, tables: &[(&TablePlan, &Known)], spool: &mut Spool) -> Vec<String> {
        let (board, mut earliest) = (self.watch.board.lock(), None::<DateTime>);
        let ids = BTreeMap::from_iter(tables.iter().map(|(table, known)| (table.subject.number, known.id)));
        for result in spool.tables.iter_mut().filter(|result| result.verdict != Verdict::Failed) {
            let table = ids.get(&result.subject.number).and_then(|id| board.tables.get(id));
            let Some(began) = table.and_then(|table| Some(table.compared?.began)) else { continue };
            earliest = Some(earliest.map_or(began, |earliest| earliest.min(began)));
            result.notes.push(format!(
                "compared in full at {}Z, and followed in both change logs since",
                began.cut_to_second()
            ));
        }
        let unseen = |side: Side| {
            Some(format!(
                "{} on the {side} since {}Z",
                board.logs[side].unlogged.as_ref()?,
                earliest?.cut_to_second()
            ))
        };
        Side::BOTH.into_iter().filter_map(unseen).collect()
    }

    pub(super) fn report(
        &self,
        Round { plan, mut spool, unseen, proof }: Round,
        reporter: &mut dyn Reporter,
    ) -> Compared {
        let mut report = |reporter: &mut dyn Reporter| {
            reporter.planned(&plan.choices());
            spool.tables.extend(plan.decided().cloned());
            let unreported = spool.replay(reporter).err();
            let mut errors = [&plan.errors[..], &spool.errors].concat();
            errors.extend(unreported.into_iter().chain(self.context.stop.check().err()));
            errors.dedup();
            Compared {
                tables: std::mem::take(&mut spool.tables),
                notes: plan.notes.clone(),
                not_compared: [&plan.not_compared[..], &unseen].concat(),
                errors,
                ..Compared::default()
            }
        };
        let run = PlanRun {
            context: self.context,
            strategy: &self.request.strategy,
            plan: &plan,
            keeps_keys: false,
        };
        let compared = match self.request.structure {
            true => run.with_structure(&self.request, reporter, &mut report),
            false => report(reporter),
        };
        Compared { proof: Some(proof), ..compared }
    }
}
