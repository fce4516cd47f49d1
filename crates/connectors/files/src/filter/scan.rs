//! Scans that leave out the rows which fail a filter.

use std::sync::Arc;

use rowproof_model::{Batch, Error, Fill, Hashers, Hashes, Result, Row, Scan, Sieve};

use super::Filter;

/// Its inner scan has the columns that are wanted, and then the filter's.
pub(crate) struct FilteredScan<'a> {
    rows: Cursor<'a>,
    filter: Arc<Filter>,
    wanted: usize,
}

impl<'a> FilteredScan<'a> {
    pub(crate) fn new(inner: Box<dyn Scan + 'a>, wanted: usize, filter: Arc<Filter>) -> Self {
        FilteredScan { rows: Cursor::new(inner), filter, wanted }
    }
}

impl Scan for FilteredScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        while let Some(row) = self.rows.next_row()? {
            let (wanted, tested) = row.split_at(self.wanted);
            if self.filter.passes(tested)? {
                batch.push_row(wanted);
                if batch.is_full() {
                    return Ok(Fill::More);
                }
            }
        }
        Ok(Fill::End)
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.rows.scan.sift(sieve);
    }
}

/// For files that hash a column at a time. It hashes every row, and builds only the values that the filter tests.
pub(crate) struct MaskedScan<'a> {
    filtered: FilteredScan<'a>,
    hashed: Box<dyn Scan + 'a>,
    tested: Cursor<'a>,
}

impl<'a> MaskedScan<'a> {
    /// `hashed` has the columns that are wanted, and `tested` the filter's, for the same rows in the same order.
    pub(crate) fn new(
        filtered: FilteredScan<'a>,
        hashed: Box<dyn Scan + 'a>,
        tested: Box<dyn Scan + 'a>,
    ) -> Self {
        MaskedScan { filtered, hashed, tested: Cursor::new(tested) }
    }
}

impl Scan for MaskedScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        self.filtered.fill(batch)
    }

    fn fill_hashes(&mut self, hashers: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        let uneven = || {
            Error::new("the file's columns do not have the same number of rows")
                .with_help("check that it was written and copied to its end")
        };
        let (fill, mut kept) = (self.hashed.fill_hashes(hashers, hashes)?, 0);
        for at in 0..hashes.rows.len() {
            (hashes.rows[kept], hashes.keys[kept]) = (hashes.rows[at], hashes.keys[at]);
            kept += usize::from(self.filtered.filter.passes(self.tested.next_row()?.ok_or_else(uneven)?)?);
        }
        hashes.rows.truncate(kept);
        hashes.keys.truncate(kept);
        if fill == Fill::End && self.tested.next_row()?.is_some() { Err(uneven()) } else { Ok(fill) }
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.filtered.sift(sieve);
    }
}

/// A scan's rows, one at a time.
struct Cursor<'a> {
    scan: Box<dyn Scan + 'a>,
    batch: Batch,
    next: usize,
    fill: Fill,
}

impl<'a> Cursor<'a> {
    fn new(scan: Box<dyn Scan + 'a>) -> Self {
        Cursor { scan, batch: Batch::default(), next: 0, fill: Fill::More }
    }

    fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        while self.next >= self.batch.len() && self.fill == Fill::More {
            self.batch.clear();
            (self.next, self.fill) = (0, self.scan.fill(&mut self.batch)?);
        }
        self.next += 1;
        Ok(self.batch.get(self.next - 1))
    }
}
