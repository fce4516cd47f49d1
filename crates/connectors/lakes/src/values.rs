//! What both formats' metadata needs for its values and types.

use rowproof_model::{Date, DateTime, Error, NANOS_PER_DAY, RowBuf, Value};

pub(crate) const MICROS: i64 = 1000;
pub(crate) const NANOS: i64 = 1;

pub(crate) fn cell(value: Value<'_>) -> RowBuf {
    RowBuf::from_iter([value])
}

pub(crate) fn decimal(units: i128, scale: u16) -> RowBuf {
    let mut cell = RowBuf::new();
    cell.push_decimal(units, scale);
    cell
}

/// From a count since 1970, of a unit that has so many nanoseconds.
pub(crate) fn moment(count: i64, unit: i64) -> DateTime {
    let per_day = NANOS_PER_DAY / unit;
    DateTime { date: Date::from_days(count.div_euclid(per_day)), nanos: count.rem_euclid(per_day) * unit }
}

pub(crate) fn unreadable_type(field: &str, kind: &str) -> Error {
    unsupported(&format!("`{field}` is of the type {kind}"))
}

/// Reading the files regardless could show rows or values that the table does not have.
pub(crate) fn unsupported(what: &str) -> Error {
    Error::new(format!("{what}, which rowproof cannot read")).with_help(ANOTHER_WAY)
}

pub(crate) const ANOTHER_WAY: &str =
    "read the table through a query engine with an adbc: address, or export its rows to plain Parquet";
