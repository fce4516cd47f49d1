//! The SQL of PostgreSQL that both its own connector and ODBC's need.

mod notation;
pub mod outline;
pub mod spelling;

use rowproof_model::{Table, TableName};

use crate::enclose;

pub use notation::notation;

/// The start time tells a server from its standbys and clones, which share its OIDs and system identifier.
pub const IDENTITY: &str =
    "concat_ws(':', 'postgres', encode(timestamptz_send(pg_postmaster_start_time()), 'hex'),
    current_setting('port'), (SELECT oid FROM pg_database WHERE datname = current_database()), c.oid)";

pub fn quote(name: &str) -> String {
    enclose(name, '"')
}

pub fn qualified(name: &TableName) -> String {
    format!("{}.{}", quote(&name.schema), quote(&name.name))
}

/// A string constant that means the same whatever `standard_conforming_strings` is.
pub fn string(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\'', "''").replace('\\', "\\\\"))
}

/// What follows FROM, if some of the tables that inherit from `table` are left out.
pub fn without_descendants(table: &Table) -> Option<String> {
    let (name, left_out) = (qualified(&table.name), &table.inheritance.left_out);
    if left_out.is_empty() {
        return None;
    }
    if !table.inheritance.reads_descendants {
        return Some(format!("ONLY {name}"));
    }
    let holders: Vec<_> = left_out.iter().map(|descendant| string(&qualified(descendant))).collect();
    Some(format!(
        "(SELECT * FROM {name} WHERE tableoid <> ALL (ARRAY[{}]::regclass[])) AS {}",
        holders.join(", "),
        quote(&table.name.name)
    ))
}
