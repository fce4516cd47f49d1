//! Copies that differ from their sources by design: each compared, repaired and undone across engines.

mod current_table;
mod expressions;
mod names;
mod queries;
mod soft_deletes;
mod versions;

use std::fs;

use rowproof_testkit::{Engine, Scratch};

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::database;

/// Each engine once on each side, and two servers that can hash alike.
const PAIRS: [(Engine, Engine); 4] = [
    (Engine::Postgres, Engine::MariaDb),
    (Engine::MariaDb, Engine::Sqlite),
    (Engine::Sqlite, Engine::Postgres),
    (Engine::Postgres, Engine::Postgres),
];

/// Two databases, and the options that every command on them is given.
struct Channel {
    source: Scratch,
    target: Scratch,
    options: Vec<String>,
    rowproof: Rowproof,
}

impl Channel {
    /// `options` are quoted as in a shell.
    fn new(engines: (Engine, Engine), source: &str, target: &str, options: &str) -> Channel {
        let (source, target) = (database(engines.0, source), database(engines.1, target));
        Channel { source, target, options: shlex::split(options).unwrap(), rowproof: Rowproof::new() }
    }

    #[track_caller]
    fn run(&self, verb: &str, more: &[&str]) -> Outcome {
        let options: Vec<&str> =
            self.options.iter().map(String::as_str).chain(more.iter().copied()).collect();
        self.rowproof.between(verb, &self.source, &self.target, &options)
    }

    #[track_caller]
    fn assert_differences(&self, wanted: &[&str]) {
        let methods: [&[&str]; 3] =
            [&["--method", "stream"], &["--method", "digest", "--partitions", "3"], &LIVE];
        for method in methods {
            self.run("compare", &[method, &["--format", "jsonl"]].concat()).assert_differences(wanted);
        }
    }

    /// Each way of repairing gives the target's `query` the rows `repaired`, and each undo those that it had.
    #[track_caller]
    fn assert_repairs(&self, query: &str, repaired: &[&str]) {
        let (before, engine) = (self.target.select(query), self.target.engine());
        let check = |how: &str| {
            assert_eq!(self.target.select(query), repaired, "{engine:?}, by {how}");
            self.run("compare", &[]).assert_exit(0);
        };
        for more in [&[][..], &LIVE] {
            let run = self.run("repair", &[more, &["--apply"]].concat());
            let (_, id) = run.assert_exit(0).stdout.rsplit_once("--undo ").unwrap();
            check("--apply");
            self.rowproof.run(&["repair", "--undo", id.trim(), &self.target.url()]).assert_exit(0);
            assert_eq!(self.target.select(query), before, "{engine:?}, after --undo");
        }
        let folder = tempfile::tempdir().unwrap();
        let [script, undo] = ["fix.sql", "fix.undo.sql"].map(|name| folder.path().join(name));
        self.run("repair", &["--script", script.to_str().unwrap()]).assert_exit(1);
        self.target.run_script(&fs::read_to_string(script).unwrap());
        check("--script");
        self.target.run_script(&fs::read_to_string(undo).unwrap());
        assert_eq!(self.target.select(query), before, "{engine:?}, after the undo script");
        self.run("refresh", &["--apply"]).assert_exit(0);
        check("refresh");
    }
}

const LIVE: [&str; 4] = ["--retry-delay", "1ms", "--retry-max", "1"];

/// What each channel here has: the target lacks 1, has 2 wrong, and has 9 as well.
const DRIFTED: [&str; 3] = [r#"missing t ["1"]"#, r#"changed t ["2"]"#, r#"extra t ["9"]"#];
