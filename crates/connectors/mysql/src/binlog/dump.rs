//! A session on which the server sends its binary log. A thread receives and unpacks the events, so that a reader is
//! not held up by one that is huge or compressed.

use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rowproof_model::{Cancel, Error, ErrorKind, Result};

use super::event::{Head, Kind, Unpacker, unreadable};
use super::position::{Log, Place};
use crate::cancel::Canceller;
use crate::connection::MySqlConnection;
use crate::error::{Answer, Refusal};
use crate::query::{ask_all, end_of_list, only_record};
use crate::wire::{Command, Wire};

/// The server has no such file or offset, or cannot read on.
pub const CANNOT_SEND: u16 = 1236;

/// The thread waits once this much is unread.
const BATCH_BYTES: usize = 1 << 20;
/// The offset of a file's first event.
const FIRST_EVENT: u32 = 4;
/// A heartbeat comes each second, so this much silence is a lost connection.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// To name any checksum says that we understand them. Capability 4 has MariaDB send its events as they are. MySQL
/// tells readers that have a UUID apart by that alone. It does not ask for semi-synchronous replication, so no commit
/// counts this reader as a replica that has it.
const INTRODUCTION: &str = "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', \
    @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000, \
    @mariadb_slave_capability = 4, @slave_uuid = UUID(), @replica_uuid = UUID()";

#[derive(Default)]
struct Batch {
    events: Vec<(Head, Range<usize>)>,
    bodies: Vec<u8>,
}

impl Batch {
    fn get(&self, at: usize) -> Option<(Head, &[u8])> {
        let (head, body) = self.events.get(at)?;
        Some((*head, self.bodies.get(body.clone())?))
    }

    fn push(&mut self, head: Head, body: &[u8]) {
        let start = self.bodies.len();
        self.bodies.extend_from_slice(body);
        self.events.push((head, start..self.bodies.len()));
    }

    fn bytes(&self) -> usize {
        self.bodies.len() + size_of_val(&self.events[..])
    }

    fn clear(&mut self) {
        self.events.clear();
        self.bodies.clear();
        self.bodies.shrink_to(2 * BATCH_BYTES);
    }
}

#[derive(Default)]
struct Handover {
    batch: Batch,
    /// Why the thread has ended, or is to end.
    ending: Option<Error>,
}

#[derive(Default)]
struct Shared {
    handover: Mutex<Handover>,
    changed: Condvar,
}

pub struct Dump {
    shared: Arc<Shared>,
    batch: Batch,
    taken: usize,
    canceller: Arc<Canceller>,
    thread: Option<JoinHandle<()>>,
}

impl Dump {
    /// Also gives the time at which the file of `from` was begun.
    pub fn open(mut connection: MySqlConnection, log: &Log, from: Place) -> Result<Answer<(Dump, u32)>> {
        request(&mut connection, log, &from)?;
        let (mut unpacker, mut begun) = (Unpacker::default(), None);
        let begun = loop {
            match next_event(&mut connection.wire)? {
                Err(refusal) => return Ok(Err(refusal)),
                Ok(event) => unpacker.unpack(event, &mut |head, _| {
                    begun = (head.kind == Kind::Description).then_some(head.seconds);
                    Ok(())
                })?,
            }
            if let Some(begun) = begun {
                break begun;
            }
        };
        let (shared, canceller) = (Arc::<Shared>::default(), Arc::clone(&connection.canceller));
        let theirs = Arc::clone(&shared);
        let work = move || {
            let Err(error) = receive(&mut connection.wire, unpacker, from, &theirs);
            theirs.end(error);
        };
        let thread = thread::Builder::new().name("binary log".into()).spawn(work).map_err(|error| {
            Error::new(format!("cannot start a thread: {error}")).with_help("raise the limit on processes")
        })?;
        Ok(Ok((Dump { shared, batch: Batch::default(), taken: 0, canceller, thread: Some(thread) }, begun)))
    }

    /// The next of the events that `fetch` has brought.
    pub fn take(&mut self) -> Option<(Head, &[u8])> {
        let event = self.batch.get(self.taken)?;
        self.taken += 1;
        Some(event)
    }

    /// One of those that `take` has yet to give, counted from the next.
    pub fn peek(&self, ahead: usize) -> Option<(Head, &[u8])> {
        self.batch.get(self.taken + ahead)
    }

    pub fn held_bytes(&self) -> usize {
        self.batch.bytes()
    }

    /// Whether more events came within `patience`.
    pub fn fetch(&mut self, patience: Duration) -> Result<bool> {
        if self.taken == self.batch.events.len() {
            self.taken = 0;
            self.batch.clear();
        }
        let mut handover = self.shared.handover.lock();
        let is_quiet =
            |handover: &mut Handover| handover.batch.events.is_empty() && handover.ending.is_none();
        self.shared.changed.wait_while_for(&mut handover, is_quiet, patience);
        if handover.batch.events.is_empty() {
            return handover.ending.clone().map_or(Ok(false), Err);
        }
        if self.batch.events.is_empty() {
            std::mem::swap(&mut handover.batch, &mut self.batch);
        }
        (0..).map_while(|at| handover.batch.get(at)).for_each(|(head, body)| self.batch.push(head, body));
        handover.batch.clear();
        self.shared.changed.notify_all();
        Ok(true)
    }
}

impl Drop for Dump {
    fn drop(&mut self) {
        self.shared.end(Error::interrupted());
        self.canceller.cancel();
        // It has nothing more to say.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn end(&self, error: Error) {
        self.handover.lock().ending.get_or_insert(error);
        self.changed.notify_all();
    }

    fn add(&self, head: Head, body: &[u8]) -> Result<()> {
        let mut handover = self.handover.lock();
        self.changed.wait_while(&mut handover, |Handover { batch, ending }| {
            ending.is_none() && batch.bytes() >= BATCH_BYTES
        });
        let Handover { batch, ending: None } = &mut *handover else { return Err(Error::interrupted()) };
        batch.push(head, body);
        self.changed.notify_all();
        Ok(())
    }
}

fn request(connection: &mut MySqlConnection, log: &Log, from: &Place) -> Result<()> {
    let [introduced, own, replicas] =
        ask_all(&mut connection.wire, [INTRODUCTION, "SELECT @@server_id", "SHOW SLAVE HOSTS"])?;
    introduced?;
    // Not every user may list the replicas.
    let servers = replicas.unwrap_or_default().into_iter().chain([only_record(own)?]);
    let taken: Vec<u32> = servers.filter_map(|server| server.number(0)).collect();
    let id = server_id(connection.facts.connection_id, &taken);
    // The request has 32 bits for the offset. A later one is reached by reading the file from its start.
    let offset = u32::try_from(from.offset).unwrap_or(FIRST_EVENT);
    let body =
        [&offset.to_le_bytes()[..], &[0, 0], &id.to_le_bytes(), log.file_name(from).as_bytes()].concat();
    connection.wire.socket.finish_login(Some(LONGEST_SILENCE))?;
    connection.wire.queue(Command::BinlogDump, &body);
    connection.wire.send()
}

/// MariaDB ends any other dump that has the same id. The session's number keeps two watches apart, and the range is
/// one that neither people nor the usual schemes (a port, a private address, a positive `int`) choose from.
fn server_id(session: u64, taken: &[u32]) -> u32 {
    const SESSIONS: u32 = 1 << 24;
    let ids = (0xE1..=0xFE).map(|high: u32| high * SESSIONS + session as u32 % SESSIONS);
    ids.into_iter().find(|id| !taken.contains(id)).unwrap_or(u32::MAX - 1)
}

fn next_event(wire: &mut Wire) -> Result<Answer<&[u8]>> {
    wire.forget_joined();
    match wire.read()? {
        [0, event @ ..] => Ok(Ok(event)),
        packet if end_of_list(packet).is_some() => {
            Err(Error::new("the server stopped sending its binary log")
                .with_kind(ErrorKind::Disconnected)
                .with_help("see the server's log, and start the watch again"))
        }
        packet => Refusal::parse(packet).ok_or_else(unreadable)?.answer(),
    }
}

fn receive(
    wire: &mut Wire,
    mut unpacker: Unpacker,
    from: Place,
    shared: &Shared,
) -> Result<std::convert::Infallible> {
    loop {
        // Whatever made the server give up, a new reader either goes on or finds the gap.
        let event =
            next_event(wire)?.map_err(|refusal| Error::from(refusal).with_kind(ErrorKind::Disconnected))?;
        unpacker.unpack(event, &mut |head, body| {
            let is_past = head.kind != Kind::Heartbeat && head.file == from.file && head.end <= from.offset;
            if is_past { Ok(()) } else { shared.add(head, body) }
        })?;
    }
}

#[cfg(test)]
mod tests {
    use super::server_id;

    #[test]
    fn a_reader_takes_no_id_that_is_in_use() {
        let first = server_id(7, &[]);
        assert_ne!(first, server_id(8, &[]));
        assert!(![first, server_id(8, &[])].contains(&server_id(7, &[first])));
    }
}
