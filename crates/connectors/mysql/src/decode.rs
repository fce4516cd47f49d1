//! Rows of the binary protocol, decoded straight from the read buffer into a batch.

use rowproof_model::{
    Column, Date, DateTime, Error, NANOS_PER_DAY, NANOS_PER_SECOND, Result, RowBuf, Time, Type, Value,
    unpadded,
};
use rowproof_sql::mysql::vector;

use super::dialect::conversion;
use super::fields::Fields;
use super::statement::Layout;
use super::types::Native;

/// A row's bitmap of NULLs starts with two unused bits.
const FIRST_NULL_BIT: usize = 2;

#[derive(Clone, Copy, Debug)]
pub(super) enum Decoder {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    Decimal,
    Float,
    Double,
    /// MySQL 5.7 sends as a FLOAT some expressions that its catalog calls DOUBLE.
    WidenedFloat,
    /// A BIT, as bytes with the highest first, or as an integer of `cast` bytes.
    Bits {
        width: u8,
        cast: Option<u8>,
    },
    Date,
    Time,
    Timestamp,
    Instant,
    Text,
    PaddedText,
    Bytes,
    Json,
    Uuid,
    Vector,
}

impl Decoder {
    /// For an exact number of any type.
    pub fn number(layout: Layout) -> Option<Decoder> {
        Some(match layout {
            Layout::Integer { bits: 8, unsigned: false } => Decoder::I8,
            Layout::Integer { bits: 8, unsigned: true } => Decoder::U8,
            Layout::Integer { bits: 16, unsigned: false } => Decoder::I16,
            Layout::Integer { bits: 16, unsigned: true } | Layout::Year => Decoder::U16,
            Layout::Integer { bits: 24 | 32, unsigned: false } => Decoder::I32,
            Layout::Integer { bits: 24 | 32, unsigned: true } => Decoder::U32,
            Layout::Integer { unsigned: false, .. } => Decoder::I64,
            Layout::Integer { unsigned: true, .. } => Decoder::U64,
            Layout::Decimal { .. } => Decoder::Decimal,
            _ => return None,
        })
    }

    /// For the output that the dialect selects for `column`.
    pub fn for_output(column: &Column, layout: Layout) -> Result<Decoder> {
        if conversion(column).is_none() {
            check_type(column, layout)?;
        }
        Decoder::pick(column, layout).ok_or_else(|| changed(column))
    }

    fn pick(column: &Column, layout: Layout) -> Option<Decoder> {
        use Layout::*;
        let native = Native::of(column);
        let is_string = matches!(layout, Char | Text | Enum | Set | Bytes | Json | Geometry | Vector);
        Some(match (&column.kind, layout) {
            // Every value is NULL, so the decoder is never used.
            (_, Null) => Decoder::Bytes,
            (Type::Integer { .. } | Type::Decimal { .. }, _) => Decoder::number(layout)?,
            (Type::Float32, Float) => Decoder::Float,
            (Type::Float64, Double) => Decoder::Double,
            (Type::Float64, Float) => Decoder::WidenedFloat,
            (Type::Boolean | Type::Bits, Bit { .. } | Integer { .. }) => {
                let width = u8::try_from(native.length).ok().filter(|&width| width <= 64)?;
                match layout {
                    Bit { .. } => Decoder::Bits { width, cast: None },
                    Integer { bits, .. } => {
                        Decoder::Bits { width, cast: Some(bits.next_power_of_two() as u8 / 8) }
                    }
                    _ => return None,
                }
            }
            (Type::Date, Date) => Decoder::Date,
            (Type::Time { .. }, Time { .. }) => Decoder::Time,
            (Type::Timestamp { .. }, DateTime { .. } | Timestamp { .. }) => Decoder::Timestamp,
            (Type::Instant { .. }, DateTime { .. } | Timestamp { .. }) => Decoder::Instant,
            _ if !is_string => return None,
            (Type::Text { padded: true, .. }, _) => Decoder::PaddedText,
            (Type::Other, _) if native.data_type == "vector" => Decoder::Vector,
            (Type::Text { .. } | Type::Enum | Type::Other, _) => Decoder::Text,
            (Type::Bytes, _) => Decoder::Bytes,
            (Type::Json, _) => Decoder::Json,
            (Type::Uuid, _) => Decoder::Uuid,
            _ => return None,
        })
    }

    #[inline(always)]
    fn push(self, fields: &mut Fields<'_>, out: &mut RowBuf, spare: &mut String) -> Option<()> {
        match self {
            Decoder::I8 => out.push(Value::integer(i8::from_le_bytes(fields.array()?).into())),
            Decoder::U8 => out.push(Value::integer(fields.u8()?.into())),
            Decoder::I16 => out.push(Value::integer(i16::from_le_bytes(fields.array()?).into())),
            Decoder::U16 => out.push(Value::integer(fields.u16()?.into())),
            Decoder::I32 => out.push(Value::integer(i32::from_le_bytes(fields.array()?).into())),
            Decoder::U32 => out.push(Value::integer(fields.u32()?.into())),
            Decoder::I64 => out.push(Value::integer(i64::from_le_bytes(fields.array()?))),
            Decoder::U64 => out.push_decimal(u64::from_le_bytes(fields.array()?).into(), 0),
            Decoder::Decimal => out.push_number(without_padding_zeros(fields.sized()?)).then_some(())?,
            Decoder::Float => out.push(Value::Float32(f32::from_le_bytes(fields.array()?))),
            Decoder::Double => out.push(Value::Float64(f64::from_le_bytes(fields.array()?))),
            Decoder::WidenedFloat => out.push(Value::Float64(f32::from_le_bytes(fields.array()?).into())),
            Decoder::Bits { width, cast } => push_bits(bits(fields, cast)?, width, out, spare),
            Decoder::Date => out.push(Value::Date(moment(fields.sized()?)?.date)),
            Decoder::Time => out.push(Value::Time(time(fields.sized()?)?)),
            Decoder::Timestamp => out.push(Value::Timestamp(moment(fields.sized()?)?)),
            Decoder::Instant => out.push(Value::Instant(moment(fields.sized()?)?)),
            Decoder::Text => out.push(Value::Text(fields.sized()?)),
            Decoder::PaddedText => out.push(Value::Text(unpadded(fields.sized()?))),
            Decoder::Bytes => out.push(Value::Bytes(fields.sized()?)),
            Decoder::Json => out.push(Value::Json(fields.sized()?)),
            Decoder::Uuid => out.push(Value::Uuid(uuid(fields.sized()?)?)),
            Decoder::Vector => out.push(Value::text(vector(fields.sized()?, spare)?)),
        }
        Some(())
    }
}

/// Appends the values of `row`, a packet without its first byte. `None` if it is malformed.
#[inline]
pub(super) fn push_row(decoders: &[Decoder], row: &[u8], out: &mut RowBuf, spare: &mut String) -> Option<()> {
    let mut fields = Fields(row);
    let nulls = fields.bytes((decoders.len() + FIRST_NULL_BIT).div_ceil(8))?;
    for (bit, decoder) in (FIRST_NULL_BIT..).zip(decoders) {
        if nulls.get(bit / 8)? >> (bit % 8) & 1 == 1 {
            out.push(Value::Null);
        } else {
            decoder.push(&mut fields, out, spare)?;
        }
    }
    fields.0.is_empty().then_some(())
}

/// Whether `layout`, that of the bare column, is still what the catalog described.
pub(super) fn check_type(column: &Column, layout: Layout) -> Result<()> {
    let native = Native::of(column);
    let is_same = match (&column.kind, layout) {
        _ if native.in_view => Decoder::pick(column, layout).is_some(),
        (kind, Layout::Integer { bits, unsigned }) => {
            *kind == if unsigned { Type::unsigned(bits) } else { Type::signed(bits) }
        }
        (_, Layout::Year) => native.data_type == "year",
        (Type::Decimal { limits }, Layout::Decimal { length, scale, unsigned }) => {
            let precision = length.saturating_sub(u32::from(scale > 0) + u32::from(!unsigned));
            *limits == Some((precision, scale.into()))
        }
        (Type::Boolean | Type::Bits, Layout::Bit { width }) => native.length == u64::from(width),
        (Type::Time { digits }, Layout::Time { digits: now })
        | (Type::Timestamp { digits }, Layout::DateTime { digits: now })
        | (Type::Instant { digits }, Layout::Timestamp { digits: now }) => *digits == now,
        (_, Layout::Enum | Layout::Set) => matches!(native.data_type, "enum" | "set"),
        (Type::Text { padded, .. }, Layout::Char | Layout::Text) => *padded == (layout == Layout::Char),
        (Type::Float32, Layout::Float)
        | (Type::Float64, Layout::Double)
        | (Type::Date, Layout::Date)
        | (Type::Bytes, Layout::Bytes | Layout::Geometry)
        | (Type::Json, Layout::Json | Layout::Text)
        | (Type::Uuid, Layout::Char) => true,
        (Type::Other, _) => Decoder::pick(column, layout).is_some(),
        _ => false,
    };
    if is_same { Ok(()) } else { Err(changed(column)) }
}

fn changed(column: &Column) -> Error {
    Error::new(format!("the type of `{}` has changed: it was {}", column.name, column.declared))
        .with_help("run again when the table is no longer being altered")
}

/// ZEROFILL and a large scale make a small number long, and short ones are read without allocating.
#[inline(always)]
fn without_padding_zeros(mut digits: &[u8]) -> &[u8] {
    if digits.len() <= 18 {
        return digits;
    }
    while let [b'0', b'0'..=b'9', ..] = digits {
        digits = &digits[1..];
    }
    let has_point = digits.contains(&b'.');
    while has_point && let [rest @ .., b'0'] = digits {
        digits = rest;
    }
    digits
}

/// The server leaves out the trailing parts that are zero.
#[inline(always)]
fn moment(parts: &[u8]) -> Option<DateTime> {
    let Some((&[low, high, month, day], clock)) = parts.split_first_chunk() else {
        return parts.is_empty().then_some(Date::ZERO.midnight());
    };
    let date = Date { year: u16::from_le_bytes([low, high]).into(), month, day };
    Some(DateTime { date, nanos: clock_nanos(clock)? })
}

fn time(parts: &[u8]) -> Option<Time> {
    let Some((&[negative, a, b, c, d], clock)) = parts.split_first_chunk() else {
        return parts.is_empty().then_some(Time(0));
    };
    let days = i64::from(u32::from_le_bytes([a, b, c, d]));
    let nanos = days.checked_mul(NANOS_PER_DAY)?.checked_add(clock_nanos(clock)?)?;
    Some(Time(if negative == 0 { nanos } else { -nanos }))
}

#[inline(always)]
fn clock_nanos(clock: &[u8]) -> Option<i64> {
    let ([hour, minute, second], micros) = match *clock {
        [] => return Some(0),
        [hour, minute, second] => ([hour, minute, second], 0),
        [hour, minute, second, a, b, c, d] => ([hour, minute, second], u32::from_le_bytes([a, b, c, d])),
        _ => return None,
    };
    let seconds = i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
    Some(seconds * NANOS_PER_SECOND + i64::from(micros) * 1000)
}

fn bits(fields: &mut Fields<'_>, cast: Option<u8>) -> Option<u64> {
    let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    Some(match cast {
        Some(size) => fields.bytes(size.into())?.iter().rev().fold(0, append),
        None => fields.sized()?.iter().fold(0, append),
    })
}

pub(super) fn push_bits(bits: u64, width: u8, out: &mut RowBuf, spare: &mut String) {
    if width == 1 {
        return out.push(Value::Bool(bits != 0));
    }
    spare.clear();
    spare.extend((0..width).rev().map(|bit| if bits >> bit & 1 == 1 { '1' } else { '0' }));
    out.push(Value::text(spare));
}

fn uuid(text: &[u8]) -> Option<[u8; 16]> {
    let mut digits = text.iter().filter(|&&byte| byte != b'-').map(|&byte| char::from(byte).to_digit(16));
    let mut bytes = [0; 16];
    for byte in &mut bytes {
        *byte = (digits.next()?? << 4 | digits.next()??) as u8;
    }
    digits.next().is_none().then_some(bytes)
}
