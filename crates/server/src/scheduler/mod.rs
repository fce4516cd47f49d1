//! Runs the jobs in a folder on their schedules.
//!
//! `queue` and `job` decide what happens, with no I/O and no clock of their own, so that tests can drive them.
//! `job_files` says what becomes of a broken file, and `stuck` of a run that makes no progress.
//! `service` carries out their decisions: it reads the `folder`, starts a `worker` process for each `round`, and
//! sends alerts, also of `other_runs`. A job that is a watch has no rounds: `watchers` and `watch_alert` decide for it, and
//! `watch_service` carries that out.

mod alert;
mod alert_sender;
mod definition;
mod folder;
mod job;
mod job_files;
mod logs;
mod other_runs;
mod outline;
mod queue;
mod round;
mod schedule;
mod service;
mod settings;
mod stuck;
#[cfg(test)]
mod tests;
mod watch_alert;
mod watch_service;
mod watchers;
mod webhook;
mod worker;

pub use definition::{Definition, FileHash, Mistake};
pub use outline::Outline;
pub use round::{Round, TargetOutcome};
pub use schedule::Schedule;
pub use service::Scheduler;
pub use settings::Settings;
pub use stuck::Pulse;
pub use webhook::Webhook;
pub use worker::{Workers, record_worker_errors};
