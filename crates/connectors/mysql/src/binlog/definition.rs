//! What SHOW CREATE TABLE says of the followed tables, and of those from which a change can cascade to them. Unlike
//! `information_schema`, it shows a foreign key's actions to a user who can only read, and it costs the server less.

use std::collections::{BTreeMap, BTreeSet};

use rowproof_model::{Result, TableName};
use rowproof_sql::{Syntax, tokens};

use crate::connection::MySqlConnection;
use crate::dialect::qualified;
use crate::error::{COLUMN_DENIED, NO_SUCH_TABLE, TABLE_DENIED};
use crate::query::ask_each;

const SCHEMA_DENIED: u16 = 1044;
const NO_SUCH_SCHEMA: u16 = 1049;

/// What a foreign key does to the rows that point to a changed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Nothing,
    Cascade,
    SetNull,
    SetDefault,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub parent: TableName,
    pub referenced: Vec<String>,
    pub on_delete: Rule,
    pub on_update: Rule,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Definition {
    /// Without the next AUTO_INCREMENT value, which every insert changes.
    pub text: String,
    /// Empty for a view.
    pub engine: String,
    pub is_versioned: bool,
    /// Whether the server may keep columns of its own, after those that the catalog lists.
    pub has_hidden_columns: bool,
    /// Each one's name and expression.
    pub virtual_columns: Vec<(String, String)>,
    /// Only those that act.
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Found {
    Table(Definition),
    Absent,
    Denied,
}

/// By names that `fold` gave.
#[derive(Default, PartialEq, Eq)]
pub struct Definitions {
    pub all: BTreeMap<TableName, Found>,
    folds_names: bool,
}

impl Definitions {
    pub fn read<'a>(
        connection: &mut MySqlConnection,
        names: impl Iterator<Item = &'a TableName>,
    ) -> Result<Definitions> {
        let mut known = Definitions { all: BTreeMap::new(), folds_names: connection.facts.folds_names };
        let mut wanted: BTreeSet<TableName> = names.map(|name| known.fold(name)).collect();
        while !wanted.is_empty() {
            let shows =
                Vec::from_iter(wanted.iter().map(|name| format!("SHOW CREATE TABLE {}", qualified(name))));
            let mut parents = BTreeSet::new();
            for (name, answer) in wanted.into_iter().zip(ask_each(&mut connection.wire, &shows)?) {
                let found = match answer {
                    Ok(records) => {
                        let mut definition =
                            parse(&name.schema, records.first().map_or("", |one| one.text(1)));
                        definition
                            .foreign_keys
                            .iter_mut()
                            .for_each(|key| key.parent = known.fold(&key.parent));
                        parents.extend(definition.foreign_keys.iter().map(|key| key.parent.clone()));
                        Found::Table(definition)
                    }
                    Err(refusal) => match refusal.code {
                        NO_SUCH_TABLE | NO_SUCH_SCHEMA => Found::Absent,
                        TABLE_DENIED | COLUMN_DENIED | SCHEMA_DENIED => Found::Denied,
                        _ => return Err(refusal.into()),
                    },
                };
                known.all.insert(name, found);
            }
            wanted = parents.into_iter().filter(|name| !known.all.contains_key(name)).collect();
        }
        Ok(known)
    }

    /// In a form that is equal when the server takes two names as the same.
    pub fn fold(&self, name: &TableName) -> TableName {
        let fold = |part: &str| if self.folds_names { part.to_lowercase() } else { part.to_owned() };
        TableName { schema: fold(&name.schema), name: fold(&name.name) }
    }

    pub fn of(&self, name: &TableName) -> Option<&Definition> {
        if let Some(Found::Table(definition)) = self.all.get(name) { Some(definition) } else { None }
    }

    /// The table, and every one from which a change may cascade to it.
    pub fn lineage(&self, name: &TableName) -> BTreeSet<TableName> {
        let (mut found, mut next) = (BTreeSet::new(), vec![self.fold(name)]);
        while let Some(name) = next.pop() {
            let keys = self.of(&name).map_or(&[][..], |definition| &definition.foreign_keys);
            if found.insert(name) {
                next.extend(keys.iter().map(|key| key.parent.clone()));
            }
        }
        found
    }
}

pub fn parse(schema: &str, text: &str) -> Definition {
    let mut definition = Definition::default();
    let (mut items, mut options, mut depth) = (Vec::<Vec<&str>>::new(), Vec::new(), 0);
    for token in tokens(text, Syntax::MySql).into_iter().filter(|token| !token.trim().is_empty()) {
        let before = depth;
        depth += i64::from(token == "(") - i64::from(token == ")");
        match items.last_mut() {
            None if token != "(" => {}
            None => items.push(Vec::new()),
            Some(_) if before.min(depth) == 0 || !options.is_empty() => options.push(token),
            Some(_) if depth == 1 && token == "," => items.push(Vec::new()),
            Some(item) => item.push(token),
        }
    }
    let option =
        |name: &str| options.windows(3).find(|three| three[..2] == [name, "="]).map(|three| three[2]);
    definition.engine = option("ENGINE").unwrap_or_default().to_owned();
    definition.is_versioned = options.contains(&"VERSIONING");
    definition.has_hidden_columns = definition.is_versioned;
    definition.text = match option("AUTO_INCREMENT") {
        Some(next) => text.replacen(&format!(" AUTO_INCREMENT={next}"), "", 1),
        None => text.to_owned(),
    };
    for item in &items {
        match item[..] {
            [name, ref rest @ ..] if name.starts_with('`') => {
                let within = |word| rest.iter().position(|token| *token == word);
                let expression =
                    within("AS").zip(within("VIRTUAL")).and_then(|(from, to)| rest.get(from + 1..to));
                definition.virtual_columns.extend(expression.map(|words| (unquoted(name), words.join(" "))));
            }
            ["CONSTRAINT", _, "FOREIGN", "KEY", ref rest @ ..] => {
                definition.foreign_keys.extend(foreign_key(schema, rest));
            }
            // MariaDB keeps a long unique value's hash in a column, and MySQL an index's expression.
            _ => {
                let hides = |pair: &[&str]| matches!(pair, ["USING", "HASH"] | ["(" | ",", "("]);
                definition.has_hidden_columns |= item.contains(&"KEY") && item.windows(2).any(hides);
            }
        }
    }
    definition
}

/// From what follows FOREIGN KEY. `None` if it never acts.
fn foreign_key(schema: &str, words: &[&str]) -> Option<ForeignKey> {
    let names = |words: &[&str]| {
        Vec::from_iter(words.iter().filter(|word| word.starts_with('`')).map(|word| unquoted(word)))
    };
    let (columns, rest) = words.split_at(words.iter().position(|word| *word == "REFERENCES")?);
    let (parent, rest) = rest.split_at(rest.iter().position(|word| *word == "(")?);
    let mut parent = names(parent);
    let name = parent.pop()?;
    let rule = |event: &str| {
        let after = rest.iter().position(|word| *word == event).and_then(|at| rest.get(at + 1..));
        match after.unwrap_or_default() {
            ["CASCADE", ..] => Rule::Cascade,
            ["SET", "NULL", ..] => Rule::SetNull,
            ["SET", ..] => Rule::SetDefault,
            _ => Rule::Nothing,
        }
    };
    let key = ForeignKey {
        columns: names(columns),
        parent: TableName { schema: parent.pop().unwrap_or_else(|| schema.to_owned()), name },
        referenced: names(rest),
        on_delete: rule("DELETE"),
        on_update: rule("UPDATE"),
    };
    ([key.on_delete, key.on_update] != [Rule::Nothing; 2]).then_some(key)
}

fn unquoted(name: &str) -> String {
    name.strip_prefix('`').and_then(|name| name.strip_suffix('`')).unwrap_or(name).replace("``", "`")
}
