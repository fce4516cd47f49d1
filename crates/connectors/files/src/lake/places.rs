//! Finding rows by key in a table's newest version, again and again.
//!
//! A data file never changes, so each is searched for a key only once, and only in the key's columns. After that a key
//! costs nothing until a new file comes, or one that holds it has rows deleted.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, PoisonError};

use rowproof_model::{CancelFlag, Keying, Result, Row, RowBuf, RowHasher, Scan, Sieve, each_batch};
use rowproof_objects::supervised;

use super::Version;
use crate::scan::TableScan;
use crate::table::FileTable;

/// Beyond this, all is forgotten.
const MOST_BYTES: usize = 64 << 20;
const BYTES_PER_ENTRY: usize = 100;
/// New keys take a search of every file. So many searches of one version cost about as much as an indexed copy of it.
const SEARCHES_BEFORE_COPY: u32 = 32;

#[derive(Default)]
pub(super) struct Places {
    /// By the name of the keying, and the columns that are wanted.
    known: HashMap<(String, Vec<usize>), HashMap<Vec<u8>, Key>>,
    bytes: usize,
    /// The print of the last version, and how often all its files were searched.
    searches: (String, u32),
}

#[derive(Default)]
struct Key {
    /// It has been looked for in the files whose serial numbers are lower.
    searched_below: u64,
    /// The serial number of a file, one of its pieces, and the hash of the key as it is spelled there.
    places: BTreeSet<(u64, u64, u64)>,
    /// The serial number and the print of the deletes of each file that its `rows` were read from.
    read_from: Vec<(u64, u128)>,
    rows: Vec<RowBuf>,
}

struct Search<'a> {
    table: &'a FileTable,
    version: &'a Version,
    keying: Keying<'a>,
    columns: &'a [usize],
    hasher: RowHasher,
    cancelled: &'a Arc<CancelFlag>,
    /// Only those that are asked for.
    keys: HashMap<&'a [u8], Key>,
    added_bytes: usize,
}

impl FileTable {
    /// As `find`, in the version that its address leads to now.
    pub(crate) fn find_newest(
        &self,
        keying: Keying<'_>,
        keys: &[&[u8]],
        columns: &[usize],
        cancelled: &Arc<CancelFlag>,
    ) -> Result<Vec<RowBuf>> {
        let Some(pinned) = &self.lake else { return self.find(keying, keys, columns, cancelled) };
        // Locked first, so that no search is of an older version than the one before it.
        let places = &mut *pinned.newest.places.lock().unwrap_or_else(PoisonError::into_inner);
        let later = supervised(cancelled, || self.later())?;
        let table = later.as_deref().unwrap_or(self);
        let version = table.lake.as_ref().unwrap_or(pinned);
        if places.searches.0 != version.snapshot.print {
            places.searches = (version.snapshot.print.clone(), 0);
        } else if places.searches.1 >= SEARCHES_BEFORE_COPY {
            return table.find(keying, keys, columns, cancelled);
        }
        if places.bytes > MOST_BYTES {
            (places.known, places.bytes) = Default::default();
        }
        let known = places.known.entry((keying.name.to_owned(), columns.to_vec())).or_default();
        let asked = HashSet::<&[u8]>::from_iter(keys.iter().copied());
        let keys =
            HashMap::from_iter(asked.into_iter().map(|key| (key, known.remove(key).unwrap_or_default())));
        places.searches.1 += u32::from(keys.values().any(|key: &Key| key.searched_below == 0));
        let keying = Keying { leading: keying.leading.min(columns.len()), ..keying };
        let hasher = RowHasher::new(0, &Vec::from_iter((0..keying.leading).map(|at| (at, false))));
        let mut search = Search { table, version, keying, columns, hasher, cancelled, keys, added_bytes: 0 };
        search.locate()?;
        search.read()?;
        let rows = search.keys.values().flat_map(|key| &key.rows).cloned().collect();
        known.extend(search.keys.into_iter().map(|(bytes, key)| (bytes.to_vec(), key)));
        places.bytes += search.added_bytes;
        Ok(rows)
    }
}

impl Search<'_> {
    /// Searches the files that some key has not been looked for in. A deleted row counts, as a restore may bring it back.
    fn locate(&mut self) -> Result<()> {
        let (stored, mut bytes) = (self.version.with_deleted(), Vec::new());
        let first = self.keys.values().map(|key| key.searched_below).min().unwrap_or(u64::MAX);
        for (part, file) in
            stored.parts.iter().zip(&self.version.files).filter(|(_, it)| it.stored.serial >= first)
        {
            for page in part.pages.clone() {
                let columns = &self.columns[..self.keying.leading];
                each_row(TableScan::new(&stored, columns, page..page + 1, self.cancelled), |row| {
                    bytes.clear();
                    (self.keying.write)(row, &mut bytes);
                    if let Some(key) = self.keys.get_mut(bytes.as_slice()) {
                        let is_new = key.places.insert((
                            file.stored.serial,
                            page - part.pages.start,
                            self.hasher.hash(row),
                        ));
                        self.added_bytes += usize::from(is_new) * BYTES_PER_ENTRY;
                    }
                })?;
            }
        }
        let end = self.version.files.iter().map(|file| file.stored.serial + 1).max().unwrap_or(1);
        for (bytes, key) in &mut self.keys {
            self.added_bytes += usize::from(key.searched_below == 0) * (bytes.len() + BYTES_PER_ENTRY);
            key.searched_below = key.searched_below.max(end);
        }
        Ok(())
    }

    /// Reads the rows of each key whose places, or whose places' deletes, are not what they were.
    fn read(&mut self) -> Result<()> {
        let files = self.version.files.iter().zip(&self.table.parts);
        let files: HashMap<u64, _> = files.map(|(file, part)| (file.stored.serial, (file, part))).collect();
        let (mut stale, mut pages, mut hashes) = (HashMap::new(), BTreeSet::new(), HashSet::new());
        for (&bytes, key) in &mut self.keys {
            let present = || key.places.iter().filter_map(|place| Some((place, files.get(&place.0)?)));
            let prints = Vec::from_iter(present().map(|(place, (file, _))| (place.0, file.deleted.print)));
            if key.read_from != prints {
                pages.extend(present().map(|(place, (_, part))| part.pages.start + place.1));
                hashes.extend(present().map(|(place, _)| place.2));
                (key.read_from, key.rows) = (prints, Vec::new());
                stale.insert(bytes, &mut key.rows);
            }
        }
        let sieve = Sieve { key: self.hasher.clone(), passes: Arc::new(move |hash| hashes.contains(&hash)) };
        let mut bytes = Vec::new();
        for page in pages {
            let mut scan = TableScan::new(self.table, self.columns, page..page + 1, self.cancelled);
            scan.sift(&sieve);
            each_row(scan, |row| {
                bytes.clear();
                (self.keying.write)(row, &mut bytes);
                if let Some(rows) = stale.get_mut(bytes.as_slice()) {
                    self.added_bytes += row.as_bytes().len() + BYTES_PER_ENTRY;
                    rows.push(row.to_buf());
                }
            })?;
        }
        Ok(())
    }
}

fn each_row(mut scan: impl Scan, mut take: impl FnMut(Row<'_>)) -> Result<()> {
    each_batch(&mut scan, &mut |batch| batch.rows().for_each(&mut take))
}
