//! The bytes under a [`Socket`](super::Socket): TCP or a Unix socket, with a deadline until login
//! and a watchdog after it.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use socket2::{Domain, SockAddr, TcpKeepalive, Type};

use super::stall::Watchdog;

/// Short enough to keep a NAT's entry alive during a long query, and to notice a dead peer in minutes.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);

/// A server sends a long result a few kilobytes at a time. A reader that keeps up is woken for each piece, at
/// a cost to both. So once a reply is long, a short read is followed by a pause in which pieces gather.
const LONG_REPLY: u64 = 512 * 1024;
const SHORT_READ: usize = 48 * 1024;
const GATHERING: Duration = Duration::from_micros(500);

#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Address {
    #[display("{}:{port}", if host.contains(':') { format!("[{host}]") } else { host.clone() })]
    Tcp { host: String, port: u16 },
    #[display("{}", _0.display())]
    Unix(PathBuf),
}

impl Address {
    /// Whether no network lies between us and the server, on which another machine could pose as it.
    pub fn is_on_this_machine(&self) -> bool {
        match self {
            Address::Tcp { host, .. } => ["localhost", "127.0.0.1", "::1"].contains(&host.as_str()),
            Address::Unix(_) => true,
        }
    }
}

/// Shuts a socket down from any thread, which wakes its reader with an error. It does not keep it open.
#[derive(Clone, Debug)]
pub struct Closer(Weak<socket2::Socket>);

impl Closer {
    pub fn close(&self) {
        if let Some(socket) = self.0.upgrade() {
            // It fails only when the socket is closed already.
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

pub(super) struct Link {
    socket: Arc<socket2::Socket>,
    deadline: Option<Instant>,
    pub watchdog: Option<Watchdog>,
    /// While it is set, a read that has waited this long fails with `WouldBlock`, and can be tried again.
    patience: Option<Duration>,
    /// Received since the last request was sent.
    reply_bytes: u64,
    caught_up: bool,
}

impl Link {
    /// Each address that the host resolves to gets the whole timeout, so a dead one cannot use it up.
    pub fn open(address: &Address, timeout: Option<Duration>) -> io::Result<Link> {
        match address {
            Address::Unix(path) => Link::dial(Domain::UNIX, &SockAddr::unix(path)?, timeout),
            Address::Tcp { host, port } => {
                let mut failure = io::Error::other("the host name has no address");
                for resolved in resolve(host, *port, timeout)? {
                    match Link::dial_tcp(resolved, timeout) {
                        Ok(link) => return Ok(link),
                        Err(error) => failure = error,
                    }
                }
                Err(failure)
            }
        }
    }

    fn dial_tcp(address: SocketAddr, timeout: Option<Duration>) -> io::Result<Link> {
        let link = Link::dial(Domain::for_address(address), &address.into(), timeout)?;
        link.socket.set_tcp_nodelay(true)?;
        let keepalive = TcpKeepalive::new().with_time(KEEPALIVE_IDLE).with_interval(KEEPALIVE_INTERVAL);
        link.socket.set_tcp_keepalive(&keepalive)?;
        Ok(link)
    }

    fn dial(domain: Domain, address: &SockAddr, timeout: Option<Duration>) -> io::Result<Link> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let socket = socket2::Socket::new(domain, Type::STREAM, None)?;
        match timeout {
            Some(timeout) => socket.connect_timeout(address, timeout)?,
            None => socket.connect(address)?,
        }
        Ok(Link {
            socket: Arc::new(socket),
            deadline,
            watchdog: None,
            patience: None,
            reply_bytes: 0,
            caught_up: false,
        })
    }

    pub fn closer(&self) -> Closer {
        Closer(Arc::downgrade(&self.socket))
    }

    pub fn peer(&self) -> Option<SocketAddr> {
        self.socket.peer_addr().ok()?.as_socket()
    }

    pub fn replace_deadline(&mut self, watchdog: Option<Watchdog>) -> io::Result<()> {
        (self.deadline, self.watchdog) = (None, watchdog);
        self.set_timeouts(self.watchdog.as_ref().map(Watchdog::period))
    }

    pub fn set_patience(&mut self, patience: Option<Duration>) -> io::Result<()> {
        self.patience = patience;
        self.socket.set_read_timeout(patience.or(self.watchdog.as_ref().map(Watchdog::period)))
    }

    fn set_timeouts(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.socket.set_read_timeout(timeout)?;
        self.socket.set_write_timeout(timeout)
    }

    fn apply_deadline(&self) -> io::Result<()> {
        let Some(deadline) = self.deadline else { return Ok(()) };
        let left = deadline.saturating_duration_since(Instant::now());
        // A timeout that rounds to zero would mean none.
        if left < Duration::from_millis(1) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.set_timeouts(Some(left))
    }

    fn attempt(&self, mut call: impl FnMut(&socket2::Socket) -> io::Result<usize>) -> io::Result<usize> {
        let mut is_suspect = false;
        loop {
            self.apply_deadline()?;
            match call(&self.socket) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && self.patience.is_none() => {
                    self.watchdog.as_ref().ok_or(io::ErrorKind::TimedOut)?.judge(&mut is_suspect)?;
                }
                result => return result,
            }
        }
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.caught_up && self.reply_bytes > LONG_REPLY {
            std::thread::sleep(GATHERING);
        }
        let count = self.attempt(|mut socket| socket.read(buffer))?;
        self.caught_up = count < SHORT_READ.min(buffer.len());
        self.reply_bytes = self.reply_bytes.saturating_add(count as u64);
        Ok(count)
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.reply_bytes = 0;
        self.attempt(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The system's resolver takes no timeout, so it runs on a thread that can be left behind.
fn resolve(host: &str, port: u16, timeout: Option<Duration>) -> io::Result<Vec<SocketAddr>> {
    if let Ok(ip) = host.parse::<IpAddr>() {
        return Ok(vec![SocketAddr::new(ip, port)]);
    }
    let (sender, receiver) = mpsc::channel();
    let name = (host.to_owned(), port);
    std::thread::Builder::new().spawn(move || sender.send(name.to_socket_addrs().map(Vec::from_iter)))?;
    receiver.recv_timeout(timeout.unwrap_or(Duration::MAX)).map_err(|_| io::ErrorKind::TimedOut)?
}
