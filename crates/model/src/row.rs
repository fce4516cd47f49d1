//! Rows as packed bytes. Equal bytes are equal values whichever engine they came from, so that most rows
//! are cleared by one `memcmp`. Undo journals store these bytes, so a tag never changes its meaning.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::number::Repr;
use crate::{Array, Date, DateTime, Interval, Number, Time, Value};

// A cell is a tag and a payload. Up to UUID the tag fixes the payload's size; from BIG_NUMBER on, a length
// comes first: one byte below LONG, else LONG and eight bytes.
const NULL: u8 = 0;
const BOOL: u8 = 1;
const NUMBER: u8 = 2;
const FLOAT32: u8 = 3;
const FLOAT64: u8 = 4;
const DATE: u8 = 5;
const TIME: u8 = 6;
const TIMESTAMP: u8 = 7;
const INSTANT: u8 = 8;
const INTERVAL: u8 = 9;
const UUID: u8 = 10;
const BIG_NUMBER: u8 = 11;
const TEXT: u8 = 12;
const BYTES: u8 = 13;
const JSON: u8 = 14;
const ARRAY: u8 = 15;
const FIXED_SIZES: [usize; 11] = [0, 1, 9, 4, 8, 6, 8, 14, 14, 16, 16];
const LONG: u8 = u8::MAX;
/// Arrays are compared and shown by recursion.
const DEEPEST_ARRAY: u32 = 128;

/// A borrowed sequence of values.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Row<'a>(&'a [u8]);

/// One packed value. Cells that are equal hold equal values; others may too (0 and -0).
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cell<'a> {
    tag: u8,
    payload: &'a [u8],
}

impl<'a> Row<'a> {
    /// `bytes` came from `as_bytes`. Any others read as a shorter row, and never panic.
    #[inline]
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Row(bytes)
    }

    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The first cell, and the rest of the row.
    #[inline]
    pub fn split_first(self) -> Option<(Cell<'a>, Row<'a>)> {
        let (&tag, rest) = self.0.split_first()?;
        let (size, rest) = match FIXED_SIZES.get(usize::from(tag)) {
            Some(&size) => (size, rest),
            None => match rest.split_first()? {
                (&LONG, mut rest) => (usize::try_from(u64::from_le_bytes(take(&mut rest)?)).ok()?, rest),
                (&size, rest) => (size.into(), rest),
            },
        };
        let (payload, rest) = rest.split_at_checked(size)?;
        Some((Cell { tag, payload }, Row(rest)))
    }

    #[inline]
    pub fn cells(mut self) -> impl Iterator<Item = Cell<'a>> {
        std::iter::from_fn(move || {
            let (cell, rest) = self.split_first()?;
            self = rest;
            Some(cell)
        })
    }

    #[inline]
    pub fn values(self) -> impl Iterator<Item = Value<'a>> {
        self.cells().map(Cell::value)
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<Value<'a>> {
        self.cells().nth(index).map(Cell::value)
    }

    /// The first `count` values, and the rest.
    #[inline]
    pub fn split_at(self, count: usize) -> (Row<'a>, Row<'a>) {
        let rest = (0..count).fold(self, |row, _| row.split_first().map_or(Row(&[]), |(_, rest)| rest));
        (Row(&self.0[..self.0.len() - rest.0.len()]), rest)
    }

    /// Each value, as a row of its own.
    #[inline]
    pub fn split_each(mut self) -> impl Iterator<Item = Row<'a>> {
        std::iter::from_fn(move || {
            let value;
            (value, self) = self.split_at(1);
            (!value.0.is_empty()).then_some(value)
        })
    }

    pub fn to_buf(self) -> RowBuf {
        RowBuf(self.0.to_vec())
    }

    fn nests_within(self, depth: u32) -> bool {
        self.cells().filter(|cell| cell.tag == ARRAY).all(|cell| match cell.value() {
            Value::Array(array) => depth > 0 && array.elements.nests_within(depth - 1),
            _ => true,
        })
    }
}

impl<'a> Cell<'a> {
    /// Whether it is NULL, an exact number, a date, text or bytes. Two such cells are the same value only if they are equal.
    #[inline]
    pub fn is_canonical(self) -> bool {
        matches!(self.tag, NULL | NUMBER | BIG_NUMBER | DATE | TEXT | BYTES)
    }

    #[inline]
    pub fn value(self) -> Value<'a> {
        self.decode().unwrap_or(Value::Bytes(self.payload))
    }

    #[inline]
    fn decode(self) -> Option<Value<'a>> {
        let rest = &mut { self.payload };
        Some(match self.tag {
            NULL => Value::Null,
            BOOL => Value::Bool(take(rest)? != [0]),
            NUMBER => {
                let (units, [scale]) = (i64::from_le_bytes(take(rest)?), take(rest)?);
                Value::Number(Number::scaled(units, scale.into())?)
            }
            FLOAT32 => Value::Float32(f32::from_le_bytes(take(rest)?)),
            FLOAT64 => Value::Float64(f64::from_le_bytes(take(rest)?)),
            DATE => Value::Date(take_date(rest)?),
            TIME => Value::Time(Time(i64::from_le_bytes(take(rest)?))),
            TIMESTAMP | INSTANT => {
                let moment = DateTime { date: take_date(rest)?, nanos: i64::from_le_bytes(take(rest)?) };
                if self.tag == INSTANT { Value::Instant(moment) } else { Value::Timestamp(moment) }
            }
            INTERVAL => Value::Interval(Interval {
                months: i32::from_le_bytes(take(rest)?),
                days: i32::from_le_bytes(take(rest)?),
                micros: i64::from_le_bytes(take(rest)?),
            }),
            UUID => Value::Uuid(take(rest)?),
            BIG_NUMBER => Value::Number(Number::big(str::from_utf8(rest).ok()?)?),
            TEXT => Value::Text(rest),
            BYTES => Value::Bytes(rest),
            JSON => Value::Json(rest),
            ARRAY => {
                Value::Array(Array { lower_bound: i32::from_le_bytes(take(rest)?), elements: Row(rest) })
            }
            _ => return None,
        })
    }
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}

#[inline]
fn take_date(bytes: &mut &[u8]) -> Option<Date> {
    let (year, [month, day]) = (i32::from_le_bytes(take(bytes)?), take(bytes)?);
    Some(Date { year, month, day })
}

/// An owned, growable sequence of values.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Debug)]
#[debug("{:?}", self.as_row())]
pub struct RowBuf(pub(crate) Vec<u8>);

impl RowBuf {
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn as_row(&self) -> Row<'_> {
        Row(&self.0)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    // Always inlined, so that a decoder that knows the variant pays for no dispatch.
    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) {
        match value {
            Value::Null => self.0.push(NULL),
            Value::Bool(value) => self.0.extend_from_slice(&[BOOL, value.into()]),
            Value::Number(Number(Repr::Small { units, scale })) => {
                let [a, b, c, d, e, f, g, h] = units.to_le_bytes();
                self.0.extend_from_slice(&[NUMBER, a, b, c, d, e, f, g, h, scale]);
            }
            Value::Number(Number(Repr::Big(digits))) => self.push_sized(BIG_NUMBER, digits.as_bytes()),
            Value::Float32(float) => self.push_fixed(FLOAT32, &float.to_le_bytes()),
            Value::Float64(float) => self.push_fixed(FLOAT64, &float.to_le_bytes()),
            Value::Text(text) => self.push_sized(TEXT, text),
            Value::Bytes(bytes) => self.push_sized(BYTES, bytes),
            Value::Date(date) => self.push_date(DATE, date),
            Value::Time(Time(nanos)) => self.push_fixed(TIME, &nanos.to_le_bytes()),
            Value::Timestamp(moment) => self.push_moment(TIMESTAMP, moment),
            Value::Instant(moment) => self.push_moment(INSTANT, moment),
            Value::Interval(Interval { months, days, micros }) => {
                self.push_fixed(INTERVAL, &months.to_le_bytes());
                self.0.extend_from_slice(&days.to_le_bytes());
                self.0.extend_from_slice(&micros.to_le_bytes());
            }
            Value::Uuid(bytes) => self.push_fixed(UUID, &bytes),
            Value::Json(text) => self.push_sized(JSON, text),
            Value::Array(Array { lower_bound, elements }) => {
                self.push_array(lower_bound, |array| array.push_row(elements));
            }
        }
    }

    /// Appends every value of `row`.
    #[inline]
    pub fn push_row(&mut self, row: Row<'_>) {
        self.0.extend_from_slice(row.0);
    }

    /// Appends the number `units / 10^scale`.
    #[inline(always)]
    pub fn push_decimal(&mut self, units: i128, scale: u16) {
        match i64::try_from(units).ok().and_then(|units| Number::scaled(units, scale.into())) {
            Some(number) => self.push(Value::Number(number)),
            None => self.push_big_decimal(units, scale),
        }
    }

    #[cold]
    fn push_big_decimal(&mut self, units: i128, scale: u16) {
        let parsed = self.push_number(format!("{units}e-{scale}").as_bytes());
        debug_assert!(parsed);
    }

    /// Appends the number that `text` spells, as `Number::parse` reads it. Returns whether it spells one.
    #[inline]
    #[must_use]
    pub fn push_number(&mut self, text: &[u8]) -> bool {
        Number::parse(text, &mut String::new()).map(|number| self.push(Value::Number(number))).is_some()
    }

    /// Appends an array of whatever `elements` pushes.
    pub fn push_array<T>(&mut self, lower_bound: i32, elements: impl FnOnce(&mut RowBuf) -> T) -> T {
        self.0.extend_from_slice(&[ARRAY, LONG, 0, 0, 0, 0, 0, 0, 0, 0]);
        let start = self.0.len();
        self.0.extend_from_slice(&lower_bound.to_le_bytes());
        let result = elements(self);
        let size = (self.0.len() - start) as u64;
        self.0[start - 8..start].copy_from_slice(&size.to_le_bytes());
        result
    }

    #[inline(always)]
    fn push_fixed(&mut self, tag: u8, payload: &[u8]) {
        self.0.push(tag);
        self.0.extend_from_slice(payload);
    }

    #[inline(always)]
    fn push_sized(&mut self, tag: u8, payload: &[u8]) {
        match u8::try_from(payload.len()) {
            Ok(size) if size < LONG => self.0.extend_from_slice(&[tag, size]),
            _ => {
                self.0.extend_from_slice(&[tag, LONG]);
                self.0.extend_from_slice(&(payload.len() as u64).to_le_bytes());
            }
        }
        self.0.extend_from_slice(payload);
    }

    #[inline(always)]
    fn push_date(&mut self, tag: u8, date: Date) {
        let [a, b, c, d] = date.year.to_le_bytes();
        self.0.extend_from_slice(&[tag, a, b, c, d, date.month, date.day]);
    }

    #[inline(always)]
    fn push_moment(&mut self, tag: u8, moment: DateTime) {
        self.push_date(tag, moment.date);
        self.0.extend_from_slice(&moment.nanos.to_le_bytes());
    }
}

impl<'a> FromIterator<Value<'a>> for RowBuf {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let mut row = RowBuf::new();
        values.into_iter().for_each(|value| row.push(value));
        row
    }
}

impl Serialize for RowBuf {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for RowBuf {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let row = deserializer.deserialize_bytes(RowVisitor)?;
        let too_deep = || de::Error::custom("an array is nested too deeply");
        row.as_row().nests_within(DEEPEST_ARRAY).then_some(row).ok_or_else(too_deep)
    }
}

struct RowVisitor;

impl<'de> de::Visitor<'de> for RowVisitor {
    type Value = RowBuf;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row's bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<RowBuf, E> {
        Ok(RowBuf(bytes.to_vec()))
    }

    /// JSON holds bytes as a list of numbers.
    fn visit_seq<A: de::SeqAccess<'de>>(self, mut bytes: A) -> Result<RowBuf, A::Error> {
        std::iter::from_fn(|| bytes.next_element::<u8>().transpose()).collect::<Result<_, _>>().map(RowBuf)
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values().map(|value| value.to_string())).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_value_comes_back_as_it_went_in() {
        let (long, mut spare) = ([b'x'; 255], String::new());
        let moment = DateTime { date: Date { year: -44, month: 3, day: 15 }, nanos: 1 };
        let elements = RowBuf::from_iter([Value::Null, Value::text("a b")]);
        let values = [
            Value::Null,
            Value::Bool(true),
            Value::integer(i64::MIN),
            Value::Number(Number::parse(b"1e30", &mut spare).unwrap()),
            Value::Float32(0.1),
            Value::Float64(-1e300),
            Value::Text(&long),
            Value::Bytes(&long[1..]),
            Value::Date(Date::INFINITY),
            Value::Time(Time(-1)),
            Value::Timestamp(moment),
            Value::Instant(moment),
            Value::Interval(Interval { months: 1, days: 2, micros: 3 }),
            Value::Uuid([7; 16]),
            Value::Json(b"{}"),
            Value::Array(Array { lower_bound: 0, elements: elements.as_row() }),
        ];
        let row = RowBuf::from_iter(values);
        assert_eq!(row.as_row().values().collect::<Vec<_>>(), values);
        assert_eq!(values[15].to_string(), r#"[0:1]={NULL,"a b"}"#);
    }

    #[test]
    fn a_number_that_we_would_not_have_packed_is_no_number() {
        let mut row = RowBuf::new();
        row.push(Value::Number(Number(Repr::Small { units: 1, scale: 200 })));
        let large = "1".repeat(30);
        for text in ["", "-", "0 OR 1=1", "1.5", "-0", &format!("0{large}"), &format!("{large}.50")] {
            row.push(Value::Number(Number(Repr::Big(text))));
        }
        assert!(row.as_row().values().all(|value| matches!(value, Value::Bytes(_))), "{row:?}");
    }

    #[test]
    fn a_stored_row_that_is_nested_without_end_is_refused() {
        use serde::de::value::{BorrowedBytesDeserializer, Error};
        let is_read = |depth| {
            let nest = |inner: RowBuf, _| {
                RowBuf::from_iter([Value::Array(Array { lower_bound: 1, elements: inner.as_row() })])
            };
            let row = (0..depth).fold(RowBuf::new(), nest);
            RowBuf::deserialize(BorrowedBytesDeserializer::<Error>::new(&row.0)).is_ok()
        };
        assert!(is_read(DEEPEST_ARRAY) && !is_read(DEEPEST_ARRAY + 1));
    }

    #[test]
    fn equal_numbers_are_equal_bytes() {
        let (mut scaled, mut spelled) = (RowBuf::new(), RowBuf::new());
        scaled.push_decimal(5 * 10i128.pow(30), 31);
        assert!(spelled.push_number(b"0.50"));
        assert_eq!(scaled, spelled);
    }
}
