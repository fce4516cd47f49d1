//! The bytes of a file or an object.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use crate::blocks::Blocks;
use crate::object::Object;
use crate::supervision::failed;

/// Each clone has a position of its own. Positions count from the start of the file, also `within` a range.
#[derive(Clone)]
pub struct Reader {
    source: Source,
    size: u64,
    position: u64,
    end: u64,
}

#[derive(Clone)]
enum Source {
    File(Arc<File>),
    Pipe(Arc<File>),
    Object(Blocks),
}

impl Reader {
    pub(crate) fn of_file(path: &Path) -> io::Result<Reader> {
        Reader::of_open_file(Arc::new(File::open(path)?))
    }

    pub(crate) fn of_open_file(file: Arc<File>) -> io::Result<Reader> {
        let found = file.metadata()?;
        let source = if found.is_file() { Source::File(file) } else { Source::Pipe(file) };
        Ok(Reader { source, size: found.len(), position: 0, end: u64::MAX })
    }

    pub(crate) fn of_object(object: &Object) -> io::Result<Reader> {
        let size = object.meta().map_err(failed)?.bytes;
        Ok(Reader { source: Source::Object(Blocks::new(object, size)), size, position: 0, end: size })
    }

    /// Of the whole file, when it was opened.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// A reader of `range` alone, all of which is expected to be read.
    pub fn within(&self, range: Range<u64>) -> Reader {
        let end = range.end.min(self.end);
        let source = match &self.source {
            Source::Object(blocks) => Source::Object(blocks.until(end)),
            local => local.clone(),
        };
        Reader { source, size: self.size, position: range.start, end }
    }

    /// Says that this reader, or others `within` it, will soon read `ranges`, each from its start and perhaps side by
    /// side. It replaces what was said before.
    pub fn prefetch(&self, ranges: &[Range<u64>]) {
        if let Source::Object(blocks) = &self.source {
            blocks.prefetch(ranges);
        }
    }

    /// As `read`, whatever the position, which it leaves alone.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.end.saturating_sub(offset).min(buffer.len() as u64) as usize;
        match &self.source {
            _ if most == 0 => Ok(0),
            Source::File(file) => read_file_at(file, offset, &mut buffer[..most]),
            Source::Pipe(_) => Err(io::ErrorKind::NotSeekable.into()),
            Source::Object(blocks) => {
                let bytes = blocks.at(offset).map_err(failed)?;
                let count = most.min(bytes.len());
                buffer[..count].copy_from_slice(&bytes[..count]);
                Ok(count)
            }
        }
    }

    /// All of `range`, whatever the position, which it leaves alone.
    pub fn read_range(&self, range: Range<u64>) -> io::Result<Bytes> {
        let too_short = || io::Error::new(io::ErrorKind::UnexpectedEof, "it ends too soon");
        // Checked first, since a damaged file can ask for any amount of memory.
        let length = range.end.checked_sub(range.start).filter(|_| range.end <= self.end.min(self.size));
        let length = length.and_then(|length| usize::try_from(length).ok()).ok_or_else(too_short)?;
        if let Source::Object(blocks) = &self.source
            && length > 0
        {
            let bytes = blocks.at(range.start).map_err(failed)?;
            if bytes.len() >= length {
                return Ok(bytes.slice(..length));
            }
        }
        let (mut buffer, mut filled) = (vec![0; length], 0);
        while filled < length {
            match self.read_at(range.start + filled as u64, &mut buffer[filled..]) {
                Ok(0) => return Err(too_short()),
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(buffer.into())
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.source {
            Source::Pipe(pipe) => (&**pipe).read(buffer)?,
            _ => self.read_at(self.position, buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            _ if matches!(self.source, Source::Pipe(_)) => return Err(io::ErrorKind::NotSeekable.into()),
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(change) => self.position.checked_add_signed(change),
            SeekFrom::End(change) => self.end.min(self.size).checked_add_signed(change),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(unix)]
fn read_file_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_file_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, buffer, offset)
}
