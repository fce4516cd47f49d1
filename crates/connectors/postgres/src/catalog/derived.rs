//! The columns of a user's query or expression, as the server describes them.

use rowproof_model::{Column, Result, Table, TableName};
use rowproof_sql::postgres::spelling;
use rowproof_sql::{Dialect as _, derived};

use super::type_tree::{self, TypeTree};
use super::{Fields, Tables, columns, find_policies_behind_views};
use crate::client::{Client, Pipeline, Reply, garbled};
use crate::dialect::Dialect;
use crate::transaction::{BEGIN, COMMIT, query};
use crate::write::Traits;

/// Stands for the OID of a table that has none.
const NO_OID: u32 = 0;

pub fn describe_query(client: &mut Client, name: &TableName, text: &str) -> Result<Table> {
    let mut table = derived::query_table(name, text);
    let rows = Dialect::new(client.announced(), &table).table(&table);
    table.columns = outputs(client, &format!("SELECT * FROM {rows}"))?;
    // The join gives one row of NULLs, without running the query.
    let blank = format!("SELECT * FROM (SELECT) rowproof_one LEFT JOIN {rows} ON false");
    let [names] =
        query(client, [&format!("SELECT json_object_keys(to_json(blank.*)) FROM ({blank}) blank")])?;
    for (column, name) in table.columns.iter_mut().zip(&names) {
        column.name = Fields::of(name).value()?;
        column.spelling = spelling::of(column);
    }
    let mut tables = Tables::from([(NO_OID, table)]);
    find_policies_behind_views(client, &mut tables)?;
    tables.remove(&NO_OID).ok_or_else(garbled)
}

pub fn describe_expression(client: &mut Client, table: &Table, name: &str, text: &str) -> Result<Column> {
    let probe = derived::expression_probe(&Dialect::new(client.announced(), table), table, text);
    derived::expression_column(outputs(client, &probe)?, name, text)
}

/// Without their names. A description has no collations, so no text counts as ordered by its bytes.
fn outputs(client: &mut Client, select: &str) -> Result<Vec<Column>> {
    let types = output_types(client, select)?;
    if types.is_empty() {
        return Ok(Vec::new());
    }
    let row = |(at, (oid, modifier)): (usize, &(u32, i32))| format!("({at}, {oid}::oid, {modifier}, '')");
    let rows: Vec<String> = types.iter().enumerate().map(row).collect();
    let attributes = format!("(VALUES {}) a (attnum, atttypid, atttypmod, attidentity)", rows.join(", "));
    let described = format!(
        "SELECT {NO_OID}, attnum, '', atttypid, atttypmod, 0, format_type(atttypid, atttypmod), true, false, {}
        FROM {attributes} ORDER BY 2",
        Traits::SQL
    );
    let server = client.announced().clone();
    let tree = type_tree::sql(&format!("SELECT atttypid FROM {attributes}"));
    let [facts, tree, described] = query(client, [&columns::facts_sql(&server), &tree, &described])?;
    let mut tables = Tables::from([(NO_OID, Table::default())]);
    columns::add(&mut tables, &server, &facts, &TypeTree::new(&tree)?, &described)?;
    Ok(tables.into_values().flat_map(|table| table.columns).collect())
}

fn output_types(client: &mut Client, select: &str) -> Result<Vec<(u32, i32)>> {
    let (mut pipeline, mut types) = (Pipeline::default(), Vec::new());
    pipeline.execute(BEGIN)?;
    pipeline.describe(select)?;
    pipeline.execute(COMMIT)?;
    client.send(pipeline)?;
    loop {
        match client.reply()? {
            Reply::Columns(described) => types = described,
            Reply::Ready => return Ok(types),
            _ => {}
        }
    }
}
