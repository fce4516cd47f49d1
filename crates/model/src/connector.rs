//! What a connector promises. Every call blocks, and every error says what to do about it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Advisable, Cancel, Outlines, Positions, Queries, Read, Repairable, Replication, Result, RowBuf, Scan,
    Table, TableEntry, TableName, WriteMarks, WriteOptions, Writer, each_batch,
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

    /// For work that outlasts servers and files, and is about to plan again. From now on connections reach the files as
    /// they are, and the server that the address now leads to. Returns whether that is another server, which the
    /// connections that are open do not reach.
    fn move_on(&self) -> bool {
        self.one_server().is_some_and(crate::OneServer::move_on)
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
    /// The mark that its SQL puts round a name, where that may be other than the standard double quote.
    #[serde(default)]
    pub name_quote: Option<char>,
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
    fn as_pipelines(&mut self) -> Option<&mut dyn crate::Pipelines>;
    fn as_write_marks(&mut self) -> Option<&mut dyn WriteMarks>;
    fn as_structures(&mut self) -> Option<&mut dyn crate::Structures>;
    fn as_replication(&mut self) -> Option<&mut dyn Replication>;
    fn as_positions(&mut self) -> Option<&mut dyn Positions>;
    fn as_change_logs(&mut self) -> Option<&mut dyn crate::ChangeLogs>;
    /// The error says why this kind of database is never written.
    fn as_repairable(&mut self) -> Result<&mut dyn Repairable>;
}

/// Runs a read whose result is known to be small.
pub fn read_all(connection: &mut dyn Connection, read: &Read<'_>) -> Result<Vec<RowBuf>> {
    let mut rows = Vec::new();
    each_batch(&mut *connection.scan(read)?, &mut |batch| rows.extend(batch.rows().map(|row| row.to_buf())))?;
    Ok(rows)
}
