//! What docs/reference/limits.md promises: right answers up to each limit, and a clear refusal past it.

use std::fs::{self, File};

use rowproof_testkit::{Engine, Scratch, Server};
use tempfile::TempDir;

use crate::cli::Rowproof;
use crate::fixtures::database;

#[test]
fn a_row_over_the_limit_is_refused_by_its_longest_column() {
    let view = "CREATE TABLE t (id integer PRIMARY KEY, small text); INSERT INTO t VALUES (1, 'a');
        CREATE VIEW v AS SELECT id, small, zeroblob(257 << 20) AS large FROM t";
    let source = database(Engine::Sqlite, view);
    let target = database(
        Engine::Sqlite,
        "CREATE TABLE v (id integer PRIMARY KEY, small text, large blob); INSERT INTO v VALUES (1, 'a', x'00')",
    );
    let rowproof = Rowproof::new();
    for (verb, flags) in [("compare", &[][..]), ("refresh", &["--apply", "--no-undo"])] {
        rowproof
            .between(verb, &source, &target, &[&["v", "--key", "id"], flags].concat())
            .assert_exit(2)
            .assert_mentions(&["cannot read v", "limit of 256 MiB", "--exclude large"]);
    }
    rowproof.compare(&source, &target, &["v", "--key", "id", "--exclude", "large"]).assert_exit(0);
}

#[test]
fn json_is_compared_at_any_depth() {
    let nest = |open: &str, heart: &str, close: &str| {
        format!("{}{heart}{}", open.repeat(30_000), close.repeat(30_000))
    };
    let table = |documents: [String; 2]| {
        let [first, second] = documents;
        let scratch = Scratch::new(Engine::Sqlite);
        scratch.execute(&format!(
            "CREATE TABLE t (id integer PRIMARY KEY, v json); INSERT INTO t VALUES (1, '{first}'), (2, '{second}')"
        ));
        scratch
    };
    let source = table([(); 2].map(|()| nest(r#"{"a":0,"b":["#, "1.0", "]}")));
    let target = table(["1", "2"].map(|heart| nest(r#"{"b": ["#, heart, r#"], "a": 0}"#)));
    let rowproof = Rowproof::new();
    rowproof.compare(&source, &target, &[]).assert_exit(1).assert_differences(&[r#"changed t ["2"]"#]);
    rowproof.compare(&source, &target, &["--key", "id,v", "--where", "id = 1"]).assert_exit(0);
}

#[test]
fn a_file_over_its_limit_is_refused() {
    let (folder, rowproof) = (TempDir::new().unwrap(), Rowproof::new());
    let sparse = |name: &str, mib: u64| {
        let path = folder.path().join(name);
        File::create(&path).unwrap().set_len((mib << 20) + 1).unwrap();
        path.display().to_string()
    };
    let (job, xml, plan) = (sparse("job.toml", 16), sparse("dataCompJ.xml", 16), sparse("plan", 256));
    let result = format!("{plan}.result");
    let list = format!("@{}", sparse("list", 16));
    let commands: [(&[&str], &str); 5] = [
        (&["run", &job], "16 MiB"),
        (&["run", &xml], "16 MiB"),
        (&["compare", "a.db", "b.db", &list], "16 MiB"),
        (&["compare", "a.db", "b.db", "@/dev/zero"], "16 MiB"),
        (&["compare", "--plan", &plan, "--shard", "0", "--output", &result], "256 MiB"),
    ];
    for (command, limit) in commands {
        rowproof.run(command).assert_exit(2).assert_mentions(&["over the limit", limit, "help: "]);
    }
}

#[test]
fn more_columns_than_the_limit_are_refused() {
    let (folder, rowproof) = (TempDir::new().unwrap(), Rowproof::new());
    let names = Vec::from_iter((0..4097).map(|at| format!("{:x<40}{at}", "c"))).join(",");
    let [source, target] = ["source.csv", "target.csv"].map(|name| {
        let path = folder.path().join(name);
        fs::write(&path, format!("{names}\n{}\n", ["1"; 4097].join(","))).unwrap();
        path.display().to_string()
    });
    let [key, second] = [0, 1].map(|at| format!("{:x<40}{at}", "c"));
    let command = ["compare", &source, &target, "--key", &key];
    rowproof.run(&command).assert_exit(2).assert_mentions(&["4097 columns", "limit of 4096", "--columns"]);
    rowproof.run(&[&command[..], &["--exclude", &second]].concat()).assert_exit(0);
}

#[test]
fn the_widest_tables_are_compared_rechecked_and_repaired() {
    for (engine, width) in [(Engine::Postgres, 1600), (Engine::MariaDb, 1017), (Engine::Sqlite, 2000)] {
        let columns = Vec::from_iter((1..width).map(|at| format!("c{at} smallint"))).join(", ");
        // The rows of `bare` differ only in the last column.
        let tables = |last: u32| {
            let rows = format!("(c0, c{}) VALUES (1, 0), (2, {last})", width - 1);
            database(
                engine,
                &format!(
                    "CREATE TABLE keyed (c0 integer PRIMARY KEY, {columns}); INSERT INTO keyed {rows};
                     CREATE TABLE bare (c0 integer, {columns}); INSERT INTO bare {};
                     CREATE INDEX by_first ON bare (c0)",
                    rows.replace("(2,", "(1,")
                ),
            )
        };
        let (source, target, rowproof) = (tables(1), tables(2), Rowproof::new());
        let live = ["--method", "digest", "--live", "--retry-delay", "1ms", "--retry-max", "1"];
        assert_eq!(rowproof.compare(&source, &target, &live).assert_exit(1).differences().len(), 3);
        rowproof.between("repair", &source, &target, &["--apply"]).assert_exit(0);
        assert_eq!(target.select(&format!("SELECT c{} FROM bare ORDER BY 1", width - 1)), ["0", "1"]);
    }
}

#[test]
fn what_outgrows_a_packet_is_an_error_even_where_warnings_are_not_listed() {
    let server =
        Server::mariadb().setting("max-allowed-packet", "64K").setting("max-error-count", "0").start();
    let (target, rowproof) = (Scratch::on(&server), Rowproof::new());
    target.execute("CREATE TABLE t (id integer PRIMARY KEY, v longtext); INSERT INTO t VALUES (1, 'a')");
    let table = "CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t VALUES";

    // The server puts NULL in place of the expression's value.
    let source = database(Engine::Sqlite, &format!("{table} (1, NULL)"));
    rowproof
        .compare(&source, &target, &["--target-expression", "v=REPEAT(v, 100000)"])
        .assert_exit(2)
        .assert_mentions(&["max_allowed_packet"]);

    let source = database(Engine::Sqlite, &format!("{table} (1, hex(zeroblob(50000))), (2, 'b')"));
    rowproof.between("repair", &source, &target, &["--apply"]).assert_exit(1).assert_mentions(&[
        "id=1",
        "`v` holds 100000 bytes",
        "65536",
        "max_allowed_packet",
    ]);
    assert_eq!(target.select("SELECT v FROM t ORDER BY id"), ["a", "b"]);
}

#[test]
fn a_transaction_timeout_limits_each_query() {
    let source =
        database(Engine::Postgres, "CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (1)");
    let target =
        database(Engine::Sqlite, "CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES (1)");
    // Before version 17 there is no such setting, and the other one must go on working.
    let is_known =
        source.select("SELECT count(*) FROM pg_settings WHERE name = 'transaction_timeout'") == ["1"];
    let setting = if is_known { "transaction_timeout = 20000" } else { "statement_timeout = 16000" };
    source.execute(&format!("ALTER DATABASE {} SET {setting}", source.name()));
    let is_limited = "current_setting('statement_timeout')::interval BETWEEN '1s' AND '19s'";
    Rowproof::new()
        .compare(&source, &target, &["--source-where", is_limited, "--max-query-time", "30s"])
        .assert_exit(0);
}
