//! However a plan is divided, and whatever has changed since, its shards add up to the naive diff.

use std::time::Duration;

use fastrand::Rng;
use rowproof_model::{Difference, RunResult, Sides};

use super::differential::{any_habits, any_strategy, assert_right_by, seeds, with_any_catalog};
use super::scenario::{Key, Scenario};
use super::{Collected, World};
use crate::plan::Plan;
use crate::shard::{MergedShards, ShardLoad, ShardPlan, divide};
use crate::{Request, Strategy};

pub fn freeze(world: &World, request: &Request, count: usize) -> (ShardPlan, Vec<ShardLoad>) {
    let context = world.context();
    let (division, loads) =
        divide(&context, request, &Plan::make(&context, request).unwrap(), count).unwrap();
    (ShardPlan::from_bytes(&division.to_bytes().unwrap()).unwrap(), loads)
}

/// Each shard meets a world of its own.
pub fn merged(
    division: &ShardPlan,
    request: &Request,
    mut world: impl FnMut() -> World,
) -> (RunResult, Vec<Difference>) {
    let run = |shard| {
        let mut collected = Collected::default();
        (division.compare(shard, &world().context(), request, &mut collected).unwrap().0, collected.0)
    };
    let (accounts, mut differences): (Vec<_>, Vec<_>) = (0..division.count()).map(run).unzip();
    let mut sum = MergedShards::of(&accounts, &request.strategy).unwrap();
    for (shard, differences) in differences.iter_mut().enumerate() {
        differences.iter_mut().for_each(|one| sum.adopt(shard, one.subject.number, one).unwrap());
    }
    sum.tables();
    (sum.into_result(String::new(), Duration::ZERO, String::new()), differences.concat())
}

fn any_world(scenario: &Scenario, random: &mut Rng) -> World {
    let tables = Sides::from_fn(|side| with_any_catalog(scenario.stored(side), random));
    World::new(tables, Sides::from_fn(|_| any_habits(random)))
}

/// Without the rows at either end, and some between, which come after the plan is made.
fn earlier(scenario: &Scenario, random: &mut Rng) -> Scenario {
    let rows = scenario.rows.clone().map(|mut rows| {
        rows.sort();
        let end = random.usize(..=rows.len() / 4);
        rows[end..rows.len() - end].iter().filter(|_| random.u8(..8) > 0).cloned().collect()
    });
    Scenario { rows, ..scenario.clone() }
}

fn ranges(loads: &[ShardLoad]) -> usize {
    loads.iter().flat_map(|load| &load.tables).filter(|(_, how)| *how == Some("a range")).count()
}

#[test]
fn shards_add_up_to_the_naive_answer() {
    let (mut by_range, mut otherwise) = (0, 0);
    for seed in seeds().step_by(3) {
        let random = &mut Rng::with_seed(seed);
        let (scenario, strategy) = (Scenario::random(random), any_strategy(random));
        let count = random.choice([1, 2, 3, 5, 12]).unwrap();
        let compare = |request: &Request| {
            let (division, loads) = freeze(&any_world(&earlier(&scenario, random), random), request, count);
            *(if ranges(&loads) > 1 { &mut by_range } else { &mut otherwise }) += 1;
            merged(&division, request, || any_world(&scenario, random))
        };
        assert_right_by(&scenario, compare, strategy, &format!("seed {seed}, {count} shards"));
    }
    assert!(seeds().count() < 100 || (by_range > 0 && otherwise > 0));
}

#[test]
fn an_index_that_jumps_about_is_cut_into_ranges_for_many_shards() {
    let mut cut = 0;
    for seed in seeds() {
        let random = &mut Rng::with_seed(seed);
        let scenario = Scenario::random(random);
        if scenario.key == Key::None || scenario.key == Key::Nullable || scenario.rows.source.len() < 20 {
            continue;
        }
        let stored = |side| {
            let mut stored = scenario.stored(side);
            stored.table.indexes.iter_mut().for_each(|index| index.sequential = false);
            stored
        };
        let strategy = Strategy { local_sort: false, ..any_strategy(random) };
        let compare = |request: &Request| {
            let world = World::new(Sides::from_fn(stored), Sides::default());
            let (division, loads) = freeze(&world, request, random.usize(9..14));
            cut += usize::from(ranges(&loads) > 8);
            merged(&division, request, || {
                World::new(Sides::from_fn(stored), Sides::from_fn(|_| any_habits(random)))
            })
        };
        assert_right_by(&scenario, compare, strategy, &format!("seed {seed}"));
    }
    assert!(seeds().count() < 100 || cut > 0);
}

#[test]
fn stale_statistics_leave_the_ranges_even() {
    let scenario = Scenario::plain(0..400);
    let stored = |side| {
        let mut stored = scenario.stored(side);
        stored.table.rows = Some(300_000);
        stored
    };
    let (world, request) = (World::new(Sides::from_fn(stored), Sides::default()), Request::default());
    let (division, _) = freeze(&world, &request, 4);
    for shard in 0..4 {
        let (_, tables) =
            division.compare(shard, &world.context(), &request, &mut Collected::default()).unwrap();
        assert_eq!(tables[0].rows.source, Some(100));
    }
}
