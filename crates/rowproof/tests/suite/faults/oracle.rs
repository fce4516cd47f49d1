//! What a run may say and do, worked out from the rows that the vendors' clients read before and after it.

use std::collections::BTreeSet;

use rowproof_model::Sides;

use super::tables::{Change, Key, NAMES, Rows};
use super::trial::{Fault, Operation, Trial};
use crate::cli::{Outcome, bare_name};

/// A kind and a key, and which of the key's surplus copies it is.
type Differences = BTreeSet<(String, Key, usize)>;

fn under<'a>(rows: &'a Rows, key: &Key) -> &'a [String] {
    rows.get(key).map_or(&[], Vec::as_slice)
}

fn true_differences(rows: &Sides<Rows>) -> Differences {
    let mut all = Differences::new();
    for key in rows.source.keys().chain(rows.target.keys()) {
        let (source, target) = (under(&rows.source, key), under(&rows.target, key));
        let (kind, copies) = match source.len().abs_diff(target.len()) {
            0 => ("changed", usize::from(source != target)),
            surplus => (if source.len() > target.len() { "missing" } else { "extra" }, surplus),
        };
        all.extend((0..copies).map(|copy| (kind.to_owned(), key.clone(), copy)));
    }
    all
}

fn reported_differences(outcome: &Outcome) -> Differences {
    let mut all = Differences::new();
    for found in outcome.differences() {
        let key = (found.table, found.key.into_iter().flatten().collect::<Vec<_>>());
        (0..).find(|&copy| all.insert((found.kind.clone(), key.clone(), copy)));
    }
    all
}

pub struct Oracle<'a> {
    pub trial: &'a Trial,
    pub before: Sides<Rows>,
    pub after: Sides<Rows>,
}

impl Oracle<'_> {
    pub fn judge(&self, outcome: &Outcome) {
        let transcript = outcome.transcript();
        assert!(matches!(outcome.code, Some(0..=3)) && !outcome.stderr.contains("panicked"), "{transcript}");
        assert!(outcome.code != Some(2) || outcome.stderr.contains("error: "), "no reason: {transcript}");
        self.assert_untouched("source", &self.before.source, &self.after.source);
        if self.trial.operation.writes() {
            self.judge_writes(outcome);
        } else {
            self.assert_untouched("target", &self.before.target, &self.after.target);
            self.judge_report(outcome);
        }
    }

    /// Whether the trial itself took away a side's keyed rows.
    fn empties(&self, side: &str) -> bool {
        self.trial.side.to_string() == side
            && [Change::Drop, Change::Truncate].iter().any(|&how| self.trial.changes(how))
    }

    fn assert_untouched(&self, side: &str, before: &Rows, after: &Rows) {
        let mut left = before.clone();
        left.retain(|(table, _), _| table != "keyed" || !self.empties(side));
        assert!(after == before || *after == left, "the {side} was written");
    }

    /// A table that was emptied in mid-run has two true answers, and each key may have either.
    pub fn judge_report(&self, outcome: &Outcome) {
        let (before, after) = (true_differences(&self.before), true_differences(&self.after));
        let (reported, transcript) = (reported_differences(outcome), outcome.transcript());
        let invented: Vec<_> =
            reported.iter().filter(|one| !before.contains(one) && !after.contains(one)).collect();
        assert!(invented.is_empty(), "invented {invented:?}\n{transcript}");
        let tables = outcome.records("table");
        for record in
            tables.iter().filter(|record| record["verdict"] != "failed" && record["presence"] == "both")
        {
            let name = bare_name(record["table"].as_str().unwrap());
            let [was_same, is_same] =
                [&before, &after].map(|all| all.iter().all(|(_, key, _)| key.0 != name));
            let is_unlike = record["structure"].as_u64().is_some_and(|count| count > 0);
            let is_true = match record["verdict"] == "identical" {
                true => (was_same || is_same) && !is_unlike,
                false => !was_same || !is_same || is_unlike,
            };
            assert!(is_true, "a wrong verdict on {name}\n{transcript}");
            let is_overlooked = |one: &&(String, Key, usize)| one.1.0 == name && !reported.contains(one);
            let overlooked: Vec<_> = before.intersection(&after).filter(is_overlooked).collect();
            let lists_rows = self.trial.operation != Operation::Checksum;
            assert!(overlooked.is_empty() || !lists_rows, "overlooked {overlooked:?}\n{transcript}");
        }
        if outcome.code != Some(2) {
            let all_are = |verdict: &str| tables.iter().all(|record| record["verdict"] == verdict);
            let has_failed = tables.iter().any(|record| record["verdict"] == "failed");
            assert!(tables.len() == NAMES.len() && !has_failed, "a table was skipped\n{transcript}");
            assert_eq!(outcome.code == Some(0), all_are("identical"), "{transcript}");
            assert!(outcome.code != Some(3) || before != after, "nothing was moving\n{transcript}");
        }
        if self.trial.operation == Operation::Structure {
            self.judge_structure(outcome);
        }
    }

    /// Only `tables::STRUCTURE` differs, and `keyed` if the trial alters it.
    fn judge_structure(&self, outcome: &Outcome) {
        let is_altered =
            |table: &str| bare_name(table) == "keyed" && matches!(self.trial.fault, Fault::Table(_));
        let mut records = outcome.records("structure");
        records.retain(|record| !record["table"].as_str().is_some_and(is_altered));
        let found = Vec::from_iter(records.iter().map(|record| record["object"].as_str().unwrap()));
        let is_true = match outcome.code {
            Some(2) => found.iter().all(|object| ["default", "view"].contains(object)),
            _ => found == ["default", "view"],
        };
        let passed = |record: &serde_json::Value| record["verdict"] != "failed" && record["structure"] != 1;
        let tables = outcome.records("table");
        let keyless = tables.iter().find(|record| bare_name(record["table"].as_str().unwrap()) == "keyless");
        assert!(
            is_true && !keyless.is_some_and(passed),
            "{found:?} in the structure\n{}",
            outcome.transcript()
        );
    }

    fn judge_writes(&self, outcome: &Outcome) {
        let (right, old, now) = (&self.before.source, &self.before.target, &self.after.target);
        let transcript = outcome.transcript();
        // A source that was dropped, unlike an empty one, is no reason to delete anything.
        let may_vanish = self.empties("target") || self.trial.changes(Change::Truncate);
        for key in right.keys().chain(old.keys()).chain(now.keys()) {
            let [right, old, now] = [right, old, now].map(|rows| under(rows, key));
            let is_sound = match key.0.as_str() {
                "keyed" => now == old || now == right || (now.is_empty() && may_vanish),
                _ => (old.len().min(right.len())..=old.len().max(right.len())).contains(&now.len()),
            };
            assert!(is_sound, "{key:?} was {old:?}, should be {right:?}, and is {now:?}\n{transcript}");
        }
        // A table may also have been emptied once the run had dealt with it.
        for name in NAMES.into_iter().filter(|&name| name != "keyed" || !may_vanish) {
            let [right, old, now] =
                [right, old, now].map(|rows| Vec::from_iter(rows.iter().filter(|(key, _)| key.0 == name)));
            assert!(outcome.code != Some(0) || now == right, "{name} still differs\n{transcript}");
            let is_whole = now == right || now == old;
            assert!(
                is_whole || self.trial.operation != Operation::Refresh,
                "{name} is half done\n{transcript}"
            );
        }
    }
}
