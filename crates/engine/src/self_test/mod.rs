//! Testing a connector on a user's own server: edge values go through a scratch table, which is then dropped.

mod constants;
mod round_trip;
mod samples;

use std::time::Duration;

use rowproof_model::{
    Column, Database, Error, ErrorKind, Logging, Result, Script, Table, TableName, Triggers, Type,
    WriteOptions,
};

pub use self::constants::{ConstantQuery, try_constants};
use self::round_trip::RoundTrip;
use self::samples::{Sample, samples};
use crate::Stop;

const OPTIONS: WriteOptions =
    WriteOptions { triggers: Triggers::Fire, lock_timeout: Duration::from_secs(2), logging: Logging::Usual };

/// The outcome for one type's values, or for one safeguard's statements.
#[derive(Debug, Default)]
pub struct Trial {
    pub name: &'static str,
    /// The type that was created for it, if the engine has one.
    pub declared: Option<String>,
    pub passed: usize,
    /// Values that were turned down before anything was stored, which is safe.
    pub refused: Vec<String>,
    /// Values that came back changed, or could not be found, updated or deleted.
    pub failed: Vec<String>,
}

/// A test that has written nothing yet.
pub struct SelfTest<'a> {
    database: &'a dyn Database,
    script: Box<dyn Script>,
    /// The statements that tie a script to this database, or why scripts are refused here.
    guard: Result<Vec<String>>,
    pub product: String,
    pub table: TableName,
}

impl<'a> SelfTest<'a> {
    /// `name` must be no table's in the default schema.
    pub fn prepare(database: &'a dyn Database, name: &str) -> Result<Self> {
        let mut connection = database.connect()?;
        let (server, mut script) = (connection.server()?, connection.script(&OPTIONS)?);
        let schema = server.default_schema.ok_or_else(|| {
            Error::new("there is no default schema for the scratch table")
                .with_help("name a database in the address")
        })?;
        let table = TableName { schema, name: script.folded(name) };
        let guard = script.confine(false);
        Ok(SelfTest { database, script, guard, product: server.product, table })
    }

    /// Tests the checks that keep a write away from the wrong server. It changes nothing.
    pub fn safeguards(&self) -> Result<[Trial; 2]> {
        let trial = |name, outcomes: Vec<Result<()>>| {
            let failed =
                Vec::from_iter(outcomes.iter().filter_map(|it| it.as_ref().err()).map(Error::to_string));
            let passed = outcomes.len() - failed.len();
            Trial { name, declared: Some(String::new()), passed, failed, ..Trial::default() }
        };
        let (mut connection, mut writer) = (self.database.connect()?, self.database.writer(&OPTIONS)?);
        let mut answers = vec![connection.role(&[]).map(drop)];
        for probe in self.script.probes() {
            answers.push(connection.ask(probe).map(drop).map_err(|error| error.context(probe)));
        }
        let mut guard =
            trial("script's target", self.guard.iter().flatten().map(|sql| writer.execute(sql)).collect());
        guard.refused.extend(self.guard.as_ref().err().map(Error::to_string));
        Ok([trial("replication", answers), guard])
    }

    /// Fails with what ended the test early, and with why its table could not be dropped.
    pub fn run(&self, stop: &Stop) -> Result<Vec<Trial>, Vec<Error>> {
        let is_known = |sample: &Sample| self.creation(std::slice::from_ref(sample)).is_ok();
        let (known, unknown): (Vec<_>, Vec<_>) = samples().into_iter().partition(is_known);
        let created = stop.check().and_then(|()| self.execute(&self.creation(&known)?));
        let trials = match created.map_err(|error| error.context("cannot create the scratch table")) {
            Ok(()) => self.try_all(&known, stop),
            // The answer was lost, so the table may be there.
            Err(error) if error.kind() == ErrorKind::Disconnected => Err(error),
            Err(error) => return Err(vec![error]),
        };
        let drop = self.script.drop_table(&self.table);
        let dropped = self.execute(&drop).map_err(|error| {
            error.context("cannot drop the scratch table").with_help(format!("if it is there, run: {drop}"))
        });
        let untried = unknown.iter().map(|sample| Trial { name: sample.name, ..Trial::default() });
        match (trials, dropped) {
            (Ok(trials), Ok(())) => Ok(trials.into_iter().chain(untried).collect()),
            (trials, dropped) => Err(trials.err().into_iter().chain(dropped.err()).collect()),
        }
    }

    /// In a session of its own, which no earlier failure can have spoiled.
    fn execute(&self, sql: &str) -> Result<()> {
        self.database.writer(&OPTIONS)?.execute(sql)
    }

    fn creation(&self, samples: &[Sample]) -> Result<String> {
        let kinds = samples.iter().map(|sample| (sample.kind.clone(), sample.declared));
        let kinds = [(Type::signed(32), "")].into_iter().chain(kinds);
        let column = |(at, (kind, declared)): (usize, (Type, &str))| Column {
            name: self.script.folded(&format!("c{at}")),
            kind,
            declared: declared.to_owned(),
            nullable: true,
            ..Column::default()
        };
        let like = Table { columns: kinds.enumerate().map(column).collect(), ..Table::default() };
        self.script.create_table(&self.table, &like, &[0])
    }

    fn try_all(&self, samples: &[Sample], stop: &Stop) -> Result<Vec<Trial>> {
        let mut round_trip =
            RoundTrip::new(self.database, &*self.script, self.guard.as_deref().ok(), &self.table)?;
        samples.iter().enumerate().map(|(at, sample)| round_trip.try_type(at + 1, sample, stop)).collect()
    }
}
