//! MySQL's and MariaDB's, from SHOW CREATE TABLE. The catalog hides checks from a user who can only read.

use rowproof_model::{Table, Violation};

use super::definition::checks;
use super::{orphans, violation};
use crate::mysql::{qualified, quote};
use crate::tokens::{Syntax, is_same_name, tokens};

/// `version` is what VERSION() gives. `can_waive` says whether the writer can turn the server's checks off.
pub fn read(table: &Table, definition: &str, version: &str, can_waive: bool) -> Vec<Violation> {
    let tokens = tokens(definition, Syntax::MySql);
    // MySQL lets no row past a check that it enforces.
    let mut all =
        if version.contains("MariaDB") { checks(table, &tokens, str::to_owned) } else { Vec::new() };
    let words = Vec::from_iter(tokens.into_iter().filter(|token| !token.trim().is_empty()));
    all.extend((0..words.len()).filter_map(|at| foreign_key(table, &words[at..])));
    all.iter_mut().for_each(|violation| violation.can_be_waived = can_waive);
    // A session that is not strict stores a wrong label as number 0. That reads as '', which may be a label too.
    let enums =
        table.columns.iter().filter(|it| it.declared.starts_with("enum(") && it.declared.contains("''"));
    all.extend(enums.map(|column| {
        let rows = format!("{} + 0 = 0", quote(&column.name));
        violation(table, format!("the ENUM of `{}`", column.name), rows, |name| name == column.name)
    }));
    all
}

/// The one that `words` begin with, if they do.
fn foreign_key(table: &Table, words: &[&str]) -> Option<Violation> {
    let key = crate::structure::mysql::foreign_key(words, &table.name.schema)?;
    let (own, theirs) = (key.columns, key.parent_columns);
    let pair = |(theirs, own): (&String, &String)| {
        (quote(theirs), format!("{}.{}", quote(&table.name.name), quote(own)))
    };
    let pairs = Vec::from_iter(theirs.iter().zip(&own).map(pair));
    let rows = orphans(&qualified(&key.parent), &pairs);
    let reads = |name: &str| own.iter().any(|own| is_same_name(own, name));
    Some(violation(table, format!("the foreign key `{}`", key.name), rows, reads))
}
