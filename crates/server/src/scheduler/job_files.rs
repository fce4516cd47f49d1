//! Matches the folder's files with the queue's jobs: which file is whose, and what becomes of a broken one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use rowproof_model::Error;

use super::definition::{Definition, JobFiles, Mistake};
use super::job::{Job, SavedState};
use super::queue::JobQueue;
use crate::standing::Standing;

/// An editor that saves as its user types leaves a file broken for a while, which is no reason for an alert.
const BROKEN_AFTER: SignedDuration = SignedDuration::from_mins(1);

pub(super) struct BrokenFile {
    /// With its remedy.
    pub problem: String,
    /// The job that it held, or that stands in for it.
    pub job: String,
    alert_due: Timestamp,
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl JobQueue {
    /// Adds, updates and retires jobs to match `files`.
    pub fn update(&mut self, files: &JobFiles, now: Timestamp) {
        // Of two files that give a job the same name, the one that already had it goes first and keeps it.
        let holds_name = |new: &Definition| {
            self.jobs.get(&new.name).is_some_and(|job| job.has_valid_file && job.definition.path == new.path)
        };
        let mut sorted: Vec<_> = files.iter().collect();
        sorted.sort_by_key(|(_, read)| !read.as_ref().is_ok_and(holds_name));
        // A file that is broken when the server starts is not being edited.
        let grace = if self.jobs.is_empty() && self.last_tick == Timestamp::MIN {
            SignedDuration::ZERO
        } else {
            BROKEN_AFTER
        };
        self.jobs.values_mut().for_each(|job| (job.is_broken, job.has_valid_file) = (false, false));
        let added =
            sorted.into_iter().map(|(path, read)| (path, read.clone().and_then(|it| self.add(it, now))));
        let mistakes = Vec::from_iter(added.filter_map(|(path, added)| Some((path, added.err()?))));
        let known = std::mem::take(&mut self.broken);
        for (path, Mistake { error, webhook }) in mistakes {
            let (file, job) = (file_name(path), self.holder_of_broken(path));
            job.is_broken = true;
            job.definition.webhook = job.definition.webhook.take().or(webhook.map(|webhook| *webhook));
            let help = error.help().map(|help| format!("; {help}")).unwrap_or_default();
            let alert_due = known.get(&file).map_or(now.checked_add(grace).unwrap_or(now), |it| it.alert_due);
            let broken =
                BrokenFile { problem: format!("{error}{help}"), job: job.definition.name.clone(), alert_due };
            self.broken.insert(file, broken);
        }
        for job in self.jobs.values_mut().filter(|job| !job.is_broken) {
            let is_mended = job.state.told_trouble.take_if(|told| *told == Standing::Broken).is_some();
            if is_mended && job.definition.is_watch {
                job.state.told_of_watch.note_failure(&job.definition.targets);
            }
        }
    }

    fn add(&mut self, definition: Definition, now: Timestamp) -> Result<(), Mistake> {
        let (name, file) = (definition.name.clone(), file_name(&definition.path));
        let mistake = |error| Mistake { error, webhook: definition.webhook.clone().map(Box::new) };
        if let Some(job) = self.jobs.get(&name).filter(|job| job.has_valid_file) {
            let message = format!("{} already holds a job named {name}", job.definition.path.display());
            return Err(mistake(Error::new(message).with_help("give this one another name")));
        }
        if let Some((_, state)) = self.last_held_by(&file)
            && (definition.writes || !definition.outline.has_replaced(&state.outline))
        {
            let whole = definition.outline.check_whole(&state.outline);
            whole.map_err(|error| mistake(error.context(definition.path.display())))?;
        }
        let (is_settled, outline) = (definition.is_settled, definition.outline.clone());
        match self.jobs.get_mut(&name) {
            Some(job) => job.update(definition, now),
            None => {
                let state = self.unclaimed.remove(&name).unwrap_or_default();
                self.jobs.insert(name.clone(), Job::new(definition, state, now));
            }
        }
        let served = self.jobs.iter_mut().map(|(name, job)| (name, &mut job.state));
        for (own, state) in served.chain(&mut self.unclaimed) {
            if *own == name && (is_settled || state.file.is_none()) {
                (state.file, state.outline) = (Some(file.clone()), outline.clone());
            } else if is_settled && state.file.as_ref() == Some(&file) {
                state.file = None;
            }
        }
        Ok(())
    }

    /// The job that `file` held when it was last whole, also before a restart.
    fn last_held_by(&self, file: &str) -> Option<(&String, &SavedState)> {
        let served = self.jobs.iter().map(|(name, job)| (name, &job.state));
        served.chain(&self.unclaimed).find(|(_, state)| state.file.as_deref() == Some(file))
    }

    /// The job that the file held. If there is none, one that never runs stands in for it, and sends its alert.
    fn holder_of_broken(&mut self, path: &Path) -> &mut Job {
        let file = file_name(path);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let is_free =
            |name: &String| self.jobs.get(name).is_none_or(|job| !job.has_valid_file && !job.is_broken);
        let name = self.last_held_by(&file).map_or(stem, |(name, _)| name.clone());
        let name = Some(name).filter(is_free).unwrap_or(file);
        let job = self.jobs.entry(name.clone()).or_insert_with(|| {
            let state = self.unclaimed.remove(&name).unwrap_or_default();
            let mut targets = Vec::from_iter(state.remembered.keys().cloned());
            targets.extend(targets.is_empty().then(|| "target".to_owned()));
            Job::without_file(Definition { name, targets, ..Definition::default() }, state)
        });
        job.definition.path = path.to_owned();
        job
    }

    pub(super) fn tend_broken(&mut self, now: Timestamp) {
        for broken in self.broken.values_mut() {
            // The clock may have been put back.
            broken.alert_due = broken.alert_due.min(now.checked_add(BROKEN_AFTER).unwrap_or(now));
            if let Some(job) = self.jobs.get_mut(&broken.job).filter(|_| broken.alert_due <= now) {
                job.drop_request();
                if !job.state.suspended {
                    job.tell_of(Standing::Broken, now);
                }
            }
        }
    }

    /// The job's file, if it has one. It fails unless that is sound, since its limits on a repair may be missing.
    pub fn whole_file(&self, job: &str) -> Result<Option<PathBuf>, Error> {
        if let Some(mistake) = self.mistake_of(job) {
            return Err(Error::new(format!("the job's file is broken: {mistake}")).with_help("mend the file"));
        }
        match self.jobs.get(job).filter(|job| job.has_valid_file).map(|job| &job.definition) {
            Some(job) if !job.is_settled => {
                Err(Error::new("the job's file has only just been saved")
                    .with_help("ask again in a few seconds"))
            }
            job => Ok(job.map(|job| job.path.clone())),
        }
    }

    /// The problem of each broken file, by the file's name.
    pub fn problems(&self) -> BTreeMap<String, String> {
        self.broken.iter().map(|(file, broken)| (file.clone(), broken.problem.clone())).collect()
    }

    /// What is wrong with the file of that job.
    pub fn mistake_of(&self, job: &str) -> Option<&str> {
        self.broken.values().find(|broken| broken.job == job).map(|broken| broken.problem.as_str())
    }
}
