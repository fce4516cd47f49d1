//! CREATE TABLE, after a table that may be another engine's.

use rowproof_model::{Column, Error, Result, Table, TableName};

use super::Dialect;
use super::edit::names;

/// The statement without a semicolon. `type_of` is also told whether the column is part of the key.
pub fn create_table(
    dialect: &impl Dialect,
    name: &TableName,
    like: &Table,
    key: &[usize],
    type_of: impl Fn(&Column, bool) -> Result<String>,
) -> Result<String> {
    let mut lines = Vec::new();
    for (position, column) in like.columns.iter().enumerate() {
        let in_key = key.contains(&position);
        let required = if in_key || !column.nullable { " NOT NULL" } else { "" };
        lines.push(format!("{} {}{required}", dialect.quote(&column.name), type_of(column, in_key)?));
    }
    if !key.is_empty() {
        lines.push(format!("PRIMARY KEY ({})", names(dialect, like, key)?.join(", ")));
    }
    Ok(format!("CREATE TABLE {} (\n  {}\n)", dialect.table_named(name), lines.join(",\n  ")))
}

pub fn drop_table(dialect: &impl Dialect, name: &TableName) -> String {
    format!("DROP TABLE {}", dialect.table_named(name))
}

/// For an engine on which a schema is a database or a user, which is not rowproof's to create.
pub fn no_schema(name: &str) -> Error {
    Error::new(format!("there is no schema `{name}`")).with_help("create it yourself, and run again")
}
