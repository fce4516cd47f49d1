//! A watch on the pages: its run's page, and its parts of its job's.

use std::cmp::Reverse;

use axum::response::Response;
use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use rowproof_formats::report::html::audit_section;
use rowproof_formats::text::{verdict_words, visible};
use rowproof_model::{Grouped, Mode, Result, Side, Subject, TableStatus, Verdict, counted};
use rowproof_store::{State, Store, StoredRun};

use super::frame::{Refresh, frame};
use super::parts::{self, badge, breadcrumb, relative, table_path};
use super::{proof, run, runs, watch_charts};
use crate::watch::{Watch, WatchState, timestamp};

pub(super) fn css_class(state: WatchState) -> &'static str {
    if state == WatchState::Stopped { "idle" } else { state.word() }
}

pub(super) fn page(store: &Store, run: &StoredRun) -> Result<Response> {
    let watch = Watch::of_run(store, run.clone())?;
    let (headline, is_live) = (headline(&watch), run.state == State::Running);
    let body = html! {
        (breadcrumb(run, false))
        header class=(css_class(watch.state)) {
            p { (visible(&runs::origin(run))) " · watch" }
            h1 aria-live="polite" { (headline) }
            p { (last_proof(&watch)) }
            @if let Some(what) = waiting_for(&watch) { p { "Waiting for " (visible(what)) } }
        }
        div id="errors" { @for error in &store.remarks(run)?.errors { (parts::error(error)) } }
        (run::facts(run, store.time_taken(run)?))
        (section(store, &watch, "Watch")?)
        (PreEscaped(audit_section(&store.audit(run)?)))
    };
    let refresh = if is_live { Refresh::Fast } else { Refresh::Never };
    Ok(frame(&format!("{headline} · {}", runs::origin(run)), refresh, &body))
}

fn headline(watch: &Watch) -> String {
    let open = counted(watch.open(), "open difference");
    let words = match watch.state {
        WatchState::Different if watch.open() > 0 => return open,
        WatchState::Different => "A table is on one side only",
        WatchState::Identical if watch.mode() == Mode::Keys => {
            "The keys are the same, but only keys are compared"
        }
        WatchState::Identical => "No differences",
        WatchState::Unproven => "Not proven yet",
        WatchState::Stale => "The proof has stopped advancing",
        WatchState::Failed if watch.is_up => "A table cannot be compared",
        WatchState::Failed => "The watch has failed",
        WatchState::Stopped => "The watch was stopped",
    };
    if watch.open() > 0 { format!("{words}, with {open}") } else { words.to_owned() }
}

fn last_proof(watch: &Watch) -> Markup {
    html! {
        @match watch.proven_as_of() {
            Some(at) => {
                @if watch.is_up { "Proven" } @else { "Last proven" }
                " as of " (at.strftime("%F %T")) " UTC, " (relative(at))
            }
            None => { "Not every table has been proven" }
        }
    }
}

fn waiting_for(watch: &Watch) -> Option<&str> {
    watch.status.as_ref().filter(|_| watch.is_up)?.waiting_for.as_deref()
}

/// Its Prove button, its charts, and its tables with the worst first.
pub(super) fn section(store: &Store, watch: &Watch, title: &str) -> Result<Markup> {
    let (Some(run), Some(status)) = (&watch.run, &watch.status) else { return Ok(Markup::default()) };
    let mut tables = watch.tables(store)?;
    tables.sort_by_key(|(_, table)| Reverse(table.verdict()));
    let mut reasons =
        tables.iter().filter(|(_, table)| table.only_on.is_none()).map(|(_, it)| it.sweep_reason.as_ref());
    let shared_reason = reasons.next().flatten().filter(|&first| reasons.all(|other| other == Some(first)));
    let end = timestamp(status.at).filter(|_| run.state != State::Running).unwrap_or_else(Timestamp::now);
    Ok(html! {
        section id={ "watch-" (run.start.id) } {
            h2 { (visible(title)) }
            @if run.state == State::Running { (proof::button(run)) }
            (watch_charts::section(store, run, end)?)
            h3 { "Tables" }
            table.summary.watched {
                thead { tr {
                    th { "table" } th { "state" } th { "proven as of (UTC)" } th { "rests on" }
                    @for (title, _) in counts(&TableStatus::default()) { th.n { (title) } }
                } }
                tbody data-steady { @for (subject, table) in &tables { (row(watch, run, subject, table, shared_reason.is_none())) } }
            }
            @if let Some(reason) = shared_reason { p.faint { "Every table rests on the sweep, because " (visible(reason)) } }
            @for (_, table) in &tables { @for error in &table.errors { (parts::error(error)) } }
            @for side in Side::BOTH {
                @let log = &status.logs[side];
                p.faint {
                    "The " (side) "'s log "
                    @match (&log.position, &log.problem) {
                        (Some(position), _) => { "was read to " (visible(position)) }
                        (None, Some(problem)) => { "is not followed: " (visible(problem)) }
                        (None, None) => { "is not followed" }
                    }
                }
            }
        }
    })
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
                    @if count > 0 || (proven.is_some() && (title != "changed" || watch.mode() == Mode::Rows)) { (Grouped(count)) } @else { "–" }
                }
            }
        }
    }
}
