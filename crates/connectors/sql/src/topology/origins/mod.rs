//! Which tables a view, a query, an expression or a filter takes its rows from. Every answer errs towards more.

pub mod mentions;
pub mod mysql;
pub mod other;
pub mod postgres;

use rowproof_model::{Read, Table};

/// The user's own SQL in `reads`.
pub fn users_sql(reads: &[Read<'_>]) -> Vec<String> {
    let of = |read: &Read<'_>| {
        let expressions = read.table.columns.iter().filter_map(|column| column.expression.as_deref());
        Vec::from_iter(expressions.chain(read.table.query.as_deref()).chain(read.filter).map(str::to_owned))
    };
    reads.iter().flat_map(of).collect()
}

/// The tables and views that `reads` name.
pub fn named<'a>(reads: &[Read<'a>]) -> Vec<&'a Table> {
    reads.iter().map(|read| read.table).filter(|table| table.query.is_none()).collect()
}
