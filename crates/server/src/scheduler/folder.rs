//! Reads the job files in a folder, and notices when they change.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rowproof_formats::input;
use rowproof_model::{Error, Result};

use super::definition::{Definition, FileHash, JobFiles, Mistake};
use super::worker::Workers;

/// Many editors and copying tools write a file in place, so a job does not start until its file has rested this long.
const SETTLING: Duration = Duration::from_secs(2);
/// A file whose own time is this old has rested already. It is long, since a file server's clock may be behind.
const OLD: Duration = Duration::from_secs(600);
/// A file that is as it was is still read again this often, since a path in it may lead elsewhere by now.
const TRUSTED_FOR: Duration = Duration::from_secs(30);

pub(super) struct Folder {
    path: PathBuf,
    /// `None` before the first read.
    files: Option<JobFiles>,
    /// When each file was first seen as it is now.
    seen: BTreeMap<PathBuf, (FileHash, Instant)>,
    all_read: Option<Instant>,
}

impl Folder {
    pub fn new(path: PathBuf) -> Folder {
        Folder { path, files: None, seen: BTreeMap::new(), all_read: None }
    }

    /// Makes the next `reload` read every file.
    pub fn distrust(&mut self) {
        self.all_read = None;
    }

    /// Returns all the files if any has changed, and otherwise `None`. The file `afresh` is read even if it is as it
    /// was.
    pub fn reload(&mut self, workers: &dyn Workers, afresh: Option<&Path>) -> Result<Option<&JobFiles>> {
        let paths = paths(&self.path).map_err(|error| {
            Error::new(format!("cannot read the folder {}: {error}", self.path.display()))
                .with_help("name a folder of job files, whose names end in .toml")
        })?;
        let mut has_changed = self.files.as_ref().is_none_or(|files| !files.keys().eq(&paths));
        let reads_all = self.all_read.is_none_or(|at| at.elapsed() >= TRUSTED_FOR);
        if reads_all {
            self.all_read = Some(Instant::now());
        }
        let files = self.files.get_or_insert_default();
        files.retain(|path, _| paths.contains(path));
        for path in paths {
            // A broken file is always read again: the fix may be in its permissions, or in another file that it names.
            let old = files.get(&path);
            let is_trusted = !reads_all && afresh != Some(path.as_path());
            if is_trusted && old.is_some_and(|old| old.as_ref().is_ok_and(is_current)) {
                continue;
            }
            let (created, mut read) = (created(&path), workers.read(&path));
            if let Ok(job) = &mut read {
                job.outline.created = created;
                let seen = self.seen.get(&path).copied().filter(|(hash, _)| *hash == job.file_hash);
                let seen = seen.unwrap_or((job.file_hash, Instant::now()));
                job.is_settled = seen.1.elapsed() >= SETTLING || is_old(job);
                self.seen.insert(path.clone(), seen);
            }
            has_changed |= !old.is_some_and(|old| is_same(old, &read));
            files.insert(path, read);
        }
        self.seen.retain(|path, _| files.get(path).is_some_and(Result::is_ok));
        Ok(has_changed.then_some(&*files))
    }
}

fn is_current(job: &Definition) -> bool {
    let is_unedited = |content: Vec<u8>| FileHash::of_job(&content, &job.table_lists) == job.file_hash;
    job.is_settled
        && job.outline.created == created(&job.path)
        && input::JOB.read(&job.path).is_ok_and(is_unedited)
}

fn created(path: &Path) -> Option<SystemTime> {
    std::fs::metadata(path).and_then(|metadata| metadata.created()).ok()
}

fn is_old(job: &Definition) -> bool {
    let age = |path: &PathBuf| std::fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
    job.table_lists.iter().chain([&job.path]).all(|path| age(path) >= Some(OLD))
}

fn is_same(old: &Result<Definition, Mistake>, new: &Result<Definition, Mistake>) -> bool {
    match (old, new) {
        (Ok(old), Ok(new)) => {
            (old.file_hash, old.is_settled, &old.checks, &old.outline)
                == (new.file_hash, new.is_settled, &new.checks, &new.outline)
        }
        (Err(old), Err(new)) => old.error == new.error,
        _ => false,
    }
}

/// Hidden files are left out, since they are editors' drafts and locks.
fn paths(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for entry in std::fs::read_dir(folder)? {
        let (entry, is_toml) = (entry?, |end: &std::ffi::OsStr| end.eq_ignore_ascii_case("toml"));
        let path = entry.path();
        if path.extension().is_some_and(is_toml)
            && !entry.file_name().to_string_lossy().starts_with('.')
            && std::fs::metadata(&path).ok().is_none_or(|metadata| metadata.is_file())
        {
            paths.insert(path);
        }
    }
    Ok(paths)
}
