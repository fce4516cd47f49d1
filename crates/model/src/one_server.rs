//! Keeping all the connections of one `Database` on one server, where its address leads to several.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result};

/// How many logins are tried before a balancer is given up on.
const MAX_LOGINS: u32 = 24;

/// What a server says of itself to a new connection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// Differs between any two running servers, and changes with a restart.
    pub process: String,
    /// Identifies the server across restarts. Two servers in containers may share it.
    pub place: String,
    /// When the server started, and its time now, in seconds. `None` if it cannot say.
    pub started: Option<f64>,
    pub now: Option<f64>,
}

/// The server that the first connection reached.
#[derive(Default)]
pub struct OneServer {
    known: Mutex<Option<Instance>>,
    /// Whether the last connection was given up because every login reached another server.
    is_replaced: AtomicBool,
}

impl OneServer {
    /// Calls `log_in` until it reaches that server. A server that does not describe itself is taken on trust.
    pub fn connect<T>(&self, mut log_in: impl FnMut() -> Result<(T, Option<Instance>)>) -> Result<T> {
        for _ in 0..MAX_LOGINS {
            let (connection, instance) = log_in()?;
            if instance.is_none_or(|instance| self.admit(instance)) {
                self.is_replaced.store(false, Ordering::Relaxed);
                return Ok(connection);
            }
        }
        self.is_replaced.store(true, Ordering::Relaxed);
        // The first server may only be restarting.
        Err(Error::new("the address now leads to another server than the one that this run began with")
            .with_kind(ErrorKind::Disconnected)
            .with_help(
                "give the address of one server, and not a load balancer's; after a failover, run again",
            ))
    }

    /// Whether `instance` is the first to be seen, or the same as that one, perhaps after a restart.
    pub fn admit(&self, instance: Instance) -> bool {
        let mut known = self.lock();
        let is_same = known.as_ref().is_none_or(|known| {
            // A server that was already running when the known one was last seen cannot be its restart.
            let is_younger = instance.started.zip(known.now).is_none_or(|(started, seen)| started >= seen);
            known.process == instance.process || known.place == instance.place && is_younger
        });
        if is_same {
            *known = Some(instance);
        }
        is_same
    }

    /// For work that can begin afresh after a failover. If the address now leads only to other servers, the next
    /// connection chooses one, and the answer is true. The caller must then drop every connection that it has.
    pub fn move_on(&self) -> bool {
        let is_replaced = self.is_replaced.swap(false, Ordering::Relaxed);
        if is_replaced {
            *self.lock() = None;
        }
        is_replaced
    }

    pub fn known(&self) -> Option<Instance> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Option<Instance>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_is_the_same_server_and_a_twin_or_a_stranger_is_not() {
        let server = OneServer::default();
        let admits = |process: &str, place: &str, started, now| {
            let (process, place) = (process.to_owned(), place.to_owned());
            server.admit(Instance { process, place, started: Some(started), now: Some(now) })
        };
        assert!(admits("first", "here", 10.0, 100.0));
        assert!(!admits("twin", "here", 50.0, 101.0));
        assert!(!admits("stranger", "there", 102.0, 103.0));
        assert!(admits("restarted", "here", 104.0, 105.0));
        assert!(!admits("first", "here", 10.0, 106.0));
    }

    #[test]
    fn it_moves_on_only_from_a_server_that_has_been_replaced() {
        let server = OneServer::default();
        let connects = |name: &str| {
            let instance =
                Instance { process: name.to_owned(), place: name.to_owned(), ..Instance::default() };
            server.connect(|| Ok(((), Some(instance.clone())))).is_ok()
        };
        assert!(connects("first") && !server.move_on());
        assert!(!connects("second") && connects("first") && !server.move_on());
        assert!(!connects("second") && server.move_on());
        assert!(connects("second") && !connects("first"));
    }
}
