//! What a write has to respect, from SQLite's pragmas.

use std::collections::BTreeMap;

use rowproof_model::{Constraints, Reference, Sequence, Table, TableKind, TableName, Violation};
use rowproof_sql::enclose;
use rowproof_sql::topology::origins::mentions::Sql;
use rowproof_sql::violations::sqlite::{checks, foreign_key};
use rusqlite::{Connection, Result};

use super::dialect::locator;
use super::facts::Facts;
use crate::catalog::SCHEMA;

/// A key that names no columns means the parent's primary key.
const FOREIGN_KEYS: &str = r#"SELECT s.name, k.id, k."table", k.on_delete NOT IN ('NO ACTION', 'RESTRICT'),
        k.on_update NOT IN ('NO ACTION', 'RESTRICT'), k."from",
        coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1), '')
    FROM sqlite_schema s, pragma_foreign_key_list(s.name) k WHERE s.type = 'table' ORDER BY 1, 2, k.seq"#;

/// One whose columns are not yet positions in its parent.
struct ForeignKey {
    parent: String,
    parent_columns: Vec<String>,
    reference: Reference,
}

pub(super) fn read(file: &Connection, tables: &[&Table]) -> Result<Vec<Constraints>> {
    let (facts, keys) = (Facts::read(file)?, foreign_keys(file)?);
    let constraints = |table: &&Table| {
        Ok(Constraints {
            unique: unique(file, table)?,
            referrers: keys.iter().filter_map(|key| pointing_to(table, key)).collect(),
            rows_hold_themselves: false,
            triggers: facts.triggers(table).map(|trigger| trigger.name.clone()).collect(),
            needs_key: None,
            cannot_skip_triggers: None,
            unwritable: unwritable(table).map(str::to_owned),
            violations: violations(file, table, &keys)?,
            are_waived: false,
            defaults: defaults(file, table)?,
            hazards: Vec::new(),
        })
    };
    tables.iter().map(constraints).collect()
}

/// Only constants, which are all that a column can be added with.
fn defaults(file: &Connection, table: &Table) -> Result<Vec<(usize, String)>> {
    let mut statement = file.prepare_cached(
        "SELECT name, dflt_value FROM pragma_table_xinfo(?1) WHERE dflt_value GLOB '[0-9.''+-]*'
            OR dflt_value LIKE 'x''%' OR upper(dflt_value) IN ('TRUE', 'FALSE')",
    )?;
    let (mut rows, mut all) = (statement.query([&table.name.name])?, Vec::new());
    while let Some(row) = rows.next()? {
        let (name, default): (String, String) = (row.get(0)?, row.get(1)?);
        let filter = format!("{} = ({default}\n) COLLATE BINARY", enclose(&name, '"'));
        all.extend(table.columns.iter().position(|column| column.name == name).map(|at| (at, filter)));
    }
    Ok(all)
}

fn violations(file: &Connection, table: &Table, keys: &[ForeignKey]) -> Result<Vec<Violation>> {
    let mut definitions =
        file.prepare_cached("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?1")?;
    let definition: String =
        definitions.query_map([&table.name.name], |row| row.get::<_, String>(0))?.collect::<Result<_>>()?;
    let own = keys.iter().filter(|key| key.reference.child.name == table.name.name);
    let orphans =
        own.map(|key| foreign_key(table, &key.reference.child_columns, &key.parent, &key.parent_columns));
    Ok(orphans.chain(checks(table, &definition)).collect())
}

fn unwritable(table: &Table) -> Option<&'static str> {
    match table.kind {
        TableKind::View => Some("it is a view or a virtual table"),
        _ => locator(table)
            .is_none()
            .then_some("it has no primary key, and its columns hide every name of its rowid"),
    }
}

fn foreign_keys(file: &Connection) -> Result<Vec<ForeignKey>> {
    let mut statement = file.prepare(FOREIGN_KEYS)?;
    let (mut rows, mut keys) = (statement.query([])?, BTreeMap::<(String, i64), ForeignKey>::new());
    while let Some(row) = rows.next()? {
        let reference = Reference {
            child: TableName { schema: SCHEMA.to_owned(), name: row.get(0)? },
            child_columns: Vec::new(),
            columns: Vec::new(),
            acts_on_delete: row.get(3)?,
            acts_on_update: row.get(4)?,
        };
        let key = ForeignKey { parent: row.get(2)?, parent_columns: Vec::new(), reference };
        let key = keys.entry((row.get(0)?, row.get(1)?)).or_insert(key);
        key.reference.child_columns.push(row.get(5)?);
        key.parent_columns.push(row.get(6)?);
    }
    Ok(keys.into_values().collect())
}

/// A key to columns that do not exist is left out. SQLite refuses every write that it would have to check.
fn pointing_to(table: &Table, key: &ForeignKey) -> Option<Reference> {
    key.parent.eq_ignore_ascii_case(&table.name.name).then_some(())?;
    let position =
        |name: &String| table.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
    Some(Reference {
        columns: key.parent_columns.iter().map(position).collect::<Option<_>>()?,
        ..key.reference.clone()
    })
}

fn unique(file: &Connection, table: &Table) -> Result<Vec<Vec<usize>>> {
    let mut all: Vec<Vec<usize>> =
        table.indexes.iter().filter(|it| it.unique).map(|it| it.columns.clone()).collect();
    let mut others = file.prepare_cached(
        r#"SELECT s.sql FROM pragma_index_list(?1) i JOIN sqlite_schema s ON s.name = i.name AND s.type = 'index'
        WHERE i."unique" AND (i.partial OR EXISTS (SELECT 1 FROM pragma_index_info(i.name) WHERE cid < 0)) ORDER BY i.name"#,
    )?;
    for sql in others.query_map([&table.name.name], |row| row.get::<_, String>(0))? {
        // Only its text says what an expression or a condition reads.
        let body = Sql::new(sql?.split_once('(').map_or("", |(_, body)| body));
        let read = table.columns.iter().enumerate().filter(|(_, it)| body.has_word(&it.name));
        all.push(read.map(|(position, _)| position).collect());
    }
    Ok(all)
}

/// The table's AUTOINCREMENT counter. SQLite never hands out a number below the largest in the table.
pub(super) fn counter(file: &Connection, table: &Table) -> Result<Option<Sequence>> {
    let primary = table.indexes.iter().find(|index| index.primary).map(|index| index.columns.as_slice());
    let Some(&[position]) = primary else { return Ok(None) };
    let Some(column) = table.columns.get(position) else { return Ok(None) };
    let name = table.name.name.as_str();
    let (.., is_automatic) = file.column_metadata(None, name, column.name.as_str())?;
    if !is_automatic {
        return Ok(None);
    }
    let sql = format!(
        "SELECT max(coalesce((SELECT CAST(seq AS INTEGER) FROM sqlite_sequence WHERE name = ?1), 0), coalesce(max({}), 0)) FROM {}",
        enclose(&column.name, '"'),
        enclose(name, '"')
    );
    let next = i128::from(file.query_row(&sql, [name], |row| row.get::<_, i64>(0))?) + 1;
    Ok(Some(Sequence {
        name: format!("of column `{}`", column.name),
        column: position,
        next,
        ascending: true,
        ..Sequence::default()
    }))
}
