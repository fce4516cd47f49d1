//! Indexes, foreign keys and checks: from the catalog, or from SHOW CREATE TABLE where the catalog hides them.

use rowproof_model::TableName;
use rowproof_model::structure::{
    Check, Expression, ForeignKey, Index, IndexRole, KeyPart, Method, OnChange, State,
};

use super::Server;
use crate::Record;
use crate::structure::action;
use crate::structure::expression::Scope;
use crate::tokens::{Syntax, bracketed, listed, outermost, tokens, unquoted};

pub(super) fn indexes(
    server: &Server,
    records: &[Record],
    keys: &[ForeignKey],
    scope: Scope<'_>,
) -> Vec<Index> {
    let column = |record: &Record| scope.columns.iter().find(|column| column.name == record.text(6));
    let part = |record: &Record| KeyPart {
        value: match record.text(6) {
            "" => scope.value(&server.expression(record.text(7))),
            name => Expression::of_column(name),
        },
        // A spatial index reports the size of its key here.
        prefix: record.number(8).filter(|_| record.text(3) != "SPATIAL"),
        is_descending: record.flag(9),
        collation: column(record).map(|column| column.collation.clone()).unwrap_or_default(),
        ..KeyPart::default()
    };
    // A system-versioned table adds the end of a row's life to its keys. It is the same in every current row.
    let is_row_end = |record: &Record| {
        column(record).and_then(|column| column.generated.as_ref()).is_some_and(|it| it.text == "ROW END")
    };
    let index = |records: &[Record]| {
        let record = records.first()?;
        let mut parts = Vec::from_iter(records.iter().filter(|it| !(it.flag(2) && is_row_end(it))).map(part));
        for part in parts.iter_mut().filter(|part| part.value.as_column().is_none()) {
            part.collation = scope.collation_of_text(&part.value);
        }
        let is_whole = |part: &KeyPart| part.prefix.is_none() && !part.is_descending;
        let is_on =
            |(part, name): (&KeyPart, &String)| is_whole(part) && part.value.as_column() == Some(name);
        let is_of =
            |key: &ForeignKey| parts.len() == key.columns.len() && parts.iter().zip(&key.columns).all(is_on);
        Some(Index {
            name: record.owned(1),
            role: match (record.text(1), record.flag(2)) {
                ("PRIMARY", _) => IndexRole::PrimaryKey,
                (_, true) => IndexRole::Unique,
                _ => IndexRole::Plain,
            },
            method: match record.text(3) {
                "BTREE" => Method::Ordered,
                "HASH" => Method::Hash,
                other => Method::Other(other.to_lowercase()),
            },
            state: match (record.flag(4), record.flag(5)) {
                (true, _) => State::Disabled,
                (_, true) => State::Invisible,
                _ => State::Active,
            },
            is_implied: !record.flag(2) && record.text(3) == "BTREE" && keys.iter().any(is_of),
            parts,
            ..Index::default()
        })
    };
    records.chunk_by(|one, next| one.text(1) == next.text(1)).filter_map(index).collect()
}

/// The catalog lists a key WITHOUT OVERLAPS as a plain one that ends with its period's two columns.
pub(super) fn may_have_period(indexes: &[Record], columns: &[Record]) -> bool {
    let is_time = |part: &Record| {
        let column = columns.iter().find(|column| column.text(1) == part.text(6));
        column.is_some_and(|it| ["date", "datetime", "timestamp"].contains(&it.text(2)))
    };
    indexes
        .windows(2)
        .any(|pair| pair[0].text(1) == pair[1].text(1) && pair.iter().all(|it| it.flag(2) && is_time(it)))
}

/// Marks the keys that a CREATE TABLE statement declares WITHOUT OVERLAPS.
pub(super) fn mark_periods(definition: &str, indexes: &mut [Index]) {
    let tokens = tokens(definition, Syntax::MySql);
    for item in listed(&tokens).0.into_iter().filter(|item| item.contains(&"OVERLAPS")) {
        let name = match outermost(item)[..] {
            [(_, "UNIQUE"), _, (_, name), ..] => unquoted(name),
            [(_, "PRIMARY"), ..] => "PRIMARY".to_owned(),
            _ => continue,
        };
        let parts = indexes.iter_mut().filter(|index| index.name == name).flat_map(|index| &mut index.parts);
        parts.rev().take(2).for_each(|part| part.operator = Some("without overlaps".to_owned()));
    }
}

pub(super) fn keys(records: &[Record], rules: &[Record]) -> Vec<ForeignKey> {
    let key = |pairs: &[Record]| {
        let record = pairs.first()?;
        let rule = rules.iter().find(|rule| rule.text(1) == record.text(1))?;
        Some(ForeignKey {
            name: record.owned(1),
            columns: pairs.iter().map(|pair| pair.owned(2)).collect(),
            parent: record.name_at(3),
            parent_columns: pairs.iter().map(|pair| pair.owned(5)).collect(),
            on_delete: action(rule.text(2)),
            on_update: action(rule.text(3)),
            ..ForeignKey::default()
        })
    };
    records.chunk_by(|one, next| one.text(1) == next.text(1)).filter_map(key).collect()
}

pub(super) fn checks(server: &Server, records: &[Record], scope: Scope<'_>) -> Vec<Check> {
    let check = |record: &Record| Check {
        name: record.owned(1),
        condition: scope.condition(&server.expression(record.text(2))),
        state: if record.flag(3) { State::Active } else { State::Disabled },
    };
    sorted(records.iter().map(check).collect())
}

fn sorted(mut checks: Vec<Check>) -> Vec<Check> {
    checks.sort_by(|one, other| one.name.cmp(&other.name));
    checks
}

/// The foreign keys and checks in a CREATE TABLE statement that the server wrote.
pub(super) fn defined(definition: &str, scope: Scope<'_>) -> (Vec<ForeignKey>, Vec<Check>) {
    let tokens = tokens(definition, Syntax::MySql);
    let (mut keys, mut checks) = (Vec::new(), Vec::new());
    for item in listed(&tokens).0 {
        let words = Vec::from_iter(item.iter().copied().filter(|token| !token.trim().is_empty()));
        keys.extend(foreign_key(&words, scope.schema));
        // MariaDB gives a column's own check the column's name.
        let name =
            words.iter().find(|word| **word != "CONSTRAINT").map_or(String::new(), |word| unquoted(word));
        let check = outermost(item).into_iter().find(|(_, word)| *word == "CHECK");
        checks.extend(check.and_then(|(at, _)| bracketed(&item[at + 1..])).map(|(condition, rest)| Check {
            name,
            condition: scope.condition(&condition.concat()),
            state: if rest.concat().contains("NOT ENFORCED") { State::Disabled } else { State::Active },
        }));
    }
    (keys, sorted(checks))
}

/// The foreign key that `words` define, if they do.
pub(crate) fn foreign_key(words: &[&str], schema: &str) -> Option<ForeignKey> {
    let ["CONSTRAINT", name, "FOREIGN", "KEY", rest @ ..] = words else { return None };
    let (own, rest) = bracketed(rest)?;
    let (schema, parent, rest) = match rest {
        ["REFERENCES", schema, ".", parent, rest @ ..] => (unquoted(schema), unquoted(parent), rest),
        ["REFERENCES", parent, rest @ ..] => (schema.to_owned(), unquoted(parent), rest),
        _ => return None,
    };
    let (theirs, rest) = bracketed(rest)?;
    let names = |list: &[&str]| Vec::from_iter(list.iter().step_by(2).map(|name| unquoted(name)));
    let on = |event: &str| {
        let rule = rest.split(|word| *word == "ON").find_map(|clause| clause.strip_prefix(&[event]));
        rule.map_or(OnChange::Refuse, |rule| action(&rule.join(" ")))
    };
    Some(ForeignKey {
        name: unquoted(name),
        columns: names(own),
        parent: TableName { schema, name: parent },
        parent_columns: names(theirs),
        on_delete: on("DELETE"),
        on_update: on("UPDATE"),
        ..ForeignKey::default()
    })
}
