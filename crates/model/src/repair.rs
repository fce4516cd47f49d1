//! What a repair or a refresh reports, and what it keeps so that it can be undone.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Audit, ByKind, Error, Kind, Result, RowBuf, Sides, Subject, TableName, Verdict, worded};

worded! {
    /// What is done about the differences.
    #[derive(Default)]
    pub enum Action {
        /// They are shown, and nothing is written.
        #[default]
        Preview = "preview",
        Script = "script",
        Apply = "apply",
    }
}

/// A row that cannot be repaired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(skip)]
    pub subject: Arc<Subject>,
    pub kind: Kind,
    /// The values of `Subject::key`.
    pub key: RowBuf,
    pub reason: Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RepairedTable {
    #[serde(skip)]
    pub subject: Arc<Subject>,
    /// How the table stands afterwards.
    pub verdict: Verdict,
    /// The rows that the first comparison read, where there was one and it reached the end.
    #[serde(default)]
    pub rows: Sides<Option<u64>>,
    /// The rows that were written, or would be.
    pub done: ByKind<u64>,
    pub failed: ByKind<u64>,
    /// Differences of the kinds that were not asked for.
    pub skipped: u64,
    pub unsettled: u64,
    /// The rows that a bulk reload stored.
    pub reloaded: Option<u64>,
    /// Whether the table was made by this run, or would be.
    pub created: bool,
    pub sequences_moved: u64,
    pub notes: Vec<String>,
    pub errors: Vec<Error>,
}

impl RepairedTable {
    /// A result with nothing counted.
    pub fn new(subject: Arc<Subject>, verdict: Verdict) -> Self {
        RepairedTable { subject, verdict, ..RepairedTable::default() }
    }

    /// Records why the table may not be written: as an error if it `was_to_be`, and otherwise as a warning.
    pub fn refuse(&mut self, objection: Error, was_to_be: bool) {
        if was_to_be {
            self.verdict = Verdict::Failed;
            self.errors.push(objection);
        } else {
            self.notes.push(format!("{objection}: {}", objection.help().unwrap_or_default()));
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RepairResult {
    pub id: String,
    pub action: Action,
    pub verdict: Verdict,
    /// Whether it got to its end, as it can although some tables have failed. A script is whole only then.
    pub finished: bool,
    pub elapsed: Duration,
    #[serde(skip)]
    pub tables: Vec<RepairedTable>,
    /// What shaped the result outside any one table.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What was left out, in a few words for each kind of thing. Empty if that is not known.
    #[serde(default)]
    pub not_compared: Vec<String>,
    /// How many of the sequences that feed no column were moved, or would be.
    #[serde(default)]
    pub other_sequences_moved: u64,
    #[serde(default)]
    pub audit: Audit,
    /// Present if a stored run is shown only in part: the filter and what passed it, as a sentence. The verdicts and
    /// the counts are still the whole run's.
    #[serde(skip)]
    pub filter: Option<String>,
    /// What went wrong outside any one table.
    pub errors: Vec<Error>,
}

impl RepairResult {
    pub fn sequences_moved(&self) -> u64 {
        self.other_sequences_moved + self.tables.iter().map(|table| table.sequences_moved).sum::<u64>()
    }

    /// Every reason why the run failed.
    pub fn all_errors(&self) -> impl Iterator<Item = &Error> {
        self.tables.iter().flat_map(|table| &table.errors).chain(&self.errors)
    }
}

/// A table as it was when a journal was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalTable {
    pub name: TableName,
    /// The name and declared type of each value in an entry's rows. The key comes first. `DESCENDANTS` may follow.
    pub columns: Vec<(String, String)>,
    pub key_len: usize,
    /// Where the repair read and wrote it. Journals before version 3 do not say.
    pub sites: Option<Sides<Site>>,
}

/// Where a table is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// Its `Table::identity`, which lasts until its server restarts.
    pub identity: String,
    /// The address as it was resolved, and the server's `Instance::place`. Empty for a file.
    pub place: String,
    /// For a target: its server's `Followers::seen`.
    pub followers: BTreeSet<String>,
    /// For a target: the repair's source, if that could be made to follow it. An undo's journal keeps the repair's.
    pub source: Option<RepairSource>,
}

/// What an undo needs in order to ask a repair's source whether it has begun to follow the target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepairSource {
    /// As `Site::place`.
    pub place: String,
    pub table: TableName,
    pub kind: crate::TableKind,
    pub is_on_target_server: bool,
}

impl JournalTable {
    /// The type of a last column without a name or a value, which says that the table was written together with
    /// those that inherit from it. A release that does not know it refuses the undo, as for a changed table.
    pub const DESCENDANTS: &str = "with its heirs";

    pub fn has_descendants(&self) -> bool {
        self.columns.last().is_some_and(|(name, declared)| name.is_empty() && declared == Self::DESCENDANTS)
    }

    /// The columns that have values.
    pub fn values(&self) -> &[(String, String)] {
        &self.columns[..self.columns.len() - usize::from(self.has_descendants())]
    }
}

/// The target's whole rows under one key, on each side of a write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalEntry {
    /// A position among the journal's tables.
    pub table: usize,
    pub before: Vec<RowBuf>,
    pub after: Vec<RowBuf>,
    /// Whether a row of `before` broke a foreign key or a check, and so can come back only with those off.
    pub was_invalid: bool,
}

/// What a bulk load put into a table that was empty. It stands for the rows, which are not kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JournalLoad {
    pub table: JournalTable,
    pub rows: u64,
    /// The sum of the whole rows' hashes, which does not depend on their order.
    pub hash: u128,
}

/// Where a repair keeps what it overwrites.
pub trait Journal: Send {
    /// The tables that the entries from now on count in. Called before the first of them.
    fn describe(&mut self, tables: &[JournalTable]) -> Result<()>;

    /// Returns once `entries` would survive a crash. Their transaction commits afterwards, or never.
    fn record(&mut self, entries: &[JournalEntry]) -> Result<()>;

    /// As `record`, for all the tables that one transaction has loaded.
    fn record_loads(&mut self, loads: &[JournalLoad]) -> Result<()>;
}

/// A part of a journal, as it is read back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JournalPart {
    Tables(Vec<JournalTable>),
    Entries(Vec<JournalEntry>),
    Loads(Vec<JournalLoad>),
}
