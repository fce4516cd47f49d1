//! `rowproof watch` and `rowproof prove`.

use std::path::Path;

use clap::Args;
use rowproof_app::job_file::Overrides;
use rowproof_app::options::{Group, Spec};
use rowproof_app::{Action, Job};
use rowproof_model::Error;

use super::Outcome;
use super::between::{self, Addresses};
use super::flags::{Flags, Offered};
use super::run::{self, RunArguments};
use super::terminal::Terminal;

const EXIT_STATUS: &str = "Exit status, once stopped: 0 proven with nothing open, 1 differences are open, 2 an error or a \
                           table that was not proven, 3 rows were still waiting for a verdict.";

#[derive(Args)]
#[command(
    after_help = EXIT_STATUS,
    mut_arg("source", |source| source.required(true).help("The truth, in any form that compare takes; or alone, a job file")),
    mut_arg("mode", |mode| mode.hide_possible_values(true).help("What is asked: rows, or the keys alone [default: rows]")),
    mut_arg("ignore", |ignore| ignore.help("Accept these differences in structure, in a proof that asks for it")),
    mut_arg("live", |live| live.hide(true)),
    mut_arg("retry_delay", |delay| delay.help("How long a row waits for each recheck [default: 1.5s]")),
    mut_arg("format", |format| format.hide_possible_values(true).help("text or jsonl [default: text]")),
    mut_arg("sample", |sample| sample.help("List this many of each table's differences in a minute, and count the rest [default: 10]")),
)]
pub struct WatchArguments {
    #[command(flatten)]
    addresses: Addresses,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Offered for WatchArguments {
    fn includes(spec: &Spec) -> bool {
        spec.actions.contains(&Action::Watch) || spec.actions.contains(&Action::Compare)
    }

    fn hides(spec: &Spec) -> bool {
        rowproof_app::watch::is_refused(spec)
    }
}

pub fn watch(WatchArguments { addresses, flags }: WatchArguments) -> Outcome {
    let is_job_file = addresses.target.is_none();
    let job = addresses.job(Action::Watch, flags.0);
    if is_job_file { watch_file(job) } else { between::run(&job) }
}

/// `arguments` holds the file's name as its source, and the flags.
fn watch_file(arguments: Job) -> Outcome {
    let path = Path::new(&arguments.source.address);
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        return Err(Error::new("TARGET is missing")
            .with_help("give SOURCE and TARGET, or else a job file whose name ends in .toml")
            .into());
    }
    let is_files_own = |spec: &&Spec| !RunArguments::includes(spec) && !rowproof_app::watch::is_refused(spec);
    let stray = arguments.options.given().map(|(spec, _)| spec).find(is_files_own).map(Spec::flag);
    let via = arguments.source.via.as_ref().or(arguments.target.via.as_ref()).map(|_| "an agent".to_owned());
    if let Some(what) = stray.or(via) {
        return Err(Error::new(format!("{what} cannot be given beside a job file"))
            .with_help("set it in the file")
            .into());
    }
    let overrides =
        Overrides { action: Some(Action::Watch), options: arguments.options, ..Overrides::default() };
    run::run_file(path, &[], &overrides)
}

#[derive(Args)]
#[command(
    mut_arg("deadline", |deadline| {
        deadline.help("Give up after this long, or at this time of day; the exit status is then 2, and the watch goes on")
    }),
    mut_arg("format", |format| format.help("The report's form [default: text, or what --output's extension says]")),
)]
pub struct ProveArguments {
    /// The watch's id, or enough of its start to tell it from the others [default: the only one that runs]
    #[arg(value_name = "RUN")]
    run: Option<String>,
    #[command(flatten)]
    flags: Flags<Self>,
}

impl Offered for ProveArguments {
    fn includes(spec: &Spec) -> bool {
        rowproof_app::watch::is_for_prove(spec)
    }

    fn heading(spec: &Spec) -> &'static str {
        if spec.group == Group::Output { spec.group.word() } else { "The proof" }
    }
}

pub fn prove(ProveArguments { run, flags: Flags(options, ..) }: &ProveArguments) -> Outcome {
    Ok(rowproof_app::watch::prove(run.as_deref(), options, &mut Terminal::new(options))?.verdict.into())
}
