//! The page of one run: its verdict or progress, its tables, its notes and its downloads.

use std::time::Duration;

use axum::extract::{self, Path, Query};
use maud::{Markup, PreEscaped, html};
use rowproof_formats::report::html::{audit_section, structure_section};
use rowproof_formats::text::{duration, not_compared_line, proof_lines, sentence, visible};
use rowproof_model::{Action, Grouped, Result, RunResult, TableResult, Verdict, counted};
use rowproof_store::{Progress, Remarks, State, Store, StoredRun};

use super::frame::{Refresh, frame};
use super::listing::View;
use super::parts::{self, age, breadcrumb, encoded, job_path, started};
use super::summary::TableSummary;
use super::{downloads, outcome, runs, tables, watch};
use crate::http::{Answer, Problem, Site};

pub(super) async fn page(
    site: extract::State<Site>,
    Path(id): Path<String>,
    Query(view): Query<View>,
) -> Answer {
    let store = site.store()?;
    let run = store.find(Some(&id)).map_err(|_| Problem::missing("run"))?;
    if run.is_watch() {
        return Ok(watch::page(&store, &run, &view)?);
    }
    let (is_live, Remarks { notes, not_compared, mismatches, proof, errors }) =
        (run.state == State::Running, store.remarks(&run)?);
    let tables = store.tables(&run)?;
    let mut summaries =
        tables.iter().map(|table| TableSummary::of(&store, &run, table)).collect::<Result<Vec<_>>>()?;
    let result =
        RunResult { verdict: run.verdict, mismatches: mismatches.clone(), proof, ..RunResult::default() };
    let headline = headline(&run, &summaries, &result);
    let has_notes = !notes.is_empty() || summaries.iter().any(|summary| !summary.notes.is_empty());
    let structural =
        mismatches.len() + summaries.iter().map(|summary| summary.mismatches.len()).sum::<usize>();
    let list = tables::section(&mut summaries, &view);
    let by_table = summaries.iter().map(|it| (Some(it.table.subject.name()), it.mismatches.as_slice()));
    let structure = structure_section(by_table.chain([(None, mismatches.as_slice())]));
    let causes = tables::causes(&summaries);
    let sections = [
        ("structure", "Structure", !structure.is_empty()),
        ("causes", "Causes", !causes.0.is_empty()),
        ("notes", "Notes", has_notes),
        ("downloads", "Downloads", !is_live),
    ];
    let body = html! {
        (breadcrumb(&run, false))
        header class=(outcome::css_class(&run)) {
            p { (visible(&runs::origin(&run))) " · " (outcome::command(&run)) }
            h1 aria-live="polite" { (headline) }
            @for line in proof_lines(&result) { p { (line) } }
            @if let Some(line) = not_compared_line(&not_compared) { p { (line) } }
            @if structural > 0 { p { a href="#structure" { "Structure: " (counted(structural as u64, "difference")) " in all" } } }
            @if is_live { (progress(&store, &run)?) }
            @if run.verdict == Verdict::Identical && has_notes { p { "Read this with the notes below on what was checked." } }
            @if run.header.action.is_some_and(|action| action != Action::Apply) { p { "Nothing is written to the target." } }
        }
        @if !is_live { div id="errors" { @for error in &errors { (parts::error(error)) } } }
        @if let Some(job) = run.header.job.as_ref().filter(|_| !is_live && run.verdict == Verdict::Failed) {
            p { a href=(job_path(job)) { "The job's page" } " has its log, and can run it again." }
        }
        (facts(&run, store.time_taken(&run)?))
        nav.contents aria-label="On this page" {
            @for (id, title, is_there) in sections { @if is_there { a href={ "#" (id) } { (title) } } }
        }
        (list)
        (PreEscaped(structure))
        (causes)
        @if has_notes {
            section id="notes" { h2 { "Notes" } (parts::notes(&notes)) (tables::notes(&summaries)) }
        }
        (PreEscaped(audit_section(&store.audit(&run)?)))
        @if !is_live { (downloads::section(&run, &tables)) }
    };
    // An interrupted run may be resumed.
    let refresh = if run.state == State::Ended { Refresh::Never } else { Refresh::live(is_live) };
    Ok(frame(&format!("{headline} · {}", runs::origin(&run)), refresh, &body))
}

/// `ending` lacks the tables.
fn headline(run: &StoredRun, summaries: &[TableSummary<'_>], ending: &RunResult) -> String {
    let is_over = |summary: &&TableSummary<'_>| summary.verdict.is_some();
    let (over, all) =
        (Grouped(summaries.iter().filter(is_over).count() as u64), Grouped(summaries.len() as u64));
    match (run.state, run.header.action) {
        (State::Running, None) if !summaries.is_empty() => format!("Running: {over} of {all} tables done"),
        (State::Running, _) => "Running".to_owned(),
        (State::Interrupted, _) => "The run was interrupted, and has no verdict".to_owned(),
        (State::Ended, _) if run.is_cancelled => "The run was cancelled, and has no verdict".to_owned(),
        (State::Ended, Some(_)) if run.verdict == Verdict::Failed => {
            format!("The {} failed", run.header.command)
        }
        (State::Ended, Some(_)) => {
            format!("The {} ended: {}", run.header.command, outcome::words(run, run.verdict))
        }
        (State::Ended, None) => {
            let result = |summary: &TableSummary<'_>| {
                TableResult::new(summary.table.subject.clone(), summary.verdict.unwrap_or(Verdict::Failed))
            };
            let result = RunResult { tables: summaries.iter().map(result).collect(), ..ending.clone() };
            sentence(&result, run.start.mode, run.start.from.as_deref())
        }
    }
}

fn progress(store: &Store, run: &StoredRun) -> Result<Markup> {
    let Progress { rows, expected_rows, activity } = store.progress(run)?.unwrap_or_default();
    // The expected number is an estimate, and a full bar would say that the run is over.
    let is_measured = rows < expected_rows;
    Ok(html! {
        progress aria-label="Rows read" value=[is_measured.then_some(rows)] max=(expected_rows.max(1)) {}
        p {
            (Grouped(rows)) @if is_measured { " of about " (Grouped(expected_rows)) } " rows read"
            @if !activity.is_empty() { " · " (visible(&activity)) }
        }
    })
}

pub(super) fn facts(run: &StoredRun, taken: Option<Duration>) -> Markup {
    html! {
        dl.facts id="facts" {
            div { dt { "Source" } dd { (visible(&run.start.addresses.source)) } }
            div { dt { "Target" } dd { (visible(&run.start.addresses.target)) } }
            div { dt { "Started" } dd { (started(run)) " UTC" @if run.state != State::Ended { ", " (age(run)) } } }
            @if let Some(taken) = taken { div { dt { "Took" } dd { (duration(taken)) } } }
            div { dt { "Mode" } dd { (run.start.mode) @if run.header.redacted { ", redacted" } } }
            @if let Some(from) = run.header.from.as_ref().or(run.start.from.as_ref()) {
                div { dt { "From run" } dd { a href={ "/runs/" (encoded(from)) } { (from) } } }
            }
        }
    }
}
