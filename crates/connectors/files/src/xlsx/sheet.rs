//! A sheet's cells, copied once into a temporary file. Its XML is slow to parse, and can be read only from its start.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use calamine::Dimensions;
use rowproof_model::{Error, Result, Row, RowBuf, Value};
use rowproof_objects::Location;
use tempfile::SpooledTempFile;

use super::workbook::{Workbook, broken, check_sums};

/// A sheet of one block stays in memory.
const BLOCK_BYTES: usize = if cfg!(test) { 64 } else { 256 << 10 };
const MOST_COLUMNS: u32 = 1 << 14;

pub(crate) struct Sheet {
    pub(super) name: String,
    /// Each row is its number, and then a column's number and a value for each of its cells, and then a NULL.
    copy: Mutex<SpooledTempFile>,
    /// Each holds whole rows.
    blocks: Vec<Range<u64>>,
    /// The columns that have a cell, ascending.
    pub(super) columns: Vec<u32>,
    pub(super) merged: Vec<Dimensions>,
    pub(super) is_1904: bool,
}

fn no_copy(error: io::Error) -> Error {
    Error::new(format!("cannot keep a temporary copy of the sheet: {error}"))
        .with_help("set TMPDIR to a folder with enough room")
}

impl Sheet {
    /// Without a `name`, the workbook must have only one.
    pub fn read(location: &Location, name: Option<&str>) -> Result<Sheet> {
        let mut workbook = Workbook::open(location)?;
        check_sums(location)?;
        let name = name.map_or_else(|| only(workbook.sheets()), |name| Ok(name.to_owned()))?;
        let (mut copy, mut block) = (SpooledTempFile::new(2 * BLOCK_BYTES), RowBuf::new());
        let (mut blocks, mut columns, mut last) = (Vec::<Range<u64>>::new(), BTreeSet::new(), None);
        let mut end_row = |block: &mut RowBuf, least: usize| {
            block.push(Value::Null);
            let (bytes, start) = (block.as_row().as_bytes(), blocks.last().map_or(0, |last| last.end));
            if bytes.len() >= least {
                copy.write_all(bytes).map_err(no_copy)?;
                blocks.push(start..start + bytes.len() as u64);
                block.clear();
            }
            Ok::<_, Error>(())
        };
        workbook.each_cell(&name, |(row, column), value| {
            if Some((row, column)) <= last || column >= MOST_COLUMNS {
                return Err(broken("its cells are out of order"));
            }
            if last.replace((row, column)).is_none_or(|(last, _)| last != row) {
                if !columns.is_empty() {
                    end_row(&mut block, BLOCK_BYTES)?;
                }
                block.push(Value::integer(i64::from(row) + 1));
            }
            columns.insert(column);
            block.push(Value::integer(column.into()));
            block.push(value);
            Ok(true)
        })?;
        if last.is_some() {
            end_row(&mut block, 0)?;
        }
        let (merged, is_1904) = (workbook.merged(&name)?, workbook.is_1904());
        Ok(Sheet { name, copy: Mutex::new(copy), blocks, columns: Vec::from_iter(columns), merged, is_1904 })
    }

    pub(super) fn blocks(&self) -> u64 {
        self.blocks.len() as u64
    }

    pub(super) fn rows(&self, blocks: Range<u64>) -> Rows<'_> {
        Rows { sheet: self, blocks, block: Vec::new(), next: 0, line: 0, cells: Vec::new() }
    }
}

fn only(mut sheets: Vec<String>) -> Result<String> {
    if sheets.len() > 1 {
        return Err(Error::new("it has several sheets, and is among the parts of one table")
            .with_help("give its own path, or save each sheet as a file"));
    }
    sheets.pop().ok_or_else(|| Error::new("its sheets are all empty").with_help("export it again"))
}

/// A cursor over the rows that are not blank.
pub(super) struct Rows<'a> {
    sheet: &'a Sheet,
    /// Those that have not been started.
    blocks: Range<u64>,
    block: Vec<u8>,
    next: usize,
    /// The row's number, from 1.
    pub line: u64,
    /// Each cell's column, and where its value starts in `block`.
    cells: Vec<(u32, usize)>,
}

impl Rows<'_> {
    pub fn advance(&mut self) -> Result<bool> {
        if self.next >= self.block.len() {
            let Some(bytes) = self.blocks.next().and_then(|at| self.sheet.blocks.get(at as usize)) else {
                return Ok(false);
            };
            self.block.resize((bytes.end - bytes.start) as usize, 0);
            let mut copy = self.sheet.copy.lock().unwrap_or_else(PoisonError::into_inner);
            copy.seek(SeekFrom::Start(bytes.start))
                .and_then(|_| copy.read_exact(&mut self.block))
                .map_err(no_copy)?;
            self.next = 0;
        }
        self.line = self.take().unwrap_or_default() as u64;
        self.cells.clear();
        while let Some(column) = self.take() {
            self.cells.push((column as u32, self.next));
            self.take();
        }
        Ok(true)
    }

    /// Passes one value, and gives it if it is an integer.
    fn take(&mut self) -> Option<i128> {
        let (value, _) = Row::from_bytes(self.block.get(self.next..)?).split_at(1);
        self.next += value.as_bytes().len();
        value.get(0)?.as_i128()
    }

    /// As `Workbook::each_cell` gave it, or NULL.
    pub fn value(&self, column: u32) -> Value<'_> {
        let found = self.cells.binary_search_by_key(&column, |(column, _)| *column).ok();
        found.and_then(|at| Row::from_bytes(&self.block[self.cells[at].1..]).get(0)).unwrap_or(Value::Null)
    }
}
