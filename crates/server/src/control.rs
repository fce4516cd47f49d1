//! The interface between the scheduler and the web server: the jobs' states, and what may be asked of them.

use std::path::Path;

use jiff::Timestamp;
use rowproof_model::{Result, worded};
use rowproof_store::StoredRun;
use serde::Serialize;
use utoipa::ToSchema;

worded! {
    // utoipa does not see the names that the macro gives serde.
    #[derive(ToSchema)]
    #[schema(rename_all = "lowercase")]
    pub enum JobState {
        /// It has no schedule, and runs only when asked to.
        Idle = "idle",
        /// It waits for its next scheduled time.
        Waiting = "waiting",
        /// It is due, and too many others are running.
        Queued = "queued",
        Running = "running",
        /// It failed, and waits to be tried again.
        Retrying = "retrying",
        Suspended = "suspended",
        /// Its file has a mistake.
        Broken = "broken",
    }
}

worded! {
    pub enum JobCommand {
        Run = "run",
        Cancel = "cancel",
        Suspend = "suspend",
        Unsuspend = "unsuspend",
    }
}

/// A job's state. It holds no password.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = Job)]
pub struct JobStatus {
    /// The name that its stored runs have. For a broken job it is the file's name.
    pub name: String,
    pub state: JobState,
    /// A job that is suspended in mid-run is still `running`.
    pub suspended: bool,
    /// As the job's file spells it, with its zone.
    pub schedule: Option<String>,
    /// The names of its targets, each of which has runs of its own.
    pub targets: Vec<String>,
    /// Whether it writes to its targets.
    pub writes: bool,
    /// Whether it is a watch, which runs all the time.
    pub watch: bool,
    /// The targets whose watch has failed, and is not up again.
    #[serde(skip)]
    pub failed_targets: Vec<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_run: Option<Timestamp>,
    /// How many tries in a row have failed.
    pub failures: u32,
    /// What is wrong with its file, or why its last try failed, perhaps before any run was stored.
    pub problem: Option<String>,
}

/// A file that is made by reading a stored run's differing keys again in both databases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Download {
    /// For a table, by its `Subject::number`.
    DiffFile { table: usize },
    /// A tar file with the repair script and its undo script.
    RepairScript,
}

impl Download {
    /// The name of a file that may lie beside a repair script, and says what that leaves out.
    pub const OMISSIONS: &str = "omissions.txt";
}

pub trait Control: Send + Sync {
    /// Sorted by name. It does not wait for any job.
    fn jobs(&self) -> Vec<JobStatus>;

    /// Fails if there is no such job, or its state does not allow the command.
    fn command(&self, job: &str, command: JobCommand) -> Result<()>;

    /// The end of a job's log, or of the combined one.
    fn log(&self, job: Option<&JobStatus>) -> Result<String>;

    /// Writes `download` for a stored run as the only file in the empty `folder`. It writes to no database, and may
    /// take long.
    fn download(&self, run: &StoredRun, download: Download, folder: &Path) -> Result<()>;
}
