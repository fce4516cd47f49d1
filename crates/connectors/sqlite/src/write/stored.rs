//! What a column would store for a value. A column's affinity converts some values, and must lose nothing.

use rowproof_model::{Column, Number, Result, Type, Value};
use rowproof_sql::edit::unfit;
use rusqlite::types::{ToSqlOutput, ValueRef};

/// In `Column::native`: its table is STRICT.
pub(crate) const STRICT: &str = "strict";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Affinity {
    /// INTEGER and NUMERIC, which store alike.
    Numeric,
    Real,
    Text,
    None,
}

impl Affinity {
    pub fn of(column: &Column) -> Affinity {
        let declared = column.declared.to_ascii_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        match () {
            () if has(&["INT"]) => Affinity::Numeric,
            () if has(&["CHAR", "CLOB", "TEXT"]) => Affinity::Text,
            () if has(&["BLOB"]) || declared.is_empty() || declared == "ANY" && column.native == STRICT => {
                Affinity::None
            }
            () if has(&["REAL", "FLOA", "DOUB"]) => Affinity::Real,
            () => Affinity::Numeric,
        }
    }
}

pub(super) fn borrowed<'a>(stored: &'a ToSqlOutput<'_>) -> ValueRef<'a> {
    match stored {
        ToSqlOutput::Borrowed(value) => *value,
        ToSqlOutput::Owned(value) => value.into(),
        // `Store` makes no other.
        _ => ValueRef::Null,
    }
}

/// Converts the values of one column.
pub(super) struct Store<'a> {
    column: &'a Column,
    affinity: Affinity,
}

impl<'a> Store<'a> {
    pub fn new(column: &'a Column) -> Self {
        Store { column, affinity: Affinity::of(column) }
    }

    pub fn stored<'v>(&self, value: Value<'v>) -> Result<ToSqlOutput<'v>> {
        self.convert(value).map_err(|objection| unfit(self.column, &objection))
    }

    /// The error is an objection, to follow the column's name.
    pub fn convert<'v>(&self, value: Value<'v>) -> Result<ToSqlOutput<'v>, String> {
        Ok(match value {
            // A rowid would take NULL as a request for the next number.
            Value::Null if !self.column.nullable => return Err("cannot be NULL".to_owned()),
            Value::Null => ToSqlOutput::Borrowed(ValueRef::Null),
            Value::Bool(truth) => return self.number(Number::integer(truth.into())),
            Value::Number(number) => return self.number(number),
            Value::Float32(float) => return self.float(float.into()),
            Value::Float64(float) => return self.float(float),
            Value::Text(text) => return self.text(text, false),
            Value::Json(text) => return self.text(text, true),
            Value::Bytes(bytes) => bytes.into(),
            Value::Uuid(bytes) if self.column.kind == Type::Bytes => bytes.to_vec().into(),
            other => spelled(other),
        })
    }

    fn number(&self, number: Number<'_>) -> Result<ToSqlOutput<'static>, String> {
        match (self.affinity, number.as_i64()) {
            (Affinity::Text, _) => return Ok(spelled(Value::Number(number))),
            (Affinity::Numeric | Affinity::None, Some(integer)) => return Ok(integer.into()),
            _ => {}
        }
        let float = number.to_f64();
        let survives = match number.as_i128() {
            Some(whole) if number.as_i64().is_some() => float as i128 == whole,
            _ => float.to_string() == number.to_string(),
        };
        match self.affinity {
            _ if survives => self.float(float),
            Affinity::None => Ok(spelled(Value::Number(number))),
            _ => Err(format!("has numeric affinity, and would round {number} to a float")),
        }
    }

    fn float(&self, float: f64) -> Result<ToSqlOutput<'static>, String> {
        let whole = float as i64;
        let is_whole = whole as f64 == float && whole != i64::MIN && whole != i64::MAX;
        Ok(match self.affinity {
            // SQLite itself would keep only 15 digits.
            Affinity::Text => spelled(Value::Float64(float)),
            _ if float.is_nan() => return Err("cannot hold NaN, which SQLite stores as NULL".to_owned()),
            Affinity::Numeric if is_whole => whole.into(),
            // It is stored as an integer, which has no negative zero.
            Affinity::Real if is_whole => (whole as f64).into(),
            _ => float.into(),
        })
    }

    fn text<'v>(&self, text: &'v [u8], is_json: bool) -> Result<ToSqlOutput<'v>, String> {
        if matches!(self.affinity, Affinity::Text | Affinity::None) || !is_numeral(text) {
            return Ok(ToSqlOutput::Borrowed(ValueRef::Text(text)));
        }
        match Number::parse(text.trim_ascii(), &mut String::new()) {
            Some(number) if is_json || number.to_string().as_bytes() == text => self.number(number),
            _ => Err(format!(
                "has numeric affinity, and would turn the text '{}' into a number",
                Value::Text(text)
            )),
        }
    }
}

fn spelled(value: Value<'_>) -> ToSqlOutput<'static> {
    value.to_string().into()
}

/// Whether SQLite would take the text for a number.
fn is_numeral(text: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(text) else { return false };
    let text = text.trim_matches(|c| matches!(c, ' ' | '\t'..='\r'));
    text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)) && text.parse::<f64>().is_ok()
}
