//! Runs the jobs in a folder on their schedules.
//!
//! `queue` and `job` decide what happens, with no I/O and no clock of their own, so that tests can drive them.
//! `service` carries out their decisions: it reads the `folder`, starts a `worker` process for each `round`, and
//! sends alerts. A job that is a watch has no rounds: `watchers` and `watch_alert` decide for it, and
//! `watch_service` carries that out.

mod alert;
mod alert_sender;
mod definition;
mod folder;
mod job;
mod logs;
mod queue;
mod round;
mod schedule;
mod service;
mod settings;
#[cfg(test)]
mod tests;
mod watch_alert;
mod watch_service;
mod watchers;
mod webhook;
mod worker;

pub use definition::{Definition, FileHash};
pub use round::{Round, TargetOutcome};
pub use schedule::Schedule;
pub use service::Scheduler;
pub use settings::Settings;
pub use webhook::Webhook;
pub use worker::{Workers, record_worker_errors};
