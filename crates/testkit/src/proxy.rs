//! A TCP proxy on loopback that counts bytes, imitates a slow link, and cuts or stalls connections.

mod http;
mod trap;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

pub use http::{Answer, HttpProxy};
use trap::Trap;
pub use trap::{Effect, Way};

const CHUNK: usize = 64 * 1024;
/// Bounds what one direction of one connection has in flight, as a TCP window does.
const CHUNKS_IN_FLIGHT: usize = 32;
/// A prime, so that the pieces end at every place in a protocol's headers.
const TRICKLE: usize = 13;
const PAUSE: Duration = Duration::from_millis(2);

/// The link that a proxy imitates. The default is as fast as loopback.
#[derive(Clone, Copy, Debug, Default)]
pub struct Link {
    /// For each direction, shared by all connections.
    pub bits_per_second: Option<u64>,
    pub round_trip: Duration,
}

/// Forwards its own port to another on loopback. Dropping it closes its connections.
pub struct Proxy {
    port: u16,
    state: Arc<State>,
}

struct State {
    link: Link,
    to_server: Direction,
    to_client: Direction,
    accepted: AtomicU64,
    open: Mutex<Vec<Weak<Connection>>>,
    closed: AtomicBool,
    is_last_request: Mutex<Option<Choice>>,
    trap: Mutex<Option<Arc<Trap>>>,
}

type Choice = Box<dyn FnMut(&[u8]) -> bool + Send>;

struct Direction {
    way: Way,
    bytes: AtomicU64,
    limit: AtomicU64,
    busy_until: Mutex<Instant>,
}

struct Connection {
    client: TcpStream,
    server: TcpStream,
    loses_reply: AtomicBool,
}

impl Proxy {
    pub fn to(server_port: u16) -> Proxy {
        Proxy::throttled(server_port, Link::default())
    }

    pub fn throttled(server_port: u16, link: Link) -> Proxy {
        Proxy::start(link, move |_| server_port)
    }

    /// `choose` gives a server's port for each connection, by its number from 0.
    pub fn balancing(choose: impl Fn(usize) -> u16 + Send + 'static) -> Proxy {
        Proxy::start(Link::default(), choose)
    }

    fn start(link: Link, choose: impl Fn(usize) -> u16 + Send + 'static) -> Proxy {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot listen on loopback");
        let port = listener.local_addr().expect("a listener has an address").port();
        let state = Arc::new(State {
            link,
            to_server: Direction::new(Way::ToServer),
            to_client: Direction::new(Way::ToClient),
            accepted: AtomicU64::new(0),
            open: Mutex::default(),
            closed: AtomicBool::new(false),
            is_last_request: Mutex::default(),
            trap: Mutex::default(),
        });
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            let clients = listener.incoming().take_while(|_| !shared.closed.load(SeqCst)).flatten();
            for (number, client) in clients.enumerate() {
                // If the server is down, the client sees its connection close.
                connect(&shared, client, choose(number)).ok();
            }
        });
        Proxy { port, state }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// How many connections it has forwarded.
    pub fn connections(&self) -> u64 {
        self.state.accepted.load(SeqCst)
    }

    pub fn bytes_to_server(&self) -> u64 {
        self.state.to_server.bytes.load(SeqCst)
    }

    pub fn bytes_to_client(&self) -> u64 {
        self.state.to_client.bytes.load(SeqCst)
    }

    /// Lets exactly `bytes` more reach the clients, over all connections. From then on each connection is cut
    /// when the server next sends on it, until [`Proxy::heal`].
    pub fn cut_after(&self, bytes: u64) {
        self.state.to_client.limit.store(self.bytes_to_client().saturating_add(bytes), SeqCst);
    }

    /// Shows `is_chosen` what the clients send. The first piece that it chooses still reaches the server, and that
    /// connection is cut in place of the reply.
    pub fn lose_reply_to(&self, is_chosen: impl FnMut(&[u8]) -> bool + Send + 'static) {
        *self.state.is_last_request.lock().unwrap() = Some(Box::new(is_chosen));
    }

    /// Lets `bytes` more go `way`, over all connections, and then has `effect`.
    pub fn trap(&self, way: Way, bytes: u64, effect: Effect) {
        let sent = if way == Way::ToServer { self.bytes_to_server() } else { self.bytes_to_client() };
        self.replace_trap(Some(Trap::new(way, sent + bytes, effect)));
    }

    /// Whether the trap has had its effect, and is not yet healed.
    pub fn is_sprung(&self) -> bool {
        self.state.trap().is_some_and(|trap| trap.is_sprung())
    }

    fn replace_trap(&self, trap: Option<Trap>) {
        if let Some(old) = std::mem::replace(&mut *self.state.trap.lock().unwrap(), trap.map(Arc::new)) {
            old.is_healed.store(true, SeqCst);
        }
    }

    /// Whether every connection has been cut, or closed by both of its ends.
    pub fn is_idle(&self) -> bool {
        let mut open = self.state.open.lock().unwrap();
        open.retain(|connection| connection.strong_count() > 0);
        open.is_empty()
    }

    /// What a stall has held back is then delivered.
    pub fn heal(&self) {
        self.replace_trap(None);
        self.state.is_last_request.lock().unwrap().take();
        self.cut_after(u64::MAX);
    }

    /// Cuts the connections that are open now, and still accepts new ones.
    pub fn cut_now(&self) {
        self.state
            .open
            .lock()
            .unwrap()
            .drain(..)
            .filter_map(|open| open.upgrade())
            .for_each(|open| open.cut());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.closed.store(true, SeqCst);
        // Wakes the thread that is waiting to accept.
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok();
        self.cut_now();
        self.replace_trap(None);
    }
}

fn connect(state: &Arc<State>, client: TcpStream, server_port: u16) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let connection = Arc::new(Connection { client, server, loses_reply: AtomicBool::new(false) });
    state.accepted.fetch_add(1, SeqCst);
    state.open.lock().unwrap().push(Arc::downgrade(&connection));
    let state = Arc::clone(state);
    thread::spawn(move || {
        let Connection { client, server, loses_reply } = &*connection;
        let passes_request = |request: &[u8]| {
            let chosen = state.is_last_request.lock().unwrap().take_if(|is_chosen| is_chosen(request));
            loses_reply.fetch_or(chosen.is_some(), SeqCst);
            true
        };
        thread::scope(|scope| {
            scope.spawn(|| connection.forward(client, server, &state.to_server, &state, passes_request));
            connection.forward(server, client, &state.to_client, &state, |_| !loses_reply.load(SeqCst));
        });
    });
    Ok(())
}

impl Connection {
    /// One thread reads and another writes, so that latency delays the bytes without slowing them.
    fn forward(
        &self,
        mut from: &TcpStream,
        to: &TcpStream,
        direction: &Direction,
        state: &State,
        passes: impl Fn(&[u8]) -> bool,
    ) {
        let (sender, receiver) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
        thread::scope(|scope| {
            scope.spawn(|| deliver(receiver, to, direction, state).unwrap_or_else(|_| self.cut()));
            let mut buffer = vec![0; CHUNK];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                if !passes(&buffer[..length]) {
                    self.cut();
                    break;
                }
                if sender.send((direction.arrival(length, state.link), buffer[..length].to_vec())).is_err() {
                    break;
                }
            }
            drop(sender);
        });
    }

    fn cut(&self) {
        self.client.shutdown(Shutdown::Both).ok();
        self.server.shutdown(Shutdown::Both).ok();
    }
}

fn deliver(
    chunks: Receiver<(Instant, Vec<u8>)>,
    mut to: &TcpStream,
    direction: &Direction,
    state: &State,
) -> io::Result<()> {
    for (arrival, chunk) in chunks {
        thread::sleep(arrival.saturating_duration_since(Instant::now()));
        let mut rest = &chunk[..];
        while !rest.is_empty() {
            let length = state.meet_trap(direction)?.min(rest.len());
            let allowed = direction.admit(length);
            to.write_all(&rest[..allowed])?;
            if allowed < length {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            rest = &rest[length..];
        }
    }
    to.shutdown(Shutdown::Write)
}

impl State {
    fn trap(&self) -> Option<Arc<Trap>> {
        self.trap.lock().unwrap().clone()
    }

    /// Suffers the trap's effect if it is due, and returns how many bytes may then pass.
    fn meet_trap(&self, direction: &Direction) -> io::Result<usize> {
        let Some(trap) = self.trap() else { return Ok(CHUNK) };
        let sent = direction.bytes.load(SeqCst);
        match trap.catches(direction.way, sent).then_some(trap.effect) {
            None => Ok(trap.room(direction.way, sent).min(CHUNK as u64) as usize),
            Some(Effect::Cut | Effect::Outage) => Err(io::ErrorKind::ConnectionAborted.into()),
            Some(Effect::Trickle) => {
                thread::sleep(PAUSE);
                Ok(TRICKLE)
            }
            Some(Effect::Stall | Effect::Freeze) => {
                while !trap.is_healed.load(SeqCst) {
                    thread::sleep(PAUSE);
                }
                Ok(CHUNK)
            }
        }
    }
}

impl Direction {
    fn new(way: Way) -> Direction {
        Direction {
            way,
            bytes: AtomicU64::new(0),
            limit: AtomicU64::new(u64::MAX),
            busy_until: Mutex::new(Instant::now()),
        }
    }

    /// Books the link for `length` bytes, and says when they reach its other end.
    fn arrival(&self, length: usize, link: Link) -> Instant {
        let seconds = link.bits_per_second.map_or(0.0, |rate| length as f64 * 8.0 / rate as f64);
        let mut busy_until = self.busy_until.lock().unwrap();
        *busy_until = Instant::now().max(*busy_until) + Duration::from_secs_f64(seconds);
        *busy_until + link.round_trip / 2
    }

    /// Counts as many of `length` bytes as the limit allows, and returns that number.
    fn admit(&self, length: usize) -> usize {
        let limit = self.limit.load(SeqCst);
        let allowed = |sent: u64| limit.saturating_sub(sent).min(length as u64);
        allowed(self.bytes.update(SeqCst, SeqCst, |sent| sent + allowed(sent))) as usize
    }
}
