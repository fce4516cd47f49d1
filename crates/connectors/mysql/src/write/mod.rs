//! Changing a target: what its tables demand, scripts for the engine's own client, and a session that writes.

mod apply;
mod constraints;
mod create;
mod dialect;
mod execute;
mod hints;
mod keyless;
mod load;
mod objection;
mod references;
mod script;
mod sequences;
mod writer;

use rowproof_model::{
    Constraints, Error, Repairable, Result, Script, Sequence, SequenceObject, Table, Triggers, WriteOptions,
};

use super::connection::MySqlConnection;

pub(super) use script::MySqlScript;
pub(super) use writer::MySqlWriter;

const TRIGGERS_ALWAYS_FIRE: &str = "MySQL and MariaDB cannot turn triggers off for one session";

impl Repairable for MySqlConnection {
    fn constraints(&mut self, tables: &[&Table]) -> Result<Vec<Constraints>> {
        constraints::read(self, tables)
    }

    fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
        sequences::read(self, tables)
    }

    fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>> {
        sequences::objects(self)
    }

    fn script(&mut self, options: &WriteOptions) -> Result<Box<dyn Script>> {
        Ok(Box::new(MySqlScript::new(self, options)?))
    }
}

/// Fails if `options` ask to skip triggers that `constraints` list.
fn check_triggers(options: &WriteOptions, constraints: &Constraints) -> Result<()> {
    if options.triggers == Triggers::Skip && !constraints.triggers.is_empty() {
        return Err(
            Error::new(TRIGGERS_ALWAYS_FIRE).with_help("use --triggers fire, or drop the triggers first")
        );
    }
    Ok(())
}
