//! One side of the world, as the engine reads it. Every call goes through `Simulated::call`, where faults strike.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{
    Batch, Cancel, Column, Connection, Constraints, Coverage, Database, Edit, Edited, Error, ErrorKind, Feed,
    Fence, Fields, Fill, Inflow, InflowKind, Instance, OneServer, Output, Positions, Read, Repairable,
    Replication, Result, Role, RowBuf, Scan, Script, Sequence, SequenceObject, Server, Side, Table,
    TableEntry, TableKind, TableName, Upstream, Value, WriteOptions, Writer, capabilities,
};

use super::hazards::{Call, Event, Fault};
use super::schema::{name, number};
use super::world::World;
use super::writer::SimulatedWriter;
use crate::tests::memory::SCHEMA;

/// A database, or one connection to it.
pub struct Simulated {
    pub world: Arc<Mutex<World>>,
    pub side: Side,
    cut: Arc<Cut>,
}

#[derive(Default)]
struct Cut(AtomicBool);

impl Cancel for Cut {
    fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn awaited_lock(&self) -> Option<String> {
        None
    }
}

impl Simulated {
    pub fn new(world: &Arc<Mutex<World>>, side: Side) -> Simulated {
        Simulated { world: world.clone(), side, cut: Arc::default() }
    }

    pub fn call<T>(&self, call: Call, work: impl FnOnce(&mut World) -> Result<T>) -> Result<T> {
        let lost = || Error::new("the connection was lost").with_kind(ErrorKind::Disconnected);
        let mut world = self.world.lock();
        if world.run.is_dead || !self.is_usable() {
            return Err(lost());
        }
        let Some(fault) = world.before_call(call) else { return work(&mut world) };
        if matches!(fault, Fault::KillAfter | Fault::CutAfter) {
            let _ = work(&mut world);
        }
        match fault {
            Fault::KillBefore | Fault::KillAfter => (world.run.is_dead, world.transaction) = (true, None),
            Fault::CutBefore | Fault::CutAfter => self.cut.cancel(),
            Fault::Interrupt => world.run.stop.request(),
            Fault::Timeout => return Err(Error::new("it took too long").with_kind(ErrorKind::Cancelled)),
            Fault::Refusal => return Err(Error::new("it was refused")),
        }
        Err(lost())
    }
}

impl Database for Simulated {
    fn address(&self) -> String {
        self.side.to_string()
    }

    fn instance(&self) -> Option<Instance> {
        Some(Instance { place: self.address(), ..Instance::default() })
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        let connection = Simulated::new(&self.world, self.side);
        connection.call(Call::Read, |_| Ok(()))?;
        Ok(Box::new(connection))
    }

    fn writer(&self, _options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Ok(Box::new(SimulatedWriter::open(Simulated::new(&self.world, self.side))?))
    }

    fn one_server(&self) -> Option<&OneServer> {
        None
    }
}

impl Connection for Simulated {
    capabilities! {
        offers Repairable, Replication, Positions;
        lacks Outlines, Advisable, Queries, WriteMarks, Structures, ChangeLogs, Pipelines;
    }

    fn server(&mut self) -> Result<Server> {
        Ok(Server { default_schema: Some(SCHEMA.to_owned()), ..Server::default() })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(vec![SCHEMA.to_owned()])
    }

    fn tables(&mut self, _schema: &str) -> Result<Vec<TableEntry>> {
        let entry = |table| TableEntry { name: name(table), kind: TableKind::Table };
        self.call(Call::Read, |world| Ok((0..world.schema.tables.len()).map(entry).collect()))
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        self.call(Call::Read, |world| {
            Ok(names.iter().map(|name| Ok(world.schema.describe(self.side, number(name)))).collect())
        })
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        self.call(Call::Read, |_| Ok(vec![Ok(()); reads.len()]))
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        Ok(format!("{:?}", read.output))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        let (mut read, with_version) = (read.clone(), &mut Vec::new());
        if let Output::Versioned { columns } = read.output {
            with_version.extend(columns.iter().copied().chain([read.table.columns.len()]));
            read.output = Output::unordered(with_version);
        }
        let rows = self.call(Call::Read, |world| Ok(world.committed[self.side].answer(&read)))?;
        Ok(Box::new(Rows(rows.into_iter())))
    }

    fn download(&mut self, _bytes: u32) -> Result<()> {
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.cut.clone()
    }

    fn is_usable(&self) -> bool {
        !self.cut.0.load(Ordering::Relaxed)
    }
}

/// A position is a count of the source's writes.
impl Replication for Simulated {
    fn role(&mut self, tables: &[&Table]) -> Result<Role> {
        let inflow = |Upstream { description, native, .. }| Inflow {
            description,
            kind: InflowKind::Stream,
            carries: true,
            removal: String::new(),
            native,
        };
        Ok(Role { inflows: self.upstreams(tables)?.into_iter().map(inflow).collect(), ..Role::default() })
    }

    fn upstreams(&mut self, tables: &[&Table]) -> Result<Vec<Upstream>> {
        let (description, tables) = ("a replica".to_owned(), vec![Coverage::Fenced; tables.len()]);
        let upstream =
            Upstream { description, read_only: false, stopped: None, tables, native: String::new() };
        let is_replica = self.call(Call::Read, |world| Ok(world.schema.is_replica))?;
        Ok(Vec::from_iter((is_replica && self.side == Side::Target).then_some(upstream)))
    }

    fn feeds(&mut self, _inflow: &Inflow, _tables: &[&Table]) -> Result<Feed> {
        Ok(Feed::No)
    }
}

impl Positions for Simulated {
    fn fences(&mut self, _upstream: &Upstream, tables: &[&Table]) -> Result<Vec<Result<Fence, String>>> {
        Ok(vec![Ok(Fence { witness: Side::Target, native: String::new() }); tables.len()])
    }

    fn position(&mut self, _fence: &Fence) -> Result<String> {
        self.call(Call::Read, |world| Ok(world.sent.to_string()))
    }

    fn has_applied(&mut self, _fence: &Fence, position: &str) -> Result<bool> {
        self.call(Call::Read, |world| {
            let has_applied = world.delivered() >= position.parse().unwrap();
            if !has_applied {
                world.count(Event::FenceWaited);
                world.deliver();
            }
            Ok(has_applied)
        })
    }

    fn lag(&mut self) -> Result<Option<Duration>> {
        Ok(None)
    }
}

impl Repairable for Simulated {
    fn constraints(&mut self, tables: &[&Table]) -> Result<Vec<Constraints>> {
        self.call(Call::Read, |world| {
            Ok(tables.iter().map(|table| world.schema.constraints(number(&table.name))).collect())
        })
    }

    fn script(&mut self, _options: &WriteOptions) -> Result<Box<dyn Script>> {
        Ok(Box::new(NoScript))
    }

    fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
        Ok(vec![Vec::new(); tables.len()])
    }

    fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>> {
        Ok(Vec::new())
    }
}

struct Rows(std::vec::IntoIter<RowBuf>);

impl Scan for Rows {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        for row in self.0.by_ref() {
            batch.push_row(row.as_row());
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        Ok(Fill::End)
    }
}

/// Every value fits, and no SQL is ever asked for.
struct NoScript;

impl Script for NoScript {
    fn objection(&self, _column: &Column, _value: Value<'_>) -> Option<String> {
        None
    }

    fn header(&self) -> String {
        unreachable!()
    }

    fn begin(&self, _tables: &[Edited<'_>]) -> String {
        unreachable!()
    }

    fn edit(&self, _table: Edited<'_>, _edit: &Edit) -> Result<String> {
        unreachable!()
    }

    fn commit(&self, _tables: &[Edited<'_>]) -> String {
        unreachable!()
    }

    fn advance(&self, _table: &Table, _sequence: &Sequence, _last: i128) -> String {
        unreachable!()
    }

    fn condition(&self, _table: &Table, _key: &Fields) -> Result<String> {
        unreachable!()
    }

    fn create_table(&self, _name: &TableName, _like: &Table, _key: &[usize]) -> Result<String> {
        unreachable!()
    }

    fn identity(&self) -> Option<&str> {
        None
    }

    fn folded(&self, name: &str) -> String {
        name.to_owned()
    }

    fn confine(&mut self, _has_twin: bool) -> Result<Vec<String>> {
        unreachable!()
    }

    fn probes(&self) -> Vec<&'static str> {
        unreachable!()
    }

    fn packed(&self) -> Result<Vec<u8>> {
        unreachable!()
    }

    fn create_schema(&self, _name: &str) -> Result<String> {
        unreachable!()
    }

    fn drop_table(&self, _name: &TableName) -> String {
        unreachable!()
    }
}
