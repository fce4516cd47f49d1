//! Which format a file has: by its first bytes where they tell, and otherwise by its name.

use std::io::Read;

use rowproof_objects::Location;

use super::csv::input;
use super::{ipc, json, xlsx};

/// Enough to tell JSON from a CSV file whose first field is JSON.
const TEXT_START_BYTES: u64 = 64 << 10;

const COMPRESSED: [&str; 9] = ["gz", "gzip", "bz2", "bzip2", "xz", "snappy", "zst", "zstd", "lz4"];
const PARQUET: [&str; 3] = ["parquet", "parq", "pq"];
const DELIMITED: [&str; 7] = ["csv", "tsv", "tab", "psv", "tbl", "txt", "dat"];
const JSON: [&str; 4] = ["jsonl", "ndjson", "ldjson", "json"];
const WORKBOOK: [&str; 2] = ["xlsx", "xlsm"];
const ARROW: [&str; 4] = ["arrow", "arrows", "feather", "ipc"];
const SQLITE: [&str; 4] = ["db", "db3", "sqlite", "sqlite3"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Parquet,
    Csv,
    Json,
    Workbook,
    Arrow,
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
            start if start.starts_with(ipc::FILE_MAGIC) => Some(Format::Arrow),
            _ => named,
        }
    }

    /// For a file that is known to be meant as a table, of which weaker signs are enough.
    pub(super) fn of_table(path: &Location) -> Format {
        match Format::of(path) {
            Some(Format::Csv) if !path.is_remote() && xlsx::is_workbook(path) => Format::Workbook,
            Some(format) => format,
            None if xlsx::is_workbook(path) => Format::Workbook,
            None if [ipc::STREAM_MAGIC, ipc::FEATHER_1_MAGIC]
                .iter()
                .any(|it| path.first_bytes().starts_with(it)) =>
            {
                Format::Arrow
            }
            None if json::starts_with_object(&text_start(path)) => Format::Json,
            None => Format::Csv,
        }
    }

    /// Whether a file of it is ours to read.
    pub(super) fn holds_table(self) -> bool {
        self != Format::Sqlite
    }
}

/// A file that cannot be read says why when it is opened.
fn text_start(path: &Location) -> Vec<u8> {
    let mut start = Vec::new();
    if path.is_file() {
        let text = input::encoding(path, None).and_then(|encoding| input::open(path, encoding));
        let _ = text.and_then(|text| text.take(TEXT_START_BYTES).read_to_end(&mut start));
    }
    start
}

/// A file's name without the extensions of its format and compression, and the format that they stand for.
pub(super) fn split_name(name: &str) -> (&str, Option<Format>) {
    let plain = without(name, &COMPRESSED).unwrap_or(name);
    let formats = [
        (&PARQUET[..], Format::Parquet),
        (&DELIMITED, Format::Csv),
        (&JSON, Format::Json),
        (&WORKBOOK, Format::Workbook),
        (&ARROW, Format::Arrow),
        (&SQLITE, Format::Sqlite),
    ];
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
        || split_name(path).1.is_some_and(Format::holds_table)
}
