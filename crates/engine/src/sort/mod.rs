//! Sorting rows by key within a memory budget, spilling to unnamed temporary files.

mod buffer;
mod record;
mod sorted;
mod spill;

use std::path::Path;

use rowproof_model::{Result, Row};

use buffer::Buffer;
use record::Record;
pub(crate) use sorted::Sorted;
use sorted::{Records, Run};
use spill::Spill;

pub(crate) struct Sorter<'a> {
    folder: &'a Path,
    budget: usize,
    buffer: Buffer,
    spill: Option<Spill<'a>>,
    /// Each row is tagged with the read that it came from, so that the rows of a failed read can be skipped.
    attempt: u32,
    failed_attempts: Vec<u32>,
}

impl<'a> Sorter<'a> {
    pub(crate) fn new(folder: &'a Path, budget: usize) -> Self {
        Sorter {
            folder,
            budget,
            buffer: Buffer::default(),
            spill: None,
            attempt: 0,
            failed_attempts: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, key: &[u8], row: Row<'_>) -> Result<()> {
        self.buffer.push(Record { attempt: self.attempt, key, row });
        if self.buffer.bytes() >= self.budget { self.spill_buffer() } else { Ok(()) }
    }

    /// Like `push`, for any value. `Sorted::next_item` gives it back.
    pub(crate) fn push_item(&mut self, key: &[u8], item: &impl serde::Serialize) -> Result<()> {
        self.push(key, Row::from_bytes(&postcard::to_stdvec(item).map_err(spill::cannot_read)?))
    }

    /// Runs `read`, and forgets the rows that it pushed if it fails.
    pub(crate) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.attempt += 1;
        read(self).inspect_err(|_| self.failed_attempts.push(self.attempt))
    }

    fn spill_buffer(&mut self) -> Result<()> {
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Spill::create(self.folder)?),
        };
        tracing::debug!("a sort spills {} KiB to {}", self.buffer.bytes() >> 10, self.folder.display());
        self.buffer.sort();
        (0..).map_while(|at| self.buffer.get(at)).try_for_each(|record| spill.write(record))?;
        self.buffer.clear();
        spill.end_run()
    }

    /// Sorts what is left, which is the slow part, so each thread calls it for its own sorter.
    pub(crate) fn finish(mut self) -> Result<Sorted> {
        if self.spill.is_some() {
            self.spill_buffer()?;
        }
        let Sorter { folder, budget, mut buffer, spill, failed_attempts, .. } = self;
        let Some(mut spill) = spill else {
            buffer.sort();
            return Sorted::new([Run::new(Records::Memory(buffer, 0), &failed_attempts)]);
        };
        drop(buffer);
        while !spill.fits(budget) {
            spill = merge_runs(spill, folder, budget, &failed_attempts)?;
        }
        Sorted::new(spill.into_readers()?.map(|reader| Run::new(Records::Disk(reader), &failed_attempts)))
    }
}

/// One pass, which merges as many runs at a time as `budget` can read, and at least two.
fn merge_runs<'a>(
    spill: Spill<'_>,
    folder: &'a Path,
    budget: usize,
    failed_attempts: &[u32],
) -> Result<Spill<'a>> {
    let (mut readers, mut merged) = (spill.into_readers()?.peekable(), Spill::create(folder)?);
    while readers.peek().is_some() {
        let (mut runs, mut held) = (Vec::new(), 0);
        while let Some(reader) = readers.next_if(|reader| runs.len() < 2 || held + reader.memory <= budget) {
            held += reader.memory;
            runs.push(Run::new(Records::Disk(reader), failed_attempts));
        }
        let mut sorted = Sorted::new(runs)?;
        while sorted.next(|record| merged.write(record))? {}
        merged.end_run()?;
    }
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use rowproof_model::Error;

    use super::*;

    #[test]
    fn rows_come_out_in_order_at_any_budget_without_those_of_failed_reads() {
        let folder = tempfile::tempdir().unwrap();
        for budget in [1, 500, 100_000, usize::MAX] {
            let (mut random, mut kept) = (fastrand::Rng::with_seed(7), Vec::new());
            let mut sorter = Sorter::new(folder.path(), budget);
            for read in 0..6 {
                let keys: Vec<Vec<u8>> =
                    (0..200).map(|_| (0..random.usize(..40)).map(|_| random.u8(..2)).collect()).collect();
                let outcome = sorter.attempt(|sorter| {
                    keys.iter().try_for_each(|key| sorter.push(key, Row::from_bytes(&key.repeat(50))))?;
                    if read % 3 == 1 { Err(Error::new("cancelled")) } else { Ok(()) }
                });
                kept.extend(keys.into_iter().filter(|_| outcome.is_ok()));
            }
            let (mut sorted, mut found) = (sorter.finish().unwrap(), Vec::new());
            let mut keep = |record: Record<'_>| {
                assert_eq!(record.row.as_bytes(), record.key.repeat(50));
                found.push(record.key.to_vec());
                Ok(())
            };
            while sorted.next(&mut keep).unwrap() {}
            kept.sort();
            assert_eq!(found, kept, "budget {budget}");
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
