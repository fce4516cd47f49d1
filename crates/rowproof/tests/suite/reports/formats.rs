//! What each format holds.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use super::{COLUMN, DOCUMENTS, MARKUP, Pair, TABLE, csv_lines, texts, xml};

#[test]
fn json_is_one_document_with_exact_values_and_the_excluded_tables() {
    let report = Pair::awkward().report("json", &["--exclude-table", "s*"], 1);
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["start"]["version"], 1);
    assert_eq!(report["differences"][2]["source"][COLUMN], MARKUP);
    assert_eq!(report["tables"][0]["changed"], 3);
    assert_eq!(report["run"]["notes"], json!(["excluded tables: `same`"]));
}

#[test]
fn csv_keeps_null_from_empty_text_and_runs_no_formula() {
    let lines = csv_lines(&Pair::awkward().report("csv", &[], 1));
    assert_eq!(lines[0][1..5], [TABLE, "changed", "id=1", &format!("'{COLUMN}")]);
    assert_eq!(lines[0][5..9], ["", "", "null", "value"]);
    assert_eq!(lines[1][5..7], ["'=1+secret", "-5"]);
    assert_eq!(lines[2][5..7], [MARKUP, "x "]);
    let rest = lines[3..].iter().filter(|line| !["explanation", "audit"].contains(&&*line[0]));
    let statuses: Vec<_> = rest.map(|line| format!("{} {}", line[0], line[2])).collect();
    assert_eq!(statuses, ["difference missing", "table different", "table identical", "run different"]);
}

#[test]
fn junit_fails_the_table_that_differs() {
    let report = Pair::awkward().report("junit", &[], 1);
    let document = xml(&report);
    let totals = ["tests", "failures", "errors"].map(|name| document.root_element().attribute(name).unwrap());
    assert_eq!(totals, ["2", "1", "0"]);
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert_eq!(failure.parent().unwrap().attribute("name"), Some(TABLE));
    assert_eq!(failure.attribute("message"), Some("1 missing, 3 changed"));
    assert!(texts(&report, "failure")[0].contains(r"</td><script>]]>```\n# x\u{1}\u{ffff}"));
}

#[test]
fn markdown_sets_names_and_values_as_code() {
    let report = Pair::awkward().report("markdown", &[], 1);
    let events: Vec<_> = Parser::new_ext(&report, Options::ENABLE_TABLES).collect();
    let count = |test: fn(&Event<'_>) -> bool| events.iter().filter(|event| test(event)).count();
    assert_eq!(count(|event| matches!(event, Event::Html(_) | Event::InlineHtml(_))), 0);
    assert_eq!(count(|event| matches!(event, Event::Start(Tag::Heading { .. }))), 3);
    assert_eq!(count(|event| matches!(event, Event::Code(code) if &**code == TABLE)), 2);
    assert_eq!(count(|event| matches!(event, Event::Text(text) if text.contains("<script>"))), 1);
}

#[test]
fn redaction_holds_in_every_format() {
    let pair = Pair::awkward();
    for format in DOCUMENTS {
        assert!(pair.report(format, &[], 1).contains("secret"), "{format}");
        let shown = || pair.rowproof.run(&["show", "--format", format]).assert_exit(1).stdout.clone();
        for report in [pair.report(format, &["--redact"], 1), shown()] {
            assert!(!report.contains("secret") && !report.contains("<svg"), "{report}");
        }
    }
}

#[test]
fn equal_counts_are_not_called_identical() {
    let pair = Pair::drifted();
    for format in ["csv", "junit", "markdown", "html"] {
        assert!(
            pair.report(format, &["--mode", "count"], 0).contains("only counts were compared"),
            "{format}"
        );
    }
}

#[test]
fn a_table_that_a_cap_cut_off_does_not_pass() {
    let tables = "CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (id integer PRIMARY KEY);";
    let pair =
        Pair::of(&format!("{tables} INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1), (2)"), tables);
    let report = pair.compare(&["--format", "junit", "--max-differences", "1", "--threads", "1"]).stdout;
    assert_eq!(texts(&report, "failure").len() + texts(&report, "error").len(), 2, "{report}");
    assert!(report.contains("stopped at 1 difference"), "{report}");
}

#[test]
fn every_command_names_the_excluded_tables() {
    let pair = Pair::awkward();
    for verb in ["compare", "repair", "refresh", "plan"] {
        for format in ["text", "jsonl"] {
            let arguments = ["--exclude-table", "same", "--format", format];
            let outcome = pair.rowproof.between(verb, &pair.source, &pair.target, &arguments);
            outcome.assert_mentions(&["excluded tables: `same`"]);
        }
    }
}

#[test]
fn a_clean_verdict_points_to_its_filter() {
    let pair = Pair::awkward();
    for format in ["markdown", "html"] {
        assert!(pair.report(format, &["--where", "id < 0"], 0).contains("Read this with the 2 notes"));
        assert!(!pair.report(format, &["same"], 0).contains("Read this with"));
    }
}
