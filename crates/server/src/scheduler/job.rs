//! One job's state, and how each event changes it: an edit, a command, a scheduled time, the end of a worker.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use rowproof_model::{Error, Result, Verdict};
use rowproof_store::Question;
use serde::{Deserialize, Serialize};

use super::alert::Alert;
use super::definition::{Definition, FileHash};
use super::outline::Outline;
use super::round::Round;
use super::settings::{MAX_BACKOFF, Settings};
use super::stuck::Running;
use super::watch_alert::Told;
use super::watchers::Watcher;
use crate::control::{JobCommand, JobState, JobStatus};
use crate::standing::{Remembered, Standing};

/// A time that is always due, even after the clock is put back.
const AT_ONCE: Timestamp = Timestamp::MIN;
/// Putting the clock back by less than this does not repeat a scheduled time.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_mins(1);
/// A file can be broken or gone briefly while an editor saves it, so a scheduled time is missed only after this long.
const MISSED_AFTER: SignedDuration = SignedDuration::from_mins(1);

/// The part of a job's state that `state.json` keeps. It survives a restart, and the removal of the job's file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct SavedState {
    pub suspended: bool,
    /// The version of the job's file that `asked` and `open` belong to.
    #[serde(rename = "edition")]
    file_hash: FileHash,
    /// What that version compared. A restart can change this through the environment.
    questions: Option<Vec<Question>>,
    /// The schedule that `next` was computed from.
    schedule: Option<String>,
    next: Option<Timestamp>,
    /// When the job was told to run, if that run has not started.
    asked: Option<Timestamp>,
    /// The round that is running, was interrupted or waits for a retry.
    open: Option<OpenRound>,
    failures: u32,
    problem: Option<String>,
    /// Each target's verdict as of the last alert.
    pub verdicts: BTreeMap<String, Verdict>,
    /// The webhook has been told that the job is stuck, or that it is broken.
    pub told_trouble: Option<Standing>,
    pub told_of_watch: Told,
    /// For each target, the last outcome with each verdict, oldest first.
    pub remembered: BTreeMap<String, Vec<Remembered>>,
    /// The name of its file, and the settings that this had when it was last whole.
    pub file: Option<String>,
    pub outline: Outline,
    pub alerts: VecDeque<Alert>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct OpenRound {
    began: Timestamp,
    failures: u32,
    /// When to try again. It is `None` during a try, and so also after an interrupted one.
    retry: Option<Timestamp>,
}

pub(super) struct Job {
    pub definition: Definition,
    pub state: SavedState,
    pub has_valid_file: bool,
    /// Its file exists and has a mistake.
    pub is_broken: bool,
    pub running: Option<Running>,
    /// Whether its last run was stuck when it ended.
    pub was_stuck: bool,
    /// By target, if it is a watch.
    pub watchers: BTreeMap<String, Watcher>,
}

impl Job {
    pub fn new(definition: Definition, state: SavedState, now: Timestamp) -> Job {
        let mut job = Job::without_file(definition.clone(), state);
        job.update(definition, now);
        job.adjust_to_clock(now);
        job
    }

    /// It never starts, and leaves `state` as it is.
    pub fn without_file(definition: Definition, state: SavedState) -> Job {
        Job {
            definition,
            state,
            has_valid_file: false,
            is_broken: false,
            running: None,
            was_stuck: false,
            watchers: BTreeMap::new(),
        }
    }

    pub fn update(&mut self, definition: Definition, now: Timestamp) {
        let (schedule, state) = (definition.schedule.as_ref(), &mut self.state);
        let text = schedule.map(|schedule| schedule.text.clone());
        if text != state.schedule {
            state.next = schedule.and_then(|schedule| schedule.first(now));
        }
        state.schedule = text;
        (self.definition, self.has_valid_file, self.is_broken) = (definition, true, false);
        self.drop_outdated_round(now);
    }

    /// Drops a round that began under an older version of the file, since its tables may differ. A new round is
    /// started in its place only if the job does not write: nobody has asked for the new version's writes.
    fn drop_outdated_round(&mut self, now: Timestamp) {
        let Job { definition, state, running, .. } = self;
        if running.is_some() {
            return;
        }
        let questions = Vec::from_iter(definition.checks.values().map(|check| check.question.clone()));
        let is_other = state.questions.as_ref().is_some_and(|earlier| *earlier != questions);
        state.questions = Some(questions);
        if is_other || state.file_hash != definition.file_hash {
            let pending = state.asked.or(state.open.take().map(|_| now));
            (state.file_hash, state.asked) = (definition.file_hash, pending.filter(|_| !definition.writes));
        }
    }

    /// Brings forward any time that lies too far ahead because the clock was put back.
    pub fn adjust_to_clock(&mut self, now: Timestamp) {
        let (schedule, state) = (self.definition.schedule.as_ref(), &mut self.state);
        let soon = now.checked_add(CLOCK_TOLERANCE).unwrap_or(now);
        if schedule.is_some() && state.next > schedule.and_then(|schedule| schedule.next(soon)) {
            state.next = schedule.and_then(|schedule| schedule.next(now));
        }
        state.asked = state.asked.min(Some(now));
        if let Some(open) = &mut state.open {
            open.retry = open.retry.min(now.checked_add(MAX_BACKOFF).ok());
        }
        let latest = now.checked_add(MAX_BACKOFF).unwrap_or(now);
        state.remembered.values_mut().flatten().for_each(|it| it.started = it.started.min(now));
        state.alerts.iter_mut().for_each(|alert| alert.due = alert.due.min(latest));
        self.limit_watch_retries(latest);
    }

    /// Skips a scheduled time that came while the job's file was broken or gone. Returns whether that is a failure.
    pub fn skip_missed_time(&mut self, now: Timestamp) -> bool {
        let is_missed = self.state.next.is_some_and(|next| now.duration_since(next) >= MISSED_AFTER);
        if self.has_valid_file || self.running.is_some() || self.definition.schedule.is_none() || !is_missed {
            return false;
        }
        self.advance_schedule(now);
        self.drop_request();
        self.is_broken && !self.state.suspended
    }

    /// Drops the work that waits to start, which would otherwise run at a time that nobody chose.
    pub fn drop_request(&mut self) {
        self.state.asked = None;
        self.state.open.take_if(|_| self.running.is_none());
    }

    /// When the job should start next, if it can. An interrupted round is due before any other.
    pub fn due(&self) -> Option<Timestamp> {
        let SavedState { suspended, next, asked, open, .. } = &self.state;
        let open = open.map(|open| open.retry.unwrap_or(AT_ONCE));
        let can_start =
            self.has_valid_file && !suspended && self.running.is_none() && !self.definition.is_watch;
        [*next, *asked, open].into_iter().flatten().min().filter(|_| can_start)
    }

    /// Returns when the round began: `now`, unless this is a retry.
    pub fn start(&mut self, now: Timestamp) -> Timestamp {
        let wants_new = self.state.asked.is_some() || self.is_scheduled_by(now);
        let open = match self.state.open {
            Some(open) if open.retry.is_none() || !wants_new => OpenRound { retry: None, ..open },
            _ => {
                self.advance_schedule(now);
                self.state.asked = None;
                OpenRound { began: now, failures: 0, retry: None }
            }
        };
        (self.state.open, self.running) = (Some(open), Some(Running::new(self.definition.clone(), now)));
        open.began
    }

    fn is_scheduled_by(&self, now: Timestamp) -> bool {
        self.state.next.is_some_and(|next| next <= now)
    }

    /// If the next scheduled time has come, moves it to the first one after `now`.
    fn advance_schedule(&mut self, now: Timestamp) {
        if let (Some(schedule), Some(due)) = (&self.definition.schedule, self.state.next)
            && due <= now
        {
            self.state.next = schedule.next(due).filter(|next| *next > now).or_else(|| schedule.next(now));
        }
    }

    /// Records the end of the job's worker, and returns a message for the log.
    pub fn finish(&mut self, round: &Round, settings: &Settings, now: Timestamp) -> String {
        let mut message = self.record_outcome(round, settings, now);
        let was_open = self.state.open.is_some();
        self.drop_outdated_round(now);
        match self.state.open.and_then(|open| open.retry) {
            Some(retry) => message += &format!("; to be tried again by {retry:.0}"),
            None if was_open => message += "; the round is dropped, since its file was edited",
            None => {}
        }
        message
    }

    fn record_outcome(&mut self, round: &Round, settings: &Settings, now: Timestamp) -> String {
        self.was_stuck = self.running.as_ref().and_then(Running::stuck).is_some();
        let Some(Running { since, definition: ran, .. }) = self.running.take() else { return String::new() };
        // A time that came during the run is skipped, so that a slow job leaves its databases a pause.
        let is_overrun = Some(since) < self.state.next && self.is_scheduled_by(now);
        let skipped = if is_overrun { "; a scheduled time came while it ran, and was skipped" } else { "" };
        if is_overrun {
            self.advance_schedule(now);
        }
        let open = self.state.open.take();
        if open.is_some() {
            self.tell_of_round(&ran, round, now);
        }
        self.remember(&ran, round, open.is_none(), now);
        let Some(open) = open else { return format!("cancelled{skipped}") };
        let (state, verdict) = (&mut self.state, round.verdict());
        state.problem = round.targets.values().find_map(|outcome| outcome.problem.clone());
        state.failures = if verdict == Verdict::Failed { state.failures.saturating_add(1) } else { 0 };
        if open.failures < settings.retries && !round.targets.values().all(|outcome| outcome.is_final()) {
            let retry = settings.retry_time(open.failures + 1, now);
            state.open = Some(OpenRound { failures: open.failures + 1, retry: Some(retry), ..open });
        }
        format!("ended: {}{skipped}", Standing::of_verdict(verdict, ran.extent).words())
    }

    /// A round that was cancelled has not failed, and the targets that it finished still count.
    fn remember(&mut self, ran: &Definition, round: &Round, is_cancelled: bool, now: Timestamp) {
        self.state.remembered.retain(|target, _| ran.targets.contains(target));
        for (target, outcome) in round.targets.iter().filter(|(_, it)| it.is_final() || !is_cancelled) {
            let question = ran.checks.get(target).map(|check| check.question.clone()).unwrap_or_default();
            let (started, run) = (outcome.started.unwrap_or(now), outcome.run.clone());
            self.remember_one(target, Remembered { question, verdict: outcome.verdict, started, run });
        }
    }

    pub fn remember_one(&mut self, target: &str, new: Remembered) {
        let all = self.state.remembered.entry(target.to_owned()).or_default();
        all.retain(|earlier| earlier.question == new.question && earlier.verdict != new.verdict);
        all.push(new);
    }

    pub fn is_in_round(&self) -> bool {
        self.running.is_some() || self.state.open.is_some()
    }

    pub fn gives_way(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.gives_way)
    }

    pub fn is_cancelled(&self) -> bool {
        self.running.is_some() && self.state.open.is_none()
    }

    pub fn command(&mut self, command: JobCommand, now: Timestamp) -> Result<()> {
        // A round that began before the job became a watch can still be cancelled.
        if self.definition.is_watch && !(command == JobCommand::Cancel && self.running.is_some()) {
            return self.command_watch(command);
        }
        let refuse = |why: &str, help: &str| Err(Error::new(format!("the job {why}")).with_help(help));
        match command {
            JobCommand::Run if self.running.is_some() => {
                return refuse("is running", "wait for it, or cancel it");
            }
            JobCommand::Run if self.state.suspended => return refuse("is suspended", "unsuspend it first"),
            JobCommand::Run => self.state.asked = self.state.asked.or(Some(now)),
            JobCommand::Cancel
                if self.running.is_none() && self.state.open.is_none() && !self.is_queued(now) =>
            {
                return refuse("has no run to cancel", "suspend it to keep it from starting");
            }
            JobCommand::Cancel => {
                (self.state.open, self.state.asked) = (None, None);
                self.advance_schedule(now);
            }
            JobCommand::Suspend => (self.state.suspended, self.state.asked) = (true, None),
            JobCommand::Unsuspend if self.state.suspended => {
                self.state.suspended = false;
                self.drop_request();
                self.advance_schedule(now);
            }
            JobCommand::Unsuspend => {}
        }
        Ok(())
    }

    pub fn is_queued(&self, now: Timestamp) -> bool {
        self.due().is_some_and(|due| due <= now)
    }

    pub fn status(&self, now: Timestamp) -> JobStatus {
        let Job { definition, state, .. } = self;
        let job_state = match () {
            () if self.running.is_some() => JobState::Running,
            () if state.suspended => JobState::Suspended,
            () if self.is_queued(now) => JobState::Queued,
            () if state.open.is_some() => JobState::Retrying,
            () if state.next.is_some() => JobState::Waiting,
            () => JobState::Idle,
        };
        let status = JobStatus {
            name: definition.name.clone(),
            state: job_state,
            suspended: state.suspended,
            schedule: state.schedule.clone(),
            targets: definition.targets.clone(),
            writes: definition.writes,
            watch: definition.is_watch,
            action: definition.action,
            extent: definition.extent,
            checks: definition.checks.clone(),
            remembered: state.remembered.clone(),
            stuck: self.running.as_ref().and_then(Running::stuck),
            next_run: self
                .due()
                .map(|due| if due == AT_ONCE { now } else { due })
                .or(state.next)
                .filter(|_| !state.suspended),
            failures: state.failures,
            problem: state.problem.clone(),
            ..JobStatus::default()
        };
        if definition.is_watch { self.watch_status(status) } else { status }
    }
}
