//! The engine's way to write the world: a transaction on the target, and a journal that outlives a kill.

use std::sync::Arc;

use rowproof_model::{
    Batch, Cancel, Connection, Edit, Edited, Error, Fields, Fill, Journal, JournalEntry, JournalLoad,
    JournalPart, JournalTable, Output, Read, Result, RowSource, Side, Value, Writer,
};

use super::connection::Simulated;
use super::contents::Row;
use super::hazards::{Call, Event};
use super::schema::{Key, Values, number};
use super::world::{Transaction, World};

/// More than the others can use up while a transaction is open.
const VERSIONS_LEFT_TO_OTHERS: i64 = 10_000;

pub struct SimulatedWriter(Simulated);

fn integer(value: Value<'_>) -> Option<i64> {
    value.as_i128().map(|integer| integer.try_into().unwrap())
}

impl SimulatedWriter {
    pub fn open(connection: Simulated) -> Result<Self> {
        assert_eq!(connection.side, Side::Target, "the source is opened for writing");
        connection.world.lock().run.has_writer = true;
        let writer = SimulatedWriter(connection);
        writer.0.call(Call::Write, |_| Ok(())).map(|()| writer)
    }

    /// After an error, the transaction can only be rolled back.
    fn within<T>(&self, call: Call, work: impl FnOnce(&mut World) -> Result<T>) -> Result<T> {
        let outcome = self.0.call(call, |world| {
            assert!(world.transaction.as_ref().is_some_and(|it| !it.has_failed), "no transaction is open");
            work(world)
        });
        if let Some(transaction) = &mut self.0.world.lock().transaction {
            transaction.has_failed |= outcome.is_err();
        }
        outcome
    }
}

impl World {
    fn open(&mut self) -> &mut Transaction {
        self.transaction.as_mut().unwrap()
    }

    fn edit(&mut self, table: usize, old: Option<Row>, new: Option<Values>) -> Result<()> {
        let transaction = self.transaction.as_mut().unwrap();
        transaction.edits += 1;
        transaction.view.write(&self.schema, table, old, new).inspect_err(|error| {
            self.count(Event::ConstraintRefusedEdit);
            self.log.push(format!("an edit from {old:?} to {new:?} fails: {error}"));
        })
    }

    /// As a connector does, this goes by the key alone if there is one, and trusts the caller for the rest.
    fn find(&mut self, table: Edited<'_>, before: &Fields) -> Result<Row> {
        let is_meant = |row: &Row| {
            let mut named = before.iter().filter(|(at, _)| table.key.is_none_or(|key| key.contains(at)));
            named.all(|(at, value)| row.values[at] == integer(value))
        };
        let rows: Vec<Row> =
            self.open().view.of(number(&table.table.name)).copied().filter(is_meant).collect();
        self.random.choice(rows).ok_or_else(|| Error::new("an edit touched no row"))
    }
}

fn overlay<'a>(mut values: Values, fields: impl Iterator<Item = (usize, Value<'a>)>) -> Values {
    fields.for_each(|(at, value)| values[at] = integer(value));
    values
}

impl Writer for SimulatedWriter {
    fn begin(&mut self, _tables: &[Edited<'_>]) -> Result<()> {
        self.0.call(Call::Write, |world| {
            assert!(world.transaction.is_none(), "a transaction is open already");
            let (mut view, began) = (world.committed.target.clone(), world.run.moments.len() - 1);
            (view.next_version, view.cascades) = (view.next_version + VERSIONS_LEFT_TO_OTHERS, 0);
            world.transaction = Some(Transaction {
                view,
                locked: Vec::new(),
                intruders: Vec::new(),
                edits: 0,
                began,
                has_failed: false,
                has_blinked: false,
            });
            world.log.push("begin".to_owned());
            Ok(())
        })
    }

    fn scan(&mut self, read: &Read<'_>, lock: bool, take: &mut dyn FnMut(&Batch)) -> Result<()> {
        self.within(Call::Write, |world| {
            if lock {
                world.maybe_blink();
            }
            let (Transaction { view, locked, .. }, mut batch) = (world.open(), Batch::default());
            view.answer(read).iter().for_each(|row| batch.push_row(row.as_row()));
            if lock {
                let version = [read.table.columns.len()];
                let versions = view.answer(&Read { output: Output::unordered(&version), ..read.clone() });
                let versions: Vec<_> =
                    versions.iter().map(|row| row.as_row().get(0).and_then(integer)).collect();
                locked.extend(view.rows.iter().filter(|row| versions.contains(&Some(row.version))));
            }
            Ok(batch)
        })
        .map(|batch| take(&batch))
    }

    fn apply(&mut self, table: Edited<'_>, edits: &[Edit]) -> Result<()> {
        self.within(Call::Write, |world| {
            // Only inserts are promised to keep their order.
            let mut edits = Vec::from_iter(edits);
            if edits.iter().any(|edit| edit.before.is_some()) {
                world.random.shuffle(&mut edits);
            } else {
                world.maybe_blink();
            }
            edits.into_iter().try_for_each(|edit| {
                let old = edit.before.as_ref().map(|before| world.find(table, before)).transpose()?;
                let held = old.map(|row| row.values).unwrap_or_default();
                let new = edit.after.as_ref().map(|after| overlay(held, after.iter()));
                world.edit(number(&table.table.name), old, new)
            })
        })
    }

    fn clear(&mut self, tables: &[Edited<'_>]) -> Result<()> {
        self.within(Call::Write, |world| {
            assert!(world.run.no_undo, "tables are emptied, which cannot be undone, without being asked");
            let tables: Vec<usize> = tables.iter().map(|table| number(&table.table.name)).collect();
            let mut links = world.schema.links.iter();
            assert!(links.all(|link| tables.contains(&link.child) || !tables.contains(&link.parent)));
            world.open().view.rows.retain(|row| !tables.contains(&row.table));
            Ok(())
        })
    }

    fn load(&mut self, table: Edited<'_>, columns: &[usize], rows: &mut RowSource<'_>) -> Result<u64> {
        let (mut batch, mut all) = (Batch::default(), Vec::new());
        loop {
            let fill = rows(&mut batch)?;
            all.extend(
                batch.rows().map(|row| overlay(Values::default(), columns.iter().copied().zip(row.values()))),
            );
            batch.clear();
            if fill == Fill::End {
                break;
            }
        }
        self.within(Call::Write, |world| {
            world.run.has_reloaded = world.run.no_undo;
            let intruders = Vec::from_iter(world.open().view.of(number(&table.table.name)).copied());
            if !intruders.is_empty() {
                world.count(Event::LoadOvertaken);
            }
            world.open().intruders.extend(intruders);
            all.iter().try_for_each(|&values| world.edit(number(&table.table.name), None, Some(values)))?;
            Ok(all.len() as u64)
        })
    }

    fn commit(&mut self) -> Result<()> {
        self.within(Call::Commit, |world| {
            let transaction = world.transaction.take().unwrap();
            let delta = transaction.view.since(&world.committed.target);
            if transaction.edits > delta.rows().count() {
                world.count(Event::CycleBroken);
            }
            world.run.committed.added.extend(&delta.added);
            world.run.committed.removed.extend(&delta.removed);
            let delta = delta.net();
            if delta.rows().any(|row| world.schema.tables[row.table].key == Key::None) {
                world.count(Event::KeylessRowRepaired);
            }
            world.log.push(format!("commit:{delta}"));
            world.check_commit(&transaction, &delta);
            world.committed.target = transaction.view;
            world.run.moments.push(world.committed.clone());
            Ok(())
        })
    }

    fn rollback(&mut self) -> Result<()> {
        self.0.call(Call::Write, |world| {
            world.transaction = None;
            Ok(())
        })
    }

    fn execute(&mut self, _sql: &str) -> Result<()> {
        unreachable!("no table has a sequence, or is absent")
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.0.canceller()
    }
}

impl Drop for SimulatedWriter {
    fn drop(&mut self) {
        let mut world = self.0.world.lock();
        (world.transaction, world.run.has_writer) = (None, false);
        while world.schema.is_replica && !std::thread::panicking() && world.deliver() {}
    }
}

impl Journal for Simulated {
    fn describe(&mut self, tables: &[JournalTable]) -> Result<()> {
        self.call(Call::Write, |world| {
            world.run.journal.push(JournalPart::Tables(tables.to_vec()));
            Ok(())
        })
    }

    fn record(&mut self, entries: &[JournalEntry]) -> Result<()> {
        self.append(JournalPart::Entries(entries.to_vec()))
    }

    fn record_loads(&mut self, loads: &[JournalLoad]) -> Result<()> {
        self.append(JournalPart::Loads(loads.to_vec()))
    }
}

impl Simulated {
    fn append(&self, part: JournalPart) -> Result<()> {
        self.call(Call::Journal, |world| {
            if let Some(transaction) = &world.transaction {
                let delta = transaction.view.since(&world.committed.target);
                world.log.push(format!("journal:{delta}"));
                world.run.attempted.removed.extend(delta.removed);
                world.run.attempted.added.extend(delta.added);
            }
            world.run.journal.push(part);
            Ok(())
        })
    }
}
