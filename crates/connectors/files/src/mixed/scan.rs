//! Turning records into rows.

use rowproof_model::{Batch, Error, Fill, Result, RowBuf, Scan, Sieve};

use super::reading::{Reading, Spare};
use super::{Records, Typed};

/// How many rows are read before the caller gets a chance to cancel.
const STEP_ROWS: usize = 4096;

struct MixedScan<'a, R> {
    records: R,
    /// Each one's position among the records' cells, its name, and how it is read.
    columns: Vec<(usize, &'a str, &'a Reading)>,
    sieve: Option<Sieve>,
    row: RowBuf,
    cell: Vec<u8>,
    spare: Spare,
}

impl Typed {
    pub fn scan<'a>(&'a self, columns: &[usize], records: impl Records + 'a) -> Result<Box<dyn Scan + 'a>> {
        let column = |&at: &usize| Some((at, self.columns.get(at)?.name.as_str(), self.readings.get(at)?));
        let columns = columns.iter().map(column).collect::<Option<_>>();
        let columns = columns.ok_or_else(|| Error::new("it has no such column"))?;
        let (sieve, row, cell, spare) = Default::default();
        Ok(Box::new(MixedScan { records, columns, sieve, row, cell, spare }))
    }
}

impl<R: Records> Scan for MixedScan<'_, R> {
    fn fill(&mut self, batch: &mut Batch) -> Result<Fill> {
        let MixedScan { records, columns, sieve, row, cell, spare } = self;
        for _ in 0..STEP_ROWS {
            if !records.advance()? {
                return Ok(Fill::End);
            }
            row.clear();
            for &(at, name, reading) in columns.iter() {
                let pushed = records.cell(at, cell).and_then(|cell| reading.push(cell, spare, row));
                pushed.map_err(|error| error.context(format!("{}, `{name}`", records.place(at))))?;
            }
            if sieve.as_ref().is_none_or(|Sieve { key, passes }| passes(key.hash(row.as_row()))) {
                batch.push_row(row.as_row());
                if batch.is_full() {
                    break;
                }
            }
        }
        Ok(Fill::More)
    }

    fn sift(&mut self, sieve: &Sieve) {
        self.sieve = Some(sieve.clone());
    }
}
