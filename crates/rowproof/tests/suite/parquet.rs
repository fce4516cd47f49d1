//! Parquet files and folders, against tables and against each other.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use parquet::data_type::Int64Type;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{DRIFTED, SERVERS, database, numbers};

const FIELDS: &str = "required int64 id; required int64 price (DECIMAL(12,2));";
const TABLE: &str = "CREATE TABLE t (id integer PRIMARY KEY, price decimal(12,2));";
const DRIFT: &str =
    "DELETE FROM t WHERE id = 1; UPDATE t SET price = NULL WHERE id = 2; INSERT INTO t VALUES (-1, 0);";

/// The program, run in a folder of its own.
struct Folder(Rowproof);

impl Folder {
    fn new() -> Folder {
        Folder(Rowproof::new())
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        let path = self.0.home().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Ids from 0, with `cents` for each.
    fn write_as(&self, name: &str, fields: &str, rows: i64, cents: fn(i64) -> i64) {
        let schema = Arc::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap());
        let file = File::create(self.path(name)).unwrap();
        let mut file = SerializedFileWriter::new(file, schema, Arc::default()).unwrap();
        for ids in Vec::from_iter(0..rows).chunks(500) {
            let mut group = file.next_row_group().unwrap();
            for values in [ids.to_vec(), ids.iter().copied().map(cents).collect()] {
                let mut column = group.next_column().unwrap().unwrap();
                column.typed::<Int64Type>().write_batch(&values, None, None).unwrap();
                column.close().unwrap();
            }
            group.close().unwrap();
        }
        file.close().unwrap();
    }

    fn write(&self, name: &str, rows: i64) {
        self.write_as(name, FIELDS, rows, |id| id);
    }

    /// `line` is split at spaces.
    fn spawn(&self, line: &str) -> std::process::Child {
        self.0.command(&Vec::from_iter(line.split(' '))).current_dir(self.0.home()).spawn().unwrap()
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        Outcome::of(self.spawn(line))
    }

    /// Kills a run that cannot finish, because it has more to print than a pipe holds.
    fn kill_at_first_difference(&self, line: &str) {
        let mut child = self.spawn(line);
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(r#""type":"difference""#)));
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

fn filled(rows: u32) -> String {
    format!("{TABLE} INSERT INTO t SELECT n, n / 100.0 FROM {};", numbers(rows))
}

#[test]
fn a_file_is_compared_with_a_table_and_repairs_it_from_an_earlier_run() {
    for engine in SERVERS {
        let (folder, table) = (Folder::new(), database(engine, &(filled(1200) + DRIFT)));
        let both = format!("t.parquet {}", table.url());
        folder.write("t.parquet", 1200);
        let mut id = String::new();
        for method in ["stream", "digest"] {
            let found = folder.run(&format!("compare {both} --method {method} --format jsonl"));
            found.assert_exit(1).assert_differences(&DRIFTED);
            found.records("run")[0]["id"].as_str().unwrap().clone_into(&mut id);
        }
        folder.run(&format!("compare {both} --from {id} --format jsonl")).assert_differences(&DRIFTED);
        folder.run(&format!("repair {both} --from {id} --apply")).assert_exit(0);
        assert_eq!(table.select("SELECT price FROM t WHERE id < 3 ORDER BY id"), ["0.00", "0.01", "0.02"]);
        folder.run(&format!("compare {} t.parquet", table.url())).assert_exit(0);
    }
}

#[test]
fn a_damaged_file_changes_nothing_in_the_target() {
    let (folder, table) = (Folder::new(), database(SERVERS[0], &(filled(1200) + DRIFT)));
    folder.write("t.parquet", 1200);
    let (path, before) = (folder.path("t.parquet"), table.select("SELECT * FROM t ORDER BY id"));
    let whole = fs::read(&path).unwrap();
    let mut holed = whole.clone();
    holed[whole.len() / 4..whole.len() / 4 * 3].fill(0);
    for damaged in [&holed, &whole[..whole.len() / 2], &[]] {
        fs::write(&path, damaged).unwrap();
        for verb in ["repair", "refresh"] {
            let outcome = folder.run(&format!("{verb} t.parquet {} --apply", table.url()));
            outcome.assert_exit(2).assert_mentions(&["t.parquet", "cannot be read as Parquet"]);
            assert_eq!(table.select("SELECT * FROM t ORDER BY id"), before);
        }
    }
}

#[test]
fn two_files_get_a_likely_key_and_no_advice_to_repair() {
    let folder = Folder::new();
    folder.write("a.parquet", 9);
    folder.write("b.parquet", 8);
    let outcome = folder.run("compare a.parquet b.parquet");
    outcome.assert_exit(1).assert_mentions(&["`id` is a likely --key"]);
    assert!(!outcome.stdout.contains("repair"), "{}", outcome.transcript());
    folder.run("repair a.parquet b.parquet --apply").assert_exit(2).assert_mentions(&["never writes"]);
}

#[test]
fn a_folder_is_a_database_that_names_what_it_does_not_read() {
    let (folder, table) = (Folder::new(), database(SERVERS[0], &filled(9)));
    let compare = || folder.run(&format!("compare shop {}", table.url()));
    folder.write("shop/t/part-0.parquet", 9);
    fs::write(folder.path("shop/logo.png"), "no table").unwrap();
    compare().assert_exit(0).assert_mentions(&["logo.png"]);
    table.execute("CREATE TABLE u (id integer)");
    fs::write(folder.path("shop/u.parquet"), "no table").unwrap();
    compare().assert_exit(2).assert_mentions(&["u.parquet", "cannot be read as Parquet"]);
    fs::remove_file(folder.path("shop/u.parquet")).unwrap();
    compare().assert_exit(1);
    folder.write_as("shop/t/part-1.parquet", "required int64 id; required int64 price;", 1, |id| id);
    compare().assert_exit(2).assert_mentions(&["disagree", "part-1.parquet"]);
}

#[test]
fn a_killed_run_goes_on_unless_its_files_have_changed() {
    let (folder, line) = (Folder::new(), "compare a b --key id --partitions 4 --format jsonl");
    folder.write("a/city=A/0.parquet", 4000);
    folder.write_as("b/city=A/0.parquet", FIELDS, 4000, |id| id + id % 2);
    folder.kill_at_first_difference(line);
    assert_eq!(folder.run(&format!("{line} --resume")).assert_exit(1).differences().len(), 2000);
    folder.kill_at_first_difference(line);
    fs::rename(folder.path("b/city=A"), folder.path("b/city=B")).unwrap();
    folder.run(&format!("{line} --resume")).assert_exit(2).assert_mentions(&["its files"]);
}

/// A folder with the files that `parquet/write.py` wrote with pyarrow.
fn with_samples() -> Folder {
    let folder = Folder::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/parquet")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), folder.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    folder
}

#[test]
fn durations_are_equal_when_they_are_as_long() {
    let folder = with_samples();
    folder.run("compare seconds.parquet millis.parquet").assert_exit(0);
    folder.run("compare seconds.parquet as-many-millis.parquet").assert_exit(1);
    folder.run("compare seconds.parquet a-nano-more.parquet").assert_exit(1);
    for (long, exit) in [("25:00:00", 0), ("1 day 01:00:00", 0), ("1 mon", 1), ("90 s", 1)] {
        let rows = format!("CREATE TABLE t (took interval); INSERT INTO t VALUES ('1 s'), ('{long}')");
        let table = database(SERVERS[0], &rows);
        for method in ["stream", "digest"] {
            folder
                .run(&format!("compare seconds.parquet {} t --method {method}", table.url()))
                .assert_exit(exit);
        }
    }
}

#[test]
fn int96_equals_the_same_instant_at_any_depth() {
    let folder = with_samples();
    folder.run("compare int96.parquet instants.parquet").assert_exit(0);
    folder.run("compare instants.parquet int96.parquet").assert_exit(0);
}

#[test]
fn uneven_lists_and_maps_are_created_as_json() {
    let (folder, table) = (with_samples(), database(SERVERS[0], "SELECT 1"));
    folder.run(&format!("refresh nested.parquet {} --create --apply", table.url())).assert_exit(0);
    assert_eq!(table.select("SELECT lists FROM nested"), ["[[1,2],[3],[],null]"]);
    table.execute(r#"UPDATE nested SET pairs = '{"b": null, "a": 1.0}'"#);
    folder.run(&format!("compare nested.parquet {}", table.url())).assert_exit(0);
    table.execute("UPDATE nested SET lists = '[[1],[2,3],[],null]'");
    folder.run(&format!("compare nested.parquet {}", table.url())).assert_exit(1);
    folder.run(&format!("repair nested.parquet {} --apply", table.url())).assert_exit(0);
}

#[test]
fn no_part_of_an_iceberg_or_delta_table_is_read() {
    let folder = Folder::new();
    for (table, marker) in [("Iceberg", "metadata/v1.metadata.json"), ("Delta", "_delta_log/0.json")] {
        fs::write(folder.path(&format!("{table}/{marker}")), "{}").unwrap();
        folder.write(&format!("{table}/data/c=A/0.parquet"), 1);
        for part in ["/data", "/data/c=A", "/data/c=A/0.parquet"] {
            let outcome = folder.run(&format!("compare {table}{part} {table}{part}"));
            outcome.assert_exit(2).assert_mentions(&[&format!("is kept by {table}")]);
        }
    }
}

#[test]
fn parquet_and_csv_are_hashed_alike_with_and_without_a_filter() {
    let folder = Folder::new();
    folder.write("a.parquet", 1200);
    let cents = |id: i64| if id % 500 == 7 { 0 } else { id };
    let lines = (0..1200).map(|id| format!("{id},{}.{:02}\n", cents(id) / 100, cents(id) % 100));
    fs::write(folder.path("b.csv"), format!("id,price\n{}", String::from_iter(lines))).unwrap();
    for (filter, rows, changed) in [("", 1200, 3), (" --where id>=500", 700, 2)] {
        let found =
            folder.run(&format!("compare a.parquet b.csv --key id --method digest --format jsonl{filter}"));
        let table = &found.assert_exit(1).records("table")[0];
        assert_eq!((table["method"].as_str(), table["source_rows"].as_u64()), (Some("digest"), Some(rows)));
        assert_eq!(found.differences().len(), changed);
    }
}
