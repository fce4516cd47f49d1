//! Parquet files, through the Arrow reader. A piece is a row group, or a part of a large one.

mod column;
mod deleted;
mod dictionary;
mod fit;
mod footer;
mod guard;
mod hash;
#[cfg(test)]
mod layout_tests;
mod logical;
mod pages;
mod pieces;
mod scan;
mod schema;
mod source;
mod statistics;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use roaring::RoaringTreemap;
use rowproof_model::{Advice, Error, Result, Scan};
use rowproof_objects::{Location, Reader};

use super::file::{Extent, Shape, TableFile};
pub(super) use fit::value_if_absent;
use guard::{broken, guarded};
use pieces::Piece;
use scan::ParquetScan;
use schema::FileColumn;
use source::Source;

/// Most footers are shorter, and so take one request.
const FOOTER_BYTES: u64 = 64 << 10;

pub(super) struct ParquetFile {
    path: Location,
    metadata: ParquetMetaData,
    columns: Vec<FileColumn>,
    pieces: Vec<Piece>,
    shape: Shape,
}

impl ParquetFile {
    pub(super) fn open(path: &Location, advice: Option<&Advice>) -> Result<Self> {
        let file = open(path)?;
        let footer = file.size().saturating_sub(FOOTER_BYTES)..file.size();
        file.prefetch(&[footer]);
        let source = Source::new(file.clone());
        let metadata = guarded(|| ParquetMetaDataReader::new().parse_and_finish(&source).map_err(broken))?;
        let footer = metadata.file_metadata();
        let meanings = guarded(|| footer::meanings(footer))?;
        let columns = guarded(|| schema::columns(footer.schema(), &meanings, advice))?;
        let rows = (metadata.row_groups().iter())
            .try_fold(0u64, |rows, group| rows.checked_add(group.num_rows().try_into().ok()?))
            // Some old writers left the file's own count at zero.
            .filter(|&rows| footer.num_rows() == 0 || footer.num_rows().try_into() == Ok(rows))
            .ok_or_else(|| broken("its row groups do not add up to its count of rows"))?;
        let pieces = pieces::cut(&file, &metadata, rows, path.is_remote());
        let shape = Shape {
            columns: columns.iter().map(FileColumn::describe).collect(),
            rows,
            pieces: pieces.len() as u64,
            stored_pieces: metadata.num_row_groups() as u64,
            is_by_column: true,
            ..Shape::default()
        };
        Ok(ParquetFile { path: path.clone(), metadata, columns, pieces, shape })
    }

    /// As `TableFile::scan`, without the `deleted` rows, which are counted from the file's first.
    pub(super) fn scan_without(
        &self,
        columns: &[usize],
        pieces: Range<u64>,
        deleted: Option<Arc<RoaringTreemap>>,
    ) -> Result<Box<dyn Scan + '_>> {
        let columns: Option<Vec<&FileColumn>> = columns.iter().map(|&at| self.columns.get(at)).collect();
        let columns = columns.ok_or_else(|| Error::new("it has no such column"))?;
        let pieces = self.pieces.get(pieces.start as usize..pieces.end as usize).unwrap_or_default();
        let ends = pieces.first().zip(pieces.last()).ok_or_else(|| broken("a row group is absent"))?;
        Ok(Box::new(ParquetScan::new(&self.metadata, open(&self.path)?, columns, ends, deleted)))
    }
}

impl TableFile for ParquetFile {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn scan(&self, columns: &[usize], pieces: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        self.scan_without(columns, pieces, None)
    }

    fn extent(&self, piece: u64, column: usize) -> Option<Extent> {
        statistics::extent(&self.metadata, self.pieces.get(piece as usize)?.group, self.columns.get(column)?)
    }
}

fn open(path: &Location) -> Result<Reader> {
    path.open().map_err(|error| Error::new(error.to_string()).with_help("check the file's permissions"))
}
