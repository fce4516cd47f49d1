//! Stopping a session's work from any thread.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rowproof_model::{Cancel, Result};
use rowproof_net::{Closer, Socket};

use super::{inquiry, login};
use crate::config::{Config, Encryption, Endpoint};

const CANCEL_REQUEST: u32 = 80_877_102;
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct Canceller {
    pub(super) config: Arc<Config>,
    /// Leads to the very server of the session.
    pub(super) endpoint: Endpoint,
    encryption: Encryption,
    key: Vec<u8>,
    closer: Closer,
    /// From when a pipeline is sent until the server is ready again.
    pub(super) busy: AtomicBool,
    pub(super) cancelled: AtomicBool,
}

impl Canceller {
    pub(super) fn new(config: Arc<Config>, endpoint: &Endpoint, socket: &Socket, key: Vec<u8>) -> Canceller {
        Canceller {
            config,
            endpoint: Endpoint { address: socket.peer(), ..endpoint.clone() },
            encryption: if socket.is_encrypted() { Encryption::Always } else { Encryption::Never },
            key,
            closer: socket.closer(),
            busy: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
        }
    }

    /// The number that the server gave for the session's process.
    pub(super) fn process(&self) -> i32 {
        self.key.first_chunk().copied().map_or(0, i32::from_be_bytes)
    }

    /// Ends the session, and any query that it is running.
    pub(super) fn hang_up(&self) {
        // The request goes first, because a pooler forgets the key of a client that has left. If it cannot
        // be delivered, closing the socket is all that is left to do.
        if self.busy.swap(false, SeqCst) {
            let _ = self.request();
        }
        self.closer.close();
    }

    fn request(&self) -> Result<()> {
        let mut socket = login::open(&self.config, &self.endpoint, self.encryption, Some(TIMEOUT))?;
        let length = 8 + self.key.len() as u32;
        socket.send(&[&length.to_be_bytes()[..], &CANCEL_REQUEST.to_be_bytes(), &self.key].concat())?;
        // The server answers only by closing, once it has acted.
        socket.take(1).map(drop)
    }
}

impl Cancel for Canceller {
    fn cancel(&self) {
        self.cancelled.store(true, SeqCst);
        self.hang_up();
    }

    fn awaited_lock(&self) -> Option<String> {
        inquiry::awaited_lock(self.process(), &self.config, &self.endpoint)
    }

    fn is_at_work(&self) -> bool {
        self.busy.load(SeqCst) && inquiry::is_at_work(self.process(), &self.config, &self.endpoint)
    }
}
