//! What a change to one stored relation means for a followed table.

use std::borrow::Cow;

use rowproof_model::{Changes, Column, Lack, Result, RowBuf, TableName, Value, Watched};

use super::line::{self, Change, Datum};
use super::prerequisites::lack;
use super::text::TextDecoder;
use crate::dialect::qualified;

const MISFIT: &str = "a change in the log does not fit its columns";
const UNNAMED: &str =
    "a row was updated or deleted, and without a replica identity the log does not say which";
const UNREADABLE: &str = "the log does not give the key of a row that changed";

/// What the catalog says about a relation that stores rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Relation {
    pub name: TableName,
    pub logs_whole_rows: bool,
    /// The columns of the index that is its replica identity, if one is.
    pub identity: Vec<String>,
    pub has_deferrable_key: bool,
    /// These three have an item for each column, in the order of the log's tuples.
    pub columns: Vec<String>,
    pub labels: Vec<Vec<u8>>,
    /// As `Column::declared`, but empty for a virtual column, which the log shows as NULL.
    pub declared: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Field {
    /// Its place in a tuple.
    at: usize,
    decoder: TextDecoder,
    nullable: bool,
}

/// A relation whose rows are among a followed table's: the table itself, a partition, or one that inherits from it.
/// Each has its own replica identity and its own order of columns.
#[derive(Debug, PartialEq, Eq)]
pub struct Member {
    /// A position among the followed tables.
    pub table: usize,
    pub relation: Relation,
    /// For each of `Table::columns`, unless the log does not give its value.
    fields: Vec<Option<Field>>,
    key: Vec<usize>,
    columns: Vec<usize>,
    /// Whether the log gives the old key whenever the key changes.
    logs_old_keys: bool,
    /// The columns by which a row is named when the log does not give its key. There may be none.
    other_key: Vec<usize>,
    /// Whether two rows never share a key, not even within a transaction.
    is_key_unique: bool,
}

impl Member {
    pub fn new(position: usize, Watched { table, key, columns, .. }: &Watched, relation: Relation) -> Member {
        let field = |column: &Column| {
            let at = relation.columns.iter().position(|name| *name == column.name)?;
            let is_stored =
                column.expression.is_none() && relation.declared.get(at) == Some(&column.declared);
            Some(Field {
                at,
                decoder: TextDecoder::of(column).filter(|_| is_stored)?,
                nullable: column.nullable,
            })
        };
        let fields: Vec<_> = table.columns.iter().map(field).collect();
        let is_readable = |at: &usize| fields.get(*at).is_some_and(Option::is_some);
        let is_in_identity = |at: &usize| {
            table.columns.get(*at).is_some_and(|column| relation.identity.contains(&column.name))
        };
        let identity: Vec<usize> = (0..fields.len()).filter(is_readable).filter(is_in_identity).collect();
        let mut keys = table.indexes.iter().filter(|index| index.is_key(table)).map(|index| &index.columns);
        let is_key_unique = keys.clone().any(|unique| unique.iter().all(|at| key.contains(at)))
            && !relation.has_deferrable_key
            && !table.inheritance.reads_descendants;
        Member {
            table: position,
            logs_old_keys: relation.logs_whole_rows || key.iter().all(|at| identity.contains(at)),
            other_key: match relation.identity.is_empty() {
                true => keys.find(|columns| columns.iter().all(is_readable)).cloned().unwrap_or_default(),
                false => identity,
            },
            key: key.clone(),
            columns: columns.clone(),
            is_key_unique,
            fields,
            relation,
        }
    }

    fn has_identity(&self) -> bool {
        self.relation.logs_whole_rows || !self.relation.identity.is_empty()
    }

    /// Why some of its changes can only be reported as the whole table's.
    pub fn coarseness(&self) -> Option<Lack> {
        let name = qualified(&self.relation.name);
        let statement = Some(format!("ALTER TABLE {name} REPLICA IDENTITY FULL"));
        let is_key_readable = self.key.iter().all(|&at| self.field(at).is_some());
        if !self.has_identity() {
            let problem = format!(
                "{name} has no replica identity, so the log does not say which row was updated or deleted"
            );
            Some(lack(problem, statement, None))
        } else if !self.other_key.is_empty() || is_key_readable && self.logs_old_keys {
            None
        } else if is_key_readable {
            Some(lack(
                format!("the log names the rows of {name} by columns that are not read"),
                statement,
                None,
            ))
        } else {
            let problem =
                format!("the log does not give every column of the key, and {name} has no other key");
            Some(lack(problem, None, Some("compare it by a key of plain columns")))
        }
    }

    pub fn report(&self, change: Change<'_>, changes: &mut dyn Changes) -> Result<()> {
        let labels = &self.relation.labels;
        let tuples = match change {
            Change::Truncate => return changes.table(self.table, "it was truncated"),
            Change::Insert(rest) => line::new_tuple(rest, labels).map(|new| (None, Some(new))),
            _ if !self.has_identity() => return changes.table(self.table, UNNAMED),
            Change::Delete(rest) => line::old_tuple(rest, labels).map(|old| (Some(old), None)),
            Change::Update(rest) => line::update(rest, labels)
                .filter(|(old, _)| old.is_some() || !self.relation.logs_whole_rows)
                .map(|(old, new)| (old, Some(new))),
        };
        let Some((old, new)) = tuples else { return changes.table(self.table, MISFIT) };
        let new_key = new.as_ref().and_then(|new| self.values(new, &self.key));
        if let Some(old) = old {
            match self.values(&old, &self.key) {
                None => self.name_otherwise(&old, changes)?,
                Some(old_key) if Some(&old_key) == new_key.as_ref() => {}
                Some(old_key) => self.name(&old_key, None, changes)?,
            }
        } else if let (Change::Update(_), Some(new), Some(_), false) =
            (change, &new, &new_key, self.logs_old_keys)
        {
            // The replica identity is unchanged, but the key may not be.
            self.name_otherwise(new, changes)?;
        }
        match (&new, new_key) {
            (Some(new), Some(new_key)) => self.name(&new_key, Some(new), changes),
            (Some(new), None) => self.name_otherwise(new, changes),
            (None, _) => Ok(()),
        }
    }

    /// `now` is the row that has the key after the change.
    fn name(&self, key: &RowBuf, now: Option<&[Datum<'_>]>, changes: &mut dyn Changes) -> Result<()> {
        if !changes.row(self.table, key.as_row())? {
            return Ok(());
        }
        // Where keys can repeat, another row may have the key that this one left.
        if now.is_none() && self.is_key_unique {
            return changes.version(None);
        }
        let values: Vec<_> = self.columns.iter().map(|&column| self.values(now?, &[column])).collect();
        changes.version(Some(&values))
    }

    fn name_otherwise(&self, tuple: &[Datum<'_>], changes: &mut dyn Changes) -> Result<()> {
        match self.values(tuple, &self.other_key).filter(|_| !self.other_key.is_empty()) {
            Some(values) => changes.rows(self.table, &self.other_key, values.as_row()),
            None => changes.table(self.table, UNREADABLE),
        }
    }

    fn field(&self, column: usize) -> Option<Field> {
        *self.fields.get(column)?
    }

    fn values(&self, tuple: &[Datum<'_>], columns: &[usize]) -> Option<RowBuf> {
        let mut values = RowBuf::new();
        for &column in columns {
            let field = self.field(column)?;
            match tuple.get(field.at)? {
                Datum::Text(text) => field.decoder.push(&undoubled(text), &mut values)?,
                Datum::Null => values.push(Value::Null),
                Datum::Absent if self.relation.logs_whole_rows && field.nullable => values.push(Value::Null),
                Datum::Absent | Datum::Unchanged | Datum::Omitted => return None,
            }
        }
        Some(values)
    }
}

fn undoubled(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\'') {
        return text.into();
    }
    let mut is_second = true;
    let is_kept = |byte: &u8| {
        is_second ^= *byte == b'\'';
        is_second
    };
    text.iter().copied().filter(is_kept).collect()
}
