//! The protocol's framing: a tag, a length and a body, borrowed from the socket's buffer.

use std::io;

use bytes::BytesMut;
use rowproof_model::{Error, Result};
use rowproof_net::Socket;
use serde::{Deserialize, Serialize};

use super::error::garbled;

pub const HEADER_SIZE: usize = 5;

/// What the server announces about itself at login.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Announced {
    /// `15.4`, and sometimes a packager's words after it.
    pub version: String,
    pub encoding: String,
    /// Never before version 14.
    pub is_standby: bool,
}

impl Announced {
    pub fn major_version(&self) -> u32 {
        self.version
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .and_then(|major| major.parse().ok())
            .unwrap_or(0)
    }

    /// Whether the database stores text as bytes that it never checks or converts.
    pub fn stores_raw_text(&self) -> bool {
        self.encoding == "SQL_ASCII"
    }

    /// Whether text reaches us in the very bytes that are stored.
    pub fn stores_utf8(&self) -> bool {
        self.encoding == "UTF8" || self.stores_raw_text()
    }

    pub fn has_infinite_numerics(&self) -> bool {
        self.major_version() >= 14
    }

    fn note(&mut self, body: &[u8]) {
        let mut parts = body.split(|byte| *byte == 0).map(String::from_utf8_lossy);
        match (parts.next().as_deref(), parts.next()) {
            (Some("server_version"), Some(value)) => self.version = value.into(),
            (Some("server_encoding"), Some(value)) => self.encoding = value.into(),
            (Some("in_hot_standby"), Some(value)) => self.is_standby = value == "on",
            _ => {}
        }
    }
}

pub struct Wire {
    pub socket: Socket,
    pub announced: Announced,
}

impl Wire {
    pub fn new(socket: Socket) -> Wire {
        Wire { socket, announced: Announced::default() }
    }

    pub fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut out = BytesMut::new();
        write(&mut out).map_err(unsendable)?;
        self.socket.send(&out)
    }

    pub fn receive_at_most(&mut self, longest: usize) -> Result<(u8, &[u8])> {
        let (tag, size) = self.peek(longest)?;
        Ok((tag, self.take(size)?))
    }

    /// The tag and body size of the next message, after any that the server may send at any time.
    #[inline]
    pub fn peek(&mut self, longest: usize) -> Result<(u8, usize)> {
        loop {
            let &[tag, a, b, c, d] = self.socket.peek(HEADER_SIZE)? else { return Err(garbled()) };
            let size = (u32::from_be_bytes([a, b, c, d]) as usize).wrapping_sub(4);
            match tag {
                _ if size > longest => return Err(garbled()),
                b'N' | b'A' => self.take(size).map(drop)?,
                b'S' => self.announced.note(&self.socket.take(HEADER_SIZE + size)?[HEADER_SIZE..]),
                _ => return Ok((tag, size)),
            }
        }
    }

    /// Waits for all of the message that `peek` found, so that `take` cannot fail.
    #[inline]
    pub fn wait_for(&mut self, size: usize) -> Result<()> {
        self.socket.peek(HEADER_SIZE + size).map(drop)
    }

    /// The body of the message that `peek` found.
    #[inline]
    pub fn take(&mut self, size: usize) -> Result<&[u8]> {
        Ok(&self.socket.take(HEADER_SIZE + size)?[HEADER_SIZE..])
    }
}

pub fn unsendable(cause: io::Error) -> Error {
    Error::new(format!("cannot put a request into PostgreSQL's protocol: {cause}"))
        .with_help("a filter, name or password cannot hold a NUL character")
}

/// Reads big-endian fields off the front of a body. Each gives `None` if the body is too short.
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    #[inline(always)]
    pub fn i16(&mut self) -> Option<i16> {
        self.array().map(i16::from_be_bytes)
    }

    #[inline(always)]
    pub fn i32(&mut self) -> Option<i32> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline(always)]
    pub fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// A length and that many bytes; the inner `None` is NULL.
    #[inline(always)]
    pub fn field(&mut self) -> Option<Option<&'a [u8]>> {
        match self.i32()? {
            -1 => Some(None),
            size => self.0.split_off(..size.cast_unsigned() as usize).map(Some),
        }
    }

    pub fn until_nul(&mut self) -> Option<&'a [u8]> {
        let end = self.0.iter().position(|byte| *byte == 0)?;
        self.0.split_off(..=end)?.get(..end)
    }
}
