#![allow(clippy::unwrap_used)]

use std::path::Path;
use std::sync::Arc;

use rowproof_model::{
    Audit, Basis, ByKind, Choices, Command, DateTime, Difference, LogStatus, Mode, Proven, RunStart, Sides,
    StateEdit, Subject, TableStatus, Verdict, WatchReporter, WatchState, WatchStatus,
};
use tempfile::TempDir;

use super::events::MOST_EVENTS;
use super::*;
use crate::tests::{difference, record, subject};
use crate::{Retention, RunHeader};

fn now() -> DateTime {
    let seconds = jiff::Timestamp::now().as_second();
    DateTime {
        date: rowproof_model::Date::from_days(seconds / 86_400),
        nanos: seconds % 86_400 * 1_000_000_000,
    }
}

fn begin(home: &Path, id: &str, most: u64) -> WatchRecorder {
    let start = RunStart {
        id: id.to_owned(),
        started: now(),
        addresses: Sides::default(),
        mode: Mode::Rows,
        from: None,
    };
    let header = RunHeader { command: Command::Watch, ..RunHeader::default() };
    let mut recorder = WatchRecorder::begin(Store::open(home).unwrap(), &start, &header, &(), most).unwrap();
    recorder.planned(&[subject()], &Choices::default()).unwrap();
    recorder
}

/// Of the one table, which is proven and has `changed` rows open.
fn status(changed: u64) -> WatchStatus {
    let table = TableStatus {
        basis: Basis::Logs,
        proven: Some(Proven { at: now(), positions: Sides::default() }),
        open: ByKind { changed, ..ByKind::default() },
        ..TableStatus::default()
    };
    let logs = Sides::from_fn(|_| LogStatus { position: Some("1".to_owned()), ..LogStatus::default() });
    WatchStatus { at: now(), logs, waiting_for: None, tables: vec![table] }
}

/// The verdict, the number of open differences, and the keys of those that are stored.
fn standing(home: &Path, id: &str) -> (Verdict, u64, Vec<u8>) {
    let store = Store::open(home).unwrap();
    let (run, mut keys) = (store.find(Some(id)).unwrap(), Vec::new());
    let tables = store.tables(&run).unwrap();
    let mut take = |difference: &Difference| {
        keys.extend(difference.order.last());
        Ok(())
    };
    tables.iter().for_each(|table| store.differences(&run, table, &mut take).unwrap());
    (store.watch_result(&run).unwrap().verdict, tables.iter().map(|table| table.reported).sum(), keys)
}

#[test]
fn open_differences_come_and_go_within_their_limit() {
    let home = TempDir::new().unwrap();
    let mut recorder = begin(home.path(), "w", 2);
    [2, 2, 4, 6].into_iter().for_each(|key| recorder.differs(&[difference(key)]).unwrap());
    recorder.status(&status(3)).unwrap();
    assert_eq!(standing(home.path(), "w"), (Verdict::Different, 3, vec![2, 4]));
    [2, 6].into_iter().for_each(|key| recorder.resolved(&[difference(key)], now()).unwrap());
    recorder.differs(&[difference(8)]).unwrap();
    recorder.status(&status(2)).unwrap();
    assert_eq!(standing(home.path(), "w"), (Verdict::Different, 2, vec![4, 8]));
    [4, 8].into_iter().for_each(|key| recorder.resolved(&[difference(key)], now()).unwrap());
    recorder.status(&status(0)).unwrap();
    assert_eq!(recorder.end(Vec::new(), Audit::default()).unwrap().verdict, Verdict::Identical);
    assert_eq!(standing(home.path(), "w"), (Verdict::Identical, 0, Vec::new()));
}

#[test]
fn only_a_proven_watch_that_keeps_up_is_identical() {
    let home = TempDir::new().unwrap();
    let (mut recorder, verdict) = (begin(home.path(), "w", 9), || standing(home.path(), "w").0);
    assert_eq!(verdict(), Verdict::Inconclusive);
    let mut after = |change: fn(&mut WatchStatus)| {
        let mut status = status(0);
        change(&mut status);
        recorder.status(&status).unwrap();
        verdict()
    };
    assert_eq!(after(|status| status.tables[0].proven = None), Verdict::Inconclusive);
    assert_eq!(after(|status| status.tables[0].backlog = 1), Verdict::Identical);
    assert_eq!(after(|status| status.tables[0].has_gap = true), Verdict::Inconclusive);
    assert_eq!(after(|status| status.tables[0].is_stale = true), Verdict::Inconclusive);
    assert_eq!(after(|status| (status.at.date.year, status.tables[0].resolved) = (2000, 1)), Verdict::Failed);
    assert_eq!(after(|_| {}), Verdict::Identical);
    drop(recorder);
    assert_eq!(verdict(), Verdict::Failed);
    let stopped_early = begin(home.path(), "x", 9).end(Vec::new(), Audit::default()).unwrap();
    assert!(
        stopped_early.verdict == Verdict::Failed && stopped_early.errors[0].to_string().contains("1 table")
    );
}

#[test]
fn a_table_keeps_its_differences_while_others_come_and_go() {
    let home = TempDir::new().unwrap();
    let mut recorder = begin(home.path(), "w", 9);
    recorder.differs(&[difference(2)]).unwrap();
    let other = Arc::new(Subject { selector: "other".to_owned(), ..(*subject()).clone() });
    let moved = Arc::new(Subject { number: 1, ..(*subject()).clone() });
    recorder.planned(&[other.clone(), moved], &Choices::default()).unwrap();
    recorder.status(&status(1)).unwrap();
    assert_eq!(standing(home.path(), "w"), (Verdict::Different, 1, vec![2]));
    recorder.planned(&[other], &Choices::default()).unwrap();
    assert_eq!(standing(home.path(), "w"), (Verdict::Inconclusive, 0, Vec::new()));
}

#[test]
fn only_the_latest_events_are_kept() {
    let home = TempDir::new().unwrap();
    let (mut recorder, at) = (begin(home.path(), "w", 9), now());
    recorder.gap(&[subject()], "it was truncated", at).unwrap();
    (0..1500).for_each(|key| recorder.resolved(&[difference(key)], at).unwrap());
    recorder.status(&status(0)).unwrap();
    let store = Store::open(home.path()).unwrap();
    let events = store.watch_events(&store.find(None).unwrap()).unwrap();
    assert!(matches!(&events[0], WatchEvent::Gap { reason, .. } if reason == "it was truncated"));
    assert_eq!(
        (events.len(), &events[1]),
        (1 + MOST_EVENTS, &WatchEvent::Resolved { difference: difference(500), at })
    );
}

#[test]
fn retention_spares_a_running_watch_and_then_takes_its_state() {
    let home = TempDir::new().unwrap();
    let (claim, mut recorder) =
        (WatchClaim::take(home.path(), "pair", "w").unwrap(), begin(home.path(), "w", 9));
    drop(claim.state().unwrap());
    recorder.differs(&[difference(2)]).unwrap();
    recorder.status(&status(1)).unwrap();
    ["a", "b"].into_iter().for_each(|id| record(home.path(), id, &[1, 2]));
    let (store, state) = (Store::open(home.path()).unwrap(), home.path().join("watches/pair/state.db"));
    store.prune(Retention { runs: 1, differences: 1, bytes: 1 << 30 }).unwrap();
    assert_eq!((standing(home.path(), "w").2, store.running_watches().unwrap().len()), (vec![2], 1));
    drop((claim, recorder));
    store.prune(Retention { runs: 9, differences: 9, bytes: 1 << 30 }).unwrap();
    assert!(state.exists() && store.running_watches().unwrap().is_empty());
    store.prune(Retention { runs: 1, differences: 1, bytes: 1 << 30 }).unwrap();
    assert!(!state.exists());
}

#[test]
fn a_state_is_an_ordered_map_that_the_next_watch_finds() {
    let home = TempDir::new().unwrap();
    let take = |id| WatchClaim::take(home.path(), "pair", id);
    let put = |key: &[u8]| StateEdit::Put { key: key.to_vec(), value: key.repeat(2) };
    let edits = [
        put(b""),
        put(b"a"),
        put(b"b"),
        put(b"c"),
        put(b"\xff"),
        StateEdit::DeleteRange { from: b"a".to_vec(), to: b"c".to_vec() },
        put(b"a\0"),
        StateEdit::Delete { key: b"\xff".to_vec() },
    ];
    let keys = |state: &StateFile, most| {
        Vec::from_iter(state.range(b"", b"\xff\xff", most).unwrap().into_iter().map(|it| it.0))
    };
    let claim = take("first").unwrap();
    assert!(take("second").err().unwrap().to_string().starts_with("watch first already"));
    for state in [claim.state().unwrap().0, StateFile::temporary().unwrap()] {
        state.write(&edits[..4], false).and_then(|()| state.write(&edits[4..], true)).unwrap();
        assert_eq!(
            (keys(&state, usize::MAX), keys(&state, 1).len()),
            (vec![vec![], b"a\0".to_vec(), b"c".to_vec()], 1)
        );
    }
    drop(claim);
    let claim = take("second").unwrap();
    assert_eq!(claim.state().unwrap().0.get(b"c").unwrap().unwrap(), b"cc");
    std::fs::write(home.path().join("watches/pair/state.db"), [7; 5000]).unwrap();
    let (state, was_discarded) = claim.state().unwrap();
    assert!(was_discarded && state.get(b"c").unwrap().is_none());
}

#[test]
fn each_request_is_received_once_and_has_its_own_answer() {
    let home = TempDir::new().unwrap();
    let (_recorder, store) = (begin(home.path(), "w", 9), Store::open(home.path()).unwrap());
    let (watch, mut inbox) = (store.find(None).unwrap(), Inbox::of(home.path(), "w"));
    let [plain, with_structure] =
        [false, true].map(|structure| ProofRequest::send(&store, &watch, structure).unwrap());
    let mut received = inbox.receive();
    received.sort_by_key(|request| request.structure);
    assert_eq!((received.len(), inbox.receive().len()), (2, 0));
    received[1].answer(Ok("proof".to_owned())).unwrap();
    assert_eq!([&plain, &with_structure].map(|it| it.answer().unwrap()), [None, Some("proof".to_owned())]);
    drop(plain);
    assert_eq!([0, 1].map(|at| received[at].is_withdrawn()), [true, false]);
}

#[test]
fn samples_keep_their_peaks_in_a_fixed_room_and_outlast_a_restart() {
    let (home, began) = (TempDir::new().unwrap(), now());
    let at = |hours: i64| began.plus(hours * 3600 * 1_000_000_000).unwrap();
    let mut recorder = begin(home.path(), "a", 9);
    for (hours, open) in (0..3000).step_by(5).zip(1..) {
        recorder.status(&WatchStatus { at: at(hours), ..status(open) }).unwrap();
    }
    recorder.status(&WatchStatus { at: at(2995), ..status(0) }).unwrap();
    begin(home.path(), "b", 9).status(&WatchStatus { at: at(3000), ..status(7) }).unwrap();
    let store = Store::open(home.path()).unwrap();
    let count = store.connection.query_row("SELECT count(*) FROM watch_samples", [], |row| row.get(0));
    assert_eq!(count, Ok((1 + 5 + Span::SLOTS) + 3));
    let open = |span| {
        let end = crate::run::timestamp(at(3000)).unwrap();
        let samples = store.watch_samples(&store.find(Some("b")).unwrap(), span, end).unwrap();
        Vec::from_iter(samples.iter().filter_map(|sample| sample.open))
    };
    assert_eq!(open(Span::Day), [7]);
    store
        .connection
        .execute("UPDATE runs SET job = 'j', header = json_set(header, '$.job', 'j')", [])
        .unwrap();
    assert_eq!((open(Span::HalfHour), open(Span::Day)), (vec![7], vec![597, 598, 599, 600, 7]));
}
