//! The one exact model that every engine's values convert to and from.

use std::fmt::{self, Write};

use crate::{Date, DateTime, Interval, Number, Row, Time};

/// One value, borrowed from a row. Nothing is lost on the way in: it can be written back exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// An integer or a decimal. A decimal's NaN and infinities are `Float64`.
    Number(Number<'a>),
    Float32(f32),
    Float64(f64),
    /// UTF-8 without CHAR padding, unless the database holds bytes that are not. Also enum labels, bit
    /// strings as `0` and `1`, and every type that has no variant of its own.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Date(Date),
    Time(Time),
    /// Without a zone.
    Timestamp(DateTime),
    /// In UTC.
    Instant(DateTime),
    Interval(Interval),
    Uuid([u8; 16]),
    /// The document's text, as the database gives it.
    Json(&'a [u8]),
    Array(Array<'a>),
}

/// One dimension of an array. Further dimensions are arrays among its elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Array<'a> {
    /// The index of the first element: 1 unless the database says otherwise, and 1 if there is none.
    pub lower_bound: i32,
    pub elements: Row<'a>,
}

impl<'a> Value<'a> {
    #[inline]
    pub const fn integer(value: i64) -> Self {
        Value::Number(Number::integer(value))
    }

    #[inline]
    pub const fn text(text: &'a str) -> Self {
        Value::Text(text.as_bytes())
    }

    #[inline]
    pub fn as_i128(self) -> Option<i128> {
        match self {
            Value::Number(number) => number.as_i128(),
            _ => None,
        }
    }

    /// A timestamp, an instant, or the midnight that starts a date.
    #[inline]
    pub fn as_date_time(self) -> Option<DateTime> {
        match self {
            Value::Date(date) => Some(date.midnight()),
            Value::Timestamp(moment) | Value::Instant(moment) => Some(moment),
            _ => None,
        }
    }

    #[inline]
    pub fn is_null(self) -> bool {
        matches!(self, Value::Null)
    }
}

/// The form that output records use. Text that is not UTF-8 is written as bytes are.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Value::Null => f.write_str("NULL"),
            Value::Bool(value) => value.fmt(f),
            Value::Number(number) => number.fmt(f),
            Value::Float32(float) if float.is_finite() => float.fmt(f),
            Value::Float32(float) => Value::Float64(float.into()).fmt(f),
            Value::Float64(f64::INFINITY) => f.write_str("Infinity"),
            Value::Float64(f64::NEG_INFINITY) => f.write_str("-Infinity"),
            Value::Float64(float) => float.fmt(f),
            Value::Text(bytes) | Value::Json(bytes) => match str::from_utf8(bytes) {
                Ok(text) => f.write_str(text),
                Err(_) => Value::Bytes(bytes).fmt(f),
            },
            Value::Bytes(bytes) => f.write_str("0x").and_then(|()| write_hex(f, bytes)),
            Value::Date(date) => date.fmt(f),
            Value::Time(time) => time.fmt(f),
            Value::Instant(moment) if !moment.date.is_infinite() => write!(f, "{moment}Z"),
            Value::Timestamp(moment) | Value::Instant(moment) => moment.fmt(f),
            Value::Interval(interval) => interval.fmt(f),
            Value::Uuid(bytes) => [0..4, 4..6, 6..8, 8..10, 10..16].into_iter().try_for_each(|group| {
                f.write_str(if group.start == 0 { "" } else { "-" })?;
                write_hex(f, &bytes[group])
            }),
            Value::Array(array) => array.fmt(f),
        }
    }
}

fn write_hex(f: &mut fmt::Formatter<'_>, bytes: &[u8]) -> fmt::Result {
    bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
}

impl<'a> Array<'a> {
    /// This dimension, then the first array within it, and so on.
    pub fn dimensions(self) -> impl Iterator<Item = Array<'a>> {
        std::iter::successors(Some(self), |outer| match outer.elements.values().next() {
            Some(Value::Array(inner)) => Some(inner),
            _ => None,
        })
    }

    /// `[0:2]=`, or nothing if every dimension starts at 1.
    pub fn bounds(self) -> String {
        if self.dimensions().all(|dimension| dimension.lower_bound == 1) {
            return String::new();
        }
        let range = |Array { lower_bound, elements }| {
            format!("[{lower_bound}:{}]", i64::from(lower_bound) + elements.cells().count() as i64 - 1)
        };
        self.dimensions().map(range).collect::<String>() + "="
    }

    fn write_elements(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('{')?;
        for (at, element) in self.elements.values().enumerate() {
            f.write_str(if at == 0 { "" } else { "," })?;
            match element {
                Value::Null => f.write_str("NULL")?,
                Value::Array(inner) => inner.write_elements(f)?,
                other => write_element(f, &other.to_string())?,
            }
        }
        f.write_char('}')
    }
}

fn write_element(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let special = |c: char| c.is_ascii_whitespace() || "{},\"\\".contains(c);
    if text.is_empty() || text.eq_ignore_ascii_case("null") || text.contains(special) {
        write!(f, "\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
    } else {
        f.write_str(text)
    }
}

/// `{1,NULL,"a b"}`, after its `bounds`.
impl fmt::Display for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.bounds())?;
        self.write_elements(f)
    }
}

/// `text` without the spaces that end it, as those that pad a CHAR.
#[inline(always)]
pub fn unpadded(mut text: &[u8]) -> &[u8] {
    while let Some((rest, last)) = text.split_last_chunk() {
        // Counting a word's spaces at once spares a loop whose length cannot be predicted.
        match u64::from_be_bytes(*last) ^ u64::from_be_bytes([b' '; 8]) {
            0 => text = rest,
            others => return &text[..text.len() - others.trailing_zeros() as usize / 8],
        }
    }
    while let [rest @ .., b' '] = text {
        text = rest;
    }
    text
}
