//! JSON, workbooks, Arrow and pipes, as real writers leave them.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use rowproof_testkit::Engine::{Postgres, Sqlite};
use rowproof_testkit::programs;

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::database;

const TABLE: &str =
    "CREATE TABLE t (id integer PRIMARY KEY, zip text, price decimal(10,2), ratio float8, paid boolean,
    day date, placed timestamp, opens time);";
const ROWS: &str = "INSERT INTO t VALUES
    (1, '02134', 19.99, 0.1, true, '2024-02-29', '2024-02-29 23:59:59.999', '08:20'),
    (2, E'é\\n\"x\"', -0.01, 1e-300, false, '1999-12-31', '2000-01-01', '00:00');
    INSERT INTO t (id) VALUES (3);";
const FILES: [&str; 7] = [
    "plain.xlsx",
    "titled.xlsx",
    "lz4.feather",
    "zstd.arrows",
    "duck.jsonl.gz",
    "array.json",
    "sparse.ndjson",
];

fn run(rowproof: &Rowproof, arguments: &[&str]) -> Outcome {
    Outcome::of(rowproof.command(arguments).current_dir(rowproof.home()).spawn().unwrap())
}

fn piped(rowproof: &Rowproof, input: &[u8], arguments: &[&str]) -> Outcome {
    let mut command = rowproof.command(arguments);
    let mut child = command.current_dir(rowproof.home()).stdin(Stdio::piped()).spawn().unwrap();
    // A run that refuses its input does not read it.
    let _ = child.stdin.take().unwrap().write_all(input);
    Outcome::of(child)
}

fn write(rowproof: &Rowproof, name: &str, content: &str) {
    std::fs::write(rowproof.home().join(name), content).unwrap();
}

#[test]
fn what_each_writer_wrote_equals_the_table_and_mends_it() {
    let (rowproof, table) = (Rowproof::new(), database(Postgres, &[TABLE, ROWS].concat()));
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/file_formats/write.py");
    assert!(Command::new(programs::python()).arg(script).arg(rowproof.home()).status().unwrap().success());
    let url = table.url();
    for (file, other) in FILES.into_iter().zip([
        "duck.csv",
        "sparse.ndjson",
        "plain.xlsx",
        "array.json",
        "duck.csv",
        "duck.parquet",
        "lz4.feather",
    ]) {
        run(&rowproof, &["compare", file, other, "--key", "id"]).assert_exit(0);
        let content = std::fs::read(rowproof.home().join(file)).unwrap();
        piped(&rowproof, &content, &["compare", &url, "-", "t"]).assert_exit(0);
        table.execute("UPDATE t SET zip = '2134' WHERE id = 1; DELETE FROM t WHERE id = 2");
        run(&rowproof, &["compare", file, &url, "t"]).assert_exit(1).assert_mentions(&["'02134'"]);
        run(&rowproof, &["repair", file, &url, "t", "--apply"]).assert_exit(0);
    }
    let parquet = std::fs::read(rowproof.home().join("duck.parquet")).unwrap();
    piped(&rowproof, &parquet, &["compare", "-", &url, "t"]).assert_exit(0);
    run(&rowproof, &["repair", &url, "plain.xlsx", "t", "--apply"])
        .assert_exit(2)
        .assert_mentions(&["never writes"]);

    run(&rowproof, &["compare", "books/two.xlsx", &url, "t"]).assert_exit(0);
    run(&rowproof, &["compare", "books/two.xlsx", "duck.csv", "orders"])
        .assert_exit(2)
        .assert_mentions(&["`short`, `t`"]);
    run(&rowproof, &["compare", "books/two.xlsx", &url]).assert_exit(1).assert_mentions(&["short"]);
    run(&rowproof, &["compare", "books/two.xlsx", "books/two.xlsx", "t=short"]).assert_exit(1);
    write(&rowproof, "books/~$two.xlsx", "the name of whoever has it open");
    let in_folder = run(&rowproof, &["compare", "books", &url, "two/t=t"]);
    assert!(!in_folder.assert_exit(0).transcript().contains("~$"));
}

#[test]
fn two_files_of_json_compare_by_value() {
    let rowproof = Rowproof::new();
    let cases = [
        (r#"{"n":1.50,"o":{"a":1,"b":[]}}"#, r#"{"o":{"b":[],"a":1.0},"n":15e-1}"#, 0),
        (r#"{"n":9007199254740993}"#, r#"{"n":9007199254740992}"#, 1),
        (r#"{"n":0.1}"#, r#"{"n":0.10000000000000001}"#, 1),
        (r#"{"n":"2134"}"#, r#"{"n":2134}"#, 0),
        (r#"{"n":"02134"}"#, r#"{"n":2134}"#, 1),
        (r#"{"n":2134}"#, r#"{"n":"02134"}"#, 1),
        (r#"{"n":"1.10"}"#, r#"{"n":"1.1"}"#, 1),
        (r#"{"n":1.0}{"n":"1.10"}"#, r#"{"n":1}{"n":"1.10"}"#, 0),
        (r#"{"n":1}{"n":"1.10"}"#, r#"{"n":1}{"n":"1.1"}"#, 1),
        (r#"{"n":1}{"n":null}"#, r#"{"n":1}{}"#, 0),
        (r#"{"n":"a"}{"n":null}"#, r#"{"n":"a"}{"n":""}"#, 1),
    ];
    for (source, target, code) in cases {
        write(&rowproof, "a.jsonl", source);
        write(&rowproof, "b.jsonl", target);
        println!("{source} {target}");
        run(&rowproof, &["compare", "a.jsonl", "b.jsonl"]).assert_exit(code);
    }
    write(&rowproof, "a.jsonl", &("{\"n\":1}\n".repeat(3000) + "{\"n\":1,\"late\":2}\n"));
    write(&rowproof, "b.jsonl", &"{\"n\":1}\n".repeat(3001));
    run(&rowproof, &["compare", "a.jsonl", "b.jsonl"]).assert_exit(2).assert_mentions(&["late"]);
}

#[test]
fn a_pipe_is_refused_where_it_would_be_read_twice() {
    let (rowproof, rows) = (Rowproof::new(), b"id,name\n1,a\n");
    let table = database(Sqlite, "CREATE TABLE t (id integer PRIMARY KEY, name text)");
    let url = table.url();
    let different = piped(&rowproof, rows, &["compare", "-", &url, "t", "--format", "jsonl"]);
    let id = different.assert_exit(1).records("run")[0]["id"].as_str().unwrap().to_owned();
    let targets =
        String::from_iter(["a", "b"].map(|name| format!("[[target]]\nname = '{name}'\naddress = '{url}'\n")));
    write(&rowproof, "job.toml", &format!("source = '-'\ntables = ['t']\n{targets}"));
    let twice: [&[&str]; 7] = [
        &["compare", "-", "-"],
        &["compare", "-", &url, "t", "--passes", "2"],
        &["compare", "-", &url, "t", "--resume"],
        &["repair", "--from", &id],
        &["watch", "-", &url, "t"],
        &["plan", "-", &url, "t", "--shards", "2", "--save", "plan"],
        &["run", "job.toml"],
    ];
    for arguments in twice {
        piped(&rowproof, rows, arguments).assert_exit(2).assert_mentions(&["can be read only once"]);
    }
    piped(&rowproof, b"", &["compare", "-", &url, "t"])
        .assert_exit(2)
        .assert_mentions(&["nothing came through"]);
    piped(&rowproof, rows, &["repair", "-", &url, "t", "--apply"]).assert_exit(0);
    piped(&rowproof, rows, &["run", "job.toml", "--target", "a"]).assert_exit(0);
}

#[test]
fn a_pipe_that_may_have_been_cut_off_damages_no_row() {
    let rowproof = Rowproof::new();
    let table = database(
        Sqlite,
        "CREATE TABLE t (id integer PRIMARY KEY, n integer); INSERT INTO t VALUES (1, 10), (2, 20)",
    );
    let url = table.url();
    let write = |rows: &str, verb: &str, options: &[&str]| {
        piped(&rowproof, rows.as_bytes(), &[&[verb, "-", &url, "t", "--apply"], options].concat())
    };
    write("id,n\n1,10\n2,2", "repair", &[]).assert_exit(2).assert_mentions(&["no line end"]);
    for (verb, options) in
        [("repair", &["--force"][..]), ("refresh", &[][..]), ("refresh", &["--no-undo", "--force"][..])]
    {
        write("id,n\n1,10\n3,30\n", verb, options).assert_exit(2).assert_mentions(&["the source is a pipe"]);
    }
    piped(&rowproof, b"id,n\n1,10\n2,20\n", &["compare", "-", &url, "t"]).assert_exit(0);
    write("id,n\n1,11\n2,20\n3,30\n", "refresh", &[]).assert_exit(0);
}

/// The writer opens the target's pipe first, and fills both by turns.
#[cfg(unix)]
#[test]
fn one_writer_may_feed_two_pipes_which_leave_no_file() {
    let (rowproof, temporary) = (Rowproof::new(), tempfile::tempdir().unwrap());
    let pipes = ["b", "a"].map(|name| rowproof.home().join(name));
    assert!(Command::new("mkfifo").args(&pipes).status().unwrap().success());
    let mut command = rowproof.command(&["compare", "a", "b", "--key", "id"]);
    let child = command.current_dir(rowproof.home()).env("TMPDIR", temporary.path()).spawn().unwrap();
    let mut pipes = pipes.map(|pipe| std::fs::File::create(pipe).unwrap());
    for id in 0..1000 {
        pipes.iter_mut().for_each(|pipe| writeln!(pipe, r#"{{"id":{id},"text":"{id:200}"}}"#).unwrap());
    }
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
    writeln!(pipes[1], r#"{{"id":-7}}"#).unwrap();
    drop(pipes);
    Outcome::of(child).assert_exit(1).assert_mentions(&["missing", "id=-7", "1,001"]);
}
