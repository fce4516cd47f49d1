//! Files that are sent as downloads. The whole file is written before its first byte is sent, so that a failure never
//! looks like a shorter file.

use std::fs::{self, File};
use std::io::{self, Seek};

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use rowproof_model::Error;
use rowproof_store::{State, StoredRun};
use tokio_util::io::ReaderStream;

use super::{Answer, Problem, Site};
use crate::control::Download;

const CHUNK_BYTES: usize = 64 * 1024;
const MAX_NAME_BYTES: usize = 200;

/// A `Download` that has been made.
pub struct Fetched {
    file: File,
    name: String,
    /// What a repair script leaves out, as lines of text.
    pub omissions: Option<String>,
}

impl Fetched {
    /// The temporary folder is deleted on return, and the file stays readable because it is open.
    pub fn from_databases(site: &Site, run: &StoredRun, download: Download) -> Answer<Fetched> {
        check_stopped(run)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("rowproof-download-").tempdir().map_err(unwritable)?;
        site.control.download(run, download, folder.path()).map_err(Problem::conflict)?;
        let entries = fs::read_dir(folder.path()).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let (notes, files): (Vec<_>, Vec<_>) = entries
            .map_err(unwritable)?
            .into_iter()
            .partition(|entry| entry.file_name() == Download::OMISSIONS);
        let [entry] = &files[..] else {
            let error = Error::new("the databases gave no single file to download");
            return Err(Problem::conflict(
                error.with_help("run the job again, to see whether they still differ"),
            ));
        };
        Ok(Fetched {
            file: File::open(entry.path()).map_err(unwritable)?,
            name: entry.file_name().to_string_lossy().into_owned(),
            omissions: notes
                .first()
                .map(|note| fs::read_to_string(note.path()))
                .transpose()
                .map_err(unwritable)?,
        })
    }

    pub fn send(self) -> Answer {
        attachment(self.file, &self.name, "application/octet-stream")
    }
}

pub fn check_stopped(run: &StoredRun) -> Answer<()> {
    let error = || Error::new("the run is still going").with_help("ask again when it has ended");
    if run.state == State::Running { Err(Problem::conflict(error())) } else { Ok(()) }
}

pub fn attachment(mut file: File, name: &str, media_type: &str) -> Answer {
    let length = file.rewind().and_then(|()| file.metadata()).map_err(unwritable)?.len();
    let headers = [
        (header::CONTENT_TYPE, media_type.to_owned()),
        (header::CONTENT_LENGTH, length.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", safe_name(name))),
    ];
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), CHUNK_BYTES);
    Ok((headers, Body::from_stream(chunks)).into_response())
}

/// A file is named after a table, whose name may hold any character. A long name keeps its end, for the extension.
fn safe_name(name: &str) -> String {
    let plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-._".contains(letter), "_");
    let end = plain[plain.len().saturating_sub(MAX_NAME_BYTES)..].trim_start_matches(['.', '-']);
    if end.is_empty() { "download" } else { end }.to_owned()
}

pub fn unwritable(error: io::Error) -> Error {
    Error::new(format!("cannot write the download to a temporary file: {error}"))
        .with_help("make room in the server's temporary folder, or point its TMPDIR elsewhere")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_is_plain_and_short() {
        assert_eq!(safe_name("../a\"b\r\n;é%.diff"), "_a_b_____.diff");
        assert_eq!(safe_name(".."), "download");
        assert_eq!(safe_name(&("x".repeat(500) + ".tar")), "x".repeat(196) + ".tar");
    }
}
