//! Edits as few statements: rows that are locked and have a key need no other guard.

use std::collections::BTreeMap;

use rowproof_model::{Column, Edit, Edited, Fields, Result, Table, Type, Value};
use rowproof_sql::column;
use rowproof_sql::edit::{WriteDialect, change, constants, empty_edit, holding, names};

use super::dialect::{MySqlWriteDialect, is_simple, unstamped};
use crate::charset::Charset;
use crate::dialect::{qualified, quote};
use crate::types::Native;

/// The most rows in a derived table, each of which is a SELECT of its own.
const DERIVED_ROWS: usize = 250;
const EDITS: &str = "rowproof_edits";

/// A statement that takes a list.
pub(super) struct Listing {
    pub head: String,
    pub separator: &'static str,
    pub tail: String,
    pub max_items: usize,
}

impl Listing {
    pub fn insert(dialect: &MySqlWriteDialect, table: &Table, columns: &[usize]) -> Result<Listing> {
        let head = dialect.insert_into(table, &names(dialect, table, columns)?.join(", ")) + " VALUES ";
        Ok(Listing { head, separator: ",", tail: String::new(), max_items: usize::MAX })
    }

    /// Each is within `budget` bytes, or has one item.
    pub fn statements(&self, items: &[String], budget: usize) -> Vec<String> {
        let (mut statements, mut items) = (Vec::new(), items.iter().peekable());
        while let Some(first) = items.next() {
            let mut statement = format!("{}{first}", self.head);
            for _ in 1..self.max_items {
                let Some(item) =
                    items.next_if(|item| statement.len() + item.len() + self.tail.len() < budget)
                else {
                    break;
                };
                statement.extend([self.separator, item]);
            }
            statements.push(statement + &self.tail);
        }
        statements
    }
}

pub(super) struct Applier<'a> {
    pub dialect: &'a MySqlWriteDialect,
    pub edited: Edited<'a>,
    /// Forces the key's index.
    pub hint: &'a str,
    pub budget: usize,
}

/// Edits that can share a statement.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Shape<'a> {
    Delete,
    Update(&'a [usize]),
    Insert(&'a [usize]),
    Alone,
}

impl Applier<'_> {
    pub fn statements(&self, edits: &[&Edit]) -> Result<Vec<String>> {
        let mut groups: BTreeMap<Shape<'_>, Vec<(&Edit, String)>> = BTreeMap::new();
        for &edit in edits {
            let (shape, item) = self.item(edit)?;
            groups.entry(shape).or_default().push((edit, item));
        }
        let mut statements = Vec::new();
        for (shape, group) in groups {
            let listing = match shape {
                Shape::Insert(columns) => Some(Listing::insert(self.dialect, self.edited.table, columns)?),
                Shape::Delete if group.len() > 1 => Some(self.delete()?),
                Shape::Update(columns) if group.len() > 1 => Some(self.update(columns)?),
                _ => None,
            };
            let (edits, items): (Vec<&Edit>, Vec<String>) = group.into_iter().unzip();
            match listing {
                Some(listing) => statements.extend(listing.statements(&items, self.budget)),
                None => {
                    statements.extend(edits.iter().map(|edit| self.alone(edit)).collect::<Result<Vec<_>>>()?)
                }
            }
        }
        Ok(statements)
    }

    /// The edit's part in the list of a statement of its shape.
    fn item<'e>(&self, edit: &'e Edit) -> Result<(Shape<'e>, String)> {
        let table = self.edited.table;
        let written = edit
            .after
            .as_ref()
            .map(|after| constants(self.dialect, table, after).map(|all| (after, all.join(","))));
        let item = match (&edit.before, written.transpose()?) {
            (None, None) => return Err(empty_edit()),
            (None, Some((after, values))) => Some((Shape::Insert(&after.columns), format!("({values})"))),
            (Some(before), None) => {
                self.joined_key(before).map(|key| (Shape::Delete, format!("SELECT {key}")))
            }
            (Some(before), Some((after, values))) => {
                let is_simple =
                    |(at, value)| table.columns.get(at).is_some_and(|column| is_simple(column, value));
                let key = self.joined_key(before).filter(|_| after.iter().all(is_simple));
                key.map(|key| (Shape::Update(&after.columns), format!("SELECT {key},{values}")))
            }
        };
        Ok(item.unwrap_or((Shape::Alone, String::new())))
    }

    fn key(&self) -> &[usize] {
        self.edited.key.unwrap_or_default()
    }

    /// `None` if the row has no key that a join can find it by.
    fn joined_key(&self, before: &Fields) -> Option<String> {
        let part = |&position: &usize| {
            let (column, value) = (self.edited.table.columns.get(position)?, before.get(position)?);
            self.dialect
                .stored(column, value)
                .ok()
                .filter(|_| is_plain_key(column) && is_simple(column, value) && is_on_calendar(value))
        };
        Some(self.edited.key?.iter().map(part).collect::<Option<Vec<_>>>()?.join(","))
    }

    fn alone(&self, edit: &Edit) -> Result<String> {
        let (table, before) = (self.edited.table, edit.before.as_ref().ok_or_else(empty_edit)?);
        let key_is_enough = self.joined_key(before).is_some();
        let guard: Fields =
            before.iter().filter(|(at, _)| !key_is_enough || self.key().contains(at)).collect();
        let condition = self.dialect.one_row(table, &holding(self.dialect, table, &guard)?);
        Ok(format!("{} WHERE {condition}", change(self.dialect, table, edit.after.as_ref())?))
    }

    /// A join, because for a list of keys MariaDB scans a small table in spite of the hint.
    fn delete(&self) -> Result<Listing> {
        self.joined(&format!("DELETE {} FROM", qualified(&self.edited.table.name)), 0, "")
    }

    /// A union's column takes the widest type among its constants, each of which fits the table's column, so no
    /// value changes on the way.
    fn update(&self, columns: &[usize]) -> Result<Listing> {
        let (table, own) = (self.edited.table, qualified(&self.edited.table.name) + ".");
        let written = (self.key().len()..).zip(names(self.dialect, table, columns)?);
        let assignments: Vec<String> =
            written.map(|(at, name)| format!("{own}{name} = {EDITS}.c{at}")).collect();
        let tail = format!(" SET {}{}", assignments.join(", "), unstamped(table, columns, &own));
        self.joined("UPDATE", columns.len(), &tail)
    }

    /// The table, joined to rows of a key and `values` more columns. The first SELECT only names the columns.
    fn joined(&self, verb: &str, values: usize, tail: &str) -> Result<Listing> {
        let table = qualified(&self.edited.table.name);
        let header: Vec<String> = (0..self.key().len() + values).map(|at| format!("NULL c{at}")).collect();
        let mut matches = Vec::new();
        for (at, &position) in self.key().iter().enumerate() {
            let column = column(self.edited.table, position)?;
            let Native { charset, collation, .. } = Native::of(column);
            let operand = match column.kind {
                Type::Text { .. } => format!("CONVERT({EDITS}.c{at} USING {charset}) COLLATE {collation}"),
                _ => format!("{EDITS}.c{at}"),
            };
            matches.push(format!("{table}.{} = {operand}", quote(&column.name)));
        }
        Ok(Listing {
            head: format!("{verb} (SELECT {} FROM DUAL WHERE 0 UNION ALL ", header.join(", ")),
            separator: " UNION ALL ",
            tail: format!(") {EDITS} STRAIGHT_JOIN {table}{} ON {}{tail}", self.hint, matches.join(" AND ")),
            max_items: DERIVED_ROWS,
        })
    }
}

/// Whether a column compares with a derived table's column as it does with a constant.
fn is_plain_key(column: &Column) -> bool {
    let native = Native::of(column);
    match native.data_type {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" => true,
        "date" | "datetime" | "timestamp" | "binary" | "varbinary" | "uuid" => true,
        "char" | "varchar" => Charset::named(native.charset) != Charset::Ambiguous,
        _ => false,
    }
}

/// A join refuses dates such as 30 February, whatever the SQL mode.
fn is_on_calendar(value: Value<'_>) -> bool {
    value.as_date_time().is_none_or(|moment| moment.date.days().is_some())
}
