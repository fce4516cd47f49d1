//! Excel's workbooks. A sheet is a table, whose header is found as a CSV file's is.

mod records;
mod serial;
mod sheet;
#[cfg(test)]
mod tests;
mod workbook;

use std::ops::Range;
use std::sync::Arc;

use rowproof_model::{Advice, Error, Result, Scan, Value};
use rowproof_objects::Location;

use crate::csv::dialect::{SAMPLED_RECORDS, Sniffed};
use crate::csv::header::{self, Heading, numbered};
use crate::csv::reading::has_sure_names;
use crate::csv::settings::Settings;
use crate::file::{Extent, Shape, TableFile};
use crate::mixed::{Family, Found, Records, Seen, Typed};
use records::{Grid, SheetRecords, reference};
pub(crate) use sheet::Sheet;
use workbook::Workbook;
pub(crate) use workbook::is_workbook;

struct SheetFile {
    sheet: Arc<Sheet>,
    grid: Grid,
    typed: Typed,
    shape: Shape,
}

/// The names of those that hold anything.
pub(crate) fn sheets(location: &Location) -> Result<Vec<String>> {
    Ok(Workbook::open(location)?.sheets())
}

pub(crate) fn open(sheet: Arc<Sheet>, advice: &Advice) -> Result<Box<dyn TableFile>> {
    let settings = Settings::parse(&advice.settings)?;
    let heading = heading(&sheet, &settings, advice)?;
    let nulls = settings.nulls.clone().unwrap_or_default();
    let mut grid =
        Grid { above: heading.last_line, columns: sheet.columns.clone(), dated: Vec::new(), nulls };
    let (found, rows) = find_columns(&sheet, &mut grid, &heading, &settings)?;
    refuse_merged(&sheet, &grid, &found, advice)?;
    let records = &mut SheetRecords { rows: sheet.rows(0..sheet.blocks()), grid: &grid };
    let typed = Typed::settle(Family::Sheet, &found, advice, records)?;
    let blanks = vec!["blank rows are skipped, and hidden ones are read".to_owned()];
    let notes = [heading.notes, blanks, typed.notes.clone()].concat().join("; ");
    let notes = vec![format!("read from the sheet `{}`: {notes}", sheet.name)];
    let shape = Shape {
        columns: typed.columns.clone(),
        notes,
        rows,
        pieces: sheet.blocks().max(1),
        stored_pieces: 1,
        is_by_column: false,
    };
    Ok(Box::new(SheetFile { sheet, grid, typed, shape }))
}

fn heading(sheet: &Sheet, settings: &Settings, advice: &Advice) -> Result<Heading> {
    let (mut rows, mut lines) = (sheet.rows(0..sheet.blocks()), Vec::new());
    while lines.len() < SAMPLED_RECORDS && rows.advance()? {
        let shown = |&column: &u32| match rows.value(column) {
            Value::Null | Value::Bytes(_) => String::new(),
            // A boolean is a value, although its word may be a name.
            Value::Bool(bit) => u8::from(bit).to_string(),
            value => value.to_string(),
        };
        lines.push((rows.line, sheet.columns.iter().map(shown).collect()));
    }
    header::find(&Sniffed::of_cells(lines, sheet.columns.len()), settings, advice, has_sure_names(advice))
}

/// Also counts the rows. Only a column with neither a name nor a value is left out of `grid`.
fn find_columns(
    sheet: &Sheet,
    grid: &mut Grid,
    heading: &Heading,
    settings: &Settings,
) -> Result<(Vec<Found>, u64)> {
    let mut records = SheetRecords { rows: sheet.rows(0..sheet.blocks()), grid };
    let (mut seen, mut is_filled) =
        (vec![Seen::default(); sheet.columns.len()], vec![false; sheet.columns.len()]);
    let (mut rows, mut spare) = (0, Vec::new());
    while records.advance()? {
        rows += 1;
        for (at, &column) in sheet.columns.iter().enumerate() {
            is_filled[at] |= !records.rows.value(column).is_null();
            records.cell(at, &mut spare).into_iter().for_each(|cell| seen[at].see(cell));
        }
    }
    let written = |at: usize| heading.written.get(at).filter(|name| !name.trim().is_empty());
    let kept = Vec::from_iter((0..seen.len()).filter(|&at| is_filled[at] || written(at).is_some()));
    let names = match &settings.columns {
        Some(names) => names.clone(),
        None if heading.written.is_empty() => heading.names.clone(),
        None => {
            kept.iter().map(|&at| heading.names.get(at).cloned().unwrap_or_else(|| numbered(at))).collect()
        }
    };
    if names.len() != kept.len() {
        return Err(Error::new(format!(
            "it has {} columns that are not blank, for {} names",
            kept.len(),
            names.len()
        ))
        .with_help("give it a header, or name just those columns with --csv columns=NAME,NAME"));
    }
    grid.columns = kept.iter().map(|&at| sheet.columns[at]).collect();
    grid.dated = kept
        .iter()
        .filter(|&&at| sheet.is_1904 && seen[at].has_dates())
        .map(|&at| sheet.columns[at])
        .collect();
    let found = |(name, &at): (String, &usize)| Found {
        name,
        heading: heading.written.get(at).cloned(),
        seen: seen[at],
    };
    Ok((names.into_iter().zip(&kept).map(found).collect(), rows))
}

/// Only the first of some merged cells holds the value that a reader sees in all of them.
fn refuse_merged(sheet: &Sheet, grid: &Grid, found: &[Found], advice: &Advice) -> Result<()> {
    let is_compared =
        |found: &Found| !advice.ignored.iter().any(|name| name.to_lowercase() == found.name.to_lowercase());
    let compared = Vec::from_iter(grid.columns.iter().zip(found).filter(|(_, found)| is_compared(found)));
    for range in sheet.merged.iter().filter(|range| range.start != range.end) {
        let [first, last] = [range.start, range.end].map(|(row, column)| (column, u64::from(row) + 1));
        if last.1 > grid.above && compared.iter().any(|(column, _)| (first.0..=last.0).contains(column)) {
            let cells = format!("{}:{}", reference(first.0, first.1), reference(last.0, last.1));
            return Err(Error::new(format!(
                "the cells {cells} are merged, so their value may be one cell's or each one's"
            ))
            .with_help("unmerge them, or leave their columns out with --exclude"));
        }
    }
    Ok(())
}

impl TableFile for SheetFile {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn scan(&self, columns: &[usize], pieces: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        self.typed.scan(columns, SheetRecords { rows: self.sheet.rows(pieces), grid: &self.grid })
    }

    fn extent(&self, _piece: u64, _column: usize) -> Option<Extent> {
        None
    }
}
