//! The SQL of PostgreSQL that its own connector shares with ODBC's and ADBC's.

mod base;
mod notation;
pub mod outline;
pub mod spelling;

use rowproof_model::{Table, TableName};

use crate::enclose;

pub use base::Base;
pub use notation::notation;

/// The start time tells a server from its standbys and clones, which share its OIDs and system identifier.
pub const IDENTITY: &str =
    "concat_ws(':', 'postgres', encode(timestamptz_send(pg_postmaster_start_time()), 'hex'),
    current_setting('port'), (SELECT oid FROM pg_database WHERE datname = current_database()), c.oid)";

/// Of `pg_class c`: tables, partitioned tables, views, materialized views and foreign tables.
pub const IS_READABLE: &str = "c.relkind IN ('r', 'p', 'v', 'm', 'f')";

/// Of `pg_class c`. A partition whose parent is in another schema counts as a table, or else comparing
/// its own schema would pass over its rows.
pub const KIND: &str = "CASE
    WHEN c.relispartition AND c.relnamespace = (
        SELECT p.relnamespace FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent WHERE i.inhrelid = c.oid
    ) THEN 'p'
    WHEN c.relkind IN ('r', 'p') THEN 't'
    ELSE 'v' END";

/// Those that decide what a value's text is, and those that keep a query to one process that starts at once.
pub const FIXED_SETTINGS: [(&str, &str); 6] = [
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("max_parallel_workers_per_gather", "0"),
];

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
