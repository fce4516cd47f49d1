//! Trends: each table's counts over its last runs, with the repairs between them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rowproof_model::{Diagnosis, Result, Sides, Subject, TableResult, Trend, TrendRepair, Verdict};

use crate::diagnosis::{Point, Reading};
use crate::{State, Store, StoredRun, StoredTable};

/// A trend goes back this many counts.
const MAX_COUNTS: usize = 10;

/// The runs that can bear on the trends of the runs in the JSON array `?1`: the last 20 of each job and each choice of
/// tables, between the same databases. So a job that runs often does not crowd out one that runs seldom.
const RELATED: &str = "WHERE number IN (SELECT number FROM (
      SELECT number, row_number() OVER (
        PARTITION BY series, start ->> 'addresses', job, request ->> 'tables' ORDER BY number DESC) AS age
      FROM runs
      WHERE series IN (SELECT series FROM runs WHERE id IN (SELECT value FROM json_each(?1)) AND series <> '')
        OR start ->> 'addresses' IN (SELECT start ->> 'addresses' FROM runs WHERE id IN (SELECT value FROM json_each(?1)))
    ) WHERE age <= 20) ORDER BY number DESC";

/// A series, and a table's two names.
type Key<'a> = (&'a str, String, Option<String>);
/// The source's and the target's addresses, and then their names for a table.
type Pair<'a> = (&'a str, &'a str, Option<String>, Option<String>);

/// One table's runs in one series.
struct Counts<'a> {
    /// Newest first, and never none.
    points: Vec<Point<'a>>,
    /// Whether a later run found the table different, and has no count for it.
    has_differed_since: bool,
    has_failed_since: bool,
}

/// A repair, a refresh or an undo that has written, or may have.
struct Write {
    run: StoredRun,
    ended: Option<Timestamp>,
    /// By the target's names.
    tables: BTreeSet<Option<String>>,
}

impl Store {
    /// The trend of each table that one of `runs` compared. They only choose the tables: a trend is read from the whole
    /// store, so it is the same wherever it is shown, and has the repairs of any job and of the command line.
    pub fn trends(&self, runs: &[StoredRun]) -> Result<Vec<Trend>> {
        let mut wanted = BTreeSet::new();
        for run in runs.iter().filter(|run| !run.header.series.is_empty()) {
            wanted.extend(self.tables(run)?.iter().map(|table| key(run, &table.subject)));
        }
        let ids = serde_json::Value::from_iter(runs.iter().map(|run| run.start.id.as_str()));
        self.trends_where(&self.select(RELATED, [ids.to_string()])?, |key| wanted.contains(key))
    }

    /// The trends that these comparisons alone give. They come newest first.
    pub fn trends_among(&self, runs: &[StoredRun]) -> Result<Vec<Trend>> {
        self.trends_where(runs, |_| true)
    }

    /// Counts a job's overlaps when its run ends, so that no page has to wait for them.
    pub(crate) fn prepare_trends(&self, id: &str) -> Result<()> {
        let run = self.find(Some(id))?;
        if run.header.job.is_some() { self.trends(&[run]).map(drop) } else { Ok(()) }
    }

    fn trends_where(&self, runs: &[StoredRun], is_wanted: impl Fn(&Key<'_>) -> bool) -> Result<Vec<Trend>> {
        let all = self.counts(runs, is_wanted)?;
        let writes = self.writes_among(&all)?;
        all.iter().map(|counts| self.trend(counts, &writes)).collect()
    }

    /// The tables that were counted last come first.
    fn counts<'a>(
        &self,
        runs: &'a [StoredRun],
        is_wanted: impl Fn(&Key<'_>) -> bool,
    ) -> Result<Vec<Counts<'a>>> {
        let (mut all, mut places) = (Vec::<Counts<'a>>::new(), BTreeMap::<Key<'a>, usize>::new());
        let (mut uncounted, mut failed) = (BTreeSet::new(), BTreeSet::new());
        // A watch has no one count, and what is open in it may be older than the runs after its start.
        for run in runs.iter().filter(|run| !run.is_watch() && run.header.action.is_none()) {
            for table in self.tables(run)? {
                let key = key(run, &table.subject);
                if places.get(&key).is_some_and(|&at| all[at].points.len() >= MAX_COUNTS) {
                    continue;
                }
                let (result, names) = (self.compared(&table)?, &table.subject.names);
                if !is_counted(run, &table, &result) {
                    uncounted.extend((result.verdict == Verdict::Different).then(|| pair(run, names)));
                } else if !run.header.series.is_empty() && is_wanted(&key) {
                    let at = *places.entry(key).or_insert(all.len());
                    all.extend((at == all.len()).then(|| Counts {
                        points: Vec::new(),
                        has_differed_since: is_among(&uncounted, run, names),
                        has_failed_since: failed.contains(&run.header.series),
                    }));
                    all[at].points.push((run, table));
                }
            }
            if run.state != State::Running && run.verdict == Verdict::Failed {
                failed.insert(&run.header.series);
            }
        }
        Ok(all)
    }

    /// Oldest first.
    fn writes_among(&self, all: &[Counts<'_>]) -> Result<Vec<Write>> {
        let oldest: BTreeMap<_, _> =
            all.iter().filter_map(|counts| counts.points.last()).map(|(run, _)| (run.number, *run)).collect();
        let mut writes = Vec::new();
        for run in self.select("WHERE header ->> 'action' = 'apply' ORDER BY number", [])? {
            if !oldest.values().any(|compared| has_same_target(&run, compared)) {
                continue;
            }
            let ended = match run.state {
                State::Running => Some(Timestamp::MAX),
                _ => {
                    run.started().zip(self.time_taken(&run)?).and_then(|(at, took)| at.checked_add(took).ok())
                }
            };
            let mut write = Write { run, ended, tables: BTreeSet::new() };
            if !oldest.values().any(|compared| write.follows(compared)) {
                continue;
            }
            for table in self.tables(&write.run)? {
                // One that was killed has left no counts.
                if self.repaired(&table)?.is_none_or(|it| it.done.total() > 0 || it.reloaded.is_some()) {
                    write.tables.insert(table.subject.names.target.clone());
                }
            }
            writes.push(write);
        }
        Ok(writes)
    }

    fn trend(&self, counts: &Counts<'_>, writes: &[Write]) -> Result<Trend> {
        let (last, table) = &counts.points[0];
        let (mut since, mut repairs) = (counts.points.as_slice(), Vec::new());
        let is_own = |write: &&Write| {
            write.tables.contains(&table.subject.names.target) && has_same_target(&write.run, last)
        };
        for write in writes.iter().filter(is_own) {
            let (later, earlier) =
                since.split_at(since.iter().take_while(|(run, _)| !write.follows(run)).count());
            // Of several writes with no count between them, the last is shown.
            let before = if earlier.is_empty() {
                repairs.pop().map(|it: TrendRepair| it.before)
            } else {
                Some(listed(earlier))
            };
            let (run, command) = (write.run.start.id.clone(), write.run.header.command);
            repairs.extend(before.map(|before| TrendRepair { run, command, before }));
            since = later;
        }
        let mut reading = self.diagnose(since)?;
        if counts.has_differed_since && since.first().is_some_and(|(_, table)| table.reported == 0) {
            reading = Reading::undecided("a later run found it different, and has no count");
        } else if let (Diagnosis::Clean, Some(repair)) = (reading.diagnosis, repairs.last()) {
            reading.reason = format!("no run found a difference after the {}", repair.command);
        }
        Ok(Trend {
            subject: table.subject.clone(),
            addresses: last.start.addresses.clone(),
            last_run: last.start.id.clone(),
            repairs,
            counts: listed(since),
            is_outdated: counts.has_differed_since || counts.has_failed_since,
            stuck: reading.stuck,
            reading: reading.diagnosis,
            reason: reading.reason,
        })
    }
}

impl Write {
    /// Whether it may have written after `compared` began. Long repairs begin before comparisons that they outlast.
    fn follows(&self, compared: &StoredRun) -> bool {
        self.run.number > compared.number || self.ended > compared.started()
    }
}

/// A repair may log in as another user, start from another folder or use another name for the engine. So either form of
/// the address may match, without its scheme. Behind an agent, only the address that reports show names the host.
fn has_same_target(one: &StoredRun, other: &StoredRun) -> bool {
    fn forms(run: &StoredRun) -> [&str; 2] {
        let shown = &run.start.addresses.target;
        [shown, if run.header.vias.target.is_none() { &run.header.addresses.target } else { shown }]
            .map(|address| address.split_once("://").map_or(address.as_str(), |(_, place)| place))
    }
    forms(one).iter().any(|form| forms(other).contains(form))
}

fn listed(points: &[Point<'_>]) -> Vec<(String, u64)> {
    points.iter().rev().map(|(run, table)| (run.start.id.clone(), table.reported)).collect()
}

fn key<'a>(run: &'a StoredRun, subject: &Subject) -> Key<'a> {
    (&run.header.series, subject.name().to_owned(), subject.names.target.clone())
}

fn is_counted(run: &StoredRun, table: &StoredTable, result: &TableResult) -> bool {
    run.has_covered(result) && (result.verdict == Verdict::Identical || table.reported > 0)
}

fn pair<'a>(run: &'a StoredRun, names: &Sides<Option<String>>) -> Pair<'a> {
    let Sides { source, target } = &run.start.addresses;
    (source, target, names.source.clone(), names.target.clone())
}

/// Whether `pairs` has these tables, or has one of them alone because the other side has lost it.
fn is_among<'a>(pairs: &BTreeSet<Pair<'a>>, run: &'a StoredRun, names: &Sides<Option<String>>) -> bool {
    let alone = [Sides { source: None, ..names.clone() }, Sides { target: None, ..names.clone() }];
    alone.iter().chain([names]).any(|names| pairs.contains(&pair(run, names)))
}
