//! What a watch tells, and what it keeps.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    ByKind, Choices, DateTime, Difference, Error, Lack, Logged, Result, Side, Sides, Subject, worded,
};

/// Hears a watch as it goes. An error from any method ends the watch. A table is known by its `Subject::selector`,
/// since its number changes when tables come and go.
pub trait WatchReporter: Send {
    /// Called before anything else, and again whenever the tables or their columns have changed. Whatever was open
    /// in a table that has gone or has other columns has been resolved by then.
    fn planned(&mut self, tables: &[Arc<Subject>], choices: &Choices) -> Result<()>;

    /// All the persistent differences of one key, never none. They replace any that it had. A watch that goes on from
    /// saved state first repeats those that are open.
    fn differs(&mut self, differences: &[Difference]) -> Result<()>;

    /// The key's last reported differences, which no longer hold.
    fn resolved(&mut self, differences: &[Difference], at: DateTime) -> Result<()>;

    /// Tables that lost their proof and will be compared again. `reason` follows "because".
    fn gap(&mut self, tables: &[Arc<Subject>], reason: &str, at: DateTime) -> Result<()>;

    /// Called about once a second, and a chance to pass on what is buffered.
    fn status(&mut self, status: &WatchStatus) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchStatus {
    pub at: DateTime,
    pub logs: Sides<LogStatus>,
    /// What holds the watch up, to follow "waiting for": "the target to apply the source's changes".
    pub waiting_for: Option<String>,
    pub tables: Vec<TableStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogStatus {
    /// How far it has been read. `None` while it is not being followed.
    pub position: Option<String>,
    /// Why it is not being followed.
    pub problem: Option<String>,
    /// How many changes it has named since this watch started.
    pub changes: u64,
}

worded! {
    /// What keeps a table's proof current.
    #[derive(Default)]
    pub enum Basis {
        /// Both sides' change logs.
        Logs = "logs",
        /// Comparing all of it, again and again.
        #[default]
        Sweep = "sweep",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableStatus {
    /// As in `Subject`.
    pub name: String,
    pub selector: String,
    /// The side that has it, if the other does not. Such a table is never compared.
    #[serde(default)]
    pub only_on: Option<Side>,
    pub basis: Basis,
    /// Why it rests on the sweep, to follow "because".
    pub sweep_reason: Option<String>,
    /// Every difference that arose before this is open or resolved. `None` until its first comparison has ended.
    pub proven: Option<Proven>,
    /// When its last whole comparison began, and the rows that it counted.
    pub compared: Option<DateTime>,
    pub rows: Sides<Option<u64>>,
    /// Why it is being compared whole, or waits to be, to follow "because".
    pub comparing: Option<String>,
    /// How many changed keys wait for a verdict.
    pub backlog: u64,
    /// The persistent differences that are not resolved.
    pub open: ByKind<u64>,
    /// How many keys could not be judged at their last recheck. They are rechecked again.
    pub unsettled: u64,
    pub resolved: u64,
    /// Why it cannot be compared now. It is tried again.
    pub errors: Vec<Error>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proven {
    pub at: DateTime,
    /// For each side whose log is followed.
    pub positions: Sides<Option<String>>,
}

/// What a run that a watch proved says about itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// The id of the watch's own run.
    pub watch: String,
    pub as_of: Proven,
    /// Whether the compared tables were still being written after `as_of`. `None` where that side cannot tell.
    pub written: Sides<Option<bool>>,
}

/// What `plan --watch` adds to a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchPlan {
    /// What keeps each side's log from being followed.
    pub lacks: Sides<Vec<Lack>>,
    /// As in `LogCheck`.
    pub unlogged: Sides<Option<String>>,
    pub tables: Vec<TableWatchPlan>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableWatchPlan {
    pub name: String,
    pub basis: Basis,
    /// `None` for a side that has no log to ask about.
    pub logged: Sides<Option<Logged>>,
}

/// A watch's memory, which may be far larger than the machine's: a map of bytes in key order, on disk. It holds rows'
/// values.
pub trait WatchState: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// The first `most` entries from `from` up to, and without, `to`.
    fn range(&self, from: &[u8], to: &[u8], most: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>>;

    /// All of `edits` or none, in order. When it returns they outlast a kill, and if `is_durable` a loss of power.
    fn write(&self, edits: &[StateEdit], is_durable: bool) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StateEdit {
    Put { key: Vec<u8>, value: Vec<u8> },
    Delete { key: Vec<u8> },
    DeleteRange { from: Vec<u8>, to: Vec<u8> },
}
