//! FORCE INDEX, which keeps a list of keys on its index. A scan would wait for every row that anyone else has locked.

use std::collections::HashMap;

use rowproof_model::{Index, Result, Table, TableName};

use super::constraints::{OWN, catalog_rows};
use crate::connection::MySqlConnection;
use crate::dialect::quote;
use crate::indexes;

/// The usable indexes, with their names, of the tables that were asked about.
#[derive(Default)]
pub(super) struct Hints(HashMap<TableName, Vec<(String, Index)>>);

impl Hints {
    /// What follows the table's name in a search by `columns`. Empty if no index starts with one of them.
    pub fn search(
        &mut self,
        connection: &mut MySqlConnection,
        table: &Table,
        columns: &[usize],
    ) -> Result<String> {
        let usefulness = |(_, index): &&(String, Index)| {
            let used = index.columns.iter().take_while(|position| columns.contains(position)).count();
            let is_whole = used == index.columns.len();
            (used > 0).then_some((index.unique && is_whole, used, index.primary))
        };
        let best = self.of(connection, table)?.iter().max_by_key(usefulness);
        Ok(best.filter(|index| usefulness(index).is_some()).map_or(String::new(), force))
    }

    /// The same for each index by which the server may check a foreign key to `columns`.
    pub fn checked(
        &mut self,
        connection: &mut MySqlConnection,
        table: &Table,
        columns: &[usize],
    ) -> Result<Vec<String>> {
        let serves = |(_, index): &&(String, Index)| !index.primary && index.columns.starts_with(columns);
        Ok(self.of(connection, table)?.iter().filter(serves).map(force).collect())
    }

    fn of(&mut self, connection: &mut MySqlConnection, table: &Table) -> Result<&[(String, Index)]> {
        if !self.0.contains_key(&table.name) {
            let fields = format!("table_name, {}", indexes::catalog_fields(&connection.facts));
            let rows = catalog_rows(connection, &[table], &fields, "statistics", OWN)?;
            self.0.insert(table.name.clone(), indexes::named(rows.of(&table.name), &table.columns, None));
        }
        Ok(self.0.get(&table.name).map_or(&[], Vec::as_slice))
    }
}

fn force((name, _): &(String, Index)) -> String {
    format!(" FORCE INDEX ({})", quote(name))
}
