//! What a server or a user can lack, standbys, and poolers.

use rowproof_model::{ErrorKind, Lack};

use super::*;

fn lacks(url: &str, options: &LogOptions) -> Vec<Lack> {
    logs(&mut *connect(url)).check_log(&[], options).unwrap().lacks
}

#[track_caller]
fn assert_lacks(lacks: &[Lack], expected: &[&str]) {
    let is_each_named = lacks.iter().zip(expected).all(|(lack, words)| lack.problem.contains(words));
    assert!(is_each_named && lacks.len() == expected.len(), "{lacks:#?}");
}

#[test]
fn the_statements_for_what_is_lacking_make_the_log_readable() {
    let mut server = Server::postgres().start();
    let scratch = Scratch::on(&server);
    scratch.execute(
        "CREATE TABLE t (k int PRIMARY KEY); ALTER SYSTEM SET max_wal_senders = 0;
        ALTER SYSTEM SET max_replication_slots = 0",
    );
    server.restart();
    let (url, temporary) = (scratch.create_reader().url, LogOptions::default());
    let found = lacks(&url, &temporary);
    assert_lacks(&found, &["max_replication_slots is 0", "REPLICATION privilege", "max_wal_senders is 0"]);
    assert_fails(logs(&mut *connect(&url)).change_log(&temporary), "cannot open a replication connection");
    found.iter().for_each(|lack| scratch.execute(lack.statement.as_ref().unwrap()));
    scratch.execute("ALTER SYSTEM SET wal_sender_timeout = '1ms'");
    server.restart();
    assert_lacks(&lacks(&url, &temporary), &[]);
    let found = lacks(&url, &slot("mine"));
    assert_lacks(&found, &["does not exist"]);
    scratch.execute(found[0].statement.as_ref().unwrap());

    let mut follower = Follower::start(connect(&url), &["t"], &slot("mine"), None);
    assert_lacks(&lacks(&url, &slot("mine")), &["is in use by process"]);
    assert_lacks(&logs(&mut *follower.connection).check_log(&[], &slot("mine")).unwrap().lacks, &[]);
    let (saved, stamps) = (follower.start.position.clone(), follower.stamps());
    scratch.execute("INSERT INTO t VALUES (1)");
    // A clean shutdown waits for readers that have not confirmed everything.
    let process_file = server.folder().join("data/postmaster.pid");
    let process = std::fs::read_to_string(&process_file).unwrap();
    let mut shut_down = std::process::Command::new("kill");
    assert!(shut_down.args(["-INT", process.lines().next().unwrap()]).status().unwrap().success());
    assert_eq!(follower.failure().kind(), ErrorKind::Disconnected);
    wait_until("the server has shut down", || !process_file.exists());
    server.restart();
    let mut follower = Follower::start(connect(&url), &["t"], &slot("mine"), Some(&saved));
    assert_eq!((follower.catch_up().lines, follower.stamps()), (vec!["0 key 1 = 1".to_owned()], stamps));

    scratch.execute("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf()");
    assert_fails(Err::<(), _>(follower.failure()), "synchronous standby");
    drop(follower);
    assert_lacks(&lacks(&url, &temporary)[..1], &["synchronous_standby_names is `*`"]);

    scratch.execute(
        "ALTER SYSTEM RESET synchronous_standby_names; ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf()",
    );
    wait_until("the slot is invalidated", || {
        scratch.execute("SELECT txid_current(); SELECT pg_switch_wal(); CHECKPOINT");
        scratch.select("SELECT wal_status FROM pg_replication_slots") == ["lost"]
    });
    let found = lacks(&url, &slot("mine"));
    assert_lacks(&found, &["was invalidated"]);
    scratch.execute(found[0].statement.as_ref().unwrap());
    assert_lacks(&lacks(&url, &slot("mine")), &[]);
}

#[test]
fn a_server_that_logs_too_little_says_so() {
    let server = Server::postgres().setting("wal_level", "replica").start();
    let scratch = Scratch::on(&server);
    assert_lacks(&lacks(&scratch.url(), &LogOptions::default()), &["wal_level is replica"]);
    let mut log = logs(&mut *connect(&scratch.url())).change_log(&LogOptions::default()).unwrap();
    assert_fails(log.start(None, &mut |_| {}), "wal_level");

    scratch.execute("CREATE ROLE rds_replication");
    let user = scratch.create_user();
    let found = lacks(&user.url, &LogOptions::default());
    assert!(found[0].then.as_ref().unwrap().contains("rds.logical_replication"));
    assert_eq!(found[1].statement, Some(format!("GRANT rds_replication TO \"{}\"", user.name)));
    scratch.execute("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC");
    assert_lacks(&lacks(&user.url, &LogOptions::default()), &["pg_control_system"]);
}

#[test]
fn a_slot_of_another_kind_is_refused() {
    let (scratch, other) = (database(""), database(""));
    other.execute("SELECT pg_create_logical_replication_slot('foreign', 'test_decoding')");
    scratch.execute(
        "SELECT pg_create_logical_replication_slot('binary', 'pgoutput'), pg_create_physical_replication_slot('physical'),
            pg_create_logical_replication_slot('early', 'test_decoding', false, true)",
    );
    for (name, problem) in [
        ("foreign", "another database"),
        ("binary", "test_decoding"),
        ("physical", "test_decoding"),
        ("early", "two_phase"),
        ("it's \\", "does not exist"),
    ] {
        assert_lacks(&lacks(&scratch.url(), &slot(name)), &[problem]);
    }
}

#[test]
fn a_pooler_carries_the_log_or_is_named_as_the_obstacle() {
    let scratch = database("CREATE TABLE t (k int PRIMARY KEY)");
    for ignored in ["extra_float_digits", "replication"] {
        let pooler =
            Server::pgbouncer(scratch.endpoint()).setting("ignore_startup_parameters", ignored).start();
        let url = scratch.url_at_port(pooler.port());
        if let [lack] = &lacks(&url, &LogOptions::default())[..] {
            assert!(lack.then.as_ref().unwrap().contains("poolers"), "{lack:?}");
            assert_fails(logs(&mut *connect(&url)).change_log(&LogOptions::default()), "poolers");
            continue;
        }
        let mut follower = Follower::start(connect(&url), &["t"], &LogOptions::default(), None);
        scratch.execute("INSERT INTO t VALUES (1); DELETE FROM t");
        assert_eq!(follower.catch_up().lines, ["0 key 1 = 1", "0 key 1 gone"]);
    }
}

#[test]
fn a_standby_is_followed_from_version_16_until_it_is_promoted() {
    let primary = Server::postgres().start();
    let scratch = Scratch::on(&primary);
    scratch.execute("CREATE TABLE t (k int PRIMARY KEY)");
    let standby = Server::postgres().standby_of(primary.endpoint()).start();
    let (url, options) = (scratch.url_at_port(standby.port()), LogOptions::default());
    let history = |url: &str| logs(&mut *connect(url)).log_end().unwrap().history;
    assert_eq!(history(&url), history(&scratch.url()));
    let mut follower = None;
    if scratch.select("SELECT current_setting('server_version_num')::int < 160000") == ["t"] {
        assert_lacks(&lacks(&url, &options), &["before PostgreSQL 16"]);
    } else {
        assert_lacks(&lacks(&url, &options), &[]);
        let mut connection = connect(&url);
        let mut log = logs(&mut *connection).change_log(&options).unwrap();
        let mut prompt = |reason: &str| {
            assert!(reason.contains("pg_log_standby_snapshot"), "{reason}");
            scratch.execute("SELECT pg_log_standby_snapshot(); CREATE TABLE flushed ()");
        };
        let start = log.start(None, &mut prompt).unwrap();
        let follower = follower.insert(Follower { log, connection, start });
        follower.follow(&["t"], |_| {});
        let stamps = follower.stamps();
        scratch.execute("INSERT INTO t VALUES (1); ALTER TABLE t ADD v int");
        let on_standby = standby.endpoint();
        wait_until("it is replayed", || on_standby.try_query(scratch.name(), "SELECT v FROM t").is_ok());
        assert_eq!(follower.catch_up().lines, ["0 key 1 = 1"]);
        assert_ne!(follower.stamps(), stamps);
    }
    standby.endpoint().administer("SELECT pg_promote()");
    assert_ne!(history(&url), history(&scratch.url()));
    follower.iter_mut().for_each(|it| assert_eq!(it.failure().kind(), ErrorKind::Disconnected));
}
