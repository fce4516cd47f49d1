//! The page of one table in a run: its differences, with the source's and the target's rows side by side.

use std::collections::BTreeMap;

use axum::extract::{self, Path, Query};
use maud::{Markup, PreEscaped, html};
use rowproof_formats::report::html::rows_table;
use rowproof_formats::report::html::structure_section;
use rowproof_formats::text::visible;
use rowproof_model::{Grouped, Kind, Mode, Verdict};
use rowproof_store::{State, StoredRun};

use super::frame::{Refresh, frame};
use super::parts::{self, breadcrumb, started, table_path};
use super::search::{Matches, Search};
use super::tables::TableSummary;
use super::{downloads, outcome, runs};
use crate::http::{Answer, Problem, Site};

pub(super) async fn page(
    site: extract::State<Site>,
    Path((id, number)): Path<(String, String)>,
    Query(query): Query<BTreeMap<String, String>>,
) -> Answer {
    let store = site.store()?;
    let run = store.find(Some(&id)).map_err(|_| Problem::missing("run"))?;
    let table = store.tables(&run)?.into_iter().find(|table| number.parse() == Ok(table.subject.number));
    let table = table.ok_or_else(|| Problem::missing("table"))?;
    let search = Search::parse(&query).ok_or_else(|| {
        Problem::invalid("the filter is not valid").with_help("choose one on the table's page")
    })?;
    let summary = TableSummary::of(&store, &run, &table)?;
    let found = search.find(&store, (&run, &table))?;
    let body = html! {
        (breadcrumb(&run, true))
        div.top { (heading(&run, &summary)) div.actions { (downloads::diff_file(&run, &table)) } }
        (caveats(&run, &summary))
        (summary.causes())
        (PreEscaped(structure_section([(Some(table.subject.name()), summary.mismatches.as_slice())].into_iter())))
        @if table.stored == 0 && found.rows.is_empty() { p { (why_empty(&run, &summary)) } } @else {
            (filter(&run, &summary, &search))
            @if !found.rows.is_empty() { (PreEscaped(rows_table(found.rows.iter().map(String::as_str)))) }
            (pager(&search, &found, table.stored))
        }
    };
    Ok(frame(table.subject.name(), Refresh::Never, &body))
}

fn heading(run: &StoredRun, summary: &TableSummary<'_>) -> Markup {
    let count_phrase = summary.count_phrase(run);
    html! {
        div {
            div.title { h1 { (visible(summary.table.subject.name())) } (summary.badge(run)) }
            p.faint {
                @if !count_phrase.is_empty() { (count_phrase) " · " }
                (visible(&runs::origin(run))) " · " (outcome::command(run)) " · " (started(run)) " UTC"
            }
        }
    }
}

fn caveats(run: &StoredRun, summary: &TableSummary<'_>) -> Markup {
    html! {
        @for error in &summary.errors { (parts::error(error)) }
        @if run.state == State::Running && summary.verdict.is_none() {
            p.note { "The run has not finished this table. Reload the page for what it has found since." }
        } @else if summary.verdict.is_none_or(|verdict| verdict == Verdict::Failed) {
            p.note { "The run did not finish this table, so any row of it may differ." }
        }
        @if run.header.redacted { p.note { "Keys and values are redacted: a hash or # stands for each." } }
        @if run.header.action.is_some() && summary.table.stored > 0 {
            p.note { "These are the rows as they were before anything was written." }
        }
        @if summary.count("not writable") > Some(0) {
            p.note { "Some rows cannot be written. The run's text report gives the reasons." }
        }
        (parts::notes(&summary.notes))
    }
}

fn why_empty(run: &StoredRun, summary: &TableSummary<'_>) -> String {
    match (summary.verdict, run.start.mode) {
        (_, mode @ (Mode::Count | Mode::Checksum | Mode::Structure)) => {
            format!("A run in mode {mode} lists no rows.")
        }
        (Some(Verdict::Identical), _) if run.header.action.is_none() => "No difference was found.".to_owned(),
        _ => "The run store holds no rows of this table.".to_owned(),
    }
}

fn filter(run: &StoredRun, summary: &TableSummary<'_>, search: &Search) -> Markup {
    let subject = &summary.table.subject;
    let key: Vec<_> = subject.key().iter().map(|heading| heading.name.as_str()).collect();
    html! {
        form.filter role="search" {
            label { span { "Kind" } select name="kind" {
                option value="" { "any" }
                @for &kind in Kind::ALL {
                    option value=(kind) selected[search.cursor.kind == Some(kind)] {
                        (kind) @if let Some(count) = summary.count(kind.word()) { " (" (Grouped(count)) ")" }
                    }
                }
            } }
            label { span { "Changed column" } select name="column" {
                option value="" { "any" }
                @for (at, heading) in subject.columns.iter().enumerate().skip(subject.key_len) {
                    option value=(at) selected[search.cursor.column == Some(at)] { (visible(&heading.name)) }
                }
            } }
            label {
                span { "Key" }
                input name="key" value=[&search.cursor.key_prefix] placeholder=(visible(&key.join(", "))) autocomplete="off"
                    title="The key's values, or its first ones, with commas between them and no quotes";
            }
            div.actions {
                button { "Filter" }
                @if search.is_filtered() { a href=(table_path(run, subject)) { "Clear" } }
            }
        }
    }
}

fn pager(search: &Search, found: &Matches, stored: u64) -> Markup {
    let (first, last) = (search.passed + 1, search.passed + found.rows.len() as u64);
    html! {
        nav.pager aria-label="Pages" {
            span.faint {
                @if found.rows.is_empty() { "No " @if first > 1 { "further " } "stored difference matches." }
                @else {
                    (Grouped(first)) " to " (Grouped(last)) " of "
                    // A running run may have stored more since its count was read.
                    @if search.is_filtered() { "those that match" } @else { (Grouped(stored.max(last))) }
                }
            }
            @if first > 1 { a.button href=(search.first()) { "First page" } }
            @if let Some(next) = &found.next { a.button rel="next" href=(next) { "Next page" } }
        }
    }
}
