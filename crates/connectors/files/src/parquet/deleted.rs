//! Rows that a lake has deleted without rewriting their file.

use std::ops::Range;
use std::sync::Arc;

use parquet::file::metadata::ParquetMetaData;
use roaring::RoaringTreemap;

/// For one row group.
#[derive(Clone)]
pub(super) struct Deleted {
    /// Counted from the file's first row, as is `first`.
    rows: Arc<RoaringTreemap>,
    first: u64,
}

impl Deleted {
    pub(super) fn new(rows: &Arc<RoaringTreemap>, metadata: &ParquetMetaData, group: u64) -> Deleted {
        let before = metadata.row_groups().iter().take(group as usize);
        Deleted { rows: Arc::clone(rows), first: before.map(|group| group.num_rows().unsigned_abs()).sum() }
    }

    pub(super) fn has(&self, row: usize) -> bool {
        self.rows.contains(self.first + row as u64)
    }

    /// Whether it has each of `rows`.
    pub(super) fn mask(&self, rows: Range<usize>) -> Vec<bool> {
        let (start, mut mask, mut deleted) =
            (self.first + rows.start as u64, vec![false; rows.len()], self.rows.iter());
        deleted.advance_to(start);
        for row in deleted.take_while(|row| row - start < rows.len() as u64) {
            mask[(row - start) as usize] = true;
        }
        mask
    }
}
