//! Telling files apart, and noticing that one has changed.

use std::fmt::Display;
use std::fs::Metadata;
use std::time::SystemTime;

use rowproof_model::{Error, Result};

use crate::location::{Location, Place};

#[derive(Clone, Debug)]
pub struct Stamp {
    /// The same by whichever path or link the file is reached.
    pub identity: String,
    pub bytes: u64,
    pub modified: Option<SystemTime>,
    version: String,
}

impl Stamp {
    /// Of a path as it is now, or of the object that `location` remembers.
    pub fn of(location: &Location) -> Result<Stamp> {
        let object = match &location.0 {
            Place::Local(path) => return Stamp::of_file(location, path.metadata()),
            Place::Open(open) => return Stamp::of_file(location, open.file.metadata()),
            Place::Remote(object) => object,
        };
        let meta = object.meta()?;
        // A listing gives a finer time than a header does.
        let second =
            || Some(meta.modified?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs().to_string());
        let version = format!("{}/{}", meta.bytes, meta.tag.clone().or_else(second).unwrap_or_default());
        Ok(Stamp { identity: object.identity()?, bytes: meta.bytes, modified: meta.modified, version })
    }

    fn of_file(location: &Location, file: std::io::Result<Metadata>) -> Result<Stamp> {
        let file = file.map_err(|error| unreadable(location, &error))?;
        if !file.is_file() {
            return Err(Error::new(format!("{location} is not a regular file"))
                .with_help("save its rows to a file, or give a pipe by its own path"));
        }
        let ((identity, touched), modified) = (inode(location, &file), file.modified().ok());
        let age = modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let version = format!("{}/{}/{touched:?}", file.len(), age.unwrap_or_default().as_nanos());
        Ok(Stamp { identity, bytes: file.len(), modified, version })
    }

    /// Fails unless `location` has the same stamp. That takes no request for the location which it was taken from,
    /// whose reads fail by themselves once the object has changed.
    pub fn verify(&self, location: &Location) -> Result<()> {
        let is_same = |now: Stamp| {
            now.identity == self.identity
                && now.version == self.version
                && (location.is_remote() || now.modified == self.modified)
        };
        if location.exists()? && Stamp::of(location).is_ok_and(is_same) {
            Ok(())
        } else {
            Err(changed(location))
        }
    }

    /// Differs once the file has been written.
    pub fn version(&self) -> String {
        self.version.clone()
    }
}

/// `Stamp::identity`, and when the system last saw the file change, which a copying tool cannot set back.
#[cfg(unix)]
fn inode(_location: &Location, file: &Metadata) -> (String, (i64, i64)) {
    use std::os::unix::fs::MetadataExt;
    (format!("{}/{}", file.dev(), file.ino()), (file.ctime(), file.ctime_nsec()))
}

#[cfg(not(unix))]
fn inode(location: &Location, _file: &Metadata) -> (String, (i64, i64)) {
    (location.identity().unwrap_or_else(|_| location.to_string()), (0, 0))
}

pub fn changed(location: &impl Display) -> Error {
    Error::new(format!("{location} changed during the run"))
        .with_help("wait until it has been written, and start a new run")
}

pub fn unreadable(location: &Location, error: &std::io::Error) -> Error {
    error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()).cloned().unwrap_or_else(|| {
        Error::new(format!("cannot read {location}: {error}")).with_help("check the path and its permissions")
    })
}
