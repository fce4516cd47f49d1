//! JSON Lines, and JSON arrays of objects. An object is a row, and each key that any object has is a column.

mod keys;
mod objects;
mod records;
mod survey;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use rowproof_model::{Advice, Error, Result, Scan};
use rowproof_objects::Location;
use serde_json::value::RawValue;

use crate::csv::pieces::PIECE_BYTES;
use crate::csv::settings::Settings;
use crate::file::{Extent, Shape, TableFile};
use crate::mixed::{Family, Found, Seen, Typed};
use records::JsonRecords;
pub(crate) use survey::Survey;

const MOST_NAMED: usize = 5;

struct JsonFile {
    survey: Arc<Survey>,
    /// Its place among the survey's files.
    at: usize,
    typed: Arc<Typed>,
    shape: Shape,
}

/// Whether text with this `start` holds objects. A CSV file may have one in its first field.
pub(crate) fn starts_with_object(start: &[u8]) -> bool {
    let mut tokens = start.iter().filter(|byte| !byte.is_ascii_whitespace());
    let opens = matches!(
        (tokens.next(), tokens.next()),
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']'))
    );
    let mut values = serde_json::Deserializer::from_slice(start).into_iter::<&RawValue>();
    let is_field = matches!(values.next(), Some(Ok(_)))
        && matches!(start.get(values.byte_offset()), Some(b',' | b'\t' | b';' | b'|'));
    opens && !is_field
}

/// Reads all the files of one table.
pub(crate) fn survey(locations: &[Location]) -> Result<Survey> {
    Survey::of(locations, PIECE_BYTES)
}

/// One for each of the survey's files. They all have the same columns, although a writer may leave out NULLs.
pub(crate) fn open(survey: &Arc<Survey>, advice: &Advice) -> Result<Vec<Box<dyn TableFile>>> {
    let everything = survey.files.iter().map(|file| file.objects(0..u64::MAX));
    let records = &mut JsonRecords::new(&survey.keys, everything);
    let typed = Arc::new(Typed::settle(Family::Json, &columns(survey, advice)?, advice, records)?);
    let notes = vec![describe(survey, &typed)];
    let file = |(at, text): (usize, &survey::Text)| -> Box<dyn TableFile> {
        let (columns, pieces) = (typed.columns.clone(), text.starts.len() as u64);
        let shape = Shape {
            columns,
            notes: notes.clone(),
            rows: text.rows,
            pieces,
            stored_pieces: 1,
            is_by_column: false,
        };
        Box::new(JsonFile { survey: Arc::clone(survey), at, typed: Arc::clone(&typed), shape })
    };
    Ok(survey.files.iter().enumerate().map(file).collect())
}

fn columns(Survey { keys, files }: &Survey, advice: &Advice) -> Result<Vec<Found>> {
    let found = |name: &String, seen| Found { name: name.clone(), heading: None, seen };
    let has_array = files.iter().any(|file| file.has_array);
    if keys.rows == 0 {
        if !has_array && Settings::parse(&advice.settings)?.header != Some(None) {
            return Err(Error::new("the file is empty, as a failed export would leave it")
                .with_help("export it again, or give --csv header=none if the table has no rows"));
        }
        if advice.partners.is_empty() {
            return Err(Error::new("it has no rows, and so no columns")
                .with_help("compare it with a table that has columns"));
        }
        return Ok(advice.partners.iter().map(|partner| found(&partner.name, Seen::default())).collect());
    }
    if keys.all.is_empty() {
        return Err(
            Error::new("its objects have no keys, and so it has no columns").with_help("export it again")
        );
    }
    let is_paired =
        |name: &str| advice.partners.iter().any(|partner| partner.name.eq_ignore_ascii_case(name));
    let is_foreign = !advice.partners.is_empty() && !keys.all.iter().any(|key| is_paired(&key.name));
    if let Some(key) = keys.all.iter().find(|key| key.seen.has_nested())
        && (keys.rows == 1 && !has_array && is_foreign)
    {
        return Err(Error::new(format!("it is one object, which may hold the rows under `{}`", key.name))
            .with_help("take them out of it, as `jq -c '.KEY[]'` does"));
    }
    Ok(keys.all.iter().map(|key| found(&key.name, key.seen)).collect())
}

fn describe(Survey { keys, .. }: &Survey, typed: &Typed) -> String {
    let mut notes = vec!["each object is a row".to_owned()];
    let sparse = Vec::from_iter(
        keys.all.iter().filter(|key| key.rows < keys.rows).map(|key| format!("`{}`", key.name)),
    );
    if !sparse.is_empty() {
        let more = if sparse.len() > MOST_NAMED { ", …" } else { "" };
        let names = sparse[..sparse.len().min(MOST_NAMED)].join(", ");
        notes.push(format!("a key that an object lacks is NULL ({names}{more})"));
    }
    format!("read as JSON: {}", [notes, typed.notes.clone()].concat().join("; "))
}

impl TableFile for JsonFile {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn scan(&self, columns: &[usize], pieces: Range<u64>) -> Result<Box<dyn Scan + '_>> {
        let objects = self.survey.files.get(self.at).map(|file| file.objects(pieces));
        self.typed.scan(columns, JsonRecords::new(&self.survey.keys, objects.into_iter()))
    }

    fn extent(&self, _piece: u64, _column: usize) -> Option<Extent> {
        None
    }
}
