//! What is measured, and the goals.

use std::time::Duration;

use rowproof_testkit::Link;

use crate::contender::Contender::{self, *};
use crate::dataset::{Drift, Shape};
use crate::files::Format;
use crate::goal::{ByPair, Goal};
use crate::servers::Pair;

pub struct Workload {
    pub name: &'static str,
    pub about: &'static str,
    pub task: Task,
    /// For rowproof, after the two addresses.
    pub arguments: &'static [&'static str],
    pub shape: Shape,
    pub drift: Drift,
    /// Multiplies the scale factor.
    pub size: f64,
    pub link: Option<Link>,
    pub access: Access,
    /// Who takes turns with rowproof.
    pub against: &'static [Contender],
    pub goals: &'static [Goal],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Compare,
    /// A comparison with the default report, whose counts are all that can be checked.
    Summarize,
    /// A comparison, and then `show` of what it stored.
    Show,
    /// A plan, its 16 shards one after another, and their merge.
    Shards,
    Repair,
    Refresh,
}

/// How rowproof reaches the rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Native,
    Odbc,
    /// An agent on each side.
    Agents,
    Files(Format),
}

impl Workload {
    pub fn runs_on(&self, pair: Pair) -> bool {
        match self.task {
            _ if matches!(self.access, Access::Files(_)) => false,
            Task::Compare | Task::Summarize | Task::Show | Task::Shards => true,
            Task::Repair => pair.source == pair.target,
            Task::Refresh => CopyPipe.supports(pair),
        }
    }
}

const SMALL_MEMORY: Goal = Goal::PeakMegabytes(100.0);

pub const MAIN: Workload = Workload {
    name: "main",
    about: "TPC-H lineitem with 100 scattered differences",
    task: Task::Compare,
    arguments: &[],
    shape: Shape::IntegerKey,
    drift: Drift::Scattered,
    size: 1.0,
    link: None,
    access: Access::Native,
    against: &[ReadOut, BareDigest, DuckDb, PgComparator, PtTableSync, Reladiff],
    goals: &[
        Goal::TimeAgainst(ReadOut, ByPair { postgres: 0.5, mixed: 0.75, mariadb: 0.55 }),
        Goal::SpeedAgainstPeers(ByPair { postgres: 2.5, mixed: 5.0, mariadb: 6.0 }),
        SMALL_MEMORY,
    ],
};

/// For tables that cannot be read in key order. The memory is rowproof's default budget for sorting.
const UNORDERED: Workload = Workload {
    against: &[ReadOut, DuckDb],
    goals: &[
        Goal::TimeAgainst(ReadOut, ByPair::all(2.0)),
        Goal::SpeedAgainstPeers(ByPair::all(1.0)),
        Goal::PeakMegabytes(256.0),
    ],
    ..MAIN
};

const FILES: Workload = Workload {
    arguments: &["--key=l_orderkey,l_linenumber"],
    against: &[DuckDb, OneCore],
    goals: &[Goal::TimeAgainst(DuckDb, ByPair::all(0.5)), SMALL_MEMORY],
    ..MAIN
};

const LAKE: Workload = Workload {
    against: &[PlainParquet],
    goals: &[
        Goal::TimeAgainst(PlainParquet, ByPair::all(1.2)),
        Goal::MemoryAgainst(PlainParquet, 1.2),
        SMALL_MEMORY,
    ],
    ..FILES
};

pub const WORKLOADS: &[Workload] = &[
    MAIN,
    Workload {
        name: "identical",
        about: "no differences",
        drift: Drift::None,
        against: &[ReadOut, Baseline],
        goals: &[Goal::TimeAgainst(Baseline, ByPair::all(1.0))],
        ..MAIN
    },
    Workload {
        name: "tenth",
        about: "10% of the rows differ, all reported",
        drift: Drift::Tenth,
        against: &[ReadOut],
        goals: &[Goal::TimeAgainst(ReadOut, ByPair::all(1.5)), SMALL_MEMORY],
        ..MAIN
    },
    Workload {
        name: "every-row",
        about: "every row differs, all reported as JSONL",
        drift: Drift::Every,
        against: &[ReadOut],
        goals: &[Goal::TimeAgainst(ReadOut, ByPair::all(3.0)), SMALL_MEMORY],
        ..MAIN
    },
    Workload {
        name: "every-row-text",
        about: "every row differs, with the default report and its explanations",
        task: Task::Summarize,
        drift: Drift::Every,
        against: &[ReadOut],
        goals: &[Goal::TimeAgainst(ReadOut, ByPair::all(2.0)), SMALL_MEMORY],
        ..MAIN
    },
    Workload { name: "uuid-key", about: "random UUID keys", shape: Shape::UuidKey, ..UNORDERED },
    Workload {
        name: "text-key",
        about: "text keys whose collations disagree",
        shape: Shape::TextKey,
        ..UNORDERED
    },
    Workload { name: "no-key", about: "no key", shape: Shape::NoKey, ..UNORDERED },
    Workload {
        name: "ten-times",
        about: "ten times the rows",
        size: 10.0,
        against: &[Baseline],
        goals: &[Goal::TimeAgainst(Baseline, ByPair::all(11.0)), Goal::MemoryAgainst(Baseline, 1.25)],
        ..MAIN
    },
    Workload {
        name: "many-tables",
        about: "1,000 tables of 100 rows",
        shape: Shape::ManyTables,
        against: &[ReadOut],
        goals: &[Goal::TimeAgainst(ReadOut, ByPair::all(2.0)), SMALL_MEMORY],
        ..MAIN
    },
    Workload {
        name: "slow-link",
        about: "100 Mbit/s and a round trip of 20 ms to each side",
        link: Some(Link { bits_per_second: Some(100_000_000), round_trip: Duration::from_millis(20) }),
        against: &[Reladiff],
        goals: &[
            Goal::Method("digest"),
            Goal::PercentOfTableSent(1.0),
            Goal::SpeedAgainstPeers(ByPair::all(1.0)),
        ],
        ..MAIN
    },
    Workload {
        name: "agents",
        about: "an agent beside each server",
        access: Access::Agents,
        against: &[Baseline],
        goals: &[Goal::PercentOfTableSent(1.0), Goal::TimeAgainst(Baseline, ByPair::all(1.3)), SMALL_MEMORY],
        ..MAIN
    },
    Workload { name: "csv", about: "two unsorted CSV files", access: Access::Files(Format::Csv), ..FILES },
    Workload {
        name: "parquet",
        about: "two unsorted Parquet files",
        access: Access::Files(Format::Parquet),
        goals: &[Goal::TimeAgainst(DuckDb, ByPair::all(0.8)), SMALL_MEMORY],
        ..FILES
    },
    Workload {
        name: "delta",
        about: "the same Parquet files, as two Delta tables",
        access: Access::Files(Format::Delta),
        ..LAKE
    },
    Workload {
        name: "iceberg",
        about: "the same Parquet files, as two Iceberg tables",
        access: Access::Files(Format::Iceberg),
        ..LAKE
    },
    Workload {
        name: "odbc",
        about: "both sides through their ODBC drivers",
        access: Access::Odbc,
        against: &[BlockFetch],
        goals: &[Goal::TimeAgainst(BlockFetch, ByPair::all(1.3)), SMALL_MEMORY],
        ..MAIN
    },
    Workload {
        name: "live",
        about: "--live on a quiet, identical pair",
        arguments: &["--live"],
        drift: Drift::None,
        against: &[NotLive],
        goals: &[Goal::TimeAgainst(NotLive, ByPair::all(1.05))],
        ..MAIN
    },
    Workload {
        name: "suspects",
        about: "one row in thirty (100,000) is rechecked three times",
        arguments: &["lineitem", "--live", "--retry-delay=500ms", "--retry-max=3"],
        drift: Drift::Thirtieth,
        against: &[NotLive],
        goals: &[Goal::SuspectsForEachQuery(50.0), SMALL_MEMORY],
        ..MAIN
    },
    Workload {
        name: "store",
        about: "a run with 100 differences is stored",
        against: &[NoStore],
        goals: &[Goal::TimeAgainst(NoStore, ByPair::all(1.05))],
        ..MAIN
    },
    Workload {
        name: "show",
        about: "a million differences are stored, and then shown",
        task: Task::Show,
        // The table's size is not exact, and every difference must be shown.
        arguments: &["--max-stored=1000000000"],
        drift: Drift::Every,
        size: 0.34,
        against: &[],
        goals: &[SMALL_MEMORY],
        ..MAIN
    },
    Workload {
        name: "shards",
        about: "planned, run as 16 shards in turn, and merged",
        task: Task::Shards,
        against: &[Baseline],
        goals: &[SMALL_MEMORY],
        ..MAIN
    },
    Workload {
        name: "repair",
        about: "one row in thirty (100,000) is found and repaired",
        task: Task::Repair,
        arguments: &["lineitem", "--apply"],
        drift: Drift::Thirtieth,
        against: &[PtTableSync],
        goals: &[Goal::SpeedAgainstPeers(ByPair::all(10.0)), SMALL_MEMORY],
        ..MAIN
    },
    Workload {
        name: "refresh",
        about: "an empty table with its primary key is reloaded",
        task: Task::Refresh,
        arguments: &["lineitem", "--apply"],
        drift: Drift::Empty,
        against: &[CopyPipe],
        goals: &[Goal::TimeAgainst(CopyPipe, ByPair::all(1.3)), SMALL_MEMORY],
        ..MAIN
    },
];
