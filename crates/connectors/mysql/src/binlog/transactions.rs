//! From a log's events to its transactions, and to what each one changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rowproof_model::{Changes, Result, Row, RowBuf, TableName};

use super::event::{Head, Kind, RowsFormat, inflate, little_endian, unreadable};
use super::image::{Storage, TableMap};
use super::position::Place;
use super::relation::Relations;
use super::rows::RowEvent;
use super::statement::{Statement, Words};
use super::xa::{self, Held, Prepared};
use crate::fields::Fields;

/// The server numbers a table anew whenever it opens it again, so old maps are forgotten between transactions.
const MOST_MAPS: usize = 4096;
const AS_TEXT: &str = "a write that may reach any table was logged as a statement, and not as rows";
const UNDONE: &str = "the binary log holds changes to it that were rolled back";

/// What lies between a place and the one before.
#[derive(Debug, PartialEq, Eq)]
pub enum Passed {
    NoCommit,
    Commit,
    /// With the name under which XA RECOVER lists it.
    XaCommit(String),
    /// All that came before the reader began.
    Unread,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Between,
    /// It ends with its first statement, unless that begins a transaction.
    Single,
    Open,
}

struct Mapped {
    /// The event's own bytes. Each transaction repeats them.
    map: Vec<u8>,
    relation: Option<usize>,
    columns: Option<Vec<Storage>>,
}

#[derive(Default)]
pub struct Transactions {
    /// The end of the last whole transaction.
    pub place: Place,
    /// The tables that were changed, each with the order of its last commit. It is for the caller to empty.
    pub changed: BTreeMap<usize, u128>,
    /// The server's id, if it logs what foreign keys do to the writes that are made on it.
    pub logs_cascades_of: Option<u32>,
    relations: Relations,
    maps: HashMap<u64, Mapped>,
    state: State,
    named: Named,
    /// The relations that the current transaction has mapped, and so may have more rows for.
    mapped: BTreeSet<usize>,
    /// Present within an XA transaction, unless the tables have changed since it began.
    held: Option<Held>,
    xa_name: Vec<u8>,
    prepared: Prepared,
}

impl Transactions {
    /// Forgets all but the tables, to read on from `place`.
    pub fn restart(&mut self, place: Place) {
        let (relations, logs_cascades_of) = (std::mem::take(&mut self.relations), self.logs_cascades_of);
        *self = Transactions { place, relations, logs_cascades_of, ..Transactions::default() };
    }

    pub fn relations(&self) -> &Relations {
        &self.relations
    }

    /// `is_renumbered` says that the followed tables are no longer the same, in the same order.
    pub fn follow(&mut self, relations: Relations, is_renumbered: bool) {
        self.relations = relations;
        for mapped in self.maps.values_mut() {
            if let Some(anew) = bind(&self.relations, &mapped.map) {
                *mapped = anew;
            }
        }
        if is_renumbered {
            self.named = Named { is_any: self.named.is_any, ..Named::default() };
            (self.held, self.prepared) = (None, Prepared::default());
            self.changed.clear();
        }
    }

    /// Takes the next event, and says what has been passed if `place` has moved.
    pub fn read(&mut self, head: Head, body: &[u8], changes: &mut dyn Changes) -> Result<Option<Passed>> {
        let mut passed = Passed::Commit;
        let ends = match head.kind {
            Kind::Heartbeat | Kind::Rotate => return Ok(None),
            Kind::Description => {
                self.begin_file(head, body, changes)?;
                passed = Passed::NoCommit;
                true
            }
            Kind::MySqlGtid => self.begin(State::Single, false, changes).map(|()| false)?,
            Kind::MariaDbGtid => {
                const STANDALONE: u8 = 1;
                const PREPARED_XA: u8 = 64;
                let flags = body.get(12).ok_or_else(unreadable)?;
                let state = if flags & STANDALONE == 0 { State::Open } else { State::Single };
                self.begin(state, flags & PREPARED_XA != 0, changes).map(|()| false)?
            }
            Kind::Query { is_compressed } => {
                let (schema, text) = query(Fields(body)).ok_or_else(unreadable)?;
                let inflated = is_compressed.then(|| inflate(text).ok_or_else(unreadable)).transpose()?;
                let (schema, text) = (String::from_utf8_lossy(schema), inflated.as_deref().unwrap_or(text));
                self.statement(&schema, text, &mut passed, changes)?
            }
            Kind::LoadData => self.mark_all(AS_TEXT, changes).map(|()| self.state != State::Open)?,
            Kind::TableMap => self.map(body).map(|()| false).ok_or_else(unreadable)?,
            Kind::Rows(format) => self.rows(head, format, body, changes).map(|()| false)?,
            Kind::Xid => {
                self.place.last_xid =
                    head.start.map(|start| (start, little_endian(body))).or(self.place.last_xid);
                true
            }
            Kind::XaPrepare => {
                let (held, name) = (self.held.take(), std::mem::take(&mut self.xa_name));
                if body.first() == Some(&1) {
                    self.commit_xa(held, changes)?;
                } else if let Some(held) = held {
                    self.prepared.add(name, held);
                }
                true
            }
            Kind::Incident => {
                self.mark_all("the server noted that its binary log lacks some changes", changes)?;
                passed = Passed::NoCommit;
                self.state != State::Open
            }
            Kind::Payload | Kind::Unknown | Kind::Other => {
                if head.kind != Kind::Other {
                    self.mark_all("the binary log holds an event of an unknown kind", changes)?;
                }
                passed = Passed::NoCommit;
                self.state == State::Between
            }
        };
        if ends { self.end(head, changes).map(|()| Some(passed)) } else { Ok(None) }
    }

    /// The followed tables that the rest of the current transaction may change.
    pub fn unfinished(&self) -> BTreeSet<usize> {
        let mapped = self.mapped.iter().filter_map(|&at| self.relations.all.get(at));
        mapped.flat_map(|relation| &relation.reach).chain(&self.named.tables).copied().collect()
    }

    /// Adds the followed tables that an event which has yet to be read may change.
    pub fn foresee(&self, head: Head, body: &[u8], tables: &mut BTreeSet<usize>) {
        let is_plain = |(_, text)| {
            matches!(Statement::of(text), Statement::Begin | Statement::Commit | Statement::Harmless)
        };
        match head.kind {
            Kind::TableMap => {
                let relation = numbered(body).and_then(|(_, map)| bind(&self.relations, map)?.relation);
                tables.extend(relation.iter().flat_map(|&at| &self.relations.all[at].reach));
            }
            Kind::Query { is_compressed: false } if query(Fields(body)).is_some_and(is_plain) => {}
            Kind::Query { .. } | Kind::LoadData | Kind::Incident | Kind::Unknown => {
                tables.extend(0..self.relations.widths.len())
            }
            _ => {}
        }
    }

    fn begin_file(&mut self, head: Head, body: &[u8], changes: &mut dyn Changes) -> Result<()> {
        self.held = None;
        // Only the first file after a start has a time here.
        if body.get(52..56).is_some_and(|started| little_endian(started) != 0) {
            self.mark_all("the server was restarted, and may have run without its binary log", changes)?;
        } else if Some(head.file) != self.place.file.checked_add(1) {
            self.mark_all("a file of the binary log is missing", changes)?;
        }
        (self.place.begun, self.place.last_xid) = (head.seconds, None);
        Ok(())
    }

    fn begin(&mut self, state: State, is_xa: bool, changes: &mut dyn Changes) -> Result<()> {
        // A transaction that never ended was cut off by a crash or a full disk.
        self.doubt(changes)?;
        (self.state, self.held) = (state, is_xa.then(|| self.prepared.begin()));
        Ok(())
    }

    fn end(&mut self, head: Head, changes: &mut dyn Changes) -> Result<()> {
        // An XA transaction that ends as an ordinary one does was committed in one phase.
        if let Some(held) = self.held.take() {
            self.commit_xa(Some(held), changes)?;
        }
        (self.place.file, self.place.offset, self.state) = (head.file, head.end, State::Between);
        self.mapped.clear();
        if self.maps.len() > MOST_MAPS {
            self.maps.clear();
        }
        let (named, order) = (std::mem::take(&mut self.named), self.place.order());
        self.changed.extend(named.tables.into_iter().map(|table| (table, order)));
        if named.is_any { changes.commit(order) } else { Ok(()) }
    }

    /// Whether it ends its transaction.
    fn statement(
        &mut self,
        schema: &str,
        text: &[u8],
        passed: &mut Passed,
        changes: &mut dyn Changes,
    ) -> Result<bool> {
        match Statement::of(text) {
            Statement::Begin => self.state = State::Open,
            Statement::Commit => return Ok(true),
            Statement::Rollback => return self.doubt(changes).map(|()| true),
            Statement::RollbackToSavepoint => self.doubt(changes)?,
            Statement::XaStart => (self.state, self.held) = (State::Open, Some(self.prepared.begin())),
            Statement::XaEnd(name) => self.xa_name = name.to_vec(),
            Statement::XaCommit(name) => {
                *passed = Passed::XaCommit(xa::recovered_as(name));
                let held = self.prepared.take(name);
                return self.commit_xa(held, changes).map(|()| true);
            }
            Statement::XaRollback(name) => {
                self.prepared.take(name);
                return Ok(true);
            }
            Statement::Harmless => {}
            Statement::Defines { text, reason } => {
                let words = Words::of(text);
                self.mark_named(|name| words.may_name(name, schema), reason, changes)?
            }
            Statement::DropsSchema => {
                let words = Words::of(text);
                self.mark_named(|name| words.may_hold(&name.schema), "its database was dropped", changes)?
            }
            Statement::Writes => self.mark_all(AS_TEXT, changes)?,
        }
        Ok(self.state != State::Open)
    }

    fn commit_xa(&mut self, held: Option<Held>, changes: &mut dyn Changes) -> Result<()> {
        match held {
            Some(held) => held.report(&self.relations.widths, &mut Tally { named: &mut self.named, changes }),
            None => self.mark_all("an XA transaction that was prepared earlier has committed", changes),
        }
    }

    fn map(&mut self, body: &[u8]) -> Option<()> {
        let (number, map) = numbered(body)?;
        if self.maps.get(&number).is_none_or(|known| known.map != map) {
            self.maps.insert(number, bind(&self.relations, map)?);
        }
        self.mapped.extend(self.maps.get(&number)?.relation);
        Some(())
    }

    fn rows(&mut self, head: Head, format: RowsFormat, body: &[u8], changes: &mut dyn Changes) -> Result<()> {
        /// An event with no rows, which only ends a statement.
        const NO_TABLE: [u64; 2] = [0xFF_FFFF, 0xFFFF_FFFF_FFFF];
        let (number, rest) = numbered(body).ok_or_else(unreadable)?;
        let mapped = match self.maps.get(&number) {
            Some(mapped) => mapped,
            None if NO_TABLE.contains(&number) => return Ok(()),
            None => {
                return self.mark_all("the binary log holds rows of a table that it does not name", changes);
            }
        };
        let Some(relation) = mapped.relation.and_then(|at| self.relations.all.get(at)) else { return Ok(()) };
        let shows_cascades = self.logs_cascades_of == Some(head.server);
        let event = RowEvent { relation, logged: mapped.columns.as_deref(), shows_cascades };
        match &mut self.held {
            Some(held) => event.report(format, Fields(rest), held),
            None => event.report(format, Fields(rest), &mut Tally { named: &mut self.named, changes }),
        }
    }

    /// The versions that this transaction has given may be wrong.
    fn doubt(&mut self, changes: &mut dyn Changes) -> Result<()> {
        let tables = self.named.tables.clone();
        self.mark(tables, UNDONE, changes)
    }

    fn mark_named(
        &mut self,
        is_named: impl Fn(&TableName) -> bool,
        reason: &str,
        changes: &mut dyn Changes,
    ) -> Result<()> {
        let named = || self.relations.all.iter().filter(|relation| is_named(&relation.name));
        let own =
            Vec::from_iter(named().flat_map(|relation| &relation.followed).map(|followed| followed.table));
        // Until the catalog is read again, the parent's rows may be misread.
        let reached = Vec::from_iter(named().flat_map(|relation| &relation.reach).copied());
        self.mark(own, reason, changes)?;
        self.mark(reached, "a table from which changes cascade to it was altered", changes)
    }

    fn mark_all(&mut self, reason: &str, changes: &mut dyn Changes) -> Result<()> {
        self.mark(0..self.relations.widths.len(), reason, changes)
    }

    fn mark(
        &mut self,
        tables: impl IntoIterator<Item = usize>,
        reason: &str,
        changes: &mut dyn Changes,
    ) -> Result<()> {
        let mut tally = Tally { named: &mut self.named, changes };
        let changes: &mut dyn Changes = match &mut self.held {
            Some(held) => held,
            None => &mut tally,
        };
        tables.into_iter().try_for_each(|table| changes.table(table, reason))
    }
}

/// A table's number, and what follows that and the flags.
fn numbered(body: &[u8]) -> Option<(u64, &[u8])> {
    Some((little_endian(body.get(..6)?), body.get(8..)?))
}

fn bind(relations: &Relations, map: &[u8]) -> Option<Mapped> {
    let TableMap { schema, name, columns } = TableMap::parse(Fields(map))?;
    let [schema, name] = [schema, name].map(|part| String::from_utf8_lossy(part).into_owned());
    let relation = relations.find(&TableName { schema, name });
    let fits = |columns: &Vec<Storage>| relation.is_some_and(|at| relations.all[at].fits(columns));
    Some(Mapped { map: map.to_vec(), relation, columns: columns.filter(fits) })
}

/// The session's default schema, and the statement.
fn query(mut fields: Fields<'_>) -> Option<(&[u8], &[u8])> {
    let [.., schema_length, _, _] = fields.array::<11>()?;
    let settings_length = fields.u16()?;
    fields.bytes(settings_length.into())?;
    let schema = fields.bytes(schema_length.into())?;
    fields.u8().map(|_| (schema, fields.0))
}

/// What the current transaction has named.
#[derive(Default)]
struct Named {
    is_any: bool,
    tables: BTreeSet<usize>,
    whole: BTreeSet<usize>,
}

/// Passes changes on and notes their tables. It names a whole table once in a transaction.
struct Tally<'a> {
    named: &'a mut Named,
    changes: &'a mut dyn Changes,
}

impl Tally<'_> {
    fn note(&mut self, table: usize) {
        self.named.is_any = true;
        self.named.tables.insert(table);
    }
}

impl Changes for Tally<'_> {
    fn row(&mut self, table: usize, key: Row<'_>) -> Result<bool> {
        self.note(table);
        self.changes.row(table, key)
    }

    fn version(&mut self, values: Option<&[Option<RowBuf>]>) -> Result<()> {
        self.changes.version(values)
    }

    fn rows(&mut self, table: usize, columns: &[usize], values: Row<'_>) -> Result<()> {
        self.note(table);
        self.changes.rows(table, columns, values)
    }

    fn table(&mut self, table: usize, reason: &str) -> Result<()> {
        self.note(table);
        if self.named.whole.insert(table) { self.changes.table(table, reason) } else { Ok(()) }
    }

    fn commit(&mut self, order: u128) -> Result<()> {
        self.changes.commit(order)
    }
}
