//! A trial in which the fault meets a running watch, as it hears of the drift and proves it.

use std::mem::discriminant;

use rowproof_model::Sides;

use super::oracle::Oracle;
use super::run::{Ending, attend, harm, what_is_left};
use super::scene::{Limits, Scene, Traffic};
use super::tables::Drift;
use super::trial::{Fault, Trial};
use crate::cli::Rowproof;
use crate::watching::Watcher;

const PROVE: [&str; 2] = ["prove", "--format=jsonl"];

pub fn trial(scene: &mut Scene, trial: &Trial) -> Ending {
    let bytes = (traffic(scene, trial).of(trial.side, trial.way) as f64 * trial.share) as u64;
    let (effect, limits) = harm(trial);
    let (rowproof, watcher) = start(scene, trial, limits);
    scene.proxies[trial.side].trap(trial.way, bytes, effect);
    let before = scene.drift(trial.drift);
    // A watch waits for ever for a server that is gone.
    let proving = rowproof.command(&PROVE).arg("--deadline=1500ms").spawn().unwrap();
    let (outcome, has_fired) = attend(scene, trial, proving);
    scene.proxies[trial.side].heal();
    let after = what_is_left(scene, trial, has_fired);
    Oracle { trial, before, after: after.clone() }.judge(&outcome);

    // The same watch must have lost nothing. Only a table that was altered may keep it from a verdict.
    let again = rowproof.run(&PROVE);
    Oracle { trial, before: after.clone(), after }.judge(&again);
    assert!(again.code != Some(2) || matches!(trial.fault, Fault::Table(_)), "{}", again.transcript());
    drop(watcher);
    scene.settle();
    Ending { has_fired, has_finished: outcome.code != Some(2) }
}

/// A watch that has proved the two sides identical.
fn start(scene: &mut Scene, trial: &Trial, limits: Sides<Limits>) -> (Rowproof, Watcher) {
    scene.set(&Trial { drift: Drift::None, ..*trial });
    let rowproof = Rowproof::new();
    let watcher = Watcher::start(scene.command(&rowproof, &trial.operation.arguments(), limits));
    rowproof.run(&PROVE).assert_exit(0);
    (rowproof, watcher)
}

/// What the drift and its proof take without the fault.
fn traffic(scene: &mut Scene, trial: &Trial) -> Traffic {
    scene.traffic_for(trial).unwrap_or_else(|| {
        let (rowproof, watcher) = start(scene, trial, Sides::from_fn(|_| Limits::Usual));
        let first = scene.traffic();
        scene.drift(trial.drift);
        rowproof.run(&PROVE).assert_exit(1);
        let traffic = scene.traffic().since(first);
        drop(watcher);
        scene.settle();
        scene.measured.insert((trial.operation, discriminant(&trial.drift)), traffic);
        traffic
    })
}
