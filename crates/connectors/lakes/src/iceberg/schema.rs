//! An Iceberg table's schema as fields, and its metadata's literals as values.

use std::sync::Arc;

use ::iceberg::spec::{
    Literal, MappedField, NameMapping, NestedField, PrimitiveLiteral, PrimitiveType, Schema, TableMetadata,
    Type,
};
use rowproof_arrow::{Meaning, Unit};
use rowproof_model::{Date, Result, RowBuf, Time, Value};

use crate::values::{MICROS, NANOS, cell, decimal, moment, unreadable_type, unsupported};
use crate::{Field, FieldType, StoredAs};

const NAME_MAPPING: &str = "schema.name-mapping.default";

pub(super) struct Schemas<'a> {
    /// The one that is read, and then all, from the latest.
    all: Vec<&'a Schema>,
    /// For files that were written outside Iceberg, and so have no ids.
    mapping: Option<Vec<Arc<MappedField>>>,
}

impl<'a> Schemas<'a> {
    pub(super) fn of(metadata: &'a TableMetadata, read: &'a Schema) -> Result<Self> {
        let mut all: Vec<&Schema> = metadata.schemas_iter().map(Arc::as_ref).collect();
        all.sort_by_key(|schema| std::cmp::Reverse(schema.schema_id()));
        all.insert(0, read);
        let mapping =
            metadata.properties().get(NAME_MAPPING).map(|json| serde_json::from_str(json)).transpose();
        let mapping: Option<NameMapping> =
            mapping.map_err(|error| super::damaged("its name mapping", error))?;
        let mapping = mapping.map(|mapping| mapping.fields().iter().cloned().map(Arc::new).collect());
        Ok(Schemas { all, mapping })
    }

    pub(super) fn fields(&self) -> Result<Vec<Field>> {
        let columns = self.all.iter().take(1).flat_map(|schema| schema.as_struct().fields());
        columns.map(|column| self.field(column)).collect()
    }

    /// A delete file goes on applying after its column has been dropped.
    pub(super) fn equality_field(&self, id: i32) -> Result<Field> {
        let column = self.column(id).filter(|column| column.field_type.is_primitive());
        self.field(column.ok_or_else(|| unsupported("it deletes rows by a nested or unknown field"))?)
    }

    /// `None` if the table has no such column, or the literal is not of its type.
    pub(super) fn value(&self, id: i32, literal: Option<&Literal>) -> Option<RowBuf> {
        value(&self.column(id)?.field_type, literal)
    }

    fn column(&self, id: i32) -> Option<&'a NestedField> {
        let mut columns = self.all.iter().flat_map(|schema| schema.as_struct().fields());
        columns.find(|column| column.id == id).map(Arc::as_ref)
    }

    fn field(&self, field: &NestedField) -> Result<Field> {
        Ok(Field {
            id: field.id,
            name: field.name.clone(),
            kind: self.kind(&field.name, &field.field_type)?,
            nullable: !field.required,
            stored_as: StoredAs::Id { names: self.mapping.as_deref().map(|all| mapped_names(all, field.id)) },
            default: value(&field.field_type, field.initial_default.as_ref()),
        })
    }

    fn kind(&self, name: &str, declared: &Type) -> Result<FieldType> {
        let inner = |field: &NestedField| self.kind(name, &field.field_type);
        Ok(match declared {
            Type::Primitive(plain) => FieldType::Plain(meaning(plain)),
            Type::List(list) => FieldType::List(Box::new(inner(&list.element_field)?)),
            Type::Map(map) => FieldType::Map(Box::new([inner(&map.key_field)?, inner(&map.value_field)?])),
            Type::Struct(group) => FieldType::Struct(
                group.fields().iter().map(|field| self.field(field)).collect::<Result<_>>()?,
            ),
            Type::Variant(_) => return Err(unreadable_type(name, "variant")),
        })
    }
}

fn mapped_names(fields: &[Arc<MappedField>], id: i32) -> Vec<String> {
    let names = |field: &Arc<MappedField>| match field.field_id() == Some(id) {
        true => field.names().to_vec(),
        false => mapped_names(field.fields(), id),
    };
    fields.iter().flat_map(names).collect()
}

fn meaning(plain: &PrimitiveType) -> Meaning {
    match *plain {
        PrimitiveType::Boolean => Meaning::Boolean,
        PrimitiveType::Int => Meaning::Signed(32),
        PrimitiveType::Long => Meaning::Signed(64),
        PrimitiveType::Float => Meaning::Float32,
        PrimitiveType::Double => Meaning::Float64,
        PrimitiveType::Decimal { precision, scale } => {
            Meaning::Decimal { precision, scale: scale.cast_signed() }
        }
        PrimitiveType::Date => Meaning::Date,
        PrimitiveType::Time => Meaning::Time(Unit::Micros),
        PrimitiveType::Timestamp => Meaning::Timestamp(Unit::Micros),
        PrimitiveType::Timestamptz => Meaning::Instant(Unit::Micros),
        PrimitiveType::TimestampNs => Meaning::Timestamp(Unit::Nanos),
        PrimitiveType::TimestamptzNs => Meaning::Instant(Unit::Nanos),
        PrimitiveType::String => Meaning::Text,
        PrimitiveType::Uuid => Meaning::Uuid,
        PrimitiveType::Fixed(_) | PrimitiveType::Binary => Meaning::Bytes,
    }
}

/// The literal may date from before its column was widened.
fn value(declared: &Type, literal: Option<&Literal>) -> Option<RowBuf> {
    use {PrimitiveLiteral as Is, PrimitiveType as As};
    let Some(literal) = literal else { return Some(cell(Value::Null)) };
    let (Type::Primitive(declared), Literal::Primitive(literal)) = (declared, literal) else { return None };
    Some(cell(match (declared, literal) {
        (As::Boolean, &Is::Boolean(truth)) => Value::Bool(truth),
        (As::Int | As::Long, &Is::Int(number)) => Value::integer(number.into()),
        (As::Long, &Is::Long(number)) => Value::integer(number),
        (As::Float, Is::Float(float)) => Value::Float32(float.0),
        (As::Double, Is::Float(float)) => Value::Float64(float.0.into()),
        (As::Double, Is::Double(float)) => Value::Float64(float.0),
        (&As::Decimal { scale, .. }, &Is::Int128(units)) => {
            return Some(decimal(units, scale.try_into().ok()?));
        }
        (As::Date, &Is::Int(days)) => Value::Date(Date::from_days(days.into())),
        (As::Timestamp | As::TimestampNs, &Is::Int(days)) => {
            Value::Timestamp(Date::from_days(days.into()).midnight())
        }
        (As::Time, &Is::Long(count)) => Value::Time(Time(count.checked_mul(MICROS)?)),
        (As::Timestamp, &Is::Long(count)) => Value::Timestamp(moment(count, MICROS)),
        (As::Timestamptz, &Is::Long(count)) => Value::Instant(moment(count, MICROS)),
        (As::TimestampNs, &Is::Long(count)) => Value::Timestamp(moment(count, NANOS)),
        (As::TimestamptzNs, &Is::Long(count)) => Value::Instant(moment(count, NANOS)),
        (As::String, Is::String(text)) => Value::text(text),
        (As::Uuid, Is::UInt128(bits)) => Value::Uuid(bits.to_be_bytes()),
        (As::Fixed(_) | As::Binary, Is::Binary(bytes)) => Value::Bytes(bytes),
        _ => return None,
    }))
}
