//! What programs and people read: the JSONL records, the text report and the demo.

use rowproof_testkit::Engine;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::Rowproof;
use crate::fixtures::{database, drifted, numbered};

/// The line, with `…` for each value that changes from run to run.
fn steady(line: &str) -> String {
    let record: Value = serde_json::from_str(line).unwrap();
    // It is the last field, and has tests of its own.
    let line =
        line.split_once(r#""audit":"#).map_or(line.to_owned(), |(rest, _)| format!(r#"{rest}"audit":…}}"#));
    let fields = ["id", "rowproof", "started", "checked", "seconds"].into_iter();
    fields.fold(line, |line, field| {
        line.replace(&format!(r#""{field}":{}"#, record[field]), &format!(r#""{field}":…"#))
    })
}

#[test]
fn the_records_have_exactly_the_documented_fields() {
    let orders =
        "CREATE TABLE orders (id int PRIMARY KEY, price decimal(9,2)); INSERT INTO orders VALUES (1, 1)";
    let source = database(Engine::Postgres, &format!("{orders}, (66, 6.00), (67, NULL)"));
    let target = database(Engine::MariaDb, &format!("{orders}, (66, 5.00), (68, 0.50)"));
    let outcome = Rowproof::new().compare(&source, &target, &[]);
    let [from, to] = [&source, &target]
        .map(|side| format!("{}:{}/{}", side.endpoint().host, side.endpoint().port, side.name()));
    let expected = [
        &format!(
            r#"{{"type":"start","version":1,"id":…,"rowproof":…,"started":…,"source":"postgres://{from}","target":"mysql://{to}","mode":"rows"}}"#
        ),
        r#"{"type":"difference","table":"public.orders","kind":"changed","key":{"id":"66"},"columns":["price"],"source":{"id":"66","price":"6"},"target":{"id":"66","price":"5"},"persistence":"unknown","checked":…}"#,
        r#"{"type":"difference","table":"public.orders","kind":"missing","key":{"id":"67"},"columns":[],"source":{"id":"67","price":null},"target":null,"persistence":"unknown","checked":…}"#,
        r#"{"type":"difference","table":"public.orders","kind":"extra","key":{"id":"68"},"columns":[],"source":null,"target":{"id":"68","price":"0.5"},"persistence":"unknown","checked":…}"#,
        r#"{"type":"table","table":"public.orders","target_table":"orders","presence":"both","key_columns":["id"],"verdict":"different","source_rows":3,"target_rows":3,"missing":1,"extra":1,"changed":1,"in_flight":0,"unsettled":0,"method":"stream","notes":[],"explanations":[{"kind":"changed","column":"price","cause":"unexplained","rows":1,"text":"no common cause"},{"kind":"missing","column":null,"cause":"unexplained","rows":1,"text":"no common cause"},{"kind":"extra","column":null,"cause":"unexplained","rows":1,"text":"no common cause"}]}"#,
        r#"{"type":"run","id":…,"verdict":"different","seconds":…,"not_compared":["structure"],"audit":…}"#,
    ];
    assert_eq!(Vec::from_iter(outcome.assert_exit(1).stdout.lines().map(steady)), expected);
    let (start, run) = (&outcome.records("start")[0], &outcome.records("run")[0]);
    assert!(start["id"] == run["id"] && run["seconds"].is_number() && outcome.stderr.is_empty());
    assert!(start["started"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
}

#[test]
fn every_value_is_null_or_a_string_in_its_one_spelling() {
    let table = "CREATE TABLE t (n numeric, f float8, b bool, y bytea, u uuid, ts timestamp, tz timestamptz, s text, z int,
                 PRIMARY KEY (u, b));";
    let row = r"INSERT INTO t VALUES (1.2300e25, 1e-7, true, '\x00AB', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11',
                '2024-01-02 03:04:05.250', '2024-01-02 09:00+09', E'a\n\u2028', NULL)";
    let (source, target) =
        (database(Engine::Postgres, &format!("{table}{row}")), database(Engine::Postgres, table));
    let (outcome, uuid) =
        (Rowproof::new().compare(&source, &target, &[]), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11");
    let expected = json!({
        "n": "12300000000000000000000000", "f": "0.0000001", "b": "true", "y": "0x00ab", "u": uuid,
        "ts": "2024-01-02T03:04:05.25", "tz": "2024-01-02T00:00:00Z", "s": "a\n\u{2028}", "z": null,
    });
    assert_eq!(outcome.records("difference")[0]["source"], expected);
    outcome.assert_differences(&[&format!(r#"missing t ["{uuid}","true"]"#)]);
}

#[test]
fn every_filter_exclusion_and_allowance_is_in_the_notes() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, touched int, width float8, name text, unchosen int, at timestamp";
    let source = database(Engine::Postgres, &format!("{table}); INSERT INTO t (id, width) VALUES (1, 0.1)"));
    let narrower = table.replace("float8", "real").replace("timestamp", "timestamptz");
    let target = database(
        Engine::Postgres,
        &format!("{narrower}, spare int); INSERT INTO t (id, width) VALUES (1, 0.2)"),
    );
    let options = "--where=id>0 --target-where=id<9 --exclude=touched --columns=width,name,at --tolerance=0.25 \
                   --trim=name --empty-is-null --zero-date-is-null --time-zone=Asia/Tokyo";
    let outcome = Rowproof::new().compare(&source, &target, &Vec::from_iter(options.split_whitespace()));
    let notes = outcome.assert_exit(0).records("table")[0]["notes"].to_string();
    let words = "id>0|id<9|`touched`|`unchosen`|`spare`|0.25|trailing spaces|empty text|zero date|Asia/Tokyo|1 row only";
    assert_eq!(Vec::from_iter(words.split('|').filter(|word| !notes.contains(word))), [""; 0], "{notes}");
}

#[test]
fn the_report_shows_what_cannot_be_seen_and_sends_no_control_codes() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES";
    let source = database(Engine::Sqlite, &format!("{table} (1, 'paid'), (2, 'a'), (3, 'b'), (4, 'NULL')"));
    let target = database(
        Engine::Sqlite,
        &format!("{table} (1, 'paid '), (2, 'a\u{200b}'), (3, '\u{1b}[2J\r'), (4, NULL)"),
    );
    let outcome = Rowproof::new().between("compare", &source, &target, &[]);
    outcome.assert_exit(1).assert_mentions(&["'paid'", "'paid '", "'NULL'", "different"]);
    assert!(!outcome.stdout.contains(['\u{1b}', '\r', '\u{200b}']), "{:?}", outcome.stdout);
}

#[test]
fn the_demo_finds_its_drift_and_every_command_that_it_suggests_runs() {
    let (rowproof, folder) = (Rowproof::new(), TempDir::new().unwrap());
    let path = folder.path().join("a shop").display().to_string();
    let demo = rowproof.run(&["demo", &path]);
    demo.assert_exit(0).assert_mentions(&["missing", "changed", "identical", "different", "America/Denver"]);
    let commands: Vec<_> =
        demo.stdout.lines().filter_map(|line| line.trim_start().strip_prefix("rowproof ")).collect();
    assert!(commands.len() >= 3, "{}", demo.stdout);
    for words in commands.into_iter().map(|command| shlex::split(command).unwrap()) {
        let outcome = rowproof.run(&Vec::from_iter(words.iter().map(String::as_str)));
        assert!(matches!(outcome.code, Some(0 | 1)), "{words:?}: {}", outcome.stderr);
    }
    rowproof.run(&["demo", &path]).assert_exit(2).assert_mentions(&["exists already"]);
}

#[test]
fn a_report_that_compared_no_values_does_not_say_identical() {
    let source = database(Engine::Sqlite, &numbered(3));
    let target = database(Engine::Sqlite, &(numbered(3) + "UPDATE t SET v = 9"));
    for (mode, words) in [("count", "only counts were compared"), ("keys", "only keys were compared")] {
        let outcome = Rowproof::new().between("compare", &source, &target, &["--mode", mode]);
        let report = &outcome.assert_exit(0).stdout;
        assert!(report.lines().last().unwrap().contains(words) && !report.contains("identical"), "{report}");
    }
}

#[test]
fn the_plan_breaks_long_queries_outside_their_quotes() {
    let [source, target] = [(); 2].map(|()| database(Engine::Postgres, &numbered(3)));
    let text = format!("'{}'", "a b ".repeat(15));
    let filter = format!("filler <> {text}");
    let outcome =
        Rowproof::new().between("plan", &source, &target, &["--method", "digest", "--where", &filter, "-v"]);
    let plan = &outcome.assert_exit(0).stdout;
    let table: Vec<_> =
        plan.lines().filter(|line| line.starts_with(' ') && !line.contains("note:")).collect();
    assert!(table.iter().all(|line| line.len() <= 100), "{plan}");
    assert_eq!(table.iter().filter(|line| line.contains(&text)).count(), 2, "{plan}");
    let quiet = Rowproof::new().between("plan", &source, &target, &[]).assert_exit(0).stdout.clone();
    assert!(plan.contains("SELECT") && !quiet.contains("SELECT"), "{quiet}");
}

#[test]
fn a_long_run_without_a_terminal_says_now_and_then_how_far_it_is() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 9);
    let rowproof = Rowproof::new();
    let waiting = ["compare", &source.url(), &target.url(), "--retry-delay", "100s", "--retry-max", "1"];
    let mut child = rowproof.command(&waiting).spawn().unwrap();
    let mut line = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(child.stderr.take().unwrap()), &mut line)
        .unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(line.starts_with("progress: ") && line.contains("rechecking"), "{line}");
}
