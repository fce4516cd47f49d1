//! Clues that the target holds NULL for a value, a value for NULL, or one value for any.

use rowproof_model::{Date, Row, Sides, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::change::{Change, Clues};

/// What change data capture sends for a large value that an update left alone.
const PLACEHOLDERS: [&[u8]; 2] = [b"__debezium_unavailable_value", b"unchanged-toast-datum"];

const SPELLINGS_OF_NULL: [&[u8]; 7] = [b"", b"NULL", b"null", b"\\N", b"None", b"nan", b"NaN"];

/// Identifies a row of one value.
pub(super) fn hash(value: Row<'_>) -> u64 {
    xxh3_64(value.as_bytes())
}

/// `target` is the target's value as a row. A clue has one bit if that value is a usual default, and otherwise none.
pub(super) fn observe(values: Sides<Value<'_>>, target: Row<'_>, clues: &mut Clues) {
    let bits = is_usual_default(values.target).into();
    match (values.source, values.target) {
        (Value::Null, value) => clues.weigh(Change::NullAs(hash(target)), stands_for_null(value), bits, 0),
        (Value::Text([]) | Value::Bytes([]), Value::Null) => clues.plain(Change::EmptyAsNull),
        (value, Value::Null) if midnight(value) == Some(Date::ZERO) => clues.plain(Change::ZeroDateAsNull),
        (_, value) => {
            let is_placeholder = contents(value).is_some_and(|bytes| PLACEHOLDERS.contains(&bytes));
            clues.weigh(Change::Constant(hash(target)), is_placeholder, bits, 0);
        }
    }
}

fn stands_for_null(value: Value<'_>) -> bool {
    match value {
        Value::Float32(float) => float.is_nan(),
        Value::Float64(float) => float.is_nan(),
        _ => {
            let is_start =
                |date| matches!(date, Date::ZERO | Date { year: 1 | 1900 | 1970, month: 1, day: 1 });
            contents(value).is_some_and(|bytes| SPELLINGS_OF_NULL.contains(&bytes))
                || midnight(value).is_some_and(is_start)
        }
    }
}

fn is_usual_default(value: Value<'_>) -> bool {
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::Number(number) => matches!(number.as_i64(), Some(0 | -1)),
        Value::Float32(0.0) | Value::Float64(0.0) => true,
        other => stands_for_null(other),
    }
}

fn contents(value: Value<'_>) -> Option<&[u8]> {
    match value {
        Value::Text(bytes) | Value::Bytes(bytes) | Value::Json(bytes) => Some(bytes),
        _ => None,
    }
}

fn midnight(value: Value<'_>) -> Option<Date> {
    value.as_date_time().filter(|moment| moment.nanos == 0).map(|moment| moment.date)
}
