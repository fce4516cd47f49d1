//! A replication session, and the stream of decoded changes that it turns into.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, SystemTime};

use postgres_protocol::message::frontend;
use rowproof_model::{Error, ErrorKind, Result};

use super::wire::{HEADER_SIZE, unsendable};
use super::{Client, Cursor, Failure, Record, Reply, garbled};
use crate::decode::{EPOCH_DAYS, MICROS_PER_DAY};

/// A longer message is handed out in pieces, so that the socket's buffer never grows.
const PIECE_SIZE: usize = 128 * 1024;

pub enum Streamed<'a> {
    /// Every transaction that ends at or before `sent` has been sent.
    Keepalive { sent: u64, wants_reply: bool },
    /// Part of one line of the plugin's output. For a commit, `lsn` is where its record ends.
    Piece { lsn: u64, bytes: &'a [u8], is_last: bool },
}

pub struct Stream {
    client: Client,
    /// The position of the message that is being handed out, and how many of its bytes are still to come.
    unfinished: Option<(u64, usize)>,
    /// When the server was first asked for a reply, if nothing has come since.
    asked: Option<Instant>,
}

impl Stream {
    /// A replication session with the server and database of `client`. It streams nothing yet.
    pub fn beside(client: &Client) -> Result<Stream> {
        let (config, endpoint) = (&client.canceller.config, &client.canceller.endpoint);
        let client = Client::log_in(config, endpoint, Some(("replication", "database")))?;
        Ok(Stream { client, unfinished: None, asked: None })
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Sends a command or a query. Such a session knows only the simple protocol.
    pub fn send(&mut self, command: &str) -> Result<()> {
        let mut query = bytes::BytesMut::new();
        frontend::query(command, &mut query).map_err(unsendable)?;
        self.client.send_request(&query, vec![command.to_owned()])
    }

    pub fn answers_within(&mut self, limit: Duration) -> Result<bool> {
        self.arrives(HEADER_SIZE, limit)
    }

    /// The first row of the answer to `send`.
    pub fn answer(&mut self) -> Result<Record, Failure> {
        let mut first = None;
        loop {
            match self.client.reply()? {
                Reply::Record(record) => first = first.or(Some(record)),
                Reply::Ready => return Ok(first.ok_or_else(garbled)?),
                _ => {}
            }
        }
    }

    pub fn ask(&mut self, command: &str) -> Result<Record, Failure> {
        self.send(command)?;
        self.answer()
    }

    /// Runs START_REPLICATION.
    pub fn start(&mut self, command: &str) -> Result<(), Failure> {
        self.send(command)?;
        let client = &mut self.client;
        match client.arrival().map_err(|error| client.lost(error))? {
            (b'W', size) => client.wire.take(size).map(drop)?,
            (b'E', size) => return Err(client.refusal(size)),
            _ => return Err(client.lost(garbled()).into()),
        }
        // A server that streams ends when it is told to, or when the socket closes, and needs no cancel request.
        client.canceller.busy.store(false, SeqCst);
        client.logged.by_ref().for_each(|mut logged| logged.done(None));
        Ok(())
    }

    /// `None` if nothing comes within about `limit`.
    pub fn next(&mut self, limit: Duration) -> Result<Option<Streamed<'_>>> {
        while self.unfinished.is_none() {
            if !self.arrives(HEADER_SIZE, limit)? {
                return Ok(None);
            }
            let mut header = Cursor(self.client.wire.socket.peek(HEADER_SIZE)?);
            let ([tag], length) = header.array().zip(header.i32()).ok_or_else(garbled)?;
            let size = usize::try_from(length).ok().and_then(|it| it.checked_sub(4)).ok_or_else(garbled)?;
            if tag != b'd' {
                self.pass_over(tag, size)?;
                continue;
            }
            // A letter, two positions and a time.
            let lead = size.min(25);
            if !self.arrives(HEADER_SIZE + lead, limit)? {
                return Ok(None);
            }
            self.asked = None;
            let mut body = Cursor(self.client.wire.take(lead)?);
            let ([kind], lsn) = body.array().zip(body.i64().map(i64::cast_unsigned)).ok_or_else(garbled)?;
            match (kind, body.0) {
                (b'k', &[_, _, _, _, _, _, _, _, reply]) => {
                    return Ok(Some(Streamed::Keepalive { sent: lsn, wants_reply: reply != 0 }));
                }
                (b'w', rest) if rest.len() == 16 => self.unfinished = Some((lsn, size - lead)),
                _ => return Err(garbled()),
            }
        }
        self.piece(limit)
    }

    fn piece(&mut self, limit: Duration) -> Result<Option<Streamed<'_>>> {
        let (lsn, left) = self.unfinished.ok_or_else(garbled)?;
        let size = left.min(PIECE_SIZE);
        if !self.arrives(size, limit)? {
            return Ok(None);
        }
        (self.unfinished, self.asked) = ((size < left).then_some((lsn, left - size)), None);
        Ok(Some(Streamed::Piece { lsn, bytes: self.client.wire.socket.take(size)?, is_last: size == left }))
    }

    /// For a message that is not part of the stream. Only a notice leaves the stream going.
    fn pass_over(&mut self, tag: u8, size: usize) -> Result<()> {
        match tag {
            b'N' | b'S' => self.client.wire.take(size).map(drop).map_err(|error| self.client.lost(error)),
            b'E' => Err(Error::from(self.client.refusal(size))
                .context("cannot read the change log")
                .with_help("the server's log may say more")),
            _ => Err(self.client.lost(disconnected("the server stopped sending its change log"))),
        }
    }

    /// Lets the slot move on to `confirmed`, unless that is 0, and asks for a keepalive. It fails if an earlier request
    /// has gone unanswered for longer than the stall limit.
    pub fn report(&mut self, confirmed: u64) -> Result<()> {
        let silence = self.asked.get_or_insert_with(Instant::now).elapsed();
        if let Some(limit) = self.client.canceller.config.stall_limit.filter(|limit| silence > *limit) {
            return Err(self.client.lost(disconnected(&format!("the change log has stalled for {limit:?}"))));
        }
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
        let (position, now) = (confirmed.to_be_bytes(), since_1970 - EPOCH_DAYS * MICROS_PER_DAY);
        let status = [&b"r"[..], &position, &position, &position, &now.to_be_bytes(), &[1]].concat();
        self.client.copy(&status)
    }

    #[inline]
    fn arrives(&mut self, count: usize, limit: Duration) -> Result<bool> {
        self.client.wire.socket.arrives(count, limit).map_err(|error| self.client.lost(error))
    }
}

fn disconnected(message: &str) -> Error {
    Error::new(message).with_help("check the network and the server's log").with_kind(ErrorKind::Disconnected)
}
