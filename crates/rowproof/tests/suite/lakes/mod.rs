//! Delta Lake and Iceberg tables, which the programs in `writers` make once for all these tests.

mod fuzz;
mod live;
mod stores;
mod versions;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rowproof_testkit::{Engine, programs};

use crate::agents::VIA;
use crate::cli::{Outcome, Rowproof};
use crate::fixtures::database;

/// A process never drops a static, so each run of the tests replaces the last one's folder.
static WRITTEN: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lakes");
    let _ = fs::remove_dir_all(&folder);
    succeed(writer("write.py").arg(&folder));
    folder
});

fn writer(script: &str) -> Command {
    let mut python = Command::new(programs::python());
    python
        .arg("-B")
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/lakes/writers").join(script));
    python
}

#[track_caller]
fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// The full path of something that `write.py` made.
fn written(name: &str) -> String {
    WRITTEN.join(name).display().to_string()
}

/// A table that a test may change.
fn copy(rowproof: &Rowproof, name: &str) -> String {
    let copy = rowproof.home().join("t").display().to_string();
    succeed(Command::new("cp").args(["-R", &written(name), &copy]));
    copy
}

/// A table `t` of the rows that the writers call `numbered`.
fn numbered(rowproof: &Rowproof, ids: std::ops::Range<u32>) -> String {
    let path = rowproof.home().join(format!("{}-{}/t.csv", ids.start, ids.end));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, ids.fold("id,v\n".to_owned(), |text, id| format!("{text}{id},v{id}\n"))).unwrap();
    path.display().to_string()
}

fn compare(rowproof: &Rowproof, source: &str, target: &str, flags: &[&str]) -> Outcome {
    rowproof.run(&[&["compare", source, target, "--format", "jsonl"], flags].concat())
}

#[test]
fn every_table_holds_the_rows_that_its_writer_was_given_under_every_method() {
    let (rowproof, lakes) = (Rowproof::new(), written("lakes"));
    let tables = fs::read_dir(&lakes).unwrap().count();
    let digest = ["--method", "digest"];
    for flags in [&["--method", "stream"][..], &digest, &[&digest[..], &VIA].concat(), &["--mode", "count"]] {
        let exact = if flags.contains(&"count") { &[][..] } else { &["--exact"] };
        let outcome = compare(&rowproof, &written("rows"), &lakes, &[flags, exact].concat());
        assert_eq!(outcome.assert_exit(0).records("table").len(), tables);
    }
    // A block that differs is fetched through a sieve, which no deleted row may pass. A filter skips by statistics.
    for flags in [&digest[..], &["--where", "id >= 2 AND id < 2000"]] {
        let [of_rows, of_lakes] = ["rows", "lakes"].map(|target| {
            let outcome = compare(&rowproof, &written("half"), &written(target), flags);
            let mut found =
                Vec::from_iter(outcome.assert_exit(1).differences().iter().map(|it| format!("{it:?}")));
            found.sort();
            found
        });
        assert!(of_rows.len() > 1000 && of_rows == of_lakes);
    }
}

#[test]
fn a_filter_tests_a_partition_s_value_as_its_type() {
    for table in ["delta_partitions", "iceberg_partitions"] {
        let (rows, lake) = (written(&format!("rows/{table}.parquet")), written(&format!("lakes/{table}")));
        for filter in ["amount < 10 AND day < '2000-01-01'", "words IS NULL"] {
            let outcome = compare(&Rowproof::new(), &rows, &lake, &["--where", filter]);
            assert_eq!(outcome.assert_exit(0).records("table")[0]["target_rows"], 1);
        }
    }
}

#[test]
fn what_cannot_be_read_as_its_table_has_it_is_an_error() {
    let rowproof = Rowproof::new();
    let rows = numbered(&rowproof, 1..2);
    for (table, words) in [
        ("cases/delta_somethingNew", "somethingNew"),
        ("cases/delta_catalogManaged", "managed by a catalog"),
        ("cases/delta_variant", "`v` is of the type variant"),
        ("cases/delta_misfit", "`id` is string in it, and int64 in the table"),
        ("cases/delta_cut", "version 1 is empty"),
        ("cases/delta%20escaped", "an escape such as %20"),
        ("cases/delta_emptied", "version 1 is empty"),
        ("cases/delta_no_add", "version 1 lists fewer files"),
        ("cases/delta_no_remove", "version 2 lists fewer files"),
        ("cases/delta_unmeasured", "its checksum file says 2"),
        ("cases/iceberg_cut", "lists 0 of the 1 data files"),
        ("cases/iceberg_halved", "lists 1 of the 2 data files"),
        ("cases/delta_gap", "log cannot be read"),
        ("cases/delta_vacuumed?version=1", "is gone"),
        ("cases/delta_zoneless", "partition-zone"),
        ("cases/delta_history?version=9", "no version 9"),
        ("cases/delta_history?as-of=2001-01-01T00:00:00Z", "no version as of"),
        ("cases/iceberg_history?version=9", "no snapshot `9`"),
        ("cases/iceberg_history?as-of=2001-01-01T00:00:00Z", "no snapshot as of"),
        ("cases/iceberg_orc", "format ORC"),
        ("cases/iceberg_encrypted", "encrypted files"),
        ("cases/iceberg_variant", "`v` is of the type variant"),
        ("cases/iceberg_future", "cannot be read as Iceberg"),
        ("cases/iceberg_miscounted", "metadata says 2"),
        ("cases/iceberg_unmapped", "no field id"),
        ("cases/iceberg_crowded", "10000001 equality deletes"),
        ("cases/iceberg_unconfirmed", "?metadata=newest"),
        ("cases/iceberg_raced", "may be as new"),
        ("cases/iceberg_dropped", "is of another table"),
        ("cases/iceberg_hinted", "version-hint.text names another"),
        ("lakes/iceberg_types/data", "give the table's own folder"),
        ("lakes/delta_types/*", "give the table's own folder"),
        ("rows/delta_types.parquet?version=1", "no Delta Lake or Iceberg table"),
    ] {
        compare(&rowproof, &rows, &written(table), &[]).assert_exit(2).assert_mentions(&[words, "help"]);
    }
}

#[test]
fn a_lost_or_damaged_delete_is_an_error_and_brings_no_row_back() {
    fn files(folder: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
    }
    for (table, name) in [
        ("delta_vectors", "deletion_vector_"),
        ("iceberg_sail_2", "equality-delete-"),
        ("iceberg_sail_2", "delete-"),
        ("iceberg_sail_2", "manifest-"),
        ("iceberg_sail_3", "deletion-vector-"),
    ] {
        let rowproof = Rowproof::new();
        let (rows, copy) =
            (written(&format!("rows/{table}.parquet")), copy(&rowproof, &format!("lakes/{table}")));
        let mut spoilt = files(Path::new(&copy));
        spoilt.retain(|path| path.file_name().unwrap().to_str().unwrap().starts_with(name));
        for path in &spoilt {
            let mut bytes = fs::read(path).unwrap();
            bytes[20..].iter_mut().for_each(|byte| *byte ^= 1);
            fs::write(path, bytes).unwrap();
        }
        compare(&rowproof, &rows, &copy, &[]).assert_exit(2);
        spoilt.iter().for_each(|path| fs::remove_file(path).unwrap());
        compare(&rowproof, &rows, &copy, &[]).assert_exit(2).assert_mentions(&["is gone"]);
    }
}

#[test]
fn a_lake_is_the_source_of_a_repair_and_never_its_target() {
    let rowproof = Rowproof::new();
    let sql =
        "CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old'), (102, 'deleted')";
    let (lake, target) = (written("lakes/iceberg_sail_2"), database(Engine::Postgres, sql));
    rowproof.run(&["repair", &lake, &target.url(), "t", "--apply"]).assert_exit(0);
    compare(&rowproof, &written("rows/iceberg_sail_2.parquet"), &target.url(), &["t"]).assert_exit(0);
    rowproof
        .run(&["repair", &target.url(), &lake, "t", "--apply"])
        .assert_exit(2)
        .assert_mentions(&["never writes"]);
    // Its folder does not show that its last commit succeeded.
    let path = written("cases/iceberg_unconfirmed");
    let folder = format!("{path}?metadata=newest");
    compare(&rowproof, &numbered(&rowproof, 3..10), &folder, &[]).assert_exit(0);
    for (verb, more) in [("repair", &["t"][..]), ("refresh", &["t"]), ("refresh", &["--create"])] {
        let outcome = rowproof.run(&[&[verb, &folder, &target.url(), "--apply"][..], more].concat());
        outcome.assert_exit(2).assert_mentions(&["is only compared", "metadata file"]);
    }
    rowproof
        .run(&["repair", &target.url(), &folder, "t", "--apply"])
        .assert_exit(2)
        .assert_mentions(&["never writes"]);
    let mut files =
        fs::read_dir(format!("{path}/metadata")).unwrap().map(|it| it.unwrap().path().display().to_string());
    let committed = files.find(|path| path.contains("/00002-")).unwrap();
    rowproof.run(&["refresh", &committed, &target.url(), "--create", "--apply"]).assert_exit(0);
    let rows = written("rows/iceberg_first_format.parquet");
    compare(&rowproof, &rows, &target.url(), &["iceberg_first_format=iceberg_unconfirmed"]).assert_exit(0);
    let log = format!("{}/_delta_log/00000000000000000009.json", copy(&rowproof, "lakes/delta_vectors"));
    let table = rowproof.home().join("t").display().to_string();
    compare(&rowproof, &table, &lake, &["--output", &log]).assert_exit(2);
    assert!(!Path::new(&log).exists());
}
