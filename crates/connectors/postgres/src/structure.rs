//! The database's structure. The queries are shared with ODBC.

use rowproof_model::Result;
use rowproof_model::structure::{Mend, Structure, Structures};
use rowproof_sql::Record;
use rowproof_sql::structure::postgres;

use super::connection::Session;
use super::transaction::{BEGIN_SNAPSHOT, COMMIT};

impl Structures for Session {
    fn structure(&mut self, schemas: &[String]) -> Result<Structure> {
        let mut ask = |queries: &[String]| {
            let start = [BEGIN_SNAPSHOT, postgres::SETTINGS];
            let all = start.into_iter().chain(queries.iter().map(String::as_str)).chain([COMMIT]);
            let results = self.client.read(&Vec::from_iter(all))?.into_iter().skip(start.len());
            Ok(results
                .take(queries.len())
                .map(|rows| Ok(rows.into_iter().map(Record::unnamed).collect()))
                .collect())
        };
        postgres::read(&mut ask, schemas)
    }

    fn mend(&mut self, mends: &[Mend]) -> Result<Vec<Option<String>>> {
        Ok(postgres::mend(mends))
    }
}
