//! The scheduler's main loop, which turns the queue's decisions into processes, alerts and files.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use rowproof_model::{Error, Result};
use rowproof_store::{StoredRun, private};

use super::alert_sender::AlertSender;
use super::definition::Definition;
use super::folder::Folder;
use super::job::SavedState;
use super::logs::Logs;
use super::other_runs;
use super::queue::JobQueue;
use super::round::Round;
use super::settings::Settings;
use super::stuck::Pulse;
use super::watch_service::WatchService;
use super::worker::{Process, Workers};
use crate::control::{Control, Download, JobCommand, JobStatus};
use crate::files;

const TICK: Duration = Duration::from_millis(50);
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const OTHER_RUNS_INTERVAL: Duration = Duration::from_secs(3);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(3600);
const GAVE_WAY: &str = "the run was stuck, and so were many others, so it was stopped to make room";

pub struct Scheduler {
    home: PathBuf,
    workers: Box<dyn Workers>,
    queue: Mutex<JobQueue>,
    folder: Mutex<Folder>,
    /// What the state file holds.
    saved_states: Mutex<BTreeMap<String, SavedState>>,
    logs: Arc<Logs>,
    is_stopping: AtomicBool,
    _lock: File,
}

struct RunningWorker {
    job: Definition,
    began: Timestamp,
    process: Process,
}

fn state_path(home: &Path) -> PathBuf {
    home.join("serve/state.json")
}

fn lock_home(home: &Path) -> Result<File> {
    let path = home.join("serve/lock");
    let file = private::open_or_create(&path).map_err(|error| files::unwritable(&path, &error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(files::unwritable(&path, &error)),
        Err(TryLockError::WouldBlock) => {
            Err(Error::new(format!("another `rowproof serve` is using {}", home.display()))
                .with_help("stop it, or give this one a ROWPROOF_HOME of its own"))
        }
    }
}

impl Scheduler {
    /// Reads the jobs in `folder`, and starts none yet.
    pub fn new(
        folder: PathBuf,
        home: PathBuf,
        settings: Settings,
        workers: Box<dyn Workers>,
    ) -> Result<Self> {
        let _lock = lock_home(&home)?;
        let states: BTreeMap<_, _> = files::load(&state_path(&home))?.unwrap_or_default();
        let secret = private::random_secret().map_err(|error| Error::new(error.to_string()))?;
        let scheduler = Scheduler {
            queue: Mutex::new(JobQueue::new(settings, states.clone(), &secret)),
            folder: Mutex::new(Folder::new(folder)),
            saved_states: Mutex::new(states),
            logs: Arc::new(Logs::new(home.join("serve/logs"))),
            is_stopping: AtomicBool::new(false),
            home,
            workers,
            _lock,
        };
        scheduler.read_folder(None).and_then(|()| scheduler.save()).map(|()| scheduler)
    }

    /// Makes `run` return, once the workers have ended. Their rounds stay open for the next server.
    pub fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub fn run(&self) {
        let (mut running, mut alerts) = (Vec::new(), AlertSender::default());
        let (mut reloaded, mut reload_error, mut save_error) = (Instant::now(), None, None);
        let Scheduler { home, workers, queue, logs, .. } = self;
        let mut watches = WatchService { home, workers: &**workers, queue, logs, running: Vec::new() };
        let (mut looked, mut look_error) = (Instant::now(), None);
        let (mut noted, mut note_error) = (Instant::now(), None);
        while !self.is_stopping.load(Ordering::Relaxed) {
            running.retain_mut(|worker| self.poll_worker(worker));
            watches.poll();
            let now = Timestamp::now();
            // The folder is read just before a job starts, so that it starts with the latest edit.
            let due = self.queue.lock().next_to_start(now).map(|job| job.path.clone());
            let is_watch_due = self.queue.lock().tend_watches(now);
            if due.is_some() || is_watch_due || reloaded.elapsed() >= RELOAD_INTERVAL {
                reloaded = Instant::now();
                self.log_new_error(self.read_folder(due.as_deref()), &mut reload_error);
            }
            let events = self.queue.lock().tick(now);
            events.iter().for_each(|(job, message)| self.logs.event(Some(job), message));
            if is_watch_due {
                watches.start_due(now);
            }
            if looked.elapsed() >= LOOK_INTERVAL {
                looked = Instant::now();
                self.log_new_error(watches.look(now), &mut look_error);
            }
            if noted.elapsed() >= OTHER_RUNS_INTERVAL {
                self.log_new_error(other_runs::look(home, queue, now), &mut note_error);
                noted = Instant::now();
            }
            alerts.poll(&mut self.queue.lock(), &self.logs);
            let starting = due.and_then(|_| self.queue.lock().start_one(now));
            // The state is saved before the worker starts, so that after a crash its round is resumed.
            self.log_new_error(self.save(), &mut save_error);
            running.extend(starting.and_then(|(job, began)| self.start(job, began)));
            std::thread::sleep(TICK);
        }
        self.logs.event(None, "stopping");
        let of_watches = watches.running.into_iter().map(|watch| watch.process);
        let mut processes =
            Vec::from_iter(running.into_iter().map(|worker| worker.process).chain(of_watches));
        processes.iter_mut().for_each(Process::stop);
        while !processes.is_empty() {
            processes.retain_mut(|process| process.poll().is_none());
            std::thread::sleep(TICK);
        }
    }

    /// Logs an error unless it is the same as the last one.
    fn log_new_error(&self, outcome: Result<()>, last: &mut Option<Error>) {
        if let Some(error) = outcome.as_ref().err().filter(|&error| Some(error) != last.as_ref()) {
            self.logs.event(None, &error.to_string());
        }
        *last = outcome.err();
    }

    fn read_folder(&self, afresh: Option<&Path>) -> Result<()> {
        let mut folder = self.folder.lock();
        let Some(files) = folder.reload(&*self.workers, afresh)? else { return Ok(()) };
        let mut queue = self.queue.lock();
        let known = queue.problems();
        queue.update(files, Timestamp::now());
        let (sound, broken) = (files.len() - queue.broken.len(), queue.broken.len());
        self.logs.event(None, &format!("read the job files: {sound} sound, {broken} broken"));
        for (_, broken) in queue.broken.iter().filter(|(file, it)| known.get(*file) != Some(&it.problem)) {
            self.logs.event(Some(&broken.job), &format!("is broken: {}", broken.problem));
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        let mut saved_states = self.saved_states.lock();
        let states = self.queue.lock().states();
        if states != *saved_states {
            files::save(&state_path(&self.home), &states)?;
            *saved_states = states;
        }
        Ok(())
    }

    fn round_path(&self, job: &str) -> PathBuf {
        self.home.join(format!("serve/rounds/{job}.json"))
    }

    fn start(&self, job: Definition, began: Timestamp) -> Option<RunningWorker> {
        let since = self.queue.lock().jobs.get(&job.name).and_then(|job| Some(job.running.as_ref()?.since));
        let going_on = format!("going on with the round that began at {began:.0}");
        self.logs.event(Some(&job.name), if since == Some(began) { "started" } else { &going_on });
        let (logs, name) = (Arc::clone(&self.logs), job.name.clone());
        Pulse::default().save(&self.round_path(&name));
        let command = self.workers.run(&job, &self.round_path(&name), began);
        match Process::start(command, self.round_path(&name).with_extension("errors"), move |line| {
            logs.line(Some(&name), line)
        }) {
            Ok(process) => Some(RunningWorker { job, began, process }),
            Err(error) => {
                self.finish(&job, began, Some(format!("cannot start a process for the job: {error}")));
                None
            }
        }
    }

    /// Returns whether the worker is still running.
    fn poll_worker(&self, RunningWorker { job, began, process }: &mut RunningWorker) -> bool {
        let (pulse, mut queue) = (Pulse::load(&self.round_path(&job.name)), self.queue.lock());
        let Some(entry) = queue.jobs.get_mut(&job.name) else { return false };
        if let Some((running, pulse)) = entry.running.as_mut().zip(pulse) {
            running.hear(pulse, Timestamp::now());
        }
        let (is_cancelled, gives_way) = (entry.is_cancelled(), entry.gives_way());
        drop(queue);
        if is_cancelled || gives_way {
            process.stop();
        }
        let Some(exit) = process.poll() else { return true };
        let cause = |error: Error| if gives_way { GAVE_WAY.to_owned() } else { error.to_string() };
        self.finish(job, *began, exit.err().map(cause));
        false
    }

    /// `failure` is given if the worker did not get through all its targets.
    fn finish(&self, job: &Definition, began: Timestamp, failure: Option<String>) {
        let mut round = Round::load(&self.round_path(&job.name), began);
        if let Some(failure) = failure {
            round = round.fail_unfinished(&job.targets, &failure);
        }
        let mut queue = self.queue.lock();
        let settings = queue.settings;
        if let Some(entry) = queue.jobs.get_mut(&job.name) {
            self.logs.event(Some(&job.name), &entry.finish(&round, &settings, Timestamp::now()));
        }
    }
}

impl Control for Scheduler {
    fn jobs(&self) -> Vec<JobStatus> {
        self.queue.lock().statuses(Timestamp::now())
    }

    fn reload(&self) {
        self.folder.lock().distrust();
        // The main loop logs a folder that cannot be read.
        let _ = self.read_folder(None);
    }

    fn command(&self, job: &str, command: JobCommand, version: Option<&str>) -> Result<()> {
        self.queue.lock().command(job, command, version, Timestamp::now())?;
        self.logs.event(Some(job), &format!("told to {command}"));
        self.save().map_err(|error| error.context("the command holds only until the server stops"))
    }

    fn log(&self, job: Option<&JobStatus>) -> Result<String> {
        self.logs.tail(job.map(|job| job.held_job.as_deref().unwrap_or(&job.name)))
    }

    fn download(&self, run: &StoredRun, download: Download, folder: &Path) -> Result<()> {
        self.reload();
        let path =
            run.header.job.as_ref().map(|job| self.queue.lock().whole_file(job)).transpose()?.flatten();
        let command = self.workers.download(&run.start.id, path.as_deref(), download, folder);
        let mut process = Process::start(command, folder.join("errors.json"), |_| {})
            .map_err(|error| Error::new(format!("cannot start a process for the download: {error}")))?;
        let began = Instant::now();
        loop {
            match process.poll() {
                Some(exit) => return exit,
                None if began.elapsed() > DOWNLOAD_TIMEOUT => process.stop(),
                None => {}
            }
            std::thread::sleep(TICK);
        }
    }
}
