//! Files that the tests write themselves, read through the connection.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rowproof_model::{Connection, Keying, Only, Output, Read, Result, Row, RowBuf, Table, read_all};

use crate::scan::TableScan;
use crate::table::FileTable;
use crate::test_scans;

const DAY: i64 = 86_400_000_000;

/// One stored column: its values, definition levels and repetition levels.
type Stored<'a> = (&'a [i64], &'a [i16], &'a [i16]);

/// Writes the same row group twice. Bytes are the number in big-endian two's complement: two, unless their
/// length is fixed.
fn write(path: &Path, fields: &str, columns: &[Stored<'_>]) {
    write_by_spark(path, fields, columns, &[]);
}

/// An INT96 is the number as Spark's microseconds. `marks` are Spark's keys in the footer, and their values.
fn write_by_spark(path: &Path, fields: &str, columns: &[Stored<'_>], marks: &[(&str, &str)]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let schema = Arc::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap());
    let mut file = SerializedFileWriter::new(File::create(path).unwrap(), schema, Arc::default()).unwrap();
    for &(key, value) in marks {
        file.append_key_value_metadata(KeyValue::new(format!("org.apache.spark.{key}"), value.to_owned()));
    }
    for _ in 0..2 {
        let mut group = file.next_row_group().unwrap();
        for &(values, definitions, repetitions) in columns {
            let mut column = group.next_column().unwrap().unwrap();
            let [defined, repeated] =
                [definitions, repetitions].map(|levels| (!levels.is_empty()).then_some(levels));
            match column.untyped() {
                ColumnWriter::Int64ColumnWriter(to) => to.write_batch(values, defined, repeated),
                ColumnWriter::Int32ColumnWriter(to) => to.write_batch(
                    &Vec::from_iter(values.iter().map(|&value| value as i32)),
                    defined,
                    repeated,
                ),
                ColumnWriter::FixedLenByteArrayColumnWriter(to) => {
                    let size = to.get_descriptor().type_length() as usize;
                    let fixed = |value: &i64| {
                        let wide = [[(value >> 63) as u8; 32].as_slice(), &value.to_be_bytes()].concat();
                        FixedLenByteArray::from(ByteArray::from(&wide[40 - size..]))
                    };
                    to.write_batch(&Vec::from_iter(values.iter().map(fixed)), defined, repeated)
                }
                ColumnWriter::ByteArrayColumnWriter(to) => {
                    let bytes = |value: &i64| ByteArray::from(&value.to_be_bytes()[6..]);
                    to.write_batch(&Vec::from_iter(values.iter().map(bytes)), defined, repeated)
                }
                ColumnWriter::Int96ColumnWriter(to) => {
                    let int96 = |micros: &i64| {
                        let julian = micros.wrapping_add(2_440_588 * DAY);
                        let nanos = julian % DAY * 1000;
                        Int96::from(vec![nanos as u32, (nanos >> 32) as u32, (julian / DAY) as u32])
                    };
                    to.write_batch(&Vec::from_iter(values.iter().map(int96)), defined, repeated)
                }
                _ => panic!("no test writes this type"),
            }
            .unwrap();
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    file.close().unwrap();
}

fn write_ids(path: &Path, ids: &[i64]) {
    write(path, "required int64 id;", &[(ids, &[], &[])]);
}

fn open(path: &Path) -> Result<(Box<dyn Connection>, Table)> {
    let mut connection = crate::open(path.to_str().unwrap()).connect()?;
    let name = connection.tables("files")?.remove(0).name;
    let table = connection.describe(&[name])?.remove(0)?;
    Ok((connection, table))
}

fn spelled(rows: &[RowBuf]) -> String {
    let line = |row: &RowBuf| Vec::from_iter(row.as_row().values().map(|value| value.to_string())).join("|");
    Vec::from_iter(rows.iter().map(line)).join(" ")
}

/// All but the first row group.
fn rows(path: &Path) -> Result<Vec<RowBuf>> {
    let (table, cancelled) =
        (FileTable::open(&open(path)?.1.name, &path.into(), None, &[], Arc::default())?, Arc::default());
    let columns = Vec::from_iter(0..table.description.columns.len());
    test_scans::agreed(columns.len(), || {
        Ok(Box::new(TableScan::new(&table, &columns, 1..table.pages(), &cancelled)))
    })
}

fn read(path: &Path) -> Result<String> {
    rows(path).map(|rows| spelled(&rows))
}

#[test]
fn logical_types_are_read_exactly() {
    let cases = [
        ("int32 c (INTEGER(32,false))", -1, "4294967295"),
        ("int64 c (INTEGER(64,false))", -1, "18446744073709551615"),
        ("int32 c (DECIMAL(9,2))", -150, "-1.5"),
        ("fixed_len_byte_array(9) c (DECIMAL(20,3))", -1, "-0.001"),
        ("fixed_len_byte_array(32) c (DECIMAL(70,2))", -257, "-2.57"),
        ("int32 c (DATE)", -1, "1969-12-31"),
        ("int32 c (TIME(MILLIS,false))", 1500, "00:00:01.5"),
        ("int64 c (TIMESTAMP(NANOS,false))", -1, "1969-12-31T23:59:59.999999999"),
        ("int64 c (TIMESTAMP(MICROS,true))", 1, "1970-01-01T00:00:00.000001Z"),
        ("int64 c (TIMESTAMP(MILLIS,false))", i64::MAX, "infinity"),
        ("fixed_len_byte_array(16) c (UUID)", 255, "00000000-0000-0000-0000-0000000000ff"),
        ("fixed_len_byte_array(2) c (FLOAT16)", 0x00be, "-1.5"),
        ("fixed_len_byte_array(40) c (DECIMAL(90,2))", -257, "-2.57"),
        ("fixed_len_byte_array(12) c (INTERVAL)", i64::MIN >> 31, "P-1M-1D"),
        ("binary c (DECIMAL(4,1))", -257, "-25.7"),
        ("binary c (STRING)", 0x61ff, "0x61ff"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("without an extension");
    for (field, stored, expected) in cases {
        write(&path, &format!("optional {field};"), &[(&[stored], &[0, 1], &[])]);
        assert_eq!(read(&path).unwrap(), format!("NULL {expected}"), "{field}");
    }
}

#[test]
fn spark_s_far_times_and_old_dates_are_read_and_its_old_times_are_refused() {
    let (old, new) = (&[("version", "2.4.8")][..], &[("version", "3.5.1")][..]);
    let marked = &[("version", "3.5.1"), ("legacyDateTime", "")][..];
    let cases = [
        ("int96 c", new, 9_089_380_393_200_000_000, "+290000-12-30T23:00:00"),
        ("int96 c", new, -30_000 * DAY, "1887-11-12T00:00:00"),
        ("int96 c", marked, -30_000 * DAY, "1887-11-12T00:00:00"),
        ("int96 c", &[("version", "3.0.3")], -30_000 * DAY, "legacy calendar"),
        ("int96 c", old, 0, "1970-01-01T00:00:00"),
        ("int64 c (TIMESTAMP_MICROS)", marked, -30_000 * DAY, "legacy calendar"),
        ("int32 c (DATE)", new, -719_162, "0001-01-01"),
        ("int32 c (DATE)", old, -719_164, "0001-01-01"),
        ("int32 c (DATE)", marked, -141_428, "1582-10-04"),
        ("int32 c (DATE)", marked, -141_427, "1582-10-15"),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    for (field, marks, stored, expected) in cases {
        write_by_spark(file.path(), &format!("required {field};"), &[(&[stored], &[], &[])], marks);
        let found = read(file.path()).unwrap_or_else(|error| error.to_string());
        assert!(found.contains(expected), "{field}, {marks:?}: {found}");
    }
}

const NESTED: &str = "optional group l (LIST) { repeated group list { optional int32 element; } }
    optional group m (MAP) { repeated group key_value { required int32 key; optional int32 value (DATE); } }
    required group s { repeated int64 old; }";
const NESTED_VALUES: [Stored<'_>; 4] = [
    (&[7], &[3, 2, 1, 0], &[0, 1, 0, 0]),
    (&[1, 2], &[0, 2, 2, 1], &[0, 0, 1, 0]),
    (&[0], &[0, 3, 2, 1], &[0, 0, 1, 0]),
    (&[4, 5, 6], &[0, 1, 1, 1], &[0, 0, 0, 1]),
];

#[test]
fn lists_are_arrays_and_maps_and_structs_are_json() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    write(&path, NESTED, &NESTED_VALUES);
    let expected =
        r#"{7,NULL}|NULL|{"old":[]} {}|{"1":"1970-01-01","2":null}|{"old":[4]} NULL|{}|{"old":[5,6]}"#;
    assert_eq!(read(&path).unwrap(), expected);
}

#[test]
fn the_lists_of_older_writers_are_read_as_the_format_says() {
    let cases = [
        ("(LIST) { repeated int32 element; }", [2, 2], "{1,2}"),
        ("(LIST) { repeated group array { required int32 n; } }", [2, 2], r#"[{"n":1},{"n":2}]"#),
        ("(LIST) { repeated group c_tuple { required int32 n; } }", [2, 2], r#"[{"n":1},{"n":2}]"#),
        ("(LIST) { repeated group bag { optional int32 n; } }", [3, 3], "{1,2}"),
        ("(LIST) { repeated group array (LIST) { repeated int32 array; } }", [3, 3], "{{1},{2}}"),
        ("(LIST) { repeated group other { repeated int32 n; } }", [3, 3], r#"[{"n":[1]},{"n":[2]}]"#),
        ("(MAP) { repeated group key_value { required int32 key; } }", [2, 2], "{1,2}"),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    for (rest, [first, second], expected) in cases {
        write(
            file.path(),
            &format!("optional group c {rest}"),
            &[(&[1, 2], &[0, first, second], &[0, 0, 1])],
        );
        assert_eq!(read(file.path()).unwrap(), format!("NULL {expected}"), "{rest}");
    }
}

/// The first column is wide, so that a step has few rows.
#[test]
fn a_row_group_that_is_hashed_and_sifted_in_parts_has_all_its_rows() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (ids, absent) = (Vec::from_iter(0..1500), [0; 1500]);
    let (present, repeats) = ([1; 3000], [0, 1].repeat(1500));
    let pairs = Vec::from_iter(0..3000);
    let fields = "optional fixed_len_byte_array(100000) wide; repeated binary pair; required int64 id;";
    write(file.path(), fields, &[(&[], &absent, &[]), (&pairs, &present, &repeats), (&ids, &[], &[])]);
    let expected =
        Vec::from_iter(ids.iter().map(|id| format!("NULL|{{0x{:04x},0x{:04x}}}|{id}", 2 * id, 2 * id + 1)));
    assert!(read(file.path()).unwrap() == expected.join(" "));
}

#[test]
fn a_fixed_length_that_would_fill_the_memory_with_nulls_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path(), "optional fixed_len_byte_array(2000000000) c;", &[(&[], &[0; 100], &[])]);
    assert!(read(file.path()).unwrap_err().to_string().contains("`c` has a fixed length of over 64 MB"));
}

#[test]
fn a_damaged_file_never_panics_and_a_cut_one_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    write(&path, NESTED, &NESTED_VALUES);
    let (whole, mut random) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(1));
    for at in (0..whole.len()).step_by(3) {
        let mut damaged = whole.clone();
        damaged[at] ^= random.u8(1..);
        fs::write(&path, damaged).unwrap();
        assert!(read(&path).err().is_none_or(|error| error.to_string().contains("t.parquet")), "at {at}");
        fs::write(&path, &whole[..at]).unwrap();
        assert!(read(&path).is_err(), "cut at {at}");
    }
}

#[test]
fn parts_gain_their_folders_columns_and_must_agree() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    write_ids(&root.join("city=A%2FB/part-0.parquet"), &[1]);
    write_ids(&root.join("city=__HIVE_DEFAULT_PARTITION__/part-0.parquet"), &[2]);
    write_ids(&root.join("_old/part-0.parquet"), &[3]);
    fs::write(root.join("_SUCCESS"), "").unwrap();
    assert_eq!(read(root).unwrap(), "1|A/B 2|NULL 2|NULL");
    assert!(open(root).unwrap().1.notes.concat().contains("_old"));
    write(&root.join("city=C/part-0.parquet"), "required int32 id;", &[(&[1], &[], &[])]);
    assert!(read(root).unwrap_err().to_string().contains("`id` is int64 in"));
    fs::create_dir(root.join("_temporary")).unwrap();
    assert!(read(root).unwrap_err().to_string().contains("has not finished"));
}

#[test]
fn keys_are_found_before_and_after_indexing_until_the_file_changes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    write_ids(&path, &[1, 2, 3]);
    let (mut connection, table) = open(&path).unwrap();
    let whole_row = |row: Row<'_>, key: &mut Vec<u8>| key.extend(row.as_bytes());
    let key = RowBuf::from_iter([rowproof_model::Value::integer(2)]);
    let keys = [key.as_row().as_bytes()];
    let only =
        Some(Only::Keyed { keying: Keying { name: "id", leading: 1, write: &whole_row }, keys: &keys });
    let scan = Read::new(&table, Output::unordered(&[0]));
    let search = Read { only, ..scan.clone() };
    for _ in 0..8 {
        assert_eq!(spelled(&read_all(&mut *connection, &search).unwrap()), "2 2");
    }
    write_ids(&path, &[1, 2, 3, 4]);
    for read in [scan, search] {
        assert!(
            read_all(&mut *connection, &read).unwrap_err().to_string().contains("changed during the run")
        );
    }
}

/// pyarrow wrote the file, uncompressed and with `write_page_checksum`, which the parquet crate cannot do.
#[test]
fn a_page_that_fails_its_checksum_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut bytes) = (folder.path().join("t.parquet"), include_bytes!("checksummed.parquet").to_vec());
    let read = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let (mut connection, table) = open(&path)?;
        read_all(&mut *connection, &Read::new(&table, Output::unordered(&[0])))
    };
    let stored = 0x1122_3344_5566_7788_i64;
    assert_eq!(spelled(&read(&bytes).unwrap()), stored.to_string());
    let at = bytes.windows(8).position(|window| window == stored.to_le_bytes()).unwrap();
    bytes[at] ^= 1;
    assert!(read(&bytes).unwrap_err().to_string().contains("checksum"));
}

#[test]
fn folders_keep_the_bytes_of_their_values_and_hidden_ones_are_not_read() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["c=%FE", "c=%FF", ".c=copying"] {
        write_ids(&folder.path().join(name).join("0.parquet"), &[1]);
    }
    let (mut connection, table) = open(folder.path()).unwrap();
    let rows = read_all(&mut *connection, &Read::new(&table, Output::unordered(&[1]))).unwrap();
    let expected =
        [0xfe, 0xfe, 0xff, 0xff].map(|byte| RowBuf::from_iter([rowproof_model::Value::Text(&[byte])]));
    assert_eq!(rows, expected);
}

#[test]
fn a_part_of_untyped_nulls_takes_the_type_of_the_others() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["0.parquet", "2.parquet"] {
        write(&folder.path().join(name), "optional int32 id (UNKNOWN);", &[(&[], &[0], &[])]);
    }
    write_ids(&folder.path().join("1.parquet"), &[7]);
    assert_eq!(read(folder.path()).unwrap(), "NULL 7 7 NULL NULL");
    let column = open(folder.path()).unwrap().1.columns.remove(0);
    assert_eq!((column.declared.as_str(), column.nullable), ("int64", true));
}

#[cfg(unix)]
#[test]
fn a_renamed_folder_and_a_rewrite_that_keeps_size_and_time_are_changes() {
    use std::os::unix::fs::MetadataExt;
    let folder = tempfile::tempdir().unwrap();
    let (root, path) = (folder.path(), folder.path().join("c=B/0.parquet"));
    let generation = || open(root).unwrap().1.storage.unwrap().generation;
    write_ids(&root.join("c=A/0.parquet"), &[1]);
    let first = generation();
    fs::rename(root.join("c=A"), root.join("c=B")).unwrap();
    let (renamed, before) = (generation(), path.metadata().unwrap());
    assert_ne!(renamed, first);
    // The file system's clock moves in steps.
    while path.metadata().unwrap().ctime_nsec() == before.ctime_nsec() {
        write_ids(&path, &[2]);
        File::options().write(true).open(&path).unwrap().set_modified(before.modified().unwrap()).unwrap();
    }
    assert_eq!(path.metadata().unwrap().len(), before.len());
    assert_ne!(generation(), renamed);
}
