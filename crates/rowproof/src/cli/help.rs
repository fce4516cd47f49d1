//! How `--help` is laid out, and each command's examples.

use clap::{Arg, Command, CommandFactory};
use rowproof_app::options::Group;

use super::arguments::Arguments;

/// The groups that the command line adds before those of a job's options. Any others come last.
const FIRST_GROUPS: [&str; 4] = ["Writing", "The job", "The proof", "Jobs and self-tests"];

/// What `-h` shows of a command with many options: those that most people need.
const COMMON: &str = "source target tables key exclude columns where exclude_table mode allow_rounding time_zone live \
                      output apply undo script max_changes create var action write_job watch";
const MOST_SHORT_OPTIONS: usize = 20;
const SHORT_EXAMPLES: usize = 3;

const EXAMPLES: &str = include_str!("examples.txt");

/// The definitions from which the parser, the help, the man pages and the completions are all made.
pub fn command() -> Command {
    let whole = |command| with_examples(in_order(command), usize::MAX);
    whole(Arguments::command()).mut_subcommands(whole)
}

/// The same, for `-h`.
pub fn short() -> Command {
    command().mut_subcommands(|command| {
        if command.get_arguments().count() <= MOST_SHORT_OPTIONS {
            return command;
        }
        let notes = command.get_after_help().map(|notes| format!("{notes}\n")).unwrap_or_default();
        let notes = format!("{notes}`rowproof {} --help` lists every option.", command.get_name());
        let shorten = |option: Arg| {
            let is_common = COMMON.split(' ').any(|id| option.get_id() == id) && !option.is_hide_set();
            option.hide(!is_common).help_heading(None)
        };
        with_examples(command.mut_args(shorten).after_help(notes), 2 * SHORT_EXAMPLES)
    })
}

/// Each line of `examples.txt` is a comment or a command, and each paragraph starts with a command's name.
pub fn examples(command: &Command) -> impl Iterator<Item = &'static str> + use<> {
    let named = |paragraph: &'static str| paragraph.strip_prefix(command.get_name())?.strip_prefix(":\n");
    EXAMPLES.split("\n\n").find_map(named).unwrap_or_default().lines()
}

fn with_examples(command: Command, most_lines: usize) -> Command {
    let style = command.get_styles().get_header();
    // Text in the template is not wrapped, so an example can be copied from a narrow terminal.
    let mut lines: Vec<_> = examples(&command).take(most_lines).collect();
    // A comment goes with the command below it, which may have been cut off.
    lines.pop_if(|line| line.starts_with('#'));
    let lines: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    let template = format!(
        "{{about}}\n\n{style}Examples:{style:#}\n{lines}\n{{usage-heading}} {{usage}}\n\n{{all-args}}{{after-help}}"
    );
    command.help_template(template)
}

/// Groups, and a man page's arguments, come in the order of their definitions. `mut_arg` moves one to the end.
fn in_order(command: Command) -> Command {
    let groups = || FIRST_GROUPS.into_iter().chain(Group::ALL.iter().map(|group| group.word()));
    let rank = |heading: &str| groups().position(|group| group == heading).unwrap_or(usize::MAX);
    let place = |option: &Arg| (option.get_help_heading().map(rank), option.get_index());
    let mut options: Vec<_> =
        command.get_arguments().map(|option| (place(option), option.get_id().clone())).collect();
    options.sort_by_key(|(place, _)| *place);
    options.into_iter().fold(command, |command, (_, id)| command.mut_arg(id, |option| option))
}
