//! The program meets one seeded fault in each trial, and the vendors' clients judge what it said and did.
//!
//! `ROWPROOF_FAULT_SEEDS` sets the trials, as in `0..1000` or `17..18,90..91`. With `--nocapture` they are tallied.
//! A seed fixes the data, the fault and its byte, though not how the program's threads share the bytes.

mod disk;
mod oracle;
mod run;
mod scene;
mod stalls;
mod tables;
mod tally;
mod trial;
mod watch;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use scene::Scene;
use tally::Tally;
use trial::Trial;

/// One trial for each entry in the cycle of faults.
const QUICK: &str = "0..24";

fn seeds() -> Vec<u64> {
    let range = |text: &str| {
        let (first, end) = text.split_once("..").expect("ROWPROOF_FAULT_SEEDS has the form FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    };
    std::env::var("ROWPROOF_FAULT_SEEDS").unwrap_or(QUICK.to_owned()).split(',').flat_map(range).collect()
}

/// Runs trials that can share their databases. A failed one may have left these in any state.
fn run_in_turn(trials: &[Trial], tally: &Mutex<Tally>) {
    let mut kept = None;
    for trial in trials {
        let mut scene = kept.take().unwrap_or_else(|| Scene::new(trial.setting()));
        let result = catch_unwind(AssertUnwindSafe(|| run::trial(&mut scene, trial))).ok();
        match result {
            Some(_) => kept = Some(scene),
            None => eprintln!("that was {trial:?}"),
        }
        tally.lock().unwrap().add(trial, result);
    }
}

#[test]
fn no_fault_brings_a_wrong_answer_a_damaged_row_or_a_hang() {
    let mut trials: Vec<Trial> = seeds().into_iter().map(Trial::of).collect();
    trials.sort_by_key(|trial| format!("{:?}", trial.setting()));
    let tally = Mutex::default();
    thread::scope(|scope| {
        for trials in trials.chunk_by(|one, next| one.setting() == next.setting()) {
            scope.spawn(|| run_in_turn(trials, &tally));
        }
    });
    let tally = tally.into_inner().unwrap();
    println!("{tally}a full disk was {}", disk::method());
    tally.assert_sound();
}
