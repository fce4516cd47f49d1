//! A list of entries that keeps little in memory and the rest in a temporary file, and can be read many times.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use rowproof_model::{Error, Result, Row};

use super::entry::Entry;
use crate::context::Stop;
use crate::sort::Sorter;

/// Small, since a merge of shards has a spool open for every table that differs.
const CHUNK_BYTES: usize = 128 << 10;

/// What the search may use.
#[derive(Clone)]
pub(super) struct Scratch {
    pub folder: PathBuf,
    /// In bytes, for one sort.
    pub memory: usize,
    pub stop: Arc<Stop>,
}

pub(super) struct Spool {
    pub scratch: Scratch,
    /// Holds whole chunks, each after its length. The entries in `tail` follow them.
    file: Option<File>,
    chunks: u64,
    tail: Vec<u8>,
    pub len: u64,
    pub bytes: u64,
}

impl Spool {
    pub(super) fn new(scratch: &Scratch) -> Spool {
        Spool { scratch: scratch.clone(), file: None, chunks: 0, tail: Vec::new(), len: 0, bytes: 0 }
    }

    pub(super) fn push(&mut self, entry: Entry<'_>) -> Result<()> {
        let before = self.tail.len();
        entry.write(&mut self.tail);
        self.added(1, self.tail.len() - before)
    }

    /// Takes `count` entries that have been written one after another.
    pub(super) fn extend(&mut self, entries: &[u8], count: u64) -> Result<()> {
        self.tail.extend_from_slice(entries);
        self.added(count, entries.len())
    }

    fn added(&mut self, count: u64, bytes: usize) -> Result<()> {
        (self.len, self.bytes) = (self.len + count, self.bytes + bytes as u64);
        if self.tail.len() < CHUNK_BYTES {
            return Ok(());
        }
        self.scratch.stop.check()?;
        self.store().map_err(failure)
    }

    fn store(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.scratch.folder)?),
        };
        file.seek(SeekFrom::End(0))?;
        file.write_all(&(self.tail.len() as u64).to_le_bytes())?;
        file.write_all(&self.tail)?;
        self.chunks += 1;
        self.tail.clear();
        Ok(())
    }

    /// Passes each entry to `take`, which must not read this spool itself.
    pub(super) fn try_each(&self, mut take: impl FnMut(Entry<'_>) -> Result<()>) -> Result<()> {
        let mut take_all =
            |mut chunk: &[u8]| std::iter::from_fn(|| Entry::take(&mut chunk)).try_for_each(&mut take);
        if let Some(mut file) = self.file.as_ref() {
            let (mut length, mut chunk) = ([0; 8], Vec::new());
            file.rewind().map_err(failure)?;
            for _ in 0..self.chunks {
                self.scratch.stop.check()?;
                file.read_exact(&mut length).map_err(failure)?;
                chunk.resize(u64::from_le_bytes(length) as usize, 0);
                file.read_exact(&mut chunk).map_err(failure)?;
                take_all(&chunk)?;
            }
        }
        take_all(&self.tail)
    }

    pub(super) fn each(&self, mut take: impl FnMut(Entry<'_>)) -> Result<()> {
        self.try_each(|entry| {
            take(entry);
            Ok(())
        })
    }

    /// In the order of their places.
    pub(super) fn sorted(self) -> Result<Spool> {
        Spool::sorted_by(&self.scratch, &[&self], |entry, key| key.extend_from_slice(entry.place))
    }

    /// All the entries of `spools`, in the order of the bytes that `write_key` gives them.
    pub(super) fn sorted_by(
        scratch: &Scratch,
        spools: &[&Spool],
        write_key: impl Fn(Entry<'_>, &mut Vec<u8>),
    ) -> Result<Spool> {
        let mut sorter = Sorter::new(&scratch.folder, scratch.memory);
        let (mut key, mut bytes) = (Vec::new(), Vec::new());
        for spool in spools {
            spool.try_each(|entry| {
                key.clear();
                bytes.clear();
                write_key(entry, &mut key);
                entry.write(&mut bytes);
                sorter.push(&key, Row::from_bytes(&bytes))
            })?;
        }
        let (mut sorted, mut spool) = (sorter.finish()?, Spool::new(scratch));
        while sorted.next(|record| {
            Entry::take(&mut record.row.as_bytes()).map_or(Ok(()), |entry| spool.push(entry))
        })? {}
        Ok(spool)
    }
}

fn failure(error: io::Error) -> Error {
    Error::new(format!("the rows do not fit in --temp-dir: {error}"))
}
