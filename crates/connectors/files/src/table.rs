//! A table whose rows are in one file or in several, with the columns that their folders add.

use std::ops::Range;
use std::sync::Arc;

use rowproof_arrow::ONLY_NULLS;
use rowproof_model::{Advice, Column, Error, Result, RowBuf, Storage, Table, TableName, Value, counted};
use rowproof_objects::{Location, Stamp, changed, in_parallel};
use xxhash_rust::xxh3::xxh3_128;

use super::contents::Contents;
use super::file::TableFile;
use super::index::Indexes;
use super::lake::Version;
use super::layout::{Listing, PartPath};

pub(super) struct FileTable {
    pub path: Location,
    pub description: Table,
    pub parts: Vec<Part>,
    pub indexes: Indexes,
    pub contents: Arc<Contents>,
    pub lake: Option<Version>,
}

pub(super) struct Part {
    pub path: Location,
    pub stamp: Stamp,
    pub file: Box<dyn TableFile>,
    /// Its pieces, numbered through the whole table.
    pub pages: Range<u64>,
    /// For each of the table's columns.
    pub origins: Vec<Origin>,
}

#[derive(Clone)]
pub(super) enum Origin {
    Stored(usize),
    /// The one value that a folder's name, or a lake's metadata, gives all the rows.
    Folder(RowBuf),
}

impl FileTable {
    pub(super) fn open(
        name: &TableName,
        path: &Location,
        advice: Option<&Advice>,
        notes: &[String],
        contents: Arc<Contents>,
    ) -> Result<Self> {
        let listing = Listing::of(path)?;
        let (mut parts, mut columns) = (Vec::<Part>::new(), Vec::new());
        let paths = Vec::from_iter(listing.parts.iter().map(|listed| &listed.path));
        let stamps = in_parallel(&paths, path.is_remote(), |path| Stamp::of(path))?;
        let files = contents.open(path, &paths, advice)?;
        for ((listed, stamp), file) in listing.parts.iter().zip(stamps).zip(files) {
            let (mut part, own) = Part::new(listed, stamp, file);
            let first_page = parts.last().map_or(0, |last| last.pages.end);
            part.pages = first_page..first_page + part.pages.end;
            match parts.first() {
                Some(first) => part.align(&own, &mut columns, &first.path)?,
                None => columns = own,
            }
            parts.push(part);
        }
        let mut description = Table { name: name.clone(), columns, ..describe(&parts) };
        description.identity.extend(contents.sheet.as_ref().map(|sheet| format!("/{sheet}")));
        let files = || format!("{path} is one table in {}", counted(parts.len() as u64, "file"));
        description.notes.extend(path.is_dir().then(files).into_iter().chain(listing.notes));
        description.notes.extend_from_slice(notes);
        Ok(FileTable {
            path: path.clone(),
            description,
            parts,
            indexes: Indexes::default(),
            contents,
            lake: None,
        })
    }

    pub(super) fn pages(&self) -> u64 {
        self.parts.last().map_or(0, |last| last.pages.end)
    }

    /// Fails if any part has come, gone or changed. A lake's version stays what it is.
    pub(super) fn verify(&self) -> Result<()> {
        if self.lake.is_some() {
            return Ok(());
        }
        self.parts.iter().try_for_each(|part| part.stamp.verify(&part.path))?;
        let now = Listing::even_if_empty(&self.path.afresh())?.parts;
        if !now.iter().map(|part| &part.path).eq(self.parts.iter().map(|part| &part.path)) {
            return Err(changed(&self.path));
        }
        // Only the new listing shows that an object has changed since it was read.
        let mut objects = self.parts.iter().zip(&now).filter(|(part, _)| part.path.is_remote());
        objects.try_for_each(|(part, now)| part.stamp.verify(&now.path))
    }
}

fn describe(parts: &[Part]) -> Table {
    let mut notes: Vec<String> = parts.iter().flat_map(|part| part.file.shape().notes.clone()).collect();
    let mut seen = std::collections::HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    let digest = |mut all: Vec<String>| {
        all.sort_unstable();
        format!("{:032x}", xxh3_128(all.join(" ").as_bytes()))
    };
    let identity = |part: &Part| format!("{}{:?}", part.stamp.identity, part.folder_values());
    let mut stored = 0..0;
    let version = |part: &Part| {
        stored = stored.end..stored.end + part.file.shape().stored_pieces;
        format!("{:?}", (&stored, part.stamp.version(), part.folder_values()))
    };
    // An agent takes the identity of a `file` to hold on its own host only.
    let kind = if parts.iter().any(|part| part.path.is_remote()) { "object" } else { "file" };
    Table {
        identity: format!("{kind}/{}", digest(parts.iter().map(identity).collect())),
        rows: Some(parts.iter().fold(0, |rows, part| part.file.shape().rows.saturating_add(rows))),
        bytes: Some(parts.iter().map(|part| part.stamp.bytes).sum()),
        storage: Some(Storage {
            pages: parts.last().map_or(0, |last| last.pages.end).max(1),
            generation: digest(parts.iter().map(version).collect()),
        }),
        is_file: true,
        notes,
        ..Table::default()
    }
}

impl Part {
    /// Its pages are numbered from 0.
    fn new(listed: &PartPath, stamp: Stamp, file: Box<dyn TableFile>) -> (Part, Vec<Column>) {
        let (path, partition) = (listed.path.clone(), listed.partition.clone());
        let mut columns = file.shape().columns.clone();
        let mut origins: Vec<Origin> = (0..columns.len()).map(Origin::Stored).collect();
        for (name, value) in partition {
            if !columns.iter().any(|column| column.name.eq_ignore_ascii_case(&name)) {
                let declared = "a folder's name".to_owned();
                columns.push(Column { name, declared, loose: true, nullable: true, ..Column::default() });
                let value = value.as_deref().map_or(Value::Null, Value::Text);
                origins.push(Origin::Folder(RowBuf::from_iter([value])));
            }
        }
        let pages = 0..file.shape().pieces;
        (Part { path, stamp, file, pages, origins }, columns)
    }

    /// The values that its folders give its rows. Renaming a folder changes them, and leaves the file as it was.
    fn folder_values(&self) -> Vec<&[u8]> {
        let values = self.origins.iter().filter_map(|origin| match origin {
            Origin::Stored(_) => None,
            Origin::Folder(value) => Some(value.as_row().as_bytes()),
        });
        values.collect()
    }

    /// Puts its `own` columns in the order of the table's, which came from the part at `first`.
    fn align(&mut self, own: &[Column], columns: &mut [Column], first: &Location) -> Result<()> {
        let here = &self.path;
        let disagree = |how: String| {
            Error::new(format!("the parts of one table disagree: {how}"))
                .with_help("write them with the same columns, or compare them one by one")
        };
        let mut unused: Vec<_> = own.iter().zip(std::mem::take(&mut self.origins)).collect();
        for column in columns {
            let name = &column.name;
            let at = (unused.iter().position(|(own, _)| own.name == *name))
                .or_else(|| unused.iter().position(|(own, _)| own.name.eq_ignore_ascii_case(name)))
                .ok_or_else(|| disagree(format!("{first} has a column `{name}`, and {here} has not")))?;
            let (own, origin) = unused.remove(at);
            if column.declared == ONLY_NULLS {
                *column = Column { name: name.clone(), nullable: true, ..own.clone() };
            } else if own.declared != ONLY_NULLS && (&own.kind, own.loose) != (&column.kind, column.loose) {
                let (one, other) = (&column.declared, &own.declared);
                return Err(disagree(format!("`{name}` is {one} in {first}, and {other} in {here}")));
            }
            column.nullable |= own.nullable;
            self.origins.push(origin);
        }
        unused.first().map_or(Ok(()), |(own, _)| {
            Err(disagree(format!("{here} has a column `{}`, and {first} has not", own.name)))
        })
    }
}
