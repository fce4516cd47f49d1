//! A round is one execution of a job: a run for each of its targets, in as many tries as that takes.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use rowproof_model::{Result, Verdict};
use serde::{Deserialize, Serialize};

use crate::files;

/// The worker's record of a round. It is saved after each target, so that a retry can skip the finished ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    began: Timestamp,
    pub targets: BTreeMap<String, TargetOutcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetOutcome {
    pub verdict: Verdict,
    /// The id of the stored run, if there is one.
    pub run: Option<String>,
    pub problem: Option<String>,
    /// It ran out of the time that its job allows, so it is not tried again.
    #[serde(rename = "is_late")]
    pub missed_deadline: bool,
    /// When its last try began. `None` if the worker did not get to its end.
    #[serde(default)]
    pub started: Option<Timestamp>,
}

impl Round {
    pub fn new(began: Timestamp) -> Round {
        Round { began, targets: BTreeMap::new() }
    }

    /// Gives an empty round if the file is missing, or is from another round.
    pub fn load(path: &Path, began: Timestamp) -> Round {
        let found = files::load::<Round>(path).ok().flatten();
        found.filter(|round| round.began == began).unwrap_or_else(|| Round::new(began))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        files::save(path, self)
    }

    /// Marks as failed each of `targets` that has no result.
    pub(super) fn fail_unfinished(mut self, targets: &[String], problem: &str) -> Round {
        self.targets.retain(|_, outcome| outcome.is_final());
        let failure = TargetOutcome {
            verdict: Verdict::Failed,
            run: None,
            problem: Some(problem.to_owned()),
            missed_deadline: false,
            started: None,
        };
        for target in targets {
            self.targets.entry(target.clone()).or_insert_with(|| failure.clone());
        }
        self
    }

    pub(super) fn verdict(&self) -> Verdict {
        self.targets.values().map(|outcome| outcome.verdict).max().unwrap_or(Verdict::Failed)
    }
}

impl TargetOutcome {
    /// Whether a retry skips this target.
    pub fn is_final(&self) -> bool {
        self.verdict != Verdict::Failed || self.missed_deadline
    }
}
