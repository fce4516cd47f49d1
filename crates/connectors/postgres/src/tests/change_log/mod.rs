//! Change logs. Making a slot waits for every open write on its server, so these tests keep off the shared one.

mod catalog;
mod changes;
mod positions;
mod servers;

use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use rowproof_model::{
    CatalogStamps, ChangeLog, ChangeLogs, Changes, LogOptions, LogPosition, LogProgress, LogStart, Row,
    RowBuf, Watched,
};
use rowproof_testkit::{Authority, Server, wait_until};

use super::*;

/// A session that turns `synchronous_commit` on waits for a standby that never comes.
static SERVER: LazyLock<(Server, Authority)> = LazyLock::new(|| {
    let authority = Authority::generate();
    let settings = [
        ("synchronous_standby_names", "absent"),
        ("synchronous_commit", "local"),
        ("wal_writer_delay", "10ms"),
        ("max_prepared_transactions", "5"),
        ("max_replication_slots", "50"),
        ("max_wal_senders", "50"),
    ];
    let server = Server::postgres().tls(&authority.server(&["localhost"]));
    (settings.iter().fold(server, |server, (name, value)| server.setting(name, value)).start(), authority)
});

fn database(sql: &str) -> Scratch {
    let scratch = Scratch::on(&SERVER.0);
    scratch.execute(sql);
    scratch
}

fn logs(connection: &mut dyn Connection) -> &mut dyn ChangeLogs {
    connection.as_change_logs().unwrap()
}

/// With all of its columns, of which the first is the key.
fn by_first(table: Table) -> Watched {
    Watched { key: vec![0], columns: (0..table.columns.len()).collect(), table, filter: None }
}

fn slot(name: &str) -> LogOptions {
    LogOptions { slot: Some(name.to_owned()) }
}

fn shown(row: Row<'_>) -> String {
    row.values().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

#[derive(Default)]
struct Heard {
    /// Such as `0 key 1 = 1,a,?`, `0 key 1 gone`, `0 rows [1] = a` and `0 table: it was truncated`.
    lines: Vec<String>,
    keys: Vec<(usize, RowBuf)>,
    versions: Vec<Option<Vec<Option<RowBuf>>>>,
    commits: Vec<u128>,
}

impl Changes for Heard {
    fn row(&mut self, table: usize, key: Row<'_>) -> Result<bool> {
        self.lines.push(format!("{table} key {:.20}", shown(key)));
        self.keys.push((table, key.to_buf()));
        Ok(true)
    }

    fn version(&mut self, values: Option<&[Option<RowBuf>]>) -> Result<()> {
        let value =
            |it: &Option<RowBuf>| it.as_ref().map_or("?".into(), |it| format!("{:.20}", shown(it.as_row())));
        let list = |values: &[_]| format!(" = {}", values.iter().map(value).collect::<Vec<_>>().join(","));
        *self.lines.last_mut().unwrap() += &values.map_or(" gone".to_owned(), list);
        self.versions.push(values.map(<[_]>::to_vec));
        Ok(())
    }

    fn rows(&mut self, table: usize, columns: &[usize], values: Row<'_>) -> Result<()> {
        self.lines.push(format!("{table} rows {columns:?} = {}", shown(values)));
        Ok(())
    }

    fn table(&mut self, table: usize, reason: &str) -> Result<()> {
        self.lines.push(format!("{table} table: {reason:.24}"));
        Ok(())
    }

    fn commit(&mut self, order: u128) -> Result<()> {
        self.commits.push(order);
        Ok(())
    }
}

struct Follower {
    log: Box<dyn ChangeLog>,
    connection: Box<dyn Connection>,
    start: LogStart,
}

impl Follower {
    fn of(scratch: &Scratch, names: &[&str]) -> Follower {
        Follower::start(connect(&scratch.url()), names, &LogOptions::default(), None)
    }

    fn start(
        mut connection: Box<dyn Connection>,
        names: &[&str],
        options: &LogOptions,
        from: Option<&LogPosition>,
    ) -> Follower {
        let mut log = logs(&mut *connection).change_log(options).unwrap();
        let start = log.start(from, &mut |_| {}).unwrap();
        let mut follower = Follower { log, connection, start };
        follower.follow(names, |_| {});
        follower
    }

    fn follow(&mut self, names: &[&str], adjust: impl Fn(&mut [Watched])) -> Vec<Watched> {
        let names: Vec<_> = names.iter().map(|name| public(name)).collect();
        let tables = self.connection.describe(&names).unwrap();
        let mut watched: Vec<_> = tables.into_iter().map(|table| by_first(table.unwrap())).collect();
        adjust(&mut watched);
        self.log.follow(&watched).unwrap();
        watched
    }

    fn end(&mut self) -> LogPosition {
        logs(&mut *self.connection).log_end().unwrap()
    }

    /// Reads until `reached` is at the log's end.
    fn read_to_end(&mut self, reached: fn(&LogProgress) -> &LogPosition) -> (Heard, LogProgress) {
        let (end, mut heard) = (self.end(), Heard::default());
        for _ in 0..3000 {
            let progress = self.log.read(&mut heard).unwrap();
            assert!(progress.visible.order <= progress.read.order && progress.read.history == end.history);
            if reached(&progress).order >= end.order {
                return (heard, progress);
            }
        }
        panic!("the reader did not get to {end:?}");
    }

    fn catch_up(&mut self) -> Heard {
        self.read_to_end(|progress| &progress.visible).0
    }

    fn stamps(&mut self) -> CatalogStamps {
        self.log.inspect(&mut Heard::default()).unwrap()
    }

    fn failure(&mut self) -> rowproof_model::Error {
        (0..3000).find_map(|_| self.log.read(&mut Heard::default()).err()).unwrap()
    }
}

/// A session in the middle of a write. It ends with this value.
struct Writer<'a> {
    scratch: &'a Scratch,
    child: Child,
    process: String,
}

impl<'a> Writer<'a> {
    /// Returns once the session, having been given `sql`, has written and waits for `event`.
    fn waiting_for(event: &str, scratch: &'a Scratch, sql: &str) -> Writer<'a> {
        let mut client = scratch.endpoint().client(scratch.name());
        let mut child =
            client.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        writeln!(child.stdin.as_mut().unwrap(), "{sql};").unwrap();
        let find = format!(
            "SELECT pid FROM pg_stat_activity
            WHERE datname = current_database() AND backend_xid IS NOT NULL AND wait_event = '{event}'"
        );
        wait_until("the writer waits", || !scratch.select(&find).is_empty());
        Writer { scratch, child, process: scratch.select(&find).remove(0) }
    }

    /// Its commit is in the log, and no SELECT sees it.
    fn stalled(scratch: &'a Scratch, sql: &str) -> Writer<'a> {
        Writer::waiting_for("SyncRep", scratch, &format!("SET synchronous_commit = on; {sql}"))
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.scratch.execute(&format!("SELECT pg_terminate_backend({})", self.process));
        self.child.wait().unwrap();
    }
}
