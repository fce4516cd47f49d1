//! One read. A driver may end a result early and report nothing, so its rows are held against the server's count.
//!
//! Db2, ASE and SQL Server without `READ_COMMITTED_SNAPSHOT` have no snapshot, so a read can miss a row that an
//! update moves. There the rows are read without keeping locks, and the count is serializable. A missed row then
//! shows as a shortfall, and one that is seen twice as a difference.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use rowproof_model::{
    Batch, Cancel, Column, Error, ErrorKind, Fill, Output, Read, Result, Scan, Type, Value,
};
use rowproof_sql as sql;

use super::dialect::OdbcDialect;
use super::fetch::Fetch;
use super::profile::fill;
use super::session::Session;
use super::worker::Worker;

/// How often a table that gave too few rows is counted again, in case it is being written.
const RECOUNTS: usize = 4;

/// A `Read` that can go to another thread.
pub(super) struct Query {
    pub sql: String,
    /// Counts the rows that `sql` must give. A window has none, as it convicts and clears no row.
    count: Option<String>,
    columns: Vec<Column>,
    is_count: bool,
    is_versioned: bool,
    /// Whether its session is in no transaction, so that it may open one.
    is_alone: bool,
    skip: u64,
    take: u64,
    time_limit: Option<Duration>,
}

impl Query {
    pub fn new(dialect: &OdbcDialect, read: &Read<'_>) -> Result<Query> {
        let (columns, window) = match read.output {
            Output::Rows { columns, window, .. } => (columns, window),
            Output::Versioned { columns } => (columns, None),
            Output::Count | Output::Digests { .. } => (&[][..], None),
        };
        let mut columns =
            columns.iter().map(|&at| sql::column(read.table, at).cloned()).collect::<Result<Vec<_>>>()?;
        let is_count = matches!(read.output, Output::Count);
        columns.extend(is_count.then(|| Column { kind: Type::signed(64), ..Column::default() }));
        let count = || dialect.select(&Read { output: Output::Count, ..read.clone() });
        Ok(Query {
            sql: dialect.select(read)?,
            count: (!is_count && window.is_none()).then(count).transpose()?,
            columns,
            is_count,
            is_versioned: matches!(read.output, Output::Versioned { .. }),
            is_alone: false,
            skip: window.map_or(0, |window| dialect.unskipped(window)),
            take: window.map_or(u64::MAX, |window| window.take),
            time_limit: read.time_limit,
        })
    }

    /// For a session that is in no transaction. Where the engine allows it, the count and the rows are then of one
    /// moment, so that writes between them do not look like lost rows.
    pub fn in_own_snapshot(self) -> Query {
        Query { is_alone: true, ..self }
    }

    fn snapshot(&self, session: &Session) -> Option<&'static str> {
        session.extras.snapshot.filter(|_| self.is_alone && self.count.is_some())
    }

    fn run(&self, session: &Session, outbox: &mut Outbox<'_>) -> Result<()> {
        let mut seconds =
            self.time_limit.map(|limit| limit.as_millis().div_ceil(1000).clamp(1, 1 << 20) as usize);
        if let Some(template) = session.profile.time_limit {
            session.execute(&fill(template, &[("", &seconds.take().unwrap_or(0).to_string())]))?;
        }
        let snapshot = self.snapshot(session);
        if snapshot.is_none() && !(self.is_alone && session.profile.reads_in_transaction) {
            return self.count_and_fetch(session, seconds, outbox);
        }
        let handle = &session.connection;
        handle.set_autocommit(false).map_err(|error| session.error(error))?;
        let opened = snapshot.map_or(Ok(()), |statement| session.execute(statement));
        let outcome = opened.and_then(|()| self.count_and_fetch(session, seconds, outbox));
        let ended = handle.rollback().and_then(|()| handle.set_autocommit(true));
        outcome.and(ended.map_err(|error| session.error(error).with_kind(ErrorKind::Disconnected)))
    }

    fn count_and_fetch(
        &self,
        session: &Session,
        seconds: Option<usize>,
        outbox: &mut Outbox<'_>,
    ) -> Result<()> {
        let count = || match &self.count {
            Some(sql) => {
                let counted = session.query_within(sql, seconds)?.first().and_then(|record| record.number(0));
                counted.ok_or_else(|| too_few(0, 1))
            }
            None => Ok(u64::from(self.is_count)),
        };
        let due = count()?;
        let (cursor, mut logged) = session.start(&self.sql, seconds)?;
        let fetch = Fetch { session, columns: &self.columns, in_blocks: self.count.is_some() };
        fetch.run(cursor.ok_or_else(|| too_few(0, due))?, outbox)?;
        logged.done(Some(outbox.rows));
        // No write explains a shortfall within a snapshot, so trying again would not help.
        let mut is_certain = self.snapshot(session).is_some();
        for counted in std::iter::once(Ok(due)).chain(std::iter::repeat_with(count).take(RECOUNTS)) {
            let counted = counted?;
            if outbox.rows >= counted {
                return Ok(());
            }
            is_certain &= counted == due;
        }
        let error = too_few(outbox.rows, due);
        Err(if is_certain { error.with_kind(ErrorKind::Other) } else { error })
    }
}

fn too_few(given: u64, due: u64) -> Error {
    Error::new(format!("the ODBC driver ended a result after {given} of {due} rows, and reported no error"))
        .with_kind(ErrorKind::Disconnected)
        .with_help(
            "lift any limit on rows in the data source or the session, or try another version of the driver",
        )
}

type Delivery = Result<(Batch, Fill)>;

/// The worker's end of a scan.
pub(super) struct Outbox<'a> {
    query: &'a Query,
    pub batch: Batch,
    rows: u64,
    full: SyncSender<Delivery>,
    emptied: Receiver<Batch>,
}

impl Outbox<'_> {
    /// Ends the row whose values were pushed. Returns whether more are wanted.
    pub fn end_row(&mut self) -> Result<bool> {
        if self.query.is_versioned {
            self.batch.cells().push(Value::Null);
        }
        self.batch.end_row();
        self.rows += 1;
        if self.rows <= self.query.skip || self.query.take == 0 {
            self.batch.clear();
        } else if self.batch.is_full() {
            let batch = std::mem::replace(&mut self.batch, self.emptied.try_recv().unwrap_or_default());
            self.full.send(Ok((batch, Fill::More))).map_err(|_| Error::interrupted())?;
        }
        Ok(self.rows.saturating_sub(self.query.skip) < self.query.take)
    }
}

pub(super) struct OdbcScan<'a> {
    worker: &'a Worker,
    full: Receiver<Delivery>,
    emptied: SyncSender<Batch>,
    current: Batch,
    taken: usize,
    /// What follows `current`.
    then: Result<Fill>,
}

impl<'a> OdbcScan<'a> {
    pub fn start(worker: &'a Worker, query: Query) -> Result<OdbcScan<'a>> {
        let ((send_full, full), (emptied, take_emptied)) = (sync_channel(2), sync_channel(4));
        worker.start(move |session| {
            let batch = Batch::default();
            let mut outbox = Outbox { query: &query, batch, rows: 0, full: send_full, emptied: take_emptied };
            let outcome = query.run(session, &mut outbox);
            let _ = outbox.full.send(outcome.map(|()| (outbox.batch, Fill::End)));
        })?;
        Ok(OdbcScan { worker, full, emptied, current: Batch::default(), taken: 0, then: Ok(Fill::More) })
    }
}

impl Scan for OdbcScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        loop {
            while let Some(row) = self.current.get(self.taken) {
                batch.push_row(row);
                self.taken += 1;
                if batch.is_full() {
                    return Ok(Fill::More);
                }
            }
            if self.then != Ok(Fill::More) {
                return self.then.clone();
            }
            self.current.clear();
            self.taken = 0;
            self.then = self.worker.wait(&self.full, None).map(|(next, fill)| {
                let _ = self.emptied.try_send(std::mem::replace(&mut self.current, next));
                fill
            });
        }
    }
}

impl Drop for OdbcScan<'_> {
    fn drop(&mut self) {
        let has_ended = |delivery: Delivery| !matches!(delivery, Ok((_, Fill::More)));
        if self.then == Ok(Fill::More) && !self.full.try_iter().take(3).any(has_ended) {
            self.full = sync_channel(0).1;
            self.worker.canceller.cancel();
        }
    }
}
