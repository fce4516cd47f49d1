//! One of a lake's data files: its columns as the table has them, and its rows but those that are deleted.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rowproof_lakes::{DataFile, DeleteKind, Field, Format, Snapshot};
use rowproof_model::{Advice, Error, ErrorKind, Result, Scan, counted};
use rowproof_objects::{Location, Stamp, contained};

use super::deleted::{Deleted, Groups};
use crate::file::{Extent, Shape, TableFile};
use crate::parquet::{ParquetFile, value_if_absent};
use crate::table::{Origin, Part};

static OPENED: AtomicU64 = AtomicU64::new(0);

pub(super) struct LakeFile {
    /// A `DataFile::path`.
    pub path: String,
    pub stored: Arc<StoredFile>,
    pub deleted: Deleted,
}

/// With all its rows. It is the same in every version that has it.
pub(super) struct StoredFile {
    /// Higher than that of any file which was opened before it.
    pub serial: u64,
    location: Location,
    stamp: Stamp,
    pub parquet: ParquetFile,
    /// By `Field::id`, in the order of the table's fields and then of any dropped ones that rows are deleted by.
    origins: Vec<(i32, Origin)>,
}

impl LakeFile {
    /// `known` is the same file in an earlier version, which had the same fields.
    pub(super) fn open(
        snapshot: &Snapshot,
        listed: &DataFile,
        groups: &Groups,
        advice: Option<&Advice>,
        known: Option<&Arc<LakeFile>>,
    ) -> Result<Arc<LakeFile>> {
        let (deleted, fields) = (groups.deleted_from(listed), fields_read(snapshot, listed));
        let stored =
            match known.filter(|known| fields.iter().all(|field| known.stored.origin(field).is_some())) {
                Some(known) if known.deleted.print == deleted.print => return Ok(Arc::clone(known)),
                Some(known) => Arc::clone(&known.stored),
                None => Arc::new(StoredFile::open(snapshot.format, listed, &fields, advice)?),
            };
        Ok(Arc::new(LakeFile { path: listed.path.clone(), stored, deleted }))
    }
}

fn fields_read<'a>(snapshot: &'a Snapshot, listed: &DataFile) -> Vec<&'a Field> {
    let mut fields = Vec::from_iter(&snapshot.fields);
    let groups = listed.delete_groups.iter().filter_map(|&at| snapshot.delete_groups.get(at));
    for field in groups.filter(|group| group.kind == DeleteKind::Equalities).flat_map(|group| &group.fields) {
        if fields.iter().all(|known| known.id != field.id) {
            fields.push(field);
        }
    }
    fields
}

impl StoredFile {
    fn open(
        format: Format,
        listed: &DataFile,
        fields: &[&Field],
        advice: Option<&Advice>,
    ) -> Result<StoredFile> {
        let location = listed.location.clone();
        let (mut parquet, stamp) = open_listed(&location, listed.rows)?;
        // Delta's partition values overrule whatever the file holds, and Iceberg's stand in for what it lacks.
        let is_overruled =
            |field: &Field| format == Format::Delta && listed.partition.iter().any(|it| it.field == field.id);
        let wanted = Vec::from_iter(fields.iter().copied().filter(|field| !is_overruled(field)));
        let mut places = parquet.fit(&wanted, advice).map_err(|error| error.context(&location))?.into_iter();
        let origin = |field: &&Field| match if is_overruled(field) { None } else { places.next().flatten() } {
            Some(at) => Ok((field.id, Origin::Stored(at))),
            None => Ok((field.id, constant(field, listed, &parquet)?)),
        };
        let origins =
            fields.iter().map(origin).collect::<Result<_>>().map_err(|error| error.context(&location))?;
        Ok(StoredFile {
            serial: OPENED.fetch_add(1, Ordering::Relaxed) + 1,
            location,
            stamp,
            parquet,
            origins,
        })
    }

    pub(super) fn origin(&self, field: &Field) -> Option<&Origin> {
        self.origins.iter().find(|(id, _)| *id == field.id).map(|(_, origin)| origin)
    }

    pub(super) fn part(&self, fields: &[Field], file: Box<dyn TableFile>, pages: Range<u64>) -> Part {
        let origins = self.origins.iter().take(fields.len()).map(|(_, origin)| origin.clone()).collect();
        Part { path: self.location.clone(), stamp: self.stamp.clone(), file, pages, origins }
    }
}

fn constant(field: &Field, listed: &DataFile, parquet: &ParquetFile) -> Result<Origin> {
    let (name, given) = (&field.name, listed.partition.iter().find(|partition| partition.field == field.id));
    let Some(partition) = given else { return value_if_absent(field).map(Origin::Folder) };
    // The other writers mean UTC.
    if partition.is_zoneless && parquet.is_from_spark() {
        return Err(Error::new(format!(
            "Spark wrote its partition's `{name}` in a time zone that it did not record"
        ))
        .with_help("add the writer's zone to the address, as in PATH?partition-zone=UTC"));
    }
    partition.value.clone().map(Origin::Folder).ok_or_else(|| {
        Error::new(format!("its partition's value for `{name}` cannot be read as that column's type"))
            .with_help("check that another reader opens the table")
    })
}

/// Opens a data file or a delete file, of which the table's metadata may give the number of `rows`.
pub(super) fn open_listed(location: &Location, rows: Option<u64>) -> Result<(ParquetFile, Stamp)> {
    let open = || {
        let stamp = Stamp::of(location)?;
        Ok((ParquetFile::open(location, None).map_err(|error| error.context(location))?, stamp))
    };
    let (parquet, stamp) = contained(open).map_err(|error| match error.kind() {
        ErrorKind::Other if location.afresh().exists() == Ok(false) => {
            Error::new(format!("{location} is gone, and this version of its table needs it"))
                .with_help("if a vacuum or an expiry has removed it, read a later version")
        }
        _ => error,
    })?;
    match rows.filter(|&rows| rows != parquet.shape().rows) {
        Some(rows) => Err(Error::new(format!(
            "{location} has {}, and its table's metadata says {rows}",
            counted(parquet.shape().rows, "row")
        ))
        .with_help("restore the file that the table was written with")),
        None => Ok((parquet, stamp)),
    }
}

impl TableFile for Arc<LakeFile> {
    fn shape(&self) -> &Shape {
        self.stored.shape()
    }

    fn scan(&self, columns: &[usize], pieces: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        self.stored.parquet.scan_without(columns, pieces, self.deleted.rows(&self.stored)?)
    }

    fn extent(&self, piece: u64, column: usize) -> Option<Extent> {
        self.stored.extent(piece, column)
    }
}

impl TableFile for Arc<StoredFile> {
    fn shape(&self) -> &Shape {
        self.parquet.shape()
    }

    fn scan(&self, columns: &[usize], pieces: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        self.parquet.scan(columns, pieces)
    }

    fn extent(&self, piece: u64, column: usize) -> Option<Extent> {
        self.parquet.extent(piece, column)
    }
}
