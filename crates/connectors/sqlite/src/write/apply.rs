//! Edits and loads as prepared statements, run once for each row.

use std::collections::{BTreeMap, HashMap};

use rowproof_model::{Edit, Edited, Fields, Result, RowBuf, RowSource, Table, Value, try_each_batch};
use rowproof_sql::edit::{WriteDialect, all_of, by_shape, check_touched, empty_edit, names};
use rowproof_sql::{Dialect, column};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Statement};

use super::dialect::{Writing, locator};
use super::error::explain;
use super::facts::Facts;
use super::stored::{Store, borrowed};
use crate::scan::stored as scanned;

/// SQLITE_MAX_COLUMN, which bounds a table and a result alike.
const MOST_OUTPUTS: usize = 2000;

pub(super) struct Editor<'a> {
    file: &'a Connection,
    dialect: Writing<'a>,
    table: &'a Table,
}

impl<'a> Editor<'a> {
    pub fn new(file: &'a Connection, facts: &'a Facts, table: &'a Table) -> Self {
        Editor { file, dialect: Writing(facts), table }
    }

    pub fn apply(&self, edited: Edited<'_>, edits: &[Edit]) -> Result<()> {
        for ((found_by, written), edits) in by_shape(edited.key, edits) {
            let (mut statement, places) = match found_by {
                None => (self.insert(written.ok_or_else(empty_edit)?)?, vec![RowBuf::new(); edits.len()]),
                Some(key) if edited.key.is_some() => {
                    let places = edits.iter().map(|edit| self.as_stored(edit, key)).collect::<Result<_>>()?;
                    (self.change(written, &names(&self.dialect, self.table, key)?)?, places)
                }
                Some(columns) => {
                    let locator = locator(self.table).ok_or_else(empty_edit)?;
                    (self.change(written, &locator)?, self.locate(columns, &locator, &edits)?)
                }
            };
            let stores = self.stores(written.unwrap_or_default())?;
            for (edit, place) in edits.iter().zip(&places) {
                bind(
                    &mut statement,
                    &stores,
                    edit.after.iter().flat_map(|after| after.values.as_row().values()),
                )?;
                for (value, at) in place.as_row().values().zip(stores.len() + 1..) {
                    statement.raw_bind_parameter(at, unconverted(value)).map_err(explain)?;
                }
                check_touched(statement.raw_execute().map_err(explain)? as u64, 1)?;
            }
        }
        Ok(())
    }

    pub fn load(&self, columns: &[usize], rows: &mut RowSource<'_>) -> Result<u64> {
        let (mut statement, stores) = (self.insert(columns)?, self.stores(columns)?);
        let mut stored = 0;
        try_each_batch(rows, |batch| {
            for row in batch.rows() {
                bind(&mut statement, &stores, row.values())?;
                stored += statement.raw_execute().map_err(explain)? as u64;
            }
            Ok(())
        })?;
        Ok(stored)
    }

    fn stores(&self, columns: &[usize]) -> Result<Vec<Store<'a>>> {
        columns.iter().map(|&position| column(self.table, position).map(Store::new)).collect()
    }

    fn insert(&self, columns: &[usize]) -> Result<Statement<'a>> {
        let head =
            self.dialect.insert_into(self.table, &names(&self.dialect, self.table, columns)?.join(", "));
        self.file
            .prepare(&format!("{head} VALUES ({})", vec!["?"; columns.len()].join(", ")))
            .map_err(explain)
    }

    /// Its parameters are the values of `written`, then those of `found_by`.
    fn change(&self, written: Option<&[usize]>, found_by: &[String]) -> Result<Statement<'a>> {
        let assigned = names(&self.dialect, self.table, written.unwrap_or_default())?;
        let assignments: Vec<String> = assigned.iter().map(|name| format!("{name} = ?")).collect();
        let head = match written {
            Some(_) => self.dialect.update(self.table, &Fields::default(), &assignments.join(", ")),
            None => format!("DELETE FROM {}", self.dialect.table(self.table)),
        };
        let same = |(name, at)| format!("{name} = ?{at} AND {name} = ?{at} COLLATE BINARY");
        let terms: Vec<String> = found_by.iter().zip(assigned.len() + 1..).map(same).collect();
        self.file.prepare(&format!("{head} WHERE {}", all_of(&terms))).map_err(explain)
    }

    /// What `columns` of the edit's row hold, as a scan would give them.
    fn as_stored(&self, edit: &Edit, columns: &[usize]) -> Result<RowBuf> {
        let mut row = RowBuf::new();
        for &position in columns {
            let value =
                edit.before.as_ref().and_then(|before| before.get(position)).ok_or_else(empty_edit)?;
            row.push(scanned(borrowed(&Store::new(column(self.table, position)?).stored(value)?)));
        }
        Ok(row)
    }

    /// The `locator` of a different row for each edit, from one pass over the table.
    fn locate(&self, columns: &[usize], locator: &[String], edits: &[&Edit]) -> Result<Vec<RowBuf>> {
        let mut waiting: HashMap<RowBuf, Vec<usize>> = HashMap::new();
        for (at, edit) in edits.iter().enumerate() {
            waiting.entry(self.as_stored(edit, columns)?).or_default().push(at);
        }
        let (names, table) = (names(&self.dialect, self.table, columns)?, self.dialect.table(self.table));
        // What does not fit in a result beside the locator is fetched by it.
        let (first, rest) = names.split_at(names.len().min(MOST_OUTPUTS.saturating_sub(locator.len())));
        let outputs = [first, locator].concat();
        let prepare = |outputs: &[String], tail: &str| {
            self.file.prepare(&format!("SELECT {} FROM {table}{tail}", outputs.join(", "))).map_err(explain)
        };
        let located = all_of(&Vec::from_iter(locator.iter().map(|name| format!("{name} = ?"))));
        let mut remainder =
            (!rest.is_empty()).then(|| prepare(rest, &format!(" WHERE {located}"))).transpose()?;
        let mut statement = prepare(&outputs, "")?;
        let (mut rows, mut held, mut places) = (statement.raw_query(), RowBuf::new(), BTreeMap::new());
        while places.len() < edits.len()
            && let Some(row) = rows.next().map_err(explain)?
        {
            let value = |at: usize| row.get_ref(at).map(scanned).map_err(explain);
            held.clear();
            (0..first.len()).try_for_each(|at| value(at).map(|value| held.push(value)))?;
            let place = || (first.len()..outputs.len()).map(value).collect::<Result<RowBuf>>();
            if let Some(remainder) = &mut remainder {
                fetch(remainder, &place()?, &mut held)?;
            }
            if let Some(edit) = waiting.get_mut(&held).and_then(Vec::pop) {
                places.insert(edit, place()?);
            }
        }
        check_touched(places.len() as u64, edits.len())?;
        Ok(places.into_values().collect())
    }
}

/// Appends the values that `statement` finds at `place`.
fn fetch(statement: &mut Statement<'_>, place: &RowBuf, out: &mut RowBuf) -> Result<()> {
    for (value, at) in place.as_row().values().zip(1usize..) {
        statement.raw_bind_parameter(at, unconverted(value)).map_err(explain)?;
    }
    let width = statement.column_count();
    if let Some(row) = statement.raw_query().next().map_err(explain)? {
        for at in 0..width {
            out.push(scanned(row.get_ref(at).map_err(explain)?));
        }
    }
    Ok(())
}

fn bind<'v>(
    statement: &mut Statement<'_>,
    stores: &[Store<'_>],
    values: impl Iterator<Item = Value<'v>>,
) -> Result<()> {
    for ((store, value), at) in stores.iter().zip(values).zip(1usize..) {
        statement.raw_bind_parameter(at, store.stored(value)?).map_err(explain)?;
    }
    Ok(())
}

/// For a value that a scan gave.
fn unconverted(value: Value<'_>) -> ToSqlOutput<'_> {
    ToSqlOutput::Borrowed(match value {
        Value::Number(number) => number.as_i64().map_or(ValueRef::Null, ValueRef::Integer),
        Value::Float64(float) => ValueRef::Real(float),
        Value::Text(text) => ValueRef::Text(text),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
        _ => ValueRef::Null,
    })
}
