//! Listing and describing tables. DuckDB and PostgreSQL are asked in SQL, and the others through ADBC's own calls.

mod duckdb;
mod objects;
mod postgres;
mod warehouse;

use rowproof_model::{Column, Error, Index, Result, Table, TableEntry, TableName};
use rowproof_sql::Dialect;

use super::dialect::Engine;
use super::session::Session;
pub(crate) use duckdb::uses_other_schemas;

pub(crate) fn schemas(session: &mut Session) -> Result<Vec<String>> {
    match session.sql.engine {
        Engine::DuckDb => duckdb::schemas(session),
        Engine::Postgres => postgres::schemas(session),
        _ => objects::schemas(session),
    }
}

pub(crate) fn tables(session: &mut Session, schema: &str) -> Result<Vec<TableEntry>> {
    match session.sql.engine {
        Engine::DuckDb => duckdb::tables(session, schema),
        Engine::Postgres => postgres::tables(session, schema),
        _ => objects::tables(session, schema),
    }
}

pub(crate) fn describe(session: &mut Session, names: &[TableName]) -> Result<Vec<Result<Table>>> {
    match session.sql.engine {
        Engine::DuckDb => duckdb::describe(session, names),
        Engine::Postgres => postgres::describe(session, names),
        _ => warehouse::describe(session, names),
    }
}

/// The columns of `from`, which may follow FROM. All are nullable.
pub(crate) fn outputs(session: &mut Session, from: &str) -> Result<Vec<Column>> {
    match session.sql.engine {
        Engine::DuckDb => duckdb::outputs(session, from),
        Engine::Postgres => postgres::outputs(session, from),
        _ => warehouse::outputs(session, from),
    }
}

pub(crate) fn describe_query(session: &mut Session, mut table: Table) -> Result<Table> {
    table.columns = outputs(session, &session.sql.table(&table))?;
    table.row_security = session.sql.engine == Engine::Postgres && postgres::meets_policy(session, &table)?;
    table.notes.extend(warehouse::billing(session.sql.engine));
    Ok(table)
}

fn missing(name: &TableName) -> Error {
    Error::new(format!("there is no table {}.{}", name.schema, name.name))
        .with_help("check the name and its case, and the database in the address")
}

/// `None` if the table lacks any of the columns.
fn index<'a>(table: &Table, names: impl IntoIterator<Item = &'a str>) -> Option<Index> {
    let position = |name| table.columns.iter().position(|column| column.name == name);
    let columns = names.into_iter().map(position).collect::<Option<Vec<_>>>()?;
    (!columns.is_empty()).then(|| Index { columns, ..Index::default() })
}
