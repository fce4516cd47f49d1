//! Following a server's log of changes. A log only says which rows may have changed, and a SELECT still reads their
//! values. So when in doubt a connector names more: a key, else the rows with some value, else the table.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Cancel, Result, Row, RowBuf, Table};

/// For an engine whose committed changes can be read in order.
pub trait ChangeLogs {
    /// Whether the log can be followed, and what it shows of `tables`. It creates nothing, and a missing setting or
    /// privilege is an answer, not an error.
    fn check_log(&mut self, tables: &[Watched], options: &LogOptions) -> Result<LogCheck>;

    /// A reader with sessions of its own, on this same server. It has not started.
    fn change_log(&mut self, options: &LogOptions) -> Result<Box<dyn ChangeLog>>;

    /// A position at or after every commit that a read could have seen, or that its writer was told of. A reader gets
    /// there promptly even if the server is never written again.
    fn log_end(&mut self) -> Result<LogPosition>;
}

/// One reader of a log. After an error it is not used again: a new one starts from the last position.
pub trait ChangeLog: Send {
    /// Goes on after `from`, which an earlier reader gave as `visible`, or else starts now. When it returns, every
    /// commit before its position is visible, and every later one will be read. While it waits, as for an open
    /// transaction, it tells `waiting` why, in words that follow "waiting for".
    fn start(&mut self, from: Option<&LogPosition>, waiting: &mut dyn FnMut(&str)) -> Result<LogStart>;

    /// Sets the tables that changes are reported for, by their positions in `tables`. It is called before the first
    /// `read`, and again whenever the tables have been planned anew. The log may by then be behind the catalog: a
    /// change that no longer fits its table is reported as `Changes::table`.
    fn follow(&mut self, tables: &[Watched]) -> Result<()>;

    /// Passes on what has been committed, in order. It returns within about a tenth of a second, whether the log is
    /// idle or a transaction is endless, and sooner once it has caught up with something new. Its memory is bounded,
    /// and while the server is idle it costs both ends next to nothing. A lost connection is an error, never quiet.
    fn read(&mut self, changes: &mut dyn Changes) -> Result<LogProgress>;

    /// Looks in the catalog for what the log does not show, in a few queries however many tables there are. A write
    /// that is known to have bypassed the log is reported as `Changes::table`. It is called every few seconds, and
    /// for a proof, once the log has been read to the proof's position.
    fn inspect(&mut self, changes: &mut dyn Changes) -> Result<CatalogStamps>;

    /// Lets the server discard its log up to a `visible` position, since all that was read by then has been saved.
    fn release(&mut self, position: &LogPosition) -> Result<()>;

    /// A handle with which another thread can end any of these calls.
    fn canceller(&self) -> Arc<dyn Cancel>;
}

/// What hears a log. `table` is a position among the followed tables.
pub trait Changes {
    /// The row whose `Watched::key` holds these values, as a scan would give them, was inserted, updated or deleted.
    /// An update that changes the key names both keys. If the answer is true, `version` must be called next.
    fn row(&mut self, table: usize, key: Row<'_>) -> Result<bool>;

    /// What the key that was just named holds after that change. `None` if its row is gone. Otherwise each of
    /// `Watched::columns` as one value, as a scan would give it, or `None` where the log does not tell.
    fn version(&mut self, values: Option<&[Option<RowBuf>]>) -> Result<()>;

    /// Rows that held or now hold `values` in `columns`, which are positions in `Table::columns`, may have changed.
    /// For a delete that names its row by another index than the key, or that cascades by a foreign key.
    fn rows(&mut self, table: usize, columns: &[usize], values: Row<'_>) -> Result<()>;

    /// Any of its rows may have changed. `reason` follows "because": "it was truncated". It holds no row's value.
    fn table(&mut self, table: usize, reason: &str) -> Result<()>;

    /// Ends a transaction that named anything. It is within a position exactly if `order` is at most that position's.
    fn commit(&mut self, order: u128) -> Result<()>;
}

/// A table as it is compared. Columns are positions in `Table::columns`.
#[derive(Clone, Debug, PartialEq)]
pub struct Watched {
    pub table: Table,
    /// The comparison's key, which need not be the table's. For a table without one, these are all of `columns`.
    pub key: Vec<usize>,
    /// The compared columns, the key first.
    pub columns: Vec<usize>,
    /// As in `Read::filter`.
    pub filter: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogOptions {
    /// A replication slot that the user made. Without one, an engine that has slots uses a temporary one.
    pub slot: Option<String>,
}

/// A place in a log, between two transactions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPosition {
    /// Names the log. Positions can be compared only if this is the same, and it changes with a failover.
    pub history: String,
    /// Rises along the log.
    pub order: u128,
    /// For people, with its kind: `LSN 0/16B3748`.
    pub shown: String,
    /// For the connector's own use; nothing else reads it.
    pub native: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogStart {
    pub position: LogPosition,
    /// Why it could not go on after `from`, so that changes are lost. To follow "because": "the log was purged".
    pub gap: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogProgress {
    /// Every commit up to here has been passed on. Part of a later one may have been too.
    pub read: LogPosition,
    /// A SELECT that starts now sees every commit up to here. A commit can be in the log long before that, so this
    /// may trail `read`, and never passes it.
    pub visible: LogPosition,
}

/// Fingerprints of a catalog, which outlast a restart of the server or of the reader.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogStamps {
    /// Changes when a table is created, dropped or renamed where the comparison might pick it up.
    pub listing: String,
    /// One for each followed table. It changes when anything is done that can alter what a scan gives, or what
    /// `check_log` says, without the log naming the rows: a rewrite, a new column, a detached partition.
    pub tables: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogCheck {
    /// Everything that keeps the log from being followed. Empty if it can be.
    pub lacks: Vec<Lack>,
    /// One for each table that was asked about.
    pub tables: Vec<Logged>,
    /// The writes that this server may keep out of its log, and that `inspect` may miss: "writes under sql_log_bin=0".
    /// Only comparing a whole table is sure to find them.
    pub unlogged: Option<String>,
}

/// How well a log shows one table's changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Logged {
    Rows,
    /// Every change is reported, but some only as `Changes::table`, which costs a comparison of the table.
    Coarsely(Lack),
    /// What is compared can change unreported, as with a view, or with a filter that depends on the time.
    No(Lack),
}

/// A setting or a privilege that is missing, or another obstacle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lack {
    /// "wal_level is replica, and must be logical".
    pub problem: String,
    /// The SQL that mends it, if any does.
    pub statement: Option<String>,
    /// What else it takes: "restart the server".
    pub then: Option<String>,
}
