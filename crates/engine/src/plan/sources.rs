//! A table whose rows come from several sources.

use rowproof_model::{Cause, Error, Result, Side, Sides};

use super::TablePlan;
use crate::union;

impl TablePlan {
    pub(crate) fn is_merged(&self, side: Side) -> bool {
        union::is_merged(&self.tables[side])
    }

    /// Whether two sources could hold one key. Rows without a key may simply be in both.
    pub(crate) fn may_share_keys(&self) -> bool {
        self.is_merged(Side::Source) && self.key_origin.is_some()
    }

    /// Whether the target can never hold two rows with one key, and so never equals sources that do.
    pub(super) fn target_refuses_shared_keys(&self) -> bool {
        let is_filled = |at: usize| !self.column(Side::Target, at).nullable;
        self.has_unique_key(Side::Target)
            && self.has_verbatim_key()
            && (0..self.subject.key_len).all(is_filled)
    }

    /// For a table that `is_merged`: each source's name, and the plan for reading its rows alone.
    pub(crate) fn by_source(&self) -> Result<Vec<(String, TablePlan)>> {
        let mut shared = self.clone();
        let tables = union::by_source(&std::mem::take(&mut shared.tables.source))?;
        let narrow = |(name, table)| {
            let mut plan = shared.clone();
            plan.tables.source = table;
            plan.rules = (0..plan.rules.len())
                .map(|at| self.rules[at].for_source(plan.column(Side::Source, at)))
                .collect();
            (name, plan)
        };
        Ok(tables.into_iter().map(narrow).collect())
    }

    /// What stands in the way of reading the sources as one table.
    pub(super) fn merging_problems(&self) -> Result<Vec<Error>> {
        if !self.is_merged(Side::Source) {
            return Ok(Vec::new());
        }
        let (sources, mut problems) = (self.by_source()?, Vec::new());
        if self.has_versions(Side::Source) {
            let error = Error::new("--source-latest would hide a key that two sources hold");
            problems.push(error.with_help("pick the newest versions in each source, with --source-query"));
        }
        for at in (0..self.rules.len()).filter(|&at| self.column(Side::Source, at).loose) {
            let columns = |plan| Sides::from_fn(|side| TablePlan::column(plan, side, at));
            let Some((name, plan)) = sources.iter().find(|(_, plan)| !self.rules[at].suits(columns(plan)))
            else {
                continue;
            };
            let Sides { source, target } = columns(plan);
            let message = format!(
                "`{}` is {} in `{name}`, which is not compared with the target's {} as the other sources' types are",
                source.name, source.declared, target.declared
            );
            let remedy = match plan.tables.source.is_file {
                true => "give it their type, which for a file of text may take --csv types=inferred",
                false => "convert it with --source-expression",
            };
            let help = format!("{remedy}; or leave it out with --exclude {}", source.name);
            problems.push(Error::new(message).because(Cause::IncomparableColumn, &help));
        }
        Ok(problems
            .into_iter()
            .map(|error| error.context(self.name(Side::Source)).on(Side::Source))
            .collect())
    }
}
