//! The routes that give a file: a report, a diff file or a repair script.

use std::io::Write;

use axum::extract::{Path, Query, State};
use rowproof_formats::text::{self, Sampling};
use rowproof_formats::watch::PastWatch;
use rowproof_formats::{Format, ReportOptions};
use rowproof_model::Error;
use rowproof_store::{Command, Store, StoredRun, WatchEvent};
use serde::Deserialize;
use utoipa::IntoParams;

use super::parameters::{RunPath, TablePath};
use crate::control::Download;
use crate::http::attachment::{Fetched, attachment, check_stopped, unwritable};
use crate::http::{Answer, Problem, Site};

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
    let table = table.find(&store, &run)?.subject.number;
    Fetched::from_databases(&site, &run, Download::DiffFile { table })?.send()
}

/// A tar file with a repair script and its undo script, for which the databases are read again
///
/// Its name starts with `partial-` if the script leaves differences out.
#[utoipa::path(post, path = "/api/v1/runs/{run}/repair-script", operation_id = "makeRepairScript",
    params(RunPath), responses((status = 200, content(("application/octet-stream")))))]
pub async fn repair_script(State(site): State<Site>, run: Path<RunPath>) -> Answer {
    let (_, run) = run.find(&site)?;
    Fetched::from_databases(&site, &run, Download::RepairScript)?.send()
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
