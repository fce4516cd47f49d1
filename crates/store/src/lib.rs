//! Internal to rowproof: what it keeps between runs, under `ROWPROOF_HOME`.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod batches;
mod checkpoints;
mod database;
mod diagnosis;
mod frames;
#[cfg(test)]
mod fuzz;
mod heartbeat;
mod history;
mod journal;
mod label;
mod latest;
mod overlap;
mod paging;
pub mod private;
mod recorder;
mod redactor;
mod replay;
mod retention;
mod run;
mod shard;
mod trends;
mod typed_key;
mod watch;

use std::path::PathBuf;

use rowproof_model::{Error, Result};

pub use checkpoints::RunCheckpoints;
pub use database::Store;
pub use heartbeat::Progress;
pub use journal::{JournalFile, JournalHeader, StoredJournal};
pub use paging::Cursor;
pub use recorder::Recorder;
pub use redactor::Redactor;
pub use replay::Remarks;
pub use retention::Retention;
pub use rowproof_model::Command;
pub use run::{Question, RunHeader, State, StoredRun, StoredTable};
pub use shard::{ShardFile, ShardWriter};
pub use typed_key::TypedKey;
pub use watch::{
    Inbox, ProofRequest, ReceivedRequest, Sample, Span, StateFile, WatchClaim, WatchEvent, WatchRecorder,
};

/// `ROWPROOF_HOME`, or else `rowproof` in the platform's state folder.
pub fn home() -> Result<PathBuf> {
    let given = std::env::var_os("ROWPROOF_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("rowproof"));
    given.or_else(usual).ok_or_else(|| {
        Error::new("there is no folder to keep state in")
            .with_help("set ROWPROOF_HOME; a comparison with --no-store needs none")
    })
}

#[cfg(test)]
mod tests;
