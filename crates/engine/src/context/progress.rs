//! Counters that a display can poll.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

/// Rows of both sides count. The figures are for people: a range that is read twice counts twice.
#[derive(Debug, Default)]
pub struct Progress {
    expected_rows: AtomicU64,
    rows: AtomicU64,
    activity: Mutex<String>,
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
    }

    pub(crate) fn set_activity(&self, activity: String) {
        *self.activity.lock() = activity;
    }
}
