//! What callers get from a connection that lacks a capability.

use std::time::Duration;

use crate::structure::{Mend, Structure};
use crate::{
    Advice, Column, Connection, Constraints, Deletion, Error, Feed, Fence, Inflow, Origin, Outline, Read,
    Result, Role, Script, Sequence, SequenceObject, Table, TableName, Upstream, WriteMark, WriteOptions,
};

/// Each capability's methods, with the answer of a connection that lacks it.
impl dyn Connection + '_ {
    pub fn outline(&mut self) -> Result<Outline> {
        self.as_outlines().map_or(Ok(Outline::default()), |it| it.outline())
    }

    pub fn check_listing(&mut self, schema: Option<&str>) -> Result<Option<Error>> {
        self.as_outlines().map_or(Ok(None), |it| it.check_listing(schema))
    }

    pub fn advise(&mut self, name: &TableName, advice: &Advice) -> Result<Option<Table>> {
        self.as_advisable().map_or(Ok(None), |it| it.advise(name, advice))
    }

    pub fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        self.as_queries()
            .ok_or_else(|| needs_sql("a query", "--source-query or --target-query"))?
            .describe_query(name, query)
    }

    pub fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        self.as_queries()
            .ok_or_else(|| needs_sql("an expression", "--source-expression or --target-expression"))?
            .describe_expression(table, name, expression)
    }

    pub fn undeleted(&mut self, table: &Table, column: &Column, deletion: &Deletion) -> Result<String> {
        self.as_queries()
            .ok_or_else(|| {
                Error::new(
                    "leaving out the rows that are marked as deleted needs SQL, which a file cannot run",
                )
                .with_help("write the file without those rows")
            })?
            .undeleted(table, column, deletion)
    }

    pub fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        self.as_queries().map_or(Ok(Vec::new()), |it| it.origins(reads))
    }

    pub fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        self.as_queries().ok_or_else(|| Error::new("this engine cannot run a query"))?.ask(sql)
    }

    pub fn write_mark(&mut self, table: &Table) -> Result<Option<WriteMark>> {
        self.as_write_marks().map_or(Ok(None), |it| it.write_mark(table))
    }

    pub fn structure(&mut self, schemas: &[String]) -> Result<Structure> {
        self.as_structures()
            .ok_or_else(|| {
                Error::new("files have no keys, defaults or other structure to compare")
                    .with_help("compare the rows alone, or give two databases")
            })?
            .structure(schemas)
    }

    pub fn mend(&mut self, mends: &[Mend]) -> Result<Vec<Option<String>>> {
        self.as_structures().map_or(Ok(vec![None; mends.len()]), |it| it.mend(mends))
    }

    pub fn constraints(&mut self, tables: &[&Table]) -> Result<Vec<Constraints>> {
        self.as_repairable()?.constraints(tables)
    }

    pub fn script(&mut self, options: &WriteOptions) -> Result<Box<dyn Script>> {
        self.as_repairable()?.script(options)
    }

    /// A source that is never written has none.
    pub fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
        self.as_repairable().map_or(Ok(vec![Vec::new(); tables.len()]), |it| it.sequences(tables))
    }

    pub fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>> {
        self.as_repairable().map_or(Ok(Vec::new()), |it| it.sequence_objects())
    }

    pub fn role(&mut self, tables: &[&Table]) -> Result<Role> {
        self.as_replication().map_or(Ok(Role::default()), |it| it.role(tables))
    }

    pub fn feeds(&mut self, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
        self.as_replication().map_or(Ok(Feed::No), |it| it.feeds(inflow, tables))
    }

    pub fn upstreams(&mut self, tables: &[&Table]) -> Result<Vec<Upstream>> {
        self.as_replication().map_or(Ok(Vec::new()), |it| it.upstreams(tables))
    }

    pub fn fences(&mut self, upstream: &Upstream, tables: &[&Table]) -> Result<Vec<Result<Fence, String>>> {
        self.as_positions()
            .map_or(Ok(vec![Err("it follows another server".to_owned()); tables.len()]), |it| {
                it.fences(upstream, tables)
            })
    }

    pub fn position(&mut self, fence: &Fence) -> Result<String> {
        self.as_positions().ok_or_else(no_positions)?.position(fence)
    }

    pub fn has_applied(&mut self, fence: &Fence, position: &str) -> Result<bool> {
        self.as_positions().ok_or_else(no_positions)?.has_applied(fence, position)
    }

    pub fn lag(&mut self) -> Result<Option<Duration>> {
        self.as_positions().map_or(Ok(None), |it| it.lag())
    }
}

/// Only files lack `Queries`.
fn needs_sql(what: &str, flags: &str) -> Error {
    Error::new(format!("{what} needs SQL, which a file cannot run"))
        .with_help(format!("give it to a database's side alone, with {flags}"))
}

fn no_positions() -> Error {
    Error::new("this engine has no replication positions")
}
