//! What is said on a channel, in postcard's encoding. The client sends an `Opening` and then one call at a time,
//! and each gets one `Reply`. Rows come before the reply to a read, and after a `Write::Load`.

use std::time::Duration;

use rowproof_model::{
    Advice, Blocks, Column, Constraints, Deletion, Edit, Edited, Error, Fence, Hashing, Inflow, KeyRange,
    Keying, Only, Output, Range, Read, Result, Row, RowBuf, Table, TableName, Upstream, Window, WriteOptions,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::line::Fault;

/// No `Debug`: it holds passwords.
#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    pub address: String,
    /// What the client's password command has just printed.
    pub password: Option<String>,
    pub client_host: u64,
    /// Present if the channel is for a `Writer`.
    pub writing: Option<WriteOptions>,
    /// The server that earlier connections reached, perhaps through an agent that has died since. The reply to an
    /// opening names the one that it reached.
    pub server: Option<rowproof_model::Instance>,
}

/// The methods of a `Connection`.
#[derive(Serialize, Deserialize)]
pub(super) enum Call {
    Server,
    Schemas,
    Tables(String),
    Outline,
    CheckListing(Option<String>),
    Describe(Vec<TableName>),
    Advise(TableName, Advice),
    DescribeQuery(TableName, String),
    DescribeExpression(Box<Table>, String, String),
    Undeleted(Box<Table>, Column, Deletion),
    Check(Vec<OwnedRead>),
    Explain(Box<OwnedRead>),
    Scan(Box<OwnedRead>),
    Download(u32),
    Upstreams(Vec<Table>),
    Fences(Upstream, Vec<Table>),
    Position(Fence),
    HasApplied(Fence, String),
    Lag,
    Ask(String),
    Constraints(Vec<Table>),
    Sequences(Vec<Table>),
    Script(WriteOptions),
    WriteMark(Box<Table>),
    Role(Vec<Table>),
    Feeds(Inflow, Vec<Table>),
    Origins(Vec<OwnedRead>),
    SequenceObjects,
    Structure(Vec<String>),
    Mend(Vec<rowproof_model::structure::Mend>),
}

/// The methods of a `Writer`.
#[derive(Serialize, Deserialize)]
pub(super) enum Write {
    Begin(Vec<OwnedEdited>),
    /// With whether it locks its rows.
    Scan(Box<OwnedRead>, bool),
    Apply(OwnedEdited, Vec<Edit>),
    Clear(Vec<OwnedEdited>),
    Load(OwnedEdited, Vec<usize>),
    Commit,
    Rollback,
    Execute(String),
    /// Answered once the writer is dropped, and so has let go of its locks.
    Finish,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply<'a, T> {
    Rows(#[serde(serialize_with = "in_one_piece")] &'a [u8]),
    Done { result: Result<T>, is_usable: bool },
}

/// Serde would hand over a slice byte by byte.
fn in_one_piece<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::new(format!("cannot encode a message: {error}")))
}

pub(super) fn decode<'a, T: Deserialize<'a>>(message: &'a [u8]) -> Result<T, Fault> {
    match postcard::take_from_bytes(message) {
        Ok((value, [])) => Ok(value),
        _ => Err(Fault::Garbled),
    }
}

impl super::line::Channel {
    pub(super) fn say(&self, value: &impl Serialize) -> Result<(), Fault> {
        self.send(&encode(value).map_err(|_| Fault::Garbled)?)
    }

    pub(super) fn hear<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        decode(&self.receive()?)
    }

    pub(super) fn reply<T: Serialize>(&self, result: Result<T>, is_usable: bool) -> Result<(), Fault> {
        self.say(&Reply::Done { result, is_usable })
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct OwnedEdited {
    pub table: Table,
    pub constraints: Constraints,
    pub key: Option<Vec<usize>>,
}

impl OwnedEdited {
    pub(super) fn of(&Edited { table, constraints, key }: &Edited<'_>) -> OwnedEdited {
        OwnedEdited { table: table.clone(), constraints: constraints.clone(), key: key.map(<[_]>::to_vec) }
    }

    pub(super) fn borrowed(&self) -> Edited<'_> {
        Edited { table: &self.table, constraints: &self.constraints, key: self.key.as_deref() }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct OwnedRead {
    pub table: Table,
    pub output: OwnedOutput,
    pub filter: Option<String>,
    pub range: Range,
    pub only: Option<OwnedOnly>,
    pub time_limit: Option<Duration>,
    pub newest: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum OwnedOutput {
    Rows { columns: Vec<usize>, order: Vec<usize>, window: Option<Window> },
    Versioned { columns: Vec<usize> },
    Count,
    Digests { rows: Hashing, blocks: Blocks },
}

#[derive(Serialize, Deserialize)]
pub(super) enum OwnedOnly {
    Keys {
        columns: Vec<usize>,
        keys: Vec<RowBuf>,
    },
    Ranges(Vec<KeyRange>),
    Blocks {
        key: Hashing,
        count: u32,
        blocks: Vec<i64>,
    },
    /// The rows of a file whose first `leading` values are, byte for byte, one of `keys`.
    Spelled {
        leading: usize,
        keys: Vec<RowBuf>,
    },
}

impl OwnedRead {
    /// `Only::Keyed` holds a closure, and is left out. That is allowed, since it asks for at least some rows.
    pub(super) fn of(read: &Read<'_>) -> OwnedRead {
        let output = match read.output {
            Output::Rows { columns, order, window } => {
                OwnedOutput::Rows { columns: columns.to_vec(), order: order.to_vec(), window }
            }
            Output::Versioned { columns } => OwnedOutput::Versioned { columns: columns.to_vec() },
            Output::Count => OwnedOutput::Count,
            Output::Digests { rows, blocks } => {
                OwnedOutput::Digests { rows: rows.clone(), blocks: blocks.clone() }
            }
        };
        let only = read.only.and_then(|only| match only {
            Only::Keys { columns, keys } => {
                Some(OwnedOnly::Keys { columns: columns.to_vec(), keys: keys.to_vec() })
            }
            Only::Ranges(ranges) => Some(OwnedOnly::Ranges(ranges.to_vec())),
            Only::Blocks { key, count, blocks } => {
                Some(OwnedOnly::Blocks { key: key.clone(), count, blocks: blocks.to_vec() })
            }
            Only::Keyed { .. } => None,
        });
        let (table, filter, range) = (read.table.clone(), read.filter.map(str::to_owned), read.range.clone());
        OwnedRead { table, output, filter, range, only, time_limit: read.time_limit, newest: read.newest }
    }

    /// Without any `OwnedOnly::Spelled`.
    pub(super) fn borrowed(&self) -> Read<'_> {
        let output = match &self.output {
            OwnedOutput::Rows { columns, order, window } => Output::Rows { columns, order, window: *window },
            OwnedOutput::Versioned { columns } => Output::Versioned { columns },
            OwnedOutput::Count => Output::Count,
            OwnedOutput::Digests { rows, blocks } => Output::Digests { rows, blocks },
        };
        let only = self.only.as_ref().and_then(|only| match only {
            OwnedOnly::Keys { columns, keys } => Some(Only::Keys { columns, keys }),
            OwnedOnly::Ranges(ranges) => Some(Only::Ranges(ranges)),
            OwnedOnly::Blocks { key, count, blocks } => Some(Only::Blocks { key, count: *count, blocks }),
            OwnedOnly::Spelled { .. } => None,
        });
        let OwnedRead { table, filter, range, time_limit, .. } = self;
        Read {
            table,
            output,
            filter: filter.as_deref(),
            range,
            only,
            time_limit: *time_limit,
            newest: self.newest,
        }
    }

    /// As `borrowed`, with all of it.
    pub(super) fn lend<T>(&self, work: impl FnOnce(&Read<'_>) -> T) -> T {
        let Some(OwnedOnly::Spelled { leading, keys }) = &self.only else { return work(&self.borrowed()) };
        let write = |row: Row<'_>, key: &mut Vec<u8>| key.extend(row.split_at(*leading).0.as_bytes());
        let keying = Keying { name: &format!("the first {leading}"), leading: *leading, write: &write };
        let keys: Vec<&[u8]> = keys.iter().map(|key| key.as_row().as_bytes()).collect();
        work(&Read { only: Some(Only::Keyed { keying, keys: &keys }), ..self.borrowed() })
    }
}
