//! Partition values, which a Delta log holds as text.

use std::collections::HashMap;

use delta_kernel::expressions::Scalar;
use delta_kernel::schema::{DataType, PrimitiveType};
use jiff::tz::TimeZone;
use rowproof_model::{Date, Result, RowBuf, Value};

use super::{damaged, schema};
use crate::field::is_same_name;
use crate::values::{MICROS, cell, moment};
use crate::{Field, Partition};

pub(super) struct Partitioning {
    columns: Vec<Column>,
    zone: Option<TimeZone>,
}

struct Column {
    id: i32,
    stored_name: String,
    kind: PrimitiveType,
}

impl Partitioning {
    pub(super) fn of(
        found: &delta_kernel::Snapshot,
        fields: &[Field],
        zone: Option<TimeZone>,
    ) -> Result<Self> {
        let (configuration, schema) = (found.table_configuration(), found.schema());
        let column = |name: &String| {
            let unknown = || damaged(&format!("it is partitioned by `{name}`, which is no plain column"));
            let mut all = schema.fields().zip(fields);
            let (declared, field) =
                all.find(|(_, field)| is_same_name(&field.name, name)).ok_or_else(unknown)?;
            let DataType::Primitive(kind) = declared.data_type.clone() else { return Err(unknown()) };
            let stored_name = schema::stored_name(declared, configuration.column_mapping_mode())?.to_owned();
            Ok(Column { id: field.id, stored_name, kind })
        };
        let columns =
            configuration.metadata().partition_columns().iter().map(column).collect::<Result<_>>()?;
        Ok(Partitioning { columns, zone })
    }

    /// The kernel leaves NULLs out of `texts`.
    pub(super) fn values(&self, texts: &HashMap<String, String>) -> Vec<Partition> {
        let value = |column: &Column| {
            let text = texts.iter().find(|(name, _)| is_same_name(name, &column.stored_name));
            let text = text.map_or("", |(_, text)| text);
            let local = PrimitiveType::TimestampNtz.parse_scalar(text).ok();
            let (value, is_zoneless) = match (&column.kind, local, &self.zone) {
                (PrimitiveType::Timestamp, Some(Scalar::TimestampNtz(micros)), Some(zone)) => {
                    (in_zone(micros, zone), false)
                }
                (PrimitiveType::Timestamp, Some(Scalar::TimestampNtz(_)), None) => {
                    (parse(&column.kind, text), true)
                }
                _ => (parse(&column.kind, text), false),
            };
            Partition { field: column.id, value, is_zoneless }
        };
        self.columns.iter().map(value).collect()
    }
}

fn in_zone(micros: i64, zone: &TimeZone) -> Option<RowBuf> {
    let local = TimeZone::UTC.to_datetime(jiff::Timestamp::from_microsecond(micros).ok()?);
    Some(cell(Value::Instant(moment(zone.to_timestamp(local).ok()?.as_microsecond(), MICROS))))
}

fn parse(kind: &PrimitiveType, text: &str) -> Option<RowBuf> {
    Some(match kind {
        // The protocol makes an empty value NULL, whatever the type.
        _ if text.is_empty() => cell(Value::Null),
        PrimitiveType::Binary => cell(Value::Bytes(&unescaped(text).unwrap_or_else(|| text.into()))),
        // A value keeps its spelling when its column is widened, and the kernel insists on today's scale and type.
        PrimitiveType::Decimal(_) => {
            let mut number = RowBuf::new();
            number.push_number(text.as_bytes()).then_some(number)?
        }
        PrimitiveType::TimestampNtz if !text.contains(':') => parse(kind, &format!("{text} 00:00:00"))?,
        _ => match kind.parse_scalar(text).ok()? {
            Scalar::Byte(number) => cell(Value::integer(number.into())),
            Scalar::Short(number) => cell(Value::integer(number.into())),
            Scalar::Integer(number) => cell(Value::integer(number.into())),
            Scalar::Long(number) => cell(Value::integer(number)),
            Scalar::Float(float) => cell(Value::Float32(float)),
            Scalar::Double(float) => cell(Value::Float64(float)),
            Scalar::String(text) => cell(Value::text(&text)),
            Scalar::Boolean(truth) => cell(Value::Bool(truth)),
            Scalar::Date(days) => cell(Value::Date(Date::from_days(days.into()))),
            Scalar::Timestamp(micros) => cell(Value::Instant(moment(micros, MICROS))),
            Scalar::TimestampNtz(micros) => cell(Value::Timestamp(moment(micros, MICROS))),
            _ => return None,
        },
    })
}

/// Spark writes a binary value as the text that its bytes spell, and delta-rs writes `\u00FF` for each byte.
fn unescaped(text: &str) -> Option<Vec<u8>> {
    let byte = |digits: &str| u8::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 2);
    text.strip_prefix("\\u00")?.split("\\u00").map(byte).collect()
}
