//! Emptying and filling whole tables within a transaction.
//!
//! The server checks a foreign key after each row, so no single statement could empty or fill a table that
//! refers to itself. There, the checks are turned off, and made afterwards.

use rowproof_model::{Batch, Edited, Error, Fill, Result, Row, RowSource, Table, TableName};
use rowproof_sql::column;
use rowproof_sql::edit::WriteDialect;

use super::apply::Listing;
use super::dialect::MySqlWriteDialect;
use super::execute::{budget, explain, write, write_during};
use super::references::{FOREIGN_KEYS, orphan_queries, without};
use crate::connection::MySqlConnection;
use crate::dialect::qualified;
use crate::query::attempt;

/// TRUNCATE would commit.
pub(super) fn clear(connection: &mut MySqlConnection, tables: &[Edited<'_>]) -> Result<()> {
    for (at, edited) in tables.iter().enumerate() {
        let is_pending = |child: &TableName| tables.iter().skip(at).any(|later| later.table.name == *child);
        let is_in_cycle = edited.constraints.referrers.iter().any(|reference| is_pending(&reference.child));
        let delete = vec![format!("DELETE FROM {}", qualified(&edited.table.name))];
        without(is_in_cycle.then_some(FOREIGN_KEYS), connection, |connection| write(connection, delete))?;
    }
    Ok(())
}

pub(super) fn load(
    connection: &mut MySqlConnection,
    edited: Edited<'_>,
    columns: &[usize],
    rows: &mut RowSource<'_>,
) -> Result<u64> {
    let table = edited.table;
    let refers_to_itself = edited.constraints.referrers.iter().any(|reference| reference.child == table.name);
    let switch = refers_to_itself.then_some(FOREIGN_KEYS);
    let stored = without(switch, connection, |connection| insert(connection, table, columns, rows))?;
    if refers_to_itself {
        check_references(connection, table)?;
    }
    Ok(stored)
}

fn check_references(connection: &mut MySqlConnection, table: &Table) -> Result<()> {
    for (constraint, query) in orphan_queries(connection, table)? {
        if !attempt(&mut connection.wire, &query)?.map_err(explain)?.is_empty() {
            return Err(Error::new(format!("a row breaks the foreign key `{constraint}`")).with_help(
                "refresh the table that it points to as well, with filters that keep every row's parent",
            ));
        }
    }
    Ok(())
}

/// By INSERT, because LOAD DATA LOCAL turns every error into a warning and is off on many servers.
fn insert(
    connection: &mut MySqlConnection,
    table: &Table,
    columns: &[usize],
    rows: &mut RowSource<'_>,
) -> Result<u64> {
    let dialect = MySqlWriteDialect::of(&connection.facts);
    let listing = Listing::insert(&dialect, table, columns)?;
    let columns = columns.iter().map(|&position| column(table, position)).collect::<Result<Vec<_>>>()?;
    let item = |row: Row<'_>| {
        let values = columns.iter().zip(row.values()).map(|(column, value)| dialect.stored(column, value));
        Ok(format!("({})", values.collect::<Result<Vec<_>>>()?.join(",")))
    };
    let (mut batch, mut fill, budget) = (Batch::default(), Fill::More, budget(connection));
    let mut ready = Vec::new().into_iter();
    let mut next = || -> Result<Option<String>> {
        while ready.len() == 0 && fill == Fill::More {
            batch.clear();
            fill = rows(&mut batch)?;
            ready =
                listing.statements(&batch.rows().map(item).collect::<Result<Vec<_>>>()?, budget).into_iter();
        }
        Ok(ready.next())
    };
    let (mut pending, mut stored) = (next()?, 0u64);
    while let Some(statement) = pending {
        let (touched, following) = write_during(connection, statement, &mut next)?;
        (pending, stored) = (following?, stored.saturating_add(touched));
    }
    Ok(stored)
}
