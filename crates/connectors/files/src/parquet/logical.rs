//! What a stored column's values stand for, by its logical type.

use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::ColumnDescriptor;
use rowproof_arrow::{Meaning, Unit};

/// `None` for a decimal whose scale is out of range.
pub(super) fn meaning(column: &ColumnDescriptor) -> Option<Meaning> {
    Some(match column.logical_type_ref() {
        Some(LogicalType::Time(time)) => Meaning::Time(unit(&time.unit)),
        Some(LogicalType::Timestamp(at)) if at.is_adjusted_to_u_t_c => Meaning::Instant(unit(&at.unit)),
        Some(LogicalType::Timestamp(at)) => Meaning::Timestamp(unit(&at.unit)),
        Some(LogicalType::Uuid) => Meaning::Uuid,
        Some(LogicalType::Float16) => Meaning::Float16,
        Some(LogicalType::Unknown) => Meaning::Unknown,
        // The crate gives every other logical type its older equivalent.
        _ => return converted(column),
    })
}

fn converted(column: &ColumnDescriptor) -> Option<Meaning> {
    Some(match (column.converted_type(), column.physical_type()) {
        (ConvertedType::DECIMAL, _) => Meaning::Decimal {
            precision: column.type_precision().try_into().ok()?,
            scale: u16::try_from(column.type_scale()).ok()?.into(),
        },
        (ConvertedType::UTF8, _) => Meaning::Text,
        (ConvertedType::ENUM, _) => Meaning::Enum,
        (ConvertedType::JSON, _) => Meaning::Json,
        (ConvertedType::DATE, _) => Meaning::Date,
        (ConvertedType::TIME_MILLIS, _) => Meaning::Time(Unit::Millis),
        (ConvertedType::TIME_MICROS, _) => Meaning::Time(Unit::Micros),
        (ConvertedType::TIMESTAMP_MILLIS, _) => Meaning::Instant(Unit::Millis),
        (ConvertedType::TIMESTAMP_MICROS, _) => Meaning::Instant(Unit::Micros),
        (ConvertedType::INTERVAL, _) => Meaning::Interval,
        (ConvertedType::UINT_8, _) => Meaning::Unsigned(8),
        (ConvertedType::UINT_16, _) => Meaning::Unsigned(16),
        (ConvertedType::UINT_32, _) => Meaning::Unsigned(32),
        (ConvertedType::UINT_64, _) => Meaning::Unsigned(64),
        (ConvertedType::INT_8, _) => Meaning::Signed(8),
        (ConvertedType::INT_16, _) => Meaning::Signed(16),
        (_, Physical::INT32) => Meaning::Signed(32),
        (_, Physical::INT64) => Meaning::Signed(64),
        (_, Physical::INT96) => Meaning::Int96,
        (_, Physical::BOOLEAN) => Meaning::Boolean,
        (_, Physical::FLOAT) => Meaning::Float32,
        (_, Physical::DOUBLE) => Meaning::Float64,
        (_, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Meaning::Bytes,
    })
}

fn unit(unit: &TimeUnit) -> Unit {
    match unit {
        TimeUnit::MILLIS => Unit::Millis,
        TimeUnit::MICROS => Unit::Micros,
        TimeUnit::NANOS => Unit::Nanos,
    }
}
