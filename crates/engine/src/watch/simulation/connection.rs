//! One side of the world, as the engine sees a database.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use rowproof_model::{
    Batch, Cancel, Column, Connection, Coverage, Database, Error, ErrorKind, Feed, Fence, Fill, Index,
    Inflow, OneServer, Order, Positions, Read, Repairable, Replication, Result, Role, Row, RowBuf, Scan,
    Server, Side, Table, TableEntry, TableKind, TableName, Type, Upstream, Value, WriteOptions, Writer,
    capabilities,
};

use super::server::{Contents, Tables};
use super::stage::Stage;
use super::world::World;
use crate::tests::memory::{SCHEMA, Stored};
use crate::tests::query;

#[derive(Clone)]
pub struct Simulated {
    pub stage: Arc<Stage>,
    pub side: Side,
}

pub fn lost() -> Error {
    Error::new("the connection was lost").with_kind(ErrorKind::Disconnected)
}

pub fn packed(values: impl IntoIterator<Item = i64>) -> RowBuf {
    values.into_iter().map(Value::integer).collect()
}

pub fn unpacked(row: Row<'_>) -> Vec<i64> {
    row.values().map(|value| value.as_i128().unwrap() as i64).collect()
}

fn table_name(name: &str) -> TableName {
    TableName { schema: SCHEMA.to_owned(), name: name.to_owned() }
}

impl Simulated {
    /// Lets others act first, and fails if the server is down.
    pub fn call(&self) -> Result<MutexGuard<'_, World>> {
        self.stage.interrupt();
        let world = self.stage.world.lock();
        if world.now < world.servers[self.side].down_until { Err(lost()) } else { Ok(world) }
    }

    fn seen(&self) -> Result<Tables> {
        let world = self.call()?;
        Ok(world.servers[self.side].seen(world.now).after.clone())
    }

    fn description(&self, name: &TableName, contents: &Contents) -> Table {
        let column = |at| Column {
            name: format!("c{at}"),
            kind: Type::signed(64),
            order: Order::Canonical,
            ..Column::default()
        };
        let key = Index { columns: vec![0], primary: true, unique: true, sequential: true };
        Table {
            name: name.clone(),
            identity: format!("{}/{}", self.side, name.name),
            columns: (0..contents.width).map(column).collect(),
            indexes: Vec::from_iter((!contents.is_keyless).then_some(key)),
            rows: Some(contents.rows.len() as u64),
            ..Table::default()
        }
    }
}

impl Database for Simulated {
    fn address(&self) -> String {
        self.side.to_string()
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        drop(self.call()?);
        Ok(Box::new(self.clone()))
    }

    fn one_server(&self) -> Option<&OneServer> {
        None
    }

    fn writer(&self, _options: &WriteOptions) -> Result<Box<dyn Writer>> {
        panic!("a watch opens a side for writing")
    }
}

impl Connection for Simulated {
    capabilities! {
        offers Replication, Positions, ChangeLogs;
        lacks Outlines, Advisable, Queries, WriteMarks, Structures, Pipelines;
    }

    fn as_repairable(&mut self) -> Result<&mut dyn Repairable> {
        Err(Error::new("this kind of database cannot be written"))
    }

    fn server(&mut self) -> Result<Server> {
        Ok(Server { default_schema: Some(SCHEMA.to_owned()), ..Server::default() })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(vec![SCHEMA.to_owned()])
    }

    fn tables(&mut self, _schema: &str) -> Result<Vec<TableEntry>> {
        let entry = |name: &String| TableEntry { name: table_name(name), kind: TableKind::Table };
        Ok(self.seen()?.keys().map(entry).collect())
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        let tables = self.seen()?;
        let describe = |name: &TableName| {
            Ok(self.description(name, tables.get(&name.name).ok_or_else(|| Error::new("no such table"))?))
        };
        Ok(names.iter().map(describe).collect())
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        Ok(vec![Ok(()); reads.len()])
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        Ok(format!("{:?}", read.output))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        let (tables, name) = (self.seen()?, &read.table.name);
        let contents = tables.get(&name.name).filter(|contents| contents.width >= read.table.columns.len());
        let contents = contents.ok_or_else(|| Error::new("no such table or column"))?;
        let rows = contents.all().map(|row| packed(row.iter().copied())).collect();
        let mut random = self.stage.world.lock().random.fork();
        let stored = Stored { table: self.description(name, contents), rows };
        let (mut rows, mut end) = (query::answer(&stored, read, &mut random).rows, Ok(Fill::End));
        if self.stage.world.lock().draw_failure() {
            let kind =
                random.choice([ErrorKind::Cancelled, ErrorKind::Disconnected, ErrorKind::Other]).unwrap();
            rows.truncate(random.usize(..=rows.len()));
            end = Err(Error::new("the query failed").with_kind(kind));
        }
        // What has been read may be out of date by the time it is used.
        self.stage.interrupt();
        Ok(Box::new(Rows(rows.into_iter(), end)))
    }

    fn download(&mut self, _bytes: u32) -> Result<()> {
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        Arc::new(Uncancellable)
    }

    fn is_usable(&self) -> bool {
        true
    }
}

impl Replication for Simulated {
    fn upstreams(&mut self, tables: &[&Table]) -> Result<Vec<Upstream>> {
        let is_replica = self.side == Side::Target && self.call()?.setting.is_fenced;
        let (description, tables) = ("a replica".to_owned(), vec![Coverage::Fenced; tables.len()]);
        let upstream =
            Upstream { description, read_only: false, stopped: None, tables, native: String::new() };
        Ok(Vec::from_iter(is_replica.then_some(upstream)))
    }

    fn role(&mut self, _tables: &[&Table]) -> Result<Role> {
        Ok(Role::default())
    }

    fn feeds(&mut self, _inflow: &Inflow, _tables: &[&Table]) -> Result<Feed> {
        Ok(Feed::No)
    }
}

/// A fence covers only the commits that are visible, which is the least that one may.
impl Positions for Simulated {
    fn fences(&mut self, _upstream: &Upstream, tables: &[&Table]) -> Result<Vec<Result<Fence, String>>> {
        Ok(vec![Ok(Fence { witness: Side::Target, native: String::new() }); tables.len()])
    }

    fn position(&mut self, _fence: &Fence) -> Result<String> {
        let world = self.call()?;
        Ok(world.servers.source.visible(world.now).to_string())
    }

    fn has_applied(&mut self, _fence: &Fence, position: &str) -> Result<bool> {
        let world = self.call()?;
        Ok(world.servers.target.seen(world.now).applied >= position.parse().unwrap())
    }

    fn lag(&mut self) -> Result<Option<Duration>> {
        Ok(None)
    }
}

pub struct Uncancellable;

impl Cancel for Uncancellable {
    fn cancel(&self) {}

    fn awaited_lock(&self) -> Option<String> {
        None
    }
}

struct Rows(std::vec::IntoIter<RowBuf>, Result<Fill>);

impl Scan for Rows {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        for row in self.0.by_ref() {
            batch.push_row(row.as_row());
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        self.1.clone()
    }
}
