//! A watch on PostgreSQL's change logs, across a kill.

use rowproof_testkit::{Scratch, Server, wait_until};

use super::Pair;
use crate::fixtures::{DRIFT, DRIFTED, numbered};

#[test]
fn a_watch_with_slots_goes_on_after_a_kill() {
    let server = Server::postgres().start();
    let pair = Pair::of((Scratch::on(&server), Scratch::on(&server)));
    let slots = "--slot of_source --target-slot of_target";
    for database in [&pair.source, &pair.target] {
        database.execute(&numbered(50));
    }
    pair.run(&format!("plan BOTH --watch {slots}"))
        .assert_exit(3)
        .assert_mentions(&["pg_create_logical_replication_slot"]);
    for (database, slot) in [(&pair.source, "of_source"), (&pair.target, "of_target")] {
        database.execute(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'test_decoding')"));
    }
    pair.run(&format!("plan BOTH --watch {slots}")).assert_exit(0);

    let mut first = pair.start(&format!("watch BOTH {slots}"));
    pair.run("prove").assert_exit(0).assert_mentions(&["LSN"]);
    pair.target.execute(DRIFT);
    let table = first.settle(3)["tables"][0].clone();
    assert_eq!(table["basis"], "logs");
    drop(first);

    pair.source.execute("UPDATE t SET v = NULL WHERE id IN (2, 30)");
    let mut second = pair.start(&format!("watch BOTH {slots}"));
    let open = [DRIFTED[0], DRIFTED[2], r#"changed t ["30"]"#];
    pair.run("prove --format jsonl").assert_exit(1).assert_differences(&open);
    assert_eq!(second.settle(3)["tables"][0]["compared"], table["compared"], "it compared the table again");
    assert!(second.records("gap").is_empty());
    pair.run(&format!("repair BOTH --from {} --apply", second.id)).assert_exit(0);
    pair.run("prove").assert_exit(0);
    assert_eq!(pair.run("history --format jsonl").records("trend").len(), 1, "a proof is in no trend");
    second.settle(0);
    second.stop().assert_exit(0);
}

#[test]
fn a_deleted_key_outside_ascii_costs_no_scan() {
    let server = Server::postgres().start();
    let pair = Pair::of((Scratch::on(&server), Scratch::on(&server)));
    let on_both = |sql: &str| [&pair.source, &pair.target].iter().for_each(|side| side.execute(sql));
    on_both(
        "CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t SELECT 'é' || generate_series(1, 2000); ANALYZE t",
    );
    // A session's reads are counted by the time it has ended.
    let rows_read = || -> u64 {
        let others =
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
        wait_until("the sessions have ended", || pair.source.select(others).is_empty());
        let read = "SELECT seq_tup_read + idx_tup_read FROM pg_stat_user_tables JOIN pg_stat_user_indexes USING (relid)";
        pair.source.select(read)[0].parse().unwrap()
    };
    let [idle, deleting] = ["SELECT", "DELETE FROM t WHERE k = 'é7'"].map(|sql| {
        let (before, watcher) = (rows_read(), pair.start("watch BOTH"));
        pair.run("prove").assert_exit(0);
        on_both(sql);
        pair.run("prove").assert_exit(0);
        watcher.stop();
        rows_read() - before
    });
    assert!(deleting < idle + 1000, "{deleting} rows were read, against {idle}");
}

#[test]
fn a_proof_does_not_wait_for_a_transaction_that_keeps_a_lost_slot_from_being_made_again() {
    let server = Server::postgres().setting("max_prepared_transactions", "1").start();
    let pair = Pair::of((Scratch::on(&server), Scratch::on(&server)));
    pair.source.execute(&numbered(50));
    pair.target.execute(&numbered(50));
    let _watcher = pair.start("watch BOTH");
    pair.run("prove").assert_exit(0);
    pair.source.execute("BEGIN; DELETE FROM t; PREPARE TRANSACTION 'open'");
    pair.source.execute("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots");
    pair.target.execute(DRIFT);
    let proof = pair.run("prove --format jsonl --deadline 1m");
    pair.source.execute("ROLLBACK PREPARED 'open'");
    proof.assert_exit(1).assert_differences(&DRIFTED);
}

#[test]
fn a_watch_follows_the_newest_version_of_each_key() {
    let server = Server::postgres().start();
    let pair = Pair::of((Scratch::on(&server), Scratch::on(&server)));
    pair.source.execute("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1,1), (2,2)");
    pair.target.execute(
        "CREATE TABLE t (id int, v int, _peerdb_version int, _peerdb_is_deleted boolean,
            PRIMARY KEY (id, _peerdb_version));
         INSERT INTO t VALUES (1,0,1,false), (1,1,2,false), (2,2,1,false)",
    );
    let mut watcher = pair.start("watch BOTH --target-pipeline peerdb");
    pair.run("prove").assert_exit(0);
    assert_eq!(watcher.settle(0)["tables"][0]["basis"], "logs");
    // Neither changes a compared value: one only brings an old version to the front, and one only marks a row.
    pair.target.execute(
        "UPDATE t SET _peerdb_version = 3 WHERE v = 0; UPDATE t SET _peerdb_is_deleted = true WHERE id = 2",
    );
    pair.run("prove --format jsonl").assert_differences(&[r#"changed t ["1"]"#, r#"missing t ["2"]"#]);
    pair.target.execute("DELETE FROM t WHERE v = 0; INSERT INTO t VALUES (2,2,2,false)");
    pair.run("prove").assert_exit(0);
}
