//! Finding rows by their keys. A file has no index, so a table that is searched again and again is copied
//! into a temporary one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use rowproof_hashing::{KeyIndex, find_by_scan};
use rowproof_model::{CancelFlag, Keying, Result, RowBuf};
use rowproof_objects::supervised;

use super::scan::TableScan;
use super::table::FileTable;

/// A copy costs about as much as this many scans.
const SCANS_BEFORE_COPY: u32 = 4;
const MOST_COPIES: usize = 4;

/// The name of its keying, and the columns that are wanted.
type Search = (String, Vec<usize>);

#[derive(Default)]
pub(super) struct Indexes(Mutex<Searches>);

#[derive(Default)]
struct Searches {
    scans: HashMap<Search, u32>,
    copies: Vec<(Search, KeyIndex)>,
}

impl FileTable {
    /// The `columns` of at least the rows to which `keying` gives one of `keys`.
    pub(super) fn find(
        &self,
        keying: Keying<'_>,
        keys: &[&[u8]],
        columns: &[usize],
        cancelled: &Arc<CancelFlag>,
    ) -> Result<Vec<RowBuf>> {
        let search = (keying.name.to_owned(), columns.to_vec());
        let scan = TableScan::new(self, columns, 0..self.pages(), cancelled);
        let mut searches = self.indexes.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = searches.is_due(&search);
        if let Some((_, copy)) = searches.copies.iter().find(|(copied, _)| *copied == search) {
            supervised(cancelled, || self.verify())?;
            return copy.find(keys, false);
        }
        if is_due {
            let copy = KeyIndex::build(scan, keying)?;
            let rows = copy.find(keys, false);
            searches.copies.truncate(MOST_COPIES - 1);
            searches.copies.insert(0, (search, copy));
            return rows;
        }
        drop(searches);
        find_by_scan(scan, keying, keys)
    }
}

impl Searches {
    /// Counts a search, and says whether it has earned a copy.
    fn is_due(&mut self, search: &Search) -> bool {
        let scans = self.scans.entry(search.clone()).or_default();
        *scans = (*scans + 1) % (SCANS_BEFORE_COPY + 1);
        *scans == 0
    }
}
