//! `--help`, and what is made from the same definitions.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::commands;
use crate::cli::Rowproof;

#[test]
fn each_help_leads_with_examples_and_groups_its_options() {
    let rowproof = Rowproof::new();
    for (name, help) in commands() {
        let examples = help.split("\n\n").nth(1).unwrap();
        assert!(
            examples.starts_with("Examples:") && examples.contains(&format!("rowproof {name}")),
            "{help}"
        );
        for example in examples.lines().filter_map(|line| line.strip_prefix("  rowproof ")) {
            // The arguments before --help are parsed, and nothing is run.
            let words = shlex::split(example.split(" > ~").next().unwrap()).unwrap();
            rowproof.run(&Vec::from_iter(words.iter().map(String::as_str).chain(["--help"]))).assert_exit(0);
        }
        let ungrouped = help.split_once("\nOptions:\n").unwrap().1.split(":\n").next().unwrap();
        assert!(ungrouped.lines().filter(|line| line.starts_with("      --")).count() <= 4, "{help}");
    }
}

#[test]
fn each_command_has_a_man_page() {
    let folder = TempDir::new().unwrap();
    Rowproof::new().run(&["manpages", folder.path().to_str().unwrap()]).assert_exit(0);
    let commands = commands();
    assert_eq!(folder.path().read_dir().unwrap().count(), commands.len() + 1);
    for (name, _) in commands {
        let page = fs::read_to_string(folder.path().join(format!("rowproof-{name}.1"))).unwrap();
        assert!(page.contains(".SH EXAMPLES") && page.contains(r"\-\-help"), "{page}");
        let arguments = ["[SOURCE]", "[TARGET]", "[TABLE]"]
            .map(|argument| page.replace(r"\fI", "").replace(r"\fR", "").rfind(argument));
        assert!(arguments.is_sorted(), "{page}");
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let script = Rowproof::new().run(&["completions", "bash"]).assert_exit(0).stdout.clone();
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("script"), script).unwrap();
    let completed = |words: &str| {
        let ask = r#"source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                     _rowproof rowproof "${@: -1}" "${@: -2:1}"; echo -n "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        bash.current_dir(folder.path()).args(["-c", ask, "bash", "rowproof"]).args(words.split(' '));
        String::from_utf8(bash.output().unwrap().stdout).unwrap()
    };
    let asked = ["his", "wor", "repair --trig", "compare --mode ch"];
    assert_eq!(asked.map(completed), ["history", "", "--triggers", "checksum"]);
}

#[test]
fn the_short_help_fits_a_screen_and_points_to_the_long_one() {
    for command in ["compare", "repair", "refresh", "plan", "run"] {
        let help = Rowproof::new().run(&[command, "-h"]).assert_exit(0).stdout.clone();
        assert!(
            help.lines().count() <= 45 && help.contains(&format!("`rowproof {command} --help`")),
            "{help}"
        );
        let last_example = help.split("\n\n").nth(1).unwrap().lines().last().unwrap();
        assert!(last_example.starts_with("  rowproof "), "{help}");
        assert!(help.contains("--output") && !help.contains("--retry-range-fill"), "{help}");
    }
}
