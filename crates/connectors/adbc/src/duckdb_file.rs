//! A DuckDB file, opened once for all of a process's connections, and only to read.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use adbc_driver_manager::ManagedDatabase;
use parking_lot::Mutex;
use rowproof_model::{Error, ErrorKind, Result};

use super::address::Address;
use super::driver;
use super::secrets::Secrets;

/// It follows a checksum of eight bytes.
const MAGIC: &[u8] = b"DUCK";

/// The user cannot change these. Without lossless conversion, a 128-bit integer comes as a float or a shorter decimal.
const FIXED: [(&str, &str); 4] = [
    ("access_mode", "READ_ONLY"),
    ("arrow_lossless_conversion", "true"),
    ("autoinstall_known_extensions", "false"),
    ("allow_unsigned_extensions", "false"),
];
/// DuckDB would otherwise fill most of the machine's memory with blocks that are read once.
const MEMORY_LIMIT: &str = "2GB";
/// Each needs a share of that memory.
const MOST_THREADS: usize = 4;

/// By `OpenFile::id`. Closing any handle to a file ends the whole process's lock on it, so none is opened twice.
static OPEN: Mutex<Vec<(String, Weak<OpenFile>)>> = Mutex::new(Vec::new());

pub(crate) struct OpenFile {
    pub database: ManagedDatabase,
    pub path: PathBuf,
    /// The same under every path to the file.
    pub id: String,
    state: State,
}

/// The size and the time of change of the file, and of its write-ahead log.
type State = [Option<(u64, Option<SystemTime>)>; 2];

pub fn is_duckdb_file(path: &Path) -> bool {
    // Reading from a pipe would take its bytes.
    let Some(found) = path.metadata().ok().filter(Metadata::is_file) else { return false };
    let id = id(path, &found);
    let is_open = OPEN.lock().iter().any(|(known, file)| *known == id && file.strong_count() > 0);
    is_open || has_magic(path).unwrap_or(false)
}

fn has_magic(path: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(20).read_to_end(&mut start)?;
    // The version that follows is a small number, which tells the file from text that happens to hold the word.
    Ok(start.get(8..12) == Some(MAGIC) && start.get(16..) == Some(&[0; 4]))
}

#[cfg(unix)]
fn id(_path: &Path, found: &Metadata) -> String {
    use std::os::unix::fs::MetadataExt;
    format!("{}-{}", found.dev(), found.ino())
}

#[cfg(not(unix))]
fn id(path: &Path, _found: &Metadata) -> String {
    let whole = path.canonicalize().unwrap_or_default();
    format!("{:x}", xxhash_rust::xxh3::xxh3_64(whole.as_os_str().as_encoded_bytes()))
}

fn log_of(path: &Path) -> PathBuf {
    path.with_added_extension("wal")
}

fn state(path: &Path) -> State {
    [path, &log_of(path)].map(|path| path.metadata().ok().map(|found| (found.len(), found.modified().ok())))
}

impl OpenFile {
    pub fn open(mut address: Address, secrets: &Secrets) -> Result<Arc<OpenFile>> {
        let given = address.file().filter(|_| address.option("uri").is_none()).ok_or_else(|| {
            Error::new("DuckDB's driver opens only a file")
                .with_help("name it with path=FILE, and give no uri")
        })?;
        if let Some((name, _)) = FIXED.iter().find(|(fixed, _)| is_given(&address, fixed)) {
            return Err(
                Error::new(format!("rowproof sets `{name}` itself")).with_help("leave the option out")
            );
        }
        let unreadable = |error: std::io::Error| {
            Error::new(error.to_string()).with_help("check the path: rowproof never creates a database")
        };
        let path = Path::new(given).canonicalize().map_err(unreadable)?;
        let found = path.metadata().map_err(unreadable)?;
        let (id, mut open) = (id(&path, &found), OPEN.lock());
        open.retain(|(_, file)| file.strong_count() > 0);
        if let Some(file) = open.iter().filter(|(known, _)| *known == id).find_map(|(_, file)| file.upgrade())
        {
            return file.verify().map(|()| file);
        }
        if !found.is_file() || !has_magic(&path).map_err(unreadable)? {
            return Err(
                Error::new("it is not a DuckDB file").with_help("give the path alone, without duckdb:")
            );
        }
        configure(&mut address, &path, &id);
        let state = state(&path);
        let database = driver::open(&address, secrets).map_err(|error| explained(error, &path))?;
        let file = Arc::new(OpenFile { database, path, id: id.clone(), state });
        open.push((id, Arc::downgrade(&file)));
        Ok(file)
    }

    /// DuckDB trusts its lock, which does not hold on every file system, nor against a copy over the file.
    pub fn verify(&self) -> Result<()> {
        if state(&self.path) == self.state {
            return Ok(());
        }
        Err(Error::new(format!("{} changed while it was read", self.path.display()))
            .with_kind(ErrorKind::Disconnected)
            .with_help("compare it again when nothing writes to it"))
    }

    /// For the report.
    pub fn note(&self) -> Option<String> {
        self.state[1].filter(|(bytes, _)| *bytes > 0).map(|_| {
            format!(
                "read with the commits in {}, which a copy of the file alone lacks",
                log_of(&self.path).display()
            )
        })
    }
}

/// DuckDB ignores the case of a setting's name.
fn is_given(address: &Address, setting: &str) -> bool {
    address.options().iter().any(|(name, _)| name.eq_ignore_ascii_case(setting))
}

fn configure(address: &mut Address, path: &Path, id: &str) {
    address.set("path", &path.to_string_lossy());
    FIXED.iter().for_each(|(name, value)| address.set(name, value));
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).to_string();
    // DuckDB makes this folder only if it spills, and would otherwise put it beside the file.
    let spill = std::env::temp_dir().join(format!("rowproof-duckdb-{}-{id}", std::process::id()));
    let spill = spill.to_string_lossy();
    for (name, value) in [("memory_limit", MEMORY_LIMIT), ("threads", &threads), ("temp_directory", &spill)] {
        if !is_given(address, name) {
            address.set(name, value);
        }
    }
}

fn explained(error: Error, path: &Path) -> Error {
    let said = error.to_string();
    let (cause, help) = if said.contains("Could not set lock") {
        let help = "close it there, or compare a copy that was made after a CHECKPOINT";
        ("another program has the file open for writing".to_owned(), help)
    } else if said.contains("WAL") {
        let help = "open and close the file with the DuckDB that wrote it, which empties the log";
        (format!("cannot read the write-ahead log {}", log_of(path).display()), help)
    } else if said.contains("version number") || said.contains("newer version") {
        (
            "the file is of another version of DuckDB".to_owned(),
            "use a libduckdb as new as the one that wrote it",
        )
    } else if said.starts_with("cannot ") || said.contains("option") {
        return error;
    } else {
        ("cannot open the file".to_owned(), "check that DuckDB itself opens it")
    };
    error.context(cause).with_kind(ErrorKind::Other).with_help(help)
}
