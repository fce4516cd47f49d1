//! The explanations of missing and extra rows, on real servers.

use rowproof_testkit::{Engine, Scratch};

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{database, numbers};
use crate::shards::Sharded;

/// Each as `KIND ROWS CAUSE COLUMN: TEXT`.
#[track_caller]
fn explanations(outcome: &Outcome) -> Vec<String> {
    let tables = outcome.assert_exit(1).records("table");
    let all = tables.iter().flat_map(|table| table["explanations"].as_array().cloned().unwrap_or_default());
    let line = |it: serde_json::Value| {
        let [kind, cause, column, text] =
            ["kind", "cause", "column", "text"].map(|name| it[name].as_str().unwrap_or("-"));
        format!("{kind} {} {cause} {column}: {text}", it["rows"])
    };
    all.map(line).collect()
}

/// 9,000 orders, ten ids apart, in a table that is too large to be read whole. Nine in ten are paid.
fn orders(engine: Engine, damage: &str) -> Scratch {
    let (time, placed_at) = match engine {
        Engine::Postgres => ("timestamp", "timestamp '2024-06-01' + n * interval '1 minute'"),
        Engine::MariaDb => ("datetime", "timestamp '2024-06-01 00:00:00' + interval n minute"),
        Engine::Sqlite => ("datetime", "datetime('2024-06-01', n || ' minutes')"),
    };
    let sql = format!(
        "CREATE TABLE orders (id integer PRIMARY KEY, tenant integer, status varchar(9), placed_at {time});
         INSERT INTO orders SELECT n * 10, CASE WHEN n % 50 = 25 AND n > 2500 THEN 77 ELSE n % 7 END,
           CASE WHEN n % 10 = 0 THEN 'open' ELSE 'paid' END, {placed_at} FROM {} ORDER BY n; {damage}",
        numbers(9000)
    );
    database(engine, &sql)
}

const MIXTURE: &str =
    "DELETE FROM orders WHERE id BETWEEN 15000 AND 20000 OR tenant = 77 OR id % 4500 = 3010;";

#[test]
fn a_range_a_tenant_and_noise_are_told_apart_under_every_method_and_in_shards() {
    for [source, target] in [
        [Engine::Postgres, Engine::MariaDb],
        [Engine::MariaDb, Engine::Sqlite],
        [Engine::Sqlite, Engine::Postgres],
    ] {
        let (source, target, rowproof) = (orders(source, ""), orders(target, MIXTURE), Rowproof::new());
        let found = explanations(&rowproof.compare(&source, &target, &["--method=stream"]));
        let [range, tenant, rest] = found.as_slice() else { panic!("{found:?}") };
        assert_eq!(range, "missing 501 key_range id: ids 15,000 to 20,000, all with placed_at on 2024-06-02");
        assert!(
            tenant.starts_with("missing 130 one_value tenant: all with tenant = 77, unlike the "),
            "{tenant}"
        );
        assert_eq!(rest, "missing 19 unexplained -: no common cause");
        for (cause, rows) in [("key_range", 501), ("one_value", 130), ("unexplained", 19)] {
            assert_eq!(rowproof.run(&["show", "--cause", cause, "--format=jsonl"]).differences().len(), rows);
        }
        if source.engine() == Engine::Postgres {
            assert_eq!(
                explanations(&rowproof.compare(&source, &target, &["--method=digest", "--partitions=4"])),
                found
            );
            let sharded = Sharded::plan(&rowproof, &source, &target, 3, &[]);
            assert_eq!(explanations(&sharded.run_all().merge(&["--format=jsonl"])), found);
            let redacted = rowproof.compare(&source, &target, &["--redact"]);
            assert!(!["15,000", "= 77", "2024-06-02"].iter().any(|value| redacted.stdout.contains(value)));
        }
    }
}

#[test]
fn a_window_is_found_under_a_collated_key_and_a_filter() {
    let table = format!(
        "CREATE TABLE events (code varchar(32) PRIMARY KEY, kind integer, day date);
         INSERT INTO events SELECT md5(n), n % 3, date '2024-01-01' + interval (n % 50) day FROM {};",
        numbers(6000)
    );
    let lost = "DELETE FROM events WHERE day BETWEEN '2024-01-10' AND '2024-01-11';";
    let (source, target) = (database(Engine::MariaDb, &table), database(Engine::MariaDb, &(table + lost)));
    let found = explanations(&Rowproof::new().compare(&source, &target, &["--where=kind > 0"]));
    let wanted = "missing 160 time_window day: all with day from 2024-01-10 to 2024-01-11, unlike the ";
    assert!(found.len() == 1 && found[0].starts_with(wanted), "{found:?}");
}

#[test]
fn a_second_load_and_new_ids_are_recognised_across_engines() {
    let tables = format!(
        "CREATE TABLE loaded AS SELECT n, n % 3 AS v FROM {0};
         CREATE TABLE people (id integer PRIMARY KEY, score decimal(9, 2));
         INSERT INTO people SELECT n, n * 1.25 FROM {0};",
        numbers(200)
    );
    let damage = "INSERT INTO loaded SELECT * FROM loaded; UPDATE people SET id = id + 1000;";
    let (source, target) =
        (database(Engine::Postgres, &tables), database(Engine::MariaDb, &(tables + damage)));
    let mut found = explanations(&Rowproof::new().compare(&source, &target, &[]));
    found.sort();
    assert_eq!(
        found,
        [
            "extra 200 duplicates -: further copies of rows that both sides have",
            "extra 200 rekeyed id: the source has the same values, with id 1,000 lower",
            "missing 200 rekeyed id: the target has the same values, with id 1,000 higher",
        ]
    );
}

#[test]
fn a_key_of_a_device_and_a_time_shows_a_lost_device_and_a_lost_day() {
    for (engine, time) in [
        (Engine::Postgres, "timestamp '2024-06-01' + n / 10 * interval '1 hour'"),
        (Engine::Sqlite, "datetime('2024-06-01', (n / 10) || ' hours')"),
    ] {
        let table = format!(
            "CREATE TABLE readings (device integer NOT NULL, at timestamp NOT NULL, PRIMARY KEY (device, at));
             INSERT INTO readings SELECT n % 10, {time} FROM {};",
            numbers(5000)
        );
        let source = database(engine, &table);
        let without = |rows: &str| {
            let target = database(engine, &format!("{table} DELETE FROM readings WHERE {rows};"));
            explanations(&Rowproof::new().compare(&source, &target, &[])).join("\n")
        };
        assert_eq!(
            without("device = 4"),
            "missing 500 one_value device: all with device = 4, unlike every matching row"
        );
        let day = without("at >= '2024-06-03' AND at < '2024-06-04'");
        let wanted = "missing 240 time_window at: all with at from 2024-06-03 00:00:00 to 2024-06-03 23:00:00, unlike ";
        assert!(day.starts_with(wanted) && !day.contains('\n'), "{engine:?}: {day}");
    }
}
