//! A comparison's answer and an undo's rows are worth more than their records, so they outlast a full disk.

use std::sync::atomic::{AtomicBool, Ordering};

use rowproof_model::{
    Checkpoints, Difference, Error, Journal, JournalEntry, JournalLoad, JournalTable, Result, pass_on,
};
use rowproof_store::RunCheckpoints;

/// Says what the run goes on without, and why.
pub fn warn(loss: &str, error: &Error) {
    tracing::warn!(help = error.help(), "{loss}: {error}");
}

/// Writes nothing after the first write that fails, so what is kept is what a kill would have left.
pub struct BestEffort {
    checkpoints: RunCheckpoints,
    is_broken: AtomicBool,
}

impl BestEffort {
    pub fn new(checkpoints: RunCheckpoints) -> Self {
        BestEffort { checkpoints, is_broken: AtomicBool::new(false) }
    }

    fn write(&self, write: impl FnOnce(&RunCheckpoints) -> Result<()>) -> Result<()> {
        if !self.is_broken.load(Ordering::SeqCst)
            && let Err(error) = write(&self.checkpoints)
            && !self.is_broken.swap(true, Ordering::SeqCst)
        {
            warn("this run keeps no more checkpoints", &error);
        }
        Ok(())
    }
}

impl Checkpoints for BestEffort {
    pass_on! { to self.checkpoints;
        fn plan(self: &Self) -> Result<Option<Vec<u8>>>;
        fn ranges(self: &Self, table: usize) -> Result<Vec<Vec<u8>>>;
        fn findings(self: &Self, range: i64, part: u32) -> Result<Option<Vec<u8>>>;
        fn reported(
            self: &Self, table: usize, first: &[u8], last: &[u8], take: &mut dyn FnMut(&Difference) -> Result<()>
        ) -> Result<()>;
    }

    fn save_plan(&self, plan: &[u8]) -> Result<()> {
        self.write(|checkpoints| checkpoints.save_plan(plan))
    }

    fn stage(&self, range: i64, part: u32, findings: &[u8], count: u64) -> Result<()> {
        self.write(|checkpoints| checkpoints.stage(range, part, findings, count))
    }

    fn commit(&self, table: usize, range: i64, summary: &[u8]) -> Result<()> {
        self.write(|checkpoints| checkpoints.commit(table, range, summary))
    }

    fn forget(&self, table: usize) -> Result<()> {
        self.write(|checkpoints| checkpoints.forget(table))
    }
}

/// An undo's own journal. The rows that it overwrites are in the repair's journal already.
pub struct DispensableJournal<'a> {
    pub journal: &'a mut dyn Journal,
    pub is_lost: &'a AtomicBool,
}

impl Journal for DispensableJournal<'_> {
    pass_on! { to self.journal;
        fn describe(self: &mut Self, tables: &[JournalTable]) -> Result<()>;
        fn record_loads(self: &mut Self, loads: &[JournalLoad]) -> Result<()>;
    }

    fn record(&mut self, entries: &[JournalEntry]) -> Result<()> {
        if !self.is_lost.load(Ordering::Relaxed) && self.journal.record(entries).is_err() {
            self.is_lost.store(true, Ordering::Relaxed);
            tracing::warn!(
                "this undo's own journal cannot be written, so only a new repair can take it back"
            );
        }
        Ok(())
    }
}
