//! The shortcuts that keep a large store quick give the answers that reading everything would.

use std::sync::mpsc;
use std::time::Duration;

use super::*;
use crate::Progress;

pub(super) fn begin_in_series(home: &Path, id: &str) -> Recorder {
    let started = Date::from_days(20_000).midnight();
    let start =
        RunStart { id: id.to_owned(), started, addresses: Sides::default(), mode: Mode::Rows, from: None };
    let header = RunHeader { series: "s".to_owned(), job: Some("j".to_owned()), ..RunHeader::default() };
    Recorder::begin(Store::open(home).unwrap(), &start, &header, &(), u64::MAX).unwrap()
}

pub(super) fn end(mut recorder: Recorder, id: &str, verdict: Verdict, table: TableResult) {
    let (id, tables) = (id.to_owned(), vec![table]);
    recorder.finish(&RunResult { id, verdict, tables, ..RunResult::default() }).unwrap();
}

pub(super) fn tell(
    recorder: &mut Recorder,
    differences: impl IntoIterator<Item = Difference>,
) -> TableResult {
    let mut table = TableResult::new(subject(), Verdict::Identical);
    table.rows = Sides::from_fn(|_| Some(1));
    for difference in differences {
        recorder.difference(&difference).unwrap();
        table.found[difference.kind] += 1;
        table.verdict = Verdict::Different;
    }
    table
}

fn store_run(home: &Path, id: &str, differences: impl IntoIterator<Item = Difference>) {
    let mut recorder = begin_in_series(home, id);
    let table = tell(&mut recorder, differences);
    end(recorder, id, table.verdict, table);
}

pub(super) fn paged(store: &Store, mut cursor: Cursor) -> Vec<Difference> {
    let (run, mut heard) = (store.find(None).unwrap(), Heard::default());
    let (table, start) = (&store.tables(&run).unwrap()[0], cursor.key.clone());
    while store.page((&run, table), &mut cursor, 7, &mut |one| heard.difference(one)).unwrap() == 7 {}
    // Going back from the last one gives all the others.
    let (mut back, mut earlier) = (Cursor { is_reversed: true, ..cursor }, Vec::new());
    let mut visit = |one: &Difference, _| {
        earlier.push(one.clone());
        Ok(true)
    };
    store.walk((&run, table), &mut back, &mut visit).unwrap();
    earlier.retain(|one| one.order >= start);
    assert!(earlier.iter().eq(heard.differences.iter().rev().skip(1)), "{back:?}");
    heard.differences
}

pub(super) fn trend(store: &Store) -> (Diagnosis, u64) {
    let trend = store.trends(&store.runs(None, None, 10).unwrap()).unwrap().remove(0);
    (trend.reading, trend.stuck)
}

#[test]
fn every_filter_finds_all_that_match_among_few_shapes_and_many() {
    for shapes in [3, 127] {
        let shaped = |id: u16| match id {
            1_501 => Difference { kind: Kind::Extra, ..difference(id) },
            1_500 => Difference { columns: vec![1, 11], ..difference(id) },
            _ if id % 2 == 1 => difference(id),
            _ => {
                let columns = (1..8).filter(|at| (id / 2 % shapes + 1) >> (at - 1) & 1 == 1).collect();
                Difference { columns, ..difference(id) }
            }
        };
        let (home, mut all) =
            (TempDir::new().unwrap(), Vec::from_iter((0..1_600).rev().chain([8; 9]).map(shaped)));
        store_run(home.path(), "a", all.clone());
        all.sort_by(|one, other| one.order.cmp(&other.order));
        let store = Store::open(home.path()).unwrap();
        for kind in Kind::ALL.iter().copied().map(Some).chain([None]) {
            for (column, key) in [(None, None), (Some(1), None), (Some(11), None), (Some(9), None)]
                .into_iter()
                .chain([(None, Some(8)), (Some(11), Some(1_500)), (None, Some(15))])
            {
                let wanted = all.iter().filter(|one| {
                    kind.is_none_or(|kind| kind == one.kind)
                        && column.is_none_or(|at| one.columns.contains(&at))
                        && key.is_none_or(|key: u16| one.order == key.to_be_bytes())
                });
                let cursor =
                    Cursor { kind, column, key_prefix: key.map(|key| key.to_string()), ..Cursor::default() };
                assert!(paged(&store, cursor.clone()).iter().eq(wanted), "{cursor:?}");
            }
        }
    }
}

#[test]
fn a_key_is_found_by_its_first_values_however_they_are_padded() {
    let long = |end: &str| "é".repeat(30) + end;
    let keys = [(650, "a".to_owned()), (650, "a, b".to_owned()), (1_000, long("x")), (1_000, long("y"))];
    let keyed = |(id, (cents, text)): (u16, (i128, String))| {
        let mut row = RowBuf::new();
        row.push_decimal(cents, 2);
        row.push(Value::text(&text));
        let subject = Arc::new(Subject { key_len: 2, ..(*subject()).clone() });
        Difference { subject, rows: Sides { source: Some(row), target: None }, ..difference(id) }
    };
    let home = TempDir::new().unwrap();
    store_run(home.path(), "a", (0..).zip(keys).map(keyed));
    let store = Store::open(home.path()).unwrap();
    let both = format!("10.00,{}", long("y"));
    for (typed, wanted) in
        [("6.50", &[0, 1][..]), (" 6.5 , a,b", &[1]), ("10", &[2, 3]), (&both, &[3]), ("1", &[])]
    {
        let found = paged(&store, Cursor { key_prefix: Some(typed.to_owned()), ..Cursor::default() });
        assert_eq!(Vec::from_iter(found.iter().map(|one| one.order[1])), wanted, "{typed}");
    }
}

#[test]
fn an_overlap_is_kept_until_its_runs_are_resumed_or_pruned() {
    let home = TempDir::new().unwrap();
    let store = Store::open(home.path()).unwrap();
    let kept = || store.connection.query_row("SELECT count(*) FROM overlaps", [], |row| row.get(0));
    let unsettled = || Difference { persistence: Persistence::Unsettled, ..difference(500) };
    store_run(home.path(), "a", (0..100).chain([99]).map(difference).chain([unsettled()]));
    let mut recorder = begin_in_series(home.path(), "b");
    let table = tell(&mut recorder, (90..200).chain([99]).map(difference).chain([unsettled()]));
    end(recorder, "b", Verdict::Failed, table);
    assert_eq!(kept(), Ok(1));
    assert_eq!(trend(&store), (Diagnosis::Lost, 10));

    let run = store.find(None).unwrap();
    let mut recorder = Recorder::resume(Store::open(home.path()).unwrap(), &run, 999, || Ok(())).unwrap();
    let table = tell(&mut recorder, (95..400).map(difference));
    end(recorder, "b", Verdict::Different, table);
    assert_eq!(trend(&store), (Diagnosis::Lost, 5));

    store.prune(Retention { runs: 9, differences: 305, bytes: u64::MAX }).unwrap();
    assert_eq!(trend(&store), (Diagnosis::Undecided, 0));
    store.prune(Retention { runs: 1, differences: 305, bytes: u64::MAX }).unwrap();
    assert_eq!(kept(), Ok(0));
}

#[test]
fn a_table_that_differs_without_rows_is_not_counted_as_clean() {
    let names = Sides { source: Some("t".to_owned()), target: None };
    for subject in [subject(), Arc::new(Subject { names, ..Subject::default() })] {
        let home = TempDir::new().unwrap();
        let store = Store::open(home.path()).unwrap();
        store_run(home.path(), "a", []);
        end(begin(home.path(), "b"), "b", Verdict::Different, TableResult::new(subject, Verdict::Different));
        assert_eq!(store.brief(&store.find(None).unwrap()).unwrap().differences, 1);
        assert_eq!(trend(&store).0, Diagnosis::Undecided);
        store_run(home.path(), "c", []);
        assert_eq!(trend(&store).0, Diagnosis::Clean);
    }
}

#[test]
fn progress_is_stored_while_nothing_is_heard() {
    let home = TempDir::new().unwrap();
    let (mut recorder, (looked, looks), mut rows) = (begin(home.path(), "a"), mpsc::channel(), 0);
    recorder.follow(Duration::from_millis(1), move || {
        rows += 1;
        let _ = looked.send(());
        Progress { rows, ..Progress::default() }
    });
    assert_eq!(looks.iter().take(3).count(), 3);
    let store = Store::open(home.path()).unwrap();
    assert!(store.progress(&store.find(None).unwrap()).unwrap().unwrap().rows >= 2);
}
