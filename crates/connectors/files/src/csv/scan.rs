//! Turning a file's rows into values, or straight into hashes.

use rowproof_model::{Batch, Error, Fill, Hashers, Hashes, Result, RowHasher, Scan, Sieve, Value};

use super::cells::{Cells, Spare};
use super::records::Records;
use super::rows::Rows;

/// How many rows are read before the caller gets a chance to cancel.
const STEP_ROWS: usize = 4096;

/// Its position in the file, its name, and how it is read.
type Wanted<'a> = (usize, &'a str, &'a Cells);
/// Gives `None` if it has to be called again.
type Open<'a> = Box<dyn Fn() -> Result<Option<Rows>> + 'a>;

pub(super) struct CsvScan<'a> {
    open: Open<'a>,
    rows: Option<Rows>,
    columns: Vec<Wanted<'a>>,
    spare: Spare,
    sieve: Option<Sieve>,
}

impl<'a> CsvScan<'a> {
    pub fn new(open: Open<'a>, columns: Vec<Wanted<'a>>) -> Self {
        CsvScan { open, rows: None, columns, spare: Spare::default(), sieve: None }
    }

    fn start(&mut self) -> Result<()> {
        if self.rows.is_none() {
            self.rows = (self.open)()?;
        }
        Ok(())
    }
}

#[inline(always)]
fn read<T>(
    records: &Records,
    &(at, name, cells): &Wanted<'_>,
    spare: &mut Spare,
    take: impl FnOnce(Value<'_>) -> T,
) -> Result<T> {
    cells.read(records.field(at), spare, take).map_err(|error| blame(error, records.line, name))
}

#[cold]
fn blame(error: Error, line: u64, name: &str) -> Error {
    error.context(format!("line {line}, `{name}`"))
}

#[inline]
fn hash(key: &RowHasher, records: &Records, columns: &[Wanted<'_>], spare: &mut Spare) -> Result<u64> {
    let mut sum = key.start();
    for (position, column) in columns.iter().take(key.width()).enumerate() {
        if !key.of_column(position).is_empty() {
            sum = read(
                records,
                column,
                spare,
                #[inline(always)]
                |value| key.add(sum, position, value),
            )?;
        }
    }
    Ok(key.finish(sum))
}

impl Scan for CsvScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        self.start()?;
        let CsvScan { rows: Some(rows), columns, spare, sieve, .. } = self else { return Ok(Fill::More) };
        for _ in 0..STEP_ROWS {
            if !rows.advance()? {
                return Ok(Fill::End);
            }
            if let Some(Sieve { key, passes }) = sieve
                && !passes(hash(key, &rows.records, columns, spare)?)
            {
                continue;
            }
            for column in columns.iter() {
                read(
                    &rows.records,
                    column,
                    spare,
                    #[inline(always)]
                    |value| batch.cells().push(value),
                )?;
            }
            batch.end_row();
            if batch.is_full() {
                break;
            }
        }
        Ok(Fill::More)
    }

    fn fill_hashes(&mut self, Hashers { row, key }: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        hashes.clear();
        self.start()?;
        let CsvScan { rows: Some(rows), columns, spare, .. } = self else { return Ok(Fill::More) };
        for _ in 0..STEP_ROWS {
            if !rows.advance()? {
                return Ok(Fill::End);
            }
            let (mut row_sum, mut key_sum) = (row.start(), key.start());
            for (position, column) in columns.iter().enumerate() {
                (row_sum, key_sum) = read(
                    &rows.records,
                    column,
                    spare,
                    #[inline(always)]
                    |value| (row.add(row_sum, position, value), key.add(key_sum, position, value)),
                )?;
            }
            hashes.rows.push(row.finish(row_sum));
            hashes.keys.push(key.finish(key_sum));
        }
        Ok(Fill::More)
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.sieve = Some(sieve.clone());
    }
}
