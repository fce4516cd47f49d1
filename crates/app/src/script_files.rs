//! The two files of `repair --script`. They take their names only when they are whole.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use rowproof_model::{Error, Result, Sides};
use tempfile::NamedTempFile;

pub struct ScriptFiles {
    pub forward: BufWriter<NamedTempFile>,
    pub undo: BufWriter<NamedTempFile>,
    path: PathBuf,
    /// A name that no file has, since an earlier undo script may be the only way back.
    pub undo_path: PathBuf,
}

impl ScriptFiles {
    pub fn draft(path: &Path, addresses: Sides<&str>) -> Result<Self> {
        if crate::report_file::is_compared(path, addresses) {
            return Err(unwritable(path, "it is a file that is compared"));
        }
        if path.exists() && path.file_name().is_some_and(|name| name.to_string_lossy().contains(".undo.")) {
            return Err(unwritable(path, "it is an undo script, which is never replaced"));
        }
        let mut names = (1..=u32::MAX).map(|number| undo_name(path, number));
        let undo_path = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
        Ok(ScriptFiles { forward: draft(path)?, undo: draft(&undo_path)?, path: path.to_owned(), undo_path })
    }

    /// `notice` goes before the script. One that does nothing adds no undo script beside an earlier one.
    pub fn keep(self, notice: &str, does_anything: bool) -> Result<()> {
        let ScriptFiles { mut forward, undo, path, undo_path } = self;
        if !notice.is_empty() {
            let mut whole = draft(&path)?;
            let mut copy = || {
                forward.flush()?;
                whole.write_all(notice.as_bytes())?;
                io::copy(&mut forward.get_ref().reopen()?, &mut whole)
            };
            copy().map_err(|error| unwritable(&path, error))?;
            forward = whole;
        }
        if does_anything || undo_path == undo_name(&path, 1) {
            synced(undo, &undo_path)?
                .persist_noclobber(&undo_path)
                .map_err(|error| unwritable(&undo_path, error))?;
        }
        synced(forward, &path)?.persist(&path).map(drop).map_err(|error| unwritable(&path, error))
    }
}

/// For `fix.sql`: `fix.undo.sql`, then `fix.undo.2.sql`, and so on.
fn undo_name(script: &Path, number: u32) -> PathBuf {
    let extension = script.extension().unwrap_or("sql".as_ref()).to_string_lossy();
    let number = if number == 1 { String::new() } else { format!("{number}.") };
    script.with_extension(format!("undo.{number}{extension}"))
}

fn unwritable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write {}: {error}", path.display()))
        .with_help("name another file with --script")
}

/// An earlier script is replaced, but nothing that might be a database or a device.
fn draft(path: &Path) -> Result<BufWriter<NamedTempFile>> {
    let is_text = |file: std::fs::File| {
        let mut start = Vec::new();
        std::io::Read::read_to_end(&mut std::io::Read::take(file, 512), &mut start).is_ok()
            && !start.contains(&0)
    };
    if path
        .symlink_metadata()
        .is_ok_and(|found| !found.is_file() || !std::fs::File::open(path).is_ok_and(is_text))
    {
        return Err(unwritable(path, "it exists, and is not a text file"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    NamedTempFile::with_prefix_in(".rowproof-", folder)
        .map(BufWriter::new)
        .map_err(|error| unwritable(path, error.kind()))
}

fn synced(mut draft: BufWriter<NamedTempFile>, path: &Path) -> Result<NamedTempFile> {
    draft
        .flush()
        .and_then(|()| draft.get_ref().as_file().sync_all())
        .map_err(|error| unwritable(path, error))?;
    Ok(draft.into_parts().0)
}
