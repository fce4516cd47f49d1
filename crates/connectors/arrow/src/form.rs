//! A column's type, as a tree of lists, maps and structs over plain values.

use arrow_schema::{DataType, Field, TimeUnit};
use rowproof_model::{Error, Result, RowBuf, Type};

use super::extension;
use super::meaning::{Meaning, Unit};

/// Values are converted by recursion.
pub const MOST_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub enum Form {
    Plain(Meaning),
    List(Box<Form>),
    /// A list of this entry, which is a struct of a key and a value.
    Map(Box<Form>),
    Struct(Vec<(String, Form)>),
    /// Each value is of one of these members.
    Union(Vec<(String, Form)>),
    /// A struct that has other members by now than those that it was `stored` with.
    Evolved {
        stored: Vec<(String, Form)>,
        shown: Vec<(String, Member)>,
    },
}

#[derive(Clone, Debug)]
pub enum Member {
    /// A position among the stored ones.
    Stored(usize),
    /// The one plain value that it always has.
    Fixed(RowBuf),
}

enum Refusal {
    TooDeep,
    /// With the type's name.
    Opaque(String),
}

impl Form {
    /// What Arrow itself says that the field's values stand for.
    pub fn of(field: &Field) -> Result<Form> {
        Form::of_type(field.data_type(), field, 0).map_err(|refusal| match refusal {
            Refusal::TooDeep => {
                Error::new(format!("`{}` is nested more than {MOST_DEPTH} deep", field.name()))
                    .with_help("write it again with fewer levels")
            }
            Refusal::Opaque(name) => {
                Error::new(format!("`{}` holds the type {name}, whose encoding is unknown", field.name()))
                    .with_help("write it again as text")
            }
        })
    }

    /// `field` may name an extension type.
    fn of_type(stored: &DataType, field: &Field, depth: usize) -> Result<Form, Refusal> {
        if depth > MOST_DEPTH {
            return Err(Refusal::TooDeep);
        }
        if !matches!(stored, DataType::Dictionary(..) | DataType::RunEndEncoded(..))
            && let Some(meaning) = extension::meaning(field, stored).map_err(Refusal::Opaque)?
        {
            return Ok(Form::Plain(meaning));
        }
        let inner = |field: &Field| Form::of_type(field.data_type(), field, depth + 1);
        let named = |field: &Field| Ok((field.name().clone(), inner(field)?));
        Ok(Form::Plain(match stored {
            DataType::Null => Meaning::Unknown,
            DataType::Boolean => Meaning::Boolean,
            DataType::Int8 => Meaning::Signed(8),
            DataType::Int16 => Meaning::Signed(16),
            DataType::Int32 => Meaning::Signed(32),
            DataType::Int64 => Meaning::Signed(64),
            DataType::UInt8 => Meaning::Unsigned(8),
            DataType::UInt16 => Meaning::Unsigned(16),
            DataType::UInt32 => Meaning::Unsigned(32),
            DataType::UInt64 => Meaning::Unsigned(64),
            DataType::Float16 => Meaning::Float16,
            DataType::Float32 => Meaning::Float32,
            DataType::Float64 => Meaning::Float64,
            &DataType::Decimal32(precision, scale)
            | &DataType::Decimal64(precision, scale)
            | &DataType::Decimal128(precision, scale)
            | &DataType::Decimal256(precision, scale) => {
                Meaning::Decimal { precision: precision.into(), scale: scale.into() }
            }
            DataType::Date32 => Meaning::Date,
            // It should count whole days, but writers also store times in it.
            DataType::Date64 => Meaning::Timestamp(Unit::Millis),
            DataType::Time32(of) | DataType::Time64(of) => Meaning::Time(unit(of)),
            DataType::Timestamp(of, None) => Meaning::Timestamp(unit(of)),
            DataType::Timestamp(of, Some(zone)) if zone.is_empty() => Meaning::Timestamp(unit(of)),
            DataType::Timestamp(of, Some(_)) => Meaning::Instant(unit(of)),
            DataType::Duration(of) => Meaning::Duration(unit(of)),
            DataType::Interval(_) => Meaning::Interval,
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Meaning::Text,
            DataType::Binary
            | DataType::LargeBinary
            | DataType::BinaryView
            | DataType::FixedSizeBinary(_) => Meaning::Bytes,
            DataType::List(element)
            | DataType::LargeList(element)
            | DataType::ListView(element)
            | DataType::LargeListView(element)
            | DataType::FixedSizeList(element, _) => return Ok(Form::List(Box::new(inner(element)?))),
            DataType::Map(entry, _) => return Ok(Form::Map(Box::new(inner(entry)?))),
            DataType::Struct(fields) => {
                return fields.iter().map(|field| named(field)).collect::<Result<_, _>>().map(Form::Struct);
            }
            DataType::Union(members, _) => {
                return members
                    .iter()
                    .map(|(_, field)| named(field))
                    .collect::<Result<_, _>>()
                    .map(Form::Union);
            }
            DataType::Dictionary(_, values) => return Form::of_type(values, field, depth + 1),
            DataType::RunEndEncoded(_, values) => {
                let field = if field.extension_type_name().is_some() { field } else { values };
                return Form::of_type(values.data_type(), field, depth + 1);
            }
        }))
    }

    /// Whether any plain value within it has such a meaning.
    pub fn holds(&self, is_such: fn(Meaning) -> bool) -> bool {
        match self {
            Form::Plain(meaning) => is_such(*meaning),
            Form::List(inner) | Form::Map(inner) => inner.holds(is_such),
            Form::Struct(fields) | Form::Union(fields) | Form::Evolved { stored: fields, .. } => {
                fields.iter().any(|(_, field)| field.holds(is_such))
            }
        }
    }

    /// Whether no array can hold it.
    pub(super) fn is_json(&self) -> bool {
        match self {
            Form::Plain(_) => false,
            Form::List(element) => element.is_json(),
            Form::Map(_) | Form::Struct(_) | Form::Union(_) | Form::Evolved { .. } => true,
        }
    }

    /// With its name for people.
    pub(super) fn kind(&self) -> (Type, String) {
        match self {
            Form::Plain(meaning) => meaning.kind(),
            Form::Struct(_) | Form::Evolved { .. } => (Type::Json, "struct".to_owned()),
            Form::Union(_) => (Type::Json, "union".to_owned()),
            Form::Map(_) => (Type::Json, "map".to_owned()),
            Form::List(element) => {
                let (kind, name) = element.kind();
                let is_whole = element.is_json() || matches!(kind, Type::Array(_));
                (if is_whole { kind } else { Type::Array(Box::new(kind)) }, format!("list of {name}"))
            }
        }
    }
}

fn unit(unit: &TimeUnit) -> Unit {
    match unit {
        TimeUnit::Second => Unit::Seconds,
        TimeUnit::Millisecond => Unit::Millis,
        TimeUnit::Microsecond => Unit::Micros,
        TimeUnit::Nanosecond => Unit::Nanos,
    }
}
