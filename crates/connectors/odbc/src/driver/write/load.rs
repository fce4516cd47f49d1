//! Array-bound inserts. A driver may drop a row, or a server round a value, and only warn: so the table is read back.

use std::fmt::Write;
use std::sync::Arc;

use rowproof_model::{
    Batch, Column, Error, Output, Read, Result, Row, RowSource, Table, Type, Value, each_batch,
    try_each_batch, unpadded,
};
use rowproof_sql::column;
use xxhash_rust::xxh3::xxh3_64;

use super::apply::insert;
use super::dialect::OdbcWriteDialect;
use super::parameters::Statement;
use super::value::sent;
use super::writer::start_scan;
use crate::driver::connection::OdbcConnection;
use crate::driver::session::Session;

pub(super) fn load(
    connection: &OdbcConnection,
    table: &Table,
    positions: &[usize],
    rows: &mut RowSource<'_>,
) -> Result<u64> {
    let columns = positions.iter().map(|&at| column(table, at)).collect::<Result<Vec<_>>>()?;
    let before = count(connection, table)?;
    let tally =
        send(connection, &insert(OdbcWriteDialect(connection.profile), table, positions)?, &columns, rows)?;
    if before > 0 {
        // Others may be adding to it too.
        let kept = count(connection, table)?.saturating_sub(before);
        return if kept >= tally.rows { Ok(tally.rows) } else { Err(dropped(kept, tally.rows)) };
    }
    let mut stored = Tally::new(&columns);
    if tally.rows > 0 {
        let mut scan = start_scan(connection, &Read::new(table, Output::unordered(positions)), false)?;
        each_batch(&mut scan, &mut |batch| batch.rows().for_each(|row| stored.add(row)))?;
    }
    if stored.rows < tally.rows {
        return Err(dropped(stored.rows, tally.rows));
    }
    let changed = tally.sums.iter().zip(&stored.sums).find(|(sent, stored)| sent.1 != stored.1);
    match changed.filter(|_| stored.rows == tally.rows) {
        None => Ok(stored.rows),
        Some(((Column { name, .. }, _), _)) => Err(Error::new(format!(
            "the target changed `{name}` as it stored it"
        ))
        .with_help("look at the column's type and the table's triggers; `rowproof repair` names the rows")),
    }
}

fn send<'a>(
    connection: &OdbcConnection,
    sql: &str,
    columns: &[&'a Column],
    rows: &mut RowSource<'_>,
) -> Result<Tally<'a>> {
    let mut tally = Tally::new(columns);
    let shared: Arc<(String, Vec<Column>)> =
        Arc::new((sql.to_owned(), columns.iter().copied().cloned().collect()));
    try_each_batch(rows, |batch| {
        batch.rows().for_each(|row| tally.add(row));
        let (lent, shared) = (std::mem::take(batch), Arc::clone(&shared));
        let insert = move |session: &Session| insert_all(session, &shared.0, &shared.1, &lent).map(|()| lent);
        connection.worker.run(insert).map(|returned| *batch = returned)
    })?;
    Ok(tally)
}

fn insert_all(session: &Session, sql: &str, columns: &[Column], batch: &Batch) -> Result<()> {
    let values = |row| {
        columns.iter().zip(Row::values(row)).map(|(it, value)| sent(session.profile, it, value)).collect()
    };
    let rows = batch.rows().map(values).collect::<Result<Vec<_>>>()?;
    Statement::prepare(session, sql, columns.iter().collect())?.run_all(&rows)
}

pub(super) fn count(connection: &OdbcConnection, table: &Table) -> Result<u64> {
    let mut count = None;
    let mut scan = start_scan(connection, &Read::new(table, Output::Count), false)?;
    each_batch(&mut scan, &mut |it| it.rows().for_each(|row| count = row.get(0).and_then(Value::as_i128)))?;
    count.and_then(|count| u64::try_from(count).ok()).ok_or_else(|| {
        Error::new("the driver gave no count of the table's rows")
            .with_help("try another version of the driver")
    })
}

fn dropped(kept: u64, sent: u64) -> Error {
    Error::new(format!("it kept {kept} of the {sent} rows that were sent"))
        .with_help("look at the table's constraints and triggers; `rowproof repair` names the rows")
}

/// A count of rows, and for each column the sum of its values' hashes.
struct Tally<'a> {
    rows: u64,
    sums: Vec<(&'a Column, u64)>,
    text: String,
}

impl<'a> Tally<'a> {
    fn new(columns: &[&'a Column]) -> Self {
        Tally { rows: 0, sums: columns.iter().map(|&column| (column, 0)).collect(), text: String::new() }
    }

    /// Values that differ only in what is not data hash alike.
    fn add(&mut self, row: Row<'_>) {
        self.rows += 1;
        for ((column, sum), value) in self.sums.iter_mut().zip(row.values()) {
            let hash = match (&column.kind, value) {
                (_, Value::Null) => 0,
                // A server may respell a document, and refuses one that is cut short.
                (Type::Json, _) => 1,
                (Type::Text { padded: true, .. }, Value::Text(text)) => xxh3_64(unpadded(text)),
                (_, Value::Text(bytes) | Value::Bytes(bytes)) => xxh3_64(bytes),
                (_, Value::Float32(0.0) | Value::Float64(0.0)) => xxh3_64(b"0"),
                _ => {
                    self.text.clear();
                    _ = write!(self.text, "{value}");
                    xxh3_64(self.text.as_bytes())
                }
            };
            *sum = sum.wrapping_add(hash);
        }
    }
}
