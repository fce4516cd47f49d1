//! Packets over a socket, and whether both ends are still in step.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rowproof_model::{Error, ErrorKind, Result};
use rowproof_net::Socket;
use rowproof_sql::Logged;

/// A packet of this size continues in the next.
const MAX_PAYLOAD: usize = 0xFF_FFFF;

/// Commands go out together up to this size. It fits the sockets' buffers, so that sending never waits for
/// a server that is itself waiting for its answers to be read.
pub(super) const PIPELINE_BYTES: usize = 32 * 1024;

#[derive(Clone, Copy)]
pub(super) enum Command {
    Quit = 0x01,
    Query = 0x03,
    BinlogDump = 0x12,
    Prepare = 0x16,
    Execute = 0x17,
    CloseStatement = 0x19,
}

/// What another thread needs to know, and to say, to stop a connection.
#[derive(Default)]
pub(super) struct Activity {
    /// Answers are on their way, or were abandoned.
    pub busy: AtomicBool,
    pub cancelled: AtomicBool,
}

pub(super) struct Wire {
    pub socket: Socket,
    pub activity: Arc<Activity>,
    /// Whether a command may be sent before the last one's answer is read. ProxySQL drops a client that does so.
    pub pipelines: bool,
    /// The statement whose answer is being read. Whoever reads that to its end says so.
    pub logged: Logged,
    /// Waits for `send_held`.
    held: Option<(Command, Vec<u8>)>,
    /// The number of the next packet in this exchange.
    sequence: u8,
    outgoing: Vec<u8>,
    /// A payload that came in several packets.
    joined: Vec<u8>,
}

impl Wire {
    pub fn new(socket: Socket) -> Wire {
        Wire {
            socket,
            activity: Arc::default(),
            pipelines: true,
            logged: Logged::default(),
            held: None,
            sequence: 0,
            outgoing: Vec::new(),
            joined: Vec::new(),
        }
    }

    /// The next payload.
    #[inline]
    pub fn read(&mut self) -> Result<&[u8]> {
        let length = self.header()?;
        if length == MAX_PAYLOAD {
            return self.read_joined();
        }
        self.socket.take(length).map_err(|error| self.activity.explain(error))
    }

    #[inline]
    fn header(&mut self) -> Result<usize> {
        let header = self.socket.take(4).map_err(|error| self.activity.explain(error))?;
        let [low, middle, high, sequence] = header.first_chunk().copied().unwrap_or_default();
        self.sequence = sequence.wrapping_add(1);
        Ok(usize::from(low) | usize::from(middle) << 8 | usize::from(high) << 16)
    }

    #[cold]
    fn read_joined(&mut self) -> Result<&[u8]> {
        self.joined.clear();
        let mut length = MAX_PAYLOAD;
        loop {
            let part = self.socket.take(length).map_err(|error| self.activity.explain(error))?;
            self.joined.extend_from_slice(part);
            if length < MAX_PAYLOAD {
                return Ok(&self.joined);
            }
            length = self.header()?;
        }
    }

    /// Sends the next packet of the exchange that is under way.
    pub fn reply(&mut self, payload: &[u8]) -> Result<()> {
        self.frame(payload);
        self.flush()
    }

    /// Starts the time of the statement whose answer is next.
    pub fn log(&mut self, sql: &str) {
        self.logged = Logged::start(self.socket.address(), sql);
    }

    /// Holds a command back until `send`.
    pub fn queue(&mut self, command: Command, body: &[u8]) {
        self.sequence = 0;
        self.frame(&[&[command as u8], body].concat());
    }

    /// Queues a second command. Call `send_held` between reading the two answers.
    pub fn queue_second(&mut self, command: Command, body: &[u8]) {
        if self.pipelines {
            self.queue(command, body);
        } else {
            self.held = Some((command, body.to_vec()));
        }
    }

    /// Sends the second command, if it could not go with the first.
    pub fn send_held(&mut self) -> Result<()> {
        let Some((command, body)) = self.held.take() else { return Ok(()) };
        self.queue(command, &body);
        self.flush()
    }

    /// Sends the queued commands. Nothing more can be sent until `finish` says that their answers are read.
    pub fn send(&mut self) -> Result<()> {
        if self.activity.busy.swap(true, Ordering::SeqCst) {
            self.outgoing.clear();
            let error = Error::new("the connection was left in the middle of a query")
                .with_kind(ErrorKind::Disconnected)
                .with_help("run again");
            return Err(self.activity.explain(error));
        }
        self.flush()
    }

    /// Frees the last payload that came in several packets.
    pub fn forget_joined(&mut self) {
        self.joined = Vec::new();
    }

    pub fn finish(&mut self) {
        self.forget_joined();
        self.activity.busy.store(false, Ordering::SeqCst);
    }

    /// Sends `command` for each of `texts`, many in a round trip, and has `read` take each one's answer.
    pub fn pipeline<T>(
        &mut self,
        command: Command,
        texts: &[impl AsRef<str>],
        mut read: impl FnMut(&mut Wire) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut answers = Vec::with_capacity(texts.len());
        while answers.len() < texts.len() {
            let (unsent, mut count) = (&texts[answers.len()..], 0);
            for text in unsent.iter().map(AsRef::as_ref) {
                if count > 0 && (!self.pipelines || self.outgoing.len() + text.len() >= PIPELINE_BYTES) {
                    break;
                }
                self.queue(command, text.as_bytes());
                count += 1;
            }
            self.send()?;
            for text in &unsent[..count] {
                self.log(text.as_ref());
                answers.push(read(self)?);
                self.logged = Logged::default();
            }
            self.finish();
        }
        Ok(answers)
    }

    pub fn is_usable(&self) -> bool {
        !self.activity.busy.load(Ordering::SeqCst) && !self.activity.cancelled.load(Ordering::SeqCst)
    }

    /// Says goodbye, so that the server does not log an aborted connection.
    pub fn quit(&mut self) {
        if self.is_usable() {
            self.queue(Command::Quit, &[]);
            // If it fails, the connection is over all the same.
            let _ = self.send();
        }
    }

    fn frame(&mut self, payload: &[u8]) {
        let ending = payload.len().is_multiple_of(MAX_PAYLOAD).then_some(&[][..]);
        for part in payload.chunks(MAX_PAYLOAD).chain(ending) {
            let [low, middle, high, ..] = part.len().to_le_bytes();
            self.outgoing.extend_from_slice(&[low, middle, high, self.sequence]);
            self.outgoing.extend_from_slice(part);
            self.sequence = self.sequence.wrapping_add(1);
        }
    }

    fn flush(&mut self) -> Result<()> {
        let sent = self.socket.send(&self.outgoing);
        self.outgoing.clear();
        self.outgoing.shrink_to(PIPELINE_BYTES);
        sent.map_err(|error| self.activity.explain(error))
    }
}

impl Activity {
    /// Cancelling closes the socket, which is no fault of the network's.
    #[cold]
    fn explain(&self, error: Error) -> Error {
        if self.cancelled.load(Ordering::SeqCst) { Error::interrupted() } else { error }
    }
}
