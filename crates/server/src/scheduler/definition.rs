//! What the scheduler needs to know about a job file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use ring::digest::{Context, SHA256};
use rowproof_formats::input;
use rowproof_model::Error;
use serde::{Deserialize, Serialize};

use super::outline::Outline;
use super::schedule::Schedule;
use super::webhook::Webhook;
use crate::control::Check;
use crate::standing::Extent;

/// Every job file in the folder, with its definition or its mistake.
pub(super) type JobFiles = BTreeMap<PathBuf, Result<Definition, Mistake>>;

#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub name: String,
    pub path: PathBuf,
    /// The other files that say what it compares.
    pub table_lists: Vec<PathBuf>,
    pub file_hash: FileHash,
    pub outline: Outline,
    /// Whether its files have stayed as they are for long enough that nothing is still writing them.
    pub is_settled: bool,
    pub schedule: Option<Schedule>,
    /// In the file's order.
    pub targets: Vec<String>,
    pub checks: BTreeMap<String, Check>,
    pub extent: Extent,
    /// The longest time without progress that its options ask for.
    pub longest_wait: Duration,
    /// As its file spells it.
    pub action: &'static str,
    /// Whether it writes to its targets.
    pub writes: bool,
    pub is_watch: bool,
    pub webhook: Option<Webhook>,
}

/// Why a file gives no job, and who is to be told.
#[derive(Clone, Debug)]
pub struct Mistake {
    pub error: Error,
    pub webhook: Option<Box<Webhook>>,
}

/// A hash of a job file, which detects an edit that leaves the file's time and length as they were. It is never
/// shown, since a password in the file could be guessed from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileHash(pub u64);

impl FileHash {
    pub fn of(bytes: &[u8]) -> FileHash {
        FileHash::of_job(bytes, &[])
    }

    /// An edit of one of its `table_lists` is an edit of the job. One that cannot be read fails the job's run.
    pub fn of_job(content: &[u8], table_lists: &[PathBuf]) -> FileHash {
        let mut hash = Context::new(&SHA256);
        hash.update(content);
        for list in table_lists {
            hash.update(&[0]);
            hash.update(&input::JOB.read(list).unwrap_or_default());
        }
        FileHash(hash.finish().as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes))
    }
}
