//! A file's bytes, as the parquet crate asks for them.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::Result;
use parquet::file::reader::{ChunkReader, Length};
use rowproof_objects::Reader;

/// Pages and their headers are read through one reader, so that they share what it has fetched.
pub(super) struct Source(Arc<Reader>);

impl Source {
    pub(super) fn new(reader: Reader) -> Source {
        Source(Arc::new(reader))
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Source {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::new(Cursor { reader: Arc::clone(&self.0), position: start }))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.0.read_range(start..start.saturating_add(length as u64))?)
    }
}

pub(super) struct Cursor {
    reader: Arc<Reader>,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read_at(self.position, buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
