//! Each table's differences over its last runs, and whether they are lag or loss.

use std::cmp::Reverse;

use maud::{Markup, html};
use rowproof_formats::text::visible;
use rowproof_model::{Diagnosis, Grouped, Trend, Verdict, counted};
use rowproof_store::{State, StoredRun};

use super::parts::{age, badge, encoded, started, table_path, target_of};

const MAX_CHARTS: usize = 60;
const MIN_BARS: usize = 10;
/// In the chart's own units.
const BAR_SPACING: usize = 28;
const BASELINE: u64 = 76;
const MAX_BAR_HEIGHT: u64 = 60;
const MIN_BAR_HEIGHT: u64 = 4;

struct Card<'a> {
    trend: &'a Trend,
    last: &'a StoredRun,
    /// Whether a later run failed or found something, and has no count for the table.
    is_stale: bool,
}

/// `runs` are those that the trends were read from, newest first.
pub(super) fn section(trends: &[Trend], runs: &[StoredRun]) -> Markup {
    let mut cards: Vec<_> = trends.iter().filter_map(|trend| Card::of(trend, runs)).collect();
    // The worst first, and then by name, so that the cards do not change places after every run.
    cards.sort_by_key(|Card { trend, last, is_stale }| {
        (Reverse((trend.reading, *is_stale)), target_of(last), trend.subject.name())
    });
    html! {
        @if !cards.is_empty() {
            section id="trends" {
                h2 { "Trends" }
                p.faint { "Differences in each run that finished the table, oldest first. Lag comes and goes; loss stays." }
                div.trends { @for card in cards.iter().take(MAX_CHARTS) { (card.render(runs)) } }
                @if cards.len() > MAX_CHARTS {
                    p.faint { "These are the worst " (MAX_CHARTS) " of " (cards.len()) ". " code { "rowproof history" } " lists all." }
                }
            }
        }
    }
}

impl<'a> Card<'a> {
    fn of(trend: &'a Trend, runs: &'a [StoredRun]) -> Option<Self> {
        let (id, _) = trend.counts.last()?;
        let (later, rest) = runs.split_at(runs.iter().position(|run| run.start.id == *id)?);
        let last = rest.first()?;
        let is_stale = later.iter().any(|run| {
            run.start.addresses == last.start.addresses
                && run.header.action.is_none()
                && run.state != State::Running
                && run.verdict != Verdict::Identical
                && (run.header.series == last.header.series || run.verdict == Verdict::Failed)
        });
        Some(Card { trend, last, is_stale })
    }

    fn render(&self, runs: &[StoredRun]) -> Markup {
        let Card { trend, last, is_stale } = *self;
        let reading = match trend.reading {
            Diagnosis::Clean => "clean",
            Diagnosis::InFlight => "in flight: lag",
            Diagnosis::Undecided => "undecided",
            Diagnosis::Lost => "lost",
        };
        html! {
            figure.trend {
                div.title {
                    h3 { a href=(table_path(last, &trend.subject)) { (visible(trend.subject.name())) } }
                    (badge(if is_stale { "idle" } else { trend.reading.word() }, reading))
                }
                p.faint { (visible(target_of(last))) " · " (age(last)) }
                (chart(&trend.counts, runs))
                figcaption {
                    (trend.reason)
                    @if is_stale { br; span.note { "A later run has no count for this table." } }
                }
            }
        }
    }
}

/// The newest run is always at the right, so that charts can be read side by side.
fn chart(counts: &[(String, u64)], runs: &[StoredRun]) -> Markup {
    let most = counts.iter().map(|(_, count)| *count).max().unwrap_or(0);
    // Zeros need no room above their labels.
    let top = if most == 0 { MAX_BAR_HEIGHT - MIN_BAR_HEIGHT } else { 0 };
    let slots = MIN_BARS.max(counts.len());
    let listed: Vec<_> = counts.iter().map(|(_, count)| count.to_string()).collect();
    html! {
        svg viewBox={ "0 " (top) " " (slots * BAR_SPACING) " " (BASELINE - top) } role="img"
            aria-label={ "Differences, oldest first: " (listed.join(", ")) } {
            @for ((id, count), slot) in counts.iter().zip(slots - counts.len()..) {
                @let height = if *count == 0 { 2 } else { (count.saturating_mul(MAX_BAR_HEIGHT) / most).max(MIN_BAR_HEIGHT) };
                @let time = runs.iter().find(|run| run.start.id == *id).map(started).unwrap_or_default();
                // Tab skips these links, since there are ten for each table and the list of runs has them too.
                a href={ "/runs/" (encoded(id)) } tabindex="-1" {
                    title { (time) " UTC: " (counted(*count, "difference")) }
                    rect class=(if *count == 0 { "identical" } else { "changed" })
                        x=(slot * BAR_SPACING + 4) y=(BASELINE - height) width=(BAR_SPACING - 8) height=(height) {}
                    text x=(slot * BAR_SPACING + BAR_SPACING / 2) y=(BASELINE - height - 4) { (short(*count)) }
                }
            }
        }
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
