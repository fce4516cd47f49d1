//! Records that are written once and read several times. All but the newest are in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::record::Record;
use crate::Strategy;
use crate::context::threads::in_parallel;

const CHUNK_BYTES: usize = 64 << 10;

/// Enough for about 15 million changed values.
const MOST_BYTES: u64 = 1 << 30;

/// Each thread that reads has its own sums, which can take several megabytes.
const MOST_THREADS: usize = 4;
const FEWEST_CHUNKS_FOR_A_THREAD: usize = 2;

/// Packed records, each after its length.
#[derive(Default)]
pub(super) struct Records {
    bytes: Vec<u8>,
    len: usize,
}

impl Records {
    pub(super) fn push(&mut self, record: &Record<'_>) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; 4]);
        record.write(&mut self.bytes);
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
        self.len += 1;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn each(&self, mut take: impl FnMut(&Record<'_>)) {
        let mut record = Record::default();
        for bytes in records_in(&self.bytes) {
            if record.read(bytes).is_some() {
                take(&record);
            }
        }
    }
}

fn records_in(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let record;
        (record, bytes) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(record)
    })
}

/// A part of the file that was written whole.
struct Chunk {
    bytes: Range<u64>,
    first_record: usize,
}

pub(super) struct Spool {
    folder: PathBuf,
    threads: usize,
    file: Option<Mutex<File>>,
    chunks: Vec<Chunk>,
    /// How many records the chunks hold. Those in `newest` follow them.
    stored: usize,
    newest: Records,
    is_full: bool,
}

impl Spool {
    pub(super) fn new(strategy: &Strategy) -> Self {
        let (file, chunks, stored, newest, is_full) = Default::default();
        let (folder, threads) = (strategy.temp_dir.clone(), strategy.threads.min(MOST_THREADS));
        Spool { folder, threads, file, chunks, stored, newest, is_full }
    }

    pub(super) fn len(&self) -> usize {
        self.stored + self.newest.len
    }

    /// Whether it has reached its limit, or the disk's. No record has been lost, but it should get no more.
    pub(super) fn is_full(&self) -> bool {
        self.is_full
    }

    pub(super) fn extend(&mut self, records: &Records) {
        self.newest.bytes.extend_from_slice(&records.bytes);
        self.newest.len += records.len;
        if self.newest.bytes.len() >= CHUNK_BYTES {
            self.is_full = !self.store().is_ok_and(|size| size < MOST_BYTES);
        }
    }

    /// Returns the size of the file.
    fn store(&mut self) -> io::Result<u64> {
        let file = match &mut self.file {
            Some(file) => file.get_mut(),
            none => none.insert(Mutex::new(tempfile::tempfile_in(&self.folder)?)).get_mut(),
        };
        let start = self.chunks.last().map_or(0, |last| last.bytes.end);
        let end = start + self.newest.bytes.len() as u64;
        file.seek(SeekFrom::Start(start))?;
        file.write_all(&self.newest.bytes)?;
        self.chunks.push(Chunk { bytes: start..end, first_record: self.stored });
        self.stored += std::mem::take(&mut self.newest.len);
        self.newest.bytes.clear();
        Ok(end)
    }

    /// Adds up the records whose numbers `is_wanted`, on several threads. Each gets a sum from `start`, and passes a
    /// stretch of the records to `add`, each after its number. Then the first stretch's sum `absorb`s the others, in order.
    pub(super) fn sum<S: Send>(
        &self,
        is_wanted: impl Fn(usize) -> bool + Sync,
        start: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, usize, &Record<'_>) + Sync,
        absorb: impl Fn(&mut S, S),
    ) -> io::Result<S> {
        let (count, next) = (self.chunks.len(), AtomicUsize::new(0));
        let threads = self.threads.min(count / FEWEST_CHUNKS_FOR_A_THREAD).max(1);
        let add_all = |sum: &mut S, first: usize, bytes: &[u8]| {
            let mut record = Record::default();
            for (number, bytes) in (first..).zip(records_in(bytes)).filter(|&(number, _)| is_wanted(number)) {
                record.read(bytes).ok_or(io::ErrorKind::InvalidData)?;
                add(sum, number, &record);
            }
            io::Result::Ok(())
        };
        let read = |stretch: usize| -> io::Result<S> {
            let (mut sum, mut bytes) = (start(), Vec::new());
            for chunk in &self.chunks[count * stretch / threads..count * (stretch + 1) / threads] {
                self.read(chunk, &mut bytes)?;
                add_all(&mut sum, chunk.first_record, &bytes)?;
            }
            if stretch + 1 == threads {
                add_all(&mut sum, self.stored, &self.newest.bytes)?;
            }
            Ok(sum)
        };
        let mut sums = in_parallel(threads, || {
            let stretch = next.fetch_add(1, Ordering::Relaxed);
            (stretch, read(stretch))
        });
        sums.sort_by_key(|&(stretch, _)| stretch);
        let mut sums = sums.into_iter().map(|(_, sum)| sum);
        let mut whole = sums.next().unwrap_or_else(|| Ok(start()))?;
        for sum in sums {
            absorb(&mut whole, sum?);
        }
        Ok(whole)
    }

    fn read(&self, chunk: &Chunk, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.resize((chunk.bytes.end - chunk.bytes.start) as usize, 0);
        let mut file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.lock();
        file.seek(SeekFrom::Start(chunk.bytes.start))?;
        file.read_exact(bytes)
    }
}
