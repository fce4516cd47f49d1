//! When each of a job's watches starts and stops. There is one for each target, and none takes a job's slot.

use jiff::{SignedDuration, Timestamp};
use rowproof_model::{Error, Result};

use super::definition::{Definition, FileHash};
use super::job::Job;
use super::queue::JobQueue;
use super::settings::Settings;
use crate::control::{JobCommand, JobState, JobStatus};

/// A file can be gone briefly while an editor saves it, and a restart may cost a full comparison.
const GONE_AFTER: SignedDuration = SignedDuration::from_secs(3);
/// A watch that has run for this long has put its failures behind it.
const SOUND_AFTER: SignedDuration = SignedDuration::from_mins(10);

#[derive(Default)]
pub(super) struct Watcher {
    /// The version of the job's file that the rest belongs to.
    file_hash: FileHash,
    /// When its worker was started.
    pub running: Option<Timestamp>,
    pub is_stopping: bool,
    gone_since: Option<Timestamp>,
    failures: u32,
    retry: Option<Timestamp>,
    /// Why its last worker failed, until a later one is up.
    pub problem: Option<String>,
}

impl JobQueue {
    /// Marks the watches that are to stop, and returns whether any is due to start.
    pub fn tend_watches(&mut self, now: Timestamp) -> bool {
        self.jobs.values_mut().for_each(|job| job.tend_watchers(now));
        // A job that was renamed must not meet its former self.
        let is_leaving = |watcher: &Watcher| watcher.running.is_some() && watcher.gone_since.is_some();
        !self.jobs.values().flat_map(|job| job.watchers.values()).any(is_leaving)
            && self.jobs.values().any(|job| job.watchers.values().any(|watcher| job.is_due(watcher, now)))
    }

    /// Gives each watch that starts, with its target.
    pub fn start_watches(&mut self, now: Timestamp) -> Vec<(Definition, String)> {
        let mut started = Vec::new();
        if !self.tend_watches(now) {
            return started;
        }
        for job in self.jobs.values_mut() {
            let due = job.watchers.iter().filter(|(_, watcher)| job.is_due(watcher, now));
            for target in Vec::from_iter(due.map(|(target, _)| target.clone())) {
                let watcher = job.watchers.entry(target.clone()).or_default();
                (watcher.running, watcher.retry) = (Some(now), None);
                started.push((job.definition.clone(), target));
            }
        }
        started
    }
}

impl Job {
    fn tend_watchers(&mut self, now: Timestamp) {
        let Job { definition, watchers, state, .. } = self;
        let (file_hash, is_gone) = (definition.file_hash, !self.has_valid_file && !self.is_broken);
        for watcher in watchers.values_mut() {
            watcher.gone_since = is_gone.then(|| watcher.gone_since.unwrap_or(now).min(now));
            let has_left = watcher.gone_since.is_some_and(|since| now.duration_since(since) >= GONE_AFTER);
            let is_unwanted = has_left || state.suspended || watcher.file_hash != file_hash;
            watcher.is_stopping |= watcher.running.is_some() && is_unwanted;
            if watcher.running.is_some_and(|since| now.duration_since(since) >= SOUND_AFTER) {
                watcher.failures = 0;
            }
        }
        // An edit may be the mend, so it ends the back-off.
        watchers.retain(|_, it| it.running.is_some() || (it.file_hash == file_hash && !state.suspended));
        for target in definition.targets.iter().filter(|_| definition.is_watch && !state.suspended) {
            if !watchers.contains_key(target) {
                watchers.insert(target.clone(), Watcher { file_hash, ..Watcher::default() });
            }
        }
    }

    fn is_due(&self, watcher: &Watcher, now: Timestamp) -> bool {
        // A target that was renamed must not meet its former self either.
        self.has_valid_file
            && self.definition.is_settled
            && watcher.running.is_none()
            && watcher.retry.is_none_or(|retry| retry <= now)
            && !self.watchers.values().any(|other| other.is_stopping)
    }

    pub fn is_watching(&self) -> bool {
        self.watchers.values().any(|watcher| watcher.running.is_some())
    }

    /// Brings forward a retry that lies too far ahead because the clock was put back.
    pub(super) fn limit_watch_retries(&mut self, latest: Timestamp) {
        self.watchers.values_mut().for_each(|watcher| watcher.retry = watcher.retry.min(Some(latest)));
    }

    /// Records the end of a watch's worker, and returns a message for the log.
    pub fn finish_watch(
        &mut self,
        target: &str,
        exit: Result<()>,
        settings: &Settings,
        now: Timestamp,
    ) -> String {
        let Some(watcher) = self.watchers.get_mut(target) else { return "stopped".to_owned() };
        watcher.running = None;
        if std::mem::take(&mut watcher.is_stopping) {
            return "stopped".to_owned();
        }
        let problem =
            exit.map_or_else(|error| error.to_string(), |()| "another program stopped the watch".into());
        watcher.failures = watcher.failures.saturating_add(1);
        let retry = settings.retry_time(watcher.failures, now);
        let message = format!("failed: {problem}; to be started again by {retry:.0}");
        (watcher.retry, watcher.problem) = (Some(retry), Some(problem));
        message
    }

    pub(super) fn command_watch(&mut self, command: JobCommand) -> Result<()> {
        let refuse = |why: &str, help: &str| Err(Error::new(format!("the job {why}")).with_help(help));
        match command {
            JobCommand::Suspend | JobCommand::Unsuspend => {
                self.state.suspended = command == JobCommand::Suspend
            }
            JobCommand::Cancel => return refuse("is a watch, which has no end", "suspend it to stop it"),
            JobCommand::Run if self.state.suspended => return refuse("is suspended", "unsuspend it first"),
            JobCommand::Run if self.watchers.values().all(|watcher| watcher.retry.is_none()) => {
                return refuse("is a watch, and is running", "ask it for a proof with `rowproof prove`");
            }
            JobCommand::Run => self.watchers.values_mut().for_each(|watcher| watcher.retry = None),
        }
        Ok(())
    }

    /// `status` is the job's as if it had rounds.
    pub(super) fn watch_status(&self, status: JobStatus) -> JobStatus {
        let watchers = || self.watchers.values();
        let next_run = watchers().filter_map(|watcher| watcher.retry).min();
        let failed = || self.watchers.iter().filter_map(|(target, it)| Some((target, it.problem.as_ref()?)));
        let problem = |(target, problem): (&String, &String)| match self.definition.targets.len() {
            1 => problem.clone(),
            _ => format!("{target}: {problem}"),
        };
        JobStatus {
            state: match () {
                () if self.is_watching() => JobState::Running,
                () if self.state.suspended => JobState::Suspended,
                () if next_run.is_some() => JobState::Retrying,
                () => JobState::Queued,
            },
            next_run,
            failures: watchers().map(|watcher| watcher.failures).max().unwrap_or(0),
            problem: failed().map(problem).reduce(|all, one| format!("{all}\n{one}")),
            failed_targets: failed().map(|(target, _)| target.clone()).collect(),
            ..status
        }
    }
}
