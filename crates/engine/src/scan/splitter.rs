//! Finds where the next chunk ends: by arithmetic where keys are dense, otherwise by walking the index.

use rowproof_model::{Direction, ErrorKind, Output, Range, Result, RowBuf, Side, Type, Window};

use super::Reader;
use crate::plan::{Axis, Chunk, first_integer};

/// Integer keys count as dense up to this many unused values for each row.
const SPARSEST: f64 = 64.0;

/// How many neighbouring keys are fetched, in case the first cannot serve as a bound.
const CANDIDATES: u64 = 16;

/// How rows are spread over a span of integers: keys, or page numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Density {
    least: i128,
    greatest: i128,
    pub rows_per_step: f64,
}

impl Density {
    /// Measures the axis's first column. `None` unless it holds integers without large gaps.
    pub(crate) fn measure(reader: &Reader<'_>, axis: &Axis, rows: u64) -> Result<Option<Density>> {
        let (side, plan) = (axis.side(), reader.plan);
        let span = |least: i128, greatest: i128| Density {
            least,
            greatest,
            rows_per_step: rows as f64 / (greatest - least + 1).max(1) as f64,
        };
        let columns = axis.columns(plan, side);
        let Some(&first) = columns.first() else {
            return Ok(plan.tables[side]
                .storage
                .as_ref()
                .map(|storage| span(0, i128::from(storage.pages) - 1)));
        };
        let integers =
            |side: Side, at: usize| matches!(plan.tables[side].columns[at].kind, Type::Integer { .. });
        let shared = matches!(axis, Axis::Shared { .. });
        if !integers(side, first) || (shared && !integers(side.other(), plan.key_columns(side.other())[0])) {
            return Ok(None);
        }
        let end = |direction| -> Result<Option<i128>> {
            let window = Some(Window { direction, skip: 0, take: 1 });
            let output = Output::Rows { columns: &columns[..1], order: &columns[..1], window };
            let rows = reader.probe(side, output, &Range::All)?;
            Ok(rows.first().and_then(|row| first_integer(row.as_row())))
        };
        let ends = end(Direction::Ascending)?.zip(end(Direction::Descending)?);
        Ok(ends
            .map(|(least, greatest)| span(least, greatest))
            .filter(|span| span.rows_per_step >= 1.0 / SPARSEST))
    }
}

pub(crate) struct Splitter<'a> {
    reader: &'a Reader<'a>,
    axis: &'a Axis,
    /// Whose index is walked.
    side: Side,
    /// What has not been handed out yet.
    rest: Option<Chunk>,
    /// Further chunks to split after it, in reverse order.
    later: Vec<Chunk>,
    /// The table's estimated rows. `None` when splitting one chunk that turned out to be too large.
    estimate: Option<u64>,
}

impl<'a> Splitter<'a> {
    pub(crate) fn whole(reader: &'a Reader<'a>, axis: &'a Axis, estimate: u64) -> Self {
        let rest = Some(Chunk { indivisible: !axis.can_split(), ..Chunk::default() });
        Splitter { reader, axis, side: axis.side(), rest, later: Vec::new(), estimate: Some(estimate) }
    }

    /// `chunks` is ascending.
    pub(super) fn restrict(&mut self, mut chunks: Vec<Chunk>) {
        chunks.reverse();
        (self.rest, self.later) = (None, chunks);
    }

    pub(crate) fn within(reader: &'a Reader<'a>, axis: &'a Axis, chunk: &Chunk, side: Side) -> Self {
        Splitter { reader, axis, side, rest: Some(chunk.clone()), later: Vec::new(), estimate: None }
    }

    /// The next chunk, of about `rows` rows. `u64::MAX`, which no server takes as an offset, means all that is left.
    pub(crate) fn next(&mut self, rows: u64) -> Result<Option<Chunk>> {
        let Some(rest) = self.rest.take().or_else(|| self.later.pop()) else { return Ok(None) };
        let small = rest.from.is_none()
            && self.estimate.is_some_and(|estimate| estimate <= rows.saturating_add(rows / 4));
        let end =
            if small || rows == u64::MAX || rest.indivisible { None } else { self.end_of(&rest, rows)? };
        let Some(end) = end else { return Ok(Some(rest)) };
        self.rest = Some(Chunk { from: Some(end.clone()), ..rest.clone() });
        Ok(Some(Chunk { to: Some(end), ..rest }))
    }

    fn end_of(&self, rest: &Chunk, rows: u64) -> Result<Option<RowBuf>> {
        let pages = matches!(self.axis, Axis::Pages { .. });
        let estimate = self.estimate.or(self.reader.plan.tables[self.side].rows.filter(|_| pages));
        let density = estimate.map(|estimate| self.reader.density(self.axis, estimate.max(1))).transpose()?;
        match density.flatten() {
            Some(density) if pages || density.rows_per_step <= rows as f64 && has_plain_start(rest) => {
                Ok(step(density, rest, rows))
            }
            _ if pages => Ok(None),
            _ => self.walk(rest, rows),
        }
    }

    /// A few keys, in order, that follow the first `skip` of `range`. Several sources each skip their share of that,
    /// so that no skipped key has to be fetched.
    fn keys_after(&self, skip: u64, columns: &[usize], range: &Range) -> Result<Vec<RowBuf>> {
        let (reader, side) = (self.reader, self.side);
        let sources = reader.for_each_source(side, |_| Ok(()))?.len() as u64;
        let window = Some(Window { direction: Direction::Ascending, skip: skip / sources, take: CANDIDATES });
        let output = Output::Rows { columns, order: columns, window };
        let mut keys = reader.for_each_source(side, |reader| reader.probe(side, output, range))?.concat();
        if sources > 1 {
            keys.sort_by_cached_key(|key| reader.plan.key_of(side, key.as_row()));
        }
        Ok(keys)
    }

    fn walk(&self, rest: &Chunk, mut skip: u64) -> Result<Option<RowBuf>> {
        let plan = self.reader.plan;
        let (columns, range) = (self.axis.columns(plan, self.side), self.axis.range(plan, self.side, rest));
        let key = |bound: &RowBuf| plan.key_of(self.side, bound.as_row());
        let advances = |bound: &RowBuf| {
            !matches!(self.axis, Axis::Shared { .. })
                || rest.from.as_ref().is_none_or(|from| key(from) < key(bound))
        };
        let mut widened = false;
        loop {
            let keys = match self.keys_after(skip, columns, &range) {
                Err(error) if error.kind() == ErrorKind::Cancelled && skip > 1 && !widened => {
                    skip = (skip / 8).max(1);
                    continue;
                }
                Err(error) if error.kind() == ErrorKind::Cancelled => return Ok(None),
                keys => keys?,
            };
            let bound =
                keys.iter().filter_map(|key| self.axis.bound(plan, self.side, key.as_row())).find(advances);
            if bound.is_some() || keys.is_empty() {
                return Ok(bound);
            }
            (skip, widened) = (skip.saturating_mul(2).saturating_add(CANDIDATES), true);
        }
    }
}

/// Whether the chunk starts at an integer, from which arithmetic can continue.
fn has_plain_start(rest: &Chunk) -> bool {
    rest.from.as_ref().is_none_or(|from| first_integer(from.as_row()).is_some())
}

fn step(density: Density, rest: &Chunk, rows: u64) -> Option<RowBuf> {
    let integer = |bound: &Option<RowBuf>| first_integer(bound.as_ref()?.as_row());
    let steps = ((rows as f64 / density.rows_per_step).ceil() as i128).max(1);
    let end = integer(&rest.from).unwrap_or(density.least).saturating_add(steps);
    // A last range that would be small joins the one before it.
    let beyond = integer(&rest.to).unwrap_or(density.greatest.saturating_add(1));
    (end.saturating_add(steps / 8) < beyond).then(|| {
        let mut bound = RowBuf::new();
        bound.push_decimal(end, 0);
        bound
    })
}
