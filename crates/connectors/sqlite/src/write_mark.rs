//! Telling that a database was not written, by the times and sizes of its files.
//!
//! `PRAGMA data_version` means nothing to another connection, and opening the file to read its change counter
//! would drop this process's locks on it.

use std::fs::{Metadata, metadata};
use std::time::Duration;

use rowproof_model::WriteMark;
use rowproof_model::audit::position_of_files;

/// A file that was written more lately may be written again within the same tick of the file system's clock.
const SETTLED: Duration = Duration::from_secs(2);

pub(super) fn take(path: &str) -> Option<WriteMark> {
    let stamp = |file: Metadata| {
        let written = file.modified().ok()?;
        (written.elapsed().ok()? > SETTLED).then(|| format!("{written:?} {};", file.len()))
    };
    let state: String = files(path)?.map(stamp).collect::<Option<_>>()?;
    Some(WriteMark { state: format!("{state}{:?}", touched(&metadata(path).ok()?)), newer_rows: None })
}

/// When the system last saw the file change. A copying tool cannot set that back.
#[cfg(unix)]
fn touched(file: &Metadata) -> (i64, i64) {
    use std::os::unix::fs::MetadataExt;
    (file.ctime(), file.ctime_nsec())
}

#[cfg(not(unix))]
fn touched(_file: &Metadata) -> (i64, i64) {
    (0, 0)
}

pub(super) fn position(path: &str) -> Option<String> {
    let stamps = files(path)?.map(|file| Some((file.len(), file.modified().ok()?)));
    position_of_files(&stamps.collect::<Option<Vec<_>>>()?)
}

fn files(path: &str) -> Option<impl Iterator<Item = Metadata>> {
    // A reader makes an empty log.
    let log = metadata(format!("{path}-wal")).ok().filter(|log| log.len() > 0);
    Some([metadata(path).ok()?].into_iter().chain(log))
}
