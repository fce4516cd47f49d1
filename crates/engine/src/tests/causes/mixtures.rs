//! Causes are planted in noise, two to a column, and are counted exactly however the work is done.

use fastrand::Rng;
use rowproof_model::{Method, Mode, Verdict};
use unicode_normalization::UnicodeNormalization;

use super::*;
use crate::tests::differential::{any_strategy, seeds};
use crate::tests::memory::Habits;
use crate::tests::resume::Mortal;
use crate::tests::scenario::Scenario;
use crate::tests::shards::{freeze, merged};
use crate::{Live, Strategy};

type Damage = fn(&mut Rng) -> Pair;
type Planted = (Reason, Damage);

fn text(random: &mut Rng) -> String {
    let mut word =
        |length| (0..random.usize(length..length + 20)).map(|_| random.lowercase()).collect::<String>();
    format!("{} é {}", word(5), word(40))
}

fn texts(random: &mut Rng, change: fn(&str) -> String) -> Pair {
    let text = text(random);
    pair(&text, change(&text))
}

fn numbers(random: &mut Rng, change: fn(i64) -> String) -> Pair {
    let units = random.i64(10_000..1 << 30) * 10 + random.i64(1..10);
    pair(format!("{units}e-5"), change(units))
}

fn times(random: &mut Rng, change: fn(i64) -> String) -> Pair {
    let at = NEW_YEAR + random.i64(0..366 * DAY);
    pair(time(at), change(at))
}

/// For each column: its noise, and the causes that can be planted in it. No column's type gives a cause away.
const COLUMNS: [(Heading, Damage, &[Planted]); 3] = [
    (
        ("note", "text"),
        |random| pair(text(random), text(random)),
        &[
            (Reason::Truncated, |random| texts(random, |text| text.chars().take(30).collect())),
            (Reason::Mojibake, |random| texts(random, |text| text.bytes().map(char::from).collect())),
            (Reason::ReplacedCharacters, |random| texts(random, |text| text.replace('é', "?"))),
            (Reason::Whitespace, |random| texts(random, |text| format!("{text} "))),
            (Reason::Case, |random| texts(random, str::to_uppercase)),
            (Reason::Normalization, |random| texts(random, |text| text.nfd().collect())),
            (Reason::EmptyAsNull, |_| pair("", NULL)),
            (Reason::NullAsValue, |_| pair(NULL, "unknown")),
            (Reason::Constant, |random| texts(random, |_| "n/a".to_owned())),
        ],
    ),
    (
        ("total", "decimal"),
        |random| match random.bool() {
            true => numbers(random, |units| format!("{}e-5", units + 1000)),
            false => [(); 2].map(|()| numbers(random, |_| String::new())[0].clone()),
        },
        &[
            (Reason::Rounded, |random| numbers(random, |units| format!("{}e-2", (units + 500) / 1000))),
            (Reason::Scaled, |random| numbers(random, |units| format!("{units}e-3"))),
            (Reason::Overflow, |random| pair(random.i64(1 << 16..1 << 40), 32_767)),
            (Reason::NullAsValue, |_| pair(NULL, 0)),
            (Reason::Constant, |random| numbers(random, |_| "-1".to_owned())),
        ],
    ),
    (
        ("placed_at", "timestamp"),
        |random| [(); 2].map(|()| times(random, time)[0].clone()),
        &[
            (Reason::TimeShift, |random| times(random, |at| time(at + 9 * 3600))),
            (Reason::TimeZone, |random| times(random, |at| time(at + offset("America/Chicago", at)))),
            (Reason::Rounded, |random| {
                let [source, target] = times(random, time);
                pair(format!("{source}.{:06}", random.u32(1..1_000_000)), target)
            }),
            (Reason::Constant, |random| times(random, |_| "2001-02-03".to_owned())),
        ],
    ),
];

const ROWS: usize = 200;

/// The tables, and their columns' causes and counts in order.
fn plant(random: &mut Rng) -> (Sides<Stored>, Vec<(usize, Reason, u64)>) {
    plant_more(random, 1)
}

/// Like `plant`, with so many `times` the rows of each kind.
fn plant_more(random: &mut Rng, times: usize) -> (Sides<Stored>, Vec<(usize, Reason, u64)>) {
    let (mut rows, mut planted) = (vec![Vec::new(); ROWS * times], Vec::new());
    for (column, (_, noise, causes)) in (1..).zip(COLUMNS) {
        let chosen = random.choose_multiple(causes.iter().copied(), 2);
        let mut damages: Vec<_> = chosen.into_iter().map(|cause| (cause, random.u64(20..45))).collect();
        damages.push(((Reason::Unexplained, noise), random.choice([0, 1, 15, 100]).unwrap()));
        let mut pairs = Vec::new();
        for ((reason, damage), count) in damages.into_iter().filter(|(_, count)| *count > 0) {
            let count = count * times as u64;
            pairs.extend((0..count).map(|_| damage(random)));
            planted.push((column, reason, count));
        }
        pairs.resize_with(ROWS * times, || pair(NULL, NULL));
        random.shuffle(&mut pairs);
        rows.iter_mut().zip(pairs).for_each(|(row, pair)| row.push(pair));
    }
    planted.sort();
    (tables(&COLUMNS.map(|(heading, ..)| heading), &rows), planted)
}

#[test]
fn planted_causes_are_counted_exactly() {
    for seed in seeds().step_by(16) {
        let (tables, planted) = plant(&mut Rng::with_seed(seed));
        let explanations = checked(World::new(tables, Sides::default()).compare(&Request::default()));
        let mut found = counts(&explanations);
        found.sort();
        assert_eq!(found, planted, "seed {seed}");
    }
}

fn with(strategy: Strategy) -> Request {
    Request { strategy, ..Request::default() }
}

#[test]
fn threads_methods_rechecks_resuming_and_shards_give_the_same_explanations() {
    for seed in seeds().step_by(160) {
        let (tables, _) = plant(&mut Rng::with_seed(seed));
        let world = || World::new(tables.clone(), Sides::from_fn(|_| Habits { seed, ..Habits::default() }));
        let usual = Strategy { threads: 1, method: Method::Stream, ..Strategy::default() };
        let wanted = checked(world().compare(&with(usual.clone())));
        for strategy in [
            Strategy { threads: 3, partitions: Some(7), ..usual.clone() },
            Strategy { method: Method::Digest, ..usual.clone() },
            Strategy { live: Some(Live::default()), ..usual.clone() },
        ] {
            assert_eq!(checked(world().compare(&with(strategy))), wanted, "seed {seed}");
        }
        let (request, checkpoints) =
            (with(Strategy { partitions: Some(7), ..usual.clone() }), Mortal::default());
        assert_eq!(checkpoints.go_on(&world(), &request, 4).unwrap().0.verdict, Verdict::Failed);
        assert_eq!(
            checked(checkpoints.go_on(&world(), &request, usize::MAX).unwrap()),
            wanted,
            "seed {seed}"
        );
        for (shards, local_sort) in [(1, false), (12, false), (5, true)] {
            let request = with(Strategy { local_sort, ..usual.clone() });
            let (division, _) = freeze(&world(), &request, shards);
            assert_eq!(checked(merged(&division, &request, world)), wanted, "seed {seed}, {shards} shards");
        }
    }
}

#[test]
fn rows_that_several_threads_add_up_get_the_explanations_that_one_would_give() {
    for seed in 0..3 {
        let (tables, _) = plant_more(&mut Rng::with_seed(seed), 20);
        let [one, several] = [1, 4].map(|threads| {
            let request = with(Strategy { threads, partitions: Some(5), ..Strategy::default() });
            checked(World::new(tables.clone(), Sides::default()).compare(&request))
        });
        assert!(one.len() >= 6 && one == several, "seed {seed}");
    }
}

#[test]
fn only_the_reported_rows_are_explained() {
    let world = World::new(plant(&mut Rng::with_seed(1)).0, Sides::default());
    assert_ne!(
        checked(world.compare(&with(Strategy { max_differences: Some(30), ..Strategy::default() }))),
        []
    );
    for mode in [Mode::Checksum, Mode::Keys, Mode::Count] {
        assert_eq!(
            world.compare(&with(Strategy { mode, ..Strategy::default() })).0.tables[0].explanations,
            []
        );
    }
}

#[test]
fn a_rare_cause_is_found_among_more_noise_than_is_kept_in_memory() {
    let random = &mut Rng::with_seed(1);
    let row = |n| vec![if n % 200 == 0 { pair(n, -1) } else { pair(random.u32(..), random.u32(..)) }];
    let mut rows: Vec<_> = (0..14_000).map(row).collect();
    rows.push(vec![pair(1i64 << 40, i32::MAX)]);
    let wanted = [(1, Reason::Constant, 70), (1, Reason::Overflow, 1), (1, Reason::Unexplained, 13_930)];
    assert_eq!(counts(&explain(&[("v", "bigint")], &rows)), wanted);
}

#[test]
fn without_room_on_disk_the_counts_are_still_exact() {
    let row = |n| vec![if n % 3 == 0 { pair(n, n + 1_000_003) } else { pair(n, n * 1000) }];
    let world =
        World::new(tables(&[("v", "bigint")], &Vec::from_iter((1..=3000).map(row))), Sides::default());
    let found =
        checked(world.compare(&with(Strategy { temp_dir: "/no/such/folder".into(), ..Strategy::default() })));
    assert_eq!(counts(&found), [(1, Reason::Scaled, 2000), (1, Reason::Unexplained, 1000)]);
}

#[test]
fn a_column_s_causes_add_up_under_any_key_and_any_pair_of_types() {
    let mut explained = 0;
    for seed in seeds().step_by(4) {
        let random = &mut Rng::with_seed(seed);
        let scenario = Scenario::random(random);
        let world = World::new(Sides::from_fn(|side| scenario.stored(side)), Sides::default());
        let (run, differences) =
            world.compare(&Request { scope: scenario.scope(), ..with(any_strategy(random)) });
        for column in 0..scenario.columns.len() {
            let is_its = |one: &&Explanation| one.kind == Kind::Changed && one.column == Some(column);
            let rows: u64 = run.tables[0].explanations.iter().filter(is_its).map(|one| one.rows).sum();
            let changed = differences.iter().filter(|one| one.columns.contains(&column));
            assert_eq!(rows, changed.count() as u64, "seed {seed}");
            explained += rows;
        }
    }
    assert!(seeds().count() < 100 || explained > 0);
}

#[test]
fn a_row_that_keeps_changing_is_not_explained() {
    let at = |step: i64| tables(&[("v", "text")], &[vec![pair("paid", "paid ")], vec![pair(step, -step)]]);
    let world = World::new(at(1), Sides::default());
    for side in rowproof_model::Side::BOTH {
        let mut steps = 1..;
        world.databases[side].state().writer =
            Some(Box::new(move || at(steps.next().unwrap())[side].rows.clone()));
    }
    let (run, _) = world.compare(&with(Strategy { live: Some(Live::default()), ..Strategy::default() }));
    assert_eq!(
        (run.tables[0].unsettled, counts(&run.tables[0].explanations)),
        (1, vec![(1, Reason::Whitespace, 1)])
    );
}
