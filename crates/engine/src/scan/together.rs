//! Fetching many small tables at once, ahead of their turn. Their cost is round trips and fixed work, not rows.
//!
//! It is only a short cut: after any failure each table is read alone, which finds the cause and knows the remedies.

use std::sync::atomic::Ordering;

use rowproof_model::{Batch, Error, Mode, Output, Range, Result, Side, Sides};

use super::{Part, Reader};
use crate::context::threads::try_both;
use crate::merge::{FindingSink, InOrder, Merger};
use crate::plan::{Picking, Slice};
use crate::sort::{Sorted, Sorter};

/// The largest table that is fetched with others, and the most that one group may have, by the catalogs' estimates.
const TABLE_BYTES: u64 = 256 << 10;
const GROUP_BYTES: u64 = 2 << 20;
const GROUP_TABLES: usize = 50;
/// What a side may really send for a group, since an estimate may be stale or count compressed values.
const MOST_FETCHED: usize = 8 << 20;

/// Divides `tables` into groups, enough of them for `threads`. A table that cannot be fetched with others is alone.
pub(crate) fn groups(readers: &[Reader<'_>], tables: &[usize], threads: usize) -> Vec<Vec<usize>> {
    let most = tables.len().div_ceil(threads.max(1)).min(GROUP_TABLES);
    let mut groups: Vec<Vec<usize>> = Vec::new();
    // The group that is being filled, and its bytes so far.
    let mut open: Option<(usize, u64)> = None;
    for &table in tables {
        match (readers[table].bytes_if_small(), open) {
            (Some(bytes), Some((at, held))) if groups[at].len() < most && held + bytes <= GROUP_BYTES => {
                groups[at].push(table);
                open = Some((at, held + bytes));
            }
            (bytes, _) => {
                open = bytes.map(|bytes| (groups.len(), bytes)).or(open);
                groups.push(vec![table]);
            }
        }
    }
    groups
}

/// The rows of each of a group's tables, or of none.
pub(crate) fn fetch_together(readers: &[&Reader<'_>], memory: usize) -> Vec<Ahead> {
    let [first, _, ..] = readers else { return Vec::new() };
    let can_pipeline = |side| first.context.connect(side).is_ok_and(|mut it| it.as_pipelines().is_some());
    if !Side::BOTH.into_iter().all(can_pipeline) {
        return Vec::new();
    }
    let fetched = try_both(|side| {
        let part = Part { side, range: &Range::All, only: None, indivisible: false };
        let reads = readers.iter().map(|it| it.read(part, Output::unordered(&it.plan.columns[side])));
        let mut connection = first.connect(side)?;
        let pipelines = connection.as_pipelines().ok_or_else(Error::interrupted)?;
        pipelines.read_together(&Vec::from_iter(reads), MOST_FETCHED.min(memory / 4))
    });
    match fetched {
        Ok(Sides { source, target }) => {
            source.into_iter().zip(target).map(|(source, target)| Ahead(Sides { source, target })).collect()
        }
        Err(error) => {
            tracing::debug!("reading {} small tables one by one: {error}", readers.len());
            Vec::new()
        }
    }
}

/// All of a table's rows, on both sides.
pub(crate) struct Ahead(Sides<rowproof_model::Fetched>);

impl Ahead {
    pub(crate) fn rows(&self, side: Side) -> &Batch {
        &self.0[side].rows
    }
}

impl Reader<'_> {
    fn bytes_if_small(&self) -> Option<u64> {
        let (plan, strategy) = (self.plan, self.strategy);
        // `--live` needs marks from before a table is read.
        let is_plain = plan.digest.is_none() && plan.slice == Slice::Whole && !plan.live;
        let is_plain = is_plain && !plan.picking.any(Picking::is_needed);
        let is_free = strategy.mode != Mode::Count && strategy.max_rows_per_second.is_none();
        let bytes = plan.tables.source.bytes?.max(plan.tables.target.bytes?);
        (is_plain && is_free && bytes <= TABLE_BYTES && !plan.tables.any(|table| table.is_file))
            .then_some(bytes)
    }

    /// Returns the number of rows on each side.
    pub(crate) fn merge_ahead(
        &self,
        ahead: &Ahead,
        merger: &mut Merger<'_, impl FindingSink>,
    ) -> Result<Sides<u64>> {
        let (mut rules, mut key) = (self.plan.row_rules(), Vec::new());
        let mut sorted = Sides::try_from_fn(|side| {
            let mut sorter = Sorter::new(&self.strategy.temp_dir, usize::MAX);
            for row in ahead.rows(side).rows() {
                key.clear();
                rules.write_key(side, row, &mut key);
                sorter.push(&key, row)?;
            }
            self.record_rows(side, ahead.rows(side).len() as u64)?;
            self.is_confirmed[side].store(ahead.0[side].is_as_described, Ordering::Relaxed);
            Ok::<Sorted, Error>([sorter.finish()?].into_iter().collect())
        })?;
        merger.merge(sorted.as_mut().map(|sorted| sorted as &mut dyn InOrder))
    }
}
