//! Replication through ODBC. It is detected as through a native address, but its progress is not read.

use std::sync::Arc;

use odbc_api::ResultSetMetadata;
use rowproof_model::{ErrorKind, Feed, Inflow, InflowKind, Replication, Result, Role, Table, Upstream};
use rowproof_sql::topology::standby::Standbys;
use rowproof_sql::topology::{self, Ask};

use super::connection::OdbcConnection;
use super::extras::Family;
use super::session::{Record, Session};

impl Replication for OdbcConnection {
    fn role(&mut self, tables: &[&Table]) -> Result<Role> {
        self.with_queries(tables, |session, ask, tables| match session.extras.family {
            Family::Postgres => topology::postgres::role(ask, tables),
            Family::MariaDb => topology::mysql::role(ask, tables),
            _ => {
                Standbys::of(session.profile.engine()).map_or(Ok(Role::default()), |it| it.role(ask, tables))
            }
        })
    }

    fn feeds(&mut self, inflow: &Inflow, tables: &[&Table]) -> Result<Feed> {
        let inflow = inflow.clone();
        self.with_queries(tables, move |session, ask, tables| match session.extras.family {
            Family::Postgres => topology::postgres::feeds(ask, &inflow, tables),
            Family::MariaDb => topology::mysql::feeds(ask, &inflow, tables),
            _ => Standbys::of(session.profile.engine())
                .map_or(Ok(Feed::No), |it| it.feeds(ask, &inflow, tables)),
        })
    }

    fn upstreams(&mut self, tables: &[&Table]) -> Result<Vec<Upstream>> {
        let streams = self.role(tables)?.inflows.into_iter().filter(|inflow| inflow.kind != InflowKind::Peer);
        Ok(streams
            .map(|inflow| topology::unfenced(inflow, tables, "no position is read through ODBC"))
            .collect())
    }
}

impl OdbcConnection {
    pub(super) fn with_queries<T: Send + 'static>(
        &self,
        tables: &[&Table],
        work: impl FnOnce(&Session, &mut Ask<'_>, &[&Table]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let tables: Vec<Table> = tables.iter().copied().cloned().collect();
        self.worker.run(move |session| {
            let mut ask = |sql: &str| match rows(session, sql) {
                Err(error) if error.kind() == ErrorKind::Other => Ok(None),
                rows => rows.map(Some),
            };
            work(session, &mut ask, &Vec::from_iter(&tables))
        })
    }
}

fn rows(session: &Session, sql: &str) -> Result<Vec<Record>> {
    let failed = |error| session.error(error);
    let (cursor, mut logged) = session.start(sql, None)?;
    logged.done(None);
    let Some(mut cursor) = cursor else {
        return Ok(Vec::new());
    };
    // Only MariaDB's answers are read by their columns' names, and Virtuoso's driver overruns its stack giving them.
    if session.extras.family != Family::MariaDb {
        return session.records(cursor);
    }
    let names =
        Arc::new(cursor.column_names().and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(failed)?);
    Ok(session.records(cursor)?.into_iter().map(|record| Record { names: names.clone(), ..record }).collect())
}
