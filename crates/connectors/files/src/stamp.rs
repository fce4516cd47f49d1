//! Telling files apart, and noticing that one has changed.

use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

use rowproof_model::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    /// The same by whichever path or link the file is reached.
    pub identity: String,
    pub bytes: u64,
    modified: Option<SystemTime>,
    /// When the system last saw it change. Unlike `modified`, a copying tool cannot set it back.
    touched: (i64, i64),
}

impl Stamp {
    pub(super) fn of(path: &Path) -> Result<Stamp> {
        let file = path.metadata().map_err(|error| unreadable(path, &error))?;
        if !file.is_file() {
            return Err(Error::new(format!(
                "{} is a pipe or a device, which can be read only once",
                path.display()
            ))
            .with_help("save its rows to a file first"));
        }
        let (identity, touched) = inode(path, &file);
        Ok(Stamp { identity, bytes: file.len(), modified: file.modified().ok(), touched })
    }

    pub(super) fn verify(&self, path: &Path) -> Result<()> {
        if Stamp::of(path).is_ok_and(|now| now == *self) { Ok(()) } else { Err(changed(path)) }
    }

    /// Differs once the file has been written.
    pub(super) fn version(&self) -> String {
        let age = self.modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        format!("{}/{}/{:?}", self.bytes, age.unwrap_or_default().as_nanos(), self.touched)
    }
}

/// `Stamp::identity` and `Stamp::touched`.
#[cfg(unix)]
fn inode(_path: &Path, file: &Metadata) -> (String, (i64, i64)) {
    use std::os::unix::fs::MetadataExt;
    (format!("{}/{}", file.dev(), file.ino()), (file.ctime(), file.ctime_nsec()))
}

#[cfg(not(unix))]
fn inode(path: &Path, _file: &Metadata) -> (String, (i64, i64)) {
    (path.canonicalize().unwrap_or_else(|_| path.to_owned()).display().to_string(), (0, 0))
}

pub(super) fn changed(path: &Path) -> Error {
    Error::new(format!("{} changed during the run", path.display()))
        .with_help("wait until it has been written, and start a new run")
}

pub(super) fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::new(format!("cannot read {}: {error}", path.display()))
        .with_help("check the path and its permissions")
}
