//! A run that is broken off anywhere and resumed, or that loses its connections, ends as an unbroken one does.

use std::collections::HashMap;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use rowproof_model::{
    Checkpoints, Difference, Error, ErrorKind, Method, Mode, Reporter, Result, RunResult, Side, Sides,
    Verdict,
};

use super::World;
use super::differential::{any_habits, any_strategy, assert_right, seeds, with_any_catalog};
use super::memory::Habits;
use super::scenario::Scenario;
use crate::{Clock, Live, Request, Resumption, Strategy};

/// Checkpoints whose process dies after some writes.
#[derive(Default)]
pub(super) struct Mortal(Mutex<Kept>);

#[derive(Default, serde::Deserialize)]
struct Kept {
    writes_left: usize,
    plan: Option<Vec<u8>>,
    ranges: Vec<Vec<u8>>,
    parts: HashMap<(i64, u32), Vec<u8>>,
    /// What the last sitting reported.
    #[serde(skip)]
    reported: Vec<Difference>,
}

impl Reporter for &Mortal {
    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.0.lock().reported.push(difference.clone());
        Ok(())
    }
}

impl Mortal {
    fn write<T>(&self, write: impl FnOnce(&mut Kept) -> T) -> Result<()> {
        let mut kept = self.0.lock();
        kept.writes_left = kept.writes_left.checked_sub(1).ok_or_else(|| Error::new("killed"))?;
        write(&mut kept);
        Ok(())
    }

    pub fn go_on(&self, world: &World, request: &Request, writes: usize) -> Result<Outcome, Vec<Error>> {
        self.0.lock().writes_left = writes;
        let context = world.context();
        let resumption = Resumption::check(&context, request, self, crate::start(&context, request))?;
        if let Err(error) = resumption.copy_differences() {
            return Ok((RunResult { errors: vec![error], ..RunResult::default() }, Vec::new()));
        }
        self.0.lock().reported.clear();
        let run = resumption.run(&mut { self });
        Ok((run, self.0.lock().reported.clone()))
    }
}

type Outcome = (RunResult, Vec<Difference>);

impl Checkpoints for Mortal {
    fn plan(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.0.lock().plan.clone())
    }

    fn save_plan(&self, plan: &[u8]) -> Result<()> {
        self.write(|kept| kept.plan = Some(plan.to_vec()))
    }

    fn stage(&self, range: i64, part: u32, findings: &[u8], _count: u64) -> Result<()> {
        self.write(|kept| kept.parts.insert((range, part), findings.to_vec()))
    }

    fn commit(&self, _table: usize, _range: i64, summary: &[u8]) -> Result<()> {
        self.write(|kept| kept.ranges.push(summary.to_vec()))
    }

    fn ranges(&self, _table: usize) -> Result<Vec<Vec<u8>>> {
        Ok(self.0.lock().ranges.clone())
    }

    fn findings(&self, range: i64, part: u32) -> Result<Option<Vec<u8>>> {
        Ok(self.0.lock().parts.get(&(range, part)).cloned())
    }

    fn reported(
        &self,
        _table: usize,
        first: &[u8],
        last: &[u8],
        take: &mut dyn FnMut(&Difference) -> Result<()>,
    ) -> Result<()> {
        let mut all = self.0.lock().reported.clone();
        all.sort_by(|one, other| one.order.cmp(&other.order));
        all.iter().filter(|one| (first..=last).contains(&one.order.as_slice())).try_for_each(take)
    }

    fn forget(&self, _table: usize) -> Result<()> {
        self.write(|kept| kept.ranges.clear())
    }
}

/// Half of the scenarios are read in ranges.
fn any_scenario(random: &mut Rng) -> Scenario {
    if random.bool() {
        return Scenario::random(random);
    }
    let mut scenario = Scenario::plain(0..random.i64(1..60));
    let rows = &mut scenario.rows[random.choice(Side::BOTH).unwrap()];
    rows.retain(|_| random.u8(..12) > 0);
    rows.iter_mut().filter(|_| random.u8(..8) == 0).for_each(|row| row[1] = None);
    scenario
}

#[test]
fn a_run_that_dies_at_any_write_and_is_resumed_ends_as_an_unbroken_one() {
    let mut deaths = 0;
    for seed in seeds().step_by(5) {
        let random = &mut Rng::with_seed(seed);
        let scenario = any_scenario(random);
        let tables = Sides::from_fn(|side| with_any_catalog(scenario.stored(side), random));
        let (habits, mut strategy) = (Sides::from_fn(|_| any_habits(random)), any_strategy(random));
        strategy.partitions = random.choice([None, Some(3), Some(6)]).unwrap();
        strategy.max_rows_per_second = None;
        strategy.live = (strategy.mode != Mode::Count && random.u8(..5) == 0).then(Live::default);
        if strategy.live.is_none() && strategy.mode != Mode::Checksum && random.u8(..5) == 0 {
            (strategy.max_differences, strategy.threads) = (Some(random.u64(1..5)), 1);
        }
        let request = Request { scope: scenario.scope(), strategy, ..Request::default() };
        let world = || World::new(tables.clone(), habits.clone());
        let gist = |(mut run, differences): Outcome| {
            let table = run.tables.remove(0);
            let counts = (table.rows, table.found, table.in_flight, table.unsettled);
            (run.verdict, counts, table.notes, scenario.findings(&differences))
        };
        let unbroken = gist(world().compare(&request));
        for writes in 0..12 {
            let checkpoints = Mortal::default();
            if checkpoints.go_on(&world(), &request, writes).unwrap().0.verdict != Verdict::Failed {
                break;
            }
            deaths += 1;
            checkpoints.go_on(&world(), &request, random.usize(..12)).unwrap();
            let resumed = checkpoints.go_on(&world(), &request, usize::MAX).unwrap();
            assert_eq!(gist(resumed), unbroken, "seed {seed}, after {writes} writes");
        }
    }
    assert!(deaths > 300, "{deaths}");
}

fn drifted() -> (Scenario, World, Request) {
    let mut scenario = Scenario::plain(0..100);
    scenario.rows.target.iter_mut().step_by(10).for_each(|row| row[1] = None);
    let world = World::new(Sides::from_fn(|side| scenario.stored(side)), Sides::default());
    let strategy =
        Strategy { partitions: Some(10), threads: 1, method: Method::Stream, ..Strategy::default() };
    (scenario, world, Request { strategy, ..Request::default() })
}

/// The plan, and then a summary for each.
const FOUR_RANGES: usize = 5;

#[test]
fn finished_ranges_are_not_read_again_unless_the_table_is_now_sorted_here() {
    for (local_sort, most_rows) in [(false, 62), (true, 102)] {
        let ((scenario, world, mut request), checkpoints) = (drifted(), Mortal::default());
        checkpoints.go_on(&world, &request, FOUR_RANGES).unwrap();
        world.databases.source.state().counts.rows_sent = 0;
        request.strategy.local_sort = local_sort;
        let (_, differences) = checkpoints.go_on(&world, &request, usize::MAX).unwrap();
        assert_eq!(scenario.findings(&differences), scenario.naive_diff(Mode::Rows));
        assert_eq!(world.databases.source.state().counts.rows_sent, most_rows);
    }
}

#[test]
fn differences_are_kept_once_and_a_range_that_has_lost_any_is_read_again() {
    type Loss = fn(&mut Vec<Difference>);
    let losses: [Loss; 3] =
        [|all| drop(all.remove(1)), |all| all.push(all[1].clone()), |all| all[1].checked.nanos += 1];
    for lose in losses {
        let ((scenario, world, request), checkpoints) = (drifted(), Mortal::default());
        checkpoints.go_on(&world, &request, FOUR_RANGES).unwrap();
        assert!(checkpoints.0.lock().parts.is_empty());
        lose(&mut checkpoints.0.lock().reported);
        let (run, differences) = checkpoints.go_on(&world, &request, usize::MAX).unwrap();
        assert_eq!(scenario.findings(&differences), scenario.naive_diff(Mode::Rows));
        assert!(run.notes.iter().any(|note| note.starts_with("resumed with 3 ranges")), "{:?}", run.notes);
    }
}

#[test]
fn version_1_checkpoints_stay_resumable() {
    let kept = postcard::from_bytes(include_bytes!("version-1.checkpoints")).unwrap();
    let (scenario, world, request) = drifted();
    let (_, differences) = Mortal(Mutex::new(kept)).go_on(&world, &request, usize::MAX).unwrap();
    assert_eq!(scenario.findings(&differences), scenario.naive_diff(Mode::Rows));
    assert!(world.databases.source.state().counts.rows_sent < 70);
}

#[test]
fn a_changed_plan_and_damaged_checkpoints_are_refused() {
    type Change = fn(&World, &mut Request, &mut Kept);
    let changes: [(&str, Change); 9] = [
        ("a newer rowproof", |_, _, kept| {
            kept.plan = Some([&[3][..], &xxhash_rust::xxh3::xxh3_64(&[3]).to_le_bytes()].concat())
        }),
        ("the target's columns", |world, _, _| {
            world.databases.target.state().tables[0].table.columns[1].declared = "tinyint".to_owned()
        }),
        ("the key", |_, request, _| request.scope.key = vec!["c1".to_owned()]),
        ("the rules", |_, request, _| {
            request.scope.tolerances = vec![(Some("c1".to_owned()), "1".to_owned())]
        }),
        ("the filters", |_, request, _| request.scope.filters.source = vec!["c1".to_owned()]),
        ("--mode", |_, request, _| request.strategy.mode = Mode::Count),
        ("damaged", |_, _, kept| kept.ranges[1][3] ^= 1),
        ("damaged", |_, _, kept| kept.parts.clear()),
        ("overlap", |_, _, kept| kept.ranges.push(kept.ranges[2].clone())),
    ];
    for (complaint, change) in changes {
        let ((_, world, mut request), checkpoints) = (drifted(), Mortal::default());
        checkpoints.go_on(&world, &request, FOUR_RANGES).unwrap();
        // A second sitting copies the four ranges' differences, drops the ranges, saves them again, and dies.
        checkpoints.go_on(&world, &request, 4 + 1 + 4).unwrap();
        change(&world, &mut request, &mut checkpoints.0.lock());
        let outcome = checkpoints.go_on(&world, &request, usize::MAX);
        let errors = outcome.map_or_else(|errors| errors, |(run, _)| run.all_errors().cloned().collect());
        assert!(errors[0].to_string().contains(complaint), "{complaint}: {errors:?}");
    }
}

const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn connections_lost_in_any_queries_change_nothing() {
    for seed in seeds().step_by(3) {
        let random = &mut Rng::with_seed(seed);
        let scenario = any_scenario(random);
        let habits = Sides::from_fn(|_| Habits {
            failures: (0..3).map(|_| (random.usize(..12), ErrorKind::Disconnected)).collect(),
            ..any_habits(random)
        });
        let world =
            World::new(Sides::from_fn(|side| with_any_catalog(scenario.stored(side), random)), habits);
        let strategy = Strategy { reconnect_for: PATIENCE * 1000, ..any_strategy(random) };
        assert_right(&scenario, &world, strategy, &format!("seed {seed}"));
    }
}

#[test]
fn reconnecting_ends_when_its_time_is_up() {
    let (_, world, mut request) = drifted();
    request.strategy.reconnect_for = PATIENCE;
    world.databases.target.state().habits.failures =
        (2..100).map(|at| (at, ErrorKind::Disconnected)).collect();
    let (run, _) = world.compare(&request);
    assert!(run.all_errors().any(|error| error.to_string().contains("gave up reconnecting after 60s")));
    assert_eq!((run.verdict, world.clock.elapsed()), (Verdict::Failed, PATIENCE));
}
