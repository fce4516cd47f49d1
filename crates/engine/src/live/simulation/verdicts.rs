//! Random workloads and faults, with each verdict judged against what really happened.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use rowproof_model::{Kind, Sides};

use super::life::{Life, Loss, Shape};
use super::world::{Setting, Watch, World};
use super::{Outcome, Verdict, simulate};
use crate::Live;

/// For each kind of evidence.
const SEEDS: u64 = 500;

/// Old faults are planted, and replicated, well before it.
pub const SCAN: Duration = Duration::from_secs(10);
pub const FOR_EVER: u32 = u32::MAX;

pub fn millis(random: &mut Rng, choices: &[u64]) -> Duration {
    let most = choices[random.usize(..choices.len())] * 1000;
    Duration::from_micros(random.u64(most / 2..=most))
}

/// Written around the time of the scan.
fn recent(random: &mut Rng, shape: Shape, writes: u32) -> Life {
    let period = millis(random, &[1, 10, 100, 400]);
    let start = SCAN - millis(random, &[1, 30, 200]);
    Life { shape, loss: None, start, period, writes, seed: random.u64(..) }
}

fn healthy(random: &mut Rng, keyless: bool) -> Life {
    use Shape::*;
    let shapes = [Counter, Flag, CounterAndFlag, Blinking, Inserted, Passing, Deleted];
    let shape = if keyless { Copies(random.usize(..3)) } else { random.choice(shapes).unwrap() };
    let writes = random.choice([1, 2, 3, 6, FOR_EVER, FOR_EVER]).unwrap();
    recent(random, shape, writes)
}

fn faulty(random: &mut Rng, keyless: bool) -> Life {
    let old = |shape, loss| Life { shape, loss: Some(loss), writes: 1, ..Life::LOST };
    let mut new = |shape, writes, loss| Life { loss: Some(loss), ..recent(random, shape, writes) };
    let choices = match keyless {
        true => (0..3)
            .flat_map(|others| {
                [Loss::OneCopy, Loss::SurplusCopy].map(|loss| old(Shape::Copies(others), loss))
            })
            .collect(),
        false => vec![
            old(Shape::Inserted, Loss::LastWrite),
            old(Shape::Deleted, Loss::LastWrite),
            old(Shape::Counter, Loss::LastWrite),
            new(Shape::Counter, FOR_EVER, Loss::Row),
            new(Shape::Counter, FOR_EVER, Loss::WrongColumn),
            new(Shape::CounterAndFlag, FOR_EVER, Loss::WrongColumn),
            new(Shape::Passing, 2, Loss::LastWrite),
            new(Shape::Passing, 4, Loss::LastWrite),
        ],
    };
    random.choice(choices).unwrap()
}

fn setting(random: &mut Rng, watch: Watch) -> Setting {
    let keyless = random.u8(..4) == 0;
    let life = |id| (id, if id < 5 { healthy(random, keyless) } else { faulty(random, keyless) });
    let lives = (0..7).map(life).collect();
    let stalls_at = SCAN - Duration::from_millis(300) + millis(random, &[1, 300, 1000]);
    Setting {
        lives,
        keyless,
        versions: random.bool(),
        watch,
        lag: millis(random, &[0, 4, 40, 150, 400, 1200]),
        stall: stalls_at..stalls_at + millis(random, &[0, 0, 0, 100, 600, 1_000_000]),
        longest_call: millis(random, &[1, 4, 20]),
        live: Live {
            retry_delay: Duration::from_millis(200),
            retry_max: random.choice([1, 2, 3, 3, 3, 5]).unwrap(),
            fence_wait: Duration::from_millis(500),
            fence_query: None,
        },
        ..Setting::default()
    }
}

/// Whether each recheck waits for the rows themselves.
fn is_fenced(setting: &Setting) -> bool {
    matches!(setting.watch, Watch::Fence | Watch::Heartbeat)
}

/// What the outcome is an instance of, or why it is wrong.
type Judgement = Result<&'static str, &'static str>;

fn judge_healthy(setting: &Setting, life: &Life, verdict: &Verdict) -> Judgement {
    let Live { retry_delay, retry_max, .. } = setting.live;
    let outlasts_rechecks = setting.worst_lag() >= retry_delay * (retry_max - 1).max(1);
    let is_prompt = setting.worst_lag() < retry_delay / 2;
    match verdict {
        Verdict::InFlight => Ok("in flight"),
        Verdict::Unsettled if is_prompt && life.writes == 1 && life.time_of(0) < SCAN => {
            Err("a row that caught up is unsettled")
        }
        Verdict::Unsettled => Ok("healthy, and unsettled"),
        Verdict::Persistent(_) if is_fenced(setting) => Err("a healthy row is persistent behind a fence"),
        Verdict::Persistent(_) if outlasts_rechecks => Ok("lag taken for loss"),
        Verdict::Persistent(findings) if life.flips() && !versions_show_flips(setting, life, findings) => {
            Ok("flips taken for loss")
        }
        Verdict::Persistent(_) => Err("a healthy row is persistent, although the lag was short"),
    }
}

/// An absent row has no version, and a counter explains any new one.
fn versions_show_flips(setting: &Setting, life: &Life, findings: &[(Kind, Vec<usize>)]) -> bool {
    let is_present = findings.iter().all(|(kind, _)| *kind != Kind::Extra);
    setting.versions && setting.live.retry_max > 1 && is_present && life.shape != Shape::CounterAndFlag
}

/// A fault that was there before the scan, and stays.
fn judge_planted(setting: &Setting, life: &Life, verdict: Option<&Verdict>) -> Judgement {
    let expected = match (life.shape, life.loss.unwrap()) {
        (_, Loss::WrongColumn) => (Kind::Changed, vec![3]),
        (Shape::Counter, Loss::LastWrite) => (Kind::Changed, vec![1]),
        (Shape::Deleted, _) | (_, Loss::SurplusCopy) => (Kind::Extra, vec![]),
        _ => (Kind::Missing, vec![]),
    };
    let may_be_late = is_fenced(setting) && setting.worst_lag() > setting.live.fence_wait * 4 / 5;
    let names_it = |(kind, columns): &(Kind, Vec<usize>)| {
        // Without a fence, a column that lags may be listed beside the one that is wrong.
        *kind == expected.0
            && (*columns == expected.1 || !is_fenced(setting) && columns.ends_with(&expected.1))
    };
    match verdict {
        Some(Verdict::Persistent(findings)) if findings.len() == 1 && names_it(&findings[0]) => Ok("found"),
        Some(Verdict::Unsettled) if may_be_late => Ok("faulty, and unsettled"),
        _ => Err("a planted fault was not reported as it is"),
    }
}

/// The insert may be in flight during the scan, and the delete may come at any time.
fn judge_lost_delete(setting: &Setting, life: &Life, outcome: &Outcome) -> Judgement {
    let is_deleted = life.time_of(life.writes - 1) < outcome.judged;
    let is_inserted = is_fenced(setting) || life.time_of(0) <= setting.applied(outcome.judged);
    match &outcome.verdict {
        Verdict::InFlight
            if is_deleted && is_inserted && setting.worst_lag() < setting.live.fence_wait * 4 / 5 =>
        {
            Err("a lost delete is in flight")
        }
        Verdict::Persistent(findings) if findings[0].0 == Kind::Extra => Ok("lost delete found"),
        Verdict::Persistent(_) => judge_healthy(setting, life, &outcome.verdict),
        _ => Ok("lost too late to be found"),
    }
}

fn judge(setting: &Setting, life: &Life, outcome: Option<&Outcome>) -> Judgement {
    let is_paused = setting.stall.start < SCAN && setting.worst_lag() > SCAN;
    match (life.loss, outcome) {
        (_, Some(Outcome { verdict: Verdict::Persistent(_), .. })) if is_paused && is_fenced(setting) => {
            Err("a row is persistent while replication is paused")
        }
        (Some(_), _) if life.shape != Shape::Passing => {
            judge_planted(setting, life, outcome.map(|outcome| &outcome.verdict))
        }
        (Some(_), Some(outcome)) => judge_lost_delete(setting, life, outcome),
        (None, Some(outcome)) => judge_healthy(setting, life, &outcome.verdict),
        (_, None) => Ok("cleared by the scan"),
    }
}

/// Many rows that are written about as often as they are rechecked, where unlucky timing is most likely.
fn crowd(random: &mut Rng, watch: Watch, keyless: bool) -> Setting {
    let (flipping, lost) = ((FOR_EVER, None), Some(Loss::LastWrite));
    let kinds = match keyless {
        true => vec![(Shape::Copies(1), flipping)],
        false => vec![(Shape::Flag, flipping), (Shape::Blinking, flipping), (Shape::Passing, (3, lost))],
    };
    let life = |id| {
        let (shape, (writes, loss)) = kinds[random.usize(..kinds.len())];
        let period = millis(random, if keyless { &[2, 20] } else { &[150, 300] });
        (id, Life { shape, loss, start: SCAN - period, period, writes, seed: random.u64(..) })
    };
    Setting {
        lives: (0..600).map(life).collect(),
        keyless,
        versions: true,
        watch,
        lag: Duration::from_millis(if keyless { 10 } else { 120 }),
        longest_call: Duration::from_millis(10),
        live: Live { retry_delay: Duration::from_millis(200), retry_max: 2, ..Live::default() },
        ..Setting::default()
    }
}

fn check(watch: Watch) {
    let mut counts = BTreeMap::<&str, u64>::new();
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed * 4 + watch as u64);
        let setting = match seed {
            0 | 1 => crowd(&mut random, watch, seed == 0),
            _ => setting(&mut random, watch),
        };
        let world = World::new(setting, seed);
        let lives = &world.setting.lives;
        let visit = |&id| (id, Sides::from_fn(|_| SCAN + millis(&mut random, &[0, 10, 40])));
        let outcomes = simulate(&world, lives.keys().map(visit).collect());
        for (id, life) in lives {
            let label = judge(&world.setting, life, outcomes.get(id)).unwrap_or_else(|wrong| {
                let setting = Setting { lives: BTreeMap::new(), ..world.setting.clone() };
                panic!("seed {seed}: {wrong}\n{:?}\n{life:?}\n{setting:?}", outcomes.get(id))
            });
            *counts.entry(label).or_default() += 1;
        }
    }
    println!("{watch:?}: {counts:?}");
    let count = |label| counts.get(label).copied().unwrap_or(0);
    assert!(count("in flight") > SEEDS && count("found") > SEEDS / 2, "too little happened");
    assert!(count("lost delete found") > SEEDS / 50 && count("healthy, and unsettled") > 0);
    assert!(count("flips taken for loss") < count("in flight") / 20, "too many false alarms");
}

#[test]
fn a_busy_counter_whose_copy_is_always_out_is_never_in_flight() {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        // Without a fence, a copy that is over and lags may hold the source's value for as long as it rests.
        let (watch, by) =
            random.choice([(Watch::Fence, -1), (Watch::Fence, 1), (Watch::Timers, -2)]).unwrap();
        let life = Life { loss: Some(Loss::Skew(by)), ..recent(&mut random, Shape::Counter, FOR_EVER) };
        let (lives, stall) = (BTreeMap::from([(0, life)]), Duration::ZERO..Duration::ZERO);
        let lag = millis(&mut random, &[0, 4, 40]);
        let world =
            World::new(Setting { lives, keyless: false, stall, lag, ..setting(&mut random, watch) }, seed);
        let outcomes = simulate(&world, vec![(0, Sides::from_fn(|_| SCAN))]);
        assert!(
            outcomes.values().all(|it| it.verdict != Verdict::InFlight),
            "seed {seed}: {:?}",
            world.setting
        );
    }
}

#[test]
fn no_verdict_is_wrong_behind_a_fence() {
    check(Watch::Fence);
}

#[test]
fn no_verdict_is_wrong_behind_a_heartbeat() {
    check(Watch::Heartbeat);
}

#[test]
fn a_heartbeat_that_overtakes_rows_is_no_worse_than_timers() {
    check(Watch::OvertakingHeartbeat);
}

#[test]
fn no_verdict_is_wrong_on_timers_alone() {
    check(Watch::Timers);
}
