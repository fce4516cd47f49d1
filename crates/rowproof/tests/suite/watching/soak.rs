//! A watch on real replication under load reports each planted fault and its end, and its proofs are right.
//!
//! `ROWPROOF_SOAK_ROUNDS` sets the number of rounds for each kind of replication. `--nocapture` shows the counts.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use rowproof_testkit::{Endpoint, Load, Replica, Replication, Replicator, Server, wait_until};
use serde_json::Value;

use super::Watcher;
use crate::cli::{Outcome, Rowproof};
use crate::live::writes::{self, COLD};

const TABLE: &str = "soaked";
const DATABASE: &str = Replica::DATABASE;

/// Each difference as `KIND ID`.
type Faults = BTreeSet<String>;

/// Runs SQL on the source, whose changes to these keys never reach the target.
type Lose<'a> = dyn Fn([u64; 3], &str) + 'a;

fn fault(record: &Value) -> String {
    format!("{} {}", record["kind"].as_str().unwrap(), record["key"]["id"].as_str().unwrap())
}

struct Soak {
    rowproof: Rowproof,
    source: Endpoint,
    target: Endpoint,
    watcher: Watcher,
    planted: Faults,
    proofs: u64,
}

impl Soak {
    fn start(source: &Endpoint, target: &Endpoint, options: &[&str]) -> Soak {
        let (rowproof, urls) = (Rowproof::new(), [source, target].map(|side| side.url_of(DATABASE)));
        let watcher =
            Watcher::start(rowproof.command(&[&["watch", &urls[0], &urls[1], TABLE], options].concat()));
        let (source, target) = (source.clone(), target.clone());
        Soak { rowproof, source, target, watcher, planted: Faults::new(), proofs: 0 }
    }

    /// What the watch has reported, and not as resolved.
    fn open(&self) -> Faults {
        let mut open = Faults::new();
        for record in self.watcher.all_records() {
            if record["type"] == "difference" {
                open.insert(fault(&record));
            } else if record["type"] == "resolved" {
                assert!(open.remove(&fault(&record)), "it was not open: {record}");
            }
        }
        open
    }

    /// Waits for the first comparison, and returns what the table's proof rests on.
    #[track_caller]
    fn basis(&mut self) -> Value {
        self.watcher.wait_for("status", |status| status["proven_as_of"].is_string())["tables"][0]["basis"]
            .clone()
    }

    #[track_caller]
    fn expect(&mut self, faults: &Faults) {
        self.planted.extend(faults.iter().cloned());
        wait_until("the faults are reported", || self.open().is_superset(faults));
    }

    /// A proof, whose persistent differences are exactly `faults`.
    #[track_caller]
    fn prove(&mut self, faults: &Faults) -> Outcome {
        let proof = self.rowproof.run(&["prove", "--format", "jsonl"]);
        let records = proof.records("difference");
        let persistent = records.iter().filter(|record| record["persistence"] == "persistent");
        assert_eq!(&Faults::from_iter(persistent.map(fault)), faults, "{}", proof.transcript());
        proof.assert_exit(i32::from(!faults.is_empty()));
        self.proofs += 1;
        proof
    }

    /// With the writes stopped, a proof says so, and finds what reading both tables finds.
    #[track_caller]
    fn prove_at_rest(&mut self, faults: &Faults) {
        let proof = self.prove(faults);
        assert_eq!(proof.records("run")[0]["proof"]["source_written"], false, "{}", proof.transcript());
        let all = format!("SELECT id, n, flag, length(note) FROM {TABLE} ORDER BY id");
        assert_eq!(self.source.query(DATABASE, &all) == self.target.query(DATABASE, &all), faults.is_empty());
    }

    /// Has replication lose an insert, an update and a delete, by way of `lose`, and writes on the target.
    fn plant(&mut self, round: u64, lose: &Lose<'_>) -> Faults {
        let [updated, deleted, stray] = [0, 1, 2].map(|at| COLD.start + round * 3 + at);
        let inserted = COLD.end + round;
        lose(
            [inserted, updated, deleted],
            &format!(
                "INSERT INTO {TABLE} VALUES ({inserted}, 0, 0, 'right'); UPDATE {TABLE} SET n = 1 WHERE id = {updated};
                DELETE FROM {TABLE} WHERE id = {deleted};"
            ),
        );
        self.target.query(DATABASE, &format!("UPDATE {TABLE} SET n = 2 WHERE id = {stray}"));
        let kinds = [("missing", inserted), ("changed", updated), ("extra", deleted), ("changed", stray)];
        kinds.iter().map(|(kind, id)| format!("{kind} {id}")).collect()
    }

    /// Makes the target's rows the source's, and waits for the watch to notice.
    #[track_caller]
    fn mend(&mut self, faults: &Faults) {
        let ids = Vec::from_iter(faults.iter().map(|fault| fault.split_once(' ').unwrap().1)).join(", ");
        let rows = self.source.query(DATABASE, &format!("SELECT id, n FROM {TABLE} WHERE id IN ({ids})"));
        let insert =
            |row: &String| format!("INSERT INTO {TABLE} VALUES ({}, 0, 'right');", row.replace('|', ", "));
        let inserts = String::from_iter(rows.iter().map(insert));
        self.target
            .query(DATABASE, &format!("BEGIN; DELETE FROM {TABLE} WHERE id IN ({ids}); {inserts} COMMIT"));
        wait_until("the faults are resolved", || self.open().is_disjoint(faults));
    }

    /// Returns the healthy rows that were reported.
    fn conclude(mut self, title: &str) -> Faults {
        self.prove_at_rest(&Faults::new());
        let reported = Faults::from_iter(self.watcher.records("difference").iter().map(fault));
        let convicted = &reported - &self.planted;
        let (planted, found) = (self.planted.len(), self.planted.intersection(&reported).count());
        println!(
            "{title}: {} rounds, {} proofs, {planted} faults planted, {found} found, {} healthy rows reported",
            rounds(),
            self.proofs,
            convicted.len()
        );
        convicted
    }
}

fn rounds() -> u64 {
    std::env::var("ROWPROOF_SOAK_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

/// Soaks a replica that offers a fence. Each round's faults are planted while replication stands still.
fn soak_rounds(replica: &Replica, soak: &mut Soak, lose: Option<&Lose<'_>>) {
    let load = writes::start(replica.source.endpoint(), TABLE, 5);
    for round in 0..rounds() {
        replica.pause();
        let faults = lose.map_or_else(Faults::new, |lose| soak.plant(round, lose));
        thread::sleep(Duration::from_millis(300));
        replica.resume();
        soak.expect(&faults);
        let proof = soak.prove(&faults);
        assert_eq!(proof.records("run")[0]["proof"]["source_written"], true, "{}", proof.transcript());
        if !faults.is_empty() {
            soak.mend(&faults);
        }
    }
    drop(load);
}

fn watch(replica: &Replica) -> Soak {
    writes::define(replica, TABLE);
    Soak::start(replica.source.endpoint(), replica.target.endpoint(), &["--retry-delay", "200ms"])
}

#[test]
fn a_subscriber_that_loses_changes_is_found_out() {
    let replica =
        Replica::start_with(Replication::Logical, |server| server.setting("wal_writer_delay", "20ms"));
    let mut soak = watch(&replica);
    assert_eq!(soak.basis(), "logs");
    replica.on_target(&format!(
        "CREATE TABLE lost (id int);
        CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF coalesce(NEW.id, OLD.id) IN (TABLE public.lost) THEN RETURN NULL; END IF;
            RETURN coalesce(NEW, OLD);
        END $$;
        CREATE TRIGGER lose BEFORE INSERT OR UPDATE OR DELETE ON {TABLE} FOR EACH ROW EXECUTE FUNCTION lose();
        ALTER TABLE {TABLE} ENABLE REPLICA TRIGGER lose"
    ));
    let lose = |ids: [u64; 3], sql: &str| {
        replica.on_target(&format!("INSERT INTO lost SELECT unnest(ARRAY{ids:?})"));
        replica.on_source(sql);
    };
    soak_rounds(&replica, &mut soak, Some(&lose));

    let id = COLD.end - 1;
    replica.on_source(&format!(
        "ALTER PUBLICATION shop SET (publish = 'insert, update'); DELETE FROM {TABLE} WHERE id = {id}"
    ));
    replica.catch_up();
    let faults = Faults::from([format!("extra {id}")]);
    soak.expect(&faults);
    soak.prove_at_rest(&faults);
    soak.mend(&faults);
    assert_eq!(soak.conclude("Logical"), Faults::new());
}

#[test]
fn a_binlog_replica_that_loses_changes_is_found_out() {
    let replica = Replica::start_with(Replication::Binlog, |server| {
        server
            .setting("log-slave-updates", "")
            .setting("loose-replicate-events-marked-for-skip", "FILTER_ON_SLAVE")
    });
    let mut soak = watch(&replica);
    assert_eq!(soak.basis(), "logs");
    // MariaDB skips what is marked so, and MySQL a transaction whose id it has seen.
    let lose = |[id, ..]: [u64; 3], sql: &str| {
        let skipped = match replica.is_mysql() {
            true => format!("SET gtid_next = '00000000-0000-0000-0000-000000000001:{id}';"),
            false => "SET skip_replication = 1;".to_owned(),
        };
        replica.target.endpoint().query(DATABASE, &format!("{skipped} BEGIN; COMMIT"));
        replica.on_source(&format!("{skipped} BEGIN; {sql} COMMIT"));
    };
    soak_rounds(&replica, &mut soak, Some(&lose));
    assert_eq!(soak.conclude("Binlog"), Faults::new());
}

/// Nothing can be planted on a standby. Before PostgreSQL 16 it has no log to read either.
#[test]
fn a_healthy_standby_is_proved_under_load() {
    let replica =
        Replica::start_with(Replication::Physical, |server| server.setting("wal_writer_delay", "20ms"));
    let can_decode =
        replica.on_target("SELECT current_setting('server_version_num')::int >= 160000") == ["t"];
    let mut soak = watch(&replica);
    // A standby's slot waits for the primary to log a snapshot.
    let log_snapshots = |_| "SELECT pg_log_standby_snapshot();".to_owned();
    let pause = Duration::from_millis(200);
    let snapshots =
        can_decode.then(|| Load::start(replica.source.endpoint(), DATABASE, pause, log_snapshots));
    assert_eq!(soak.basis(), if can_decode { "logs" } else { "sweep" });
    drop(snapshots);
    soak_rounds(&replica, &mut soak, None);
    assert_eq!(soak.conclude("Physical"), Faults::new());
}

/// There is no fence, so a healthy row that a slow machine delays may be reported for a while.
#[test]
fn a_replicator_between_engines_that_loses_changes_is_found_out() {
    let (source, target) = (Replica::server(Replication::Binlog, "1").start(), Server::postgres().start());
    let (source, target) = (source.endpoint(), target.endpoint());
    for side in [source, target] {
        side.administer(&format!("CREATE DATABASE {DATABASE}"));
        side.query(DATABASE, &writes::definition(side.engine, TABLE));
        side.query(DATABASE, &writes::first_rows(TABLE));
    }
    let replicator = Replicator::start(source, target, DATABASE, TABLE);
    let mut soak = Soak::start(source, target, &[]);
    assert_eq!(soak.basis(), "logs");
    let load = writes::start(source, TABLE, 5);
    for round in 0..rounds() {
        let faults = soak.plant(round, &|ids, sql| {
            replicator.lose(ids);
            source.query(DATABASE, sql);
        });
        soak.expect(&faults);
        soak.mend(&faults);
    }
    drop(load);
    replicator.catch_up();
    soak.conclude("MariaDB to PostgreSQL");
}
