//! What a stored value stands for.

use half::f16;
use num_bigint::BigInt;
use rowproof_model::{Date, DateTime, Interval, NANOS_PER_DAY, Number, Time, Type, Value};

use super::extension::Encoding;

/// How a column is declared that holds only NULLs and has no type.
pub const ONLY_NULLS: &str = "null";

const JULIAN_DAY_OF_1970: i64 = 2_440_588;
/// 1582-10-15, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// Before it, Spark's old timestamps also depend on the rules of their writer's time zone.
const FIRST_SURE_YEAR: i32 = 1900;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Boolean,
    Signed(u32),
    Unsigned(u32),
    Decimal {
        precision: u32,
        scale: i32,
    },
    Float16,
    Float32,
    Float64,
    Date,
    /// A date, in a column that has since become a timestamp.
    Midnight,
    Time(Unit),
    Timestamp(Unit),
    Instant(Unit),
    /// Parquet's old timestamp, as its twelve bytes.
    Int96,
    /// These three are in Spark's old calendar, which is Julian before 1582.
    JulianDate,
    JulianInstant(Unit),
    JulianInt96,
    Duration(Unit),
    Interval,
    Text,
    Enum,
    Json,
    Uuid,
    Bytes,
    Encoded(Encoding),
    /// The column holds only NULLs, and its writer knew no type for it.
    Unknown,
}

/// The decimal places of a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Seconds = 0,
    Millis = 3,
    Micros = 6,
    Nanos = 9,
}

impl Meaning {
    /// With its name for people.
    pub(super) fn kind(self) -> (Type, String) {
        let named = |kind, name: &str| (kind, name.to_owned());
        match self {
            Meaning::Boolean => named(Type::Boolean, "boolean"),
            Meaning::Signed(bits) => (Type::signed(bits), format!("int{bits}")),
            Meaning::Unsigned(bits) => (Type::unsigned(bits), format!("uint{bits}")),
            Meaning::Decimal { precision, scale } => {
                (Type::Decimal { limits: Some((precision, scale)) }, format!("decimal({precision},{scale})"))
            }
            Meaning::Float16 => named(Type::Float32, "float16"),
            Meaning::Float32 => named(Type::Float32, "float"),
            Meaning::Float64 => named(Type::Float64, "double"),
            Meaning::Date | Meaning::JulianDate => named(Type::Date, "date"),
            Meaning::Time(unit) => (Type::Time { digits: unit as u8 }, format!("time({})", unit as u8)),
            Meaning::Timestamp(unit) => {
                (Type::Timestamp { digits: unit as u8 }, format!("timestamp({})", unit as u8))
            }
            Meaning::Midnight => Meaning::Timestamp(Unit::Seconds).kind(),
            Meaning::Int96 | Meaning::JulianInt96 => Meaning::Timestamp(Unit::Nanos).kind(),
            Meaning::Duration(unit) => (Type::Interval, format!("duration({})", unit as u8)),
            Meaning::Instant(unit) | Meaning::JulianInstant(unit) => {
                (Type::Instant { digits: unit as u8 }, format!("timestamp({}) in UTC", unit as u8))
            }
            Meaning::Interval => named(Type::Interval, "interval"),
            Meaning::Text => named(Type::TEXT, "string"),
            Meaning::Enum => named(Type::Enum, "enum"),
            Meaning::Json => named(Type::Json, "json"),
            Meaning::Uuid => named(Type::Uuid, "uuid"),
            Meaning::Bytes => named(Type::Bytes, "binary"),
            Meaning::Encoded(Encoding::Integer128 { is_signed }) => {
                named(Type::Decimal { limits: Some((39, 0)) }, if is_signed { "int128" } else { "uint128" })
            }
            Meaning::Encoded(Encoding::LongInteger | Encoding::Numeral) => {
                named(Type::Decimal { limits: None }, "decimal")
            }
            Meaning::Encoded(Encoding::Bits) => named(Type::Bits, "bits"),
            Meaning::Encoded(Encoding::ZonedTime) => named(Type::Other, "time with a zone"),
            Meaning::Unknown => named(Type::Other, ONLY_NULLS),
        }
    }

    /// `None`, here and below, if the value is not one of this type. A long number or a text is kept in `spare`.
    #[inline(always)]
    pub(super) fn of_integer(self, stored: i64, spare: &mut String) -> Option<Value<'_>> {
        Some(match self {
            Meaning::Signed(_) => Value::integer(stored),
            Meaning::Decimal { scale, .. } => decimal(stored.into(), scale, spare)?,
            Meaning::Date => Value::Date(date(stored)),
            Meaning::Unsigned(64) => decimal(stored.cast_unsigned().into(), 0, spare)?,
            Meaning::Unsigned(_) => Value::integer(stored & i64::from(u32::MAX)),
            Meaning::Boolean => Value::Bool(stored != 0),
            Meaning::Time(unit) => Value::Time(Time(stored.checked_mul(unit.nanos())?)),
            Meaning::Timestamp(unit) => Value::Timestamp(unit.moment(stored)?),
            Meaning::Instant(unit) => Value::Instant(unit.moment(stored)?),
            Meaning::Midnight => Value::Timestamp(date(stored).midnight()),
            Meaning::Float64 => Value::Float64(i32::try_from(stored).ok()?.into()),
            Meaning::JulianDate => Value::Date(julian_date(stored)?),
            Meaning::JulianInstant(unit) => Value::Instant(unit.moment(stored).filter(is_sure)?),
            Meaning::Duration(unit) => interval(0, 0, i128::from(stored) * i128::from(unit.nanos()), spare),
            _ => return None,
        })
    }

    #[inline(always)]
    pub(super) fn of_decimal(self, units: i128, spare: &mut String) -> Option<Value<'_>> {
        let Meaning::Decimal { scale, .. } = self else { return None };
        decimal(units, scale, spare)
    }

    #[inline(always)]
    pub(super) fn of_bytes<'a>(self, stored: &'a [u8], spare: &'a mut String) -> Option<Value<'a>> {
        Some(match self {
            Meaning::Text | Meaning::Enum => Value::Text(stored),
            Meaning::Bytes => Value::Bytes(stored),
            Meaning::Json => Value::Json(stored),
            Meaning::Uuid => Value::Uuid(stored.try_into().ok()?),
            Meaning::Decimal { scale, .. } => big_endian_decimal(stored, scale, spare)?,
            Meaning::Float16 => Value::Float32(widen(f16::from_le_bytes(stored.try_into().ok()?))),
            Meaning::Interval => Value::Interval(packed_interval(stored)?),
            Meaning::Encoded(encoding) => encoding.value(stored, spare)?,
            Meaning::Int96 => Value::Timestamp(int96(stored)?),
            Meaning::JulianInt96 => Value::Timestamp(int96(stored).filter(is_sure)?),
            // An INT96 that its table says is in UTC.
            Meaning::Instant(_) => Value::Instant(int96(stored)?),
            Meaning::JulianInstant(_) => Value::Instant(int96(stored).filter(is_sure)?),
            _ => return None,
        })
    }
}

impl Unit {
    fn nanos(self) -> i64 {
        match self {
            Unit::Seconds => 1_000_000_000,
            Unit::Millis => 1_000_000,
            Unit::Micros => 1_000,
            Unit::Nanos => 1,
        }
    }

    /// The largest counts stand for the infinities, as DuckDB writes them. In nanoseconds they are real dates.
    fn moment(self, count: i64) -> Option<DateTime> {
        if self != Unit::Nanos && count.unsigned_abs() == i64::MAX.unsigned_abs() {
            return Some(infinity(count).midnight());
        }
        // Seconds alone can count more years than a date holds.
        if self == Unit::Seconds {
            return Unit::Millis.moment(count.checked_mul(1000)?);
        }
        let per_day = NANOS_PER_DAY / self.nanos();
        Some(DateTime {
            date: Date::from_days(count.div_euclid(per_day)),
            nanos: count.rem_euclid(per_day) * self.nanos(),
        })
    }
}

fn is_sure(moment: &DateTime) -> bool {
    moment.date.year >= FIRST_SURE_YEAR
}

/// The date that the Julian calendar gave that day. As in Spark, a leap day that ours lacks is 1 March.
fn julian_date(days: i64) -> Option<Date> {
    if days >= FIRST_GREGORIAN_DAY {
        return Some(date(days));
    }
    // From 1 March of the Julian year 0, so that each four years end in their leap day.
    let days = days + 719_470;
    let year = (4 * days + 3).div_euclid(1461);
    let first_of_march = Date { year: year.try_into().ok()?, month: 3, day: 1 }.days()?;
    Some(Date::from_days(first_of_march + days - (1461 * year).div_euclid(4)))
}

/// What an interval cannot hold is text, which equals only an interval or a duration with the same parts.
pub(super) fn interval(months: i32, days: i32, nanos: i128, spare: &mut String) -> Value<'_> {
    if let (Ok(micros), 0) = (i64::try_from(nanos / 1000), nanos % 1000) {
        return Value::Interval(Interval { months, days, micros });
    }
    let calendar = if (months, days) == (0, 0) { String::new() } else { format!("{months}M{days}D") };
    let (sign, nanos) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
    *spare = format!("P{calendar}T{sign}{}.{:09}S", nanos / 1_000_000_000, nanos % 1_000_000_000);
    Value::text(spare)
}

fn infinity(sign: i64) -> Date {
    if sign > 0 { Date::INFINITY } else { Date::NEGATIVE_INFINITY }
}

#[inline(always)]
fn date(days: i64) -> Date {
    if days.abs() == i64::from(i32::MAX) { infinity(days) } else { Date::from_days(days) }
}

/// Nanoseconds in the day, and a Julian day.
fn int96(stored: &[u8]) -> Option<DateTime> {
    let (nanos, day) = stored.split_first_chunk()?;
    let (nanos, day) = (i64::from_le_bytes(*nanos), i32::from_le_bytes(day.try_into().ok()?));
    let days = i64::from(day) - JULIAN_DAY_OF_1970;
    // Spark counts microseconds from the first Julian day in 64 bits, and lets the latest times overflow them.
    let micros = i128::from(days) * i128::from(NANOS_PER_DAY / 1000) + i128::from(nanos / 1000);
    if micros < i64::MIN.into() && nanos <= 0 {
        return Unit::Micros.moment(micros as i64);
    }
    let date = Date::from_days(days + nanos.div_euclid(NANOS_PER_DAY));
    Some(DateTime { date, nanos: nanos.rem_euclid(NANOS_PER_DAY) })
}

#[inline(always)]
fn decimal(units: i128, scale: i32, spare: &mut String) -> Option<Value<'_>> {
    let small = i64::try_from(units).ok().zip(u32::try_from(scale).ok());
    match small.and_then(|(units, scale)| Number::scaled(units, scale)) {
        Some(number) => Some(Value::Number(number)),
        None => long_decimal(units, scale, spare).map(Value::Number),
    }
}

#[cold]
fn long_decimal(units: impl std::fmt::Display, scale: i32, spare: &mut String) -> Option<Number<'_>> {
    Number::parse(format!("{units}e{}", -i64::from(scale)).as_bytes(), spare)
}

/// Two's complement, of any length.
#[inline]
fn big_endian_decimal<'a>(stored: &[u8], scale: i32, spare: &'a mut String) -> Option<Value<'a>> {
    if stored.len() > size_of::<i128>() {
        return long_decimal(BigInt::from_signed_bytes_be(stored), scale, spare).map(Value::Number);
    }
    let (first, rest) = stored.split_first()?;
    let units =
        rest.iter().fold(i128::from(first.cast_signed()), |units, &byte| units << 8 | i128::from(byte));
    decimal(units, scale, spare)
}

/// Parquet's interval. The format calls all three parts unsigned, but writers store negative months and days.
fn packed_interval(stored: &[u8]) -> Option<Interval> {
    let (&[months, days, millis], []) = stored.as_chunks() else { return None };
    let micros = i64::from(u32::from_le_bytes(millis)) * 1000;
    Some(Interval { months: i32::from_le_bytes(months), days: i32::from_le_bytes(days), micros })
}

/// Every NaN becomes the usual one, whatever its sign and payload.
pub(super) fn widen(half: f16) -> f32 {
    if half.is_nan() { f32::NAN } else { half.to_f32() }
}
