//! Reads that need no order: counting, and fetching rows into a local sort.

use rowproof_model::{Only, Output, Read, Result, Row, Side, Sides};

use super::{Part, Reader};
use crate::context::threads::try_both;
use crate::latest::Picked;
use crate::merge::{FindingSink, InOrder, KeyedBatch, Merger};
use crate::plan::{Axis, Chunk, Slice};
use crate::sort::{Sorted, Sorter};

/// The rows that are compared in one step.
#[derive(Clone, Copy)]
pub(crate) enum Span<'a> {
    /// One chunk of a key that both sides order alike. The caller must handle a cancelled query.
    Range(&'a Axis, &'a Chunk),
    /// The whole table, which each side splits in its own way and reads on this many threads.
    Table { threads: usize },
}

impl Reader<'_> {
    /// Calls `work` for parts that cover `side` of the span, as `TablePass::run` does. It is given the reader to read
    /// each with, since several sources are split one by one.
    pub(crate) fn each_part<S, T: Send>(
        &self,
        (span, side): (Span<'_>, Side),
        start: impl Fn() -> S + Sync,
        work: impl Fn(&Reader<'_>, &mut S, Part<'_>) -> Result<()> + Sync,
        finish: impl Fn(S) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let read = |reader: &Reader<'_>, axis: &Axis, state: &mut S, chunk: &Chunk| {
            let range = axis.range(reader.plan, side, chunk);
            work(reader, state, Part { side, range: &range, only: None, indivisible: chunk.indivisible })
        };
        match span {
            Span::Range(axis, chunk) => {
                let mut state = start();
                read(self, axis, &mut state, chunk)?;
                Ok(vec![finish(state)?])
            }
            Span::Table { threads } => {
                let filter = self.plan.filter_of_influence(side);
                let all = self.for_each_source(side, |reader| {
                    let read = |axis: &Axis, state: &mut S, chunk: &Chunk| read(reader, axis, state, chunk);
                    reader.along_own_axis(
                        (side, filter, reader.threads_for(side, threads)),
                        &start,
                        read,
                        &finish,
                    )
                })?;
                Ok(all.into_iter().flatten().collect())
            }
        }
    }

    /// One thread unless the side is split into chunks, since the threads divide the sort's memory.
    fn threads_for(&self, side: Side, threads: usize) -> usize {
        if self.plan.is_split(&self.own_axis(side), self.strategy) { threads } else { 1 }
    }

    pub(crate) fn count(&self, threads: usize) -> Result<Sides<u64>> {
        try_both(|side| self.count_in(Span::Table { threads }, side, |rows| self.record_rows(side, rows)))
    }

    /// Counts one side's rows in the span. `counted` is called with each query's result.
    pub(crate) fn count_in(
        &self,
        span: Span<'_>,
        side: Side,
        counted: impl Fn(u64) -> Result<()> + Sync,
    ) -> Result<u64> {
        if self.plan.picking[side].is_needed() {
            let mut total = 0;
            self.sort(span, side, None, self.counting_memory())?.each(|_, _| {
                total += 1;
                self.check_running().map(|()| true)
            })?;
            return Ok(total);
        }
        let add = |reader: &Reader<'_>, total: &mut u64, part: Part<'_>| {
            let rows = reader.count_part(part, self.plan.filter(side))?;
            *total += rows;
            counted(rows)
        };
        Ok(self.each_part((span, side), || 0, add, Ok)?.iter().sum())
    }

    /// Fetches the rows that `selections` names, or all, sorts them within `memory` bytes, and merges them.
    /// Nothing is reported until every row is here. Returns the number of rows on each side.
    pub(crate) fn merge_sorted(
        &self,
        span: Span<'_>,
        selections: Option<Sides<&[Only<'_>]>>,
        memory: usize,
        merger: &mut Merger<'_, impl FindingSink>,
    ) -> Result<Sides<u64>> {
        let mut sorted = try_both(|side| self.sort(span, side, selections.map(|all| all[side]), memory / 2))?;
        let mut supplies = sorted.as_mut().map(|sorted| {
            move |keyed: &mut KeyedBatch| {
                self.context.progress.step();
                self.check_running().and_then(|()| sorted.fill(keyed))
            }
        });
        merger.merge(supplies.as_mut().map(|supply| supply as &mut dyn InOrder))
    }

    /// The rows of `side` that count, in key order.
    pub(crate) fn sort(
        &self,
        span: Span<'_>,
        side: Side,
        selections: Option<&[Only<'_>]>,
        memory: usize,
    ) -> Result<Picked<'_, Sorted>> {
        let sorters: usize = match span {
            Span::Table { threads } => {
                self.for_each_source(side, |it| Ok(it.threads_for(side, threads)))?.iter().sum()
            }
            Span::Range(..) => 1,
        };
        let start = || Sorter::new(&self.strategy.temp_dir, memory / sorters);
        let (columns, slice) = (&self.plan.columns[side], &self.plan.slice);
        let fetch = |reader: &Reader<'_>, sorter: &mut Sorter<'_>, part: Part<'_>| {
            sorter.attempt(|sorter| match selections {
                None => reader.fetch(part, columns, slice, sorter),
                Some(all) => all.iter().try_for_each(|&only| {
                    reader.fetch(Part { only: Some(only), ..part }, columns, slice, sorter)
                }),
            })
        };
        let sorted = self.each_part((span, side), start, fetch, Sorter::finish)?.into_iter().collect();
        Ok(Picked::new(sorted, self.plan, side, columns.len()))
    }

    /// Passes `columns` of each row that counts to `take`, from one read of `part` and whatever the shard. If the side
    /// keeps versions, `columns` start with the key.
    pub(crate) fn each_picked(
        &self,
        part: Part<'_>,
        columns: &[usize],
        mut take: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut sorter = Sorter::new(&self.strategy.temp_dir, self.counting_memory());
        self.fetch(part, columns, &Slice::Whole, &mut sorter)?;
        Picked::new(sorter.finish()?, self.plan, part.side, columns.len())
            .each(|_, row| take(row).map(|()| true))
    }

    /// Each thread may be counting both sides of a table.
    fn counting_memory(&self) -> usize {
        self.strategy.sort_memory() / (2 * self.strategy.threads.max(1))
    }

    /// Fetches `columns` of the rows in `slice`, with all that picking needs.
    fn fetch(&self, part: Part<'_>, columns: &[usize], slice: &Slice, sorter: &mut Sorter<'_>) -> Result<()> {
        let (plan, side) = (self.plan, part.side);
        let (mut rules, mut key) = (plan.row_rules(), Vec::new());
        let mut fetch = |read: &Read<'_>, skipped: usize| {
            self.each_batch_of(side, &mut *self.connect(side)?, read, |batch| {
                for row in batch.rows() {
                    key.clear();
                    rules.write_key(side, row, &mut key);
                    if slice.keeps(&key) {
                        sorter.push(&key, row.split_at(skipped).1)?;
                    }
                }
                // Rows of selected blocks were already counted when the blocks were hashed.
                if part.only.is_none() { self.record_rows(side, batch.len() as u64) } else { Ok(()) }
            })
        };
        if let Some(bare) = plan.bare_versions(side) {
            fetch(&Read { filter: None, ..self.read(part, Output::unordered(&bare)) }, plan.subject.key_len)?;
        }
        fetch(&self.read(part, Output::unordered(&plan.picking[side].after(columns))), 0)
    }
}
