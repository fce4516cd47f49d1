//! Makes a new session behave the same on every server, and learns what that server is.

use std::time::Duration;

use rowproof_model::{Error, Instance, Result};
use rowproof_sql::instance;
pub(crate) use rowproof_sql::instance::OF_MYSQL as INSTANCE;

use super::error::{PRIVILEGE_NEEDED, UNKNOWN_VARIABLE};
use super::query::{Record, ask_each, only_record};
use super::wire::Wire;

const FACTS: &str =
    "SELECT VERSION(), CONNECTION_ID(), DATABASE(), @@max_allowed_packet, @@lower_case_table_names";

const SETTINGS: [&str; 3] = [
    // ALLOW_INVALID_DATES lets every date that a table can hold be written as a constant. PIPES_AS_CONCAT gives `||`
    // in the user's SQL the meaning that it has on every other engine. The write timeout is long because a merge
    // stops reading one side while it waits for the other.
    "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES,PIPES_AS_CONCAT', autocommit = 1, \
     sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, sql_big_selects = 1, \
     sql_auto_is_null = 0, sql_buffer_result = 0, sql_quote_show_create = 1, div_precision_increment = 4, \
     group_concat_max_len = 4294967295, max_sort_length = 16384, \
     net_write_timeout = 86400, net_read_timeout = 600, wait_timeout = 86400",
    // The server's init_connect may have begun a transaction.
    "ROLLBACK AND NO CHAIN NO RELEASE",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
];

/// Settings that only some releases have, or let every user change. All but the first of each keep a long key list on its index.
const MYSQL_SETTINGS: [&str; 2] =
    ["SET show_gipk_in_create_table_and_information_schema = ON", "SET range_optimizer_max_mem_size = 0"];
const MARIADB_SETTINGS: [&str; 4] = [
    "SET system_versioning_asof = DEFAULT",
    "SET in_predicate_conversion_threshold = 0",
    "SET optimizer_max_sel_arg_weight = 0",
    "SET optimizer_max_sel_args = 4294967295",
];

/// A value that the server cuts short shows only in the list of warnings, which may have been turned off.
const LIST_WARNINGS: &str = "SET max_error_count = 1024";

const OLDEST: [(Flavour, [u32; 3]); 2] = [(Flavour::MySql, [5, 7, 0]), (Flavour::MariaDb, [10, 2, 0])];

const TIME_LIMITS: [&str; 2] = ["SELECT @@max_statement_time", "SELECT @@max_execution_time / 1000"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flavour {
    MySql,
    MariaDb,
}

pub(super) struct Facts {
    pub flavour: Flavour,
    /// Digits and dots.
    pub version: String,
    pub instance: String,
    pub described: Instance,
    pub connection_id: u64,
    pub database: Option<String>,
    pub max_packet: u64,
    /// Whether the names of schemas and tables ignore case.
    pub folds_names: bool,
    pub time_limit: Option<Duration>,
}

/// Takes one round trip.
pub(super) fn set_up(wire: &mut Wire) -> Result<Facts> {
    let optional = [&MYSQL_SETTINGS[..], &MARIADB_SETTINGS, &[LIST_WARNINGS], &TIME_LIMITS].concat();
    let mut answers = ask_each(wire, &[&SETTINGS[..], &[FACTS, INSTANCE], &optional].concat())?.into_iter();
    for answer in answers.by_ref().take(SETTINGS.len()) {
        answer?;
    }
    let mut record = || only_record(answers.next().unwrap_or(Ok(Vec::new())));
    let (facts, described) = (record()?, record()?);
    let mut limits = Vec::new();
    for answer in answers {
        match answer {
            Ok(records) => limits.extend(records),
            Err(refusal) if [UNKNOWN_VARIABLE, PRIVILEGE_NEEDED].contains(&refusal.code) => {}
            Err(refusal) => return Err(refusal.into()),
        }
    }
    let version = facts.text(0);
    let facts = Facts {
        flavour: if version.contains("MariaDB") { Flavour::MariaDb } else { Flavour::MySql },
        version: version.chars().take_while(|&c| c.is_ascii_digit() || c == '.').collect(),
        instance: described.text(0).to_owned(),
        described: instance::parse(|at| described.text(at)),
        connection_id: facts.number(1).unwrap_or(0),
        database: Some(facts.text(2).to_owned()).filter(|name| !name.is_empty()),
        max_packet: facts.number(3).unwrap_or(0),
        folds_names: facts.text(4) != "0",
        time_limit: limits.iter().find_map(seconds),
    };
    facts.check_version().map(|()| facts)
}

fn seconds(record: &Record) -> Option<Duration> {
    Duration::try_from_secs_f64(record.number(0)?).ok().filter(|limit| !limit.is_zero())
}

impl Facts {
    fn check_version(&self) -> Result<()> {
        if OLDEST.iter().any(|&(flavour, release)| self.is_at_least(flavour, release)) {
            return Ok(());
        }
        let product = self.product();
        Err(Error::new(format!(
            "the server is {product}, and the oldest that rowproof reads are MySQL 5.7 and MariaDB 10.2"
        ))
        .with_help("upgrade the server, or export its tables as CSV files and compare those"))
    }

    pub fn product(&self) -> String {
        let name = if self.flavour == Flavour::MariaDb { "MariaDB" } else { "MySQL" };
        format!("{name} {}", self.version)
    }

    pub fn is_at_least(&self, flavour: Flavour, release: [u32; 3]) -> bool {
        self.flavour == flavour && self.version.split('.').map(|part| part.parse().unwrap_or(0)).ge(release)
    }

    /// The statement that gives the end of the binary log.
    pub fn log_status(&self) -> &'static str {
        if self.is_at_least(Flavour::MySql, [8, 2, 0]) {
            "SHOW BINARY LOG STATUS"
        } else {
            "SHOW MASTER STATUS"
        }
    }

    /// A schema's or table's name, in a form that is equal when the server takes two names as the same.
    pub fn fold(&self, name: &str) -> String {
        if self.folds_names { name.to_lowercase() } else { name.to_owned() }
    }

    /// `select` under `limit`, or under the server's own if that is lower.
    pub fn limited(&self, select: String, limit: Option<Duration>) -> String {
        let Some(limit) = limit.filter(|&limit| self.time_limit.is_none_or(|own| limit < own)) else {
            return select;
        };
        // Zero would mean no limit.
        let millis = limit.as_millis().clamp(1, u32::MAX.into());
        match self.flavour {
            Flavour::MariaDb => {
                format!(
                    "SET STATEMENT max_statement_time = {}.{:03} FOR {select}",
                    millis / 1000,
                    millis % 1000
                )
            }
            Flavour::MySql => {
                select.replacen("SELECT", &format!("SELECT /*+ MAX_EXECUTION_TIME({millis}) */"), 1)
            }
        }
    }
}
