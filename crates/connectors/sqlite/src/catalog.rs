//! Tables, columns and indexes, from SQLite's pragmas.

use std::collections::{BTreeSet, HashMap};
use std::time::UNIX_EPOCH;

use rowproof_model::{Column, Error, Index, Order, Result, Table, TableEntry, TableKind, TableName};
use rowproof_sql::sqlite::hint;
use rusqlite::Connection;

use super::error::translate;
use super::size::estimate_size;
use super::write::STRICT;

pub(super) const SCHEMA: &str = "main";

pub(super) fn tables(file: &Connection) -> rusqlite::Result<Vec<TableEntry>> {
    let sql = r"SELECT name, type FROM pragma_table_list WHERE schema = 'main' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'";
    let entry = |row: &rusqlite::Row<'_>| {
        let name = TableName { schema: SCHEMA.to_owned(), name: row.get(0)? };
        Ok(TableEntry { name, kind: kind_of(&row.get::<_, String>(1)?) })
    };
    file.prepare(sql)?.query_map([], entry)?.collect()
}

/// A virtual table's rows are in its shadow tables, which are compared as ordinary ones.
fn kind_of(listed: &str) -> TableKind {
    if matches!(listed, "table" | "shadow") { TableKind::Table } else { TableKind::View }
}

#[derive(Clone, Copy)]
struct Listed {
    kind: TableKind,
    without_rowid: bool,
    strict: bool,
}

pub(super) fn describe(file: &Connection, identity: &str, names: &[TableName]) -> Result<Vec<Result<Table>>> {
    let incarnation = incarnation(file).map_err(translate)?;
    let listing = listing(file).map_err(translate)?;
    let gone =
        || Error::new("no such table").with_help("it was dropped or renamed during the run: run again");
    let describe = |name: &TableName| {
        let listed = listing.get(&name.name.to_ascii_lowercase()).ok_or_else(gone)?;
        let table = read_table(file, name, *listed).map_err(translate)?;
        Ok(Table { identity: format!("{identity}/{}", name.name), incarnation: incarnation.clone(), ..table })
    };
    Ok(names.iter().map(describe).collect())
}

/// A table has no id of its own that a new one of its name would not get, so any change of the schema counts.
/// The path is looked at afresh, because an open connection goes on reading a file that was replaced.
fn incarnation(file: &Connection) -> rusqlite::Result<BTreeSet<String>> {
    let schema: i64 = file.pragma_query_value(None, "schema_version", |row| row.get(0))?;
    let born = file.path().and_then(|path| std::fs::metadata(path).ok()).map(|file| {
        let age = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&file);
        #[cfg(not(unix))]
        let inode = 0;
        format!("{}{inode}/{}", Table::LOCAL_ID, age.unwrap_or_default().as_nanos())
    });
    Ok(born.into_iter().chain([schema.to_string()]).collect())
}

/// By their names in lower case. The pragma walks over every table even when it is asked for one.
fn listing(file: &Connection) -> rusqlite::Result<HashMap<String, Listed>> {
    let entry = |row: &rusqlite::Row<'_>| {
        let kind = kind_of(&row.get::<_, String>(1)?);
        let listed = Listed { kind, without_rowid: row.get(2)?, strict: row.get(3)? };
        Ok((row.get::<_, String>(0)?.to_ascii_lowercase(), listed))
    };
    let sql = "SELECT name, type, wr, strict FROM pragma_table_list WHERE schema = 'main'";
    file.prepare_cached(sql)?.query_map([], entry)?.collect()
}

fn read_table(file: &Connection, name: &TableName, listed: Listed) -> rusqlite::Result<Table> {
    let Listed { kind, without_rowid, strict } = listed;
    let mut table = Table { name: name.clone(), kind, ..Table::default() };
    let primary = read_columns(file, &mut table)?;
    if strict {
        table.columns.iter_mut().for_each(|column| column.native = STRICT.to_owned());
    }
    if table.kind == TableKind::Table {
        read_orders(file, &mut table)?;
        read_indexes(file, &mut table, without_rowid)?;
        // A primary key without an index of its own is the rowid.
        if let ([rowid], false) = (primary.as_slice(), table.indexes.iter().any(|index| index.primary)) {
            table.columns[*rowid].nullable = false;
            table.indexes.push(Index { columns: primary, primary: true, unique: true, sequential: true });
        }
        estimate_size(file, &mut table)?;
    }
    Ok(table)
}

/// Returns the primary key's columns.
fn read_columns(file: &Connection, table: &mut Table) -> rusqlite::Result<Vec<usize>> {
    // Hidden 1 is a virtual table's argument; 2 and 3 are generated columns.
    let sql = r#"SELECT name, type, "notnull", pk, hidden FROM pragma_table_xinfo(?1) WHERE hidden <> 1 ORDER BY cid"#;
    let mut statement = file.prepare_cached(sql)?;
    let (mut rows, mut primary) = (statement.query([&table.name.name])?, Vec::new());
    while let Some(row) = rows.next()? {
        if row.get::<_, i64>(3)? > 0 {
            primary.push(table.columns.len());
        }
        let declared: String = row.get(1)?;
        table.columns.push(Column {
            name: row.get(0)?,
            kind: hint(&declared),
            declared,
            loose: true,
            nullable: !row.get(2)?,
            generated: row.get::<_, i64>(4)? > 1,
            ..Column::default()
        });
    }
    Ok(primary)
}

fn read_orders(file: &Connection, table: &mut Table) -> rusqlite::Result<()> {
    let utf8 = file.pragma_query_value(None, "encoding", |row| row.get::<_, String>(0))? == "UTF-8";
    for column in &mut table.columns {
        let (_, collation, ..) =
            file.column_metadata(None, table.name.name.as_str(), column.name.as_str())?;
        let binary = collation.is_none_or(|name| name.to_bytes().eq_ignore_ascii_case(b"binary"));
        let integers = matches!(column.kind, rowproof_model::Type::Integer { .. });
        column.order = if binary && (utf8 || integers) { Order::Canonical } else { Order::None };
    }
    Ok(())
}

fn read_indexes(file: &Connection, table: &mut Table, without_rowid: bool) -> rusqlite::Result<()> {
    let mut list = file.prepare_cached(
        r#"SELECT name, "unique", origin FROM pragma_index_list(?1) WHERE NOT partial ORDER BY name"#,
    )?;
    let mut parts = file.prepare_cached("SELECT cid FROM pragma_index_info(?1) ORDER BY seqno")?;
    let mut rows = list.query([&table.name.name])?;
    while let Some(row) = rows.next()? {
        let positions = parts.query_map([row.get::<_, String>(0)?], |part| part.get::<_, i64>(0))?;
        let positions = positions.collect::<rusqlite::Result<Vec<_>>>()?;
        // An expression's position is negative.
        if let Ok(columns) = positions.into_iter().map(usize::try_from).collect() {
            let primary = row.get::<_, String>(2)? == "pk";
            table.indexes.push(Index {
                columns,
                primary,
                unique: row.get(1)?,
                sequential: primary && without_rowid,
            });
        }
    }
    Ok(())
}
