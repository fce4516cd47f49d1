//! A column as the entries of its dictionary, and each row's index into them.
//!
//! The Arrow reader gives indexes only for byte arrays. But pages of indexes are alike for every type, so it is told
//! that the column is of byte arrays, and given a dictionary of empty ones. The true entries are decoded apart.

use std::sync::Arc;

use arrow_array::Int32Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_schema::DataType;
use parquet::basic::{Encoding, Repetition, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::schema::types::{SchemaDescriptor, Type as Field};
use rowproof_arrow::{Form, Values};

use super::column::{Decoder, Group, Wanted, hint};
use super::pages::{Pages, is_indexed};
use super::schema::FileColumn;

pub(super) struct Indexes {
    decoder: Decoder,
    /// Of the dictionary.
    pub entries: usize,
}

impl Indexes {
    /// With the entries. `None` if the column has to be decoded in the usual way, which also reports any damage.
    pub(super) fn open(group: &Group<'_>, column: &FileColumn, wanted: &Wanted) -> Option<(Indexes, Values)> {
        let (form @ Form::Plain(_), [chunk]) = (column.conversion.form(), group.chunks(column).ok()?) else {
            return None;
        };
        // Writers give up a dictionary that grows too large, and some say so here.
        let is_whole = chunk.page_encoding_stats_mask().is_none_or(|used| used.encodings().all(is_indexed));
        if !is_whole || !chunk.encodings().any(is_indexed) {
            return None;
        }
        let mut pages = group.pages(chunk).ok()?;
        let Page::DictionaryPage {
            buf,
            num_values,
            encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY,
            ..
        } = pages.get_next_page().ok()??
        else {
            return None;
        };
        let (entries, stored) = (num_values as usize, column.schema.columns().first()?);
        let schema = |repetition, physical, length| {
            let leaf = Field::primitive_type_builder(&column.name, physical).with_repetition(repetition);
            let fields = vec![Arc::new(leaf.with_length(length).build().ok()?)];
            Some(SchemaDescriptor::new(Arc::new(
                Field::group_type_builder("row").with_fields(fields).build().ok()?,
            )))
        };
        let as_data = Page::DataPage {
            buf,
            num_values,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let mut of_entries = group.decoder_of(
            &schema(Repetition::REQUIRED, stored.physical_type(), stored.type_length())?,
            hint(&column.name, form, &DataType::BinaryView),
            vec![Pages::only(as_data)],
            &Wanted::all(entries),
        );
        let values = of_entries.as_mut().ok()?.decode(entries).ok()?;
        // Each is a length of zero, in four bytes.
        let buf = vec![0; 4 * entries].into();
        let empty = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        let decoder = group.decoder_of(
            &schema(stored.self_type().get_basic_info().repetition(), Physical::BYTE_ARRAY, -1)?,
            hint(
                &column.name,
                form,
                &DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Binary)),
            ),
            vec![pages.indexes_into(empty)],
            wanted,
        );
        Some((Indexes { decoder: decoder.ok()?, entries }, values))
    }

    /// The next step. `None` if the rest has to be decoded in the usual way.
    pub(super) fn decode(&mut self, rows: usize) -> Option<Int32Array> {
        let array = self.decoder.next_array(rows).ok()?;
        let array = array.as_dictionary_opt::<Int32Type>()?;
        // If the reader had built a dictionary of its own, that would have one entry at most.
        (array.values().len() == self.entries).then(|| array.keys().clone())
    }
}
