//! Which of a table's differences its page lists, as the page's query gives that.

use std::collections::BTreeMap;

use rowproof_model::{Kind, Result};
use rowproof_store::Store;

use crate::pages::parts::encoded;
use crate::pages::summary::TableSummary;
use crate::selection::{Claims, Selection};

#[derive(Clone, Default, PartialEq)]
pub(in crate::pages) struct Filter {
    pub kind: Option<Kind>,
    /// A position among the table's columns.
    pub column: Option<usize>,
    /// A position among its explanations.
    pub explanation: Option<usize>,
    pub key: Option<String>,
    /// Whether keys that resemble `key` are wanted, even if some difference has that very key.
    pub is_loose: bool,
}

impl Filter {
    pub(super) fn parse(query: &BTreeMap<String, String>, summary: &TableSummary<'_>) -> Option<Filter> {
        let position = |name: &str, count: usize| match query.get(name) {
            Some(text) => text.parse().ok().filter(|&at: &usize| at < count).map(Some),
            None => Some(None),
        };
        // A redacted run keeps no values by which to tell a cause's rows.
        let explanations = if summary.run.header.redacted { 0 } else { summary.explanations.len() };
        Some(Filter {
            kind: query.get("kind").map(|word| Kind::from_word(word).ok_or(())).transpose().ok()?,
            column: position("column", summary.table.subject.columns.len())?,
            explanation: position("explanation", explanations)?,
            key: query.get("key").cloned(),
            is_loose: query.contains_key("loose"),
        })
    }

    /// The address of the rows that pass it, from the table's page. `paging` is more of the query.
    pub(in crate::pages) fn address(&self, paging: Option<String>) -> String {
        let parts = [
            self.kind.map(|kind| format!("kind={kind}")),
            self.column.map(|at| format!("column={at}")),
            self.explanation.map(|at| format!("explanation={at}")),
            self.key.as_ref().map(|key| format!("key={}", encoded(key))),
            self.is_loose.then(|| "loose=1".to_owned()),
            paging,
        ];
        format!("?{}#rows", Vec::from_iter(parts.into_iter().flatten()).join("&"))
    }

    /// Also says whether it looks for keys that resemble `key`, as it does when none is that very key.
    pub(super) fn select<'a>(
        &self,
        store: &'a Store,
        summary: &TableSummary<'a>,
        claims: Claims,
    ) -> Result<(Selection<'a>, bool)> {
        let mut selection = Selection::new(store, (summary.run, summary.table), self.kind, self.column);
        if let Some(at) = self.explanation {
            selection.with_causes(claims, &summary.explanations, vec![at])?;
        }
        let Some(key) = &self.key else { return Ok((selection, false)) };
        let is_loose = self.is_loose || !selection.with_key(key)?;
        if is_loose {
            selection.with_likeness(key);
        }
        Ok((selection, is_loose))
    }

    /// The most differences that can pass it, where knowing that cuts a search short.
    pub(super) fn most(&self, summary: &TableSummary<'_>) -> Option<u64> {
        Some(summary.explanations.get(self.explanation?)?.rows)
    }
}
