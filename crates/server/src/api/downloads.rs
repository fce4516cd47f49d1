//! The routes that give a file: a report, a diff file or a repair script.
//!
//! The whole file is written before its first byte is sent, so that a failure never looks like a shorter file.

use std::fs::{self, File};
use std::io::{self, Seek, Write};

use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::response::IntoResponse;
use rowproof_formats::text::{self, Sampling};
use rowproof_formats::watch::PastWatch;
use rowproof_formats::{Format, ReportOptions};
use rowproof_model::Error;
use rowproof_store::{Command, Store, StoredRun, WatchEvent};
use serde::Deserialize;
use tokio_util::io::ReaderStream;
use utoipa::IntoParams;

use super::parameters::{RunPath, TablePath};
use crate::control::Download;
use crate::http::{Answer, Problem, Site};

const CHUNK_BYTES: usize = 64 * 1024;
const MAX_NAME_BYTES: usize = 200;

fn extension_and_type(format: Format) -> (&'static str, &'static str) {
    match format {
        Format::Html => ("html", "text/html; charset=utf-8"),
        Format::Markdown => ("md", "text/markdown; charset=utf-8"),
        Format::Junit => ("xml", "application/xml"),
        Format::Csv => ("csv", "text/csv; charset=utf-8"),
        Format::Json => ("json", "application/json"),
        Format::Jsonl => ("jsonl", "application/jsonl"),
        Format::Text => ("txt", "text/plain; charset=utf-8"),
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    /// By default text. A repair, a refresh, an undo or a watch has only text and jsonl
    #[param(inline)]
    format: Option<super::schemas::Format>,
    /// How many of each table's differences html, markdown, junit and text list. By default, all if there are up to 10,
    /// and otherwise one for each cause
    #[param(minimum = 1, maximum = 1000)]
    sample: Option<usize>,
}

/// A run's report, from the store
#[utoipa::path(get, path = "/api/v1/runs/{run}/report", operation_id = "getReport",
    params(RunPath, ReportQuery), responses((status = 200, content(("text/html"), ("text/markdown"),
    ("application/xml"), ("text/csv"), ("application/json"), ("application/jsonl"), ("text/plain")))))]
pub async fn report(
    State(site): State<Site>,
    path: Path<RunPath>,
    Query(query): Query<ReportQuery>,
) -> Answer {
    let format = query.format.map_or(Format::Text, |format| format.0);
    let (store, run) = path.find(&site)?;
    check_stopped(&run)?;
    if run.header.command != Command::Compare && format.is_document() {
        let error = Error::new(format!("only a comparison can be written as {format}"));
        return Err(Problem::conflict(error.with_help("ask for text or jsonl")));
    }
    let mut file = tempfile::tempfile().map_err(unwritable)?;
    let out = file.try_clone().map_err(unwritable)?;
    let mut report = ReportOptions::new(run.header.command, format);
    report.sampling = Sampling::of(query.sample);
    (report.is_redacted, report.keeps_values) = (run.header.redacted, !run.header.redacted);
    report.watch = run.is_watch().then(|| past_watch(&store, &run)).transpose()?;
    let errors = store.replay(&run, &mut *report.writing_to_file(out)?)?;
    if format == Format::Text {
        // The text reporter does not write errors, since the command line prints them to standard error.
        let errors: String = errors.iter().map(text::error).collect();
        write!(file, "{}", anstream::adapter::strip_str(&errors)).map_err(unwritable)?;
    }
    let (extension, media_type) = extension_and_type(format);
    attachment(file, &format!("rowproof-{}.{extension}", run.start.id), media_type)
}

/// A table's diff file, for which the databases are read again
#[utoipa::path(post, path = "/api/v1/runs/{run}/tables/{table}/diff-file", operation_id = "makeDiffFile",
    params(RunPath, TablePath), responses((status = 200, content(("application/octet-stream")))))]
pub async fn diff_file(State(site): State<Site>, run: Path<RunPath>, table: Path<TablePath>) -> Answer {
    let (store, run) = run.find(&site)?;
    from_databases(&site, &run, Download::DiffFile { table: table.find(&store, &run)?.subject.number })
}

/// A tar file with a repair script and its undo script, for which the databases are read again
#[utoipa::path(post, path = "/api/v1/runs/{run}/repair-script", operation_id = "makeRepairScript",
    params(RunPath), responses((status = 200, content(("application/octet-stream")))))]
pub async fn repair_script(State(site): State<Site>, run: Path<RunPath>) -> Answer {
    let (_, run) = run.find(&site)?;
    from_databases(&site, &run, Download::RepairScript)
}

fn past_watch(store: &Store, run: &StoredRun) -> Result<PastWatch, Error> {
    let mut watch = PastWatch { status: store.watch_status(run)?, ..PastWatch::default() };
    for event in store.watch_events(run)? {
        match event {
            WatchEvent::Resolved { difference, at } => watch.resolved.push((at, difference)),
            WatchEvent::Gap { tables, reason, at } => watch.gaps.push((at, tables, reason)),
        }
    }
    Ok(watch)
}

fn check_stopped(run: &StoredRun) -> Answer<()> {
    let error = || Error::new("the run is still going").with_help("ask again when it has ended");
    if run.state == rowproof_store::State::Running { Err(Problem::conflict(error())) } else { Ok(()) }
}

/// The temporary folder is deleted on return, and the file stays readable because it is open.
fn from_databases(site: &Site, run: &StoredRun, download: Download) -> Answer {
    check_stopped(run)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("rowproof-download-").tempdir().map_err(unwritable)?;
    site.control.download(run, download, folder.path()).map_err(Problem::conflict)?;
    let entries = fs::read_dir(folder.path()).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let [entry] = &entries.map_err(unwritable)?[..] else {
        let error = Error::new("the databases gave no single file to download");
        return Err(Problem::conflict(
            error.with_help("run the job again, to see whether they still differ"),
        ));
    };
    let file = File::open(entry.path()).map_err(unwritable)?;
    attachment(file, &entry.file_name().to_string_lossy(), "application/octet-stream")
}

fn attachment(mut file: File, name: &str, media_type: &str) -> Answer {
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

fn unwritable(error: io::Error) -> Error {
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
