//! Which jobs the list shows, and in what order. The page's address holds both, so that it can be kept and shared.

use std::cmp::Reverse;

use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use super::{is_busy, name};
use crate::pages::parts::encoded;
use crate::standing::{JobStanding, Standing};

/// A choice's value in the address, its label, and what it does. The first is the default.
type Choice<T> = (&'static str, &'static str, T);
type Test = fn(&JobStanding) -> bool;
type Order = fn(&mut [JobStanding]);

const SHOWN: [Choice<Test>; 7] = [
    ("", "All jobs", |_| true),
    ("attention", "Need attention", |it| it.standing.needs_attention()),
    ("unproven", "Not identical", |it| it.standing != Standing::Identical),
    ("identical", "Identical", |it| it.standing == Standing::Identical),
    ("running", "Running or queued", |it| is_busy(&it.job)),
    ("suspended", "Suspended", |it| it.job.suspended),
    ("writes", "Jobs that write", |it| it.job.writes),
];

/// The jobs are in the order of their names before any of these.
const ORDERS: [Choice<Order>; 4] = [
    ("", "Trouble first", |jobs| jobs.sort_by_key(|it| Reverse(it.standing))),
    ("name", "Name", |_| {}),
    ("oldest", "Oldest verdict first", |jobs| {
        jobs.sort_by_key(|it| it.targets.iter().map(|target| target.as_of()).min().flatten())
    }),
    ("next", "Next to run", |jobs| jobs.sort_by_key(|it| it.job.next_run.unwrap_or(Timestamp::MAX))),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    q: String,
    show: String,
    sort: String,
}

fn chosen<T: Copy, const N: usize>(choices: &[Choice<T>; N], value: &str) -> T {
    choices.iter().find(|choice| choice.0 == value).unwrap_or(&choices[0]).2
}

fn select<T>(label: &str, name: &str, choices: &[Choice<T>], value: &str) -> Markup {
    html! {
        label {
            span { (label) }
            select name=(name) { @for (own, words, _) in choices { option value=(own) selected[*own == value] { (words) } } }
        }
    }
}

impl View {
    pub fn apply(&self, jobs: &mut Vec<JobStanding>) {
        let (is_shown, sought) = (chosen(&SHOWN, &self.show), self.q.to_lowercase());
        jobs.retain(|it| is_shown(it) && has_all_words(it, &sought));
        jobs.sort_by_cached_key(|it| name(&it.job).to_lowercase());
        chosen(&ORDERS, &self.sort)(jobs);
    }

    /// Empty for the default view.
    pub fn query(&self) -> String {
        let given = [("q", &self.q), ("show", &self.show), ("sort", &self.sort)];
        let pairs = given.iter().filter(|(_, value)| !value.is_empty());
        Vec::from_iter(pairs.map(|(name, value)| format!("{name}={}", encoded(value)))).join("&")
    }

    pub fn form(&self) -> Markup {
        html! {
            form.filter id="job-filter" method="get" action="/" role="search" data-live {
                label.sought {
                    span { "Find" }
                    input type="search" name="q" value=(self.q) placeholder="name, target or state" autocomplete="off";
                }
                (select("Show", "show", &SHOWN, &self.show))
                (select("Order", "sort", &ORDERS, &self.sort))
                div.actions { button { "Filter" } }
            }
        }
    }
}

fn has_all_words(JobStanding { job, standing, .. }: &JobStanding, sought: &str) -> bool {
    let standing = standing.words();
    let targets = job.checks.iter().flat_map(|(name, check)| [name.as_str(), &check.address]);
    let own = [&job.name, name(job), &standing, job.state.word(), job.action];
    let text = Vec::from_iter(targets.chain(own)).join(" ").to_lowercase();
    sought.split_whitespace().all(|word| text.contains(word))
}
