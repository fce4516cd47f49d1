//! The text of a view, trigger or routine, without what a faithful copy may change: layout, comments, the case of
//! keywords, needless quotes, and the name of its own schema.

use rowproof_model::structure::Definition;

use crate::enclose;
use crate::tokens::{Syntax, is_name, unquoted, words};

/// `words` are those of `text` that tell what the object does.
pub(super) fn known(text: &str, words: &[&str], syntax: Syntax, schema: &str) -> Definition {
    Definition::Known { text: text.trim().to_owned(), normal: joined(words, syntax, schema) }
}

pub(super) fn normal(text: &str, syntax: Syntax, schema: &str) -> String {
    joined(&words(text, syntax), syntax, schema)
}

pub(super) fn joined(words: &[&str], syntax: Syntax, schema: &str) -> String {
    let words = unqualified(words.strip_suffix(&[";"]).unwrap_or(words), syntax, schema);
    Vec::from_iter(words.iter().map(|word| folded(word, syntax))).join(" ")
}

/// One spelling for a keyword or a name. Only PostgreSQL tells names apart by their case.
pub(super) fn folded(word: &str, syntax: Syntax) -> String {
    // There, double quotes make a string unless the SQL mode says otherwise.
    if !is_name(word) || (syntax == Syntax::MySql && word.starts_with('"')) {
        return word.to_owned();
    }
    let keeps_case = word.starts_with('"') && syntax != Syntax::MySql;
    let name = if keeps_case { unquoted(word) } else { unquoted(word).to_lowercase() };
    // In SQLite, a word in double quotes may be a string too, so that its case has to count.
    let is_plain = name.chars().all(|c| c.is_lowercase() || c.is_ascii_digit() || c == '_');
    if is_plain && is_name(&name) { name } else { enclose(&name, '"') }
}

/// Without `schema` before the names in it. PostgreSQL's extensions put their functions and types in `public`, whatever
/// schema uses them, so that is left off those too.
pub(super) fn unqualified<'t>(words: &[&'t str], syntax: Syntax, schema: &str) -> Vec<&'t str> {
    let (mut kept, mut at) = (Vec::new(), 0);
    while let Some(&word) = words.get(at) {
        let before = at.checked_sub(1).map_or("", |before| words[before]);
        let qualifies = words.get(at + 1) == Some(&".") && before != "." && is_name(word);
        let is_shared = syntax == Syntax::Postgres
            && ["public", "pg_catalog"].contains(&word)
            && (before == "::" || words.get(at + 3) == Some(&"("));
        let is_own = || unquoted(word) == schema || (!word.starts_with('"') && word.to_lowercase() == schema);
        if qualifies && (is_shared || is_own()) {
            at += 2;
        } else if let Some((operator, length)) = shared_operator(&words[at..], schema) {
            kept.push(operator);
            at += length;
        } else {
            kept.push(word);
            at += 1;
        }
    }
    kept
}

/// An extension's operator, which PostgreSQL writes as `OPERATOR(public.=)`, and how many words that takes.
fn shared_operator<'t>(words: &[&'t str], schema: &str) -> Option<(&'t str, usize)> {
    let ["OPERATOR", "(", holder, ".", operator, ")", ..] = *words else { return None };
    (holder == "public" || unquoted(holder) == schema).then_some((operator, 6))
}
