//! A connection that adds our forms to what it describes, answers the reads that use them, and passes on the rest.

use std::sync::Arc;

use rowproof_model::{
    Advice, Advisable, Cancel, Column, Connection, Deletion, Only, Origin, Outlines, Output, Positions,
    Queries, Read, Repairable, Replication, Result, Scan, Server, Structures, Table, TableEntry, TableName,
    WriteMarks, pass_on,
};

use super::forms::Offers;
use super::request::Request;
use super::scan::answer;

pub(super) struct HashingConnection(pub Box<dyn Connection>);

fn with_forms(mut table: Table, offers: &mut Offers) -> Table {
    table.columns.iter_mut().for_each(|column| offers.add_to(column, table.is_file));
    table
}

impl Connection for HashingConnection {
    pass_on! { to self.0;
        fn server(self: &mut Self) -> Result<Server>;
        fn schemas(self: &mut Self) -> Result<Vec<String>>;
        fn tables(self: &mut Self, schema: &str) -> Result<Vec<TableEntry>>;
        fn download(self: &mut Self, bytes: u32) -> Result<()>;
        fn canceller(self: &Self) -> Arc<dyn Cancel>;
        fn is_usable(self: &Self) -> bool;
        fn as_outlines(self: &mut Self) -> Option<&mut dyn Outlines>;
        fn as_pipelines(self: &mut Self) -> Option<&mut dyn rowproof_model::Pipelines>;
        fn as_write_marks(self: &mut Self) -> Option<&mut dyn WriteMarks>;
        fn as_structures(self: &mut Self) -> Option<&mut dyn Structures>;
        fn as_repairable(self: &mut Self) -> Result<&mut dyn Repairable>;
        fn as_replication(self: &mut Self) -> Option<&mut dyn Replication>;
        fn as_positions(self: &mut Self) -> Option<&mut dyn Positions>;
        fn as_change_logs(self: &mut Self) -> Option<&mut dyn rowproof_model::ChangeLogs>;
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        let offers = &mut Offers::default();
        Ok(self.0.describe(names)?.into_iter().map(|table| Ok(with_forms(table?, offers))).collect())
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        let requests = reads.iter().map(Request::of).collect::<Result<Vec<_>>>()?;
        let inner = reads.iter().zip(&requests).map(|(read, request)| {
            request.as_ref().map_or_else(|| read.clone(), |request| request.inner(read))
        });
        self.0.check(&inner.collect::<Vec<_>>())
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        let Some(request) = Request::of(read)? else { return self.0.explain(read) };
        let work = match (read.output, read.only) {
            (Output::Digests { .. }, None | Some(Only::Keys { .. } | Only::Ranges(_))) => "hashes the rows",
            _ => "picks rows by their hashes",
        };
        Ok(format!("{} -- rowproof {work}", self.0.explain(&request.inner(read))?))
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        let Some(request) = Request::of(read)? else { return self.0.scan(read) };
        let inner = self.0.scan(&request.inner(read))?;
        Ok(answer(inner, request))
    }

    fn as_advisable(&mut self) -> Option<&mut dyn Advisable> {
        self.0.as_advisable().is_some().then_some(self)
    }

    fn as_queries(&mut self) -> Option<&mut dyn Queries> {
        self.0.as_queries().is_some().then_some(self)
    }
}

impl Advisable for HashingConnection {
    fn advise(&mut self, name: &TableName, advice: &Advice) -> Result<Option<Table>> {
        Ok(self.0.advise(name, advice)?.map(|table| with_forms(table, &mut Offers::default())))
    }
}

impl Queries for HashingConnection {
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        self.0.describe_query(name, query).map(|table| with_forms(table, &mut Offers::default()))
    }

    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        let mut column = self.0.describe_expression(table, name, expression)?;
        Offers::default().add_to(&mut column, table.is_file);
        Ok(column)
    }

    pass_on! { to self.0;
        fn undeleted(self: &mut Self, table: &Table, column: &Column, deletion: &Deletion) -> Result<String>;
        fn origins(self: &mut Self, reads: &[Read<'_>]) -> Result<Vec<Origin>>;
        fn ask(self: &mut Self, sql: &str) -> Result<Option<String>>;
    }
}
