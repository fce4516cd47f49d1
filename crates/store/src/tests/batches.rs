//! Whether a difference is in a batch or has a row of its own changes no answer.

use std::collections::BTreeSet;

use fastrand::Rng;
use rowproof_model::{Checkpoints, Evidence};

use super::scale::{begin_in_series, end, paged, tell, trend};
use super::*;

/// Stores a run with a commit after each of `commits`, and returns its differences in the order in which it gives them back.
fn store_in_parts(home: &Path, id: &str, commits: Vec<Vec<Difference>>) -> Vec<Difference> {
    let (mut recorder, mut table) =
        (begin_in_series(home, id), TableResult::new(subject(), Verdict::Different));
    table.rows = Sides::from_fn(|_| Some(1));
    for part in &commits {
        table.found.changed += tell(&mut recorder, part.clone()).found.total();
        recorder.commit(|_, _| Ok(())).unwrap();
    }
    end(recorder, id, Verdict::Different, table);
    let mut all = commits.concat();
    all.sort_by(|one, other| one.order.cmp(&other.order));
    all
}

/// Tells `recorder` of them as a scanning thread does.
fn tell_encoded(recorder: &mut Recorder, differences: &[Difference]) {
    let mut encoder = recorder.encoder();
    encoder.encode(differences);
    recorder.differences(differences, &mut *encoder).unwrap();
}

#[test]
fn batches_that_threads_make_are_stored_in_turn_up_to_the_limit_and_found_for_a_checkpoint() {
    for seed in 0..20 {
        let (home, random) = (TempDir::new().unwrap(), &mut Rng::with_seed(seed));
        let (mut recorder, parts, room) =
            (begin(home.path(), "a"), stretches(random), random.usize(300..1_000));
        recorder.room = room as u64;
        for part in &parts {
            tell_encoded(&mut recorder, part);
            if random.u8(..4) == 0 {
                recorder.flush().unwrap();
            }
        }
        recorder.commit(|_, _| Ok(())).unwrap();
        let (store, mut all) = (Store::open(home.path()).unwrap(), parts.concat());
        let table = store.tables(&store.find(None).unwrap()).unwrap().remove(0);
        assert_eq!((table.reported, table.stored), (all.len() as u64, all.len().min(room) as u64));
        all.truncate(room);
        all.sort_by(|one, other| one.order.cmp(&other.order));
        assert!(paged(&store, Cursor::default()) == all, "seed {seed}");
        let (first, last, mut times) = (&all[20].order, &all[all.len() - 20].order, Vec::new());
        let mut take = |one: &Difference| {
            times.push(one.checked);
            Ok(())
        };
        crate::RunCheckpoints::open(home.path(), "a", 1)
            .unwrap()
            .reported(0, first, last, &mut take)
            .unwrap();
        let wanted = all.iter().filter(|one| (first..=last).contains(&&one.order));
        assert!(wanted.map(|one| one.checked).eq(times), "seed {seed}");
    }
}

#[test]
fn a_batch_of_a_thread_is_one_row_and_none_is_made_once_the_store_is_full() {
    let home = TempDir::new().unwrap();
    let (mut recorder, all) = (begin(home.path(), "a"), Vec::from_iter((0..160).map(difference)));
    recorder.room = 80;
    all.chunks(40).take(3).for_each(|some| tell_encoded(&mut recorder, some));
    recorder.flush().unwrap();
    assert_eq!(stored(&recorder.store), (2, 0));
    let mut encoder = recorder.encoder();
    encoder.encode(&all[120..]);
    assert!(encoder.downcast::<crate::batches::BatchEncoder>().unwrap().batch.is_none());
}

/// How many batches the store has, and how many differences outside them.
fn stored(store: &Store) -> (u64, u64) {
    let sql = "SELECT (SELECT count(*) FROM batches), (SELECT count(*) FROM differences)";
    store.connection.query_row(sql, [], |row| row.try_into()).unwrap()
}

/// Ascending stretches of keys that repeat, overlap and come in any order. Each difference has a time of its own.
fn stretches(random: &mut Rng) -> Vec<Vec<Difference>> {
    let (mut id, mut nanos) = (0, 0);
    let mut stretch = |_| {
        if random.bool() {
            id = random.u16(..2_000);
        }
        let (count, block) = (random.usize(1..120), Some(random.u32(..2)));
        let one = |_| {
            (id, nanos) = (id + random.u16(..3), nanos + 1);
            let mut one = Difference { block, ..difference(id) };
            one.checked.nanos = nanos;
            one.columns.extend((one.kind == Kind::Changed && id % 100 == 0).then_some(11));
            one
        };
        (0..count).map(one).collect()
    };
    (0..12).map(&mut stretch).collect()
}

#[test]
fn pages_filters_and_overlaps_are_right_in_whatever_order_differences_came() {
    for seed in 0..8 {
        let (home, random) = (TempDir::new().unwrap(), &mut Rng::with_seed(seed));
        let [earlier, all] = ["a", "b"].map(|id| store_in_parts(home.path(), id, stretches(random)));
        let store = Store::open(home.path()).unwrap();
        let (batches, rows) = stored(&store);
        assert!(batches > 0 && rows > 0, "seed {seed}");
        let key = all[random.usize(..all.len())].order.clone();
        let id = u16::from_be_bytes([key[0], key[1]]);
        for cursor in [
            Cursor::default(),
            Cursor { key: key.clone(), ..Cursor::default() },
            Cursor { kind: Some(Kind::Missing), ..Cursor::default() },
            Cursor { column: Some(11), ..Cursor::default() },
            Cursor { key_prefix: Some(id.to_string()), ..Cursor::default() },
        ] {
            let wanted = all.iter().filter(|one| {
                one.order >= cursor.key
                    && cursor.kind.is_none_or(|kind| kind == one.kind)
                    && cursor.column.is_none_or(|at| one.columns.contains(&at))
                    && (cursor.key_prefix.is_none() || one.order == key)
            });
            assert!(paged(&store, cursor.clone()).iter().eq(wanted), "seed {seed}: {cursor:?}");
        }
        let [earlier, all] =
            [earlier, all].map(|all| BTreeSet::from_iter(all.into_iter().map(|one| one.order)));
        assert_eq!(trend(&store).1, earlier.intersection(&all).count() as u64, "seed {seed}");
    }
}

#[test]
fn ranges_that_are_scanned_at_once_are_all_batched_until_they_are_pruned() {
    let home = TempDir::new().unwrap();
    let turn = |turn: u16| {
        let at = |at: u16| {
            [1, 2].map(|block| Difference { block: Some(block.into()), ..difference(block * 1_000 + at) })
        };
        (turn * 50..turn * 50 + 50).flat_map(at).collect()
    };
    let all = store_in_parts(home.path(), "a", (0..3).map(turn).collect());
    let store = Store::open(home.path()).unwrap();
    assert_eq!((stored(&store), replay(home.path(), "a").differences), ((6, 0), all));
    record(home.path(), "b", &[1]);
    store.prune(Retention { runs: 9, differences: 1, bytes: u64::MAX }).unwrap();
    assert_eq!(stored(&store), (0, 1));
}

#[test]
fn a_batch_keeps_its_format_and_a_damaged_one_is_refused() {
    let home = TempDir::new().unwrap();
    let first = Difference {
        held_keys: Sides { source: None, target: Some(RowBuf::from_iter([Value::text("0")])) },
        key_repeats: true,
        persistence: Persistence::Persistent,
        evidence: Some(Evidence::Fence),
        ..difference(0)
    };
    let all =
        store_in_parts(home.path(), "a", vec![[first].into_iter().chain((1..40).map(difference)).collect()]);
    assert_eq!(replay(home.path(), "a").differences, all);
    let store = Store::open(home.path()).unwrap();
    let (body, size): (Vec<u8>, usize) =
        store.connection.query_row("SELECT body, size FROM batches", [], |row| row.try_into()).unwrap();
    let row = |text: &str| [b"\x01\x0d\x02\0\0\0\0\0\0\0\0\0\x0c\x01", text.as_bytes()].concat();
    let rest = b"\x01\x01\0\x01\x03\x0c\x010\x01\0\0\x01\x01\0\xd0\x1f\x0a\x04\0";
    let wanted = [&b"\x02\0\0\x02"[..], &row("a"), &row("b"), rest].concat();
    assert_eq!(crate::database::decompress(&body, size).ok().unwrap()[..wanted.len()], wanted);
    // These are stored as their positions.
    assert!(Kind::ALL.starts_with(&[Kind::Missing, Kind::Extra, Kind::Changed]));
    assert!(Persistence::ALL.starts_with(&[
        Persistence::Unknown,
        Persistence::Persistent,
        Persistence::Unsettled
    ]));
    assert!(Evidence::ALL.starts_with(&[Evidence::Fence, Evidence::Timer]));
    for damage in ["size = size + 1", "size = 1 << 60", "size = 99, body = substr(body, 1, 50)"] {
        store.connection.execute(&format!("UPDATE batches SET {damage}"), []).unwrap();
        let error = store.replay(&store.find(None).unwrap(), &mut Heard::default()).unwrap_err();
        assert!(error.to_string().contains("is damaged"), "{damage}: {error}");
    }
}
