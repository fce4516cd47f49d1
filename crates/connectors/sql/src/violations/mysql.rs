//! MySQL's and MariaDB's, from SHOW CREATE TABLE. The catalog hides checks from a user who can only read.

use rowproof_model::{Table, Violation};

use super::definition::{bracketed, checks, is_same_name, unquoted};
use super::{orphans, violation};
use crate::mysql::quote;
use crate::{Syntax, tokens};

/// `version` is what VERSION() gives. `can_waive` says whether the writer can turn the server's checks off.
pub fn read(table: &Table, definition: &str, version: &str, can_waive: bool) -> Vec<Violation> {
    let tokens = tokens(definition, Syntax::MYSQL);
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
    let ["CONSTRAINT", name, "FOREIGN", "KEY", rest @ ..] = words else { return None };
    let (own, rest) = bracketed(rest)?;
    let (schema, parent, rest) = match rest {
        ["REFERENCES", schema, ".", parent, rest @ ..] => (unquoted(schema), unquoted(parent), rest),
        ["REFERENCES", parent, rest @ ..] => (table.name.schema.clone(), unquoted(parent), rest),
        _ => return None,
    };
    let names = |list: &[&str]| Vec::from_iter(list.iter().step_by(2).map(|name| unquoted(name)));
    let (own, theirs) = (names(own), names(bracketed(rest)?.0));
    let pair = |(theirs, own): (&String, &String)| {
        (quote(theirs), format!("{}.{}", quote(&table.name.name), quote(own)))
    };
    let pairs = Vec::from_iter(theirs.iter().zip(&own).map(pair));
    let rows = orphans(&format!("{}.{}", quote(&schema), quote(&parent)), &pairs);
    let reads = |name: &str| own.iter().any(|own| is_same_name(own, name));
    Some(violation(table, format!("the foreign key `{}`", unquoted(name)), rows, reads))
}
