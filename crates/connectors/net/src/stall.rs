//! Telling a stalled connection from a long query.
//!
//! TCP's keepalive notices a dead host, but not a proxy or a server that holds the connection open and says
//! nothing. Silence alone proves nothing either, since a query may sort for an hour. So the server is asked.

use std::io;
use std::time::Duration;

use rowproof_model::{Error, Result};

const DEFAULT_LIMIT: Duration = Duration::from_secs(300);
/// A socket's timeout that rounds to zero would mean none.
const SHORTEST_LIMIT: Duration = Duration::from_millis(2);

const HELP: &str = "check the network, and whether another session has a table locked; stall_timeout \
    (PostgreSQL) or stall-timeout (MySQL) in the URL allows more seconds";

/// The limit that the parameter `name` sets with `text`, or the default.
pub fn stall_limit(name: &str, text: Option<&str>) -> Result<Option<Duration>> {
    let Some(text) = text else { return Ok(Some(DEFAULT_LIMIT)) };
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let limit = limit.ok_or_else(|| {
        Error::new(format!("{name} is not a number of seconds"))
            .with_help(format!("write {name}=600, or 0 for no limit"))
    })?;
    Ok((!limit.is_zero()).then(|| limit.max(SHORTEST_LIMIT)))
}

/// Asks, over another connection, whether the server is working on this one's request. Waiting for the client
/// or for a lock is not work, and no answer is a no.
pub type Inquiry = Box<dyn Fn() -> bool + Send + Sync>;

pub(super) struct Watchdog {
    pub limit: Duration,
    pub inquiry: Option<Inquiry>,
}

impl Watchdog {
    /// How long one wait on the socket lasts. The server is asked halfway, so that a reply which it has just
    /// finished has the other half in which to arrive.
    pub fn period(&self) -> Duration {
        self.limit / 2
    }

    /// Called after each silent period of one wait, with `is_suspect` false at first.
    pub fn judge(&self, is_suspect: &mut bool) -> io::Result<()> {
        if *is_suspect {
            let limit = self.limit;
            let cause = format!(
                "it has stalled for {limit:?}, with no sign that the server is working on the request"
            );
            return Err(io::Error::other(Error::new(cause).with_help(HELP)));
        }
        *is_suspect = !self.inquiry.as_ref().is_some_and(|is_working| is_working());
        Ok(())
    }
}
