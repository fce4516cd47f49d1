//! What the rechecks remember of one table, mainly for when it is read again.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

/// A table with more wrong keys than this is not read again, which bounds the memory.
const MAX_WRONG: usize = 100_000;
/// Beyond so many, a key that is in flight in two readings counts twice.
const MAX_CAUGHT_UP: usize = 1_000_000;

#[derive(Default)]
pub(crate) struct TableState {
    /// Hashes of the keys that were reported, and of those that were found on neither side.
    wrong: HashSet<u64>,
    gone: HashSet<u64>,
    caught_up: HashSet<u64>,
    /// Set when a row that was wrong behind a fence disappears from both sides. It may have moved to another key.
    pub may_have_moved: bool,
    /// Whether a value was seen to go from A to B and back within one round.
    pub is_flickering: bool,
}

impl TableState {
    pub(super) fn report(&mut self, key: &[u8]) {
        self.wrong.extend((!self.is_full()).then(|| xxh3_64(key)));
    }

    pub(crate) fn is_reported(&self, key: &[u8]) -> bool {
        self.wrong.contains(&xxh3_64(key))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.wrong.len() >= MAX_WRONG
    }

    /// Notes a key that was in flight. Returns whether it was noted before.
    pub(super) fn has_caught_up_again(&mut self, key: &[u8]) -> bool {
        let hash = xxh3_64(key);
        if self.caught_up.len() < MAX_CAUGHT_UP {
            !self.caught_up.insert(hash)
        } else {
            self.caught_up.contains(&hash)
        }
    }

    /// Notes a key that neither side has. Returns whether it was noted before, in which case a scan has seen it since.
    pub(super) fn is_gone_again(&mut self, key: &[u8]) -> bool {
        !self.gone.insert(xxh3_64(key))
    }
}
