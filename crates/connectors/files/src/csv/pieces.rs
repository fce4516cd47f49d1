//! Cutting a large file into pieces, for threads to read. A piece holds the records that start in its share of the
//! bytes.
//!
//! A line end may be inside quotes, or escaped, and only the text before it can tell. So the start of a piece is never
//! guessed: it is found from the start of the one before, by a search that stops only at quotes and backslashes.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use encoding_rs::{Encoding, UTF_8};
use rowproof_model::Result;
use rowproof_objects::Location;

use super::input::unreadable;
use super::records::{Dialect, Position, Records};
use super::rows::Layout;
use crate::binary::decompressed;

pub(crate) const PIECE_BYTES: u64 = 4 << 20;

pub(super) struct Pieces {
    pub count: u64,
    bytes: u64,
    dialect: Dialect,
    /// Those that have been found so far, from the first on.
    starts: Mutex<Vec<Position>>,
}

impl Pieces {
    /// `None` for a small file, for one that has to be decoded from its start, and for one whose footer counts its rows.
    /// Also for an object, which the search for the starts would fetch a second time.
    pub fn of(path: &Location, layout: &Layout, bytes: u64) -> io::Result<Option<Pieces>> {
        if path.is_remote() {
            return Ok(None);
        }
        let (count, (input, is_compressed)) = (path.size()?.div_ceil(bytes), decompressed(path)?);
        if count < 2 || is_compressed || layout.encoding != UTF_8 || layout.has_footer {
            return Ok(None);
        }
        let mut head = Vec::new();
        input.take(3).read_to_end(&mut head)?;
        let first = Position { offset: Encoding::for_bom(&head).map_or(0, |(_, size)| size as u64), line: 1 };
        Ok(Some(Pieces { count, bytes, dialect: layout.dialect, starts: Mutex::new(vec![first]) }))
    }

    /// The records of `pieces`. `None` if their bounds are not known yet: each call finds the start of one more piece.
    pub fn open(&self, path: &Location, pieces: Range<u64>) -> Result<Option<Records>> {
        let Some(start) = self.start(path, pieces.start)? else { return Ok(None) };
        if pieces.end >= self.count {
            return self.records(path, start, u64::MAX).map(Some);
        }
        self.start(path, pieces.end)?
            .map(|end| self.records(path, start, end.offset - start.offset))
            .transpose()
    }

    fn start(&self, path: &Location, piece: u64) -> Result<Option<Position>> {
        let mut starts = self.starts.lock().unwrap_or_else(PoisonError::into_inner);
        let known = starts.len() as u64;
        if let Some(&last) = starts.last().filter(|_| known <= piece) {
            starts.push(self.records(path, last, u64::MAX)?.skip_to(known * self.bytes)?);
        }
        Ok(starts.get(piece as usize).copied())
    }

    fn records(&self, path: &Location, start: Position, bytes: u64) -> Result<Records> {
        let mut file = path.open().map_err(unreadable)?;
        file.seek(SeekFrom::Start(start.offset)).map_err(unreadable)?;
        Ok(Records::new(Box::new(file.take(bytes)), self.dialect).starting_at(start))
    }
}
