//! Taking turns on one thread. Whenever the watch sleeps or calls a server, time passes and its other jobs may run.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{Date, DateTime, WatchStatus};

use super::promises::Differences;
use super::saved::Saved;
use super::world::{Event, World};
use crate::watch::steps::{Job, Steps};
use crate::{Clock, Stop};

const START: Date = Date { year: 2026, month: 3, day: 1 };
const LONGEST_TURN_MICROS: u64 = 80_000;

/// How many jobs may be in the middle of a step when a call is interrupted by another.
const DEEPEST: usize = 3;

thread_local! {
    static STEPS: RefCell<Option<Rc<Steps<'static>>>> = const { RefCell::new(None) };
    static AT_WORK: RefCell<Vec<Job>> = const { RefCell::new(Vec::new()) };
}

pub struct Stage {
    pub world: Mutex<World>,
    pub saved: Saved,
    /// What the running watch's events add up to, and its last status.
    pub open: Mutex<Differences>,
    pub status: Mutex<Option<WatchStatus>>,
    /// When the proof that is under way is given up.
    pub deadline: Mutex<Option<(Duration, Arc<Stop>)>>,
    /// Each job takes one turn in so many, so that any of them may fall far behind the others.
    odds: [u8; Job::ALL.len()],
}

impl Stage {
    pub fn new(mut world: World, saved: Saved) -> Stage {
        let odds = Job::ALL.map(|_| world.random.choice([1, 1, 2, 3, 12]).unwrap());
        let (open, status, deadline) = Default::default();
        Stage { world: Mutex::new(world), saved, open, status, deadline, odds }
    }

    pub fn set_steps(steps: Option<Steps<'static>>) {
        drop(STEPS.replace(steps.map(Rc::new)));
    }

    pub fn elapsed_at(time: DateTime) -> Duration {
        let days = time.date.days().unwrap() - START.days().unwrap();
        Duration::from_secs(days as u64 * 86_400) + Duration::from_nanos(time.nanos as u64)
    }

    /// Before a server answers.
    pub fn interrupt(&self) {
        let mut world = self.world.lock();
        let (micros, is_slow) = (world.random.u64(..2000), world.random.u8(..12) == 0);
        drop(world);
        match is_slow && AT_WORK.with_borrow(Vec::len) < DEEPEST {
            true => self.take_turns(),
            false => self.advance(Duration::from_micros(micros)),
        }
    }

    pub fn pass(&self, duration: Duration) {
        let until = self.elapsed() + duration;
        while let Some(left) = until.checked_sub(self.elapsed()).filter(|left| !left.is_zero()) {
            self.advance(left.min(Duration::from_micros(LONGEST_TURN_MICROS)));
            self.step_jobs();
        }
    }

    pub fn take_turns(&self) {
        let micros = self.world.lock().random.u64(..LONGEST_TURN_MICROS);
        self.advance(Duration::from_micros(micros));
        self.step_jobs();
    }

    fn advance(&self, duration: Duration) {
        let mut world = self.world.lock();
        world.advance(duration);
        if world.requests.iter().any(|&request| request != Event::Proof) {
            self.saved.fail_after(world.random.u32(..4));
        }
        let now = world.now;
        drop(world);
        if let Some((_, stop)) = self.deadline.lock().take_if(|(deadline, _)| now >= *deadline) {
            stop.request();
        }
    }

    fn step_jobs(&self) {
        let Some(steps) = STEPS.with_borrow(Clone::clone) else { return };
        let (mut world, mut jobs) = (self.world.lock(), Vec::new());
        for (job, odds) in Job::ALL.into_iter().zip(self.odds) {
            jobs.extend((world.random.u8(..odds) == 0).then_some(job));
        }
        world.random.shuffle(&mut jobs);
        drop(world);
        for job in jobs {
            if AT_WORK.with_borrow(|all| all.iter().filter(|&&other| other == job).count() < 2) {
                AT_WORK.with_borrow_mut(|all| all.push(job));
                steps.step(job);
                AT_WORK.with_borrow_mut(Vec::pop);
            }
        }
    }
}

impl Clock for Stage {
    fn elapsed(&self) -> Duration {
        self.world.lock().now
    }

    fn now(&self) -> DateTime {
        START.midnight().plus(self.elapsed().as_millis() as i64 * 1_000_000).unwrap()
    }

    fn sleep(&self, duration: Duration, stop: &Stop) {
        if !stop.is_requested() {
            self.pass(duration);
        }
    }
}
