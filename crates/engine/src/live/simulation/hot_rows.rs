//! Verdicts with the source's change log at hand.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use rowproof_model::{Kind, Sides};

use super::life::{Life, Loss, Shape};
use super::log::LogSetting;
use super::verdicts::{FOR_EVER, SCAN, millis};
use super::world::{Setting, Watch, World};
use super::{Verdict, simulate};
use crate::{Clock, Live};

const SEEDS: u64 = 40;

/// Written a hundred times a second.
fn hot(random: &mut Rng, shape: Shape, loss: Option<Loss>) -> Life {
    let (start, period) = (SCAN - Duration::from_secs(1), Duration::from_millis(10));
    Life { shape, loss, start, period, writes: FOR_EVER, seed: random.u64(..) }
}

fn setting(random: &mut Rng, watch: Watch, lives: Vec<Life>) -> Setting {
    let (delay, visible_after) = (millis(random, &[0, 5, 50]), millis(random, &[0, 5, 50]));
    Setting {
        lives: (0..).zip(lives).collect(),
        versions: random.bool(),
        watch,
        lag: millis(random, &[4, 40, 150]),
        longest_call: millis(random, &[1, 4]),
        log: Some(LogSetting { delay, visible_after, untold: random.bool().then_some(3) }),
        live: Live { retry_delay: Duration::from_millis(200), ..Live::default() },
        ..Setting::default()
    }
}

fn verdicts(world: &std::sync::Arc<World>) -> BTreeMap<i64, Verdict> {
    let visits = world.setting.lives.keys().map(|&id| (id, Sides::from_fn(|_| SCAN)));
    simulate(world, visits.collect()).into_iter().map(|(id, outcome)| (id, outcome.verdict)).collect()
}

#[test]
fn a_hot_row_is_in_flight_if_healthy_and_persistent_if_not() {
    for (seed, watch) in (0..SEEDS).flat_map(|seed| [(seed, Watch::Fence), (seed, Watch::Timers)]) {
        let random = &mut Rng::with_seed(seed);
        let wrong = |kind, columns: &[usize]| Verdict::Persistent(vec![(kind, columns.to_vec())]);
        let cases = [
            (Shape::Counter, None, Verdict::InFlight),
            (Shape::CounterAndFlag, None, Verdict::InFlight),
            (Shape::Counter, Some(Loss::Row), wrong(Kind::Missing, &[])),
            (Shape::CounterAndFlag, Some(Loss::WrongColumn), wrong(Kind::Changed, &[3])),
            (Shape::Counter, Some(Loss::Skew(-1000)), wrong(Kind::Changed, &[1])),
        ];
        let lives = cases.iter().map(|&(shape, loss, _)| hot(random, shape, loss)).collect();
        let world = World::new(setting(random, watch, lives), seed);
        for (id, verdict) in verdicts(&world) {
            let (setting, expected) = (&world.setting, &cases[id as usize].2);
            // Without a fence or the column's versions, one that lags may be listed beside the one that is wrong.
            let is_loose = id == 3 && watch == Watch::Timers && setting.log.unwrap().untold.is_some();
            let is_right = verdict == *expected || is_loose && verdict == wrong(Kind::Changed, &[2, 3]);
            assert!(is_right, "seed {seed}: row {id} is {verdict:?}\n{setting:?}");
        }
    }
}

#[test]
fn a_hot_counter_that_is_one_short_is_found_behind_a_fence() {
    let mut found = 0;
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let lives = vec![hot(random, Shape::Counter, Some(Loss::Skew(-1)))];
        let setting = Setting { lag: millis(random, &[4, 20]), ..setting(random, Watch::Fence, lives) };
        let verdict = verdicts(&World::new(setting, seed)).remove(&0);
        found += u64::from(verdict == Some(Verdict::Persistent(vec![(Kind::Changed, vec![1])])));
    }
    // Each round catches it only by chance. A watch suspects it again at its next write.
    assert!(found >= SEEDS * 9 / 10, "found in {found} of {SEEDS} first attempts");
}

#[test]
fn no_row_that_flips_is_persistent_behind_a_fence() {
    for seed in 0..SEEDS {
        let (random, keyless) = (&mut Rng::with_seed(seed), seed % 2 == 0);
        let life = |_| {
            let shape =
                if keyless { Shape::Copies(1) } else { [Shape::Flag, Shape::Blinking][random.usize(..2)] };
            Life { period: millis(random, &[4, 20, 200]), ..hot(random, shape, None) }
        };
        let lives = (0..20).map(life).collect();
        let mut setting = Setting { keyless, ..setting(random, Watch::Fence, lives) };
        setting.live.retry_max = 1;
        let verdicts = verdicts(&World::new(setting, seed));
        assert!(!verdicts.is_empty());
        assert!(
            !verdicts.values().any(|it| matches!(it, Verdict::Persistent(_))),
            "seed {seed}: {verdicts:?}"
        );
    }
}

#[test]
fn a_row_that_the_log_shows_unwritten_is_judged_in_its_first_recheck() {
    let random = &mut Rng::with_seed(0);
    let mut setting = setting(random, Watch::Fence, vec![Life::LOST]);
    (setting.live, setting.lag) = (Live::default(), Duration::from_millis(10));
    let world = World::new(setting, 0);
    assert_eq!(verdicts(&world)[&0], Verdict::Persistent(vec![(Kind::Missing, vec![])]));
    assert!(world.clock.elapsed() < SCAN + Live::default().retry_delay + Duration::from_millis(500));
}
