//! Summaries of stored runs, and their trends, for the output formats.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Audit, Method, RunStart, Server, Sides, Subject, Verdict, worded};

/// What a run's plan chose, as it is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub servers: Sides<Server>,
    pub tables: Vec<TableChoices>,
    /// As far as it is known before any row is read, for a run that is killed and leaves no result.
    pub audit: Audit,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableChoices {
    pub subject: Subject,
    pub method: Method,
    /// For each of the subject's columns, the declared types and the rule.
    pub columns: Vec<(Sides<String>, String)>,
}

worded! {
    #[derive(Default)]
    pub enum Command {
        #[default]
        Compare = "compare",
        Repair = "repair",
        Refresh = "refresh",
        Undo = "undo",
        Watch = "watch",
    }
}

/// A summary of a stored run.
#[derive(Clone, Debug, PartialEq)]
pub struct PastRun {
    pub start: RunStart,
    pub command: &'static str,
    pub action: Option<crate::Action>,
    pub job: Option<String>,
    pub target_name: Option<String>,
    pub state: &'static str,
    /// Absent unless it has ended.
    pub verdict: Option<Verdict>,
    /// Whether its verdict is `Failed` only because it was told to stop.
    pub is_cancelled: bool,
    pub tables: u64,
    /// In rows and in structure. In a comparison that lists them, a table on one side only counts as one. In a repair,
    /// they are the changes that it planned.
    pub differences: u64,
    /// For each side, how many tables only it has.
    pub one_sided: Sides<u64>,
    /// The rows that an applied repair wrote, once it has ended.
    pub written: Option<u64>,
    /// The rows that a repair could not write, or could not have.
    pub unwritable: u64,
}

worded! {
    /// What a table's differences over several runs mean.
    pub enum Diagnosis {
        /// No run found any.
        Clean = "clean",
        /// They come and go.
        InFlight = "in_flight",
        Undecided = "undecided",
        /// They stay.
        Lost = "lost",
    }
}

/// One table's differences over several runs with the same options.
#[derive(Clone, Debug, PartialEq)]
pub struct Trend {
    pub subject: Arc<Subject>,
    pub addresses: Sides<String>,
    /// The id of the last run that counted it, in which `subject` has its number.
    pub last_run: String,
    /// What came before `counts`, oldest first. It has no bearing on the reading.
    pub repairs: Vec<TrendRepair>,
    /// Each run's id and its count of differences, oldest first, since the table was last written.
    pub counts: Vec<(String, u64)>,
    /// Whether a later run failed or found the table different, and has no count for it.
    pub is_outdated: bool,
    /// The keys that are wrong in the same way in the last two runs.
    pub stuck: u64,
    pub reading: Diagnosis,
    pub reason: String,
}

/// A run that wrote to a trend's table.
#[derive(Clone, Debug, PartialEq)]
pub struct TrendRepair {
    pub run: String,
    pub command: Command,
    /// As `Trend::counts`, from the repair before this one up to this one.
    pub before: Vec<(String, u64)>,
}
