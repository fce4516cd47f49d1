//! A file's bytes as UTF-8, without its compression or its byte-order mark.

use std::io::{self, Read, Seek, SeekFrom};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rowproof_model::Error;
use rowproof_objects::Location;

use crate::binary::{Input, decompressed};

const CHUNK: usize = 128 << 10;
/// How far to look for the first backslash. One that comes later is an error when it is met.
const LOOK_AHEAD_CHUNKS: usize = 128;
const LONGEST_HEADER: usize = 2 << 20;
const TAIL: i64 = 128;

pub(crate) fn unreadable(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(_) => Error::new(error.to_string()).with_help("check the file and its permissions"),
        None => Error::new(format!("the compressed data is cut off or damaged ({error})"))
            .with_help("copy or export the file again"),
    }
}

pub(crate) fn not_text(line: u64, encoding: &'static Encoding) -> Error {
    let also = if encoding == UTF_8 { "" } else { ", or holds the replacement character U+FFFD" };
    Error::new(format!("line {line} is not in {}{also}", encoding.name()))
        .with_help("name the file's encoding, as in --csv encoding=windows-1252, or save it as UTF-8")
}

fn chunk(input: &mut dyn Read, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    input.take(size as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// What the byte-order mark says, or else the user, or else UTF-8.
pub(crate) fn encoding(path: &Location, given: Option<&'static Encoding>) -> io::Result<&'static Encoding> {
    let start = chunk(&mut decompressed(path)?.0, 3)?;
    Ok(Encoding::for_bom(&start).map(|(marked, _)| marked).or(given).unwrap_or(UTF_8))
}

/// UTF-8 is passed on unchecked, for binary columns. In any other encoding, a fault becomes U+FFFD.
pub(crate) fn open(path: &Location, encoding: &'static Encoding) -> io::Result<Input> {
    let mut reader = DecodeReaderBytesBuilder::new();
    reader.encoding((encoding != UTF_8).then_some(encoding)).utf8_passthru(true).strip_bom(true);
    Ok(Box::new(reader.build(decompressed(path)?.0)))
}

/// What a file's dialect is worked out from.
pub(crate) struct Sample {
    pub head: Vec<u8>,
    /// Whether `head` is all of the file.
    pub is_whole: bool,
    /// The first stretch that has a backslash, if one was found.
    pub escapes: Vec<u8>,
    /// The last bytes, unless they are far into compressed data.
    pub tail: Vec<u8>,
}

impl Sample {
    pub fn take(path: &Location, encoding: &'static Encoding) -> io::Result<Sample> {
        let mut input = open(path, encoding)?;
        let (mut head, mut is_whole) = (Vec::new(), false);
        // The header of a wide table may be longer than one chunk.
        while !is_whole && head.len() < LONGEST_HEADER && memchr::memchr2(b'\n', b'\r', &head).is_none() {
            let next = chunk(&mut input, CHUNK)?;
            is_whole = next.len() < CHUNK;
            head.extend(next);
        }
        let (mut escapes, mut last) = (Vec::new(), head.clone());
        for _ in 0..LOOK_AHEAD_CHUNKS {
            let next = chunk(&mut input, CHUNK)?;
            last.extend_from_slice(&next);
            if escapes.is_empty() && memchr::memchr(b'\\', &last).is_some() {
                escapes.clone_from(&last);
            }
            last.drain(..last.len().saturating_sub(TAIL as usize));
            if next.len() < CHUNK {
                return Ok(Sample { head, is_whole, escapes, tail: last });
            }
        }
        last.clear();
        if !decompressed(path)?.1 {
            let mut file = path.open()?;
            file.seek(SeekFrom::End(-TAIL))?;
            last = chunk(&mut file, TAIL as usize)?;
            // UTF-16 has a zero beside each ASCII character.
            last.retain(|&byte| byte != 0);
        }
        Ok(Sample { head, is_whole, escapes, tail: last })
    }
}
