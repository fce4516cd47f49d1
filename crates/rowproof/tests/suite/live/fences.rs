//! What a run says when a fence arrives, does not arrive, or cannot be had.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use rowproof_testkit::{Load, Replica, Replication, wait_until};

use super::{KINDS, arguments, assert_all, compare, replica, urls, values, writes};
use crate::cli::{Outcome, Rowproof};

const QUICK: &str = "--retry-delay 20ms --retry-max 2";

/// A filter that loses a row on any target, even one that cannot be written.
const LOSE_SEVEN: [&str; 2] = ["--target-where", "id <> 7"];

fn define(replica: &Replica, table: &str) {
    replica.define(&format!("CREATE TABLE {table} (id int PRIMARY KEY, n int)"));
    replica.on_source(&format!("INSERT INTO {table} VALUES {}", values(0..20, "0")));
    replica.catch_up();
}

#[test]
fn the_fence_arrives_on_an_idle_source() {
    for replica in KINDS.into_iter().map(replica) {
        define(&replica, "idle");
        let outcome = compare(&replica, &format!("idle {QUICK}"), &LOSE_SEVEN);
        outcome.assert_exit(1).assert_differences(&[r#"missing idle ["7"]"#]);
        assert_all(outcome.assert_mentions(&["behind a fence"]), "persistent", "fence");
        compare(&replica, "idle --live", &[]).assert_exit(0);
        compare(&replica, "idle", &LOSE_SEVEN).assert_exit(1).assert_mentions(&["--live rechecks them"]);
    }
}

#[test]
fn stopped_replication_convicts_nothing_and_is_not_called_lag() {
    for replica in KINDS.into_iter().map(replica) {
        writes::define(&replica, "paused");
        replica.pause();
        replica.on_source(
            "DELETE FROM paused WHERE id = 1000; UPDATE paused SET n = 1 WHERE id = 1001;
            INSERT INTO paused VALUES (5000, 0, 0, '')",
        );
        let load = writes::start(replica.source.endpoint(), "paused", 1);
        let outcome = compare(&replica, &format!("paused {QUICK} --fence-wait 200ms"), &[]);
        assert_all(outcome.assert_exit(3).assert_mentions(&["did not arrive"]), "unsettled", "fence");
        assert!(outcome.records("table")[0]["lag_seconds"].as_f64().unwrap() >= 0.2);
        drop(load);
        for outcome in [&outcome, compare(&replica, "paused", &[]).assert_exit(1)] {
            let notes = outcome.assert_mentions(&["replication has stopped"]).records("table")[0]["notes"]
                .to_string();
            assert!(!notes.contains("lag") && !notes.contains("in flight"), "{notes}");
        }
        replica.resume();
        compare(&replica, &format!("paused {QUICK} --fence-wait 100s"), &[]).assert_exit(0);
    }
}

#[test]
fn a_stream_that_an_error_has_ended_is_not_called_lag() {
    for replica in [Replication::Logical, Replication::Binlog].into_iter().map(replica) {
        define(&replica, "broken");
        replica.on_target("INSERT INTO broken VALUES (50, 1)");
        replica.on_source("INSERT INTO broken VALUES (50, 0)");
        let outcome = compare(&replica, &format!("broken {QUICK} --fence-wait 300ms"), &[]);
        replica.on_target("DELETE FROM broken WHERE id = 50");
        replica.resume();
        outcome.assert_exit(3).assert_mentions(&["replication has stopped"]);
    }
}

#[test]
fn without_the_privilege_timers_decide_and_the_report_names_it() {
    for (kind, privilege) in
        KINDS.into_iter().zip(["pg_control_system", "pg_replication_slots", "privilege on the target"])
    {
        let replica = replica(kind);
        define(&replica, "unprivileged");
        let urls = replica.create_reader("reader");
        match kind {
            Replication::Physical => {
                replica.define("REVOKE EXECUTE ON FUNCTION pg_control_system FROM public")
            }
            Replication::Logical => replica.define("REVOKE SELECT ON pg_replication_slots FROM public"),
            Replication::Binlog => {}
        }
        let outcome = Rowproof::new().run(&arguments(&urls, &format!("unprivileged {QUICK}"), &LOSE_SEVEN));
        assert_all(
            outcome.assert_exit(1).assert_mentions(&["on timers alone", privilege]),
            "persistent",
            "timer",
        );
    }
}

#[test]
fn a_heartbeat_stands_in_for_a_position() {
    let replica = replica(Replication::Binlog);
    define(&replica, "beaten");
    replica.define(
        "CREATE TABLE beat (id int PRIMARY KEY, at timestamp(6)); INSERT INTO beat VALUES (1, now(6))",
    );
    // This user can read no position.
    let urls = replica.create_reader("listener");
    let beat = |_| "UPDATE beat SET at = now(6);".to_owned();
    let _beating = Load::start(replica.source.endpoint(), Replica::DATABASE, Duration::from_millis(20), beat);
    let run = |wait| {
        let more =
            [&LOSE_SEVEN[..], &["--fence-query", "SELECT at FROM beat", "--fence-wait", wait]].concat();
        Rowproof::new().run(&arguments(&urls, &format!("beaten {QUICK}"), &more))
    };
    replica.pause();
    replica.on_source("UPDATE beaten SET n = 1");
    assert_all(run("200ms").assert_exit(3), "unsettled", "fence");
    replica.resume();
    assert_all(
        run("100s").assert_exit(1).assert_differences(&[r#"missing beaten ["7"]"#]),
        "persistent",
        "fence",
    );
}

#[test]
fn a_keyless_table_under_load_shows_only_its_lost_copy() {
    for replica in [Replication::Logical, Replication::Binlog].into_iter().map(replica) {
        let identity = if replica.kind == Replication::Logical {
            "ALTER TABLE heap REPLICA IDENTITY FULL"
        } else {
            "DO 0"
        };
        replica.define(&format!("CREATE TABLE heap (id int, n int); {identity}"));
        replica.on_source(&format!("INSERT INTO heap VALUES {0}, {0}", values(0..20, "0")));
        replica.catch_up();
        replica.on_target("DELETE FROM heap WHERE id = 7; INSERT INTO heap VALUES (7, 0)");
        replica.pause();
        replica.on_source("INSERT INTO heap VALUES (8, 0)");
        let step = |step| match step % 3 {
            0 => "UPDATE heap SET n = n + 1 WHERE id = 1; UPDATE heap SET n = 1 - n WHERE id = 2;".to_owned(),
            1 => "INSERT INTO heap VALUES (3, 0), (30, 0);".to_owned(),
            _ => "DELETE FROM heap WHERE id IN (3, 30);".to_owned(),
        };
        let _load = Load::start(replica.source.endpoint(), Replica::DATABASE, Duration::from_millis(5), step);
        let program = Rowproof::new();
        let run =
            program.command(&arguments(&urls(&replica), &format!("heap {QUICK}"), &[])).spawn().unwrap();
        replica.resume();
        let records = Outcome::of(run).assert_exit(1).records("difference");
        let persistent: Vec<_> =
            records.iter().filter(|record| record["persistence"] == "persistent").collect();
        assert!(
            matches!(persistent[..], [row] if row["kind"] == "missing" && row["key"]["id"] == "7"),
            "{records:?}"
        );
    }
}

#[test]
fn a_standby_that_cancels_queries_or_ends_sessions_does_not_end_the_run() {
    let replica = replica(Replication::Physical);
    define(&replica, "contested");
    replica.on_target("ALTER SYSTEM SET max_standby_streaming_delay = '1s'; SELECT pg_reload_conf()");
    // A read of the target waits for as long as a gate matches its SQL. Only a recheck's names the key.
    replica.define(
        "CREATE TABLE gates (is_recheck bool); INSERT INTO gates VALUES (false), (true);
        CREATE FUNCTION pass() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
            WHILE EXISTS (SELECT FROM gates WHERE is_recheck = (current_query() ~ '\\m777\\M')) LOOP
                PERFORM pg_sleep(0.01);
            END LOOP;
            RETURN true;
        END $$;
        INSERT INTO contested VALUES (777, 0)",
    );
    let filter = ["--target-where", "id <> 776 + 1 AND (SELECT pass())"];
    let (program, options) = (Rowproof::new(), format!("contested {QUICK} --threads 1 --method stream"));
    let mut run = program.command(&arguments(&urls(&replica), &options, &filter)).spawn().unwrap();
    let mut wait_at_gate = |is_recheck: bool| {
        let waiting = format!(
            "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND (query ~ '\\m777\\M') = {is_recheck}"
        );
        wait_until("a read waits", || {
            run.try_wait().unwrap().is_some() || !replica.on_target(&waiting).is_empty()
        });
    };
    // Replaying the lock cancels the read.
    wait_at_gate(false);
    replica.on_source("BEGIN; LOCK contested; DELETE FROM gates WHERE NOT is_recheck; COMMIT");
    wait_at_gate(true);
    replica.on_target(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'rowproof'",
    );
    wait_at_gate(true);
    replica.on_source("BEGIN; LOCK contested; DELETE FROM gates; COMMIT");
    let outcome = Outcome::of(run);
    assert_all(
        outcome.assert_exit(1).assert_differences(&[r#"missing contested ["777"]"#]),
        "persistent",
        "fence",
    );
    assert!(replica.target.log().matches("due to conflict with recovery").count() >= 2);
    replica.on_target("ALTER SYSTEM RESET max_standby_streaming_delay; SELECT pg_reload_conf()");
}

#[test]
fn a_lagging_replica_pauses_the_run() {
    let replica = replica(Replication::Physical);
    define(&replica, "lagging");
    replica.pause();
    replica.on_source("UPDATE lagging SET n = 1");
    let lags = "SELECT 1 WHERE pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()";
    wait_until("the standby lags", || !replica.on_target(lags).is_empty());
    let program = Rowproof::new();
    let mut run = program.command(&arguments(&urls(&replica), "lagging --max-lag 1ms", &[])).spawn().unwrap();
    let mut messages = BufReader::new(run.stderr.take().unwrap()).lines();
    assert!(messages.any(|line| line.unwrap().contains("more than --max-lag")));
    replica.resume();
    // Had it read the rows while it said that it paused, they would differ.
    Outcome::of(run).assert_exit(0);
}

#[test]
fn a_stream_from_another_source_does_not_take_the_fence_away() {
    let replica = replica(Replication::Logical);
    define(&replica, "merged");
    let source = replica.source.endpoint();
    source.administer("CREATE DATABASE branch");
    source.query(
        "branch",
        "CREATE TABLE merged (id int PRIMARY KEY, n int); CREATE PUBLICATION p FOR TABLE merged",
    );
    let subscribe = |name| {
        let url = source.url_of("branch");
        format!("CREATE SUBSCRIPTION {name} CONNECTION '{url}' PUBLICATION p WITH (enabled = false);")
    };
    replica.on_target(&(subscribe("earlier") + &subscribe("younger")));
    let outcome = compare(&replica, &format!("merged {QUICK}"), &LOSE_SEVEN);
    replica.on_target("DROP SUBSCRIPTION earlier; DROP SUBSCRIPTION younger");
    assert_all(outcome.assert_exit(1).assert_mentions(&["subscription shop"]), "persistent", "fence");
}
