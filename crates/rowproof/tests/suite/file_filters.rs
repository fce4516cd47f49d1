//! `--where` on files selects the rows that it selects in a database.

use std::fs;

use rowproof_testkit::Engine;

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{SERVERS, database};

const TABLE: &str =
    "CREATE TABLE t (id integer PRIMARY KEY, state varchar(9), price decimal(20,2), ratio double precision,
        day date, region integer);
    INSERT INTO t VALUES (1, 'paid', 19.99, 0.1, '2024-02-29', 1), (2, 'Paid', NULL, 2, '2024-03-01', 1),
        (3, 'open', 90071992547409.93, NULL, NULL, 2), (4, NULL, -5, -0.5, '2024-03-02', 2);";
const PARTS: [(&str, &str); 2] = [
    ("region=1", "1,paid,19.99,0.1,2024-02-29\n2,Paid,,2,2024-03-01\n"),
    ("region=2", "3,open,90071992547409.93,,\n4,,-5.00,-0.5,2024-03-02\n"),
];

/// Runs `verb` from a folder of CSV files to `target`.
fn run(verb: &str, target: &str, arguments: &[&str]) -> Outcome {
    let rowproof = Rowproof::new();
    let table = rowproof.home().join("t");
    for (folder, rows) in PARTS {
        fs::create_dir_all(table.join(folder)).unwrap();
        fs::write(table.join(folder).join("0.csv"), format!("id,state,price,ratio,day\n{rows}")).unwrap();
    }
    rowproof.run(&[&[verb, table.to_str().unwrap(), target], arguments].concat())
}

#[test]
fn a_file_and_a_server_select_the_same_rows() {
    for engine in SERVERS {
        let table = database(engine, TABLE);
        let bytes = match engine {
            Engine::Postgres => "state COLLATE \"C\" > 'o'",
            _ => "state IN ('paid', 'Paid')",
        };
        for filter in [
            "price > 90071992547409.92 OR ratio = 0.1",
            "NOT (day BETWEEN '2024-03-01' AND DATE '2024-03-01') AND region IN (2, NULL)",
            "(state <> 'open') IS NOT TRUE",
            "price NOT IN (-5, 0) AND id <= region",
            bytes,
        ] {
            let outcome = run("compare", &table.url(), &["--where", filter, "--format", "jsonl"]);
            let rows = outcome.assert_exit(0).records("table")[0]["source_rows"].to_string();
            assert_eq!([rows], *table.select(&format!("SELECT count(*) FROM t WHERE {filter}")), "{filter}");
        }
        let refused = run("compare", &table.url(), &["--where", "state LIKE 'p%'"]);
        refused.assert_exit(2).assert_mentions(&["`LIKE`", "--target-where"]);
    }
}

#[test]
fn a_repair_keeps_to_the_filter_and_stops_where_a_collation_would_mislead_it() {
    let table = database(Engine::MariaDb, &format!("{TABLE} UPDATE t SET price = 0"));
    let refused = run("repair", &table.url(), &["--where", "state = 'paid'", "--apply"]);
    refused.assert_exit(2).assert_mentions(&["'Paid'", "COLLATE"]);
    run("repair", &table.url(), &["--where", "region = 2 AND day IS NOT NULL", "--apply"]).assert_exit(0);
    assert_eq!(table.select("SELECT price FROM t ORDER BY id"), ["0.00", "0.00", "0.00", "-5.00"]);
}

/// Runs `verb` from one CSV file to `target`.
fn run_on(rows: &str, verb: &str, target: &str, arguments: &[&str]) -> Outcome {
    let rowproof = Rowproof::new();
    let file = rowproof.home().join("t.csv");
    fs::create_dir_all(rowproof.home()).unwrap();
    fs::write(&file, rows).unwrap();
    rowproof.run(&[&[verb, file.to_str().unwrap(), target], arguments].concat())
}

#[test]
fn a_column_that_only_the_filter_reads_is_read_with_the_usual_care() {
    let table = database(
        Engine::Postgres,
        "CREATE TABLE t (id integer PRIMARY KEY, n integer); INSERT INTO t VALUES (1, 1234), (2, NULL)",
    );
    let url = table.url();
    for (rows, flags) in [
        ("id,n\n1,1234\n2,NULL\n", ["--where", "n IS NULL", "--exclude", "n"]),
        ("id,n,gone\n1,1234,NULL\n2,,NULL\n", ["--source-where", "gone IS NULL", "--exclude", "gone"]),
    ] {
        let refused = run_on(rows, "repair", &url, &[&flags[..], &["--apply"]].concat());
        refused.assert_exit(2).assert_mentions(&["may be NULL or text"]);
        run_on(rows, "compare", &url, &[&flags[..], &["--csv", "null=NULL"]].concat()).assert_exit(0);
    }
    let flags = ["--where", "n > 1000", "--exclude", "n", "--csv", "decimal=comma"];
    run_on("id;n\n1;1.234\n2;\n", "compare", &url, &flags).assert_exit(0);
    let flags = ["--source-where", "m > 1000", "--exclude", "m", "--csv", "decimal=comma"];
    let refused = run_on("id;n;m\n1;1234;2.000\n", "compare", &url, &flags);
    refused.assert_exit(2).assert_mentions(&["cannot read as a number"]);
    assert_eq!(table.select("SELECT count(*) FROM t"), ["2"]);
}

#[test]
fn one_filter_is_refused_on_a_time_that_the_sides_spell_differently() {
    let table = database(
        Engine::MariaDb,
        "CREATE TABLE t (id integer PRIMARY KEY, n bigint, at timestamp NULL);
        INSERT INTO t VALUES (1, 1704067200, FROM_UNIXTIME(1704067200))",
    );
    let (url, rules) = (table.url(), ["--epoch", "n=s", "--time-zone", "Europe/Berlin"]);
    let rows = "id,n,at\n1,2024-01-01T00:00:00Z,2024-01-01 01:00:00\n";
    let compare = |flags: &[&str]| run_on(rows, "compare", &url, &[&rules[..], flags].concat());
    for (filter, flag) in [("n >= '2025-01-01'", "--epoch"), ("`AT` > '2024-01-01'", "--time-zone")] {
        for mode in [&[][..], &["--mode", "count"]] {
            let refused = compare(&[&["--where", filter][..], mode].concat());
            refused.assert_exit(2).assert_mentions(&[flag, "--target-where"]);
        }
    }
    compare(&["--where", "id = 1 AND n IS NOT NULL"]).assert_exit(0);
    compare(&["--source-where", "n >= '2024-01-01'", "--target-where", "n >= 1704067200"]).assert_exit(0);
}
