//! Finding writes that bypassed the log. InnoDB notes the second of each table's last commit, so one that no logged
//! change accounts for was not logged.
//!
//! The log's own times are of no use for this: on a replica they are the source's. What counts is when a logged change
//! was seen to be visible, since it was committed before then.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant, SystemTime};

use rowproof_model::{Result, TableName};

use super::definition::Definitions;
use crate::catalog::NAMES_IN_A_QUERY;
use crate::charset::quoted;
use crate::connection::MySqlConnection;
use crate::query::ask_each;
use crate::session::Flavour;

/// For the server's clock being read in different ways.
const SLACK: Duration = Duration::from_millis(250);
/// How long after a delete the server may still correct its estimate of a table's rows.
const ESTIMATE_SETTLES: Duration = Duration::from_secs(60);

/// What `information_schema.tables` says of one table.
pub struct Sample {
    pub created: String,
    /// Empty if there has been no commit since the server loaded the table.
    updated: String,
    /// How long before the sample that second began.
    age: Option<Duration>,
    is_empty: bool,
}

pub struct Samples {
    pub tables: BTreeMap<TableName, Sample>,
    /// Just before they were asked for.
    taken: Instant,
}

impl Samples {
    pub fn read(session: &mut MySqlConnection, definitions: &Definitions) -> Result<Samples> {
        let mut by_schema: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for name in definitions.all.keys().filter(|name| definitions.of(name).is_some()) {
            by_schema.entry(&name.schema).or_default().push(quoted(&name.name));
        }
        let mut queries = Vec::new();
        // Otherwise it answers from a cache that may be a day old.
        if session.facts.is_at_least(Flavour::MySql, [8, 0, 3]) {
            queries.push("SET information_schema_stats_expiry = 0".to_owned());
        }
        for (schema, names) in &by_schema {
            queries.extend(names.chunks(NAMES_IN_A_QUERY).map(|names| {
                format!(
                    "SELECT table_schema, table_name, create_time, update_time, table_rows, \
                     TIMESTAMPDIFF(MICROSECOND, update_time, SYSDATE(6)) FROM information_schema.tables \
                     WHERE table_schema = {} AND table_name IN ({})",
                    quoted(schema),
                    names.join(", ")
                )
            }));
        }
        let mut samples = Samples { tables: BTreeMap::new(), taken: Instant::now() };
        for answer in ask_each(&mut session.wire, &queries)? {
            for record in answer? {
                let sample = Sample {
                    created: record.text(2).to_owned(),
                    updated: record.text(3).to_owned(),
                    age: record.number(5).map(Duration::from_micros),
                    is_empty: record.text(4) == "0",
                };
                samples.tables.insert(definitions.fold(&record.name_at(0)), sample);
            }
        }
        Ok(samples)
    }
}

/// A table that was written after `since`. If the write was logged, that was at or before `end`.
struct Suspect {
    name: TableName,
    since: Instant,
    end: u128,
}

#[derive(Default)]
pub struct Bypasses {
    /// When the place from which this reader goes on was seen. It stands in for an earlier sample.
    resumed: Option<SystemTime>,
    last: Option<Samples>,
    /// The order of each table's last logged change, until that is visible.
    unseen: BTreeMap<TableName, u128>,
    /// When it was found to be.
    seen: BTreeMap<TableName, Instant>,
    suspects: Vec<Suspect>,
}

impl Bypasses {
    pub fn after(resumed: Option<SystemTime>) -> Bypasses {
        Bypasses { resumed, ..Bypasses::default() }
    }

    pub fn logged(&mut self, name: TableName, order: u128) {
        self.unseen.insert(name, order);
    }

    pub fn visible(&mut self, order: u128) {
        let (seen, unseen): (BTreeMap<_, _>, _) =
            std::mem::take(&mut self.unseen).into_iter().partition(|&(_, last)| last <= order);
        self.seen.extend(seen.into_keys().map(|name| (name, Instant::now())));
        self.unseen = unseen;
    }

    /// `end` is the log's, after the samples were taken.
    pub fn compare(&mut self, samples: Samples, end: u128) {
        for (name, now) in &samples.tables {
            let since = self.written_since(name, now, samples.taken);
            self.suspects.extend(since.map(|since| Suspect { name: name.clone(), since, end }));
        }
        self.last = Some(samples);
        let mut suspects = std::mem::take(&mut self.suspects);
        suspects.retain(|suspect| !self.is_explained(suspect));
        self.suspects = suspects;
    }

    /// If the table was written since it was last looked at: the earliest that a logged change could account for that.
    fn written_since(&self, name: &TableName, now: &Sample, taken: Instant) -> Option<Instant> {
        let second = now.age.and_then(|age| taken.checked_sub(age + SLACK));
        let Some(last) = &self.last else {
            let absence = self.resumed?.elapsed().ok()?;
            return second.filter(|second| second.elapsed() < absence);
        };
        let before = last.tables.get(name)?;
        let is_emptied = now.is_empty && !before.is_empty;
        // The server forgets the time when it unloads a table. A TRUNCATE makes MySQL forget it, and MariaDB keep it.
        if now.updated != before.updated && (is_emptied || !now.updated.is_empty()) {
            return second.max(Some(last.taken));
        }
        taken.checked_sub(ESTIMATE_SETTLES).filter(|_| is_emptied)
    }

    fn is_explained(&self, Suspect { name, since, .. }: &Suspect) -> bool {
        self.unseen.contains_key(name) || self.seen.get(name).is_some_and(|seen| seen >= since)
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// The tables with a write that the log does not hold. It is known up to `known`, though what is yet to be passed
    /// on of that may account for those that are `awaited`.
    pub fn found(&mut self, known: u128, is_awaited: impl Fn(&TableName) -> bool) -> BTreeSet<TableName> {
        let is_found = |suspect: &Suspect| suspect.end <= known && !is_awaited(&suspect.name);
        let (found, later): (Vec<_>, _) = std::mem::take(&mut self.suspects).into_iter().partition(is_found);
        self.suspects = later;
        found.into_iter().map(|suspect| suspect.name).collect()
    }
}
