//! Runs the built program, and reads what it prints.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use indexmap::IndexMap;
use rowproof_testkit::Scratch;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

/// Turns a hang into a failure. No test comes near it.
const PATIENCE: Duration = Duration::from_secs(120);

/// The program, with a state folder of its own.
pub struct Rowproof {
    home: TempDir,
}

impl Rowproof {
    pub fn new() -> Rowproof {
        Rowproof { home: TempDir::new().unwrap() }
    }

    pub fn home(&self) -> &std::path::Path {
        self.home.path()
    }

    /// For a test that must set more than arguments. Spawn it, and hand the child to [`Outcome::of`].
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowproof"));
        command.args(arguments).env("ROWPROOF_HOME", self.home.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Outcome {
        let child = self.command(arguments).spawn().unwrap();
        Outcome { arguments: arguments.join(" "), ..Outcome::of(child) }
    }

    /// Runs `rowproof VERB SOURCE TARGET ARGUMENTS`.
    #[track_caller]
    pub fn between(&self, verb: &str, source: &Scratch, target: &Scratch, arguments: &[&str]) -> Outcome {
        self.run(&[&[verb, &source.url(), &target.url()], arguments].concat())
    }

    /// Compares with `--format jsonl`.
    #[track_caller]
    pub fn compare(&self, source: &Scratch, target: &Scratch, arguments: &[&str]) -> Outcome {
        self.between("compare", source, target, &[arguments, &["--format", "jsonl"]].concat())
    }
}

/// A finished run.
pub struct Outcome {
    /// Absent if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    arguments: String,
}

impl Outcome {
    /// Waits for the program, and reads whichever of its outputs are still piped.
    #[track_caller]
    pub fn of(mut child: Child) -> Outcome {
        let pipes = [drain(child.stdout.take()), drain(child.stderr.take())];
        let [stdout, stderr] = pipes.map(|pipe| {
            pipe.recv_timeout(PATIENCE).unwrap_or_else(|_| {
                child.kill().ok();
                panic!("rowproof did not finish within {PATIENCE:?}")
            })
        });
        Outcome { code: child.wait().unwrap().code(), stdout, stderr, arguments: String::new() }
    }

    #[track_caller]
    pub fn assert_exit(&self, code: i32) -> &Outcome {
        assert!(self.code == Some(code), "wanted exit {code}, got {:?}\n{}", self.code, self.transcript());
        self
    }

    /// Each of `words` is on standard output or standard error.
    #[track_caller]
    pub fn assert_mentions(&self, words: &[&str]) -> &Outcome {
        let is_absent = |word: &&&str| !self.stdout.contains(**word) && !self.stderr.contains(**word);
        let absent: Vec<_> = words.iter().filter(is_absent).collect();
        assert!(absent.is_empty(), "the output does not mention {absent:?}\n{}", self.transcript());
        self
    }

    /// The JSONL holds exactly these differences, in any order, each written as `KIND TABLE KEY` with the
    /// table's bare name and the key as a JSON array: `changed orders ["66"]`.
    #[track_caller]
    pub fn assert_differences(&self, wanted: &[&str]) -> &Outcome {
        let mut invented = self.differences();
        let mut overlooked = Vec::new();
        for difference in wanted.iter().map(|line| Difference::parse(line)) {
            match invented.iter().position(|found| *found == difference) {
                Some(position) => drop(invented.remove(position)),
                None => overlooked.push(difference),
            }
        }
        let is_exact = overlooked.is_empty() && invented.is_empty();
        assert!(is_exact, "overlooked {overlooked:?}\ninvented {invented:?}\n{}", self.transcript());
        self
    }

    /// The JSONL records of one type, such as `table`.
    pub fn records(&self, kind: &str) -> Vec<Value> {
        self.lines_of(kind).map(|(_, record)| record).collect()
    }

    pub fn differences(&self) -> Vec<Difference> {
        #[derive(Deserialize)]
        struct Record {
            kind: String,
            table: String,
            // A `Value` would sort the columns by name, and their order is part of the format.
            key: IndexMap<String, Option<String>>,
        }
        let records = self.lines_of("difference").map(|(line, _)| serde_json::from_str(line).unwrap());
        let difference = |Record { kind, table, key }| Difference {
            kind,
            table: bare_name(&table).into(),
            key: key.into_values().collect(),
        };
        records.map(difference).collect()
    }

    fn lines_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a str, Value)> {
        let parse =
            |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("not JSON: {error}: {line}"));
        let lines =
            self.stdout.split_terminator('\n').map(move |line| -> (&str, Value) { (line, parse(line)) });
        lines.filter(move |(_, record)| record["type"] == kind)
    }

    pub fn transcript(&self) -> String {
        format!("$ rowproof {}\n{:.3000}{:.3000}", self.arguments, self.stdout, self.stderr)
    }
}

#[derive(Debug, PartialEq)]
pub struct Difference {
    pub kind: String,
    /// Without its schema or quotes.
    pub table: String,
    pub key: Vec<Option<String>>,
}

impl Difference {
    pub fn parse(line: &str) -> Difference {
        let [kind, table, key] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("`{line}` is not KIND TABLE KEY");
        };
        let key = serde_json::from_str(key).unwrap_or_else(|error| panic!("the key in `{line}`: {error}"));
        Difference { kind: kind.into(), table: table.into(), key }
    }
}

pub fn bare_name(table: &str) -> &str {
    table.rsplit('.').next().unwrap_or(table).trim_matches(['"', '`'])
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes).unwrap();
        }
        sender.send(String::from_utf8_lossy(&bytes).into_owned()).ok();
    });
    receiver
}

/// The exit status and the records, without ids, times and the audit record, in an order that threads have no say in.
pub fn gist(outcome: &Outcome) -> (Option<i32>, Vec<String>) {
    let timeless = |line: &str| {
        let mut record: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
        record.retain(|field, _| !["id", "started", "checked", "seconds", "audit"].contains(&field.as_str()));
        if let Some(Value::Array(notes)) = record.get_mut("notes") {
            notes.retain(|note| !note.as_str().is_some_and(|note| note.starts_with("resumed with")));
        }
        record.retain(|field, value| field != "notes" || *value != serde_json::json!([]));
        Value::from(record).to_string()
    };
    let mut records: Vec<_> = outcome.stdout.lines().map(timeless).collect();
    records.sort();
    (outcome.code, records)
}
