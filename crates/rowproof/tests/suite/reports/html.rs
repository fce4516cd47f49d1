//! The page for auditors.

use super::{COLUMN, Pair, TABLE, texts, xml};

#[test]
fn the_page_stands_alone_and_markup_stays_text() {
    let page = Pair::awkward().report("html", &[], 1);
    for node in xml(&page).descendants() {
        assert!(!["script", "link", "img", "b"].contains(&node.tag_name().name()));
        assert!(
            node.attribute("src").is_none() && node.attribute("href").is_none_or(|to| to.starts_with('#'))
        );
    }
    assert_eq!(texts(&page, "h1"), ["1 of 2 tables differs"]);
    assert!(texts(&page, "dt").contains(&TABLE.to_owned()));
    let rows = texts(&page, "tr");
    for cells in ["3", "NULL''", r"'</td><script>]]>```\n# x\u{1}\u{ffff}''x·'"] {
        assert!(rows.contains(&format!("{COLUMN}{cells}")), "{cells} in {rows:?}");
    }
}

#[test]
fn a_stored_run_still_says_what_was_left_out() {
    let tables = "CREATE TABLE t (id integer PRIMARY KEY, x real, y text); CREATE TABLE log (id integer);";
    let pair = Pair::of(&format!("{tables} CREATE TABLE lone (id integer)"), tables);
    pair.compare(&["--exclude-table", "log", "--exclude", "y", "--where", "id < 5", "--tolerance", "x=0.5"]);
    let page = pair.rowproof.run(&["show", "--format", "html"]).assert_exit(1).stdout.clone();
    let items = texts(&page, "li").join("\n");
    for words in
        ["Mode rows", "excluded tables: `log`", "excluded: `y`", "id < 5", "0.5", "only the source has"]
    {
        assert!(items.contains(words), "{words} in {items}");
    }
}

/// Each bar's distance from the first, as a share of the last one's, and its title.
fn bars(key_type: &str, keys: &str) -> Vec<(f64, String)> {
    let table = format!("CREATE TABLE t (id {key_type} PRIMARY KEY);");
    let page =
        Pair::of(&format!("{table} INSERT INTO t {keys}"), &table).report("html", &["--sample", "1"], 1);
    let document = xml(&page);
    let bars = document.descendants().filter(|node| node.has_tag_name("rect"));
    let places: Vec<f64> = bars.map(|bar| bar.attribute("x").unwrap().parse().unwrap()).collect();
    places.iter().map(|x| x / places.last().unwrap()).zip(texts(&page, "rect")).collect()
}

#[test]
fn the_picture_is_to_scale_and_counts_every_difference() {
    let found = bars(
        "integer",
        "VALUES (-9000000000000000000), (-4500000000000000000), (8999999999999999999), (9000000000000000000)",
    );
    assert!(found.len() == 3 && (found[1].0 - 0.25).abs() < 0.03 && found[2].1 == "2 missing", "{found:?}");
    let found = bars("text", &format!("SELECT 'k' || (1000 + n) FROM {}", crate::fixtures::numbers(1000)));
    assert!(found.len() == 10 && found.iter().all(|(_, title)| title == "100 missing"), "{found:?}");
}

#[test]
fn counts_that_a_cap_cut_short_say_so_in_every_format() {
    let pair = Pair::awkward();
    let whole = pair.compare(&["--format", "jsonl"]).records("run").remove(0);
    for from in [&[][..], &["--from", whole["id"].as_str().unwrap()]] {
        let page = pair.report("html", &[&["--max-differences", "1"], from].concat(), 1);
        assert!(page.contains("not read to its end"));
        assert_eq!(texts(&page, "td")[3..6], ["not counted", "not counted", "at least 1"]);
    }
    for (format, words) in [
        ("markdown", "| not counted | not counted | at least 1 | **different** |"),
        ("text", "not counted   not counted   at least 1   different"),
        ("junit", r#"message="at least 1 changed""#),
        ("csv", "at least 1 changed"),
        ("jsonl", r#""at_least":["missing","extra","changed"]"#),
    ] {
        let report = pair.report(format, &["--max-differences", "1"], 1);
        assert!(report.contains(words), "{report}");
        let whole = pair.report(format, &[], 1);
        assert!(
            ["at least", "at_least", "not counted"].iter().all(|words| !whole.contains(words)),
            "{whole}"
        );
    }
    assert!(!pair.report("html", &[], 1).contains("not read to its end"));
}

#[test]
fn tables_that_differ_come_first_and_a_lost_one_is_called_so() {
    let tables = ["a", "b", "c"].map(|name| format!("CREATE TABLE {name} (id integer PRIMARY KEY);"));
    let pair = Pair::of(&(tables.concat() + "INSERT INTO b VALUES (1)"), &tables[..2].concat());
    let lines = ["cmissing from the target-----", "bdifferent10100", "aidentical00000"];
    assert_eq!(texts(&pair.report("html", &[], 1), "tr")[1..4], lines);
    let report = pair.report("markdown", &[], 1);
    assert_eq!(
        Vec::from_iter(report.lines().filter_map(|line| line.strip_prefix("| `")?.get(..1))),
        ["c", "b", "a"]
    );
}
