//! SQL for psql.

use rowproof_model::{Column, Edit, Edited, Result, Script, Sequence, Table, TableName, Value, WriteOptions};
use rowproof_sql::edit::{guarded, terminated};
use rowproof_sql::guard::Guard;
use serde::{Deserialize, Serialize};

use super::dialect::{Postgres, around_update, without_kept_identities};
use super::facts::Facts;
use super::input::Input;
use super::{create, sequences, transaction};
use crate::dialect::quote;
use crate::literal::string;

#[derive(Serialize, Deserialize)]
pub struct PostgresScript {
    pub facts: Facts,
    pub options: WriteOptions,
    pub guard: Guard,
}

impl Script for PostgresScript {
    rowproof_sql::shared_script_methods!(crate::CONNECTOR, |script| &Postgres(&script.facts));

    fn objection(&self, column: &Column, value: Value<'_>) -> Option<String> {
        Input::new(&self.facts, column).spell(value, &mut Vec::new()).err()
    }

    fn header(&self) -> String {
        let mut settings =
            vec![("client_encoding", "UTF8".to_owned()), ("lc_monetary", self.facts.lc_monetary.clone())];
        settings.extend(transaction::settings(&self.options));
        let statements = settings.iter().map(|(name, value)| format!("SET {name} = {}", string(value)));
        // SET would take the whole list for one schema's name.
        let path =
            format!("SELECT FROM set_config('search_path', {}, false)", string(&self.facts.search_path));
        self.guard.header(&format!("\\set ON_ERROR_STOP on\n{}", terminated(statements.chain([path]))))
    }

    fn begin(&self, tables: &[Edited<'_>]) -> String {
        terminated(
            [transaction::BEGIN.to_owned()]
                .into_iter()
                .chain(self.guard.reminder())
                .chain(transaction::opening(&self.options, tables)),
        )
    }

    fn edit(&self, table: Edited<'_>, edit: &Edit) -> Result<String> {
        let trimmed = without_kept_identities(table.table, edit);
        let edit = trimmed.as_ref().unwrap_or(edit);
        let statement = guarded(&Postgres(&self.facts), table, edit, self.guard.condition())?;
        let updated = edit.before.as_ref().and(edit.after.as_ref());
        Ok(match updated.and_then(|after| around_update(table.table, &after.columns)) {
            Some([first, last]) => terminated([first, statement, last]),
            None => terminated([statement]),
        })
    }

    fn commit(&self, tables: &[Edited<'_>]) -> String {
        terminated(transaction::closing(&self.options, tables))
    }

    fn advance(&self, _table: &Table, sequence: &Sequence, last: i128) -> String {
        terminated([self.guard.restrict(sequences::advance(sequence, last))])
    }

    fn folded(&self, name: &str) -> String {
        name.to_ascii_lowercase()
    }

    fn create_schema(&self, name: &str) -> Result<String> {
        Ok(terminated([format!("CREATE SCHEMA {}", quote(name))]))
    }

    fn create_table(&self, name: &TableName, like: &Table, key: &[usize]) -> Result<String> {
        Ok(terminated([create::create_table(&self.facts, name, like, key)?]))
    }
}
