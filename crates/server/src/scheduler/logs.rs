//! A log file for each job and one for all, each rotated by size.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use parking_lot::Mutex;
use rowproof_formats::text::visible;
use rowproof_model::{Error, Result};

use crate::files;

const MAX_BYTES: u64 = 10_000_000;
const OLD_FILES: u32 = 5;
const TAIL_BYTES: u64 = 64_000;

pub(super) struct Logs {
    folder: PathBuf,
    max_bytes: u64,
    /// Whether the last write failed, so that a lasting failure is reported once. Its lock also serialises writers.
    is_failing: Mutex<bool>,
}

impl Logs {
    pub fn new(folder: PathBuf) -> Logs {
        Logs { folder, max_bytes: MAX_BYTES, is_failing: Mutex::new(false) }
    }

    fn path(&self, job: Option<&str>) -> PathBuf {
        self.folder.join(job.map_or("all.log".to_owned(), |job| format!("jobs/{job}.log")))
    }

    /// Logs a message from the scheduler itself, and prints it to standard error too.
    pub fn event(&self, job: Option<&str>, message: &str) {
        let _ = writeln!(io::stderr(), "{}", visible(&format!("{}: {message}", job.unwrap_or("serve"))));
        self.line(job, message);
    }

    /// It returns no error, since a log that cannot be written must not stop a job.
    pub fn line(&self, job: Option<&str>, text: &str) {
        let mut is_failing = self.is_failing.lock();
        let (now, text) = (Timestamp::now(), visible(text));
        let all = format!("{now:.3} {}: {text}\n", visible(job.unwrap_or("serve")));
        let own = job.map_or(Ok(()), |_| self.append(&self.path(job), &format!("{now:.3} {text}\n")));
        let failure = own.and(self.append(&self.path(None), &all)).err();
        if let Some(error) = failure.as_ref().filter(|_| !*is_failing) {
            let _ = writeln!(io::stderr(), "serve: {}", files::unwritable(&self.folder, error));
        }
        *is_failing = failure.is_some();
    }

    fn append(&self, path: &Path, line: &str) -> io::Result<()> {
        if std::fs::metadata(path).is_ok_and(|metadata| metadata.len() + line.len() as u64 > self.max_bytes) {
            for age in (0..OLD_FILES).rev().filter(|&age| rotated(path, age).exists()) {
                std::fs::rename(rotated(path, age), rotated(path, age + 1))?;
            }
        }
        rowproof_store::private::options(path)?
            .append(true)
            .create(true)
            .open(path)?
            .write_all(line.as_bytes())
    }

    pub fn tail(&self, job: Option<&str>) -> Result<String> {
        let path = self.path(job);
        let read = || {
            let newest = end_of(&path, TAIL_BYTES)?;
            let is_short = (newest.len() as u64) < TAIL_BYTES / 2;
            Ok(if is_short { end_of(&rotated(&path, 1), TAIL_BYTES / 2)? + &newest } else { newest })
        };
        read().map_err(|error: io::Error| Error::new(format!("cannot read {}: {error}", path.display())))
    }
}

fn rotated(path: &Path, age: u32) -> PathBuf {
    if age == 0 { path.to_owned() } else { path.with_added_extension(age.to_string()) }
}

/// The whole lines within the last `most` bytes of a file.
fn end_of(path: &Path, most: u64) -> io::Result<String> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        opened => opened?,
    };
    let (start, mut bytes) = (file.metadata()?.len().saturating_sub(most), Vec::new());
    file.seek(SeekFrom::Start(start))?;
    file.take(most).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.split_once('\n').filter(|_| start > 0).map_or(&*text, |(_, rest)| rest).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logs_are_rotated_and_the_oldest_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let logs = Logs { max_bytes: 200, ..Logs::new(folder.path().to_owned()) };
        (0..100).for_each(|number| logs.line(Some("shop"), &format!("line {number}\u{1b}")));
        for job in [None, Some("shop")] {
            let sizes: Vec<_> =
                (0..9).filter_map(|age| rotated(&logs.path(job), age).metadata().ok()).collect();
            assert!(sizes.len() == 6 && sizes.iter().all(|metadata| metadata.len() <= 200));
            let tail = logs.tail(job).unwrap();
            assert!(
                tail.contains("line 96") && tail.contains("line 99") && !tail.contains('\u{1b}'),
                "{tail}"
            );
        }
    }
}
