//! All the jobs, and which of them starts next. It does no I/O and reads no clock.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rowproof_model::{Error, Result};

use super::definition::{Definition, JobFiles};
use super::job::{Job, SavedState};
use super::settings::Settings;
use crate::control::{JobCommand, JobState, JobStatus};

pub(super) struct JobQueue {
    pub settings: Settings,
    pub jobs: BTreeMap<String, Job>,
    /// The saved states of jobs whose files have not been read since the server started.
    unclaimed: BTreeMap<String, SavedState>,
    /// The mistake in each broken file, by the file's name.
    pub broken: BTreeMap<String, String>,
    last_tick: Timestamp,
}

impl JobQueue {
    pub fn new(settings: Settings, states: BTreeMap<String, SavedState>) -> JobQueue {
        JobQueue {
            settings,
            jobs: BTreeMap::new(),
            unclaimed: states,
            broken: BTreeMap::new(),
            last_tick: Timestamp::MIN,
        }
    }

    pub fn states(&self) -> BTreeMap<String, SavedState> {
        let served = self.jobs.iter().map(|(name, job)| (name.clone(), job.state.clone()));
        served.chain(self.unclaimed.clone()).collect()
    }

    /// Adds, updates and retires jobs to match `files`.
    pub fn update(&mut self, files: &JobFiles, now: Timestamp) {
        // Of two files that give a job the same name, the one that already had it goes first and keeps it.
        let holds_name = |new: &Definition| {
            self.jobs.get(&new.name).is_some_and(|job| job.has_valid_file && job.definition.path == new.path)
        };
        let mut sorted: Vec<_> = files.iter().collect();
        sorted.sort_by_key(|(_, read)| !read.as_ref().is_ok_and(holds_name));
        for job in self.jobs.values_mut() {
            let has_mistake = files.get(&job.definition.path).is_some_and(Result::is_err);
            (job.is_broken, job.has_valid_file) =
                (has_mistake && (job.has_valid_file || job.is_broken), false);
        }
        self.broken.clear();
        for (path, read) in sorted {
            if let Err(error) = read.clone().and_then(|definition| self.add(definition, now)) {
                let help = error.help().map(|help| format!("; {help}")).unwrap_or_default();
                let file = path.file_name().unwrap_or_default().to_string_lossy();
                self.broken.insert(file.into_owned(), format!("{error}{help}"));
            }
        }
    }

    fn add(&mut self, definition: Definition, now: Timestamp) -> Result<()> {
        let name = definition.name.clone();
        match self.jobs.get_mut(&name) {
            Some(job) if job.has_valid_file => {
                let message = format!("{} already holds a job named {name}", job.definition.path.display());
                return Err(Error::new(message).with_help("give this one another name"));
            }
            Some(job) => job.update(definition, now),
            None => {
                let state = self.unclaimed.remove(&name).unwrap_or_default();
                self.jobs.insert(name, Job::new(definition, state, now));
            }
        }
        Ok(())
    }

    /// Returns the jobs that have just missed a time because their files are broken.
    pub fn tick(&mut self, now: Timestamp) -> Vec<String> {
        if now < std::mem::replace(&mut self.last_tick, now) {
            self.jobs.values_mut().for_each(|job| job.adjust_to_clock(now));
        }
        self.jobs
            .iter_mut()
            .filter_map(|(name, job)| job.skip_missed_time(now).then(|| name.clone()))
            .collect()
    }

    pub fn can_start(&self, now: Timestamp) -> bool {
        self.jobs.values().filter(|job| job.running.is_some()).count() < self.settings.max_jobs
            && self.jobs.values().any(|job| job.due().is_some_and(|due| due <= now))
    }

    /// Starts the job that has been due for longest, if there is room. Also returns when its round began.
    pub fn start_one(&mut self, now: Timestamp) -> Option<(Definition, Timestamp)> {
        if !self.can_start(now) {
            return None;
        }
        let due = self.jobs.values_mut().filter(|job| job.due().is_some_and(|due| due <= now));
        due.min_by_key(|job| job.due()).map(|job| (job.definition.clone(), job.start(now)))
    }

    pub fn command(&mut self, name: &str, command: JobCommand, now: Timestamp) -> Result<()> {
        match self.jobs.get_mut(name).filter(|job| is_listed(job)) {
            Some(job) => job.command(command, now),
            None => Err(Error::new("the job's file is broken or gone").with_help("mend the file")),
        }
    }

    pub fn statuses(&self, now: Timestamp) -> Vec<JobStatus> {
        let broken = self.broken.iter().map(|(file, problem)| JobStatus {
            name: file.clone(),
            state: JobState::Broken,
            suspended: false,
            schedule: None,
            targets: Vec::new(),
            writes: false,
            watch: false,
            failed_targets: Vec::new(),
            next_run: None,
            failures: 0,
            problem: Some(problem.clone()),
        });
        let valid = self.jobs.values().filter(|job| is_listed(job)).map(|job| job.status(now));
        let mut all: Vec<_> = valid.chain(broken).collect();
        all.sort_by(|one, other| one.name.cmp(&other.name));
        all
    }
}

fn is_listed(job: &Job) -> bool {
    job.has_valid_file || job.running.is_some() || job.is_watching()
}
