//! Which of two versions is the newer. Text goes by what it spells, since by its bytes 9 would come after 10.

use std::cmp::Ordering;

use rowproof_model::Value;

use crate::rule::{parse_moment, write_plain_key};

/// NULL, as a first load leaves it, is the oldest. `None` if the values do not tell.
pub(super) fn compare(one: Value<'_>, other: Value<'_>) -> Option<Ordering> {
    if one.is_null() || other.is_null() {
        return Some(other.is_null().cmp(&one.is_null()));
    }
    if let Some((one, other)) = one.as_i128().zip(other.as_i128()) {
        return Some(one.cmp(&other));
    }
    match (Version::of(one)?, Version::of(other)?) {
        (Version::Number(one), Version::Number(other)) if one.len() == other.len() => Some(one.cmp(&other)),
        (Version::Moment(one), Version::Moment(other))
        | (Version::Time(one), Version::Time(other))
        | (Version::Bytes(one), Version::Bytes(other)) => Some(one.cmp(&other)),
        _ => None,
    }
}

enum Version {
    /// A number, or a log position's several.
    Number(Vec<Numeral>),
    Moment(Vec<u8>),
    Time(Vec<u8>),
    Bytes(Vec<u8>),
}

/// Sorts as its number does. Whole numbers sort alike in decimal and in hex, so the base need not be known.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Numeral {
    Negative(std::cmp::Reverse<Size>),
    NotNegative(Size),
}

/// The length of the whole part, and then all digits, without needless zeros.
type Size = (usize, String);

impl Version {
    fn of(value: Value<'_>) -> Option<Version> {
        let key = || {
            let mut key = Vec::new();
            write_plain_key(value, &mut key);
            key
        };
        match value {
            Value::Date(_) | Value::Timestamp(_) | Value::Instant(_) => Some(Version::Moment(key())),
            Value::Time(_) => Some(Version::Time(key())),
            Value::Bytes(_) => Some(Version::Bytes(key())),
            Value::Bool(truth) => Version::of(Value::integer(truth.into())),
            Value::Number(_) | Value::Float32(_) | Value::Float64(_) => Version::spelled(&value.to_string()),
            Value::Text(text) => Version::spelled(str::from_utf8(text).ok()?),
            _ => None,
        }
    }

    fn spelled(text: &str) -> Option<Version> {
        if let Some(moment) = parse_moment(text.strip_suffix(" UTC").unwrap_or(text)) {
            return Version::of(moment);
        }
        // With more than one slash it is a date, whose day may come first.
        let parts =
            text.split_once('/').map_or_else(|| text.split(':').collect(), |(high, low)| vec![high, low]);
        parts.into_iter().map(Numeral::of).collect::<Option<_>>().map(Version::Number)
    }
}

impl Numeral {
    fn of(text: &str) -> Option<Numeral> {
        let size = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = size.split_once('.').unwrap_or((size, ""));
        let radix = if whole == text { 16 } else { 10 };
        if whole.is_empty() || !whole.chars().chain(fraction.chars()).all(|digit| digit.is_digit(radix)) {
            return None;
        }
        let whole = whole.trim_start_matches('0');
        let digits = whole.to_ascii_uppercase() + fraction.trim_end_matches('0');
        Some(match size != text && !digits.is_empty() {
            true => Numeral::Negative(std::cmp::Reverse((whole.len(), digits))),
            false => Numeral::NotNegative((whole.len(), digits)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_goes_by_what_it_spells() {
        let ascending: [&[&str]; 5] = [
            &["-10", "-9.5", "-9", "0", "0.05", "0.5", "9", "010", "10.25", "100"],
            &["0009", "000a", "000B", "0010", "00e1", "0100"],
            &["0/FFFFFFFF", "9/A", "9/10", "10/0"],
            &["00000025:00000d98:0002", "00000025:00000d98:000a", "00000026:00000001:0001"],
            &["2026-01-02", "2026-01-02T09:00:00+05:00", "2026-01-02 04:30:00 UTC", "2026-01-02T04:30:00.5Z"],
        ];
        for texts in ascending {
            let values =
                Vec::from_iter([Value::Null].into_iter().chain(texts.iter().map(|it| Value::text(it))));
            for (at, &one) in values.iter().enumerate() {
                for (other_at, &other) in values.iter().enumerate() {
                    assert_eq!(compare(one, other), Some(at.cmp(&other_at)), "{one} and {other}");
                }
            }
        }
        assert_eq!(compare(Value::text("07.0"), Value::integer(7)), Some(Ordering::Equal));
        assert_eq!(compare(Value::Float64(9.5), Value::integer(10)), Some(Ordering::Less));
    }

    #[test]
    fn an_order_is_not_guessed() {
        let pairs = [
            ("v9", "v10"),
            ("01/02/2026", "02/01/2026"),
            ("01.02.2026", "02.01.2026"),
            ("5", "2026-01-02"),
            ("", "1"),
        ];
        for (one, other) in pairs {
            assert_eq!(compare(Value::text(one), Value::text(other)), None, "{one} and {other}");
        }
        assert_eq!(compare(Value::Uuid([1; 16]), Value::Uuid([2; 16])), None);
        assert_eq!(compare(Value::Float64(f64::NAN), Value::Float64(1.0)), None);
    }
}
