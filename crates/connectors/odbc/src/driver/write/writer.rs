//! A connection that writes, with autocommit off.

use std::sync::Arc;

use rowproof_model::{
    Batch, Cancel, Connection, Edit, Edited, Error, ErrorKind, Output, Read, Result, RowSource, Table,
    WriteOptions, Writer, each_batch,
};
use rowproof_sql::Dialect;
use rowproof_sql::edit::{no_transaction, not_cleared};

use super::dialect::OdbcWriteDialect;
use super::{apply, check_triggers, constraints, load, settings};
use crate::driver::connection::OdbcConnection;
use crate::driver::scan::{OdbcScan, Query};

pub(in crate::driver) struct OdbcWriter {
    connection: OdbcConnection,
    options: WriteOptions,
    /// Whether a transaction is open, and nothing in it has failed.
    is_sound: bool,
}

impl OdbcWriter {
    pub fn open(connection: OdbcConnection, options: &WriteOptions) -> Result<Self> {
        if let Some(why) = connection.worker.run(constraints::refusal)? {
            return Err(Error::new(format!("it cannot be written: {why}")).with_help("give another address"));
        }
        settings(connection.profile, options).iter().try_for_each(|sql| run(&connection, sql))?;
        call(&connection, |handle| handle.set_autocommit(false))?;
        Ok(OdbcWriter { connection, options: *options, is_sound: false })
    }

    /// Drivers differ in how much of a transaction an error undoes, so nothing may follow one but a rollback.
    fn within<T>(&mut self, work: impl FnOnce(&OdbcConnection) -> Result<T>) -> Result<T> {
        if !std::mem::take(&mut self.is_sound) {
            return Err(no_transaction());
        }
        let outcome = work(&self.connection).map_err(|error| self.diagnose(error))?;
        self.is_sound = true;
        Ok(outcome)
    }

    /// Drivers have no one state for a lost connection.
    fn diagnose(&self, error: Error) -> Error {
        let is_dead =
            || self.connection.worker.run(|session| Ok(session.connection.is_dead().unwrap_or(false)));
        if error.kind() == ErrorKind::Other && is_dead() == Ok(true) {
            return error
                .with_kind(ErrorKind::Disconnected)
                .with_help("check that the server is up, and run again");
        }
        error.or_help("look at the table's constraints and triggers, and at this user's privileges")
    }

    /// As `within`, for work that may insert into `table`.
    fn inserting<T>(&mut self, table: &Table, work: impl FnOnce(&OdbcConnection) -> Result<T>) -> Result<T> {
        self.within(|connection| {
            let Some([on, off]) = OdbcWriteDialect(connection.profile).around_inserts(table) else {
                return work(connection);
            };
            // It may fail for want of an identity column. If there is one, the insert fails too, and says why.
            let is_on = run(connection, &on).is_ok();
            let outcome = work(connection);
            let restored = if is_on { run(connection, &off) } else { Ok(()) };
            outcome.and_then(|outcome| restored.map(|()| outcome))
        })
    }

    /// Where no setting limits the wait for a lock, the whole statement is limited.
    fn time_limit(&self) -> Option<std::time::Duration> {
        self.connection.profile.lock_timeout.is_none().then_some(self.options.lock_timeout)
    }
}

fn run(connection: &OdbcConnection, sql: &str) -> Result<()> {
    let sql = sql.to_owned();
    connection.worker.run(move |session| session.execute(&sql))
}

/// A session that the driver opened by itself would commit each statement, in the server's own time zone.
fn check_session(connection: &OdbcConnection) -> Result<()> {
    let Some((start, query)) = connection.profile.writing.still_set else { return Ok(()) };
    run(connection, start)?;
    connection.worker.run(move |session| session.value(query))?.map(drop).ok_or_else(|| {
        Error::new("the connection was lost, and the driver opened another without its settings")
            .with_kind(ErrorKind::Disconnected)
            .with_help("turn the driver's AUTO_RECONNECT off, and run again")
    })
}

fn call(
    connection: &OdbcConnection,
    work: fn(&odbc_api::Connection<'static>) -> Result<(), odbc_api::Error>,
) -> Result<()> {
    connection.worker.run(move |session| work(&session.connection).map_err(|error| session.error(error)))
}

pub(super) fn start_scan<'a>(
    connection: &'a OdbcConnection,
    read: &Read<'_>,
    lock: bool,
) -> Result<OdbcScan<'a>> {
    let mut dialect = connection.dialect();
    let mut query = Query::new(&dialect, read)?;
    if lock {
        dialect.clause = connection.profile.lock.ok_or_else(|| {
            Error::new("this engine cannot lock the rows that a query reads")
                .with_help("use --script, or `rowproof refresh --no-undo`")
        })?;
        query.sql = dialect.select(read)?;
    }
    OdbcScan::start(&connection.worker, query)
}

impl Writer for OdbcWriter {
    fn begin(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.rollback()?;
        tables.iter().try_for_each(|table| check_triggers(&self.options, table.constraints))?;
        self.is_sound = true;
        self.within(|connection| {
            check_session(connection)?;
            connection.profile.writing.opening.iter().try_for_each(|sql| run(connection, sql))
        })
    }

    fn scan(&mut self, read: &Read<'_>, lock: bool, take: &mut dyn FnMut(&Batch)) -> Result<()> {
        let lock = lock && !matches!(read.output, Output::Count);
        let limit = self.time_limit().filter(|_| lock && read.only.is_some());
        let read = Read { time_limit: read.time_limit.or(limit), ..read.clone() };
        self.within(|connection| each_batch(&mut start_scan(connection, &read, lock)?, take))
    }

    fn apply(&mut self, table: Edited<'_>, edits: &[Edit]) -> Result<()> {
        let seconds = self.time_limit().map(|limit| limit.as_millis().div_ceil(1000).max(1) as usize);
        let (own, key, all) = (table.table.clone(), table.key.map(<[usize]>::to_vec), edits.to_vec());
        let work = |connection: &OdbcConnection| {
            connection.worker.run(move |session| apply::apply(session, &own, key.as_deref(), &all, seconds))
        };
        if edits.iter().any(|edit| edit.before.is_none()) {
            self.inserting(table.table, work)
        } else {
            self.within(work)
        }
    }

    fn clear(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.within(|connection| {
            for Edited { table, .. } in tables {
                // Most engines cannot roll a TRUNCATE back.
                run(
                    connection,
                    &format!("DELETE FROM {}", OdbcWriteDialect(connection.profile).table(table)),
                )?;
                if load::count(connection, table)? > 0 {
                    return Err(
                        not_cleared(table).with_help("a trigger keeps or adds rows: disable it first")
                    );
                }
            }
            Ok(())
        })
    }

    fn load(&mut self, table: Edited<'_>, columns: &[usize], rows: &mut RowSource<'_>) -> Result<u64> {
        self.inserting(table.table, |connection| load::load(connection, table.table, columns, rows))
    }

    fn commit(&mut self) -> Result<()> {
        let outcome = self.within(|connection| call(connection, odbc_api::Connection::commit));
        self.is_sound = false;
        outcome
    }

    fn rollback(&mut self) -> Result<()> {
        self.is_sound = false;
        call(&self.connection, odbc_api::Connection::rollback).map_err(|error| self.diagnose(error))
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        let terminator = self.connection.profile.script.terminator;
        let statement = sql.trim_end().strip_suffix(terminator).unwrap_or(sql);
        // The client's word for the end of a batch is no SQL. No constant of such an engine holds a line end.
        let statement = match terminator.starts_with('\n') {
            true => statement.replace(&format!("{terminator}\n"), "\n"),
            false => statement.to_owned(),
        };
        self.begin(&[])?;
        self.within(|connection| run(connection, &statement))?;
        self.commit()
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.connection.canceller()
    }
}
