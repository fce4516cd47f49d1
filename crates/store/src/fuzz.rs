//! Damage that is not sealed again is never believed. The program's own tests go behind the checksums.

use std::fs;

use rowproof_model::{Date, Difference, JournalPart, Kind, Persistence, RowBuf, Sides, Value};
use rowproof_testkit::fuzz;

use crate::{ShardFile, ShardWriter, StoredJournal};

#[test]
fn undo_journals() {
    let (home, sample) = (tempfile::tempdir().unwrap(), include_bytes!("journal/version-1.journal"));
    fs::create_dir(home.path().join("undo")).unwrap();
    let read = |bytes: &[u8]| {
        let mut parts = Vec::new();
        fs::write(home.path().join("undo/run.journal"), bytes).unwrap();
        let take = &mut |part: JournalPart| {
            parts.push(part);
            Ok(())
        };
        let is_read =
            StoredJournal::open(home.path(), "run").and_then(|journal| journal.replay(take)).is_ok();
        (is_read, parts)
    };
    let (_, written) = read(sample);
    fuzz::bytes(1000, &[sample], "2", |bytes| {
        let (is_read, parts) = read(bytes);
        assert!(parts.iter().all(|part| written.contains(part)));
        is_read
    });
}

fn difference(key: i64) -> Difference {
    Difference {
        subject: Default::default(),
        kind: Kind::Missing,
        order: vec![1],
        rows: Sides { source: Some(RowBuf::from_iter([Value::integer(key)])), target: None },
        columns: Vec::new(),
        held_keys: Sides::default(),
        key_repeats: false,
        is_copy: false,
        block: None,
        persistence: Persistence::Unknown,
        evidence: None,
        checked: Date::ZERO.midnight(),
    }
}

#[test]
fn shard_results() {
    let (file, written, mut sample) =
        (tempfile::NamedTempFile::new().unwrap(), [1, 2].map(difference), vec![]);
    let mut writer = ShardWriter::new(&mut sample).unwrap();
    written.iter().for_each(|difference| writer.difference(difference).unwrap());
    writer.finish(&"header", &7).unwrap();
    fuzz::bytes(1000, &[sample], "", |bytes| {
        fs::write(&file, bytes).unwrap();
        let Ok((shard, header, account)) = ShardFile::open::<String, u8>(file.path()) else { return false };
        let mut found = Vec::new();
        let take = |_, difference| {
            found.push(difference);
            Ok(())
        };
        shard.differences(take).unwrap();
        assert_eq!((header.as_str(), account, &found[..]), ("header", 7, &written[..]));
        true
    });
}
