//! Whether the output that a page shows is what was printed.
//!
//! Each line that is shown must be a whole line that was printed, in the same order. Lines may be left out, and `…` stands
//! for any text within one. Spacing may differ, and so may the ids, durations, log positions and times that no two runs share.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;

const RUN_ID: &str = r"\d{8}-\d{6}-[0-9a-f]{6}";

/// Where a page's line has one of these, any text of the same form may be printed.
const VARYING: [&str; 5] = [
    RUN_ID,
    r"\d+(?:\.\d+)? s(?: ago)?\)",
    r"LSN [0-9A-F]+/[0-9A-F]+",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d",
    r"as of (?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d",
];

static FORMS: LazyLock<[Regex; 5]> = LazyLock::new(|| VARYING.map(|form| Regex::new(form).unwrap()));

/// The real id of each run whose id the page has shown.
#[derive(Default)]
pub struct RunIds(BTreeMap<String, String>);

impl RunIds {
    /// Looks for `shown` after the first `seen` lines. Gives the number of lines up to its last, or the line that is absent.
    pub fn find(&mut self, shown: &str, printed: &str, mut seen: usize) -> Result<usize, String> {
        let printed: Vec<_> = printed.lines().collect();
        for line in shown.lines().filter(|line| !["", "…"].contains(&line.trim())) {
            let pattern =
                Regex::new(&format!("^{}$", regex_lite::escape(&masked(line)).replace('…', ".*"))).unwrap();
            seen += 1 + printed[seen..].iter().position(|it| pattern.is_match(&masked(it))).ok_or(line)?;
            for (id, real) in FORMS[0].find_iter(line).zip(FORMS[0].find_iter(printed[seen - 1])) {
                if *self.0.entry(id.as_str().into()).or_insert_with(|| real.as_str().into()) != real.as_str()
                {
                    return Err(format!("{line} (the page has used that id for another run)"));
                }
            }
        }
        Ok(seen)
    }

    pub fn real(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (shown, real)| text.replace(shown, real))
    }
}

fn masked(line: &str) -> String {
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
    FORMS.iter().fold(line, |line, form| form.replace_all(&line, "¤").into_owned())
}

#[test]
fn only_what_varies_between_runs_may_differ() {
    let printed = "orders   12   different\nid=1  2026-03-01 00:09:44\nrun 20270101-024933-eff89d (0.5 s).\n";
    let is_found = |shown| RunIds::default().find(shown, printed, 0).is_ok();
    assert!(is_found("orders 12 different\nrun 20260301-020000-000000 (12 s).") && is_found("id=1 …"));
    for wrong in ["orders 13 different", "orders 12", "id=1 2026-03-01 00:09:45", "id=1 …\norders …"] {
        assert!(!is_found(wrong), "{wrong}");
    }
}
