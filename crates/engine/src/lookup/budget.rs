//! Limits on how many keys are looked up, or written, in one batch.

use rowproof_model::{Index, Order, Result, Side, Table, TableKind};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Strategy;
use crate::plan::TablePlan;
use crate::queue::Queue;

/// The most bytes of one side's rows in a batch.
pub(crate) const BATCH_BYTES: usize = 2 << 20;

/// A batch holds about this many copies of each row, and each copy has a header.
const FORMS: usize = 16;
const HEADER_BYTES: usize = 256;

/// Whether a server may have to read all of that side's table to find a key. A file is indexed as it is read, and
/// a view may use the indexes of its tables.
pub(crate) fn may_be_scanned(plan: &TablePlan, side: Side) -> bool {
    let (table, key) = (&plan.tables[side], plan.key_columns(side));
    let finds_one_row = |index: &Index| {
        (index.unique || index.primary)
            && is_real(table, index)
            && index.columns.iter().all(|column| key.contains(column))
    };
    !table.is_file && table.kind != TableKind::View && !table.indexes.iter().any(finds_one_row)
}

/// A warehouse lets a table declare a key that nothing enforces or sorts. No lookup can use that.
pub(super) fn is_real(table: &Table, index: &Index) -> bool {
    let has_order = |&at: &usize| table.columns.get(at).is_some_and(|column| column.order != Order::None);
    index.unique || !index.primary || index.columns.iter().any(has_order)
}

/// What still fits in one batch.
#[derive(Clone, Copy)]
pub(crate) struct BatchBudget {
    rows: usize,
    bytes: usize,
    /// A separate allowance for tables that no index serves, if `with_scans` gave one.
    scanned_bytes: Option<usize>,
}

impl BatchBudget {
    /// For `rows` rows, or fewer if they are large.
    pub(crate) fn of(rows: usize) -> Self {
        BatchBudget { rows, bytes: BATCH_BYTES, scanned_bytes: None }
    }

    /// Without an index each batch costs a table scan, so it may take as many of that table's rows as memory allows.
    pub(crate) fn with_scans(self, strategy: &Strategy) -> Self {
        BatchBudget { scanned_bytes: Some((strategy.memory / FORMS).max(BATCH_BYTES)), ..self }
    }

    /// Counts `rows` rows of about `bytes` each.
    pub(crate) fn take(&mut self, plan: &TablePlan, rows: usize, bytes: usize) {
        let is_scanned = Side::BOTH.into_iter().any(|side| may_be_scanned(plan, side));
        match self.scanned_bytes.as_mut().filter(|_| is_scanned) {
            Some(left) => *left = left.saturating_sub(rows.saturating_mul(bytes + HEADER_BYTES)),
            None => {
                self.rows = self.rows.saturating_sub(rows);
                self.bytes = self.bytes.saturating_sub(rows.saturating_mul(bytes));
            }
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.rows == 0 || self.bytes == 0 || self.scanned_bytes == Some(0)
    }
}

/// Pops items until the budget is spent. `measure` gives an item's table, and the approximate size of its rows.
pub(crate) fn take_batch<'p, T: Serialize + DeserializeOwned>(
    queue: &mut Queue<T>,
    mut budget: BatchBudget,
    measure: impl Fn(&T) -> (&'p TablePlan, usize),
) -> Result<Vec<T>> {
    let mut batch = Vec::new();
    while !budget.is_full() {
        let Some(item) = queue.pop()? else { break };
        let (plan, bytes) = measure(&item);
        budget.take(plan, 1, bytes);
        batch.push(item);
    }
    Ok(batch)
}
