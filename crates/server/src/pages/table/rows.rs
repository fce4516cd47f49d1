//! The list of a table's differences, with its form and its pager. A search that finds nothing says what that proves.

use maud::{Markup, PreEscaped, html};
use rowproof_formats::count;
use rowproof_formats::report::html::rows_table;
use rowproof_formats::text::visible;
use rowproof_model::{Grouped, Kind, Mode, Sides, Subject, counted};

use super::filter::Filter;
use super::paging::Page;
use crate::pages::summary::TableSummary;

/// `is_loose` says that the page has the keys that resemble the filter's.
pub(super) fn section(summary: &TableSummary<'_>, filter: &Filter, is_loose: bool, page: &Page) -> Markup {
    let is_filtered = *filter != Filter::default();
    if summary.table.stored == 0 && page.rows.is_empty() {
        return html! { p id="rows" { (why_empty(summary)) } };
    }
    html! {
        section id="rows" {
            h2 { "Differences" }
            (form(&summary.table.subject, filter))
            @if let Some(it) = filter.explanation.and_then(|at| summary.explanations.get(at)) {
                p { "Only the rows with this cause: " b { (visible(&it.text)) } " (" (counted(it.rows, "row")) ")." }
            }
            div id="answer" { (answer(summary, filter, is_loose, page)) }
            @if !page.rows.is_empty() { (PreEscaped(rows_table(page.rows.iter().map(String::as_str)))) }
            (pager(filter, page, (!is_filtered).then_some(summary.table.stored)))
        }
    }
}

fn why_empty(summary: &TableSummary<'_>) -> String {
    let mode = summary.run.start.mode;
    match summary.table.subject.names {
        Sides { target: None, .. } => "The target has no such table, so no rows were compared.".to_owned(),
        Sides { source: None, .. } => "The source has no such table, so no rows were compared.".to_owned(),
        _ if count::kinds(mode).is_empty() => format!("A run in mode {mode} lists no rows."),
        _ if summary.is_whole && summary.table.reported == 0 && summary.run.header.action.is_none() => {
            "No difference was found in the rows.".to_owned()
        }
        _ => "The run store holds no rows of this table.".to_owned(),
    }
}

fn form(subject: &Subject, filter: &Filter) -> Markup {
    let key: Vec<_> = subject.key().iter().map(|heading| heading.name.as_str()).collect();
    html! {
        form.filter role="search" action="#rows" {
            label { span { "Kind" } select name="kind" {
                option value="" { "any" }
                @for &kind in Kind::ALL { option value=(kind) selected[filter.kind == Some(kind)] { (kind) } }
            } }
            label { span { "Changed column" } select name="column" {
                option value="" { "any" }
                @for (at, heading) in subject.columns.iter().enumerate().skip(subject.key_len) {
                    option value=(at) selected[filter.column == Some(at)] { (visible(&heading.name)) }
                }
            } }
            label {
                span { "Key" }
                input name="key" value=[&filter.key] placeholder=(visible(&key.join(", "))) autocomplete="off" autocapitalize="off";
            }
            div.actions {
                button { "Filter" }
                @if *filter != Filter::default() { a href=(Filter::default().address(None)) { "Clear" } }
            }
        }
    }
}

/// What a search has and has not shown.
fn answer(summary: &TableSummary<'_>, filter: &Filter, is_loose: bool, page: &Page) -> Markup {
    let by_key = Filter { key: filter.key.clone(), is_loose: filter.is_loose, ..Filter::default() };
    let has_none = page.rows.is_empty() && page.passed == 0 && !page.is_unfinished && !page.is_reversed;
    let (has_key, gap) = (filter.key.is_some(), gap(summary, filter));
    html! {
        @if page.is_unfinished {
            p.note {
                @if is_loose && !filter.is_loose { "No stored difference has this key as you spelled it. " }
                "The search has not been through all the differences yet, so more may match. The button below goes on with it."
            }
        }
        @if has_none && has_key && *filter != by_key {
            p {
                @if is_loose { "Nothing passes all of these filters. " } @else { "A difference has this key, but the other filters leave it out. " }
                a href=(by_key.address(None)) { "Search for the key alone" }
            }
        } @else if has_none {
            @match (&gap, has_key) {
                (Some(gap), true) => { p.note { "Whether this row differs is not known: " (gap) "." } }
                (Some(gap), false) => { p.note { "No stored difference matches, but " (gap) "." } }
                (None, true) => { p { "No difference has this key or one like it. If you gave one key and nothing else, and the run covered its row, that row was the same on both sides." } }
                (None, false) => { p { "No difference matches." } }
            }
        } @else if is_loose && !page.rows.is_empty() {
            p {
                "These keys resemble what you typed."
                @if let Some(gap) = &gap { " If yours is not among them, its row may still differ: " (gap) "." }
            }
        } @else if has_key && !is_loose {
            p.faint { a href=(Filter { is_loose: true, ..filter.clone() }.address(None)) { "Also find keys that resemble it" } }
        }
    }
}

/// Why a row that the store lacks may differ all the same.
fn gap(summary: &TableSummary<'_>, filter: &Filter) -> Option<String> {
    let (run, table) = (summary.run, summary.table);
    let reason = match () {
        () if run.header.redacted && filter.key.is_some() => {
            "the run was redacted, so only a key's hash can be found"
        }
        () if table.stored < table.reported => {
            return Some(format!(
                "only {} of {} are stored",
                Grouped(table.stored),
                counted(table.reported, "difference")
            ));
        }
        () if run.header.action.is_some() => "only the rows that were to be written are listed",
        () if run.is_watch() => "a watch lists only what it has judged so far",
        () if !summary.is_whole => "the table was not read to its end",
        () if run.start.from.is_some() => "only the keys of an earlier run were compared",
        () if run.start.mode == Mode::Keys => "only keys were compared, and no values",
        () => return None,
    };
    Some(reason.to_owned())
}

fn pager(filter: &Filter, page: &Page, total: Option<u64>) -> Markup {
    let (first, last) = (page.passed + 1, page.passed + page.rows.len() as u64);
    let words = |usual, is_ahead: bool| if page.is_unfinished && is_ahead { "Search on" } else { usual };
    html! {
        nav.pager aria-label="Pages" {
            span.faint {
                @if !page.rows.is_empty() {
                    (Grouped(first)) " to " (Grouped(last)) " of "
                    // A running run may have stored more since its count was read.
                    @match total { Some(total) => { (Grouped(total.max(last))) } None => { "those that match" } }
                } @else if first > 1 && !page.is_unfinished { "No further stored difference matches." }
            }
            @if first > 1 || (page.is_reversed && page.rows.is_empty()) { a.button href=(filter.address(None)) { "First page" } }
            @if let Some(previous) = &page.previous {
                a.button rel="prev" href=(filter.address(Some(previous.clone()))) { (words("Previous page", page.is_reversed)) }
            }
            @if let Some(next) = &page.next {
                a.button rel="next" href=(filter.address(Some(next.clone()))) { (words("Next page", !page.is_reversed)) }
            }
        }
    }
}
