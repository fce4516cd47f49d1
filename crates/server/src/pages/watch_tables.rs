//! A watch's tables, each with the time as of which it is proven.

use std::cmp::Reverse;
use std::sync::Arc;

use maud::{Markup, html};
use rowproof_formats::text::{verdict_words, visible};
use rowproof_model::{Grouped, Kind, Mode, Side, Subject, TableStatus, Verdict};
use rowproof_store::StoredRun;

use super::listing::{Choice, FEWEST_TO_FILTER, View, tables_shown};
use super::parts::{self, badge, relative, table_path};
use crate::watch::{Watch, WatchState, timestamp};

type Table<'a> = (Arc<Subject>, &'a TableStatus);
type Test = fn(&TableStatus) -> bool;
type Order = fn(&mut [Table<'_>]);

const SHOWN: [Choice<Test>; 4] = [
    ("", "All tables", |_| true),
    ("attention", "Need attention", |it| it.verdict() != Verdict::Identical),
    ("different", "Different", |it| it.verdict() == Verdict::Different),
    ("backlog", "With a backlog", |it| it.backlog > 0),
];

const ORDERS: [Choice<Order>; 4] = [
    ("", "Trouble first", |all| all.sort_by_key(|(_, it)| Reverse(it.verdict()))),
    ("name", "Name", |all| all.sort_by_cached_key(|(subject, _)| subject.name().to_lowercase())),
    ("differences", "Most differences", |all| all.sort_by_key(|(_, it)| Reverse(it.open.total()))),
    ("proof", "Oldest proof first", |all| {
        all.sort_by_key(|(_, it)| it.proven.as_ref().and_then(|proven| timestamp(proven.at)))
    }),
];

pub(super) fn list(watch: &Watch, run: &StoredRun, mut tables: Vec<Table<'_>>, view: &View) -> Markup {
    let mut reasons =
        tables.iter().filter(|(_, table)| table.only_on.is_none()).map(|&(_, it)| it.sweep_reason.as_ref());
    let shared_reason = reasons.next().flatten().filter(|&first| reasons.all(|other| other == Some(first)));
    let errors =
        html! { @for error in tables.iter().flat_map(|(_, table)| &table.errors) { (parts::error(error)) } };
    let (total, id) = (tables.len(), format!("tables-{}", run.start.id));
    let anchor = format!("#{id}");
    tables.retain(|(subject, table)| view.shown(&SHOWN)(table) && view.finds(subject.name()));
    view.order(&ORDERS)(&mut tables);
    html! {
        h3 id=(id) { "Tables" }
        @if total >= FEWEST_TO_FILTER || tables.len() < total {
            (view.form(&format!("filter-{id}"), &anchor, "name", &SHOWN, &ORDERS))
            p.faint role="status" { (tables_shown(tables.len(), total, &anchor)) }
        }
        table.summary.watched {
            thead { tr {
                th { "table" } th { "state" } th { "proven as of (UTC)" } th { "rests on" }
                @for (title, _) in counts(&TableStatus::default()) { th.n { (title) } }
            } }
            tbody data-steady { @for (subject, table) in &tables { (row(watch, run, subject, table, shared_reason.is_none())) } }
        }
        @if let Some(reason) = shared_reason { p.faint { "Every table rests on the sweep, because " (visible(reason)) } }
        (errors)
    }
}

fn counts(table: &TableStatus) -> [(&'static str, u64); 6] {
    let TableStatus { open, unsettled, backlog, resolved, .. } = *table;
    [
        ("missing", open.missing),
        ("extra", open.extra),
        ("changed", open.changed),
        ("unsettled", unsettled),
        ("backlog", backlog),
        ("resolved", resolved),
    ]
}

fn row(watch: &Watch, run: &StoredRun, subject: &Subject, table: &TableStatus, shows_reason: bool) -> Markup {
    let is_current =
        watch.is_up && !matches!(watch.state, WatchState::Stale | WatchState::Failed | WatchState::Stopped);
    let state = match table.verdict() {
        _ if let Some(side) = table.only_on => badge("different", &format!("only in the {side}")),
        Verdict::Identical if is_current => {
            badge("identical", verdict_words(Verdict::Identical, watch.mode()))
        }
        Verdict::Identical => badge("idle", "nothing open"),
        Verdict::Inconclusive => badge("unproven", "unproven"),
        verdict => badge(verdict.word(), verdict.word()),
    };
    let proven = table.proven.as_ref();
    let positions = proven.iter().flat_map(|proven| {
        Side::BOTH
            .into_iter()
            .filter_map(|side| Some(format!("{side}: {}", proven.positions[side].as_ref()?)))
    });
    html! {
        tr id={ "table-" (run.start.id) "-" (subject.number) } {
            th { a href=(table_path(run, subject)) { (visible(subject.name())) } }
            td { (state) }
            td.proven data-title="proven as of (UTC)" {
                @match proven.and_then(|proven| timestamp(proven.at)) {
                    Some(at) => { span { (at.strftime("%F %T")) } small { (relative(at)) } }
                    None => { span.faint { "–" } }
                }
                @for position in positions { small { (visible(&position)) } }
            }
            td.basis data-title="rests on" {
                @if table.only_on.is_none() { (table.basis) }
                @if let Some(reason) = &table.sweep_reason { @if shows_reason { small { (visible(reason)) } } }
                @else if let Some(reason) = &table.comparing { small { "compared in full, because " (visible(reason)) } }
            }
            @for (title, count) in counts(table) {
                // A zero would claim that nothing differs.
                td.n.faint[count == 0] data-title=(title) {
                    @if count > 0 && Kind::from_word(title).is_some() { a href={ (table_path(run, subject)) "?kind=" (title) "#rows" } { (Grouped(count)) } }
                    @else if count > 0 || (proven.is_some() && (title != "changed" || watch.mode() == Mode::Rows)) { (Grouped(count)) }
                    @else { "–" }
                }
            }
        }
    }
}
