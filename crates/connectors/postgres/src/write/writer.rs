//! A session that writes. Its settings last only for a transaction, so it works through a pooler.

use std::sync::Arc;

use rowproof_model::{
    Batch, Cancel, Edit, Edited, Error, Output, Read, Result, RowSource, TableName, Triggers, WriteOptions,
    Writer, each_batch,
};
use rowproof_sql::edit::{check_touched, no_transaction, not_cleared};
use rowproof_sql::{Dialect as _, select};

use super::apply::{self, Statement};
use super::citus::Distributed;
use super::dialect::Postgres;
use super::error::explain;
use super::facts::Facts;
use super::{load, transaction};
use crate::client::{Client, Pipeline, Reply, garbled};
use crate::dialect::qualified;
use crate::literal::string;
use crate::scan::{Attempt, CopyScan, probe};
use crate::transaction::{NO_JIT, set};

/// Several statements are sent together only up to this size, which a socket takes while its replies wait.
const PIPELINE_BYTES: usize = 64 * 1024;

/// A session keeps the plan by which it checks a foreign key. One that was made for an empty table reads all of it
/// for every row, so the plans are made anew after this many edits.
const EDITS_FOR_A_PLAN: usize = 500;

/// A long list of keys is hashed only if it fits in this, and is otherwise searched for every row.
const WORK_MEMORY: &str = "64MB";

pub struct PostgresWriter {
    client: Client,
    facts: Facts,
    distributed: Distributed,
    options: WriteOptions,
    /// The statements that commit the transaction, while one is open and nothing in it has failed.
    closing: Option<Vec<String>>,
    /// Whether the server may have a transaction open, failed or not.
    has_begun: bool,
    edits_since_planning: usize,
}

impl PostgresWriter {
    pub fn new(mut client: Client, options: &WriteOptions) -> Result<Self> {
        let facts = Facts::read(&mut client)?;
        if facts.is_standby {
            return Err(Error::new("it is a physical standby, which cannot be written")
                .with_help("rebuild the standby from its primary, with pg_basebackup or pg_rewind"));
        }
        let distributed = Distributed::read(&mut client)?;
        client.keeps_failed_transactions = true;
        Ok(PostgresWriter {
            client,
            facts,
            distributed,
            options: *options,
            closing: None,
            has_begun: false,
            edits_since_planning: 0,
        })
    }

    /// After a failure, nothing more is sent but a rollback.
    fn within<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let closing = self.closing.take().ok_or_else(no_transaction)?;
        let outcome = work(self)?;
        self.closing = Some(closing);
        Ok(outcome)
    }

    fn run<S: Into<Statement>>(&mut self, statements: impl IntoIterator<Item = S>) -> Result<()> {
        let (mut pipeline, mut expected) = (Pipeline::default(), Vec::new());
        for Statement { sql, rows } in statements.into_iter().map(S::into) {
            if pipeline.size() + sql.len() > PIPELINE_BYTES && !expected.is_empty() {
                self.run_counted(std::mem::take(&mut pipeline), &std::mem::take(&mut expected))?;
            }
            pipeline.execute(&sql)?;
            expected.push(rows);
        }
        self.run_counted(pipeline, &expected)
    }

    fn run_counted(&mut self, pipeline: Pipeline, expected: &[Option<usize>]) -> Result<()> {
        self.client.send(pipeline)?;
        let mut counts = Vec::new();
        loop {
            match self.client.reply().map_err(explain)? {
                Reply::Complete(count) => counts.push(count.unwrap_or(0)),
                Reply::Ready if counts.len() == expected.len() => break,
                Reply::Ready => return Err(garbled()),
                _ => {}
            }
        }
        counts
            .iter()
            .zip(expected)
            .try_for_each(|(&count, rows)| rows.map_or(Ok(()), |rows| check_touched(count, rows)))
    }

    fn finds_row(&mut self, sql: &str) -> Result<bool> {
        let mut pipeline = Pipeline::default();
        pipeline.execute(sql)?;
        Ok(self.client.run(pipeline).map_err(explain)?.iter().any(|rows| !rows.is_empty()))
    }

    /// TRUNCATE passes over policies and delete triggers, and refuses a table that any other refers to.
    fn may_truncate(&mut self, tables: &[Edited<'_>]) -> Result<bool> {
        let is_among = |name: &TableName| tables.iter().any(|edited| edited.table.name == *name);
        let suits = tables.iter().all(|Edited { table, constraints, .. }| {
            !table.row_security
                && (constraints.triggers.is_empty() || self.options.triggers == Triggers::Skip)
                && constraints.referrers.iter().all(|reference| is_among(&reference.child))
        });
        let names: Vec<String> = tables.iter().map(|edited| string(&qualified(&edited.table.name))).collect();
        let denied = format!(
            "SELECT FROM unnest(ARRAY[{}]) t WHERE NOT has_table_privilege(t, 'TRUNCATE')",
            names.join(", ")
        );
        Ok(suits && !self.finds_row(&denied)?)
    }

    fn settings(&self) -> String {
        let mut all: Vec<String> =
            transaction::settings(&self.options).iter().map(|(name, value)| set(name, value)).collect();
        // Notices that no one reads would fill the socket during a COPY.
        all.extend([NO_JIT.to_owned(), set("client_min_messages", "error"), set("work_mem", WORK_MEMORY)]);
        all.extend(self.facts.server.stores_raw_text().then(|| set("client_encoding", "SQL_ASCII")));
        format!("SELECT {}", all.join(", "))
    }
}

/// A key that the server refuses must not undo the transaction, so such a read has a savepoint.
fn start_scan<'a>(client: &'a mut Client, read: &Read<'_>, lock: bool) -> Result<CopyScan<'a>> {
    CopyScan::with_pipeline(client, read, explain, |_, dialect, inputs, attempt| {
        let query = match read.output {
            Output::Count if lock => {
                let rows = select(dialect, &Read { output: Output::unordered(&[]), ..read.clone() })?;
                format!("SELECT count(*) FROM ({rows} FOR UPDATE) locked")
            }
            _ => select(dialect, read)? + if lock { " FOR UPDATE" } else { "" },
        };
        let mut pipeline = Pipeline::default();
        match attempt {
            Attempt::Only => {}
            Attempt::First => pipeline.execute("SAVEPOINT rowproof")?,
            Attempt::Second => pipeline.execute("ROLLBACK TO rowproof")?,
        }
        pipeline.describe(&probe(dialect, read, inputs))?;
        pipeline.execute(&format!("COPY ({query}) TO STDOUT (FORMAT binary)"))?;
        if attempt != Attempt::Only {
            pipeline.execute("RELEASE rowproof")?;
        }
        Ok(pipeline)
    })
}

impl Writer for PostgresWriter {
    fn begin(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.rollback()?;
        self.has_begun = true;
        let start = [transaction::BEGIN.to_owned(), self.settings()];
        self.run(start.into_iter().chain(transaction::opening(&self.options, tables)))?;
        self.closing = Some(transaction::closing(&self.options, tables));
        Ok(())
    }

    fn scan(&mut self, read: &Read<'_>, lock: bool, take: &mut dyn FnMut(&Batch)) -> Result<()> {
        self.within(|writer| {
            let table_lock = writer.distributed.lock(read.table).filter(|_| lock);
            let lock = lock && table_lock.is_none();
            table_lock.map_or(Ok(()), |statement| writer.run([statement]))?;
            each_batch(&mut start_scan(&mut writer.client, read, lock)?, take)
        })
    }

    fn apply(&mut self, table: Edited<'_>, edits: &[Edit]) -> Result<()> {
        if self.edits_since_planning >= EDITS_FOR_A_PLAN {
            self.within(|writer| writer.run(["DISCARD PLANS".to_owned()]))?;
            self.edits_since_planning = 0;
        }
        self.edits_since_planning += edits.len();
        self.within(|writer| match load::copyable(table, edits) {
            Some(columns) => load::insert(&mut writer.client, &writer.facts, table, columns, edits),
            None => writer.run(apply::statements(&writer.facts, table, edits)?),
        })
    }

    fn clear(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.within(|writer| {
            let names: Vec<String> =
                tables.iter().map(|edited| Postgres(&writer.facts).table(edited.table)).collect();
            if !tables.is_empty() && writer.may_truncate(tables)? {
                return writer.run([format!("TRUNCATE {}", names.join(", "))]);
            }
            writer.run(names.iter().map(|name| format!("DELETE FROM {name}")))?;
            for (name, edited) in names.iter().zip(tables) {
                if !edited.constraints.triggers.is_empty()
                    && writer.finds_row(&format!("SELECT FROM {name} LIMIT 1"))?
                {
                    return Err(not_cleared(edited.table));
                }
            }
            Ok(())
        })
    }

    fn load(&mut self, table: Edited<'_>, columns: &[usize], rows: &mut RowSource<'_>) -> Result<u64> {
        self.within(|writer| load::load(&mut writer.client, &writer.facts, table, columns, rows))
    }

    fn commit(&mut self) -> Result<()> {
        let closing = self.closing.take().ok_or_else(no_transaction)?;
        self.run(closing)?;
        self.has_begun = false;
        Ok(())
    }

    fn rollback(&mut self) -> Result<()> {
        self.closing = None;
        if std::mem::take(&mut self.has_begun) { self.run(["ROLLBACK".to_owned()]) } else { Ok(()) }
    }

    fn execute(&mut self, sql: &str) -> Result<()> {
        self.begin(&[])?;
        let outcome = self.run([sql.to_owned()]).and_then(|()| self.commit());
        outcome.and(self.rollback())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.client.canceller()
    }
}
