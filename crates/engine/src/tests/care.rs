//! Limits, cancelled queries, servers that break their word, and runs that end early.

use std::time::Duration;

use rowproof_model::{Difference, Error, Method, Order, Reporter, Result, Side, Sides, Verdict};

use super::World;
use super::differential::assert_right;
use super::memory::Habits;
use super::scenario::Scenario;
use crate::{Batching, Clock, Context, Live, Request, Strategy};

fn drifted() -> Scenario {
    let mut scenario = Scenario::plain(0..400);
    scenario.rows.target.iter_mut().step_by(9).for_each(|row| row[1] = None);
    scenario
}

fn world(scenario: &Scenario, target: Habits) -> World {
    World::new(Sides::from_fn(|side| scenario.stored(side)), Sides { source: Habits::default(), target })
}

fn request(strategy: Strategy) -> Request {
    Request { strategy, ..Request::default() }
}

/// In order, sorted here, and by digests.
fn ways() -> [Strategy; 3] {
    [
        Strategy { batch_rows: 2, ..Strategy::default() },
        Strategy { local_sort: true, ..Strategy::default() },
        Strategy { method: Method::Digest, ..Strategy::default() },
    ]
}

#[test]
fn a_cancelled_range_is_halved_and_its_rows_count_once() {
    for way in ways() {
        let scenario = drifted();
        let world = world(&scenario, Habits { rows_in_time: Some(40), ..Habits::default() });
        // With a limit of the user's, not even the last resort may take longer.
        assert_right(&scenario, &world, Strategy { max_query_time: Some(Duration::from_secs(1)), ..way }, "");
        assert!(world.databases.target.state().counts.failed_queries > 0);
    }
}

/// A warehouse scans its table for each query, and bills for it.
#[test]
fn a_key_that_is_only_declared_is_rechecked_by_scans_and_not_list_by_list() {
    let scenario = drifted();
    let queries = |is_enforced: bool| {
        let mut tables = Sides::from_fn(|side| scenario.stored(side));
        tables.target.table.indexes[0].unique = is_enforced;
        tables.target.table.columns.iter_mut().for_each(|column| column.order = Order::None);
        let world = World::new(tables, Sides::default());
        let live = Some(Live { retry_max: 1, ..Live::default() });
        let batching = Batching { list_keys: 1, ..Batching::default() };
        assert_right(&scenario, &world, Strategy { live, batching, ..Strategy::default() }, "");
        world.databases.target.state().counts.queries
    };
    let (changed, declared, enforced) = (45, queries(false), queries(true));
    assert!(declared < 10 && enforced >= changed, "{declared} and {enforced} queries");
}

#[test]
fn a_range_that_is_always_cancelled_fails_the_run_with_a_remedy() {
    for way in ways() {
        let world = world(&drifted(), Habits { rows_in_time: Some(0), ..Habits::default() });
        let (run, _) =
            world.compare(&request(Strategy { max_query_time: Some(Duration::from_secs(1)), ..way }));
        let error = run.all_errors().next().unwrap();
        assert_eq!((run.verdict, error.side()), (Verdict::Failed, Some(Side::Target)));
        assert!(error.help().unwrap().contains("--max-query-time"));
    }
}

#[test]
fn rows_out_of_order_are_refused_wherever_a_batch_ends() {
    let scenario = Scenario::plain(0..6);
    for (at, batch_rows) in (0..5).flat_map(|at| [1, 2, usize::MAX].map(|rows| (at, rows))) {
        let world = world(&scenario, Habits { misplaces: Some(at), ..Habits::default() });
        let (run, _) = world.compare(&request(Strategy { batch_rows, ..Strategy::default() }));
        let error = run.all_errors().next().unwrap();
        assert!(
            error.to_string().contains("out of key order") && error.side() == Some(Side::Target),
            "{error}"
        );
        assert_right(&scenario, &world, Strategy { local_sort: true, ..Strategy::default() }, "the remedy");
    }
}

#[test]
fn no_more_rows_are_read_each_second_than_allowed() {
    for way in ways() {
        let scenario = drifted();
        let world = world(&scenario, Habits::default());
        assert_right(&scenario, &world, Strategy { max_rows_per_second: Some(20), threads: 1, ..way }, "");
        // The last range is not waited for, and two sides that wait at once both move this clock.
        let seconds = world.clock.elapsed().as_secs();
        assert!((18..=42).contains(&seconds), "400 rows took {seconds} s");
    }
}

#[test]
fn a_table_stops_at_exactly_the_most_differences() {
    for way in ways() {
        let strategy = Strategy { max_differences: Some(5), partitions: Some(4), ..way };
        let (run, differences) = world(&drifted(), Habits::default()).compare(&request(strategy));
        assert_eq!((run.verdict, differences.len(), run.tables[0].found.total()), (Verdict::Different, 5, 5));
        assert_eq!(run.tables[0].rows, Sides::default());
    }
}

#[test]
fn many_small_tables_share_a_few_connections() {
    let world = world(&Scenario::plain(0..3), Habits::default());
    for side in Side::BOTH {
        let mut state = world.databases[side].state();
        state.tables = vec![state.tables[0].clone(); 50];
        state
            .tables
            .iter_mut()
            .enumerate()
            .for_each(|(at, stored)| stored.table.name.name = format!("t{at}"));
    }
    let (run, _) = world.compare(&request(Strategy { threads: 3, ..Strategy::default() }));
    let counts = world.databases.source.state().counts;
    assert_eq!((run.verdict, run.tables.len(), counts.queries), (Verdict::Identical, 50, 50));
    assert!(counts.connections <= 3, "{counts:?}");
}

struct AtFirstDifference<'a>(&'a Context, fn(&Context) -> Result<()>);

impl Reporter for AtFirstDifference<'_> {
    fn difference(&mut self, _: &Difference) -> Result<()> {
        (self.1)(self.0)
    }
}

#[test]
fn a_stop_or_a_failed_report_fails_the_run_with_one_error() {
    let stop = |context: &Context| {
        context.stop.request();
        Ok(())
    };
    for way in ways() {
        for (act, words) in
            [(stop as fn(&Context) -> _, "interrupted"), (|_| Err(Error::new("no room")), "no room")]
        {
            let context = world(&drifted(), Habits::default()).context();
            let request = request(Strategy { partitions: Some(8), batch_rows: 2, ..way.clone() });
            let run = crate::compare(&context, &request, &mut AtFirstDifference(&context, act));
            let errors: Vec<String> = run.all_errors().map(Error::to_string).collect();
            assert!(
                run.verdict == Verdict::Failed && errors.len() == 1 && errors[0].contains(words),
                "{errors:?}"
            );
        }
    }
}
