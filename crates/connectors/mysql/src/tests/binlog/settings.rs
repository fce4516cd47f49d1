//! What a server's settings, and a user's privileges, let the log show.

use super::*;

const T: &str = "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, n int);";

#[test]
fn a_write_that_bypasses_the_log_is_found() {
    let mut follower = Follower::new(
        &format!("{T} CREATE TABLE u (id int); INSERT INTO u VALUES (1); CREATE TABLE w (id int)"),
        &["t", "u", "w"],
    );
    let stamps = follower.inspect(&[]);
    let bypassed = "all of t: it was written without the binary log";
    // The log has not been read to its end, and only `read` passes that on.
    follower.fixture.execute("INSERT INTO w VALUES (1); SET sql_log_bin = 0; INSERT INTO t (n) VALUES (1)");
    assert_eq!(follower.inspect(&[bypassed]), stamps);
    follower.expect("", &["w 1"]);
    follower.inspect(&[]);

    // A logged write accounts only for its own second.
    follower.expect("UPDATE t SET n = 2; BEGIN; UPDATE u SET id = 2; ROLLBACK", &["t 1"]);
    let saved = follower.catch_up();
    follower.expect("DO SLEEP(1.4); SET sql_log_bin = 0; UPDATE t SET n = 3", &[]);
    follower.inspect(&[bypassed]);
    follower.restart(Some(&saved));
    follower.inspect(&[bypassed]);

    follower
        .expect("SET sql_log_bin = 0; ALTER TABLE t ADD m int; TRUNCATE u; CREATE TABLE new (id int)", &[]);
    let now = follower.log.inspect(&mut follower.heard).unwrap();
    assert!(now.tables[0] != stamps.tables[0] && now.listing != stamps.listing);
    assert!(
        now.tables[1] != stamps.tables[1]
            || follower.heard.lines.iter().any(|line| line.starts_with("all of u"))
    );
}

#[test]
fn what_can_change_unlogged_is_said() {
    let sql = format!(
        "{T} CREATE VIEW v AS SELECT * FROM t; CREATE TABLE m (id int) ENGINE = MEMORY;
         CREATE DATABASE IF NOT EXISTS unlogged; CREATE TABLE IF NOT EXISTS unlogged.p (id int PRIMARY KEY);
         CREATE TABLE c (id int, FOREIGN KEY (id) REFERENCES unlogged.p (id) ON DELETE CASCADE);
         CREATE TABLE s (name varchar(9) CHARACTER SET sjis PRIMARY KEY)"
    );
    let mut follower = Follower::new(&sql, &["t", "t", "v", "m", "c", "s"]);
    follower.heard.tables[0].filter = Some("n > 1".to_owned());
    follower.heard.tables[1].filter = Some("n > UNIX_TIMESTAMP()".to_owned());
    let expected = [
        "rows",
        "no: its filter",
        "no: it is not an ordinary table",
        "no: its engine is MEMORY",
        "no: the binary log leaves out the database of unlogged.p",
        "coarsely: its key has",
    ];
    assert_lines(&follower.logged(), &expected, "a check");
    assert!(follower.check().unlogged.unwrap().contains("sql_log_bin=0"));

    follower.fixture.execute("SET GLOBAL binlog_format = MIXED");
    let Logged::Coarsely(lack) = follower.check().tables.remove(0) else { panic!("MIXED goes unnoticed") };
    follower.fixture.execute(&lack.statement.unwrap());
    assert_eq!(follower.logged()[0], "rows");

    if follower.fixture.is_mariadb() {
        follower.fixture.execute("CREATE TABLE aged (id int, at datetime AS (NOW()) VIRTUAL)");
        follower.heard.tables = vec![follower.watched("aged")];
        assert_lines(&follower.logged(), &["no: the virtual column `at`"], "a check");
    }
    let options = LogOptions { slot: Some("mine".to_owned()) };
    let logs = follower.fixture.connection.as_change_logs().unwrap();
    assert_fails(logs.check_log(&[], &options), &["`mine`", "no replication slots"]);
    assert_fails(logs.change_log(&options), &["`mine`", "no replication slots"]);
}

#[test]
fn the_statements_that_a_check_gives_are_enough() {
    let sql = "CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1);
        CREATE TABLE c (id int, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE); INSERT INTO c VALUES (1)";
    let mut follower = Follower::new(sql, &["c"]);
    let user = follower.fixture.scratch.create_user();
    follower.fixture.execute(&format!("GRANT SELECT ON c TO {}", user.name));
    follower.fixture.reconnect(&user.url);
    let LogCheck { mut lacks, mut tables, .. } = follower.check();
    let Logged::No(parent) = tables.remove(0) else { panic!("the unseen parent goes unnoticed") };
    lacks.push(parent);
    assert_eq!(lacks.len(), 3, "{lacks:?}");
    lacks.into_iter().for_each(|lack| follower.fixture.execute(&lack.statement.unwrap()));

    follower.fixture.reconnect(&user.url);
    assert_eq!((follower.check().lacks, follower.logged()), (vec![], vec!["rows".to_owned()]));
    follower.restart(None);
    let expected = if follower.fixture.is("MySQL", &[9, 6]) { "c 1" } else { "c.id = 1" };
    follower.expect("XA START 'x'; DELETE FROM p; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'", &[expected]);
    let saved = follower.catch_up();
    follower.inspect(&[]);
    assert_eq!(follower.restart(Some(&saved)).gap, None);
}

#[test]
fn a_server_without_a_log_says_how_to_get_one() {
    let mut fixture = Fixture::new("");
    if fixture.scratch.select("SELECT @@log_bin") == ["0"] {
        let logs = fixture.connection.as_change_logs().unwrap();
        let lacks = logs.check_log(&[], &LogOptions::default()).unwrap().lacks;
        assert!(matches!(&lacks[..], [lack] if lack.problem.starts_with("log_bin is OFF")), "{lacks:?}");
        assert_fails(logs.log_end(), &["no binary log"]);
    }
}

#[test]
fn a_server_that_folds_names_is_followed_until_it_restarts_or_replicates_unlogged() {
    let mut server =
        logging().setting("lower-case-table-names", "1").setting("log-slave-updates", "OFF").start();
    let mut follower = Follower::on(&server, "CREATE TABLE Orders (id int PRIMARY KEY)", &["ORDERS"]);
    follower.expect("INSERT INTO oRDERS VALUES (1); TRUNCATE OrderS", &["orders 1", "all of orders"]);
    let saved = follower.catch_up();

    server.restart();
    follower.fixture.reconnect(&follower.fixture.scratch.url());
    let start = follower.restart(Some(&saved));
    assert!(start.gap.unwrap().contains("restarted") && start.position.history != saved.history);

    let stamps = follower.inspect(&[]);
    assert_eq!(follower.check().lacks, []);
    let change = format!("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}", server.port());
    let renamed = change.replace("CHANGE MASTER", "CHANGE REPLICATION SOURCE").replace("MASTER_", "SOURCE_");
    let is_renamed = follower.fixture.is("MySQL", &[8, 0, 23]);
    follower.fixture.execute(if is_renamed { &renamed } else { &change });
    let lacks = follower.check().lacks;
    assert!(matches!(&lacks[..], [lack] if lack.problem.contains("_updates is OFF")), "{lacks:?}");
    assert_ne!(follower.inspect(&[]).tables, stamps.tables);
}
