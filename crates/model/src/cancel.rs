//! Stopping a connection's work from another thread.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

pub trait Cancel: Send + Sync {
    /// Stops the connection's query on the server, if it has one, and makes a call that waits for it return an
    /// error promptly, even if the server has gone silent. Takes at most a few seconds.
    fn cancel(&self);

    /// The lock that the connection's query is waiting for, in words that follow "waiting for". `None` if there is
    /// none, or the server cannot be asked.
    fn awaited_lock(&self) -> Option<String>;

    /// Whether the server says that it is running the connection's query. Waiting for a lock or for the client is not
    /// work. False if the server cannot be asked.
    fn is_at_work(&self) -> bool {
        false
    }
}

/// For a connection that does its work in this process, and looks at the flag now and then.
#[derive(Default)]
pub struct CancelFlag(AtomicBool);

impl CancelFlag {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_set() { Err(Error::interrupted()) } else { Ok(()) }
    }
}

impl Cancel for CancelFlag {
    fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn awaited_lock(&self) -> Option<String> {
        None
    }
}
