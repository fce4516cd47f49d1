//! A job's own page.

use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect};
use maud::html;
use rowproof_formats::text::visible;

use super::card::card;
use super::commands::Origin;
use super::{is_busy, lines};
use crate::http::{Answer, Problem, Site};
use crate::pages::frame::{Refresh, frame};
use crate::pages::listing::View;
use crate::pages::parts::encoded;
use crate::pages::{runs, trends, watch};
use crate::standing::JobStanding;

/// How many runs of each target the trends are read from.
const RUNS_IN_TRENDS: usize = 12;
const RUNS_LISTED: usize = 10;

pub async fn one(site: State<Site>, Path(asked): Path<String>, Query(view): Query<View>) -> Answer {
    let store = site.store()?;
    let broken = || site.control.jobs().into_iter().find(|job| super::name(job) == asked);
    let Some(job) = site.job(&asked).or_else(broken) else {
        // Its runs may be from the command line, or have outlived its file.
        let has_runs = !store.runs(Some(&asked), None, 1)?.is_empty();
        let to_runs = Redirect::to(&format!("/runs?job={}", encoded(&asked)));
        return if has_runs { Ok(to_runs.into_response()) } else { Err(Problem::missing("job")) };
    };
    let own = JobStanding::of(&store, job)?;
    let (JobStanding { job, targets, .. }, name) = (&own, super::name(&own.job));
    let most = u32::try_from(targets.len().max(1) * RUNS_IN_TRENDS).unwrap_or(u32::MAX);
    let runs = store.runs(Some(name), None, most)?;
    let log = site.control.log(Some(job)).unwrap_or_else(|error| error.to_string());
    let body = html! {
        nav.breadcrumb aria-label="Breadcrumb" { a href="/" { "Jobs" } " / " (visible(name)) }
        (card(&store, &own, &Origin::Page)?)
        @for target in targets {
            @if let Some(own) = &target.watch {
                @let title = if targets.len() > 1 { format!("Watch of {}", target.name) } else { "Watch".to_owned() };
                (watch::section(&store, own, &title, &view)?)
            }
        }
        (trends::section(&store, &runs, Some(name))?)
        section id="runs" { h2 { "Runs" } (runs::list(&store, &runs, RUNS_LISTED, Some(name))?) }
        section id="log" {
            h2 { "Log" }
            @if log.is_empty() { p.faint { "Nothing is logged yet." } } @else {
                div.log tabindex="0" role="region" aria-label="The end of the log" { pre { (lines(&log)) } }
            }
        }
    };
    Ok(frame(&format!("{name}: {}", own.standing.words()), Refresh::live(is_busy(job)), &body))
}
