//! Records that are written once and read several times. All but the newest are in a temporary file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

const BUFFER_BYTES: usize = 64 << 10;

/// Enough for about 15 million changed values.
const MOST_BYTES: u64 = 1 << 30;

pub(super) struct Spool {
    folder: PathBuf,
    file: Option<File>,
    /// The bytes at the start of the file that were written whole. Each record follows its length.
    stored: u64,
    buffer: Vec<u8>,
    records: usize,
    is_full: bool,
}

impl Spool {
    pub(super) fn new(folder: &Path) -> Self {
        let (file, stored, buffer, records, is_full) = Default::default();
        Spool { folder: folder.to_owned(), file, stored, buffer, records, is_full }
    }

    pub(super) fn len(&self) -> usize {
        self.records
    }

    /// Whether it has reached its limit, or the disk's. No record has been lost, but it should get no more.
    pub(super) fn is_full(&self) -> bool {
        self.is_full
    }

    pub(super) fn push(&mut self, record: &[u8]) {
        self.buffer.extend_from_slice(&(record.len() as u32).to_le_bytes());
        self.buffer.extend_from_slice(record);
        self.records += 1;
        if self.buffer.len() >= BUFFER_BYTES {
            self.is_full = self.store().is_err() || self.stored >= MOST_BYTES;
        }
    }

    fn store(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.seek(SeekFrom::Start(self.stored))?;
        file.write_all(&self.buffer)?;
        self.stored += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    /// Passes each record to `take`, after its number.
    pub(super) fn each(&mut self, mut take: impl FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let (mut number, mut record) = (0, Vec::new());
        let mut read = |input: &mut dyn BufRead| {
            while !input.fill_buf()?.is_empty() {
                let mut length = [0; 4];
                input.read_exact(&mut length)?;
                record.resize(u32::from_le_bytes(length) as usize, 0);
                input.read_exact(&mut record)?;
                take(number, &record)?;
                number += 1;
            }
            io::Result::Ok(())
        };
        if let Some(file) = &mut self.file {
            file.rewind()?;
            read(&mut BufReader::with_capacity(BUFFER_BYTES, file.take(self.stored)))?;
        }
        read(&mut self.buffer.as_slice())
    }
}
