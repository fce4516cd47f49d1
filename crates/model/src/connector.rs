//! What a connector promises. Every call blocks, and every error says what to do about it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Advisable, Batch, Column, Error, Outlines, Positions, Queries, Read, Repairable, Replication, Result,
    Row, RowBuf, RowSource, Table, TableEntry, TableName, WriteMarks, WriteOptions, Writer,
};

/// A checked address. Making one contacts nothing.
pub trait Database: Send + Sync {
    /// The address for reports, without its user, password or parameters: `postgres://db1/shop`.
    fn address(&self) -> String;

    /// Opens a connection that only reads, names itself `rowproof` to the server, and creates nothing.
    /// Gives up after the address's connect timeout.
    fn connect(&self) -> Result<Box<dyn Connection>>;

    /// Where the address may lead to several servers, what keeps every connection and writer on the first.
    fn one_server(&self) -> Option<&crate::OneServer>;

    /// The server that its connections have reached, if that has described itself.
    fn instance(&self) -> Option<crate::Instance> {
        self.one_server()?.known()
    }

    /// Opens a session that may write, to the same server. A repair or a refresh calls it on the target,
    /// and a comparison only on the database that is named for its DIFF table.
    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer>>;
}

/// The way to an agent: a shell command that starts it, and the folder in which that is run.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, derive_more::Debug)]
// The command may hold a secret.
#[debug("Via(..)")]
pub struct Via {
    pub command: String,
    pub folder: String,
}

/// Facts about the server behind a connection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    /// With its version: `PostgreSQL 15.4`.
    pub product: String,
    /// Whether the connection uses TLS. `None` where no network is involved.
    pub encrypted: Option<bool>,
    /// Where a name without a schema is looked for first. `None` if the address selects none.
    pub default_schema: Option<String>,
    /// Whether reports name the default schema too, as in `public.orders`.
    pub shows_default_schema: bool,
    /// Whether the address leads to one table, as a file's does, and not to a database.
    #[serde(default)]
    pub is_table: bool,
    /// Whether an agent beside the data reads it, so that `LOCAL_SCHEME` is computed there.
    #[serde(default)]
    pub has_agent: bool,
    /// The server's own limit on a statement by this user.
    pub statement_timeout: Option<Duration>,
    /// What tells it from other servers, in words for an auditor. This and the next two are `None` where the server
    /// has none or will not say, and a missing privilege is never an error.
    #[serde(default)]
    pub identity: Option<String>,
    /// Whom the server takes the session for.
    #[serde(default)]
    pub user: Option<String>,
    /// Where its log ends now, with the kind of position: `LSN 0/16B3748`. For files, their size and time of change.
    #[serde(default)]
    pub position: Option<String>,
}

/// What a file of text cannot tell about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    /// The user's `KEY=VALUE` settings.
    pub settings: Vec<String>,
    /// The other side's columns, under the names that they would have on this one.
    pub partners: Vec<Column>,
    /// The names of columns that are not compared.
    pub ignored: Vec<String>,
    pub has_key: bool,
    /// The columns that the user has named. A line that holds one of them is a header.
    pub named: Vec<String>,
    /// Whether row values must stay out of the output, and so a line that may be a row.
    pub redact: bool,
}

/// A moment in a table's life, by which to tell later that it has not been written since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteMark {
    /// If two marks of a table have the same, no write to it became visible between them. Writes to other tables
    /// may change it too.
    pub state: String,
    /// A `Read::filter` that passes at least the rows which were inserted or updated after the mark.
    pub newer_rows: Option<String>,
}

/// One session that reads, which every connector has. Between calls it holds no transaction, lock or snapshot.
///
/// The `as_` methods hand out what else it can do, and [`capabilities!`](crate::capabilities) writes them. Callers
/// use the methods of `dyn Connection`, which know what to do without each capability.
pub trait Connection: Send {
    /// As it is now. It takes about one round trip.
    fn server(&mut self) -> Result<Server>;

    /// The schemas that hold users' tables.
    fn schemas(&mut self) -> Result<Vec<String>>;

    /// Every table and view of `schema`, also those that this user may not read, if the engine reveals them.
    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>>;

    /// One result for each of `names`, in order, from a few queries however many there are. A table whose
    /// columns this user cannot all see is an error of its own.
    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>>;

    /// One result for each of `reads`, in order: whether the server would accept it, with its filter and
    /// under this user's privileges. Reads no rows, and takes few round trips.
    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>>;

    /// The query that `scan` would run, for people.
    fn explain(&self, read: &Read<'_>) -> Result<String>;

    /// Sends the query and returns without waiting for its first row, so that two sides work at once. The
    /// rows come from one snapshot of committed data. A column whose type has changed since it was described
    /// is an error.
    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>>;

    /// Has the server send `bytes` bytes of filler in one round trip, so that the link can be timed.
    fn download(&mut self, bytes: u32) -> Result<()>;

    /// A handle with which another thread can stop this connection's work.
    fn canceller(&self) -> Arc<dyn Cancel>;

    /// Whether the connection can take another call. It may not after an error, a cancel or an unfinished scan.
    fn is_usable(&self) -> bool;

    fn as_outlines(&mut self) -> Option<&mut dyn Outlines>;
    fn as_advisable(&mut self) -> Option<&mut dyn Advisable>;
    fn as_queries(&mut self) -> Option<&mut dyn Queries>;
    fn as_write_marks(&mut self) -> Option<&mut dyn WriteMarks>;
    fn as_structures(&mut self) -> Option<&mut dyn crate::Structures>;
    fn as_replication(&mut self) -> Option<&mut dyn Replication>;
    fn as_positions(&mut self) -> Option<&mut dyn Positions>;
    /// The error says why this kind of database is never written.
    fn as_repairable(&mut self) -> Result<&mut dyn Repairable>;
}

/// The rows of one read. Dropping it before the end stops the query on the server, and does not read the rest.
pub trait Scan {
    /// Appends rows to `batch`: at least one unless there are no more, and then until it is full. A dropped
    /// connection is an error, never `Fill::End`. After an error, `batch` may end in part of a row.
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill>;

    /// Before the first `fill`: lets the scan leave out the rows that `sieve` rejects, if that saves it work.
    fn sift(&mut self, _sieve: &Sieve) {}
}

/// A test that few rows pass, and that needs only their first values.
#[derive(Clone)]
pub struct Sieve {
    pub leading: usize,
    /// Takes exactly the `leading` values.
    pub passes: Arc<dyn Fn(Row<'_>) -> bool + Send + Sync>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// There may be more rows.
    More,
    /// The server has confirmed that every row was sent. This call may have added the last of them.
    End,
}

pub trait Cancel: Send + Sync {
    /// Stops the connection's query on the server, if it has one, and makes a call that waits for it return an
    /// error promptly, even if the server has gone silent. Takes at most a few seconds.
    fn cancel(&self);

    /// The lock that the connection's query is waiting for, in words that follow "waiting for". `None` if there is
    /// none, or the server cannot be asked.
    fn awaited_lock(&self) -> Option<String>;
}

/// For a connection that does its work in this process, and looks at the flag now and then.
#[derive(Default)]
pub struct CancelFlag(AtomicBool);

impl CancelFlag {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_set() { Err(Error::interrupted()) } else { Ok(()) }
    }
}

impl Cancel for CancelFlag {
    fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn awaited_lock(&self) -> Option<String> {
        None
    }
}

/// Runs a read whose result is known to be small.
pub fn read_all(connection: &mut dyn Connection, read: &Read<'_>) -> Result<Vec<RowBuf>> {
    let mut rows = Vec::new();
    each_batch(&mut *connection.scan(read)?, &mut |batch| rows.extend(batch.rows().map(|row| row.to_buf())))?;
    Ok(rows)
}

/// Gives `take` each batch of `scan`.
pub fn each_batch(scan: &mut dyn Scan, take: &mut dyn FnMut(&Batch)) -> Result<()> {
    try_each_batch(&mut |batch| scan.fill(batch), |batch| {
        take(batch);
        Ok(())
    })
}

/// Gives `take` each batch of `rows`, until either fails.
pub fn try_each_batch(
    rows: &mut RowSource<'_>,
    mut take: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<()> {
    let (mut batch, mut fill) = (Batch::default(), Fill::More);
    while fill == Fill::More {
        batch.clear();
        fill = rows(&mut batch)?;
        take(&mut batch)?;
    }
    Ok(())
}
