//! From arguments to an exit status.

mod agent;
mod arguments;
mod between;
mod completions;
mod demo;
mod flags;
#[cfg(test)]
mod fuzz;
mod help;
mod log;
mod manpages;
mod progress;
mod python;
mod run;
mod screen;
mod serve;
mod signals;
mod stderr_terminal;
mod stored;
mod terminal;
mod watch;

use std::process::ExitCode;

use clap::FromArgMatches;
use clap::error::ErrorKind;
use rowproof_model::Verdict;

use arguments::{Arguments, Command};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Identical = 0,
    Different = 1,
    Failed = 2,
    Unsettled = 3,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Identical => Status::Identical,
            Verdict::Inconclusive => Status::Unsettled,
            Verdict::Different => Status::Different,
            Verdict::Failed => Status::Failed,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        ExitCode::from(status as u8)
    }
}

/// A command's end: its status, or everything that stopped it.
type Outcome = rowproof_app::Attempt<Status>;

pub fn run() -> Status {
    let matches = match help::command().try_get_matches_from(words()) {
        Err(help) if help.kind() == ErrorKind::DisplayHelp && words().any(|word| word == "-h") => {
            help::short().try_get_matches_from(words())
        }
        matches => matches,
    };
    let arguments = match matches.and_then(|matches| Arguments::from_arg_matches(&matches)) {
        Ok(arguments) => arguments,
        Err(error) => return refuse(&error),
    };
    log::start(&arguments.verbosity);
    let outcome = match arguments.command {
        Command::Compare(arguments) => between::compare(arguments),
        Command::Structure(arguments) => between::structure(arguments),
        Command::Watch(arguments) => watch::watch(arguments),
        Command::Prove(arguments) => watch::prove(&arguments),
        Command::Repair(arguments) => between::repair(arguments),
        Command::Refresh(arguments) => between::refresh(arguments),
        Command::Plan(arguments) => between::plan(arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Show(arguments) => stored::show(&arguments),
        Command::History(arguments) => stored::history(&arguments),
        Command::Merge(arguments) => stored::merge(&arguments),
        Command::Serve(arguments) => serve::serve(&arguments),
        Command::Agent(arguments) => agent::serve(&arguments),
        Command::Worker(arguments) => serve::work(&arguments),
        Command::Python(arguments) => python::serve(&arguments),
        Command::Demo(arguments) => demo::run(&arguments),
        Command::Schema => schema(),
        Command::Completions(arguments) => completions::write(&arguments),
        Command::Manpages(arguments) => manpages::write(&arguments),
    };
    outcome.unwrap_or_else(|errors| {
        screen::tell_errors(&errors);
        Status::Failed
    })
}

fn schema() -> Outcome {
    screen::print(&format!("{:#}\n", rowproof_app::job_file::schema()))?;
    Ok(Status::Identical)
}

/// `rowproof -f FILE` is dataCompJ's way to say `rowproof run FILE`.
fn words() -> impl Iterator<Item = std::ffi::OsString> {
    std::env::args_os()
        .enumerate()
        .map(|(at, word)| if at == 1 && word == "-f" { "run".into() } else { word })
}

/// Prints the help, or what is wrong with the arguments. The parser quotes them, and one may hold a password.
fn refuse(error: &clap::Error) -> Status {
    if !error.use_stderr() {
        return if error.print().is_ok() { Status::Identical } else { Status::Failed };
    }
    let mut message = error.render().ansi().to_string();
    for argument in std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()) {
        let value = argument
            .strip_prefix("--")
            .and_then(|flag| flag.split_once('='))
            .map_or(&*argument, |(_, value)| value);
        if rowproof_app::address::may_hold_password(value) {
            message = message.replace(value, "…");
        }
    }
    screen::tell(&message);
    Status::Failed
}
