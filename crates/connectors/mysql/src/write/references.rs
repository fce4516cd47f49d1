//! Foreign keys.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Error, Reference, Result, Table, TableName};

use super::constraints::{OWN, catalog_rows};
use crate::connection::MySqlConnection;
use crate::dialect::{qualified, quote};
use crate::query::{Record, ask, ask_each};

const VIEW: &str = "key_column_usage";
/// The statements that turn some checks off, and on again.
type Switch = [&'static str; 2];
pub(super) const FOREIGN_KEYS: Switch = ["SET foreign_key_checks = 0", "SET foreign_key_checks = 1"];
/// For `Constraints::are_waived`. MySQL passes over the comments, and has no such setting.
pub(super) const ALL_CHECKS: Switch = [
    "SET foreign_key_checks = 0 /*M!100201 , check_constraint_checks = 0 */",
    "SET foreign_key_checks = 1 /*M!100201 , check_constraint_checks = 1 */",
];

/// Does `work` with the checks off that `switch` names, if any.
pub(super) fn without(
    switch: Option<Switch>,
    connection: &mut MySqlConnection,
    work: impl FnOnce(&mut MySqlConnection) -> Result<u64>,
) -> Result<u64> {
    let Some([off, on]) = switch else { return work(connection) };
    ask(&mut connection.wire, off)?;
    let outcome = work(connection);
    let restored = ask(&mut connection.wire, on);
    outcome.and_then(|rows| restored.map(|_| rows))
}

/// Rows whose first four fields are a schema, a table, a constraint and a position in it, by constraint.
fn by_constraint(parts: &[Record]) -> Vec<(TableName, &str, Vec<&Record>)> {
    let mut constraints: BTreeMap<(TableName, &str), Vec<&Record>> = BTreeMap::new();
    for part in parts.iter().filter(|part| !part.text(1).is_empty()) {
        constraints.entry((part.name_at(0), part.text(2))).or_default().push(part);
    }
    constraints.values_mut().for_each(|parts| parts.sort_by_key(|part| part.number::<u32>(3)));
    constraints.into_iter().map(|((table, name), parts)| (table, name, parts)).collect()
}

fn fields(schema: &str, table: &str) -> String {
    format!("{schema}, {table}, constraint_name, ordinal_position, column_name, referenced_column_name")
}

/// For each of `tables`, the foreign keys that point to it.
pub(super) fn referrers(connection: &mut MySqlConnection, tables: &[&Table]) -> Result<Vec<Vec<Reference>>> {
    let naming = ["referenced_table_schema", "referenced_table_name"];
    let rows = catalog_rows(connection, tables, &fields("table_schema", "table_name"), VIEW, naming)?;
    let found: Vec<_> = tables.iter().map(|table| by_constraint(rows.of(&table.name))).collect();

    // MariaDB's catalog hides the actions from a user who can only read, but SHOW CREATE TABLE does not.
    let children: BTreeSet<&TableName> = found.iter().flatten().map(|(child, ..)| child).collect();
    let shows: Vec<String> =
        children.iter().map(|child| format!("SHOW CREATE TABLE {}", qualified(child))).collect();
    let definitions: BTreeMap<_, _> =
        children.into_iter().zip(ask_each(&mut connection.wire, &shows)?).collect();

    let reference = |table: &Table, (child, name, parts): &(TableName, &str, Vec<&Record>)| {
        let definition = definitions.get(child).and_then(|answer| answer.as_ref().ok()?.first());
        let actions = definition.and_then(|record| actions(record.text(1), name));
        let acts = |event: &str| {
            let has = |actions: &str, action| actions.contains(&format!("ON {event} {action}"));
            actions.is_none_or(|actions| has(actions, "CASCADE") || has(actions, "SET"))
        };
        let folded = |name: &TableName| connection.facts.fold(&qualified(name));
        Ok(Reference {
            child: if folded(child) == folded(&table.name) { &table.name } else { child }.clone(),
            child_columns: parts.iter().map(|part| part.text(4).to_owned()).collect(),
            columns: parts.iter().map(|part| position(table, part.text(5))).collect::<Result<_>>()?,
            acts_on_delete: acts("DELETE"),
            acts_on_update: acts("UPDATE"),
        })
    };
    let each = tables
        .iter()
        .zip(&found)
        .map(|(table, found)| found.iter().map(|one| reference(table, one)).collect());
    each.collect()
}

/// What follows the last list of columns in the constraint's line.
fn actions<'a>(definition: &'a str, constraint: &str) -> Option<&'a str> {
    let (_, rest) = definition.split_once(&format!("\n  CONSTRAINT {} FOREIGN KEY ", quote(constraint)))?;
    let (columns, actions) = rest.lines().next()?.rsplit_once("`)")?;
    columns.contains(") REFERENCES ").then_some(actions)
}

fn position(table: &Table, name: &str) -> Result<usize> {
    let position = table.columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase());
    position.ok_or_else(|| {
        Error::new(format!("a foreign key points to `{name}`, which {} does not have", table.name.name))
            .with_help("drop that foreign key, or run again when the table is no longer being altered")
    })
}

/// For each foreign key of `table`, its name and a query that finds a row which breaks it. Each query locks the
/// parents that it reads, as the server's own check would.
pub(super) fn orphan_queries(
    connection: &mut MySqlConnection,
    table: &Table,
) -> Result<Vec<(String, String)>> {
    let fields = fields("referenced_table_schema", "referenced_table_name");
    let rows = catalog_rows(connection, &[table], &fields, VIEW, OWN)?;
    let queries = by_constraint(rows.of(&table.name)).into_iter().map(|(parent, name, parts)| {
        let (mut present, mut equal) = (String::new(), Vec::new());
        for part in parts {
            present += &format!("c.{} IS NOT NULL AND ", quote(part.text(4)));
            equal.push(format!("p.{} = c.{}", quote(part.text(5)), quote(part.text(4))));
        }
        let parents = format!(
            "SELECT 1 FROM {} p WHERE {} LOCK IN SHARE MODE",
            qualified(&parent),
            equal.join(" AND ")
        );
        let query = format!(
            "SELECT 1 FROM {} c WHERE {present}NOT EXISTS ({parents}) LIMIT 1",
            qualified(&table.name)
        );
        (name.to_owned(), query)
    });
    Ok(queries.collect())
}
