//! The Prove button, and the page that waits for its proof. A proof that is complete is shown as the run that it is.

use axum::extract::{self, Path};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use rowproof_formats::text::visible;
use rowproof_model::{Error, Result, Verdict, counted};
use rowproof_store::{State, Store, StoredRun};

use super::frame::{Refresh, frame};
use super::parts::{self, age, breadcrumb, encoded, job_path, run_path};
use super::runs;
use crate::http::{Answer, Problem, Site};
use crate::proofs::Asker;

pub(super) fn button(watch: &StoredRun) -> Markup {
    html! {
        form.prove method="post" action={ (run_path(watch)) "/prove" } {
            button { "Prove" }
            span.faint { "Judges every change up to this moment, and ends in a report for an auditor. It writes nothing." }
        }
    }
}

pub(super) async fn ask(site: extract::State<Site>, Path(id): Path<String>) -> Answer {
    let store = site.store()?;
    let watch = store.find(Some(&id)).map_err(|_| Problem::missing("run"))?;
    Ok(match site.proofs.ask(store, &watch, Asker::Button) {
        Ok(proof) => Redirect::to(&format!("/runs/{}/proof", encoded(&proof))).into_response(),
        Err(error) => {
            (axum::http::StatusCode::CONFLICT, failure(&watch, &watch.start.id, &[error])).into_response()
        }
    })
}

pub(super) async fn page(site: extract::State<Site>, Path(id): Path<String>) -> Answer {
    let store = site.store()?;
    let find = || store.find(Some(&id)).map_err(|_| Problem::missing("run"));
    let mut run = find()?;
    // It also looks so if it ended between the reads of its verdict and of its lock.
    if run.state == State::Interrupted {
        run = find()?;
    }
    let watch = run.header.watch.as_deref().ok_or_else(|| Problem::missing("proof"))?;
    let stopped = |how: &str| {
        let error = Error::new(format!("{how} before the proof was complete"));
        vec![error.with_help("prove again once the watch is running")]
    };
    let errors = match run.state {
        State::Running => return Ok(waiting(&store, &run, &store.find(Some(watch))?)?),
        State::Ended if run.verdict != Verdict::Failed => {
            return Ok(Redirect::to(&run_path(&run)).into_response());
        }
        State::Ended if run.is_cancelled => stopped("the watch or this server was stopped"),
        State::Ended => store.comparison(&run)?.all_errors().cloned().collect(),
        State::Interrupted => stopped("the watch was killed"),
    };
    Ok(failure(&run, watch, &errors))
}

fn waiting(store: &Store, run: &StoredRun, watch: &StoredRun) -> Result<Response> {
    let status = store.watch_status(watch)?;
    let tables = status.as_ref().map_or(&[][..], |status| status.tables.as_slice());
    let backlog: u64 = tables.iter().map(|table| table.backlog).sum();
    let compared = tables.iter().filter(|table| table.comparing.is_some()).count() as u64;
    let activity = store.progress(run)?.map(|progress| progress.activity).filter(|it| !it.is_empty());
    let body = html! {
        (breadcrumb(run, true))
        header.running {
            p { (visible(&runs::origin(run))) " · proof · asked for " (age(run)) }
            h1 aria-live="polite" { "Waiting for the proof" }
            progress aria-label="Waiting for the proof" {}
            @if let Some(what) = status.as_ref().and_then(|it| it.waiting_for.as_ref()) { p { "The watch waits for " (visible(what)) "." } }
            @if compared > 0 { p { (counted(compared, "table")) " to compare whole." } }
            @if backlog > 0 { p { (counted(backlog, "changed key")) " to judge." } }
            @if let Some(activity) = activity { p { "Working on: " (visible(&activity)) } }
        }
        p.faint { "The report appears here when it is complete. The proof goes on if you leave, and is among the runs." }
        (way_back(run, &watch.start.id))
    };
    Ok(frame("Waiting for the proof", Refresh::Fast, &body))
}

/// `run` is the proof, or the watch if it began none.
fn failure(run: &StoredRun, watch: &str, errors: &[Error]) -> Response {
    let body = html! {
        (breadcrumb(run, true))
        header.failed {
            p { (visible(&runs::origin(run))) " · proof" }
            h1 aria-live="polite" { "Nothing was proven" }
        }
        div id="errors" { @for error in errors { (parts::error(error)) } }
        (way_back(run, watch))
    };
    frame("Nothing was proven", Refresh::Never, &body)
}

fn way_back(run: &StoredRun, watch: &str) -> Markup {
    html! {
        p {
            @match &run.header.job {
                Some(job) => { a href=(job_path(job)) { "Back to the job" } }
                None => { a href={ "/runs/" (encoded(watch)) } { "Back to the watch" } }
            }
        }
    }
}
