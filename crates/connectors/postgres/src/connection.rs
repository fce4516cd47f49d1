//! One session, as the engine sees it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use rowproof_model::{
    Cancel, Column, Connection, Deletion, Error, ErrorKind, Origin, Outline, Outlines, Queries, Read, Result,
    Scan, Server, Table, TableEntry, TableName, capabilities,
};
use rowproof_sql as sql;
use rowproof_sql::audit::POSTGRES;
use rowproof_sql::topology::origins;

use super::catalog::{self, Fields};
use super::check::check;
use super::client::{Client, garbled};
use super::dialect::Dialect;
use super::replication::{rows, text_rows};
use super::scan::CopyScan;
use super::transaction::{OWN_TIME_LIMIT, query};

pub struct Session {
    pub(super) client: Client,
    /// How many readers of its change log this database has open.
    pub(super) log_readers: Arc<AtomicUsize>,
}

impl Connection for Session {
    capabilities! {
        offers Outlines, Queries, WriteMarks, Repairable, Replication, Positions, Structures, ChangeLogs, Pipelines;
        lacks Advisable;
    }

    fn server(&mut self) -> Result<Server> {
        let settings = format!("SELECT current_schema(), {OWN_TIME_LIMIT}");
        let (rows, said) = match query(&mut self.client, [&settings, &POSTGRES.query()]) {
            Ok([rows, said]) => {
                let said = said.first().ok_or_else(garbled)?;
                (rows, POSTGRES.read(|at| said.get(at).and_then(Option::as_deref).unwrap_or_default()))
            }
            Err(error) if error.kind() == ErrorKind::Other && self.client.is_usable() => {
                let [rows] = query(&mut self.client, [&settings])?;
                (rows, POSTGRES.ask_singly(&mut |sql| text_rows(&mut self.client, sql), "")?)
            }
            Err(error) => return Err(error),
        };
        let mut fields = Fields::of(rows.first().ok_or_else(garbled)?);
        let version = self.client.announced().version.split(' ').next().unwrap_or_default();
        Ok(Server {
            product: format!("PostgreSQL {version}"),
            encrypted: self.client.is_encrypted(),
            default_schema: fields.optional()?,
            shows_default_schema: true,
            statement_timeout: fields.optional()?.map(Duration::from_millis),
            ..said
        })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        catalog::schemas(&mut self.client)
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        catalog::tables(&mut self.client, schema)
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        catalog::describe(&mut self.client, names)
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        Ok(check(&mut self.client, reads)?.into_iter().map(|verdict| verdict.map_err(Error::from)).collect())
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        Dialect::new(self.client.announced(), read.table).select(read)
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        Ok(Box::new(CopyScan::start(&mut self.client, read)?))
    }

    fn download(&mut self, bytes: u32) -> Result<()> {
        query(&mut self.client, [&format!("SELECT repeat('........', {})", bytes / 8)]).map(drop)
    }

    rowproof_model::pass_on! { to self.client;
        fn canceller(self: &Self) -> Arc<dyn Cancel>;
        fn is_usable(self: &Self) -> bool;
    }
}

impl Outlines for Session {
    fn outline(&mut self) -> Result<Outline> {
        catalog::outline(&mut self.client)
    }

    /// The catalog lists every table to every user.
    fn check_listing(&mut self, _schema: Option<&str>) -> Result<Option<Error>> {
        Ok(None)
    }
}

impl Queries for Session {
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        catalog::derived::describe_query(&mut self.client, name, query)
    }

    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        catalog::derived::describe_expression(&mut self.client, table, name, expression)
    }

    fn undeleted(&mut self, table: &Table, column: &Column, deletion: &Deletion) -> Result<String> {
        sql::derived::undeleted(&Dialect::new(self.client.announced(), table), column, deletion)
    }

    fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        origins::postgres::origins(
            &mut |sql| text_rows(&mut self.client, sql),
            &origins::named(reads),
            &origins::users_sql(reads),
        )
    }

    fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        sql::only_reads(sql)?;
        let first = rows(&mut self.client, sql)?.into_iter().next();
        Ok(first.and_then(|record| record.into_iter().next().flatten()))
    }
}
