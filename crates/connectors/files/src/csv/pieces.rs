//! Cutting a large file into pieces, for threads to read. A piece holds the records that start in its share of the
//! bytes.
//!
//! A line end may be inside quotes, or escaped, and only the text before it can tell. So the start of a piece is never
//! guessed: it is found from the start of the one before, by a search that stops only at quotes and backslashes.
//!
//! So that threads need not wait for each other, they search ahead, each from the first line of a piece. Such a search
//! counts only if the piece then proves to start at that very line, and is otherwise done again.

use std::collections::BTreeMap;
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
    search: Mutex<Search>,
}

#[derive(Default)]
struct Search {
    /// Those that have been found so far, from the first on.
    starts: Vec<Position>,
    /// The last piece that a thread has begun to search ahead.
    claimed: u64,
    /// For each piece whose search ahead is over, unless that failed: the offset at which it began, and the start of the
    /// next piece, with the lines counted from there.
    ahead: BTreeMap<u64, Option<(u64, Position)>>,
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
        let search = Mutex::new(Search { starts: vec![first], ..Search::default() });
        Ok(Some(Pieces { count, bytes, dialect: layout.dialect, search }))
    }

    /// The records of `pieces`. `None` if their bounds are not known yet: each call searches one more piece.
    pub fn open(&self, path: &Location, pieces: Range<u64>) -> Result<Option<Records>> {
        let Some(start) = self.start(path, pieces.start)? else { return Ok(None) };
        if pieces.end >= self.count {
            return records(path, start, u64::MAX, self.dialect).map(Some);
        }
        self.start(path, pieces.end)?
            .map(|end| records(path, start, end.offset - start.offset, self.dialect))
            .transpose()
    }

    fn start(&self, path: &Location, piece: u64) -> Result<Option<Position>> {
        let lock = || self.search.lock().unwrap_or_else(PoisonError::into_inner);
        let mut search = lock();
        let known = search.starts.len() as u64 - 1;
        let Some(&last) = search.starts.last().filter(|_| known < piece) else {
            return Ok(search.starts.get(piece as usize).copied());
        };
        let unclaimed = known.max(search.claimed + 1);
        let next = match search.ahead.remove(&known) {
            Some(Some((from, next))) if from == last.offset => {
                Position { line: last.line + next.line, ..next }
            }
            None if known > 0 && unclaimed + 1 < self.count => {
                search.claimed = unclaimed;
                drop(search);
                let found = self.search_ahead(path, unclaimed);
                lock().ahead.insert(unclaimed, found);
                return Ok(None);
            }
            _ => records(path, last, u64::MAX, self.dialect)?.skip_to((known + 1) * self.bytes)?,
        };
        search.starts.push(next);
        Ok(None)
    }

    /// A search from inside quotes may never find their end, so it reads at most as far again.
    fn search_ahead(&self, path: &Location, piece: u64) -> Option<(u64, Position)> {
        let (border, most) = (piece * self.bytes, 2 * self.bytes);
        let by_lines = Dialect { quote: None, backslashes: false, ..self.dialect };
        let pass = |offset: u64, dialect: Dialect, until: u64| {
            let next =
                records(path, Position { offset, line: 0 }, most, dialect).ok()?.skip_to(until).ok()?;
            (next.offset < offset + most).then_some(next)
        };
        let from = pass(border - 1, by_lines, border)?.offset;
        Some((from, pass(from, self.dialect, border + self.bytes)?))
    }
}

fn records(path: &Location, start: Position, bytes: u64, dialect: Dialect) -> Result<Records> {
    let mut file = path.open().map_err(unreadable)?;
    file.seek(SeekFrom::Start(start.offset)).map_err(unreadable)?;
    Ok(Records::new(Box::new(file.take(bytes)), dialect).starting_at(start))
}
