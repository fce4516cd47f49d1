//! A file's columns, each with the schema under which the Arrow reader decodes it.
//!
//! That schema has the file's levels, and none of its logical types. Given those, the reader would refuse text that
//! is not UTF-8 and the widest decimals, drop an interval's months, and wrap an INT96 round after the year 2262. So it
//! delivers values as they are stored, and a `Form` says what they stand for. Every list and map is given in the one
//! modern shape, since the reader refuses or misreads some of the older ones.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::schema::types::{SchemaDescriptor, Type as Field};
use rowproof_arrow::{Conversion, Form, MOST_DEPTH, Meaning};
use rowproof_model::{Advice, Column, Result};

use super::guard::broken;

const INT96_BYTES: i32 = 12;
/// The reader takes this much memory even for a NULL.
const LONGEST_FIXED: i32 = 64 << 20;

pub(super) struct FileColumn {
    pub name: String,
    is_optional: bool,
    /// The file's stored columns under it.
    pub leaves: Range<usize>,
    /// Of this column alone.
    pub schema: SchemaDescriptor,
    pub conversion: Conversion,
    /// Its own field id, and then that of each member of the structs in its form, depth first.
    pub ids: Vec<Option<i32>>,
}

impl FileColumn {
    pub(super) fn describe(&self) -> Column {
        self.conversion.column(&self.name, self.is_optional)
    }
}

pub(super) fn columns(
    root: &Field,
    meanings: &[Meaning],
    advice: Option<&Advice>,
) -> Result<Vec<FileColumn>> {
    let mut builder = Builder { meanings, next_leaf: 0, ids: Vec::new() };
    let column = |field: &Arc<Field>| {
        let first = builder.next_leaf;
        builder.ids.push(id(field));
        let (stored, form) = builder.field(field, 0)?;
        let root =
            Field::group_type_builder("row").with_fields(vec![Arc::new(stored)]).build().map_err(broken)?;
        Ok(FileColumn {
            name: field.name().to_owned(),
            is_optional: field.is_optional(),
            leaves: first..builder.next_leaf,
            schema: SchemaDescriptor::new(Arc::new(root)),
            conversion: Conversion::new(form, advice),
            ids: std::mem::take(&mut builder.ids),
        })
    };
    fields(root, 0)?.iter().map(column).collect()
}

fn fields(group: &Field, depth: usize) -> Result<&[Arc<Field>]> {
    if group.get_fields().is_empty() || depth > MOST_DEPTH {
        return Err(broken(format!("`{}` has no fields, or is nested too deeply", group.name())));
    }
    Ok(group.get_fields())
}

/// A field as the reader is told of it, and what it stands for.
type Plain = (Field, Form);

struct Builder<'a> {
    meanings: &'a [Meaning],
    next_leaf: usize,
    ids: Vec<Option<i32>>,
}

impl Builder<'_> {
    fn field(&mut self, field: &Field, above: usize) -> Result<Plain> {
        match field.get_basic_info().repetition() {
            Repetition::REPEATED => {
                let element = self.content(field, Repetition::REQUIRED, above + 1)?;
                list(field.name(), Repetition::REQUIRED, element, Form::List)
            }
            repetition => self.content(field, repetition, above + 1),
        }
    }

    fn content(&mut self, field: &Field, repetition: Repetition, depth: usize) -> Result<Plain> {
        if let &Field::PrimitiveType { physical_type, type_length, .. } = field {
            let meaning =
                self.meanings.get(self.next_leaf).ok_or_else(|| broken("its schema lacks a column"))?;
            self.next_leaf += 1;
            return Ok((leaf(field.name(), repetition, physical_type, type_length)?, Form::Plain(*meaning)));
        }
        if let Some(collection) = self.collection(field, repetition, depth)? {
            return Ok(collection);
        }
        let (mut stored, mut forms) = (Vec::new(), Vec::new());
        for inner in fields(field, depth)? {
            self.ids.push(id(inner));
            let (field, form) = self.field(inner, depth)?;
            stored.push(Arc::new(field));
            forms.push((inner.name().to_owned(), form));
        }
        let group = Field::group_type_builder(field.name()).with_repetition(repetition).with_fields(stored);
        Ok((group.build().map_err(broken)?, Form::Struct(forms)))
    }

    fn collection(&mut self, group: &Field, repetition: Repetition, depth: usize) -> Result<Option<Plain>> {
        let is_map = match group.get_basic_info().converted_type() {
            ConvertedType::LIST => false,
            ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE => true,
            _ => return Ok(None),
        };
        let [entry] = group.get_fields() else { return Ok(None) };
        if !is_repeated(entry) || depth > MOST_DEPTH {
            return Ok(None);
        }
        let inner = if entry.is_group() { entry.get_fields() } else { &[] };
        // Older writers left out the middle one of a list's three levels, and these are the signs of that.
        let is_element = entry.name() == "array" || entry.name() == format!("{}_tuple", group.name());
        let element = match inner {
            [only] if !is_element && !is_repeated(only) => self.field(only, depth + 1)?,
            _ => self.content(entry, Repetition::REQUIRED, depth + 1)?,
        };
        let form = if is_map && inner.len() == 2 { Form::Map } else { Form::List };
        list(group.name(), repetition, element, form).map(Some)
    }
}

fn id(field: &Field) -> Option<i32> {
    field.get_basic_info().has_id().then(|| field.get_basic_info().id())
}

fn is_repeated(field: &Field) -> bool {
    field.get_basic_info().repetition() == Repetition::REPEATED
}

fn leaf(name: &str, repetition: Repetition, physical: Physical, length: i32) -> Result<Field> {
    let (physical, length) = match physical {
        // The two are encoded alike.
        Physical::INT96 => (Physical::FIXED_LEN_BYTE_ARRAY, INT96_BYTES),
        Physical::FIXED_LEN_BYTE_ARRAY if length > LONGEST_FIXED => {
            return Err(broken(format!("`{name}` has a fixed length of over 64 MB")));
        }
        Physical::FIXED_LEN_BYTE_ARRAY => (physical, length),
        _ => (physical, -1),
    };
    Field::primitive_type_builder(name, physical)
        .with_repetition(repetition)
        .with_length(length)
        .build()
        .map_err(broken)
}

fn list(
    name: &str,
    repetition: Repetition,
    (element, inner): Plain,
    form: fn(Box<Form>) -> Form,
) -> Result<Plain> {
    let middle = Field::group_type_builder("list").with_repetition(Repetition::REPEATED);
    let middle = middle.with_fields(vec![Arc::new(element)]).build().map_err(broken)?;
    let list =
        Field::group_type_builder(name).with_repetition(repetition).with_converted_type(ConvertedType::LIST);
    Ok((list.with_fields(vec![Arc::new(middle)]).build().map_err(broken)?, form(Box::new(inner))))
}
