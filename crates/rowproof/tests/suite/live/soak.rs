//! Planted faults are found under load, and healthy rows are never convicted.
//!
//! `ROWPROOF_SOAK_ROUNDS` sets the number of rounds for each kind of replication. `--nocapture` shows the counts.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rowproof_testkit::{Load, Replica, Replication};

use super::writes::{self, COLD, COUNTERS, LONG_NOTE};
use super::{compare, replica, values};
use crate::cli::{Outcome, bare_name};

/// The rounds take these in turn. Their counts share no factor, so that they meet in many combinations.
const DELAYS_IN_MILLIS: [u64; 3] = [50, 0, 200];
const RECHECKS: [&str; 4] = [
    "--retry-delay 100ms --retry-max 2",
    "--retry-delay 200ms --retry-max 3 --method digest",
    "--retry-delay 10ms --retry-max 2 --partitions 4",
    "--retry-delay 50ms --retry-max 1",
];

/// A standby cannot be written, so its faults are in a view that reads otherwise there.
const FAULTY_VIEW: &str = "CREATE TABLE planted (insert_lost int, delete_lost int, update_lost int, hot int);
    CREATE VIEW faulty AS
    SELECT id, n, flag, CASE WHEN pg_is_in_recovery() AND id IN (update_lost, hot) THEN 'wrong' ELSE note END AS note
    FROM soaked, planted WHERE id <> CASE WHEN pg_is_in_recovery() THEN insert_lost ELSE delete_lost END";

/// The key of each fault.
struct Faults {
    insert_lost: u64,
    delete_lost: u64,
    update_lost: u64,
    hot: u64,
}

impl Faults {
    fn plant(replica: &Replica, random: &mut Rng) -> Faults {
        let cold = random.u64(COLD.start..COLD.end - 2);
        let faults = Faults {
            insert_lost: cold,
            delete_lost: cold + 1,
            update_lost: cold + 2,
            hot: random.u64(COUNTERS),
        };
        let Faults { insert_lost, delete_lost, update_lost, hot } = faults;
        if replica.kind == Replication::Physical {
            replica.on_source(&format!(
                "DELETE FROM planted; INSERT INTO planted VALUES ({insert_lost}, {delete_lost}, {update_lost}, {hot})"
            ));
            replica.catch_up();
            return faults;
        }
        replica.on_source(&format!("DELETE FROM soaked WHERE id = {delete_lost}"));
        replica.catch_up();
        replica.on_target(&format!(
            "DELETE FROM soaked WHERE id = {insert_lost}; INSERT INTO soaked VALUES ({delete_lost}, 0, 0, 'right');
            UPDATE soaked SET note = 'wrong' WHERE id = {update_lost}; UPDATE soaked SET note = 'wrong' WHERE id = {hot}"
        ));
        faults
    }

    fn mend(&self, replica: &Replica) {
        let Faults { insert_lost, delete_lost, update_lost, hot } = self;
        if replica.kind != Replication::Physical {
            replica.on_target(&format!(
                "INSERT INTO soaked VALUES ({insert_lost}, 0, 0, 'right'); DELETE FROM soaked WHERE id = {delete_lost};
                UPDATE soaked SET note = 'right' WHERE id = {update_lost};
                UPDATE soaked SET note = {LONG_NOTE} WHERE id = {hot}"
            ));
            replica.on_source(&format!("INSERT INTO soaked VALUES ({delete_lost}, 0, 0, 'right')"));
        }
    }

    fn expected(&self, table: &str) -> BTreeSet<String> {
        BTreeSet::from([
            format!("missing {table} {}", self.insert_lost),
            format!("extra {table} {}", self.delete_lost),
            format!("changed {table} {} note", self.update_lost),
            format!("changed {table} {} note", self.hot),
        ])
    }
}

#[derive(Default)]
struct Counts {
    planted: usize,
    overlooked: Vec<String>,
    convicted_though_healthy: Vec<String>,
    in_flight: u64,
    unsettled: u64,
}

impl Counts {
    fn conclude(self, title: &str) {
        let Counts { planted, overlooked, convicted_though_healthy: convicted, in_flight, unsettled } = self;
        println!(
            "{title}: {} rounds, {planted} faults planted, {} found, {} healthy rows called persistent, \
         {in_flight} in flight, {unsettled} unsettled",
            rounds(),
            planted - overlooked.len(),
            convicted.len()
        );
        assert!(
            overlooked.is_empty() && convicted.is_empty(),
            "overlooked {overlooked:?}, convicted {convicted:?}"
        );
    }

    fn add(&mut self, outcome: &Outcome, expected: &BTreeSet<String>, round: usize) {
        let mut persistent = BTreeSet::new();
        for record in
            outcome.records("difference").iter().filter(|record| record["persistence"] == "persistent")
        {
            assert_eq!(record["evidence"], "fence", "{record}");
            let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
            let mut words = vec![
                text(&record["kind"]),
                bare_name(&text(&record["table"])).into(),
                text(&record["key"]["id"]),
            ];
            words.extend(record["columns"].as_array().into_iter().flatten().map(text));
            persistent.insert(words.join(" "));
        }
        let in_round = |fault: &String| format!("{fault} in round {round}");
        self.planted += expected.len();
        self.overlooked.extend(expected.difference(&persistent).map(in_round));
        self.convicted_though_healthy.extend(persistent.difference(expected).map(in_round));
        for table in outcome.records("table") {
            self.in_flight += table["in_flight"].as_u64().unwrap();
            self.unsettled += table["unsettled"].as_u64().unwrap();
        }
    }
}

/// Each round starts while replication is paused, so the scan is sure to meet rows in flight.
fn compare_through_a_stall(replica: &Replica, options: &str, stall: Duration) -> Outcome {
    replica.pause();
    thread::scope(|scope| {
        let run = scope.spawn(|| compare(replica, options, &["--fence-wait", "100s"]));
        thread::sleep(stall);
        replica.resume();
        run.join().unwrap()
    })
}

fn rounds() -> usize {
    std::env::var("ROWPROOF_SOAK_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

fn soak(kind: Replication) {
    let (mut replica, mut random, mut counts) = (replica(kind), Rng::with_seed(4), Counts::default());
    writes::define(&replica, "soaked");
    let (tables, faulty) = if kind == Replication::Physical {
        replica.define(FAULTY_VIEW);
        ("soaked faulty --key id", "faulty")
    } else {
        ("soaked", "soaked")
    };
    let load = writes::start(replica.source.endpoint(), "soaked", 4);
    for round in 0..rounds() {
        replica.delay(Duration::from_millis(DELAYS_IN_MILLIS[round % DELAYS_IN_MILLIS.len()]));
        let faults = Faults::plant(&replica, &mut random);
        let options = format!("{tables} {}", RECHECKS[round % RECHECKS.len()]);
        let outcome = compare_through_a_stall(&replica, &options, Duration::from_millis(random.u64(..600)));
        counts.add(outcome.assert_exit(1), &faults.expected(faulty), round);
        faults.mend(&replica);
    }
    drop(load);
    replica.delay(Duration::ZERO);
    replica.catch_up();
    assert!(counts.in_flight > 0, "the load never met the scan");
    counts.conclude(&format!("{kind:?}"));
    compare(&replica, "soaked", &[]).assert_exit(0);
}

#[test]
fn a_standby_under_load_shows_its_faults_and_no_others() {
    soak(Replication::Physical);
}

#[test]
fn a_subscriber_under_load_shows_its_faults_and_no_others() {
    soak(Replication::Logical);
}

#[test]
fn a_binlog_replica_under_load_shows_its_faults_and_no_others() {
    soak(Replication::Binlog);
}

/// With no row version, each such row has a small chance of being caught on the wrong foot in every round.
#[test]
fn no_row_of_a_crowd_that_flickers_is_convicted() {
    let mut replica = replica(Replication::Binlog);
    replica.define("CREATE TABLE crowd (id int PRIMARY KEY, flag int)");
    replica.on_source(&format!("INSERT INTO crowd VALUES {}", values(0..4000, "0")));
    replica.delay(Duration::from_millis(400));
    let flip =
        |step| format!("UPDATE crowd SET flag = 1 - flag WHERE sha2(concat(id, ' ', {step}), 256) < '8';");
    let load = Load::start(replica.source.endpoint(), Replica::DATABASE, Duration::from_millis(30), flip);
    let mut counts = Counts::default();
    for round in 0..rounds() {
        let outcome = compare(&replica, "crowd --retry-delay 10ms --retry-max 1 --fence-wait 100s", &[]);
        assert_ne!(outcome.code, Some(2), "{}", outcome.stderr);
        counts.add(&outcome, &BTreeSet::new(), round);
    }
    drop(load);
    replica.delay(Duration::ZERO);
    counts.conclude("Flickering crowd");
}
