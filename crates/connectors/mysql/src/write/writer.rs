//! A session that writes.

use std::collections::HashMap;
use std::sync::Arc;

use rowproof_model::{
    Batch, Cancel, Column, Edit, Edited, Error, Fields, Fill, Only, Output, Read, Result, RowBuf, RowSource,
    Scan, Table, TableName, Value, WriteOptions, Writer, each_batch,
};
use rowproof_sql::edit::check_touched;
use rowproof_sql::select;

use super::apply::Applier;
use super::dialect::MySqlWriteDialect;
use super::execute::{budget, explain, statements, write};
use super::hints::Hints;
use super::references::{ALL_CHECKS, without};
use super::script::{BEGIN, COMMIT, settings};
use super::{check_triggers, keyless, load};
use crate::address::Settings;
use crate::connection::MySqlConnection;
use crate::dialect::MySql;
use crate::error::PRIVILEGE_NEEDED;
use crate::login::log_in_to_write;
use crate::query::{ask, ask_each, ask_one, attempt};
use crate::replication::{LogSetting, TO_SET_LOG, log_setting};
use crate::scan::MySqlScan;

pub(crate) struct MySqlWriter {
    connection: MySqlConnection,
    options: WriteOptions,
    hints: Hints,
    /// For each table of the transaction, the lists of its columns that foreign keys point to.
    referenced: HashMap<TableName, Vec<Vec<usize>>>,
    /// After an error the server keeps part of a transaction, and would commit it.
    has_failed: bool,
}

impl MySqlWriter {
    pub fn open(address: &Arc<Settings>, options: &WriteOptions) -> Result<MySqlWriter> {
        let connection = MySqlConnection::open_by(address, |peer| log_in_to_write(address, peer))?;
        let (hints, referenced) = Default::default();
        let mut writer = MySqlWriter { connection, options: *options, hints, referenced, has_failed: false };
        writer.set_up_log()?;
        let mut all = settings(&writer.connection.facts, options);
        all.push("SET sql_notes = 1".to_owned());
        all.push("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE".to_owned());
        writer.run(&all)?;
        Ok(writer)
    }

    fn set_up_log(&mut self) -> Result<()> {
        if let Some(setting) = log_setting(&mut self.connection, self.options.logging)? {
            self.set(&setting)?;
        }
        // READ COMMITTED cannot be logged as statements.
        let sql = "SELECT @@log_bin AND @@sql_log_bin AND @@binlog_format = 'STATEMENT'";
        if ask_one(&mut self.connection.wire, sql)?.text(0) == "0" {
            return Ok(());
        }
        let (statement, purpose) = ("SET binlog_format = 'ROW'", "log the writes as rows");
        self.set(&LogSetting { statement, purpose, privilege: TO_SET_LOG })
    }

    fn set(&mut self, LogSetting { statement, purpose, privilege }: &LogSetting) -> Result<()> {
        attempt(&mut self.connection.wire, statement)?.map(drop).map_err(|refusal| match refusal.code {
            PRIVILEGE_NEEDED => (Error::from(refusal).context(format!("cannot {purpose}")))
                .with_help(format!("GRANT this user {privilege}")),
            _ => explain(refusal),
        })
    }

    fn run(&mut self, statements: &[impl AsRef<str>]) -> Result<()> {
        let answers = ask_each(&mut self.connection.wire, statements)?;
        answers.into_iter().try_for_each(|answer| answer.map(drop).map_err(explain))
    }

    /// Does part of a transaction.
    fn step<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.has_failed {
            return Err(
                Error::new("the transaction has failed, and can only be rolled back").with_help("run again")
            );
        }
        work(self).inspect_err(|_| self.has_failed = true)
    }

    fn fetch(&mut self, read: &Read<'_>, hint: &str, tail: &str) -> Result<Batch> {
        let mut dialect = MySql::for_read(read);
        dialect.hint = hint;
        let query = self.connection.facts.limited(select(&dialect, read)? + tail, read.time_limit);
        let query = self.connection.within_packet(query)?;
        let (mut scan, mut batch) =
            (MySqlScan::of_query(&mut self.connection, read, &query)?, Batch::default());
        while scan.fill(&mut batch)? == Fill::More {}
        Ok(batch)
    }

    fn lock(&mut self, read: &Read<'_>) -> Result<Batch> {
        let hint = match read.only {
            Some(Only::Keys { columns, .. }) => {
                self.hints.search(&mut self.connection, read.table, columns)?
            }
            _ => String::new(),
        };
        let rows = self.fetch(read, &hint, " FOR UPDATE")?;
        if !rows.is_empty() {
            self.lock_referenced(read, &hint)?;
        }
        Ok(rows)
    }

    /// A new child locks only its parent's entry in the index that the foreign key points to. A lock on the row
    /// does not hold that back unless the index is the primary key.
    fn lock_referenced(&mut self, read: &Read<'_>, hint: &str) -> Result<()> {
        for columns in &self.referenced.get(&read.table.name).cloned().unwrap_or_default() {
            let mut others = self.hints.checked(&mut self.connection, read.table, columns)?;
            others.retain(|other| other != hint);
            for other in others {
                let output = Output::unordered(columns);
                let held = self.fetch(&Read { output, ..read.clone() }, hint, "")?;
                let referable = held.rows().filter(|row| row.values().all(|value| !value.is_null()));
                let keys: Vec<RowBuf> = referable.map(|row| row.to_buf()).collect();
                let only = Some(Only::Keys { columns, keys: &keys });
                self.fetch(&Read { only, ..Read::new(read.table, output) }, &other, " FOR UPDATE")?;
            }
        }
        Ok(())
    }

    fn check_writable(&self, edited: &Edited<'_>) -> Result<()> {
        if let Some(reason) = &edited.constraints.unwritable {
            return Err(Error::new(format!("{} cannot be written safely: {reason}", edited.table.name.name))
                .with_help("remove the cause")
                .or_exclude_table());
        }
        check_triggers(&self.options, edited.constraints)
    }
}

/// Only a statement for one row can outgrow a packet, and the cause is its longest value.
fn blame_longest(error: Error, table: &Table, edits: &[Edit]) -> Error {
    let fields = edits.iter().filter_map(|edit| edit.after.as_ref().or(edit.before.as_ref()));
    let sizes = fields.flat_map(Fields::iter).filter_map(|(at, value)| match value {
        Value::Text(bytes) | Value::Json(bytes) | Value::Bytes(bytes) => Some((bytes.len(), at)),
        _ => None,
    });
    let Some((size, Column { name, .. })) =
        sizes.max().and_then(|(size, at)| Some((size, table.columns.get(at)?)))
    else {
        return error;
    };
    error
        .context(format!("`{name}` holds {size} bytes"))
        .with_help("raise the server's max_allowed_packet")
        .or_exclude(name)
}

impl Writer for MySqlWriter {
    fn begin(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        tables.iter().try_for_each(|edited| self.check_writable(edited))?;
        self.referenced.clear();
        for edited in tables {
            let mut lists: Vec<_> =
                edited.constraints.referrers.iter().map(|one| one.columns.clone()).collect();
            lists.sort();
            lists.dedup();
            self.referenced.insert(edited.table.name.clone(), lists);
        }
        // Starting a transaction commits the last, if that is still open.
        self.rollback()?;
        self.run(&[BEGIN])
    }

    fn scan(&mut self, read: &Read<'_>, lock: bool, take: &mut dyn FnMut(&Batch)) -> Result<()> {
        self.step(|writer| match lock {
            true => writer.lock(read).map(|rows| take(&rows)),
            false => each_batch(&mut MySqlScan::start(&mut writer.connection, read)?, take),
        })
    }

    fn apply(&mut self, edited: Edited<'_>, edits: &[Edit]) -> Result<()> {
        self.step(|MySqlWriter { connection, hints, .. }| {
            let hint = hints.search(connection, edited.table, edited.key.unwrap_or_default())?;
            let (dialect, budget) = (&MySqlWriteDialect::of(&connection.facts), budget(connection));
            let pass = keyless::pass(dialect, edited, edits, connection.facts.max_packet as usize / 2)?;
            let (mut statements, rows) = (pass.statements, pass.rows + pass.others.len());
            statements.extend(Applier { dialect, edited, hint: &hint, budget }.statements(&pass.others)?);
            let statements = statements.into_iter().map(|statement| connection.within_packet(statement));
            let statements = statements
                .collect::<Result<_>>()
                .map_err(|error| blame_longest(error, edited.table, edits))?;
            let switch = edited.constraints.are_waived.then_some(ALL_CHECKS);
            check_touched(without(switch, connection, |connection| write(connection, statements))?, rows)
        })
    }

    fn clear(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.step(|writer| load::clear(&mut writer.connection, tables))
    }

    fn load(&mut self, edited: Edited<'_>, columns: &[usize], rows: &mut RowSource<'_>) -> Result<u64> {
        self.step(|writer| load::load(&mut writer.connection, edited, columns, rows))
    }

    fn commit(&mut self) -> Result<()> {
        self.step(|writer| writer.run(&[COMMIT]))
    }

    fn rollback(&mut self) -> Result<()> {
        ask(&mut self.connection.wire, "ROLLBACK AND NO CHAIN NO RELEASE")?;
        self.has_failed = false;
        Ok(())
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.hints = Hints::default();
        // A definition would commit whatever is open, and what it reads would stay locked.
        self.rollback()?;
        let outcome = statements(sql).into_iter().try_for_each(|statement| self.run(&[statement]));
        outcome.and_then(|()| self.commit()).and(self.rollback())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.connection.canceller.clone()
    }
}
