//! The commands `watch` and `prove`, and a watch as a stored run.

mod logs;
mod options;
mod proving;
mod replaced;
mod soak;
mod stored;

use std::fs::{self, File};
use std::process::{Child, Command};

use rowproof_testkit::{Engine, Scratch, wait_until};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{database, numbered};

/// So that a difference is soon persistent.
const QUICK: &str = "--retry-delay 20ms --retry-max 1";
/// So that the first comparison of `Pair::slow` does not end.
const SLOW: &str = "--max-rows-per-second 1";

struct Pair {
    source: Scratch,
    target: Scratch,
    rowproof: Rowproof,
}

impl Pair {
    fn of((source, target): (Scratch, Scratch)) -> Pair {
        Pair { source, target, rowproof: Rowproof::new() }
    }

    /// Two equal SQLite databases, whose table rests on the sweep.
    fn equal(rows: u32) -> Pair {
        Pair::of((database(Engine::Sqlite, &numbered(rows)), database(Engine::Sqlite, &numbered(rows))))
    }

    fn slow() -> Pair {
        Pair::equal(5000)
    }

    /// `line` is split at spaces, and `BOTH` in it stands for the addresses.
    fn command(&self, line: &str) -> Command {
        let both = [self.source.url(), self.target.url()];
        let words = line
            .split_whitespace()
            .flat_map(|word| if word == "BOTH" { vec![&*both[0], &*both[1]] } else { vec![word] });
        self.rowproof.command(&Vec::from_iter(words))
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        Outcome::of(self.command(line).spawn().unwrap())
    }

    /// Starts a command that watches, and waits until it has its id.
    #[track_caller]
    fn start(&self, line: &str) -> Watcher {
        Watcher::start(self.command(&format!("{line} {QUICK}")))
    }

    /// Each stored run's command and state, oldest first.
    fn history(&self) -> Vec<String> {
        let runs = self.run("history --format jsonl").records("stored_run");
        runs.iter()
            .map(|run| format!("{} {}", run["command"].as_str().unwrap(), run["state"].as_str().unwrap()))
            .collect()
    }
}

/// A running watch. It is killed when it is dropped.
pub struct Watcher {
    child: Option<Child>,
    output: NamedTempFile,
    id: String,
}

impl Watcher {
    #[track_caller]
    pub fn start(mut command: Command) -> Watcher {
        let output = NamedTempFile::new().unwrap();
        command.args(["--format", "jsonl"]).stdout(File::create(output.path()).unwrap());
        let mut watcher = Watcher { child: Some(command.spawn().unwrap()), output, id: String::new() };
        watcher.id = watcher.wait_for("start", |_| true)["id"].as_str().unwrap().to_owned();
        watcher
    }

    fn all_records(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.output.path()).unwrap();
        let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn records(&self, kind: &str) -> Vec<Value> {
        self.all_records().into_iter().filter(|record| record["type"] == kind).collect()
    }

    /// Waits until the last record of this type passes `test`.
    #[track_caller]
    pub fn wait_for(&mut self, kind: &str, test: impl Fn(&Value) -> bool) -> Value {
        let mut found = None;
        wait_until(&format!("the watch wrote the wanted {kind}"), || {
            found = self.records(kind).pop().filter(&test);
            if let Some(ended) = self.child.take_if(|child| child.try_wait().unwrap().is_some()) {
                panic!("the watch has ended\n{}", Outcome::of(ended).transcript());
            }
            found.is_some()
        });
        found.unwrap()
    }

    /// Waits until it is proven and has nothing left to judge, with this many differences open in its first table.
    #[track_caller]
    fn settle(&mut self, open: u64) -> Value {
        self.wait_for("status", |status| {
            let table = &status["tables"][0];
            let found: u64 =
                ["missing", "extra", "changed"].iter().filter_map(|kind| table[kind].as_u64()).sum();
            status["proven_as_of"].is_string() && table["backlog"] == 0 && found == open
        })
    }

    /// Ends it as a service manager would.
    #[track_caller]
    pub fn stop(mut self) -> Outcome {
        let child = self.child.take().unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap().success());
        let mut outcome = Outcome::of(child);
        outcome.stdout = fs::read_to_string(self.output.path()).unwrap();
        outcome
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
