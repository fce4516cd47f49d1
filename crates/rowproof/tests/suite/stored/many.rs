//! Differences that are so many that several threads encode them in batches.

use rowproof_testkit::{Engine, sqlite};
use serde_json::Value;

use super::Pair;
use crate::cli::gist;
use crate::fixtures::{database, numbered};

const ROWS: u32 = 2000;
const IN_BATCHES: &str = "compare BOTH --threads=2 --partitions=3";

fn all_differ() -> Pair {
    let drift = "UPDATE t SET v = v + 1, filler = 'private'; DELETE FROM t WHERE id % 90 = 9;";
    Pair::of((database(Engine::Sqlite, &numbered(ROWS)), database(Engine::Sqlite, &(numbered(ROWS) + drift))))
}

#[test]
fn every_output_has_the_differences_that_come_one_at_a_time() {
    let pair = all_differ();
    let singly = pair.run("compare BOTH --max-differences=9999 --format=jsonl");
    assert_eq!(singly.records("difference").len(), ROWS as usize);
    assert!(gist(&pair.run(&format!("{IN_BATCHES} --format=jsonl"))) == gist(&singly));
    assert!(gist(&pair.run("show --format=jsonl")) == gist(&singly));
    let document: Value =
        serde_json::from_str(&pair.run(&format!("{IN_BATCHES} --format=json")).stdout).unwrap();
    assert_eq!(document["differences"].as_array().unwrap().len(), ROWS as usize);
    let batches = sqlite::select(&pair.rowproof.home().join("runs.db"), "SELECT count(*) > 0 FROM batches");
    assert_eq!(batches.unwrap(), ["1"]);
}

#[test]
fn redacted_batches_hold_no_value() {
    let pair = all_differ();
    let printed = pair.run(&format!("{IN_BATCHES} --redact --format=jsonl"));
    let shown = pair.run("show --format=jsonl");
    assert!(gist(&shown) == gist(&printed) && shown.records("difference").len() == ROWS as usize);
    assert!(!printed.stdout.contains("private") && !printed.stdout.contains("xxx"));
}
