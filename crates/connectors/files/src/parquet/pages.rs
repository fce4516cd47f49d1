//! The pages of one column in one row group, as the Arrow reader asks for them.

use std::cell::RefCell;
use std::sync::Arc;

use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use rowproof_objects::Reader;

use super::source::Source;

pub(super) struct Chunks<'a> {
    pub metadata: &'a ParquetMetaData,
    pub group: &'a RowGroupMetaData,
    /// For each of the column's stored columns, until the reader takes them.
    pub pages: Vec<RefCell<Option<Pages>>>,
    pub rows: usize,
}

impl RowGroups for Chunks<'_> {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, at: usize) -> Result<Box<dyn PageIterator>> {
        let pages = self.pages.get(at).and_then(RefCell::take);
        Ok(Box::new(OneChunk(Some(Box::new(pages.ok_or_else(|| damaged("a row group lacks a column"))?)))))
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

pub(super) struct Pages {
    /// One that comes before those in the file.
    first: Option<Page>,
    stored: Option<SerializedPageReader<Source>>,
    /// Whether a page of anything but indexes into a dictionary is an error.
    only_indexes: bool,
}

impl Pages {
    pub(super) fn of(file: &Reader, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Pages> {
        let (start, size) = chunk.byte_range();
        if chunk.file_path().is_some() || start.saturating_add(size) > file.size() {
            return Err(damaged(&format!("the values of {} lie outside the file", chunk.column_path())));
        }
        let source = Arc::new(Source::new(file.within(start..start + size)));
        let stored = SerializedPageReader::new(source, chunk, rows, None)?;
        Ok(Pages { first: None, stored: Some(stored), only_indexes: false })
    }

    pub(super) fn only(page: Page) -> Pages {
        Pages { first: Some(page), stored: None, only_indexes: false }
    }

    /// For pages whose own dictionary has been read.
    pub(super) fn indexes_into(self, dictionary: Page) -> Pages {
        Pages { first: Some(dictionary), only_indexes: true, ..self }
    }
}

pub(super) fn is_indexed(encoding: Encoding) -> bool {
    matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY)
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let (None, Some(stored)) = (&self.first, &mut self.stored) else { return Ok(self.first.take()) };
        let Some(page) = stored.get_next_page()? else { return Ok(None) };
        if self.only_indexes && !(page.is_data_page() && is_indexed(page.encoding())) {
            return Err(damaged("a page does not use its dictionary"));
        }
        match page {
            // The crate would take memory for as many entries as the dictionary claims.
            Page::DictionaryPage { buf, num_values, .. } if num_values as usize / 8 > buf.len() => {
                Err(damaged("a dictionary is damaged"))
            }
            page => Ok(Some(page)),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        match (&self.first, &mut self.stored) {
            (Some(page), _) => Ok(Some(PageMetadata {
                num_rows: None,
                num_levels: page.is_data_page().then(|| page.num_values() as usize),
                is_dict: page.is_dictionary_page(),
            })),
            (None, stored) => stored.as_mut().map_or(Ok(None), PageReader::peek_next_page),
        }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        match (self.first.take(), &mut self.stored) {
            (None, Some(stored)) => stored.skip_next_page(),
            _ => Ok(()),
        }
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.stored.as_mut().map_or(Ok(true), PageReader::at_record_boundary)
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
