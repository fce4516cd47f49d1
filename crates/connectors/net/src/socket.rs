//! A connection to a server, read through one reused buffer that protocol code borrows from.

use std::io::{self, BufReader, Read, Write};
use std::time::{Duration, Instant};

use rowproof_model::{Error, ErrorKind, Result};
use rustls::ClientConnection;

use super::link::Link;
use super::stall::Watchdog;
use super::{Address, Closer, Inquiry, Tls, certificate, tls};

const BUFFER_SIZE: usize = 256 * 1024;
/// rustls asks for 4 KB at a time, which would be a system call each.
const CIPHERTEXT_BUFFER_SIZE: usize = 64 * 1024;
/// A timeout that rounds to zero would mean none.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

pub struct Socket {
    transport: Transport,
    address: Address,
    logged_in: bool,
    buffer: Vec<u8>,
    /// `buffer[start..end]` has arrived and is not yet consumed.
    start: usize,
    end: usize,
}

impl Socket {
    /// The timeout keeps running, through TLS and login, until [`Socket::finish_login`].
    pub fn connect(address: &Address, timeout: Option<Duration>) -> Result<Socket> {
        let link = Link::open(address, timeout).map_err(|error| failure(address, false, &error))?;
        Ok(Socket {
            transport: Transport { link: BufReader::with_capacity(CIPHERTEXT_BUFFER_SIZE, link), tls: None },
            address: address.clone(),
            logged_in: false,
            buffer: vec![0; BUFFER_SIZE],
            start: 0,
            end: 0,
        })
    }

    /// Stops the connect timeout: from here on, only a silence of `stall_limit` ends a read or a write.
    pub fn finish_login(&mut self, stall_limit: Option<Duration>) -> Result<()> {
        self.logged_in = true;
        let watchdog = stall_limit.map(|limit| Watchdog { limit, inquiry: None });
        self.transport.link.get_mut().replace_deadline(watchdog).map_err(|error| self.failure(&error))
    }

    /// Lets a silence last for as long as `inquiry` finds the server at work.
    pub fn excuse_silence(&mut self, inquiry: Inquiry) {
        if let Some(watchdog) = &mut self.transport.link.get_mut().watchdog {
            watchdog.inquiry = Some(inquiry);
        }
    }

    /// Runs the TLS handshake. `host` is the name that the certificate must carry, where that is verified.
    pub fn start_tls(&mut self, tls: &Tls, host: &str) -> Result<()> {
        // Bytes that are already in the buffer would later be read as if they had come encrypted.
        if self.start < self.end {
            return Err(Error::new(format!(
                "{} sent unencrypted data before the TLS handshake",
                self.address
            ))
            .with_help("check that no proxy between here and the server alters the connection"));
        }
        let mut session = tls.session(host)?;
        while session.is_handshaking() || session.wants_write() {
            session
                .complete_io(&mut Duplex(&mut self.transport.link))
                .map_err(|error| self.failure(&error))?;
        }
        self.transport.tls = Some(Box::new(session));
        Ok(())
    }

    pub fn is_encrypted(&self) -> bool {
        self.transport.tls.is_some()
    }

    /// The hash of the server's certificate that `tls-server-end-point` channel binding uses (RFC 5929).
    pub fn channel_binding(&self) -> Option<Vec<u8>> {
        certificate::end_point_hash(self.transport.tls.as_ref()?.peer_certificates()?.first()?)
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The address with its host name resolved, to reach the very same server again.
    pub fn peer(&self) -> Address {
        match self.transport.link.get_ref().peer() {
            Some(peer) => Address::Tcp { host: peer.ip().to_string(), port: peer.port() },
            None => self.address.clone(),
        }
    }

    pub fn closer(&self) -> Closer {
        self.transport.link.get_ref().closer()
    }

    /// Sends all of `bytes` now.
    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.transport.send(bytes).map_err(|error| self.failure(&error))
    }

    /// Waits for the next `count` bytes, and leaves them unconsumed. The end of the stream is an error.
    #[inline]
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        if self.end - self.start < count {
            self.refill(count)?;
        }
        Ok(&self.buffer[self.start..self.start + count])
    }

    /// Waits for the next `count` bytes, and consumes them. The end of the stream is an error.
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8]> {
        self.peek(count)?;
        self.start += count;
        Ok(&self.buffer[self.start - count..self.start])
    }

    /// Whether the next `count` bytes are here within about `limit`. Those that did come are kept. It is for a stream
    /// on which silence is normal, so the caller has to notice a stall.
    #[inline]
    pub fn arrives(&mut self, count: usize, limit: Duration) -> Result<bool> {
        if self.end - self.start >= count {
            return Ok(true);
        }
        let (began, limit) = (Instant::now(), limit.max(SHORTEST_WAIT));
        self.compact(count);
        self.transport.link.get_mut().set_patience(Some(limit)).map_err(|error| self.failure(&error))?;
        let mut outcome = self.receive(count);
        while outcome.is_ok() && self.end < count && began.elapsed() < limit {
            outcome = self.receive(count);
        }
        match self.transport.link.get_mut().set_patience(None).and(outcome) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => Err(self.failure(&error)),
            _ => Ok(self.end >= count),
        }
    }

    #[cold]
    fn refill(&mut self, count: usize) -> Result<()> {
        self.compact(count);
        while self.end < count {
            self.receive(count).map_err(|error| self.failure(&error))?;
        }
        Ok(())
    }

    /// Moves what is not yet consumed, which is less than `count` bytes, to the front of the buffer.
    fn compact(&mut self, count: usize) {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        if count <= BUFFER_SIZE && self.buffer.len() > BUFFER_SIZE {
            self.buffer.truncate(BUFFER_SIZE);
            self.buffer.shrink_to_fit();
        }
    }

    /// Reads once, towards having `count` bytes.
    fn receive(&mut self, count: usize) -> io::Result<()> {
        // It grows only once it is full, so a false length costs nothing until the bytes come.
        if self.end == self.buffer.len() {
            let size = count.min(self.end.saturating_mul(2));
            self.buffer.reserve_exact(size - self.end);
            self.buffer.resize(size, 0);
        }
        match self.transport.receive(&mut self.buffer[self.end..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            received => self.end += received,
        }
        Ok(())
    }

    fn failure(&self, error: &io::Error) -> Error {
        failure(&self.address, self.logged_in, error)
    }
}

struct Transport {
    link: BufReader<Link>,
    tls: Option<Box<ClientConnection>>,
}

impl Transport {
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(session) => rustls::Stream::new(&mut **session, &mut Duplex(&mut self.link)).read(buffer),
            None => self.link.get_mut().read(buffer),
        }
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(session) = &mut self.tls else { return self.link.get_mut().write_all(bytes) };
        let mut duplex = Duplex(&mut self.link);
        let mut stream = rustls::Stream::new(&mut **session, &mut duplex);
        stream.write_all(bytes)?;
        stream.flush()
    }
}

/// Reads through the buffer, and writes past it.
struct Duplex<'a>(&'a mut BufReader<Link>);

impl Read for Duplex<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Duplex<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn failure(address: &Address, logged_in: bool, error: &io::Error) -> Error {
    let tls_error = error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>());
    if let (Some(error), false) = (tls_error, logged_in) {
        return tls::handshake_failure(error).context(format_args!("cannot set up TLS with {address}"));
    }
    let (cause, help) = match error.kind() {
        io::ErrorKind::UnexpectedEof => ("the server closed the connection".to_owned(), None),
        io::ErrorKind::TimedOut => (
            "timed out".to_owned(),
            Some("check the host, the port and any firewall between, or raise the connect timeout"),
        ),
        _ => (error.to_string(), None),
    };
    let error = if logged_in {
        let own = error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()?.help());
        let help = own.unwrap_or("check the network and the server's log, then run again");
        Error::new(format!("lost the connection to {address}: {cause}")).with_help(help)
    } else {
        Error::new(format!("cannot connect to {address}: {cause}"))
            .with_help(help.unwrap_or("check the host and the port, and that the server is running"))
    };
    error.with_kind(ErrorKind::Disconnected)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    fn pair(timeout: Option<Duration>) -> (Socket, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = Address::Tcp { host: "localhost".into(), port: listener.local_addr().unwrap().port() };
        (Socket::connect(&address, timeout).unwrap(), listener.accept().unwrap().0)
    }

    #[test]
    fn the_buffer_grows_for_one_huge_message_and_shrinks_back() {
        let (mut socket, mut server) = pair(None);
        let message: Vec<u8> = (0..3_000_000u32).map(|i| (i % 251) as u8).collect();
        std::thread::scope(|scope| {
            scope.spawn(|| server.write_all(&message).unwrap());
            assert_eq!(socket.take(7).unwrap(), &message[..7]);
            assert!(socket.take(message.len() - 7).unwrap() == &message[7..]);
        });
        server.write_all(b"ok").unwrap();
        assert_eq!(socket.take(2).unwrap(), b"ok");
        assert_eq!(socket.buffer.capacity(), BUFFER_SIZE);
    }

    #[test]
    fn a_wait_that_runs_out_keeps_what_came() {
        let (mut socket, mut server) = pair(None);
        socket.finish_login(None).unwrap();
        server.write_all(b"ab").unwrap();
        assert_eq!(socket.arrives(3, Duration::ZERO), Ok(false));
        server.write_all(b"c").unwrap();
        assert_eq!(socket.arrives(3, Duration::from_secs(60)), Ok(true));
        assert_eq!(socket.take(3).unwrap(), b"abc");
        drop(server);
        assert_eq!(socket.arrives(1, Duration::from_secs(60)).unwrap_err().kind(), ErrorKind::Disconnected);
    }

    #[test]
    fn a_claimed_length_is_not_allocated() {
        let (mut socket, mut server) = pair(None);
        server.write_all(b"short").unwrap();
        drop(server);
        assert_eq!(socket.take(usize::MAX).unwrap_err().kind(), ErrorKind::Disconnected);
        assert_eq!(socket.buffer.capacity(), BUFFER_SIZE);
    }

    #[test]
    fn the_connect_timeout_covers_the_login() {
        let (mut socket, _silent) = pair(Some(Duration::from_millis(500)));
        assert!(socket.take(1).unwrap_err().to_string().contains("timed out"));
    }

    #[test]
    fn another_thread_can_wake_a_reader() {
        let (mut socket, _silent) = pair(None);
        socket.finish_login(None).unwrap();
        let closer = socket.closer();
        std::thread::spawn(move || closer.close());
        assert_eq!(socket.take(1).unwrap_err().kind(), ErrorKind::Disconnected);
    }
}
