//! Finding the changes that many rows share, in bounded memory, by the method of Misra and Gries.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::change::{Change, Clue};

pub(super) struct Frequent {
    /// A change is frequent if it has one in so many of the clues.
    share: u64,
    clues: u64,
    /// Each count is too low by at most `lost`.
    counts: HashMap<Change, u64>,
    lost: u64,
    /// Those that some row shows plainly. There are few such changes, and they need not be frequent.
    plain: BTreeSet<Change>,
}

impl Frequent {
    pub(super) fn new(share: u64) -> Self {
        Frequent { share, clues: 0, counts: HashMap::default(), lost: 0, plain: BTreeSet::new() }
    }

    pub(super) fn add(&mut self, clue: &Clue) {
        if clue.is_plain() {
            self.plain.insert(clue.change);
            return;
        }
        self.clues += 1;
        *self.counts.entry(clue.change).or_default() += 1;
        if self.counts.len() as u64 > 3 * self.share {
            self.lost += 1;
            self.counts.retain(|_, count| {
                *count -= 1;
                *count > 0
            });
        }
    }

    /// Adds what was found among other clues. The counts' errors add up too.
    pub(super) fn absorb(&mut self, other: Frequent) {
        (self.clues, self.lost) = (self.clues + other.clues, self.lost + other.lost);
        other.counts.into_iter().for_each(|(change, count)| *self.counts.entry(change).or_default() += count);
        self.plain.extend(other.plain);
    }

    /// The fewest rows that a frequent change has. It does not depend on the order of the clues.
    pub(super) fn least(&self) -> u64 {
        self.clues / self.share
    }

    /// Every plain or frequent change, and some others that depend on the order.
    pub(super) fn candidates(self) -> impl Iterator<Item = Change> {
        let (least, lost) = (self.least(), self.lost);
        let likely = self.counts.into_iter().filter(move |(_, count)| count + lost >= least);
        likely.map(|(change, _)| change).chain(self.plain)
    }
}
