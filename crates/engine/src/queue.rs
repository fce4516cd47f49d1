//! A first-in, first-out queue that keeps little in memory and the rest in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use rowproof_model::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

const CHUNK_BYTES: usize = 1 << 20;

pub struct Queue<T> {
    folder: PathBuf,
    /// Items pass from `tail`, through whole chunks in the file if need be, to `head`.
    head: Vec<u8>,
    taken: usize,
    tail: Vec<u8>,
    file: Option<File>,
    /// The part of the file that holds chunks, each after its length.
    stored: std::ops::Range<u64>,
    len: u64,
    items: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Queue<T> {
    pub fn new(folder: &Path) -> Self {
        let (head, taken, tail, file, len, items) = Default::default();
        Queue { folder: folder.to_owned(), head, taken, tail, file, stored: 0..0, len, items }
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub fn push(&mut self, item: &T) -> Result<()> {
        postcard::to_io(item, &mut self.tail).map(drop).map_err(|error| self.failure(error))?;
        self.len += 1;
        if self.tail.len() >= CHUNK_BYTES {
            self.store().map_err(|error| self.failure(error))
        } else {
            Ok(())
        }
    }

    pub fn pop(&mut self) -> Result<Option<T>> {
        self.pop_if(|_| true)
    }

    /// Takes the first item only if it is `wanted`.
    pub(crate) fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Result<Option<T>> {
        if self.len == 0 {
            return Ok(None);
        }
        if self.taken == self.head.len() {
            self.refill().map_err(|error| self.failure(error))?;
        }
        let (item, rest) =
            postcard::take_from_bytes(&self.head[self.taken..]).map_err(|error| self.failure(error))?;
        if !wanted(&item) {
            return Ok(None);
        }
        (self.taken, self.len) = (self.head.len() - rest.len(), self.len - 1);
        Ok(Some(item))
    }

    fn store(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.seek(SeekFrom::Start(self.stored.end))?;
        file.write_all(&(self.tail.len() as u64).to_le_bytes())?;
        file.write_all(&self.tail)?;
        self.stored.end = file.stream_position()?;
        self.tail.clear();
        Ok(())
    }

    fn refill(&mut self) -> io::Result<()> {
        self.taken = 0;
        self.head.clear();
        let Some(file) = self.file.as_mut().filter(|_| !self.stored.is_empty()) else {
            std::mem::swap(&mut self.head, &mut self.tail);
            return Ok(());
        };
        let mut length = [0; 8];
        file.seek(SeekFrom::Start(self.stored.start))?;
        file.read_exact(&mut length)?;
        file.take(u64::from_le_bytes(length)).read_to_end(&mut self.head)?;
        self.stored.start = file.stream_position()?;
        if self.stored.is_empty() {
            self.stored = 0..0;
        }
        Ok(())
    }

    fn failure(&self, error: impl std::fmt::Display) -> Error {
        Error::new(format!("cannot keep a queue of rows in {}: {error}", self.folder.display()))
            .with_help("free some space there, or name a roomier folder with --temp-dir")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn items_keep_their_order_through_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let (mut queue, mut model) = (Queue::new(folder.path()), VecDeque::new());
        let mut random = fastrand::Rng::with_seed(3);
        for step in 0..3000u32 {
            if random.u32(..1000) > step % 1000 {
                let item = (step, "x".repeat(random.usize(..40_000)));
                queue.push(&item).unwrap();
                model.push_back(item);
            } else {
                assert_eq!(queue.pop_if(|_| false).unwrap(), None);
                assert_eq!(queue.pop().unwrap(), model.pop_front());
            }
            assert_eq!(queue.len(), model.len() as u64);
            assert!(queue.head.len() + queue.tail.len() < 3 * CHUNK_BYTES);
        }
        assert!(queue.file.is_some());
    }
}
