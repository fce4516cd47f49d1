//! Goals, and whether a contest's figures meet them.

use rowproof_testkit::Engine;

use crate::contender::Contender;
use crate::contest::{Figures, Outcome};
use crate::servers::Pair;

/// A bound on rowproof's medians.
pub enum Goal {
    /// At most this many times the other's time.
    TimeAgainst(Contender, ByPair),
    /// At least this many times as fast as the fastest peer that gave the right answer.
    SpeedAgainstPeers(ByPair),
    MemoryAgainst(Contender, f64),
    PeakMegabytes(f64),
    /// The traffic with both sides, against the size of one side's rows as text.
    PercentOfTableSent(f64),
    Method(&'static str),
    /// At least this many differences for each query that the target answers, scan and rechecks together.
    SuspectsForEachQuery(f64),
}

pub struct ByPair {
    pub postgres: f64,
    pub mixed: f64,
    pub mariadb: f64,
}

impl ByPair {
    pub const fn all(bound: f64) -> ByPair {
        ByPair { postgres: bound, mixed: bound, mariadb: bound }
    }

    /// Files are on no pair of servers, and their bounds are all alike.
    fn of(&self, pair: Option<Pair>) -> f64 {
        let Some(pair) = pair else { return self.mixed };
        match pair.source {
            _ if pair.source != pair.target => self.mixed,
            Engine::Postgres => self.postgres,
            _ => self.mariadb,
        }
    }
}

pub struct Judgement {
    pub what: String,
    pub wanted: String,
    /// The figure, and whether it meets the goal. Absent if a contender that it needs gave no right answer.
    pub found: Option<(String, bool)>,
}

impl Goal {
    pub fn judge(&self, pair: Option<Pair>, results: &[(Contender, Outcome)]) -> Judgement {
        let right: Vec<(Contender, &Figures)> = results
            .iter()
            .filter_map(|(contender, outcome)| match outcome {
                Outcome::Right(figures) => Some((*contender, figures)),
                _ => None,
            })
            .collect();
        let figures_of =
            |wanted| right.iter().find(|(contender, _)| *contender == wanted).map(|found| found.1);
        let ours = figures_of(Contender::Rowproof);
        let against = |other| Some((ours?.median(), figures_of(other)?.median()));
        match self {
            Goal::TimeAgainst(other, bound) => {
                let ratio = against(*other).map(|(ours, theirs)| ours.seconds / theirs.seconds);
                at_most(format!("time against {}", other.name()), bound.of(pair), ratio)
            }
            Goal::SpeedAgainstPeers(bound) => {
                let peers = right.iter().filter(|(contender, _)| contender.is_peer());
                let fastest = peers.map(|(_, figures)| figures.median().seconds).min_by(f64::total_cmp);
                let ratio = ours.zip(fastest).map(|(ours, fastest)| fastest / ours.median().seconds);
                at_least("speed against the fastest peer".into(), bound.of(pair), ratio)
            }
            Goal::MemoryAgainst(other, bound) => {
                let ratio = against(*other).map(|(ours, theirs)| ours.peak_bytes / theirs.peak_bytes);
                at_most(format!("peak memory against {}", other.name()), *bound, ratio)
            }
            Goal::PeakMegabytes(bound) => {
                at_most("peak memory, MB".into(), *bound, ours.map(|ours| ours.median().peak_bytes / 1e6))
            }
            Goal::PercentOfTableSent(bound) => {
                let percent = ours.map(|ours| 100.0 * ours.median().wire_bytes / ours.table_bytes as f64);
                at_most("bytes on the wire, % of the table".into(), *bound, percent)
            }
            Goal::SuspectsForEachQuery(bound) => {
                let counts = ours.map(|ours| (ours.differences, ours.median().target_queries));
                let detail = counts.map(|(suspects, queries)| format!(" ({suspects} in {queries})"));
                let what = format!("suspects for each query to the target{}", detail.unwrap_or_default());
                at_least(what, *bound, counts.map(|(suspects, queries)| suspects as f64 / queries))
            }
            Goal::Method(method) => Judgement {
                what: "method".into(),
                wanted: (*method).into(),
                found: ours.map(|ours| (ours.method.clone(), ours.method == *method)),
            },
        }
    }
}

fn at_most(what: String, bound: f64, figure: Option<f64>) -> Judgement {
    let found = figure.map(|figure| (format!("{figure:.2}"), figure <= bound));
    Judgement { what, wanted: format!("at most {bound}"), found }
}

fn at_least(what: String, bound: f64, figure: Option<f64>) -> Judgement {
    let found = figure.map(|figure| (format!("{figure:.2}"), figure >= bound));
    Judgement { what, wanted: format!("at least {bound}"), found }
}

pub fn judged(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}
