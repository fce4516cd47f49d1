//! Where a table's versions are recorded, and reading the one that is asked for.

use std::fmt;
use std::sync::Arc;

use rowproof_model::{Error, Result, TableName};
use rowproof_objects::Location;

use crate::{Catalog, Choice, Snapshot, delta, iceberg};

pub(crate) const METADATA: &str = "metadata";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Delta,
    Iceberg,
}

#[derive(Clone)]
pub struct Lake {
    place: Place,
    choice: Choice,
}

#[derive(Clone)]
enum Place {
    Folder(Format, Location),
    Metadata(Location),
    Catalog(Arc<Catalog>, TableName),
}

impl Format {
    /// A table that has both is a Delta table, whose Iceberg metadata is made afterwards and may lag.
    pub fn of(folder: &Location) -> Result<Option<Format>> {
        if folder.has_folder("_delta_log")? {
            return Ok(Some(Format::Delta));
        }
        let entries =
            match folder.has_folder(METADATA)?.then(|| folder.join(&format!("{METADATA}/")).entries()) {
                Some(Err(error)) if folder.is_remote() => return Err(error),
                // A folder far above the user's files may have one of this name, which is closed to them.
                listed => listed.and_then(Result::ok).unwrap_or_default(),
            };
        let is_iceberg = entries.iter().any(is_metadata_file);
        Ok(is_iceberg.then_some(Format::Iceberg))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Format::Delta => "Delta Lake",
            Format::Iceberg => "Iceberg",
        })
    }
}

pub(crate) fn is_metadata_file(path: &Location) -> bool {
    let name = path.name();
    !name.starts_with('.') && name.trim_end_matches(".gz").ends_with(".metadata.json")
}

/// The folder of the table that an Iceberg metadata file is in, if `path` is such a file.
pub fn folder_of_metadata(path: &Location) -> Option<Location> {
    path.parent().filter(|folder| is_metadata_file(path) && folder.name() == METADATA)?.parent()
}

impl Lake {
    /// `None` unless `path` is a table's folder or an Iceberg metadata file.
    pub fn at(path: &Location, choice: &Choice) -> Result<Option<Lake>> {
        let place = match path.is_dir() {
            true => Format::of(path)?.map(|format| Place::Folder(format, path.clone())),
            false => is_metadata_file(path).then(|| Place::Metadata(path.clone())),
        };
        Ok(place.map(|place| Lake { place, choice: choice.clone() }))
    }

    pub fn in_catalog(catalog: &Arc<Catalog>, name: &TableName, choice: &Choice) -> Lake {
        Lake { place: Place::Catalog(Arc::clone(catalog), name.clone()), choice: choice.clone() }
    }

    /// The version that the address asks for, or else the newest.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.read(None)?.ok_or_else(|| Error::new("the table has no version"))
    }

    /// The snapshot that had this `Snapshot::print`.
    pub fn snapshot_with(&self, print: &str) -> Result<Snapshot> {
        let planned = print.split(' ').skip(1).map(str::to_owned).collect();
        Lake { place: self.place.clone(), choice: Choice { planned, ..self.choice.clone() } }.snapshot()
    }

    /// What `snapshot` would now give, unless that is `known`. Then no list of files is read.
    pub fn snapshot_after(&self, known: &Snapshot) -> Result<Option<Snapshot>> {
        self.read(Some(&known.print))
    }

    fn read(&self, known: Option<&str>) -> Result<Option<Snapshot>> {
        let choice = &self.choice;
        let (read, name) = match &self.place {
            Place::Folder(Format::Delta, root) => {
                (delta::read(&root.afresh(), choice, known), root.to_string())
            }
            Place::Folder(Format::Iceberg, root) => {
                (iceberg::read_folder(&root.afresh(), choice, known), root.to_string())
            }
            Place::Metadata(file) => (iceberg::read_file(file, choice, known), file.to_string()),
            Place::Catalog(catalog, name) => {
                (catalog.read(name, choice, known), format!("{}.{}", name.schema, name.name))
            }
        };
        let mut snapshot = read.map_err(|error| error.context(name))?;
        snapshot
            .iter_mut()
            .for_each(|snapshot| snapshot.files.sort_by(|one, other| one.path.cmp(&other.path)));
        Ok(snapshot)
    }
}
