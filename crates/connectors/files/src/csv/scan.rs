//! Turning a file's rows into values, or straight into hashes.

use rowproof_model::{Batch, Error, Fill, Hashers, Hashes, Result, RowHasher, Scan, Sieve, Value};

use super::cells::{Cells, Spare};
use super::records::{Form, Records};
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

/// Hashes one column of the gathered rows. Its fields are much alike, so that the branches on them can be predicted.
fn add_column(
    rows: &Rows,
    (position, &(at, name, cells)): (usize, &Wanted<'_>),
    Hashers { row, key }: &Hashers,
    spare: &mut Spare,
    (row_sums, key_sums): (&mut [u64], &mut [u64]),
) -> Result<()> {
    if !cells.is_plain_text() {
        let sums = row_sums.iter_mut().zip(key_sums);
        for (((row_sum, key_sum), field), &line) in sums.zip(rows.column(at)).zip(&rows.lines) {
            let added = cells.read(
                field,
                spare,
                #[inline(always)]
                |value| (row.add(*row_sum, position, value), key.add(*key_sum, position, value)),
            );
            (*row_sum, *key_sum) = added.map_err(|error| blame(error, line, name))?;
        }
        return Ok(());
    }
    for (hashers, sums) in [(row, row_sums), (key, key_sums)] {
        for hasher in hashers.of_column(position) {
            for (index, (sum, field)) in sums.iter_mut().zip(rows.column(at)).enumerate() {
                let hash = if field.text.is_empty() || field.form == Form::Null {
                    let hash = cells.read(field, spare, |value| hasher.hash(value));
                    hash.map_err(|error| blame(error, rows.lines[index], name))?
                } else {
                    hasher.hash_text(field.text)
                };
                *sum = sum.wrapping_add(hash);
            }
        }
    }
    Ok(())
}

impl Scan for CsvScan<'_> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        self.start()?;
        let CsvScan { rows: Some(rows), columns, spare, sieve, .. } = self else { return Ok(Fill::More) };
        let in_key = |&(position, _): &(usize, _)| {
            sieve.as_ref().is_some_and(|it| !it.key.of_column(position).is_empty())
        };
        let leading = columns.iter().enumerate().filter(in_key).map(|(_, column)| column.0 + 1).max();
        for _ in 0..STEP_ROWS {
            if let (Some(Sieve { key, passes }), Some(leading)) = (&*sieve, leading) {
                // A key that cannot be read may be the header's, which the usual way tells.
                rows.skip_rejected(leading, |record| {
                    hash(key, record, columns, spare).is_ok_and(|hash| !passes(hash))
                });
            }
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

    fn fill_hashes(&mut self, hashers: &Hashers, hashes: &mut Hashes) -> Result<Fill> {
        hashes.clear();
        self.start()?;
        let CsvScan { rows: Some(rows), columns, spare, .. } = self else { return Ok(Fill::More) };
        let mut has_more = true;
        while has_more && hashes.rows.len() < STEP_ROWS {
            has_more = rows.gather()?;
            let first = hashes.rows.len();
            hashes.rows.resize(first + rows.lines.len(), hashers.row.start());
            hashes.keys.resize(first + rows.lines.len(), hashers.key.start());
            for column in columns.iter().enumerate() {
                add_column(
                    rows,
                    column,
                    hashers,
                    spare,
                    (&mut hashes.rows[first..], &mut hashes.keys[first..]),
                )?;
            }
        }
        hashes.rows.iter_mut().for_each(|sum| *sum = hashers.row.finish(*sum));
        hashes.keys.iter_mut().for_each(|sum| *sum = hashers.key.finish(*sum));
        Ok(if has_more { Fill::More } else { Fill::End })
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.sieve = Some(sieve.clone());
    }
}
