//! `LOCAL_SCHEME`, which gives a row the same hash whether it is read whole or a column at a time.
//!
//! Each value is hashed alone with XXH3, under a seed of its own for the salt, its column's place in the `Hashing`
//! and its kind. The row's hash is XXH3 of the sum of those. Without that last step, two rows could swap a value and
//! leave their block's sum as it was.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::number::Repr;
use crate::{Array, Batch, Date, Interval, Number, Row, Time, Value};

/// Hashes the values of one column.
#[derive(Clone)]
pub struct ValueHasher {
    /// One for each kind of value, so that no text hashes as a number or as NULL does.
    seeds: [u64; 16],
}

const BOOL: usize = 1;
const NUMBER: usize = 2;
const TIMESTAMP: usize = 7;
const INSTANT: usize = 8;
const TEXT: usize = 12;

impl ValueHasher {
    /// If it `respells`, a boolean hashes as 0 or 1 does, and an instant as the timestamp with its digits.
    fn new(salt: u64, place: usize, respells: bool) -> ValueHasher {
        let mut seeds = std::array::from_fn(|kind| pair(place as u64, kind as u64, salt));
        if respells {
            (seeds[BOOL], seeds[INSTANT]) = (seeds[NUMBER], seeds[TIMESTAMP]);
        }
        ValueHasher { seeds }
    }

    // Always inlined, so that a loop over one kind of value pays for no dispatch.
    #[inline(always)]
    pub fn hash(&self, value: Value<'_>) -> u64 {
        let seeds = &self.seeds;
        match value {
            Value::Null => pair(0, 0, seeds[0]),
            Value::Bool(value) => pair(value.into(), 0, seeds[BOOL]),
            Value::Number(Number(Repr::Small { units, scale })) => {
                pair(units.cast_unsigned(), scale.into(), seeds[NUMBER])
            }
            Value::Float32(float) => pair(float.to_bits().into(), 0, seeds[3]),
            Value::Float64(float) => pair(float.to_bits(), 0, seeds[4]),
            Value::Date(date) => pair(packed(date), 0, seeds[5]),
            Value::Time(Time(nanos)) => pair(nanos.cast_unsigned(), 0, seeds[6]),
            Value::Timestamp(at) => pair(packed(at.date), at.nanos.cast_unsigned(), seeds[TIMESTAMP]),
            Value::Instant(at) => pair(packed(at.date), at.nanos.cast_unsigned(), seeds[INSTANT]),
            Value::Interval(Interval { months, days, micros }) => {
                let calendar = u64::from(months.cast_unsigned()) << 32 | u64::from(days.cast_unsigned());
                pair(calendar, micros.cast_unsigned(), seeds[9])
            }
            Value::Uuid(bytes) => xxh3_64_with_seed(&bytes, seeds[10]),
            Value::Number(Number(Repr::Big(digits))) => of_any_length(digits.as_bytes(), seeds[11]),
            Value::Text(text) => of_any_length(text, seeds[TEXT]),
            Value::Bytes(bytes) => of_any_length(bytes, seeds[13]),
            Value::Json(text) => of_any_length(text, seeds[14]),
            Value::Array(Array { lower_bound, elements }) => {
                let elements = of_any_length(elements.as_bytes(), seeds[15]);
                pair(elements, lower_bound.cast_unsigned().into(), seeds[15])
            }
        }
    }

    /// As `hash`, for a loop over nothing but text, which can afford a copy of the code for short values.
    #[inline(always)]
    pub fn hash_text(&self, text: &[u8]) -> u64 {
        let seed = self.seeds[TEXT];
        if text.len() <= 16 { xxh3_64_with_seed(text, seed) } else { of_any_length(text, seed) }
    }
}

#[inline(always)]
fn pair(low: u64, high: u64, seed: u64) -> u64 {
    xxh3_64_with_seed(&(u128::from(high) << 64 | u128::from(low)).to_le_bytes(), seed)
}

// XXH3 has a branch for each range of lengths, which is too much to copy into every loop.
#[inline(never)]
fn of_any_length(bytes: &[u8], seed: u64) -> u64 {
    xxh3_64_with_seed(bytes, seed)
}

#[inline(always)]
fn packed(Date { year, month, day }: Date) -> u64 {
    u64::from(year.cast_unsigned()) << 16 | u64::from(month) << 8 | u64::from(day)
}

/// Hashes some of the values in each row of a scan. To do so by column, add to `start` the hash of each value under
/// each of its `columns`' hashers, with wrapping, and `finish` the sum.
#[derive(Clone)]
pub struct RowHasher {
    salt: u64,
    start: u64,
    columns: Vec<Vec<ValueHasher>>,
}

impl RowHasher {
    /// For each column of a `Hashing`, `inputs` has its position in the rows, and whether its booleans and instants
    /// hash as numbers and timestamps.
    pub fn new(salt: u64, inputs: &[(usize, bool)]) -> RowHasher {
        let width = inputs.iter().map(|(position, _)| position + 1).max().unwrap_or(0);
        let mut columns = vec![Vec::new(); width];
        for (place, &(position, respells)) in inputs.iter().enumerate() {
            columns[position].push(ValueHasher::new(salt, place, respells));
        }
        RowHasher { salt, start: 0, columns }
    }

    /// For rows that leave out the positions at which `constants` has a value. It gives the whole rows' hashes.
    pub fn without(&self, constants: &[Option<Value<'_>>]) -> RowHasher {
        let mut rest = RowHasher { columns: Vec::new(), ..*self };
        for (position, hashers) in self.columns.iter().enumerate() {
            match constants.get(position) {
                Some(&Some(value)) => rest.start = self.add(rest.start, position, value),
                _ => rest.columns.push(hashers.clone()),
            }
        }
        rest
    }

    #[inline]
    pub fn start(&self) -> u64 {
        self.start
    }

    /// None for a column that is not hashed, and several for one that is hashed more than once.
    #[inline]
    pub fn of_column(&self, position: usize) -> &[ValueHasher] {
        self.columns.get(position).map_or(&[], Vec::as_slice)
    }

    #[inline(always)]
    pub fn add(&self, sum: u64, position: usize, value: Value<'_>) -> u64 {
        match self.of_column(position) {
            [] => sum,
            [only] => sum.wrapping_add(only.hash(value)),
            several => add_each(several, sum, value),
        }
    }

    #[inline]
    pub fn finish(&self, sum: u64) -> u64 {
        pair(sum, u64::MAX, self.salt)
    }

    /// The positions from this one on are not hashed.
    #[inline]
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn hash(&self, row: Row<'_>) -> u64 {
        let mut sum = self.start;
        for (hashers, cell) in self.columns.iter().zip(row.cells()) {
            sum = match hashers.as_slice() {
                [] => sum,
                [only] => sum.wrapping_add(only.hash(cell.value())),
                several => add_each(several, sum, cell.value()),
            };
        }
        self.finish(sum)
    }
}

// Kept apart, since in a loop over hashers the compiler first prepares the value as every kind that it might be.
#[cold]
fn add_each(hashers: &[ValueHasher], sum: u64, value: Value<'_>) -> u64 {
    hashers.iter().fold(sum, |sum, hasher| sum.wrapping_add(hasher.hash(value)))
}

/// What a digest needs of each row: the hash that is summed, and the one that chooses its block.
#[derive(Clone)]
pub struct Hashers {
    pub row: RowHasher,
    pub key: RowHasher,
}

/// The hashes of some rows, under `Hashers`. Both lists have one for each row, in the same order.
#[derive(Default)]
pub struct Hashes {
    pub rows: Vec<u64>,
    pub keys: Vec<u64>,
    /// For a scan that has to build the rows first.
    pub(crate) batch: Batch,
}

impl Hashes {
    pub fn clear(&mut self) {
        self.rows.clear();
        self.keys.clear();
        self.batch.clear();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::RowBuf;

    fn hash(hasher: &RowHasher, values: &[Value<'_>]) -> u64 {
        hasher.hash(RowBuf::from_iter(values.iter().copied()).as_row())
    }

    #[test]
    fn no_two_rows_of_values_that_look_alike_share_a_hash() {
        let (zero, none) = (Date::ZERO.midnight(), Row::default());
        let values = [
            Value::Null,
            Value::Bool(false),
            Value::integer(0),
            Value::integer(1),
            Value::Number(Number::scaled(1, 1).unwrap()),
            Value::Float32(0.0),
            Value::Float64(0.0),
            Value::Date(Date::ZERO),
            Value::Time(Time(0)),
            Value::Timestamp(zero),
            Value::Instant(zero),
            Value::Interval(Interval::default()),
            Value::Interval(Interval { months: -1, ..Interval::default() }),
            Value::Interval(Interval { days: -1, ..Interval::default() }),
            Value::Uuid([0; 16]),
            Value::Text(&[0; 16]),
            Value::Text(b""),
            Value::Bytes(b""),
            Value::Json(b""),
            Value::Array(Array { lower_bound: 0, elements: none }),
            Value::Array(Array { lower_bound: 1, elements: none }),
        ];
        let hasher = &RowHasher::new(7, &[(0, false), (1, false)]);
        let pairs = values.iter().flat_map(|&one| values.map(|other| hash(hasher, &[one, other])));
        assert_eq!(pairs.collect::<HashSet<_>>().len(), values.len().pow(2));
    }

    #[test]
    fn any_way_to_deal_the_same_values_among_rows_has_a_sum_of_its_own() {
        for salt in [0, 1, u64::MAX] {
            let hasher = RowHasher::new(salt, &[(0, false), (1, false)]);
            let row = |key, value| hash(&hasher, &[Value::integer(key), Value::integer(value)]);
            // Each of six rows takes one of six values.
            let sum = |way: i64| {
                (0..6).map(|key| row(key, way / 6i64.pow(key as u32) % 6)).fold(0, u64::wrapping_add)
            };
            assert_eq!((0..6i64.pow(5)).map(sum).collect::<HashSet<_>>().len(), 6usize.pow(5));
        }
    }

    #[test]
    fn a_hash_depends_on_the_hashing_and_not_on_where_a_scan_has_the_values() {
        let [one, text, unhashed] = [Value::integer(1), Value::text("a"), Value::Null];
        let expected = hash(&RowHasher::new(7, &[(0, false), (1, false)]), &[one, text]);
        let moved = RowHasher::new(7, &[(2, true), (0, false)]);
        assert_eq!(hash(&moved, &[text, unhashed, Value::Bool(true)]), expected);
        assert_eq!(hash(&moved.without(&[Some(text), None, None]), &[unhashed, one]), expected);
        assert_eq!(
            hash(&RowHasher::new(7, &[(0, false), (0, false)]), &[one]),
            hash(&RowHasher::new(7, &[(0, false), (1, false)]), &[one, one])
        );
        assert_ne!(hash(&RowHasher::new(8, &[(0, false), (1, false)]), &[one, text]), expected);
    }
}
