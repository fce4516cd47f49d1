//! One side of the world, as the engine sees a database. It has one table, which can only be read by key.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    Batch, Cancel, Column, Connection, Coverage, Database, Deletion, Error, Feed, Fence, Fill, Index, Inflow,
    OneServer, Only, Order, Origin, Output, Positions, Queries, Read, Repairable, Replication, Result, Role,
    RowBuf, Scan, Server, Side, Table, TableEntry, TableKind, TableName, Type, Upstream, WriteOptions,
    Writer, capabilities,
};

use super::world::{Query, Watch, World};

#[derive(Clone)]
pub struct Simulated {
    pub world: Arc<World>,
    pub side: Side,
}

fn name() -> TableName {
    TableName { schema: "main".to_owned(), name: "t".to_owned() }
}

fn id(key: &RowBuf) -> i64 {
    key.as_row().get(0).unwrap().as_i128().unwrap() as i64
}

impl Database for Simulated {
    fn address(&self) -> String {
        self.side.to_string()
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.clone()))
    }

    fn one_server(&self) -> Option<&OneServer> {
        None
    }

    fn writer(&self, _options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Err(Error::new("this kind of database cannot be written").with_help("use it as the source"))
    }
}

impl Connection for Simulated {
    capabilities! {
        offers Queries, Replication, Positions, ChangeLogs;
        lacks Outlines, Advisable, WriteMarks, Structures, Pipelines;
    }

    fn as_repairable(&mut self) -> Result<&mut dyn Repairable> {
        Err(Error::new("this kind of database cannot be written").with_help("use it as the source"))
    }

    fn server(&mut self) -> Result<Server> {
        Ok(Server { default_schema: Some(name().schema), ..Server::default() })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(vec![name().schema])
    }

    fn tables(&mut self, _schema: &str) -> Result<Vec<TableEntry>> {
        Ok(vec![TableEntry { name: name(), kind: TableKind::Table }])
    }

    fn describe(&mut self, _names: &[TableName]) -> Result<Vec<Result<Table>>> {
        let column = |name: &str| Column {
            name: name.to_owned(),
            kind: Type::signed(64),
            order: Order::Canonical,
            ..Column::default()
        };
        let unique = !self.world.setting.keyless;
        Ok(vec![Ok(Table {
            name: name(),
            identity: self.address(),
            columns: ["id", "counter", "flag", "still"].map(column).to_vec(),
            indexes: vec![Index { columns: vec![0], primary: unique, unique, sequential: true }],
            ..Table::default()
        })])
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        Ok(vec![Ok(()); reads.len()])
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        Ok(format!("{:?}", read.only))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        let (is_range, ids): (_, Vec<i64>) = match read.only {
            Some(Only::Keys { keys, .. }) => (false, keys.iter().map(id).collect()),
            Some(Only::Ranges([range])) => {
                (true, (id(range.from.as_ref().unwrap())..id(range.to.as_ref().unwrap())).collect())
            }
            _ => panic!("a recheck reads the whole table"),
        };
        let (time, versioned) = (self.world.call(), matches!(read.output, Output::Versioned { .. }));
        let rows = ids.iter().flat_map(|&id| self.world.rows(self.side, id, time, versioned)).collect();
        self.world.queries.lock().push(Query { side: self.side, time, is_range, ids });
        Ok(Box::new(Rows(rows)))
    }

    fn download(&mut self, _bytes: u32) -> Result<()> {
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        Arc::new(self.clone())
    }

    fn is_usable(&self) -> bool {
        true
    }
}

/// A position is the source's time, in microseconds.
impl Replication for Simulated {
    fn upstreams(&mut self, _tables: &[&Table]) -> Result<Vec<Upstream>> {
        let (description, tables) = ("a replica".to_owned(), vec![Coverage::Fenced]);
        let upstream =
            Upstream { description, read_only: true, stopped: None, tables, native: String::new() };
        Ok(Vec::from_iter((self.world.setting.watch == Watch::Fence).then_some(upstream)))
    }

    fn role(&mut self, _tables: &[&Table]) -> Result<Role> {
        Ok(Role::default())
    }

    fn feeds(&mut self, _inflow: &Inflow, _tables: &[&Table]) -> Result<Feed> {
        Ok(Feed::No)
    }
}

impl Queries for Simulated {
    fn ask(&mut self, _sql: &str) -> Result<Option<String>> {
        Ok(Some(self.world.beat(self.side).to_string()))
    }

    fn origins(&mut self, _reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        Ok(Vec::new())
    }

    fn describe_query(&mut self, _name: &TableName, _query: &str) -> Result<Table> {
        unreachable!()
    }

    fn describe_expression(&mut self, _table: &Table, _name: &str, _expression: &str) -> Result<Column> {
        unreachable!()
    }

    fn undeleted(&mut self, _table: &Table, _column: &Column, _deletion: &Deletion) -> Result<String> {
        unreachable!()
    }
}

impl Positions for Simulated {
    fn fences(&mut self, _upstream: &Upstream, _tables: &[&Table]) -> Result<Vec<Result<Fence, String>>> {
        Ok(vec![Ok(Fence { witness: Side::Target, native: String::new() })])
    }

    fn position(&mut self, _fence: &Fence) -> Result<String> {
        Ok(self.world.call().as_micros().to_string())
    }

    fn has_applied(&mut self, _fence: &Fence, position: &str) -> Result<bool> {
        Ok(self.world.setting.applied(self.world.call()).as_micros() >= position.parse().unwrap())
    }

    fn lag(&mut self) -> Result<Option<Duration>> {
        Ok(None)
    }
}

impl Cancel for Simulated {
    fn cancel(&self) {}

    fn awaited_lock(&self) -> Option<String> {
        None
    }
}

struct Rows(Vec<RowBuf>);

impl Scan for Rows {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        while let Some(row) = self.0.pop() {
            batch.push_row(row.as_row());
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        Ok(Fill::End)
    }
}
