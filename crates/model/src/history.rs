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
    pub tables: u64,
    pub differences: u64,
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
    /// Each run's id and its count of differences, oldest first.
    pub counts: Vec<(String, u64)>,
    /// The keys that are wrong in the same way in the last two runs.
    pub stuck: u64,
    pub reading: Diagnosis,
    pub reason: String,
}
