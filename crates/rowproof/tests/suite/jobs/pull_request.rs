//! The workflow in examples/pull-request.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use rowproof_testkit::Engine::Sqlite;
use rowproof_testkit::programs;

use crate::cli::Outcome;
use crate::fixtures::{database, numbered};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/pull-request");

/// Runs the workflow's comparing step as GitHub does, and gives its outcome, its summary and its JUnit report.
fn compare(source: &str, target: &str) -> (Outcome, String, Option<String>) {
    let workflow = fs::read_to_string(format!("{EXAMPLE}/workflow.yml")).unwrap();
    let step = workflow.split_once("run: |\n").unwrap().1.split_once("\n      - ").unwrap().0;
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    fs::copy(format!("{EXAMPLE}/rowproof.toml"), file("rowproof.toml")).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_rowproof")).parent().unwrap().display();
    let mut shell = Command::new("bash");
    shell.args(["-e", "-c", step]).current_dir(folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
    shell.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
    shell.envs([("SOURCE_URL", source), ("TARGET_URL", target)]);
    shell.envs([("ROWPROOF_HOME", file("home")), ("GITHUB_STEP_SUMMARY", file("summary.md"))]);
    let outcome = Outcome::of(shell.spawn().unwrap());
    (outcome, fs::read_to_string(file("summary.md")).unwrap(), fs::read_to_string(file("rowproof.xml")).ok())
}

#[test]
fn the_step_ends_as_the_run_does_and_leaves_both_reports() {
    let (source, target) = (database(Sqlite, &numbered(9)), database(Sqlite, &numbered(9)));
    let check = |target: &str, code: i32, in_summary: &str, in_junit: &str| {
        let (outcome, summary, junit) = compare(&source.url(), target);
        let (log, junit) = (outcome.assert_exit(code).transcript(), junit.unwrap_or_default());
        assert!(summary.contains(in_summary) && junit.contains(in_junit), "{summary}\n{junit}");
        assert!(!(summary + &junit + &log).contains("private"));
    };
    check(&target.url(), 0, "identical", "failures=\"0\"");
    target.execute("UPDATE t SET filler = 'private' WHERE id = 2");
    check(&target.url(), 1, "different", "<failure");
    check("sqlite:absent.db", 2, "absent.db", "<error");
    // A pull request from a fork is given no secrets.
    check("", 2, "could not start", "");
}

#[test]
fn the_workflow_passes_actionlint() {
    let mut actionlint = Command::new(programs::ACTIONLINT.bin().join("actionlint"));
    let output = actionlint.arg(format!("{EXAMPLE}/workflow.yml")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}
