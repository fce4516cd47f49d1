//! What a watch keeps: its run in the store, its memory beside it, and the requests for a proof that it is sent.

mod events;
mod recorder;
mod requests;
mod result;
mod samples;
mod state;
#[cfg(test)]
mod tests;

pub use events::WatchEvent;
pub use recorder::WatchRecorder;
pub use requests::{Inbox, ProofRequest, ReceivedRequest};
pub use samples::{Sample, Span};
pub use state::{StateFile, WatchClaim};

use rowproof_model::{Command, Result, WatchStatus};
use rusqlite::OptionalExtension;

use crate::database::from_json;
use crate::{State, Store, StoredRun};

impl StoredRun {
    pub fn is_watch(&self) -> bool {
        self.header.command == Command::Watch
    }
}

impl Store {
    /// Newest first.
    pub fn running_watches(&self) -> Result<Vec<StoredRun>> {
        let mut watches = self.select(
            "INDEXED BY runs_unfinished
             WHERE coalesce(verdict, 'failed') = 'failed' AND header ->> 'command' = 'watch' ORDER BY number DESC",
            [],
        )?;
        watches.retain(|run| run.state == State::Running);
        Ok(watches)
    }

    /// The watch that started last, whether or not it still runs.
    pub fn last_watch(&self) -> Result<Option<StoredRun>> {
        Ok(self.select("WHERE header ->> 'command' = 'watch' ORDER BY number DESC LIMIT 1", [])?.pop())
    }

    /// What the watch last said. `None` until it has said anything, and for a run that is no watch.
    pub fn watch_status(&self, run: &StoredRun) -> Result<Option<WatchStatus>> {
        if !run.is_watch() {
            return Ok(None);
        }
        self.read(|connection| {
            let mut statement =
                connection.prepare_cached("SELECT status FROM watch_statuses WHERE run = ?")?;
            let status: Option<String> = statement.query_row([run.number], |row| row.get(0)).optional()?;
            status.as_deref().map(from_json).transpose()
        })
    }

    /// Deletes the files that no watch will use again.
    pub(crate) fn prune_watches(&self) -> Result<()> {
        requests::prune(self);
        state::prune(self)
    }
}
