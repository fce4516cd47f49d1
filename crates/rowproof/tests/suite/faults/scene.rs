//! Two databases behind a proxy each, which many trials use in turn.

use std::collections::HashMap;
use std::fs;
use std::mem::{Discriminant, discriminant};
use std::process::Command;
use std::sync::OnceLock;

use rowproof_model::{Side, Sides};
use rowproof_testkit::{Engine, Proxy, Scratch, Server, Way, wait_until};

use super::tables::{self, Drift, Rows};
use super::trial::{Operation, Setting, Trial};
use crate::cli::Rowproof;
use crate::fixtures::database;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Limits {
    Usual,
    /// So that a stall soon ends.
    Short,
}

/// For each side, the bytes that went each way.
#[derive(Clone, Copy)]
pub struct Traffic(Sides<[u64; 2]>);

impl Traffic {
    pub fn of(self, side: Side, way: Way) -> u64 {
        self.0[side][usize::from(way == Way::ToClient)]
    }

    pub fn since(self, start: Traffic) -> Traffic {
        Traffic(Sides::from_fn(|side| [0, 1].map(|way| self.0[side][way] - start.0[side][way])))
    }
}

pub struct Scene {
    pub databases: Sides<Scratch>,
    pub proxies: Sides<Proxy>,
    /// A copy of the source, for the jobs that have two.
    second_source: OnceLock<Scratch>,
    // After the databases, which are dropped through it.
    pub private: Option<Server>,
    /// What unharmed runs have taken.
    pub measured: HashMap<(Operation, Discriminant<Drift>), Traffic>,
    /// What each side holds, where that is known.
    held: Sides<Option<(Drift, Rows)>>,
    is_altered: Sides<bool>,
}

impl Scene {
    pub fn new(Setting { engines, private: private_side }: Setting) -> Scene {
        let builder =
            |side| if engines[side] == Engine::Postgres { Server::postgres() } else { Server::mariadb() };
        let private = private_side.map(|side| builder(side).start());
        let databases = Sides::from_fn(|side| match &private {
            Some(server) if private_side == Some(side) => Scratch::on(server),
            _ => Scratch::new(engines[side]),
        });
        let proxies = Sides::from_fn(|side| Proxy::to(databases[side].endpoint().port));
        let (held, is_altered) = (Sides::from_fn(|_| None), Sides::from_fn(|_| true));
        Scene {
            databases,
            proxies,
            second_source: OnceLock::new(),
            private,
            measured: HashMap::new(),
            held,
            is_altered,
        }
    }

    /// Gives the tables the rows that `trial` starts from, and returns these.
    pub fn set(&mut self, trial: &Trial) -> Sides<Rows> {
        let drifts = Sides { source: Drift::None, target: trial.drift };
        let rows = Sides::from_fn(|side| self.fill(side, drifts[side]));
        if trial.operation.writes() {
            self.held.target = None;
        }
        rows
    }

    fn fill(&mut self, side: Side, drift: Drift) -> Rows {
        if let Some((_, rows)) = self.held[side].as_ref().filter(|(held, _)| *held == drift) {
            return rows.clone();
        }
        let database = &self.databases[side];
        let create = match (std::mem::take(&mut self.is_altered[side]), side) {
            (true, Side::Source) => [tables::CREATE, tables::STRUCTURE].concat(),
            (true, Side::Target) => tables::CREATE.to_owned(),
            (false, _) => String::new(),
        };
        let analyze = if database.engine() == Engine::Postgres { "ANALYZE keyed, keyless" } else { "" };
        database.execute(&format!("{create} BEGIN; {} COMMIT; {analyze}", drift.rows()));
        self.held[side].insert((drift, tables::read(database, &tables::NAMES))).1.clone()
    }

    /// For a target that had not drifted. Returns the rows that both sides then have.
    pub fn drift(&mut self, drift: Drift) -> Sides<Rows> {
        self.databases.target.execute(&format!("BEGIN; {} COMMIT", drift.edits()));
        self.held.target = None;
        self.read()
    }

    pub fn note_altered(&mut self, side: Side) {
        (self.held[side], self.is_altered[side]) = (None, true);
    }

    pub fn read(&self) -> Sides<Rows> {
        Sides::from_fn(|side| tables::read(&self.databases[side], &tables::NAMES))
    }

    pub fn url(&self, side: Side, limits: Limits) -> String {
        let parameters = match (limits, self.databases[side].engine()) {
            (Limits::Usual, _) => "",
            (Limits::Short, Engine::Postgres) => "?connect_timeout=1&stall_timeout=0.6",
            (Limits::Short, _) => "?connect-timeout=1&stall-timeout=0.6",
        };
        self.databases[side].url_at_port(self.proxies[side].port()) + parameters
    }

    pub fn command(&self, rowproof: &Rowproof, arguments: &[&str], limits: Sides<Limits>) -> Command {
        let urls = Sides::from_fn(|side| self.url(side, limits[side]));
        let ["run", name, flags @ ..] = arguments else {
            return rowproof
                .command(&[&[arguments[0], &urls.source, &urls.target], &arguments[1..]].concat());
        };
        let path = rowproof.home().join(format!("{name}.toml")).display().to_string();
        fs::write(&path, format!("target = '{}'\n{}", urls.target, self.job(name, &urls.source))).unwrap();
        rowproof.command(&[&["run", &path], flags].concat())
    }

    /// All of the job but its target. Each job has the right answer of a plain comparison or repair.
    fn job(&self, name: &str, source: &str) -> String {
        if name == "latest" {
            let settings =
                format!("key = 'id'\ntarget_latest = 'spare'\ntarget_query = \"{}\"", tables::VERSIONS);
            return format!("source = '{source}'\ntables = '*'\n[[table]]\nname = 'keyed'\n{settings}");
        }
        let fill =
            || database(self.databases.source.engine(), &(tables::CREATE.to_owned() + &Drift::None.rows()));
        let second = self.second_source.get_or_init(fill).url();
        let action = if name == "sources" {
            ""
        } else {
            "action = 'repair'\napply = true\ndefaults = { batch_size = 25 }"
        };
        format!(
            "{action}\n[[source]]\nname = 'harmed'\naddress = '{source}'\nwhere = 'id % 8 <> 0'\n\
             [[source]]\nname = 'spared'\naddress = '{second}'\nwhere = 'id % 8 = 0'"
        )
    }

    pub fn traffic(&self) -> Traffic {
        Traffic(self.proxies.as_ref().map(|proxy| [proxy.bytes_to_server(), proxy.bytes_to_client()]))
    }

    pub fn traffic_for(&self, trial: &Trial) -> Option<Traffic> {
        self.measured.get(&(trial.operation, discriminant(&trial.drift))).copied()
    }

    /// Delivers what was held back, which may be a COMMIT, and waits until the servers have dealt with it.
    pub fn settle(&self) {
        for side in Side::BOTH {
            self.proxies[side].heal();
            wait_until("the program's connections have closed", || self.proxies[side].is_idle());
        }
    }
}
