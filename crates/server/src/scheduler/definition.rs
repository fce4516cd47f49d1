//! What the scheduler needs to know about a job file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ring::digest::{SHA256, digest};
use rowproof_model::Result;
use serde::{Deserialize, Serialize};

use super::schedule::Schedule;
use super::webhook::Webhook;

/// Every job file in the folder, with its definition or its mistake.
pub(super) type JobFiles = BTreeMap<PathBuf, Result<Definition>>;

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub path: PathBuf,
    pub file_hash: FileHash,
    pub schedule: Option<Schedule>,
    pub targets: Vec<String>,
    /// Whether it writes to its targets.
    pub writes: bool,
    pub is_watch: bool,
    pub webhook: Option<Webhook>,
}

/// A hash of a job file, which detects an edit that leaves the file's time and length as they were. It is never
/// shown, since a password in the file could be guessed from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileHash(pub u64);

impl FileHash {
    pub fn of(bytes: &[u8]) -> FileHash {
        FileHash(digest(&SHA256, bytes).as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes))
    }
}
