//! Which tables a path holds, and which files make up each of them.

use std::collections::HashMap;

use percent_encoding::percent_decode;
use rowproof_lakes::{Choice, Lake, folder_of_metadata};
use rowproof_model::{Error, ErrorKind, Result};
use rowproof_objects::{Location, in_parallel};

use super::format::{Format, split_name};
use super::xlsx;

/// Also ends a loop of links.
const MOST_DEPTH: usize = 16;
const MOST_NAMED: usize = 5;
const NULL_PARTITION: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// The logs of other table formats that keep replaced rows in their files.
const LOGS: [(&str, &str); 2] = [(".hoodie", "Hudi"), ("_spark_metadata", "Spark streaming")];

#[derive(Default)]
pub(super) struct Layout {
    /// Each table's name, and its file or folder.
    pub tables: Vec<(String, Location)>,
    /// The sheet of each table that is one of several in a workbook.
    pub sheets: HashMap<String, String>,
    /// Whether the path is itself the one table.
    pub is_table: bool,
    /// Whether that is a Delta Lake or Iceberg table.
    pub is_lake: bool,
    pub notes: Vec<String>,
}

/// A table's files, in the order of their paths.
#[derive(Default, PartialEq)]
pub(super) struct Listing {
    pub parts: Vec<PartPath>,
    pub notes: Vec<String>,
}

#[derive(PartialEq)]
pub(super) struct PartPath {
    pub path: Location,
    /// From the `column=value` folders above it. A value need not be UTF-8.
    pub partition: Vec<(String, Option<Vec<u8>>)>,
}

impl Layout {
    pub(super) fn of(path: &Location, as_one_table: bool) -> Result<Layout> {
        let whole = path.canonical()?;
        if !as_one_table && Lake::at(path, &Choice::default())?.is_some() {
            let folder = folder_of_metadata(&whole).unwrap_or_else(|| path.clone());
            let name = if folder.name().is_empty() { whole.name() } else { folder.name() };
            let tables = vec![(name, path.clone())];
            return Ok(Layout { tables, is_table: true, is_lake: true, ..Layout::default() });
        }
        if Format::of(path) != Some(Format::Csv) {
            let above = Vec::from_iter(std::iter::successors(whole.parent(), Location::parent));
            in_parallel(&above, path.is_remote(), refuse_table_format).map_err(|error| {
                match error.kind() {
                    ErrorKind::Other => error.context(format!("{path} is part of a table")),
                    _ => error,
                }
            })?;
        }
        let entries = if whole.is_dir() { entries(path)? } else { Vec::new() };
        if as_one_table || !whole.is_dir() || are_parts(&entries) {
            let name = if path.name().is_empty() { whole.name() } else { path.name() };
            let tables = vec![(split_name(&name).0.to_owned(), path.clone())];
            let is_workbook = !whole.is_dir() && Format::of_table(path) == Format::Workbook;
            let sheets = if is_workbook { several_sheets(path) } else { None };
            return Ok(match sheets {
                Some(sheets) => Layout::default().with_sheets("", path, sheets),
                None => Layout { tables, is_table: true, ..Layout::default() },
            });
        }
        let is_table = |path: &Location| {
            !is_hidden(path) && (path.is_dir() || Format::of(path).is_some_and(Format::holds_table))
        };
        let (paths, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_table);
        if paths.is_empty() {
            return Err(no_files(path));
        }
        let mut layout = Layout { notes: passed_over(path, &others), ..Layout::default() };
        for (name, path) in named(paths) {
            let is_workbook = split_name(&path.name()).1 == Some(Format::Workbook);
            match is_workbook.then(|| several_sheets(&path)).flatten() {
                Some(sheets) => layout = layout.with_sheets(&format!("{name}/"), &path, sheets),
                None => layout.tables.push((name, path)),
            }
        }
        Ok(layout)
    }

    fn with_sheets(mut self, prefix: &str, workbook: &Location, sheets: Vec<String>) -> Layout {
        for sheet in sheets {
            self.tables.push((format!("{prefix}{sheet}"), workbook.clone()));
            self.sheets.insert(format!("{prefix}{sheet}"), sheet);
        }
        self
    }
}

/// Any other workbook is one table. One that cannot be read says why when that table is.
fn several_sheets(workbook: &Location) -> Option<Vec<String>> {
    xlsx::sheets(workbook).ok().filter(|sheets| sheets.len() > 1)
}

/// Files that would share a name keep their extensions.
fn named(paths: Vec<Location>) -> Vec<(String, Location)> {
    let names: Vec<String> = paths.iter().map(Location::name).collect();
    let mut stems: Vec<&str> = names.iter().map(|name| split_name(name).0).collect();
    stems.sort_unstable();
    let shortest = |name: &String| {
        let stem = split_name(name).0;
        let is_shared = stems.get(stems.partition_point(|other| *other < stem) + 1) == Some(&stem);
        if is_shared { name.clone() } else { stem.to_owned() }
    };
    names.iter().map(shortest).zip(paths).collect()
}

impl Listing {
    pub(super) fn of(path: &Location) -> Result<Listing> {
        Some(Listing::even_if_empty(path)?).filter(|it| !it.parts.is_empty()).ok_or_else(|| no_files(path))
    }

    pub(super) fn even_if_empty(path: &Location) -> Result<Listing> {
        let (mut listing, mut hidden) = (Listing::default(), Vec::new());
        listing.add(PartPath { path: path.tree()?, partition: Vec::new() }, 0, &mut hidden)?;
        listing.notes = passed_over(path, &hidden);
        Ok(listing)
    }

    fn add(&mut self, at: PartPath, depth: usize, hidden: &mut Vec<Location>) -> Result<()> {
        if !at.path.is_dir() {
            self.parts.push(at);
            return Ok(());
        }
        if depth == MOST_DEPTH {
            return Err(Error::new(format!("{} is {MOST_DEPTH} folders deep", at.path))
                .with_help("look for a link that leads back to a folder above it"));
        }
        for path in entries(&at.path)? {
            let partition = partition(&path);
            if partition.is_none() && (is_hidden(&path) || path.name().starts_with('_')) {
                hidden.push(path);
            } else {
                let partition = at.partition.iter().cloned().chain(partition).collect();
                self.add(PartPath { path, partition }, depth + 1, hidden)?;
            }
        }
        Ok(())
    }
}

/// Only such a table's log or metadata says which of its files and rows are current.
fn refuse_table_format(folder: &Location) -> Result<()> {
    let kept_by = |product: &dyn std::fmt::Display| {
        Error::new(format!("{folder} is kept by {product}, whose files may hold rows that it has dropped"))
    };
    if let Some(format) = rowproof_lakes::Format::of(folder)? {
        return Err(kept_by(&format).with_help("give the table's own folder, or the folder just above it"));
    }
    for (log, product) in LOGS {
        if folder.has_folder(log)? {
            return Err(
                kept_by(&product).with_help("export its current rows to plain Parquet, in another folder")
            );
        }
    }
    Ok(())
}

/// Sorted, and without the markers, checksums and locks that writers leave, which hold no rows.
fn entries(folder: &Location) -> Result<Vec<Location>> {
    let mut paths = folder.entries()?;
    refuse_table_format(folder)?;
    if paths.iter().any(|path| path.name() == "_temporary") {
        return Err(Error::new(format!("{folder} holds _temporary, so its writer has not finished"))
            .with_help(
                "wait for the job that writes it, or remove _temporary if the other files are whole",
            ));
    }
    paths.retain(|path| {
        let name = path.name();
        !(["_SUCCESS", "_metadata", "_common_metadata", ".DS_Store"].contains(&name.as_str())
            || (name.starts_with('.') && name.ends_with(".crc"))
            || name.starts_with("~$")
            || name.starts_with(".~lock."))
    });
    Ok(paths)
}

fn are_parts(entries: &[Location]) -> bool {
    let is_part =
        |path: &Location| partition(path).is_some() || (!path.is_dir() && is_part_name(&path.name()));
    let is_aside = |path: &Location| is_hidden(path) || path.name().starts_with('_');
    entries.iter().any(is_part) && entries.iter().all(|path| is_part(path) || is_aside(path))
}

/// As Spark, Hive, DuckDB, Arrow and the warehouses name them: `part-0001`, `data_0`, `000000_0`, or a UUID.
fn is_part_name(name: &str) -> bool {
    let starts_with =
        |text: &str, count: usize, test: fn(&u8) -> bool| text.bytes().take_while(test).count() >= count;
    let numbered = |prefix: &&str| {
        let rest = name.strip_prefix(prefix).map(|rest| rest.trim_start_matches(['-', '_', '.']));
        rest.is_some_and(|rest| starts_with(rest, 1, u8::is_ascii_digit))
    };
    ["part", "part-r", "part-m", "data", "chunk"].iter().any(numbered)
        || name.starts_with("000")
        || starts_with(name, 32, |byte| byte.is_ascii_hexdigit() || *byte == b'-')
        || split_name(name).0.bytes().all(|byte| byte.is_ascii_digit())
}

fn partition(path: &Location) -> Option<(String, Option<Vec<u8>>)> {
    let mut halves = path.name_bytes().splitn(2, |&byte| byte == b'=');
    let (column, value) = (halves.next()?, halves.next()?);
    (!column.is_empty() && !is_hidden(path) && path.is_dir()).then(|| {
        let column = percent_decode(column).decode_utf8_lossy().into_owned();
        (column, (value != NULL_PARTITION).then(|| percent_decode(value).collect()))
    })
}

fn is_hidden(path: &Location) -> bool {
    path.name().starts_with('.')
}

fn passed_over(folder: &Location, paths: &[Location]) -> Vec<String> {
    let relative = |path: &Location| path.below(folder);
    let mut names: Vec<String> = paths.iter().take(MOST_NAMED).map(relative).collect();
    names.extend((paths.len() > MOST_NAMED).then(|| format!("and {} more", paths.len() - MOST_NAMED)));
    let note = || format!("not read in {folder}, as hidden or not a table: {}", names.join(", "));
    (!paths.is_empty()).then(note).into_iter().collect()
}

fn no_files(folder: &Location) -> Error {
    Error::new(format!("the folder {folder} holds no CSV, Parquet, JSON, Excel or Arrow file"))
        .with_help("check the path; a SQLite file is given by its own")
}
