//! Following the binary log of a private server.

mod positions;
mod rows;
mod settings;
mod values;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rowproof_model::{
    CatalogStamps, ChangeLog, Changes, LogCheck, LogOptions, LogPosition, LogProgress, LogStart, Logged, Row,
    Watched,
};
use rowproof_testkit::{Server, ServerBuilder, programs, wait_until};

use super::*;

/// A statement in the log may mark any table, and the tests change settings. So they take turns.
static SERVER: LazyLock<Mutex<Server>> = LazyLock::new(|| {
    let server = logging().setting("binlog-ignore-db", "unlogged").setting("log-slave-updates", "ON");
    let server = server.setting("loose-gtid-mode", "OFF").setting("loose-enforce-gtid-consistency", "OFF");
    // conda-forge's MySQL 5.7 looks for its plugins in the wrong folder.
    let plugins = programs::find(programs::MARIADB).unwrap().with_file_name("../lib/plugin");
    let server =
        if plugins.is_dir() { server.setting("plugin-dir", plugins.to_str().unwrap()) } else { server };
    Mutex::new(server.start())
});

fn logging() -> ServerBuilder {
    Server::mariadb().setting("log-bin", "binlog").setting("binlog-format", "ROW").setting("server-id", "1")
}

/// What a log has said, as lines such as `t 1`, `t.parent = 1` and `all of t: it was truncated`.
#[derive(Default)]
struct Heard {
    tables: Vec<Watched>,
    lines: Vec<String>,
    keys: Vec<(usize, RowBuf)>,
    wants_versions: bool,
    versions: Vec<Option<Vec<Option<RowBuf>>>>,
    commits: Vec<u128>,
}

impl Heard {
    fn name(&self, table: usize) -> &str {
        &self.tables[table].table.name.name
    }
}

impl Changes for Heard {
    fn row(&mut self, table: usize, key: Row<'_>) -> Result<bool> {
        self.lines.push(format!("{} {}", self.name(table), shown(&[key.to_buf()])[0]));
        self.keys.push((table, key.to_buf()));
        Ok(self.wants_versions)
    }

    fn version(&mut self, values: Option<&[Option<RowBuf>]>) -> Result<()> {
        let one = |value: &Option<RowBuf>| shown(value.as_slice()).pop().unwrap_or("?".to_owned());
        let words = values.map_or("gone".to_owned(), |all| Vec::from_iter(all.iter().map(one)).join("|"));
        *self.lines.last_mut().unwrap() += &format!(" is {words}");
        self.versions.push(values.map(<[_]>::to_vec));
        Ok(())
    }

    fn rows(&mut self, table: usize, columns: &[usize], values: Row<'_>) -> Result<()> {
        let names = Vec::from_iter(columns.iter().map(|&at| &*self.tables[table].table.columns[at].name));
        self.lines.push(format!(
            "{}.{} = {}",
            self.name(table),
            names.join("|"),
            shown(&[values.to_buf()])[0]
        ));
        Ok(())
    }

    fn table(&mut self, table: usize, reason: &str) -> Result<()> {
        self.lines.push(format!("all of {}: {reason}", self.name(table)));
        Ok(())
    }

    fn commit(&mut self, order: u128) -> Result<()> {
        self.commits.push(order);
        Ok(())
    }
}

/// A scratch database whose changes are followed.
struct Follower {
    log: Box<dyn ChangeLog>,
    heard: Heard,
    fixture: Fixture,
    _turn: Option<MutexGuard<'static, Server>>,
}

impl Follower {
    #[track_caller]
    fn new(sql: &str, tables: &[&str]) -> Follower {
        let turn = SERVER.lock();
        let follower = Follower::on(&turn, sql, tables);
        Follower { _turn: Some(turn), ..follower }
    }

    #[track_caller]
    fn on(server: &Server, sql: &str, tables: &[&str]) -> Follower {
        let mut fixture = Fixture::on(Scratch::on(server), sql);
        let log = reader(&mut fixture);
        let mut follower = Follower { log, heard: Heard::default(), fixture, _turn: None };
        follower.heard.tables = tables.iter().map(|name| follower.watched(name)).collect();
        assert_eq!(follower.restart(None).gap, None);
        follower
    }

    /// By its primary key, or else by all of its columns.
    fn watched(&mut self, name: &str) -> Watched {
        let table = self.fixture.table(name);
        let columns = Vec::from_iter(0..table.columns.len());
        let primary = table.indexes.iter().find(|index| index.primary);
        Watched {
            key: primary.map_or(columns.clone(), |index| index.columns.clone()),
            columns,
            table,
            filter: None,
        }
    }

    /// With a new reader.
    #[track_caller]
    fn restart(&mut self, from: Option<&LogPosition>) -> LogStart {
        self.log = reader(&mut self.fixture);
        let start = self.log.start(from, &mut |_| {}).unwrap();
        self.follow();
        start
    }

    fn follow(&mut self) {
        self.log.follow(&self.heard.tables).unwrap();
    }

    fn end(&mut self) -> LogPosition {
        self.fixture.connection.as_change_logs().unwrap().log_end().unwrap()
    }

    fn check(&mut self) -> LogCheck {
        let logs = self.fixture.connection.as_change_logs().unwrap();
        logs.check_log(&self.heard.tables, &LogOptions::default()).unwrap()
    }

    /// For each table `rows`, or `coarsely` or `no` and the problem.
    fn logged(&mut self) -> Vec<String> {
        let words = |logged| match logged {
            Logged::Rows => "rows".to_owned(),
            Logged::Coarsely(lack) => format!("coarsely: {}", lack.problem),
            Logged::No(lack) => format!("no: {}", lack.problem),
        };
        self.check().tables.into_iter().map(words).collect()
    }

    #[track_caller]
    fn read_until(&mut self, is_done: impl Fn(&LogProgress) -> bool) -> LogProgress {
        let began = Instant::now();
        loop {
            let progress = self.log.read(&mut self.heard).unwrap();
            assert!(progress.visible.order <= progress.read.order);
            if is_done(&progress) {
                return progress;
            }
            assert!(began.elapsed() < Duration::from_secs(60), "it is stuck at {progress:?}");
        }
    }

    /// Gives the position up to which all is visible, which is the log's end.
    #[track_caller]
    fn catch_up(&mut self) -> LogPosition {
        let end = self.end();
        let visible = self.read_until(|progress| progress.visible.order >= end.order).visible;
        assert_eq!(visible.history, end.history);
        visible
    }

    /// Runs `sql`, and checks that each line that the log then gives starts as expected.
    #[track_caller]
    fn expect(&mut self, sql: &str, expected: &[&str]) {
        self.fixture.execute(sql);
        self.catch_up();
        assert_lines(&std::mem::take(&mut self.heard.lines), expected, sql);
    }

    #[track_caller]
    fn inspect(&mut self, expected: &[&str]) -> CatalogStamps {
        let stamps = self.log.inspect(&mut self.heard).unwrap();
        assert_lines(&std::mem::take(&mut self.heard.lines), expected, "an inspection");
        stamps
    }

    fn reset_log(&mut self) -> Result<(), String> {
        let is_renamed = self.fixture.is("MySQL", &[8, 2]);
        self.fixture.scratch.try_execute(if is_renamed {
            "RESET BINARY LOGS AND GTIDS"
        } else {
            "RESET MASTER"
        })
    }
}

fn reader(fixture: &mut Fixture) -> Box<dyn ChangeLog> {
    fixture.connection.as_change_logs().unwrap().change_log(&LogOptions::default()).unwrap()
}

/// A reason may be cut short, or left out with its colon.
#[track_caller]
fn assert_lines(lines: &[String], expected: &[&str], after: &str) {
    let is_same = |(line, start): (&String, &&str)| {
        line.strip_prefix(start)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(':') || start.contains(": "))
    };
    assert!(
        lines.len() == expected.len() && lines.iter().zip(expected).all(is_same),
        "after {after}\n     got {lines:?}\nexpected {expected:?}"
    );
}
