//! The command line.

use std::path::PathBuf;
use std::{env, fs};

use clap::Parser;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::contender::Contender;
use crate::servers::Pair;
use crate::watch::{prove, replication};
use crate::workload::{WORKLOADS, Workload};
use crate::{Result, serve};

/// The TPC-H scale factor at which the goals are set.
pub const FULL_SCALE: f64 = 0.5;

/// Measures rowproof against the vendors' clients and other tools, and checks every answer.
///
/// Prints Markdown tables. Exits 1 if any answer was wrong; a missed goal is only reported.
#[derive(Parser)]
#[command(name = "cargo xtask bench", bin_name = "cargo xtask bench")]
pub struct Options {
    /// What to measure
    #[arg(value_name = "WORKLOAD", default_value = "main", value_parser = workload_names())]
    names: Vec<String>,

    /// The engines of the source and the target, each postgres or mariadb
    #[arg(
        long = "pair",
        value_name = "SOURCE-TARGET",
        value_delimiter = ',',
        default_value = "postgres-postgres,mariadb-postgres,mariadb-mariadb"
    )]
    pub pairs: Vec<Pair>,

    /// How often each contender runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: u32,

    /// How often each peer runs, if less often than that
    #[arg(long, value_name = "ROUNDS", value_parser = clap::value_parser!(u32).range(1..))]
    pub peer_rounds: Option<u32>,

    /// The TPC-H scale factor; 0.5 gives 3 million rows, and so does 0.05 for ten-times
    #[arg(long, default_value_t = FULL_SCALE, value_parser = scale)]
    pub scale: f64,

    /// Run only rowproof and the vendors' clients
    #[arg(long)]
    pub no_peers: bool,

    /// Leave out these peers, such as reladiff
    #[arg(long, value_name = "PEER", value_delimiter = ',', value_parser = peer)]
    pub without: Vec<Contender>,

    /// First install DuckDB and reladiff from PyPI into the data folder. The other peers are Debian's
    /// percona-toolkit, postgresql-comparator and libdbd-pg-perl
    #[arg(long)]
    pub install_peers: bool,

    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    pub rowproof: Option<PathBuf>,

    /// Where the servers' data is kept between runs [default: target/bench]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,

    /// Load the workloads, print their URLs and wait, for profiling
    #[arg(long)]
    pub serve: bool,

    /// Load the workloads and stop
    #[arg(long, conflicts_with = "serve")]
    pub load_only: bool,

    /// Fetch lineitem through this ODBC connection string, and print its number of rows
    #[arg(long, hide = true)]
    pub block_fetch: Option<String>,

    /// More arguments for rowproof
    #[arg(last = true, value_name = "ARGUMENT")]
    pub arguments: Vec<String>,
}

impl Options {
    pub fn workloads(&self) -> impl Iterator<Item = &'static Workload> {
        WORKLOADS.iter().filter(|workload| self.names(workload.name))
    }

    pub fn names(&self, workload: &str) -> bool {
        self.names.iter().any(|name| name == "all" || name == workload)
    }

    pub fn rounds_of(&self, contender: Contender) -> u32 {
        match contender.is_peer() {
            true if self.no_peers || self.without.contains(&contender) => 0,
            true => self.peer_rounds.unwrap_or(self.rounds),
            false => self.rounds,
        }
    }

    pub fn data_folder(&self) -> Result<PathBuf> {
        let folder = match &self.data {
            Some(folder) => folder.clone(),
            None => target_folder()?.join("bench"),
        };
        let created = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize());
        Ok(created.map_err(|error| format!("cannot create {}: {error}", folder.display()))?)
    }
}

/// Cargo's output folder, two levels above this program.
pub fn target_folder() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).ok_or("run this through `cargo xtask bench`")?.to_owned())
}

fn workload_names() -> PossibleValuesParser {
    let each = WORKLOADS.iter().map(|workload| PossibleValue::new(workload.name).help(workload.about));
    let others = [
        (serve::NAME, serve::ABOUT),
        (prove::NAME, prove::ABOUT),
        (replication::NAME, replication::ABOUT),
        ("all", "every one of these"),
    ];
    PossibleValuesParser::new(each.chain(others.map(|(name, about)| PossibleValue::new(name).help(about))))
}

fn peer(text: &str) -> std::result::Result<Contender, String> {
    let found = Contender::PEERS.into_iter().find(|peer| peer.name().eq_ignore_ascii_case(text));
    found.ok_or_else(|| format!("name one of {}", Contender::PEERS.map(Contender::name).join(", ")))
}

fn scale(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.001..=100.0).contains(scale)).ok_or("give a number from 0.001 to 100")
}
