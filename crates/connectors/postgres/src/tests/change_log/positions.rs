//! Starting, going on, and what is visible.

use rowproof_model::ErrorKind;
use rowproof_testkit::{Effect, Proxy, Way};

use super::*;

const TABLE: &str = "CREATE TABLE t (k int PRIMARY KEY)";

/// It has the database's name.
fn with_slot() -> (Scratch, LogOptions) {
    let scratch = database(&format!(
        "{TABLE}; SELECT pg_create_logical_replication_slot(current_database(), 'test_decoding')"
    ));
    let options = slot(scratch.name());
    (scratch, options)
}

fn slots(scratch: &Scratch, fields: &str) -> Vec<String> {
    scratch.select(&format!("SELECT {fields} FROM pg_replication_slots WHERE database = current_database()"))
}

#[test]
fn a_commit_that_waits_for_a_standby_is_read_but_not_visible() {
    let scratch = database(TABLE);
    let mut follower = Follower::of(&scratch, &["t"]);
    let writer = Writer::stalled(&scratch, "INSERT INTO t VALUES (1)");
    scratch.execute("INSERT INTO t VALUES (2)");
    let (heard, progress) = follower.read_to_end(|progress| &progress.read);
    assert_eq!(heard.lines, ["0 key 1 = 1", "0 key 2 = 2"]);
    assert_eq!(scratch.select("TABLE t"), ["2"]);
    assert!(progress.visible.order < heard.commits[0]);
    drop(writer);
    follower.catch_up();
    assert_eq!(scratch.select("TABLE t"), ["1", "2"]);

    let (before, _writer) = (follower.end(), Writer::stalled(&scratch, "ALTER TABLE t ADD v int"));
    let (_, progress) = follower.read_to_end(|progress| &progress.read);
    assert!(progress.visible.order < progress.read.order && before.order < progress.read.order);
}

#[test]
fn a_start_waits_until_earlier_commits_are_visible_and_says_for_whom() {
    let (scratch, users) = with_slot();
    for (options, key) in [(LogOptions::default(), "1"), (users, "2")] {
        let mut writer = Some(Writer::stalled(&scratch, &format!("INSERT INTO t VALUES ({key})")));
        let expected = format!("the open transaction of process {} to end", writer.as_ref().unwrap().process);
        let mut log = logs(&mut *connect(&scratch.url())).change_log(&options).unwrap();
        // The slot may be waiting for another test's writer, which may in turn be waiting for a slot.
        let mut end_writer = |reason: &str| {
            assert!(
                reason == expected || options.slot.is_none() && reason.contains("transaction"),
                "{reason}"
            );
            writer = None;
        };
        log.start(None, &mut end_writer).unwrap();
        assert_eq!(scratch.select("SELECT max(k) FROM t"), [key]);
    }
}

#[test]
fn a_start_that_waits_can_be_cancelled_and_leaves_nothing() {
    let scratch = database(TABLE);
    let _writer = Writer::waiting_for("ClientRead", &scratch, "BEGIN; INSERT INTO t VALUES (1)");
    let mut log = logs(&mut *connect(&scratch.url())).change_log(&LogOptions::default()).unwrap();
    let canceller = log.canceller();
    assert_eq!(log.start(None, &mut |_| canceller.cancel()).unwrap_err().kind(), ErrorKind::Interrupted);
    wait_until("the slot is gone", || slots(&scratch, "1").is_empty());
}

#[test]
fn the_end_covers_an_asynchronous_commit_and_is_reached_beside_an_open_transaction() {
    let scratch = database(TABLE);
    let mut follower = Follower::of(&scratch, &["t"]);
    scratch.execute("SET synchronous_commit = off; INSERT INTO t VALUES (1)");
    let _writer = Writer::waiting_for("ClientRead", &scratch, "BEGIN; INSERT INTO t VALUES (2)");
    assert_eq!(follower.catch_up().lines, ["0 key 1 = 1"]);
    scratch.execute("SELECT pg_switch_wal()");
    assert!(follower.catch_up().lines.is_empty());
}

#[test]
fn a_temporary_slot_confirms_what_is_read_and_ends_with_its_reader() {
    let scratch = database(TABLE);
    let mut follower = Follower::of(&scratch, &["t"]);
    scratch.execute("INSERT INTO t VALUES (1)");
    let visible = follower.read_to_end(|progress| &progress.visible).1.visible;
    wait_until("it is confirmed", || {
        follower.log.read(&mut Heard::default()).unwrap();
        slots(&scratch, &format!("temporary, confirmed_flush_lsn - '0/0' >= {}", visible.order)) == ["t|t"]
    });
    drop(follower);
    wait_until("the slot is gone", || slots(&scratch, "1").is_empty());
    let again = Follower::start(connect(&scratch.url()), &["t"], &LogOptions::default(), Some(&visible));
    assert_eq!(again.start.gap.unwrap(), "a temporary slot ends with its connection");
}

#[test]
fn a_users_slot_goes_on_from_a_saved_position_or_says_why_not() {
    let (scratch, options) = with_slot();
    let start = |from: Option<&LogPosition>| Follower::start(connect(&scratch.url()), &["t"], &options, from);
    scratch.execute("INSERT INTO t VALUES (1)");
    let mut follower = start(None);
    let first = follower.start.position.clone();
    scratch.execute("INSERT INTO t VALUES (2)");
    let (heard, LogProgress { visible: saved, .. }) = follower.read_to_end(|progress| &progress.visible);
    assert_eq!(heard.lines, ["0 key 2 = 2"]);
    follower.log.release(&saved).unwrap();
    scratch.execute("INSERT INTO t VALUES (3)");
    follower.catch_up();
    wait_until("it is confirmed", || {
        slots(&scratch, "confirmed_flush_lsn - '0/0'") == [saved.native.as_str()]
    });
    drop(follower);

    let mut follower = start(Some(&saved));
    assert_eq!(follower.start, LogStart { position: saved.clone(), gap: None });
    assert_eq!(follower.catch_up().lines, ["0 key 3 = 3"]);
    drop(follower);

    let elsewhere = LogPosition { history: "1/1".into(), ..saved.clone() };
    let ahead = LogPosition { native: u64::MAX.to_string(), ..saved.clone() };
    for (from, reason) in [(first, "was advanced"), (elsewhere, "failed over"), (ahead, "restored")] {
        let mut follower = start(Some(&from));
        assert!(follower.start.gap.as_ref().unwrap().contains(reason), "{reason}");
        assert!(follower.catch_up().lines.is_empty());
    }
    wait_until("the slot is free", || slots(&scratch, "active") == ["f"]);
    scratch.execute("SELECT pg_drop_replication_slot(current_database())");
    assert!(start(Some(&saved)).start.gap.unwrap().ends_with("does not exist"));
    let mut log = logs(&mut *connect(&scratch.url())).change_log(&options).unwrap();
    assert_fails(log.start(None, &mut |_| {}), "pg_create_logical_replication_slot");
}

#[test]
fn a_lost_a_stalled_and_a_cancelled_stream_are_errors() {
    let scratch = database(TABLE);
    let mut follower = Follower::of(&scratch, &["t"]);
    scratch.execute("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database()");
    assert_eq!(follower.failure().kind(), ErrorKind::Disconnected);

    let mut follower = Follower::of(&scratch, &["t"]);
    follower.log.canceller().cancel();
    assert_eq!(follower.failure().kind(), ErrorKind::Interrupted);

    let proxy = Proxy::to(SERVER.0.port());
    let url = format!("{}?stall_timeout=2", scratch.url_at_port(proxy.port()));
    let mut follower = Follower::start(connect(&url), &["t"], &LogOptions::default(), None);
    // Only the stream carries so much before the next status is due.
    proxy.trap(Way::ToClient, 50_000, Effect::Stall);
    scratch.execute("INSERT INTO t SELECT generate_series(1, 5000)");
    let error = follower.failure();
    assert!(error.kind() == ErrorKind::Disconnected && error.to_string().contains("stalled"), "{error}");
}
