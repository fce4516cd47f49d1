//! Which rows a change names.

use super::*;

const T: &str = "CREATE TABLE t (id int PRIMARY KEY, code int NOT NULL UNIQUE, note text);";

#[test]
fn a_change_names_its_keys_and_what_they_then_hold() {
    let mut follower =
        Follower::new(&format!("{T} CREATE TABLE other (id int); CREATE TABLE bag (n int)"), &["t", "bag"]);
    follower.heard.wants_versions = true;
    assert_eq!(follower.logged(), ["rows", "rows"]);
    follower
        .expect("INSERT INTO t VALUES (1, 10, 'a'), (2, 20, NULL)", &["t 1 is 1|10|a", "t 2 is 2|20|NULL"]);
    follower.expect("UPDATE t SET note = 'b' WHERE id = 1", &["t 1 is 1|10|b"]);
    follower.expect("UPDATE t SET id = 3 WHERE id = 1", &["t 1 is gone", "t 3 is 3|10|b"]);
    follower.expect("BEGIN; DELETE FROM t; ROLLBACK; INSERT INTO other VALUES (1)", &[]);
    let before = follower.end();
    follower.expect(
        "BEGIN; DELETE FROM t WHERE id = 2; SAVEPOINT s; DELETE FROM t; COMMIT",
        &["t 2 is gone", "t 3 is gone"],
    );
    assert_eq!(follower.heard.commits.len(), 4);
    assert!((before.order + 1..=follower.end().order).contains(&follower.heard.commits[3]));
    // One of two equal rows is still there.
    follower.expect("INSERT INTO bag VALUES (5), (5); DELETE FROM bag LIMIT 1", &["bag 5 is ?"; 3]);
}

#[test]
fn a_lesser_image_names_a_row_by_what_it_has() {
    let mut follower = Follower::new(&format!("{T} INSERT INTO t VALUES (1, 10, 'a')"), &["t"]);
    let (minimal, noblob) = ("SET binlog_row_image = MINIMAL;", "SET binlog_row_image = NOBLOB;");
    follower.heard.wants_versions = true;
    follower.expect(&format!("{minimal} UPDATE t SET note = 'b'"), &["t 1 is 1|?|b"]);
    follower.expect(&format!("{minimal} UPDATE t SET id = 2"), &["t 1 is gone", "t 2 is 2|?|?"]);
    follower.expect(&format!("{noblob} UPDATE t SET code = 11"), &["t 2 is 2|11|?"]);

    follower.heard.wants_versions = false;
    (follower.heard.tables[0].key, follower.heard.tables[0].columns) = (vec![1], vec![1, 0, 2]);
    follower.follow();
    follower.expect("UPDATE t SET code = 12", &["t 11", "t 12"]);
    follower.expect(&format!("{minimal} UPDATE t SET code = 13"), &["t.id = 2", "t 13"]);
    follower.heard.tables[0].columns = vec![1, 2];
    follower.follow();
    follower.expect(
        &format!("{minimal} DELETE FROM t"),
        &["all of t: the binary log holds a change without a key"],
    );
}

#[test]
fn compressed_and_partial_events_are_read() {
    let mut follower = Follower::new("CREATE TABLE t (id int PRIMARY KEY, j json, n int, k json)", &["t"]);
    let (mut on, mut off) = ("", "");
    if follower.fixture.is_mariadb() {
        on = "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;";
        off = "SET GLOBAL log_bin_compress = OFF";
    } else if follower.fixture.is("MySQL", &[8, 0, 20]) {
        on = "SET binlog_transaction_compression = ON, binlog_row_value_options = PARTIAL_JSON;";
    }
    let long = "JSON_OBJECT('a', 1, 'b', REPEAT('x', 9000))";
    follower.expect(
        &format!("{on} INSERT INTO t VALUES (1, {long}, 0, {long}), (2, {long}, 0, NULL)"),
        &["t 1", "t 2"],
    );
    follower.expect(
        &format!("{on} UPDATE t SET j = JSON_SET(j, '$.a', 2), id = id + 2"),
        &["t 1", "t 3", "t 2", "t 4"],
    );
    follower.expect(
        &format!("{on} DELETE FROM t; TRUNCATE TABLE t; {off}"),
        &["t 3", "t 4", "all of t: it was truncated"],
    );
}

#[test]
fn a_row_that_takes_several_packets_is_read() {
    let mut follower = Follower::new("CREATE TABLE t (b longblob, id int PRIMARY KEY)", &["t"]);
    follower.expect("INSERT INTO t VALUES (REPEAT('x', 17000000), 1), ('', 2)", &["t 1", "t 2"]);
}

#[test]
fn hidden_and_virtual_columns_do_not_shift_the_key() {
    let mut follower =
        Follower::new("CREATE TABLE t (n int, v int AS (n + 1) VIRTUAL, id int PRIMARY KEY)", &["t"]);
    follower.heard.wants_versions = true;
    follower.expect("INSERT INTO t (n, id) VALUES (5, 1)", &["t 1 is 5|?|1"]);
    let change = |follower: &mut Follower, sql: &str| {
        follower.expect(sql, &["all of t"]);
        follower.heard.tables[0] = follower.watched("t");
        follower.follow();
    };
    if follower.fixture.is("MariaDB", &[10, 5]) {
        change(&mut follower, "ALTER TABLE t ADD b blob UNIQUE, ADD i int INVISIBLE FIRST");
        follower.expect("UPDATE t SET n = 6", &["t 1 is NULL|6|?|1|NULL"]);
        change(&mut follower, "ALTER TABLE t DROP b, DROP v, DROP i, ADD SYSTEM VERSIONING");
        change(&mut follower, "SET system_versioning_alter_history = KEEP; ALTER TABLE t ADD z int");
        follower.expect("DELETE FROM t", &["t 1 is ?|?|?"]);
    } else if follower.fixture.is("MySQL", &[8, 0, 23]) {
        change(
            &mut follower,
            "ALTER TABLE t ADD j json, ADD KEY ((n * 2)), ADD KEY ((CAST(j AS SIGNED ARRAY)))",
        );
        change(&mut follower, "ALTER TABLE t ADD i int INVISIBLE FIRST, ADD z int DEFAULT 9");
        follower.expect("UPDATE t SET n = 6, j = '[1, 2]'", &["t 1 is NULL|6|?|1|?|9"]);
    }
}

#[test]
fn a_change_that_no_longer_fits_its_table_marks_the_table() {
    let mut follower = Follower::new(T, &["t"]);
    let stamps = follower.inspect(&[]);
    follower.fixture.execute("INSERT INTO t VALUES (1, 10, 'a'); ALTER TABLE t ADD n int FIRST");
    follower.heard.tables[0] = follower.watched("t");
    follower.follow();
    let unfit = "all of t: the binary log holds a change that does not fit";
    follower.expect("DELETE FROM t", &[unfit, "all of t: a statement that alters", "t 1"]);

    // The plan is now behind the catalog, and the types are the same.
    follower.expect("ALTER TABLE t MODIFY id int FIRST", &["all of t"]);
    assert_ne!(follower.inspect(&[]).tables, stamps.tables);
    follower.expect("INSERT INTO t (id, n, code) VALUES (4, 5, 6)", &["t 4"]);
}

#[test]
fn a_statement_marks_the_tables_that_it_may_reach() {
    let mut follower =
        Follower::new(&format!("{T} CREATE TABLE u (id int); CREATE TABLE x (id int)"), &["t", "u"]);
    follower.expect("TRUNCATE x; ANALYZE TABLE t; CREATE TABLE y (t int); CREATE TABLE z SELECT 1 n", &[]);
    follower.expect("TRUNCATE u", &["all of u: it was truncated"]);
    follower.expect("RENAME TABLE u TO w, x TO u", &["all of u"]);
    follower.expect("CREATE TRIGGER g AFTER INSERT ON w FOR EACH ROW INSERT INTO u VALUES (1)", &[]);
    let both = ["all of t: a write that may reach any table", "all of u"];
    follower.expect("SET binlog_format = STATEMENT; INSERT INTO w VALUES (1), (2)", &both);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rows"), "1\n").unwrap();
    if follower.fixture.is_mariadb() {
        let load = format!("LOAD DATA INFILE '{}/rows' INTO TABLE u", folder.path().display());
        follower.expect(&load, &["u 1"]);
        follower.expect(&format!("SET binlog_format = STATEMENT; {load}"), &both);
    }
}

#[test]
fn rows_that_were_logged_and_taken_back_leave_no_false_version() {
    let mut follower = Follower::new(&format!("{T} CREATE TABLE m (id int) ENGINE = MyISAM"), &["t"]);
    let sql = "BEGIN; INSERT INTO t VALUES (1, 1, ''); SAVEPOINT s; INSERT INTO t VALUES (2, 2, '');
        INSERT INTO m VALUES (1); ROLLBACK TO s; COMMIT";
    follower.fixture.execute(sql);
    follower.catch_up();
    // MySQL takes them out of the log instead.
    let undone = ["t 1", "t 2", "all of t: the binary log holds changes to it that were rolled back"];
    let is_logged = follower.fixture.is_mariadb() || follower.heard.lines.len() > 1;
    follower.expect("", if is_logged { &undone } else { &undone[..1] });
}

#[test]
fn an_xa_transaction_is_reported_when_it_commits() {
    let mut follower = Follower::new(T, &["t"]);
    let work = |id: u32| {
        format!("XA START 'x{id}', 'b'; INSERT INTO t VALUES ({id}, {id}, ''); XA END 'x{id}', 'b';")
    };
    let prepare = |follower: &mut Follower, id: u32| {
        follower.expect(&format!("{} XA PREPARE 'x{id}', 'b'", work(id)), &[]);
    };
    // Another session can finish it only once the server has let the first go.
    let finish = |follower: &mut Follower, sql: &str, expected: &[&str]| {
        wait_until("the transaction is free", || follower.fixture.scratch.try_execute(sql).is_ok());
        follower.expect("", expected);
    };
    follower.expect(&format!("{} XA COMMIT 'x1', 'b' ONE PHASE", work(1)), &["t 1"]);
    (2..=4).for_each(|id| prepare(&mut follower, id));
    finish(&mut follower, "XA ROLLBACK 'x2', 'b'", &[]);
    finish(&mut follower, "XA COMMIT 'x3', 'b'", &["t 3"]);
    follower.restart(None);
    finish(&mut follower, "XA COMMIT 'x4', 'b'", &["all of t: an XA transaction that was prepared earlier"]);
}

#[test]
fn a_cascade_is_followed_from_a_parent_that_is_not_compared() {
    let child = |name: &str, kind: &str, parent: &str, rules: &str| {
        format!(
            "CREATE TABLE {name} (id int PRIMARY KEY, up {kind}, FOREIGN KEY (up) REFERENCES {parent} {rules});"
        )
    };
    let sql = [
        "CREATE TABLE p (id int PRIMARY KEY, n int); CREATE TABLE named (name varchar(9) PRIMARY KEY);"
            .to_owned(),
        child("c", "int", "p (id)", "ON DELETE CASCADE ON UPDATE CASCADE"),
        child("g", "int", "c (id)", "ON DELETE CASCADE"),
        child("nulled", "int", "p (id)", "ON DELETE SET NULL ON UPDATE SET NULL"),
        child("strict", "int", "p (id)", ""),
        child("tree", "int", "tree (id)", "ON DELETE CASCADE"),
        child("worded", "varchar(9)", "named (name)", "ON DELETE CASCADE"),
        "INSERT INTO p VALUES (1, 0); INSERT INTO c VALUES (10, 1); INSERT INTO g VALUES (100, 10);
         INSERT INTO nulled VALUES (20, 1); INSERT INTO tree VALUES (1, NULL), (2, 1), (3, 2);
         INSERT INTO named VALUES ('a'); INSERT INTO worded VALUES (30, 'A')"
            .to_owned(),
    ];
    let mut follower = Follower::new(&sql.concat(), &["c", "g", "nulled", "strict", "tree", "worded"]);
    follower.expect("UPDATE p SET n = 1; SET binlog_row_image = MINIMAL; UPDATE p SET n = 2", &[]);
    if follower.fixture.is("MySQL", &[9, 6]) {
        assert_eq!(follower.logged(), ["rows"; 6]);
        follower
            .fixture
            .execute("UPDATE p SET id = 2; DELETE FROM p; DELETE FROM tree WHERE id = 1; DELETE FROM named");
        follower.catch_up();
        follower.heard.lines.sort();
        follower
            .expect("", &["c 10", "c 10", "g 100", "nulled 20", "tree 1", "tree 2", "tree 3", "worded 30"]);
        return;
    }
    assert_lines(
        &follower.logged(),
        &["rows", "coarsely", "rows", "rows", "coarsely", "coarsely"],
        "a check",
    );
    follower.expect("UPDATE p SET id = 2", &["c.up = 1", "c.up = 2", "nulled.up = 1", "nulled.up = NULL"]);
    follower.expect("DELETE FROM p", &["all of g", "c.up = 2", "nulled.up = 2", "nulled.up = NULL"]);
    follower.expect("DELETE FROM tree WHERE id = 1", &["tree 1", "all of tree"]);
    follower.expect("DELETE FROM named", &["all of worded: a foreign key"]);
    let stamps = follower.inspect(&[]).tables;
    follower.expect("ALTER TABLE named ADD n int FIRST", &["all of worded"]);
    let changed = follower.inspect(&[]).tables.into_iter().zip(stamps).map(|(now, before)| now != before);
    assert_eq!(Vec::from_iter(changed), [false, false, false, false, false, true]);
}
