//! Those of the engines that only ODBC reaches.

use rowproof_model::{Table, TableName, Violation};

use super::{orphans, violation};
use crate::Dialect;

/// Each pair is a column of `parent`, and the column of `table` that points to it.
pub fn foreign_key(
    dialect: &impl Dialect,
    table: &Table,
    parent: TableName,
    pairs: &[(String, String)],
) -> Violation {
    let constraint = format!("the foreign key to `{}`", parent.name);
    let quoted = |(theirs, own): &(String, String)| {
        (dialect.quote(theirs), format!("{}.{}", dialect.table(table), dialect.quote(own)))
    };
    let rows = orphans(&dialect.table_named(&parent), &Vec::from_iter(pairs.iter().map(quoted)));
    violation(table, constraint, rows, |name| pairs.iter().any(|(_, own)| own == name))
}

/// The condition is not parsed, so it is taken to read every column.
pub fn check(table: &Table, name: &str, condition: &str) -> Violation {
    violation(table, format!("the check `{name}`"), format!("NOT ({condition}\n)"), |_| true)
}
