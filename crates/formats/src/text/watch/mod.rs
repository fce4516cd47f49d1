//! A watch in words: its log, its status, its plan, and the proofs that it gives.

mod flood;
mod log;
mod news;
mod past;
pub(crate) mod plan;
pub(crate) mod proof;
mod status;

pub(crate) use log::WatchText;
pub(crate) use past::PastWatchText;
pub use plan::watch_plan;
use rowproof_model::Grouped;
pub use status::{age, watch_sentence, watch_status};

use super::visible;

/// `a, b, c and 40 more`.
fn listed(names: &[&str]) -> String {
    const NAMED: usize = 3;
    let (named, last) = match names {
        [] => return "no table".to_owned(),
        [only] => return visible(only),
        _ if names.len() > NAMED + 1 => {
            (&names[..NAMED], format!("{} more", Grouped((names.len() - NAMED) as u64)))
        }
        [named @ .., last] => (named, (*last).to_owned()),
    };
    visible(&format!("{} and {last}", named.join(", ")))
}

/// The names of the tables that each text is about, in the order in which the texts first come.
fn grouped<'a, T: PartialEq>(pairs: impl Iterator<Item = (T, &'a str)>) -> Vec<(T, Vec<&'a str>)> {
    let mut groups: Vec<(T, Vec<&str>)> = Vec::new();
    for (text, name) in pairs {
        match groups.iter_mut().find(|(known, _)| *known == text) {
            Some((_, names)) => names.push(name),
            None => groups.push((text, vec![name])),
        }
    }
    groups
}

/// `orders rests on the sweep, because it is a view`.
fn resting(names: &[&str], reason: Option<&str>) -> String {
    let verb = if names.len() == 1 { "rests" } else { "rest" };
    let because = reason.map(|reason| format!(", because {}", visible(reason))).unwrap_or_default();
    format!("{} {verb} on the sweep{because}", listed(names))
}
