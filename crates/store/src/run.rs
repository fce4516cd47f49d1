//! Stored runs and their tables, and finding them.

use std::sync::Arc;

use rowproof_model::{
    Action, Command, DateTime, Error, Result, RunStart, Sides, Subject, TableResult, Verdict, Via, worded,
};
use rusqlite::{Params, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Store;
use crate::database::{StoreResult, from_json};
use crate::private::RunLock;

worded! {
    pub enum State {
        Running = "running",
        /// Its process is gone, and left no result.
        Interrupted = "interrupted",
        /// It has a verdict, which may be that it failed.
        Ended = "ended",
    }
}

/// Hashes of what a job's run was asked. Its verdict holds for the job only while the job still asks the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// Where the source and the target are.
    pub databases: String,
    /// That, and all that says which rows are compared, and how.
    pub whole: String,
}

/// What is known of a run before it starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunHeader {
    pub command: Command,
    /// Absent in a comparison.
    pub action: Option<Action>,
    pub job: Option<String>,
    pub target_name: Option<String>,
    /// Without passwords, and fit to connect with from any folder.
    pub addresses: Sides<String>,
    /// For each side that was reached through an agent, its command without secrets.
    pub vias: Sides<Option<Via>>,
    /// A hash of the databases and the options, but not the selected tables. Runs with the same series form a trend.
    /// Empty in a run that belongs to no trend.
    pub series: String,
    /// Absent unless it is a run of a job, and has an end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    pub redacted: bool,
    /// Its `--max-stored`, if that is below the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_stored: Option<u64>,
    /// The run whose keys alone were looked at, or that was undone.
    pub from: Option<String>,
    /// The names that narrowed it to some of its job's tables. With any, it says nothing of the whole job.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only_tables: Vec<String>,
    /// The watch that proved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watch: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredRun {
    pub(crate) number: i64,
    pub start: RunStart,
    pub header: RunHeader,
    pub state: State,
    /// `Failed` unless the run has ended.
    pub verdict: Verdict,
    /// Whether it has ended as `Failed` only because it was told to stop. A watch fails so if it had not yet proven
    /// every table.
    pub is_cancelled: bool,
    pub(crate) result: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredTable {
    pub subject: Arc<Subject>,
    /// The differences that were reported, and those of them that are stored.
    pub reported: u64,
    pub stored: u64,
    pub(crate) result: Option<String>,
}

impl StoredRun {
    pub fn started(&self) -> Option<jiff::Timestamp> {
        timestamp(self.start.started)
    }

    /// Whether it covered all of the table that has this result.
    pub fn has_covered(&self, table: &TableResult) -> bool {
        // A proof reads only the rows that changed, and so counts none.
        let is_proof = self.header.watch.is_some() && self.verdict != Verdict::Failed;
        is_proof || table.rows.all(Option::is_some)
    }
}

pub(crate) fn timestamp(time: DateTime) -> Option<jiff::Timestamp> {
    format!("{time}Z").parse().ok()
}

impl RunHeader {
    /// The `series` of the runs that share `asked`.
    pub fn series_of(asked: &impl Serialize) -> String {
        let hash = |json: Vec<u8>| format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&json));
        serde_json::to_vec(asked).map(hash).unwrap_or_default()
    }
}

impl Store {
    /// The run with this id, or the only one whose id starts with it. Without an id, the last run.
    pub fn find(&self, id: Option<&str>) -> Result<StoredRun> {
        let found = match id {
            Some(id) => self.select("WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id DESC LIMIT 2", [id])?,
            None => self.select("ORDER BY number DESC LIMIT 1", [])?,
        };
        let (mut found, help) = (found.into_iter(), "`rowproof history` lists the runs");
        // What was given may be a misplaced address with a password, so it is not repeated.
        match (found.next(), found.next()) {
            (Some(run), None) if id != Some("") => Ok(run),
            (Some(one), Some(other)) => {
                let (one, other) = (one.start.id, other.start.id);
                Err(Error::new(format!("more than one run's id starts so, such as {one} and {other}"))
                    .with_help(format!("give more of the id; {help}")))
            }
            _ => Err(Error::new(format!("there is no such run in {}", self.home.display())).with_help(help)),
        }
    }

    /// At most `most` runs, newest first: of `job` if one is named, and older than `before`.
    pub fn runs(&self, job: Option<&str>, before: Option<&StoredRun>, most: u32) -> Result<Vec<StoredRun>> {
        let before = before.map_or(i64::MAX, |run| run.number);
        let of_job = if job.is_some() { "job = ?1" } else { "?1 IS NULL" };
        self.select(
            &format!("WHERE {of_job} AND number < ?2 ORDER BY number DESC LIMIT ?3"),
            (job, before, most),
        )
    }

    /// As `runs`, for the oldest of those that are newer than `after`.
    pub fn runs_after(
        &self,
        job: Option<&str>,
        after: Option<&StoredRun>,
        most: u32,
    ) -> Result<Vec<StoredRun>> {
        let of_job = if job.is_some() { "job = ?1" } else { "?1 IS NULL" };
        let clauses = format!("WHERE {of_job} AND number > ?2 ORDER BY number LIMIT ?3");
        let mut runs = self.select(&clauses, (job, after.map_or(0, |run| run.number), most))?;
        runs.reverse();
        Ok(runs)
    }

    /// `clauses` follow `FROM runs`.
    pub(crate) fn select(&self, clauses: &str, parameters: impl Params) -> Result<Vec<StoredRun>> {
        self.read(|connection| {
            let sql = format!("SELECT number, start, header, verdict, result FROM runs {clauses}");
            connection.prepare_cached(&sql)?.query_and_then(parameters, |row| self.run_of(row))?.collect()
        })
    }

    fn run_of(&self, row: &Row<'_>) -> StoreResult<StoredRun> {
        let start: RunStart = from_json(&row.get::<_, String>(1)?)?;
        let verdict = row.get::<_, Option<String>>(3)?.as_deref().and_then(Verdict::from_word);
        let state = match verdict {
            Some(_) => State::Ended,
            None if RunLock::is_taken(&self.lock_path(&start.id)) => State::Running,
            None => State::Interrupted,
        };
        let (number, result): (i64, Option<String>) = (row.get(0)?, row.get(4)?);
        let (header, verdict): (RunHeader, _) =
            (from_json(&row.get::<_, String>(2)?)?, verdict.unwrap_or(Verdict::Failed));
        let failure = result.as_deref().filter(|_| verdict == Verdict::Failed);
        let is_cancelled = failure.map_or(Ok(false), |result| self.was_only_stopped(number, result))?;
        Ok(StoredRun { number, start, header, state, verdict, is_cancelled, result })
    }

    /// The request that `Recorder::begin` was given.
    pub fn request<T: DeserializeOwned + Default>(&self, run: &StoredRun) -> Result<T> {
        self.field(run, "request").map(Option::unwrap_or_default)
    }

    pub(crate) fn field<T: DeserializeOwned>(&self, run: &StoredRun, column: &str) -> Result<Option<T>> {
        self.read(|connection| {
            let sql = format!("SELECT {column} FROM runs WHERE number = ?");
            let text: Option<String> = connection.query_row(&sql, [run.number], |row| row.get(0))?;
            text.as_deref().map(from_json).transpose()
        })
    }

    /// In the plan's order. A watch's are in the order in which it met them, and their results are as of now.
    pub fn tables(&self, run: &StoredRun) -> Result<Vec<StoredTable>> {
        if run.is_watch() { self.watched_tables(run) } else { self.recorded_tables(run) }
    }

    pub(crate) fn recorded_tables(&self, run: &StoredRun) -> Result<Vec<StoredTable>> {
        let table = |row: &Row<'_>| {
            let subject = Arc::new(from_json(&row.get::<_, String>(0)?)?);
            Ok(StoredTable { subject, reported: row.get(1)?, stored: row.get(2)?, result: row.get(3)? })
        };
        self.read(|connection| {
            let sql = "SELECT subject, heard, stored, result FROM tables WHERE run = ? ORDER BY number";
            connection.prepare_cached(sql)?.query_and_then([run.number], table)?.collect()
        })
    }
}
