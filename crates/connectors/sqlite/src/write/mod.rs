//! Changing a SQLite file, by a connection or by a script.

mod apply;
mod constraints;
mod dialect;
mod error;
mod facts;
mod script;
mod stored;
mod writer;

use rowproof_model::{
    Constraints, Repairable, Result, Script, Sequence, SequenceObject, Table, WriteOptions,
};
use rowproof_sql::enclose;
use rowproof_sql::guard::Guard;

pub(super) use self::script::SqliteScript;
pub(super) use self::stored::STRICT;
pub(super) use self::writer::SqliteWriter;
use super::connection::SqliteConnection;
use super::error::translate;

impl Repairable for SqliteConnection {
    fn constraints(&mut self, tables: &[&Table]) -> Result<Vec<Constraints>> {
        constraints::read(&self.file, tables).map_err(translate)
    }

    fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
        let each = tables.iter().map(|table| constraints::counter(&self.file, table).map(Vec::from_iter));
        each.collect::<rusqlite::Result<_>>().map_err(translate)
    }

    fn script(&mut self, options: &WriteOptions) -> Result<Box<dyn Script>> {
        let facts = facts::Facts::read(&self.file).map_err(translate)?;
        let path = |sql: &str| self.file.query_row(sql, [], |row| Ok(vec![row.get(0)?])).map_err(translate);
        let guard = Guard::read(&script::IDENTITY_SQL, "", |text| enclose(text, '\''), path)?;
        Ok(Box::new(SqliteScript { facts, options: *options, guard }))
    }

    /// A counter always belongs to a table.
    fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>> {
        Ok(Vec::new())
    }
}
