//! The page that lists stored runs, and that list for a job's page.

use std::collections::BTreeMap;

use axum::extract::{self, Query};
use maud::{Markup, html};
use rowproof_formats::text::visible;
use rowproof_model::Result;
use rowproof_store::{State, Store, StoredRun};

use super::frame::{Refresh, frame};
use super::parts::{encoded, run_path, started, target_name};
use super::{outcome, trends};
use crate::http::{Answer, Problem, Site};

const PAGE: u32 = 25;

/// `before` or `after` names the run beside which the page begins. An empty `after` gives the oldest runs.
pub(super) async fn all(site: extract::State<Site>, query: Query<BTreeMap<String, String>>) -> Answer {
    let (store, job) = (site.store()?, query.get("job").map(String::as_str));
    let named = |name: &str| {
        let run = query.get(name).filter(|id| !id.is_empty()).map(|id| store.find(Some(id))).transpose();
        run.map_err(|_| Problem::missing("run").with_help("it may have been deleted to make room"))
    };
    let mut runs = match query.contains_key("after") {
        true => store.runs_after(job, named("after")?.as_ref(), PAGE)?,
        false => store.runs(job, named("before")?.as_ref(), PAGE)?,
    };
    let has_newer = !runs.is_empty() && !store.runs_after(job, runs.first(), 1)?.is_empty();
    if !has_newer {
        // Paging back ends on the first page, and not on a part of it.
        runs = store.runs(job, None, PAGE)?;
    }
    let has_older = !runs.is_empty() && !store.runs(job, runs.last(), 1)?.is_empty();
    let title = job.map_or("Runs".to_owned(), |job| format!("Runs of {job}"));
    let body = html! {
        h1 { (visible(&title)) }
        (table(&store, &runs)?)
        (pager(job, runs.first().filter(|_| has_newer), runs.last().filter(|_| has_older)))
        // Only on the first page, since trends are always those of now.
        @if !has_newer { (trends::section(&store, &runs, job)?) }
    };
    let is_busy = runs.iter().any(|run| run.state == State::Running && !run.is_watch());
    Ok(frame(&title, if has_newer { Refresh::Never } else { Refresh::live(is_busy) }, &body))
}

/// The first `most` of `runs`, which are all of `job` if one is given.
pub(super) fn list(store: &Store, runs: &[StoredRun], most: usize, job: Option<&str>) -> Result<Markup> {
    let shown = runs.get(..most).unwrap_or(runs);
    Ok(html! { (table(store, shown)?) (pager(job, None, shown.last().filter(|_| runs.len() > most))) })
}

/// Each of the page's two ends is given if there are runs beyond it.
fn pager(job: Option<&str>, first: Option<&StoredRun>, last: Option<&StoredRun>) -> Markup {
    let of_job = job.map(|job| format!("&job={}", encoded(job))).unwrap_or_default();
    html! {
        @if first.or(last).is_some() {
            nav.pager aria-label="Pages of runs" {
                @if let Some(first) = first {
                    a.button href={ "/runs?before=" (of_job) } { "Newest" }
                    a.button rel="prev" href={ "/runs?after=" (encoded(&first.start.id)) (of_job) } { "Newer" }
                }
                @if let Some(last) = last {
                    a.button rel="next" href={ "/runs?before=" (encoded(&last.start.id)) (of_job) } { "Older" }
                    a.button href={ "/runs?after=" (of_job) } { "Oldest" }
                }
            }
        }
    }
}

fn table(store: &Store, runs: &[StoredRun]) -> Result<Markup> {
    if runs.is_empty() {
        return Ok(html! { p.faint { "No runs yet." } });
    }
    Ok(html! {
        table.list {
            thead { tr { th { "started (UTC)" } th { "outcome" } th { "found" } th { "of" } th { "command" } } }
            tbody {
                @for run in runs {
                    tr id={ "run-" (run.start.id) } {
                        th { a href=(run_path(run)) { (started(run)) } }
                        td { (outcome::badge(run)) }
                        td { (outcome::found(store, run)?) }
                        td {
                            (visible(&origin(run)))
                            @if run.header.job.is_none() { small { (visible(&run.start.addresses.target)) } }
                        }
                        td.faint { (outcome::command(run)) }
                    }
                }
            }
        }
    })
}

pub(super) fn origin(run: &StoredRun) -> String {
    match (&run.header.job, target_name(run)) {
        (Some(job), Some(target)) => format!("{job} → {target}"),
        (Some(job), None) => job.clone(),
        (None, _) => "the command line".to_owned(),
    }
}
