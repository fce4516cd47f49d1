//! A watch on the pages: its run's page, and its parts of its job's.

use axum::response::Response;
use jiff::Timestamp;
use maud::{Markup, PreEscaped, html};
use rowproof_formats::report::html::audit_section;
use rowproof_formats::text::visible;
use rowproof_model::{Mode, Result, Side, counted};
use rowproof_store::{State, Store, StoredRun};

use super::frame::{Refresh, frame};
use super::listing::View;
use super::parts::{self, breadcrumb, relative};
use super::{proof, run, runs, watch_charts, watch_tables};
use crate::watch::{Watch, WatchState, timestamp};

pub(super) fn css_class(state: WatchState) -> &'static str {
    if state == WatchState::Stopped { "idle" } else { state.word() }
}

pub(super) fn page(store: &Store, run: &StoredRun, view: &View) -> Result<Response> {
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
        (section(store, &watch, "Watch", view)?)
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

/// Its Prove button, its charts and its tables.
pub(super) fn section(store: &Store, watch: &Watch, title: &str, view: &View) -> Result<Markup> {
    let (Some(run), Some(status)) = (&watch.run, &watch.status) else { return Ok(Markup::default()) };
    let end = timestamp(status.at).filter(|_| run.state != State::Running).unwrap_or_else(Timestamp::now);
    Ok(html! {
        section id={ "watch-" (run.start.id) } {
            h2 { (visible(title)) }
            @if run.state == State::Running { (proof::button(run)) }
            (watch_charts::section(store, run, end)?)
            (watch_tables::list(watch, run, watch.tables(store)?, view))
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
