//! Output for people: the verdict at a glance, the evidence under it, and the next command.

mod audit;
mod compare;
pub(crate) mod explanations;
pub mod grid;
mod history;
pub(crate) mod json;
mod plan;
mod repair;
mod sample;
pub(crate) mod structure;
mod summary;
pub mod value;
pub(crate) mod watch;

use anstyle::{AnsiColor, Style};
use rowproof_model::{Error, Verdict};

pub use compare::Text;
pub use explanations::Sampling;
pub use history::{runs, trends};
pub use plan::plan;
pub use repair::RepairText;
pub(crate) use sample::Sample;
pub(crate) use summary::{counts, table_words};
pub use summary::{not_compared_line, sentence, verdict_words};
pub use value::plain;
pub use value::visible;
pub use watch::proof::proof_lines;
pub(crate) use watch::{PastWatchText, WatchText};
pub use watch::{age, watch_plan, watch_sentence, watch_status};

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Styles are always written; whoever owns the stream strips them unless it is a terminal.
pub fn styled(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Identical => GOOD,
        Verdict::Inconclusive => DOUBTFUL,
        Verdict::Different | Verdict::Failed => BAD,
    }
}

/// An error and its remedy, on a line each.
pub fn error(error: &Error) -> String {
    let help = error.help().map(|help| format!("{}: {}\n", styled(HEADING, "help"), visible(help)));
    format!("{}: {}\n{}", styled(BAD, "error"), visible(&error.to_string()), help.unwrap_or_default())
}

/// `950`, `12k`, `2.5M`.
fn rounded(count: u64) -> String {
    match count {
        ..10_000 => rowproof_model::Grouped(count).to_string(),
        10_000..999_500 => format!("{:.0}k", count as f64 / 1e3),
        999_500..999_950_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.1}G", count as f64 / 1e9),
    }
}

pub fn duration(time: std::time::Duration) -> String {
    match time.as_secs() {
        0 => format!("{:.2} s", time.as_secs_f64()),
        1..120 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 120..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// Gives the sentence that ends a text report and says what to run next, if anything.
pub type NextStep<T> = Box<dyn Fn(&T) -> Option<String> + Send>;
