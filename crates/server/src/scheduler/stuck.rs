//! When a run counts as stuck, and how it makes room for the others.
//!
//! A stuck run gives up its slot and goes on waiting, so it loses no work. Only if too many are stuck is one stopped,
//! and never one that writes.

use std::io::Write;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use rowproof_store::private;
use serde::{Deserialize, Serialize};

use super::definition::Definition;
use super::queue::JobQueue;
use crate::control::Stuck;
use crate::standing::Standing;

/// This many runs may be going beyond `max_jobs`.
pub(super) const MAX_STUCK: usize = 8;
/// A job whose last run was stuck may well be so again, so it lets others go first until it has waited this long.
pub(super) const HANDICAP: SignedDuration = SignedDuration::from_mins(5);

/// After how long without progress a run is stuck, and after how long the webhook is told.
struct Patience {
    stuck: SignedDuration,
    alert: SignedDuration,
}

const ON_A_LOCK: Patience =
    Patience { stuck: SignedDuration::from_secs(5), alert: SignedDuration::from_secs(30) };
/// Where a server shows neither a lock nor its work, the cause may be one slow query. The first time is longer than
/// the engine's pause between two questions to a server. It is shorter than a minute, after which a run that waits for
/// a hidden lock tries again, which looks like progress.
const OTHERWISE: Patience =
    Patience { stuck: SignedDuration::from_secs(45), alert: SignedDuration::from_mins(5) };

/// What a worker says of its progress, in a file beside its round's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    /// Rises for as long as it works, or waits on purpose.
    pub beats: u64,
    /// The lock that holds it up, if a server shows one.
    pub lock: Option<String>,
}

/// A job's worker.
pub(super) struct Running {
    pub since: Timestamp,
    /// The version that it runs, whatever the file says by now.
    pub definition: Definition,
    pulse: Pulse,
    progressed: Timestamp,
    is_stuck: bool,
    /// It is being stopped, to make room.
    pub gives_way: bool,
}

impl Pulse {
    /// If this fails, the run seems stuck, which does it no harm.
    pub fn save(&self, round: &Path) {
        let path = round.with_extension("pulse");
        let file =
            private::options(&path).and_then(|mut it| it.write(true).create(true).truncate(true).open(&path));
        let _ = file.and_then(|mut file| file.write_all(&serde_json::to_vec(self)?));
    }

    /// `None` also while it is being written.
    pub(super) fn load(round: &Path) -> Option<Pulse> {
        serde_json::from_slice(&std::fs::read(round.with_extension("pulse")).ok()?).ok()
    }
}

impl Running {
    pub fn new(definition: Definition, now: Timestamp) -> Running {
        let (pulse, is_stuck, gives_way) = Default::default();
        Running { since: now, definition, pulse, progressed: now, is_stuck, gives_way }
    }

    pub fn hear(&mut self, pulse: Pulse, now: Timestamp) {
        if pulse.beats != self.pulse.beats {
            self.progressed = now;
        }
        self.pulse = pulse;
    }

    pub fn stuck(&self) -> Option<Stuck> {
        self.is_stuck.then(|| Stuck { since: self.progressed, lock: self.pulse.lock.clone() })
    }

    pub fn holds_slot(&self) -> bool {
        !self.is_stuck
    }

    fn patience(&self) -> Patience {
        if self.pulse.lock.is_some() {
            return ON_A_LOCK;
        }
        let asked = SignedDuration::try_from(self.definition.longest_wait).unwrap_or(SignedDuration::MAX);
        Patience {
            stuck: OTHERWISE.stuck.saturating_add(asked),
            alert: OTHERWISE.alert.saturating_add(asked),
        }
    }
}

impl JobQueue {
    /// Returns messages for the jobs' logs.
    pub(super) fn tend_stuck(&mut self, now: Timestamp) -> Vec<(String, String)> {
        let mut events = Vec::new();
        for (name, job) in &mut self.jobs {
            let Some(running) = &mut job.running else { continue };
            // The clock may have been put back.
            running.progressed = running.progressed.min(now);
            let (idle, patience) = (now.duration_since(running.progressed), running.patience());
            let was_stuck = std::mem::replace(&mut running.is_stuck, idle >= patience.stuck);
            match running.stuck() {
                Some(stuck) if !was_stuck => events.push((name.clone(), format!("is stuck: {stuck}"))),
                None if was_stuck => events.push((name.clone(), "is making progress again".to_owned())),
                _ => {}
            }
            if idle >= patience.alert {
                job.tell_of(Standing::Stuck, now);
            }
        }
        self.make_room(now);
        events
    }

    /// Stops the run that has been stuck for longest, if only the stuck ones keep a job from starting.
    fn make_room(&mut self, now: Timestamp) {
        let is_crowded = self.running().count() >= self.settings.max_jobs + MAX_STUCK;
        let is_under_way = self.running().any(|running| running.gives_way);
        if !is_crowded || is_under_way || !self.has_free_slot() || self.first_due(now).is_none() {
            return;
        }
        let running = self.jobs.values_mut().filter_map(|job| job.running.as_mut());
        let stoppable = running.filter(|running| running.is_stuck && !running.definition.writes);
        if let Some(running) = stoppable.min_by_key(|running| running.progressed) {
            running.gives_way = true;
        }
    }
}
