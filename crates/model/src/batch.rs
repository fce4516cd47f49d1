//! Many rows in one reused buffer.

use crate::{Row, RowBuf};

/// Small enough to stay in a core's cache while it is merged.
const DEFAULT_BYTES: usize = 64 * 1024;

/// Rows on their way from a connector, bounded in bytes. One row may be larger than the bound.
#[derive(Clone, Debug)]
pub struct Batch {
    cells: RowBuf,
    ends: Vec<usize>,
    max_rows: usize,
}

impl Default for Batch {
    fn default() -> Self {
        Batch::with_max_rows(DEFAULT_BYTES)
    }
}

impl Batch {
    pub fn with_max_rows(max_rows: usize) -> Self {
        Batch { cells: RowBuf::new(), ends: Vec::new(), max_rows }
    }

    /// Where the next row's values are pushed, before `end_row`.
    #[inline]
    pub fn cells(&mut self) -> &mut RowBuf {
        &mut self.cells
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.ends.push(self.cells.0.len());
    }

    #[inline]
    pub fn push_row(&mut self, row: Row<'_>) {
        self.cells.push_row(row);
        self.end_row();
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.cells.0.len() >= DEFAULT_BYTES || self.ends.len() >= self.max_rows
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The size of its rows.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.cells.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Row<'_>> {
        let end = *self.ends.get(index)?;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        Some(Row::from_bytes(&self.cells.0[start..end]))
    }

    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map_while(|index| self.get(index))
    }

    /// Empties the batch, and gives back the memory that an unusually large row took.
    pub fn clear(&mut self) {
        self.cells.clear();
        self.cells.0.shrink_to(16 * DEFAULT_BYTES);
        self.ends.clear();
    }
}
