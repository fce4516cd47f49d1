//! A Delta table's schema as fields.

use delta_kernel::schema::{
    ColumnMetadataKey, DataType, MetadataValue, PrimitiveType, StructField, StructType,
};
use delta_kernel::table_features::ColumnMappingMode;
use rowproof_arrow::{Meaning, Unit};
use rowproof_model::{Result, Value};

use super::damaged;
use crate::values::{cell, unreadable_type};
use crate::{Field, FieldType, StoredAs};

pub(super) fn fields(group: &StructType, mode: ColumnMappingMode) -> Result<Vec<Field>> {
    let field = |(field, position): (&StructField, i32)| {
        let stored_name = stored_name(field, mode)?;
        let (id, stored_as) = match mode {
            ColumnMappingMode::Id => {
                let id = field.column_mapping_id().and_then(|id| id.try_into().ok());
                let id = id.ok_or_else(|| damaged(&format!("`{}` has no id", field.name)))?;
                // A table that was converted keeps files without ids, whose names say nothing once one is reused.
                (id, StoredAs::Id { names: None })
            }
            _ => (position, StoredAs::Name(stored_name.to_owned())),
        };
        Ok(Field {
            id,
            name: field.name.clone(),
            kind: kind(&field.name, &field.data_type, mode)?,
            nullable: field.nullable,
            stored_as,
            default: Some(cell(Value::Null)),
        })
    };
    group.fields().zip(0..).map(field).collect()
}

pub(super) fn stored_name(field: &StructField, mode: ColumnMappingMode) -> Result<&str> {
    match (mode, field.get_config_value(&ColumnMetadataKey::ColumnMappingPhysicalName)) {
        (ColumnMappingMode::None, _) => Ok(&field.name),
        (_, Some(MetadataValue::String(name))) => Ok(name),
        _ => Err(damaged(&format!("`{}` has no physical name", field.name))),
    }
}

fn kind(name: &str, declared: &DataType, mode: ColumnMappingMode) -> Result<FieldType> {
    let inner = |declared| kind(name, declared, mode);
    Ok(match declared {
        DataType::Primitive(plain) => {
            FieldType::Plain(meaning(plain).ok_or_else(|| unreadable_type(name, &plain.to_string()))?)
        }
        DataType::Array(list) => FieldType::List(Box::new(inner(&list.element_type)?)),
        DataType::Map(map) => FieldType::Map(Box::new([inner(&map.key_type)?, inner(&map.value_type)?])),
        DataType::Struct(group) => FieldType::Struct(fields(group, mode)?),
        DataType::Variant(_) => return Err(unreadable_type(name, "variant")),
    })
}

fn meaning(plain: &PrimitiveType) -> Option<Meaning> {
    Some(match plain {
        PrimitiveType::String => Meaning::Text,
        PrimitiveType::Long => Meaning::Signed(64),
        PrimitiveType::Integer => Meaning::Signed(32),
        PrimitiveType::Short => Meaning::Signed(16),
        PrimitiveType::Byte => Meaning::Signed(8),
        PrimitiveType::Float => Meaning::Float32,
        PrimitiveType::Double => Meaning::Float64,
        PrimitiveType::Boolean => Meaning::Boolean,
        PrimitiveType::Binary => Meaning::Bytes,
        PrimitiveType::Date => Meaning::Date,
        PrimitiveType::Timestamp => Meaning::Instant(Unit::Micros),
        PrimitiveType::TimestampNtz => Meaning::Timestamp(Unit::Micros),
        PrimitiveType::Void => Meaning::Unknown,
        PrimitiveType::Decimal(decimal) => {
            Meaning::Decimal { precision: decimal.precision().into(), scale: decimal.scale().into() }
        }
        PrimitiveType::IntervalYearMonth | PrimitiveType::IntervalDayTime => return None,
    })
}
