//! A database's structure. PostgreSQL and MySQL are asked what their own connectors ask.

mod reported;

use rowproof_model::structure::{Mend, Structure, Structures};
use rowproof_model::{ErrorKind, Result};
use rowproof_sql::Record;
use rowproof_sql::structure::{mysql, postgres};

use super::connection::OdbcConnection;
use super::extras::Family;
use super::session::Session;

type Answers = Vec<Result<Vec<Record>>>;

impl Structures for OdbcConnection {
    fn structure(&mut self, schemas: &[String]) -> Result<Structure> {
        let schemas = schemas.to_vec();
        self.worker.run(move |session| match session.extras.family {
            Family::Postgres => postgres::read(&mut |queries| ask_postgres(session, queries), &schemas),
            Family::MariaDb => mysql::read(&mut |queries| ask_each(session, queries), &schemas),
            Family::Virtuoso | Family::Other => reported::read(session, &schemas),
        })
    }

    fn mend(&mut self, mends: &[Mend]) -> Result<Vec<Option<String>>> {
        let mends = mends.to_vec();
        self.worker.run(move |session| match session.extras.family {
            Family::Postgres => Ok(postgres::mend(&mends)),
            Family::MariaDb => mysql::mend(&mut |queries| ask_each(session, queries), &mends),
            Family::Virtuoso | Family::Other => Ok(vec![None; mends.len()]),
        })
    }
}

/// A query that was cancelled or cut off has not been refused, and fails the whole call.
fn ask_each(session: &Session, queries: &[String]) -> Result<Answers> {
    let ask = |query: &String| match session.query(query) {
        Err(error) if error.kind() != ErrorKind::Other => Err(error),
        answer => Ok(answer),
    };
    queries.iter().map(ask).collect()
}

/// In a transaction, with which the settings end.
fn ask_postgres(session: &Session, queries: &[String]) -> Result<Answers> {
    let handle = &session.connection;
    handle.set_autocommit(false).map_err(|error| session.error(error))?;
    let opened = session.extras.snapshot.map_or(Ok(()), |statement| session.execute(statement));
    let answers =
        opened.and_then(|()| session.query(postgres::SETTINGS)).and_then(|_| ask_each(session, queries));
    let ended = handle.rollback().and_then(|()| handle.set_autocommit(true));
    ended.map_err(|error| session.error(error).with_kind(ErrorKind::Disconnected)).and(answers)
}
