//! A workbook's sheets and cells, through calamine.

use std::io::{BufReader, Read};

use calamine::{DataRef, Dimensions, Reader as _, SheetType, Xlsx, XlsxError};
use rowproof_model::{Error, Result, Value};
use rowproof_objects::{Location, Reader, caught};

use super::serial::{self, FALSE_LEAP_DAY};
use crate::csv::input::unreadable;

/// Starts an .xls file, and also a workbook that is encrypted.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
const ZIP: &[u8] = b"PK\x03\x04";
/// A zip archive lists its files at its end.
const LISTING_BYTES: u64 = 1 << 20;

pub(super) struct Workbook(Xlsx<BufReader<Reader>>);

/// By its content. It may yet be one that cannot be read.
pub(crate) fn is_workbook(location: &Location) -> bool {
    let lists_workbook = |file: Reader| {
        let mut listing = Vec::new();
        let read =
            file.within(file.size().saturating_sub(LISTING_BYTES)..file.size()).read_to_end(&mut listing);
        read.is_ok() && memchr::memmem::find(&listing, b"xl/workbook.xml").is_some()
    };
    let start = location.first_bytes();
    start.starts_with(COMPOUND_FILE) || (start.starts_with(ZIP) && location.open().is_ok_and(lists_workbook))
}

pub(super) fn broken(cause: impl std::fmt::Display) -> Error {
    let bare = "it cannot be read as an .xlsx workbook";
    Error::new(format!("{bare}: {cause}"))
        .quoting(bare)
        .with_help("check that it was copied to its end, or save it again as .xlsx")
}

fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(work).unwrap_or_else(|| Err(broken("its data is damaged")))
}

impl Workbook {
    pub fn open(location: &Location) -> Result<Workbook> {
        let (start, file) = (location.first_bytes(), BufReader::new(location.open().map_err(unreadable)?));
        let explain = |error| match error {
            XlsxError::Password => {
                Error::new("the workbook is encrypted").with_help("save a copy without its password")
            }
            _ if start.starts_with(COMPOUND_FILE) => {
                Error::new("it is in an old format of Office, such as .xls")
                    .with_help("save it as .xlsx, or as CSV")
            }
            _ if start.is_empty() => Error::new("the file is empty").with_help("export it again"),
            _ if !start.starts_with(ZIP) => Error::new("it is named as a workbook, and is none")
                .with_help("give it the extension of what it holds, or unpack it"),
            other => broken(other),
        };
        guarded(|| Xlsx::new(file).map(Workbook).map_err(explain))
    }

    pub fn is_1904(&self) -> bool {
        self.0.has_1904_epoch()
    }

    /// Those that hold anything, hidden ones too. One that cannot be read is listed, so that it fails as a table.
    pub fn sheets(&mut self) -> Vec<String> {
        let sheets = self.0.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let mut names = Vec::from_iter(sheets.map(|sheet| sheet.name.clone()));
        names.retain(|name| !matches!(self.each_cell(name, |_, _| Ok(false)), Ok(true)));
        names
    }

    /// Gives `take` each cell that is not blank, with its row and column from 0, for as long as it returns true.
    /// Returns whether the end was reached.
    ///
    /// A number is a `Value::Float64`. A cell without a value is `Value::Bytes`: the error that it shows, or nothing
    /// for a formula that was never calculated.
    pub fn each_cell(
        &mut self,
        sheet: &str,
        mut take: impl FnMut((u32, u32), Value<'_>) -> Result<bool>,
    ) -> Result<bool> {
        let is_1904 = self.is_1904();
        guarded(|| {
            let mut cells = self.0.worksheet_cells_reader(sheet).map_err(broken)?;
            while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(broken)? {
                let shown;
                let value = match &cell.value {
                    DataRef::Empty if cell.formula.is_some() => Value::Bytes(b""),
                    DataRef::Empty => continue,
                    DataRef::Error(error) => {
                        shown = error.to_string();
                        Value::Bytes(shown.as_bytes())
                    }
                    &DataRef::Int(number) => Value::Float64(number as f64),
                    &DataRef::Float(number) => Value::Float64(number),
                    &DataRef::Bool(bit) => Value::Bool(bit),
                    DataRef::SharedString(text) => Value::text(text),
                    DataRef::String(text) | DataRef::DurationIso(text) => Value::text(text),
                    DataRef::DateTimeIso(text) => iso_moment(text).unwrap_or(Value::text(text)),
                    DataRef::DateTime(time) if time.is_duration() => {
                        serial::duration(time.as_f64()).unwrap_or(Value::Float64(time.as_f64()))
                    }
                    DataRef::DateTime(time) => match serial::moment(time.as_f64(), is_1904) {
                        Some(moment) => moment,
                        None if time.as_f64() == FALSE_LEAP_DAY as f64 => Value::text("1900-02-29"),
                        None => Value::Float64(time.as_f64()),
                    },
                };
                if !take(cell.pos, value)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    pub fn merged(&mut self, sheet: &str) -> Result<Vec<Dimensions>> {
        guarded(|| self.0.merge_cells_by_sheet_name(sheet).map_err(broken))
    }
}

/// calamine stops reading each part before its end, where the archive's checksum would be checked.
pub(super) fn check_sums(location: &Location) -> Result<()> {
    let file = BufReader::new(location.open().map_err(unreadable)?);
    guarded(|| {
        let mut archive = zip::ZipArchive::new(file).map_err(broken)?;
        (0..archive.len()).try_for_each(|at| {
            std::io::copy(&mut archive.by_index(at).map_err(broken)?, &mut std::io::sink())
                .map(drop)
                .map_err(broken)
        })
    })
}

/// A strict workbook spells its dates out.
fn iso_moment(text: &str) -> Option<Value<'static>> {
    use crate::csv::moments::{DateOrder, Spelled, time};
    let moment = Spelled::parse(text.as_bytes()).and_then(|spelled| spelled.read(DateOrder::Ymd, 2000));
    match moment {
        Some(Value::Instant(moment)) => Some(Value::Timestamp(moment)),
        _ => moment.or_else(|| time(text.as_bytes()).map(Value::Time)),
    }
}
