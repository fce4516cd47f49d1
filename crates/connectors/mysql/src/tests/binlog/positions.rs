//! Where a reader is, what is visible there, and whether anything lies between it and the last.

use std::sync::mpsc;
use std::thread;

use rowproof_model::ErrorKind;

use super::*;

const T: &str = "CREATE TABLE t (id int PRIMARY KEY)";

#[test]
fn a_reader_goes_on_across_files_and_checksums_and_after_another() {
    let mut follower = Follower::new(T, &["t"]);
    follower.expect("INSERT INTO t VALUES (1); FLUSH BINARY LOGS; INSERT INTO t VALUES (2)", &["t 1", "t 2"]);
    let saved = follower.catch_up();
    let sql = "INSERT INTO t VALUES (3); SET GLOBAL binlog_checksum = NONE; INSERT INTO t VALUES (4);
        SET GLOBAL binlog_checksum = CRC32; INSERT INTO t VALUES (5); FLUSH BINARY LOGS";
    follower.expect(sql, &["t 3", "t 4", "t 5"]);

    let mut first = std::mem::replace(&mut follower.log, reader(&mut follower.fixture));
    assert_eq!(follower.restart(Some(&saved)), LogStart { position: saved, gap: None });
    follower.expect("INSERT INTO t VALUES (6)", &["t 3", "t 4", "t 5", "t 6"]);
    std::mem::swap(&mut follower.log, &mut first);
    follower.expect("", &["t 6"]);
}

#[test]
fn a_purged_or_reset_log_is_a_gap() {
    let mut follower = Follower::new(T, &["t"]);
    let gone = Some("the binary log was purged or reset".to_owned());
    let saved = follower.catch_up();
    follower.expect("INSERT INTO t VALUES (1); FLUSH BINARY LOGS", &["t 1"]);
    let newest = follower.end().shown.split([' ', ':']).nth(2).unwrap().to_owned();
    wait_until("the log is purged", || {
        let left =
            follower.fixture.scratch.select(&format!("PURGE BINARY LOGS TO '{newest}'; SHOW BINARY LOGS"));
        left.len() == 1
    });
    let start = follower.restart(Some(&saved));
    assert_eq!(start.gap, gone);
    follower.expect("INSERT INTO t VALUES (2)", &["t 2"]);

    // The same name, the same offsets, and perhaps the same second.
    let rewrite = |follower: &mut Follower, id: u32| {
        wait_until("the log is reset", || follower.reset_log().is_ok());
        follower.fixture.execute(&format!("INSERT INTO t VALUES ({id})"));
    };
    follower.log = reader(&mut follower.fixture);
    rewrite(&mut follower, 3);
    follower.restart(None);
    follower.expect("INSERT INTO t VALUES (4)", &["t 4"]);
    let saved = follower.catch_up();
    if follower.reset_log().is_ok() {
        follower.fixture.execute("INSERT INTO t VALUES (5); INSERT INTO t VALUES (6)");
        let error = follower.log.inspect(&mut follower.heard).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Disconnected, "{error}");
    }
    follower.log = reader(&mut follower.fixture);
    rewrite(&mut follower, 7);
    follower.fixture.execute("INSERT INTO t VALUES (8)");
    assert_eq!(follower.restart(Some(&saved)).gap, gone);
}

#[test]
fn a_lost_connection_is_an_error_and_a_reader_can_be_cancelled() {
    let mut follower = Follower::new(T, &["t"]);
    let dumps = "SELECT MAX(id) FROM information_schema.processlist WHERE command = 'Binlog Dump'";
    let id = follower.fixture.scratch.select(dumps).concat();
    follower.fixture.execute(&format!("KILL {id}"));
    let error = (0..600).find_map(|_| follower.log.read(&mut follower.heard).err()).unwrap();
    assert_eq!(error.kind(), ErrorKind::Disconnected, "{error}");

    follower.restart(None);
    follower.log.canceller().cancel();
    assert_eq!(follower.log.read(&mut follower.heard), Err(Error::interrupted()));
}

/// While it lives, a commit waits in the log for a replica that never answers.
struct Stall<'a> {
    scratch: &'a Scratch,
    role: &'static str,
}

impl<'a> Stall<'a> {
    fn new(scratch: &'a Scratch, role: &'static str) -> Stall<'a> {
        let set = |name: &str| format!("GLOBAL rpl_semi_sync_{role}_{name}");
        let settings = ["wait_point = AFTER_SYNC", "timeout = 600000", "enabled = ON"].map(set);
        scratch.execute(&format!("SET {}", settings.join(", ")));
        Stall { scratch, role }
    }
}

impl Drop for Stall<'_> {
    fn drop(&mut self) {
        self.scratch.execute(&format!("SET GLOBAL rpl_semi_sync_{}_enabled = OFF", self.role));
    }
}

fn stall_a_commit(follower: &mut Follower, id: u32) {
    let role = if follower.fixture.is("MySQL", &[8, 0, 26]) { "source" } else { "master" };
    let (before, mut late) = (follower.catch_up(), reader(&mut follower.fixture));
    let Follower { log, heard, fixture, .. } = follower;
    let scratch = &fixture.scratch;
    thread::scope(|scope| {
        let stall = Stall::new(scratch, role);
        scope.spawn(|| scratch.execute(&format!("INSERT INTO t VALUES ({id})")));
        let mut assert_unseen = |what: &str, has_come: &dyn Fn(&Heard, &LogProgress) -> bool| {
            wait_until(what, || {
                let progress = log.read(heard).unwrap();
                assert!(
                    heard
                        .commits
                        .last()
                        .is_none_or(|&last| heard.lines.is_empty() || progress.visible.order < last)
                );
                has_come(heard, &progress)
            });
        };
        assert_unseen("the commit is read", &|heard, progress| {
            !heard.lines.is_empty() && progress.read.order > before.order
        });
        assert_unseen("it is read again", &|_, _| true);
        assert_eq!(scratch.select(&format!("SELECT COUNT(*) FROM t WHERE id = {id}")), ["0"]);

        let (tell, told) = mpsc::channel();
        let starter = scope.spawn(move || late.start(None, &mut |why| tell.send(why.to_owned()).unwrap()));
        assert!(told.recv().unwrap().contains("semi-synchronous"));
        // Where the server does this without waiting for the commit, it must not count as visible.
        scope.spawn(|| scratch.execute("FLUSH NO_WRITE_TO_BINLOG BINARY LOGS"));
        (0..3).for_each(|_| assert_unseen("it is read again", &|_, _| true));
        assert!(!starter.is_finished());
        drop(stall);
        assert!(starter.join().unwrap().unwrap().position.order > before.order);
    });
    follower.expect("", &[&format!("t {id}")]);
}

#[test]
fn a_commit_that_waits_for_a_replica_is_read_but_not_visible() {
    let mut follower = Follower::new(T, &["t"]);
    if follower.fixture.is_mariadb() {
        return stall_a_commit(&mut follower, 1);
    }
    let role = if follower.fixture.is("MySQL", &[8, 0, 26]) { "source" } else { "master" };
    follower.fixture.execute(&format!("INSTALL PLUGIN rpl_semi_sync_{role} SONAME 'semisync_{role}.so'"));
    let set = |follower: &Follower, settings: [(&str, &str); 4]| {
        follower
            .fixture
            .execute(&settings.map(|(name, value)| format!("SET GLOBAL {name} = {value};")).concat());
    };
    let (mode, rule) = ("gtid_mode", "enforce_gtid_consistency");
    stall_a_commit(&mut follower, 1);
    set(&follower, [(rule, "ON"), (mode, "OFF_PERMISSIVE"), (mode, "ON_PERMISSIVE"), (mode, "ON")]);
    stall_a_commit(&mut follower, 2);
    set(&follower, [(mode, "ON_PERMISSIVE"), (mode, "OFF_PERMISSIVE"), (mode, "OFF"), (rule, "OFF")]);
}

#[test]
fn an_incident_marks_every_table() {
    let mut follower = Follower::new(&format!("{T}; CREATE TABLE m (b longblob) ENGINE = MyISAM"), &["t"]);
    follower
        .fixture
        .execute("SET GLOBAL binlog_stmt_cache_size = 4096, GLOBAL max_binlog_stmt_cache_size = 4096");
    let overflow = follower
        .fixture
        .scratch
        .try_execute("INSERT INTO m VALUES (REPEAT('x', 99999)), (REPEAT('y', 99999))");
    follower
        .fixture
        .execute("SET GLOBAL max_binlog_stmt_cache_size = DEFAULT, GLOBAL binlog_stmt_cache_size = DEFAULT");
    assert!(overflow.is_err());
    follower.expect("", &["all of t: the server noted that its binary log lacks"]);
}

#[test]
fn on_a_busy_server_all_that_is_called_visible_is_and_no_write_is_called_unlogged() {
    let mut follower = Follower::new(T, &["t"]);
    let table = follower.heard.tables[0].table.clone();
    let endpoint = follower.fixture.scratch.endpoint().clone();
    let database = follower.fixture.scratch.name().to_owned();
    thread::scope(|scope| {
        let write = |writer: u32| {
            let sql =
                String::from_iter((0..1000).map(|n| format!("INSERT INTO t VALUES ({});", 4 * n + writer)));
            let (endpoint, database) = (&endpoint, &database);
            scope.spawn(move || endpoint.query(database, &sql))
        };
        let writers = [0, 1, 2, 3].map(write);
        while !writers.iter().all(|writer| writer.is_finished()) {
            let visible = follower.read_until(|_| true).visible;
            let count = follower.heard.commits.iter().filter(|&&order| order <= visible.order).count();
            let keys = Vec::from_iter(
                follower.heard.keys[count.saturating_sub(20)..count].iter().map(|key| key.1.clone()),
            );
            assert!(keys.is_empty() || follower.fixture.find(&table, &[0], &keys).len() == keys.len());
            let mut bypassed = Heard { tables: follower.heard.tables.clone(), ..Heard::default() };
            follower.log.inspect(&mut bypassed).unwrap();
            assert_lines(&bypassed.lines, &[], "an inspection");
        }
    });
    follower.catch_up();
    follower.log.inspect(&mut follower.heard).unwrap();
    assert_eq!([follower.heard.lines.len(), follower.heard.commits.len()], [4000; 2]);
}
