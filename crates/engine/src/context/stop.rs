//! Ending a run early, and its queries with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rowproof_model::{Cancel, Error, Result};

#[derive(Default)]
pub struct Stop {
    requested: AtomicBool,
    /// The connections in use.
    busy: Mutex<Vec<Arc<dyn Cancel>>>,
    wake: Condvar,
}

/// While it exists, a stop cancels its connection's query.
pub(crate) struct CancelGuard<'a> {
    stop: &'a Stop,
    canceller: Arc<dyn Cancel>,
}

impl Stop {
    /// Ends every wait, and returns once the servers have been told to cancel their queries.
    pub fn request(&self) {
        // Held throughout, so that no worker can finish, and let the process exit, before its cancel is sent.
        let mut busy = self.busy.lock();
        self.requested.store(true, Ordering::Relaxed);
        self.wake.notify_all();
        std::thread::scope(|scope| {
            for canceller in busy.drain(..) {
                scope.spawn(move || canceller.cancel());
            }
        });
    }

    pub fn is_requested(&self) -> bool {
        self.requested.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// The real cause of `error`. After a stop, a query fails only because it was cancelled.
    pub(crate) fn cause(&self, error: Error) -> Error {
        self.check().err().unwrap_or(error)
    }

    pub(crate) fn wait(&self, duration: Duration) {
        self.wake.wait_while_for(&mut self.busy.lock(), |_| !self.is_requested(), duration);
    }

    pub(crate) fn guard(&self, canceller: Arc<dyn Cancel>) -> Result<CancelGuard<'_>> {
        let mut busy = self.busy.lock();
        self.check()?;
        busy.push(Arc::clone(&canceller));
        Ok(CancelGuard { stop: self, canceller })
    }
}

/// Lets one stop follow another.
impl Cancel for Stop {
    fn cancel(&self) {
        self.request();
    }

    fn awaited_lock(&self) -> Option<String> {
        None
    }
}

impl Drop for CancelGuard<'_> {
    fn drop(&mut self) {
        let mut busy = self.stop.busy.lock();
        if let Some(at) = busy.iter().position(|other| Arc::ptr_eq(other, &self.canceller)) {
            busy.swap_remove(at);
        }
    }
}
