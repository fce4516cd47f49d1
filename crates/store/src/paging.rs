//! Fetching a page of a table's differences. Every filter is served by an index.

use std::sync::Arc;

use rowproof_model::{Difference, Kind, Result, Subject};
use rusqlite::{Connection, OptionalExtension, Row, ToSql};

use crate::batches::Batched;
use crate::database::{StoreResult, unpack};
use crate::{Store, StoredRun, StoredTable, label};

/// A shape is a kind and a set of differing columns. After this many shapes, a short scan in key order is tried.
const FEW_SHAPES: usize = 32;
/// That scan reads this many differences for each one that is wanted.
const SCAN_FACTOR: u32 = 100;

/// A walk asks for this many differences at first, and for more each time that its visitor goes on.
const FIRST_STEP: u32 = 64;
const MAX_STEP: u32 = 16_384;

const AFTER: &str = "run = ?1 AND table_number = ?2 AND key >= ?3 AND (key > ?3 OR number > ?4)";
const BEFORE: &str = "run = ?1 AND table_number = ?2 AND key <= ?3 AND (key < ?3 OR number < ?4)";
const MATCHES: &str = "(?6 IS NULL OR kind = ?6) AND (?7 IS NULL OR instr(columns, ',' || ?7 || ','))";

/// Filters a table's differences, and keeps its position from one page to the next.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    pub kind: Option<Kind>,
    /// A position among the subject's columns, which must differ.
    pub column: Option<usize>,
    /// The key's values, or its first ones, as reports show them but without quotes, and separated by commas.
    pub key_prefix: Option<String>,
    /// The page starts at this `Difference::order`, after the difference with this number unless that is 0.
    pub key: Vec<u8>,
    pub number: i64,
    /// Whether it goes back from there, through the differences that precede the one with that key and number.
    pub is_reversed: bool,
}

/// Gets a difference and its number for `Cursor::number`, and says whether to go on.
type Visit<'a> = &'a mut dyn FnMut(&Difference, i64) -> Result<bool>;

/// A difference's key and number, by which it sorts.
type Position = (Vec<u8>, i64);

impl Store {
    /// Passes at most `most` differences to `take` in key order, and returns how many. Fewer means that no more match.
    pub fn page(
        &self,
        (run, table): (&StoredRun, &StoredTable),
        cursor: &mut Cursor,
        most: u32,
        take: &mut dyn FnMut(&Difference) -> Result<()>,
    ) -> Result<u32> {
        self.page_of((run.number, &table.subject), cursor, most, take)
    }

    /// Like `page`, for a run's number.
    pub(crate) fn page_of(
        &self,
        (run, subject): (i64, &Arc<Subject>),
        cursor: &mut Cursor,
        most: u32,
        take: &mut dyn FnMut(&Difference) -> Result<()>,
    ) -> Result<u32> {
        self.step((run, subject), cursor, most, &mut |difference, _| take(difference).map(|()| true))
    }

    /// Visits the differences that `cursor` matches until told to stop, and leaves it at the last one visited.
    pub fn walk(
        &self,
        (run, table): (&StoredRun, &StoredTable),
        cursor: &mut Cursor,
        visit: Visit<'_>,
    ) -> Result<()> {
        let (mut most, mut goes_on) = (FIRST_STEP, true);
        while goes_on {
            let count =
                self.step((run.number, &table.subject), cursor, most, &mut |difference, number| {
                    goes_on = visit(difference, number)?;
                    Ok(goes_on)
                })?;
            (goes_on, most) = (goes_on && count == most, MAX_STEP.min(most * 4));
        }
        Ok(())
    }

    /// Merges the rows and the batches, and returns how many differences it visited.
    fn step(
        &self,
        (run, subject): (i64, &Arc<Subject>),
        cursor: &mut Cursor,
        mut most: u32,
        visit: Visit<'_>,
    ) -> Result<u32> {
        self.read(|connection| {
            let (from, mut count) = (cursor.clone(), 0);
            let search = Search { connection, run, table: subject.number, from: &from, most };
            let mut batched = Batched::new(connection, run, subject, &from)?;
            // Passes on the batched differences that come before a row, and then the row. Without one, passes on the rest.
            let mut pass_on = |row: Option<&Row<'_>>| -> StoreResult<()> {
                let mut key: Option<Vec<u8>> = row.map(|row| row.get(0)).transpose()?;
                while count < most {
                    let (number, difference, is_row) = match batched.next_up_to(key.as_deref())? {
                        Some((number, difference)) => (number, difference, false),
                        None => {
                            let Some((row, order)) = row.zip(key.take()) else { break };
                            let (subject, body) = (Arc::clone(subject), row.get::<_, Vec<u8>>(2)?);
                            (row.get(1)?, Difference { subject, order, ..unpack(&body)? }, true)
                        }
                    };
                    count += 1;
                    if !visit(&difference, number)? {
                        most = count;
                    }
                    (cursor.key, cursor.number) = (difference.order, number);
                    if is_row {
                        break;
                    }
                }
                Ok(())
            };
            search.each(&mut |row| pass_on(Some(row)))?;
            pass_on(None)?;
            Ok(count)
        })
    }
}

struct Search<'a> {
    connection: &'a Connection,
    run: i64,
    table: usize,
    from: &'a Cursor,
    most: u32,
}

type Take<'a> = &'a mut dyn FnMut(&Row<'_>) -> StoreResult<()>;

impl Search<'_> {
    /// The condition for the differences that the cursor has yet to pass, and their order.
    fn way(&self) -> (&'static str, &'static str) {
        if self.from.is_reversed { (BEFORE, "key DESC, number DESC") } else { (AFTER, "key, number") }
    }

    /// Passes each match's key, number and body to `take`.
    fn each(&self, take: Take<'_>) -> StoreResult<()> {
        let (ahead, order) = self.way();
        let positions = match self.from {
            Cursor { key_prefix: Some(typed), .. } => self.by_label(typed)?,
            Cursor { kind: None, column: None, .. } => {
                let sql = format!(
                    "SELECT key, number, body FROM differences INDEXED BY differences_by_key
                     WHERE {ahead} ORDER BY {order} LIMIT ?5"
                );
                return self.query(&sql, &[], take);
            }
            _ => self.by_shape()?,
        };
        // A number can be used again, if the run has been pruned or resumed meanwhile.
        let sql = "SELECT key, number, body FROM differences WHERE number = ? AND run = ? AND table_number = ? AND key = ?";
        let mut statement = self.connection.prepare_cached(sql)?;
        for (key, number) in positions {
            statement.query((number, self.run, self.table, key))?.next()?.map_or(Ok(()), &mut *take)?;
        }
        Ok(())
    }

    /// `more` are the parameters from the sixth on.
    fn query(&self, sql: &str, more: &[&dyn ToSql], take: Take<'_>) -> StoreResult<()> {
        let first: [&dyn ToSql; 5] = [&self.run, &self.table, &self.from.key, &self.from.number, &self.most];
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(&*[&first, more].concat())?;
        while let Some(row) = rows.next()? {
            take(row)?;
        }
        Ok(())
    }

    fn positions(&self, sql: &str, more: &[&dyn ToSql]) -> StoreResult<Vec<Position>> {
        let mut positions = Vec::new();
        self.query(sql, more, &mut |row| Ok(Position::try_from(row).map(|place| positions.push(place))?))?;
        Ok(positions)
    }

    fn by_label(&self, typed: &str) -> StoreResult<Vec<Position>> {
        let (ahead, order) = self.way();
        let sql = format!(
            "SELECT key, number FROM differences INDEXED BY differences_by_label
             WHERE {ahead} AND {MATCHES} AND label >= ?8 AND label < ?9 ORDER BY {order} LIMIT ?5"
        );
        let (start, end) = label::range(typed);
        self.positions(&sql, &[&self.from.kind.map(Kind::word), &self.from.column, &start, &end])
    }

    /// The index has each shape's differences in key order, so this merges the first page of every matching shape.
    fn by_shape(&self) -> StoreResult<Vec<Position>> {
        let wanted = self.from.column.map(|at| format!(",{at},")).unwrap_or_default();
        let (mut positions, mut shapes) = (Vec::new(), 0);
        for &kind in Kind::ALL.iter().filter(|&&kind| self.from.kind.is_none_or(|only| only == kind)) {
            let mut columns = String::new();
            while let Some(next) = self.columns_after(&columns, kind)? {
                (columns, shapes) = (next, shapes + 1);
                if shapes == FEW_SHAPES
                    && let Some(near) = self.near()?
                {
                    return Ok(near);
                }
                if columns.contains(&wanted) {
                    positions.extend(self.of_shape(&columns, kind)?);
                    positions.sort_by(
                        |one, other| if self.from.is_reversed { other.cmp(one) } else { one.cmp(other) },
                    );
                    positions.truncate(self.most as usize);
                }
            }
        }
        Ok(positions)
    }

    fn columns_after(&self, columns: &str, kind: Kind) -> StoreResult<Option<String>> {
        let sql = "SELECT columns FROM differences INDEXED BY differences_by_shape
                   WHERE run = ? AND table_number = ? AND kind = ? AND columns > ? ORDER BY columns LIMIT 1";
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement.query_row((self.run, self.table, kind.word(), columns), |row| row.get(0)).optional()?)
    }

    fn of_shape(&self, columns: &str, kind: Kind) -> StoreResult<Vec<Position>> {
        let (ahead, order) = self.way();
        let sql = format!(
            "SELECT key, number FROM differences INDEXED BY differences_by_shape
             WHERE {ahead} AND columns = ?6 AND kind = ?7 ORDER BY {order} LIMIT ?5"
        );
        self.positions(&sql, &[&columns, &kind.word()])
    }

    /// Scans the next differences in key order. `None` unless they fill a page.
    fn near(&self) -> StoreResult<Option<Vec<Position>>> {
        let (ahead, order) = self.way();
        let sql = format!(
            "SELECT key, number FROM (
               SELECT key, number, kind, columns FROM differences INDEXED BY differences_by_key
               WHERE {ahead} ORDER BY {order} LIMIT ?5 * {SCAN_FACTOR})
             WHERE {MATCHES} ORDER BY {order} LIMIT ?5"
        );
        let positions = self.positions(&sql, &[&self.from.kind.map(Kind::word), &self.from.column])?;
        Ok((positions.len() == self.most as usize).then_some(positions))
    }
}
