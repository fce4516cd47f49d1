//! Tables that the plan knows cannot be written. They are only compared, so that they do not block the others.

use rowproof_model::{Error, RepairedTable, Result, Side, Table, Verdict};

use super::RepairTask;
use crate::Strategy;
use crate::context::is_version;
use crate::plan::{Entry, Plan, TablePlan};
use crate::run::{PlanRun, Silent};

/// A lake is never written in any case. A version of it that is only to be compared is no source for a write either,
/// since its rows may not be the table's.
pub(super) fn check_source(source: &Table) -> Result<()> {
    let keeps_versions = source.incarnation.iter().any(|id| is_version(id));
    let Some(why) = source.unwritable.as_ref().filter(|_| keeps_versions) else { return Ok(()) };
    Err(Error::new(format!("{} is only compared, because {why}", source.name.name))
        .with_help("give the address of its catalog, or the path of the metadata file that the catalog names")
        .on(Side::Source))
}

impl RepairTask<'_> {
    /// Compares them, and moves them from `plan` to `tables`.
    pub(super) fn compare_unwritable(
        &self,
        plan: &mut Plan,
        strategy: &Strategy,
        tables: &mut Vec<RepairedTable>,
    ) -> Result<(), Vec<Error>> {
        let reason = |table: &TablePlan| table.tables.target.unwritable.clone();
        let is_unwritable =
            |entry: &mut Entry| matches!(entry, Entry::Compare(table) if reason(table).is_some());
        let entries: Vec<Entry> = plan.entries.extract_if(.., is_unwritable).collect();
        if entries.is_empty() {
            return Ok(());
        }
        let plan = &Plan { entries, ..plan.clone() };
        let compared =
            PlanRun { context: self.context, strategy, plan, keeps_keys: false }.run(None, &mut Silent);
        for result in compared.tables {
            let mut table = RepairedTable::new(result.subject, result.verdict);
            (table.rows, table.notes, table.errors) = (result.rows, result.notes, result.errors);
            let own = plan.tables().find(|own| own.subject.number == table.subject.number);
            let reason = own.and_then(reason).filter(|_| table.verdict != Verdict::Identical);
            table.notes.extend(reason.map(|reason| format!("it is not written, because {reason}")));
            tables.push(table);
        }
        if compared.errors.is_empty() { Ok(()) } else { Err(compared.errors) }
    }
}
