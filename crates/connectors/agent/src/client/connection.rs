//! A connection that has the agent make each call, and checks the shape of each answer.

use std::sync::Arc;
use std::time::Duration;

use rowproof_model::structure::{Mend, Structure, Structures};
use rowproof_model::{
    Advice, Advisable, Cancel, Column, Connection, Constraints, Deletion, Error, Feed, Fence, Inflow, Only,
    Origin, Outline, Outlines, Output, Positions, Queries, Read, Repairable, Replication, Result, Role,
    RowBuf, Scan, Script, Sequence, SequenceObject, Server, Table, TableEntry, TableName, Upstream,
    WriteMark, WriteMarks, WriteOptions, capabilities,
};

use super::Remote;
use super::session::Session;
use crate::message::{Call, OwnedOnly, OwnedRead};
use crate::{lock, rows, valid};

pub(super) struct AgentConnection {
    pub session: Session,
    pub remote: Arc<Remote>,
}

fn owned(tables: &[&Table]) -> Vec<Table> {
    tables.iter().copied().cloned().collect()
}

impl Connection for AgentConnection {
    // If the database lacks one, the agent answers as `dyn Connection` does without it.
    capabilities! {
        offers Outlines, Advisable, Queries, WriteMarks, Repairable, Replication, Positions, Structures;
        lacks ChangeLogs, Pipelines;
    }

    fn server(&mut self) -> Result<Server> {
        Ok(Server { has_agent: true, ..self.session.call(&Call::Server)? })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        self.session.call(&Call::Schemas)
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        self.session.call(&Call::Tables(schema.to_owned()))
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        self.session.checked(&Call::Describe(names.to_vec()), |all: &Vec<Result<Table>>| {
            all.len() == names.len() && all.iter().flatten().all(valid::table)
        })
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        let call = Call::Check(reads.iter().map(OwnedRead::of).collect());
        self.session.checked(&call, |all: &Vec<_>| all.len() == reads.len())
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        self.session.call(&Call::Explain(OwnedRead::of(read).into()))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        let mut sent = OwnedRead::of(read);
        if let (
            Some(Only::Keyed { keying, keys }),
            Output::Rows { columns, .. } | Output::Versioned { columns },
        ) = (read.only, read.output)
        {
            let columns = &columns[..keying.leading.min(columns.len())];
            let mark = if read.newest { self.write_mark(read.table)? } else { None };
            let all = Read { newest: read.newest, ..Read::new(read.table, Output::unordered(columns)) };
            let keys = self.remote.spellings.of(&self.session, (&all, columns), mark, keying, keys)?;
            sent.only = Some(OwnedOnly::Spelled { leading: columns.len(), keys });
        }
        Ok(Box::new(self.session.scan(&Call::Scan(sent.into()), rows::width_of(read.output))?))
    }

    fn download(&mut self, bytes: u32) -> Result<()> {
        self.session.call::<RowBuf>(&Call::Download(bytes)).map(drop)
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.session.channel.closer()
    }

    fn is_usable(&self) -> bool {
        self.session.is_usable()
    }
}

impl Outlines for AgentConnection {
    fn outline(&mut self) -> Result<Outline> {
        self.session.call(&Call::Outline)
    }

    fn check_listing(&mut self, schema: Option<&str>) -> Result<Option<Error>> {
        self.session.call(&Call::CheckListing(schema.map(str::to_owned)))
    }
}

impl Advisable for AgentConnection {
    fn advise(&mut self, name: &TableName, advice: &Advice) -> Result<Option<Table>> {
        let call = Call::Advise(name.clone(), advice.clone());
        let table = self.session.checked(&call, |table: &Option<Table>| table.iter().all(valid::table))?;
        if let Some(table) = &table {
            lock(&self.remote.advised).insert(name.clone(), (advice.clone(), table.clone()));
        }
        Ok(table)
    }
}

impl Queries for AgentConnection {
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        self.session.checked(&Call::DescribeQuery(name.clone(), query.to_owned()), valid::table)
    }

    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        self.session.call(&Call::DescribeExpression(table.clone().into(), name.into(), expression.into()))
    }

    fn undeleted(&mut self, table: &Table, column: &Column, deletion: &Deletion) -> Result<String> {
        self.session.call(&Call::Undeleted(table.clone().into(), column.clone(), deletion.clone()))
    }

    fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        self.session.call(&Call::Origins(reads.iter().map(OwnedRead::of).collect()))
    }

    fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        self.session.call(&Call::Ask(sql.to_owned()))
    }
}

impl WriteMarks for AgentConnection {
    fn write_mark(&mut self, table: &Table) -> Result<Option<WriteMark>> {
        self.session.call(&Call::WriteMark(Box::new(table.clone())))
    }
}

impl Structures for AgentConnection {
    fn structure(&mut self, schemas: &[String]) -> Result<Structure> {
        self.session.call(&Call::Structure(schemas.to_vec()))
    }

    fn mend(&mut self, mends: &[Mend]) -> Result<Vec<Option<String>>> {
        self.session.checked(&Call::Mend(mends.to_vec()), |all: &Vec<_>| all.len() == mends.len())
    }
}

impl Replication for AgentConnection {
    fn role(&mut self, tables: &[&Table]) -> Result<Role> {
        self.session.call(&Call::Role(owned(tables)))
    }

    fn feeds(&mut self, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
        self.session.call(&Call::Feeds(inflow.clone(), owned(tables)))
    }

    fn upstreams(&mut self, tables: &[&Table]) -> Result<Vec<Upstream>> {
        self.session.checked(&Call::Upstreams(owned(tables)), |all: &Vec<Upstream>| {
            all.iter().all(|upstream| upstream.tables.len() == tables.len())
        })
    }
}

impl Positions for AgentConnection {
    fn fences(&mut self, upstream: &Upstream, tables: &[&Table]) -> Result<Vec<Result<Fence, String>>> {
        let call = Call::Fences(upstream.clone(), owned(tables));
        self.session.checked(&call, |all: &Vec<_>| all.len() == tables.len())
    }

    fn position(&mut self, fence: &Fence) -> Result<String> {
        self.session.call(&Call::Position(fence.clone()))
    }

    fn has_applied(&mut self, fence: &Fence, position: &str) -> Result<bool> {
        self.session.call(&Call::HasApplied(fence.clone(), position.to_owned()))
    }

    fn lag(&mut self) -> Result<Option<Duration>> {
        self.session.call(&Call::Lag)
    }
}

impl Repairable for AgentConnection {
    fn constraints(&mut self, tables: &[&Table]) -> Result<Vec<Constraints>> {
        self.session.checked(&Call::Constraints(owned(tables)), |all: &Vec<Constraints>| {
            all.len() == tables.len()
                && tables.iter().zip(all).all(|(table, it)| valid::constraints(table, it))
        })
    }

    fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
        let fit =
            |(table, all): (&&Table, &Vec<Sequence>)| all.iter().all(|it| it.column < table.columns.len());
        self.session.checked(&Call::Sequences(owned(tables)), |all: &Vec<Vec<Sequence>>| {
            all.len() == tables.len() && tables.iter().zip(all).all(fit)
        })
    }

    fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>> {
        self.session.call(&Call::SequenceObjects)
    }

    fn script(&mut self, options: &WriteOptions) -> Result<Box<dyn Script>> {
        let packed: Vec<u8> = self.session.call(&Call::Script(*options))?;
        let named = |name| self.remote.registry.connectors.iter().find(|it| it.has_scheme(name));
        let script = postcard::take_from_bytes(&packed)
            .ok()
            .and_then(|(name, rest)| (named(name)?.unpack_script)(rest));
        script.ok_or_else(|| {
            Error::new("the agent's account of the database's SQL cannot be read")
                .with_help("install the same build of rowproof on both hosts; for ODBC, this one needs the feature but no driver")
        })
    }
}
