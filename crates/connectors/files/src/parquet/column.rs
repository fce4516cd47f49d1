//! Decoding one column of one row group, a step at a time. Memory holds one page and one dictionary of each stored
//! column, from the first step until the last.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{ArrowError, DataType, Field, Fields};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::SchemaDescriptor;
use rowproof_arrow::{Form, Values};
use rowproof_model::{Error, Result};
use rowproof_objects::Reader;

use super::guard::broken;
use super::pages::{Chunks, Pages};
use super::schema::FileColumn;

/// How much is decoded at once: little enough to stay in a core's cache.
const STEP_ROWS: u64 = 1 << 15;
const STEP_BYTES: u64 = 1 << 20;
/// What a decoded value takes, unless its fixed length is more.
const VALUE_BYTES: u64 = 16;
/// A selection that ends its row group asks for this many more rows, so that a column which has any is noticed.
const BEYOND: usize = 1 << 20;

pub(super) struct Group<'a> {
    file: Reader,
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    pub rows: usize,
    /// The rows in a step, if all the columns are decoded side by side.
    pub step: usize,
}

impl<'a> Group<'a> {
    pub(super) fn new(file: &Reader, metadata: &'a ParquetMetaData, number: u64) -> Result<Self> {
        let group =
            metadata.row_groups().get(number as usize).ok_or_else(|| broken("a row group is absent"))?;
        let rows = usize::try_from(group.num_rows()).map_err(broken)?;
        let step = step(group.columns(), rows);
        Ok(Group { file: file.clone(), metadata, group, rows, step })
    }

    /// The rows in a step, if `column` is decoded alone. It is a multiple of `step`.
    pub(super) fn step_of(&self, column: &FileColumn) -> usize {
        step(self.group.columns().get(column.leaves.clone()).unwrap_or_default(), self.rows)
    }

    /// Those of `rows`, `step` at a time.
    pub(super) fn span(&self, rows: Range<usize>, step: usize) -> Wanted {
        let end = if rows.end == self.rows { rows.end.saturating_add(BEYOND) } else { rows.end };
        let some = || RowSelection::from_consecutive_ranges(std::iter::once(rows.start..end), end);
        Wanted { selection: (rows.len() < self.rows).then(some), rows: rows.len(), step, is_scattered: false }
    }

    /// `rows` is ascending.
    pub(super) fn scattered(&self, rows: &[usize]) -> Wanted {
        let selection = RowSelection::from_consecutive_ranges(rows.iter().map(|&at| at..at + 1), self.rows);
        Wanted { selection: Some(selection), rows: rows.len(), step: self.step, is_scattered: true }
    }

    pub(super) fn chunks(&self, column: &FileColumn) -> Result<&'a [ColumnChunkMetaData]> {
        self.group.columns().get(column.leaves.clone()).ok_or_else(|| broken("a row group lacks a column"))
    }

    pub(super) fn pages(&self, chunk: &ColumnChunkMetaData) -> Result<Pages> {
        Pages::of(&self.file, chunk, self.rows).map_err(broken)
    }

    pub(super) fn decoder(&self, column: &FileColumn, wanted: &Wanted) -> Result<Decoder> {
        // A view copies nothing, but keeps its whole page in memory.
        let bytes = if wanted.is_scattered { DataType::LargeBinary } else { DataType::BinaryView };
        let pages = self.chunks(column)?.iter().map(|chunk| self.pages(chunk)).collect::<Result<_>>()?;
        self.decoder_of(&column.schema, hint(&column.name, column.conversion.form(), &bytes), pages, wanted)
    }

    pub(super) fn decoder_of(
        &self,
        schema: &SchemaDescriptor,
        hint: Field,
        pages: Vec<Pages>,
        wanted: &Wanted,
    ) -> Result<Decoder> {
        let hint = Fields::from(vec![hint]);
        let levels =
            parquet_to_arrow_field_levels(schema, ProjectionMask::all(), Some(&hint)).map_err(broken)?;
        let pages = pages.into_iter().map(|pages| Some(pages).into()).collect();
        let chunks = Chunks { metadata: self.metadata, group: self.group, pages, rows: self.rows };
        let (step, selection) = (wanted.step.min(wanted.rows), wanted.selection.clone());
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &chunks, step, selection);
        Ok(Decoder { reader: Some(reader.map_err(broken)?), rows: wanted.rows })
    }
}

/// Which rows of a row group are decoded, and how many at a time.
pub(super) struct Wanted {
    selection: Option<RowSelection>,
    pub rows: usize,
    pub step: usize,
    is_scattered: bool,
}

impl Wanted {
    /// In one step.
    pub(super) fn all(rows: usize) -> Wanted {
        Wanted { selection: None, rows, step: rows, is_scattered: false }
    }
}

/// A power of two.
fn step(chunks: &[ColumnChunkMetaData], rows: usize) -> usize {
    let count = |number: i64| u64::try_from(number).unwrap_or(0);
    let bytes = |chunk: &ColumnChunkMetaData| {
        let each = count(chunk.column_descr().type_length().into()).max(VALUE_BYTES);
        count(chunk.num_values())
            .max(rows as u64)
            .saturating_mul(each)
            .saturating_add(count(chunk.uncompressed_size()))
    };
    let row_bytes = chunks.iter().map(bytes).fold(0, u64::saturating_add) / rows.max(1) as u64;
    1 << (STEP_BYTES / row_bytes.max(1)).clamp(1, STEP_ROWS).ilog2()
}

/// Asks for byte arrays as `bytes`. The reader ignores that for the other types.
pub(super) fn hint(name: &str, form: &Form, bytes: &DataType) -> Field {
    let kind = match form {
        Form::Plain(_) => bytes.clone(),
        Form::List(inner) | Form::Map(inner) => DataType::List(Arc::new(hint("element", inner, bytes))),
        Form::Struct(fields) | Form::Union(fields) | Form::Evolved { stored: fields, .. } => {
            DataType::Struct(fields.iter().map(|(name, form)| hint(name, form, bytes)).collect())
        }
    };
    Field::new(name, kind, true)
}

pub(super) struct Decoder {
    reader: Option<ParquetRecordBatchReader>,
    /// Those that are still to come.
    rows: usize,
}

impl Decoder {
    pub(super) fn decode(&mut self, rows: usize) -> Result<Values> {
        Values::of(&self.next_array(rows)?).ok_or_else(uneven)
    }

    /// The next step, which must have `rows` rows. After the last one it asks for more, which no column may have.
    pub(super) fn next_array(&mut self, rows: usize) -> Result<ArrayRef> {
        let batch = self.reader.as_mut().and_then(Iterator::next).transpose().map_err(undecodable)?;
        let batch = batch.filter(|batch| batch.num_rows() == rows).ok_or_else(uneven)?;
        self.rows = self.rows.checked_sub(rows).ok_or_else(uneven)?;
        if let Some(mut reader) = self.reader.take_if(|_| self.rows == 0)
            && reader.next().transpose().map_err(undecodable)?.is_some()
        {
            return Err(uneven());
        }
        batch.columns().first().cloned().ok_or_else(uneven)
    }
}

fn undecodable(error: ArrowError) -> Error {
    match error {
        ArrowError::ParquetError(cause) => broken(cause),
        other => broken(other),
    }
}

fn uneven() -> Error {
    broken("a column has more or fewer values than its row group has rows")
}
