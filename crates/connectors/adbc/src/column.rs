//! How a column is read: as the driver's Arrow array, or as text where that would lose something.
//!
//! `Column::native` is empty for the first. For the second it is the SQL that prints the value, with `{}` for the
//! column. After `REFUSED`, it is the reason why the column cannot be read. After `BOOLEANS_AS_BYTES`,
//! it is a type to which the column is cast.

use std::mem::discriminant;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use rowproof_arrow::{Conversion, Form, Meaning, Spare, Values};
use rowproof_model::{Column, Error, Result, RowBuf, Type, Value};
use rowproof_sql::{Record, printed};

const REFUSED: &str = "refused: ";
const BOOLEANS_AS_BYTES: &str = "booleans as bytes: ";

/// In Arrow, a union is NULL if its member is. DuckDB tells the two apart, and prints the second as a word.
const CHECKED_UNION: &str = "CASE WHEN CAST({} AS VARCHAR) = 'NULL' \
    THEN error('a union whose member is NULL is read only through an expression, such as to_json') ELSE {} END";

/// The column as Arrow describes it.
pub(crate) fn described(field: &Field) -> Column {
    match Form::of(field) {
        Ok(form) => {
            Column { native: String::new(), ..Conversion::new(form, None).column(field.name(), true) }
        }
        Err(_) => {
            let (name, declared) =
                (field.name().clone(), field.extension_type_name().unwrap_or_default().into());
            let column = Column { name, declared, nullable: true, ..Column::default() };
            refused(column, "the driver gives its type in an unknown encoding")
        }
    }
}

/// `reason` is to follow "since".
pub(crate) fn refused(column: Column, reason: &str) -> Column {
    Column { native: format!("{REFUSED}{reason}"), ..column }
}

pub(crate) fn is_refused(column: &Column) -> bool {
    column.native.starts_with(REFUSED)
}

pub(crate) fn printed_by(column: Column, sql: &str) -> Column {
    Column { native: sql.to_owned(), ..column }
}

/// `cast` is the column's type, with an integer of 8 bits for each boolean and for nothing else.
pub(crate) fn with_booleans_as_bytes(column: Column, cast: &str) -> Column {
    Column { native: format!("{BOOLEANS_AS_BYTES}{cast}"), ..column }
}

fn restore_booleans(form: &mut Form) {
    match form {
        Form::Plain(meaning @ Meaning::Signed(8)) => *meaning = Meaning::Boolean,
        Form::Plain(_) => {}
        Form::List(inner) | Form::Map(inner) => restore_booleans(inner),
        Form::Struct(members) | Form::Union(members) | Form::Evolved { stored: members, .. } => {
            members.iter_mut().for_each(|(_, member)| restore_booleans(member));
        }
    }
}

fn is_printed(column: &Column) -> bool {
    !column.native.is_empty() && !column.native.starts_with(BOOLEANS_AS_BYTES)
}

/// What selects the column.
pub(crate) fn output(column: &Column, operand: &str) -> Result<String> {
    let checked = column.declared.starts_with("UNION(").then(|| CHECKED_UNION.replace("{}", operand));
    let operand = checked.as_deref().unwrap_or(operand);
    if let Some(cast) = column.native.strip_prefix(BOOLEANS_AS_BYTES) {
        return Ok(format!("CAST({operand} AS {cast})"));
    }
    match column.native.strip_prefix(REFUSED) {
        Some(reason) => Err(Error::new(format!("`{}` cannot be read exactly, since {reason}", column.name))
            .with_help("cast it to text with --source-expression or --target-expression")
            .or_exclude(&column.name)),
        None if column.native.is_empty() => Ok(operand.to_owned()),
        None => Ok(column.native.replace("{}", operand)),
    }
}

/// Whether values that the driver gives as `found` are those of a column of `kind`. Widths may differ, since a driver
/// may choose them by the values, and every width is read exactly.
fn is_alike(kind: &Type, found: &Type) -> bool {
    match (kind, found) {
        (Type::Integer { .. } | Type::Decimal { .. }, Type::Integer { .. } | Type::Decimal { .. }) => true,
        (Type::Enum, Type::Text { .. }) => true,
        (Type::Array(kind), Type::Array(found)) => is_alike(kind, found),
        _ => discriminant(kind) == discriminant(found),
    }
}

fn is_text(found: &Type) -> bool {
    matches!(found, Type::Text { .. } | Type::Json) || matches!(found, Type::Array(inner) if is_text(inner))
}

/// Turns a result's arrays into the values of the columns that were asked for.
pub(crate) struct Decoder {
    columns: Vec<(Column, Conversion)>,
    spare: Spare,
    text: RowBuf,
}

impl Decoder {
    pub fn new(columns: &[Column], schema: &Schema) -> Result<Decoder> {
        let decoding = |(at, column): (usize, &Column)| {
            let mut form = Form::of(schema.fields().get(at).ok_or_else(garbled)?)?;
            if column.native.starts_with(BOOLEANS_AS_BYTES) {
                restore_booleans(&mut form);
            }
            let conversion = Conversion::new(form, None);
            let found = conversion.column("", true);
            let is_expected =
                if is_printed(column) { is_text(&found.kind) } else { is_alike(&column.kind, &found.kind) };
            if is_expected || column.loose {
                return Ok((column.clone(), conversion));
            }
            let change =
                format!("`{}` was {}, and now comes as {}", column.name, column.declared, found.declared);
            Err(Error::new(change)
                .with_help("if its type has changed, compare it again")
                .or_exclude(&column.name))
        };
        let columns = columns.iter().enumerate().map(decoding).collect::<Result<_>>()?;
        Ok(Decoder { columns, spare: Spare::default(), text: RowBuf::new() })
    }

    /// Appends the values of row `at`.
    pub fn push(&mut self, arrays: &[Values], at: usize, cells: &mut RowBuf) -> Result<()> {
        for ((column, conversion), values) in self.columns.iter().zip(arrays) {
            let pushed = if !is_printed(column) {
                conversion.push(values, at, &mut self.spare, cells)
            } else {
                self.text.clear();
                (conversion.push(values, at, &mut self.spare, &mut self.text))
                    .and_then(|()| push_printed(&column.kind, self.text.as_row().get(0)?, cells))
            };
            pushed.ok_or_else(|| {
                Error::new(format!("`{}` holds something that is no {}", column.name, column.declared))
                    .or_exclude(&column.name)
            })?;
        }
        Ok(())
    }
}

fn push_printed(kind: &Type, value: Value<'_>, cells: &mut RowBuf) -> Option<()> {
    match (value, kind) {
        (Value::Null, _) => cells.push(Value::Null),
        (Value::Text(text) | Value::Json(text), _) => printed::push(kind, text, cells)?,
        (Value::Array(array), Type::Array(element)) => cells.push_array(array.lower_bound, |cells| {
            array.elements.values().try_for_each(|value| {
                push_printed(if matches!(value, Value::Array(_)) { kind } else { element }, value, cells)
            })
        })?,
        _ => return None,
    }
    Some(())
}

fn garbled() -> Error {
    Error::new("the ADBC driver gave a malformed result").with_help("try another version of it")
}

pub(crate) fn arrays(batch: &RecordBatch) -> Result<Vec<Values>> {
    batch.columns().iter().map(|array| Values::of(array).ok_or_else(garbled)).collect()
}

/// Each row as text. A nested value is JSON.
pub(crate) fn records(batch: &RecordBatch) -> Result<Vec<Record>> {
    let conversion = |field: &std::sync::Arc<Field>| Ok(Conversion::new(Form::of(field)?, None));
    let conversions = batch.schema_ref().fields().iter().map(conversion).collect::<Result<Vec<_>>>()?;
    let (arrays, mut spare) = (arrays(batch)?, Spare::default());
    let record = |at| {
        let mut row = RowBuf::new();
        for (conversion, values) in conversions.iter().zip(&arrays) {
            conversion.push(values, at, &mut spare, &mut row).ok_or_else(garbled)?;
        }
        let texts = row.as_row().values().map(|value| (!value.is_null()).then(|| value.to_string()));
        Ok(Record::unnamed(texts.collect()))
    };
    (0..batch.num_rows()).map(record).collect()
}
