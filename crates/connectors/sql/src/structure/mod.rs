//! A database's structure, from plain queries, so that a native address and an ODBC one give the same answer.

mod definition;
mod expression;
#[cfg(test)]
mod fuzz;
mod mend;
pub mod mysql;
pub mod postgres;
pub mod sqlite;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;

use rowproof_model::structure::{Column, Expression, OnChange, Sequence, Table};
use rowproof_model::{Result, TableName};

pub use values::values;

use crate::Record;
use crate::tokens::{Syntax, is_same_name};

/// Runs queries, in few round trips where it can. There is an answer for each: its rows, or the server's refusal.
pub type AskAll<'a> = dyn FnMut(&[String]) -> Result<Vec<Result<Vec<Record>>>> + 'a;

impl Record {
    fn owned(&self, at: usize) -> String {
        self.text(at).to_owned()
    }

    /// Drivers differ on how they spell true.
    fn flag(&self, at: usize) -> bool {
        matches!(self.text(at), "1" | "t" | "true")
    }
}

/// Rows by their first value, each group in its order.
#[derive(Default)]
struct Groups(HashMap<String, Vec<Record>>);

impl Groups {
    fn new(records: Vec<Record>) -> Groups {
        let mut groups = Groups::default();
        records.into_iter().for_each(|record| groups.0.entry(record.owned(0)).or_default().push(record));
        groups
    }

    fn of(&self, key: &str) -> &[Record] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }
}

/// The rows of each of `queries`, none of which the server may refuse.
fn all_rows<const N: usize>(ask: &mut AskAll<'_>, queries: [String; N]) -> Result<[Vec<Record>; N]> {
    let answers = ask(&queries)?.into_iter().collect::<Result<Vec<_>>>();
    let mut answers = answers.map_err(|error| error.context("cannot read the catalog"))?.into_iter();
    Ok(std::array::from_fn(|_| answers.next().unwrap_or_default()))
}

/// From the words that follow ON DELETE or ON UPDATE.
fn action(rule: &str) -> OnChange {
    match rule {
        "CASCADE" => OnChange::Cascade,
        "SET NULL" => OnChange::SetNull,
        "SET DEFAULT" => OnChange::SetDefault,
        _ => OnChange::Refuse,
    }
}

/// A table's own counter.
fn counter(table: &TableName, column: &str, next: i128, max: i128) -> Sequence {
    Sequence {
        feeds: vec![(table.clone(), column.to_owned())],
        next: Some(next),
        is_unused: next <= 1,
        step: 1,
        min: 1,
        max,
        follows_rows: true,
        ..Sequence::default()
    }
}

/// A foreign key keeps its parent's names as they were typed. `fold` gives one spelling to the names of one table.
fn respell_parents(tables: &mut [Table], fold: fn(&str) -> String) {
    let key = |name: &TableName| (name.schema.clone(), fold(&name.name));
    let names = |table: &Table| Vec::from_iter(table.columns.iter().map(|column| column.name.clone()));
    let parents: HashMap<_, _> =
        tables.iter().map(|it| (key(&it.name), (it.name.clone(), names(it)))).collect();
    for foreign_key in tables.iter_mut().flat_map(|table| &mut table.foreign_keys) {
        let Some((name, columns)) = parents.get(&key(&foreign_key.parent)) else { continue };
        foreign_key.parent.clone_from(name);
        for typed in foreign_key.parent_columns.iter_mut().filter(|typed| !columns.contains(typed)) {
            columns.iter().find(|own| is_same_name(own, typed)).inspect(|own| typed.clone_from(own));
        }
    }
}

/// A default in standard SQL, as SQLite and the drivers of other engines give it.
pub fn standard_default(column: &Column, text: &str) -> Option<Expression> {
    expression::Scope { syntax: Syntax::Sqlite, schema: "", columns: &[] }.default_of(column, text)
}
