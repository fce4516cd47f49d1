//! Files that only their owner may read, and the locks on them.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Makes the folders above `path`, and returns the options with which to create it.
pub fn options(path: &Path) -> io::Result<OpenOptions> {
    let (mut folder, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    path.parent().map(|parent| folder.recursive(true).create(parent)).transpose()?;
    Ok(options)
}

pub fn open_or_create(path: &Path) -> io::Result<File> {
    options(path)?.read(true).write(true).create(true).truncate(false).open(path)
}

pub fn random_secret() -> io::Result<[u8; 32]> {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    random.map(|bytes| bytes.expose()).map_err(|_| io::Error::other("the system gives no random bytes"))
}

/// What `file` holds. If it is empty, `fresh` is stored and returned.
pub fn keep_secret(mut file: File, fresh: &[u8]) -> io::Result<Vec<u8>> {
    // The lock keeps two processes that start at once from both storing a secret. Not every file system has locks.
    let (_, mut secret) = (file.lock(), Vec::new());
    match file.read_to_end(&mut secret)? {
        0 => file.write_all(fresh).and_then(|()| file.sync_all()).map(|()| fresh.to_vec()),
        _ => Ok(secret),
    }
}

/// A file lock that shows other processes that a run is going. It is released however the process ends.
pub(crate) struct RunLock {
    path: PathBuf,
    _file: File,
}

impl RunLock {
    /// `None` if another process has it.
    pub(crate) fn take(path: PathBuf) -> io::Result<Option<RunLock>> {
        let file = open_or_create(&path)?;
        // `is_taken` holds the lock for a moment too.
        for _ in 0..10 {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                // Not every file system has locks. Without them, a run that is going is shown as interrupted.
                Ok(()) | Err(TryLockError::Error(_)) => return Ok(Some(RunLock { path, _file: file })),
            }
        }
        Ok(None)
    }

    pub(crate) fn is_taken(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for RunLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
