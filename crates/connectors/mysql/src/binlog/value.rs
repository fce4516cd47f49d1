//! From a column's bytes in the log to the very value that a scan gives. Where that is not certain, there is none.

use std::borrow::Cow;
use std::fmt::Write;
use std::net::Ipv4Addr;

use rowproof_model::{Column, Date, DateTime, NANOS_PER_SECOND, RowBuf, Time, Type, Value, unpadded};
use rowproof_sql::mysql::{is_geometry, labels, vector};

use super::event::{big_endian, little_endian};
use super::image::{Cell, DIGIT_BYTES, Storage};
use crate::charset::is_plain;
use crate::decode::push_bits;
use crate::fields::Fields;
use crate::types::Native;

const UNICODE: [&str; 7] = ["utf8mb4", "utf8mb3", "utf8", "ucs2", "utf16", "utf16le", "utf32"];

/// What the catalog says of a column. The log gives neither its sign, nor its character set, nor its labels.
pub struct Format {
    pub column: Column,
    data_type: String,
    charset: String,
    length: usize,
    /// `None` for one that the catalog may have misspelled.
    labels: Vec<Option<String>>,
    is_opaque: bool,
}

impl Format {
    /// The log need not hold the true value of a virtual column.
    pub fn new(column: Column, is_virtual: bool) -> Format {
        let native = Native::of(&column);
        let has_labels = matches!(native.data_type, "enum" | "set");
        // The catalog writes `?` for what its own character set lacks.
        let is_sure = |label: &String| {
            !label.contains(['?', '\u{FFFD}', '\\'])
                && !label.is_empty()
                && !matches!(native.charset, "" | "binary")
        };
        let labels = if has_labels { labels(&column.declared) } else { Vec::new() };
        let is_mysql_json = native.data_type == "json";
        let is_odd =
            !has_labels && ["year(2)", "COMPRESSED"].iter().any(|word| column.declared.contains(word));
        Format {
            data_type: native.data_type.to_owned(),
            charset: native.charset.to_owned(),
            length: native.length.try_into().unwrap_or(0),
            labels: labels.into_iter().map(|label| Some(label).filter(is_sure)).collect(),
            is_opaque: is_virtual || is_mysql_json || is_odd,
            column,
        }
    }

    /// Whether `push` takes every value that the column can hold.
    pub fn is_always_read(&self) -> bool {
        let is_known =
            matches!(&*self.charset, "" | "binary" | "ascii" | "latin1") || UNICODE.contains(&&*self.charset);
        !self.is_opaque
            && if self.labels.is_empty() { is_known } else { self.labels.iter().all(Option::is_some) }
    }

    /// Whether the log gives no length for its values, as for fractions of a second in MariaDB 5.3's format.
    pub fn hides_its_length(&self) -> bool {
        let (Type::Time { digits } | Type::Timestamp { digits } | Type::Instant { digits }) =
            self.column.kind
        else {
            return false;
        };
        digits > 0 && self.column.declared.contains("mariadb-5.3")
    }

    /// Whether a table map's column can be this one.
    pub fn fits(&self, storage: Storage) -> bool {
        let data_type = self.data_type.as_str();
        let is_long = data_type.ends_with("blob") || data_type.ends_with("text");
        match (storage, &self.column.kind) {
            (Storage::Integer(size), kind) => {
                [Type::signed, Type::unsigned].iter().any(|of| *kind == of(8 * u32::from(size)))
            }
            (Storage::Year, _) => data_type == "year",
            (Storage::Decimal { precision, scale }, Type::Decimal { limits }) => {
                *limits == Some((precision.into(), scale.into()))
            }
            (Storage::Bits { width }, Type::Boolean | Type::Bits) => self.length == usize::from(width),
            (Storage::Time(logged), Type::Time { digits })
            | (Storage::DateTime(logged), Type::Timestamp { digits })
            | (Storage::Timestamp(logged), Type::Instant { digits }) => logged == *digits,
            (Storage::Float, Type::Float32)
            | (Storage::Double, Type::Float64)
            | (Storage::Date, Type::Date)
            | (Storage::OldTime, Type::Time { digits: 0 })
            | (Storage::OldDateTime, Type::Timestamp { digits: 0 })
            | (Storage::OldTimestamp, Type::Instant { digits: 0 })
            | (Storage::Enum(_), Type::Enum)
            | (Storage::Json { .. }, Type::Json) => true,
            (Storage::Set(_), _) => data_type == "set",
            (Storage::Char { .. }, _) => matches!(data_type, "char" | "binary" | "uuid" | "inet4" | "inet6"),
            (Storage::VarChar { .. }, _) => matches!(data_type, "varchar" | "varbinary" | "vector"),
            (Storage::Blob { .. }, _) => is_long || is_geometry(data_type) || data_type == "vector",
            (Storage::Compressed { .. }, _) => is_long || data_type.starts_with("var"),
            _ => false,
        }
    }

    /// Appends the value, for a `storage` that fits.
    #[inline]
    pub fn push(&self, storage: Storage, cell: Cell<'_>, out: &mut RowBuf) -> Option<()> {
        let bytes = match cell {
            _ if self.is_opaque => return None,
            Cell::Absent => return None,
            Cell::Null => {
                out.push(Value::Null);
                return Some(());
            }
            Cell::Stored(bytes) => bytes,
        };
        let number = || little_endian(bytes);
        match storage {
            Storage::Integer(_) if matches!(self.column.kind, Type::Integer { min: 0, .. }) => {
                out.push_decimal(number().into(), 0)
            }
            Storage::Integer(size) => out.push(Value::integer(signed(number(), size))),
            Storage::Year => out.push(Value::integer(if number() == 0 { 0 } else { 1900 + number() as i64 })),
            Storage::Float => out.push(Value::Float32(f32::from_bits(number() as u32))),
            Storage::Double => out.push(Value::Float64(f64::from_bits(number()))),
            Storage::Decimal { precision, scale } => {
                out.push_number(decimal(bytes, precision - scale, scale)?.as_bytes()).then_some(())?
            }
            Storage::Bits { width } => {
                let width = u8::try_from(width).ok().filter(|&width| width <= 64)?;
                push_bits(big_endian(bytes), width, out, &mut String::new())
            }
            Storage::Date => out.push(Value::Date(date(number() >> 9, number() >> 5 & 15, number() & 31))),
            Storage::Time(_) => out.push(Value::Time(time(bytes))),
            Storage::DateTime(_) => out.push(Value::Timestamp(date_time(bytes)?)),
            Storage::Timestamp(_) => {
                let (seconds, fraction) = bytes.split_at_checked(4)?;
                out.push(Value::Instant(instant(
                    big_endian(seconds),
                    nanos(big_endian(fraction), fraction.len()),
                )))
            }
            Storage::OldTime => {
                let digits = signed(number(), 3);
                out.push(Value::Time(Time(digits.signum() * decimal_clock(digits.unsigned_abs()))))
            }
            Storage::OldDateTime => {
                let (day, clock) = (number() / 1_000_000, number() % 1_000_000);
                let date = date(day / 10_000, day / 100 % 100, day % 100);
                out.push(Value::Timestamp(DateTime { date, nanos: decimal_clock(clock) }))
            }
            Storage::OldTimestamp => out.push(Value::Instant(instant(number(), 0))),
            Storage::Enum(_) => {
                out.push(Value::text(number().checked_sub(1).map_or(Some(""), |at| self.label(at))?))
            }
            Storage::Set(_) => {
                let members = (0..64).filter(|at| number() >> at & 1 == 1).map(|at| self.label(at));
                out.push(Value::text(&members.collect::<Option<Vec<_>>>()?.join(",")))
            }
            Storage::Char { .. } | Storage::VarChar { .. } | Storage::Blob { .. } => {
                self.push_string(bytes, out)?
            }
            Storage::Json { .. } | Storage::Compressed { .. } => return None,
        }
        Some(())
    }

    fn label(&self, at: u64) -> Option<&str> {
        self.labels.get(usize::try_from(at).ok()?)?.as_deref()
    }

    fn push_string(&self, bytes: &[u8], out: &mut RowBuf) -> Option<()> {
        match (&self.column.kind, self.data_type.as_str()) {
            (Type::Text { padded: true, .. }, _) => out.push(Value::Text(unpadded(&self.utf8(bytes)?))),
            (Type::Text { .. }, _) => out.push(Value::Text(&self.utf8(bytes)?)),
            (Type::Json, _) => out.push(Value::Json(&self.utf8(bytes)?)),
            (Type::Bytes, "binary") => out.push(Value::Bytes(padded::<255>(bytes)?.get(..self.length)?)),
            (Type::Bytes, _) => out.push(Value::Bytes(bytes)),
            (Type::Uuid, _) => out.push(Value::Uuid(padded(bytes)?)),
            (_, "inet4") => out.push(Value::text(&Ipv4Addr::from(padded::<4>(bytes)?).to_string())),
            (_, "inet6") => out.push(Value::text(&inet6(padded(bytes)?))),
            (_, "vector") => out.push(Value::text(vector(bytes, &mut String::new())?)),
            _ => return None,
        }
        Some(())
    }

    /// Only the server knows its tables for the other character sets, but for the part that they share with ASCII.
    fn utf8<'a>(&self, bytes: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let pairs = || bytes.chunks(2);
        let text: String = match self.charset.as_str() {
            "utf8mb4" | "utf8mb3" | "utf8" => return Some(bytes.into()),
            "ascii" | "latin1" if bytes.is_ascii() => return Some(bytes.into()),
            "latin1" => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0.into_owned(),
            "ucs2" => pairs().map(|code| char::from_u32(big_endian(code) as u32)).collect::<Option<_>>()?,
            "utf32" => {
                bytes.chunks(4).map(|code| char::from_u32(big_endian(code) as u32)).collect::<Option<_>>()?
            }
            "utf16" => {
                String::from_utf16(&Vec::from_iter(pairs().map(|unit| big_endian(unit) as u16))).ok()?
            }
            "utf16le" => {
                String::from_utf16(&Vec::from_iter(pairs().map(|unit| little_endian(unit) as u16))).ok()?
            }
            other => return is_plain(bytes, other).then_some(bytes.into()),
        };
        Some(text.into_bytes().into())
    }
}

fn signed(number: u64, size: u8) -> i64 {
    let unused = 64 - 8 * u32::from(size);
    (number << unused) as i64 >> unused
}

/// The log leaves out the zeros at the end.
fn padded<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    let mut whole = [0; N];
    whole.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(whole)
}

/// Groups of nine digits, counted from the point. The first bit is set unless it is negative, and then all are inverted.
fn decimal(bytes: &[u8], whole: u8, scale: u8) -> Option<String> {
    let is_negative = bytes.first()? & 0x80 == 0;
    let mut plain: Vec<u8> = bytes.iter().map(|&byte| if is_negative { !byte } else { byte }).collect();
    *plain.first_mut()? ^= 0x80;
    let (mut fields, mut text) = (Fields(&plain), String::from(if is_negative { "-0" } else { "0" }));
    let mut group = |digits: u8, text: &mut String| {
        let width = usize::from(digits);
        let number = big_endian(fields.bytes(DIGIT_BYTES[width])?);
        if width == 0 { Some(()) } else { write!(text, "{number:0width$}").ok() }
    };
    let nines = |digits: u8| std::iter::repeat_n(9, usize::from(digits / 9));
    [whole % 9].into_iter().chain(nines(whole)).try_for_each(|digits| group(digits, &mut text))?;
    text.extend((scale > 0).then_some('.'));
    nines(scale).chain([scale % 9]).try_for_each(|digits| group(digits, &mut text))?;
    Some(text)
}

fn date(year: u64, month: u64, day: u64) -> Date {
    Date { year: (year as u16).into(), month: month as u8, day: day as u8 }
}

/// A fraction has two decimal digits for each of its bytes.
fn nanos(fraction: u64, bytes: usize) -> i64 {
    fraction as i64 * (NANOS_PER_SECOND / 100i64.pow(bytes as u32))
}

fn clock(hours: u64, minutes: u64, seconds: u64) -> i64 {
    (hours * 3600 + minutes * 60 + seconds) as i64 * NANOS_PER_SECOND
}

/// From the number HHMMSS.
fn decimal_clock(digits: u64) -> i64 {
    clock(digits / 10_000, digits / 100 % 100, digits % 100)
}

/// One number, fraction and all, which counts from the middle of its range.
fn time(bytes: &[u8]) -> Time {
    let fraction_bytes = bytes.len().saturating_sub(3);
    let packed = big_endian(bytes) as i64 - (0x80_0000 << (8 * fraction_bytes));
    let (size, unit) = (packed.unsigned_abs(), 1 << (8 * fraction_bytes));
    let whole = size / unit;
    let length = clock(whole >> 12 & 0x3FF, whole >> 6 & 63, whole & 63) + nanos(size % unit, fraction_bytes);
    Time(packed.signum() * length)
}

fn date_time(bytes: &[u8]) -> Option<DateTime> {
    let (whole, fraction) = bytes.split_at_checked(5)?;
    let packed = big_endian(whole).checked_sub(1 << 39)?;
    let months = packed >> 22;
    Some(DateTime {
        date: date(months / 13, months % 13, packed >> 17 & 31),
        nanos: clock(packed >> 12 & 31, packed >> 6 & 63, packed & 63)
            + nanos(big_endian(fraction), fraction.len()),
    })
}

fn instant(seconds: u64, nanos: i64) -> DateTime {
    if (seconds, nanos) == (0, 0) {
        return Date::ZERO.midnight();
    }
    DateTime {
        date: Date::from_days((seconds / 86_400) as i64),
        nanos: clock(0, 0, seconds % 86_400) + nanos,
    }
}

/// As MariaDB writes it, which unlike the standard shortens a single zero too.
fn inet6(bytes: [u8; 16]) -> String {
    let words: Vec<u64> = bytes.chunks(2).map(big_endian).collect();
    let zeros_at = |at: usize| words[at..].iter().take_while(|&&word| word == 0).count();
    let start = (0..words.len()).rev().max_by_key(|&at| zeros_at(at)).unwrap_or(0);
    let listed = |words: &[u64]| Vec::from_iter(words.iter().map(|word| format!("{word:x}"))).join(":");
    let [.., a, b, c, d] = bytes;
    match (start, zeros_at(start)) {
        (_, 0) => listed(&words),
        (0, 6) => format!("::{a}.{b}.{c}.{d}"),
        (0, 5) if words[5] == 0xFFFF => format!("::ffff:{a}.{b}.{c}.{d}"),
        (_, zeros) => format!("{}::{}", listed(&words[..start]), listed(&words[start + zeros..])),
    }
}
