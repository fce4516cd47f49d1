//! Several sources into one target.

use std::fs;

use rowproof_testkit::Engine::{MariaDb, Postgres, Sqlite};
use rowproof_testkit::{Proxy, Replica, Replication, Scratch, wait_until};

use super::Job;
use crate::bad_input::assert_one_error;
use crate::cli::Outcome;
use crate::fixtures::{database, numbered, numbers};

const REPAIR: &str = "action = 'repair'\napply = true";
const T: &str = "CREATE TABLE t (id bigint PRIMARY KEY, v integer);";

fn source(name: &str, address: &str, settings: &str) -> String {
    format!("[[source]]\nname = '{name}'\naddress = '{address}'\n{settings}\n")
}

fn east_and_west(east: &Scratch, west: &Scratch) -> String {
    source("east", &east.url(), "") + &source("west", &west.url(), "")
}

/// `top` holds the keys that go before any section.
fn job(top: &str, sections: &str, target: &Scratch) -> Job {
    Job::new(&format!("{top}\ntarget = '{}'\n{sections}", target.url()))
}

fn run_id(outcome: &Outcome) -> String {
    outcome.records("run")[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn sources_of_every_kind_are_compared_repaired_and_undone() {
    let tables = |id: &str, time: &str| {
        format!(
            "CREATE TABLE orders (id {id} PRIMARY KEY, total decimal(10,2), placed {time}, note varchar(20));
             CREATE TABLE log (line varchar(20)); INSERT INTO log VALUES ('started');"
        )
    };
    let row =
        |id: u32| format!("INSERT INTO orders VALUES ({id}, {id}.99, '2026-01-0{id} 10:00:00', 'n{id}');");
    let east = database(Postgres, &(tables("bigint", "timestamp") + &row(1) + &row(5)));
    let west = database(MariaDb, &(tables("int", "datetime") + &row(2) + &row(6)));
    let north = database(Sqlite, &(tables("integer", "datetime") + &row(3) + &row(7)));
    let all = tables("bigint", "timestamp") + &String::from_iter((1..=8).map(row));
    let (reader, copy) = (west.create_reader(), database(Postgres, &all));
    copy.execute("INSERT INTO log VALUES ('started'), ('started')");
    let sections = source("east", &east.url(), "")
        + &source("west", &reader.url, "")
        + &source("north", &north.url(), "")
        + &source("archive", "2025.csv", "table = 'orders'");
    let job = job(REPAIR, &sections, &copy);
    let csv = "note,id,total,placed\nn4,4,4.99,2026-01-04 10:00:00\nn8,8,8.99,2026-01-08 10:00:00\n";
    fs::write(job.file("2025.csv"), csv).unwrap();
    let compare = |more: &[&str]| job.jsonl(&[&["--action", "compare"], more].concat());
    compare(&[]).assert_exit(0).assert_mentions(&["west (MariaDB", "archive.table=orders"]);
    job.run(&["--plan"]).assert_exit(0).assert_mentions(&["only from `east`, `west` and `north`"]);

    copy.execute(
        "DELETE FROM orders WHERE id IN (1, 2); UPDATE orders SET total = 0, placed = NULL WHERE id IN (3, 4);
         INSERT INTO orders (id) VALUES (9); DELETE FROM log; INSERT INTO log VALUES ('started'), ('started')",
    );
    let drifted = [
        r#"missing orders ["1"]"#,
        r#"missing orders ["2"]"#,
        r#"changed orders ["3"]"#,
        r#"changed orders ["4"]"#,
        r#"extra orders ["9"]"#,
        r#"missing log ["started"]"#,
    ];
    compare(&["--method", "digest"]).assert_exit(1).assert_differences(&drifted);
    compare(&["--mode", "count"]).assert_exit(1);
    let found = run_id(compare(&[]).assert_differences(&drifted));
    job.rowproof.run(&["show", &found, "--format", "jsonl"]).assert_exit(1).assert_differences(&drifted);
    let output = job.file("2025.csv").display().to_string();
    assert_one_error(&job.run(&["--action", "compare", "--output", &output]), &["a file that is compared"]);

    let rows = || copy.select("SELECT o::text FROM orders o UNION ALL SELECT line FROM log ORDER BY 1");
    let before = rows();
    let repaired = job.jsonl(&[]);
    repaired.assert_exit(0);
    compare(&[]).assert_exit(0);
    job.rowproof.run(&["repair", "--undo", &run_id(&repaired), &copy.url()]).assert_exit(0);
    assert_eq!(rows(), before);

    let text = fs::read_to_string(job.path()).unwrap();
    fs::write(job.path(), format!("{text}[defaults]\nfrom = '{found}'")).unwrap();
    compare(&[]).assert_exit(1).assert_differences(&drifted);
    fs::write(job.path(), format!("{text}where = 'id > 4'\n[defaults]\nfrom = '{found}'")).unwrap();
    assert_one_error(&job.run(&[]), &["their settings differ"]);

    let (mut folders, password) = (vec![job.rowproof.home().to_owned()], reader.password.as_bytes());
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let bytes = if path.is_dir() { Vec::new() } else { fs::read(&path).unwrap() };
            assert!(!bytes.windows(password.len()).any(|it| it == password), "{}", path.display());
            folders.extend(path.is_dir().then_some(path));
        }
    }
}

#[test]
fn a_key_in_two_sources_is_reported_by_every_method_and_never_written() {
    // Sparse keys, so that ranges are found by walking the indexes.
    let rows = |test: &str| format!("INSERT INTO t SELECT n * 1000, n FROM {} AND {test};", numbers(600));
    let east = database(Postgres, &format!("{T}{} INSERT INTO t VALUES (7, 1), (8, 1)", rows("n % 2 = 0")));
    let west = database(MariaDb, &format!("{T}{} INSERT INTO t VALUES (7, 1), (8, 2)", rows("n % 2 = 1")));
    let (sections, note) =
        (east_and_west(&east, &west), "the sources `east` and `west` share 2 keys: id=7, id=8");
    let unique = database(Postgres, &format!("{T}{} INSERT INTO t VALUES (7, 1), (8, 1)", rows("n <> 5")));
    // This one holds just what the sources do together, so all its sums equal theirs.
    let lax =
        database(Postgres, &format!("CREATE TABLE t (id bigint NOT NULL, v integer); {}", rows("true")));
    lax.execute("CREATE INDEX ON t (id); INSERT INTO t VALUES (7, 1), (8, 1), (7, 1), (8, 2)");
    let left_over = [r#"missing t ["7"]"#, r#"missing t ["8"]"#, r#"missing t ["5000"]"#];
    for (target, differences) in [(&unique, &left_over[..]), (&lax, &[])] {
        let compare = job("", &sections, target);
        for how in [
            &["--method", "stream", "--partitions", "7"][..],
            &["--method", "digest", "--partitions", "7"],
            &["--method", "digest", "--local-sort", "--partitions", "3"],
            &["--mode", "keys", "--local-sort"],
            &["--live", "--retry-delay", "1ms", "--retry-max", "2"],
        ] {
            let outcome = compare.jsonl(how);
            outcome.assert_exit(1).assert_differences(differences).assert_mentions(&[note]);
            let is_hashed = how.contains(&"digest") && !differences.is_empty();
            assert_eq!(outcome.records("table")[0]["method"], if is_hashed { "digest" } else { "stream" });
        }
        compare.run(&["--mode", "checksum"]).assert_exit(1);
        let redacted = compare.run(&["--redact"]);
        assert!(!redacted.assert_exit(1).assert_mentions(&["share 2 keys"]).stdout.contains("id=7"));

        target.execute("UPDATE t SET v = -1 WHERE id = 1000");
        let shared = || target.select("SELECT id, v FROM t WHERE id IN (7, 8) ORDER BY 1, 2");
        let before = shared();
        job(REPAIR, &sections, target)
            .run(&[])
            .assert_exit(1)
            .assert_mentions(&["`east` and `west` share this key"]);
        assert_eq!(shared(), before);
        assert_eq!(target.select("SELECT v FROM t WHERE id IN (1000, 5000) ORDER BY 1"), ["1", "5"]);
    }
    lax.execute("DELETE FROM t");
    job("action = 'refresh'\napply = true", &sections, &lax)
        .run(&[])
        .assert_exit(2)
        .assert_mentions(&["share this key"]);
    assert_eq!(lax.select("SELECT count(*) FROM t"), ["0"]);

    let apart = source("east", &east.url(), "") + &source("west", &west.url(), "where = 'id > 8 -- moved'");
    job("", &apart, &unique)
        .run(&["--method", "digest"])
        .assert_exit(0)
        .assert_mentions(&["`west`: only rows where"]);
}

#[test]
fn each_source_may_have_its_own_schema_and_columns() {
    let tenant = |schema: &str, last: u32| {
        format!(
            "CREATE SCHEMA {schema}; CREATE TABLE {schema}.t (id serial PRIMARY KEY, price numeric, gone boolean);
             INSERT INTO {schema}.t VALUES (1, 1.50, false), (2, 2, true); SELECT setval('{schema}.t_id_seq', {last});
             CREATE TABLE {schema}.countries (code text PRIMARY KEY); INSERT INTO {schema}.countries VALUES ('is');"
        )
    };
    let tenants = database(Postgres, &(tenant("a", 90) + &tenant("b", 40)));
    let copy = database(
        Postgres,
        "CREATE TABLE t (tenant text, id serial, price numeric, PRIMARY KEY (tenant, id))",
    );
    let of = |name: &str, more: &str| {
        source(
            name,
            &tenants.url(),
            &format!("schema = '{name}'\nexpression = {{ tenant = \"'{name}'\" }}\n{more}"),
        )
    };
    let sections = of("a", "")
        + &of("b", "exclude_table = 'countr*'")
        + "[defaults]\nsequences = true\ncreate = true\n[[table]]\nname = 't'\nsource_soft_delete = 'gone'\n\
           [[table]]\nname = 'countries'\nexclude = 'tenant'";
    let refresh = job("action = 'refresh'\napply = true", &sections, &copy);
    refresh.run(&[]).assert_exit(0);
    assert_eq!(copy.select("SELECT t::text FROM t ORDER BY 1"), ["(a,1,1.50)", "(b,1,1.50)"]);
    assert_eq!(copy.select("SELECT code || nextval('t_id_seq') FROM countries"), ["is91"]);
    refresh
        .run(&["--action", "compare"])
        .assert_exit(0)
        .assert_mentions(&["the tables that a source excludes"]);
}

#[test]
fn a_doubt_about_any_source_stops_a_repair() {
    let east = database(Postgres, &format!("{T} INSERT INTO t VALUES (1, 1)"));
    let copy = database(Postgres, &format!("{T} INSERT INTO t VALUES (1, 1), (2, 2)"));
    let refused = |top: &str, west: &str, settings: &str, words: &[&str]| {
        let job = job(
            &format!("{REPAIR}\n{top}"),
            &(source("east", &east.url(), "") + &source("west", west, settings)),
            &copy,
        );
        fs::write(job.file("old.csv"), "id,v\n2,2\n").unwrap();
        job.run(&[]).assert_exit(2).assert_mentions(words);
        assert_eq!(copy.select("SELECT count(*) FROM t"), ["2"]);
    };
    let lite = |sql: &str| database(Sqlite, sql);
    refused("", &lite("CREATE TABLE u (id)").url(), "", &["no such table in `west`", "exclude_table"]);
    refused("", &lite("CREATE TABLE t (id integer PRIMARY KEY)").url(), "", &["no column `v` in `west`"]);
    let arrays = database(Postgres, "CREATE TABLE t (id bigint PRIMARY KEY, v integer[])");
    refused("", &arrays.url(), "", &["`v` is integer in `east` and integer[] in `west`"]);
    let times = database(Postgres, "CREATE TABLE t (id bigint PRIMARY KEY, v time)");
    refused("", &times.url(), "", &["`v`"]);
    refused("tables = 't'", "old.csv", "", &["`west`", "with `table`"]);
    refused("", "absent.db", "", &["source: ", "`west`"]);
    refused("", &east.url(), "", &["`east` and `west` are the same source"]);
    refused("", &east.url(), "schema = 'public'", &["`east` and `west` are the same source"]);
    refused("", &copy.url(), "", &["the same table"]);
    copy.execute(
        "CREATE SCHEMA seen; CREATE VIEW seen.t AS SELECT * FROM t WHERE id > 5;
         CREATE SCHEMA other; CREATE TABLE other.t (LIKE t)",
    );
    refused("tables = 't'", &copy.url(), "schema = 'seen'", &["a source reads it"]);
    refused(
        "tables = 't'",
        &copy.url(),
        "schema = 'other'\nwhere = 'id IN (SELECT id FROM public.t)'",
        &["a source reads it"],
    );
    let family = database(
        Postgres,
        &format!("{T} CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (2, 2)"),
    );
    refused("tables = 't'", &family.url(), "", &["inherit"]);

    let both = east_and_west(&east, &east);
    for (sections, arguments, words) in [
        (both.clone(), &["--action", "watch"][..], "a watch follows one source"),
        (both.clone(), &["--mode", "structure"], "no one structure"),
        (both.replace("west", "east"), &[], "two sources are named `east`"),
        (both.replace("name = 'west'", ""), &[], "has no `name`"),
        (source("east", &east.url(), "where = 'v > 0'"), &[], "`where` is for one of several"),
    ] {
        assert_one_error(&job("", &sections, &copy).run(arguments), &[words]);
    }
    job("", &source("east", &east.url(), ""), &copy).jsonl(&[]).assert_differences(&[r#"extra t ["2"]"#]);
}

#[test]
fn a_source_that_is_cut_off_fails_the_run_which_can_then_go_on() {
    let half =
        |engine, test: &str| database(engine, &format!("{} DELETE FROM t WHERE {test}", numbered(4000)));
    let (east, west) = (half(Sqlite, "id % 2 = 1 AND id <> 3"), half(Postgres, "id % 2 = 0"));
    let (copy, proxy) = (half(Sqlite, "id = 3999"), Proxy::to(west.endpoint().port));
    let sections = source("east", &east.url(), "")
        + &source("west", &west.url_at_port(proxy.port()), "")
        + "[defaults]\nmethod = 'stream'\npartitions = 20\nthreads = 1\n";
    let repair = job(REPAIR, &sections, &copy);
    proxy.cut_after(200_000);
    repair.run(&[]).assert_exit(2).assert_mentions(&["`west`"]);
    assert_eq!(copy.select("SELECT count(*) FROM t"), ["3999"]);

    proxy.heal();
    proxy.cut_after(200_000);
    let shared = r#"missing t ["3"]"#;
    repair
        .jsonl(&["--action", "compare", "--reconnect-for", "0s"])
        .assert_exit(2)
        .assert_differences(&[shared]);
    proxy.heal();
    let resumed = repair.jsonl(&["--action", "compare", "--resume"]);
    resumed.assert_exit(1).assert_differences(&[shared, r#"missing t ["3999"]"#]);
    resumed.assert_mentions(&["resumed with", "share 1 key: id=3"]);
}

#[test]
fn replication_is_judged_for_each_source() {
    let server = Replica::server(Replication::Logical, "1").start();
    let [east, west, copy] = [(); 3].map(|()| Scratch::on(&server));
    [&east, &west, &copy]
        .into_iter()
        .for_each(|it| it.execute(&format!("{T} CREATE PUBLICATION everything FOR TABLE t")));
    // A subscription cannot make its own slot on the server that it runs on.
    let subscribe = |name: &str, from: &Scratch, to: &Scratch| {
        from.execute(&format!("SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')"));
        to.execute(&format!(
            "CREATE SUBSCRIPTION {name} CONNECTION '{}' PUBLICATION everything WITH (create_slot = false, copy_data = false)",
            from.url()
        ));
    };
    let unsubscribe = |name: &str, to: &Scratch| to.execute(&format!("DROP SUBSCRIPTION {name}"));
    let sections =
        east_and_west(&east, &west) + "[defaults]\nlive = true\nretry_delay = '10ms'\nretry_max = 2";
    let (repair, count) = (job(REPAIR, &sections, &copy), || copy.select("SELECT count(*) FROM t"));
    west.execute("INSERT INTO t VALUES (2, 2)");
    subscribe("of_east", &east, &copy);
    repair.run(&[]).assert_exit(2).assert_mentions(&["for `west`", "--trust-timers"]);

    subscribe("of_west", &west, &copy);
    east.execute("INSERT INTO t VALUES (1, 1)");
    west.execute("INSERT INTO t VALUES (3, 3)");
    wait_until("both have been copied", || count() == ["2"]);
    copy.execute("ALTER SUBSCRIPTION of_west DISABLE");
    wait_until("it has stopped", || west.select("SELECT count(*) FROM pg_stat_replication") == ["1"]);
    let compare = || repair.jsonl(&["--action", "compare", "--fence-wait", "100ms"]);
    west.execute("UPDATE t SET v = 4 WHERE id = 3");
    compare().assert_mentions(&["the fence did not arrive"]);
    copy.execute("ALTER SUBSCRIPTION of_west ENABLE");
    let repaired = repair.jsonl(&[]);
    repaired.assert_exit(0).assert_mentions(&["behind a fence"]);
    assert_eq!(count(), ["3"]);

    unsubscribe("of_east", &copy);
    unsubscribe("of_west", &copy);
    subscribe("back", &copy, &west);
    repair.run(&[]).assert_exit(2).assert_mentions(&["(`west`) that follows the target"]);
    let mut undo = repair.rowproof.command(&["repair", "--undo", &run_id(&repaired), "--force"]);
    let undo = Outcome::of(undo.env("PGPASSWORD", &server.endpoint().password).spawn().unwrap());
    undo.assert_exit(2).assert_mentions(&["now follows the target"]);
    assert_eq!(count(), ["3"]);
    unsubscribe("back", &west);
}

#[test]
fn the_library_takes_several_sources() {
    let [east, west, copy] = ["(1, 1)", "(2, 2)", "(1, 1)"]
        .map(|row| database(Sqlite, &format!("{T} INSERT INTO t VALUES {row}")));
    let mut job = rowproof::Job::from(rowproof::Comparison::new("", copy.url()));
    job.sources = vec![rowproof::Source::new("east", east.url()), rowproof::Source::new("west", west.url())];
    let mut kinds = Vec::new();
    rowproof::run(&job, &mut |difference: rowproof::Difference| kinds.push(difference.kind())).unwrap();
    assert_eq!(kinds, [rowproof::Kind::Missing]);
}
