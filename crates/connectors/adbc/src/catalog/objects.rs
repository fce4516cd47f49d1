//! What ADBC's `GetObjects` lists. A server of Spark's SQL that lacks that call is asked with SHOW.

use std::collections::BTreeSet;

use adbc_core::Connection;
use adbc_core::error::Status;
use adbc_core::options::ObjectDepth;
use rowproof_model::{Error, Result, TableEntry, TableKind, TableName};
use rowproof_sql::Dialect;
use serde::Deserialize;

use crate::dialect::Engine;
use crate::session::Session;

#[derive(Default, Deserialize)]
struct Schema {
    #[serde(skip)]
    catalog: String,
    db_schema_name: Option<String>,
    db_schema_tables: Option<Vec<Listed>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Listed {
    #[serde(skip)]
    pub catalog: String,
    pub table_name: String,
    table_type: Option<String>,
    pub table_columns: Option<Vec<ListedColumn>>,
    pub table_constraints: Option<Vec<Constraint>>,
}

#[derive(Deserialize)]
pub(super) struct ListedColumn {
    pub column_name: String,
    pub xdbc_type_name: Option<String>,
    /// 0 for NOT NULL.
    pub xdbc_nullable: Option<i16>,
}

#[derive(Deserialize)]
pub(super) struct Constraint {
    pub constraint_type: Option<String>,
    pub constraint_column_names: Option<Vec<String>>,
}

impl Listed {
    /// `None` for what holds no rows of a user's.
    pub fn kind(&self) -> Option<TableKind> {
        match self.table_type.as_deref().unwrap_or_default().to_lowercase() {
            kind if kind.contains("index") || kind.contains("sequence") => None,
            kind if kind.contains("view") => Some(TableKind::View),
            _ => Some(TableKind::Table),
        }
    }
}

/// Drivers take a name for a LIKE pattern. This one matches at least the name, however they escape.
fn pattern(name: &str) -> String {
    name.replace(['\\', '\''], "_")
}

fn list(
    session: &mut Session,
    depth: ObjectDepth,
    schema: Option<&str>,
    table: Option<&str>,
) -> Result<Vec<Schema>> {
    let [catalog, in_schema, table] =
        [session.catalog.as_deref(), schema, table].map(|name| name.map(pattern));
    let listed = session.connection.get_objects(
        depth,
        catalog.as_deref(),
        in_schema.as_deref(),
        table.as_deref(),
        None,
        None,
    );
    let catalogs = match listed {
        Err(error) if error.status == Status::NotImplemented && session.sql.engine == Engine::Spark => {
            return show(session, schema);
        }
        Err(error) => return Err(session.error(&error).context("cannot list the tables")),
        Ok(reader) => session.read_metadata(reader)?,
    };
    let mut all = Vec::new();
    let is_current =
        |name: &str| name.is_empty() || session.catalog.as_ref().is_none_or(|current| current == name);
    for row in catalogs.iter().filter(|row| is_current(row.text(0)) && !row.text(1).is_empty()) {
        let schemas: Vec<Schema> = serde_json::from_str(row.text(1)).map_err(|error| {
            Error::new(format!("the driver's list of tables is malformed: {error}"))
                .with_help("try another version")
        })?;
        all.extend(schemas.into_iter().map(|schema| Schema { catalog: row.text(0).to_owned(), ..schema }));
    }
    all.retain(|it| schema.is_none_or(|wanted| wanted == it.db_schema_name.as_deref().unwrap_or_default()));
    Ok(all)
}

/// Every schema without its tables, or else the `wanted` one with them.
fn show(session: &mut Session, wanted: Option<&str>) -> Result<Vec<Schema>> {
    let mut all = Vec::new();
    for row in
        session.records("SHOW DATABASES")?.iter().filter(|row| wanted.is_none_or(|it| it == row.text(0)))
    {
        let mut schema = Schema { db_schema_name: Some(row.text(0).to_owned()), ..Schema::default() };
        if let Some(name) = wanted {
            let tables =
                session.records(&format!("SHOW TABLE EXTENDED IN {} LIKE '*'", session.sql.quote(name)))?;
            let listed = tables.iter().map(|table| Listed {
                table_name: table.text(1).to_owned(),
                table_type: table
                    .text(3)
                    .lines()
                    .find_map(|line| line.strip_prefix("Type: "))
                    .map(str::to_owned),
                ..Listed::default()
            });
            schema.db_schema_tables = Some(listed.collect());
        }
        all.push(schema);
    }
    Ok(all)
}

/// The tables of `schema`. With `table`, at least that one.
pub(super) fn listed(
    session: &mut Session,
    depth: ObjectDepth,
    schema: &str,
    table: Option<&str>,
) -> Result<Vec<Listed>> {
    let mut found = list(session, depth, Some(schema), table)?;
    if found.len() > 1 {
        let catalogs = Vec::from_iter(found.iter().map(|it| it.catalog.as_str())).join(", ");
        return Err(Error::new(format!("several catalogs have a schema {schema}: {catalogs}"))
            .with_help("choose one in the address, as with adbc.connection.catalog=NAME"));
    }
    let Schema { catalog, db_schema_tables, .. } = found.pop().unwrap_or_default();
    Ok(db_schema_tables
        .into_iter()
        .flatten()
        .map(|table| Listed { catalog: catalog.clone(), ..table })
        .collect())
}

pub(super) fn schemas(session: &mut Session) -> Result<Vec<String>> {
    let names = list(session, ObjectDepth::Schemas, None, None)?.into_iter().map(|it| it.db_schema_name);
    let is_own =
        |name: &String| !["information_schema", "pg_catalog"].contains(&name.to_lowercase().as_str());
    Ok(Vec::from_iter(BTreeSet::from_iter(names.map(Option::unwrap_or_default).filter(is_own))))
}

pub(super) fn tables(session: &mut Session, schema: &str) -> Result<Vec<TableEntry>> {
    let entry = |table: Listed| {
        let kind = table.kind()?;
        Some(TableEntry { name: TableName { schema: schema.to_owned(), name: table.table_name }, kind })
    };
    Ok(listed(session, ObjectDepth::Tables, schema, None)?.into_iter().filter_map(entry).collect())
}
