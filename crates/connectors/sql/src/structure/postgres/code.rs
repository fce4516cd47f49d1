//! Views, triggers, rules and routines. PostgreSQL keeps most of them as trees and prints those, so their text changes a
//! little when it is dumped and read again, and from release to release. Those changes are undone here.

use rowproof_model::structure::{Definition, Routine, State, Table, Trigger};

use crate::Record;
use crate::structure::definition::{joined, known};
use crate::tokens::{Syntax, dollar_tag, is_name, outermost, words};

const EVENTS: [&str; 4] = ["DELETE", "INSERT", "TRUNCATE", "UPDATE"];

/// The names that a restore gives to the constants in a later branch of a UNION, which had none.
const MADE_UP_NAMES: [&str; 16] = [
    "\"?column?\"",
    "\"numeric\"",
    "\"timestamp\"",
    "\"varchar\"",
    "bool",
    "bpchar",
    "date",
    "float4",
    "float8",
    "int2",
    "int4",
    "int8",
    "jsonb",
    "text",
    "timestamptz",
    "uuid",
];

/// `table` has the view's name and columns.
pub(super) fn view(relation: &Record, table: &Table) -> Definition {
    let text = if relation.text(3) == "f" {
        let each = table
            .columns
            .iter()
            .map(|it| format!("{} {}", crate::postgres::quote(&it.name), it.kind.declared));
        format!("FOREIGN TABLE ({}) SERVER {}", Vec::from_iter(each).join(", "), relation.text(10))
    } else {
        let options = Some(relation.text(9)).filter(|options| !options.is_empty());
        let options = options.map(|options| format!(" WITH ({options})")).unwrap_or_default();
        format!("{}{options}", relation.text(8).trim_end_matches(';'))
    };
    let mut words = without_first_alias(&settled(&words(&text, Syntax::Postgres)));
    // `settled` may have taken a name that the first branch gave on purpose.
    let names = Vec::from_iter(table.columns.iter().map(|column| crate::postgres::quote(&column.name)));
    words.extend(names.iter().map(String::as_str));
    known(&text, &words, Syntax::Postgres, &table.name.schema)
}

/// Without the casts of constants to text, which a restore moves from an array to its elements, and without made-up names.
fn settled<'t>(words: &[&'t str]) -> Vec<&'t str> {
    let (mut kept, mut rest) = (Vec::<&str>::new(), words);
    while let [first, after @ ..] = rest {
        let follows_constant = kept.last().is_some_and(|last| last.starts_with('\'') || *last == "]");
        rest = match rest {
            ["::", "text", "[", "]", rest @ ..] if follows_constant => rest,
            ["::", "text", rest @ ..] | ["::", "character", "varying", rest @ ..]
                if follows_constant && !matches!(rest, ["(" | "[", ..]) =>
            {
                rest
            }
            ["AS", name, rest @ ..] if MADE_UP_NAMES.contains(name) => rest,
            _ => {
                kept.push(first);
                after
            }
        };
    }
    kept
}

/// From version 16, the columns of a view that reads one table are written without that table's name.
fn without_first_alias<'t>(words: &[&'t str]) -> Vec<&'t str> {
    let is_keyword = |word: &str| word.bytes().all(|byte| byte.is_ascii_uppercase()) && word != "ONLY";
    let outer = outermost(words);
    let from = outer.windows(2).position(|pair| pair[1].1 == "FROM" && pair[0].1 != "DISTINCT");
    let item = outer.iter().skip(from.map_or(outer.len(), |at| at + 2)).map(|&(_, word)| word);
    let alias = item.take_while(|word| !is_keyword(word) && *word != ",").filter(|word| is_name(word)).last();
    without_qualifier(words, alias)
}

/// From `CREATE [CONSTRAINT] TRIGGER name timing events ON table ...`, or `CREATE RULE name AS ON event TO table ...`.
pub(super) fn trigger(record: &Record) -> Trigger {
    let (table, text) = (record.name_at(0), record.text(3));
    let mut words = settled(&words(text, Syntax::Postgres));
    let is_rule = words.get(1) == Some(&"RULE");
    let name = if words.get(1) == Some(&"CONSTRAINT") { 3 } else { 2 };
    if name < words.len() {
        words.remove(name);
    }
    let target =
        words.iter().position(|word| *word == if is_rule { "TO" } else { "ON" }).unwrap_or(words.len());
    words.drain(target..words.len().min(target + 4));
    // Before version 12, it was called a procedure.
    words.retain(|word| !["FUNCTION", "PROCEDURE"].contains(word));
    let head = &words[..target.min(words.len())];
    let is_instead =
        head.contains(&"INSTEAD") || (is_rule && words.windows(2).any(|it| it == ["DO", "INSTEAD"]));
    let timing = if head.contains(&"BEFORE") { "BEFORE" } else { "AFTER" };
    Trigger {
        name: record.owned(2),
        timing: if is_instead { "INSTEAD OF" } else { timing }.to_owned(),
        events: EVENTS.into_iter().filter(|event| head.contains(event)).map(str::to_owned).collect(),
        definition: known(text, &words, Syntax::Postgres, &table.schema),
        state: if record.flag(4) { State::Active } else { State::Disabled },
        fires_in_replication: record.flag(5),
        table,
    }
}

/// A body in SQL or PL/pgSQL counts by its words. In another language, layout may matter.
pub(super) fn routine(record: &Record) -> Routine {
    let (name, text, is_sql) = (record.name_at(0), record.text(6), record.flag(5));
    let mut all = Vec::new();
    // A body between dollar signs is still one word here. It is kept as it was typed, and so needs no settling.
    let words_of_text = settled(&words(text, Syntax::Postgres));
    let signature = words_of_text.iter().position(|word| *word == "LANGUAGE").unwrap_or(0);
    let (signature, rest) = words_of_text.split_at(signature);
    let signature = without_public(signature);
    for &word in signature.iter().chain(rest).skip_while(|word| **word != "(") {
        match dollar_tag(word).and_then(|tag| word.strip_prefix(tag)?.strip_suffix(tag)) {
            Some(body) if is_sql => all.extend(words(body, Syntax::Postgres)),
            _ => all.push(word),
        }
    }
    let kind = match record.text(2) {
        "p" => "procedure",
        "a" => "aggregate",
        _ => "function",
    };
    let arguments =
        joined(&without_public(&words(record.text(3), Syntax::Postgres)), Syntax::Postgres, &name.schema);
    Routine {
        kind: kind.to_owned(),
        arguments: arguments.replace(" ,", ",").replace(" [ ]", "[]"),
        is_for_triggers: record.flag(4),
        definition: known(text, &all, Syntax::Postgres, &name.schema),
        name,
    }
}

/// For words that name only types, since extensions put theirs in `public` whatever schema uses them.
fn without_public<'t>(words: &[&'t str]) -> Vec<&'t str> {
    without_qualifier(words, Some("public"))
}

fn without_qualifier<'t>(words: &[&'t str], qualifier: Option<&str>) -> Vec<&'t str> {
    let qualifies = |at: usize| words.get(at).copied() == qualifier && words.get(at + 1) == Some(&".");
    let is_kept = |&at: &usize| !qualifies(at) && !at.checked_sub(1).is_some_and(qualifies);
    (0..words.len()).filter(is_kept).map(|at| words[at]).collect()
}
