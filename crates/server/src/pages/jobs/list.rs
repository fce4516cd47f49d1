//! The page that lists the jobs.

use std::collections::HashSet;

use axum::extract::{Query, State};
use maud::html;
use rowproof_model::counted;

use super::card::card;
use super::commands::Origin;
use super::{is_busy, name, view};
use crate::http::{Answer, Site};
use crate::pages::frame::{Refresh, frame};
use crate::pages::listing::View;
use crate::standing::JobStanding;

pub async fn all(site: State<Site>, Query(view): Query<View>) -> Answer {
    let (store, mut jobs) = (site.store()?, site.control.jobs());
    // A job that still runs while its file is broken has two entries, and its own tells of both.
    let sound: HashSet<_> =
        jobs.iter().filter(|job| job.held_job.is_none()).map(|job| job.name.clone()).collect();
    jobs.retain(|job| job.held_job.is_none() || !sound.contains(name(job)));
    let (total, refresh) = (jobs.len(), Refresh::live(jobs.iter().any(is_busy)));
    let mut jobs = JobStanding::of_all(&store, jobs)?;
    let troubled = jobs.iter().filter(|it| it.standing.needs_attention()).count();
    let attention = format!("{troubled} {} attention", if troubled == 1 { "needs" } else { "need" });
    view::apply(&view, &mut jobs);
    let (is_narrowed, form, origin) = (jobs.len() < total, view::form(&view), Origin::List(view));
    let body = html! {
        div.title {
            h1 { "Jobs" }
            p.faint {
                (counted(total as u64, "job"))
                @if troubled > 0 { ", of which " a href="/?show=attention" { (attention) } }
            }
        }
        @if total == 0 { p { "The folder has no job files. One that is added appears here." } } @else { (form) }
        p.faint id="matches" role="status" {
            @if is_narrowed { "Showing " (jobs.len()) " of " (total) ". " a href="/" { "Show all" } }
        }
        div id="jobs" data-steady { @for job in &jobs { (card(&store, job, &origin)?) } }
    };
    Ok(frame(&if troubled > 0 { format!("Jobs: {attention}") } else { "Jobs".to_owned() }, refresh, &body))
}
