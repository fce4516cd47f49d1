//! The interface between the scheduler and the web server: the jobs' states, and what may be asked of them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use jiff::Timestamp;
use rowproof_model::{Result, worded};
use rowproof_store::{Question, StoredRun};
use utoipa::ToSchema;

use crate::standing::{Extent, Remembered};

worded! {
    // utoipa does not see the names that the macro gives serde.
    #[derive(Default, ToSchema)]
    #[schema(rename_all = "lowercase")]
    pub enum JobState {
        /// It has no schedule, and runs only when asked to.
        #[default]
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

/// What the scheduler knows of a job, or of a broken file. It holds no password.
#[derive(Clone, Debug, Default)]
pub struct JobStatus {
    /// The name that its stored runs have. For a broken file it is the file's name.
    pub name: String,
    /// For a broken file, the name of the job that it held.
    pub held_job: Option<String>,
    /// It stands for the file's content, and tells nothing of it.
    pub version: String,
    pub state: JobState,
    /// A job that is suspended in mid-run is still `running`.
    pub suspended: bool,
    /// As the job's file spells it, with its zone.
    pub schedule: Option<String>,
    /// The names of its targets, each of which has runs of its own.
    pub targets: Vec<String>,
    /// By target.
    pub checks: BTreeMap<String, Check>,
    /// By target, oldest first.
    pub remembered: BTreeMap<String, Vec<Remembered>>,
    pub action: &'static str,
    pub extent: Extent,
    /// Whether it writes to its targets.
    pub writes: bool,
    /// Whether it is a watch, which runs all the time.
    pub watch: bool,
    /// The targets whose watch has failed, and is not up again.
    pub failed_targets: Vec<String>,
    pub next_run: Option<Timestamp>,
    pub stuck: Option<Stuck>,
    /// How many tries in a row have failed.
    pub failures: u32,
    /// Why its last try failed, perhaps before any run was stored.
    pub problem: Option<String>,
    /// What is wrong with its file. A run or a watch that began before that goes on.
    pub mistake: Option<String>,
}

/// What a job's file asks of one target. It is empty if that target cannot be run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Check {
    pub question: Question,
    /// As reports show it.
    pub address: String,
}

#[derive(Clone, Debug)]
pub struct Stuck {
    /// When the run last made progress.
    pub since: Timestamp,
    pub lock: Option<String>,
}

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it waits for {}", self.lock.as_deref().unwrap_or("a database's answer"))
    }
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

    /// Reads the jobs' files now, so that a command meets them as they are.
    fn reload(&self);

    /// Fails if there is no such job, its state does not allow the command, or it does not have that `version`.
    fn command(&self, job: &str, command: JobCommand, version: Option<&str>) -> Result<()>;

    /// The end of a job's log, or of the combined one.
    fn log(&self, job: Option<&JobStatus>) -> Result<String>;

    /// Writes `download` for a stored run as the only file in the empty `folder`. It writes to no database, and may
    /// take long.
    fn download(&self, run: &StoredRun, download: Download, folder: &Path) -> Result<()>;
}
