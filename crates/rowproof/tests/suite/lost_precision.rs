//! Lost precision and `--epoch` where a case file cannot reach: files, job files, shards and resumed runs.

use rowproof_testkit::Engine::{Postgres, Sqlite};
use rowproof_testkit::Scratch;

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{database, numbers};
use crate::shards::Sharded;

fn with_file(verb: &str, text: &str, target: &Scratch, arguments: &[&str]) -> Outcome {
    let rowproof = Rowproof::new();
    let path = rowproof.home().join("t.csv");
    std::fs::write(&path, text).unwrap();
    rowproof.run(&[&[verb, path.to_str().unwrap(), &target.url()], arguments].concat())
}

#[test]
fn a_field_differs_from_a_number_that_cannot_give_it_back() {
    let table = "CREATE TABLE t (id integer PRIMARY KEY, zip integer, price numeric, rate double precision);
                 INSERT INTO t VALUES (1, 2134, 6, 0.1), (2, 0, 0.5, 9007199254740992);";
    let honest = "id,zip,price,rate\n1,2134,6.00,0.10000000000000001\n2,0,0.50,9007199254740992\n";
    for target in [Postgres, Sqlite].map(|engine| database(engine, table)) {
        with_file("compare", honest, &target, &[]).assert_exit(0);
        for (kept, whole) in [("2134", "02134"), ("2134", "+2134"), ("6.00", "006"), ("992", "993")] {
            let file = honest.replace(kept, whole);
            with_file("compare", &file, &target, &[]).assert_exit(1).assert_mentions(&[whole]);
            with_file("repair", &file, &target, &["--apply"]).assert_exit(1);
        }
        with_file("compare", honest, &target, &[]).assert_exit(0);
    }
}

#[test]
fn a_file_may_hold_either_the_counts_or_the_times() {
    let table = "CREATE TABLE t (id integer PRIMARY KEY, seen timestamptz, paid bigint);
                 INSERT INTO t VALUES (1, '1970-08-17 00:15:02+00', 86400000);";
    let (target, file) = (database(Postgres, table), "id,seen,paid\n1,19700102,2 Jan 1970\n");
    with_file("compare", file, &target, &["--epoch=seen=s,paid=ms"]).assert_exit(0);
    with_file("compare", file, &target, &["--epoch=seen=ms,paid=ms"]).assert_exit(1);
}

#[test]
fn a_job_sets_rounding_and_units_for_all_tables_or_for_one() {
    let tables = |columns: &str, row: &str| {
        let table = |name| {
            format!(
                "CREATE TABLE {name} (id int PRIMARY KEY, {columns}); INSERT INTO {name} VALUES (1, {row});"
            )
        };
        database(Postgres, &["a", "b"].map(table).concat())
    };
    let source = tables("total numeric, seen date", "123456789.12, '1970-01-03'");
    let (target, rowproof) = (tables("total real, seen int", "123456789.12, 2"), Rowproof::new());
    let run = |settings: &str| {
        let (path, addresses) = (rowproof.home().join("job.toml"), (source.url(), target.url()));
        let head = format!("source = '{}'\ntarget = '{}'\ntables = '*'", addresses.0, addresses.1);
        std::fs::write(&path, format!("{head}\n[defaults]\nepoch = {{ seen = 'days' }}\n{settings}"))
            .unwrap();
        rowproof.run(&["run", path.to_str().unwrap(), "--format=jsonl"])
    };
    run("allow_rounding = '*'").assert_exit(0);
    for settings in [
        "[[table]]\nname = 'a'\nallow_rounding = ['total']",
        "allow_rounding = '*'\n[[table]]\nname = 'b'\nexact = true",
    ] {
        let tables = run(settings).assert_exit(1).records("table");
        let mut verdicts: Vec<_> = tables.iter().map(|table| table["verdict"].as_str().unwrap()).collect();
        verdicts.sort_unstable();
        assert_eq!(verdicts, ["different", "identical"], "{settings}");
    }
    run("[[table]]\nname = 'a'\nallow_rounding = ['totl']").assert_exit(2).assert_mentions(&["totl"]);
}

#[test]
fn sharded_and_resumed_runs_name_the_option_that_accepts_rounding() {
    let table = |kind: &str| {
        let rows = format!("SELECT n, CASE WHEN n < 3 THEN 123456789.12 END FROM {}", numbers(2000));
        database(
            Postgres,
            &format!("CREATE TABLE t (id int PRIMARY KEY, total {kind}); INSERT INTO t {rows}"),
        )
    };
    let (source, target, rowproof) = (table("numeric"), table("real"), Rowproof::new());
    let note = [r#""cause":"rounded","rows":3"#, "--allow-rounding total"];
    let sharded = Sharded::plan(&rowproof, &source, &target, 3, &[]);
    sharded.run_all().merge(&["--format=jsonl"]).assert_exit(1).assert_mentions(&note);
    for mode in ["--mode=rows", "--mode=checksum"] {
        let usual = [mode, "--partitions=40", "--threads=1", "--method=stream"];
        let slowly = ["--max-rows-per-second=400", "--deadline=1s"];
        rowproof.compare(&source, &target, &[&usual[..], &slowly].concat()).assert_exit(2);
        let resumed = rowproof.compare(&source, &target, &[&usual[..], &["--resume"]].concat());
        resumed.assert_exit(1).assert_mentions(&["--allow-rounding total"]);
    }
}

#[test]
fn a_file_s_times_and_part_numbers_are_not_taken_for_numbers() {
    let table = "CREATE TABLE t (id integer PRIMARY KEY, seen integer, part real);
                 INSERT INTO t VALUES (1, 1704067200, 12000);";
    let target = database(Sqlite, table);
    with_file("compare", "id,seen,part\n1,1704067200,1.2E4\n", &target, &[]).assert_exit(0);
    with_file("compare", "id,seen,part\n1,1704067200,12E3\n", &target, &[]).assert_exit(1);
    with_file("repair", "id,seen,part\n1,2024-01-01 00:00:00,12000\n", &target, &["--apply"])
        .assert_exit(1)
        .assert_mentions(&["--epoch seen="]);
}
