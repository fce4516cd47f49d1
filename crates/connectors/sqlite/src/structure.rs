//! The file's structure.

use rowproof_model::structure::{Mend, Structure, Structures};
use rowproof_model::{Result, Value};
use rowproof_sql::Record;
use rowproof_sql::structure::sqlite;

use super::connection::SqliteConnection;
use super::error::translate;
use super::scan::stored;

impl Structures for SqliteConnection {
    fn structure(&mut self, schemas: &[String]) -> Result<Structure> {
        // So that every query sees one schema. It ends when it is dropped.
        let _snapshot = self.file.unchecked_transaction().map_err(translate)?;
        sqlite::read(&mut |queries| Ok(ask_each(&self.file, queries)), schemas)
    }

    fn mend(&mut self, mends: &[Mend]) -> Result<Vec<Option<String>>> {
        sqlite::mend(&mut |queries| Ok(ask_each(&self.file, queries)), mends)
    }
}

fn ask_each(file: &rusqlite::Connection, queries: &[String]) -> Vec<Result<Vec<Record>>> {
    queries.iter().map(|query| records(file, query).map_err(translate)).collect()
}

fn records(file: &rusqlite::Connection, query: &str) -> rusqlite::Result<Vec<Record>> {
    let mut statement = file.prepare(query)?;
    let width = statement.column_count();
    let text = |value: Value<'_>| match value {
        Value::Null => None,
        Value::Text(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        other => Some(other.to_string()),
    };
    let record = |row: &rusqlite::Row<'_>| {
        (0..width)
            .map(|at| row.get_ref(at).map(stored).map(text))
            .collect::<rusqlite::Result<_>>()
            .map(Record::unnamed)
    };
    statement.query_map([], record)?.collect()
}
