//! Edits as prepared statements, run once for each row, because only then does every driver count the rows.

use rowproof_model::{Column, Edit, Fields, Result, Table};
use rowproof_sql::edit::{WriteDialect, all_of, check_touched, empty_edit, names, set};
use rowproof_sql::{Dialect, column};

use super::dialect::OdbcWriteDialect;
use super::indistinct;
use super::parameters::Statement;
use super::value::{Sent, sent};
use crate::driver::profile::fill;
use crate::driver::session::Session;
use crate::driver::types::is_large_object;

/// A statement, with its parameters in order.
pub(super) struct Bound<'a> {
    dialect: OdbcWriteDialect,
    table: &'a Table,
    columns: Vec<&'a Column>,
    values: Vec<Sent<'a>>,
}

/// `seconds` limits each statement.
pub(super) fn apply(
    session: &Session,
    table: &Table,
    key: Option<&[usize]>,
    edits: &[Edit],
    seconds: Option<usize>,
) -> Result<()> {
    let mut last: Option<(String, Statement<'_>)> = None;
    for edit in edits {
        let (sql, bound) = bind(OdbcWriteDialect(session.profile), table, key, edit)?;
        let mut statement = match last.take() {
            Some((prepared, statement)) if prepared == sql => statement,
            _ => Statement::prepare(session, &sql, bound.columns)?,
        };
        if let Some(seconds) = seconds {
            statement.prepared.set_query_timeout_sec(seconds).map_err(|error| session.error(error))?;
        }
        match statement.run(bound.values)? {
            touched @ 2.. if key.is_none() && edit.before.is_some() => return Err(indistinct(touched)),
            touched => check_touched(touched, 1)?,
        }
        last = Some((sql, statement));
    }
    Ok(())
}

/// The statement that makes `edit`, and its parameters.
pub(super) fn bind<'a>(
    dialect: OdbcWriteDialect,
    table: &'a Table,
    key: Option<&[usize]>,
    edit: &'a Edit,
) -> Result<(String, Bound<'a>)> {
    let mut bound = Bound { dialect, table, columns: Vec::new(), values: Vec::new() };
    let sql = bound.edit(key, edit)?;
    Ok((fill(dialect.0.binding.counted.unwrap_or("{}"), &[("", &sql)]), bound))
}

/// An INSERT with a parameter for each of `columns`.
pub(super) fn insert(dialect: OdbcWriteDialect, table: &Table, columns: &[usize]) -> Result<String> {
    let head = dialect.insert_into(table, &names(&dialect, table, columns)?.join(", "));
    Ok(format!("{head} VALUES ({})", markers(dialect, table, columns)?.join(", ")))
}

fn markers(dialect: OdbcWriteDialect, table: &Table, columns: &[usize]) -> Result<Vec<&'static str>> {
    columns.iter().map(|&at| Ok(dialect.marker(column(table, at)?))).collect()
}

impl<'a> Bound<'a> {
    fn edit(&mut self, key: Option<&[usize]>, edit: &'a Edit) -> Result<String> {
        let (dialect, table) = (self.dialect, self.table);
        for (position, value) in edit.after.iter().flat_map(Fields::iter) {
            self.bind(column(table, position)?, value)?;
        }
        let head = match (&edit.before, &edit.after) {
            (None, after) => return insert(dialect, table, &after.as_ref().ok_or_else(empty_edit)?.columns),
            (Some(_), None) => format!("DELETE FROM {}", dialect.table(table)),
            (Some(_), Some(after)) => set(&dialect, table, after, &markers(dialect, table, &after.columns)?)?,
        };
        Ok(format!("{head} WHERE {}", self.find(key, edit.before.as_ref().ok_or_else(empty_edit)?)?))
    }

    /// The caller has locked a row that holds `before`, and that row meets this condition. So if just one row is
    /// touched, it is the right one. One of several is picked only if the condition is exact.
    fn find(&mut self, key: Option<&[usize]>, before: &'a Fields) -> Result<String> {
        let (mut terms, mut is_exact) = (Vec::new(), true);
        for (position, value) in before.iter().filter(|(at, _)| key.is_none_or(|key| key.contains(at))) {
            let column = column(self.table, position)?;
            let name = self.dialect.quote(&column.name);
            if value.is_null() {
                terms.push(format!("{name} IS NULL"));
                continue;
            }
            let marker = self.dialect.compared_marker(column);
            let (exact, plain) = (self.dialect.same(column, value, marker), format!("{name} = {marker}"));
            is_exact &= exact.is_some();
            let is_indexed = self.table.indexes.iter().any(|index| index.columns.contains(&position));
            let is_comparable = !is_large_object(self.dialect.0, column);
            let needs_plain = exact.as_ref().map_or(is_comparable, |it| is_indexed && *it != plain);
            for term in needs_plain.then_some(plain).into_iter().chain(exact) {
                // A template may name its value more than once.
                let uses = term.replace(&name, "").matches('?').count();
                (0..uses).try_for_each(|_| self.bind(column, value))?;
                terms.push(term);
            }
        }
        let condition = all_of(&terms);
        Ok(if key.is_none() && is_exact { self.dialect.one_row(self.table, &condition) } else { condition })
    }

    fn bind(&mut self, column: &'a Column, value: rowproof_model::Value<'a>) -> Result<()> {
        self.values.push(sent(self.dialect.0, column, value)?);
        self.columns.push(column);
        Ok(())
    }
}
