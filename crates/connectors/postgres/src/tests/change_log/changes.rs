//! Which rows a reader names, and with which values.

use super::super::samples::{create_samples, samples};
use super::*;

const BY_TABLE: &str = "table: a row was updated or del";

#[test]
fn every_type_is_given_as_a_scan_gives_it() {
    let all = samples();
    let scratch = database(&format!(
        "{} CREATE DOMAIN truth AS bool; CREATE DOMAIN whole AS int; CREATE DOMAIN mask AS varbit;
        CREATE TABLE domains (v truth, n whole, m mask, b bool[], i interval, f float8);
        INSERT INTO domains VALUES (true, -1, B'10', '{{t,f}}', '-1 year -2 mons +3 days -04:05:06.07', '-0')",
        create_samples()
    ));
    let options = "-c DateStyle=SQL,DMY -c IntervalStyle=sql_standard -c extra_float_digits=-5 -c bytea_output=escape \
                   -c standard_conforming_strings=off -c quote_all_identifiers=on";
    let names: Vec<&str> = all.iter().map(|sample| sample.table.as_str()).chain(["domains"]).collect();
    let connection = connect_in(&scratch.url(), &[("PGOPTIONS", options)]).unwrap();
    let mut follower = Follower::start(connection, &[], &LogOptions::default(), None);
    let rewrite =
        |name| format!("WITH old AS (DELETE FROM {name} RETURNING *) INSERT INTO {name} TABLE old;");
    let watched = follower.follow(&names, |_| {});
    scratch.execute(&names.iter().map(rewrite).collect::<String>());
    let heard = follower.catch_up();
    let mut unread = Vec::new();
    for (at, Watched { table, columns, .. }) in watched.iter().enumerate() {
        let mut scanned =
            read_all(&mut *follower.connection, &Read::new(table, Output::unordered(columns))).unwrap();
        let mut logged = Vec::new();
        for ((_, key), version) in
            heard.keys.iter().zip(&heard.versions).filter(|((table, _), _)| *table == at)
        {
            let values = version.iter().flatten().map(|value| value.as_ref().unwrap().as_row());
            logged.push(values.flat_map(Row::values).collect::<RowBuf>());
            assert_eq!(Some(key), version.as_ref().unwrap()[0].as_ref());
        }
        if logged.is_empty() {
            assert!(heard.lines.contains(&format!("{at} table: the log does not give th")), "{at}");
            unread.push(table.columns[0].declared.replace('"', ""));
            continue;
        }
        scanned.sort();
        logged.sort();
        assert_eq!(logged, scanned, "{}", table.columns[0].declared);
    }
    assert_eq!(unread, ["box[]", "pair[]", "tags[]"]);
}

#[test]
fn text_is_given_as_a_scan_gives_it_in_any_encoding() {
    for (encoding, bytes) in [
        ("WIN1251", "\\xe9''\\xe0"),
        ("EUC_JP", "\\xa4\\xa2a\\x8f\\xb0\\xa1\\x8e\\xb1"),
        ("SQL_ASCII", "\\xe9"),
    ] {
        let scratch = Scratch::on(&SERVER.0);
        let name = scratch.name();
        scratch.endpoint().administer(&format!(
            "DROP DATABASE {name}; CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'"
        ));
        scratch.execute("CREATE TABLE \"\u{44f}\" (\"\u{436}\" text PRIMARY KEY)");
        let mut follower = Follower::of(&scratch, &["\u{44f}"]);
        scratch.execute(&format!("INSERT INTO \"\u{44f}\" VALUES (E'{bytes}')"));
        let table = describe(&mut *follower.connection, "\u{44f}");
        let scanned = read_all(&mut *follower.connection, &first_column(&table)).unwrap();
        assert_eq!(follower.catch_up().keys, [(0, scanned[0].clone())], "{encoding}");
        let check = logs(&mut *follower.connection).check_log(&[by_first(table)], &LogOptions::default());
        assert_eq!(check.unwrap().tables == [rowproof_model::Logged::Rows], encoding != "EUC_JP");
    }
}

#[test]
fn names_and_values_that_look_like_the_plugins_own_words_are_kept_apart() {
    let scratch = database(
        r#"CREATE TYPE "x]:'y" AS ENUM ('null');
        CREATE TABLE "a.""b"": INSERT:, 'c" ("k new-tuple: '" text PRIMARY KEY, "select" "x]:'y", c "char");
        CREATE SCHEMA other; CREATE TABLE other.t (k int); CREATE TABLE t (k int)"#,
    );
    let mut follower = Follower::of(&scratch, &["a.\"b\": INSERT:, 'c", "t"]);
    scratch.execute(
        r#"INSERT INTO "a.""b"": INSERT:, 'c" VALUES ('null', 'null', ''''), (E''' new-tuple:\n\\', NULL, '"');
        UPDATE "a.""b"": INSERT:, 'c" SET "k new-tuple: '" = '' WHERE c = '''';
        INSERT INTO other.t VALUES (1);
        SELECT pg_logical_emit_message(false, 'p', '\x00ff27'::bytea), pg_logical_emit_message(true, 'p', repeat('''', 300001));
        TRUNCATE other.t, "a.""b"": INSERT:, 'c", t"#,
    );
    let heard = follower.catch_up();
    let expected = [
        "0 key null = null,null,'",
        "0 key ' new-tuple:\n\\ = ' new-tuple:\n\\,NULL,\"",
        "0 key null gone",
        "0 key  = ,null,'",
        "0 table: it was truncated",
        "1 table: it was truncated",
    ];
    assert_eq!((heard.lines, heard.commits.len()), (expected.map(String::from).into(), 3));
}

#[test]
fn each_replica_identity_names_all_that_may_have_changed() {
    let (inserted, touched) = ("key 1 = 1,10,NULL", "key 1 = 1,10,a");
    let by_key = [inserted, touched, "key 1 gone", "key 2 = 2,10,a", "key 2 gone"];
    let by_table = [inserted, BY_TABLE, BY_TABLE, BY_TABLE];
    let by_other = "rows [1] = 10";
    let repeatable = [inserted, touched, "key 1 = ?,?,?", "key 2 = 2,10,a", "key 2 = ?,?,?"];
    let cases: [(&str, &[&str]); 9] = [
        ("ADD PRIMARY KEY (k) INCLUDE (v)", &by_key),
        ("ADD PRIMARY KEY (k), REPLICA IDENTITY FULL", &by_key),
        ("ADD PRIMARY KEY (k), REPLICA IDENTITY NOTHING", &by_table),
        ("ADD PRIMARY KEY (k) DEFERRABLE", &by_table),
        ("ADD PRIMARY KEY (k) DEFERRABLE, REPLICA IDENTITY FULL", &repeatable),
        ("REPLICA IDENTITY DEFAULT", &by_table),
        ("REPLICA IDENTITY FULL", &repeatable),
        ("ADD PRIMARY KEY (u)", &[inserted, by_other, touched, by_other, "key 2 = 2,10,a", by_other]),
        (
            "ADD PRIMARY KEY (k), REPLICA IDENTITY USING INDEX @_u_key",
            &[inserted, by_other, touched, by_other, "key 2 = 2,10,a", by_other],
        ),
    ];
    let names: Vec<String> = (0..cases.len()).map(|at| format!("t{at}")).collect();
    let for_each = |sql: &str| -> String {
        names
            .iter()
            .zip(cases)
            .map(|(name, (change, _))| sql.replace('#', change).replace('@', name))
            .collect()
    };
    let scratch =
        database(&for_each("CREATE TABLE @ (k int, u int NOT NULL UNIQUE, v text); ALTER TABLE @ #;"));
    let mut follower = Follower::of(&scratch, &names.iter().map(String::as_str).collect::<Vec<_>>());
    scratch.execute(&for_each(
        "INSERT INTO @ VALUES (1, 10); UPDATE @ SET v = 'a'; UPDATE @ SET k = 2; DELETE FROM @;",
    ));
    let heard = follower.catch_up();
    for (at, (change, expected)) in cases.into_iter().enumerate() {
        let lines: Vec<_> =
            heard.lines.iter().filter_map(|line| line.strip_prefix(&format!("{at} "))).collect();
        assert_eq!(lines, expected, "{change}");
    }
}

#[test]
fn a_key_may_hold_nulls_generated_columns_and_expressions() {
    let scratch = database(
        "CREATE TABLE bare (a int, b text); ALTER TABLE bare REPLICA IDENTITY FULL;
        CREATE TABLE made (id int, twice int GENERATED ALWAYS AS (id * 2) STORED PRIMARY KEY);
        INSERT INTO bare VALUES (NULL, NULL), (1, NULL)",
    );
    let mut follower = Follower::of(&scratch, &[]);
    let made = describe(&mut *follower.connection, "made");
    let expression =
        follower.connection.as_queries().unwrap().describe_expression(&made, "id", "-id").unwrap();
    follower.follow(&["bare", "made", "made"], |watched| {
        watched[0].key = vec![0, 1];
        for (at, key) in [(1, 1), (2, 2)] {
            watched[at].table.columns.push(expression.clone());
            (watched[at].key, watched[at].columns) = (vec![key], vec![key, 3 - key]);
        }
    });
    scratch.execute("DELETE FROM bare; INSERT INTO made VALUES (4); DELETE FROM made");
    let expected = [
        "0 key NULL,NULL = ?,?",
        "0 key 1,NULL = ?,?",
        "1 key 8 = 8,?",
        "2 rows [1] = 8",
        "1 key 8 gone",
        "2 rows [1] = 8",
    ];
    assert_eq!(follower.catch_up().lines, expected);
}

#[test]
fn values_that_are_stored_apart_or_are_huge_do_not_hide_their_rows() {
    let scratch = database(
        "CREATE TABLE t (k text PRIMARY KEY, big text, n int);
        ALTER TABLE t ALTER k SET STORAGE EXTERNAL, ALTER big SET STORAGE EXTERNAL;
        CREATE TABLE whole (LIKE t INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (repeat('k', 2500), repeat('b', 9000), 1); INSERT INTO whole TABLE t",
    );
    let mut follower = Follower::of(&scratch, &["t", "whole"]);
    scratch.execute(
        "UPDATE t SET n = 2; UPDATE whole SET n = 2;
        INSERT INTO t VALUES ('huge', repeat('a''', 700000), 3); UPDATE whole SET big = repeat('b', 200000)",
    );
    let (heard, k, b) = (follower.catch_up(), "k".repeat(20), "b".repeat(20));
    let whole = format!("1 key {k} = {k},{b},2");
    assert_eq!(
        heard.lines,
        [format!("0 key {k} = {k},?,2"), whole.clone(), "0 key huge = huge,?,3".into(), whole]
    );
    assert_eq!(shown(heard.keys[0].1.as_row()), "k".repeat(2500));
}

#[test]
fn partitions_and_children_are_reported_as_the_tables_that_read_them() {
    let scratch = database(
        "CREATE TABLE p (k int NOT NULL, v text) PARTITION BY RANGE (k);
        CREATE TABLE p1 (gone int, v text, k int PRIMARY KEY); ALTER TABLE p1 DROP gone;
        ALTER TABLE p ATTACH PARTITION p1 FOR VALUES FROM (0) TO (10);
        CREATE SCHEMA s; CREATE TABLE s.p2 PARTITION OF p DEFAULT PARTITION BY HASH (k);
        CREATE TABLE s.p3 PARTITION OF s.p2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE parent (k int); CREATE TABLE child (more int) INHERITS (parent);
        CREATE TABLE apart () INHERITS (parent); CREATE TABLE grandchild () INHERITS (apart, child)",
    );
    let mut follower = Follower::of(&scratch, &[]);
    follower.follow(&["p", "p1", "parent", "parent"], |watched| {
        (watched[1].key, watched[1].columns) = (vec![1], vec![1]);
        watched[3].table.inheritance.reads_descendants = true;
        watched[3].table.inheritance.left_out = vec![public("apart")];
    });
    scratch.execute(
        "INSERT INTO p VALUES (1, 'a'); UPDATE p SET k = 11; DELETE FROM p; TRUNCATE s.p3;
        INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2, 0); INSERT INTO apart VALUES (3);
        INSERT INTO grandchild VALUES (4, 0)",
    );
    let expected = [
        "0 key 1 = 1,a",
        "1 key 1 = 1",
        "0 key 1 = ?,?",
        "1 key 1 gone",
        "0 key 11 = 11,a",
        &format!("0 {BY_TABLE}"),
        "0 table: it was truncated",
        "2 key 1 = 1",
        "3 key 1 = 1",
        "3 key 2 = 2",
        "3 key 4 = 4",
    ];
    assert_eq!(follower.catch_up().lines, expected);
}

#[test]
fn only_what_commits_is_reported_and_in_the_order_of_the_commits() {
    let scratch = database("CREATE TABLE t (k int PRIMARY KEY); CREATE TABLE other (k int)");
    let mut follower = Follower::of(&scratch, &["t"]);
    scratch.execute(
        "BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'late';
        BEGIN; INSERT INTO t VALUES (2); ROLLBACK;
        BEGIN; SAVEPOINT a; INSERT INTO t VALUES (3); ROLLBACK TO a; INSERT INTO t VALUES (4); RELEASE a; COMMIT;
        INSERT INTO other VALUES (1)",
    );
    let (first, between) = (follower.catch_up(), follower.end());
    scratch.execute(
        "COMMIT PREPARED 'late'; VACUUM FULL t; INSERT INTO t VALUES (4), (5) ON CONFLICT DO NOTHING",
    );
    let second = follower.catch_up();
    assert_eq!(first.lines, ["0 key 4 = 4"]);
    assert_eq!(second.lines, ["0 key 1 = 1", "0 key 5 = 5"]);
    let orders = [&[follower.start.position.order], &first.commits[..], &second.commits].concat();
    assert!(orders.len() == 4 && orders.is_sorted_by(|one, next| one < next));
    assert!(orders[1] <= between.order && between.order < orders[2]);
}

#[test]
fn a_change_from_before_or_after_the_described_columns_marks_the_table() {
    let scratch = database("CREATE TABLE t (k int PRIMARY KEY, v int)");
    let mut follower = Follower::of(&scratch, &[]);
    scratch.execute(
        "INSERT INTO t VALUES (1, 1); ALTER TABLE t ALTER k TYPE text; INSERT INTO t VALUES ('02', 1)",
    );
    follower.follow(&["t"], |_| {});
    scratch
        .execute("ALTER TABLE t RENAME k TO x; ALTER TABLE t RENAME v TO k; INSERT INTO t VALUES ('3', 3)");
    let misfit = "0 table: a change in the log does";
    assert_eq!(follower.catch_up().lines, [misfit, "0 key 02 = 02,1", misfit]);
    follower.stamps();
    scratch.execute("INSERT INTO t VALUES ('4', 4)");
    assert_eq!(follower.catch_up().lines, ["0 table: the log does not give th"]);
}

#[test]
fn what_a_subscription_applies_is_reported() {
    let [source, target] = [(); 2].map(|()| database("CREATE TABLE t (k int PRIMARY KEY)"));
    let name = source.name();
    source.execute(&format!(
        "INSERT INTO t VALUES (1); CREATE PUBLICATION p FOR TABLE t;
        SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')"
    ));
    let mut follower = Follower::of(&target, &["t"]);
    let url = source.url();
    target.execute(&format!(
        "CREATE SUBSCRIPTION {name} CONNECTION '{url}' PUBLICATION p WITH (create_slot = false)"
    ));
    wait_until("it is copied", || target.select("TABLE t") == ["1"]);
    source.execute("DELETE FROM t");
    wait_until("it is deleted", || target.select("TABLE t").is_empty());
    assert_eq!(follower.catch_up().lines, ["0 key 1 = 1", "0 key 1 gone"]);
    target.execute(&format!("DROP SUBSCRIPTION {name}"));
}
