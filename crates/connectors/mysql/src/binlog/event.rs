//! The envelope of a binary log's events: their headers, checksums, offsets and compression.

use std::io::{BufRead, BufReader, Read};

use rowproof_model::{Error, ErrorKind, Result};

use super::position::Place;
use crate::error::malformed;
use crate::fields::Fields;

const HEADER_BYTES: usize = 19;
/// Flags of an event: it is in no file, and a reader that does not know it may pass over it.
const ARTIFICIAL: u16 = 0x20;
const IGNORABLE: u16 = 0x80;
/// No server writes a larger event.
const LARGEST: u64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Insert,
    Update,
    Delete,
}

/// How an event of rows is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowsFormat {
    pub action: Action,
    pub has_extra_header: bool,
    pub is_compressed: bool,
    /// An update that may give a JSON value as its differences from the one before.
    pub is_partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Begins a file.
    Description,
    Rotate,
    Heartbeat,
    /// Begins a transaction, with or without a GTID.
    MySqlGtid,
    MariaDbGtid,
    Query {
        is_compressed: bool,
    },
    LoadData,
    TableMap,
    Rows(RowsFormat),
    Xid,
    XaPrepare,
    Incident,
    /// A whole transaction, compressed.
    Payload,
    /// Changes no row.
    Other,
    Unknown,
}

impl Kind {
    fn of(code: u8, flags: u16) -> Kind {
        let rows = |first: u8, has_extra_header, is_compressed| {
            let action = match code - first {
                0 => Action::Insert,
                2 => Action::Delete,
                _ => Action::Update,
            };
            Kind::Rows(RowsFormat { action, has_extra_header, is_compressed, is_partial: code == 39 })
        };
        match code {
            2 | 165 => Kind::Query { is_compressed: code == 165 },
            4 => Kind::Rotate,
            15 => Kind::Description,
            16 => Kind::Xid,
            18 => Kind::LoadData,
            19 => Kind::TableMap,
            23..=25 => rows(23, false, false),
            26 => Kind::Incident,
            27 | 41 => Kind::Heartbeat,
            30..=32 | 39 => rows(30, true, false),
            33 | 34 | 42 => Kind::MySqlGtid,
            38 => Kind::XaPrepare,
            40 => Kind::Payload,
            162 => Kind::MariaDbGtid,
            166..=168 => rows(166, false, true),
            169..=171 => rows(169, true, true),
            3 | 5 | 9 | 11 | 13 | 14 | 17 | 28 | 29 | 35..=37 | 160 | 161 | 163 | 164 => Kind::Other,
            _ if flags & IGNORABLE != 0 => Kind::Other,
            _ => Kind::Unknown,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Head {
    pub kind: Kind,
    pub seconds: u32,
    /// The server on which the change was first made.
    pub server: u32,
    pub file: u64,
    /// `None` within a compressed transaction, whose events all end where it does.
    pub start: Option<u64>,
    pub end: u64,
}

struct Header {
    head: Head,
    size: u32,
    /// The low half of the offset at which the event ends, or zero.
    low_end: u32,
    flags: u16,
}

fn header(event: &[u8]) -> Option<Header> {
    let mut fields = Fields(event);
    let (seconds, code, server) = (fields.u32()?, fields.u8()?, fields.u32()?);
    let (size, low_end, flags) = (fields.u32()?, fields.u32()?, fields.u16()?);
    let head = Head { kind: Kind::of(code, flags), seconds, server, file: 0, start: None, end: 0 };
    Some(Header { head, size, low_end, flags })
}

pub type Emit<'a> = &'a mut dyn FnMut(Head, &[u8]) -> Result<()>;

/// Opens the events of one dump, in order.
#[derive(Default)]
pub struct Unpacker {
    file: u64,
    offset: u64,
    has_checksums: bool,
}

impl Unpacker {
    /// Gives `emit` the event's head and body, or those of each event within it.
    pub fn unpack(&mut self, event: &[u8], emit: Emit<'_>) -> Result<()> {
        let Header { mut head, size, low_end, flags } = header(event).ok_or_else(unreadable)?;
        let body = match head.kind {
            Kind::Heartbeat => return emit(head, &[]),
            Kind::Rotate => return self.rotate(event).ok_or_else(unreadable),
            Kind::Description => {
                let [.., algorithm, _, _, _, _] = *event else { return Err(unreadable()) };
                self.has_checksums = algorithm == 1;
                event
            }
            _ if self.has_checksums => checked(event).ok_or_else(|| {
                Error::new("an event of the binary log does not match its checksum")
                    .with_help("check the server's disk and the network, and start the watch afresh")
            })?,
            _ => event,
        };
        let body = body.get(HEADER_BYTES..).ok_or_else(unreadable)?;
        let is_elsewhere = flags & ARTIFICIAL != 0 || head.kind == Kind::Description && low_end == 0;
        if !is_elsewhere {
            self.pass(size, low_end)?;
        }
        (head.file, head.end) = (self.file, self.offset);
        if head.kind == Kind::Payload {
            return unpack_payload(head, body, emit);
        }
        emit(Head { start: self.offset.checked_sub(size.into()), ..head }, body)
    }

    /// A file can outgrow the header's 32 bits. MariaDB leaves out its annotations, and from 11.4 gives no offsets
    /// within a transaction.
    fn pass(&mut self, size: u32, low_end: u32) -> Result<()> {
        let end = self.offset.saturating_add(size.into());
        let left_out = if low_end == 0 { 0 } else { low_end.wrapping_sub(end as u32) };
        if left_out > i32::MAX as u32 {
            return Err(reset());
        }
        self.offset = end.saturating_add(left_out.into());
        Ok(())
    }

    /// The server makes up such an event before it describes a file, so only the event shows whether it has a checksum.
    fn rotate(&mut self, event: &[u8]) -> Option<()> {
        let mut fields = Fields(checked(event).unwrap_or(event).get(HEADER_BYTES..)?);
        let offset = u64::from_le_bytes(fields.array()?);
        Place { file: self.file, offset: self.offset, .. } =
            Place::parse(&String::from_utf8_lossy(fields.0), offset)?;
        Some(())
    }
}

/// The event without its checksum, if that is right.
fn checked(event: &[u8]) -> Option<&[u8]> {
    let (rest, &sum) = event.split_last_chunk()?;
    (crc32fast::hash(rest) == u32::from_le_bytes(sum)).then_some(rest)
}

/// It holds one event at a time, however large the transaction is.
fn unpack_payload(outer: Head, body: &[u8], emit: Emit<'_>) -> Result<()> {
    let mut events = open_payload(Fields(body)).ok_or_else(unreadable)?;
    let (mut first, mut body) = ([0; HEADER_BYTES], Vec::new());
    while !events.fill_buf().map_err(|_| unreadable())?.is_empty() {
        events.read_exact(&mut first).map_err(|_| unreadable())?;
        let Header { head, size, .. } = header(&first).ok_or_else(unreadable)?;
        let length = u64::from(size).checked_sub(HEADER_BYTES as u64).ok_or_else(unreadable)?;
        read_exactly(&mut events, length, &mut body).ok_or_else(unreadable)?;
        emit(Head { file: outer.file, end: outer.end, ..head }, &body)?;
    }
    Ok(())
}

fn open_payload<'a>(mut fields: Fields<'a>) -> Option<Box<dyn BufRead + 'a>> {
    const COMPRESSION: usize = 2;
    const ZSTD: usize = 0;
    let mut is_compressed = true;
    while let tag @ 1.. = fields.length()? {
        let value = fields.sized()?;
        if tag == COMPRESSION {
            is_compressed = Fields(value).length()? == ZSTD;
        }
    }
    if !is_compressed {
        return Some(Box::new(fields.0));
    }
    Some(Box::new(BufReader::new(zstd::Decoder::with_buffer(fields.0).ok()?)))
}

/// The part of an event that MariaDB compresses.
pub fn inflate(compressed: &[u8]) -> Option<Vec<u8>> {
    let (mut fields, mut plain) = (Fields(compressed), Vec::new());
    let width = fields.u8()? & 7;
    let length = big_endian(fields.bytes(width.into())?);
    read_exactly(flate2::bufread::ZlibDecoder::new(fields.0), length, &mut plain).map(|()| plain)
}

/// A false length costs nothing until the bytes come.
fn read_exactly(from: impl Read, length: u64, into: &mut Vec<u8>) -> Option<()> {
    into.clear();
    (from.take(length.min(LARGEST)).read_to_end(into).ok()? as u64 == length).then_some(())
}

pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub fn unreadable() -> Error {
    malformed("an event of its binary log")
}

/// A new reader finds the gap.
pub fn reset() -> Error {
    Error::new("the binary log was reset while it was being read")
        .with_kind(ErrorKind::Disconnected)
        .with_help("start the watch again")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(code: u8, size: u32, end: u64, body: &[u8]) -> Vec<u8> {
        [&[0, 0, 0, 0, code, 0, 0, 0, 0][..], &size.to_le_bytes(), &end.to_le_bytes()[..4], &[0, 0], body]
            .concat()
    }

    #[test]
    fn offsets_go_on_past_four_gigabytes_and_never_back() {
        let (mut unpacker, mut ends, wrap) = (Unpacker::default(), Vec::new(), 1 << 32);
        let mut unpack = |event: Vec<u8>| {
            unpacker.unpack(&event, &mut |head, _| {
                ends.push((head.file, head.end));
                Ok(())
            })
        };
        unpack(event(4, 0, 0, &[&u64::to_le_bytes(wrap - 50)[..], b"log.000007"].concat())).unwrap();
        // One that crosses, one without an offset, and one after an event that was left out.
        for (size, end) in [(100, wrap + 50), (100, 0), (100, wrap + 300)] {
            unpack(event(16, size, end, &[])).unwrap();
        }
        assert_eq!(unpack(event(16, 100, 200, &[])), Err(reset()));
        assert_eq!(ends, [(7, wrap + 50), (7, wrap + 150), (7, wrap + 300)]);
    }

    #[test]
    fn a_damaged_event_is_refused() {
        let mut unpacker = Unpacker { has_checksums: true, ..Unpacker::default() };
        let mut sound = event(16, 24, 24, &[1]);
        sound.extend(crc32fast::hash(&sound).to_le_bytes());
        unpacker.unpack(&sound, &mut |_, _| Ok(())).unwrap();
        sound[HEADER_BYTES] = 2;
        assert!(unpacker.unpack(&sound, &mut |_, _| Ok(())).unwrap_err().to_string().contains("checksum"));
    }
}
