//! A connection that only reads.

use std::sync::Arc;

use odbc_api::ResultSetMetadata;
use rowproof_model::{
    Cancel, Column, Connection, Deletion, Error, Origin, Outline, Outlines, Queries, Read, Result, Scan,
    Server, Table, TableEntry, TableName, capabilities,
};
use rowproof_sql::audit::{self, Questions};
use rowproof_sql::derived;
use rowproof_sql::topology::origins;

use super::Odbc;
use super::catalog::unless_lost;
use super::dialect::{OdbcDialect, one_statement};
use super::extras::Family;
use super::profile::{Profile, fill};
use super::scan::{OdbcScan, Query};
use super::session::Session;
use super::worker::Worker;

pub(super) struct OdbcConnection {
    pub database: Odbc,
    pub profile: &'static Profile,
    /// `worker.run(|session| ...)` reaches the driver.
    pub worker: Worker,
}

impl OdbcConnection {
    pub fn open(database: &Odbc) -> Result<OdbcConnection> {
        let worker = Worker::open(database)?;
        Ok(OdbcConnection {
            database: database.clone(),
            profile: worker.run(|session| Ok(session.profile))?,
            worker,
        })
    }

    pub fn dialect(&self) -> OdbcDialect {
        OdbcDialect::new(self.profile)
    }
}

/// Many drivers send a prepared query to the server only when they are asked for its columns.
fn check(session: &Session, sql: &str) -> Result<()> {
    let failed = |error| session.error(error);
    let mut prepared = session.prepare(sql)?;
    if prepared.num_params().map_err(failed)? > 0 {
        return Err(Error::new("the SQL holds a `?`, which ODBC takes for a parameter")
            .with_help("write the value itself, and put text in single quotes"));
    }
    prepared.num_result_cols().map(drop).map_err(failed)
}

impl Connection for OdbcConnection {
    capabilities! {
        offers Outlines, Queries, Repairable, Replication, Structures;
        lacks Advisable, WriteMarks, Positions, ChangeLogs, Pipelines;
    }

    fn server(&mut self) -> Result<Server> {
        let user = self.database.0.attributes.user();
        self.with_queries(&[], move |session, ask, _| {
            let mut said = Questions::of(session.profile.engine()).ask(ask, session.profile.no_table)?;
            if session.extras.family == Family::MariaDb {
                // The driver's name for the product does not tell MariaDB from MySQL.
                for logs in [audit::MARIADB_LOGS, "SHOW BINARY LOG STATUS", "SHOW MASTER STATUS"] {
                    if let Some(rows) = ask(logs)?.filter(|rows| !rows.is_empty()) {
                        said.position = audit::mysql_position(said.position, &rows);
                        break;
                    }
                }
            }
            said.user = said.user.or_else(|| user.clone());
            let own = Some(said.product).filter(|version| !version.is_empty());
            let version = session.extras.version.map_or(Ok(own), |sql| session.value(sql))?;
            let default_schema = match session.profile.default_schema {
                Some(sql) => session.value(sql)?.map(|schema| schema.trim_end().to_owned()),
                None => user.map(|user| session.profile.case.fold(&user)),
            };
            let version = version.map(|version| format!(" {version}")).unwrap_or_default();
            Ok(Server {
                product: format!("{}{version} through ODBC", session.product),
                default_schema: default_schema.map(|schema| session.listed_spelling(schema)).transpose()?,
                shows_default_schema: !session.profile.catalogs_are_schemas,
                name_quote: Some(session.profile.quote),
                ..said
            })
        })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        self.worker.run(Session::schemas)
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        let schema = schema.to_owned();
        self.worker.run(move |session| session.tables(&schema))
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        let (names, place) = (names.to_vec(), format!("{:x}", self.database.0.attributes.fingerprint()));
        self.worker.run(move |session| session.describe(&names, &place))
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        let queries = Vec::from_iter(reads.iter().map(|read| self.explain(read)));
        self.worker.run(|session| {
            queries.into_iter().map(|sql| unless_lost(sql.and_then(|sql| check(session, &sql)))).collect()
        })
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        self.dialect().with_exact_counts().select(read)
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        let query = Query::new(&self.dialect().with_exact_counts(), read)?.in_own_snapshot();
        Ok(Box::new(OdbcScan::start(&self.worker, query)?))
    }

    fn download(&mut self, bytes: u32) -> Result<()> {
        self.worker.run(move |session| match session.extras.filler {
            Some(template) => session.query(&fill(template, &[("", &bytes.to_string())])).map(drop),
            None => Ok(()),
        })
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.worker.canceller.clone()
    }

    fn is_usable(&self) -> bool {
        self.worker.is_usable()
    }
}

impl Outlines for OdbcConnection {
    fn outline(&mut self) -> Result<Outline> {
        self.worker.run(Session::outline)
    }

    fn check_listing(&mut self, schema: Option<&str>) -> Result<Option<Error>> {
        let schema = schema.map(str::to_owned);
        self.worker.run(move |session| session.check_listing(schema.as_deref()))
    }
}

impl Queries for OdbcConnection {
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        let table = derived::query_table(name, query);
        self.worker.run(move |session| session.describe_query(table))
    }

    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        let (table, name, expression) = (table.clone(), name.to_owned(), expression.to_owned());
        self.worker.run(move |session| session.describe_expression(&table, &name, &expression))
    }

    fn undeleted(&mut self, _table: &Table, column: &Column, deletion: &Deletion) -> Result<String> {
        self.dialect().undeleted(column, deletion)
    }

    fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        let texts = origins::users_sql(reads);
        self.with_queries(&origins::named(reads), move |session, ask, tables| match session.extras.family {
            Family::Postgres => origins::postgres::origins(ask, tables, &texts),
            Family::MariaDb => origins::mysql::origins(ask, tables, &texts),
            _ => origins::other::origins(ask, session.profile.engine(), session.instance()?, tables, &texts),
        })
    }

    fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        rowproof_sql::only_reads(sql)?;
        let sql = one_statement(sql.trim_end().trim_end_matches(';').to_owned(), self.profile)?;
        self.worker.run(move |session| session.value(&sql))
    }
}
