//! Following a table past its pinned version, for the rechecks of a live run.

use std::sync::{Arc, Mutex, PoisonError};

use rowproof_lakes::Snapshot;
use rowproof_model::{Error, Result, Table};

use super::Version;
use super::places::Places;
use crate::table::FileTable;

#[derive(Default)]
pub(super) struct Newest {
    /// The last that was seen, unless that is the pinned one.
    later: Mutex<Option<Arc<FileTable>>>,
    pub places: Mutex<Places>,
}

impl FileTable {
    /// What its address leads to now, if that is not this table. Only the files that are new to it are opened.
    pub(crate) fn later(&self) -> Result<Option<Arc<FileTable>>> {
        let Some(pinned) = &self.lake else { return Ok(None) };
        let mut later = pinned.newest.later.lock().unwrap_or_else(PoisonError::into_inner);
        let last = later.as_ref().and_then(|table| table.lake.as_ref()).unwrap_or(pinned);
        if let Some(snapshot) = pinned.lake.snapshot_after(&last.snapshot)? {
            let changes = [
                (snapshot.table_id != pinned.snapshot.table_id, "another table has taken its place"),
                (snapshot.fields != pinned.snapshot.fields, "its columns have changed"),
            ];
            if let Some((_, change)) = changes.into_iter().find(|(is_so, _)| *is_so) {
                return Err(Error::new(format!("{} changed during the run: {change}", self.path))
                    .with_help("compare it again"));
            }
            let version =
                Version::open(pinned.lake.clone(), Arc::new(snapshot), pinned.advice.clone(), &last.files)?;
            *later = Some(Arc::new(version.into_table(&self.description.name, &[])?));
        }
        Ok(later.clone())
    }
}

impl Version {
    /// The last that has been read.
    pub(crate) fn last_read(&self) -> Arc<Snapshot> {
        let later = self.newest.later.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(&later.as_ref().and_then(|table| table.lake.as_ref()).unwrap_or(self).snapshot)
    }

    /// With the rows that are deleted too. Its pages are the same.
    pub(super) fn with_deleted(&self) -> FileTable {
        let parts = self.parts(|file| Box::new(Arc::clone(&file.stored)));
        let (lake, snapshot) = (self.lake.clone(), Arc::clone(&self.snapshot));
        let bare = Version { lake, snapshot, advice: None, files: Vec::new(), newest: Newest::default() };
        bare.table_of(Table::default(), parts)
    }
}
