//! The alert that a job's webhook gets when a verdict changes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rowproof_model::Verdict;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::round::Round;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Alert {
    pub body: Value,
    pub failures: u32,
    pub due: Timestamp,
}

impl Alert {
    /// `None` unless some target's verdict has changed. A new target is expected to be identical.
    pub fn of(job: &str, before: &BTreeMap<String, Verdict>, round: &Round, now: Timestamp) -> Option<Alert> {
        let was = |target: &String| before.get(target).copied();
        let changes: Vec<_> = (round.targets.iter())
            .filter(|(target, outcome)| was(target).unwrap_or(Verdict::Identical) != outcome.verdict)
            .map(|(target, outcome)| format!("{target}: {}", outcome.verdict))
            .collect();
        // Error messages are not sent, since they may quote rows.
        let targets = round.targets.iter().map(|(target, outcome)| {
            json!({ "name": target, "verdict": outcome.verdict, "previous": was(target), "run": outcome.run })
        });
        let body = json!({
            "version": 1, "id": format!("{job}@{now}"), "time": now, "job": job, "verdict": round.verdict(),
            "previous": before.values().max(), "targets": targets.collect::<Vec<_>>(),
            "text": format!("rowproof job {job} has a new verdict ({})", changes.join(", ")),
        });
        (!changes.is_empty()).then_some(Alert { body, failures: 0, due: now })
    }
}
