//! `--live`, whose rechecks read the newest version.

use std::fs;
use std::io::{BufRead, BufReader};

use rowproof_model::{Keying, Only, Output, Read, Row, RowBuf, Value, read_all};
use rowproof_testkit::Engine;

use super::versions::rewind;
use super::{compare, copy, written};
use crate::agents::VIA;
use crate::cli::{Outcome, Rowproof};
use crate::fixtures::database;

#[test]
fn rows_that_a_later_batch_brings_are_in_flight_and_others_persistent() {
    let rows = "SELECT n, CASE n WHEN 15 THEN 'new' ELSE 'v' || n END FROM generate_series(0, 19) n";
    let source = database(
        Engine::Postgres,
        &format!("CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t {rows}"),
    );
    for via in [&[][..], &VIA[2..]] {
        let rowproof = Rowproof::new();
        let (url, lake) = (source.url(), copy(&rowproof, "cases/delta_history"));
        let commit = rewind(&lake, 0);
        let flags = [
            "compare",
            &url,
            &lake,
            "--retry-delay",
            "50ms",
            "--retry-max",
            "2000",
            "-v",
            "--format",
            "jsonl",
        ];
        let mut child = rowproof.command(&[&flags, via].concat()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
        // Only the row that the last batch updates is left after the first.
        for (left, version) in [("rechecking 10 rows", 1), ("rechecking 1 row", 2)] {
            assert!(log.any(|line| line.unwrap().contains(left)));
            commit(version);
        }
        std::thread::spawn(move || log.count());
        let outcome = Outcome::of(child);
        let audit = outcome.assert_exit(0).records("run")[0]["audit"].to_string();
        assert!(
            audit.contains(r#""start_position":"version 0""#)
                && audit.contains(r#""end_position":"version 2""#)
        );
        assert_eq!(outcome.records("table")[0]["in_flight"], 10);
    }
    let pinned = written("cases/delta_history?version=1");
    let outcome = compare(&Rowproof::new(), &source.url(), &pinned, &["t", "--retry-delay", "1ms"]);
    outcome.assert_exit(1).assert_differences(&[r#"changed t ["15"]"#]);
}

#[test]
fn a_lookup_follows_deletes_and_reads_no_file_twice_for_a_key() {
    let rowproof = Rowproof::new();
    let lake = copy(&rowproof, "lakes/delta_vectors");
    let commit = rewind(&lake, 2);
    let mut connection = rowproof_connectors::open(&lake).unwrap().connect().unwrap();
    let name = connection.tables("files").unwrap().remove(0).name;
    let table = connection.describe(&[name]).unwrap().remove(0).unwrap();
    let mut find = |newest: bool| {
        let keys = [3, 11, 9999].map(|id| RowBuf::from_iter([Value::integer(id)]));
        let keys = Vec::from_iter(keys.iter().map(|key| key.as_row().as_bytes()));
        let write = |row: Row<'_>, key: &mut Vec<u8>| key.extend(row.split_at(1).0.as_bytes());
        let only =
            Some(Only::Keyed { keying: Keying { name: "id", leading: 1, write: &write }, keys: &keys });
        let rows = read_all(
            &mut *connection,
            &Read { only, newest, ..Read::new(&table, Output::unordered(&[0, 1])) },
        )?;
        let mut words = Vec::from_iter(rows.iter().map(|row| row.as_row().get(1).unwrap().to_string()));
        words.sort();
        Ok::<_, rowproof_model::Error>(words.join(" "))
    };
    assert_eq!(find(true).unwrap(), "v11 v3");
    commit(3);
    assert_eq!((find(true).unwrap(), find(false).unwrap()), ("v11".to_owned(), "v11 v3".to_owned()));
    // The one that Sail inserted holds none of the keys.
    let files = fs::read_dir(&lake).unwrap().map(|entry| entry.unwrap().path());
    let inserted = fs::read_to_string(format!("{lake}/_delta_log/{:020}.json", 2)).unwrap();
    let is_inserted = |path: &std::path::PathBuf| {
        let name = path.file_name().unwrap().to_str().unwrap();
        name.ends_with(".parquet") && inserted.contains(name)
    };
    files.filter(is_inserted).for_each(|path| fs::remove_file(path).unwrap());
    commit(4);
    assert_eq!(find(true).unwrap(), "x");
    assert!(find(false).is_err());
}
