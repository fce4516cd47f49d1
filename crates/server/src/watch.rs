//! How a watch stands, for the alerts, the metrics, the API and the pages alike.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rowproof_formats::watch::{proven_as_of, verdict};
use rowproof_model::{Basis, DateTime, Mode, Result, Subject, TableStatus, Verdict, WatchStatus, worded};
use rowproof_store::{State, Store, StoredRun};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::control::{JobState, JobStatus};

/// A running watch stores its status every few seconds.
const MAX_SILENCE: SignedDuration = SignedDuration::from_mins(1);
/// How old a proof may be, beyond the time that full comparisons need.
pub const MAX_AGE: SignedDuration = SignedDuration::from_mins(5);
/// The slowest that full comparisons are expected to go, with the pauses between them.
const ROWS_A_SECOND: u64 = 10_000;
/// How many of a job's runs are searched for a watch that has ended.
const RUNS_SEARCHED: u32 = 50;

worded! {
    // utoipa does not see the names that the macro gives serde.
    #[derive(ToSchema)]
    #[schema(rename_all = "lowercase")]
    pub enum WatchState {
        /// Every table has a recent proof, and nothing is open.
        Identical = "identical",
        /// It is starting, or a table has no proof yet, or has unsettled keys.
        Unproven = "unproven",
        Different = "different",
        /// Its proof has stopped advancing.
        Stale = "stale",
        /// It has died or hangs, or cannot compare a table.
        Failed = "failed",
        Stopped = "stopped",
    }
}

impl WatchState {
    pub fn verdict(self) -> Verdict {
        match self {
            WatchState::Identical => Verdict::Identical,
            WatchState::Different => Verdict::Different,
            WatchState::Failed => Verdict::Failed,
            WatchState::Unproven | WatchState::Stale | WatchState::Stopped => Verdict::Inconclusive,
        }
    }
}

pub struct Watch {
    pub state: WatchState,
    /// Whether it is running, and has lately stored a status.
    pub is_up: bool,
    pub run: Option<StoredRun>,
    /// The last, which is only history unless `is_up`.
    pub status: Option<WatchStatus>,
}

/// The part of a stored request that limits a sweep's pace.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    strategy: Pace,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pace {
    max_rows_per_second: Option<u64>,
}

impl Watch {
    pub fn of_run(store: &Store, run: StoredRun) -> Result<Watch> {
        let (status, now) = (store.watch_status(&run)?, Timestamp::now());
        let age = |time| timestamp(time).map_or(SignedDuration::MAX, |time| now.duration_since(time));
        let is_heard = age(status.as_ref().map_or(run.start.started, |status| status.at)) <= MAX_SILENCE;
        let state = match (run.state, &status) {
            (State::Ended, _) if store.remarks(&run)?.errors.iter().all(is_stop) => WatchState::Stopped,
            (State::Ended | State::Interrupted, _) => WatchState::Failed,
            (State::Running, None) if age(run.start.started) > MAX_AGE => WatchState::Stale,
            (State::Running, None) => WatchState::Unproven,
            (State::Running, Some(_)) if !is_heard => WatchState::Failed,
            (State::Running, Some(status)) => {
                let rate = store.request::<Request>(&run)?.strategy.max_rows_per_second;
                judge(status, run.start.started, rate, &age)
            }
        };
        let is_up = run.state == State::Running && is_heard && status.is_some();
        Ok(Watch { state, is_up, run: Some(run), status })
    }

    /// The store alone cannot tell, since a watch may fail before it has stored anything.
    pub fn of_target(store: &Store, job: &JobStatus, target: &str) -> Result<Watch> {
        let is_own = |run: &StoredRun| {
            let header = &run.header;
            run.is_watch()
                && header.job.as_ref() == Some(&job.name)
                && header.target_name.as_deref() == Some(target)
        };
        let run = match store.running_watches()?.into_iter().find(is_own) {
            Some(run) => Some(run),
            None => store.runs(Some(&job.name), None, RUNS_SEARCHED)?.into_iter().find(is_own),
        };
        let none = Watch { state: WatchState::Unproven, is_up: false, run: None, status: None };
        let mut watch = run.map_or(Ok(none), |run| Watch::of_run(store, run))?;
        let is_running = watch.run.as_ref().is_some_and(|run| run.state == State::Running);
        if job.suspended && (!is_running || job.state == JobState::Suspended) {
            watch.state = WatchState::Stopped;
        } else if job.failed_targets.iter().any(|failed| failed == target) {
            watch.state = WatchState::Failed;
        } else if !is_running {
            watch.state = WatchState::Unproven;
        }
        Ok(watch)
    }

    pub fn mode(&self) -> Mode {
        self.run.as_ref().map_or(Mode::Rows, |run| run.start.mode)
    }

    pub fn open(&self) -> u64 {
        let tables = self.status.iter().flat_map(|status| &status.tables);
        tables.map(|table| table.open.total()).fold(0, u64::saturating_add)
    }

    /// The time of the oldest proof, if every table has one.
    pub fn proven_as_of(&self) -> Option<Timestamp> {
        timestamp(proven_as_of(self.status.as_ref()?)?)
    }

    pub fn tables(&self, store: &Store) -> Result<Vec<(Arc<Subject>, &TableStatus)>> {
        let (Some(run), Some(status)) = (&self.run, &self.status) else { return Ok(Vec::new()) };
        let stored = store.tables(run)?;
        let subjects: HashMap<_, _> = stored.iter().map(|it| (&it.subject.selector, &it.subject)).collect();
        let pairs = status.tables.iter().filter_map(|it| Some((Arc::clone(subjects.get(&it.selector)?), it)));
        Ok(pairs.collect())
    }
}

fn is_stop(error: &rowproof_model::Error) -> bool {
    error.kind() == rowproof_model::ErrorKind::Interrupted
}

pub fn timestamp(time: DateTime) -> Option<Timestamp> {
    format!("{time}Z").parse().ok()
}

/// For a watch that is up.
fn judge(
    status: &WatchStatus,
    started: DateTime,
    rate: Option<u64>,
    age: &dyn Fn(DateTime) -> SignedDuration,
) -> WatchState {
    let is_read_whole = |table: &&TableStatus| table.basis == Basis::Sweep || table.comparing.is_some();
    let rows = status.tables.iter().filter(is_read_whole).flat_map(|it| [it.rows.source, it.rows.target]);
    // A sweep's proof is as of its start, and stands until the next one ends. That takes two sweeps, and a margin.
    let rate = rate.map_or(ROWS_A_SECOND, |rate| (rate / 3).clamp(1, ROWS_A_SECOND));
    let seconds = rows.flatten().fold(0, u64::saturating_add) / rate;
    let for_sweep = MAX_AGE.saturating_add(SignedDuration::from_secs(seconds.try_into().unwrap_or(i64::MAX)));
    let is_stale = |table: &TableStatus| match &table.proven {
        Some(proven) => age(proven.at) > if is_read_whole(&table) { for_sweep } else { MAX_AGE },
        // How long a first comparison should take is not known.
        None => table.only_on.is_none() && status.waiting_for.is_some() && age(started) > MAX_AGE,
    };
    let has_not_begun = status.tables.is_empty() && age(started) > MAX_AGE;
    match verdict(status) {
        _ if status.tables.iter().any(|table| !table.errors.is_empty()) => WatchState::Failed,
        _ if has_not_begun || status.tables.iter().any(is_stale) => WatchState::Stale,
        Verdict::Identical => WatchState::Identical,
        Verdict::Different => WatchState::Different,
        Verdict::Inconclusive | Verdict::Failed => WatchState::Unproven,
    }
}

#[cfg(test)]
mod tests {
    use rowproof_model::{Date, Error, NANOS_PER_SECOND, Proven, Sides};

    use super::*;

    /// The state after that many minutes of a watch whose one table was proven at its start.
    fn after(minutes: i64, rate: Option<u64>, change: impl FnOnce(&mut WatchStatus)) -> WatchState {
        let start = Date { year: 2026, month: 3, day: 1 }.midnight();
        let now = start.plus(minutes * 60 * NANOS_PER_SECOND).unwrap();
        let table = TableStatus {
            basis: Basis::Logs,
            proven: Some(Proven { at: start, positions: Sides::default() }),
            rows: Sides::from_fn(|_| Some(3_000_000)),
            ..TableStatus::default()
        };
        let mut status =
            WatchStatus { at: now, logs: Sides::default(), waiting_for: None, tables: vec![table] };
        change(&mut status);
        judge(&status, start, rate, &|time| timestamp(now).unwrap().duration_since(timestamp(time).unwrap()))
    }

    #[test]
    fn a_proof_is_stale_once_it_is_older_than_its_basis_explains() {
        let swept = |status: &mut WatchStatus| status.tables[0].basis = Basis::Sweep;
        assert_eq!(after(5, None, |_| {}), WatchState::Identical);
        assert_eq!(after(6, None, |_| {}), WatchState::Stale);
        assert_eq!(after(6, None, |status| status.tables[0].open.extra = 1), WatchState::Stale);
        assert_eq!(after(15, None, swept), WatchState::Identical);
        assert_eq!(after(16, None, swept), WatchState::Stale);
        assert_eq!(after(300, Some(1000), swept), WatchState::Identical);
        assert_eq!(after(310, Some(1000), swept), WatchState::Stale);
    }

    #[test]
    fn a_watch_with_a_table_in_doubt_is_never_identical() {
        assert_eq!(after(600, None, |status| status.tables[0].proven = None), WatchState::Unproven);
        assert_eq!(after(0, None, |status| status.tables[0].unsettled = 1), WatchState::Unproven);
        assert_eq!(after(0, None, |status| status.tables.clear()), WatchState::Unproven);
        assert_eq!(
            after(0, None, |status| status.tables[0].errors.push(Error::new("no"))),
            WatchState::Failed
        );
        let held_up = |status: &mut WatchStatus| {
            (status.tables[0].proven, status.waiting_for) = (None, Some("a transaction".to_owned()));
        };
        assert_eq!(
            [after(1, None, held_up), after(6, None, held_up)],
            [WatchState::Unproven, WatchState::Stale]
        );
    }
}
