//! The commands that the pages show, and those that the program suggests, do what they say.

use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{pages, repository};
use crate::cli::{Outcome, Rowproof};

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A folder that holds the demo's databases.
struct Demo {
    rowproof: Rowproof,
    folder: TempDir,
}

impl Demo {
    fn new() -> Demo {
        let demo = Demo { rowproof: Rowproof::new(), folder: TempDir::new().unwrap() };
        demo.run(&["demo", "."].map(String::from)).assert_exit(0);
        demo
    }

    fn run(&self, words: &[String]) -> Outcome {
        Outcome::of(self.rowproof.command(&[]).args(words).current_dir(&self.folder).spawn().unwrap())
    }
}

#[test]
fn the_references_transcripts_on_the_demos_databases_are_what_the_program_prints() {
    let mut checked = Vec::new();
    let reference = repository().join("docs/reference");
    for (path, page) in pages().into_iter().filter(|(path, _)| path.starts_with(&reference)) {
        for transcript in blocks(&page, "text").filter_map(|block| block.strip_prefix("$ rowproof ")) {
            let (command, shown) = transcript.split_once('\n').unwrap();
            if command.contains("shop.db replica.db") {
                let printed = Demo::new().run(&shlex::split(command).unwrap()).stdout;
                assert!(printed.starts_with(shown), "{}: {command} prints\n{printed}", path.display());
                checked.push(path.clone());
            }
        }
    }
    assert!(checked.contains(&reference.join("explanations.md")));
}

#[test]
fn a_suggested_command_keeps_hidden_characters_when_it_is_pasted() {
    let demo = Demo::new();
    let filter = "id < 100 -- it's a \\n comment!\nAND status <> 'a\u{2028}1\t\u{a0}é' AND '$(x)' <> '`x`'\n";
    let words = ["compare", "shop.db", "replica.db", "orders", "--where", filter].map(String::from);
    let report = demo.run(&words).assert_exit(1).stdout.clone();
    let suggested = report.split_once("To see the fix: rowproof ").unwrap().1;
    let mut shell = Command::new("bash");
    shell.arg("-c").arg(format!("printf '%s\\0' {suggested}")).stdout(Stdio::piped());
    let pasted = Outcome::of(shell.spawn().unwrap()).stdout;
    let expected = ["repair", "shop.db", "replica.db", "orders", "--where", filter.trim()];
    assert_eq!(Vec::from_iter(pasted.split_terminator('\0').map(str::trim)), expected, "{suggested}");
}
