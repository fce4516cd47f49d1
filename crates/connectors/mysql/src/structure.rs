//! The database's structure. The queries are shared with ODBC.

use rowproof_model::structure::{Mend, Structure, Structures};
use rowproof_model::{Error, ErrorKind, Result};
use rowproof_sql::Record;
use rowproof_sql::structure::mysql;

use super::connection::MySqlConnection;
use super::query::ask_each;

impl Structures for MySqlConnection {
    fn structure(&mut self, schemas: &[String]) -> Result<Structure> {
        mysql::read(&mut |queries| self.ask_catalog(queries), schemas)
    }

    fn mend(&mut self, mends: &[Mend]) -> Result<Vec<Option<String>>> {
        mysql::mend(&mut |queries| self.ask_catalog(queries), mends)
    }
}

impl MySqlConnection {
    /// A query that was cancelled has not been refused, and fails the whole call.
    fn ask_catalog(&mut self, queries: &[String]) -> Result<Vec<Result<Vec<Record>>>> {
        let answers =
            ask_each(&mut self.wire, queries)?.into_iter().map(|answer| match answer.map_err(Error::from) {
                Err(error) if error.kind() != ErrorKind::Other => Err(error),
                answer => Ok(answer),
            });
        answers.collect()
    }
}
