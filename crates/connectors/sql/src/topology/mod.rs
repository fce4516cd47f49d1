//! A server's place in replication, from plain queries, so that a native address and an ODBC one give the same
//! answer. One side gives its `role`, and the other says whether it `feeds` each of the inflows.

pub mod filters;
pub mod mysql;
pub mod origins;
pub mod postgres;
pub mod standby;

use std::collections::BTreeSet;

use rowproof_model::{Coverage, Error, Feed, Inflow, Result, Table, TableKind, TableName, Upstream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Runs a query. `None` if the server refuses it, as it does for a missing privilege or an unknown name.
pub type Ask<'a> = dyn FnMut(&str) -> Result<Option<Vec<Row>>> + 'a;

/// Values and the names of their columns. NULL is empty.
#[derive(Default)]
pub struct Row(pub Vec<(String, String)>);

impl Row {
    pub(crate) fn at(&self, position: usize) -> &str {
        self.0.get(position).map_or("", |(_, value)| value)
    }

    /// From a schema at `position`, and a table's name after it.
    fn name_at(&self, position: usize) -> TableName {
        TableName { schema: self.at(position).to_owned(), name: self.at(position + 1).to_owned() }
    }

    /// By the name that it had before MySQL renamed masters and slaves. Empty if there is no such column.
    pub fn field(&self, name: &str) -> &str {
        let find = |name: &str| self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let newer = || find(&name.replace("Master", "Source").replace("Slave", "Replica"));
        find(name).or_else(newer).map_or("", |(_, value)| value)
    }
}

/// The first value of the first row.
fn value(ask: &mut Ask<'_>, sql: &str) -> Result<Option<String>> {
    Ok(ask(sql)?.and_then(|rows| Some(rows.first()?.at(0).to_owned())))
}

/// Whether there is a row. A query that is refused has none.
fn finds(ask: &mut Ask<'_>, sql: &str) -> Result<bool> {
    Ok(ask(sql)?.is_some_and(|rows| !rows.is_empty()))
}

/// The tables that a side reads.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Tables {
    names: BTreeSet<TableName>,
    /// A view or a query may read any table.
    reads_any: bool,
}

impl Tables {
    fn of(tables: &[&Table]) -> Tables {
        Tables {
            names: tables.iter().map(|table| table.name.clone()).collect(),
            reads_any: tables.iter().any(|table| is_derived(table)),
        }
    }

    fn include(&self, name: &TableName) -> bool {
        self.reads_any || self.names.contains(name)
    }
}

fn is_derived(table: &Table) -> bool {
    table.kind == TableKind::View || table.query.is_some()
}

/// `facts` as the text of a `native`, which takes them to the other side.
pub fn native(facts: &impl Serialize) -> Result<String> {
    serde_json::to_string(facts).map_err(|error| Error::new(format!("cannot describe replication: {error}")))
}

/// `None` if another engine wrote the text.
pub fn from_native<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_str(text).ok()
}

fn perhaps(reason: &str, remedy: &str) -> Feed {
    Feed::Perhaps { reason: reason.to_owned(), remedy: remedy.to_owned() }
}

/// A stream that is known to exist, and whose progress cannot be read.
pub fn unfenced(inflow: Inflow, tables: &[&Table], reason: &str) -> Upstream {
    let coverage = if inflow.carries { Coverage::Unfenced(reason.to_owned()) } else { Coverage::Outside };
    Upstream {
        description: inflow.description,
        read_only: false,
        stopped: None,
        tables: vec![coverage; tables.len()],
        native: String::new(),
    }
}
