//! Merging a chunk directly from both servers' indexes, while checking that their order is ours.

use rowproof_model::{Error, Fill, Result, Scan, Side, Sides};

use super::{Part, Reader, check_row_size};
use crate::latest::Picked;
use crate::merge::{FindingSink, InOrder, KeyedBatch, Merger};
use crate::plan::{Axis, Chunk};
use crate::rule::RowRules;

struct Verified<'a> {
    reader: &'a Reader<'a>,
    side: Side,
    scan: Box<dyn Scan + 'a>,
    columns: &'a [usize],
    rules: RowRules<'a>,
    /// The range's bounds as key bytes.
    from: Option<Vec<u8>>,
    to: Option<Vec<u8>>,
}

impl Reader<'_> {
    /// Returns the number of rows on each side.
    pub(crate) fn merge_in_order(
        &self,
        axis: &Axis,
        chunk: &Chunk,
        merger: &mut Merger<'_, impl FindingSink>,
    ) -> Result<Sides<u64>> {
        let plan = self.plan;
        let mut connections = Sides::try_from_fn(|side| self.connect(side))?;
        let columns = Sides::from_fn(|side| plan.picking[side].after(&plan.columns[side]));
        let mut free = connections.as_mut().map(Some);
        let mut supplies = Sides::try_from_fn(|side| {
            let range = axis.range(plan, side, chunk);
            let part = Part { side, range: &range, only: None, indivisible: chunk.indivisible };
            let columns = &*columns[side];
            let output = plan.in_key_order(side, columns);
            let connection = free[side].take().ok_or_else(Error::interrupted)?;
            let scan = connection.scan(&self.read(part, output)).map_err(|error| self.failed(side, error))?;
            let [from, to] =
                [&chunk.from, &chunk.to].map(|bound| Some(plan.key_of(side, bound.as_ref()?.as_row())));
            let rows = Verified { reader: self, side, scan, columns, rules: plan.row_rules(), from, to };
            Ok::<_, Error>(Picked::new(rows, plan, side, plan.columns[side].len()))
        })?;
        merger.merge(supplies.as_mut().map(|supply| supply as &mut dyn InOrder))
    }
}

impl InOrder for Verified<'_> {
    fn fill(&mut self, keyed: &mut KeyedBatch) -> Result<Fill> {
        let before = keyed.rows.len();
        let fill = self.reader.fill(self.side, &mut *self.scan, &mut keyed.rows)?;
        let plan = self.reader.plan;
        check_row_size(&mut keyed.rows, &plan.tables[self.side], self.columns)
            .map_err(|error| self.reader.failed(self.side, error))?;
        keyed.add_keys(|row, key| self.rules.write_key(self.side, row, key));
        let keys = (0..keyed.rows.len()).map_while(|at| keyed.key(at));
        let ascending = self.from.as_deref().into_iter().chain(keys).is_sorted();
        let last = keyed.rows.len().checked_sub(1).and_then(|at| keyed.key(at));
        if !ascending || last.zip(self.to.as_deref()).is_some_and(|(last, to)| last >= to) {
            let error = Error::new(
                "the server sent rows out of key order, so differences reported so far may be false",
            )
            .with_help("run again with --local-sort, and check the table's index for corruption");
            return Err(self.reader.failed(self.side, error));
        }
        self.reader.record_rows(self.side, (keyed.rows.len() - before) as u64)?;
        Ok(fill)
    }
}
