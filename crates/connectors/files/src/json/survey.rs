//! One look at all of a table's objects, since any of them may add a key or a type. It also finds where each file can
//! be cut into pieces.

use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;

use encoding_rs::UTF_8;
use rowproof_model::{Error, ErrorKind, Result};
use rowproof_objects::{Location, in_parallel};

use super::keys::Keys;
use super::objects::{BYTE_ORDER_MARK, Objects};
use crate::binary::{Input, decompressed};
use crate::csv::input::{self, unreadable};
use crate::csv::records::Position;

const MOST_THREADS: usize = 8;
const START: Position = Position { offset: 0, line: 1 };

pub(crate) struct Survey {
    pub(super) keys: Keys,
    pub(super) files: Vec<Text>,
}

/// One file.
pub(super) struct Text {
    pub location: Location,
    /// Whether it can be read from any offset: it is in UTF-8, and not compressed.
    is_plain: bool,
    /// Of its pieces.
    pub starts: Vec<Position>,
    pub rows: u64,
    pub has_array: bool,
}

/// What a stretch of a file holds.
#[derive(Default)]
struct Stretch {
    keys: Keys,
    /// Where further pieces start within it.
    starts: Vec<Position>,
    line_ends: u64,
    has_array: bool,
}

impl Survey {
    pub(super) fn of(locations: &[Location], piece_bytes: u64) -> Result<Survey> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let for_each = threads / locations.len().max(1);
        let read = |location: &Location| {
            Text::survey(location, piece_bytes, for_each).map_err(|it| it.context(location))
        };
        let mut survey = Survey { keys: Keys::default(), files: Vec::new() };
        for (text, keys) in shared_among(threads, locations, read)? {
            survey.keys.add(&keys).map_err(|error| error.context(&text.location))?;
            survey.files.push(text);
        }
        Ok(survey)
    }
}

impl Text {
    fn survey(location: &Location, piece_bytes: u64, threads: usize) -> Result<(Text, Keys)> {
        let is_compressed = decompressed(location).map_err(unreadable)?.1;
        let is_plain = !is_compressed && input::encoding(location, None).map_err(unreadable)? == UTF_8;
        let mut text =
            Text { location: location.clone(), is_plain, starts: Vec::new(), rows: 0, has_array: false };
        let stretches = match text.by_lines(piece_bytes, threads)? {
            Some(stretches) => stretches,
            None => vec![(0, Stretch::of(text.whole()?, if is_plain { piece_bytes } else { u64::MAX })?)],
        };
        let (mut keys, mut line) = (Keys::default(), START.line);
        for (offset, stretch) in stretches {
            keys.add(&stretch.keys)?;
            text.starts.push(Position { offset, line });
            text.starts.extend(stretch.starts);
            (text.rows, line) = (text.rows + stretch.keys.rows, line + stretch.line_ends);
            text.has_array |= stretch.has_array;
        }
        Ok((text, keys))
    }

    /// Cuts the file at line ends, and reads the stretches at once. If each of them is sound by itself, then no cut
    /// was within an object or an array. Otherwise it gives `None`, and reading from the start tells why.
    fn by_lines(&self, piece_bytes: u64, threads: usize) -> Result<Option<Vec<(u64, Stretch)>>> {
        let first = self.location.first_bytes();
        if !self.is_plain || !first.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&first).starts_with(b"{") {
            return Ok(None);
        }
        let mut file = BufReader::new(self.location.open().map_err(unreadable)?);
        let (size, mut start, mut ranges) = (file.get_ref().size(), 0, Vec::new());
        while start < size {
            let from = file.seek(SeekFrom::Start(size.min(start + piece_bytes))).map_err(unreadable)?;
            let end = from + file.skip_until(b'\n').map_err(unreadable)? as u64;
            ranges.push(start..end);
            start = end;
        }
        let read =
            |range: &Range<u64>| Ok((range.start, Stretch::of(self.within(range.clone())?, u64::MAX)?));
        match shared_among(threads, &ranges, read) {
            Err(error) if error.kind() == ErrorKind::Other => Ok(None),
            stretches => stretches.map(Some),
        }
    }

    fn whole(&self) -> Result<Input> {
        let open = || input::open(&self.location, input::encoding(&self.location, None)?);
        if self.is_plain { self.within(0..u64::MAX) } else { open().map_err(unreadable) }
    }

    fn within(&self, bytes: Range<u64>) -> Result<Input> {
        Ok(Box::new(self.location.open().map_err(unreadable)?.within(bytes)))
    }

    pub fn objects(&self, pieces: Range<u64>) -> Result<Objects> {
        let start =
            *self.starts.get(pieces.start as usize).ok_or_else(|| Error::new("it has no such piece"))?;
        let end = self.starts.get(pieces.end as usize).map_or(u64::MAX, |end| end.offset);
        let input = if self.is_plain { self.within(start.offset..end) } else { self.whole() };
        Ok(Objects::new(input?, start, true))
    }
}

impl Stretch {
    fn of(input: Input, piece_bytes: u64) -> Result<Stretch> {
        let (mut objects, mut stretch) = (Objects::new(input, START, false), Stretch::default());
        let (mut spare, mut piece) = (Vec::new(), START);
        while objects.advance()? {
            let seen = stretch.keys.see(&objects, &mut spare);
            seen.map_err(|error| error.context(format!("line {}", objects.line)))?;
            if objects.position().offset - piece.offset >= piece_bytes {
                piece = objects.position();
                stretch.starts.push(piece);
            }
        }
        Ok(Stretch { line_ends: objects.next_line - START.line, has_array: objects.has_array, ..stretch })
    }
}

/// What `work` gives for each item, in their order.
fn shared_among<I: Sync, T: Send>(
    threads: usize,
    items: &[I],
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let shares = Vec::from_iter(items.chunks(items.len().div_ceil(threads.max(1)).max(1)));
    let done = in_parallel(&shares, true, |share| share.iter().map(&work).collect::<Result<Vec<T>>>())?;
    Ok(done.into_iter().flatten().collect())
}
