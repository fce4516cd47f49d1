//! A watch's backlog and open differences over time.

use std::fmt::Write;

use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use rowproof_model::{Grouped, Result};
use rowproof_store::{Sample, Span, Store, StoredRun};

/// In the chart's own units, in which a slot is 1 wide.
const HEIGHT: u64 = 60;
/// So that a zero can be told from a time when nothing was watched, and a small count from a zero.
const ZERO_HEIGHT: u64 = 1;
const MIN_HEIGHT: u64 = 4;

/// The charts end at `end`. A longer span is shown only if it goes further back than the one before it.
pub(super) fn section(store: &Store, run: &StoredRun, end: Timestamp) -> Result<Markup> {
    let mut spans: Vec<(Span, Vec<Sample>)> = Vec::new();
    for span in Span::ALL {
        let samples = store.watch_samples(run, span, end)?;
        // At the least: the first slot may have been filled at its end, and the last may have just begun.
        let age_of_first = samples.first().map(|first| span.slot_seconds() * (Span::SLOTS - 2 - first.slot));
        if spans.last().is_none_or(|(shorter, _)| age_of_first >= Some(shorter.slot_seconds() * Span::SLOTS))
        {
            spans.push((span, samples));
        }
    }
    Ok(html! {
        div.charts {
            @for (span, samples) in &spans {
                (chart(("Backlog", "extra"), *span, end, samples.iter().map(|it| (it.slot, it.backlog)).collect()))
                (chart(("Open differences", "different"), *span, end, samples.iter().filter_map(|it| Some((it.slot, it.open?))).collect()))
            }
        }
        p.faint {
            "The backlog is the changed keys that wait for a verdict. Each bar is the highest count of its time. "
            "Where there is no line, nothing was watched or nothing was known."
        }
    })
}

/// `counts` has each slot's number and its count.
fn chart((title, tone): (&str, &str), span: Span, end: Timestamp, counts: Vec<(i64, u64)>) -> Markup {
    let (period, format) = match span {
        Span::HalfHour => ("30 minutes", "%H:%M"),
        Span::Day => ("24 hours", "%b %-d %H:%M"),
        Span::Quarter => ("90 days", "%b %-d"),
    };
    let peak = counts.iter().copied().max_by_key(|&(slot, count)| (count, slot));
    let most = peak.map_or(0, |(_, count)| count);
    let before_end = |slots: i64| {
        let time = SignedDuration::from_secs(span.slot_seconds() * slots);
        end.checked_sub(time).unwrap_or(end).strftime(format)
    };
    let summary = match peak {
        None => "not known".to_owned(),
        Some((_, 0)) => "none".to_owned(),
        Some((slot, count)) => {
            format!("at most {}, near {}", Grouped(count), before_end(Span::SLOTS - 1 - slot))
        }
    };
    let (zeros, others): (Vec<_>, Vec<_>) = counts.into_iter().partition(|(_, count)| *count == 0);
    html! {
        figure.chart {
            figcaption { b { (title) } " over " (period) span { (summary) } }
            svg viewBox={ "0 0 " (Span::SLOTS) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ (title) " over " (period) ": " (summary) } {
                path.idle d=(bars(&zeros, most)) {}
                path class=(tone) d=(bars(&others, most)) {}
            }
            div.axis { span { (before_end(Span::SLOTS)) } span { (end.strftime(format)) " UTC" } }
        }
    }
}

/// An SVG path, in which `most` has the full height.
fn bars(counts: &[(i64, u64)], most: u64) -> String {
    let mut path = String::new();
    for &(slot, count) in counts {
        let height =
            if count == 0 { ZERO_HEIGHT } else { (count.saturating_mul(HEIGHT) / most).max(MIN_HEIGHT) };
        let _ = write!(path, "M{slot} {HEIGHT}v-{height}h1V{HEIGHT}z");
    }
    path
}
