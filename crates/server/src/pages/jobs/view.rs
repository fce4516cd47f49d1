//! Which jobs the list shows, and in what order.

use std::cmp::Reverse;

use jiff::Timestamp;
use maud::Markup;

use super::{is_busy, name};
use crate::pages::listing::{Choice, View};
use crate::standing::{JobStanding, Standing};

type Test = fn(&JobStanding) -> bool;
type Order = fn(&mut [JobStanding]);

const SHOWN: [Choice<Test>; 7] = [
    ("", "All jobs", |_| true),
    ("attention", "Need attention", |it| it.standing.needs_attention()),
    ("not-green", "Not green", |it| it.standing != Standing::Identical),
    ("green", "Green", |it| it.standing == Standing::Identical),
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

pub fn apply(view: &View, jobs: &mut Vec<JobStanding>) {
    jobs.retain(|it| view.shown(&SHOWN)(it) && view.finds(&words(it)));
    jobs.sort_by_cached_key(|it| name(&it.job).to_lowercase());
    view.order(&ORDERS)(jobs);
}

pub fn form(view: &View) -> Markup {
    view.form("job-filter", "/", "name, target or state", &SHOWN, &ORDERS)
}

/// What a job can be found by.
fn words(JobStanding { job, standing, .. }: &JobStanding) -> String {
    let standing = standing.words();
    let targets = job.checks.iter().flat_map(|(name, check)| [name.as_str(), &check.address]);
    let own = [&job.name, name(job), &standing, job.state.word(), job.action];
    Vec::from_iter(targets.chain(own)).join(" ")
}
