//! Internal to rowproof: `rowproof serve`. It connects to no database, and learns about runs only from the store.
//!
//! The `scheduler` runs a folder of jobs in worker processes. The `listener` serves the `api` and the `pages`, which
//! see the scheduler only through `Control`. All three take what is known of a job from `standing`.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod api;
mod control;
mod files;
mod http;
mod listener;
mod pages;
mod proofs;
mod scheduler;
mod selection;
mod standing;
#[cfg(test)]
mod tests;
mod token;
mod watch;

pub use control::{Check, Control, Download, JobCommand, JobState, JobStatus};
pub use listener::Listener;
pub use scheduler::{
    Definition, FileHash, Mistake, Outline, Pulse, Round, Schedule, Scheduler, Settings, TargetOutcome,
    Webhook, Workers, record_worker_errors,
};
pub use selection::{Claims, Counting};
pub use standing::Extent;
pub use token::own_token;
