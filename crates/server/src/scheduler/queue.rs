//! All the jobs, and which of them starts next. It does no I/O and reads no clock.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ring::hmac;
use rowproof_model::{Error, Result};

use super::definition::Definition;
use super::job::{Job, SavedState};
use super::job_files::BrokenFile;
use super::settings::Settings;
use super::stuck::{HANDICAP, MAX_STUCK, Running};
use crate::control::{JobCommand, JobState, JobStatus};

pub(super) struct JobQueue {
    pub settings: Settings,
    pub jobs: BTreeMap<String, Job>,
    /// The saved states of jobs whose files have not been read since the server started.
    pub unclaimed: BTreeMap<String, SavedState>,
    /// By the file's name.
    pub broken: BTreeMap<String, BrokenFile>,
    pub last_tick: Timestamp,
    /// Hides a file's hash in the version that clients are shown.
    version_key: hmac::Key,
}

impl JobQueue {
    pub fn new(settings: Settings, states: BTreeMap<String, SavedState>, secret: &[u8]) -> JobQueue {
        JobQueue {
            settings,
            jobs: BTreeMap::new(),
            unclaimed: states,
            broken: BTreeMap::new(),
            last_tick: Timestamp::MIN,
            version_key: hmac::Key::new(hmac::HMAC_SHA256, secret),
        }
    }

    pub fn states(&self) -> BTreeMap<String, SavedState> {
        let served = self.jobs.iter().map(|(name, job)| (name.clone(), job.state.clone()));
        served.chain(self.unclaimed.clone()).collect()
    }

    /// Returns messages for the jobs' logs.
    pub fn tick(&mut self, now: Timestamp) -> Vec<(String, String)> {
        if now < std::mem::replace(&mut self.last_tick, now) {
            self.jobs.values_mut().for_each(|job| job.adjust_to_clock(now));
        }
        self.tend_broken(now);
        let mut events = self.tend_stuck(now);
        for (name, job) in &mut self.jobs {
            if job.skip_missed_time(now) {
                events.push((name.clone(), "missed its time: its file is broken".to_owned()));
            }
        }
        events
    }

    pub fn running(&self) -> impl Iterator<Item = &Running> {
        self.jobs.values().filter_map(|job| job.running.as_ref())
    }

    pub fn has_free_slot(&self) -> bool {
        self.running().filter(|running| running.holds_slot()).count() < self.settings.max_jobs
    }

    /// The job that has been due for longest.
    pub fn first_due(&self, now: Timestamp) -> Option<&Definition> {
        let due = self.jobs.values().filter(|job| job.definition.is_settled && job.is_queued(now));
        let turn = |job: &&Job| if job.was_stuck { job.due()?.checked_add(HANDICAP).ok() } else { job.due() };
        due.min_by_key(turn).map(|job| &job.definition)
    }

    /// The same, if there is room for it.
    pub fn next_to_start(&self, now: Timestamp) -> Option<&Definition> {
        let has_room = self.has_free_slot() && self.running().count() < self.settings.max_jobs + MAX_STUCK;
        self.first_due(now).filter(|_| has_room)
    }

    /// Also returns when its round began.
    pub fn start_one(&mut self, now: Timestamp) -> Option<(Definition, Timestamp)> {
        let definition = self.next_to_start(now)?.clone();
        let began = self.jobs.get_mut(&definition.name)?.start(now);
        Some((definition, began))
    }

    pub fn command(
        &mut self,
        name: &str,
        command: JobCommand,
        version: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        let current = self.jobs.get(name).map(|job| self.version(job));
        // What is left of a job whose file is broken can still be stopped.
        let is_open = |job: &&mut Job| job.has_valid_file || (is_listed(job) && command != JobCommand::Run);
        match self.jobs.get_mut(name).filter(is_open) {
            None => Err(Error::new("the job's file is broken or gone").with_help("mend the file")),
            Some(_) if version.is_some() && version != current.as_deref() => {
                Err(Error::new("the job is no longer at that version")
                    .with_help("look at it again, and then ask anew"))
            }
            Some(job) => job.command(command, now),
        }
    }

    fn version(&self, job: &Job) -> String {
        let Definition { name, file_hash, checks, .. } = &job.definition;
        let tag = hmac::sign(&self.version_key, format!("{} {name} {checks:?}", file_hash.0).as_bytes());
        tag.as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
    }

    pub fn statuses(&self, now: Timestamp) -> Vec<JobStatus> {
        let broken = self.broken.iter().map(|(file, broken)| JobStatus {
            name: file.clone(),
            held_job: Some(broken.job.clone()),
            state: JobState::Broken,
            mistake: Some(broken.problem.clone()),
            ..JobStatus::default()
        });
        let valid = self.jobs.iter().filter(|(_, job)| is_listed(job)).map(|(name, job)| JobStatus {
            version: self.version(job),
            mistake: self.mistake_of(name).map(str::to_owned),
            ..job.status(now)
        });
        let mut all: Vec<_> = valid.chain(broken).collect();
        all.sort_by(|one, other| one.name.cmp(&other.name));
        all
    }
}

fn is_listed(job: &Job) -> bool {
    job.has_valid_file || job.running.is_some() || job.is_watching()
}
