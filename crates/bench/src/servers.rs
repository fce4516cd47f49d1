//! A source and a target server of each engine, whose data is kept between runs.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use rowproof_testkit::{Engine, Server};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Source,
    Target,
}

#[derive(Clone, Copy)]
pub struct Pair {
    pub source: Engine,
    pub target: Engine,
}

impl FromStr for Pair {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Pair, Self::Err> {
        let engine = |name| Engine::named(name).filter(|engine| *engine != Engine::Sqlite);
        text.split_once('-')
            .and_then(|(source, target)| Some(Pair { source: engine(source)?, target: engine(target)? }))
            .ok_or("join two of postgres and mariadb with a hyphen")
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.source, self.target)
    }
}

/// Whether the servers keep change logs.
#[derive(Clone, Copy, PartialEq)]
pub enum Logs {
    None,
    Kept,
}

pub struct Host {
    pub side: Side,
    pub server: Server,
}

impl Host {
    pub fn engine(&self) -> Engine {
        self.server.endpoint().engine
    }
}

pub struct Servers(Vec<Host>);

impl Servers {
    /// Starts only those that `pairs` use.
    pub fn start(data: &Path, pairs: &[Pair], logs: Logs) -> Servers {
        let mut servers = Servers(Vec::new());
        for pair in pairs {
            for (engine, side) in [(pair.source, Side::Source), (pair.target, Side::Target)] {
                if servers.find(engine, side).is_none() {
                    servers.0.push(Host { side, server: start(data, engine, side, logs) });
                }
            }
        }
        servers
    }

    pub fn find(&self, engine: Engine, side: Side) -> Option<&Host> {
        self.0.iter().find(|host| host.engine() == engine && host.side == side)
    }

    pub fn versions(&self) -> Vec<String> {
        let version = |host: &Host| match host.engine() {
            Engine::Postgres => {
                host.server.endpoint().administer("SELECT substring(version() FROM '\\S+ \\S+')")
            }
            _ => host.server.endpoint().administer("SELECT substring_index(version(), '-', 2)"),
        };
        let mut versions: Vec<String> = self.0.iter().flat_map(version).collect();
        versions.sort();
        versions.dedup();
        versions
    }
}

fn start(data: &Path, engine: Engine, side: Side, logs: Logs) -> Server {
    let builder = match engine {
        // With minimal WAL, loading a new table logs nothing.
        Engine::Postgres => Server::postgres()
            .setting("shared_buffers", "2GB")
            .setting("maintenance_work_mem", "512MB")
            .setting("wal_level", "minimal")
            .setting("max_wal_senders", "0"),
        _ => Server::mariadb()
            .setting("server-id", if side == Side::Source { "1" } else { "2" })
            .setting("innodb-buffer-pool-size", "2G")
            .setting("innodb-buffer-pool-load-at-startup", "0")
            .setting("loose-innodb-log-file-size", "1G")
            .setting("local-infile", "1"),
    };
    let builder = match (logs, engine) {
        (Logs::None, _) => builder,
        (Logs::Kept, Engine::Postgres) => {
            builder.setting("wal_level", "logical").setting("max_wal_senders", "10")
        }
        (Logs::Kept, _) => builder.setting("log-bin", "binlog").setting("binlog-format", "ROW"),
    };
    builder.kept_in(data.join(format!("{engine}-{side:?}").to_lowercase())).start()
}
