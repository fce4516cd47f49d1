//! What is kept of one changed row: its key, and the clues in each changed value. Long values do not make it longer.

use std::borrow::Cow;
use std::io;

use rowproof_model::{Difference, Row, Side, Sides, Value};
use serde::{Deserialize, Serialize};

use super::change::{Change, Clues, width};
use super::column::{ColumnFacts, Columns, Rules};
use super::{numbers, sample, stand_ins, text, times, zones};

/// A value is looked for in so many of the changed columns on either side of its own, and in at most so many is it noted.
const NEIGHBOURS: usize = 32;
const MOST_ORIGINS: usize = 4;

#[derive(Serialize, Deserialize)]
pub(super) struct Record<'a> {
    /// As `Difference::order`.
    #[serde(with = "serde_bytes")]
    pub order: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub key: &'a [u8],
    /// How far the target's clock column is behind, if it differs: in nanoseconds, or in versions.
    pub lag: Option<i128>,
    /// Whether another column has changed with the clock, in a way that an update could have changed it.
    pub is_edited: bool,
    #[serde(borrow)]
    pub cells: Vec<Cell<'a>>,
}

/// One changed column of a row.
#[derive(Serialize, Deserialize)]
pub(super) struct Cell<'a> {
    pub column: usize,
    /// Each is a row of one value.
    #[serde(borrow, with = "serde_bytes")]
    pub source: Cow<'a, [u8]>,
    #[serde(borrow, with = "serde_bytes")]
    pub target: Cow<'a, [u8]>,
    /// If not, they are excerpts.
    pub is_whole: bool,
    pub clues: Clues,
}

impl<'a> Record<'a> {
    pub(super) fn of(difference: &'a Difference, columns: &Columns) -> Self {
        let rows =
            difference.rows.as_ref().map(|row| row.as_ref().map(|row| row.as_row()).unwrap_or_default());
        let (mut rest, mut passed) = (rows, 0);
        let mut pairs: Vec<(usize, Sides<Row<'a>>)> = Vec::with_capacity(difference.columns.len());
        for &at in &difference.columns {
            // The columns ascend, so the rows are walked once.
            let Some(skipped) = at.checked_sub(passed) else { break };
            let parts = rest.map(|row| row.split_at(skipped).1.split_at(1));
            if parts.any(|(value, _)| value.as_bytes().is_empty()) {
                break;
            }
            (rest, passed) = (parts.map(|(_, rest)| rest), at + 1);
            pairs.push((at, parts.map(|(value, _)| value)));
        }
        let key = rows.source.split_at(difference.subject.key_len).0.as_bytes();
        let cells = Vec::with_capacity(pairs.len());
        let mut record = Record { order: &difference.order, key, lag: None, is_edited: false, cells };
        for (place, &(column, pair)) in pairs.iter().enumerate() {
            let Some(facts) = columns.facts(column) else { continue };
            let values = pair.map(only_value);
            let mut clues = observe(values, facts, columns.rules(column));
            stand_ins::observe(values, pair.target, &mut clues);
            find_origins(place, &pairs, &mut clues);
            if facts.is_clock {
                record.lag = times::lag(values).or_else(|| numbers::lag(values));
            }
            let excerpts = sample::excerpts(pair);
            let is_whole = excerpts.is_none();
            let Sides { source, target } = match excerpts {
                Some(excerpts) => excerpts.map(|excerpt| Cow::Owned(excerpt.as_row().as_bytes().to_vec())),
                None => pair.map(|value| Cow::Borrowed(value.as_bytes())),
            };
            record.cells.push(Cell { column, source, target, is_whole, clues });
        }
        if let Some(lag) = record.lag {
            let is_clock = |cell: &Cell<'_>| columns.facts(cell.column).is_some_and(|facts| facts.is_clock);
            record.is_edited = record.cells.iter().any(|cell| !is_clock(cell) && cell.may_be_edit(lag));
        }
        record
    }

    /// If it cannot be packed, `from_bytes` fails.
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let _ = postcard::to_io(self, out);
    }

    pub(super) fn from_bytes(bytes: &'a [u8]) -> io::Result<Self> {
        postcard::from_bytes(bytes).map_err(io::Error::other)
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

fn observe(values: Sides<Value<'_>>, facts: &ColumnFacts, rules: Option<&Rules>) -> Clues {
    let mut clues = Clues::default();
    let trimmed =
        Sides::from_fn(|side| rules.map_or(values[side], |rules| rules.given.trim(side, values[side])));
    match (trimmed.source, trimmed.target) {
        (Value::Null, _) | (_, Value::Null) => return clues,
        (Value::Bytes(source), Value::Bytes(target)) => {
            text::observe_bytes(Sides { source, target }, &mut clues)
        }
        (Value::Text(source) | Value::Json(source), Value::Text(target) | Value::Json(target)) => {
            let is_text = trimmed.all(|value| matches!(value, Value::Text(_)));
            text::observe(Sides { source, target }, is_text, facts, &mut clues);
            numbers::observe(trimmed, facts, &mut clues);
        }
        _ if rules.is_some_and(|rules| rules.rounding.accepts_shown(values)) => clues.plain(Change::Narrowed),
        _ => numbers::observe(values, facts, &mut clues),
    }
    if !clues.has(Change::Narrowed) {
        times::observe(values, facts.declared(Side::Target), &mut clues);
    }
    clues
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
