//! Converting a target's rows for the journal. It keeps the stored columns and their spellings, so that an undo needs
//! none of the user's expressions.

use rowproof_model::{JournalTable, RowBuf, Side};

use super::site::Survey;
use super::target::Target;
use crate::Context;

impl Target<'_> {
    pub(super) fn for_journal(&self, context: &Context, survey: &Survey) -> JournalTable {
        let (columns, key_len) = self.journalled_columns();
        let describe =
            |&at: &usize| (self.table().columns[at].name.clone(), self.table().columns[at].declared.clone());
        let descendants = self
            .stored
            .inheritance
            .reads_descendants
            .then(|| (String::new(), JournalTable::DESCENDANTS.to_owned()));
        JournalTable {
            name: self.stored.name.clone(),
            columns: columns.iter().map(describe).chain(descendants).collect(),
            key_len,
            sites: Some(survey.sites(context, &self.plan.tables)),
        }
    }

    /// The rows as the journal keeps them. They are sorted, as `rows` are.
    pub(super) fn journalled(&self, rows: Vec<RowBuf>) -> Vec<RowBuf> {
        if self.expressions().next().is_none() {
            return rows;
        }
        let (columns, _) = self.journalled_columns();
        let stored =
            |row: &RowBuf| columns.iter().filter_map(|&column| self.value(row.as_row(), column)).collect();
        let mut rows: Vec<RowBuf> = rows.iter().map(stored).collect();
        rows.sort_unstable();
        rows
    }

    /// The journal's columns, and how many of them are the key. The table's own key replaces one with an expression.
    fn journalled_columns(&self) -> (Vec<usize>, usize) {
        let (stored, key) = (&self.stored, self.plan.key_columns(Side::Target));
        let all = self
            .columns
            .iter()
            .copied()
            .filter(|&at| at < stored.columns.len() || self.plan.spelled_by(at).is_some());
        if key.iter().all(|&at| at < stored.columns.len()) {
            return (all.collect(), key.len());
        }
        let Some(own) = stored.indexes.iter().find(|index| index.is_key(stored)) else {
            return (all.clone().collect(), all.count());
        };
        let rest = all.filter(|at| !own.columns.contains(at));
        (own.columns.iter().copied().chain(rest).collect(), own.columns.len())
    }
}
