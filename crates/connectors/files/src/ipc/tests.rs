use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::{ArrayRef, DictionaryArray, Int64Array, ListArray, NullArray, RecordBatch};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use rowproof_model::{Result, RowBuf};
use rowproof_testkit::fuzz;

use super::IpcFile;
use crate::file::TableFile;
use crate::test_scans::{self, shown};

fn batch(first: i64, labels: [&str; 2]) -> RecordBatch {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(7), None]), None]);
    let columns: [(_, ArrayRef); 4] = [
        ("id", Arc::new(Int64Array::from(vec![first, first + 1]))),
        ("label", Arc::new(DictionaryArray::<Int8Type>::from_iter(labels))),
        ("nothing", Arc::new(NullArray::new(2))),
        ("list", Arc::new(lists)),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Two batches, the second with `labels`.
fn written(is_file: bool, compression: Option<CompressionType>, labels: [&str; 2]) -> Vec<u8> {
    let batches = [batch(1, ["a", "b"]), batch(3, labels)];
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    if is_file {
        let mut writer = FileWriter::try_new_with_options(Vec::new(), &batches[0].schema(), options).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.into_inner().unwrap()
    } else {
        let mut writer =
            StreamWriter::try_new_with_options(Vec::new(), &batches[0].schema(), options).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.into_inner().unwrap()
    }
}

/// With the number of its pieces, of which the last is read first.
fn read(content: &[u8]) -> Result<(Vec<RowBuf>, u64)> {
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, content).unwrap();
    let file = IpcFile::open(&path.path().into(), None)?;
    let (columns, mut rows) = (Vec::from_iter((0..file.shape().columns.len()).chain([0])), Vec::new());
    for piece in (0..file.shape().pieces).rev() {
        rows.splice(..0, test_scans::agreed(columns.len(), || file.scan(&columns, piece..piece + 1))?);
    }
    assert_eq!(test_scans::rows(&mut *file.scan(&[], 0..file.shape().pieces)?)?.len(), rows.len());
    Ok((rows, file.shape().pieces))
}

#[test]
fn every_form_has_the_same_rows() {
    let expected =
        ["1|'a'|NULL|{7,NULL}|1", "2|'b'|NULL|NULL|2", "3|'a'|NULL|{7,NULL}|3", "4|'b'|NULL|NULL|4"];
    for compression in [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)] {
        for is_file in [true, false] {
            let (rows, pieces) = read(&written(is_file, compression, ["a", "b"])).unwrap();
            assert_eq!((shown(&rows), pieces), (expected.map(str::to_owned).into(), 2));
        }
    }
    let (rows, pieces) = read(&written(false, None, ["c", "a"])).unwrap();
    assert_eq!(
        (shown(&rows[1..3]), pieces),
        (vec![expected[1].to_owned(), "3|'c'|NULL|{7,NULL}|3".to_owned()], 1)
    );
}

#[test]
fn no_part_of_a_file_or_a_stream_is_a_table() {
    for is_file in [true, false] {
        let whole = written(is_file, None, ["a", "b"]);
        for length in (0..whole.len()).step_by(4) {
            let error = read(&whole[..length]).unwrap_err().to_string();
            assert!(error.contains("cut off"), "{length}: {error}");
        }
    }
    let twice = written(false, None, ["a", "b"]).repeat(2);
    assert!(read(&twice).unwrap_err().to_string().contains("more data follows"));
}

#[test]
fn fuzzed_files() {
    let samples = [
        written(true, None, ["a", "b"]),
        written(true, Some(CompressionType::ZSTD), ["a", "b"]),
        written(false, Some(CompressionType::LZ4_FRAME), ["c", "a"]),
    ];
    fuzz::bytes(300, &samples, "ARROW1", |content| read(content).is_ok());
    // Most changes in length only move what follows, so these keep it.
    for seed in fuzz::seeds(600) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut content = samples[random.usize(..samples.len())].clone();
        let at = random.usize(..content.len());
        content[at] = [0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)];
        let _ = read(&content);
    }
}
