//! Parquet files, through the Arrow reader. A piece is a row group.

mod column;
mod footer;
mod guard;
mod logical;
mod pages;
mod scan;
mod schema;
mod source;
#[cfg(test)]
mod tests;

use std::ops::Range;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use rowproof_model::{Advice, Error, Result, Scan};
use rowproof_objects::{Location, Reader};

use super::file::{Shape, TableFile};
use guard::{broken, guarded};
use scan::ParquetScan;
use schema::FileColumn;
use source::Source;

/// Most footers are shorter, and so take one request.
const FOOTER_BYTES: u64 = 64 << 10;

pub(super) struct ParquetFile {
    path: Location,
    metadata: ParquetMetaData,
    columns: Vec<FileColumn>,
    shape: Shape,
}

impl ParquetFile {
    pub(super) fn open(path: &Location, advice: Option<&Advice>) -> Result<Self> {
        let file = open(path)?;
        let footer = file.size().saturating_sub(FOOTER_BYTES)..file.size();
        file.prefetch(&[footer]);
        let file = Source::new(file);
        let metadata = guarded(|| ParquetMetaDataReader::new().parse_and_finish(&file).map_err(broken))?;
        let footer = metadata.file_metadata();
        let meanings = guarded(|| footer::meanings(footer))?;
        let columns = guarded(|| schema::columns(footer.schema(), &meanings, advice))?;
        let rows = (metadata.row_groups().iter())
            .try_fold(0u64, |rows, group| rows.checked_add(group.num_rows().try_into().ok()?))
            // Some old writers left the file's own count at zero.
            .filter(|&rows| footer.num_rows() == 0 || footer.num_rows().try_into() == Ok(rows))
            .ok_or_else(|| broken("its row groups do not add up to its count of rows"))?;
        let (described, pieces) =
            (columns.iter().map(FileColumn::describe).collect(), metadata.num_row_groups() as u64);
        let shape = Shape { columns: described, rows, pieces, stored_pieces: pieces, ..Shape::default() };
        Ok(ParquetFile { path: path.clone(), metadata, columns, shape })
    }
}

impl TableFile for ParquetFile {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn scan(&self, columns: &[usize], pieces: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        let columns: Option<Vec<&FileColumn>> = columns.iter().map(|&at| self.columns.get(at)).collect();
        let columns = columns.ok_or_else(|| Error::new("it has no such column"))?;
        Ok(Box::new(ParquetScan::new(&self.metadata, open(&self.path)?, columns, pieces)))
    }
}

fn open(path: &Location) -> Result<Reader> {
    path.open().map_err(|error| Error::new(error.to_string()).with_help("check the file's permissions"))
}
