//! One trial: the run that meets the fault, and the run that must then make all well.

use std::fs;
use std::mem::discriminant;
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use rowproof_model::{Side, Sides};
use rowproof_testkit::{Effect, Way};

use super::disk::{self, Place};
use super::oracle::Oracle;
use super::scene::{Limits, Scene, Traffic};
use super::tables::{self, Change, Rows};
use super::trial::{Fault, Operation, Trial};
use crate::cli::{Outcome, Rowproof};

const USUAL: Sides<Limits> = Sides { source: Limits::Usual, target: Limits::Usual };
const POLL: Duration = Duration::from_millis(3);
/// A change to a table may be waiting for a transaction that the proxy is holding up.
const LOCK_WAIT: Duration = Duration::from_millis(300);

#[derive(Clone, Copy)]
pub struct Ending {
    pub has_fired: bool,
    pub has_finished: bool,
}

pub fn trial(scene: &mut Scene, trial: &Trial) -> Ending {
    if let Fault::Disk(place) = trial.fault {
        return on_full_disk(scene, trial, place);
    }
    if trial.operation == Operation::Watch {
        return super::watch::trial(scene, trial);
    }
    let bytes = (traffic(scene, trial).of(trial.side, trial.way) as f64 * trial.share) as u64;
    let (rowproof, before) = prepare(scene, trial);
    let (effect, limits) = harm(trial);
    scene.proxies[trial.side].trap(trial.way, bytes, effect);
    let mut arguments = trial.operation.arguments();
    if trial.fault == Fault::Restart {
        arguments.retain(|argument| !argument.starts_with("--reconnect-for"));
    }
    let child = scene.command(&rowproof, &arguments, limits).spawn().unwrap();
    let (outcome, has_fired) = attend(scene, trial, child);
    scene.settle();
    let oracle = Oracle { trial, before, after: what_is_left(scene, trial, has_fired) };
    oracle.judge(&outcome);
    recover(scene, &oracle, &rowproof, &outcome);
    Ending { has_fired, has_finished: outcome.code != Some(2) }
}

/// What the proxy does when its trap springs, and the limits under which the program meets that.
pub fn harm(trial: &Trial) -> (Effect, Sides<Limits>) {
    let (effect, limits) = match trial.fault {
        Fault::Lasting(effect) | Fault::Passing(effect) => (effect, Limits::Short),
        _ => (Effect::Freeze, Limits::Usual),
    };
    (effect, Sides::from_fn(|side| if side == trial.side { limits } else { Limits::Usual }))
}

pub fn what_is_left(scene: &Scene, trial: &Trial, has_fired: bool) -> Sides<Rows> {
    let tables =
        |side| &tables::NAMES[usize::from(has_fired && side == trial.side && trial.changes(Change::Drop))..];
    Sides::from_fn(|side| tables::read(&scene.databases[side], tables(side)))
}

fn unharmed(scene: &Scene, rowproof: &Rowproof, arguments: &[&str]) -> Outcome {
    let outcome = Outcome::of(scene.command(rowproof, arguments, USUAL).spawn().unwrap());
    scene.settle();
    outcome
}

/// What the trial's run takes without its fault.
fn traffic(scene: &mut Scene, trial: &Trial) -> Traffic {
    scene.traffic_for(trial).unwrap_or_else(|| {
        let (rowproof, _) = prepare(scene, trial);
        let start = scene.traffic();
        let outcome = unharmed(scene, &rowproof, &trial.operation.arguments());
        assert!(matches!(outcome.code, Some(0 | 1)), "without any fault: {}", outcome.transcript());
        let traffic = scene.traffic().since(start);
        scene.measured.insert((trial.operation, discriminant(&trial.drift)), traffic);
        traffic
    })
}

fn prepare(scene: &mut Scene, trial: &Trial) -> (Rowproof, Sides<Rows>) {
    let rowproof = Rowproof::new();
    if trial.operation != Operation::Resume {
        return (rowproof, scene.set(trial));
    }
    let whole = traffic(scene, &Trial { operation: Operation::Stream, ..*trial });
    let (rows, proxy) = (scene.set(trial), &scene.proxies.source);
    proxy.trap(Way::ToClient, whole.of(Side::Source, Way::ToClient) * 3 / 5, Effect::Freeze);
    let mut child = scene.command(&rowproof, &Operation::Stream.arguments(), USUAL).spawn().unwrap();
    rowproof_testkit::wait_until("the first part is held up", || proxy.is_sprung());
    child.kill().unwrap();
    child.wait().unwrap();
    scene.settle();
    (rowproof, rows)
}

/// Waits for the program, and does the rest of the fault's work if the trap springs. Says whether it did.
pub fn attend(scene: &mut Scene, trial: &Trial, child: Child) -> (Outcome, bool) {
    let program = thread::spawn(|| Outcome::of(child));
    let proxy = &scene.proxies[trial.side];
    wait(Duration::MAX, || program.is_finished() || proxy.is_sprung());
    let has_fired = proxy.is_sprung();
    match trial.fault {
        Fault::Passing(_) => {
            wait(Duration::from_millis(trial.millis), || program.is_finished());
            proxy.heal();
        }
        Fault::Restart if has_fired => {
            let server = scene.private.as_mut().unwrap();
            server.stop();
            proxy.heal();
            server.restart();
        }
        Fault::Table(change) if has_fired => {
            let database = &scene.databases[trial.side];
            thread::scope(|scope| {
                let changing = scope.spawn(|| database.execute(&change.sql(database.engine(), trial.seed)));
                wait(LOCK_WAIT, || changing.is_finished());
                proxy.heal();
            });
            scene.note_altered(trial.side);
        }
        _ => {}
    }
    (program.join().expect("the program hung"), has_fired)
}

fn wait(longest: Duration, is_over: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_over() && start.elapsed() < longest {
        thread::sleep(POLL);
    }
}

/// A second repair converges, and a comparison that failed can be resumed.
fn recover(scene: &Scene, oracle: &Oracle<'_>, rowproof: &Rowproof, outcome: &Outcome) {
    let trial = oracle.trial;
    if !trial.operation.writes() {
        if outcome.code == Some(2) && !matches!(trial.fault, Fault::Disk(_)) {
            let mut again = trial.operation.arguments();
            again.extend((trial.operation != Operation::Resume).then_some("--resume"));
            let resumed = unharmed(scene, rowproof, &again);
            oracle.judge_report(&resumed);
            let is_excused =
                matches!(trial.fault, Fault::Table(_)) || resumed.stderr.contains("no unfinished run");
            assert!(
                resumed.code != Some(2) || is_excused,
                "{}\n{}",
                outcome.transcript(),
                resumed.transcript()
            );
        }
    } else if oracle.after.source != oracle.after.target && !trial.changes(Change::Drop) {
        let again = unharmed(scene, rowproof, &["repair", "--apply", "--columns=id,u,v,filler", "keyed"]);
        again.assert_exit(0);
        unharmed(scene, rowproof, &["repair", "--apply", "keyless"]).assert_exit(0);
        let now = scene.read();
        assert!(now.source == oracle.after.source && now.target == now.source, "{}", again.transcript());
    }
}

fn on_full_disk(scene: &mut Scene, trial: &Trial, place: Place) -> Ending {
    let ((rowproof, before), small) = (prepare(scene, trial), Rowproof::new());
    let program = scene.command(&rowproof, &trial.operation.arguments(), USUAL);
    let mut outcome = Outcome::of(place.confine(&program, small.home(), trial.share).spawn().unwrap());
    scene.settle();
    if place == Place::Report {
        outcome.stdout = fs::read_to_string(small.home().join(disk::REPORT)).unwrap_or_default();
        let is_whole = outcome.records("run").len() == 1;
        assert!(
            is_whole || (outcome.stdout.is_empty() && outcome.code == Some(2)),
            "{}",
            outcome.transcript()
        );
    }
    let oracle = Oracle { trial, before, after: scene.read() };
    oracle.judge(&outcome);
    match place {
        // Whatever the store kept of the run must not pass for more than it is.
        Place::Store if !trial.operation.writes() => {
            oracle.judge_report(&small.run(&["show", "--format=jsonl"]))
        }
        _ if oracle.after.target != oracle.before.target
            && matches!(place, Place::Store | Place::Journal) =>
        {
            undo(scene, &small);
            assert!(scene.read() == oracle.before, "the undo fell short of {}", outcome.transcript());
        }
        _ => {}
    }
    recover(scene, &Oracle { after: scene.read(), ..oracle }, &rowproof, &outcome);
    Ending { has_fired: disk::was_full(&outcome), has_finished: outcome.code != Some(2) }
}

fn undo(scene: &Scene, keeper: &Rowproof) {
    let journal = fs::read_dir(keeper.home().join("undo")).unwrap().next().unwrap().unwrap().path();
    let run = journal.file_stem().unwrap().to_str().unwrap();
    keeper.run(&["repair", "--undo", run, &scene.url(Side::Target, Limits::Usual)]).assert_exit(0);
}
