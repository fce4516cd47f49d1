//! The page that lists the jobs, each job's own page, and the target of their buttons.

use axum::extract::{self, Path, RawQuery};
use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use rowproof_formats::text::visible;
use rowproof_model::{Result, Verdict, counted};
use rowproof_store::{State, Store, StoredRun};

use super::frame::{Refresh, frame};
use super::parts::{age, badge, encoded, job_path, relative, run_path, target_of};
use super::{outcome, runs, trends, watch};
use crate::control::{JobCommand, JobState, JobStatus};
use crate::http::{Answer, Problem, Site};
use crate::watch::{Watch, WatchState};

/// How many runs of each target are searched for one that is running.
const RUNS_SEARCHED: usize = 4;
/// How many runs of each target the trends are read from.
const RUNS_IN_TRENDS: usize = 12;
const RUNS_LISTED: usize = 10;

/// The latest runs of one of a job's targets.
struct TargetRuns<'a> {
    name: &'a str,
    /// Its newest run that is over.
    last: Option<StoredRun>,
    running: Option<StoredRun>,
    /// If the job is a watch, this takes the place of both.
    watch: Option<Watch>,
}

pub(super) async fn all(site: extract::State<Site>) -> Answer {
    let (store, jobs) = (site.store()?, site.control.jobs());
    let (mut cards, mut need_attention) = (Vec::new(), 0);
    for job in &jobs {
        let targets = targets(&store, job)?;
        let css_class = css_class(job, &targets);
        need_attention += u64::from(!matches!(css_class, "identical" | "idle"));
        let title = html! { h2 { a href=(job_path(&job.name)) { (visible(&job.name)) } } };
        cards.push(card(&store, job, &targets, &title, "")?);
    }
    let body = html! {
        div.title {
            h1 { "Jobs" }
            p.faint {
                (counted(jobs.len() as u64, "job"))
                @if need_attention > 0 { ", of which " (need_attention) @if need_attention == 1 { " needs" } @else { " need" } " attention" }
            }
        }
        @if jobs.is_empty() { p { "The folder has no job files. One that is added appears here." } }
        @for card in cards { (card) }
    };
    Ok(frame("Jobs", Refresh::live(jobs.iter().any(is_busy)), &body))
}

pub(super) async fn one(site: extract::State<Site>, name: Path<String>) -> Answer {
    let name = name.as_str();
    let Some(job) = site.job(name) else {
        // Its runs may be from the command line, or have outlived its file.
        let has_runs = !site.store()?.runs(Some(name), None, 1)?.is_empty();
        let to_runs = Redirect::to(&format!("/runs?job={}", encoded(name)));
        return if has_runs { Ok(to_runs.into_response()) } else { Err(Problem::missing("job")) };
    };
    let store = site.store()?;
    let runs = recent(&store, &job, RUNS_IN_TRENDS)?;
    let targets = targets(&store, &job)?;
    let log = site.control.log(Some(&job)).unwrap_or_else(|error| error.to_string());
    let body = html! {
        nav.breadcrumb aria-label="Breadcrumb" { a href="/" { "Jobs" } " / " (visible(name)) }
        (card(&store, &job, &targets, &html! { h1 { (visible(name)) } }, "?back=job")?)
        @for target in &targets {
            @if let Some(own) = &target.watch {
                @let title = if targets.len() > 1 { format!("Tables of {}", target.name) } else { "Tables".to_owned() };
                (watch::tables(&store, own, &title)?)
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
    Ok(frame(name, Refresh::live(is_busy(&job)), &body))
}

pub(super) async fn command(
    site: extract::State<Site>,
    Path((name, word)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Answer<Redirect> {
    let command = JobCommand::from_word(&word).ok_or_else(|| Problem::missing("command"))?;
    site.control.command(&name, command).map_err(Problem::conflict)?;
    let is_from_job_page = query.as_deref() == Some("back=job");
    Ok(if is_from_job_page { Redirect::to(&job_path(&name)) } else { Redirect::to("/") })
}

fn is_busy(job: &JobStatus) -> bool {
    matches!(job.state, JobState::Running | JobState::Queued)
}

fn lines(text: &str) -> String {
    text.lines().map(visible).collect::<Vec<_>>().join("\n")
}

fn targets<'a>(store: &Store, job: &'a JobStatus) -> Result<Vec<TargetRuns<'a>>> {
    let recent = recent(store, job, if is_busy(job) { RUNS_SEARCHED } else { 0 })?;
    let runs = |name: &'a String| {
        if job.watch {
            let watch = Some(Watch::of_target(store, job, name)?);
            return Ok(TargetRuns { name, last: None, running: None, watch });
        }
        let is_own = |run: &&StoredRun| run.header.target_name.as_ref() == Some(name);
        let running = recent.iter().filter(is_own).find(|run| run.state == State::Running).cloned();
        Ok(TargetRuns { name, last: store.latest(&job.name, name)?.into_iter().next(), running, watch: None })
    };
    job.targets.iter().map(runs).collect()
}

fn recent(store: &Store, job: &JobStatus, each: usize) -> Result<Vec<StoredRun>> {
    store.runs(Some(&job.name), None, u32::try_from(job.targets.len().max(1) * each).unwrap_or(u32::MAX))
}

/// A job is green only if nothing is wrong with it, and every target's last run says so.
fn css_class(job: &JobStatus, targets: &[TargetRuns<'_>]) -> &'static str {
    let watches = targets.iter().filter_map(|runs| runs.watch.as_ref()).map(|watch| watch.state);
    // Any trouble comes before a stop, and a stop before green.
    if let Some(state) =
        watches.max_by_key(|&state| (state != WatchState::Identical, state != WatchState::Stopped, state))
    {
        return watch::css_class(state);
    }
    let has_verdict = |runs: &TargetRuns<'_>| runs.last.as_ref().is_some_and(|run| !run.is_watch());
    match targets.iter().filter_map(|runs| runs.last.as_ref()).map(|run| run.verdict).max() {
        _ if job.problem.is_some() => "failed",
        Some(verdict) if verdict != Verdict::Identical => verdict.word(),
        Some(_) if targets.iter().all(has_verdict) => "identical",
        _ => "idle",
    }
}

/// `back` is the query of the buttons' addresses, which says to which page they return.
fn card(
    store: &Store,
    job: &JobStatus,
    targets: &[TargetRuns<'_>],
    title: &Markup,
    back: &str,
) -> Result<Markup> {
    Ok(html! {
        section class={ "job " (css_class(job, targets)) } id={ "job-" (encoded(&job.name)) } {
            div.top {
                div { div.title { (title) (state(job)) } p.faint { (timing(job)) } }
                (buttons(job, back))
            }
            @if let Some(problem) = &job.problem { pre.error { (lines(problem)) } }
            @if job.state != JobState::Broken {
                ul.targets { @for runs in targets { (target(store, job, runs)?) } }
            }
        }
    })
}

fn state(job: &JobStatus) -> Markup {
    html! {
        @if !matches!(job.state, JobState::Idle | JobState::Waiting) { (badge(job.state.word(), job.state.word())) }
        @if job.suspended && job.state != JobState::Suspended { (badge("suspended", "suspended")) }
    }
}

fn timing(job: &JobStatus) -> Markup {
    html! {
        @match &job.schedule {
            Some(schedule) => { (visible(schedule)) }
            None if job.state == JobState::Broken => { "It does not run until its file is mended" }
            None if job.watch => { "A watch, which runs all the time" }
            None => { "Runs only when asked to" }
        }
        @if let Some(next) = job.next_run { " · next " (relative(next)) }
        @if job.failures > 0 { " · " (counted(job.failures.into(), "failure")) " in a row" }
    }
}

fn target(store: &Store, job: &JobStatus, runs: &TargetRuns<'_>) -> Result<Markup> {
    if let Some(own) = &runs.watch {
        return Ok(watch::target(runs.name, own));
    }
    let name = runs.last.as_ref().or(runs.running.as_ref()).map(target_of);
    Ok(html! {
        li {
            span { (visible(name.unwrap_or(runs.name))) }
            @match &runs.last {
                Some(run) => {
                    a.last href=(run_path(run)) {
                        // A try can fail before it stores a run, which leaves an older verdict as the last.
                        @if job.problem.is_some() && run.verdict == Verdict::Identical {
                            (badge("idle", &format!("earlier: {}", outcome::words(run, run.verdict))))
                        } @else { (outcome::badge(run)) }
                        " " span { (outcome::found(store, run)?) }
                    }
                    span.age { (age(run)) }
                }
                None => { span.last.faint { "no verdict yet" } }
            }
            @if let Some(run) = &runs.running { a.now href=(run_path(run)) { "Watch the run that started " (age(run)) } }
        }
    })
}

fn buttons(job: &JobStatus, back: &str) -> Markup {
    let form = |command: JobCommand, label: &str| {
        let question = (job.writes && command == JobCommand::Run)
            .then(|| format!("{} writes to its targets. Run it now?", visible(&job.name)));
        html! {
            form method="post" action={ (job_path(&job.name)) "/" (command) (back) } data-confirm=[question] {
                button aria-label={ (label) ": " (visible(&job.name)) } { (label) }
            }
        }
    };
    let is_suspended = job.suspended || job.state == JobState::Suspended;
    html! {
        div.actions {
            @if job.writes { strong.writes { "Writes to its targets" } }
            @if !is_busy(job) && !is_suspended && job.state != JobState::Broken { (form(JobCommand::Run, "Run now")) }
            @if !job.watch && (is_busy(job) || job.state == JobState::Retrying) { (form(JobCommand::Cancel, "Cancel")) }
            @if is_suspended { (form(JobCommand::Unsuspend, "Unsuspend")) }
            @else if job.state != JobState::Broken { (form(JobCommand::Suspend, "Suspend")) }
        }
    }
}
