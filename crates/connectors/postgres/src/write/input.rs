//! Values as the text that a type's input function reads. Whatever the server would cut or round is refused.

use std::fmt;
use std::io::Write;

use rowproof_model::{Array, Column, Date, DateTime, Interval, NANOS_PER_DAY, Number, Time, Type, Value};
use rowproof_sql::hex;

use super::facts::{Facts, Traits};
use crate::literal;
use crate::types::{Base, Native};

const ONE_BYTE_CHAR: [u32; 2] = [18, 1002];
const NAME: [u32; 2] = [19, 1003];
const FIXED_BITS: [u32; 2] = [1560, 1561];
const TIME_WITH_ZONE: [u32; 2] = [1266, 1270];
pub const LONGEST_NAME: usize = 63;

/// The error is an objection, to follow the column's name.
type Spelled = Result<(), String>;

/// Spells the values of one column.
pub struct Input<'a> {
    facts: &'a Facts,
    pub column: &'a Column,
    pub native: Native,
    /// That of an array's elements.
    kind: &'a Type,
    delimiter: u8,
    is_latin1: bool,
}

impl<'a> Input<'a> {
    pub fn new(facts: &'a Facts, column: &'a Column) -> Self {
        let kind = if let Type::Array(element) = &column.kind { element } else { &column.kind };
        let (native, delimiter) = (Native::of(column), Traits::of(column).delimiter);
        Input { facts, column, native, kind, delimiter, is_latin1: facts.server.encoding == "LATIN1" }
    }

    /// Appends `value`, which is not NULL.
    #[inline]
    pub fn spell(&self, value: Value<'_>, out: &mut Vec<u8>) -> Spelled {
        match (self.native.array, value) {
            (_, Value::Bytes(stored)) if self.column.spelling.is_some() => {
                out.extend_from_slice(stored);
                Ok(())
            }
            (false, _) => self.scalar(value, out),
            (true, Value::Array(array)) => {
                out.extend(array.bounds().bytes());
                self.elements(array, out)
            }
            (true, _) => Err(self.cannot_hold(value)),
        }
    }

    fn elements(&self, array: Array<'_>, out: &mut Vec<u8>) -> Spelled {
        out.push(b'{');
        for (at, element) in array.elements.values().enumerate() {
            out.extend((at > 0).then_some(self.delimiter));
            match element {
                Value::Null => out.extend(b"NULL"),
                Value::Array(inner) => self.elements(inner, out)?,
                _ => {
                    out.push(b'"');
                    let start = out.len();
                    self.scalar(element, out)?;
                    escape(out, start, |byte| matches!(byte, b'"' | b'\\').then_some(byte));
                    out.push(b'"');
                }
            }
        }
        out.push(b'}');
        Ok(())
    }

    #[inline]
    fn scalar(&self, value: Value<'_>, out: &mut Vec<u8>) -> Spelled {
        let server = &self.facts.server;
        match (self.native.base, value) {
            (Base::Bool, Value::Bool(truth)) => out.extend(if truth { &b"true"[..] } else { b"false" }),
            (Base::Bool, _) if matches!(value.as_i128(), Some(0 | 1)) => {
                return self.scalar(Value::Bool(value.as_i128() == Some(1)), out);
            }
            (_, Value::Bool(truth)) => return self.scalar(Value::integer(truth.into()), out),
            (_, Value::Number(number)) if self.holds_number(number) => self.number(number, out),
            (Base::Numeric, Value::Float64(float)) if self.holds_special(float) => put(out, value),
            // These are the shortest digits that read back as the same bits.
            (Base::Float4, Value::Float32(float)) => put(out, format_args!("{float:?}")),
            (Base::Float8, Value::Float64(float)) => put(out, format_args!("{float:?}")),
            (Base::Float8, Value::Float32(float)) => put(out, format_args!("{:?}", f64::from(float))),
            (_, Value::Text(text) | Value::Json(text)) => return self.text(text, out),
            (Base::Bytea, Value::Bytes(bytes)) => put(out, format_args!("\\x{}", hex(bytes))),
            (Base::Date, Value::Date(date)) if is_common(date) => day(date, out),
            (Base::Date | Base::Timestamp | Base::Timestamptz, _) => {
                return self.moment(value, out).ok_or_else(|| self.cannot_hold(value));
            }
            (Base::Time, Value::Time(Time(nanos @ 0..=NANOS_PER_DAY))) if self.keeps(nanos) => {
                clock(nanos, out)
            }
            (Base::Interval, Value::Interval(span)) if holds_interval(self.native.described.1, span) => {
                put(out, literal::interval(server, span));
            }
            (Base::Uuid, Value::Uuid(_)) => put(out, value),
            _ => return Err(self.cannot_hold(value)),
        }
        Ok(())
    }

    #[cold]
    pub fn cannot_hold(&self, value: Value<'_>) -> String {
        let shown = value.to_string();
        let start: String = shown.chars().take(60).collect();
        let more = if start.len() < shown.len() { "..." } else { "" };
        format!("is of type {}, which cannot hold {start}{more}", self.column.declared)
    }

    fn holds_number(&self, number: Number<'_>) -> bool {
        match *self.kind {
            Type::Integer { min, max } => number.as_i128().is_some_and(|whole| (min..=max).contains(&whole)),
            Type::Decimal { limits: Some((_, scale)) } if self.native.base == Base::Money => {
                let units = |(units, own): (i64, u8)| {
                    units.checked_mul(10i64.checked_pow(u32::try_from(scale - i32::from(own)).ok()?)?)
                };
                number.as_scaled().and_then(units).is_some()
            }
            Type::Decimal { limits: Some((precision, scale)) } => match places(number) {
                Some((lowest, highest)) => {
                    -lowest <= scale.into() && highest < i64::from(precision) - i64::from(scale)
                }
                None => true,
            },
            Type::Decimal { limits: None } => {
                number.as_scaled().is_some() || literal::numeric(number).is_some()
            }
            _ => false,
        }
    }

    fn holds_special(&self, float: f64) -> bool {
        let is_unlimited = *self.kind == Type::Decimal { limits: None };
        float.is_nan() || float.is_infinite() && is_unlimited && self.facts.server.has_infinite_numerics()
    }

    fn number(&self, number: Number<'_>, out: &mut Vec<u8>) {
        let Some((units, scale)) = number.as_scaled() else { return put(out, number) };
        out.extend((units < 0).then_some(b'-'));
        let scale = usize::from(scale);
        digits(units.unsigned_abs(), scale + 1, out);
        if scale > 0 {
            let point = if self.native.base == Base::Money { self.facts.money_point } else { b'.' };
            out.insert(out.len() - scale, point);
        }
    }

    fn text(&self, mut text: &[u8], out: &mut Vec<u8>) -> Spelled {
        while let (Base::Padded, [rest @ .., b' ']) = (self.native.base, text) {
            text = rest;
        }
        let chars = self.count_chars(text)?;
        if let Type::Text { max_chars: Some(most), .. } = *self.kind
            && chars as u64 > most
        {
            return Err(format!("holds {most} characters, and the value has {chars}"));
        }
        if self.native.base == Base::Enum
            && self.facts.labels.get(&self.native.described.0).is_some_and(|labels| !labels.contains(text))
        {
            return Err(format!("has no label '{}'", Value::Text(text)));
        }
        if !self.holds_text(text) {
            return Err(self.cannot_hold(Value::Text(text)));
        }
        out.extend_from_slice(text);
        Ok(())
    }

    fn count_chars(&self, text: &[u8]) -> Result<usize, String> {
        if text.iter().fold(true, |plain, byte| plain & matches!(byte, 1..=127)) {
            return Ok(text.len());
        }
        match str::from_utf8(text) {
            _ if text.contains(&0) => Err("cannot hold a NUL character".to_owned()),
            _ if self.facts.server.stores_raw_text() => Ok(text.len()),
            Err(_) => Err("cannot hold text that is not valid UTF-8".to_owned()),
            Ok(text) => match text.chars().find(|&c| self.is_latin1 && c > '\u{ff}') {
                Some(lacking) => Err(format!("is in LATIN1, which has no '{lacking}'")),
                None => Ok(text.chars().count()),
            },
        }
    }

    fn holds_text(&self, text: &[u8]) -> bool {
        let (oid, modifier) = self.native.described;
        let limit = usize::try_from(modifier).ok();
        match self.native.base {
            Base::Textual if NAME.contains(&oid) => text.len() <= LONGEST_NAME,
            Base::Textual if ONE_BYTE_CHAR.contains(&oid) => {
                matches!(text, [] | [_] | [b'\\', b'0'..=b'3', b'0'..=b'7', b'0'..=b'7'])
            }
            Base::Bits => {
                let fits =
                    |limit| if FIXED_BITS.contains(&oid) { text.len() == limit } else { text.len() <= limit };
                text.iter().all(|bit| b"01".contains(bit)) && limit.is_none_or(fits)
            }
            Base::Other if TIME_WITH_ZONE.contains(&oid) => {
                let fraction = text.iter().skip_while(|byte| **byte != b'.').skip(1);
                let mut fraction = fraction.take_while(|byte| byte.is_ascii_digit()).skip(limit.unwrap_or(6));
                fraction.all(|digit| *digit == b'0')
            }
            Base::Text | Base::Padded | Base::Textual | Base::Json | Base::Jsonb => true,
            Base::Enum | Base::Inet | Base::Other => true,
            _ => false,
        }
    }

    fn moment(&self, value: Value<'_>, out: &mut Vec<u8>) -> Option<()> {
        let DateTime { date, nanos } = value.as_date_time()?;
        self.keeps(nanos).then_some(())?;
        if is_common(date) && (0..NANOS_PER_DAY).contains(&nanos) {
            day(date, out);
            out.push(b' ');
            clock(nanos, out);
            out.extend(if self.native.base == Base::Timestamptz { &b"+00"[..] } else { b"" });
        } else {
            let dates =
                if self.native.base == Base::Date { literal::DATES } else { literal::TIMESTAMP_DATES };
            put(out, literal::moment(value, dates)?);
        }
        Some(())
    }

    /// Whether the column keeps every digit of this time of day.
    fn keeps(&self, nanos: i64) -> bool {
        match *self.kind {
            Type::Time { digits } | Type::Timestamp { digits } | Type::Instant { digits } => {
                nanos % 10i64.pow(9u32.saturating_sub(digits.into())) == 0
            }
            _ => nanos == 0,
        }
    }
}

/// The powers of ten of the last and the first digit that are not zero. `None` for zero.
fn places(number: Number<'_>) -> Option<(i64, i64)> {
    let (length, zeros) = match number.as_scaled() {
        Some((units, _)) => {
            let length = units.unsigned_abs().checked_ilog10()? + 1;
            (length as usize, (1..length).take_while(|&power| units % 10i64.pow(power) == 0).count())
        }
        None => {
            let text = number.to_string().replace(['-', '.'], "");
            let text = text.trim_start_matches('0');
            (text.len(), text.len() - text.trim_end_matches('0').len())
        }
    };
    let scale = number.scale() as i64;
    Some((zeros as i64 - scale, length as i64 - 1 - scale))
}

/// A modifier holds a bit for each field that is kept, above the decimal places of a second.
fn holds_interval(modifier: i32, Interval { months, days, micros }: Interval) -> bool {
    let has = |field: i32| (modifier >> 16) & (1 << field) != 0;
    let (month, day, hour, minute, second) = (1, 3, 10, 11, 12);
    let is_infinite =
        matches!((months, days, micros), (i32::MAX, i32::MAX, i64::MAX) | (i32::MIN, i32::MIN, i64::MIN));
    match () {
        () if modifier < 0 || is_infinite => true,
        () if has(second) => micros % 10i64.pow(6u32.saturating_sub(modifier.cast_unsigned() & 0xffff)) == 0,
        () if has(minute) => micros % 60_000_000 == 0,
        () if has(hour) => micros % 3_600_000_000 == 0,
        () if has(day) => micros == 0,
        () => micros == 0 && days == 0 && (has(month) || months % 12 == 0),
    }
}

fn is_common(date: Date) -> bool {
    let is_surely_a_day = (1..=12).contains(&date.month) && (1..=28).contains(&date.day);
    (1..=9999).contains(&date.year) && (is_surely_a_day || date.days().is_some())
}

fn day(date: Date, out: &mut Vec<u8>) {
    digits(date.year.unsigned_abs().into(), 4, out);
    for part in [date.month, date.day] {
        out.extend([b'-', b'0' + part / 10, b'0' + part % 10]);
    }
}

fn clock(nanos: i64, out: &mut Vec<u8>) {
    let micros = nanos.unsigned_abs() / 1000;
    digits(micros / 3_600_000_000, 2, out);
    for part in [micros / 60_000_000 % 60, micros / 1_000_000 % 60] {
        out.push(b':');
        digits(part, 2, out);
    }
    if !micros.is_multiple_of(1_000_000) {
        out.push(b'.');
        digits(micros % 1_000_000, 6, out);
    }
}

/// With zeros in front, up to `width`.
#[inline]
fn digits(mut number: u64, width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + width.max(number.checked_ilog10().unwrap_or(0) as usize + 1), b'0');
    for digit in out.iter_mut().skip(start).rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}

fn put(out: &mut Vec<u8>, text: impl fmt::Display) {
    // A vector takes any write.
    let _ = write!(out, "{text}");
}

/// From `start` on, replaces each byte that has a `code` by a backslash and that code.
#[inline]
pub fn escape(out: &mut Vec<u8>, start: usize, code: impl Fn(u8) -> Option<u8>) {
    if out.get(start..).unwrap_or_default().iter().fold(false, |found, &byte| found | code(byte).is_some()) {
        for byte in out.split_off(start) {
            match code(byte) {
                Some(code) => out.extend([b'\\', code]),
                None => out.push(byte),
            }
        }
    }
}
