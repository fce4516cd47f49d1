//! CSV and TSV, as people and database clients save them.

pub(crate) mod cells;
pub(crate) mod columns;
pub(crate) mod dialect;
mod doubts;
pub(crate) mod evidence;
#[cfg(test)]
mod fuzz;
pub(crate) mod header;
pub(crate) mod input;
mod marks;
pub(crate) mod moments;
pub(crate) mod numbers;
pub(crate) mod pieces;
pub(crate) mod reading;
pub(crate) mod records;
mod rows;
mod scan;
pub(crate) mod settings;

use std::ops::Range;

use rowproof_model::{Advice, Error, Result, Scan};
use rowproof_objects::Location;

use super::file::{Extent, Shape, TableFile};
use pieces::{PIECE_BYTES, Pieces};
use reading::Reading;
use rows::Rows;
use scan::CsvScan;
pub use settings::check_csv_setting;

struct CsvFile {
    path: Location,
    shape: Shape,
    reading: Option<Reading>,
    /// Unless it can only be read whole.
    pieces: Option<Pieces>,
}

/// Without advice, the file has no columns yet: even its header depends on the other side.
pub(super) fn open(path: &Location, advice: Option<&Advice>) -> Result<Box<dyn TableFile>> {
    open_in_pieces(path, advice, PIECE_BYTES)
}

fn open_in_pieces(path: &Location, advice: Option<&Advice>, piece_bytes: u64) -> Result<Box<dyn TableFile>> {
    let (reading, shape) = advice.map(|advice| reading::settle(path, advice)).transpose()?.unzip();
    let pieces = reading.as_ref().map(|reading| Pieces::of(path, &reading.layout, piece_bytes));
    let pieces = pieces.transpose().map_err(input::unreadable)?.flatten();
    let count = pieces.as_ref().map_or(1, |pieces| pieces.count);
    let shape = Shape { pieces: count, stored_pieces: 1, ..shape.unwrap_or_default() };
    Ok(Box::new(CsvFile { path: path.clone(), shape, reading, pieces }))
}

impl TableFile for CsvFile {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn scan(&self, columns: &[usize], wanted: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        let unplanned = || Error::new("the file is read before it was planned");
        let Reading { layout, cells } = self.reading.as_ref().ok_or_else(unplanned)?;
        let column = |&at: &usize| Some((at, self.shape.columns.get(at)?.name.as_str(), cells.get(at)?));
        let columns = columns.iter().map(column).collect::<Option<_>>().ok_or_else(unplanned)?;
        let open = move || match &self.pieces {
            Some(pieces) => {
                Ok(pieces.open(&self.path, wanted.clone())?.map(|records| Rows::new(records, layout)))
            }
            None => Rows::open(&self.path, layout).map(Some),
        };
        Ok(Box::new(CsvScan::new(Box::new(open), columns)))
    }

    fn extent(&self, _piece: u64, _column: usize) -> Option<Extent> {
        None
    }
}
