//! Sends each job's alerts in order, on threads, so that a slow webhook does not hold up the scheduler.

use std::collections::BTreeMap;
use std::thread::{self, JoinHandle};

use jiff::Timestamp;
use rowproof_model::{Error, Result};
use serde_json::Value;

use super::logs::Logs;
use super::queue::JobQueue;

/// At the longest back-off, this is about a day.
const MAX_TRIES: u32 = 30;

/// For each job, the alert that is being sent, and the thread that sends it.
#[derive(Default)]
pub(super) struct AlertSender(BTreeMap<String, (Value, JoinHandle<Result<()>>)>);

impl AlertSender {
    /// Records how finished attempts went, and starts those that are due.
    pub fn poll(&mut self, queue: &mut JobQueue, logs: &Logs) {
        let (settings, now) = (queue.settings, Timestamp::now());
        for (name, (body, thread)) in self.0.extract_if(.., |_, (_, thread)| thread.is_finished()) {
            let Some(alerts) = queue.jobs.get_mut(&name).map(|job| &mut job.state.alerts) else { continue };
            let Some(alert) = alerts.front_mut().filter(|alert| alert.body == body) else { continue };
            let sent = thread.join().unwrap_or_else(|_| Err(Error::new("sending broke off")));
            alert.failures += 1;
            alert.due = settings.retry_time(alert.failures, now);
            let is_over = sent.is_ok() || alert.failures >= MAX_TRIES;
            let message = match sent {
                Ok(()) => "told the webhook".to_owned(),
                Err(error) if is_over => format!("gave up on an alert to the webhook: {error}"),
                Err(error) => format!("cannot tell the webhook: {error}; trying again at {:.0}", alert.due),
            };
            logs.event(Some(&name), &message);
            alerts.drain(..usize::from(is_over));
        }
        for (name, job) in &queue.jobs {
            if let (Some(webhook), Some(alert)) = (&job.definition.webhook, job.state.alerts.front())
                && alert.due <= now
                && !self.0.contains_key(name)
            {
                let (webhook, body) = (webhook.clone(), alert.body.clone());
                if let Ok(thread) = thread::Builder::new().spawn(move || webhook.post(&body)) {
                    self.0.insert(name.clone(), (alert.body.clone(), thread));
                }
            }
        }
    }
}
