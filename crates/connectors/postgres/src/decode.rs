//! From the binary form of COPY to the model's values. Malformed input gives `None`.

use std::io::Write;

use rowproof_model::{Date, DateTime, Interval, Number, RowBuf, Time, Value, unpadded};

use super::client::Cursor;
use super::types::{Base, Native};

/// From 1970 to the server's epoch, 2000-01-01.
pub const EPOCH_DAYS: i64 = 10_957;
pub const MICROS_PER_DAY: i64 = 86_400_000_000;
const MAX_DIMENSIONS: usize = 6;
const NUMERIC_BASE: i64 = 10_000;

/// Decodes the rows of one query.
pub struct Decoder {
    columns: Vec<Native>,
    /// Room to spell a bit string or a long number.
    spare: Vec<u8>,
}

impl Decoder {
    /// For columns selected as `Dialect::output` selects them.
    pub fn new(columns: Vec<Native>) -> Decoder {
        Decoder { columns, spare: Vec::new() }
    }

    #[inline]
    pub fn row(&mut self, bytes: &[u8], out: &mut RowBuf) -> Option<()> {
        let mut cursor = Cursor(bytes);
        if usize::try_from(cursor.i16()?) != Ok(self.columns.len()) {
            return None;
        }
        for column in &self.columns {
            match cursor.field()? {
                None => out.push(Value::Null),
                Some(bytes) if column.array => array(column.base, bytes, out, &mut self.spare)?,
                Some(bytes) => scalar(column.base, bytes, out, &mut self.spare)?,
            }
        }
        cursor.0.is_empty().then_some(())
    }
}

#[inline(always)]
fn scalar(base: Base, bytes: &[u8], out: &mut RowBuf, spare: &mut Vec<u8>) -> Option<()> {
    let int4 = || Some(i32::from_be_bytes(bytes.try_into().ok()?));
    let int8 = || Some(i64::from_be_bytes(bytes.try_into().ok()?));
    match base {
        Base::Bool => out.push(Value::Bool(*bytes.first()? != 0)),
        Base::Int2 => out.push(Value::integer(i16::from_be_bytes(bytes.try_into().ok()?).into())),
        Base::Int4 => out.push(Value::integer(int4()?.into())),
        Base::Int8 => out.push(Value::integer(int8()?)),
        Base::Oid => out.push(Value::integer(int4()?.cast_unsigned().into())),
        Base::Numeric | Base::Money => numeric(bytes, out, spare)?,
        Base::Float4 => out.push(Value::Float32(f32::from_bits(int4()?.cast_unsigned()))),
        Base::Float8 => out.push(Value::Float64(f64::from_bits(int8()?.cast_unsigned()))),
        Base::Text | Base::Textual | Base::Enum | Base::Inet | Base::Other => out.push(Value::Text(bytes)),
        Base::Padded => out.push(Value::Text(unpadded(bytes))),
        Base::Bytea => out.push(Value::Bytes(bytes)),
        Base::Bits => out.push(Value::Text(bits(bytes, spare)?)),
        Base::Date => out.push(Value::Date(date(int4()?))),
        Base::Time => out.push(Value::Time(Time(int8()?.checked_mul(1000)?))),
        Base::Timestamp => out.push(Value::Timestamp(moment(int8()?))),
        Base::Timestamptz => out.push(Value::Instant(moment(int8()?))),
        Base::Interval => out.push(Value::Interval(interval(bytes)?)),
        Base::Uuid => out.push(Value::Uuid(bytes.try_into().ok()?)),
        Base::Json => out.push(Value::Json(bytes)),
        Base::Jsonb => out.push(Value::Json(bytes.strip_prefix(&[1])?)),
    }
    Some(())
}

#[inline(always)]
fn date(days: i32) -> Date {
    match days {
        i32::MAX => Date::INFINITY,
        i32::MIN => Date::NEGATIVE_INFINITY,
        _ => Date::from_days(i64::from(days) + EPOCH_DAYS),
    }
}

#[inline]
fn moment(micros: i64) -> DateTime {
    match micros {
        i64::MAX => Date::INFINITY.midnight(),
        i64::MIN => Date::NEGATIVE_INFINITY.midnight(),
        _ => DateTime {
            date: Date::from_days(micros.div_euclid(MICROS_PER_DAY) + EPOCH_DAYS),
            nanos: micros.rem_euclid(MICROS_PER_DAY) * 1000,
        },
    }
}

fn interval(bytes: &[u8]) -> Option<Interval> {
    let mut cursor = Cursor(bytes);
    Some(Interval { micros: cursor.i64()?, days: cursor.i32()?, months: cursor.i32()? })
}

fn bits<'a>(bytes: &[u8], spare: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let mut cursor = Cursor(bytes);
    let count = usize::try_from(cursor.i32()?).ok()?;
    spare.clear();
    spare.extend(cursor.0.iter().flat_map(|byte| (0..8).rev().map(move |bit| b'0' + (byte >> bit & 1))));
    spare.get(..count)
}

/// A count, the power of 10,000 of the first digit, a sign and a display scale; then digits in base 10,000.
#[inline(always)]
fn numeric(bytes: &[u8], out: &mut RowBuf, spare: &mut Vec<u8>) -> Option<()> {
    let ([_, weight, sign, _], digits) = bytes.as_chunks().0.split_first_chunk()?;
    let power = i64::from(i16::from_be_bytes(*weight)) + 1 - digits.len() as i64;
    let negative = match u16::from_be_bytes(*sign) {
        0 => false,
        0x4000 => true,
        special => return special_numeric(special).map(|float| out.push(Value::Float64(float))),
    };
    match small_numeric(negative, digits, power) {
        Some(number) => out.push(Value::Number(number)),
        None => long_numeric(negative, digits, power, out, spare)?,
    }
    Some(())
}

#[inline(always)]
fn small_numeric(negative: bool, digits: &[[u8; 2]], power: i64) -> Option<Number<'static>> {
    let mut units = 0i64;
    for digit in digits {
        units = units.checked_mul(NUMERIC_BASE)?.checked_add(u16::from_be_bytes(*digit).into())?;
    }
    let units = if negative { -units } else { units };
    match u32::try_from(power) {
        Ok(power) => Some(Number::integer(units.checked_mul(NUMERIC_BASE.checked_pow(power)?)?)),
        Err(_) => Number::scaled(units, u32::try_from(power * -4).ok()?),
    }
}

#[cold]
fn special_numeric(sign: u16) -> Option<f64> {
    match sign {
        0xc000 => Some(f64::NAN),
        0xd000 => Some(f64::INFINITY),
        0xf000 => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

#[inline(never)]
fn long_numeric(
    negative: bool,
    digits: &[[u8; 2]],
    power: i64,
    out: &mut RowBuf,
    spare: &mut Vec<u8>,
) -> Option<()> {
    spare.clear();
    spare.extend_from_slice(if negative { b"-0" } else { b"0" });
    for digit in digits.iter().map(|digit| u16::from_be_bytes(*digit)) {
        spare.extend([1000, 100, 10, 1].map(|unit| b'0' + (digit / unit % 10) as u8));
    }
    write!(spare, "e{}", power * 4).ok()?;
    out.push_number(spare).then_some(())
}

#[inline(never)]
fn array(base: Base, bytes: &[u8], out: &mut RowBuf, spare: &mut Vec<u8>) -> Option<()> {
    let mut cursor = Cursor(bytes);
    let (count, _has_nulls, _element_type) = (cursor.i32()?, cursor.i32()?, cursor.i32()?);
    let mut dimensions = [(0, 1); MAX_DIMENSIONS];
    let count = usize::try_from(count).ok()?;
    for dimension in dimensions.get_mut(..count)? {
        *dimension = (cursor.i32().filter(|length| *length > 0)?, cursor.i32()?);
    }
    // An empty array has no dimensions, and is given as one of no length.
    elements(base, &dimensions[..count.max(1)], &mut cursor, out, spare)
}

/// Each dimension is a length and a lower bound.
fn elements(
    base: Base,
    dimensions: &[(i32, i32)],
    cursor: &mut Cursor<'_>,
    out: &mut RowBuf,
    spare: &mut Vec<u8>,
) -> Option<()> {
    match dimensions.split_first() {
        Some((&(length, lower_bound), inner)) => out.push_array(lower_bound, |out| {
            (0..length).try_for_each(|_| elements(base, inner, cursor, out, spare))
        })?,
        None => match cursor.field()? {
            Some(bytes) => scalar(base, bytes, out, spare)?,
            None => out.push(Value::Null),
        },
    }
    Some(())
}
