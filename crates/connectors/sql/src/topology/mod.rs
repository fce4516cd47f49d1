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

use crate::Record;

/// Runs a query. `None` if the server refuses it, as it does for a missing privilege or an unknown name.
pub type Ask<'a> = dyn FnMut(&str) -> Result<Option<Vec<Record>>> + 'a;

/// The first value of the first row.
fn value(ask: &mut Ask<'_>, sql: &str) -> Result<Option<String>> {
    Ok(ask(sql)?.and_then(|rows| Some(rows.first()?.text(0).to_owned())))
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
