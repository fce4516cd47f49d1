//! The run store, and the commands that read it.

mod from;
mod history;
mod many;
pub mod secrets;
mod show;

use rowproof_testkit::{Engine, Scratch};

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::drifted;

struct Pair {
    source: Scratch,
    target: Scratch,
    rowproof: Rowproof,
}

impl Pair {
    fn of((source, target): (Scratch, Scratch)) -> Pair {
        Pair { source, target, rowproof: Rowproof::new() }
    }

    fn drifted() -> Pair {
        Pair::of(drifted(Engine::Sqlite, Engine::Sqlite, 9))
    }

    /// `line` is split at spaces, and `BOTH` in it stands for the addresses.
    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        let both = [self.source.url(), self.target.url()];
        let words = line
            .split(' ')
            .flat_map(|word| if word == "BOTH" { vec![&*both[0], &*both[1]] } else { vec![word] });
        self.rowproof.run(&words.collect::<Vec<_>>())
    }

    /// Runs `line`, and returns the run's id.
    #[track_caller]
    fn id_of(&self, line: &str) -> String {
        self.run(&format!("{line} --format jsonl")).records("run")[0]["id"].as_str().unwrap().to_owned()
    }
}
