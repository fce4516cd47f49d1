//! The few reads that show what the matching rows are like. Each is bounded, and none depends on the method.

use rowproof_model::{
    Column, Direction, Error, KeyRange, Order, Output, Range, Result, Row, RowBuf, Side, TableKind, Type,
    Value, Window,
};

use super::entry::{Entry, cut_down, place};
use super::survey::{Gap, Seen};
use crate::plan::{Axis, Chunk};
use crate::scan::{Part, Reader};

/// How many rows are read on either side of an anchor.
const NEIGHBOURS: u64 = 16;

/// About how many rows are read throughout the table, and at how many places if the key is a number.
const SPREAD_ROWS: u64 = if cfg!(test) { 256 } else { 2048 };
const SPREAD_PLACES: i128 = 32;

/// A table of up to this many rows is read whole, which costs no more than the neighbours of all its anchors.
/// The tests' databases are slow, so their large tables are smaller.
const SMALL_ROWS: u64 = if cfg!(test) { 400 } else { 4096 };

/// The same for a table in which neighbours cannot be found.
const SMALL_UNINDEXED_ROWS: u64 = 20_000;

/// Reads for the rows that only `side` has. A read that fails gives `None`, and the pattern goes unclaimed.
#[derive(Clone, Copy)]
pub(super) struct Reads<'a> {
    pub reader: &'a Reader<'a>,
    pub side: Side,
    /// How many of that side's rows were compared here.
    pub rows: u64,
}

impl Reads<'_> {
    /// Every compared row of the side, if it is a small table.
    pub(super) fn all(self) -> Option<Vec<Seen>> {
        let (plan, side) = (self.reader.plan, self.side);
        let table = &plan.tables[side];
        let most = if self.has_neighbours() { SMALL_ROWS } else { SMALL_UNINDEXED_ROWS };
        // A view or a query may be costly, however few rows it gives.
        if self.rows > most || table.kind == TableKind::View || table.query.is_some() {
            return None;
        }
        // So may a filter that leaves a few rows of a large table, or many versions of a few keys.
        if plan.filter(side).is_some() || (plan.picking[side].is_needed() && !table.is_file) {
            let window = Some(Window { direction: Direction::Ascending, skip: most, take: 1 });
            let output = Output::Rows { columns: plan.key_columns(side), order: &[], window };
            logged(self.reader.probe(side, output, &Range::All)).filter(Vec::is_empty)?;
        }
        let window = Window { direction: Direction::Ascending, skip: 0, take: most + 1 };
        let window = (!table.is_file).then_some(window);
        self.rows_of(Output::Rows { columns: &plan.columns[side], order: &[], window }, &Range::All, most)
    }

    /// Whether an index leads from a key to the same few rows each time.
    fn has_neighbours(self) -> bool {
        let (plan, side) = (self.reader.plan, self.side);
        let (table, key) = (&plan.tables[side], plan.key_columns(side));
        // A loose column holds its times as text, which cannot bound a range of it.
        let bounds = |column: &Column| {
            let is_time = matches!(
                column.kind,
                Type::Date | Type::Time { .. } | Type::Timestamp { .. } | Type::Instant { .. }
            );
            !(column.nullable || column.order == Order::None || column.loose && is_time)
        };
        plan.has_unique_key(side)
            && !plan.picking[side].is_needed()
            && table.indexes.iter().any(|index| index.columns.starts_with(key))
            && key.iter().all(|&at| bounds(&table.columns[at]))
    }

    /// The compared rows around `anchor`, in its side's own order.
    pub(super) fn around(self, anchor: Entry<'_>) -> Option<Vec<Seen>> {
        self.near(anchor.held_key(self.reader.plan.subject.key_len), NEIGHBOURS)
    }

    /// Rows from both ends of the key, and from evenly spaced places between them if it starts with a whole number.
    pub(super) fn throughout(self) -> Option<Vec<Seen>> {
        if !self.has_neighbours() {
            return Some(Vec::new());
        }
        let key = self.reader.plan.key_columns(self.side);
        let end = |direction| {
            let window = Some(Window { direction, skip: 0, take: 1 });
            let output = Output::Rows { columns: key, order: key, window };
            logged(self.reader.probe(self.side, output, &Range::All))?.pop()
        };
        let (first, last) = (end(Direction::Ascending)?, end(Direction::Descending)?);
        let number = |key: &RowBuf| match key.as_row().get(0)? {
            Value::Number(number) => number.as_i64().map(i128::from),
            _ => None,
        };
        let mut places = Vec::new();
        if let (Some(least), Some(greatest)) = (number(&first), number(&last)) {
            places.extend((1..SPREAD_PLACES - 1).map(|at| {
                let between = least + (greatest - least) * at / (SPREAD_PLACES - 1);
                let mut place = RowBuf::from_iter([Value::integer(between as i64)]);
                place.push_row(first.as_row().split_at(1).1);
                place
            }));
        }
        places.extend([first, last]);
        // An end has rows on only one side.
        let reach = SPREAD_ROWS / (2 * places.len() as u64 - 2);
        let rows: Option<Vec<_>> = places.iter().map(|place| self.near(place.as_row(), reach)).collect();
        Some(rows?.concat())
    }

    /// Up to `reach` compared rows on either side of a key as the side holds it.
    fn near(self, held: Row<'_>, reach: u64) -> Option<Vec<Seen>> {
        let (plan, side) = (self.reader.plan, self.side);
        let (key, columns) = (plan.key_columns(side), &plan.columns[side]);
        let axis = Axis::Own { side, columns: key.to_vec(), sequential: true };
        let bound = |row: Row<'_>| axis.bound(plan, side, row.split_at(key.len()).0);
        let Some(from) = self.has_neighbours().then(|| bound(held)).flatten() else {
            return Some(Vec::new());
        };
        let range = |from, to| Range::Keys(KeyRange { columns: key.to_vec(), from, to });
        let (before, after) = (range(None, Some(from.clone())), range(Some(from.clone()), None));
        let nearest = |columns, direction, take| {
            let window = Some(Window { direction, skip: 0, take });
            Output::Rows { columns, order: key, window }
        };
        if plan.filter(side).is_none() {
            let before = self.rows_of(nearest(columns, Direction::Descending, reach), &before, reach)?;
            let after = self.rows_of(nearest(columns, Direction::Ascending, reach + 1), &after, reach + 1)?;
            return Some([before, after].concat());
        }
        // A server might walk the whole index for rows that pass the filter, so the ends are found without it.
        let end = |direction, range| {
            let keys = logged(self.reader.probe(side, nearest(key, direction, 4 * reach), range))?;
            Some(keys.iter().rev().find_map(|key| bound(key.as_row())).unwrap_or_else(|| from.clone()))
        };
        let between =
            range(Some(end(Direction::Descending, &before)?), Some(end(Direction::Ascending, &after)?));
        self.rows_of(Output::unordered(columns), &between, 8 * reach)
    }

    /// Whether `gap_at` can work.
    pub(super) fn finds_gaps(self) -> bool {
        self.reader.plan.has_shared_order()
    }

    /// The other side's keys next below and next above this row's.
    pub(super) fn gap_at(self, entry: Entry<'_>) -> Result<Option<Gap>> {
        let (plan, other) = (self.reader.plan, self.side.other());
        let (axis, key) = (Axis::Shared { side: self.side }, plan.key_columns(other));
        let held = entry.held_key(key.len());
        let Some(bound) = axis.bound(plan, self.side, held).filter(|bound| bound.as_row() == held) else {
            return Ok(None);
        };
        let nearest = |direction, from: Option<RowBuf>, to| {
            let range = axis.range(plan, other, &Chunk { from, to, indivisible: false });
            let window = Some(Window { direction, skip: 0, take: 1 });
            let keys = self.reader.probe(other, Output::Rows { columns: key, order: key, window }, &range)?;
            Ok::<_, Error>(keys.first().map(|key| plan.key_of(other, key.as_row())))
        };
        let above = nearest(Direction::Ascending, Some(bound.clone()), None)?;
        let below = nearest(Direction::Descending, None, Some(bound))?;
        // The row may have arrived since it was found, or the other side's filter may hide it.
        Ok(Some(Gap { below, above }).filter(|gap| gap.holds(entry.order())))
    }

    /// `None` if there are more than `most`.
    fn rows_of(self, output: Output<'_>, range: &Range, most: u64) -> Option<Vec<Seen>> {
        let (plan, side) = (self.reader.plan, self.side);
        logged(self.reader.reconnecting(|| {
            let (mut rules, mut seen) = (plan.row_rules(), Vec::new());
            let mut keep = |row: Row<'_>| {
                if seen.len() as u64 >= most {
                    return Err(Error::new("there are too many rows"));
                }
                let (shown, key_len) = (rules.shown(side, row), plan.subject.key_len);
                seen.push(Seen {
                    place: place(&plan.key_of(side, row), shown.as_row(), key_len),
                    row: cut_down(shown.as_row(), key_len),
                });
                Ok(())
            };
            let part = Part { side, range, only: None, indivisible: false };
            // Only `all` reads a side that needs picking.
            match plan.picking[side].is_needed() {
                true => self.reader.each_picked(part, &plan.columns[side], keep)?,
                false => {
                    self.reader.each_batch(part, output, |batch| batch.rows().try_for_each(&mut keep))?
                }
            }
            Ok(seen)
        }))
    }
}

/// The error itself is not logged, since it may quote a value.
pub(super) fn logged<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| tracing::debug!("a read for an explanation gave up: {:?}", error.kind())).ok()
}
