//! MariaDB's SEQUENCE objects.

use rowproof_model::TableName;

use crate::tokens::{Syntax, unquoted, words};

/// The sequence, if `default` does no more than take its next value. `schema` is that of the default's table.
pub fn drawn_from(default: &str, schema: &str) -> Option<TableName> {
    match words(default, Syntax::MySql)[..] {
        ["nextval", "(", schema, ".", name, ")"] => {
            Some(TableName { schema: unquoted(schema), name: unquoted(name) })
        }
        ["nextval", "(", name, ")"] => Some(TableName { schema: schema.to_owned(), name: unquoted(name) }),
        _ => None,
    }
}

/// How far short of `next` the values may lie that the server has cached. One that has never left its start has none.
pub fn cached_values(next: i128, step: i128, cache: i128, start: i128) -> i128 {
    let distance = |length: i128| length.saturating_abs();
    if cache > 1 { distance(cache.saturating_mul(step)).min(distance(next.saturating_sub(start))) } else { 0 }
}
