//! What hears a run as it goes.

use crate::{Difference, Failure, RepairResult, Result, RunResult, RunStart, TableResult};

/// Receives a run's results as they are found. An error from any method ends the run as failed.
pub trait Reporter: Send {
    /// The reporter that this one stands in front of. It hears all that this one has no method for.
    fn inner(&mut self) -> Option<&mut dyn Reporter> {
        None
    }

    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.start(start))
    }

    /// Called before any row is read.
    fn planned(&mut self, choices: &crate::Choices) {
        self.inner().into_iter().for_each(|inner| inner.planned(choices));
    }

    fn difference(&mut self, difference: &Difference) -> Result<()>;

    /// Called once for each table, after the last of its differences.
    fn table(&mut self, table: &TableResult) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.table(table))
    }

    /// Called when work pauses, and often: a chance to pass on what is buffered.
    fn flush(&mut self) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.flush())
    }

    /// Called last, also when the run has failed.
    fn finish(&mut self, run: &RunResult) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.finish(run))
    }

    /// Called in a repair for each change that cannot be made. `difference` is called for each planned change.
    fn failure(&mut self, failure: &Failure) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.failure(failure))
    }

    /// Takes the place of `table` and `finish` in a repair.
    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.repaired(run))
    }
}
