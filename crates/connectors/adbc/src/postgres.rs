//! A session on PostgreSQL, which is asked what its own connector asks.

use rowproof_model::{Instance, Result};
use rowproof_sql::postgres::FIXED_SETTINGS;
use rowproof_sql::topology::Ask;
use rowproof_sql::{Record, instance};

use super::session::{Session, unless_lost};

const MORE_SETTINGS: [(&str, &str); 3] =
    [("client_encoding", "UTF8"), ("standard_conforming_strings", "on"), ("application_name", "rowproof")];

pub(crate) fn prepare(session: &mut Session) -> Result<Instance> {
    let facts = "current_schema(), split_part(current_setting('server_version'), ' ', 1)";
    let row = session.records(&format!("{}, {facts}", instance::OF_POSTGRES))?.pop().unwrap_or_default();
    session.schema = row.values.get(4).cloned().flatten();
    session.product = format!("PostgreSQL {} through ADBC", row.text(5));
    Ok(instance::parse(|at| row.text(at)))
}

/// The settings end with the transaction. Behind a pooler, a session's would reach other clients.
pub(crate) fn begin(session: &mut Session) -> Result<()> {
    let set = |(name, value): &(&str, &str)| format!("set_config('{name}', '{value}', true)");
    let settings = Vec::from_iter(FIXED_SETTINGS.iter().chain(&MORE_SETTINGS).map(set));
    session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")?;
    session.execute(&format!("SELECT {}", settings.join(", ")))
}

/// Gives `work` a way to run the queries that the connectors share.
pub(crate) fn asking<T>(session: &mut Session, work: impl FnOnce(&mut Ask<'_>) -> Result<T>) -> Result<T> {
    work(&mut |sql| unless_lost(session.records(sql)).map(Result::ok))
}

/// `sql`, with each row as one text, since the driver gives many of the catalog's types as bytes.
pub(crate) fn whole_rows(sql: &str) -> String {
    format!("SELECT rowproof_row::text FROM ({sql}\n) rowproof_row")
}

/// Reads `(1,,"a ""b""")`, in which a field without any character is NULL.
pub(crate) fn fields(row: &str) -> Record {
    let inner = row.strip_prefix('(').and_then(|row| row.strip_suffix(')')).unwrap_or_default();
    let (mut chars, mut values, mut field, mut is_quoted) =
        (inner.chars().peekable(), Vec::new(), None, false);
    while let Some(c) = chars.next() {
        if c == ',' && !is_quoted {
            values.push(field.take());
            continue;
        }
        let text: &mut String = field.get_or_insert_default();
        match c {
            '\\' => text.extend(chars.next()),
            '"' if !is_quoted || chars.next_if_eq(&'"').is_none() => is_quoted = !is_quoted,
            c => text.push(c),
        }
    }
    values.push(field);
    Record::unnamed(values)
}
