//! The server's own files, which only their owner may read. JSON files have a version, and are replaced atomically.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rowproof_model::{Error, Result};
use rowproof_store::private;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const VERSION: u64 = 1;

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::new(format!("cannot read {}: {cause}", path.display()))
            .with_help("move it away to start afresh; it says which jobs are suspended, so look at it first")
    };
    let mut file: Value = match std::fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| refuse(&error))?,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(refuse(&error)),
    };
    if file.get("version").and_then(Value::as_u64).is_some_and(|version| version > VERSION) {
        return Err(refuse(&"it is from a newer rowproof").with_help("upgrade rowproof"));
    }
    let content = file.get_mut("content").map(Value::take).unwrap_or_default();
    serde_json::from_value(content).map(Some).map_err(|error| refuse(&error))
}

pub fn save(path: &Path, content: &impl Serialize) -> Result<()> {
    let write = || -> io::Result<()> {
        let partial = path.with_added_extension("partial");
        let mut file = private::options(&partial)?.write(true).create(true).truncate(true).open(&partial)?;
        file.write_all(
            json!({ "version": VERSION, "content": serde_json::to_value(content)? }).to_string().as_bytes(),
        )?;
        file.sync_data()?;
        std::fs::rename(partial, path)
    };
    write().map_err(|error| unwritable(path, &error))
}

pub fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::new(format!("cannot write {}: {error}", path.display()))
        .with_help("check the permissions and the free space in ROWPROOF_HOME")
}
