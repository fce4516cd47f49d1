//! Decoding one column of one row group, a step at a time. Memory holds one page and one dictionary of each stored
//! column, from the first step until the last.

use std::sync::Arc;

use arrow_schema::{ArrowError, DataType, Field, Fields};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use rowproof_arrow::{Form, Values};
use rowproof_model::{Error, Result};
use rowproof_objects::Reader;

use super::guard::broken;
use super::pages::Chunks;
use super::schema::FileColumn;

/// How much is decoded at once: little enough to stay in a core's cache.
const STEP_ROWS: u64 = 1 << 15;
const STEP_BYTES: u64 = 1 << 20;
/// What a decoded value takes, unless its fixed length is more.
const VALUE_BYTES: u64 = 16;
/// Writers give up a dictionary that has grown far larger than this. The reader would then build one for each step.
const SMALL_DICTIONARY_BYTES: i64 = 16 << 10;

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

    /// For all the rows, or those that are `picked`.
    pub(super) fn decoder(
        &self,
        column: &FileColumn,
        step: usize,
        picked: Option<&RowSelection>,
    ) -> Result<Decoder> {
        let Group { ref file, metadata, group, rows, .. } = *self;
        let chunks =
            group.columns().get(column.leaves.clone()).ok_or_else(|| broken("a row group lacks a column"))?;
        let bytes = match column.conversion.form() {
            Form::Plain(_) if chunks.iter().all(has_small_dictionary) => {
                DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Binary))
            }
            _ => DataType::BinaryView,
        };
        let hint = Fields::from(vec![hint(&column.name, column.conversion.form(), &bytes)]);
        let levels = parquet_to_arrow_field_levels(&column.schema, ProjectionMask::all(), Some(&hint))
            .map_err(broken)?;
        let chunks = Chunks { file, metadata, group, chunks, rows };
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(
            &levels,
            &chunks,
            step.min(rows),
            picked.cloned(),
        );
        Ok(Decoder {
            reader: Some(reader.map_err(broken)?),
            rows: picked.map_or(rows, RowSelection::row_count),
        })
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

fn has_small_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    let bytes = chunk.dictionary_page_offset().and_then(|start| chunk.data_page_offset().checked_sub(start));
    bytes.is_some_and(|bytes| (1..=SMALL_DICTIONARY_BYTES).contains(&bytes))
}

/// Asks for byte arrays as `bytes`, which does not copy each value. The reader ignores that for the other types.
fn hint(name: &str, form: &Form, bytes: &DataType) -> Field {
    let kind = match form {
        Form::Plain(_) => bytes.clone(),
        Form::List(inner) | Form::Map(inner) => DataType::List(Arc::new(hint("element", inner, bytes))),
        Form::Struct(fields) | Form::Union(fields) => {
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
    /// The next step, which must have `rows` rows. After the last one it asks for more, which no column may have.
    pub(super) fn decode(&mut self, rows: usize) -> Result<Values> {
        let batch = self.reader.as_mut().and_then(Iterator::next).transpose().map_err(undecodable)?;
        let batch = batch.filter(|batch| batch.num_rows() == rows).ok_or_else(uneven)?;
        self.rows = self.rows.checked_sub(rows).ok_or_else(uneven)?;
        if let Some(mut reader) = self.reader.take_if(|_| self.rows == 0)
            && reader.next().transpose().map_err(undecodable)?.is_some()
        {
            return Err(uneven());
        }
        batch.columns().first().and_then(|array| Values::of(array)).ok_or_else(uneven)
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
