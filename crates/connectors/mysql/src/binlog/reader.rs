//! One reader of a binary log: a session that receives it, and another that asks the server about it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowproof_model::{
    Cancel, CatalogStamps, ChangeLog, Changes, Error, LogPosition, LogProgress, LogStart, Result, TableName,
    Watched,
};
use rowproof_sql::topology::from_native;

use super::bypass::{Bypasses, Samples};
use super::check::Logging;
use super::dump::{CANNOT_SEND, Dump};
use super::event::{Kind, reset};
use super::horizon::Horizon;
use super::position::{Log, Place, fingerprint};
use super::relation::{self, Relations};
use super::transactions::{Passed, Transactions};
use super::xa::Prepared;
use crate::cancel::Canceller;
use crate::catalog::SYSTEM_SCHEMAS;
use crate::charset::quoted;
use crate::connection::MySqlConnection;
use crate::dialect::qualified;
use crate::error::Answer;
use crate::query::ask;

const LONGEST_READ: Duration = Duration::from_millis(100);
/// A read that brings a commit ends with a question to the server, which a busy one should not get too often.
const SHORTEST_READ: Duration = Duration::from_millis(20);
/// How far `inspect` looks ahead in the log, to learn whether a table's latest write is there. If that does not reach
/// the end, a later inspection decides.
const LOOK_AHEAD: (Duration, usize) = (Duration::from_millis(500), 8 << 20);
/// A server that says this often that it has nothing to send, though its log goes further, is sending from a file that
/// a reset has removed.
const MOST_HEARTBEATS_BEHIND: u32 = 5;

pub struct Reader {
    session: MySqlConnection,
    sessions: Arc<Sessions>,
    log: Log,
    dump: Option<Dump>,
    tables: Vec<Watched>,
    transactions: Transactions,
    horizon: Horizon,
    bypasses: Bypasses,
    /// The order of the log's end, when it was last asked for.
    known_end: u128,
    heartbeats_behind: u32,
    /// Whether the last read brought a commit that was not yet visible, and soon will be.
    expects_commit: bool,
}

impl Reader {
    pub fn new(session: MySqlConnection) -> Reader {
        let open = Open { own: Arc::clone(&session.canceller), dump: None };
        Reader {
            sessions: Arc::new(Sessions(Mutex::new(Some(open)))),
            session,
            log: Log::default(),
            dump: None,
            tables: Vec::new(),
            transactions: Transactions::default(),
            horizon: Horizon::default(),
            bypasses: Bypasses::default(),
            known_end: 0,
            heartbeats_behind: 0,
            expects_commit: false,
        }
    }

    /// Reads on from `place`, and gives it with the time at which its file was begun.
    fn open(&mut self, place: Place) -> Result<Answer<Place>> {
        self.dump = None;
        let connection = self.session.another()?;
        self.sessions.0.lock().as_mut().ok_or_else(Error::interrupted)?.dump =
            Some(Arc::clone(&connection.canceller));
        Ok(Dump::open(connection, &self.log, place)?.map(|(dump, begun)| {
            self.dump = Some(dump);
            self.transactions.restart(Place { begun, ..place });
            self.transactions.place
        }))
    }

    /// `Err` is why it cannot.
    fn resume(&mut self, from: &LogPosition, end: Place) -> Result<Result<Place, &'static str>> {
        const GONE: &str = "the binary log was purged or reset";
        let Some(place) = from_native::<Place>(&from.native).filter(|_| from.history == self.log.history)
        else {
            return Ok(Err("the server was restarted, or another has taken its place"));
        };
        if place.order() > end.order() || !self.log.still_holds(&mut self.session, &place)? {
            return Ok(Err(GONE));
        }
        match self.open(place)? {
            Err(refusal) if refusal.code == CANNOT_SEND => Ok(Err(GONE)),
            answer => Ok(if answer? == place { Ok(place) } else { Err(GONE) }),
        }
    }

    /// The first place from `end` on that is known to be visible. On a busy server, only later commits show that.
    fn start_at(&mut self, end: Place, waiting: &mut dyn FnMut(&str)) -> Result<Place> {
        let end = self.open(end)??;
        self.horizon = Horizon::default();
        self.horizon.add(end, Passed::Unread);
        self.horizon.advance(&mut self.session)?;
        if let Some(place) = self.horizon.visible {
            return Ok(place);
        }
        let mut rounds = 0;
        loop {
            self.receive(&mut Prepared::default().begin())?;
            if let Some(place) = self.horizon.visible {
                return Ok(self.open(place)??);
            }
            rounds += 1;
            if rounds == 5 {
                waiting(
                    "a commit that is in the binary log to finish, as when it waits for a semi-synchronous replica",
                );
            }
        }
    }

    fn receive(&mut self, changes: &mut dyn Changes) -> Result<()> {
        if self.sessions.0.lock().is_none() {
            return Err(Error::interrupted());
        }
        let has_news = self.pass_on(changes)?;
        self.horizon.advance(&mut self.session)?;
        self.expects_commit = has_news && self.horizon.is_behind();
        let definitions = &self.transactions.relations().definitions;
        let name = |table: usize| Some(definitions.fold(&self.tables.get(table)?.table.name));
        for (name, order) in
            self.transactions.changed.iter().filter_map(|(&at, &order)| Some((name(at)?, order)))
        {
            self.bypasses.logged(name, order);
        }
        self.transactions.changed.clear();
        self.bypasses.visible(self.horizon.visible.map_or(0, |place| place.order()));
        Ok(())
    }

    /// Whether any event came.
    fn pass_on(&mut self, changes: &mut dyn Changes) -> Result<bool> {
        let dump = self.dump.as_mut().ok_or_else(not_started)?;
        let (began, mut has_news) = (Instant::now(), false);
        loop {
            while let Some((head, body)) = dump.take() {
                if head.kind == Kind::Heartbeat {
                    self.heartbeats_behind += u32::from(self.transactions.place.order() < self.known_end);
                    if self.heartbeats_behind >= MOST_HEARTBEATS_BEHIND && !self.horizon.is_behind() {
                        return Err(reset());
                    }
                    continue;
                }
                (has_news, self.heartbeats_behind) = (true, 0);
                if let Some(passed) = self.transactions.read(head, body, changes)? {
                    self.horizon.add(self.transactions.place, passed);
                }
                if began.elapsed() >= LONGEST_READ {
                    return Ok(true);
                }
            }
            let mut patience = LONGEST_READ.saturating_sub(began.elapsed());
            if has_news || self.expects_commit {
                std::thread::sleep(SHORTEST_READ.saturating_sub(began.elapsed()));
                patience = Duration::ZERO;
            }
            if !dump.fetch(patience)? {
                return Ok(has_news);
            }
        }
    }

    /// Looks through the events up to the log's end without passing them on, which only `read` may do. Gives the order
    /// that it reached, and the tables that those events may change.
    fn look_ahead(&mut self) -> Result<(u128, BTreeSet<usize>)> {
        let dump = self.dump.as_mut().ok_or_else(not_started)?;
        let (mut reached, mut tables) = (self.transactions.place.order(), self.transactions.unfinished());
        let (began, mut ahead) = (Instant::now(), 0);
        while reached < self.known_end {
            if let Some((head, body)) = dump.peek(ahead) {
                self.transactions.foresee(head, body, &mut tables);
                // The events within a compressed transaction share its end, which only the last of them reaches.
                if head.start.is_some() || head.kind == Kind::Xid {
                    reached = Place { file: head.file, offset: head.end, ..Place::default() }.order();
                }
                ahead += 1;
            } else if dump.held_bytes() >= LOOK_AHEAD.1
                || !dump.fetch(LOOK_AHEAD.0.saturating_sub(began.elapsed()))?
            {
                break;
            }
        }
        Ok((reached, tables))
    }

    fn report_bypasses(&mut self, changes: &mut dyn Changes) -> Result<()> {
        if !self.bypasses.has_suspects() {
            return Ok(());
        }
        let (reached, awaited) = self.look_ahead()?;
        let relations = self.transactions.relations();
        let followed_as = |name: &TableName| {
            let relation = relations.find(name).map(|at| &relations.all[at]);
            relation.into_iter().flat_map(|relation| &relation.followed).map(|followed| followed.table)
        };
        let found =
            self.bypasses.found(reached, |name| followed_as(name).any(|table| awaited.contains(&table)));
        let mut tables = found.iter().flat_map(followed_as);
        tables.try_for_each(|table| changes.table(table, "it was written without the binary log showing it"))
    }

    /// Samples the tables, and makes sure that the log that is being read is still the server's.
    fn sample(&mut self) -> Result<(Logging, Vec<String>)> {
        let relations = self.transactions.relations();
        let mut samples = Samples::read(&mut self.session, &relations.definitions)?;
        let logging = Logging::read(&mut self.session)?;
        let (_, end) = match &logging.status {
            Some(status) => Log::of(&self.session, status)?,
            None => Log::find(&mut self.session)?,
        };
        let read = self.transactions.place;
        if end.order() < read.order()
            || end.file == read.file && !self.log.still_holds(&mut self.session, &read)?
        {
            return Err(reset());
        }
        let (settings, definitions) = (logging.stamp(), &relations.definitions);
        let stamp = |watched: &Watched| {
            let lineage = definitions.lineage(&watched.table.name);
            let parts = lineage.iter().flat_map(|name| {
                let text = definitions.of(name).map_or("", |definition| &definition.text);
                [text, samples.tables.get(name).map_or("", |sample| &sample.created)]
            });
            fingerprint(parts.chain([settings.as_str()]))
        };
        let stamps = self.tables.iter().map(stamp).collect();
        // A cascade from a parent's unlogged write shows in the child's own time.
        samples
            .tables
            .retain(|name, _| relations.find(name).is_some_and(|at| !relations.all[at].followed.is_empty()));
        self.known_end = end.order();
        self.bypasses.compare(samples, self.known_end);
        Ok((logging, stamps))
    }

    fn listing(&mut self) -> Result<String> {
        let list = |schemas: BTreeSet<&str>| Vec::from_iter(schemas.into_iter().map(quoted)).join(", ");
        // An address without a database may stand for all of them.
        let conditions = match &self.session.facts.database {
            None => vec![format!("NOT IN ({})", list(SYSTEM_SCHEMAS.into()))],
            Some(own) => {
                let schemas = self.tables.iter().map(|watched| &watched.table.name.schema).chain([own]);
                BTreeSet::from_iter(schemas)
                    .into_iter()
                    .map(|schema| format!("= {}", quoted(schema)))
                    .collect()
            }
        };
        let mut names = BTreeSet::new();
        for condition in conditions {
            let query = format!(
                "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema {condition}"
            );
            names.extend(
                ask(&mut self.session.wire, &query)?.iter().map(|record| qualified(&record.name_at(0))),
            );
        }
        Ok(fingerprint(names))
    }
}

impl ChangeLog for Reader {
    fn start(&mut self, from: Option<&LogPosition>, waiting: &mut dyn FnMut(&str)) -> Result<LogStart> {
        let end;
        (self.log, end) = Log::find(&mut self.session)?;
        let resumed = from.map(|from| self.resume(from, end)).transpose()?;
        let place = match resumed {
            Some(Ok(place)) => place,
            _ => self.start_at(end, waiting)?,
        };
        self.horizon = Horizon::at(place);
        self.bypasses = Bypasses::after(place.seen.filter(|_| matches!(resumed, Some(Ok(_)))));
        Ok(LogStart {
            position: self.log.position(&place)?,
            gap: resumed.and_then(Result::err).map(str::to_owned),
        })
    }

    fn follow(&mut self, tables: &[Watched]) -> Result<()> {
        let definitions = relation::definitions(&mut self.session, tables)?;
        let relations = Relations::read(&mut self.session, tables, definitions)?;
        let shape = |Watched { table, key, columns, .. }: &Watched| {
            (table.name.clone(), table.columns.clone(), key.clone(), columns.clone())
        };
        let is_renumbered = !self.tables.iter().map(shape).eq(tables.iter().map(shape));
        self.transactions.follow(relations, is_renumbered);
        self.tables = tables.to_vec();
        self.transactions.logs_cascades_of = self.sample()?.0.logs_cascades_of();
        Ok(())
    }

    fn read(&mut self, changes: &mut dyn Changes) -> Result<LogProgress> {
        self.receive(changes)?;
        let visible = self.horizon.visible.ok_or_else(not_started)?;
        Ok(LogProgress {
            read: self.log.position(&self.transactions.place)?,
            visible: self.log.position(&visible)?,
        })
    }

    fn inspect(&mut self, changes: &mut dyn Changes) -> Result<CatalogStamps> {
        let definitions = relation::definitions(&mut self.session, &self.tables)?;
        if definitions != self.transactions.relations().definitions {
            self.transactions.follow(Relations::read(&mut self.session, &self.tables, definitions)?, false);
        }
        let (_, tables) = self.sample()?;
        self.report_bypasses(changes)?;
        Ok(CatalogStamps { listing: self.listing()?, tables })
    }

    /// The server keeps its log for a set time, whoever reads it.
    fn release(&mut self, _: &LogPosition) -> Result<()> {
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.sessions.clone()
    }
}

fn not_started() -> Error {
    Error::new("the binary log was read before it was opened").with_help("report this as a fault in rowproof")
}

struct Open {
    own: Arc<Canceller>,
    dump: Option<Arc<Canceller>>,
}

/// `None` once they are cancelled.
struct Sessions(Mutex<Option<Open>>);

impl Cancel for Sessions {
    fn cancel(&self) {
        let Some(Open { own, dump }) = self.0.lock().take() else { return };
        dump.into_iter().chain([own]).for_each(|session| session.cancel());
    }

    fn awaited_lock(&self) -> Option<String> {
        let own = Arc::clone(&self.0.lock().as_ref()?.own);
        own.awaited_lock()
    }
}
