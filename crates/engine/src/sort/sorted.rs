//! Sorted runs, merged into one sequence.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use rowproof_model::Result;

use super::buffer::Buffer;
use super::record::Record;
use super::spill::{RunReader, cannot_read};

#[derive(Default)]
pub(crate) struct Sorted {
    runs: BinaryHeap<Box<Run>>,
}

pub(super) struct Run {
    records: Records,
    /// The failed attempts, whose records are skipped. Ascending.
    failed_attempts: Vec<u32>,
    /// Of the first record.
    prefix: [u64; 2],
}

pub(super) enum Records {
    /// With the number of records reached so far.
    Memory(Buffer, usize),
    Disk(RunReader),
}

impl Run {
    pub(super) fn new(records: Records, failed_attempts: &[u32]) -> Self {
        Run { records, failed_attempts: failed_attempts.to_vec(), prefix: [0; 2] }
    }

    #[inline]
    fn head(&self) -> Option<Record<'_>> {
        match &self.records {
            Records::Memory(buffer, reached) => buffer.get(reached.checked_sub(1)?),
            Records::Disk(reader) => reader.head(),
        }
    }

    /// Returns whether there is a next record.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        loop {
            match &mut self.records {
                Records::Memory(_, reached) => *reached += 1,
                Records::Disk(reader) => reader.advance()?,
            }
            let Some(head) = self.head() else { return Ok(false) };
            if self.failed_attempts.binary_search(&head.attempt).is_err() {
                self.prefix = head.prefix();
                return Ok(true);
            }
        }
    }
}

/// Reversed, so that the heap's greatest run has the least key.
impl Ord for Run {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other
            .prefix
            .cmp(&self.prefix)
            .then_with(|| other.head().map(|head| head.key).cmp(&self.head().map(|head| head.key)))
    }
}

impl PartialOrd for Run {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Run {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Run {}

impl Sorted {
    pub(super) fn new(runs: impl IntoIterator<Item = Run>) -> Result<Self> {
        let mut sorted = Sorted::default();
        for mut run in runs {
            if run.advance()? {
                sorted.runs.push(Box::new(run));
            }
        }
        Ok(sorted)
    }

    /// Passes the record with the lowest key to `take`. Returns whether there was one.
    #[inline]
    pub(crate) fn next(&mut self, take: impl FnOnce(Record<'_>) -> Result<()>) -> Result<bool> {
        let Some(mut run) = self.runs.peek_mut() else { return Ok(false) };
        run.head().map(take).transpose()?;
        if !run.advance()? {
            PeekMut::pop(run);
        }
        Ok(true)
    }

    /// Takes the next value that `Sorter::push_item` was given.
    pub(crate) fn next_item<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let mut item = None;
        self.next(|record| {
            postcard::from_bytes(record.row.as_bytes()).map(|it| item = Some(it)).map_err(cannot_read)
        })?;
        Ok(item)
    }
}

impl FromIterator<Sorted> for Sorted {
    fn from_iter<I: IntoIterator<Item = Sorted>>(parts: I) -> Self {
        Sorted { runs: parts.into_iter().flat_map(|part| part.runs).collect() }
    }
}
