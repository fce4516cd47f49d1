//! A watch's memory: one SQLite file for each pair of databases and set of options, which one watch at a time may use.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{Error, Result, StateEdit, WatchState};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};

use crate::{Store, private};

const VERSION: i64 = 1;
/// `rowW`, in the file's header.
const APPLICATION_ID: i64 = 0x726f_7757;
const SCHEMA: &str = "CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL) STRICT, WITHOUT ROWID";
const CACHE_KB: u32 = 8000;

/// A state that no watch has used for this long is deleted. Few servers keep their logs for longer.
const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

/// Each state has a folder of its own here, with these files.
const FOLDER: &str = "watches";
const LOCK: &str = "lock";
/// Holds the id of the watch that used the state last.
const OWNER: &str = "watch";
const STATE: &str = "state.db";

/// The right to be the one watch of its kind. It is given up however the process ends.
pub struct WatchClaim {
    folder: PathBuf,
    _lock: File,
}

impl WatchClaim {
    /// `name` is the same for watches that would do the same.
    pub fn take(home: &Path, name: &str, id: &str) -> Result<WatchClaim> {
        let folder = home.join(FOLDER).join(name);
        let failed = |error: io::Error| {
            Error::new(format!("cannot use {}: {error}", folder.display()))
                .with_help("check its permissions, or point ROWPROOF_HOME to a folder on a local disk")
        };
        let _turn = take_turn(home).map_err(failed)?;
        let Some(lock) = try_lock(&folder).map_err(failed)? else {
            let other = fs::read_to_string(folder.join(OWNER)).map_err(failed)?;
            return Err(Error::new(format!("watch {other} already watches these tables with these options"))
                .with_help(format!(
                    "ask it with `rowproof prove {other}` or `rowproof show {other}`, or stop it first"
                )));
        };
        let owner = folder.join(OWNER);
        private::open_or_create(&owner).and_then(|_| fs::write(&owner, id)).map_err(failed)?;
        Ok(WatchClaim { folder, _lock: lock })
    }

    /// The state that the last watch of this kind left, or an empty one. Also says whether that had to be discarded,
    /// being damaged or of another version, which costs only a comparison.
    pub fn state(&self) -> Result<(StateFile, bool)> {
        let path = self.folder.join(STATE);
        let place = path.display().to_string();
        let open = || -> Result<Option<Connection>> {
            // Created here as a private file, since SQLite gives its WAL the same permissions.
            private::open_or_create(&path).map_err(|error| unusable(&place, &error))?;
            match connect(&std::path::absolute(&path).map_err(|error| unusable(&place, &error))?) {
                Err(error) if is_damage(&error) => Ok(None),
                opened => opened.map_err(|error| unusable(&place, &error)),
            }
        };
        let (connection, was_discarded) = match open()? {
            Some(connection) => (connection, false),
            None => {
                ["-wal", ""]
                    .iter()
                    .for_each(|suffix| drop(fs::remove_file(self.folder.join(format!("{STATE}{suffix}")))));
                (open()?.ok_or_else(|| unusable(&place, &"it cannot be replaced"))?, true)
            }
        };
        Ok((StateFile { connection: Mutex::new(connection), place, is_kept: true }, was_discarded))
    }
}

/// Claims and deletions take turns, so that no lock is deleted between being opened and being taken.
fn take_turn(home: &Path) -> io::Result<File> {
    let turn = private::open_or_create(&home.join("watches.lock"))?;
    turn.lock().map(|()| turn)
}

/// `None` if a watch has it.
fn try_lock(folder: &Path) -> io::Result<Option<File>> {
    let lock = private::open_or_create(&folder.join(LOCK))?;
    match lock.try_lock() {
        Ok(()) => Ok(Some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Deletes each state that is not in use, if its watch has left the store or it has lain long. One that cannot be
/// deleted is left for the next run to try.
pub(super) fn prune(store: &Store) -> Result<()> {
    let Ok(entries) = fs::read_dir(store.home.join(FOLDER)) else { return Ok(()) };
    let Ok(_turn) = take_turn(&store.home) else { return Ok(()) };
    for folder in entries.flatten().map(|entry| entry.path()) {
        if !matches!(try_lock(&folder), Ok(Some(_))) {
            continue;
        }
        let owner = fs::read_to_string(folder.join(OWNER)).unwrap_or_default();
        let files = fs::read_dir(&folder).into_iter().flatten().flatten();
        let last_used = files.filter_map(|file| file.metadata().ok()?.modified().ok()).max();
        let is_old = last_used.and_then(|time| time.elapsed().ok()).is_some_and(|age| age > KEPT_FOR);
        if is_old || store.select("WHERE id = ?", [owner])?.is_empty() {
            let _ = fs::remove_dir_all(&folder);
        }
    }
    Ok(())
}

pub struct StateFile {
    connection: Mutex<Connection>,
    /// Where it is, for errors.
    place: String,
    is_kept: bool,
}

impl StateFile {
    /// One that nothing outlasts: SQLite keeps it in a temporary file that has no name, in `SQLITE_TMPDIR`, `TMPDIR`
    /// or `/var/tmp`.
    pub fn temporary() -> Result<StateFile> {
        let place = "the system's temporary folder".to_owned();
        let connection = Connection::open("").and_then(|connection| {
            let sql = format!("PRAGMA cache_size = -{CACHE_KB}; PRAGMA auto_vacuum = FULL; {SCHEMA}");
            connection.execute_batch(&sql).map(|()| connection)
        });
        let connection = Mutex::new(connection.map_err(|error| unusable(&place, &error))?);
        Ok(StateFile { connection, place, is_kept: false })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&mut self.connection.lock()).map_err(|error| match unusable(&self.place, &error) {
            damaged if is_damage(&error) => {
                damaged.with_help("delete its folder: the next watch compares everything anew")
            }
            other => other,
        })
    }
}

/// `None` if the file is not a state of this version.
fn connect(path: &Path) -> rusqlite::Result<Option<Connection>> {
    let connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.execute_batch(&format!(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -{CACHE_KB}; PRAGMA journal_size_limit = 16000000"
    ))?;
    let number = |sql: &str| connection.query_row(sql, [], |row| row.get::<_, i64>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION_ID, VERSION) => {}
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => connection.execute_batch(&format!(
            "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;
             BEGIN; {SCHEMA}; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT"
        ))?,
        _ => return Ok(None),
    }
    Ok(Some(connection))
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn unusable(place: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::new(format!("cannot keep the watch's state in {place}: {cause}"))
        .with_help("check the permissions and the free space there")
}

impl WatchState for StateFile {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.with(|connection| {
            let mut statement = connection.prepare_cached("SELECT value FROM entries WHERE key = ?")?;
            statement.query_row([key], |row| row.get(0)).optional()
        })
    }

    fn range(&self, from: &[u8], to: &[u8], most: usize) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.with(|connection| {
            // A bound LIMIT would have SQLite plan the query anew each time.
            let sql = "SELECT key, value FROM entries WHERE key >= ? AND key < ? ORDER BY key";
            let mut statement = connection.prepare_cached(sql)?;
            statement.query_map((from, to), |row| row.try_into())?.take(most).collect()
        })
    }

    fn write(&self, edits: &[StateEdit], is_durable: bool) -> Result<()> {
        let must_sync = is_durable && self.is_kept;
        self.with(|connection| {
            connection.pragma_update(None, "synchronous", if must_sync { "FULL" } else { "NORMAL" })?;
            let transaction = connection.transaction()?;
            {
                let mut put = transaction.prepare_cached("INSERT OR REPLACE INTO entries VALUES (?, ?)")?;
                let mut delete = transaction.prepare_cached("DELETE FROM entries WHERE key = ?")?;
                let mut delete_range =
                    transaction.prepare_cached("DELETE FROM entries WHERE key >= ? AND key < ?")?;
                for edit in edits {
                    match edit {
                        StateEdit::Put { key, value } => put.execute((key, value))?,
                        StateEdit::Delete { key } => delete.execute([key])?,
                        StateEdit::DeleteRange { from, to } => delete_range.execute((from, to))?,
                    };
                }
            }
            // A commit that changes no page is not synced, and nor would the writes before it be.
            if must_sync {
                transaction.pragma_update(None, "user_version", VERSION)?;
            }
            transaction.commit()
        })
    }
}
