//! A blocking client that sends a pipeline and hands out the replies without copying them.

mod cancel;
mod copy;
mod error;
mod inquiry;
mod login;
mod pipeline;
mod stream;
mod wire;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use postgres_protocol::message::frontend;
use rowproof_model::{Error, ErrorKind, Result};
use rowproof_net::Address;
use rowproof_sql::Logged;

pub use self::cancel::Canceller;
use self::error::ServerError;
pub use self::error::{Failure, garbled};
pub use self::pipeline::Pipeline;
pub use self::stream::{Stream, Streamed};
use self::wire::Wire;
pub use self::wire::{Announced, Cursor};
use super::config::{Config, Endpoint};

const LONGEST_MESSAGE: usize = i32::MAX as usize;

/// How often a login or a short query is tried, when a standby cancels it to make way for replay.
pub const CONFLICT_TRIES: u32 = 10;

/// One row as text. Catalog queries return few enough for copies not to matter.
pub type Record = Vec<Option<String>>;

pub enum Reply<'a> {
    /// The OID and modifier of each column's type, with domains resolved.
    Columns(Vec<(u32, i32)>),
    Record(Record),
    /// What `COPY TO` sends, a row at a time.
    Copied(&'a [u8]),
    /// A statement ran to its end, with the number of rows that it read or wrote, if it counts them.
    Complete(Option<u64>),
    Planned,
    /// The pipeline is over.
    Ready,
}

pub struct Client {
    wire: Wire,
    canceller: Arc<Canceller>,
    broken: bool,
    /// The server and the database, as the log names them.
    name: String,
    /// The statements that await an answer. Each is timed from the sending of its pipeline, because the server holds
    /// back short answers until the pipeline ends.
    logged: std::vec::IntoIter<Logged>,
    /// Whether the caller rolls back after a refusal, and so may go back to a savepoint.
    pub keeps_failed_transactions: bool,
}

impl Client {
    pub fn connect(config: &Arc<Config>, endpoint: &Endpoint) -> Result<Client> {
        let mut client = Client::unwatched(config, endpoint)?;
        let peer = Endpoint { address: client.wire.socket.peer(), ..endpoint.clone() };
        client.wire.socket.excuse_silence(inquiry::about(client.canceller.process(), config.clone(), peer));
        Ok(client)
    }

    /// A session whose silence nobody inquires into.
    fn unwatched(config: &Arc<Config>, endpoint: &Endpoint) -> Result<Client> {
        Client::log_in(config, endpoint, None)
    }

    /// `parameter` is one more for the startup message.
    fn log_in(config: &Arc<Config>, endpoint: &Endpoint, parameter: Option<(&str, &str)>) -> Result<Client> {
        let (wire, key) = login::log_in(config, endpoint, parameter)?;
        let canceller = Arc::new(Canceller::new(config.clone(), endpoint, &wire.socket, key));
        let (name, logged) = (format!("{}/{}", endpoint.address, config.database), Default::default());
        Ok(Client { wire, canceller, name, logged, broken: false, keeps_failed_transactions: false })
    }

    /// A new session at the same address.
    pub fn another(&self) -> Result<Client> {
        Client::connect(&self.canceller.config, &self.canceller.endpoint)
    }

    pub fn process(&self) -> i32 {
        self.canceller.process()
    }

    pub fn peer(&self) -> Address {
        self.wire.socket.peer()
    }

    pub fn announced(&self) -> &Announced {
        &self.wire.announced
    }

    /// `None` on a Unix socket, which crosses no network.
    pub fn is_encrypted(&self) -> Option<bool> {
        matches!(self.wire.socket.address(), Address::Tcp { .. }).then(|| self.wire.socket.is_encrypted())
    }

    pub fn canceller(&self) -> Arc<Canceller> {
        self.canceller.clone()
    }

    pub fn is_usable(&self) -> bool {
        !self.broken && !self.canceller.cancelled.load(SeqCst)
    }

    /// Ends the session if the server is still working on a pipeline, rather than read the rest.
    pub fn abandon(&mut self) {
        if self.canceller.busy.load(SeqCst) {
            self.broken = true;
            self.canceller.hang_up();
        }
    }

    /// The server stops reading while its replies go unread. So a pipeline in which long replies come
    /// before long requests must be small enough for the socket's buffers.
    pub fn send(&mut self, pipeline: Pipeline) -> Result<()> {
        let (request, texts) = pipeline.finish();
        self.send_request(&request, texts)
    }

    fn send_request(&mut self, request: &[u8], texts: Vec<String>) -> Result<()> {
        self.abandon();
        if !self.is_usable() {
            let closed = Error::new("the connection was closed by an earlier failure").with_help("run again");
            return Err(self.lost(closed.with_kind(ErrorKind::Disconnected)));
        }
        self.canceller.busy.store(true, SeqCst);
        self.logged = Vec::from_iter(texts.iter().map(|sql| Logged::start(&self.name, sql))).into_iter();
        self.wire.socket.send(request).map_err(|error| self.lost(error))
    }

    /// The next reply. A `Failure::Server` ends the pipeline, and its transaction is rolled back.
    #[inline]
    pub fn reply(&mut self) -> Result<Reply<'_>, Failure> {
        let (tag, size) = match self.arrival() {
            Ok((b'E', size)) => return Err(self.refusal(size)),
            Ok(arrival) => arrival,
            Err(error) => return Err(self.lost(error).into()),
        };
        let body = self.wire.take(size)?;
        if matches!(tag, b'T' | b'C' | b'3')
            && let Some(mut logged) = self.logged.next()
        {
            logged.done(if tag == b'C' { row_count(body) } else { None });
        }
        Ok(match tag {
            b'd' => Reply::Copied(body),
            b'D' => Reply::Record(record(body).ok_or_else(garbled)?),
            b'T' => Reply::Columns(columns(body).ok_or_else(garbled)?),
            b'C' => Reply::Complete(row_count(body)),
            b'3' => Reply::Planned,
            b'Z' => {
                self.canceller.busy.store(false, SeqCst);
                Reply::Ready
            }
            _ => return Err(garbled().into()),
        })
    }

    /// Sends a pipeline, and returns the rows of each statement that it executes.
    pub fn run(&mut self, pipeline: Pipeline) -> Result<Vec<Vec<Record>>, Failure> {
        self.send(pipeline)?;
        let (mut results, mut records) = (Vec::new(), Vec::new());
        loop {
            match self.reply()? {
                Reply::Record(record) => records.push(record),
                Reply::Complete(_) => results.push(std::mem::take(&mut records)),
                Reply::Ready => return Ok(results),
                Reply::Columns(_) | Reply::Copied(_) | Reply::Planned => {}
            }
        }
    }

    /// Runs short statements that only read, again if need be.
    pub fn read(&mut self, statements: &[&str]) -> Result<Vec<Vec<Record>>, Failure> {
        despite_conflicts(|| {
            let mut pipeline = Pipeline::default();
            statements.iter().try_for_each(|sql| pipeline.execute(sql))?;
            self.run(pipeline)
        })
    }

    /// Waits until the whole of a message that matters is in the buffer.
    #[inline]
    fn arrival(&mut self) -> Result<(u8, usize)> {
        loop {
            let (tag, size) = self.wire.peek(LONGEST_MESSAGE)?;
            if !matches!(tag, b'1' | b'2' | b't' | b'n' | b'H' | b'c') {
                return self.wire.wait_for(size).map(|()| (tag, size));
            }
            self.wire.take(size)?;
        }
    }

    #[cold]
    fn refusal(&mut self, size: usize) -> Failure {
        self.logged = Default::default();
        let error = match self.wire.take(size) {
            Ok(body) => ServerError::parse(body),
            Err(error) => return self.lost(error).into(),
        };
        if error.fatal || self.canceller.cancelled.load(SeqCst) {
            return self.lost(error.into()).into();
        }
        match self.roll_back() {
            Ok(()) => error.into(),
            Err(_) => self.lost(error.into()).into(),
        }
    }

    fn roll_back(&mut self) -> Result<()> {
        if self.in_transaction_when_ready()? && !self.keeps_failed_transactions {
            self.wire.send(|out| frontend::query("ROLLBACK", out))?;
            if self.in_transaction_when_ready()? {
                return Err(garbled());
            }
        }
        self.canceller.busy.store(false, SeqCst);
        Ok(())
    }

    fn in_transaction_when_ready(&mut self) -> Result<bool> {
        loop {
            if let (b'Z', status) = self.wire.receive_at_most(LONGEST_MESSAGE)? {
                return Ok(status != b"I");
            }
        }
    }

    #[cold]
    fn lost(&mut self, error: Error) -> Error {
        self.broken = true;
        match error.kind() {
            _ if self.canceller.cancelled.load(SeqCst) => Error::interrupted(),
            // A standby ends a session that is in replay's way without a word, if it was waiting to send rows.
            ErrorKind::Disconnected if self.announced().is_standby => error.with_kind(ErrorKind::Cancelled),
            _ => error,
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.abandon();
        if self.is_usable() {
            // Only a courtesy, which keeps a line out of the server's log.
            let _ = self.wire.send(|out| {
                frontend::terminate(out);
                Ok(())
            });
        }
    }
}

fn despite_conflicts<T>(mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    for _ in 1..CONFLICT_TRIES {
        match attempt() {
            Err(Failure::Server(refusal)) if refusal.is_conflict() => {}
            outcome => return outcome,
        }
    }
    attempt()
}

/// From a tag such as `COPY 3` or `INSERT 0 1`.
fn row_count(body: &[u8]) -> Option<u64> {
    str::from_utf8(Cursor(body).until_nul()?).ok()?.rsplit(' ').next()?.parse().ok()
}

fn record(body: &[u8]) -> Option<Record> {
    let mut cursor = Cursor(body);
    let text = |field| String::from_utf8_lossy(field).into_owned();
    (0..cursor.i16()?).map(|_| Some(cursor.field()?.map(text))).collect()
}

fn columns(body: &[u8]) -> Option<Vec<(u32, i32)>> {
    let mut cursor = Cursor(body);
    (0..cursor.i16()?)
        .map(|_| {
            let (_name, _table, _number) = (cursor.until_nul()?, cursor.i32()?, cursor.i16()?);
            let (oid, _size, modifier, _format) =
                (cursor.i32()?, cursor.i16()?, cursor.i32()?, cursor.i16()?);
            Some((oid.cast_unsigned(), modifier))
        })
        .collect()
}
