//! Carries out what `watchers` decides: it runs the watches' processes, and looks in the store for news of them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use rowproof_model::{Error, Result};
use rowproof_store::Store;

use super::definition::{Definition, FileHash};
use super::logs::Logs;
use super::queue::JobQueue;
use super::watch_alert::Sighting;
use super::worker::{Process, Workers};
use crate::control::JobStatus;
use crate::watch::{MAX_AGE, Watch, WatchState};

pub(super) struct WatchService<'a> {
    pub home: &'a Path,
    pub workers: &'a dyn Workers,
    pub queue: &'a Mutex<JobQueue>,
    pub logs: &'a Arc<Logs>,
    pub running: Vec<RunningWatch>,
}

pub(super) struct RunningWatch {
    job: Definition,
    target: String,
    pub process: Process,
}

/// What starts each of a watch's lines in its job's log.
fn lead(job: &Definition, target: &str) -> String {
    if job.targets.len() > 1 { format!("{target}: ") } else { String::new() }
}

impl WatchService<'_> {
    pub fn start_due(&mut self, now: Timestamp) {
        let due = self.queue.lock().start_watches(now);
        for (job, target) in due {
            // A target's name need not suit a file.
            let file = format!("serve/watches/{}-{:x}.lock", job.name, FileHash::of(target.as_bytes()).0);
            let (lock, lead) = (self.home.join(file), lead(&job, &target));
            self.logs.event(Some(&job.name), &format!("{lead}started"));
            let (logs, name) = (Arc::clone(self.logs), job.name.clone());
            let on_line = move |line: &str| logs.line(Some(&name), &format!("{lead}{line}"));
            match Process::start(
                self.workers.watch(&job, &target, &lock),
                lock.with_extension("errors"),
                on_line,
            ) {
                Ok(process) => self.running.push(RunningWatch { job, target, process }),
                Err(error) => {
                    self.finish(&job, &target, Err(Error::new(format!("cannot start its process: {error}"))));
                }
            }
        }
    }

    /// Stops the watches that are to stop, and records those that have ended.
    pub fn poll(&mut self) {
        for mut watch in std::mem::take(&mut self.running) {
            let is_stopping = |queue: &JobQueue| {
                Some(queue.jobs.get(&watch.job.name)?.watchers.get(&watch.target)?.is_stopping)
            };
            if is_stopping(&self.queue.lock()) != Some(false) {
                watch.process.stop();
            }
            match watch.process.poll() {
                Some(exit) => self.finish(&watch.job, &watch.target, exit),
                None => self.running.push(watch),
            }
        }
    }

    fn finish(&self, job: &Definition, target: &str, exit: Result<()>) {
        let mut queue = self.queue.lock();
        let settings = queue.settings;
        if let Some(entry) = queue.jobs.get_mut(&job.name) {
            let message = entry.finish_watch(target, exit, &settings, Timestamp::now());
            self.logs.event(Some(&job.name), &(lead(job, target) + &message));
        }
    }

    /// Queues the alerts that are due. The queue is not locked while the store is read.
    pub fn look(&self, now: Timestamp) -> Result<()> {
        let is_watched =
            |job: &&super::job::Job| job.definition.is_watch && (job.has_valid_file || job.is_broken);
        let jobs =
            Vec::from_iter(self.queue.lock().jobs.values().filter(is_watched).map(|job| job.status(now)));
        if jobs.is_empty() {
            return Ok(());
        }
        let (store, mut outcome) = (Store::open(self.home), Ok(()));
        for job in &jobs {
            let mut seen = BTreeMap::new();
            for target in &job.targets {
                let sighting =
                    store.as_ref().map_err(Error::clone).and_then(|it| self.sight(it, job, target, now));
                // Without the store, nobody can tell what the watch finds.
                let blind = Sighting { state: WatchState::Failed, run: None, open: 0, proven_as_of: None };
                seen.insert(target.clone(), sighting.map_err(|error| outcome = Err(error)).unwrap_or(blind));
            }
            if let Some(entry) = self.queue.lock().jobs.get_mut(&job.name) {
                entry.queue_watch_alert(&seen, now);
            }
        }
        outcome
    }

    fn sight(&self, store: &Store, job: &JobStatus, target: &str, now: Timestamp) -> Result<Sighting> {
        let watch = Watch::of_target(store, job, target)?;
        let (mut queue, mut state) = (self.queue.lock(), watch.state);
        if let Some(watcher) = queue.jobs.get_mut(&job.name).and_then(|job| job.watchers.get_mut(target))
            && let Some(since) = watcher.running
        {
            let is_own = watch.run.as_ref().and_then(|run| run.started()).is_some_and(|at| at >= since);
            watcher.problem.take_if(|_| watch.is_up && is_own);
            state = match (state, now.duration_since(since) > MAX_AGE) {
                // One that goes on from saved state has an old proof, until it has caught up.
                (WatchState::Stale, false) => WatchState::Unproven,
                (WatchState::Unproven, true) if !is_own => WatchState::Stale,
                _ => state,
            };
        }
        let run = watch.run.as_ref().map(|run| run.start.id.clone());
        Ok(Sighting { state, run, open: watch.open(), proven_as_of: watch.proven_as_of() })
    }
}
