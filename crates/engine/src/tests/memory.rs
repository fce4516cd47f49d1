//! A database in memory. It keeps the `Connection` contract, takes every liberty that the contract allows, and
//! misbehaves as its `Habits` say. `query.rs` works out its answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rowproof_model::{
    Batch, Cancel, Connection, Database, Error, ErrorKind, Fill, OneServer, Output, Read, Repairable, Result,
    RowBuf, Scan, Server, Table, TableEntry, TableName, WriteMark, WriteMarks, WriteOptions, Writer,
    capabilities,
};

use super::clock::VirtualClock;
use super::query;

pub const SCHEMA: &str = "main";

#[derive(Clone, Debug)]
pub struct Stored {
    pub table: Table,
    pub rows: Vec<RowBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Habits {
    /// Decides the order of unordered rows, and where a query fails.
    pub seed: u64,
    /// Unless it is given, the link takes no time.
    pub bytes_per_second: Option<u32>,
    /// A query that has a time limit and visits more rows than this is cancelled.
    pub rows_in_time: Option<usize>,
    /// Queries that fail part of the way through, each by its number: the first is 0.
    pub failures: Vec<(usize, ErrorKind)>,
    /// In each ordered read of a whole range, the row at this place trades with the next.
    pub misplaces: Option<usize>,
}

/// What a test may look at or change, also while a run goes on.
pub struct State {
    pub tables: Vec<Stored>,
    pub habits: Habits,
    pub counts: Counts,
    /// Gives the first table its rows anew before each query.
    pub writer: Option<Box<dyn FnMut() -> Vec<RowBuf> + Send>>,
    random: fastrand::Rng,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub connections: usize,
    pub queries: usize,
    pub digest_queries: usize,
    pub failed_queries: usize,
    /// Of tables, not of digests or counts.
    pub rows_sent: usize,
}

#[derive(Clone)]
pub struct Memory {
    name: String,
    state: Arc<Mutex<State>>,
    clock: Arc<VirtualClock>,
}

impl Memory {
    pub fn new(name: &str, tables: Vec<Stored>, habits: Habits, clock: &Arc<VirtualClock>) -> Memory {
        let random = fastrand::Rng::with_seed(habits.seed);
        let state = State { tables, habits, counts: Counts::default(), writer: None, random };
        Memory { name: name.to_owned(), state: Arc::new(Mutex::new(state)), clock: Arc::clone(clock) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl Database for Memory {
    fn address(&self) -> String {
        format!("memory:{}", self.name)
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        self.state().counts.connections += 1;
        Ok(Box::new(Session { memory: self.clone(), broken: Arc::default() }))
    }

    fn one_server(&self) -> Option<&OneServer> {
        None
    }

    fn writer(&self, _options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Err(Error::new("this kind of database cannot be written").with_help("use it as the source"))
    }
}

impl State {
    fn stored(&self, name: &TableName) -> Result<&Stored> {
        self.tables
            .iter()
            .find(|stored| stored.table.name == *name)
            .ok_or_else(|| Error::new("no such table"))
    }

    /// The rows that get through, and how the query then ends.
    fn run(&mut self, read: &Read<'_>) -> Result<(Vec<RowBuf>, Result<Fill>)> {
        if let Some(writer) = &mut self.writer {
            self.tables[0].rows = writer();
        }
        let mut random = self.random.fork();
        let query::Answer { mut rows, visited } =
            query::answer(self.stored(&read.table.name)?, read, &mut random);
        if let (Output::Rows { order: [_, ..], window: None, .. }, Some(at)) =
            (read.output, self.habits.misplaces)
            && at + 1 < rows.len()
        {
            rows.swap(at, at + 1);
        }
        let late = read.time_limit.is_some() && self.habits.rows_in_time.is_some_and(|most| visited > most);
        let planned = self.habits.failures.iter().find(|(number, _)| *number == self.counts.queries);
        let failure = planned.map(|&(_, kind)| kind).or(late.then_some(ErrorKind::Cancelled));
        if failure.is_some() {
            rows.truncate(random.usize(..=rows.len()));
        }
        self.counts.queries += 1;
        self.counts.failed_queries += usize::from(failure.is_some());
        match read.output {
            Output::Rows { .. } | Output::Versioned { .. } => self.counts.rows_sent += rows.len(),
            Output::Digests { .. } => self.counts.digest_queries += 1,
            Output::Count => {}
        }
        Ok((rows, failure.map_or(Ok(Fill::End), |kind| Err(Error::new("the query failed").with_kind(kind)))))
    }
}

#[derive(Default)]
struct Broken(AtomicBool);

impl Cancel for Broken {
    fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn awaited_lock(&self) -> Option<String> {
        None
    }
}

struct Session {
    memory: Memory,
    broken: Arc<Broken>,
}

impl Connection for Session {
    capabilities! {
        offers WriteMarks;
        lacks Outlines, Advisable, Queries, Replication, Positions, Structures, ChangeLogs, Pipelines;
    }

    fn as_repairable(&mut self) -> Result<&mut dyn Repairable> {
        Err(Error::new("this kind of database cannot be written").with_help("use it as the source"))
    }

    fn server(&mut self) -> Result<Server> {
        Ok(Server {
            product: "Memory".to_owned(),
            default_schema: Some(SCHEMA.to_owned()),
            ..Server::default()
        })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(vec![SCHEMA.to_owned()])
    }

    fn tables(&mut self, _schema: &str) -> Result<Vec<TableEntry>> {
        let entry = |Stored { table, .. }: &Stored| TableEntry { name: table.name.clone(), kind: table.kind };
        Ok(self.memory.state().tables.iter().map(entry).collect())
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        let state = self.memory.state();
        let describe = |name: &TableName| {
            let identity = format!("{}/{}", self.memory.name, name.name);
            Ok(Table { identity, ..state.stored(name)?.table.clone() })
        };
        Ok(names.iter().map(describe).collect())
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        Ok(reads.iter().map(|_| Ok(())).collect())
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        Ok(format!("{:?}", read.output))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        let (rows, end) = self.memory.state().run(read)?;
        Ok(Box::new(Rows { rows: rows.into_iter(), end, broken: &self.broken }))
    }

    fn download(&mut self, bytes: u32) -> Result<()> {
        if let Some(rate) = self.memory.state().habits.bytes_per_second {
            self.memory.clock.advance(Duration::from_secs(bytes.into()) / rate);
        }
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.broken.clone()
    }

    fn is_usable(&self) -> bool {
        !self.broken.0.load(Ordering::Relaxed)
    }
}

impl WriteMarks for Session {
    fn write_mark(&mut self, _table: &Table) -> Result<Option<WriteMark>> {
        Ok(self.memory.state().writer.is_none().then(WriteMark::default))
    }
}

struct Rows<'a> {
    rows: std::vec::IntoIter<RowBuf>,
    end: Result<Fill>,
    broken: &'a Broken,
}

impl Scan for Rows<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        if self.broken.0.load(Ordering::Relaxed) {
            return Err(Error::new("the connection was closed").with_kind(ErrorKind::Disconnected));
        }
        for row in self.rows.by_ref() {
            batch.push_row(row.as_row());
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        self.end.clone().inspect_err(|_| self.broken.cancel())
    }
}
