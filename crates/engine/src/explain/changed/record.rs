//! What is kept of one changed row: its key, and the clues in each changed value. Long values do not make it longer.

use std::borrow::Cow;

use rowproof_model::{Difference, Row, Side, Sides, Value};

use super::change::{Change, Clues, width};
use super::column::{ColumnFacts, Columns, Rules};
use super::{numbers, sample, stand_ins, text, times, zones};
use crate::explain::sized::{take, take_size, take_sized, write_size, write_sized};

/// A value is looked for in so many of the changed columns on either side of its own, and in at most so many is it noted.
const NEIGHBOURS: usize = 32;
const MOST_ORIGINS: usize = 4;

/// One record is filled again and again, since a table may have millions.
#[derive(Default)]
pub(super) struct Record<'a> {
    /// As `Difference::order`.
    pub order: &'a [u8],
    pub key: &'a [u8],
    /// How far the target's clock column is behind, if it differs: in nanoseconds, or in versions.
    pub lag: Option<i128>,
    /// Whether another column has changed with the clock, in a way that an update could have changed it.
    pub is_edited: bool,
    pub cells: Vec<Cell<'a>>,
    /// Room for `describe`: each changed column, and its values.
    pairs: Vec<(usize, Sides<Row<'a>>)>,
}

/// One changed column of a row.
#[derive(Default)]
pub(super) struct Cell<'a> {
    pub column: usize,
    /// Each is a row of one value.
    pub source: Cow<'a, [u8]>,
    pub target: Cow<'a, [u8]>,
    /// If not, they are excerpts.
    pub is_whole: bool,
    pub clues: Clues,
}

impl<'a> Record<'a> {
    pub(super) fn describe(&mut self, difference: &'a Difference, columns: &Columns) {
        let rows =
            difference.rows.as_ref().map(|row| row.as_ref().map(|row| row.as_row()).unwrap_or_default());
        let (mut rest, mut passed) = (rows, 0);
        self.pairs.clear();
        for &at in &difference.columns {
            // The columns ascend, so the rows are walked once.
            let Some(skipped) = at.checked_sub(passed) else { break };
            let parts = rest.map(|row| row.split_at(skipped).1.split_at(1));
            if parts.any(|(value, _)| value.as_bytes().is_empty()) {
                break;
            }
            (rest, passed) = (parts.map(|(_, rest)| rest), at + 1);
            self.pairs.push((at, parts.map(|(value, _)| value)));
        }
        (self.order, self.key) =
            (&difference.order, rows.source.split_at(difference.subject.key_len).0.as_bytes());
        self.lag = None;
        self.cells.resize_with(self.pairs.len(), Cell::default);
        let mut filled = 0;
        for (place, &(column, pair)) in self.pairs.iter().enumerate() {
            let Some(facts) = columns.facts(column) else { continue };
            let (cell, values) = (&mut self.cells[filled], pair.map(only_value));
            cell.clues.clear();
            observe(values, facts, columns.rules(column), &mut cell.clues);
            stand_ins::observe(values, pair.target, &mut cell.clues);
            find_origins(place, &self.pairs, &mut cell.clues);
            if facts.is_clock {
                self.lag = times::lag(values).or_else(|| numbers::lag(values));
            }
            let excerpts = sample::excerpts(pair);
            (cell.column, cell.is_whole) = (column, excerpts.is_none());
            Sides { source: cell.source, target: cell.target } = match excerpts {
                Some(excerpts) => excerpts.map(|excerpt| Cow::Owned(excerpt.as_row().as_bytes().to_vec())),
                None => pair.map(|value| Cow::Borrowed(value.as_bytes())),
            };
            filled += 1;
        }
        self.cells.truncate(filled);
        let is_clock = |cell: &Cell<'_>| columns.facts(cell.column).is_some_and(|facts| facts.is_clock);
        self.is_edited = self
            .lag
            .is_some_and(|lag| self.cells.iter().any(|cell| !is_clock(cell) && cell.may_be_edit(lag)));
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        write_sized(self.order, out);
        write_sized(self.key, out);
        out.push(u8::from(self.lag.is_some()) << 1 | u8::from(self.is_edited));
        self.lag.iter().for_each(|lag| out.extend_from_slice(&lag.to_le_bytes()));
        write_size(self.cells.len(), out);
        for cell in &self.cells {
            write_size(cell.column << 1 | usize::from(cell.is_whole), out);
            write_sized(&cell.source, out);
            write_sized(&cell.target, out);
            cell.clues.write(out);
        }
    }

    /// Becomes the record that `write` gave these bytes. `None` if they are damaged.
    pub(super) fn read(&mut self, mut bytes: &'a [u8]) -> Option<()> {
        let bytes = &mut bytes;
        (self.order, self.key) = (take_sized(bytes)?, take_sized(bytes)?);
        let [flags] = take(bytes)?;
        self.is_edited = flags & 1 != 0;
        self.lag = if flags & 2 == 0 { None } else { Some(i128::from_le_bytes(take(bytes)?)) };
        let count = take_size(bytes).filter(|&count| count <= bytes.len())?;
        self.cells.resize_with(count, Cell::default);
        for cell in &mut self.cells {
            let column = take_size(bytes)?;
            (cell.column, cell.is_whole) = (column >> 1, column & 1 != 0);
            (cell.source, cell.target) = (take_sized(bytes)?.into(), take_sized(bytes)?.into());
            cell.clues.read(bytes)?;
        }
        Some(())
    }
}

impl Cell<'_> {
    /// Not if it is plainly damaged, or is a time that the same mistake may have shifted as the clock.
    fn may_be_edit(&self, lag: i128) -> bool {
        !self.clues.all.iter().any(|clue| clue.is_plain())
            && !self
                .clues
                .shift()
                .is_some_and(|shift| zones::is_offset(shift) || (shift + lag).abs() < times::SECOND)
    }

    pub(super) fn rows(&self) -> Sides<Row<'_>> {
        Sides { source: Row::from_bytes(&self.source), target: Row::from_bytes(&self.target) }
    }

    pub(super) fn values(&self) -> Sides<Value<'_>> {
        self.rows().map(only_value)
    }
}

pub(super) fn only_value(row: Row<'_>) -> Value<'_> {
    row.get(0).unwrap_or(Value::Null)
}

fn observe(values: Sides<Value<'_>>, facts: &ColumnFacts, rules: Option<&Rules>, clues: &mut Clues) {
    let trimmed =
        Sides::from_fn(|side| rules.map_or(values[side], |rules| rules.given.trim(side, values[side])));
    match (trimmed.source, trimmed.target) {
        (Value::Null, _) | (_, Value::Null) => return,
        (Value::Bytes(source), Value::Bytes(target)) => text::observe_bytes(Sides { source, target }, clues),
        (Value::Text(source) | Value::Json(source), Value::Text(target) | Value::Json(target)) => {
            let is_text = trimmed.all(|value| matches!(value, Value::Text(_)));
            text::observe(Sides { source, target }, is_text, facts, clues);
            numbers::observe(trimmed, facts, clues);
        }
        _ if rules.is_some_and(|rules| rules.rounding.accepts_shown(values)) => clues.plain(Change::Narrowed),
        _ => numbers::observe(values, facts, clues),
    }
    if !clues.has(Change::Narrowed) {
        times::observe(values, facts.declared(Side::Target), clues);
    }
}

/// Notes the other changed columns whose source's value the target holds at `place`.
fn find_origins(place: usize, pairs: &[(usize, Sides<Row<'_>>)], clues: &mut Clues) {
    let Some(&(column, own)) = pairs.get(place) else { return };
    let near = pairs.iter().take(place + NEIGHBOURS + 1).skip(place.saturating_sub(NEIGHBOURS));
    let origins = near.filter(|(other, pair)| *other != column && pair.source == own.target);
    for &(other, pair) in origins.take(MOST_ORIGINS) {
        let bits = variety_bits(only_value(own.target));
        if pair.target == own.source {
            clues.weigh(Change::Swapped(other), false, bits + variety_bits(only_value(own.source)), 0);
        }
        clues.weigh(Change::MovedFrom(other), false, bits, 0);
    }
}

/// About how many bits it takes to tell the value from others like it.
fn variety_bits(value: Value<'_>) -> u32 {
    match value {
        Value::Null | Value::Bool(_) => 0,
        Value::Number(number) => {
            number.as_scaled().map_or(16, |(units, _)| width(units.unsigned_abs().into()))
        }
        Value::Text(bytes) | Value::Bytes(bytes) | Value::Json(bytes) => 3 * bytes.len().min(6) as u32,
        Value::Date(_) => 8,
        _ => 16,
    }
}
