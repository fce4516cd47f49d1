//! Changing a PostgreSQL target, by a session or by a script.

mod apply;
pub(super) mod binary;
mod citus;
mod constraints;
mod create;
mod dialect;
mod error;
mod facts;
mod input;
mod load;
mod script;
mod sequences;
mod transaction;
mod writer;

use rowproof_model::{
    Constraints, Repairable, Result, Script, Sequence, SequenceObject, Table, WriteOptions,
};
use rowproof_sql::guard::{self, Guard};

pub use self::facts::Traits;
pub use self::script::PostgresScript;
pub use self::writer::PostgresWriter;
use super::catalog::Fields;
use super::client::garbled;
use super::connection::Session;
use super::literal::string;

impl Repairable for Session {
    fn constraints(&mut self, tables: &[&Table]) -> Result<Vec<Constraints>> {
        constraints::read(&mut self.client, tables)
    }

    fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
        sequences::read(&mut self.client, tables)
    }

    fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>> {
        sequences::objects(&mut self.client)
    }

    fn script(&mut self, options: &WriteOptions) -> Result<Box<dyn Script>> {
        let facts = facts::Facts::read(&mut self.client)?;
        let guard = Guard::read(&guard::POSTGRES, "", string, |sql| {
            let results = self.client.read(&[sql])?;
            let mut fields = Fields::of(results.first().and_then(|rows| rows.first()).ok_or_else(garbled)?);
            Ok(vec![fields.value()?, fields.value()?, fields.value()?])
        })?;
        Ok(Box::new(PostgresScript { facts, options: *options, guard }))
    }
}
