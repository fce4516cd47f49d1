//! What each server says of itself, before a run's work and after it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rowproof_model::{Connection, Result, Server, Side, Sides};

use super::{Context, threads};

/// How long a server is given to say where its log ends, after a run that finished and after one that did not.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_AFTER_FAILURE: Duration = Duration::from_secs(1);

impl Context {
    /// Asks the server, and keeps its first answer.
    pub(crate) fn server(&self, side: Side) -> Result<Server> {
        let server = self.connect(side)?.server().map_err(|error| error.on(side))?;
        self.first_answers[side].get_or_init(|| server.clone());
        Ok(server)
    }

    /// What the servers said when the run was planned. One that was not reached is absent.
    pub fn servers_before(&self) -> Sides<Option<Server>> {
        Sides::from_fn(|side| {
            let first = self.first_answers[side].get()?.clone();
            Some(Server {
                position: self.versions[side].position.get().cloned().unwrap_or(first.position),
                ..first
            })
        })
    }

    /// The `Server::position` of each of `servers_now`.
    pub fn positions(&self, has_failed: bool) -> Sides<Option<String>> {
        self.servers_now(has_failed).map(|server| server?.position)
    }

    /// What each server says now, if it was reached and answers soon. After a failure, which may be a server's or the
    /// user's wish to stop, no new connection is made.
    pub fn servers_now(&self, has_failed: bool) -> Sides<Option<Server>> {
        threads::both(|side| {
            self.first_answers[side].get()?;
            let pool = &self.pools[side];
            if has_failed {
                return within(PATIENCE_AFTER_FAILURE, &mut *pool.take_idle()?).ok();
            }
            let ask = || within(PATIENCE, &mut *self.connect(side)?);
            // A server may have closed the connections that sat idle.
            let again = |_| {
                pool.drop_idle();
                ask()
            };
            ask().or_else(again).ok()
        })
    }
}

fn within(limit: Duration, connection: &mut dyn Connection) -> Result<Server> {
    let ((waiting, answered), canceller) = (mpsc::channel::<()>(), connection.canceller());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if answered.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                canceller.cancel();
            }
        });
        let _waiting = waiting;
        connection.server()
    })
}
