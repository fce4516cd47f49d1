//! How SQLite spells names and values.

use rowproof_model::{Column, Table, Value};
use rowproof_sql::{Dialect, derived, enclose, hex};

pub(super) struct Sqlite;

impl Dialect for Sqlite {
    const COMPARES_ROWS: bool = true;

    fn table(&self, table: &Table) -> String {
        derived::subquery(self, table).unwrap_or_else(|| self.quote(&table.name.name))
    }

    fn literal(&self, _column: &Column, value: Value<'_>) -> Option<String> {
        Some(match value {
            Value::Bool(value) => u8::from(value).to_string(),
            Value::Number(number) => number.to_string(),
            Value::Float32(_) | Value::Float64(_) => return None,
            Value::Bytes(bytes) => format!("x'{}'", hex(bytes)),
            Value::Text(bytes) | Value::Json(bytes) => match str::from_utf8(bytes) {
                Ok(text) if !text.contains('\0') => enclose(text, '\''),
                Ok(text) => with_nuls(text)?,
                Err(_) => format!("CAST(x'{}' AS TEXT)", hex(bytes)),
            },
            other => enclose(&other.to_string(), '\''),
        })
    }

    // SQLite uses an index for a list of rows only when the list is a subquery.
    fn any_of_keys(&self, names: &[String], keys: &[Vec<String>]) -> String {
        let rows: Vec<String> = keys.iter().map(|key| format!("({})", key.join(", "))).collect();
        format!("({}) IN (SELECT * FROM (VALUES {}))", names.join(", "), rows.join(", "))
    }
}

/// A statement cannot hold a NUL, and a cast from bytes would read them in the file's encoding, which may be UTF-16.
fn with_nuls(text: &str) -> Option<String> {
    let used: std::collections::BTreeSet<char> = text.chars().collect();
    let stand_in = ('\u{10000}'..=char::MAX).find(|spare| !used.contains(spare))?.to_string();
    Some(format!("replace({}, '{stand_in}', char(0))", enclose(&text.replace('\0', &stand_in), '\'')))
}
