//! One thread's differences on their way to the collector. They go in batches, so that threads seldom wait for each
//! other, and each is built in the memory of an earlier one.

use std::sync::Arc;

use rowproof_model::{DateTime, Difference, Encoder, Evidence, Persistence, Side, Sides};

use crate::merge::FindingRef;
use crate::plan::TablePlan;
use crate::rule::{Cause, RowRules};

const MOST_DIFFERENCES: usize = 256;
const MOST_BYTES: usize = 256 << 10;

/// The memory of a larger difference is freed, and not used again.
const MOST_REUSED_BYTES: usize = 4 << 10;

pub(super) struct Held<'a> {
    plan: &'a TablePlan,
    rules: RowRules<'a>,
    /// If not, the differences are only counted, and get no rows.
    is_reported: bool,
    /// The first `len` are held, and the others are spare.
    differences: Vec<Difference>,
    len: usize,
    bytes: usize,
    /// Those of all the differences that are held.
    pub causes: Vec<(usize, Cause)>,
    /// The reporter's, once there has been a batch for it.
    pub encoder: Option<Box<dyn Encoder>>,
}

/// A finding as reports show it.
pub(crate) fn difference_of(
    plan: &TablePlan,
    found: FindingRef<'_>,
    persistence: Persistence,
    evidence: Option<Evidence>,
    checked: DateTime,
) -> Difference {
    let mut held = Held::new(plan, true);
    held.push(found, persistence, evidence, checked);
    held.differences.swap_remove(0)
}

impl<'a> Held<'a> {
    pub(super) fn new(plan: &'a TablePlan, is_reported: bool) -> Self {
        let (differences, len, bytes, causes, encoder) = Default::default();
        Held { plan, rules: plan.row_rules(), is_reported, differences, len, bytes, causes, encoder }
    }

    pub(super) fn push(
        &mut self,
        found: FindingRef<'_>,
        persistence: Persistence,
        evidence: Option<Evidence>,
        checked: DateTime,
    ) {
        let causes = self.rules.causes(found.rows, found.columns).into_iter();
        self.causes.extend(causes.filter(|&(_, cause)| !(self.is_reported && cause == Cause::Rounded)));
        let FindingRef { kind, key_repeats, is_copy, .. } = found;
        if self.len == self.differences.len() {
            self.differences.push(Difference {
                subject: Arc::clone(&self.plan.subject),
                kind,
                order: Vec::new(),
                rows: Sides::default(),
                columns: Vec::new(),
                held_keys: Sides::default(),
                key_repeats,
                is_copy,
                block: None,
                persistence,
                evidence,
                checked,
            });
        }
        let next = &mut self.differences[self.len];
        (next.kind, next.key_repeats, next.is_copy) = (kind, key_repeats, is_copy);
        (next.persistence, next.evidence, next.checked) = (persistence, evidence, checked);
        found.key.clone_into(&mut next.order);
        found.columns.clone_into(&mut next.columns);
        for side in Side::BOTH {
            let row = found.rows[side].filter(|_| self.is_reported);
            match row {
                Some(row) => self.rules.show(side, row, next.rows[side].get_or_insert_default()),
                None => next.rows[side] = None,
            }
            next.held_keys[side] = row.and_then(|row| self.rules.held_key(side, row));
        }
        (self.len, self.bytes) = (self.len + 1, self.bytes + size(next));
    }

    /// Takes a difference that was reported before the run was resumed. Its causes are not among `causes`.
    pub(super) fn push_again(&mut self, difference: Difference) {
        self.differences.truncate(self.len);
        (self.len, self.bytes) = (self.len + 1, self.bytes + size(&difference));
        self.differences.push(Difference { subject: Arc::clone(&self.plan.subject), ..difference });
    }

    pub(super) fn is_full(&self, batch_rows: usize) -> bool {
        self.len >= MOST_DIFFERENCES.min(batch_rows) || self.bytes >= MOST_BYTES
    }

    pub(super) fn differences(&self) -> &[Difference] {
        &self.differences[..self.len]
    }

    pub(super) fn differences_mut(&mut self) -> &mut [Difference] {
        &mut self.differences[..self.len]
    }

    pub(super) fn clear(&mut self) {
        if self.bytes > MOST_REUSED_BYTES {
            self.differences.retain(|difference| size(difference) <= MOST_REUSED_BYTES);
        }
        self.causes.clear();
        (self.len, self.bytes) = (0, 0);
    }
}

fn size(Difference { order, rows, .. }: &Difference) -> usize {
    let rows = [&rows.source, &rows.target].into_iter().flatten();
    order.len() + rows.map(|row| row.as_row().as_bytes().len()).sum::<usize>()
}
