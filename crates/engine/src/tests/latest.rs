//! However the work is done, a side that keeps versions gives the answer of its newest rows, worked out naively.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rowproof_model::{
    Column, Difference, Index, Kind, Mode, Order, RowBuf, RunResult, Side, Sides, Storage, Table, TableName,
    Type, Value, Verdict,
};

use super::differential::{any_habits, any_strategy, with_any_catalog};
use super::memory::{SCHEMA, Stored};
use super::query::PAGE_ROWS;
use super::resume::Mortal;
use super::{World, numbering, seeds, shards};
use crate::{Live, Request, Scope, SoftDelete, Strategy};

#[derive(Clone, Debug)]
struct Event {
    id: i64,
    value: Option<i64>,
    /// Whether it passes the filter.
    is_inside: bool,
    version: [Option<i64>; 2],
    is_deleted: bool,
}

#[derive(Debug)]
struct History {
    events: Vec<Event>,
    has_versions: bool,
    has_text_versions: bool,
    has_marks: bool,
    has_index: bool,
    is_filtered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Row(Option<i64>),
    Tied,
}

impl History {
    /// Most keys end as their number, so that the two sides often agree.
    fn random(random: &mut Rng, keys: i64, has_versions: bool) -> History {
        let (has_marks, noise) = (random.bool(), random.choice([0, 0, 2, 8]).unwrap());
        let mut events = Vec::new();
        for id in 0..keys {
            let last = Event {
                id,
                value: Some(id),
                is_inside: true,
                version: [Some(10), Some(1)],
                is_deleted: false,
            };
            let other = |random: &mut Rng, versions: &[Option<i64>]| Event {
                id,
                value: random.choice([None, Some(id), Some(-1)]).unwrap(),
                is_inside: random.u8(..3) > 0,
                version: [
                    *random.choice(versions).unwrap(),
                    random.choice([None, Some(1), Some(2)]).unwrap(),
                ],
                is_deleted: has_marks && random.u8(..3) == 0,
            };
            let is_noisy = random.u8(..16) < noise;
            if has_versions {
                let versions: &[_] =
                    if is_noisy { &[None, Some(9), Some(10), Some(100)] } else { &[None, Some(9)] };
                events.extend((0..random.usize(..5)).map(|_| other(random, versions)));
                events.extend(vec![last; random.usize(usize::from(!is_noisy)..3)]);
            } else {
                events.push(if is_noisy { other(random, &[None]) } else { last });
            }
        }
        random.shuffle(&mut events);
        let [has_text_versions, has_index, is_filtered] = [(); 3].map(|()| random.bool());
        History { events, has_versions, has_text_versions, has_marks, has_index, is_filtered }
    }

    fn stored(&self, side: Side) -> Stored {
        let column = |name: String, kind| Column {
            nullable: name != "id",
            name,
            kind,
            order: Order::Canonical,
            ..Column::default()
        };
        let integer = |name: &str| column(name.to_owned(), Type::signed(64));
        let version = if self.has_text_versions { Type::TEXT } else { Type::signed(64) };
        let mut columns = vec![integer("id"), integer("value"), integer("inside")];
        columns.extend([column(format!("{side}_major"), version), integer(&format!("{side}_minor"))]);
        columns.push(integer(&format!("{side}_gone")));
        let row = |event: &Event| {
            let number = |number: Option<i64>| number.map_or(Value::Null, Value::integer);
            let text = event.version[0].filter(|_| self.has_text_versions).map(|it| it.to_string());
            RowBuf::from_iter([
                Value::integer(event.id),
                number(event.value),
                number(event.is_inside.then_some(1)),
                text.as_deref().map_or(number(event.version[0]), Value::text),
                number(event.version[1]),
                Value::integer(event.is_deleted.into()),
            ])
        };
        let index = Index { columns: vec![0], primary: false, unique: !self.has_versions, sequential: true };
        let table = Table {
            name: TableName { schema: SCHEMA.to_owned(), name: "t".to_owned() },
            columns,
            indexes: Vec::from_iter(self.has_index.then_some(index)),
            rows: Some(self.events.len() as u64),
            storage: Some(Storage {
                pages: self.events.len().div_ceil(PAGE_ROWS) as u64,
                generation: String::new(),
            }),
            ..Table::default()
        };
        Stored { table, rows: self.events.iter().map(row).collect() }
    }

    fn describe(&self, side: Side, scope: &mut Scope) {
        let [major, minor, gone] = ["major", "minor", "gone"].map(|name| format!("{side}_{name}"));
        scope.filters[side].extend(self.is_filtered.then(|| "inside".to_owned()));
        scope.latest[side].extend([major, minor].into_iter().filter(|_| self.has_versions));
        scope.soft_deletes[side] =
            self.has_marks.then(|| SoftDelete { column: gone, ..SoftDelete::default() });
    }

    /// The keys that are there.
    fn naive(&self, has_values: bool) -> BTreeMap<i64, State> {
        let state = |event: &Event| {
            let counts = !event.is_deleted && (event.is_inside || !self.is_filtered);
            counts.then_some(event.value.filter(|_| has_values))
        };
        let of_key = |id: i64| {
            let own = || self.events.iter().filter(|event| event.id == id);
            let newest = own().map(|event| event.version).max()?;
            let states = BTreeSet::from_iter(own().filter(|event| event.version == newest).map(state));
            Some((id, if states.len() > 1 { State::Tied } else { State::Row((*states.first()?)?) }))
        };
        self.events.iter().map(|event| event.id).filter_map(of_key).collect()
    }
}

/// Returns whether there was a tie.
#[track_caller]
fn assert_right(
    histories: &Sides<History>,
    mode: Mode,
    outcome: &(RunResult, Vec<Difference>),
    label: &str,
) -> bool {
    let ((run, differences), states) =
        (outcome, histories.as_ref().map(|it| it.naive(mode == Mode::Rows || mode == Mode::Checksum)));
    assert_eq!(run.all_errors().next(), None, "{label}");
    let has_tie = states.any(|states| states.values().any(|&state| state == State::Tied));
    let mut wanted = BTreeMap::new();
    for id in states.source.keys().chain(states.target.keys()) {
        let kind = match (states.source.get(id), states.target.get(id)) {
            (Some(State::Tied), _) | (_, Some(State::Tied)) => None,
            (source, target) if source == target => continue,
            (_, None) => Some(Kind::Missing),
            (None, _) => Some(Kind::Extra),
            _ => Some(Kind::Changed),
        };
        wanted.insert(*id, kind);
    }
    let counts = states.as_ref().map(|states| Some(states.len() as u64));
    if !has_tie {
        assert_eq!(run.tables[0].rows, counts, "{label}");
    }
    if mode != Mode::Count {
        assert_eq!(
            run.verdict,
            if wanted.is_empty() { Verdict::Identical } else { Verdict::Different },
            "{label}"
        );
    }
    if matches!(mode, Mode::Rows | Mode::Keys) {
        let found = differences.iter().map(|difference| {
            let id = difference.row().get(0).and_then(Value::as_i128).unwrap() as i64;
            (id, Some(difference.kind).filter(|_| wanted.get(&id) != Some(&None)))
        });
        assert_eq!(BTreeMap::from_iter(found), wanted, "{label}");
    }
    has_tie
}

#[test]
fn every_way_of_working_gives_the_answer_of_the_newest_rows() {
    let (mut ties, mut identical) = (0, 0);
    for seed in seeds(240) {
        let random = &mut Rng::with_seed(seed);
        let (keys, versioned) = (random.i64(0..30), random.u8(..8));
        let has_versions = Sides { source: versioned >= 5, target: (1..7).contains(&versioned) };
        let histories = has_versions.map(|has_versions| History::random(random, keys, has_versions));
        let mut scope =
            Scope { key: vec!["id".to_owned()], columns: vec!["value".to_owned()], ..Scope::default() };
        Side::BOTH.into_iter().for_each(|side| histories[side].describe(side, &mut scope));
        let mut request = Request { scope, strategy: any_strategy(random), ..Request::default() };
        let (mode, way) = (request.strategy.mode, seed % 4);
        request.strategy.live = (way == 1 && mode != Mode::Count).then(Live::default);
        let mut world = || {
            let tables = Sides::from_fn(|side| with_any_catalog(histories[side].stored(side), random));
            World::new(tables, Sides::from_fn(|_| any_habits(random)))
        };
        let outcome = match way {
            2 => shards::merged(&shards::freeze(&world(), &request, 3).0, &request, &mut world),
            3 => {
                let (checkpoints, world) = (Mortal::default(), world());
                checkpoints.go_on(&world, &request, 2 + seed as usize % 3).unwrap();
                checkpoints.go_on(&world, &request, usize::MAX).unwrap()
            }
            _ => world().compare(&request),
        };
        let label = format!("seed {seed}");
        ties += usize::from(assert_right(&histories, mode, &outcome, &label));
        identical += usize::from(outcome.0.verdict == Verdict::Identical);
        if mode == Mode::Rows && way == 0 {
            let calm = World::new(Sides::from_fn(|side| histories[side].stored(side)), Sides::default());
            let sorted =
                Request { strategy: Strategy { local_sort: true, ..Strategy::default() }, ..request.clone() };
            let plain = calm.compare(&sorted).1;
            let (wanted, _) = numbering::place(&calm, &sorted, &plain);
            let (numbered, gone) = numbering::place(&world(), &request, &outcome.1);
            assert_eq!((numbering::numbers(&numbered), gone), (numbering::numbers(&wanted), 0), "{label}");
            let rows = |all: &[rowproof_model::Numbered]| {
                Vec::from_iter(all.iter().map(|it| it.difference.rows.clone()))
            };
            assert_eq!(rows(&numbered), rows(&wanted), "{label}");
        }
    }
    assert!(seeds(240).count() < 100 || (ties > 10 && identical > 10), "{ties} ties, {identical} identical");
}
