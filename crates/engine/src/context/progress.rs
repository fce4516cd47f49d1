//! Counters that a display can poll.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

/// Rows of both sides count. The figures are for people: a range that is read twice counts twice.
#[derive(Debug, Default)]
pub struct Progress {
    expected_rows: AtomicU64,
    rows: AtomicU64,
    activity: Mutex<String>,
    steps: AtomicU64,
    /// How often a server has said that it is still running a query.
    assurances: AtomicU64,
    /// How many threads are waiting on purpose.
    pauses: AtomicU64,
    /// The last lock that a server named, and the steps that had been done by then.
    lock: Mutex<Option<(String, u64)>>,
}

impl Progress {
    /// The rows read so far, and an estimate of all of them.
    pub fn rows(&self) -> (u64, u64) {
        (self.rows.load(Ordering::Relaxed), self.expected_rows.load(Ordering::Relaxed))
    }

    /// What the run is working on now.
    pub fn activity(&self) -> String {
        self.activity.lock().clone()
    }

    /// Rises with every piece of work, also with one that reads no row. While it stands still, the run is waiting.
    pub fn steps(&self) -> u64 {
        self.steps.load(Ordering::Relaxed)
    }

    /// Rises with the steps, and also during a long query, if its server can say that it is running it.
    pub fn signs_of_life(&self) -> u64 {
        self.steps() + self.assurances.load(Ordering::Relaxed)
    }

    /// Whether the run waits on purpose, as for a recheck or for its throttle.
    pub fn is_pausing(&self) -> bool {
        self.pauses.load(Ordering::Relaxed) > 0
    }

    /// The lock that has held the run up since its last step, if a server shows one.
    pub fn awaited_lock(&self) -> Option<String> {
        self.lock.lock().clone().filter(|(_, steps)| *steps == self.steps()).map(|(lock, _)| lock)
    }

    /// Takes the figures of work that another process does.
    pub fn mirror(&self, (rows, expected_rows): (u64, u64), activity: String) {
        self.rows.store(rows, Ordering::Relaxed);
        self.expected_rows.store(expected_rows, Ordering::Relaxed);
        self.set_activity(activity);
    }

    pub(crate) fn expect(&self, rows: u64) {
        self.expected_rows.fetch_add(rows, Ordering::Relaxed);
    }

    pub(crate) fn add(&self, rows: u64) {
        self.rows.fetch_add(rows, Ordering::Relaxed);
        self.step();
    }

    pub(crate) fn step(&self) {
        self.steps.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn pausing(&self, wait: impl FnOnce()) {
        self.pauses.fetch_add(1, Ordering::Relaxed);
        wait();
        self.pauses.fetch_sub(1, Ordering::Relaxed);
    }

    pub(crate) fn set_awaited_lock(&self, lock: String) {
        *self.lock.lock() = Some((lock, self.steps()));
    }

    pub(crate) fn note_server_at_work(&self) {
        *self.lock.lock() = None;
        self.assurances.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn set_activity(&self, activity: String) {
        *self.activity.lock() = activity;
        self.step();
    }
}
