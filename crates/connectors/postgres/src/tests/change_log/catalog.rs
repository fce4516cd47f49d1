//! What the log does not show: the tables that it cannot cover, and the stamps.

use std::io::{BufRead, BufReader};

use rowproof_model::Logged;

use super::*;

const FOREIGN: &str = "CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER far FOREIGN DATA WRAPPER nowhere;";

#[test]
fn a_table_that_can_change_unlogged_says_so_and_its_statement_mends_it() {
    let scratch = database(&format!(
        "{FOREIGN} CREATE TABLE plain (k int PRIMARY KEY, at date); CREATE TABLE keyless (k int);
        CREATE UNLOGGED TABLE fast (k int PRIMARY KEY); CREATE VIEW seen AS TABLE plain;
        CREATE MATERIALIZED VIEW kept AS TABLE plain; CREATE FOREIGN TABLE remote (k int) SERVER far;
        CREATE TABLE guarded (k int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
        CREATE TABLE p (k int) PARTITION BY LIST (k); CREATE UNLOGGED TABLE p1 PARTITION OF p DEFAULT;
        CREATE TABLE q (k int) PARTITION BY LIST (k); CREATE FOREIGN TABLE q1 PARTITION OF q DEFAULT SERVER far;
        CREATE TABLE r (k int) PARTITION BY LIST (k); CREATE TABLE r1 PARTITION OF r DEFAULT;
        CREATE TABLE named (k int PRIMARY KEY, of regclass); CREATE TABLE r2 PARTITION OF r FOR VALUES IN (1)"
    ));
    let mut connection = connect(&scratch.create_reader().url);
    let names = ["plain", "keyless", "r", "fast", "p", "q", "seen", "kept", "remote", "guarded", "named"];
    let mut watched = Vec::from(names.map(|name| by_first(describe(&mut *connection, name))));
    let (plain, queries) = (watched[0].clone(), connection.as_queries().unwrap());
    let mut aged = plain.table.clone();
    aged.columns.push(queries.describe_expression(&aged, "age", "age(at)").unwrap());
    watched
        .extend([by_first(aged), by_first(queries.describe_query(&public("plain"), "TABLE plain").unwrap())]);
    watched.push(by_first(
        connection.describe(&[crate::catalog::large_objects::name()]).unwrap().remove(0).unwrap(),
    ));
    watched.extend(
        ["at < current_date", "k > 1"].map(|it| Watched { filter: Some(it.into()), ..plain.clone() }),
    );
    for expected in ["RCCNNNNNNNNNNNNR", "RRRRCNNNNNNNNNNR", "RRRRRNNNNNNNNNNR"] {
        let (mut found, mut statements) = (String::new(), String::new());
        for logged in logs(&mut *connection).check_log(&watched, &LogOptions::default()).unwrap().tables {
            let (letter, statement) = match logged {
                Logged::Rows => ('R', None),
                Logged::Coarsely(lack) => ('C', lack.statement),
                Logged::No(lack) => ('N', lack.statement),
            };
            found.push(letter);
            statements += &(statement.unwrap_or_default() + ";");
        }
        assert_eq!(found, expected);
        scratch.execute(&statements);
    }
}

#[test]
fn a_stamp_changes_exactly_with_what_can_change_a_table_unlogged() {
    const PARTITION: &str = "PARTITION p@ FOR VALUES IN (1)";
    let changes = [
        "ALTER TABLE t@ ALTER v TYPE int USING v + 1",
        "ALTER TABLE t@ ADD more int DEFAULT 1",
        "ALTER TABLE t@ DROP v; ALTER TABLE t@ ADD v int",
        "ALTER TABLE t@ RENAME v TO w",
        "ALTER TABLE t@ DETACH PARTITION p@",
        &format!("ALTER TABLE t@ DETACH PARTITION p@; ALTER TABLE t@ ATTACH {PARTITION}"),
        "CREATE TABLE q@ PARTITION OF t@ DEFAULT",
        "DROP TABLE p@",
        "DROP TABLE t@",
        "ALTER TABLE t@ RENAME TO u@; CREATE TABLE t@ (LIKE u@ INCLUDING ALL)",
        "ALTER TABLE p@ RENAME TO u@; ALTER TABLE u@ RENAME TO p@",
        "ALTER TYPE e@ RENAME VALUE 'a' TO 'b'",
        "ALTER TYPE e@ RENAME VALUE 'a' TO 'b'; ALTER TYPE e@ RENAME VALUE 'b' TO 'a'",
        "ALTER TYPE c@ ADD ATTRIBUTE more int",
        "ALTER TABLE p@ SET UNLOGGED; ALTER TABLE p@ SET LOGGED",
        "ALTER TABLE p@ REPLICA IDENTITY FULL",
        "ALTER TABLE p@ REPLICA IDENTITY NOTHING; ALTER TABLE p@ REPLICA IDENTITY DEFAULT",
        "ALTER TABLE t@ DROP CONSTRAINT t@_pkey; ALTER TABLE t@ ADD PRIMARY KEY (k)",
        "TRUNCATE t@",
    ];
    let harmless = [
        "INSERT INTO t@ VALUES (1, 1); VACUUM t@; VACUUM FREEZE ANALYZE t@",
        "CREATE INDEX ON t@ (v); REINDEX TABLE p@; COMMENT ON TABLE t@ IS 'a'; ALTER TABLE t@ ALTER v SET DEFAULT 1",
        "ALTER TABLE t@ ADD FOREIGN KEY (v) REFERENCES t@; ALTER TABLE p@ SET (fillfactor = 90)",
        "GRANT SELECT ON t@, p@ TO PUBLIC; REVOKE USAGE ON SCHEMA public FROM PUBLIC",
    ];
    let all = [&changes[..], &harmless].concat();
    let for_each =
        |sql: &str| -> String { (0..all.len()).map(|at| sql.replace('@', &at.to_string())).collect() };
    let scratch = database(&for_each(
        "CREATE TYPE e@ AS ENUM ('a'); CREATE DOMAIN d@ AS e@; CREATE TYPE c@ AS (d d@[]);
        CREATE TABLE t@ (k int PRIMARY KEY, v int, c c@) PARTITION BY LIST (k);
        CREATE TABLE p@ PARTITION OF t@ FOR VALUES IN (1);",
    ));
    let names = for_each("t@ ");
    let names: Vec<&str> = names.split_whitespace().collect();
    let mut follower = Follower::of(&scratch, &names);
    let before = follower.stamps();
    scratch.execute("CREATE TEMPORARY TABLE passing (k int); VACUUM FULL pg_class");
    assert_eq!(Follower::of(&scratch, &names).stamps(), before);
    assert_eq!(follower.stamps(), before);
    // One at a time, so that no change is found only thanks to another.
    let mut session = scratch
        .endpoint()
        .client(scratch.name())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(session.stdout.take().unwrap()).lines();
    for (at, sql) in all.iter().enumerate() {
        writeln!(session.stdin.as_mut().unwrap(), "{}; SELECT 1;", sql.replace('@', &at.to_string()))
            .unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), "1");
        assert_eq!(follower.stamps().tables[at] != before.tables[at], at < changes.len(), "{sql}");
    }
    session.wait().unwrap();
    let after = follower.stamps();
    assert_ne!(before.listing, after.listing);
    scratch.execute("ALTER SCHEMA public RENAME TO aside; ALTER SCHEMA aside RENAME TO public");
    assert_ne!(follower.stamps().tables.last(), after.tables.last());
}

#[test]
fn a_grant_hides_no_undone_change_and_costs_nothing_without_a_write() {
    const KEY_CHANGE: &str = "ALTER TABLE s.t REPLICA IDENTITY NOTHING; UPDATE s.t SET k = k + 1;
        ALTER TABLE s.t REPLICA IDENTITY DEFAULT; GRANT SELECT ON s.t TO PUBLIC";
    const RENAME: &str = "ALTER SCHEMA s RENAME TO aside; INSERT INTO aside.t SELECT min(k) - 1 FROM aside.t;
        ALTER SCHEMA aside RENAME TO s; GRANT USAGE ON SCHEMA s TO PUBLIC";
    const REVOKE: &str = "INSERT INTO s.t SELECT min(k) - 1 FROM s.t;
        REVOKE ALL ON s.t FROM PUBLIC; REVOKE ALL ON SCHEMA s FROM PUBLIC";
    let scratch = database(
        "CREATE TABLE t (k int PRIMARY KEY) PARTITION BY LIST (k); CREATE SCHEMA s;
        CREATE TABLE s.t PARTITION OF t DEFAULT; INSERT INTO t VALUES (1)",
    );
    let mut follower = Follower::of(&scratch, &["t"]);
    for is_reader_behind in [false, true] {
        for (sql, is_lost) in [(KEY_CHANGE, true), (REVOKE, false), (RENAME, true), (REVOKE, false)] {
            let mut heard = Heard::default();
            scratch.execute(sql);
            if is_reader_behind {
                follower.log.inspect(&mut heard).unwrap();
            }
            follower.catch_up();
            follower.log.inspect(&mut heard).unwrap();
            assert_eq!(!heard.lines.is_empty(), is_lost, "{sql}");
        }
    }
}

#[test]
fn a_partition_that_is_made_before_the_first_stamp_is_not_missed() {
    let scratch = database("CREATE TABLE t (k int PRIMARY KEY) PARTITION BY LIST (k)");
    let mut follower = Follower::of(&scratch, &["t"]);
    scratch.execute("CREATE TABLE p PARTITION OF t DEFAULT; INSERT INTO t VALUES (1)");
    let mut heard = follower.catch_up();
    follower.log.inspect(&mut heard).unwrap();
    assert_eq!(heard.lines, ["0 table: its definition changed"]);
    scratch.execute("INSERT INTO t VALUES (2)");
    assert_eq!(follower.catch_up().lines, ["0 key 2 = 2"]);
}

#[test]
fn a_stamp_changes_when_row_security_begins_to_apply() {
    let scratch = database("CREATE TABLE t (k int PRIMARY KEY); ALTER TABLE t ENABLE ROW LEVEL SECURITY");
    let user = scratch.create_reader();
    scratch.execute(&format!("ALTER ROLE {} REPLICATION BYPASSRLS", user.name));
    let mut follower = Follower::start(connect(&user.url), &["t"], &LogOptions::default(), None);
    let before = follower.stamps();
    scratch.execute(&format!("ALTER ROLE {} NOBYPASSRLS", user.name));
    assert_ne!(follower.stamps().tables, before.tables);
}

#[test]
fn a_generated_columns_value_is_given_only_if_it_is_stored() {
    let scratch = database("");
    let is_virtual = scratch.select("SELECT current_setting('server_version_num')::int >= 180000") == ["t"];
    let (kind, value) = if is_virtual { ("VIRTUAL", "?") } else { ("STORED", "2") };
    scratch.execute(&format!("CREATE TABLE t (k int PRIMARY KEY, v int GENERATED ALWAYS AS (k * 2) {kind})"));
    let mut follower = Follower::of(&scratch, &["t"]);
    let before = follower.stamps();
    scratch.execute("INSERT INTO t VALUES (1)");
    assert_eq!(follower.catch_up().lines, [format!("0 key 1 = 1,{value}")]);
    let change = if is_virtual { "ALTER v SET EXPRESSION AS (k * 3)" } else { "DROP v" };
    scratch.execute(&format!("ALTER TABLE t {change}"));
    assert_ne!(follower.stamps().tables, before.tables);
}
