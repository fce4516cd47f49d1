//! Arrow's own formats: the file, also known as Feather, and the stream. A piece is one batch, or several small ones.

mod messages;
mod scan;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::ops::Range;

use rowproof_arrow::{Conversion, Form};
use rowproof_model::{Advice, Error, Result, Scan};
use rowproof_objects::{Location, caught};

use crate::binary::decompressed;
use crate::csv::input::unreadable;
use crate::file::{Extent, Shape, TableFile};
use messages::Index;
use scan::IpcScan;

pub(crate) const FILE_MAGIC: &[u8] = b"ARROW1\0\0";
pub(crate) const STREAM_MAGIC: &[u8] = &[0xff; 4];
pub(crate) const FEATHER_1_MAGIC: &[u8] = b"FEA1\0\0\0\0";
const PIECE_BYTES: u64 = if cfg!(test) { 1 } else { 1 << 20 };

pub(crate) struct IpcFile {
    location: Location,
    index: Index,
    conversions: Vec<Conversion>,
    /// The position of each piece's first message.
    starts: Vec<usize>,
    shape: Shape,
}

fn broken(cause: impl Display) -> Error {
    let bare = "it cannot be read as Arrow";
    Error::new(format!("{bare}: {cause}")).quoting(bare).with_help("write or copy it again")
}

fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(work).unwrap_or_else(|| Err(broken("its data is damaged")))
}

impl IpcFile {
    pub fn open(location: &Location, advice: Option<&Advice>) -> Result<IpcFile> {
        let (start, file) = (location.first_bytes(), location.open().map_err(unreadable)?);
        let index = match () {
            () if start.starts_with(FILE_MAGIC) => guarded(|| Index::of_file(&file)),
            () if start.starts_with(FEATHER_1_MAGIC) => {
                Err(Error::new("it is in version 1 of Feather, which is not Arrow's format")
                    .with_help("write it as version 2"))
            }
            () if decompressed(location).map_err(unreadable)?.1 => {
                Err(Error::new("it is compressed as a whole")
                    .with_help("unpack it, or give it through a pipe, as in <(zcat FILE)"))
            }
            () => guarded(|| Index::of_stream(&file)),
        }?;
        let (mut conversions, mut columns) = (Vec::new(), Vec::new());
        for field in index.schema.fields() {
            let conversion = Conversion::new(Form::of(field)?, advice);
            columns.push(conversion.column(field.name(), field.is_nullable()));
            conversions.push(conversion);
        }
        if columns.is_empty() {
            return Err(broken("it has no columns"));
        }
        let starts = starts(&index);
        let pieces = starts.len() as u64;
        let shape = Shape { columns, rows: index.rows, pieces, stored_pieces: 1, ..Shape::default() };
        Ok(IpcFile { location: location.clone(), index, conversions, starts, shape })
    }
}

/// A stream that changes its dictionaries on the way can only be read from its start.
fn starts(index: &Index) -> Vec<usize> {
    let Some(first) = index.dictionaries else { return vec![0] };
    let (mut starts, mut bytes) = (vec![first], 0);
    for (at, message) in index.messages.iter().enumerate().skip(first) {
        if bytes >= PIECE_BYTES {
            starts.push(at);
            bytes = 0;
        }
        bytes += message.body.end - message.body.start;
    }
    starts
}

impl TableFile for IpcFile {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn scan(&self, columns: &[usize], pieces: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        let columns: Option<Vec<_>> =
            columns.iter().map(|&at| Some((at, self.conversions.get(at)?))).collect();
        let columns = columns.ok_or_else(|| Error::new("it has no such column"))?;
        let start =
            |piece: u64| self.starts.get(piece as usize).copied().unwrap_or(self.index.messages.len());
        let file = self.location.open().map_err(unreadable)?;
        Ok(Box::new(IpcScan::new(&self.index, file, columns, start(pieces.start)..start(pieces.end))))
    }

    fn extent(&self, _piece: u64, _column: usize) -> Option<Extent> {
        None
    }
}
