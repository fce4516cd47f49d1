//! What is known of a job's targets now. The pages, the API, the metrics and the alerts all take it from here.
//!
//! Only `Identical` is green, and only a run that asked what the job's file asks now can give it.

use jiff::Timestamp;
use rowproof_model::{Command, Mode, Result, Verdict, worded};
use rowproof_store::{Question, Store, StoredRun};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::control::JobStatus;
use crate::watch::{Watch, WatchState};

worded! {
    /// From best to worst. A job stands as its worst target does, unless it is stuck or broken.
    // utoipa does not see the names that the macro gives serde.
    #[derive(ToSchema)]
    #[schema(rename_all = "snake_case")]
    pub enum Standing {
        Identical = "identical",
        KeysMatch = "keys_match",
        CountsMatch = "counts_match",
        StructureMatches = "structure_matches",
        /// Only the keys that an earlier run found were read again.
        RecheckedKeysMatch = "rechecked_keys_match",
        /// Its watch is suspended.
        Stopped = "stopped",
        Cancelled = "cancelled",
        NotYetRun = "not_yet_run",
        /// Its watch has no proof.
        Unproven = "unproven",
        Inconclusive = "inconclusive",
        /// Its watch's proof has stopped advancing.
        Stale = "stale",
        Different = "different",
        Failed = "failed",
        Stuck = "stuck",
        Broken = "broken",
    }
}

/// How much of a target a job compares, as the best standing that it can reach.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent(Standing);

/// How a run of a target ended, as the server saw it. The store may lack it: the job has `no_store`, the run failed before
/// it was stored, or it has been pruned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    pub question: Question,
    pub verdict: Verdict,
    pub started: Timestamp,
    pub run: Option<String>,
}

/// A verdict on a target, from the store or from the server's memory.
pub struct Finding {
    pub verdict: Verdict,
    pub started: Option<Timestamp>,
    pub run: Option<StoredRun>,
    pub is_cancelled: bool,
}

pub struct TargetStanding {
    pub name: String,
    pub standing: Standing,
    /// Newest first. The newest with each verdict is among them.
    pub findings: Vec<Finding>,
    /// If the job is a watch, this takes their place.
    pub watch: Option<Watch>,
}

pub struct JobStanding {
    pub job: JobStatus,
    pub standing: Standing,
    pub targets: Vec<TargetStanding>,
}

impl Standing {
    pub fn words(self) -> String {
        self.word().replace('_', " ")
    }

    pub fn needs_attention(self) -> bool {
        self >= Standing::Unproven
    }

    pub fn of_verdict(verdict: Verdict, extent: Extent) -> Standing {
        match verdict {
            Verdict::Identical => extent.0,
            Verdict::Inconclusive => Standing::Inconclusive,
            Verdict::Different => Standing::Different,
            Verdict::Failed => Standing::Failed,
        }
    }

    pub fn of_watch(state: WatchState, extent: Extent) -> Standing {
        match state {
            WatchState::Stopped => Standing::Stopped,
            WatchState::Unproven => Standing::Unproven,
            WatchState::Stale => Standing::Stale,
            state => Standing::of_verdict(state.verdict(), extent),
        }
    }
}

impl Extent {
    pub fn of(mode: Mode, is_recheck: bool) -> Extent {
        Extent(match mode {
            _ if is_recheck => Standing::RecheckedKeysMatch,
            Mode::Rows | Mode::Checksum => Standing::Identical,
            Mode::Keys => Standing::KeysMatch,
            Mode::Structure => Standing::StructureMatches,
            _ => Standing::CountsMatch,
        })
    }
}

impl Default for Extent {
    fn default() -> Extent {
        Extent(Standing::Identical)
    }
}

impl JobStanding {
    /// It makes a few indexed queries for each target, and reads no run's tables.
    pub fn of(store: &Store, job: JobStatus) -> Result<JobStanding> {
        let targets = job.targets.iter().map(|name| TargetStanding::of(store, &job, name));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let standing = match () {
            () if job.mistake.is_some() => Standing::Broken,
            () if job.stuck.is_some() => Standing::Stuck,
            () => targets.iter().map(|target| target.standing).max().unwrap_or(Standing::NotYetRun),
        };
        Ok(JobStanding { job, standing, targets })
    }

    pub fn of_all(store: &Store, jobs: Vec<JobStatus>) -> Result<Vec<JobStanding>> {
        jobs.into_iter().map(|job| JobStanding::of(store, job)).collect()
    }
}

impl TargetStanding {
    fn of(store: &Store, job: &JobStatus, target: &str) -> Result<TargetStanding> {
        let name = target.to_owned();
        if job.watch {
            let watch = Watch::of_target(store, job, target)?;
            let standing = Standing::of_watch(watch.state, job.extent);
            return Ok(TargetStanding { name, standing, findings: Vec::new(), watch: Some(watch) });
        }
        let findings = findings(store, job, target)?;
        let standing = match deciding(&findings) {
            None => Standing::NotYetRun,
            Some(finding) if finding.is_cancelled => Standing::Cancelled,
            Some(finding) => Standing::of_verdict(finding.verdict, job.extent),
        };
        Ok(TargetStanding { name, standing, findings, watch: None })
    }

    /// The finding that its standing rests on.
    pub fn finding(&self) -> Option<&Finding> {
        deciding(&self.findings)
    }

    /// The time that its standing speaks of.
    pub fn as_of(&self) -> Option<Timestamp> {
        self.watch.as_ref().map_or_else(|| self.finding()?.started, Watch::proven_as_of)
    }

    pub fn run(&self) -> Option<&StoredRun> {
        self.watch.as_ref().map_or_else(|| self.finding()?.run.as_ref(), |watch| watch.run.as_ref())
    }
}

/// The newest, except that cancelling a run hides no trouble that was found before it.
fn deciding(findings: &[Finding]) -> Option<&Finding> {
    let finished = findings.iter().find(|finding| !finding.is_cancelled);
    finished.filter(|finding| finding.verdict != Verdict::Identical).or(findings.first())
}

fn findings(store: &Store, job: &JobStatus, target: &str) -> Result<Vec<Finding>> {
    let Some(check) = job.checks.get(target) else { return Ok(Vec::new()) };
    let stored = store.latest(&job.name, target, &check.question)?;
    let mut findings = Vec::from_iter(stored.into_iter().map(Finding::of_run));
    let remembered = job.remembered.get(target).into_iter().flatten();
    remembered.filter(|it| it.question == check.question).for_each(|it| merge(&mut findings, it));
    // A run of one table, or with other options, cannot prove the whole job identical. It can prove the opposite.
    let different = store.last_different(&job.name, target, &check.question)?;
    let has_compared =
        |run: &StoredRun| run.header.command != Command::Refresh && run.start.mode != Mode::Structure;
    if let Some(run) = different.filter(has_compared) {
        let is_overruled = deciding(&findings).is_some_and(|it| {
            (it.verdict == Verdict::Identical || it.is_cancelled) && is_later(run.started(), it.started)
        });
        match findings.iter_mut().find(|it| it.run.is_none() && it.started == run.started()) {
            Some(remembered) => remembered.run = Some(run),
            None if is_overruled => findings.insert(0, Finding::of_run(run)),
            None => {}
        }
    }
    Ok(findings)
}

fn merge(findings: &mut Vec<Finding>, remembered: &Remembered) {
    let Remembered { verdict, started, run, .. } = remembered;
    let is_same = |it: &&mut Finding| it.run.as_ref().is_some_and(|own| Some(&own.start.id) == run.as_ref());
    if let Some(stored) = findings.iter_mut().find(is_same) {
        // The verdict on several passes is not the last one's. A failed run may since have been resumed by hand.
        if *verdict != Verdict::Failed {
            stored.verdict = *verdict;
        }
        stored.is_cancelled = false;
        return;
    }
    let place = findings.iter().take_while(|it| is_later(it.started, Some(*started))).count();
    findings.insert(
        place,
        Finding { verdict: *verdict, started: Some(*started), run: None, is_cancelled: false },
    );
}

/// A time in the future is from before the clock was put back.
fn is_later(time: Option<Timestamp>, other: Option<Timestamp>) -> bool {
    time > other && time <= Some(Timestamp::now())
}

impl Finding {
    fn of_run(run: StoredRun) -> Finding {
        Finding {
            verdict: run.verdict,
            started: run.started(),
            is_cancelled: run.is_cancelled,
            run: Some(run),
        }
    }
}
