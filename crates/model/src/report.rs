//! A run's results, as every output format and the store take them.
//!
//! Results are stored under the names of their fields, so a new field needs `#[serde(default)]`. The store keeps
//! the skipped ones in columns of their own.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Audit, ByKind, DateTime, Error, Explanation, Mismatch, Sides, Subject, TableStructure, Verdict, worded,
};

worded! {
    /// What is asked of a comparison.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Mode {
        /// Every missing, extra and changed row.
        #[default]
        Rows = "rows",
        /// A verdict for each table, and no rows.
        Checksum = "checksum",
        /// Missing and extra keys; other columns are not read.
        Keys = "keys",
        /// Row counts alone.
        Count = "count",
        /// Everything but the rows: columns, keys, indexes, views, triggers, routines and sequences.
        Structure = "structure",
    }
}

worded! {
    /// How differences are found. It never changes the answer.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Method {
        /// Chosen for each table from the engines, its size and the link's speed.
        #[default]
        Auto = "auto",
        /// Every row is fetched.
        Stream = "stream",
        /// The servers hash blocks of rows, and only the blocks that differ are fetched.
        Digest = "digest",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableResult {
    #[serde(skip)]
    pub subject: Arc<Subject>,
    pub verdict: Verdict,
    /// Absent where the table was not read to its end.
    pub rows: Sides<Option<u64>>,
    /// The differences that were reported, unsettled ones aside.
    pub found: ByKind<u64>,
    pub in_flight: u64,
    pub unsettled: u64,
    /// The furthest that the target was seen to be behind, where a fence was waited for.
    pub lag: Option<Duration>,
    /// Never `Method::Auto`.
    pub method: Method,
    /// Every filter, exclusion and allowance that shaped the result.
    pub notes: Vec<String>,
    /// Why rows differ: the changed rows column by column, then the missing rows, then the extra ones. Within each of
    /// those the commonest cause is first, and `Reason::Unexplained` is last.
    #[serde(default)]
    pub explanations: Vec<Explanation>,
    /// Present if the table's structure was compared.
    #[serde(default)]
    pub structure: Option<TableStructure>,
    /// Why it failed.
    pub errors: Vec<Error>,
}

impl TableResult {
    /// How the note of a table starts that a limit on differences ended. Stored runs have no other mark of that.
    pub const CAPPED: &str = "stopped at ";
    /// The note of a watched table that has not been compared whole.
    pub const UNPROVEN: &str = "not proven yet";

    /// Whether it has a verdict though it was not read to its end. A missing count of rows does not tell, since a
    /// proof and a run from earlier keys have none either.
    pub fn is_cut_short(&self) -> bool {
        self.notes.iter().any(|note| note.starts_with(Self::CAPPED) || note == Self::UNPROVEN)
    }

    pub fn failed(subject: Arc<Subject>, errors: Vec<Error>) -> Self {
        TableResult { errors, ..TableResult::new(subject, Verdict::Failed) }
    }

    /// A result with nothing counted.
    pub fn new(subject: Arc<Subject>, verdict: Verdict) -> Self {
        TableResult {
            subject,
            verdict,
            rows: Sides::default(),
            found: ByKind::default(),
            in_flight: 0,
            unsettled: 0,
            lag: None,
            method: Method::Stream,
            notes: Vec::new(),
            explanations: Vec::new(),
            structure: None,
            errors: Vec::new(),
        }
    }

    pub fn mismatches(&self) -> &[Mismatch] {
        self.structure.as_ref().map_or(&[], |structure| &structure.mismatches)
    }

    /// The verdict on its rows alone.
    pub fn rows_verdict(&self) -> Verdict {
        self.structure.as_ref().map_or(self.verdict, |structure| structure.rows_verdict)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunStart {
    pub id: String,
    pub started: DateTime,
    /// Without passwords.
    pub addresses: Sides<String>,
    pub mode: Mode,
    /// The run whose keys alone are looked at.
    #[serde(default)]
    pub from: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunResult {
    pub id: String,
    pub verdict: Verdict,
    pub elapsed: Duration,
    /// In the plan's order.
    #[serde(skip)]
    pub tables: Vec<TableResult>,
    /// Whether differences were found on a replica, and were not rechecked.
    pub may_be_in_flight: bool,
    /// What shaped the result outside any one table.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What was left out, in a few words for each kind of thing. Empty if that is not known.
    #[serde(default)]
    pub not_compared: Vec<String>,
    /// The differences in structure that belong to no table.
    #[serde(default)]
    pub mismatches: Vec<Mismatch>,
    #[serde(default)]
    pub audit: Audit,
    /// Present if a watch proved it.
    #[serde(default)]
    pub proof: Option<crate::Proof>,
    /// Present if this is no more than a watch's last status: when that was.
    #[serde(skip)]
    pub status_at: Option<crate::DateTime>,
    /// Present if a stored run is shown only in part: the filter and what passed it, as a sentence. The verdicts and
    /// the counts are still the whole run's.
    #[serde(skip)]
    pub filter: Option<String>,
    /// What went wrong outside any one table.
    pub errors: Vec<Error>,
}

impl RunResult {
    /// Each table's name and its differences in structure, and last those of no table.
    pub fn mismatches_by_table(&self) -> impl Iterator<Item = (Option<&str>, &[Mismatch])> {
        let tables = self.tables.iter().map(|table| (Some(table.subject.name()), table.mismatches()));
        tables.chain([(None, self.mismatches.as_slice())])
    }

    /// Every difference in structure, with its table's name if it has a table.
    pub fn all_mismatches(&self) -> impl Iterator<Item = (Option<&str>, &Mismatch)> {
        self.mismatches_by_table().flat_map(|(table, all)| all.iter().map(move |one| (table, one)))
    }

    /// Every reason why the run failed.
    pub fn all_errors(&self) -> impl Iterator<Item = &Error> {
        self.tables.iter().flat_map(|table| &table.errors).chain(&self.errors)
    }
}
