//! One workload on one pair of engines: the contenders take turns, round after round.

use std::fs;
use std::path::Path;

use rowproof_testkit::{Endpoint, Engine, Proxy};

use crate::Result;
use crate::answer::Answer;
use crate::contender::{Contender, Tools, rowproof};
use crate::dataset::{Dataset, Drift};
use crate::load::Loaded;
use crate::measure::{Cost, Turn, loopback_bytes, measure};
use crate::options::Options;
use crate::servers::{Pair, Servers, Side};
use crate::workload::{Access, MAIN, Task, Workload};

pub struct Contest<'a> {
    pub workload: &'static Workload,
    pub pair: Pair,
    source: Loaded<'a>,
    target: Loaded<'a>,
    /// The main workload, where a goal is stated against it.
    baseline: Option<Box<Contest<'a>>>,
}

/// What a contender is pointed at.
pub struct Subject {
    pub workload: &'static Workload,
    pub dataset: Dataset,
    pub source: Database,
    pub target: Database,
    pub answer: Answer,
    servers: Vec<u32>,
}

pub struct Database {
    pub endpoint: Endpoint,
    pub name: String,
    proxy: Option<Proxy>,
}

pub enum Outcome {
    Right(Figures),
    Wrong(String),
    NotRun(String),
}

#[derive(Default)]
pub struct Figures {
    turns: Vec<Cost>,
    /// How rowproof says that it found the answer. Empty for the others.
    pub method: String,
    pub table_bytes: u64,
    pub differences: usize,
}

impl Figures {
    fn add(&mut self, cost: Cost, method: String, answer: &Answer) {
        self.turns.push(cost);
        (self.method, self.table_bytes, self.differences) = (method, answer.table_bytes, answer.count());
    }

    pub fn median(&self) -> Cost {
        Cost::median(&self.turns)
    }
}

impl<'a> Contest<'a> {
    pub fn load(
        workload: &'static Workload,
        pair: Pair,
        servers: &'a Servers,
        scale: f64,
    ) -> Result<Contest<'a>> {
        let load = |engine, side, drift| {
            let host = servers.find(engine, side).ok_or("the pair's servers are not running")?;
            Loaded::ensure(host, Dataset { shape: workload.shape, drift, scale: scale * workload.size })
        };
        let source = load(pair.source, Side::Source, Drift::None)?;
        let target = load(pair.target, Side::Target, workload.drift)?;
        let needs_baseline = workload.against.contains(&Contender::Baseline);
        let baseline = needs_baseline.then(|| Contest::load(&MAIN, pair, servers, scale).map(Box::new));
        Ok(Contest { workload, pair, source, target, baseline: baseline.transpose()? })
    }

    /// Warms both sides, and puts the workload's link in front of them.
    pub fn open(&self) -> Result<Subject> {
        let open = |loaded: &Loaded<'_>| -> Result<Database> {
            loaded.warm()?;
            let server = &loaded.host.server;
            let proxy = self.workload.link.map(|link| Proxy::throttled(server.port(), link));
            let endpoint = server.endpoint().at_port(proxy.as_ref().map_or(server.port(), Proxy::port));
            Ok(Database { endpoint, name: loaded.dataset.database(), proxy })
        };
        Ok(Subject {
            workload: self.workload,
            dataset: self.target.dataset,
            source: open(&self.source)?,
            target: open(&self.target)?,
            answer: self.target.answer()?,
            servers: [&self.source, &self.target]
                .iter()
                .filter_map(|side| side.host.server.process_id())
                .collect(),
        })
    }

    pub fn run(&self, tools: &Tools, options: &Options) -> Result<Vec<(Contender, Outcome)>> {
        let own = (self, self.open()?);
        let baseline = self.baseline.as_deref().map(|main| main.open().map(|subject| (main, subject)));
        let baseline = baseline.transpose()?;
        let contenders = [Contender::Rowproof].into_iter().chain(self.workload.against.iter().copied());
        let contenders = contenders.filter(|contender| contender.supports(self.pair));
        let title = format!("{} {}", self.workload.name, self.pair);
        Ok(take_turns(&title, contenders, &own.1.answer, options, |contender| {
            let (contest, subject) =
                baseline.as_ref().filter(|_| contender == Contender::Baseline).unwrap_or(&own);
            contender.turn(subject, tools).map(|turn| match self.workload.task {
                Task::Compare | Task::Summarize | Task::Show | Task::Shards => {
                    contest.compare(subject, contender, &turn, &tools.work)
                }
                Task::Repair | Task::Refresh => contest.write(subject, &turn, &tools.work),
            })
        }))
    }

    /// Returns the cost, and the method if the contender names one.
    fn compare(&self, subject: &Subject, who: Contender, turn: &Turn, work: &Path) -> Result<(Cost, String)> {
        let before = self.target.queries()?;
        let (cost, method) = subject.take_turn(turn, work, |output| match (who, subject.workload.task) {
            (Contender::Rowproof, Task::Summarize) => rowproof::check_summary(output, &subject.answer),
            _ => who.check(output, &subject.answer, subject.dataset),
        })?;
        let target_queries = self.target.queries()?.saturating_sub(before) as f64;
        Ok((Cost { target_queries, ..cost }, method))
    }

    fn write(&self, subject: &Subject, turn: &Turn, work: &Path) -> Result<(Cost, String)> {
        let check = |_: &Path| match self.source.totals()? == self.target.totals()? {
            true => Ok(String::new()),
            false => Err("the target still differs from the source".into()),
        };
        self.target.lend(|| subject.take_turn(turn, work, check))
    }
}

/// `take` fails if the contender cannot run here, and its result does if the answer is wrong. Either way the
/// contender takes no further turn.
pub fn take_turns(
    title: &str,
    contenders: impl Iterator<Item = Contender>,
    answer: &Answer,
    options: &Options,
    take: impl Fn(Contender) -> Result<Result<(Cost, String)>>,
) -> Vec<(Contender, Outcome)> {
    let mut results: Vec<_> = contenders
        .filter(|&contender| options.rounds_of(contender) > 0)
        .map(|contender| (contender, Outcome::Right(Figures::default())))
        .collect();
    for round in 1..=options.rounds {
        for (contender, outcome) in results.iter_mut().filter(|(who, _)| round <= options.rounds_of(*who)) {
            let Outcome::Right(figures) = outcome else { continue };
            eprintln!("{title}, round {round}: {}", contender.name());
            match take(*contender) {
                Ok(Ok((cost, method))) => figures.add(cost, method, answer),
                Ok(Err(problem)) => *outcome = Outcome::Wrong(problem.to_string()),
                Err(reason) => *outcome = Outcome::NotRun(reason.to_string()),
            }
        }
    }
    results
}

/// Returns the cost, and what `check` makes of the output.
pub fn take_turn(
    turn: &Turn,
    work: &Path,
    servers: &[u32],
    wire: impl Fn() -> Result<u64>,
    check: impl FnOnce(&Path) -> Result<String>,
) -> Result<(Cost, String)> {
    let output = work.join("output");
    fs::create_dir_all(work)?;
    let checked = measure(turn, &output, servers, wire).and_then(|cost| Ok((cost, check(&output)?)));
    // Gigabytes of output that are still being written back would slow the next turn.
    fs::remove_dir_all(work)?;
    checked
}

impl Subject {
    fn take_turn(
        &self,
        turn: &Turn,
        work: &Path,
        check: impl FnOnce(&Path) -> Result<String>,
    ) -> Result<(Cost, String)> {
        take_turn(turn, work, &self.servers, || self.wire_bytes(work), check)
    }

    fn wire_bytes(&self, work: &Path) -> Result<u64> {
        if self.workload.access == Access::Agents {
            return Ok(rowproof::agents_bytes(work));
        }
        let counted = |side: &Database| {
            side.proxy.as_ref().map(|proxy| proxy.bytes_to_client() + proxy.bytes_to_server())
        };
        counted(&self.source)
            .zip(counted(&self.target))
            .map_or_else(loopback_bytes, |(source, target)| Ok(source + target))
    }
}

impl Database {
    pub fn url(&self) -> String {
        self.endpoint.url_of(&self.name)
    }

    /// For Debian's drivers, with the options that keep them from holding a whole result in memory.
    pub fn connection_string(&self) -> String {
        let Endpoint { engine, host, port, user, password, .. } = &self.endpoint;
        let driver = match engine {
            Engine::Postgres => "Driver={PostgreSQL Unicode};UseDeclareFetch=1;Fetch=1024",
            _ => "Driver={MariaDB Unicode};STREAMRS=1;FORWARDONLY=1",
        };
        format!("{driver};Server={host};Port={port};Database={};UID={user};PWD={password}", self.name)
    }
}
