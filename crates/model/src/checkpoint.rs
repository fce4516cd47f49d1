//! Where a comparison saves its progress, so that another process can resume it.

use crate::{Difference, Result};

/// One run's checkpoints. All bytes are the engine's own, and may hold row values. A table goes by its
/// `Subject::number`, and a range by an id that the engine picks.
pub trait Checkpoints: Sync {
    /// What `save_plan` was given, if it was ever called.
    fn plan(&self) -> Result<Option<Vec<u8>>>;

    fn save_plan(&self, plan: &[u8]) -> Result<()>;

    /// Saves `count` findings as one part of an unfinished range. They are ignored until the range is committed.
    fn stage(&self, range: i64, part: u32, findings: &[u8], count: u64) -> Result<()>;

    /// Saves a finished range with all its staged parts. A store that is full may save neither.
    fn commit(&self, table: usize, range: i64, summary: &[u8]) -> Result<()>;

    /// The summaries of the table's committed ranges, in any order.
    fn ranges(&self, table: usize) -> Result<Vec<Vec<u8>>>;

    fn findings(&self, range: i64, part: u32) -> Result<Option<Vec<u8>>>;

    /// Passes on, in key order, those of the table's reported differences whose `Difference::order` is from `first` to
    /// `last`. Any of them may be absent, since the reporter may not have stored it.
    fn reported(
        &self,
        table: usize,
        first: &[u8],
        last: &[u8],
        take: &mut dyn FnMut(&Difference) -> Result<()>,
    ) -> Result<()>;

    /// Drops the table's committed ranges.
    fn forget(&self, table: usize) -> Result<()>;
}
