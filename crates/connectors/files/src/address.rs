//! The path or the URL of a file or a folder, or `FOLDER/*` for all of a folder as one table, or `-` for standard input.
//! A lake's may end in the version that it asks for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rowproof_arrow::is_nested;
use rowproof_lakes::{Choice, Lake};
use rowproof_model::audit::position_of_files;
use rowproof_model::{
    Advice, Connection, Database, Error, ErrorKind, OneServer, Result, Table, TableName, WriteOptions, Writer,
};
use rowproof_objects::{Location, Stamp, is_url};

use super::connection::{FileConnection, not_writable};
use super::contents::Contents;
use super::filter::Filter;
use super::format::Format;
use super::lake::{self, Namespaces};
use super::layout::{Layout, Listing};
use super::pipe::{Pipe, is_pipe, is_standard_input};
use super::table::FileTable;

const AS_ONE_TABLE: &str = "/*";

/// A run may read one table of a vast folder. Once its tables have this many files, the rest are not looked at, and
/// the folder has no position.
const MOST_STAMPED: usize = 20_000;

/// What all of a run's connections share, so that they see the same files.
pub(super) struct Files {
    address: String,
    /// Present if the address is a catalog's, which has no layout.
    pub namespaces: Option<Namespaces>,
    /// Once it has been read, if the address is of a pipe.
    pipe: Option<OnceLock<Result<Pipe>>>,
    layout: Mutex<Option<Result<Arc<Layout>>>>,
    tables: Mutex<HashMap<TableName, Arc<FileTable>>>,
    /// The last for each table, by which its filters are read.
    advice: Mutex<HashMap<TableName, Advice>>,
}

struct FileDatabase(Arc<Files>);

fn path_in(address: &str) -> &Path {
    let (address, _) = Choice::split(address);
    Path::new(address.strip_suffix(AS_ONE_TABLE).unwrap_or(address))
}

fn location_in(address: &str) -> Result<Location> {
    let (address, _) = Choice::split(address);
    match address.strip_suffix(AS_ONE_TABLE) {
        _ if !is_url(address) => Ok(path_in(address).into()),
        // The slash passes over an object that has the folder's name.
        Some(folder) => Location::parse(&format!("{folder}/")),
        None => Location::parse(address),
    }
}

/// Fails, without repeating it, for a URL that is malformed or may hold a secret.
pub fn shown(address: &str) -> Result<String> {
    Choice::parse(Choice::split(address).1)?;
    location_in(address).map(|_| address.to_owned())
}

/// Whether a bare path is ours, and not SQLite's. An empty file is a SQLite database unless its name says not.
pub fn claims(address: &str) -> bool {
    if is_url(address) || is_pipe(address) {
        return true;
    }
    let path = path_in(address);
    match (path.metadata(), Format::of(&path.into())) {
        (Ok(found), _) if !found.is_file() => true,
        (Ok(found), None) => found.len() > 0,
        // It may be a mistyped URL that holds a password.
        (Err(_), _) if address.contains([':', '@']) => false,
        (_, format) => format.is_some_and(Format::holds_table),
    }
}

pub fn open(address: &str) -> Arc<dyn Database> {
    database(address, None)
}

pub(super) fn database(address: &str, namespaces: Option<Namespaces>) -> Arc<dyn Database> {
    Arc::new(FileDatabase(Arc::new(Files {
        namespaces,
        address: address.to_owned(),
        pipe: is_pipe(address).then(OnceLock::new),
        layout: Mutex::default(),
        tables: Mutex::default(),
        advice: Mutex::default(),
    })))
}

/// Links are kept, since a table takes its name from the path.
pub fn absolute(address: &str) -> String {
    if is_url(address) || is_standard_input(address) {
        return address.to_owned();
    }
    std::path::absolute(address).unwrap_or_else(|_| PathBuf::from(address)).display().to_string()
}

/// Whether `path` is a file from which `address` may take rows.
pub fn reads(address: &str, path: &Path) -> bool {
    if lake::holds(path_in(address), path) {
        return true;
    }
    let (Ok(own), Ok(file)) = (path_in(address).canonicalize(), path.canonicalize()) else { return false };
    file == own
        || file.starts_with(own) && (address.ends_with(AS_ONE_TABLE) || Format::of(&file.into()).is_some())
}

impl Files {
    fn location(&self) -> Result<Location> {
        let Some(pipe) = &self.pipe else { return location_in(&self.address) };
        pipe.get_or_init(|| Pipe::read(&self.address))
            .as_ref()
            .map(|pipe| pipe.copy.clone())
            .map_err(Error::clone)
    }

    pub(super) fn layout(&self) -> Result<Arc<Layout>> {
        if self.namespaces.is_some() {
            return Ok(Arc::default());
        }
        let mut known = self.layout.lock().unwrap_or_else(PoisonError::into_inner);
        let list = || Layout::of(&self.location()?, self.address.ends_with(AS_ONE_TABLE));
        let layout = known.take().unwrap_or_else(|| list().map(Arc::new));
        // A cancel or an outage says nothing of the files.
        let lasts = |layout: &Result<_>| layout.as_ref().err().is_none_or(|it| it.kind() == ErrorKind::Other);
        *known = Some(layout.clone()).filter(lasts);
        layout
    }

    pub(super) fn identity(&self) -> Option<String> {
        if self.namespaces.is_some() {
            Some(self.address.clone())
        } else {
            self.location().ok()?.identity().ok()
        }
    }

    /// The versions of the lakes' tables that have been opened, and the position of the other tables' files.
    pub(super) fn position(&self) -> Option<String> {
        let layout = self.layout().ok()?;
        let opened =
            Vec::from_iter(self.tables.lock().unwrap_or_else(PoisonError::into_inner).values().cloned());
        let has_files = !layout.is_lake && self.namespaces.is_none();
        let files = has_files.then(|| self.position_of_files(&layout)).flatten();
        [lake::position(&opened, layout.is_lake), files]
            .into_iter()
            .flatten()
            .reduce(|all, next| all + "; " + &next)
    }

    /// Of all the tables' files, as they are now. A table that cannot be listed cannot be read either.
    fn position_of_files(&self, layout: &Layout) -> Option<String> {
        let whole = self.location().ok()?.tree_of_at_most(MOST_STAMPED).ok()??;
        let mut stamps = Vec::new();
        for (_, path) in &layout.tables {
            if stamps.len() > MOST_STAMPED {
                return None;
            }
            let now = match path.is_remote() {
                false => path.clone(),
                true if layout.is_table => whole.clone(),
                true => whole.join(&path.name()),
            };
            let files = Listing::of(&now).into_iter().flat_map(|listing| listing.parts);
            let files = files.filter_map(|part| Stamp::of(&part.path).ok());
            stamps.extend(files.filter_map(|file| Some((file.bytes, file.modified?))));
        }
        position_of_files(&stamps)
    }

    /// Opens a table again if it has files of text or nested columns, and from then on reads it as `advice` says.
    pub(super) fn advise(&self, name: &TableName, advice: &Advice) -> Result<Arc<FileTable>> {
        self.advice.lock().unwrap_or_else(PoisonError::into_inner).insert(name.clone(), advice.clone());
        let known = self.table(name)?;
        if let Some(version) = &known.lake {
            let advised = version.advised(&known.description, advice, &self.layout()?.notes)?;
            return Ok(advised.map_or_else(|| Arc::clone(&known), |table| self.keep(table)));
        }
        let has_types = |path| matches!(Format::of(path), Some(Format::Parquet | Format::Arrow));
        if known.parts.iter().all(|part| has_types(&part.path))
            && !known.description.columns.iter().any(is_nested)
        {
            return Ok(known);
        }
        let opened = FileTable::open(
            name,
            &known.path,
            Some(advice),
            &self.layout()?.notes,
            Arc::clone(&known.contents),
        );
        known.verify()?;
        Ok(self.keep(opened?))
    }

    fn keep(&self, table: FileTable) -> Arc<FileTable> {
        let (table, mut tables) =
            (Arc::new(table), self.tables.lock().unwrap_or_else(PoisonError::into_inner));
        tables.insert(table.description.name.clone(), Arc::clone(&table));
        table
    }

    pub(super) fn filter(&self, table: &Table, sql: &str) -> Result<Filter> {
        let advice = self.advice.lock().unwrap_or_else(PoisonError::into_inner).get(&table.name).cloned();
        Filter::new(sql, &table.columns, &advice.unwrap_or_default())
    }

    pub(super) fn table(&self, name: &TableName) -> Result<Arc<FileTable>> {
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(table) = tables.get(name) {
            return Ok(Arc::clone(table));
        }
        let table = Arc::new(self.open_table(name)?);
        tables.insert(name.clone(), Arc::clone(&table));
        Ok(table)
    }

    fn open_table(&self, name: &TableName) -> Result<FileTable> {
        if let Some(namespaces) = &self.namespaces {
            return lake::open(name, namespaces.lake(name), &[]);
        }
        let (layout, choice) = (self.layout()?, Choice::parse(Choice::split(&self.address).1)?);
        let (_, path) = (layout.tables.iter().find(|(listed, _)| *listed == name.name))
            .ok_or_else(|| Error::new(format!("{} has no table `{}`", self.address, name.name)))?;
        if let Some(lake) = Lake::at(path, &choice)? {
            return lake::open(name, lake, &layout.notes);
        } else if choice.version.is_some() || choice.as_of.is_some() {
            return Err(Error::new(format!(
                "{path} is no Delta Lake or Iceberg table, and so has no versions"
            ))
            .with_help("give the address without `version` and `as-of`"));
        }
        let contents = Arc::new(Contents::of_sheet(layout.sheets.get(&name.name).cloned()));
        FileTable::open(name, path, None, &layout.notes, contents)
    }
}

impl Database for FileDatabase {
    fn address(&self) -> String {
        self.0.address.clone()
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        // A store may be slow to answer, and only a connection's work can be cancelled.
        if !is_url(&self.0.address) {
            self.0.layout()?;
        }
        Ok(Box::new(FileConnection { files: Arc::clone(&self.0), table: None, cancelled: Arc::default() }))
    }

    fn writer(&self, _options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Err(not_writable())
    }

    fn move_on(&self) -> bool {
        let mut tables = self.0.tables.lock().unwrap_or_else(PoisonError::into_inner);
        tables.retain(|_, table| {
            table.lake.as_ref().map_or_else(|| table.verify().is_ok(), lake::Version::is_current)
        });
        *self.0.layout.lock().unwrap_or_else(PoisonError::into_inner) = None;
        false
    }

    fn one_server(&self) -> Option<&OneServer> {
        None
    }
}
