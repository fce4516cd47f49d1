//! The options' page and the job files' schema are made from the program's own declarations.
//!
//! After a change to an option or its help, `ROWPROOF_REWRITE=1 cargo test -p rowproof manual::options` writes both anew.

use std::fs;

use indexmap::IndexMap;
use rowproof_app::Action;
use rowproof_app::options::{self, Group, Spec};

use super::{commands, repository};
use crate::cli::Rowproof;

/// The page is written by hand down to this line.
const MARKER: &str = "<!-- Generated from here on, by crates/rowproof/tests/suite/manual/options.rs -->\n";

#[test]
fn the_options_page_is_current() {
    let page = fs::read_to_string(repository().join("docs/reference/options.md")).unwrap();
    let introduction = page.split_once(MARKER).unwrap().0;
    let flags = flags();
    let groups: String = groups().map(|group| job_options(group, &flags)).collect();
    assert_current(
        "docs/reference/options.md",
        &[introduction, MARKER, &groups, &other_flags(&flags)].concat(),
    );
}

#[test]
fn the_published_schema_is_current() {
    assert_current("docs/job.schema.json", &Rowproof::new().run(&["schema"]).assert_exit(0).stdout);
}

fn assert_current(file: &str, expected: &str) {
    let path = repository().join(file);
    if std::env::var_os("ROWPROOF_REWRITE").is_some() {
        fs::write(&path, expected).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap() == expected;
    assert!(is_current, "{file} is out of date: run this test again with ROWPROOF_REWRITE=1");
}

/// One entry of a command's `--help`.
#[derive(PartialEq, Eq, Hash)]
struct Flag {
    /// `--retry-max <N>`.
    usage: String,
    help: String,
}

/// Each flag, with the commands that describe it in the same words.
type Flags = IndexMap<Flag, Vec<String>>;

fn flags() -> Flags {
    let mut flags = Flags::new();
    for (command, help) in commands() {
        for flag in help.split("\n\n").flat_map(entries) {
            flags.entry(flag).or_default().push(command.clone());
        }
    }
    flags
}

/// The flags under one heading of the help. The lines that continue an entry are indented further than its first.
fn entries(section: &str) -> Vec<Flag> {
    let mut flags = Vec::<Flag>::new();
    for line in section.lines() {
        if line.starts_with("      --") || line.starts_with("  -") {
            let (usage, help) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
            flags.push(Flag { usage: usage.to_owned(), help: help.trim().to_owned() });
        } else if let Some(flag) = flags.last_mut() {
            flag.help = format!("{} {}", flag.help, line.trim()).trim().to_owned();
        }
    }
    flags
}

impl Flag {
    fn is(&self, spec: &Spec) -> bool {
        self.usage.split(' ').next() == Some(spec.flag().as_str()) && self.help.starts_with(spec.help())
    }

    /// The cells for its usage, its default and what it does.
    fn cells(&self) -> [String; 3] {
        let (help, values) = without_note(&self.help, "possible values");
        let (help, default) = without_note(help, "default");
        let values = values.map(|values| format!(" One of `{}`.", values.replace(", ", "`, `")));
        [
            format!("`{}`", self.usage.replace(['<', '>'], "").trim_end_matches("...")),
            as_markdown(default.unwrap_or_default()),
            format!("{}.{}", as_markdown(help), values.unwrap_or_default()),
        ]
    }
}

/// Takes `[label: note]` off the end of a flag's help.
fn without_note<'a>(help: &'a str, label: &str) -> (&'a str, Option<&'a str>) {
    let parts = help.strip_suffix(']').and_then(|help| help.split_once(&format!(" [{label}: ")));
    parts.map_or((help, None), |(help, note)| (help, Some(note)))
}

/// Sets flags as code, and keeps other punctuation from being read as markup. What is in backticks is code already.
fn as_markdown(text: &str) -> String {
    let word = |word: &str| {
        if !word.starts_with("--") {
            return word.replace('*', r"\*").replace('<', r"\<");
        }
        let end = word.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(word.len());
        format!("`{}`{}", &word[..end], &word[end..])
    };
    let part = |(at, part): (usize, &str)| match at % 2 {
        0 => Vec::from_iter(part.split(' ').map(word)).join(" "),
        _ => part.to_owned(),
    };
    Vec::from_iter(text.split('`').enumerate().map(part)).join("`").replace('|', r"\|")
}

/// Those of a comparison come first, since every reader needs them.
fn groups() -> impl Iterator<Item = Group> {
    let last = [Group::Writing, Group::Watching];
    Group::ALL.iter().copied().filter(move |group| !last.contains(group)).chain(last)
}

fn job_options(group: Group, flags: &Flags) -> String {
    let row = |spec: &Spec| {
        let [usage, default, help] = flags.keys().find(|flag| flag.is(spec)).unwrap().cells();
        let mark = if spec.is_for_tables() { "†" } else { "" };
        format!("| {usage} | `{}`{mark} | {default} | {help}{} |\n", spec.key(), restriction(spec))
    };
    let rows: String = options::ALL.iter().filter(|spec| spec.group == group).map(row).collect();
    format!("\n## {}\n\n| flag | job key | default | what it does |\n|---|---|---|---|\n{rows}", group.word())
}

/// Names the actions that take an option, unless they are the usual ones for its group.
fn restriction(spec: &Spec) -> String {
    let implied: &[Action] = match spec.group {
        Group::Writing => &[Action::Repair, Action::Refresh],
        Group::Watching => &[Action::Watch],
        _ => Action::ALL,
    };
    let taking: Vec<_> = spec.actions.iter().map(|action| action.word()).collect();
    if spec.actions == implied { String::new() } else { format!(" Only for {}.", taking.join(", ")) }
}

fn other_flags(flags: &Flags) -> String {
    let every_command = flags.values().map(Vec::len).max().unwrap();
    let row = |(flag, commands): (&Flag, &Vec<String>)| {
        let [usage, default, help] = flag.cells();
        let commands = if commands.len() == every_command { "all".to_owned() } else { commands.join(", ") };
        format!("| {commands} | {usage} | {default} | {help} |\n")
    };
    let is_other = |(flag, _): &(&Flag, _)| !options::ALL.iter().any(|spec| flag.is(spec));
    let rows: String = flags.iter().filter(is_other).map(row).collect();
    format!(
        "\n## Flags of particular commands\n\n| command | flag | default | what it does |\n|---|---|---|---|\n{rows}"
    )
}
