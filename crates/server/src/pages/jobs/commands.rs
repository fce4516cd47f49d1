//! A job's buttons, what they do, and the question that comes before a write.

use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use rowproof_formats::text::visible;
use serde::Deserialize;

use super::{is_busy, name};
use crate::control::{JobCommand, JobState, JobStatus};
use crate::http::{Answer, Problem, Site};
use crate::pages::frame::{Refresh, frame};
use crate::pages::listing::View;
use crate::pages::parts::{encoded, job_path};

/// The page that a button is on, and leads back to.
pub enum Origin {
    List(View),
    Page,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Request {
    back: String,
    /// The version of the job that the user has confirmed.
    version: Option<String>,
    /// An earlier confirmation was for another version.
    edited: bool,
}

impl Origin {
    fn of(request: &Request, view: View) -> Origin {
        if request.back == "job" { Origin::Page } else { Origin::List(view) }
    }

    fn query(&self) -> String {
        match self {
            Origin::List(view) => view.query(),
            Origin::Page => "back=job".to_owned(),
        }
    }

    /// Without a script, the fragment brings the job back into view, and the keyboard back to it.
    fn address(&self, job: &str) -> String {
        match self {
            Origin::List(view) => format!("/?{}#job-{}", view.query(), encoded(job)),
            Origin::Page => format!("{}#job-{}", job_path(job), encoded(job)),
        }
    }
}

fn can_run(job: &JobStatus) -> bool {
    !is_busy(job) && !job.suspended && job.mistake.is_none()
}

fn can_cancel(job: &JobStatus) -> bool {
    !job.watch && (is_busy(job) || job.state == JobState::Retrying)
}

/// Each button keeps its place whether or not it applies, so that a second click never meets another command. One that
/// does not apply is not `disabled`, which would take the focus from it.
pub fn buttons(job: &JobStatus, origin: &Origin) -> Markup {
    let form = |command: JobCommand, label: &str, applies: bool| {
        html! {
            form class=(command) method="post" action={ (job_path(name(job))) "/" (command) "?" (origin.query()) } data-in-place {
                button aria-label={ (label) ": " (visible(name(job))) }
                    aria-disabled=[(!applies).then_some("true")] tabindex=[(!applies).then_some(-1)] { (label) }
            }
        }
    };
    let is_listed = job.state != JobState::Broken;
    html! {
        div.commands {
            (form(JobCommand::Cancel, "Cancel", can_cancel(job)))
            (form(JobCommand::Run, if job.writes { "Run now…" } else { "Run now" }, can_run(job)))
            @if job.suspended { (form(JobCommand::Unsuspend, "Unsuspend", is_listed)) }
            @else { (form(JobCommand::Suspend, "Suspend", is_listed)) }
        }
    }
}

pub async fn command(
    site: State<Site>,
    Path((name, word)): Path<(String, String)>,
    Query(request): Query<Request>,
    Query(view): Query<View>,
) -> Answer<Redirect> {
    let command = JobCommand::from_word(&word).ok_or_else(|| Problem::missing("command"))?;
    let origin = Origin::of(&request, view);
    site.control.reload();
    let mut version = None;
    match (command, site.job(&name)) {
        // A second click, or another person's, finds that what it asks for is so already.
        (JobCommand::Run, Some(job)) if is_busy(&job) && job.mistake.is_none() => {
            return Ok(Redirect::to(&origin.address(&name)));
        }
        (JobCommand::Cancel, Some(job)) if !is_busy(&job) && !can_cancel(&job) => {
            return Ok(Redirect::to(&origin.address(&name)));
        }
        (JobCommand::Run, Some(job))
            if can_run(&job) && job.writes && request.version.as_ref() != Some(&job.version) =>
        {
            let (path, edited) = (job_path(&name), request.version.is_some());
            return Ok(Redirect::to(&format!("{path}/confirm?edited={edited}&{}", origin.query())));
        }
        // The scheduler refuses if the file has changed since it was confirmed, or was seen not to write.
        (JobCommand::Run, job) => {
            let harmless = job.filter(|job| !job.writes).map(|job| job.version);
            version = Some(harmless.or(request.version).unwrap_or_default());
        }
        _ => {}
    }
    site.control.command(&name, command, version.as_deref()).map_err(Problem::conflict)?;
    Ok(Redirect::to(&origin.address(&name)))
}

/// It never refreshes itself, so its button holds the version that it shows.
pub async fn confirm(
    site: State<Site>,
    Path(name): Path<String>,
    Query(request): Query<Request>,
    Query(view): Query<View>,
) -> Answer {
    let origin = Origin::of(&request, view);
    let Some(job) = site.job(&name).filter(|job| job.writes && job.mistake.is_none()) else {
        return Ok(Redirect::to(&origin.address(&name)).into_response());
    };
    let title = format!("Run {name}?");
    let body = html! {
        section id="question" {
            h1 { (visible(&title)) }
            @if request.edited {
                p.note { "Nothing has run: the job was edited, or the server restarted, after you were asked." }
            }
            p { "This job is a " (job.action) ". As its file stands now, it writes to:" }
            ul {
                @for (target, check) in &job.checks {
                    li { @if target != "target" || check.address.is_empty() { (visible(target)) " " } code { (visible(&check.address)) } }
                }
            }
            form.actions method="post" action={ (job_path(&name)) "/run?version=" (job.version) "&" (origin.query()) } data-in-place {
                a.button href=(origin.address(&name)) data-close autofocus { "Do not run" }
                button.danger { "Run and write" }
            }
        }
    };
    Ok(frame(&title, Refresh::Never, &body))
}
