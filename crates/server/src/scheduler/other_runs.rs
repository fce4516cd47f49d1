//! Takes note of verdicts that no finished round gave: those of `rowproof run`, and those of a cancelled round.
//!
//! They change a job's standing, so the webhook is told of them. They are also remembered, since otherwise pruning
//! the store would bring back an older verdict.

use std::path::Path;

use jiff::Timestamp;
use parking_lot::Mutex;
use rowproof_model::{Result, Verdict};
use rowproof_store::Store;

use super::alert::Target;
use super::job::Job;
use super::queue::JobQueue;
use crate::standing::{JobStanding, Remembered};

/// The queue is not locked while the store is read.
pub(super) fn look(home: &Path, queue: &Mutex<JobQueue>, now: Timestamp) -> Result<()> {
    let jobs =
        Vec::from_iter(queue.lock().jobs.values().filter(|job| job.is_at_rest()).map(|job| job.status(now)));
    let Some(store) = Store::existing(home)? else { return Ok(()) };
    for standing in JobStanding::of_all(&store, jobs)? {
        let is_unchanged = |job: &&mut Job| job.is_at_rest() && job.definition.checks == standing.job.checks;
        if let Some(job) = queue.lock().jobs.get_mut(&standing.job.name).filter(is_unchanged) {
            job.take_note(&standing, now);
        }
    }
    Ok(())
}

impl Job {
    fn is_at_rest(&self) -> bool {
        self.has_valid_file && !self.definition.is_watch && !self.is_in_round()
    }

    fn take_note(&mut self, JobStanding { job, targets, .. }: &JobStanding, now: Timestamp) {
        let (mut all, mut changes) = (Vec::new(), Vec::new());
        for target in targets {
            let (name, finding) = (target.name.as_str(), target.finding().filter(|it| !it.is_cancelled));
            let run = target.run().map(|run| run.start.id.as_str());
            let verdict = finding.map_or(Verdict::Inconclusive, |it| it.verdict);
            all.push(Target { name, verdict, standing: target.standing, run });
            let Some((finding, check)) = finding.zip(job.checks.get(name)) else { continue };
            let mut known = job.remembered.get(name).into_iter().flatten();
            let is_new = run.is_some() && !known.any(|it| it.run.as_deref() == run && it.verdict == verdict);
            if is_new {
                let (question, started) = (check.question.clone(), finding.started.unwrap_or(now));
                self.remember_one(
                    name,
                    Remembered { question, verdict, started, run: run.map(str::to_owned) },
                );
            }
            // After an alert that the job was stuck or broken, only a new run gives the all-clear.
            if verdict != self.told(name) && (is_new || verdict != Verdict::Identical) {
                changes.push(name);
            }
        }
        if !changes.is_empty() {
            self.tell_of_verdicts(&all, &changes, now);
        }
    }
}
