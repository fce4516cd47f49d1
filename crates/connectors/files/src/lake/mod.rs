//! One version of a Delta Lake or Iceberg table, as a table whose parts are its Parquet files.

mod catalog;
mod deleted;
mod newest;
mod part;
mod places;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use rowproof_arrow::{Conversion, is_nested};
use rowproof_lakes::{Field, Format, Lake, Snapshot, folder_of_metadata};
use rowproof_model::{Advice, Error, ErrorKind, Result, Storage, Table, TableName, counted};
use rowproof_objects::in_parallel;
use xxhash_rust::xxh3::xxh3_128;

use super::file::TableFile;
use super::index::Indexes;
use super::table::{FileTable, Part};
pub use catalog::CATALOG;
pub(super) use catalog::Namespaces;
use deleted::Groups;
use newest::Newest;
use part::LakeFile;

/// What a `FileTable` knows if it is a lake's.
pub(super) struct Version {
    lake: Lake,
    pub snapshot: Arc<Snapshot>,
    advice: Option<Advice>,
    /// One for each part.
    files: Vec<Arc<LakeFile>>,
    newest: Newest,
}

pub(super) fn open(name: &TableName, lake: Lake, notes: &[String]) -> Result<FileTable> {
    let snapshot = Arc::new(lake.snapshot()?);
    Version::open(lake, snapshot, None, &[])?.into_table(name, notes)
}

/// For the audit record: the last version that was read of each of `tables` that is a lake's.
pub(super) fn position(tables: &[Arc<FileTable>], is_alone: bool) -> Option<String> {
    let named = |table: &Arc<FileTable>| {
        let (name, version) =
            (&table.description.name.name, table.lake.as_ref()?.last_read().version.clone());
        Some(if is_alone { version } else { format!("{name} {version}") })
    };
    let mut versions = Vec::from_iter(tables.iter().filter_map(named));
    versions.sort();
    (!versions.is_empty()).then(|| versions.join(", "))
}

/// Whether `path`, which need not exist, is within the folder of a table that `place` leads to.
pub(super) fn holds(place: &Path, path: &Path) -> bool {
    let folder = std::path::absolute(path).ok().and_then(|path| path.parent()?.canonicalize().ok());
    let (Ok(place), Some(folder)) = (place.canonicalize(), folder) else { return false };
    let place = folder_of_metadata(&place.as_path().into())
        .and_then(|root| root.as_local().map(Path::to_owned))
        .unwrap_or(place);
    let is_table = |folder: &Path| matches!(Format::of(&folder.into()), Ok(Some(_)));
    folder.ancestors().take_while(|folder| folder.starts_with(&place)).any(is_table)
}

/// What comes before the `Snapshot::print` in a table's `incarnation`. Copies of a table have the same prints.
fn id_head(name: &TableName) -> String {
    format!("{}of {}.{}: ", Table::VERSION_ID, name.schema, name.name)
}

fn unplanned(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Other => error
            .context("the version that was planned can no longer be read")
            .with_help("start a new run, or make a new plan"),
        _ => error,
    }
}

impl Version {
    /// Files that are among the `known` are not opened again.
    fn open(
        lake: Lake,
        snapshot: Arc<Snapshot>,
        advice: Option<Advice>,
        known: &[Arc<LakeFile>],
    ) -> Result<Version> {
        let groups = Groups::of(&snapshot).map_err(|error| error.context(&snapshot.root))?;
        let mut known: HashMap<&str, &Arc<LakeFile>> =
            known.iter().map(|file| (file.path.as_str(), file)).collect();
        let listed =
            Vec::from_iter(snapshot.files.iter().map(|file| (file, known.remove(file.path.as_str()))));
        let files = in_parallel(&listed, snapshot.root.is_remote(), |&(listed, known)| {
            LakeFile::open(&snapshot, listed, &groups, advice.as_ref(), known)
        })?;
        Ok(Version { lake, snapshot, advice, files, newest: Newest::default() })
    }

    /// The table as `advice` has it read, unless that is as `known`, which is its own description.
    pub(super) fn advised(
        &self,
        known: &Table,
        advice: &Advice,
        notes: &[String],
    ) -> Result<Option<FileTable>> {
        let (head, own) = (id_head(&known.name), &self.snapshot);
        let planned = advice.planned_versions.iter().filter_map(|id| id.strip_prefix(&head));
        let mut planned = planned.filter(|print| print.starts_with(&format!("{} ", own.table_id)));
        let snapshot = match (planned.next(), planned.next()) {
            (Some(print), None) if !format!("{print} ").starts_with(&format!("{} ", own.print)) => {
                Arc::new(self.lake.snapshot_with(print).map_err(unplanned)?)
            }
            _ if known.columns.iter().any(is_nested) => Arc::clone(own),
            _ => return Ok(None),
        };
        let is_earlier = !Arc::ptr_eq(&snapshot, own);
        let version = Version::open(self.lake.clone(), snapshot, Some(advice.clone()), &[]);
        let version = version.map_err(|error| if is_earlier { unplanned(error) } else { error })?;
        version.into_table(&known.name, notes).map(Some)
    }

    /// Whether the address would still lead to it.
    pub(super) fn is_current(&self) -> bool {
        self.lake.snapshot_after(&self.snapshot).is_ok_and(|later| later.is_none())
    }

    fn into_table(self, name: &TableName, notes: &[String]) -> Result<FileTable> {
        let parts = self.parts(|file| Box::new(Arc::clone(file)));
        let mut description = self.describe(name, &parts)?;
        description.notes.extend_from_slice(notes);
        Ok(self.table_of(description, parts))
    }

    fn table_of(self, description: Table, parts: Vec<Part>) -> FileTable {
        let (path, indexes, contents) = (self.snapshot.root.clone(), Indexes::default(), Arc::default());
        FileTable { path, description, parts, indexes, contents, lake: Some(self) }
    }

    /// `rows` gives what is read of each file.
    fn parts(&self, rows: impl Fn(&Arc<LakeFile>) -> Box<dyn TableFile>) -> Vec<Part> {
        let mut pages = 0..0;
        let part = |file: &Arc<LakeFile>| {
            pages = pages.end..pages.end + file.shape().pieces;
            file.stored.part(&self.snapshot.fields, rows(file), pages.clone())
        };
        self.files.iter().map(part).collect()
    }

    fn describe(&self, name: &TableName, parts: &[Part]) -> Result<Table> {
        let Snapshot { format, root, version, print, notes, doubt, fields, files, .. } = &*self.snapshot;
        let column = |field: &Field| {
            Conversion::new(field.kind.form(), self.advice.as_ref()).column(&field.name, field.nullable)
        };
        let stored = parts.iter().fold(0, |rows: u64, part| rows.saturating_add(part.file.shape().rows));
        let deleted =
            files.iter().filter_map(|file| Some(file.vector.as_ref()?.rows)).fold(0, u64::saturating_add);
        let heading = format!("{format} {version}, in {}", counted(files.len() as u64, "file"));
        let kind = if root.is_remote() { "object" } else { "file" };
        Ok(Table {
            name: name.clone(),
            identity: format!("{kind}/{:032x}", xxh3_128(format!("{} {print}", root.identity()?).as_bytes())),
            incarnation: [id_head(name) + print].into(),
            columns: fields.iter().map(column).collect(),
            rows: Some(stored.saturating_sub(deleted)),
            bytes: Some(parts.iter().fold(0, |bytes: u64, part| bytes.saturating_add(part.stamp.bytes))),
            storage: Some(Storage {
                pages: parts.last().map_or(0, |last| last.pages.end).max(1),
                generation: print.clone(),
            }),
            is_file: true,
            notes: std::iter::once(heading).chain(notes.iter().chain(doubt).cloned()).collect(),
            unwritable: doubt.clone(),
            ..Table::default()
        })
    }
}
