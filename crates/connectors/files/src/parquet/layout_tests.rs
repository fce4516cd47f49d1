//! However a writer lays out its pages, the rows, their hashes and what a filter selects are the same.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray, UInt32Array};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use rowproof_model::{
    Connection, Date, Keying, Only, Output, Range, Read, Row, RowBuf, Table, Value, read_all,
};

use crate::test_scans;

const ROWS: usize = 4500;

type Cells = (i64, Option<String>, Option<i32>, u32, f64);
type Passes = fn(&Cells) -> bool;

/// The text has few values at first, and then too many for a small dictionary.
fn cells(at: usize) -> Cells {
    let text = (at % 7 != 3)
        .then(|| format!("{}é{}", "x".repeat(at / 1500 * 40), if at < 2500 { at % 3 } else { at }));
    let day = (at >= 1500).then_some(at as i32 % 40);
    (at as i64, text, day, (at as u32).wrapping_mul(1 << 20), if at == 7 { f64::NAN } else { at as f64 })
}

fn row((id, text, day, unsigned, float): &Cells) -> RowBuf {
    RowBuf::from_iter([
        Value::integer(*id),
        text.as_deref().map_or(Value::Null, Value::text),
        day.map_or(Value::Null, |day| Value::Date(Date::from_days(day.into()))),
        Value::integer((*unsigned).into()),
        Value::Float64(*float),
    ])
}

fn write(path: &Path, properties: WriterPropertiesBuilder) -> (Box<dyn Connection>, Table) {
    let all = || (0..ROWS).map(cells);
    let columns: [(&str, ArrayRef); 5] = [
        ("id", Arc::new(Int64Array::from_iter_values(all().map(|it| it.0)))),
        ("text", Arc::new(StringArray::from_iter(all().map(|it| it.1)))),
        ("day", Arc::new(Date32Array::from_iter(all().map(|it| it.2)))),
        ("unsigned", Arc::new(UInt32Array::from_iter_values(all().map(|it| it.3)))),
        ("float", Arc::new(Float64Array::from_iter_values(all().map(|it| it.4)))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = properties.set_write_batch_size(100).set_data_page_row_count_limit(300).build();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut writer =
        ArrowWriter::try_new(File::create(path).unwrap(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    open(path)
}

fn open(path: &Path) -> (Box<dyn Connection>, Table) {
    let mut connection = crate::open(path.to_str().unwrap()).connect().unwrap();
    let name = connection.tables("files").unwrap().remove(0).name;
    let table = connection.describe(&[name]).unwrap().remove(0).unwrap();
    (connection, table)
}

/// Each scan needs a connection to itself.
fn agreed(path: &Path, read: &Read<'_>, columns: usize) -> Vec<RowBuf> {
    test_scans::agreed(columns, || Box::leak(open(path).0).scan(read)).unwrap()
}

#[test]
fn one_large_row_group_is_read_in_pieces() {
    let (folder, expected) =
        (tempfile::tempdir().unwrap(), Vec::from_iter((0..ROWS).map(|at| row(&cells(at)))));
    let path = folder.path().join("t.parquet");
    let snappy = || WriterProperties::builder().set_compression(Compression::SNAPPY);
    let layouts = [
        snappy(),
        snappy().set_dictionary_page_size_limit(2000),
        snappy().set_writer_version(WriterVersion::PARQUET_2_0).set_dictionary_page_size_limit(2000),
        WriterProperties::builder().set_dictionary_enabled(false),
    ];
    for properties in layouts {
        let table = write(&path, properties).1;
        assert_eq!(table.storage.as_ref().unwrap().pages, 4);
        let piece = |(from, to)| {
            let range = &Range::Storage { from: Some(from), to: Some(to) };
            agreed(&path, &Read { range, ..Read::new(&table, Output::unordered(&[0, 1, 2, 3, 4])) }, 5)
        };
        assert!([(0, 1), (1, 3), (3, 4)].into_iter().flat_map(piece).eq(expected.iter().cloned()));
    }
}

/// Many writers do not say in the footer that they gave up a dictionary.
#[test]
fn a_dictionary_that_is_given_up_unannounced_is_noticed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path(), WriterProperties::builder().set_dictionary_page_size_limit(2000));
    let mut parquet = super::ParquetFile::open(&file.path().into(), None).unwrap();
    let mut groups = parquet.metadata.row_groups().to_vec();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        *chunk = chunk.clone().into_builder().clear_page_encoding_stats().build().unwrap();
    }
    parquet.metadata = parquet.metadata.into_builder().set_row_groups(groups).build();
    let rows = test_scans::agreed(5, || crate::file::TableFile::scan(&parquet, &[0, 1, 2, 3, 4], 0..4));
    assert!(rows.unwrap().into_iter().eq((0..ROWS).map(|at| row(&cells(at)))));
}

#[test]
fn deleted_rows_are_counted_from_the_start_of_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path(), WriterProperties::builder().set_max_row_group_row_count(Some(2200)));
    let parquet = super::ParquetFile::open(&file.path().into(), None).unwrap();
    let is_deleted = |at: usize| at.is_multiple_of(5) || (2150..3300).contains(&at);
    let deleted = Arc::new((0..ROWS + 9).filter(|&at| is_deleted(at)).map(|at| at as u64).collect());
    let rows =
        test_scans::agreed(5, || parquet.scan_without(&[0, 1, 2, 3, 4], 1..5, Some(Arc::clone(&deleted))));
    assert!(
        rows.unwrap().into_iter().eq((1000..ROWS).filter(|&at| !is_deleted(at)).map(|at| row(&cells(at))))
    );
}

#[test]
fn a_filter_selects_the_same_rows_for_every_kind_of_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(500))
        .set_statistics_truncate_length(Some(41));
    let (mut connection, table) = write(file.path(), properties);
    let long = format!("text = '{}é4499'", "x".repeat(80));
    let cases: [(&str, Passes); 7] = [
        ("id BETWEEN 499 AND 1000 OR id IN (4000, -1)", |it| (499..=1000).contains(&it.0) || it.0 == 4000),
        ("day IS NULL AND NOT text = 'é1'", |it| {
            it.2.is_none() && it.1.as_ref().is_some_and(|text| text != "é1")
        }),
        ("day >= '1970-02-09'", |it| it.2 == Some(39)),
        ("unsigned > 2147483648", |it| it.3 > 1 << 31),
        ("float > 4498", |it| it.0 == 7 || it.0 == 4499),
        (&long, |it| it.0 == 4499),
        ("id < 0", |_| false),
    ];
    for (sql, passes) in cases {
        let ids = (0..ROWS).map(cells).filter(passes).map(|it| RowBuf::from_iter([Value::integer(it.0)]));
        let (ids, read) =
            (Vec::from_iter(ids), Read { filter: Some(sql), ..Read::new(&table, Output::unordered(&[0])) });
        assert!(agreed(file.path(), &read, 1) == ids, "{sql}");
        let count = read_all(&mut *connection, &Read { output: Output::Count, ..read.clone() }).unwrap();
        assert_eq!(count, [RowBuf::from_iter([Value::integer(ids.len() as i64)])], "{sql}");
        let write = |row: Row<'_>, key: &mut Vec<u8>| key.extend(row.split_at(1).0.as_bytes());
        let sought = [7, 4499].map(|id| RowBuf::from_iter([Value::integer(id)]));
        let keys = sought.each_ref().map(|key| key.as_row().as_bytes());
        let only =
            Some(Only::Keyed { keying: Keying { name: "id", leading: 1, write: &write }, keys: &keys });
        let found = read_all(&mut *connection, &Read { only, ..read }).unwrap();
        assert!(sought.iter().all(|key| found.contains(key) == ids.contains(key)), "{sql}");
    }
}

/// The damage shows which rows are read.
#[test]
fn a_filter_skips_the_folders_and_row_groups_that_it_rules_out() {
    let folder = tempfile::tempdir().unwrap();
    for (name, is_damaged) in [("month=01", false), ("month=02", true)] {
        let path = folder.path().join(name).join("0.parquet");
        write(&path, WriterProperties::builder().set_max_row_group_row_count(Some(500)));
        let mut bytes = fs::read(&path).unwrap();
        bytes[4..if is_damaged { 40 } else { 4 }].fill(0xff);
        fs::write(&path, bytes).unwrap();
    }
    let (mut connection, table) = open(folder.path());
    let mut count = |sql| {
        let read = Read { filter: Some(sql), ..Read::new(&table, Output::unordered(&[0])) };
        read_all(&mut *connection, &read).ok().map(|rows| rows.len())
    };
    assert_eq!(count("month = 1"), Some(ROWS));
    assert_eq!(count("id >= 500"), Some(2 * ROWS - 1000));
    assert_eq!(count("day IS NOT NULL"), Some(2 * ROWS - 3000));
    assert_eq!(count("text < 'y' AND text IS NOT NULL AND month > 1 AND id > 4498"), Some(1));
    assert_eq!(count("NOT (month = 2 AND id < 500)"), Some(2 * ROWS - 500));
    assert_eq!(count("id >= 499"), None);
}
