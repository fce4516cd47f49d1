//! Job files: `rowproof run`, and `rowproof plan --write-job`.

mod drafts;
mod mistakes;
mod only_tables;
mod passwords;
mod pull_request;
mod running;
mod sources;
mod tables;
mod transformations;

use std::path::PathBuf;

use rowproof_testkit::Scratch;
use tempfile::TempDir;

use crate::cli::{Outcome, Rowproof};

/// A folder for `nightly.toml`, which is not the one that the program is started in.
struct Job {
    folder: TempDir,
    rowproof: Rowproof,
}

impl Job {
    fn unwritten() -> Job {
        Job { folder: TempDir::new().unwrap(), rowproof: Rowproof::new() }
    }

    fn new(text: &str) -> Job {
        let job = Job::unwritten();
        std::fs::write(job.path(), text).unwrap();
        job
    }

    /// `rest` starts on line 3.
    fn between(source: &Scratch, target: &Scratch, rest: &str) -> Job {
        Job::new(&format!("source = '{}'\ntarget = '{}'\n{rest}", source.url(), target.url()))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn path(&self) -> String {
        self.file("nightly.toml").display().to_string()
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Outcome {
        self.rowproof.run(&[&["run", &self.path()], arguments].concat())
    }

    #[track_caller]
    fn jsonl(&self, arguments: &[&str]) -> Outcome {
        self.run(&[arguments, &["--format", "jsonl"]].concat())
    }
}
