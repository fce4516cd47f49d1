//! Each table's differences over its last runs, and whether they are lag or loss.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::extract::{self, Query};
use maud::{Markup, html};
use rowproof_formats::text::visible;
use rowproof_model::{Command, Diagnosis, Grouped, Result, Trend, TrendRepair, counted};
use rowproof_store::{Store, StoredRun};

use super::frame::{Refresh, frame};
use super::parts::{age, badge, encoded, table_path, target_of};
use crate::http::{Answer, Site};

/// How many charts another page has room for.
const MAX_CHARTS: usize = 12;
/// The page of all trends has the tables of this many runs.
const RUNS_SEARCHED: u32 = 200;
const MIN_BARS: usize = 10;
/// In the chart's own units.
const BAR_SPACING: usize = 28;
const BASELINE: u64 = 76;
const MAX_BAR_HEIGHT: u64 = 60;
const MIN_BAR_HEIGHT: u64 = 4;

/// What a chart has in one place.
enum Step<'a> {
    Count { run: &'a str, count: u64 },
    Repair(&'a TrendRepair),
}

pub(super) async fn page(site: extract::State<Site>, query: Query<BTreeMap<String, String>>) -> Answer {
    let (store, job) = (site.store()?, query.get("job").map(String::as_str));
    let trends = store.trends(&store.runs(job, None, RUNS_SEARCHED)?)?;
    let title = job.map_or("Trends".to_owned(), |job| format!("Trends of {job}"));
    let body = html! {
        h1 { (visible(&title)) }
        @if trends.is_empty() { p.faint { "No recent run has counted a table's differences." } }
        @else { (cards(&store, &trends, usize::MAX)?) }
    };
    Ok(frame(&title, Refresh::Slow, &body))
}

/// The trends of the tables in `runs`, which are all of `job` if one is given.
pub(super) fn section(store: &Store, runs: &[StoredRun], job: Option<&str>) -> Result<Markup> {
    let trends = store.trends(runs)?;
    let of_job = job.map(|job| format!("?job={}", encoded(job))).unwrap_or_default();
    Ok(html! {
        @if !trends.is_empty() {
            section id="trends" {
                h2 { "Trends" }
                (cards(store, &trends, MAX_CHARTS)?)
                @if trends.len() > MAX_CHARTS {
                    p.faint {
                        "These are the worst " (MAX_CHARTS) " of " (Grouped(trends.len() as u64)) ". "
                        a href={ "/trends" (of_job) } { "All trends" }
                    }
                }
            }
        }
    })
}

fn cards(store: &Store, trends: &[Trend], most: usize) -> Result<Markup> {
    let mut trends: Vec<_> = trends.iter().collect();
    // The worst first, and then by name, so that the cards do not change places after every run.
    trends.sort_by_key(|&it| {
        let trouble = (it.reading, it.is_outdated, !it.repairs.is_empty());
        (Reverse(trouble), &it.addresses.target, it.subject.name())
    });
    Ok(html! {
        p.faint { "Differences in each run that finished the table, oldest first. Lag comes and goes; loss stays." }
        div.trends { @for trend in trends.iter().take(most) { (card(trend, &store.find(Some(&trend.last_run))?)) } }
    })
}

fn card(trend: &Trend, last: &StoredRun) -> Markup {
    let reading = match (trend.reading, trend.repairs.last().map(|repair| repair.command)) {
        (Diagnosis::Clean, Some(Command::Repair | Command::Refresh)) => "repaired",
        (Diagnosis::Clean, _) => "clean",
        // A script that was downloaded and run leaves no record here.
        (Diagnosis::InFlight, _) if matches!(trend.counts[..], [.., (_, 0)]) => "went away",
        (Diagnosis::InFlight, _) => "in flight: lag",
        (Diagnosis::Undecided, _) if trend.counts.is_empty() => "written since",
        (Diagnosis::Undecided, _) => "undecided",
        (Diagnosis::Lost, _) => "lost",
    };
    // Good news expires, but a loss stands until a run shows otherwise.
    let is_expired = trend.is_outdated && trend.reading != Diagnosis::Lost;
    html! {
        figure.trend {
            div.title {
                h3 { a href=(table_path(last, &trend.subject)) { (visible(trend.subject.name())) } }
                (badge(if is_expired { "idle" } else { trend.reading.word() }, reading))
            }
            // Jobs that compare a table in different ways each have a trend of it.
            p.faint { (visible(target_of(last))) br; (age(last)) @if let Some(job) = &last.header.job { ", by " (visible(job)) } }
            (chart(&steps(trend)))
            figcaption {
                (visible(&trend.reason))
                @if let Some(repair) = trend.repairs.last() {
                    br; a href={ "/runs/" (encoded(&repair.run)) } { "See the " (repair.command) }
                }
                @if trend.is_outdated { br; span.note { "A later run has no count for this table." } }
            }
        }
    }
}

fn steps(trend: &Trend) -> Vec<Step<'_>> {
    fn counts(counts: &[(String, u64)]) -> impl Iterator<Item = Step<'_>> {
        counts.iter().map(|(run, count)| Step::Count { run, count: *count })
    }
    let earlier =
        trend.repairs.iter().flat_map(|repair| counts(&repair.before).chain([Step::Repair(repair)]));
    earlier.chain(counts(&trend.counts)).collect()
}

/// The newest run is always at the right, so that charts can be read side by side.
fn chart(steps: &[Step<'_>]) -> Markup {
    let height_of = |step: &Step<'_>| if let Step::Count { count, .. } = step { *count } else { 1 };
    let most = steps.iter().map(height_of).max().unwrap_or(0);
    // Zeros need no room above their labels.
    let top = if most == 0 { MAX_BAR_HEIGHT - MIN_BAR_HEIGHT } else { 0 };
    let slots = MIN_BARS.max(steps.len());
    let listed = steps.iter().map(|step| match step {
        Step::Count { count, .. } => count.to_string(),
        Step::Repair(repair) => repair.command.to_string(),
    });
    html! {
        svg viewBox={ "0 " (top) " " (slots * BAR_SPACING) " " (BASELINE - top) } role="img"
            aria-label={ "Differences, oldest first: " (Vec::from_iter(listed).join(", ")) } {
            @for (step, slot) in steps.iter().zip(slots - steps.len()..) { (bar(step, slot * BAR_SPACING, most)) }
        }
    }
}

/// Tab skips these links, since there are ten for each table and the list of runs has them too.
fn bar(step: &Step<'_>, left: usize, most: u64) -> Markup {
    let middle = left + BAR_SPACING / 2;
    match *step {
        Step::Count { run, count } => html! {
            @let height = if count == 0 { 2 } else { (count.saturating_mul(MAX_BAR_HEIGHT) / most).max(MIN_BAR_HEIGHT) };
            a href={ "/runs/" (encoded(run)) } tabindex="-1" {
                title { "Run " (run) ": " (counted(count, "difference")) }
                rect class=(if count == 0 { "identical" } else { "changed" })
                    x=(left + 4) y=(BASELINE - height) width=(BAR_SPACING - 8) height=(height) {}
                text x=(middle) y=(BASELINE - height - 4) { (short(count)) }
            }
        },
        Step::Repair(repair) => html! {
            a.repair href={ "/runs/" (encoded(&repair.run)) } tabindex="-1" {
                title { "Run " (repair.run) ": " (repair.command) }
                line x1=(middle) x2=(middle) y1=(BASELINE - MAX_BAR_HEIGHT) y2=(BASELINE) {}
                text x=(middle) y=(BASELINE - MAX_BAR_HEIGHT - 4) { (repair.command) }
            }
        },
    }
}

/// At most four characters, to fit over a bar.
fn short(count: u64) -> String {
    match count {
        ..1_000 => Grouped(count).to_string(),
        1_000..9_950 => format!("{:.1}k", count as f64 / 1e3),
        9_950..999_500 => format!("{:.0}k", count as f64 / 1e3),
        999_500..9_950_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.0}M", count as f64 / 1e6),
    }
}
