//! A connection that only reads.

use std::sync::Arc;

use rowproof_model::structure::{Mend, Structure, Structures};
use rowproof_model::{
    Cancel, Column, Connection, Deletion, Error, Feed, Inflow, InflowKind, Origin, Outline, Outlines,
    Queries, Read, Repairable, Replication, Result, Role, Scan, Server, Table, TableEntry, TableName,
    Upstream, capabilities,
};
use rowproof_sql::postgres::outline;
use rowproof_sql::topology::{self, Ask, origins};
use rowproof_sql::{Record, audit, derived, structure};

use super::column::Decoder;
use super::database::{Adbc, not_writable};
use super::dialect::{Engine, Sql};
use super::scan::{AdbcScan, outputs};
use super::session::{Session, unless_lost};
use super::worker::Worker;
use super::{catalog, postgres};

pub(crate) struct AdbcConnection {
    /// `worker.run(|session| ...)` reaches the driver.
    pub worker: Worker,
    pub sql: Sql,
}

impl AdbcConnection {
    pub fn open(database: &Adbc) -> Result<AdbcConnection> {
        let worker = Worker::open(database)?;
        Ok(AdbcConnection { sql: worker.run(|session| Ok(session.sql))?, worker })
    }

    fn is_postgres(&self) -> bool {
        self.sql.engine == Engine::Postgres
    }

    /// For the queries that the connectors share.
    fn asking<T: Send + 'static>(
        &self,
        tables: &[&Table],
        work: impl FnOnce(&mut Ask<'_>, &[&Table]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let tables: Vec<Table> = tables.iter().copied().cloned().collect();
        self.worker.run(move |session| postgres::asking(session, |ask| work(ask, &Vec::from_iter(&tables))))
    }
}

impl Connection for AdbcConnection {
    capabilities! {
        offers Outlines, Queries, Structures;
        lacks Advisable, Pipelines, WriteMarks, Positions, ChangeLogs;
    }

    fn as_replication(&mut self) -> Option<&mut dyn Replication> {
        if self.is_postgres() { Some(self) } else { None }
    }

    fn as_repairable(&mut self) -> Result<&mut dyn Repairable> {
        Err(not_writable())
    }

    fn server(&mut self) -> Result<Server> {
        self.worker.run(|session| {
            let said = match session.sql.engine {
                Engine::Postgres => postgres::asking(session, |ask| audit::POSTGRES.ask(ask, ""))?,
                _ => Server {
                    identity: session.file.as_ref().map(|file| file.path.display().to_string()),
                    ..Server::default()
                },
            };
            // A file that uses only its default schema pairs with other databases as one without schemas does.
            let shows_default_schema = session.file.is_none() || catalog::uses_other_schemas(session)?;
            Ok(Server {
                product: session.product.clone(),
                default_schema: session.schema.clone(),
                shows_default_schema,
                name_quote: Some(session.sql.quote),
                ..said
            })
        })
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        self.worker.run(catalog::schemas)
    }

    fn tables(&mut self, schema: &str) -> Result<Vec<TableEntry>> {
        let schema = schema.to_owned();
        self.worker.run(move |session| catalog::tables(session, &schema))
    }

    fn describe(&mut self, names: &[TableName]) -> Result<Vec<Result<Table>>> {
        let names = names.to_vec();
        self.worker.run(move |session| catalog::describe(session, &names))
    }

    fn check(&mut self, reads: &[Read<'_>]) -> Result<Vec<Result<()>>> {
        let probes = Vec::from_iter(reads.iter().map(|read| Ok((self.sql.probe(read)?, outputs(read)?))));
        let check = |session: &mut Session, (probe, columns): (String, Vec<Column>)| {
            Decoder::new(&columns, &*session.schema_of(&probe)?).map(drop)
        };
        self.worker.run(move |session| {
            probes
                .into_iter()
                .map(|probe: Result<_>| unless_lost(probe.and_then(|it| check(session, it))))
                .collect()
        })
    }

    fn explain(&self, read: &Read<'_>) -> Result<String> {
        self.sql.select(read)
    }

    fn scan<'a>(&'a mut self, read: &Read<'_>) -> Result<Box<dyn Scan + 'a>> {
        Ok(Box::new(AdbcScan::start(&self.worker, self.sql, read)?))
    }

    /// No method depends on the link's speed, since no server hashes rows through ADBC.
    fn download(&mut self, _bytes: u32) -> Result<()> {
        Ok(())
    }

    fn canceller(&self) -> Arc<dyn Cancel> {
        self.worker.canceller.clone()
    }

    fn is_usable(&self) -> bool {
        self.worker.is_usable()
    }
}

impl Outlines for AdbcConnection {
    fn outline(&mut self) -> Result<Outline> {
        match self.sql.engine {
            Engine::Postgres => self.worker.run(|session| {
                let [lineage, extensions, facts] = outline::QUERIES.map(|sql| {
                    session.records(sql).map(|records| records.into_iter().map(Record::into_texts).collect())
                });
                Ok(outline::assemble([lineage?, extensions?, facts?]))
            }),
            Engine::DuckDb => Ok(Outline::default()),
            _ => Ok(Outline { unlisted: Some(Outline::HIDDEN_TABLES.to_owned()), ..Outline::default() }),
        }
    }

    /// Where tables may be hidden, nothing shows whether any are. The outline says so.
    fn check_listing(&mut self, _schema: Option<&str>) -> Result<Option<Error>> {
        Ok(None)
    }
}

impl Queries for AdbcConnection {
    fn describe_query(&mut self, name: &TableName, query: &str) -> Result<Table> {
        let table = derived::query_table(name, query);
        self.sql.check_users_sql(table.query.as_deref().unwrap_or_default())?;
        self.worker.run(move |session| catalog::describe_query(session, table))
    }

    fn describe_expression(&mut self, table: &Table, name: &str, expression: &str) -> Result<Column> {
        self.sql.check_users_sql(expression)?;
        let probe = derived::bracketed(&derived::expression_probe(&self.sql, table, expression));
        let described =
            self.worker.run(move |session| catalog::outputs(session, &format!("{probe} AS probe")))?;
        derived::expression_column(described, name, expression)
    }

    fn undeleted(&mut self, _table: &Table, column: &Column, deletion: &Deletion) -> Result<String> {
        let condition = derived::undeleted(&self.sql, column, deletion)?;
        Ok(match condition.strip_suffix(" IS NOT TRUE") {
            // Snowflake, among others, lacks that test.
            Some(test) if !self.sql.engine.is_known_well() => {
                format!("CASE WHEN {test} THEN 0 ELSE 1 END = 1")
            }
            _ => condition,
        })
    }

    fn origins(&mut self, reads: &[Read<'_>]) -> Result<Vec<Origin>> {
        let (engine, texts) = (self.sql.engine, origins::users_sql(reads));
        self.asking(&origins::named(reads), move |ask, tables| match engine {
            Engine::Postgres => origins::postgres::origins(ask, tables, &texts),
            // The target may be the same server, through ODBC.
            Engine::Other => origins::other::origins(ask, "", None, tables, &texts),
            _ => Ok(Vec::new()),
        })
    }

    fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        let sql = sql.trim_end().trim_end_matches(';').to_owned();
        rowproof_sql::only_reads(&sql).and_then(|()| self.sql.check_users_sql(&sql))?;
        self.worker.run(move |session| session.value(&sql))
    }
}

impl Structures for AdbcConnection {
    fn structure(&mut self, schemas: &[String]) -> Result<Structure> {
        if !self.is_postgres() {
            return Err(Error::new("structure is not read from a DuckDB file, nor through this ADBC driver")
                .with_help("compare the rows alone"));
        }
        let schemas = schemas.to_vec();
        self.worker.run(move |session| {
            let mut ask_all = |queries: &[String]| {
                session.call(|session| {
                    session.execute(structure::postgres::SETTINGS)?;
                    queries.iter().map(|query| session.records(query).map(Ok)).collect()
                })
            };
            structure::postgres::read(&mut ask_all, &schemas)
        })
    }

    fn mend(&mut self, mends: &[Mend]) -> Result<Vec<Option<String>>> {
        Ok(if self.is_postgres() { structure::postgres::mend(mends) } else { vec![None; mends.len()] })
    }
}

/// Only PostgreSQL's connection hands this out.
impl Replication for AdbcConnection {
    fn role(&mut self, tables: &[&Table]) -> Result<Role> {
        self.asking(tables, |ask, tables| topology::postgres::role(ask, tables))
    }

    fn feeds(&mut self, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
        let inflow = inflow.clone();
        self.asking(tables, move |ask, tables| topology::postgres::feeds(ask, &inflow, tables))
    }

    fn upstreams(&mut self, tables: &[&Table]) -> Result<Vec<Upstream>> {
        let streams = self.role(tables)?.inflows.into_iter().filter(|inflow| inflow.kind != InflowKind::Peer);
        Ok(streams
            .map(|inflow| topology::unfenced(inflow, tables, "no position is read through ADBC"))
            .collect())
    }
}
