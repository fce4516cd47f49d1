//! Virtuoso through ODBC, against a native engine.

use std::sync::Mutex;

use rowproof_testkit::{Engine, Scratch, Virtuoso};

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::database;

/// Virtuoso has one catalog for all databases, where a table that one test creates can collide with another's work.
static TURN: Mutex<()> = Mutex::new(());

fn run(verb: &str, source: &Scratch, target: &Virtuoso, arguments: &[&str]) -> Outcome {
    Rowproof::new().run(&[&[verb, &source.url(), &target.url(), "t"], arguments].concat())
}

/// Row 1 is the same on both sides, 2 is missing, 3 is extra, and each later one differs in the least of one value.
fn drifted() -> (Scratch, Virtuoso) {
    let source = database(
        Engine::Postgres,
        "CREATE TABLE t (id bigint PRIMARY KEY, name varchar(9), price numeric(30, 10), ratio float8, seen timestamp);
         INSERT INTO t SELECT id, 'é🌲', 12345678901234567890.0000000001, 0.1, '2026-03-01 02:00:00.000001'
         FROM unnest('{1, 2, 4, 5, 6, 9223372036854775807}'::bigint[]) id",
    );
    let row = |id| {
        format!(
            "INSERT INTO t VALUES ({id}, charset_recode('é🌲', 'UTF-8', '_WIDE_'), 12345678901234567890.0000000001, \
             0.1e0, {{ts '2026-03-01 02:00:00.000001'}});\n"
        )
    };
    let target = Virtuoso::with(&format!(
        "CREATE TABLE t (id bigint PRIMARY KEY, name nvarchar(9), price decimal(30, 10), ratio double precision, seen datetime);
         {}UPDATE t SET name = N'e' WHERE id = 4;
         UPDATE t SET price = 12345678901234567890.0000000002 WHERE id = 5;
         UPDATE t SET ratio = 0.10000000000000002e0 WHERE id = 6;
         UPDATE t SET seen = {{ts '2026-03-01 02:00:00.000002'}} WHERE id > 6",
        [1, 3, 4, 5, 6, i64::MAX].map(row).concat()
    ));
    (source, target)
}

#[track_caller]
fn assert_drifted(source: &Scratch, target: &Virtuoso) {
    run("compare", source, target, &["--format", "jsonl"]).assert_exit(1).assert_differences(&[
        r#"missing t ["2"]"#,
        r#"extra t ["3"]"#,
        r#"changed t ["4"]"#,
        r#"changed t ["5"]"#,
        r#"changed t ["6"]"#,
        r#"changed t ["9223372036854775807"]"#,
    ]);
}

#[test]
fn differences_are_found_repaired_and_brought_back_by_undo() {
    let _turn = TURN.lock();
    let ((source, target), rowproof) = (drifted(), Rowproof::new());
    assert_drifted(&source, &target);
    rowproof.run(&["repair", &source.url(), &target.url(), "t", "--apply"]).assert_exit(0);
    run("compare", &source, &target, &[])
        .assert_exit(0)
        .assert_mentions(&["through ODBC, localhost, database ", ", user dba;"]);
    assert_eq!(target.select("SELECT id FROM t WHERE id < 5 ORDER BY id"), ["1", "2", "4"]);
    let journal = std::fs::read_dir(rowproof.home().join("undo")).unwrap().next().unwrap().unwrap().path();
    rowproof
        .run(&["repair", "--undo", journal.file_stem().unwrap().to_str().unwrap(), &target.url()])
        .assert_exit(0);
    assert_drifted(&source, &target);
}

#[test]
fn an_orphan_stays_since_an_undo_could_not_put_it_back() {
    let _turn = TURN.lock();
    let source = database(Engine::Postgres, "CREATE TABLE t (id int PRIMARY KEY, a int, b int)");
    let target = Virtuoso::with(
        "CREATE TABLE parent (a int, b int, PRIMARY KEY (a, b));
         CREATE TABLE t (id int PRIMARY KEY, a int, b int, FOREIGN KEY (a, b) REFERENCES parent (a, b));
         INSERT INTO parent VALUES (1, 1);
         INSERT INTO parent VALUES (2, 2);
         INSERT INTO t VALUES (2, 1, 1);
         INSERT INTO t VALUES (3, NULL, NULL);
         SET TRIGGERS OFF;
         INSERT INTO t VALUES (1, 1, 2)",
    );
    run("repair", &source, &target, &["--apply"]).assert_exit(1).assert_mentions(&["id=1", "--no-undo"]);
    assert_eq!(target.select("SELECT id FROM t"), ["1"]);
    run("repair", &source, &target, &["--apply", "--no-undo"]).assert_exit(0);
}

#[test]
fn a_script_repairs_and_a_second_run_of_it_changes_nothing() {
    let _turn = TURN.lock();
    let ((source, target), folder) = (drifted(), tempfile::tempdir().unwrap());
    let path = folder.path().join("repair.sql");
    run("repair", &source, &target, &["--script", path.to_str().unwrap()]);
    // A script names its tables without their database, and the client goes on after an error.
    let (_, other) = drifted();
    let error = other.try_select(&std::fs::read_to_string(&path).unwrap()).unwrap_err();
    assert!(error.contains("not the database that the script was made for"), "{error}");
    assert_drifted(&source, &other);
    for _ in 0..2 {
        target.execute(&std::fs::read_to_string(&path).unwrap());
        run("compare", &source, &target, &[]).assert_exit(0);
    }
}

#[test]
fn a_reload_carries_many_rows_and_long_values() {
    let _turn = TURN.lock();
    let source = database(
        Engine::Postgres,
        "CREATE TABLE t (id int PRIMARY KEY, note text, data bytea, day date);
         INSERT INTO t SELECT id, repeat('é🌲', CASE id WHEN 7 THEN 20000 ELSE id % 5 END),
           convert_to(repeat('ab', CASE id WHEN 8 THEN 50000 ELSE id % 3 END), 'UTF8'), date '2026-01-01' + nullif(id % 9, 0)
         FROM generate_series(1, 2500) id",
    );
    let target = Virtuoso::with(
        "CREATE TABLE t (id int PRIMARY KEY, note long nvarchar, data long varbinary, \"day\" date)",
    );
    run("refresh", &source, &target, &["--apply"]).assert_exit(0);
    assert_eq!(
        target.select("SELECT count(*), max(length(note)), max(length(data)) FROM t"),
        ["2500 40000 100000"]
    );
    run("compare", &source, &target, &[]).assert_exit(0);
}

#[test]
fn the_self_test_passes() {
    let _turn = TURN.lock();
    let database = Virtuoso::with("CREATE TABLE t (id int)");
    let outcome = Rowproof::new().run(&["plan", "--self-test", &database.url(), "--apply"]);
    outcome.assert_exit(0).assert_mentions(&["64-bit integer  passed   4 of 4", "was dropped"]);
}
