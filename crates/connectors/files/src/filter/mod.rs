//! `--where` on files: a small part of SQL, which selects the rows that a database would or else is refused.

mod bind;
mod condition;
mod domain;
mod parse;
mod scan;
#[cfg(test)]
mod tests;

use rowproof_model::{Advice, Column, Result, Row};

use super::file::Extent;
use bind::Binder;
use condition::Condition;
pub(super) use scan::{FilteredScan, MaskedScan};

pub(super) struct Filter {
    condition: Condition,
    /// The table's columns that it tests. The condition knows each by its position here.
    pub columns: Vec<usize>,
}

impl Filter {
    pub(super) fn new(sql: &str, columns: &[Column], advice: &Advice) -> Result<Filter> {
        let mut binder = Binder { columns, advice, tested: Vec::new() };
        Ok(Filter { condition: parse::condition(sql, &mut binder)?, columns: binder.tested })
    }

    /// `tested` has the values of `columns`.
    fn passes(&self, tested: Row<'_>) -> Result<bool> {
        Ok(self.condition.truth(tested)? == Some(true))
    }

    /// False if no row can pass, given what `extent` knows of each of the table's columns.
    pub(super) fn may_pass(&self, extent: impl Fn(usize) -> Option<Extent>) -> bool {
        self.condition.outcomes(&Vec::from_iter(self.columns.iter().copied().map(extent))).may_be_true
    }
}
