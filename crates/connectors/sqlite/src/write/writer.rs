//! A connection that writes. Its transaction holds the file's one write lock, so every row is locked.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Batch, Cancel, Edit, Edited, Error, Read, Result, RowSource, Triggers, WriteOptions, Writer, each_batch,
};
use rowproof_sql::edit::{no_transaction, not_cleared};
use rowproof_sql::{Dialect, select};
use rusqlite::OpenFlags;
use rusqlite::config::DbConfig;

use super::apply::Editor;
use super::error::explain;
use super::facts::Facts;
use crate::connection::SqliteConnection;
use crate::dialect::Sqlite;
use crate::scan::SqliteScan;

/// Within a refresh, a row may come before the one that it refers to.
const DEFER: &str = "PRAGMA defer_foreign_keys = ON";
const LONGEST_WAIT: Duration = Duration::from_millis(i32::MAX as u64);

pub(crate) struct SqliteWriter {
    connection: SqliteConnection,
    facts: Facts,
    /// Whether a transaction is open, and nothing in it has failed.
    is_sound: bool,
    /// The tables of the transaction, and those that refer to them.
    involved: Vec<String>,
}

impl SqliteWriter {
    pub fn open(path: &Path, options: &WriteOptions) -> Result<Self> {
        let connection = SqliteConnection::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let facts = configure(&connection.file, options).map_err(explain)?;
        Ok(SqliteWriter { connection, facts, is_sound: false, involved: Vec::new() })
    }

    /// Some failures end the transaction, after which each statement would commit by itself.
    fn within<T>(&mut self, work: impl FnOnce(&rusqlite::Connection, &Facts) -> Result<T>) -> Result<T> {
        if !std::mem::take(&mut self.is_sound) {
            return Err(no_transaction());
        }
        self.check_cancel()?;
        let outcome = work(&self.connection.file, &self.facts)?;
        self.is_sound = true;
        Ok(outcome)
    }

    fn check_cancel(&self) -> Result<()> {
        if rowproof_model::Connection::is_usable(&self.connection) {
            Ok(())
        } else {
            Err(Error::interrupted())
        }
    }

    /// SQLite does not say which foreign key failed, so the first that has a row without a parent is named.
    fn name_broken_key(&self, error: Error) -> Error {
        let orphan = |table: &String| {
            let sql = "SELECT parent FROM pragma_foreign_key_check(?1) LIMIT 1";
            let parent: String = self.connection.file.query_row(sql, [table], |row| row.get(0)).ok()?;
            Some(format!("a row of {table} has no parent in {parent}"))
        };
        let is_key = error.to_string().contains("FOREIGN KEY");
        match self.involved.iter().filter(|_| is_key).find_map(orphan) {
            Some(cause) => error.context(cause),
            None => error,
        }
    }
}

fn configure(file: &rusqlite::Connection, options: &WriteOptions) -> rusqlite::Result<Facts> {
    file.busy_timeout(options.lock_timeout.min(LONGEST_WAIT))?;
    file.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
    file.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, options.triggers == Triggers::Fire)?;
    // Old triggers put text in double quotes.
    file.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, options.triggers == Triggers::Fire)?;
    Facts::read(file)
}

/// Turns foreign keys and checks on or off. The pragma for foreign keys does nothing within a transaction.
fn enforce(file: &rusqlite::Connection, is_on: bool) -> Result<()> {
    file.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, is_on).map_err(explain)?;
    file.pragma_update(None, "ignore_check_constraints", !is_on).map_err(explain)
}

impl Writer for SqliteWriter {
    fn begin(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.rollback()?;
        self.check_cancel()?;
        self.connection.file.execute_batch(self.facts.begin()).map_err(explain)?;
        let children =
            tables.iter().flat_map(|edited| &edited.constraints.referrers).map(|reference| &reference.child);
        self.involved =
            tables.iter().map(|it| &it.table.name).chain(children).map(|it| it.name.clone()).collect();
        self.is_sound = true;
        Ok(())
    }

    fn scan(&mut self, read: &Read<'_>, _lock: bool, take: &mut dyn FnMut(&Batch)) -> Result<()> {
        self.within(|file, _| {
            let statement = file.prepare(&select(&Sqlite, read)?).map_err(explain)?;
            each_batch(&mut SqliteScan::new(statement, read)?, take)
        })
    }

    fn apply(&mut self, table: Edited<'_>, edits: &[Edit]) -> Result<()> {
        self.within(|file, facts| {
            let apply = || Editor::new(file, facts, table.table).apply(table, edits);
            if !table.constraints.are_waived {
                return apply();
            }
            let outcome = enforce(file, false).and_then(|()| apply());
            outcome.and(enforce(file, true))
        })
    }

    fn clear(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.within(|file, _| {
            file.execute_batch(DEFER).map_err(explain)?;
            for Edited { table, .. } in tables {
                let name = Sqlite.table(table);
                file.execute_batch(&format!("DELETE FROM {name}")).map_err(explain)?;
                if file
                    .prepare(&format!("SELECT 1 FROM {name}"))
                    .and_then(|mut rows| rows.exists([]))
                    .map_err(explain)?
                {
                    return Err(not_cleared(table));
                }
            }
            Ok(())
        })
    }

    fn load(&mut self, table: Edited<'_>, columns: &[usize], rows: &mut RowSource<'_>) -> Result<u64> {
        self.within(|file, facts| {
            file.execute_batch(DEFER).map_err(explain)?;
            Editor::new(file, facts, table.table).load(columns, rows)
        })
    }

    fn commit(&mut self) -> Result<()> {
        let outcome = self.within(|file, _| file.execute_batch("COMMIT").map_err(explain));
        self.is_sound = false;
        outcome.map_err(|error| self.name_broken_key(error))
    }

    fn rollback(&mut self) -> Result<()> {
        self.is_sound = false;
        let file = &self.connection.file;
        if file.is_autocommit() { Ok(()) } else { file.execute_batch("ROLLBACK").map_err(explain) }
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.begin(&[])?;
        let outcome =
            self.within(|file, _| file.execute_batch(sql).map_err(explain)).and_then(|()| self.commit());
        outcome.and(self.rollback())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        rowproof_model::Connection::canceller(&self.connection)
    }
}
