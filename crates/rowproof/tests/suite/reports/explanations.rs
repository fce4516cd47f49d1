//! Explanations in each report, and `show`'s filters.

use serde_json::{Value, json};

use super::{DOCUMENTS, Pair, csv_lines, texts};
use crate::cli::Outcome;
use crate::fixtures::numbers;

/// In `t`, ids 0 to 49 have `<i>note` cut, 100 to 139 are missing, and 7 and 60 have another `total`. `u` lacks one
/// row, and `same` is identical.
fn explained() -> Pair {
    let tables = format!(
        r#"CREATE TABLE t (id integer PRIMARY KEY, "<i>note" text, total integer);
           INSERT INTO t SELECT n, '=secret<b> number ' || n, n * 37 % 101 FROM {};
           CREATE TABLE u (region text, id integer, PRIMARY KEY (region, id));
           INSERT INTO u VALUES ('E U', 1), ('E U', 2);
           CREATE TABLE same (id integer PRIMARY KEY);"#,
        numbers(200)
    );
    let drift = r#"UPDATE t SET "<i>note" = substr("<i>note", 1, 12) WHERE id < 50;
        DELETE FROM t WHERE id BETWEEN 100 AND 139; DELETE FROM u WHERE id = 2;
        UPDATE t SET total = 9871 WHERE id = 7; UPDATE t SET total = 313 WHERE id = 60;"#;
    Pair::of(&tables, &(tables.clone() + drift))
}

impl Pair {
    #[track_caller]
    fn show(&self, line: &str) -> Outcome {
        let words = shlex::split(line).unwrap();
        self.rowproof.run(&Vec::from_iter(["show"].into_iter().chain(words.iter().map(String::as_str))))
    }

    /// The last value of each key that `filter` passes.
    #[track_caller]
    fn ids(&self, filter: &str) -> Vec<u32> {
        let shown = self.show(&format!("{filter} --format jsonl")).assert_exit(1).differences();
        shown.iter().map(|it| it.key.last().unwrap().as_ref().unwrap().parse().unwrap()).collect()
    }
}

#[test]
fn the_report_gives_each_cause_one_row_and_a_small_table_all_its_rows() {
    let pair = explained();
    let report = pair.report("text", &[], 1);
    let expected = "
t: 51 changed, 40 missing
  <i>note  50 rows  cut to 12 characters
                    id=0  '=secret<b> number 0' → '=secret<b> n'
  total     2 rows  no common cause
                    id=7  57 → 9871
  missing  40 rows  ids 100 to 139
                    id=100

u: 1 missing
  missing  region='E U' id=2
";
    assert!(report.contains(expected), "{report}");
    let (command, others) = report.split_once("run: rowproof show ").unwrap().1.split_once(" (or ").unwrap();
    assert!(pair.ids(command).len() == 50 && others.starts_with("key_range, unexplained)"), "{report}");
    assert!(pair.show("").stdout.contains(expected));
    pair.show("--sample 3").assert_mentions(&["cut to 12 characters", "changed  id=2", "and 88 more"]);
}

#[test]
fn every_format_has_the_explanations_as_text_even_if_no_row_was_stored() {
    let pair = explained();
    let table = &pair.compare(&["t", "--format=jsonl", "--max-stored=0"]).records("table")[0];
    let cut = json!({"kind": "changed", "column": "<i>note", "cause": "truncated", "rows": 50, "text": "cut to 12 characters"});
    assert_eq!(table["explanations"][0], cut);
    let shown = |format: &str| pair.show(&format!("--format {format}")).assert_exit(1).stdout.clone();
    assert_eq!(
        serde_json::from_str::<Value>(&shown("json")).unwrap()["tables"][0]["explanations"],
        table["explanations"]
    );
    let line =
        ["explanation", "t", "changed", "truncated", "<i>note", "50", "", "", "", "cut to 12 characters"];
    assert_eq!(csv_lines(&shown("csv"))[0], line);
    let row = "<i>note50 rowscut to 12 charactersid=0  '=secret<b> number 0' → '=secret<b> n'truncated";
    assert!(texts(&shown("html"), "tr").contains(&row.to_owned()), "{}", shown("html"));
    for report in [texts(&shown("junit"), "failure").remove(0), shown("markdown"), shown("text")] {
        assert!(report.contains("  <i>note  50 rows  cut to 12 characters\n"), "{report}");
    }
}

#[test]
fn redaction_keeps_values_out_of_explanations_and_their_samples_in_reports_and_the_store() {
    let table =
        "CREATE TABLE t (id integer PRIMARY KEY, v text); INSERT INTO t SELECT n + 7319000, 'zq7' || n FROM";
    let table = format!("{table} {};", numbers(200));
    let drift = "UPDATE t SET v = 'zq7 default' WHERE id < 7319050; DELETE FROM t WHERE id BETWEEN 7319100 AND 7319139";
    let pair = Pair::of(&table, &(table.clone() + drift));
    let has_value = |text: &str| ["zq7", "7319", "7,319"].iter().any(|value| text.contains(value));
    let plain = &pair.compare(&["--no-store", "--format=jsonl"]).records("table")[0]["explanations"];
    assert!(plain.as_array().unwrap().iter().all(|it| has_value(it["text"].as_str().unwrap())), "{plain}");
    // The other figures of a report are random, and could hold those digits.
    let has_value =
        |text: &str| ["zq7", "7319100", "7319000", "7,319,"].iter().any(|value| text.contains(value));
    for format in DOCUMENTS.into_iter().chain(["text", "jsonl"]) {
        for report in [pair.report(format, &["--redact"], 1), pair.show(&format!("--format {format}")).stdout]
        {
            assert!(!has_value(&report) && report.contains("40"), "{report}");
        }
    }
    for file in pair.rowproof.home().read_dir().unwrap() {
        assert!(!has_value(&String::from_utf8_lossy(
            &std::fs::read(file.unwrap().path()).unwrap_or_default()
        )));
    }
    pair.show("--cause key_range").assert_exit(2).assert_mentions(&["was redacted"]);
    let report = pair.show("").stdout;
    let sample = report.split_whitespace().find(|word| word.starts_with("id=")).unwrap();
    assert_eq!(pair.show(&format!("--key \"{sample}\" --format jsonl")).differences().len(), 1, "{report}");
}

#[test]
fn filters_combine_and_a_cause_lists_exactly_the_rows_that_it_counted() {
    let pair = explained();
    pair.compare(&[]).assert_exit(1);
    assert_eq!(pair.ids("--cause truncated"), Vec::from_iter(0..50));
    assert_eq!(pair.ids("--cause key_range --column id --table T"), Vec::from_iter(100..140));
    assert_eq!(pair.ids("--cause unexplained"), [7, 60, 2]);
    assert_eq!(pair.ids("--cause unexplained --kind missing,extra"), [2]);
    assert_eq!(pair.ids("--cause truncated --column total"), [0; 0]);
    assert_eq!(pair.ids("--column total"), [7, 60]);
    assert_eq!(pair.ids("--table u --table same"), [2]);
    assert_eq!(pair.ids("--key 7 --key id=101 --key -1"), [7, 101]);
    for key in ["E U", "E U,2", "region='E U' id=2", "region='E U'"] {
        assert_eq!(pair.ids(&format!("--key \"{key}\"")), [2]);
    }
    pair.show("--key 60").assert_mentions(&["no common cause", "target 313", "passes 1 of 91 differences"]);
    assert_eq!(pair.show("--cause truncated").stdout.matches("changed  id=").count(), 50);
}

#[test]
fn a_filtered_report_says_so_and_keeps_the_runs_verdict() {
    let pair = explained();
    pair.compare(&[]).assert_exit(1);
    for filter in ["--table same", "--kind extra"] {
        for format in DOCUMENTS.into_iter().chain(["text", "jsonl"]) {
            let shown = pair.show(&format!("{filter} --format {format}"));
            shown
                .assert_exit(1)
                .assert_mentions(&[&format!("Filtered by {filter}, which passes 0"), "different"]);
            assert!(
                !shown.stdout.contains("is identical") && !shown.stdout.contains("failures=\"0\""),
                "{format}"
            );
        }
    }
    pair.rowproof.between("repair", &pair.source, &pair.target, &["--apply"]).assert_exit(0);
    assert_eq!(pair.show("--kind missing --format jsonl").assert_exit(0).differences().len(), 41);
    pair.show("--table u").assert_mentions(&["Filtered by --table u, which passes 1 differing row", "id=2"]);
}

#[test]
fn a_name_that_the_run_lacks_is_an_error_that_touches_no_file() {
    let pair = explained();
    pair.compare(&["--output", &pair.path("old.html")]).assert_exit(1);
    for (filter, words) in [
        ("--table sane", ["has no table `sane`", "did you mean `same`"]),
        ("--table u --column total", ["has no compared column `total`", "id, region"]),
        ("--cause mojibake", ["found no cause `mojibake`", "truncated, key_range, unexplained"]),
        ("--cause cut", ["invalid value", "time_zone"]),
    ] {
        pair.show(&format!("{filter} --output {}", pair.path("old.html")))
            .assert_exit(2)
            .assert_mentions(&words);
    }
    assert!(std::path::Path::new(&pair.path("old.html")).exists());
}

#[test]
fn the_library_gives_the_explanations_redacted_if_asked() {
    let pair = explained();
    let mut job = rowproof::Job::new(rowproof::Action::Compare, pair.source.url(), pair.target.url());
    (job.tables, job.options.no_store) = (vec!["t".to_owned()], true);
    for is_redacted in [false, true] {
        job.options.redact = is_redacted;
        let report = rowproof::run(&job, &mut |_: rowproof::Difference<'_>| {}).unwrap();
        let range = report.tables().next().unwrap().explanations().last().unwrap();
        assert_eq!(
            (range.cause(), range.column(), range.rows()),
            (rowproof::Reason::KeyRange, Some("id"), 40)
        );
        assert_eq!(range.text().contains("139"), !is_redacted);
        assert_eq!(range.sample_key().unwrap()[0].1.as_deref() == Some("100"), !is_redacted);
        assert!(
            report
                .audit()
                .iter()
                .any(|(name, value)| name == "source version" && value.starts_with("SQLite"))
        );
    }
}
