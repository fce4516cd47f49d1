//! CSV and TSV, as people and database clients save them.

mod cells;
mod columns;
mod dialect;
mod doubts;
mod evidence;
#[cfg(test)]
mod fuzz;
mod header;
mod input;
mod moments;
mod numbers;
mod reading;
mod records;
mod rows;
mod settings;

use std::ops::Range;
use std::path::{Path, PathBuf};

use rowproof_model::{Advice, Batch, Error, Fill, Result, RowBuf, Scan, Sieve};

use super::file::{Shape, TableFile};
use cells::{Cells, Spare};
use reading::Reading;
use rows::Rows;
pub use settings::check_csv_setting;

struct CsvFile {
    path: PathBuf,
    shape: Shape,
    reading: Option<Reading>,
}

/// Without advice, the file has no columns yet: even its header depends on the other side.
pub(super) fn open(path: &Path, advice: Option<&Advice>) -> Result<Box<dyn TableFile>> {
    let (reading, shape) = advice.map(|advice| reading::settle(path, advice)).transpose()?.unzip();
    let shape = shape.unwrap_or(Shape { pieces: 1, ..Shape::default() });
    Ok(Box::new(CsvFile { path: path.to_owned(), shape, reading }))
}

impl TableFile for CsvFile {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn scan(&self, columns: &[usize], _pieces: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        let unplanned = || Error::new("the file is read before it was planned");
        let reading = self.reading.as_ref().ok_or_else(unplanned)?;
        let column = |&at: &usize| {
            Some((at, self.shape.columns.get(at)?.name.clone(), reading.cells.get(at)?.clone()))
        };
        let columns = columns.iter().map(column).collect::<Option<_>>().ok_or_else(unplanned)?;
        Ok(Box::new(CsvScan {
            rows: Rows::open(&self.path, &reading.layout)?,
            columns,
            spare: Spare::default(),
            sieve: None,
            key: RowBuf::new(),
        }))
    }
}

struct CsvScan {
    rows: Rows,
    /// Each one's position and name, and how it is read.
    columns: Vec<(usize, String, Cells)>,
    spare: Spare,
    sieve: Option<Sieve>,
    key: RowBuf,
}

impl CsvScan {
    fn passes_sieve(&mut self) -> Result<bool> {
        let Some(sieve) = &self.sieve else { return Ok(true) };
        self.key.clear();
        push_values(&self.rows, self.columns.iter().take(sieve.leading), &mut self.spare, &mut self.key)?;
        Ok((sieve.passes)(self.key.as_row()))
    }
}

#[inline]
fn push_values<'a>(
    Rows { records, .. }: &Rows,
    columns: impl Iterator<Item = &'a (usize, String, Cells)>,
    spare: &mut Spare,
    row: &mut RowBuf,
) -> Result<()> {
    for (at, name, cells) in columns {
        let pushed = cells.push(records.field(*at), spare, row);
        pushed.map_err(|error| error.context(format!("line {}, `{name}`", records.line)))?;
    }
    Ok(())
}

impl Scan for CsvScan {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        while self.rows.advance()? {
            if !self.passes_sieve()? {
                continue;
            }
            push_values(&self.rows, self.columns.iter(), &mut self.spare, batch.cells())?;
            batch.end_row();
            if batch.is_full() {
                return Ok(Fill::More);
            }
        }
        Ok(Fill::End)
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.sieve = (sieve.leading < self.columns.len()).then(|| sieve.clone());
    }
}
