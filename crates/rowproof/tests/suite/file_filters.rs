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
