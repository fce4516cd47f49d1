//! What an auditor asks of a run: who read which servers, when, at which point in their logs, and under what options.
//!
//! It is stored under the names of its fields, so a new field needs `#[serde(default)]`.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{Date, DateTime, Server, Sides, Value, counted};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Audit {
    /// The run's, and then those of single tables. Empty if they were not recorded.
    pub options: Vec<Settings>,
    /// One for each process that worked on the run: several if it was resumed, or merged from shards.
    pub parts: Vec<Part>,
}

/// The options that bear on a verdict. One that is not here had its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The name, glob or pair that they are for, unless they are the whole run's.
    pub table: Option<String>,
    /// Each one's key in a job file, and its values. A switch has none.
    pub given: Vec<(String, Vec<String>)>,
}

/// One process's work on a run. Whatever is absent is not known.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The version of the program.
    pub rowproof: String,
    pub shard: Option<usize>,
    pub started: DateTime,
    pub ended: Option<DateTime>,
    /// What each server said before any row was read or written.
    pub before: Sides<Option<Server>>,
    /// Its `Server::position` after the last.
    pub end_positions: Sides<Option<String>>,
}

impl Part {
    /// One of which only the start is known.
    pub fn new(rowproof: &str, started: DateTime) -> Part {
        let (shard, ended, before, end_positions) = Default::default();
        Part { rowproof: rowproof.to_owned(), shard, started, ended, before, end_positions }
    }
}

/// The `Server::position` of data that lies in files, from each one's size and time of change.
pub fn position_of_files(files: &[(u64, SystemTime)]) -> Option<String> {
    let last = files.iter().map(|(_, changed)| changed).max()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    let (days, seconds) = (last.as_secs() / 86_400, last.as_secs() % 86_400);
    let nanos = seconds as i64 * crate::NANOS_PER_SECOND + i64::from(last.subsec_nanos());
    let changed = Value::Instant(DateTime { date: Date::from_days(days.try_into().ok()?), nanos });
    let bytes = counted(files.iter().fold(0, |sum: u64, (bytes, _)| sum.saturating_add(*bytes)), "byte");
    let spread = if files.len() > 1 { format!(" in {} files", files.len()) } else { String::new() };
    Some(format!("{bytes}{spread}, changed {changed}"))
}
