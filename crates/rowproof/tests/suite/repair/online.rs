//! Repair and refresh of a replica whose source is being written.

use std::ops::Range;
use std::time::Duration;

use rowproof_testkit::{Link, Load, Proxy, Replica, Replication};

use super::assert_same;
use crate::cli::{Outcome, Rowproof};
use crate::live::writes::{self, COLD, COUNTERS};
use crate::live::{replica, urls, values};

const WRITABLE: [Replication; 2] = [Replication::Logical, Replication::Binlog];

/// Faulty rows that the source writes just once, so no later write can hide what a repair did to them.
const CONTESTED: Range<u64> = COLD.start + 100..COLD.end;

#[track_caller]
fn write(verb: &str, [source, target]: &[String; 2], options: &str) -> Outcome {
    let usual = [verb, source, target, "--apply", "--retry-delay", "20ms", "--retry-max", "2"];
    Rowproof::new().run(&Vec::from_iter(usual.into_iter().chain(options.split_whitespace())))
}

/// Loses an insert, a delete and an update among the quiet rows, and spoils the busiest and the contested ones.
fn plant(replica: &Replica, table: &str) {
    let (quiet, contested) = (COLD.start, CONTESTED.start);
    replica.on_target(&format!(
        "DELETE FROM {table} WHERE id BETWEEN {quiet} AND {quiet} + 9;
        INSERT INTO {table} VALUES {};
        UPDATE {table} SET note = 'wrong' WHERE id < {} OR id >= {quiet} + 90",
        values(5000..5010, "0, 0, 'wrong'"),
        COUNTERS.end
    ));
    // A binlog replica stops when a change finds no row.
    if replica.kind == Replication::Logical {
        replica.on_target(&format!("DELETE FROM {table} WHERE id >= {contested} AND id % 4 < 2"));
    }
}

/// Updates the even rows and deletes the odd ones, one at a time and all over the range.
fn contest(replica: &Replica, table: &str) -> Load {
    let (table, count) = (table.to_owned(), CONTESTED.end - CONTESTED.start);
    let step = move |step: u64| match CONTESTED.start + step * 7 % count {
        id if id % 2 == 0 => format!("UPDATE {table} SET n = 1 WHERE id = {id} AND n = 0;"),
        id => format!("DELETE FROM {table} WHERE id = {id};"),
    };
    Load::start(replica.source.endpoint(), Replica::DATABASE, Duration::from_millis(30), step)
}

#[track_caller]
fn assert_converged(replica: &Replica, table: &str) {
    // This also shows that replication still runs.
    replica.catch_up();
    let hash = if replica.kind == Replication::Binlog { "sha2(note, 256)" } else { "md5(note)" };
    let rows = format!("SELECT id, n, flag, {hash} FROM {table} ORDER BY id");
    assert_same(&replica.on_target(&rows), &replica.on_source(&rows), &format!("{:?}", replica.kind));
    if replica.kind == Replication::Binlog {
        let errant = if replica.is_mysql() {
            "SELECT 1 FROM dual WHERE instr(@@global.gtid_executed, @@server_uuid)"
        } else {
            "SELECT 1 FROM dual WHERE instr(@@gtid_binlog_state, concat('-', @@server_id, '-'))"
        };
        assert_eq!(replica.on_target(errant), [""; 0], "the replica has a GTID of its own");
    }
}

fn converges_under_load(kind: Replication, verb: &str, options: &str) {
    let (mut replica, table) = (replica(kind), format!("online_{verb}"));
    writes::define(&replica, &table);
    plant(&replica, &table);
    replica.delay(Duration::from_millis(30));
    // A slow link leaves replication time to act between a batch's reads and its commit.
    let link = Proxy::throttled(
        replica.target.port(),
        Link { round_trip: Duration::from_millis(10), ..Link::default() },
    );
    let urls =
        [replica.source_url(), replica.target.endpoint().at_port(link.port()).url_of(Replica::DATABASE)];
    let loads = (writes::start(replica.source.endpoint(), &table, 7), contest(&replica, &table));
    let outcome = write(verb, &urls, &format!("{table} {options} --batch-size 100 --fence-wait 100s"));
    drop(loads);
    println!("{}", outcome.transcript());
    replica.delay(Duration::ZERO);
    // Rows that never keep still may be left unsettled.
    assert!(matches!(outcome.code, Some(0 | 3)));
    assert_converged(&replica, &table);
}

#[test]
fn a_subscriber_under_load_is_repaired() {
    converges_under_load(Replication::Logical, "repair", "");
}

#[test]
fn a_binlog_replica_under_load_is_repaired() {
    converges_under_load(Replication::Binlog, "repair", "");
}

#[test]
fn a_live_refresh_converges_under_load() {
    WRITABLE.into_iter().for_each(|kind| converges_under_load(kind, "refresh", "--live"));
}

#[test]
fn nothing_is_written_ahead_of_paused_replication() {
    for replica in WRITABLE.into_iter().map(replica) {
        writes::define(&replica, "ahead");
        replica.pause();
        replica.on_source("DELETE FROM ahead WHERE id = 1000; INSERT INTO ahead VALUES (5000, 0, 0, '')");
        for verb in ["repair", "refresh"] {
            write(verb, &urls(&replica), "ahead --fence-wait 200ms").assert_exit(3);
        }
        assert_eq!(replica.on_target("SELECT id FROM ahead WHERE id IN (1000, 5000)"), ["1000"]);
        replica.resume();
        assert_converged(&replica, "ahead");
    }
}

#[test]
fn a_replica_by_file_and_position_is_fenced_and_repaired() {
    let replica = Replica::without_gtids();
    let urls = urls(&replica);
    replica.define(
        r#"CREATE TABLE notes (id int PRIMARY KEY, body json);
        INSERT INTO notes VALUES (1, '{"read": 0}'), (2, '{"read": 0}'), (3, '{"read": 0}')"#,
    );
    replica.on_target("UPDATE notes SET body = '[]' WHERE id = 1; DELETE FROM notes WHERE id = 2");
    // MySQL can log only the changed part of a document, and compress each transaction.
    let terse =
        "/*!80020 SET binlog_row_value_options = PARTIAL_JSON, binlog_transaction_compression = ON */;";
    let mark_read =
        |rows| format!("{terse} UPDATE notes SET body = json_set(body, '$.read', 1) WHERE {rows}");

    replica.pause();
    replica.on_source(&format!("FLUSH LOCAL BINARY LOGS; {}", mark_read("id = 3")));
    write("repair", &urls, "notes --fence-wait 200ms").assert_exit(3);
    assert_eq!(replica.on_target("SELECT id FROM notes"), ["1", "3"]);

    replica.resume();
    write("repair", &urls, "notes --fence-wait 100s").assert_exit(0);
    replica.on_source(&mark_read("id < 3"));
    replica.catch_up();
    assert_eq!(replica.on_target("SELECT body FROM notes"), [r#"{"read": 1}"#; 3]);
}

#[test]
fn a_standby_is_refused_before_any_row_is_compared() {
    let replica = replica(Replication::Physical);
    replica.define("CREATE TABLE standing (id int PRIMARY KEY); INSERT INTO standing VALUES (1)");
    for verb in ["repair", "refresh"] {
        let outcome = write(verb, &urls(&replica), "standing --target-where id<>1 --format jsonl");
        outcome.assert_exit(2).assert_mentions(&["standby", "cannot be written"]).assert_differences(&[]);
    }
}

#[test]
fn timers_alone_are_not_trusted_unless_the_user_says_so() {
    for replica in WRITABLE.into_iter().map(replica) {
        writes::define(&replica, "timed");
        let urls = replica.create_reader("mender");
        replica
            .on_target("GRANT INSERT, UPDATE, DELETE ON timed TO mender; DELETE FROM timed WHERE id = 1000");
        match replica.kind {
            Replication::Logical => replica.define("REVOKE SELECT ON pg_replication_slots FROM public"),
            _ if replica.is_mysql() => {
                replica.on_target("GRANT SESSION_VARIABLES_ADMIN, PROCESS ON *.* TO mender");
                // MySQL hides a table's triggers from those who could not create one.
                write("repair", &urls, "timed --trust-timers")
                    .assert_exit(2)
                    .assert_mentions(&["TRIGGER privilege"]);
                replica.on_target("GRANT TRIGGER ON timed TO mender");
            }
            _ => drop(replica.on_target("GRANT BINLOG ADMIN ON *.* TO mender")),
        }
        write("repair", &urls, "timed").assert_exit(2).assert_mentions(&["--trust-timers"]);
        assert_eq!(replica.on_target("SELECT id FROM timed WHERE id = 1000"), [""; 0]);
        write("repair", &urls, "timed --trust-timers").assert_exit(0);
        assert_converged(&replica, "timed");
    }
}
