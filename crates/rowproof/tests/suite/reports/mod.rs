//! `--format` and `--output`. Each report is read by a parser of its format.

mod explanations;
mod files;
mod formats;
mod html;
mod records;
mod summary;

use rowproof_testkit::{Engine, Scratch};

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{database, drifted};

const DOCUMENTS: [&str; 5] = ["json", "csv", "junit", "markdown", "html"];
/// Reports quote such a name, as SQL does.
const TABLE: &str = "\"=<b>|`t`&\"";
const COLUMN: &str = "@<i>c";
const MARKUP: &str = "</td><script>]]>```\n# x\u{1}\u{ffff}";

struct Pair {
    source: Scratch,
    target: Scratch,
    rowproof: Rowproof,
}

impl Pair {
    fn of(source: &str, target: &str) -> Pair {
        let [source, target] = [source, target].map(|sql| database(Engine::Sqlite, sql));
        Pair { source, target, rowproof: Rowproof::new() }
    }

    fn drifted() -> Pair {
        let (source, target) = drifted(Engine::Postgres, Engine::MariaDb, 9);
        Pair { source, target, rowproof: Rowproof::new() }
    }

    /// With markup and formulas in names and values, and an identical table.
    fn awkward() -> Pair {
        let start = format!(
            r#"CREATE TABLE same (id integer PRIMARY KEY); CREATE TABLE {TABLE} (id integer PRIMARY KEY, "{COLUMN}" text);
               INSERT INTO {TABLE} VALUES"#
        );
        Pair::of(
            &format!("{start} (1, NULL), (2, '=1+secret'), (3, '{MARKUP}'), (4, 'secret')"),
            &format!("{start} (1, ''), (2, '-5'), (3, 'x ')"),
        )
    }

    fn compare(&self, arguments: &[&str]) -> Outcome {
        self.rowproof.between("compare", &self.source, &self.target, arguments)
    }

    #[track_caller]
    fn report(&self, format: &str, arguments: &[&str], exit: i32) -> String {
        self.compare(&[&["--format", format], arguments].concat()).assert_exit(exit).stdout.clone()
    }

    fn path(&self, name: &str) -> String {
        self.rowproof.home().join(name).display().to_string()
    }
}

fn xml(text: &str) -> roxmltree::Document<'_> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    roxmltree::Document::parse_with_options(text, options).unwrap()
}

/// The text within each element of that name.
fn texts(document: &str, name: &str) -> Vec<String> {
    let text = |node: roxmltree::Node<'_, '_>| {
        node.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect()
    };
    xml(document).descendants().filter(|node| node.has_tag_name(name)).map(text).collect()
}

fn csv_lines(text: &str) -> Vec<Vec<String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}
