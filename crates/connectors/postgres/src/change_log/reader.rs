//! One reader of the log.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use rowproof_model::{
    Cancel, CatalogStamps, ChangeLog, Changes, Error, ErrorKind, LogOptions, LogPosition, LogProgress,
    LogStart, Result, Watched,
};

use super::catalog::Catalog;
use super::encoding::Transcoder;
use super::line::Line;
use super::long_line::LongLine;
use super::prerequisites::as_error;
use super::sessions::Sessions;
use super::slot;
use super::status::{History, Status};
use super::undone::Excuses;
use super::visibility::{Snapshot, Visibility};
use crate::client::{Client, Streamed};
use crate::replication::position;

const LONGEST_READ: Duration = Duration::from_millis(100);
/// A read that found commits ends with a query, so it first gathers them for this long.
const SHORTEST_READ: Duration = Duration::from_millis(20);
const REPORT_PERIOD: Duration = Duration::from_secs(1);

const UNEXCUSED: &str = "its privileges or options were changed while it may have been written";

pub struct Reader {
    sessions: Sessions,
    slot: Option<String>,
    history: History,
    /// `None` until it has started.
    reported: Option<Instant>,
    is_temporary: bool,
    released: u64,
    long_line: LongLine,
    transcoder: Transcoder,
    catalog: Catalog,
    excuses: Excuses,
    visibility: Visibility,
    /// Whether the transaction that is being read has named anything.
    has_named: bool,
    /// What had been committed when the catalog was last inspected.
    inspected: Option<(Snapshot, Option<String>)>,
    open_readers: Arc<AtomicUsize>,
}

impl Reader {
    pub fn beside(
        client: &mut Client,
        options: &LogOptions,
        open_readers: Arc<AtomicUsize>,
    ) -> Result<Reader> {
        let (sessions, history) = (Sessions::beside(client)?, Status::read(client)?.history);
        open_readers.fetch_add(1, SeqCst);
        Ok(Reader {
            sessions,
            slot: options.slot.clone(),
            history,
            reported: None,
            is_temporary: false,
            released: 0,
            long_line: LongLine::default(),
            transcoder: Transcoder::default(),
            catalog: Catalog::default(),
            excuses: Excuses::default(),
            visibility: Visibility::default(),
            has_named: false,
            inspected: None,
            open_readers,
        })
    }

    /// Learns which commits have become visible. If the reader must not go on, its stream ends at once, since the
    /// server may be waiting for it.
    fn check(&mut self) -> Result<Status> {
        let status = self.status().inspect_err(|_| self.sessions.stream.client().canceller().cancel())?;
        self.visibility.observe(&status.snapshot);
        Ok(status)
    }

    fn status(&mut self) -> Result<Status> {
        let mut status = Status::read(&mut self.sessions.client)?;
        if let Some(lack) = status.as_standby.take() {
            return Err(as_error(lack));
        }
        if status.history != self.history {
            return Err(Error::new("the server's log has moved to another timeline, as in a failover")
                .with_help("run again")
                .with_kind(ErrorKind::Disconnected));
        }
        Ok(status)
    }

    /// Nobody can go on from a temporary slot, so it keeps nothing that has been read.
    ///
    /// A server that shuts down waits for its readers to confirm everything, which `release` may never do. But it has
    /// by then ended the other session, so `check` fails and ends the stream.
    fn report(&mut self) -> Result<()> {
        self.check()?;
        self.reported = Some(Instant::now());
        self.sessions.stream.report(if self.is_temporary { self.visibility.read() } else { self.released })
    }

    /// Returns whether the server wants a report.
    fn receive(&mut self, changes: &mut dyn Changes) -> Result<bool> {
        let (began, before, mut is_asked) = (Instant::now(), self.visibility.read(), false);
        while let Some(left) = LONGEST_READ.checked_sub(began.elapsed()) {
            let has_news = self.visibility.read() > before;
            let patience = if has_news { left.saturating_sub(LONGEST_READ - SHORTEST_READ) } else { left };
            let (lsn, text) = match self.sessions.stream.next(patience)? {
                None => break,
                Some(Streamed::Keepalive { sent, wants_reply }) => {
                    self.visibility.advance(sent);
                    is_asked |= wants_reply;
                    continue;
                }
                Some(Streamed::Piece { lsn, bytes, is_last }) => match self.long_line.add(bytes, is_last) {
                    Some(text) => (lsn, text),
                    None => continue,
                },
            };
            if Line::is_message(text) {
                continue;
            }
            match Line::parse(self.transcoder.utf8(&mut self.sessions.client, text)?)
                .ok_or_else(unreadable)?
            {
                Line::Begin => {}
                Line::Commit(transaction) => {
                    if std::mem::take(&mut self.has_named) {
                        changes.commit(self.history.order(lsn))?;
                    }
                    self.visibility.commit(transaction, lsn);
                    self.excuses.commit(lsn);
                }
                Line::Change { tables, change } => {
                    for member in tables.iter().flat_map(|name| self.catalog.members(name)) {
                        self.has_named = true;
                        member.report(change, changes)?;
                    }
                    tables.into_iter().for_each(|name| self.excuses.write(name, change));
                }
            }
        }
        Ok(is_asked)
    }

    fn check_excuses(&mut self, changes: &mut dyn Changes) -> Result<()> {
        let excuses = std::mem::take(&mut self.catalog.excuses);
        if !excuses.is_empty() {
            self.excuses.add(excuses, position::take(&mut self.sessions.client, false)?.end);
        }
        let refuted = self.excuses.settle(self.visibility.read(), self.visibility.visible());
        let mut members = refuted.iter().flat_map(|name| self.catalog.members(name));
        members.try_for_each(|member| changes.table(member.table, UNEXCUSED))
    }
}

impl ChangeLog for Reader {
    fn start(&mut self, from: Option<&LogPosition>, waiting: &mut dyn FnMut(&str)) -> Result<LogStart> {
        self.check()?;
        let started = slot::start(&mut self.sessions, &self.history, self.slot.as_deref(), from, waiting)?;
        self.is_temporary = started.is_temporary;
        self.visibility.advance(started.lsn);
        self.report()?;
        Ok(LogStart { position: self.history.position(started.lsn), gap: started.gap })
    }

    fn follow(&mut self, tables: &[Watched]) -> Result<()> {
        self.inspected = None;
        self.catalog.follow(&mut self.sessions.client, tables)
    }

    fn read(&mut self, changes: &mut dyn Changes) -> Result<LogProgress> {
        let reported =
            self.reported.ok_or_else(|| Error::new("the change log was read before it was started"))?;
        if self.receive(changes)? || reported.elapsed() >= REPORT_PERIOD {
            self.report()?;
        } else if self.visibility.visible() < self.visibility.read() {
            self.check()?;
        }
        let position = |lsn| self.history.position(lsn);
        Ok(LogProgress {
            read: position(self.visibility.read()),
            visible: position(self.visibility.visible()),
        })
    }

    fn inspect(&mut self, changes: &mut dyn Changes) -> Result<CatalogStamps> {
        let Status { snapshot, replayed, .. } = self.check()?;
        let committed = Some((snapshot, replayed));
        if committed != self.inspected {
            for table in self.catalog.refresh(&mut self.sessions.client)? {
                changes.table(table, "its definition changed")?;
            }
            self.inspected = committed;
        }
        self.check_excuses(changes)?;
        Ok(self.catalog.stamps().clone())
    }

    fn release(&mut self, position: &LogPosition) -> Result<()> {
        match self.history.lsn(position).map(|lsn| lsn.min(self.visibility.visible())) {
            Some(lsn) if lsn > self.released && !self.is_temporary => {
                self.released = lsn;
                self.report()
            }
            _ => Ok(()),
        }
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.sessions.canceller()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.open_readers.fetch_sub(1, SeqCst);
    }
}

fn unreadable() -> Error {
    Error::new("the server's test_decoding plugin wrote a line that rowproof cannot read")
        .with_help("check that the plugin is the one that comes with PostgreSQL")
}
