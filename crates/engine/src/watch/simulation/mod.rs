//! A watch over two databases in memory, amid faults, on one thread and a virtual clock. `promises` checks all that it
//! says. Once the faults have stopped, it must come to know exactly the real differences.

mod connection;
mod log;
mod promises;
mod saved;
mod server;
mod stage;
mod world;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use rowproof_model::{Database, Sides, TableStatus, Verdict};

use super::{Watch, WatchOptions};
use crate::context::threads::IN_TURN;
use crate::tests::seeds;
use crate::{Clock, Context, Request, Stop, Strategy};
use connection::Simulated;
use promises::{Collected, Differences, Listener, persistent};
use saved::Saved;
use server::{PARENT, VALUE};
use stage::Stage;
use world::{Event, Lie, LogKind, Setting, World, millis};

const SEEDS: u64 = 60;

/// For a proof, and for the watch to settle, once the world is at rest. Retries back off to half a minute.
const PATIENCE: Duration = Duration::from_secs(180);

/// The clock steps the watch's jobs, and the watch holds the clock. So these are leaked, which a test can afford.
fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

struct Story {
    stage: Arc<Stage>,
    request: &'static Request,
    watch: Option<&'static Watch<'static>>,
    verdicts: Vec<Verdict>,
}

impl Story {
    fn new(seed: u64, adjust: impl Fn(&mut Setting)) -> Story {
        IN_TURN.set(true);
        let mut random = Rng::with_seed(seed);
        let mut setting = Setting::draw(&mut random);
        adjust(&mut setting);
        let partitions = random.choice([None, None, Some(3)]).unwrap();
        let strategy = Strategy { threads: 1, partitions, keep_going: random.bool(), ..Strategy::default() };
        let saved = Saved::new(setting.lie == Some(Lie::Durable));
        let stage = Arc::new(Stage::new(World::new(setting, random), saved));
        let request = leak(Request { strategy, ..Request::default() });
        Story { stage, request, watch: None, verdicts: Vec::new() }
    }

    /// Returns the world as it ended, and the verdict of each proof.
    fn end(self) -> (World, Vec<Verdict>) {
        Stage::set_steps(None);
        let mut world = self.stage.world.lock();
        let empty = World::new(Setting { rows: 0, ..world.setting.clone() }, world.random.fork());
        (std::mem::replace(&mut *world, empty), self.verdicts)
    }

    /// Starts a watch on the saved state, unless it cannot start now.
    fn start(&mut self) {
        let stage = &self.stage;
        stage.open.lock().clear();
        *stage.status.lock() = None;
        let databases =
            Sides::from_fn(|side| Arc::new(Simulated { stage: stage.clone(), side }) as Arc<dyn Database>);
        let context = leak(Context::new(databases, stage.clone(), Arc::default()));
        let (options, saved) = (leak(WatchOptions::default()), &leak(stage.clone()).saved);
        let watch = &*leak(Watch::new("watch", context, self.request, options, saved));
        let steps = watch.begin(leak(Listener(stage.clone())));
        stage.world.lock().tell(format!("started: {:?}", steps.as_ref().err()));
        self.watch = steps.is_ok().then_some(watch);
        Stage::set_steps(steps.ok());
    }

    /// One round of the jobs, and whatever has been asked of the watch's process.
    fn go_on(&mut self) {
        self.stage.take_turns();
        let requests = std::mem::take(&mut self.stage.world.lock().requests);
        let fatal = self.watch.and_then(|watch| watch.fatal.lock().clone());
        if requests.iter().any(|&request| request != Event::Proof) {
            Stage::set_steps(None);
            self.watch = None;
            let mut world = self.stage.world.lock();
            self.stage.saved.reopen(requests.contains(&Event::PowerLoss), &mut world.random);
            world.servers.source.cut_off_readers();
            let pause = millis(&mut world.random, &[0, 100, 3000]);
            world.advance(pause);
        } else if let Some(error) = fatal {
            self.stage.world.lock().violate(format!("the watch ended: {error}"));
        }
        if self.watch.is_none() {
            self.start();
        }
        if requests.contains(&Event::Proof) {
            self.prove();
        }
    }

    fn prove(&mut self) -> Option<(Verdict, Differences)> {
        let (watch, asked) = (self.watch?, self.stage.elapsed());
        let (stop, mut found) = (Arc::new(Stop::default()), Collected::default());
        self.stage.world.lock().tell("asked for a proof".to_owned());
        *self.stage.deadline.lock() = Some((asked + PATIENCE, stop.clone()));
        let result = watch.prove(crate::start(watch.caller, self.request), false, &stop, &mut found);
        *self.stage.deadline.lock() = None;
        self.stage.world.lock().check_proof(asked, &result, &found.0);
        self.verdicts.push(result.verdict);
        if stop.is_requested() && self.stage.world.lock().is_at_rest() {
            self.stage.world.lock().violate("a proof does not end".to_owned());
        }
        Some((result.verdict, persistent(&found.0)))
    }

    fn is_sound(&self) -> bool {
        self.stage.world.lock().violations.is_empty()
    }

    fn check_final_proof(&mut self, real: &Differences) {
        let verdict = if real.is_empty() { Verdict::Identical } else { Verdict::Different };
        let proved = self.prove();
        if proved != Some((verdict, real.clone())) {
            self.stage.world.lock().violate(format!("the last proof gives {proved:?}, and not {real:?}"));
        }
    }

    /// Until every table is proven as of now, with exactly the real differences open and nothing left to do.
    fn settle(&mut self, real: &Differences) {
        let (since, stage) = (self.stage.elapsed(), self.stage.clone());
        let is_settled = || {
            let Some(status) = &*stage.status.lock() else { return false };
            let counted: u64 = status.tables.iter().map(|table| table.open.total()).sum();
            let is_current = status.tables.iter().all(|table| {
                table.proven.as_ref().is_some_and(|proven| Stage::elapsed_at(proven.at) > since)
                    && (table.unsettled, table.errors.len()) == (0, 0)
            });
            is_current && *stage.open.lock() == *real && counted as usize == real.values().flatten().count()
        };
        while self.is_sound() && !is_settled() {
            self.go_on();
            if stage.elapsed() > since + PATIENCE {
                let (open, status) = (stage.open.lock().clone(), stage.status.lock().clone());
                stage.world.lock().violate(format!("it does not settle on {real:?}: {open:?}\n{status:?}"));
            }
        }
    }

    fn tell(&mut self) {
        let is_at_rest = |world: &World| world.is_at_rest() && world.requests.is_empty();
        while self.is_sound() && (self.watch.is_none() || !is_at_rest(&self.stage.world.lock())) {
            self.go_on();
        }
        let mut world = self.stage.world.lock();
        let real = world.differences(world.servers.as_ref().map(|server| server.end()));
        let proves_first = world.random.bool();
        world.tell(format!("at rest, with {real:?}"));
        drop(world);
        for proves in [proves_first, !proves_first] {
            match proves {
                _ if !self.is_sound() => {}
                true => self.check_final_proof(&real),
                false => self.settle(&real),
            }
        }
    }
}

fn simulate(seed: u64, adjust: impl Fn(&mut Setting)) -> (World, Vec<Verdict>) {
    let mut story = Story::new(seed, adjust);
    story.tell();
    story.end()
}

#[test]
fn a_watch_keeps_its_promises_amid_faults() {
    let (mut events, mut verdicts, mut failed) = (BTreeMap::<Event, u64>::new(), BTreeMap::new(), Vec::new());
    for seed in seeds(SEEDS) {
        let (world, proved) = simulate(seed, |_| {});
        if let Some(first) = world.violations.first() {
            if failed.is_empty() {
                println!("{:?}\n{}", world.setting, world.story.join("\n"));
            }
            println!("seed {seed}: {first}");
            failed.push(seed);
        }
        world.counts.into_iter().for_each(|(event, count)| *events.entry(event).or_default() += count);
        proved.into_iter().for_each(|verdict| *verdicts.entry(verdict.word()).or_insert(0) += 1);
    }
    println!("{events:?}\n{verdicts:?}");
    assert!(failed.is_empty(), "seeds {failed:?} failed; ROWPROOF_SEEDS=N..N+1 tells the story of one");
    if seeds(SEEDS).count() as u64 >= SEEDS {
        assert!(Event::ALL.iter().all(|event| events.get(event) >= Some(&3)), "too little happened");
        assert!(verdicts["identical"] > SEEDS / 4 && verdicts["different"] > SEEDS / 4);
    }
}

#[test]
fn the_simulation_notices_a_broken_promise() {
    use Event::*;
    let cases = [
        (Lie::Visible, vec![Write, Loss, LateVisibility], "wrong|ahead of the truth"),
        (Lie::OldKey, vec![KeyChange, Loss], "wrong|ahead of the truth"),
        (Lie::Stamps, vec![Rewrite, Loss], "wrong|ahead of the truth"),
        (Lie::Durable, vec![Write, Write, Write, PowerLoss], "was released"),
    ];
    for (lie, events, expected) in cases {
        let adjust = |setting: &mut Setting| {
            (setting.lie, setting.events) = (Some(lie), events.clone());
            (setting.logs, setting.rows) = (Sides::from_fn(|_| LogKind::Lasting), 8);
            setting.between_events = Duration::from_secs(1);
        };
        let is_expected = |violation: &String| expected.split('|').any(|words| violation.contains(words));
        assert!((0..40).any(|seed| simulate(seed, adjust).0.violations.iter().any(is_expected)), "{lie:?}");
    }
}

#[test]
fn a_row_that_never_rests_gets_its_verdict() {
    let (healthy, one_short, wrong_column) = (None, Some((VALUE, -1)), Some((PARENT, 10)));
    let cases =
        [(true, healthy), (false, healthy), (true, wrong_column), (false, wrong_column), (true, one_short)];
    let mut failed = Vec::new();
    for (seed, (is_fenced, skew)) in seeds(2).flat_map(|seed| cases.map(|case| (seed, case))) {
        let mut story = Story::new(seed, |setting| {
            (setting.is_fenced, setting.skew, setting.hot_row_counts) = (is_fenced, skew, true);
            (setting.logs, setting.rows) = (Sides::from_fn(|_| LogKind::Lasting), 3);
            (setting.events, setting.lag) = (vec![Event::Write], Duration::from_millis(20));
        });
        let (stage, limit) = (story.stage.clone(), Duration::from_secs(60));
        stage.world.lock().hot = Duration::ZERO..limit + PATIENCE;
        let is_proven = |table: &TableStatus| {
            table.proven.as_ref().is_some_and(|it| Stage::elapsed_at(it.at) > Duration::from_secs(3))
        };
        let has_verdict = || match skew {
            Some(_) => stage.open.lock().contains_key(&("a".to_owned(), vec![0])),
            None => stage.status.lock().as_ref().is_some_and(|status| status.tables.iter().all(is_proven)),
        };
        while !has_verdict() && stage.elapsed() < limit {
            story.go_on();
        }
        let (has_verdict, took, proved) = (has_verdict(), stage.elapsed(), story.prove().unwrap().0);
        let expected = if skew.is_some() { Verdict::Different } else { Verdict::Identical };
        let violations = story.end().0.violations;
        if !has_verdict || proved != expected || !violations.is_empty() {
            failed.push(format!("seed {seed}, {is_fenced}, {skew:?}: {took:?}, {proved:?} {violations:?}"));
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}
