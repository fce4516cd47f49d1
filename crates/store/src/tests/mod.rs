#![allow(clippy::unwrap_used)]

mod batches;
mod scale;

use std::path::Path;
use std::sync::Arc;

use rowproof_model::{
    Date, Diagnosis, Difference, Heading, Kind, Mode, Persistence, Reporter, Result, RowBuf, RunResult,
    RunStart, Sides, Subject, TableResult, Value, Verdict,
};
use tempfile::TempDir;

use crate::diagnosis::read;
use crate::overlap::Overlap;
use crate::{Cursor, Recorder, Retention, RunHeader, State, Store};

#[derive(Default)]
struct Heard {
    differences: Vec<Difference>,
    run: Option<RunResult>,
}

impl Reporter for Heard {
    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.differences.push(difference.clone());
        Ok(())
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        self.run = Some(run.clone());
        Ok(())
    }
}

pub fn subject() -> Arc<Subject> {
    let columns = ["id", "v"].map(|name| Heading { name: name.to_owned(), ..Heading::default() }).to_vec();
    Arc::new(Subject {
        names: Sides::from_fn(|_| Some("t".to_owned())),
        columns,
        key_len: 1,
        ..Subject::default()
    })
}

/// Even keys are changed, and odd ones missing.
pub fn difference(id: u16) -> Difference {
    let row = |text| Some(RowBuf::from_iter([Value::integer(id.into()), Value::text(text)]));
    let is_changed = id.is_multiple_of(2);
    Difference {
        subject: subject(),
        kind: if is_changed { Kind::Changed } else { Kind::Missing },
        order: id.to_be_bytes().to_vec(),
        rows: Sides { source: row("a"), target: row("b").filter(|_| is_changed) },
        columns: Vec::from_iter(is_changed.then_some(1)),
        held_keys: Sides::default(),
        key_repeats: false,
        is_copy: false,
        block: None,
        persistence: Persistence::Unknown,
        evidence: None,
        checked: Date::from_days(20_000).midnight(),
    }
}

fn begin(home: &Path, id: &str) -> Recorder {
    let started = Date::from_days(20_000).midnight();
    let start =
        RunStart { id: id.to_owned(), started, addresses: Sides::default(), mode: Mode::Rows, from: None };
    Recorder::begin(Store::open(home).unwrap(), &start, &RunHeader::default(), &(), u64::MAX).unwrap()
}

pub fn record(home: &Path, id: &str, keys: &[u16]) {
    let mut recorder = begin(home, id);
    let mut table = TableResult::new(subject(), Verdict::Different);
    for difference in keys.iter().copied().map(difference) {
        recorder.difference(&difference).unwrap();
        table.found[difference.kind] += 1;
    }
    let (id, verdict) = (id.to_owned(), table.verdict);
    recorder.finish(&RunResult { id, verdict, tables: vec![table], ..RunResult::default() }).unwrap();
}

fn replay(home: &Path, id: &str) -> Heard {
    let (store, mut heard) = (Store::open(home).unwrap(), Heard::default());
    store.replay(&store.find(Some(id)).unwrap(), &mut heard).unwrap();
    heard
}

fn version_1() -> TempDir {
    let home = TempDir::with_prefix("a b%41#").unwrap();
    let file = rusqlite::Connection::open(home.path().join("runs.db")).unwrap();
    file.execute_batch(include_str!("version-1.sql")).unwrap();
    home
}

#[test]
fn version_1_is_read_without_a_write_and_upgraded_once_by_many_at_once() {
    let home = version_1();
    let (home, file) = (home.path(), || std::fs::read(home.path().join("runs.db")).unwrap());
    let differences = |store: Store| {
        let (runs, mut heard) = (store.runs(None, None, 10).unwrap(), Heard::default());
        store.trends(&runs).unwrap();
        store.replay(&runs[1], &mut heard).unwrap();
        heard.differences.len()
    };
    let (before, connection) = (file(), crate::database::connect_to_read(home).ok().unwrap());
    assert_eq!(differences(Store { connection, home: home.to_owned() }), 3);
    assert!(file() == before);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(differences(Store::existing(home).unwrap().unwrap()), 3));
        }
    });
    assert!(file() != before);
}

#[test]
fn version_1_stays_readable() {
    let home = version_1();
    let store = Store::open(home.path()).unwrap();
    let [repair, compare] = &store.runs(None, None, 10).unwrap()[..] else { unreachable!() };
    let heard = replay(home.path(), &compare.start.id);
    let lines: Vec<_> = heard
        .differences
        .iter()
        .map(|one| format!("{} {:?} {:?}", one.kind, one.row(), one.columns))
        .collect();
    assert_eq!(lines, [r#"missing ["1", "a"] []"#, r#"changed ["2", "b"] [1]"#, r#"extra ["3", "c"] []"#]);
    let run = heard.run.unwrap();
    assert_eq!(
        (run.verdict, run.tables[0].found.total(), run.tables[0].rows.target),
        (Verdict::Different, 3, Some(2))
    );
    assert!(store.plan(compare).unwrap().unwrap().servers.source.product.starts_with("SQLite"));
    assert_eq!(store.repaired(&store.tables(repair).unwrap()[0]).unwrap().unwrap().done.total(), 3);
    assert_eq!(store.replay(repair, &mut Heard::default()), Ok(Vec::new()));
}

#[test]
fn differences_come_back_whole_in_key_order_and_by_filter() {
    let (home, mut keys) = (TempDir::new().unwrap(), Vec::from_iter((0..10_050).rev().chain([9_999])));
    record(home.path(), "a", &keys);
    keys.sort_unstable();
    assert!(replay(home.path(), "a").differences.into_iter().eq(keys.into_iter().map(difference)));

    let store = Store::open(home.path()).unwrap();
    let run = store.find(None).unwrap();
    let table = &store.tables(&run).unwrap()[0];
    let from_5 = Cursor { key: difference(5).order, ..Cursor::default() };
    let filters =
        [Cursor { column: Some(1), ..from_5.clone() }, Cursor { kind: Some(Kind::Missing), ..from_5 }];
    for (mut cursor, wanted) in filters.into_iter().zip([[6, 8], [5, 7]]) {
        let mut heard = Heard::default();
        for _ in wanted {
            store.page((&run, table), &mut cursor, 1, &mut |one| heard.difference(one)).unwrap();
        }
        assert_eq!(heard.differences, wanted.map(difference));
    }
}

#[test]
fn a_run_without_an_end_is_never_identical() {
    let home = TempDir::new().unwrap();
    let mut recorder = begin(home.path(), "a");
    recorder.table(&TableResult::new(subject(), Verdict::Identical)).unwrap();
    recorder.commit(|_, _| Ok(())).unwrap();
    let standing = || {
        (
            Store::open(home.path()).unwrap().find(None).unwrap().state,
            replay(home.path(), "a").run.unwrap().verdict,
        )
    };
    assert_eq!(standing(), (State::Running, Verdict::Failed));
    drop(recorder);
    assert_eq!(standing(), (State::Interrupted, Verdict::Failed));
}

#[test]
fn a_run_that_has_finished_meanwhile_is_not_taken_up() {
    let home = TempDir::new().unwrap();
    record(home.path(), "a", &[1]);
    let store = Store::open(home.path()).unwrap();
    let run = store.find(None).unwrap();
    let refusal = Recorder::resume(store, &run, 9, || unreachable!()).err().unwrap();
    assert!(refusal.to_string().contains("has finished"));
    assert_eq!(replay(home.path(), "a").differences.len(), 1);
}

#[test]
fn runs_that_start_at_once_are_all_stored() {
    let (home, ids) = (TempDir::new().unwrap(), ["a", "b", "c", "d", "e", "f"]);
    let home = home.path();
    std::thread::scope(|scope| ids.map(|id| scope.spawn(move || record(home, id, &[1, 2, 3]))).len());
    assert_eq!(ids.map(|id| replay(home, id).differences.len()), [3; 6]);
}

#[test]
fn retention_drops_the_oldest_and_spares_what_is_running() {
    let home = TempDir::new().unwrap();
    let _running = begin(home.path(), "a");
    ["b", "c", "d"].into_iter().for_each(|id| record(home.path(), id, &[1, 2]));
    let store = Store::open(home.path()).unwrap();
    store.prune(Retention { runs: 2, differences: 1, bytes: u64::MAX }).unwrap();
    let ids: Vec<_> = store.runs(None, None, 10).unwrap().into_iter().map(|run| run.start.id).collect();
    assert_eq!(ids, ["d", "c", "a"]);
    assert_eq!(replay(home.path(), "d").differences.len(), 2);
    assert_eq!(
        replay(home.path(), "c").run.unwrap().tables[0].notes,
        ["the run store holds only 0 of 2 differences"]
    );
}

/// A run that hears 40 differences of a megabyte each, and has room for `room` bytes of them.
fn record_large(home: &Path, id: &str, room: u64) {
    let mut recorder = begin(home, id);
    recorder.value_room = room;
    let large = vec![7; 1_000_000];
    for key in 0..40 {
        let mut difference = difference(key);
        difference.rows.source.get_or_insert_default().push(Value::Bytes(&large));
        recorder.difference(&difference).unwrap();
    }
    recorder.commit(|_, _| Ok(())).unwrap();
}

#[test]
fn a_run_and_the_store_are_bounded_in_bytes_and_the_file_shrinks() {
    for vacuum in ["FULL", "NONE"] {
        let home = TempDir::new().unwrap();
        let (home, open) = (home.path(), || Store::open(home.path()).unwrap());
        let megabytes = || home.join("runs.db").metadata().unwrap().len() / 1_000_000;
        if vacuum == "NONE" {
            open().connection.execute_batch("PRAGMA auto_vacuum = NONE; VACUUM").unwrap();
        }
        for (id, room) in [("a", u64::MAX), ("b", 3_500_000), ("c", 3_500_000)] {
            record_large(home, id, room);
        }
        assert_eq!(megabytes(), 46);
        open().prune(Retention { runs: 9, differences: 999, bytes: 10_000_000 }).unwrap();
        let counts = ["a", "b", "c"].map(|id| {
            let store = open();
            let table = store.tables(&store.find(Some(id)).unwrap()).unwrap().remove(0);
            (table.reported, table.stored)
        });
        assert_eq!((counts, megabytes()), ([(40, 0), (40, 3), (40, 3)], 6), "{vacuum}");
    }
}

#[test]
fn a_damaged_foreign_or_newer_store_is_refused_and_left_alone() {
    for (sql, complaint) in
        [("user_version = 3", "newer"), ("application_id = 7", "damaged"), ("", "damaged")]
    {
        let home = TempDir::new().unwrap();
        let path = home.path().join("runs.db");
        record(home.path(), "a", &[1]);
        match sql {
            "" => std::fs::write(&path, "not a database ".repeat(99)).unwrap(),
            _ => rusqlite::Connection::open(&path).unwrap().execute_batch(&format!("PRAGMA {sql}")).unwrap(),
        }
        let before = std::fs::read(&path).unwrap();
        assert!(Store::open(home.path()).err().unwrap().to_string().contains(complaint));
        assert!(std::fs::read(&path).unwrap() == before);
    }
}

#[test]
fn keys_decide_the_reading_and_counts_stand_in_for_them() {
    let (unknown, whole) = (Overlap::default(), Overlap { is_whole: true, ..Overlap::default() });
    for (counts, overlap, reading) in [
        (&[0, 0][..], whole, Diagnosis::Clean),
        (&[100, 10, 0, 1, 0], unknown, Diagnosis::InFlight),
        (&[100, 10, 1], unknown, Diagnosis::InFlight),
        (&[10_100, 10_010, 10_000], unknown, Diagnosis::Lost),
        (&[10_100, 10_010, 10_000], whole, Diagnosis::InFlight),
        (&[100, 1, 1], Overlap { keys: 1, stuck: 1, ..whole }, Diagnosis::Lost),
        (&[1, 1], Overlap { keys: 1, ..whole }, Diagnosis::Undecided),
        (&[5], unknown, Diagnosis::Undecided),
    ] {
        assert_eq!(read(counts, overlap).0, reading, "{counts:?}");
    }
}
