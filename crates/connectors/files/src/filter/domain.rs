//! What two values are compared as, and their order.

use std::cmp::Ordering;

use rowproof_model::{Date, Number, Type, Value};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::csv::cells::boolean;
use crate::csv::moments::{iso_moment, time};

/// Of two kinds of number that meet, the later decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Domain {
    /// Also booleans, as 0 and 1.
    Exact,
    Double,
    Single,
    Moment,
    Time,
    Uuid,
    /// By its bytes.
    Text,
    /// Text that a database compares too, under a collation of which nothing is known.
    CollatedText,
}

impl Domain {
    /// `None` for the types that can only be tested for NULL.
    pub fn of(kind: &Type) -> Option<Domain> {
        Some(match kind {
            Type::Boolean | Type::Integer { .. } | Type::Decimal { .. } => Domain::Exact,
            Type::Float64 => Domain::Double,
            Type::Float32 => Domain::Single,
            Type::Date | Type::Timestamp { .. } | Type::Instant { .. } => Domain::Moment,
            Type::Time { .. } => Domain::Time,
            Type::Uuid => Domain::Uuid,
            Type::Text { .. } | Type::Enum | Type::Other => Domain::Text,
            Type::Bytes | Type::Bits | Type::Interval | Type::Json | Type::Array(_) => return None,
        })
    }

    pub fn is_number(self) -> bool {
        self <= Domain::Single
    }

    pub fn name(self) -> &'static str {
        match self {
            Domain::Exact | Domain::Double | Domain::Single => "a number",
            Domain::Moment => "a date",
            Domain::Time => "a time of day",
            Domain::Uuid => "a UUID",
            Domain::Text | Domain::CollatedText => "text",
        }
    }

    /// The value in the form that `order` takes. Text is read if it is spelled in the plain way.
    pub fn read<'a>(self, value: Value<'a>, spare: &'a mut String) -> Option<Value<'a>> {
        match (self, value) {
            (Domain::Text | Domain::CollatedText, Value::Text(_)) => Some(value),
            (_, Value::Text(text)) => self.of_value(self.parse(text.trim_ascii(), spare)?),
            _ => self.of_value(value),
        }
    }

    fn parse<'a>(self, text: &[u8], spare: &'a mut String) -> Option<Value<'a>> {
        match self {
            Domain::Exact | Domain::Double | Domain::Single => {
                let special = || str::from_utf8(text).ok()?.parse().ok().map(Value::Float64);
                (Number::parse(text, spare).map(Value::Number))
                    .or_else(|| boolean(text).map(Value::Bool))
                    .or_else(special)
            }
            Domain::Moment if text.starts_with(b"0000-00-00") => Some(Value::Date(Date::ZERO)),
            Domain::Moment => iso_moment(text),
            Domain::Time => time(text).map(Value::Time),
            Domain::Uuid => {
                let digits = Vec::from_iter(text.iter().copied().filter(|&byte| byte != b'-'));
                hex::decode(digits).ok()?.try_into().ok().map(Value::Uuid)
            }
            Domain::Text | Domain::CollatedText => None,
        }
    }

    fn of_value(self, value: Value<'_>) -> Option<Value<'_>> {
        Some(match (self, value) {
            (_, Value::Bool(truth)) => return self.of_value(Value::integer(truth.into())),
            (_, Value::Float32(float)) => return self.of_value(Value::Float64(float.into())),
            (Domain::Exact, Value::Number(_)) | (Domain::Exact | Domain::Double, Value::Float64(_)) => value,
            (Domain::Double, Value::Number(number)) => Value::Float64(number.to_f64()),
            (Domain::Single, Value::Number(number)) => Value::Float64(number.to_f32().into()),
            (Domain::Single, Value::Float64(float)) => Value::Float64((float as f32).into()),
            (Domain::Moment, _) => Value::Timestamp(value.as_date_time()?),
            (Domain::Time, Value::Time(_)) | (Domain::Uuid, Value::Uuid(_)) => value,
            _ => return None,
        })
    }
}

/// Of two values that one domain has read.
pub(super) fn order(one: Value<'_>, other: Value<'_>) -> Ordering {
    // As in PostgreSQL, DuckDB and Spark, NaN equals itself and is above all else.
    let floats = |one: f64, other: f64| one.partial_cmp(&other).unwrap_or(one.is_nan().cmp(&other.is_nan()));
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => order_numbers(one, other),
        (Value::Float64(one), Value::Float64(other)) => floats(one, other),
        (Value::Float64(one), Value::Number(other)) => floats(one, other.to_f64()),
        (Value::Number(one), Value::Float64(other)) => floats(one.to_f64(), other),
        (Value::Timestamp(one), Value::Timestamp(other)) => one.cmp(&other),
        (Value::Time(one), Value::Time(other)) => one.cmp(&other),
        (Value::Uuid(one), Value::Uuid(other)) => one.cmp(&other),
        (Value::Text(one), Value::Text(other)) => one.cmp(other),
        _ => Ordering::Equal,
    }
}

fn order_numbers(one: Number<'_>, other: Number<'_>) -> Ordering {
    if let (Some((units, scale)), Some((other_units, other_scale))) = (one.as_scaled(), other.as_scaled())
        && scale.max(other_scale) <= 18
    {
        let scaled = |units: i64, by: u8| i128::from(units) * 10i128.pow(by.into());
        return scaled(units, other_scale).cmp(&scaled(other_units, scale));
    }
    // Neither has a needless zero, so the count of whole digits decides, and then the digits.
    fn size(digits: &str) -> (usize, &str) {
        (digits.find('.').unwrap_or(digits.len()), digits)
    }
    let (one, other) = (one.to_string(), other.to_string());
    match (one.strip_prefix('-'), other.strip_prefix('-')) {
        (None, None) => size(&one).cmp(&size(&other)),
        (Some(one), Some(other)) => size(other).cmp(&size(one)),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
    }
}

/// Whether two texts differ at most in what the usual collations ignore: case, accents, width, control characters
/// and trailing spaces.
pub(super) fn is_alike(one: Value<'_>, other: Value<'_>) -> bool {
    let (Value::Text(one), Value::Text(other)) = (one, other) else { return false };
    let is_plain = |text: &[u8]| text.iter().all(|byte| (b' '..=b'~').contains(byte));
    if is_plain(one) && is_plain(other) {
        return one.trim_ascii_end().eq_ignore_ascii_case(other.trim_ascii_end());
    }
    let folded = |text: &[u8]| {
        let text = String::from_utf8_lossy(text);
        let letters =
            text.trim_end().nfkd().filter(|&letter| !is_combining_mark(letter) && !letter.is_control());
        let upper = String::from_iter(letters.flat_map(char::to_uppercase));
        UNDECOMPOSED.iter().fold(upper, |text, (letter, plain)| text.replace(*letter, plain))
    };
    folded(one) == folded(other)
}

/// Collations take these for plainer letters, although Unicode does not decompose them.
const UNDECOMPOSED: [(char, &str); 6] =
    [('Æ', "AE"), ('Œ', "OE"), ('Ø', "O"), ('Ł', "L"), ('Đ', "D"), ('Ð', "D")];
