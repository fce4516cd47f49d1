//! Every flag that a message or a page names exists.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{commands, files_under, has_extension, pages, repository, with_text};

/// Other programs' flags, which are allowed except straight after one of our commands.
const FOREIGN: &[(&str, &str)] = &[
    ("any command that starts an agent", "--name"),
    ("aws", "--profile"),
    (
        "cargo",
        "--all-features --example --features --git --locked --no-default-features --nocapture --open --path --release",
    ),
    (
        "cargo xtask",
        "--all-servers --install-peers --mysql --newest-servers --no-peers --pair --peer-rounds --python --quick --rounds --scale",
    ),
    ("docker", "--file --tag"),
    ("kubectl", "--cascade --follow --from-file --pod-running-timeout --replicas"),
    ("mysql", "--batch"),
    ("pt-table-sync", "--execute --print"),
    ("systemctl", "--now"),
    ("tar", "--no-overwrite-dir --strip-components"),
    ("useradd", "--home-dir --system"),
    ("the hidden worker command", "--table"),
];

fn flags_in(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let is_flag =
        |word: &&str| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_lowercase));
    words.filter(is_flag).collect()
}

fn flags_by_command() -> BTreeMap<String, BTreeSet<String>> {
    let defined = |help: &str| {
        let options = help.lines().filter(|line| line.starts_with("      --") || line.starts_with("  -"));
        options.map(|line| flags_in(line)[0].to_owned()).collect()
    };
    commands().into_iter().map(|(name, help)| (name, defined(&help))).collect()
}

/// The code that is shipped, without its tests.
pub(super) fn sources() -> Vec<(PathBuf, String)> {
    let crates = repository().join("crates");
    let is_shipped = |path: &PathBuf| {
        let within = path.strip_prefix(&crates).unwrap().to_str().unwrap();
        within.contains("/src/") && !["tests", "testkit/", "bench/"].iter().any(|part| within.contains(part))
    };
    let files = files_under(&crates).into_iter().filter(is_shipped);
    files.filter(|path| has_extension(path, &["rs", "txt", "yaml"])).map(with_text).collect()
}

/// Each of our commands in the line, with the text that can be taken for its arguments.
fn invocations(line: &str) -> impl Iterator<Item = (&str, &str)> {
    line.split("rowproof ").skip(1).filter_map(|rest| {
        let (verb, arguments) = rest.split(['`', '|', '#', ';']).next()?.split_once(' ')?;
        Some((verb, arguments))
    })
}

#[test]
fn every_flag_in_a_message_or_a_page_exists() {
    let own = flags_by_command();
    let foreign = FOREIGN.iter().flat_map(|(_, flags)| flags.split(' '));
    let known: BTreeSet<_> =
        own.values().flatten().map(String::as_str).chain(foreign).chain(["--version"]).collect();
    let (mut wrong, mut seen) = (Vec::new(), 0);
    for (path, text) in pages().into_iter().chain(sources()) {
        for (at, line) in text.replace("--{side}-", "--source-").lines().enumerate() {
            let mut report = |what: String| wrong.push(format!("{}:{}: {what}", path.display(), at + 1));
            seen += flags_in(line).len();
            for flag in flags_in(line).into_iter().filter(|flag| !known.contains(flag)) {
                report(format!("there is no {flag}; if it is another program's, add it to FOREIGN"));
            }
            for (verb, arguments) in invocations(line) {
                let lacks = |flag: &&str| own.get(verb).is_some_and(|flags| !flags.contains(*flag));
                flags_in(arguments)
                    .into_iter()
                    .filter(lacks)
                    .for_each(|flag| report(format!("{verb} has no {flag}")));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(seen > 300, "only {seen} flags were found");
}

#[test]
fn the_manual_names_every_flag() {
    let pages = pages();
    let named: BTreeSet<_> = pages.iter().flat_map(|(_, text)| flags_in(text)).collect();
    let own: BTreeSet<_> = flags_by_command().into_values().flatten().collect();
    let unnamed: Vec<_> = own.iter().filter(|flag| !named.contains(flag.as_str())).collect();
    assert!(unnamed.is_empty(), "{unnamed:?}");
}
