//! Whether a version's log is whole. A commit has no mark at its end, so one that a crash or a copy has cut between
//! two lines parses, as a table with other rows. Only the counts that its writer recorded can show that.

use std::collections::BTreeMap;
use std::io::BufReader;

use delta_kernel::Snapshot;
use rowproof_model::Result;
use rowproof_objects::{Location, in_parallel, unreadable};
use serde_json::Value;
use serde_json::value::RawValue;

use super::damaged;

/// A commit's metrics for the files that it adds and removes, as each operation of Spark and delta-rs names them.
/// Each is a lower bound, since it may leave out a file that only gets a new deletion vector. Spark's `numFiles` is
/// none, since it counts empty files that the commit drops.
const ADDED: [&str; 5] =
    ["numAddedFiles", "numTargetFilesAdded", "numFilesAdded", "num_added_files", "num_target_files_added"];
const REMOVED: [&str; 5] = [
    "numRemovedFiles",
    "numTargetFilesRemoved",
    "numFilesRemoved",
    "num_removed_files",
    "num_target_files_removed",
];

/// What the kernel has read of a version's log.
pub(super) struct Replayed {
    /// The commits after its checkpoint.
    commits: Vec<u64>,
    /// How many files the version has, if its checksum file says.
    files: Option<i64>,
}

impl Replayed {
    pub fn of(found: &Snapshot) -> Replayed {
        let commits = &found.log_segment().listed.ascending_commit_files;
        Replayed {
            commits: commits.iter().map(|commit| commit.version).collect(),
            files: found.get_file_stats_if_present().map(|stats| stats.num_files()),
        }
    }

    pub fn check(&self, root: &Location, files: usize) -> Result<()> {
        in_parallel(&self.commits, root.is_remote(), |&version| check_commit(root, version))?;
        match self.files.filter(|&recorded| usize::try_from(recorded) != Ok(files)) {
            Some(recorded) => {
                Err(damaged(&format!("it lists {files} files, and its checksum file says {recorded}")))
            }
            None => Ok(()),
        }
    }
}

fn check_commit(root: &Location, version: u64) -> Result<()> {
    let file = root.join(&format!("_delta_log/{version:020}.json"));
    let reader = BufReader::new(file.open().map_err(|error| unreadable(&file, &error))?);
    let (mut actions, mut metrics) = (BTreeMap::<String, u64>::new(), Value::Null);
    for line in serde_json::Deserializer::from_reader(reader).into_iter::<BTreeMap<String, Box<RawValue>>>() {
        for (kind, action) in line.map_err(|error| damaged(&format!("{file}: {error}")))? {
            if kind == "commitInfo" {
                let info: Value = serde_json::from_str(action.get()).unwrap_or_default();
                metrics = info["operationMetrics"].clone();
            }
            *actions.entry(kind).or_default() += 1;
        }
    }
    let count = |kind: &str| actions.get(kind).copied().unwrap_or(0);
    let number = |name: &&str| metrics[name].as_u64().or_else(|| metrics[name].as_str()?.parse().ok());
    let recorded = |names: &[&str]| names.iter().find_map(number).unwrap_or(0);
    if actions.is_empty() {
        Err(damaged(&format!("the commit of version {version} is empty")))
    } else if count("add") + count("cdc") < recorded(&ADDED) || count("remove") < recorded(&REMOVED) {
        Err(damaged(&format!("the commit of version {version} lists fewer files than its metrics say")))
    } else {
        Ok(())
    }
}
