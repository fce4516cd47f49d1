//! A run that differs only in structure reads as different in every output, and stays so when it is stored.

use rowproof::{Comparison, Kind, Mode, Object, Verdict};
use rowproof_testkit::{Engine, Scratch};
use serde_json::{Value, json};

use super::assert_finds;
use crate::cli::Rowproof;
use crate::fixtures::database;
use crate::serve::Served;

const TABLES: &str = "CREATE TABLE t (id integer PRIMARY KEY, n integer); INSERT INTO t VALUES (1, 1);
                      CREATE TABLE u (id integer PRIMARY KEY);";
const FOUND: [&str; 2] = ["missing index t.<b>by_n +", "missing view v"];

fn pair() -> (Scratch, Scratch) {
    let lost = r#"CREATE INDEX "<b>by_n" ON t (n); CREATE VIEW v AS SELECT 1"#;
    (database(Engine::Sqlite, &format!("{TABLES} {lost}")), database(Engine::Sqlite, TABLES))
}

#[test]
fn every_format_of_a_stored_run_has_the_differences() {
    let ((source, target), rowproof) = (pair(), Rowproof::new());
    let first = rowproof.compare(&source, &target, &["--structure"]);
    assert_finds(&first, &FOUND);
    let show = |format: &str| rowproof.run(&["show", "--format", format]).assert_exit(1).stdout.clone();
    let lines = |text: &str| {
        Vec::from_iter(text.lines().filter(|it| it.contains(r#""type":"structure""#)).map(str::to_owned))
    };
    assert_eq!(lines(&show("jsonl")), lines(&first.stdout));
    let lead = r#"{"type":"structure","table":"t","object":"index","kind":"missing","name":"<b>by_n","source":"index (n)","target":null,"statement":"CREATE INDEX"#;
    assert!(lines(&first.stdout)[0].starts_with(lead), "{}", first.stdout);
    let table = first.records("table").into_iter().find(|table| table["table"] == "t").unwrap();
    assert_eq!((&table["verdict"], &table["structure"]), (&json!("different"), &json!(1)));

    let document: Value = serde_json::from_str(&show("json")).unwrap();
    assert_eq!(document["structure"], json!(first.records("structure")));
    let text = show("text");
    let sentence = "1 of 2 tables differs, and the structure has 1 difference outside the tables";
    for words in [
        "  missing  index <b>by_n\n           source   index (n)\n           to mend  CREATE INDEX",
        sentence,
    ] {
        assert!(text.contains(words) && show("markdown").contains(words), "{words} in {text}");
    }
    assert!(!text.contains("rowproof repair"), "{text}");
    let (junit, html, csv) = (show("junit"), show("html"), show("csv"));
    assert!(junit.contains(r#"tests="3" failures="2""#) && junit.contains("missing  view v"), "{junit}");
    assert!(
        html.contains("index &lt;b&gt;by_n") && html.contains("view v") && !html.contains("<b>"),
        "{html}"
    );
    assert!(
        csv.contains(r#""structure","t","missing","index","<b>by_n","index (n)","""#)
            && csv.contains(r#""structure","","missing","view","v","#),
        "{csv}"
    );
    assert_eq!(rowproof.run(&["history", "--format=jsonl"]).records("stored_run")[0]["differences"], 2);
}

#[test]
fn a_view_alone_makes_the_run_differ() {
    let ((source, target), rowproof) = (pair(), Rowproof::new());
    let run = |format: &str| {
        rowproof.between("structure", &source, &target, &["--ignore=index", "--format", format])
    };
    run("text")
        .assert_exit(1)
        .assert_mentions(&["same structure", "The structure has 1 difference outside the tables"]);
    run("junit").assert_exit(1).assert_mentions(&[r#"tests="3" failures="1""#]);
}

#[test]
fn a_repair_from_the_run_mends_rows_and_says_what_it_leaves() {
    let ((source, target), rowproof) = (pair(), Rowproof::new());
    let repair = || {
        let run = rowproof.compare(&source, &target, &["--structure"]).records("run").remove(0);
        rowproof.run(&["repair", "--from", run["id"].as_str().unwrap(), "--apply"])
    };
    target.execute("INSERT INTO u VALUES (5)");
    repair().assert_exit(0).assert_mentions(&["also found 2 differences in structure"]);
    repair().assert_exit(2).assert_mentions(&["differs only in structure"]);
}

#[test]
fn a_resumed_run_still_compares_the_structure() {
    let ((source, target), rowproof) = (pair(), Rowproof::new());
    target.execute("ALTER TABLE t RENAME n TO m");
    rowproof.compare(&source, &target, &["--structure", "--ignore=view"]).assert_exit(2);
    target.execute("ALTER TABLE t RENAME m TO n");
    assert_finds(&rowproof.run(&["compare", "--resume", "--format=jsonl"]), &FOUND[..1]);
}

#[test]
fn the_library_gives_each_difference() {
    let (source, target) = pair();
    let comparison = Comparison::new(source.url(), target.url());
    for comparison in [comparison.clone().structure(), comparison.mode(Mode::Structure)] {
        let report = comparison.ignore(Object::View, Some("other")).run(|_| {}).unwrap();
        let found =
            report.structure().map(|it| (it.table(), it.object(), it.kind(), it.statement().is_some()));
        let wanted =
            [(Some("t"), Object::Index, Kind::Missing, true), (None, Object::View, Kind::Missing, false)];
        assert_eq!((report.verdict(), Vec::from_iter(found)), (Verdict::Different, wanted.to_vec()));
    }
}

#[test]
fn a_served_job_shows_them_on_its_page_and_in_the_api() {
    let ((source, target), mut served) = (pair(), Served::new());
    served.write_job("shop", &source, &target, "[defaults]\nstructure = true\nignore = ['trigger']");
    served.start(&[]);
    let run = served.run_now("shop");
    let full = served.json(&format!("/api/v1/runs/{run}"));
    assert_eq!(
        full["structure"],
        json!(served.rowproof.run(&["show", "--format=jsonl"]).records("structure"))
    );
    assert_eq!((&full["run"]["verdict"], &full["run"]["differences"]), (&json!("different"), &json!(2)));
    assert_eq!((&full["tables"][0]["structure"], &full["tables"][0]["changed"]), (&json!(1), &json!(0)));
    for path in [format!("/runs/{run}"), format!("/runs/{run}/tables/0")] {
        assert!(served.request("GET", &path).1.contains("index &lt;b&gt;by_n"), "{path}");
    }
}
