//! From the sightings of one key to what the log rules about it. No I/O.

use rowproof_model::RowBuf;
use serde::{Deserialize, Serialize};

use super::versions::Mark;

/// A copy of a counter that is a little short holds a rightful version in most rounds. So a row in which only numbers
/// change must be rightful in this many, and in more if it has been caught before.
const ROUNDS_FOR_COUNTER: u32 = 8;
const ROUNDS_FOR_STRUCK_COUNTER: u32 = 60;
const ROUNDS_FOR_STRUCK_ROW: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Ruling {
    /// The reads alone decide.
    #[default]
    None,
    /// It takes another quick round.
    Pending,
    /// The source may have changed between the reads, so no fault is persistent.
    Withheld,
    Persistent,
}

/// The start of a window of versions, and the source's rows as they were read just after it.
#[derive(Serialize, Deserialize)]
pub(super) struct Anchor {
    pub mark: Mark,
    pub rows: Vec<RowBuf>,
}

/// The ways in which the target has held what it could not rightly hold.
#[derive(Debug, Default)]
pub(super) struct Strikes {
    /// As `Fault::shape` gives them.
    shapes: Vec<u64>,
    /// The rightful rounds since the last strike.
    rightful: u32,
    /// Whether the source's row was written during any round.
    pub is_busy: bool,
}

impl Strikes {
    /// Returns those of `shapes` that were struck before.
    pub(super) fn strike(&mut self, shapes: Vec<u64>) -> Vec<u64> {
        let (repeated, new): (Vec<_>, Vec<_>) = shapes.into_iter().partition(|it| self.shapes.contains(it));
        self.shapes.extend(new);
        self.rightful = 0;
        repeated
    }

    /// Counts a rightful round, and returns whether there have been enough.
    pub(super) fn clear(&mut self, is_counter: bool) -> bool {
        self.rightful += 1;
        self.rightful
            >= match (is_counter, self.shapes.is_empty()) {
                (false, true) => 1,
                (false, false) => ROUNDS_FOR_STRUCK_ROW,
                (true, true) => ROUNDS_FOR_COUNTER,
                (true, false) => ROUNDS_FOR_STRUCK_COUNTER,
            }
    }

    /// Whether it has been rightful, and nothing else.
    pub(super) fn is_blameless(&self) -> bool {
        self.rightful > 0 && self.shapes.is_empty()
    }

    pub(super) fn is_worth_keeping(&self) -> bool {
        self.is_busy && !self.shapes.is_empty()
    }
}
