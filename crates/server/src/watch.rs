//! How a watch stands, for the alerts, the metrics, the API and the pages alike.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rowproof_formats::watch::{proven_as_of, verdict};
use rowproof_model::{DateTime, Mode, Result, Subject, TableStatus, Verdict, WatchStatus, worded};
use rowproof_store::{State, Store, StoredRun};
use utoipa::ToSchema;

use crate::control::{JobState, JobStatus};

/// A running watch stores its status every few seconds.
const MAX_SILENCE: SignedDuration = SignedDuration::from_mins(1);
/// How long a watch may take to begin.
pub const MAX_AGE: SignedDuration = SignedDuration::from_mins(5);
/// How many of a job's runs are searched for a watch that has ended.
const RUNS_SEARCHED: u32 = 50;

worded! {
    // utoipa does not see the names that the macro gives serde.
    #[derive(ToSchema)]
    #[schema(rename_all = "lowercase")]
    pub enum WatchState {
        /// Every table has a recent proof, and nothing is open.
        Identical = "identical",
        /// It is starting, or a table has no proof yet, has lost it, or has unsettled keys.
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
            (State::Running, Some(status)) => judge(status, age(run.start.started)),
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

/// For a watch that is up, and has run for that long.
fn judge(status: &WatchStatus, age: SignedDuration) -> WatchState {
    let has_not_begun = status.tables.is_empty() && age > MAX_AGE;
    match verdict(status) {
        Verdict::Failed => WatchState::Failed,
        _ if has_not_begun || status.tables.iter().any(|table| table.is_stale) => WatchState::Stale,
        Verdict::Identical => WatchState::Identical,
        Verdict::Different => WatchState::Different,
        Verdict::Inconclusive => WatchState::Unproven,
    }
}

#[cfg(test)]
mod tests {
    use rowproof_model::{Date, Error, Proven, Sides};

    use super::*;

    /// The state of an hour-old watch whose one table is proven.
    fn with(change: impl FnOnce(&mut Vec<TableStatus>)) -> WatchState {
        let at = Date { year: 2026, month: 3, day: 1 }.midnight();
        let proven = Some(Proven { at, positions: Sides::default() });
        let mut tables = vec![TableStatus { proven, ..TableStatus::default() }];
        change(&mut tables);
        judge(&WatchStatus { at, logs: Sides::default(), waiting_for: None, tables }, MAX_AGE * 12)
    }

    #[test]
    fn a_watch_with_a_table_in_doubt_is_never_identical() {
        assert_eq!(with(|tables| tables[0].backlog = 9), WatchState::Identical);
        assert_eq!(with(|tables| tables[0].proven = None), WatchState::Unproven);
        assert_eq!(with(|tables| tables[0].has_gap = true), WatchState::Unproven);
        assert_eq!(with(|tables| tables[0].unsettled = 1), WatchState::Unproven);
        assert_eq!(with(|tables| (tables[0].is_stale, tables[0].open.extra) = (true, 1)), WatchState::Stale);
        assert_eq!(with(Vec::clear), WatchState::Stale);
        assert_eq!(with(|tables| tables[0].errors.push(Error::new("no"))), WatchState::Failed);
    }
}
