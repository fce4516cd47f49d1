//! Which format a file has: by its first bytes where they tell, and otherwise by its name.

use rowproof_model::{Advice, Error, Result};
use rowproof_objects::Location;

use super::file::TableFile;
use super::parquet::ParquetFile;

const COMPRESSED: [&str; 9] = ["gz", "gzip", "bz2", "bzip2", "xz", "snappy", "zst", "zstd", "lz4"];
const PARQUET: [&str; 3] = ["parquet", "parq", "pq"];
const DELIMITED: [&str; 7] = ["csv", "tsv", "tab", "psv", "tbl", "txt", "dat"];
const SQLITE: [&str; 4] = ["db", "db3", "sqlite", "sqlite3"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Parquet,
    Csv,
    Sqlite,
}

impl Format {
    pub(super) fn of(path: &Location) -> Option<Format> {
        let named = split_name(&path.name()).1;
        // Each look at an object is a request. A file that cannot be opened says why when it is read.
        let start = if path.is_remote() && named.is_some() { Vec::new() } else { path.first_bytes() };
        match start.as_slice() {
            b"SQLite format 3\0" => Some(Format::Sqlite),
            // Text may start with the same letters, but no control character follows them there.
            [b'P', b'A', b'R', b'1' | b'E', rest @ ..] if rest.contains(&0x15) => Some(Format::Parquet),
            _ => named,
        }
    }

    /// For a file that is known to be meant as a table.
    pub(super) fn open(path: &Location, advice: Option<&Advice>) -> Result<Box<dyn TableFile>> {
        match Format::of(path).unwrap_or(Format::Csv) {
            Format::Parquet => Ok(Box::new(ParquetFile::open(path, advice)?)),
            Format::Csv => super::csv::open(path, advice),
            Format::Sqlite if path.is_remote() => {
                Err(Error::new("it is a SQLite database, which can only be read from a disk")
                    .with_help("download it, and give its path"))
            }
            Format::Sqlite => Err(Error::new("it is a SQLite database, among the parts of a table")
                .with_help("move it out of the folder, or give its own path")),
        }
    }
}

/// A file's name without the extensions of its format and compression, and the format that they stand for.
pub(super) fn split_name(name: &str) -> (&str, Option<Format>) {
    let plain = without(name, &COMPRESSED).unwrap_or(name);
    let formats = [(&PARQUET[..], Format::Parquet), (&DELIMITED, Format::Csv), (&SQLITE, Format::Sqlite)];
    let known =
        formats.into_iter().find_map(|(extensions, format)| Some((without(plain, extensions)?, format)));
    known.map_or((plain, None), |(stem, format)| (without(stem, &COMPRESSED).unwrap_or(stem), Some(format)))
}

fn without<'a>(name: &'a str, extensions: &[&str]) -> Option<&'a str> {
    let (stem, last) = name.rsplit_once('.')?;
    (!stem.is_empty() && extensions.iter().any(|known| known.eq_ignore_ascii_case(last))).then_some(stem)
}

/// For a path on another host, of which only the name is known.
pub fn is_named_as_files(path: &str) -> bool {
    rowproof_objects::is_url(path)
        || path.ends_with(['/', '*'])
        || matches!(split_name(path).1, Some(Format::Csv | Format::Parquet))
}
