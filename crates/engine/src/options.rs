//! What the user asks for, as they wrote it. The plan checks it.
//!
//! A run's request is stored, so the names of the fields are a stored format.

mod secrets;

use std::path::PathBuf;
use std::time::Duration;

use rowproof_model::{Ignore, Method, Mode, Sides, worded};
use serde::{Deserialize, Serialize};

use crate::EpochUnit;
pub use secrets::{HIDDEN, shown_sql};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// Names, globs and `source=target` pairs. None means the whole database.
    pub tables: Vec<String>,
    pub excluded_tables: Vec<String>,
    /// If there are any, only the selected tables that they name are run, each as it is in the whole run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only_tables: Vec<String>,
    pub scope: Scope,
    /// Settings for some of the tables. An entry selects nothing: `tables` alone does that.
    pub per_table: Vec<TableScope>,
    pub strategy: Strategy,
    /// Whether the structure is compared beside the rows. Under `Mode::Structure` it is in any case.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub structure: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<Ignore>,
}

impl Request {
    pub fn compares_structure(&self) -> bool {
        self.structure || self.strategy.mode == Mode::Structure
    }
}

/// Settings that override the request's scope for each selected table that `table` matches. Entries apply in order.
///
/// `key`, `columns`, `time_zone`, `pipeline`, and each side's soft delete, version and query replace what is beneath
/// them, if they are given. The other lists are added to, so that all filters must hold, and for one column the later entry wins. A
/// switch that is on stays on. It is an error if an entry without a glob names a table that neither side has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TableScope {
    /// Written as in `Request::tables`. It matches what it would select. A glob without a target's part, or a
    /// name that the target lacks, also matches those source tables where they pair with other names.
    pub table: String,
    pub scope: Scope,
}

/// What is compared, and what counts as equal. Columns go by the source's names, and SQL may hold `placeholders`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    pub key: Vec<String>,
    pub columns: Vec<String>,
    pub exclude: Vec<String>,
    pub renamed: Vec<Sides<String>>,
    /// Conditions in each side's own SQL, all of which must hold.
    pub filters: Sides<Vec<String>>,
    /// A column (`None` means all floats), and the largest difference that counts as equal.
    pub tolerances: Vec<(Option<String>, String)>,
    pub trim: Vec<String>,
    pub empty_is_null: bool,
    pub zero_date_is_null: bool,
    pub time_zone: Option<String>,
    pub exact: bool,
    /// Columns, or `*` for all, whose values may have been cut or rounded to fit a narrower float, time or date.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_rounding: Vec<String>,
    /// A column, and the unit in which its numbers count from 1970.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub epochs: Vec<(String, EpochUnit)>,
    pub allow_row_security: bool,
    /// A column by that side's own name, which it need not have, and the SQL that is read in its place.
    pub expressions: Sides<Vec<(String, String)>>,
    /// A column of the target, and the SQL on the source whose value repair writes to it.
    pub write_expressions: Vec<(String, String)>,
    /// Like `write_expressions`, for a column that is not compared and is written only by an insert.
    pub insert_expressions: Vec<(String, String)>,
    pub soft_deletes: Sides<Option<SoftDelete>>,
    /// The columns of that side that order a key's versions, the weightiest first. Only the newest version counts.
    #[serde(skip_serializing_if = "is_unset")]
    pub latest: Sides<Vec<String>>,
    /// What writes the target, and adds columns of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<Pipeline>,
    /// A query that is read in place of that side's table, which need not exist.
    pub queries: Sides<Option<String>>,
    /// Options for reading that side's CSV files, as `KEY=VALUE`.
    pub csv: Sides<Vec<String>>,
}

fn is_unset(lists: &Sides<Vec<String>>) -> bool {
    lists.all(Vec::is_empty)
}

worded! {
    /// A product that copies tables, and whose added columns rowproof knows.
    #[non_exhaustive]
    pub enum Pipeline {
        /// Fivetran, in soft delete or history mode.
        Fivetran = "fivetran",
        /// Airbyte's typed tables.
        Airbyte = "airbyte",
        /// Debezium's events, flattened by `ExtractNewRecordState`.
        Debezium = "debezium",
        /// PeerDB.
        PeerDb = "peerdb",
        /// Estuary's materializations.
        Estuary = "estuary",
        /// Sling.
        Sling = "sling",
    }
}

/// A column that marks rows as deleted. Such rows count as absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SoftDelete {
    pub column: String,
    /// The value in a live row, or `null`. By default `null` for a date or time, and otherwise 0.
    pub live: Option<String>,
    /// The value that repair marks a row with, or `now`. By default `now` for a date or time, and otherwise 1.
    pub deleted: Option<String>,
}

/// How the work is done.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Strategy {
    pub mode: Mode,
    pub method: Method,
    pub partitions: Option<u64>,
    /// Also the limit on a scan's connections to each side.
    pub threads: usize,
    /// In bytes, for the whole process.
    pub memory: usize,
    pub temp_dir: PathBuf,
    /// Sort here even where the servers' order looks trustworthy.
    pub local_sort: bool,
    pub max_differences: Option<u64>,
    pub keep_going: bool,
    /// Keep row values out of the notes.
    pub redact: bool,
    pub max_rows_per_second: Option<u64>,
    pub max_query_time: Option<Duration>,
    /// No query starts while a replica is further behind than this.
    pub max_lag: Option<Duration>,
    /// Present if differences are to be rechecked.
    pub live: Option<Live>,
    /// How long to keep trying to reconnect.
    #[serde(skip)]
    pub reconnect_for: Duration,
    pub batching: Batching,
    pub batch_rows: usize,
}

/// How suspect rows are rechecked.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Live {
    pub retry_delay: Duration,
    pub retry_max: u32,
    /// A heartbeat that rises on the source and is replicated.
    pub fence_query: Option<String>,
    pub fence_wait: Duration,
}

impl Default for Live {
    fn default() -> Self {
        Live {
            retry_delay: Duration::from_secs(5),
            retry_max: 3,
            fence_query: None,
            fence_wait: Duration::from_secs(30),
        }
    }
}

impl Live {
    /// A watch's defaults. It reports a fault within ten seconds, and takes back a report that was only lag.
    pub fn for_watch() -> Self {
        Live { retry_delay: Duration::from_millis(1500), ..Live::default() }
    }
}

/// How rows are fetched again by their keys.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Batching {
    /// The most keys in one list.
    pub list_keys: usize,
    /// A range replaces a list for at least this many keys, if they fill this percentage of it.
    pub range_keys: usize,
    pub range_fill: u8,
}

impl Default for Batching {
    fn default() -> Self {
        Batching { list_keys: 1000, range_keys: 50, range_fill: 30 }
    }
}

/// A client with many cores should not open that many connections to a production server.
const MAX_DEFAULT_THREADS: usize = 4;

/// Memory that sorts cannot use: the program's own, and each thread's for its sockets and batches.
const BASE_BYTES: usize = 16 << 20;
const THREAD_BYTES: usize = 4 << 20;

impl Default for Strategy {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Strategy {
            mode: Mode::default(),
            method: Method::default(),
            partitions: None,
            threads: cores.clamp(2, MAX_DEFAULT_THREADS),
            memory: 256_000_000,
            temp_dir: std::env::temp_dir(),
            local_sort: false,
            max_differences: None,
            keep_going: false,
            redact: false,
            max_rows_per_second: None,
            max_query_time: None,
            max_lag: None,
            live: None,
            reconnect_for: Duration::ZERO,
            batching: Batching::default(),
            batch_rows: usize::MAX,
        }
    }
}

impl Strategy {
    /// The bytes that all sorts may hold at once.
    pub(crate) fn sort_memory(&self) -> usize {
        let spare = self.memory.saturating_sub(BASE_BYTES + self.threads * THREAD_BYTES);
        (spare / 8 * 7).max(self.memory / 8)
    }
}

/// A column's name as an option takes it: in double quotes if it holds a separator, or starts or ends with a space.
pub fn quoted_column(name: &str) -> String {
    if name.contains([',', '=', '"']) || name.trim() != name {
        format!("\"{}\"", name.replace('"', "\"\""))
    } else {
        name.to_owned()
    }
}
