//! Changing a target through ODBC, by a session or by a script.

mod apply;
mod constraints;
mod create;
mod dialect;
mod load;
mod parameters;
mod script;
#[cfg(test)]
mod tests;
mod value;
mod writer;

use rowproof_model::{
    Constraints, Error, Repairable, Result, Script, Sequence, SequenceObject, Table, Triggers, WriteOptions,
};
use rowproof_sql::guard::Guard;

use self::dialect::OdbcWriteDialect;
pub(super) use self::writer::OdbcWriter;
use super::connection::OdbcConnection;
use super::literal::name;
use super::profile::{Profile, fill};
use super::session::Record;

const TRIGGERS_ALWAYS_FIRE: &str = "triggers cannot be turned off through ODBC";

impl Repairable for OdbcConnection {
    fn constraints(&mut self, tables: &[&Table]) -> Result<Vec<Constraints>> {
        let tables = owned(tables);
        self.worker.run(move |session| constraints::read(session, &tables))
    }

    fn sequences(&mut self, tables: &[&Table]) -> Result<Vec<Vec<Sequence>>> {
        let tables = owned(tables);
        self.worker
            .run(move |session| tables.iter().map(|table| constraints::sequences(session, table)).collect())
    }

    fn script(&mut self, options: &WriteOptions) -> Result<Box<dyn Script>> {
        let profile = self.profile;
        let guard = match profile.script_identity {
            Some(identity) => self.worker.run(move |session| {
                let row =
                    |sql: &str| Ok(session.query(sql)?.into_iter().flat_map(Record::into_texts).collect());
                Guard::read(&identity, profile.no_table, |text| name(profile, text), row)
            })?,
            None => Guard::absent("rowproof does not know this engine"),
        };
        Ok(Box::new(script::OdbcScript { dialect: OdbcWriteDialect(profile), options: *options, guard }))
    }

    /// Only the sequences that feed a column are read through ODBC.
    fn sequence_objects(&mut self) -> Result<Vec<SequenceObject>> {
        Ok(Vec::new())
    }
}

fn owned(tables: &[&Table]) -> Vec<Table> {
    tables.iter().copied().cloned().collect()
}

/// What a session and a script both run before they write.
fn settings(profile: &Profile, options: &WriteOptions) -> Vec<String> {
    let milliseconds = options.lock_timeout.as_millis().clamp(1, i32::MAX as u128);
    let (seconds, milliseconds) = (milliseconds.div_ceil(1000).to_string(), milliseconds.to_string());
    let limit =
        profile.lock_timeout.map(|it| fill(it, &[("seconds", &seconds), ("milliseconds", &milliseconds)]));
    profile.writing.settings.iter().map(|&setting| setting.to_owned()).chain(limit).collect()
}

fn check_triggers(options: &WriteOptions, constraints: &Constraints) -> Result<()> {
    if options.triggers == Triggers::Skip && !constraints.triggers.is_empty() {
        return Err(Error::new(TRIGGERS_ALWAYS_FIRE).with_help("use --triggers fire, or disable them first"));
    }
    Ok(())
}

fn indistinct(copies: u64) -> Error {
    Error::new(format!(
        "this engine cannot tell the row from others like it, {copies} in all, to change just one"
    ))
    .with_help("give the table a key, or reload it with `rowproof refresh --no-undo`")
}

pub(crate) fn unpack_script(bytes: &[u8]) -> Option<Box<dyn Script>> {
    let (name, options, guard) = postcard::from_bytes(bytes).ok()?;
    Some(Box::new(script::OdbcScript { dialect: OdbcWriteDialect(Profile::named(name)?), options, guard }))
}
