//! However the work is done, and whatever the servers are like, the answer is that of a naive diff.

use fastrand::Rng;
use rowproof_model::{
    Difference, ErrorKind, Kind, Method, Mode, RunResult, Side, Sides, TableResult, Time, Type, Value,
    Verdict,
};

use super::World;
use super::memory::{Habits, Stored};
use super::pairings::Storing;
use super::scenario::{Key, Scenario};
use crate::{Request, Strategy};

const SEEDS: u64 = 800;

/// `ROWPROOF_SEEDS=17..18` replays one seed, and a longer range searches further.
pub fn seeds() -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("ROWPROOF_SEEDS") else { return 0..SEEDS };
    let (from, to) = range.split_once("..").unwrap();
    from.parse().unwrap()..to.parse().unwrap()
}

pub fn any_strategy(random: &mut Rng) -> Strategy {
    Strategy {
        mode: random
            .choice([Mode::Rows, Mode::Rows, Mode::Rows, Mode::Checksum, Mode::Keys, Mode::Count])
            .unwrap(),
        method: *random.choice(Method::ALL).unwrap(),
        partitions: random.choice([None, None, Some(1), Some(2), Some(5), Some(1000)]).unwrap(),
        threads: random.usize(1..=3),
        memory: random.choice([0, 8000, 256_000_000, 256_000_000]).unwrap(),
        local_sort: random.u8(..6) == 0,
        max_rows_per_second: (random.u8(..8) == 0).then_some(20),
        batch_rows: random.choice([1, 2, usize::MAX]).unwrap(),
        ..Strategy::default()
    }
}

pub fn any_habits(random: &mut Rng) -> Habits {
    Habits {
        seed: random.u64(..),
        bytes_per_second: random.bool().then_some(1_000_000),
        rows_in_time: (random.u8(..4) == 0).then(|| random.usize(1..40)),
        failures: Vec::from_iter(random.bool().then(|| (random.usize(..6), ErrorKind::Cancelled))),
        misplaces: None,
    }
}

/// Statistics may be absent or wildly stale, and an engine may lack pages or hashes.
pub fn with_any_catalog(mut stored: Stored, random: &mut Rng) -> Stored {
    let table = &mut stored.table;
    table.rows = random.choice([table.rows, table.rows, None, Some(0), Some(70_000), Some(300_000)]).unwrap();
    table.storage = table.storage.take().filter(|_| random.bool());
    table.indexes.iter_mut().for_each(|index| index.sequential = random.u8(..8) > 0);
    if random.u8(..12) == 0 {
        table.columns.iter_mut().for_each(|column| column.digest_forms = [].into());
    }
    stored
}

#[track_caller]
pub fn assert_right(scenario: &Scenario, world: &World, strategy: Strategy, label: &str) -> TableResult {
    assert_right_by(scenario, |request| world.compare(request), strategy, label)
}

#[track_caller]
pub fn assert_right_by(
    scenario: &Scenario,
    compare: impl FnOnce(&Request) -> (RunResult, Vec<Difference>),
    strategy: Strategy,
    label: &str,
) -> TableResult {
    let (mode, expected) = (strategy.mode, scenario.naive_diff(strategy.mode));
    let label = format!(
        "{label}: {:?} of {} in {:?}\n{strategy:?}",
        scenario.key, scenario.key_len, scenario.columns
    );
    let (mut run, differences) =
        compare(&Request { scope: scenario.scope(), strategy, ..Request::default() });
    assert_eq!(Vec::from_iter(run.all_errors()), Vec::<&rowproof_model::Error>::new(), "{label}");
    let rows = Sides::from_fn(|side| Some(scenario.compared(side).count() as u64));
    let differs = if mode == Mode::Count { rows.source != rows.target } else { !expected.is_empty() };
    let listed = if matches!(mode, Mode::Rows | Mode::Keys) { expected } else { Vec::new() };
    assert_eq!(scenario.findings(&differences), listed, "{label}");
    assert_eq!(run.verdict, if differs { Verdict::Different } else { Verdict::Identical }, "{label}");
    let table = run.tables.remove(0);
    assert_eq!(table.rows, rows, "{label}");
    for &kind in Kind::ALL {
        assert_eq!(
            table.found[kind],
            listed.iter().filter(|finding| finding.0 == kind).count() as u64,
            "{label}"
        );
    }
    table
}

#[test]
fn every_way_of_working_gives_the_naive_answer() {
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let scenario = Scenario::random(random);
        let tables = Sides::from_fn(|side| with_any_catalog(scenario.stored(side), random));
        let world = World::new(tables, Sides::from_fn(|_| any_habits(random)));
        assert_right(&scenario, &world, any_strategy(random), &format!("seed {seed}"));
    }
}

#[test]
fn a_connection_lost_in_any_query_fails_the_run_and_invents_nothing() {
    let mut failures = 0;
    for seed in seeds().step_by(4) {
        let random = &mut Rng::with_seed(seed);
        let (scenario, side) = (Scenario::random(random), random.choice(Side::BOTH).unwrap());
        let mut habits = Sides::from_fn(|_| Habits { seed, ..Habits::default() });
        habits[side].failures.push((random.usize(..3), ErrorKind::Disconnected));
        let world = World::new(Sides::from_fn(|side| scenario.stored(side)), habits);
        let request =
            Request { scope: scenario.scope(), strategy: any_strategy(random), ..Request::default() };
        let (run, differences) = world.compare(&request);
        let real = scenario.naive_diff(request.strategy.mode);
        assert!(scenario.findings(&differences).iter().all(|finding| real.contains(finding)), "seed {seed}");
        if world.databases[side].state().counts.failed_queries > 0 {
            // The reads that explain missing and extra rows come after the comparison, which must then be whole.
            let has_explained =
                |table: &TableResult| table.explanations.iter().any(|it| it.kind != Kind::Changed);
            if run.verdict == Verdict::Different && run.tables.iter().any(has_explained) {
                let rows = Sides::from_fn(|side| Some(scenario.compared(side).count() as u64));
                assert_eq!(
                    (scenario.findings(&differences), run.tables[0].rows),
                    (real, rows),
                    "seed {seed}"
                );
                continue;
            }
            failures += 1;
            assert_eq!(run.verdict, Verdict::Failed, "seed {seed}");
            assert_eq!(
                Vec::from_iter(run.all_errors().map(|error| error.side())),
                [Some(side)],
                "seed {seed}"
            );
        }
    }
    assert!(failures > 0);
}

fn on_slow_link(scenario: &Scenario) -> World {
    let stored = |side| {
        let mut stored = scenario.stored(side);
        stored.table.rows = Some(66_000);
        stored
    };
    World::new(
        Sides::from_fn(stored),
        Sides::from_fn(|_| Habits { bytes_per_second: Some(1_000_000), ..Habits::default() }),
    )
}

#[test]
fn on_a_slow_link_digests_narrow_down_to_the_rows_that_differ() {
    for key in [Storing::Integer, Storing::Uuid] {
        let mut scenario = Scenario::plain(-5000..5000);
        scenario.columns[0] = Sides { source: key, target: key };
        // On both sides of zero, and at the edges of strides.
        for at in [0, 4872, 4873, 4999, 5000, 5127, 5128, 9999] {
            scenario.rows.target[at][1] = None;
        }
        scenario.rows.source.remove(5256);
        scenario.rows.target.push(vec![Some(-5001), None]);
        let world = on_slow_link(&scenario);
        assert_eq!(assert_right(&scenario, &world, Strategy::default(), "").method, Method::Digest);
        let counts = world.databases.target.state().counts;
        assert!(counts.digest_queries >= 2 && counts.rows_sent < 700, "{key:?}: {counts:?}");
    }
}

#[test]
fn digests_give_way_to_streaming_when_most_blocks_differ() {
    let mut scenario = Scenario::plain(0..4500);
    scenario.rows.target.iter_mut().step_by(5).for_each(|row| row[1] = None);
    let table = assert_right(&scenario, &on_slow_link(&scenario), Strategy::default(), "");
    assert_eq!(table.method, Method::Stream);
    assert!(table.notes.iter().any(|note| note.contains("streamed")), "{:?}", table.notes);
}

#[test]
fn a_key_with_more_copies_than_are_matched_at_once_pairs_off_exactly() {
    for pair in [
        [Storing::Integer; 2],
        [Storing::Timestamp, Storing::WholeSeconds],
        [Storing::Double, Storing::Single],
    ] {
        let random = &mut Rng::with_seed(1);
        let mut scenario = Scenario { key: Key::Repeating, ..Scenario::plain(0..0) };
        scenario.columns[1] = Sides { source: pair[0], target: pair[1] };
        scenario.rows = Sides::from_fn(|_| (0..600).map(|_| vec![Some(1), Some(random.i64(0..2))]).collect());
        let world = World::new(Sides::from_fn(|side| scenario.stored(side)), Sides::default());
        assert_right(&scenario, &world, Strategy::default(), "");
    }
}

#[test]
fn copies_of_a_key_pair_off_when_some_of_their_times_were_rounded_up() {
    let scenario = Scenario { key: Key::Repeating, ..Scenario::plain(0..0) };
    let stored = |side: Side| {
        let (digits, tenths) = if side == Side::Source { (6, [16, 14]) } else { (0, [20, 10]) };
        let mut stored = scenario.stored(side);
        stored.table.columns[1].kind = Type::Time { digits };
        let row =
            |tenths: i64| [Value::integer(1), Value::Time(Time(tenths * 100_000_000))].into_iter().collect();
        stored.rows = tenths.into_iter().cycle().take(600).map(row).collect();
        stored
    };
    let mut request = Request { scope: scenario.scope(), ..Request::default() };
    request.scope.allow_rounding = vec!["*".to_owned()];
    let (run, differences) = World::new(Sides::from_fn(stored), Sides::default()).compare(&request);
    assert_eq!((run.verdict, differences.len()), (Verdict::Identical, 0));
}
