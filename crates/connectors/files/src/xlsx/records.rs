//! The rows below a sheet's header, as cells that can be typed.

use std::io::Write;

use rowproof_model::{Date, DateTime, Error, NANOS_PER_DAY, Result, Time, Value};

use super::serial::JANUARY_1_1904;
use super::sheet::Rows;
use crate::mixed::{Cell, Records};

/// From the first, doubles skip whole numbers. Beyond the second, a number is a measure and no identifier.
const SPARSE_INTEGERS: std::ops::Range<f64> = (1u64 << f64::MANTISSA_DIGITS) as f64..1e21;

/// Where a table is on its sheet.
pub(super) struct Grid {
    /// The last row that is not data.
    pub above: u64,
    pub columns: Vec<u32>,
    /// The columns in which a time without a day is on the first day of the 1904 system.
    pub dated: Vec<u32>,
    /// The errors, such as `#N/A`, that the user has named as NULL.
    pub nulls: Vec<String>,
}

pub(super) struct SheetRecords<'a> {
    pub rows: Rows<'a>,
    pub grid: &'a Grid,
}

/// `B7`, for column 1 on line 7.
pub(super) fn reference(column: u32, line: u64) -> String {
    let higher = |&rest: &u32| (rest / 26).checked_sub(1);
    let letters =
        Vec::from_iter(std::iter::successors(Some(column), higher).map(|rest| b'A' + (rest % 26) as u8));
    format!("{}{line}", String::from_iter(letters.into_iter().rev().map(char::from)))
}

impl Records for SheetRecords<'_> {
    fn advance(&mut self) -> Result<bool> {
        while self.rows.advance()? {
            if self.rows.line > self.grid.above {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn line(&self) -> u64 {
        self.rows.line
    }

    fn place(&self, column: usize) -> String {
        format!("cell {}", reference(self.grid.columns.get(column).copied().unwrap_or_default(), self.line()))
    }

    fn cell<'a>(&'a self, column: usize, spare: &'a mut Vec<u8>) -> Result<Cell<'a>> {
        let Some(&column) = self.grid.columns.get(column) else { return Ok(Cell::Null) };
        Ok(match self.rows.value(column) {
            Value::Text(text) => Cell::Text(text),
            Value::Float64(float) => number(float, spare),
            Value::Bool(bit) => Cell::Other(Value::Bool(bit)),
            Value::Date(date) => Cell::Other(Value::Date(date)),
            Value::Timestamp(moment) => Cell::Other(Value::Timestamp(moment)),
            Value::Time(Time(nanos @ 0..NANOS_PER_DAY)) if self.grid.dated.contains(&column) => {
                Cell::Other(Value::Timestamp(DateTime { date: Date::from_days(JANUARY_1_1904), nanos }))
            }
            Value::Time(time) => Cell::Other(Value::Time(time)),
            Value::Bytes([]) => {
                return Err(Error::new("its formula has never been calculated, so the file lacks its value")
                    .with_help("open the workbook in a spreadsheet program, and save it"));
            }
            Value::Bytes(shown) if self.grid.nulls.iter().all(|null| null.as_bytes() != shown) => {
                let shown = String::from_utf8_lossy(shown);
                return Err(Error::new(format!("it holds the error {shown}")).with_help(format!(
                    "mend the cell; or give --csv 'null={shown}' --csv null= if it is NULL, as a blank is"
                )));
            }
            _ => Cell::Null,
        })
    }
}

/// In the fewest digits that give the same double, which are those that were typed.
fn number(float: f64, spelled: &mut Vec<u8>) -> Cell<'_> {
    spelled.clear();
    if !float.is_finite() || write!(spelled, "{float}").is_err() {
        return Cell::Other(Value::Float64(float));
    }
    let digits = || {
        spelled.iter().rev().skip_while(|&&digit| digit == b'0').filter(|byte| byte.is_ascii_digit()).count()
    };
    // Excel itself keeps 15 digits. A program that wrote more may have meant any of the double's neighbours.
    if SPARSE_INTEGERS.contains(&float.abs()) && digits() > f64::DIGITS as usize {
        return Cell::Rounded(float);
    }
    Cell::Number(spelled)
}
