//! What hears a run as it goes.

use std::any::Any;

use crate::{Difference, Error, Failure, RepairResult, Result, RunResult, RunStart, TableResult};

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

    /// Called after `start`, by each thread that is about to call `differences`.
    fn encoder(&mut self) -> Box<dyn Encoder> {
        Box::new(())
    }

    /// Like `difference`, for several of one table. `encoder` came from this reporter, and has just encoded them.
    fn differences(&mut self, differences: &[Difference], _encoder: &mut dyn Encoder) -> Result<()> {
        differences.iter().try_for_each(|difference| self.difference(difference))
    }

    /// Called once for each table, after the last of its differences.
    fn table(&mut self, table: &TableResult) -> Result<()> {
        self.inner().map_or(Ok(()), |inner| inner.table(table))
    }

    /// Called when work pauses, and often: what is buffered is to be passed on.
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

/// The part of a reporter's work on differences that threads can do side by side, before each takes its turn at the
/// reporter. It keeps the outcome for `Reporter::differences`.
pub trait Encoder: Any + Send {
    fn encode(&mut self, differences: &[Difference]);
}

/// For a reporter that has no such work.
impl Encoder for () {
    fn encode(&mut self, _differences: &[Difference]) {}
}

impl dyn Encoder {
    /// Itself, as the type that its reporter made.
    pub fn downcast<T: Encoder>(&mut self) -> Result<&mut T> {
        (self as &mut dyn Any).downcast_mut().ok_or_else(|| {
            Error::new("a report was handed differences that were encoded for another")
                .with_help("this is a bug: please report it")
        })
    }
}
