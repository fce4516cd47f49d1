//! A table's columns, and how each is found in a file that may have been written under other names.

use rowproof_arrow::{Form, Meaning};
use rowproof_model::RowBuf;

/// A column, or a member of a struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Tells it from the fields beside it.
    pub id: i32,
    pub name: String,
    pub kind: FieldType,
    pub nullable: bool,
    pub stored_as: StoredAs,
    /// Its one value in a file that was written before it was added. `None` for a default that we cannot read.
    pub default: Option<RowBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FieldType {
    Plain(Meaning),
    List(Box<FieldType>),
    /// Of keys, and values.
    Map(Box<[FieldType; 2]>),
    Struct(Vec<Field>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum StoredAs {
    /// In any case.
    Name(String),
    /// Under its `id`, or else under one of these names. Without a list, a file that has no ids cannot be read.
    Id { names: Option<Vec<String>> },
}

impl Field {
    /// Whether a file's field is this one. `None` if nothing tells.
    pub fn is_stored_as(&self, id: Option<i32>, name: &str) -> Option<bool> {
        Some(match (&self.stored_as, id) {
            (StoredAs::Name(own), _) => is_same_name(own, name),
            (StoredAs::Id { .. }, Some(id)) => id == self.id,
            (StoredAs::Id { names }, None) => names.as_ref()?.iter().any(|own| own == name),
        })
    }
}

pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

impl FieldType {
    /// As a file that was written today would hold it.
    pub fn form(&self) -> Form {
        match self {
            FieldType::Plain(meaning) => Form::Plain(*meaning),
            FieldType::List(element) => Form::List(Box::new(element.form())),
            FieldType::Map(entry) => {
                let names = ["key", "value"].map(str::to_owned).into_iter();
                Form::Map(Box::new(Form::Struct(names.zip(entry.iter().map(FieldType::form)).collect())))
            }
            FieldType::Struct(fields) => {
                Form::Struct(fields.iter().map(|field| (field.name.clone(), field.kind.form())).collect())
            }
        }
    }
}
