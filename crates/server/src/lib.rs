//! Internal to rowproof: `rowproof serve`. It connects to no database, and learns about runs only from the store.
//!
//! The `scheduler` runs a folder of jobs in worker processes. The `listener` serves the `api` and the `pages`, which
//! see the scheduler only through `Control`. All three take a watch's state from `watch`.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod api;
mod control;
mod files;
mod http;
mod listener;
mod pages;
mod proofs;
mod scheduler;
#[cfg(test)]
mod tests;
mod token;
mod watch;

pub use control::{Control, Download, JobCommand, JobState, JobStatus};
pub use listener::Listener;
pub use scheduler::{
    Definition, FileHash, Round, Schedule, Scheduler, Settings, TargetOutcome, Webhook, Workers,
    record_worker_errors,
};
pub use token::own_token;
