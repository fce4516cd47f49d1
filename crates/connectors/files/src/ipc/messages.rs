//! Finding and decoding the messages of a file or a stream.
//!
//! The crate's own readers take a stream that was cut between two messages for a whole one, and allocate whatever a
//! damaged length asks for. Here each length is first held against the file's size.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_ipc::{Block, MessageHeader, root_as_footer, root_as_message};
use arrow_schema::SchemaRef;
use rowproof_model::{Error, Result};
use rowproof_objects::Reader;

use super::{FILE_MAGIC, STREAM_MAGIC, broken};
use crate::csv::input::unreadable;

/// The footer's length, and `ARROW1`.
const TRAILER_BYTES: u64 = 10;
/// NULLs and runs take no bytes, and so nothing else bounds their number.
const MOST_UNSTORED_VALUES: u64 = 1 << 24;

pub(super) type Dictionaries = HashMap<i64, ArrayRef>;

/// Where a message is.
#[derive(Clone)]
pub(super) struct Message {
    /// With the length before it.
    header: Range<u64>,
    pub body: Range<u64>,
}

pub(super) struct Index {
    pub schema: SchemaRef,
    /// Its dictionaries and its batches, in the order in which they apply.
    pub messages: Vec<Message>,
    /// How many messages come before the first batch, unless dictionaries follow it too.
    pub dictionaries: Option<usize>,
    /// An estimate.
    pub rows: u64,
}

fn cut_off() -> Error {
    Error::new("it is cut off, since it lacks the end that Arrow's writers give it")
        .with_help("write or copy it again, and see that its writer is closed")
}

fn bytes(file: &Reader, range: Range<u64>) -> Result<Vec<u8>> {
    if range.start > range.end || range.end > file.size() {
        return Err(cut_off());
    }
    Ok(file.read_range(range).map_err(unreadable)?.into())
}

fn schema(schema: Option<arrow_ipc::Schema<'_>>) -> Result<SchemaRef> {
    let schema = schema.ok_or_else(|| broken("it has no schema"))?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err(broken("it was written in another byte order"));
    }
    try_fb_to_schema(schema).map(Arc::new).map_err(broken)
}

/// Before Arrow 0.15, no marker came before the length.
fn parse(header: &[u8]) -> Result<arrow_ipc::Message<'_>> {
    let flat = header.strip_prefix(STREAM_MAGIC).unwrap_or(header).get(4..).unwrap_or_default();
    root_as_message(flat).map_err(|_| broken("a message is damaged"))
}

impl Index {
    pub fn of_file(file: &Reader) -> Result<Index> {
        let end = file.size().saturating_sub(TRAILER_BYTES);
        let trailer = bytes(file, end..file.size())?;
        let length = trailer.split_first_chunk().filter(|(_, magic)| **magic == FILE_MAGIC[..6]);
        let start = length.and_then(|(length, _)| end.checked_sub(u32::from_le_bytes(*length).into()));
        let footer = bytes(file, start.ok_or_else(cut_off)?..end)?;
        let footer = root_as_footer(&footer).map_err(|_| broken("its footer is damaged"))?;
        let message = |block: &Block| {
            let start = u64::try_from(block.offset()).ok()?;
            let body = start.checked_add(block.metaDataLength().try_into().ok()?)?;
            let last = body.checked_add(block.bodyLength().try_into().ok()?).filter(|&last| last <= end)?;
            Some(Message { header: start..body, body: body..last })
        };
        let (dictionaries, batches) = (footer.dictionaries().into_iter().flatten(), footer.recordBatches());
        let batches = batches.ok_or_else(|| broken("its footer lists no batches"))?;
        let messages: Option<Vec<_>> = dictionaries.chain(batches).map(message).collect();
        let messages = messages.ok_or_else(|| broken("its footer is damaged"))?;
        let (dictionaries, mut rows) = (messages.len() - batches.len(), 0);
        if let Some(first) = messages.get(dictionaries) {
            rows = count(&parse(&bytes(file, first.header.clone())?)?).saturating_mul(batches.len() as u64);
        }
        Ok(Index { schema: schema(footer.schema())?, messages, dictionaries: Some(dictionaries), rows })
    }

    pub fn of_stream(file: &Reader) -> Result<Index> {
        let (mut input, mut at) = (BufReader::new(file.clone()), 0);
        let first = next_header(&mut input, file.size())?.ok_or_else(|| broken("it has no schema"))?;
        let schema = schema(parse(&first)?.header_as_schema())?;
        let (mut index, mut batches) =
            (Index { schema, messages: Vec::new(), dictionaries: Some(0), rows: 0 }, 0);
        at += first.len() as u64;
        while let Some(header) = next_header(&mut input, file.size() - at)? {
            let (message, body) = (parse(&header)?, at + header.len() as u64);
            let end = u64::try_from(message.bodyLength()).ok().and_then(|length| body.checked_add(length));
            let end = end.filter(|&end| end <= file.size()).ok_or_else(cut_off)?;
            match message.header_type() {
                MessageHeader::RecordBatch => {
                    (batches, index.rows) = (batches + 1, index.rows.saturating_add(count(&message)))
                }
                MessageHeader::DictionaryBatch => {
                    index.dictionaries = (batches == 0).then_some(index.messages.len() + 1)
                }
                _ => return Err(broken("a message is neither a batch nor a dictionary")),
            }
            index.messages.push(Message { header: at..body, body: body..end });
            input.seek_relative(message.bodyLength()).map_err(unreadable)?;
            at = end;
        }
        if input.read(&mut [0]).map_err(unreadable)? > 0 {
            return Err(Error::new("more data follows the end of its stream")
                .with_help("write all the batches in one stream, or each stream to a file of its own"));
        }
        Ok(index)
    }

    /// Gives the `columns` of a batch. A dictionary is added to `dictionaries`.
    pub fn decode(
        &self,
        file: &Reader,
        message: &Message,
        columns: &[usize],
        dictionaries: &mut Dictionaries,
    ) -> Result<Option<RecordBatch>> {
        let header = bytes(file, message.header.clone())?;
        let (header, body) = (parse(&header)?, Buffer::from_vec(bytes(file, message.body.clone())?));
        let (dictionary, version) = (header.header_as_dictionary_batch(), header.version());
        let batch = header.header_as_record_batch().or_else(|| dictionary?.data());
        let batch =
            batch.filter(|batch| is_plausible(batch, &body)).ok_or_else(|| broken("a batch is damaged"))?;
        match dictionary {
            Some(dictionary) => {
                read_dictionary(&body, dictionary, &self.schema, dictionaries, &version).map(|()| None)
            }
            None => read_record_batch(
                &body,
                batch,
                Arc::clone(&self.schema),
                dictionaries,
                Some(columns),
                &version,
            )
            .map(Some),
        }
        .map_err(broken)
    }
}

fn count(message: &arrow_ipc::Message<'_>) -> u64 {
    message.header_as_record_batch().and_then(|batch| batch.length().try_into().ok()).unwrap_or(0)
}

/// With the length before it. `None` at the stream's end marker. The input has `left` bytes.
fn next_header(input: &mut impl Read, left: u64) -> Result<Option<Vec<u8>>> {
    let mut header = Vec::new();
    let mut take = |header: &mut Vec<u8>, length: u64| {
        let is_whole = length <= left
            && input.by_ref().take(length).read_to_end(header).map_err(unreadable)? as u64 == length;
        if is_whole { Ok(()) } else { Err(cut_off()) }
    };
    take(&mut header, 4)?;
    if header == STREAM_MAGIC {
        take(&mut header, 4)?;
    }
    match header.last_chunk().map_or(0, |length| u32::from_le_bytes(*length)) {
        0 => Ok(None),
        length => take(&mut header, length.into()).map(|()| Some(header)),
    }
}

/// Whether the batch has the bytes for as many values as it claims, and its first column has as many rows.
fn is_plausible(batch: &arrow_ipc::RecordBatch<'_>, body: &[u8]) -> bool {
    let unpacked = |buffer: &arrow_ipc::Buffer| {
        let length = body.get(usize::try_from(buffer.offset()).ok()?..)?.first_chunk()?;
        u64::try_from(i64::from_le_bytes(*length))
            .ok()
            .filter(|_| batch.compression().is_some() && buffer.length() > 0)
    };
    let bytes = batch.buffers().into_iter().flatten().filter_map(unpacked).fold(body.len() as u64, u64::max);
    let fits = |count: i64| {
        u64::try_from(count).is_ok_and(|count| count <= bytes.saturating_mul(8).max(MOST_UNSTORED_VALUES))
    };
    let mut lengths = batch.nodes().into_iter().flatten().map(|node| node.length()).peekable();
    lengths.peek().is_none_or(|&first| first == batch.length()) && fits(batch.length()) && lengths.all(fits)
}
