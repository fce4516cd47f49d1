//! The page that lists the jobs, each job's own page, and their buttons.

mod card;
mod commands;
mod list;
mod page;
mod view;

pub(super) use self::commands::{command, confirm};
pub(super) use self::list::all;
pub(super) use self::page::one;
use crate::control::{JobState, JobStatus};

/// A broken file goes by the name of the job that it held, so that the job keeps its page and its place.
fn name(job: &JobStatus) -> &str {
    job.held_job.as_deref().unwrap_or(&job.name)
}

fn is_busy(job: &JobStatus) -> bool {
    matches!(job.state, JobState::Running | JobState::Queued)
}

fn lines(text: &str) -> String {
    text.lines().map(rowproof_formats::text::visible).collect::<Vec<_>>().join("\n")
}
