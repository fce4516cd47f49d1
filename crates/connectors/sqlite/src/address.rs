//! `sqlite:PATH`, or a bare path.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rowproof_model::{Connection, Database, Error, OneServer, Result, WriteOptions, Writer};

use super::CONNECTOR;
use super::connection::SqliteConnection;
use super::write::SqliteWriter;

struct SqliteFile {
    path: PathBuf,
}

pub(crate) fn open(address: &str) -> Result<Arc<dyn Database>> {
    open_path(path_from(address, Path::new("")))
}

/// By the text alone. Also takes `sqlite://PATH`, as other tools write it, and SQLAlchemy's `sqlite+DRIVER:///PATH`.
pub(super) fn path_in(address: &str) -> &str {
    match address.split_once(':').filter(|_| CONNECTOR.claims(address)) {
        Some((scheme, path)) => {
            let after_slashes = path.strip_prefix("///").filter(|_| scheme.contains('+'));
            after_slashes.or(path.strip_prefix("//")).unwrap_or(path)
        }
        None => address,
    }
}

/// `sqlite:///shop.db` is `/shop.db` to most tools and `./shop.db` to SQLAlchemy. The second is taken only where it
/// alone exists.
fn path_from<'a>(address: &'a str, folder: &Path) -> &'a str {
    let path = path_in(address);
    let relative =
        address.split_once(":///").map(|(_, rest)| rest).filter(|rest| path.get(1..) == Some(rest));
    relative.filter(|relative| !Path::new(path).exists() && folder.join(relative).is_file()).unwrap_or(path)
}

/// The file that a `sqlite:` address names, when it is read in `folder`.
pub fn sqlite_path(address: &str, folder: &Path) -> Option<PathBuf> {
    let path = CONNECTOR.claims(address).then(|| path_from(address, folder));
    path.filter(|path| !path.is_empty()).map(|path| folder.join(path))
}

pub fn absolute(address: &str) -> String {
    let path = PathBuf::from(path_from(address, Path::new("")));
    format!("sqlite:{}", path.canonicalize().unwrap_or(path).display())
}

pub fn open_path(path: &str) -> Result<Arc<dyn Database>> {
    if path.is_empty() {
        return Err(Error::new("the address names no file").with_help("write it as sqlite:PATH"));
    }
    // Other tools' addresses for encrypted files hold a password, so such a path is never repeated.
    if (path.contains('=') || (path.contains(':') && path.contains('@'))) && !Path::new(path).exists() {
        return Err(Error::new("the address names no existing file")
            .with_help("write it as sqlite:PATH, without a user, a password or parameters"));
    }
    Ok(Arc::new(SqliteFile { path: path.into() }))
}

impl Database for SqliteFile {
    fn address(&self) -> String {
        format!("sqlite:{}", self.path.display())
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(SqliteConnection::open(&self.path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY)?))
    }

    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Ok(Box::new(SqliteWriter::open(&self.path, options)?))
    }

    fn one_server(&self) -> Option<&OneServer> {
        None
    }
}
