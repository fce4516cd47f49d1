//! Asking, over a second connection, whether a silent session is at work, or waits for a lock.

use std::sync::Arc;

use rowproof_net::Inquiry;

use super::Client;
use crate::config::{Config, Endpoint};

/// `endpoint` leads to the very server of the session whose process is `process`.
pub fn about(process: i32, config: Arc<Config>, endpoint: Endpoint) -> Inquiry {
    Box::new(move || is_at_work(process, &config, &endpoint))
}

pub fn is_at_work(process: i32, config: &Arc<Config>, endpoint: &Endpoint) -> bool {
    Client::unwatched(config, endpoint).is_ok_and(|mut client| {
        let query = query(process, client.canceller.process());
        client.read(&[&query]).is_ok_and(|results| results.iter().any(|rows| !rows.is_empty()))
    })
}

/// Behind a pooler, which makes its process numbers up, it finds none.
pub fn awaited_lock(process: i32, config: &Arc<Config>, endpoint: &Endpoint) -> Option<String> {
    let query = format!(
        "SELECT concat('a lock on ', relation::regclass, ', behind process ',
            array_to_string(pg_catalog.pg_blocking_pids(pid), ', '))
         FROM pg_catalog.pg_locks WHERE pid = {process} AND relation IS NOT NULL AND NOT granted"
    );
    let results = Client::unwatched(config, endpoint).ok()?.read(&[&query]).ok()?;
    results.into_iter().flatten().flatten().flatten().next()
}

/// A pooler makes its process numbers up, which shows in the asker's own. Any session of this user may then be
/// the one.
fn query(process: i32, asker: i32) -> String {
    format!(
        "SELECT 1 FROM pg_catalog.pg_stat_activity
         WHERE (pid = {process} OR pg_backend_pid() <> {asker} AND pid <> pg_backend_pid()
                AND usename = session_user AND application_name = current_setting('application_name'))
           AND state NOT LIKE 'idle%' AND coalesce(wait_event_type, '') NOT IN ('Client', 'Lock')"
    )
}
