//! The page of one table in a run: why its rows differ, and those rows, with the source's and the target's side by side.

mod filter;
mod overview;
mod paging;
pub(super) mod row;
mod rows;

use std::collections::BTreeMap;

use axum::extract::{self, Path, Query};
use maud::{Markup, PreEscaped, html};
use rowproof_formats::count::Count;
use rowproof_formats::report::html::structure_section;
use rowproof_formats::text::visible;
use rowproof_model::{Kind, Verdict};
use rowproof_store::{State, Store, StoredRun, StoredTable};

use self::filter::Filter;
pub(super) use self::overview::causes;
use self::paging::Page;
use super::frame::{Refresh, frame};
use super::parts::{self, breadcrumb, run_path, started};
use super::summary::TableSummary;
use super::{downloads, outcome, runs};
use crate::http::{Answer, Problem, Site};

pub(super) async fn page(
    site: extract::State<Site>,
    Path((id, number)): Path<(String, String)>,
    Query(mut query): Query<BTreeMap<String, String>>,
) -> Answer {
    let (store, run, table) = find(&site, &id, &number)?;
    let summary = TableSummary::of(&store, &run, &table)?;
    query.retain(|_, value| !value.is_empty());
    let filter = Filter::parse(&query, &summary).ok_or_else(invalid)?;
    let (selection, is_loose) = filter.select(&store, &summary, site.claims)?;
    let page = Page::read(&store, &summary, &selection, &query, filter.most(&summary))?;
    let body = html! {
        (breadcrumb(&run, true))
        div.top { (heading(&summary)) div.actions { (downloads::diff_file(&run, &table)) } }
        (caveats(&summary))
        (overview::section(&store, &summary, &filter)?)
        (PreEscaped(structure_section([(Some(table.subject.name()), summary.mismatches.as_slice())].into_iter())))
        (rows::section(&summary, &filter, is_loose, &page))
    };
    Ok(frame(table.subject.name(), Refresh::Never, &body))
}

fn find(site: &Site, id: &str, number: &str) -> Answer<(Store, StoredRun, StoredTable)> {
    let store = site.store()?;
    let run = store.find(Some(id)).map_err(|_| Problem::missing("run"))?;
    let table = store.tables(&run)?.into_iter().find(|table| number.parse() == Ok(table.subject.number));
    Ok((store, run, table.ok_or_else(|| Problem::missing("table"))?))
}

fn invalid() -> Problem {
    Problem::invalid("the filter is not valid").with_help("choose one on the table's page")
}

fn heading(summary: &TableSummary<'_>) -> Markup {
    let run = summary.run;
    let is_shown = |(title, count): &&(&str, Count)| match *title {
        // A watch counted the rows when it last read them all, which may be long ago.
        "source rows" | "target rows" => matches!(count, Count::Exact(_)) && !run.is_watch(),
        // The kinds and the structure have places of their own.
        _ => Kind::from_word(title).is_none() && *title != "structure" && count.least() > 0,
    };
    html! {
        div {
            div.title { h1 { (visible(summary.table.subject.name())) } (summary.badge()) }
            p.faint {
                @for (title, count) in summary.counts.iter().filter(is_shown) { (title) ": " (count) " · " }
                (visible(&runs::origin(run))) " · " (outcome::command(run)) " · " (started(run)) " UTC"
            }
        }
    }
}

fn caveats(summary: &TableSummary<'_>) -> Markup {
    let run = summary.run;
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
        @if summary.count("not writable").least() > 0 {
            p.note {
                "Some rows cannot be written. "
                a href={ "/api/v1" (run_path(run)) "/report?format=text" } { "The run's text report" } " gives the reasons."
            }
        }
        (parts::notes(&summary.notes))
    }
}
