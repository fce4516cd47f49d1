//! Stopping a query, or asking after it, from a second connection.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rowproof_model::{Cancel, Result};
use rowproof_net::{Address, Closer};

use super::address::Settings;
use super::catalog::TOUCH;
use super::login::{log_in, log_in_to_cancel};
use super::query::{Record, ask, ask_one};
use super::session::{Facts, INSTANCE};
use super::wire::{Activity, Wire};

/// For the second connection's whole life.
const TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Canceller {
    pub settings: Arc<Settings>,
    peer: Address,
    instance: String,
    connection_id: u64,
    activity: Arc<Activity>,
    closer: Closer,
}

impl Canceller {
    pub fn new(settings: &Arc<Settings>, wire: &Wire, facts: &Facts) -> Canceller {
        Canceller {
            settings: Arc::clone(settings),
            peer: wire.socket.peer(),
            instance: facts.instance.clone(),
            connection_id: facts.connection_id,
            activity: Arc::clone(&wire.activity),
            closer: wire.socket.closer(),
        }
    }

    /// Whether the session is running a statement, and waits neither for us nor for a lock.
    pub fn is_working(&self) -> Result<bool> {
        let wire = log_in(&self.settings, &self.peer, self.settings.timeout.or(self.settings.stall_limit))?;
        let query = format!(
            "SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = {} AND COMMAND <> 'Sleep' \
             AND COALESCE(STATE, '') NOT REGEXP '(to|from) (net|client)$|^Waiting for .*lock$'",
            self.connection_id
        );
        Ok(!self.ask_same_server(wire, &query)?.is_empty())
    }

    fn kill_query(&self) -> Result<()> {
        let wire = log_in_to_cancel(&self.settings, &self.peer, TIMEOUT)?;
        self.ask_same_server(wire, &format!("KILL QUERY {}", self.connection_id)).map(drop)
    }

    fn ask_same_server(&self, mut wire: Wire, statement: &str) -> Result<Vec<Record>> {
        // After a restart, or behind a load balancer, the number may be someone else's.
        let is_same_server = ask_one(&mut wire, INSTANCE)?.text(0) == self.instance;
        let answer = if is_same_server { ask(&mut wire, statement) } else { Ok(Vec::new()) };
        wire.quit();
        answer
    }
}

impl Cancel for Canceller {
    fn cancel(&self) {
        if self.activity.cancelled.swap(true, Ordering::SeqCst) {
            return;
        }
        self.closer.close();
        // ProxySQL stops the query of a client that has left, and would take the number for one of its own sessions'.
        if self.activity.busy.load(Ordering::SeqCst) && self.settings.is_proxysql.get() != Some(&true) {
            // If this fails, the query still ends when it next writes to the closed socket.
            let _ = self.kill_query();
        }
    }

    fn is_at_work(&self) -> bool {
        self.activity.busy.load(Ordering::SeqCst) && self.is_working().unwrap_or(false)
    }

    fn awaited_lock(&self) -> Option<String> {
        let query = format!(
            "SELECT STATE, INFO FROM information_schema.PROCESSLIST WHERE ID = {} \
             AND STATE REGEXP '^Waiting for .*(lock|flush)$'",
            self.connection_id
        );
        let wire = log_in(&self.settings, &self.peer, Some(TIMEOUT)).ok()?;
        let record = self.ask_same_server(wire, &query).ok()?.pop()?;
        let lock = record.text(0).strip_prefix("Waiting for ")?;
        let table = record.text(1).strip_prefix(TOUCH.0).and_then(|rest| rest.strip_suffix(TOUCH.1));
        Some(table.map_or_else(|| format!("a {lock}"), |table| format!("a {lock} on {table}")))
    }
}
