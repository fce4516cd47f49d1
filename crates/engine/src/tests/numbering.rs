//! Row numbers and neighbours, when queries are cancelled and when rows move after the comparison.

use fastrand::Rng;
use rowproof_model::{Difference, Kind, Mode, Numbered, Persistence, Side, Sides};

use super::World;
use super::differential::{any_habits, any_strategy, seeds, with_any_catalog};
use super::scenario::Scenario;
use crate::numbering::DifferenceSorter;
use crate::{Request, Strategy};

/// Also returns the number of keys that have lost a row.
pub fn place(world: &World, request: &Request, differences: &[Difference]) -> (Vec<Numbered>, u64) {
    let Some(first) = differences.first() else { return Default::default() };
    let (context, mut sorter, mut all) = (world.context(), DifferenceSorter::new(request), Vec::new());
    differences.iter().for_each(|difference| sorter.push(difference).unwrap());
    let gone = sorter.finish(&context).unwrap().table(&first.subject, |numbered| {
        all.push(numbered);
        Ok(())
    });
    (all, gone.unwrap())
}

pub fn numbers(all: &[Numbered]) -> Vec<(Kind, Sides<Option<u64>>, Option<u64>)> {
    let next = |numbered: &Numbered| numbered.neighbour.as_ref().map(|neighbour| neighbour.number);
    all.iter().map(|numbered| (numbered.difference.kind, numbered.numbers, next(numbered))).collect()
}

#[test]
fn every_way_of_reading_gives_the_numbers_of_one_plain_sort() {
    for seed in seeds().step_by(3) {
        let random = &mut Rng::with_seed(seed);
        let scenario = Scenario::random(random);
        let numbered = |world: World, strategy: Strategy| {
            let request = Request { scope: scenario.scope(), strategy, ..Request::default() };
            let (all, gone) = place(&world, &request, &world.compare(&request).1);
            (numbers(&all), gone)
        };
        let calm = World::new(Sides::from_fn(|side| scenario.stored(side)), Sides::default());
        let (wanted, _) = numbered(calm, Strategy { local_sort: true, ..Strategy::default() });
        let tables = Sides::from_fn(|side| with_any_catalog(scenario.stored(side), random));
        let world = World::new(tables, Sides::from_fn(|_| any_habits(random)));
        let strategy = Strategy { mode: Mode::Rows, ..any_strategy(random) };
        assert_eq!(numbered(world, strategy), (wanted, 0), "seed {seed}");
    }
}

#[test]
fn a_row_that_has_gone_keeps_its_place_and_shows_which_side_moved() {
    let stored = |keys: &[i64], side| Scenario::plain(keys.iter().copied()).stored(side);
    let tables = Sides { source: stored(&[1, 2, 4], Side::Source), target: stored(&[1, 3, 4], Side::Target) };
    let (world, request) = (World::new(tables, Sides::default()), Request::default());
    let mut differences = world.compare(&request).1;
    differences.iter_mut().for_each(|difference| difference.persistence = Persistence::Unsettled);
    world.databases.source.state().tables[0] = stored(&[1, 3, 4], Side::Source);
    let (all, gone) = place(&world, &request, &differences);
    let wanted = [
        (Kind::Missing, Sides { source: Some(2), target: None }, Some(2)),
        (Kind::Extra, Sides { source: None, target: Some(2) }, Some(3)),
    ];
    assert_eq!((numbers(&all), gone), (wanted.to_vec(), 1));
    assert!(all.iter().all(|numbered| numbered.moved == Sides { source: true, target: false }));
}
