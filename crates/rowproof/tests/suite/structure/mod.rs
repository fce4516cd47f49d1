//! `rowproof structure` and `--structure`: what a migration lost besides rows.

mod across;
mod details;
mod migrations;
mod outputs;
mod scope;
mod sequences;

use std::collections::BTreeSet;

use rowproof_testkit::Scratch;
use serde_json::Value;

use crate::cli::{Outcome, Rowproof, bare_name};

fn structure(source: &Scratch, target: &Scratch, arguments: &[&str]) -> Outcome {
    Rowproof::new().between("structure", source, target, &[arguments, &["--format=jsonl"]].concat())
}

/// `KIND OBJECT TABLE.NAME`, with bare names, and `+` after it if it has a statement.
fn brief(record: &Value) -> String {
    let text = |field: &str| record[field].as_str().unwrap_or_default();
    let table = record["table"].as_str().map(|table| format!("{}.", bare_name(table))).unwrap_or_default();
    let name = text("name").trim_start_matches("public.");
    let mark = if record["statement"].is_string() { " +" } else { "" };
    format!("{} {} {table}{name}{mark}", text("kind"), text("object"))
}

/// The run finds exactly `wanted`, each written as by `brief`, and exits accordingly.
#[track_caller]
fn assert_finds(outcome: &Outcome, wanted: &[&str]) {
    let mut found: Vec<String> = outcome.records("structure").iter().map(brief).collect();
    let mut wanted = wanted.to_vec();
    found.sort();
    wanted.sort_unstable();
    let (ours, theirs): (BTreeSet<&str>, BTreeSet<&str>) =
        (found.iter().map(String::as_str).collect(), wanted.iter().copied().collect());
    let (overlooked, invented) = (&theirs - &ours, &ours - &theirs);
    assert!(
        found == wanted,
        "overlooked {overlooked:#?}\ninvented {invented:#?}\n{}{}",
        outcome.stdout,
        outcome.stderr
    );
    outcome.assert_exit(i32::from(!wanted.is_empty()));
}

/// Finds `wanted`, runs each statement on the target, and then finds only those that had none.
#[track_caller]
fn assert_finds_and_mends(source: &Scratch, target: &Scratch, arguments: &[&str], wanted: &[&str]) {
    let outcome = structure(source, target, arguments);
    assert_finds(&outcome, wanted);
    let records = outcome.records("structure");
    let statements: Vec<&str> = records.iter().filter_map(|record| record["statement"].as_str()).collect();
    target.execute(&statements.join("\n"));
    let rest: Vec<&str> = wanted.iter().copied().filter(|finding| !finding.ends_with('+')).collect();
    assert_finds(&structure(source, target, arguments), &rest);
}

/// The line beside the verdict.
fn not_compared(outcome: &Outcome) -> String {
    let run = &outcome.records("run")[0];
    Vec::from_iter(run["not_compared"].as_array().unwrap().iter().flat_map(Value::as_str)).join(", ")
}
