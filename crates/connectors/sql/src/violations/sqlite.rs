//! SQLite's. It enforces foreign keys only for the programs that ask for that, so orphans are common.

use rowproof_model::{Table, Violation};

use super::definition::checks as all_checks;
use super::{orphans, violation};
use crate::enclose;
use crate::tokens::{Syntax, is_same_name, tokens, unquoted};

/// `definition` is the table's CREATE TABLE statement.
pub fn checks(table: &Table, definition: &str) -> Vec<Violation> {
    let names = || table.columns.iter().map(|column| &column.name).chain([&table.name.name]);
    // In an old definition, double quotes around what is no column's name make a string.
    let spell = |token: &str| match unquoted(token) {
        text if token.starts_with('"') && !names().any(|name| is_same_name(name, &text)) => {
            enclose(&text, '\'')
        }
        _ => token.to_owned(),
    };
    let found = all_checks(table, &tokens(definition, Syntax::Sqlite), spell);
    found.into_iter().map(|violation| Violation { can_be_waived: true, ..violation }).collect()
}

/// The key by which the columns `own` of `table` point to the columns `theirs` of `parent`.
pub fn foreign_key(table: &Table, own: &[String], parent: &str, theirs: &[String]) -> Violation {
    let quote = |name: &str| enclose(name, '"');
    // The plus takes away the child's affinity, since a foreign key compares by the parent's.
    let pair = |(theirs, own): (&String, &String)| {
        (quote(theirs), format!("+{}.{}", quote(&table.name.name), quote(own)))
    };
    let rows = orphans(&quote(parent), &Vec::from_iter(theirs.iter().zip(own).map(pair)));
    let reads = |name: &str| own.iter().any(|own| is_same_name(own, name));
    Violation {
        can_be_waived: true,
        ..violation(table, format!("the foreign key to `{parent}`"), rows, reads)
    }
}
