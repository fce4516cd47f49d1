//! What SQLite keeps only as the text of a CREATE statement. It has accepted each one, so their grammar is known.

use std::collections::{BTreeMap, HashMap};

use rowproof_model::TableName;
use rowproof_model::structure::{State, Trigger, View};

use super::SCHEMA;
use crate::enclose;
use crate::structure::definition::known;
use crate::tokens::{Syntax, bracketed, is_name, listed, outermost, string, tokens, unquoted, words};

#[derive(Default)]
pub(super) struct Declarations {
    /// Each is by its column's name.
    pub collations: HashMap<String, String>,
    pub generated: HashMap<String, String>,
    /// Each one's name, which may be empty, and its condition.
    pub checks: Vec<(String, String)>,
    /// Each foreign key's name, and whether it is deferred.
    pub keys: Vec<(String, bool)>,
    /// AUTOINCREMENT: the id of a deleted row is not issued again.
    pub remembers_ids: bool,
    pub is_strict: bool,
    /// For each constraint that has an ON CONFLICT clause, such as `unique (code)`, what it does.
    conflicts: BTreeMap<String, String>,
}

/// A name may stand in single quotes too.
fn name_of(token: &str) -> String {
    string(token, Syntax::Sqlite).unwrap_or_else(|| unquoted(token))
}

fn is(word: &str, keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword)
}

impl Declarations {
    pub fn of(table: &str) -> Declarations {
        let tokens = tokens(table, Syntax::Sqlite);
        let (items, options) = listed(&tokens);
        let mut all =
            Declarations { is_strict: options.iter().any(|word| is(word, "STRICT")), ..Default::default() };
        all.remembers_ids = items.iter().copied().flatten().any(|word| is(word, "AUTOINCREMENT"));
        items.into_iter().for_each(|item| all.add(item));
        all
    }

    /// A constraint that replaces or skips a row, where another would refuse it, does what a trigger might.
    pub fn conflict_rules(&self, table: &TableName) -> Vec<Trigger> {
        let rule = |(constraint, action): (&String, &String)| {
            let text = format!("{constraint} on conflict {action}");
            Trigger {
                table: table.clone(),
                name: format!("{constraint} on conflict"),
                timing: "INSTEAD OF".to_owned(),
                events: vec!["INSERT".to_owned(), "UPDATE".to_owned()],
                definition: known(&text, &words(&text, Syntax::Sqlite), Syntax::Sqlite, SCHEMA),
                state: State::Active,
                fires_in_replication: false,
            }
        };
        self.conflicts.iter().filter(|(_, action)| *action != "abort").map(rule).collect()
    }

    /// A column, or constraints of the table. Every keyword here is reserved, so that no name can be taken for one.
    fn add(&mut self, item: &[&str]) {
        let outer = outermost(item);
        let word = |at: usize| outer.get(at).map_or("", |&(_, word)| word);
        let column = name_of(word(0));
        let is_of_table =
            ["CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN"].iter().any(|it| is(word(0), it));
        let (mut name, mut constraint) = (String::new(), None);
        for (at, &(position, keyword)) in outer.iter().enumerate() {
            let inside = || bracketed(&item[position + 1..]).map(|(inside, _)| inside.concat());
            match keyword.to_ascii_uppercase().as_str() {
                "CONSTRAINT" => name = name_of(word(at + 1)),
                "CHECK" => {
                    self.checks.extend(inside().map(|condition| (std::mem::take(&mut name), condition)))
                }
                "REFERENCES" => self.keys.push((std::mem::take(&mut name), false)),
                "COLLATE" => self.collations.extend([(column.clone(), name_of(word(at + 1)))]),
                "AS" => self.generated.extend(inside().map(|value| (column.clone(), value))),
                "DEFERRABLE" if is(word(at + 2), "DEFERRED") && !is(word(at.saturating_sub(1)), "NOT") => {
                    self.keys.iter_mut().rev().take(1).for_each(|key| key.1 = true);
                }
                "PRIMARY" | "UNIQUE" | "NULL" => {
                    name.clear();
                    let first = |part: &&[&str]| outermost(part).first().map(|(_, it)| name_of(it));
                    let mut columns = match is_of_table {
                        true => Vec::from_iter(listed(&item[position..]).0.iter().filter_map(first)),
                        false => vec![column.clone()],
                    };
                    columns.sort_by_key(|column| column.to_lowercase());
                    let kind = if is(keyword, "NULL") { "not null" } else { "unique" };
                    constraint = Some(format!("{kind} ({})", columns.join(", ").to_lowercase()));
                }
                "ON" if is(word(at + 1), "CONFLICT") => {
                    self.conflicts.extend(constraint.take().map(|it| (it, word(at + 2).to_lowercase())));
                }
                "DEFAULT" => name.clear(),
                _ => {}
            }
        }
    }
}

/// A name as a default stands for its own text.
pub(super) fn default(text: &str) -> String {
    let keywords = ["NULL", "TRUE", "FALSE", "CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_TIME"];
    match words(text, Syntax::Sqlite)[..] {
        [word] if is_name(word) && !keywords.iter().any(|keyword| is(word, keyword)) => {
            enclose(&unquoted(word), '\'')
        }
        _ => text.to_owned(),
    }
}

/// The value of each part of an index, and its condition.
pub(super) fn index(statement: &str) -> (Vec<String>, Option<String>) {
    let tokens = tokens(statement, Syntax::Sqlite);
    let (parts, rest) = listed(&tokens);
    let value = |part: &[&str]| {
        let ends =
            |(_, word): &(usize, &str)| ["COLLATE", "ASC", "DESC"].iter().any(|keyword| is(word, keyword));
        part[..outermost(part).into_iter().skip(1).find(ends).map_or(part.len(), |(at, _)| at)].concat()
    };
    let condition = rest.iter().position(|word| is(word, "WHERE")).map(|at| rest[at + 1..].concat());
    (parts.into_iter().map(value).collect(), condition)
}

/// From `CREATE VIEW name ...` or `CREATE VIRTUAL TABLE name ...`.
pub(super) fn view(name: TableName, statement: &str) -> View {
    let words = words(statement, Syntax::Sqlite);
    let after_name = if words.get(1) == Some(&"VIRTUAL") { 4 } else { 3 };
    let definition = known(statement, words.get(after_name..).unwrap_or_default(), Syntax::Sqlite, SCHEMA);
    View { name, is_materialized: false, definition, state: State::Active, indexes: Vec::new() }
}

/// From `CREATE TRIGGER name [timing] event [OF columns] ON table [FOR EACH ROW] ...`.
pub(super) fn trigger(table: TableName, name: &str, statement: &str) -> Trigger {
    let words = words(statement, Syntax::Sqlite);
    let words = words.get(3..).unwrap_or_default();
    let (head, tail) = words.split_at(words.iter().position(|word| is(word, "ON")).unwrap_or(words.len()));
    let find = |keywords: &[&'static str]| {
        keywords.iter().copied().find(|it| head.iter().take(3).any(|word| is(word, it)))
    };
    let event = find(&["DELETE", "INSERT", "UPDATE"]).unwrap_or_default();
    let timing = match head.first() {
        Some(word) if is(word, "AFTER") => "AFTER",
        Some(word) if is(word, "INSTEAD") => "INSTEAD OF",
        _ => "BEFORE",
    };
    let from_event = head.iter().skip_while(|word| !is(word, event));
    let body = tail.iter().skip(2).skip_while(|word| !is(word, "WHEN") && !is(word, "BEGIN"));
    let meant = Vec::from_iter([timing].into_iter().chain(from_event.chain(body).copied()));
    Trigger {
        table,
        name: name.to_owned(),
        timing: timing.to_owned(),
        events: vec![event.to_owned()],
        definition: known(statement, &meant, Syntax::Sqlite, SCHEMA),
        state: State::Active,
        fires_in_replication: false,
    }
}

#[cfg(test)]
mod fuzz {
    use super::*;

    /// A database's file may hold any text in its schema.
    #[test]
    fn statements() {
        let samples = [
            "CREATE TABLE t (a INTEGER PRIMARY KEY AUTOINCREMENT, 'b' TEXT COLLATE NOCASE UNIQUE ON CONFLICT REPLACE, \
             c AS (a + 1) STORED, CONSTRAINT k CHECK (a > 0), FOREIGN KEY (a) REFERENCES u DEFERRABLE) STRICT",
            "CREATE UNIQUE INDEX [i] ON t (lower(b) COLLATE NOCASE DESC, a) WHERE a > 0",
            "CREATE VIEW v (a) AS SELECT \"a\" FROM t -- c",
            "CREATE TRIGGER g INSTEAD OF UPDATE OF a, b ON v FOR EACH ROW WHEN new.a BEGIN SELECT 1; END",
        ];
        let name = TableName { schema: SCHEMA.to_owned(), name: "t".to_owned() };
        rowproof_testkit::fuzz::text(
            1000,
            &samples,
            "( ) [ ] ' \" ` , ; /* -- é AS ON CHECK CONSTRAINT CONFLICT BEGIN",
            |text| {
                Declarations::of(text).conflict_rules(&name);
                drop((
                    default(text),
                    index(text),
                    view(name.clone(), text),
                    trigger(name.clone(), "g", text),
                ));
                true
            },
        );
    }
}
