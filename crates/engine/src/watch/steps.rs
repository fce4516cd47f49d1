//! A running watch as a set of jobs, each of which does a little at a time. `run` gives each a thread, and a
//! simulation takes them in turn.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{Error, Result, Side, Sides, WatchReporter};

use super::compare::Lane;
use super::drain::Drain;
use super::gate::Gate;
use super::planning::Planning;
use super::{Watch, check_request};
use crate::Stop;
use crate::context::CancelGuard;
use crate::live::Follower;

/// How long a job that has nothing to do sleeps, and the same while a proof waits.
const IDLE_PAUSE: Duration = Duration::from_millis(50);
const URGENT_PAUSE: Duration = Duration::from_millis(4);

pub(super) const RECHECK_THREADS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Job {
    Drain(Side),
    Plan,
    Gate,
    Judge,
    Recheck,
    /// Large and small tables are compared apart, so that a small one never waits for hours.
    Compare {
        large: bool,
    },
    Status,
}

impl Job {
    pub(super) const ALL: [Job; 9] = [
        Job::Drain(Side::Source),
        Job::Drain(Side::Target),
        Job::Plan,
        Job::Gate,
        Job::Judge,
        Job::Recheck,
        Job::Compare { large: true },
        Job::Compare { large: false },
        Job::Status,
    ];

    /// Several, where one slow table would otherwise hold up the others.
    fn threads(self) -> usize {
        match self {
            Job::Judge => 2,
            Job::Recheck => RECHECK_THREADS,
            _ => 1,
        }
    }
}

pub(super) struct Steps<'w> {
    pub watch: &'w Watch<'w>,
    /// Its lock also guards the records. It is taken before the board's.
    pub reporter: Mutex<&'w mut dyn WatchReporter>,
    pub follower: Arc<Follower>,
    drains: Sides<Mutex<Drain<'w>>>,
    planning: Mutex<Planning>,
    gates: Mutex<Vec<Gate>>,
    large_lane: Mutex<Lane>,
    small_lane: Mutex<Lane>,
    next_status: Mutex<Duration>,
    _follows_caller: CancelGuard<'w>,
}

struct StopOnDrop<'a>(&'a Stop);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.request();
    }
}

impl Watch<'_> {
    /// Makes the first plan, and goes on from the saved state.
    pub(super) fn begin<'w>(&'w self, reporter: &'w mut dyn WatchReporter) -> Result<Steps<'w>, Vec<Error>> {
        check_request(&self.request)?;
        let follows_caller = self.caller.stop.guard(self.context.stop.clone())?;
        let plan = self.make_plan(&self.context, &self.request)?;
        if !self.keeps_going && plan.problems().next().is_some() {
            return Err(plan.problems().cloned().collect());
        }
        self.restore()?;
        let steps = Steps {
            watch: self,
            reporter: Mutex::new(reporter),
            follower: Arc::new(Follower::new(&self.versions)),
            drains: Sides::try_from_fn(|side| Drain::new(self, side).map(Mutex::new))?,
            planning: Mutex::new(Planning::new(self.now())),
            gates: Mutex::default(),
            large_lane: Mutex::default(),
            small_lane: Mutex::default(),
            next_status: Mutex::default(),
            _follows_caller: follows_caller,
        };
        let began = self.board.lock().next_tick();
        steps.install(plan, began)?;
        steps.repeat_open()?;
        Ok(steps)
    }
}

impl Steps<'_> {
    /// Returns whether there was anything to do. A job that has one thread does nothing while it is already at work.
    pub(super) fn step(&self, job: Job) -> bool {
        let outcome = self.watch.context.stop.check().and_then(|()| match job {
            Job::Drain(side) => self.drains[side].try_lock().map_or(Ok(false), |mut drain| drain.step()),
            Job::Plan => self.planning.try_lock().map_or(Ok(false), |mut planning| self.plan(&mut planning)),
            Job::Gate => Ok(self.gates.try_lock().is_some_and(|mut gates| self.watch.pass_gates(&mut gates))),
            Job::Judge => self.judge(),
            Job::Recheck => self.recheck(),
            Job::Compare { large } => {
                let lane = if large { &self.large_lane } else { &self.small_lane };
                lane.try_lock().map_or(Ok(false), |mut lane| self.watch.compare(&mut lane, large))
            }
            Job::Status => self.next_status.try_lock().map_or(Ok(false), |mut next| self.tell(&mut next)),
        });
        // A job deals with the servers' errors itself. Any other error has stopped the watch, or ends it here.
        outcome.unwrap_or_else(|error| {
            if !self.watch.context.stop.is_requested() {
                let _ = self.watch.or_end::<()>(Err(error));
            }
            false
        })
    }

    pub(super) fn run_on_threads(&self) {
        let context = &self.watch.context;
        let work = |job: Job| {
            // If a thread panics, the scope would otherwise wait for the others for ever.
            let _stopper = StopOnDrop(&context.stop);
            while !context.stop.is_requested() {
                if !self.step(job) {
                    let is_awaited = self.watch.board.lock().proofs > 0;
                    context.clock.sleep(if is_awaited { URGENT_PAUSE } else { IDLE_PAUSE }, &context.stop);
                }
            }
        };
        std::thread::scope(|scope| {
            for job in Job::ALL.into_iter().flat_map(|job| std::iter::repeat_n(job, job.threads())) {
                scope.spawn(move || work(job));
            }
        });
    }

    /// Gives the last status, unless the watch has failed.
    pub(super) fn end(self) -> Result<(), Vec<Error>> {
        let fatal = self.watch.fatal.lock().clone();
        fatal.map_or_else(|| self.tell_now(), Err).map_err(Vec::from)
    }
}
