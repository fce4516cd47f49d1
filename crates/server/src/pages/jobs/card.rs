//! One job at a glance: a row of the list, and the top of its own page.

use maud::{Markup, html};
use rowproof_formats::text::visible;
use rowproof_model::{Result, Verdict, counted};
use rowproof_store::{State, Store};

use super::commands::{Origin, buttons};
use super::{lines, name};
use crate::control::{JobState, JobStatus};
use crate::pages::outcome;
use crate::pages::parts::{badge, encoded, job_path, relative, run_path};
use crate::standing::{JobStanding, Standing, TargetStanding};

/// How many of a job's runs are searched for the one that is running.
const RUNS_SEARCHED: u32 = 4;

fn css_class(standing: Standing) -> &'static str {
    if standing == Standing::Identical || standing.needs_attention() { standing.word() } else { "idle" }
}

pub fn card(store: &Store, own: &JobStanding, origin: &Origin) -> Result<Markup> {
    let (JobStanding { job, standing, targets }, name) = (own, name(&own.job));
    Ok(html! {
        section class={ "job " (css_class(*standing)) } id={ "job-" (encoded(name)) } {
            div.about {
                div.title {
                    @match origin {
                        Origin::List(_) => { h2 { a href=(job_path(name)) { (visible(name)) } } }
                        Origin::Page => { h1 { (visible(name)) } }
                    }
                    (state(store, own)?)
                }
                p.faint { (timing(job)) }
            }
            ul.targets { @for each in targets { (target(store, own, each)?) } }
            (buttons(job, origin))
            @if let Some(problem) = problem(own) { pre.error { (problem) } }
        }
    })
}

fn problem(JobStanding { job, standing, .. }: &JobStanding) -> Option<Markup> {
    match (&job.mistake, &job.stuck, &job.problem) {
        (Some(mistake), ..) => Some(html! { (lines(mistake)) }),
        (_, Some(stuck), _) => Some(html! {
            "Stuck: " (visible(&stuck.to_string())) ". Its last progress was " (relative(stuck.since)) ". Other jobs run in its place."
        }),
        (.., Some(problem)) if *standing == Standing::Failed => Some(html! { (lines(problem)) }),
        _ => None,
    }
}

fn state(store: &Store, JobStanding { job, standing, .. }: &JobStanding) -> Result<Markup> {
    let is_in_round = job.state == JobState::Running && !job.watch;
    let recent = if is_in_round { store.runs(Some(&job.name), None, RUNS_SEARCHED)? } else { Vec::new() };
    let word = if job.stuck.is_some() { "stuck" } else { job.state.word() };
    Ok(html! {
        @if let Some(run) = recent.iter().find(|run| run.state == State::Running) {
            a href=(run_path(run)) title="Follow this run" { (badge(word, word)) }
        } @else if !matches!(job.state, JobState::Idle | JobState::Waiting) { (badge(word, word)) }
        @if *standing == Standing::Broken && job.state != JobState::Broken { (badge("broken", "broken")) }
        @if job.suspended && job.state != JobState::Suspended { (badge("suspended", "suspended")) }
    })
}

fn timing(job: &JobStatus) -> Markup {
    html! {
        @if job.writes { strong.writes { "Writes to its targets" } " · " }
        @match &job.schedule {
            _ if job.mistake.is_some() => { "It cannot start until its file is mended" }
            Some(schedule) => { (visible(schedule)) }
            None if job.watch => { "A watch, which runs all the time" }
            None => { "Runs only when asked to" }
        }
        @if let Some(next) = job.next_run.filter(|_| job.mistake.is_none() && !super::is_busy(job)) { " · next " (relative(next)) }
        @if job.failures > 0 { " · " (counted(job.failures.into(), "failure")) " in a row" }
    }
}

fn target(store: &Store, own: &JobStanding, target: &TargetStanding) -> Result<Markup> {
    // A job's only target needs no name in its file, and is then just called "target".
    let address = own.job.checks.get(&target.name).map_or("", |check| &check.address);
    let label = if target.name == "target" && !address.is_empty() { address } else { &target.name };
    let verdict = html! { (verdict(own, target)) " " span { (found(store, target)?) } };
    Ok(html! {
        li {
            @match target.run() {
                Some(run) => { a.last href=(run_path(run)) { (verdict) } }
                None => { span.last { (verdict) } }
            }
            span.age { @if let Some(at) = target.as_of() { (relative(at)) } }
            span.place title=(visible(address)) { bdi { (visible(label)) } }
        }
    })
}

fn verdict(own: &JobStanding, target: &TargetStanding) -> Markup {
    let words = match (target.finding(), target.standing) {
        // A repair says how it left the target.
        (Some(finding), Standing::Identical | Standing::Different) if let Some(run) = &finding.run => {
            outcome::words(run, finding.verdict).to_owned()
        }
        (_, standing) => standing.words(),
    };
    if own.standing >= Standing::Stuck && target.standing == Standing::Identical {
        return badge("idle", &format!("earlier: {words}"));
    }
    badge(css_class(target.standing), &words)
}

/// It reads a run's tables only where there is something to tell of them.
fn found(store: &Store, target: &TargetStanding) -> Result<String> {
    if let Some(watch) = &target.watch {
        let waiting = watch.status.as_ref().filter(|_| watch.is_up).and_then(|it| it.waiting_for.as_deref());
        let open = (watch.open() > 0).then(|| counted(watch.open(), "open difference"));
        let parts = open.into_iter().chain(waiting.map(|what| format!("waiting for {}", visible(what))));
        return Ok(Vec::from_iter(parts).join(", "));
    }
    match target.run() {
        Some(run) if run.verdict != Verdict::Identical || run.header.action.is_some() => {
            outcome::found(store, run)
        }
        _ => Ok(String::new()),
    }
}
