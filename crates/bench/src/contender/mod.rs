//! The programs that are measured: how each is run, and how its answer is read.

mod bare_digest;
pub mod block_fetch;
mod copy_pipe;
pub mod duckdb;
mod pg_comparator;
mod pt_table_sync;
mod python;
mod read_out;
mod reladiff;
pub mod rowproof;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rowproof_testkit::Engine;

use crate::Result;
use crate::answer::{Answer, Kind};
use crate::contest::Subject;
use crate::dataset::Dataset;
use crate::measure::Turn;
use crate::options::Options;
use crate::servers::Pair;
pub use python::install_peers;

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Rowproof,
    /// rowproof on the main workload, taking turns with rowproof on another.
    Baseline,
    /// rowproof on the same rows, without rechecks.
    NotLive,
    /// rowproof on the same rows, storing nothing.
    NoStore,
    /// rowproof on the Parquet files that a lake's tables are made of.
    PlainParquet,
    /// rowproof on the same files, held to one core.
    OneCore,
    ReadOut,
    BareDigest,
    BlockFetch,
    CopyPipe,
    DuckDb,
    PgComparator,
    PtTableSync,
    Reladiff,
}

/// Where the contenders are, and how the user wants them run.
pub struct Tools {
    /// For one turn's files.
    pub work: PathBuf,
    pub data: PathBuf,
    pub rowproof: PathBuf,
    pub arguments: Vec<String>,
}

impl Tools {
    pub fn new(options: &Options, data: PathBuf) -> Result<Tools> {
        let rowproof = options.rowproof.clone().map_or_else(rowproof::build, Ok)?;
        let rowproof = rowproof
            .canonicalize()
            .map_err(|error| format!("cannot find {}: {error}", rowproof.display()))?;
        let arguments = options.arguments.clone();
        Ok(Tools { work: data.join("work"), data, rowproof, arguments })
    }
}

impl Contender {
    pub const PEERS: [Contender; 4] =
        [Contender::DuckDb, Contender::PgComparator, Contender::PtTableSync, Contender::Reladiff];

    pub fn name(self) -> &'static str {
        match self {
            Contender::Rowproof => "rowproof",
            Contender::Baseline => "rowproof on the main workload",
            Contender::NotLive => "rowproof without --live",
            Contender::NoStore => "rowproof with --no-store",
            Contender::PlainParquet => "rowproof on plain Parquet",
            Contender::OneCore => "rowproof on one core",
            Contender::ReadOut => "read-out",
            Contender::BareDigest => "the bare digest",
            Contender::BlockFetch => "a bare block fetch",
            Contender::CopyPipe => "a COPY pipe",
            Contender::DuckDb => "DuckDB",
            Contender::PgComparator => "pg_comparator",
            Contender::PtTableSync => "pt-table-sync",
            Contender::Reladiff => "reladiff",
        }
    }

    pub fn is_peer(self) -> bool {
        Contender::PEERS.contains(&self)
    }

    pub fn supports(self, pair: Pair) -> bool {
        let both = |engine| pair.source == engine && pair.target == engine;
        match self {
            // On MariaDB it needs functions that Debian does not package.
            Contender::PgComparator => both(Engine::Postgres),
            Contender::BareDigest | Contender::CopyPipe => both(Engine::Postgres),
            Contender::PtTableSync => both(Engine::MariaDb),
            _ => true,
        }
    }

    /// An error says why it cannot run here.
    pub fn turn(self, subject: &Subject, tools: &Tools) -> Result<Turn> {
        match self {
            Contender::Rowproof | Contender::Baseline => {
                Ok(rowproof::turn(subject, subject.workload.arguments, tools))
            }
            Contender::NotLive => Ok(rowproof::turn(subject, &["lineitem"], tools)),
            Contender::NoStore => Ok(rowproof::turn(subject, &["--no-store"], tools)),
            Contender::PlainParquet | Contender::OneCore => Err("it reads only files".into()),
            Contender::CopyPipe => Ok(copy_pipe::turn(subject)),
            Contender::ReadOut => Ok(read_out::turn(subject)),
            Contender::BareDigest => bare_digest::turn(subject, tools),
            Contender::BlockFetch => block_fetch::turn(subject),
            Contender::DuckDb => duckdb::turn(subject, tools),
            Contender::PgComparator => pg_comparator::turn(subject),
            Contender::PtTableSync => pt_table_sync::turn(subject),
            Contender::Reladiff => reladiff::turn(subject, tools),
        }
    }

    /// Fails unless `output` holds the right answer. Returns the method, if the contender names one.
    pub fn check(self, output: &Path, answer: &Answer, dataset: Dataset) -> Result<String> {
        let text = || fs::read_to_string(output);
        let found = match self {
            Contender::Rowproof
            | Contender::Baseline
            | Contender::NotLive
            | Contender::NoStore
            | Contender::OneCore
            | Contender::PlainParquet => {
                return rowproof::check(output, answer);
            }
            Contender::ReadOut | Contender::BareDigest | Contender::CopyPipe => return Ok(String::new()),
            Contender::BlockFetch => return block_fetch::check(&text()?).map(|()| String::new()),
            Contender::DuckDb => duckdb::found(&text()?),
            Contender::PgComparator | Contender::PtTableSync => kinds_of_statements(&text()?),
            Contender::Reladiff => reladiff::found(&text()?, dataset.key().len())?,
        };
        answer.check_counts(&found).map(|()| String::new())
    }
}

/// For tools that start a line with the statement that would repair the target.
fn kinds_of_statements(output: &str) -> Vec<Kind> {
    let kind = |line: &str| match line.split(' ').next()? {
        "INSERT" => Some(Kind::Missing),
        "DELETE" => Some(Kind::Extra),
        "UPDATE" => Some(Kind::Changed),
        _ => None,
    };
    output.lines().filter_map(kind).collect()
}

fn turn_of(command: Command, exit_code: i32) -> Turn {
    Turn { commands: vec![command], exit_code, keeps_output: true }
}

pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().map_err(|error| format!("cannot run {program}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{program} failed with {status}").into()) }
}
