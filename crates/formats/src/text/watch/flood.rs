//! Keeps a flood of like events from drowning a log: a few are let through each minute, and the rest are counted.

use std::collections::BTreeMap;
use std::time::Duration;

use rowproof_model::DateTime;

const WINDOW: Duration = Duration::from_secs(60);

pub(super) struct Flood<K> {
    /// How many are let through in a window, of all keys together.
    most: usize,
    began: Option<DateTime>,
    passed: BTreeMap<K, usize>,
    total: usize,
    held: BTreeMap<K, u64>,
    is_rising: bool,
    was_counted: bool,
}

impl<K: Ord> Flood<K> {
    pub(super) fn new(most: usize) -> Self {
        let (passed, held) = (BTreeMap::new(), BTreeMap::new());
        Flood { most, began: None, passed, total: 0, held, is_rising: false, was_counted: false }
    }

    /// Whether this event is among the first `most` of its key. If not, it is counted.
    pub(super) fn lets_through(&mut self, key: K, most: usize, now: DateTime) -> bool {
        self.began.get_or_insert(now);
        let passes = self.total < self.most && self.passed.get(&key).copied().unwrap_or(0) < most;
        if passes {
            self.total += 1;
            *self.passed.entry(key).or_default() += 1;
        } else {
            self.is_rising = true;
            *self.held.entry(key).or_default() += 1;
        }
        passes
    }

    /// The counts that it is time to give: after a window's first burst, and at the window's end.
    pub(super) fn due(&mut self, now: DateTime) -> BTreeMap<K, u64> {
        let is_rising = std::mem::take(&mut self.is_rising);
        if self.began.is_some_and(|began| now < began || now.since(began) >= WINDOW) {
            return self.end();
        }
        if is_rising || self.was_counted || self.held.is_empty() {
            return BTreeMap::new();
        }
        self.was_counted = true;
        std::mem::take(&mut self.held)
    }

    /// Ends the window, and gives every count.
    pub(super) fn end(&mut self) -> BTreeMap<K, u64> {
        std::mem::replace(self, Flood::new(self.most)).held
    }
}
