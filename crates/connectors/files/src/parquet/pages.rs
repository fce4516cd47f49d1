//! The pages of one column in one row group, as the Arrow reader asks for them.

use std::sync::Arc;

use parquet::arrow::arrow_reader::RowGroups;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use rowproof_objects::Reader;

use super::source::Source;

/// One for each of the column's stored columns.
pub(super) struct Chunks<'a> {
    pub file: &'a Reader,
    pub metadata: &'a ParquetMetaData,
    pub group: &'a RowGroupMetaData,
    pub chunks: &'a [ColumnChunkMetaData],
    pub rows: usize,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, at: usize) -> Result<Box<dyn PageIterator>> {
        let chunk = self.chunks.get(at).ok_or_else(|| damaged("a row group lacks a column"))?;
        let (start, size) = chunk.byte_range();
        if chunk.file_path().is_some() || start.saturating_add(size) > self.file.size() {
            return Err(damaged(&format!("the values of {} lie outside the file", chunk.column_path())));
        }
        let source = Arc::new(Source::new(self.file.within(start..start + size)));
        let pages = SerializedPageReader::new(source, chunk, self.rows, None)?;
        Ok(Box::new(OneChunk(Some(Box::new(Pages(pages))))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

fn damaged(how: &str) -> ParquetError {
    ParquetError::General(how.to_owned())
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl PageIterator for OneChunk {}

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

struct Pages(SerializedPageReader<Source>);

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.0.get_next_page()? {
            // The crate would take memory for as many entries as the dictionary claims.
            Some(Page::DictionaryPage { buf, num_values, .. }) if num_values as usize / 8 > buf.len() => {
                Err(damaged("a dictionary is damaged"))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.0.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
