//! Patterns that are planted among missing and extra rows are counted exactly, and random losses make none.

use fastrand::Rng;
use rowproof_model::{
    Date, DateTime, Difference, ErrorKind, Explanation, Index, Kind, Method, Mode, NANOS_PER_SECOND, Reason,
    RowBuf, RunResult, Side, Sides, Table, TableName, Value,
};

use super::World;
use super::memory::{Habits, SCHEMA, Stored};
use super::pairings::Storing;
use super::resume::Mortal;
use super::seeds;
use super::shards::{freeze, merged};
use crate::explain::Claims;
use crate::{Live, Request, Scope, Strategy};

/// A table of the first size is read whole, and one of the second is sampled.
const SIZES: [usize; 2] = [380, 700];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Keys {
    Dense,
    Sparse,
    Composite,
    /// Numbered text, which the servers order in their own way.
    Codes,
    Uuids,
    None,
}

const ALL_KEYS: [Keys; 6] =
    [Keys::Dense, Keys::Sparse, Keys::Composite, Keys::Codes, Keys::Uuids, Keys::None];

#[derive(Clone, Debug)]
struct Order {
    number: i64,
    tenant: Option<i64>,
    status: &'static str,
    /// Since the start of 2024-06-01.
    minutes: i64,
    note: String,
}

fn orders(count: usize, random: &mut Rng) -> Vec<Order> {
    let order = |number| Order {
        number,
        tenant: Some(random.i64(..).rem_euclid(6)),
        status: if random.u8(..10) == 0 { "open" } else { "paid" },
        minutes: 1440 * random.choice([-3, -2, -1, 0, 2, 3, 4]).unwrap(),
        note: format!("note {}", random.u64(..)),
    };
    (1000..1000 + count as i64).map(order).collect()
}

fn stored(orders: &[Order], keys: Keys) -> Stored {
    let key: &[_] = match keys {
        Keys::Composite => &[("id", Storing::Integer), ("line", Storing::Integer)],
        Keys::Codes => &[("code", Storing::CollatedText)],
        Keys::Uuids => &[("id", Storing::Uuid)],
        _ => &[("id", Storing::Integer)],
    };
    let rest = [
        ("tenant", Storing::Integer),
        ("status", Storing::Text),
        ("placed_at", Storing::Timestamp),
        ("note", Storing::Text),
    ];
    let column = |&(name, storing): &(&str, Storing)| storing.column(name.to_owned(), name == "tenant");
    let row = |&Order { number, tenant, status, minutes, ref note }: &Order| {
        let mut row = RowBuf::new();
        match keys {
            Keys::Dense | Keys::None => row.push(Value::integer(number)),
            Keys::Sparse => row.push(Value::integer(number * 10 + number % 7)),
            Keys::Composite => {
                [number / 4, number % 4].into_iter().for_each(|part| row.push(Value::integer(part)))
            }
            Keys::Codes => row.push(Value::text(&format!("A-{number:06}"))),
            Keys::Uuids => row.push(Value::Uuid(
                (number as u128 * 0x0009_e377_9b97_f4a7_c15f_39cc_0605_cedc).to_be_bytes(),
            )),
        }
        let date = Date::from_days(19_875 + minutes.div_euclid(1440));
        let placed_at =
            Value::Timestamp(DateTime { date, nanos: minutes.rem_euclid(1440) * 60 * NANOS_PER_SECOND });
        let tenant = tenant.map_or(Value::Null, Value::integer);
        [tenant, Value::text(status), placed_at, Value::text(note)]
            .into_iter()
            .for_each(|value| row.push(value));
        row
    };
    let index = Index { columns: (0..key.len()).collect(), primary: true, unique: true, sequential: true };
    let table = Table {
        name: TableName { schema: SCHEMA.to_owned(), name: "orders".to_owned() },
        columns: key.iter().chain(&rest).map(column).collect(),
        indexes: Vec::from_iter((keys != Keys::None).then_some(index)),
        rows: Some(orders.len() as u64),
        ..Table::default()
    };
    Stored { table, rows: orders.iter().map(row).collect() }
}

fn world(source: &[Order], target: &[Order], keys: Keys) -> World {
    World::new(Sides { source, target }.map(|orders| stored(orders, keys)), Sides::default())
}

fn request(strategy: Strategy) -> Request {
    Request { strategy, ..Request::default() }
}

/// The missing and extra rows' explanations, once each is seen to pick out as many differences as it counted, and each
/// difference to be picked once.
#[track_caller]
fn checked((mut run, differences): (RunResult, Vec<Difference>)) -> Vec<Explanation> {
    let mut explanations = run.tables.remove(0).explanations;
    explanations.retain(|explanation| explanation.kind != Kind::Changed);
    let (claims, mut picked) = (Claims::of(&explanations), vec![0; explanations.len()]);
    for difference in differences.iter().filter(|difference| difference.kind != Kind::Changed) {
        let [at] = claims.counting(difference)[..] else { panic!("no one claim holds for {difference:?}") };
        picked[at] += 1;
    }
    assert_eq!(picked, Vec::from_iter(explanations.iter().map(|explanation| explanation.rows)));
    explanations
}

#[track_caller]
fn lines(world: &World, request: &Request) -> Vec<String> {
    let line = |it: Explanation| format!("{} {} {}: {}", it.kind, it.rows, it.cause, it.text);
    checked(world.compare(request)).into_iter().map(line).collect()
}

/// Rows that only one side has, for several reasons at once.
struct Mixture {
    world: World,
    /// Sorted.
    planted: Vec<(Reason, u64)>,
}

fn mixture(seed: u64) -> Mixture {
    let random = &mut Rng::with_seed(seed);
    let (keys, size) = (ALL_KEYS[seed as usize % 6], SIZES[seed as usize / 6 % 2]);
    let (mut all, mut planted) = (orders(size, random), Vec::new());
    let (mut is_lost, mut free) = (vec![false; size], Vec::from_iter(0..size));
    for start in [random.usize(..60), size / 2].into_iter().take(random.usize(..=2)) {
        let end = start + random.usize(25..45);
        is_lost[start..end].fill(true);
        free.retain(|at| at + 1 < start || *at > end);
        planted.push((Reason::KeyRange, (end - start) as u64));
    }
    random.shuffle(&mut free);
    for cause in [Reason::OneValue, Reason::TimeWindow, Reason::Unexplained] {
        let rows = if cause == Reason::Unexplained {
            random.usize(..12)
        } else {
            random.usize(..3).min(1) * random.usize(25..35)
        };
        let tenant = random.bool().then_some(77);
        for at in free.drain(..rows) {
            is_lost[at] = true;
            match cause {
                Reason::OneValue => all[at].tenant = tenant,
                Reason::TimeWindow => all[at].minutes = 1440 + random.i64(0..1440),
                _ => {}
            }
        }
        planted.extend((rows > 0).then_some((cause, rows as u64)));
    }
    planted.sort();
    let kept: Vec<_> =
        all.iter().zip(is_lost).filter(|(_, is_lost)| !is_lost).map(|(it, _)| it.clone()).collect();
    let world = if random.u8(..3) > 0 { world(&all, &kept, keys) } else { world(&kept, &all, keys) };
    Mixture { world, planted }
}

#[test]
fn mixtures_are_split_into_their_causes() {
    for seed in seeds(24) {
        let Mixture { world, planted } = mixture(seed);
        let found = checked(world.compare(&Request::default()));
        let mut counts: Vec<_> = found.iter().map(|it| (it.cause, it.rows)).collect();
        counts.sort();
        assert_eq!(counts, planted, "seed {seed}: {:#?}", Vec::from_iter(found.iter().map(|it| &it.text)));
    }
}

#[test]
fn the_method_the_threads_resuming_and_shards_change_nothing() {
    for seed in seeds(12).filter(|seed| ![1, 2, 3, 4, 10].contains(seed)) {
        let Mixture { world, .. } = mixture(seed);
        let wanted = checked(world.compare(&request(Strategy {
            method: Method::Stream,
            threads: 1,
            ..Strategy::default()
        })));
        let split = request(Strategy {
            method: Method::Digest,
            threads: 3,
            partitions: Some(5),
            memory: 0,
            ..Strategy::default()
        });
        let checkpoints = Mortal::default();
        checkpoints.go_on(&world, &split, 3).unwrap();
        assert_eq!(
            checked(checkpoints.go_on(&world, &split, usize::MAX).unwrap()),
            wanted,
            "seed {seed}, resumed"
        );
        let sharded = request(Strategy { local_sort: seed % 2 == 1, ..Strategy::default() });
        let (plan, _) = freeze(&world, &sharded, 2 + seed as usize % 3);
        let again = || mixture(seed).world;
        assert_eq!(checked(merged(&plan, &sharded, again)), wanted, "seed {seed}, in shards");
    }
}

#[test]
fn random_losses_have_no_cause() {
    for seed in seeds(36) {
        let random = &mut Rng::with_seed(seed);
        let mut all = orders(SIZES[seed as usize / 6 % 2], random);
        // Values that rise with the key, or come in bursts, are what a careless test would take for patterns.
        for order in all.iter_mut().filter(|_| random.u8(..20) > 0) {
            (order.tenant, order.minutes) = (Some(order.number / 40), order.number);
        }
        if seed % 5 == 0 {
            all.iter_mut()
                .for_each(|order| (order.minutes, order.note) = (0, format!("note {}", random.u8(..9))));
        }
        let percent = [3, 30, 70][seed as usize / 12 % 3];
        let mut survivors = || Vec::from_iter(all.iter().filter(|_| random.u8(..100) >= percent).cloned());
        let world = world(&survivors(), &survivors(), ALL_KEYS[seed as usize % 6]);
        let found = lines(&world, &Request::default());
        assert!(
            found.len() == 2 && found.iter().all(|line| line.ends_with("no common cause")),
            "seed {seed}: {found:?}"
        );
    }
}

/// What is said when the target lacks the orders that `is_lost` picks.
#[track_caller]
fn without(all: &[Order], keys: Keys, is_lost: impl Fn(&Order) -> bool) -> Vec<String> {
    let kept: Vec<_> = all.iter().filter(|order| !is_lost(order)).cloned().collect();
    lines(&world(all, &kept, keys), &Request::default())
}

#[test]
fn a_value_or_a_day_is_no_pattern_if_matching_rows_far_away_have_it() {
    for (keys, kept) in [(Keys::Dense, 1100..1200), (Keys::Composite, 1100..1200), (Keys::Codes, 1000..1100)]
    {
        let mut all = orders(SIZES[1], &mut Rng::with_seed(1));
        let is_lost = |order: &Order| order.number >= 1400 && order.number % 5 == 0;
        let is_tenant =
            |order: &Order| is_lost(order) || (kept.contains(&order.number) && order.number % 3 == 0);
        all.iter_mut()
            .filter(|order| is_tenant(order))
            .for_each(|order| (order.tenant, order.minutes) = (Some(77), 1440 + order.number * 37 % 1440));
        assert_eq!(without(&all, keys, is_lost), ["missing 60 unexplained: no common cause"], "{keys:?}");
    }
}

#[test]
fn ranges_are_named_by_their_keys() {
    for size in SIZES {
        let mut all = orders(size, &mut Rng::with_seed(1));
        let middle = |order: &Order| (1100..1200).contains(&order.number);
        for (keys, text) in [
            (Keys::Sparse, "ids 11,001 to 11,992"),
            (Keys::Composite, "ids 275 to 299"),
            (Keys::Codes, "code 'A-001100' to 'A-001199'"),
        ] {
            assert_eq!(without(&all, keys, middle), [format!("missing 100 key_range: {text}")]);
        }
        assert_eq!(
            without(&all, Keys::Composite, |order| (1101..1120).contains(&order.number)),
            ["missing 19 key_range: (id, line) (275, 1) to (279, 3)"]
        );
        let (last, newest) = (all[size - 1].number, all[size - 50].number);
        assert_eq!(
            without(&all, Keys::Dense, |order| order.number >= newest),
            [format!(
                "missing 50 key_range: ids 1,{} to 1,{}, after the last key that both sides have",
                newest - 1000,
                last - 1000
            )]
        );
        assert_eq!(
            without(&all, Keys::Uuids, |_| true),
            [format!("missing {size} key_range: every row, since the target has none")]
        );
        assert_eq!(
            without(&all, Keys::Dense, |order| (1100..1105).contains(&order.number)),
            ["missing 5 unexplained: no common cause"]
        );
        let batches = without(&all, Keys::Dense, |order| order.number < 1350 && order.number % 50 >= 30);
        assert_eq!(batches[0], "missing 60 key_range: 3 more ranges of ids, within 1,230 to 1,349");
        all.iter_mut()
            .filter(|order| middle(order))
            .for_each(|order| order.minutes = 1440 + order.number - 1000);
        assert_eq!(
            without(&all, Keys::Dense, middle),
            ["missing 100 key_range: ids 1,100 to 1,199, all with placed_at on 2024-06-02"]
        );
    }
}

#[test]
fn losses_that_crowd_into_one_part_make_no_range() {
    let all = orders(3000, &mut Rng::with_seed(8));
    let is_lost =
        |order: &Order| (2000..2400).contains(&order.number) && !order.note.ends_with(['0', '1', '2']);
    let found = without(&all, Keys::Dense, is_lost);
    assert!(found.len() == 1 && found[0].ends_with("no common cause"), "{found:?}");
}

#[test]
fn a_value_that_matching_rows_share_is_no_cause() {
    for size in SIZES {
        let all = orders(size, &mut Rng::with_seed(2));
        let found = without(&all, Keys::Dense, |order| order.tenant == Some(3) && order.number % 2 == 0);
        assert!(found.len() == 1 && found[0].ends_with("no common cause"), "{found:?}");
        let found = without(&all, Keys::Dense, |order| order.tenant == Some(3));
        assert!(found.len() == 1 && found[0].contains("one_value: all with tenant = 3, unlike"), "{found:?}");
    }
}

#[test]
fn rows_that_a_filter_leaves_out_are_no_witnesses() {
    for size in SIZES {
        let mut all = orders(size, &mut Rng::with_seed(3));
        all.iter_mut().step_by(4).for_each(|order| (order.tenant, order.status) = (None, "void"));
        all.iter_mut().skip(1).step_by(20).for_each(|order| order.status = "void");
        let kept: Vec<_> = all.iter().filter(|order| order.status != "void").cloned().collect();
        let scope = Scope { filters: Sides::from_fn(|_| vec!["tenant".to_owned()]), ..Scope::default() };
        let found = lines(&world(&all, &kept, Keys::Dense), &Request { scope, ..Request::default() });
        assert!(found.len() == 1 && found[0].contains("one_value: all with status = 'void'"), "{found:?}");
    }
}

#[test]
fn only_equal_rows_are_duplicates() {
    let all = orders(100, &mut Rng::with_seed(4));
    let mut twice = [all.clone(), all.clone()].concat();
    twice[103].status = "edited";
    for key in [vec![], vec!["id".to_owned()]] {
        let request = Request { scope: Scope { key, ..Scope::default() }, ..Request::default() };
        assert_eq!(
            lines(&world(&all, &twice, Keys::None), &request),
            [
                "extra 99 duplicates: further copies of rows that both sides have",
                "extra 1 unexplained: no common cause"
            ]
        );
    }
}

#[test]
fn rekeyed_rows_are_found_also_where_old_and_new_keys_overlap() {
    let all = orders(300, &mut Rng::with_seed(5));
    let renumbered = |number: &dyn Fn(i64) -> i64| {
        let kept = all.iter().filter(|order| order.number % 100 != 7);
        let target: Vec<_> =
            kept.map(|order| Order { number: number(order.number), ..order.clone() }).collect();
        lines(&world(&all, &target, Keys::Dense), &Request::default())
    };
    let noise = "missing 3 unexplained: no common cause";
    assert_eq!(
        renumbered(&|number| number + 5000),
        [
            "missing 297 rekeyed: the target has the same values, with id 5,000 higher",
            noise,
            "extra 297 rekeyed: the source has the same values, with id 5,000 lower"
        ]
    );
    assert_eq!(
        renumbered(&|number| number + 50),
        [
            "missing 52 rekeyed: the target has the same values, with id 50 higher, as it has for 245 changed rows",
            "missing 1 unexplained: no common cause",
            "extra 50 rekeyed: the source has the same values, with id 50 lower, as it has for 247 changed rows"
        ]
    );
    assert_eq!(
        renumbered(&|number| if number % 150 == 0 { number * 9 } else { number }),
        [
            "missing 2 rekeyed: the target has the same values under another key",
            noise,
            "extra 2 rekeyed: the source has the same values under another key"
        ]
    );
}

#[test]
fn a_run_that_sees_only_part_of_the_truth_claims_no_more() {
    let all = orders(700, &mut Rng::with_seed(6));
    let kept: Vec<_> = all.iter().filter(|order| order.tenant != Some(3)).cloned().collect();
    let with = |strategy| lines(&world(&all, &kept, Keys::Dense), &request(strategy));
    assert_eq!(
        with(Strategy { max_differences: Some(50), ..Strategy::default() }),
        ["missing 50 unexplained: no cause was looked for: only some of the table's rows were compared"]
    );
    assert!(with(Strategy { mode: Mode::Keys, ..Strategy::default() })[0].ends_with("no common cause"));
    assert!(with(Strategy { mode: Mode::Checksum, ..Strategy::default() }).is_empty());
    assert!(with(Strategy { mode: Mode::Count, ..Strategy::default() }).is_empty());
    assert_eq!(
        with(Strategy { live: Some(Live::default()), ..Strategy::default() }),
        with(Strategy::default())
    );
}

#[test]
fn scattered_rows_cost_few_reads_and_a_read_that_fails_costs_only_the_explanation() {
    let all = orders(3000, &mut Rng::with_seed(7));
    let queries = |world: &World| Side::BOTH.map(|side| world.databases[side].state().counts.queries);
    let equal = world(&all, &all, Keys::Dense);
    equal.compare(&Request::default());
    let kept: Vec<_> = all.iter().filter(|order| order.number % 150 != 9).cloned().collect();
    let scattered = world(&all, &kept, Keys::Dense);
    assert_eq!(lines(&scattered, &Request::default()), ["missing 20 unexplained: no common cause"]);
    assert!(queries(&scattered).iter().sum::<usize>() <= queries(&equal).iter().sum::<usize>() + 10);

    let kept: Vec<_> = all.iter().filter(|order| order.tenant != Some(3)).cloned().collect();
    let failing = world(&all, &kept, Keys::Dense);
    failing.databases.source.state().habits =
        Habits { failures: vec![(queries(&equal)[0] + 3, ErrorKind::Disconnected)], ..Habits::default() };
    assert!(lines(&failing, &Request::default())[0].ends_with("no common cause"));
}
