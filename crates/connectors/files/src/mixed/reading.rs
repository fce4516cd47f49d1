//! Turns one cell into a value. A cell that is not of its column's type stays as it is, and so differs.

use rowproof_model::{Error, Number, Result, RowBuf, Type, Value};
use serde_json::value::RawValue;

use super::{Cell, Family};
use crate::csv::cells::{self, Cells, Parser, as_double, misfit};
use crate::csv::evidence::Content;
use crate::csv::records::{Field, Form};

/// How one column is read.
pub(super) struct Reading {
    pub family: Family,
    pub kind: Type,
    pub is_loose: bool,
    pub content: Content,
    /// For its strings.
    pub cells: Cells,
}

/// Space that is used again for each cell.
#[derive(Default)]
pub(super) struct Spare {
    fields: cells::Spare,
    bytes: Vec<u8>,
    digits: String,
    shortest: String,
}

/// The field that a CSV file would have for a string or a NULL. Only a bare one may be a word for NULL.
pub(super) fn field(family: Family, cell: Cell<'_>) -> Option<Field<'_>> {
    let (text, form) = match (family, cell) {
        (Family::Json, Cell::Null) => (&[][..], Form::Null),
        (Family::Sheet, Cell::Null) => (&[][..], Form::Bare),
        (Family::Sheet, Cell::Text(text @ [_, ..])) => (text, Form::Bare),
        (_, Cell::Text(text)) => (text, Form::Quoted),
        _ => return None,
    };
    Some(Field { text, form })
}

impl Reading {
    pub fn push(&self, cell: Cell<'_>, spare: &mut Spare, row: &mut RowBuf) -> Result<()> {
        let is_json = self.family == Family::Json;
        match (cell, &self.kind) {
            (Cell::Null, _) if is_json || !self.is_loose => row.push(Value::Null),
            (Cell::Text(text), Type::Json) if is_json && !self.is_document(text) => {
                row.push(Value::Json(
                    serde_json::Value::from(String::from_utf8_lossy(text)).to_string().as_bytes(),
                ));
            }
            (Cell::Number(text) | Cell::Nested(text), Type::Json) => row.push(Value::Json(text)),
            (Cell::Number(text), Type::Text { .. })
            | (Cell::Nested(text), Type::Text { .. } | Type::Array(_)) => {
                row.push(Value::Text(text));
            }
            (Cell::Nested(text), _) => row.push(Value::Json(text)),
            (Cell::Number(text), _) => row.push(self.number(text, spare)?),
            (Cell::Rounded(float), Type::Float32 | Type::Float64) => row.push(Value::Float64(float)),
            (Cell::Rounded(_), _) => {
                return Err(Error::new("it is a whole number with more digits than a sheet keeps")
                    .with_help("export the column as text, or leave it out with --exclude"));
            }
            (Cell::Other(value), Type::Text { .. }) => row.push(Value::text(&value.to_string())),
            (Cell::Other(value @ Value::Bool(_)), Type::Json) => {
                row.push(Value::Json(value.to_string().as_bytes()))
            }
            (Cell::Other(Value::Bool(bit)), _) if self.cells.parser.is_number() => {
                row.push(Value::integer(bit.into()))
            }
            (Cell::Other(Value::Date(date)), Type::Timestamp { .. }) => {
                row.push(Value::Timestamp(date.midnight()))
            }
            (Cell::Other(value), _) => row.push(value),
            (Cell::Null | Cell::Text(_), _) => {
                if let Some(field) = field(self.family, cell) {
                    self.cells.read(field, &mut spare.fields, |value| row.push(value))?;
                }
            }
        }
        Ok(())
    }

    /// Many writers put a JSON column's documents into strings. One that nests them does not.
    fn is_document(&self, text: &[u8]) -> bool {
        self.content == Content::Text && serde_json::from_slice::<&RawValue>(text).is_ok()
    }

    fn number<'a>(&self, text: &[u8], spare: &'a mut Spare) -> Result<Value<'a>> {
        let Spare { bytes, digits, shortest, .. } = spare;
        let number = Number::parse(text, digits).ok_or_else(|| {
            misfit(text, "has too many digits")
                .with_help("write it as a string, or leave the column out with --exclude")
        })?;
        let value = Value::Number(number);
        Ok(match (self.cells.parser, number.as_i64()) {
            (Parser::Double, _) => as_double(value, text.len(), bytes, shortest).unwrap_or(value),
            (Parser::Boolean, Some(bit @ (0 | 1))) => Value::Bool(bit == 1),
            _ => value,
        })
    }
}
