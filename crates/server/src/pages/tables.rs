//! A run's tables on its page: their list, and the causes and notes of those that are listed.

use std::cmp::Reverse;

use maud::{Markup, html};
use rowproof_formats::count::{self, Count};
use rowproof_formats::text::visible;
use rowproof_model::{Grouped, Verdict};
use rowproof_store::State;

use super::listing::{Choice, FEWEST_TO_FILTER, View, tables_shown};
use super::parts::{self, table_path};
use super::summary::TableSummary;
use super::table;

/// The columns that are left out unless some table has something in them.
const OPTIONAL_COLUMNS: [&str; 6] =
    ["in flight", "unsettled", "structure", "reloaded", "not writable", "skipped"];

type Test = fn(&TableSummary<'_>) -> bool;
type Order = fn(&mut [TableSummary<'_>]);

const SHOWN: [Choice<Test>; 5] = [
    ("", "All tables", |_| true),
    ("attention", "Need attention", is_trouble),
    ("different", "Different", |it| it.verdict == Some(Verdict::Different)),
    ("unfinished", "Failed or unfinished", |it| it.verdict.is_none_or(|verdict| verdict == Verdict::Failed)),
    ("clean", "Nothing found", |it| it.verdict == Some(Verdict::Identical)),
];

/// The tables are in the plan's order before any of these.
const ORDERS: [Choice<Order>; 4] = [
    ("", "Trouble first", |all| all.sort_by_key(urgency)),
    ("name", "Name", |all| all.sort_by_cached_key(|it| it.name().to_lowercase())),
    ("differences", "Most differences", |all| all.sort_by_key(|it| (Reverse(differences(it)), urgency(it)))),
    ("rows", "Most rows", |all| all.sort_by_key(|it| Reverse(it.count("source rows").least()))),
];

fn is_trouble(summary: &TableSummary<'_>) -> bool {
    let is_suspect = summary.run.state != State::Running || summary.table.reported > 0;
    summary.verdict.map_or(is_suspect, |verdict| verdict != Verdict::Identical)
}

fn urgency(summary: &TableSummary<'_>) -> u8 {
    let verdict = summary.verdict.unwrap_or(Verdict::Failed);
    count::urgency(&summary.table.subject, verdict, !summary.errors.is_empty())
}

fn differences(summary: &TableSummary<'_>) -> u64 {
    summary.table.reported + summary.mismatches.len() as u64
}

/// It leaves in `summaries` those that it lists, in its order.
pub(super) fn section(summaries: &mut Vec<TableSummary<'_>>, view: &View) -> Markup {
    let Some(first) = summaries.first() else { return Markup::default() };
    let is_comparison = first.run.header.action.is_none();
    let is_used = |title: &&str| {
        let is_telling = |count: Count| {
            if OPTIONAL_COLUMNS.contains(title) { count.least() > 0 } else { count != Count::Blank }
        };
        summaries.iter().any(|summary| is_telling(summary.count(title)))
    };
    let titles: Vec<&str> = first.counts.iter().map(|(title, _)| *title).filter(is_used).collect();
    let errors = html! { @for error in summaries.iter().flat_map(|summary| &summary.errors) { (parts::error(error)) } };
    let total = summaries.len();
    summaries.retain(|it| view.shown(&SHOWN)(it) && view.finds(&format!("{} {}", it.name(), it.outcome().1)));
    view.order(&ORDERS)(summaries);
    html! {
        section id="tables" {
            h2 { "Tables" }
            (errors)
            @if total >= FEWEST_TO_FILTER || summaries.len() < total {
                (view.form("table-filter", "#tables", "name or verdict", &SHOWN, &ORDERS))
                p.faint id="matches" role="status" { (tables_shown(summaries.len(), total, "#tables")) }
            }
            table.summary.counts {
                thead { tr { th { "table" } th { "verdict" } @for title in &titles { th.n { (title) } } } }
                tbody data-steady { @for summary in summaries.iter() { (row(summary, &titles)) } }
            }
            @if is_comparison { p.faint { "A missing row is only in the source, and an extra row only in the target." } }
        }
    }
}

fn row(summary: &TableSummary<'_>, titles: &[&str]) -> Markup {
    let (subject, reported) = (&summary.table.subject, summary.table.reported);
    let path = table_path(summary.run, subject);
    html! {
        tr id={ "table-" (subject.number) } {
            th { a href=(path) { (visible(subject.name())) } }
            td {
                (summary.badge())
                @if summary.verdict.is_none() && reported > 0 { " " small { "at least " (Grouped(reported)) " found" } }
            }
            @for title in titles {
                @let count = summary.count(title);
                td.n.faint[count.least() == 0].blank[count.is_idle(title)] data-title=(title) {
                    @match *title {
                        _ if count.least() == 0 => { (count) }
                        "missing" | "extra" | "changed" => { a href={ (path) "?kind=" (title) "#rows" } { (count) } }
                        "structure" => { a href={ (path) "#structure" } { (count) } }
                        _ => { (count) }
                    }
                }
            }
        }
    }
}

pub(super) fn causes(summaries: &[TableSummary<'_>]) -> Markup {
    let explained: Vec<_> = summaries.iter().filter(|summary| !summary.explanations.is_empty()).collect();
    html! {
        @if !explained.is_empty() {
            section id="causes" {
                h2 { "Causes" }
                @for summary in explained {
                    h3 { a href=(table_path(summary.run, &summary.table.subject)) { (visible(summary.name())) } }
                    (table::causes(summary, None))
                }
            }
        }
    }
}

pub(super) fn notes(summaries: &[TableSummary<'_>]) -> Markup {
    html! {
        dl.scope {
            @for summary in summaries.iter().filter(|summary| !summary.notes.is_empty()) {
                div { dt { (visible(summary.table.subject.name())) } dd { (parts::notes(&summary.notes)) } }
            }
        }
    }
}
