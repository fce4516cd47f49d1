//! SQL for the engine's own client, in its profile's words.

use rowproof_model::{
    Column, Edit, Edited, Error, Fields, Result, Script, Sequence, Table, TableName, Value, WriteOptions,
};
use rowproof_sql as sql;
use rowproof_sql::edit::guarded;
use rowproof_sql::guard::Guard;
use rowproof_sql::topology::standby::Standbys;

use super::dialect::OdbcWriteDialect;
use super::{check_triggers, create, indistinct, settings, value};
use crate::driver::literal::name;
use crate::driver::profile::fill;

pub(super) struct OdbcScript {
    pub dialect: OdbcWriteDialect,
    pub options: WriteOptions,
    pub guard: Guard,
}

impl OdbcScript {
    fn lines(&self, statements: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let end = self.dialect.0.script.terminator;
        statements.into_iter().map(|statement| format!("{}{end}\n", statement.as_ref())).collect()
    }

    /// Values are escaped, but a name has no other spelling.
    fn without_variables(&self, sql: String) -> Result<String> {
        match self.dialect.0.literals.variable.filter(|mark| sql.contains(mark)) {
            Some(mark) => Err(Error::new(format!(
                "a name holds `{mark}`, which the engine's client would take for a variable"
            ))
            .with_help("create the table yourself, and write it with --apply")),
            None => Ok(sql),
        }
    }
}

impl Script for OdbcScript {
    fn objection(&self, column: &Column, value: Value<'_>) -> Option<String> {
        value::objection(self.dialect.0, column, value)
    }

    fn packed(&self) -> Result<Vec<u8>> {
        crate::CONNECTOR.pack_script(&(self.dialect.0.name, self.options, &self.guard))
    }

    fn identity(&self) -> Option<&str> {
        self.guard.identity()
    }

    fn confine(&mut self, has_twin: bool) -> Result<Vec<String>> {
        self.guard.arm(has_twin)?.into_iter().map(|check| self.without_variables(check)).collect()
    }

    fn probes(&self) -> Vec<&'static str> {
        let standby = Standbys::of(self.dialect.0.engine()).into_iter().flat_map(Standbys::queries);
        self.dialect.0.server_identity.into_iter().chain(standby).collect()
    }

    fn header(&self) -> String {
        let profile = self.dialect.0;
        let directives: String = profile.script.header.iter().map(|line| format!("{line}\n")).collect();
        let settings = self.lines(profile.session) + &self.lines(settings(profile, &self.options));
        self.guard.notice() + &directives + &settings + &self.lines(self.guard.checks())
    }

    fn begin(&self, _tables: &[Edited<'_>]) -> String {
        self.lines(self.dialect.0.script.begin.iter().chain(self.dialect.0.writing.opening))
            + &self.lines(self.guard.reminder())
    }

    fn edit(&self, edited: Edited<'_>, edit: &Edit) -> Result<String> {
        check_triggers(&self.options, edited.constraints)?;
        let is_one_of_many = edited.key.is_none() && edit.before.is_some() && edit.copies > 1;
        if is_one_of_many && self.dialect.row_picker(edited.table).is_none() {
            return Err(indistinct(edit.copies));
        }
        let statement =
            self.without_variables(guarded(&self.dialect, edited, edit, self.guard.condition())?)?;
        Ok(match self.dialect.around_inserts(edited.table).filter(|_| edit.before.is_none()) {
            Some([first, last]) => self.lines([first, statement, last]),
            None => self.lines([statement]),
        })
    }

    fn commit(&self, _tables: &[Edited<'_>]) -> String {
        self.lines([self.dialect.0.script.commit])
    }

    fn advance(&self, _table: &Table, sequence: &Sequence, last: i128) -> String {
        let (name, last) = (name(self.dialect.0, &sequence.name), format!("({last})"));
        let template = self.dialect.0.writing.sequences.as_ref().map(|sequences| sequences.advance);
        self.lines(
            template.map(|template| self.guard.restrict(fill(template, &[("name", &name), ("last", &last)]))),
        )
    }

    fn condition(&self, table: &Table, key: &Fields) -> Result<String> {
        sql::key::condition(&self.dialect, table, key)
    }

    fn folded(&self, name: &str) -> String {
        self.dialect.0.case.fold(name)
    }

    fn create_table(&self, name: &TableName, like: &Table, key: &[usize]) -> Result<String> {
        let type_of = |column: &Column, in_key| create::closest(self.dialect.0, column, in_key);
        self.without_variables(self.lines([sql::create::create_table(
            &self.dialect,
            name,
            like,
            key,
            type_of,
        )?]))
    }

    fn drop_table(&self, name: &TableName) -> String {
        self.lines([sql::create::drop_table(&self.dialect, name)])
    }

    fn create_schema(&self, name: &str) -> Result<String> {
        Err(rowproof_sql::create::no_schema(name))
    }
}
