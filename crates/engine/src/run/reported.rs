//! What a checkpoint keeps of differences that the reporter has stored: enough to find them there, and to know them.

use rowproof_model::{Checkpoints, Difference, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::merge::Causes;
use crate::rule::Cause;

/// One range's reported differences.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Reported {
    first_key: Vec<u8>,
    last_key: Vec<u8>,
    digest: Digest,
    /// They come from the values as the sides hold them, which a difference may show converted.
    pub causes: Causes,
}

/// It covers the time at which each was found, so that those of another reading of the range do not pass for them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Digest {
    count: u64,
    sum: u64,
}

impl Digest {
    fn add(&mut self, Difference { order, kind, checked, .. }: &Difference) {
        let seed = checked.nanos.cast_unsigned() << 2 | *kind as u64;
        (self.count, self.sum) = (self.count + 1, self.sum.wrapping_add(xxh3_64_with_seed(order, seed)));
    }
}

impl Reported {
    pub(super) fn is_empty(&self) -> bool {
        self.digest.count == 0
    }

    /// `differences` ascend, and follow those that were added before.
    pub(super) fn add(&mut self, differences: &[Difference], causes: &[(usize, Cause)]) {
        let Some((first, last)) = differences.first().zip(differences.last()) else { return };
        if self.is_empty() {
            self.first_key.clone_from(&first.order);
        }
        self.last_key.clone_from(&last.order);
        differences.iter().for_each(|difference| self.digest.add(difference));
        causes.iter().for_each(|&cause| *self.causes.entry(cause).or_default() += 1);
    }

    /// Passes on those that are stored, and returns whether they were all of them.
    pub(super) fn fetch(
        &self,
        checkpoints: &dyn Checkpoints,
        table: usize,
        mut take: impl FnMut(&Difference) -> Result<()>,
    ) -> Result<bool> {
        let mut stored = Digest::default();
        checkpoints.reported(table, &self.first_key, &self.last_key, &mut |difference| {
            stored.add(difference);
            take(difference)
        })?;
        Ok(stored == self.digest)
    }
}
