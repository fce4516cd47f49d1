//! Opening a table's files, each in its format.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use rowproof_model::{Advice, Error, Result};
use rowproof_objects::{Location, in_parallel};

use super::file::TableFile;
use super::format::Format;
use super::ipc::IpcFile;
use super::parquet::ParquetFile;
use super::{csv, json, xlsx};

/// What takes a reading of all of a table to learn. It is kept for when the table is opened under other advice.
#[derive(Default)]
pub(super) struct Contents {
    /// Which of a workbook's sheets the table is, if there are several.
    pub sheet: Option<String>,
    sheets: Mutex<HashMap<Location, Arc<xlsx::Sheet>>>,
    survey: Mutex<Option<Arc<json::Survey>>>,
}

impl Contents {
    pub fn of_sheet(sheet: Option<String>) -> Contents {
        Contents { sheet, ..Contents::default() }
    }

    /// One for each of `paths`, which are the parts of `table`.
    pub fn open(
        &self,
        table: &Location,
        paths: &[&Location],
        advice: Option<&Advice>,
    ) -> Result<Vec<Box<dyn TableFile>>> {
        let open = |&path: &&Location| self.open_alone(path, advice).map_err(|error| error.context(path));
        let files = in_parallel(paths, table.is_remote(), open)?;
        let of_json = paths.iter().zip(&files).filter(|(_, file)| file.is_none());
        let of_json = Vec::from_iter(of_json.map(|(&path, _)| path.clone()));
        let together = advice
            .filter(|_| !of_json.is_empty())
            .map(|advice| json::open(&self.survey(&of_json)?, advice).map_err(|error| error.context(table)));
        let mut together = together.transpose()?.into_iter().flatten();
        let files: Option<_> = files.into_iter().map(|file| file.or_else(|| together.next())).collect();
        files.ok_or_else(|| rowproof_objects::changed(table))
    }

    /// `None` for a file of JSON, whose columns depend on the table's other parts.
    fn open_alone(&self, path: &Location, advice: Option<&Advice>) -> Result<Option<Box<dyn TableFile>>> {
        Ok(Some(match (Format::of_table(path), advice) {
            (Format::Parquet, _) => Box::new(ParquetFile::open(path, advice)?),
            (Format::Arrow, _) => Box::new(IpcFile::open(path, advice)?),
            // Without advice, none of these has columns yet.
            (Format::Csv, _) | (Format::Json | Format::Workbook, None) => csv::open(path, advice)?,
            (Format::Json, Some(_)) => return Ok(None),
            (Format::Workbook, Some(advice)) => xlsx::open(self.sheet_of(path)?, advice)?,
            (Format::Sqlite, _) if path.as_local().is_none() => {
                return Err(Error::new("it is a SQLite database, which can only be read from a disk")
                    .with_help("save it as a file, and give its path"));
            }
            (Format::Sqlite, _) => {
                return Err(Error::new("it is a SQLite database, among the parts of a table")
                    .with_help("move it out of the folder, or give its own path"));
            }
        }))
    }

    fn sheet_of(&self, path: &Location) -> Result<Arc<xlsx::Sheet>> {
        let mut sheets = self.sheets.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(sheet) = sheets.get(path) {
            return Ok(Arc::clone(sheet));
        }
        let sheet = Arc::new(xlsx::Sheet::read(path, self.sheet.as_deref())?);
        sheets.insert(path.clone(), Arc::clone(&sheet));
        Ok(sheet)
    }

    fn survey(&self, paths: &[Location]) -> Result<Arc<json::Survey>> {
        let mut known = self.survey.lock().unwrap_or_else(PoisonError::into_inner);
        let survey = known.clone().map_or_else(|| json::survey(paths).map(Arc::new), Ok)?;
        Ok(Arc::clone(known.insert(survey)))
    }
}
