//! Reads the catalog for any number of tables in a fixed number of round trips.

mod columns;
pub mod derived;
mod fields;
mod indexes;
pub mod large_objects;
pub(super) mod relations;
mod type_tree;

use std::collections::HashMap;

use rowproof_model::{Error, Outline, Output, Read, Result, Table, TableEntry, TableKind, TableName};
use rowproof_sql::postgres::outline;

pub use self::fields::Fields;
use self::type_tree::TypeTree;
use super::check::check;
use super::client::{Client, Failure, Record};
use super::literal::string;
use super::transaction::query;

/// The tables being described, by OID.
type Tables = HashMap<u32, Table>;

pub fn schemas(client: &mut Client) -> Result<Vec<String>> {
    let sql = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY 1";
    let [rows] = query(client, [sql])?;
    rows.iter().map(|row| Fields::of(row).value()).collect()
}

pub fn tables(client: &mut Client, schema: &str) -> Result<Vec<TableEntry>> {
    let sql = format!(
        "SELECT c.relname, {} FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = {}::text AND {} ORDER BY 1",
        relations::KIND,
        string(schema),
        relations::IS_READABLE
    );
    let [rows] = query(client, [&sql])?;
    let entry = |mut fields: Fields<'_>| {
        let name = TableName { schema: schema.to_owned(), name: fields.value()? };
        Ok(TableEntry { name, kind: relations::kind(fields.value()?) })
    };
    rows.iter().map(Fields::of).map(entry).collect()
}

pub fn outline(client: &mut Client) -> Result<Outline> {
    let texts = |row: Record| row.into_iter().map(Option::unwrap_or_default).collect();
    Ok(outline::assemble(query(client, outline::QUERIES)?.map(|rows| rows.into_iter().map(texts).collect())))
}

pub fn describe(client: &mut Client, names: &[TableName]) -> Result<Vec<Result<Table>>> {
    let mut tables = relations::read(client, names)?;
    add_details(client, &mut tables)?;
    find_policies_behind_views(client, &mut tables)?;
    let mut by_name: HashMap<TableName, Table> =
        tables.into_values().map(|it| (it.name.clone(), it)).collect();
    let last_asked: HashMap<&TableName, usize> = names.iter().zip(0..).collect();
    let missing = |name: &TableName| {
        Error::new(format!("there is no table {}.{}", name.schema, name.name))
            .with_help("check the name and its case, and the database in the URL")
    };
    let large_objects = large_objects::name();
    let describe = |(at, name): (usize, &TableName)| {
        let is_last = last_asked.get(name) == Some(&at);
        match if is_last { by_name.remove(name) } else { by_name.get(name).cloned() } {
            Some(table) if *name == large_objects => large_objects::describe(client, table),
            found => Ok(found.ok_or_else(|| missing(name))),
        }
    };
    names.iter().enumerate().map(describe).collect()
}

fn add_details(client: &mut Client, tables: &mut Tables) -> Result<()> {
    let oids = format!("'{{{}}}'::oid[]", tables.keys().map(u32::to_string).collect::<Vec<_>>().join(","));
    let server = client.announced().clone();
    let queries = [
        &*columns::facts_sql(&server),
        &type_tree::sql(&format!(
            "SELECT atttypid FROM pg_attribute WHERE attrelid = ANY ({oids}) AND attnum > 0"
        )),
        &columns::sql(&server, &oids),
        &indexes::sql(&server, &oids),
    ];
    let [facts, types, columns, indexes] = query(client, queries)?;
    let positions = columns::add(tables, &server, &facts, &TypeTree::new(&types)?, &columns)?;
    indexes::add(tables, &positions, &indexes)
}

/// Whose policies apply behind a view depends on its owner, its options and the views under it. So the server
/// is asked: while `row_security` is off, it refuses a query that any policy would apply to.
fn find_policies_behind_views(client: &mut Client, tables: &mut Tables) -> Result<()> {
    let mut views: Vec<&mut Table> =
        tables.values_mut().filter(|table| table.kind == TableKind::View).collect();
    let reads: Vec<Read<'_>> = views.iter().map(|view| Read::new(view, Output::Count)).collect();
    for (verdict, view) in check(client, &reads)?.into_iter().zip(&mut views) {
        view.row_security |= matches!(verdict, Err(Failure::Server(refusal)) if refusal.is_row_security());
    }
    Ok(())
}
