//! Opening `runs.db`, and turning its failures into errors for the user.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rowproof_model::{Error, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::private;

const VERSION: i64 = 2;
/// `rowp`, in the file's header.
const APPLICATION_ID: i64 = 0x726f_7770;
const SCHEMA: &[&str] =
    &[include_str!("schema.sql"), include_str!("checkpoints.sql"), include_str!("latest.sql")];
/// It only adds to version 1's schema, and reads none of the differences, so it is quick on a large store.
const UPGRADE: &str = concat!(include_str!("batches.sql"), include_str!("version-2.sql"));

/// Large, because much of the cost of storing a difference is in the calls that write pages.
const PAGE_BYTES: u32 = 16_384;

/// How long to wait for another run's transaction. The longest deletes a run's differences.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

const SHORT_TIMEOUT: Duration = Duration::from_millis(500);

const ELSEWHERE: &str = "point ROWPROOF_HOME elsewhere, or run with --no-store";

/// One connection to the run store. Any number of processes and threads may each have one.
pub struct Store {
    pub(crate) connection: Connection,
    pub(crate) home: PathBuf,
}

/// A failure, before `into_error` adds the store's path and a remedy.
#[derive(derive_more::From)]
pub(crate) enum StoreError {
    Sqlite(rusqlite::Error),
    #[from]
    File(std::io::Error),
    Damaged(String),
    /// An error that is ready for the user.
    #[from]
    Other(Error),
}

pub(crate) type StoreResult<T> = Result<T, StoreError>;

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                StoreError::Damaged(error.to_string())
            }
            _ => StoreError::Sqlite(error),
        }
    }
}

impl StoreError {
    fn is_refusal_to_write(&self) -> bool {
        match self {
            StoreError::Sqlite(error) => {
                matches!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen))
            }
            StoreError::File(error) => {
                matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
            }
            StoreError::Damaged(_) | StoreError::Other(_) => false,
        }
    }

    pub(crate) fn into_error(self, home: &Path) -> Error {
        let path = path(home).display().to_string();
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::new(format!("cannot use the run store {path}: {cause}"))
                .with_help(format!("check its permissions and the free space there, {ELSEWHERE}"))
        };
        match self {
            StoreError::Sqlite(error) => unusable(&error),
            StoreError::File(error) => unusable(&error),
            StoreError::Damaged(how) => Error::new(format!("the run store {path} is damaged: {how}"))
                .with_help(format!("it is left as it is; move it away to start a new one, {ELSEWHERE}")),
            StoreError::Other(error) => error,
        }
    }
}

fn path(home: &Path) -> PathBuf {
    home.join("runs.db")
}

impl Store {
    /// Creates the store if there is none.
    pub fn open(home: &Path) -> Result<Store> {
        let connection = connect(home).map_err(|error| error.into_error(home))?;
        Ok(Store { connection, home: home.to_owned() })
    }

    /// For commands that only read, and should create nothing. They can also read a store that may not be written.
    pub fn existing(home: &Path) -> Result<Option<Store>> {
        let exists = path(home).try_exists().map_err(|error| StoreError::File(error).into_error(home))?;
        let open = || {
            let connection = match connect(home) {
                Err(error) if error.is_refusal_to_write() => connect_to_read(home),
                outcome => outcome,
            };
            Ok(Store {
                connection: connection.map_err(|error| error.into_error(home))?,
                home: home.to_owned(),
            })
        };
        exists.then(open).transpose()
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&Connection) -> StoreResult<T>) -> Result<T> {
        work(&self.connection).map_err(|error| error.into_error(&self.home))
    }

    /// Takes the write lock first, because a transaction that has read cannot wait for it.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Transaction<'_>) -> StoreResult<T>) -> Result<T> {
        self.read(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        })
    }

    /// Whatever `work` reads is of one moment, although a watch goes on writing.
    pub(crate) fn at_one_moment<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.read(|connection| {
            let _snapshot =
                connection.is_autocommit().then(|| connection.unchecked_transaction()).transpose()?;
            Ok(work()?)
        })
    }

    /// For an optional write: it gives up soon if another process holds the lock. Returns whether it wrote.
    pub(crate) fn try_write(&self, sql: &str, parameters: impl Params) -> bool {
        let _ = self.connection.busy_timeout(SHORT_TIMEOUT);
        let written = self.connection.execute(sql, parameters);
        let _ = self.connection.busy_timeout(BUSY_TIMEOUT);
        written.is_ok()
    }

    pub(crate) fn lock_path(&self, id: &str) -> PathBuf {
        self.home.join("running").join(id)
    }
}

fn connect(home: &Path) -> StoreResult<Connection> {
    // SQLite does not wait for other processes when it turns on its WAL, so opening the store takes a lock.
    let turn = private::open_or_create(&home.join("runs.lock"))?;
    let _ = turn.lock();
    let path = std::path::absolute(path(home))?;
    // Created here as a private file, since SQLite gives its WAL the same permissions.
    if !path.try_exists()? {
        private::open_or_create(&path)?;
    }
    let connection = Connection::open_with_flags(
        &path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    match version(&connection, &path)? {
        0 => create(&connection)?,
        1 => {
            // Not every file system has locks, so another process may have upgraded it meanwhile.
            let transaction = Transaction::new_unchecked(&connection, TransactionBehavior::Immediate)?;
            if version(&transaction, &path)? == 1 {
                transaction.execute_batch(&format!("{UPGRADE} PRAGMA user_version = {VERSION}"))?;
            }
            transaction.commit()?;
        }
        _ => {}
    }
    // A crash of the machine can lose the last commits, but never part of one.
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 16000000",
    )?;
    Ok(connection)
}

/// Writes nothing, and so does not upgrade the store.
pub(crate) fn connect_to_read(home: &Path) -> StoreResult<Connection> {
    let path = std::path::absolute(path(home))?;
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let open = |query: &str| {
        let flags =
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(format!("file:{escaped}{query}"), flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        StoreResult::Ok((version(&connection, &path)?, connection))
    };
    let (version, connection) = match open("") {
        // A reader must create the WAL if there is none. But then no process has the store open, and the file holds it all.
        Err(error) if error.is_refusal_to_write() && !home.join("runs.db-wal").try_exists()? => {
            open("?immutable=1")?
        }
        outcome => outcome?,
    };
    if version == 1 {
        let no_batches = include_str!("batches.sql").replace("CREATE TABLE", "CREATE TEMP TABLE");
        connection.execute_batch(&format!("PRAGMA temp_store = MEMORY; {no_batches}"))?;
    }
    Ok(connection)
}

/// 0 for an empty file. Fails unless this release can read the store.
fn version(connection: &Connection, path: &Path) -> StoreResult<i64> {
    let number = |sql: &str| connection.query_row(sql, [], |row| row.get::<_, i64>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION_ID, version @ 1..=VERSION) => Ok(version),
        (APPLICATION_ID, version) if version > VERSION => {
            let message =
                format!("the run store {} has version {version}, from a newer rowproof", path.display());
            Err(Error::new(message).with_help(format!("upgrade rowproof, {ELSEWHERE}")).into())
        }
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(0),
        _ => Err(StoreError::Damaged("it is some other SQLite database".to_owned())),
    }
}

fn create(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = FULL; PRAGMA synchronous = NORMAL;
         PRAGMA journal_mode = WAL;
         BEGIN; {} {UPGRADE} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT",
        SCHEMA.concat()
    ))
}

pub(crate) fn unstorable(error: impl std::fmt::Display) -> StoreError {
    StoreError::Other(Error::new(format!("cannot store the run: {error}")).with_help("run with --no-store"))
}

/// Drops the parser's message, which may quote a stored value.
pub(crate) fn unreadable<E>(_: E) -> StoreError {
    StoreError::Damaged("a record in it cannot be read".to_owned())
}

pub(crate) fn to_json(value: &impl Serialize) -> StoreResult<String> {
    serde_json::to_string(value).map_err(unstorable)
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> StoreResult<T> {
    serde_json::from_str(text).map_err(unreadable)
}

pub(crate) fn pack(value: &impl Serialize) -> StoreResult<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(unstorable)
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> StoreResult<T> {
    rmp_serde::from_slice(bytes).map_err(unreadable)
}

pub(crate) fn compress(bytes: &[u8]) -> Vec<u8> {
    lz4_flex::block::compress(bytes)
}

/// `size` is that of the bytes that were compressed.
pub(crate) fn decompress(block: &[u8], size: usize) -> StoreResult<Vec<u8>> {
    // No block grows more than this, so a damaged size cannot ask for all the memory there is.
    let most = size.min(block.len().saturating_mul(255));
    lz4_flex::block::decompress(block, most)
        .ok()
        .filter(|bytes| bytes.len() == size)
        .ok_or_else(|| unreadable(()))
}
