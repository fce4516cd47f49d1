//! A configuration, as a `Job`.

use std::num::NonZeroUsize;
use std::path::Path;

use rowproof_app::job_file::Overrides;
use rowproof_app::shell::quote;
use rowproof_app::{Action, Job, Origin};
use rowproof_model::{Error, Kind, Mode, Result};

use super::{Config, Operation};

/// The options that a repair's guards ask for, and for which the XML has no element. Only a SYNC takes them.
pub const CONSENTS: [&str; 6] =
    ["triggers", "force", "no_undo", "insert_expression", "trust_timers", "undo_dir"];

const MOST_THREADS: usize = 256;
/// A batch is bounded in bytes too, so a larger one would gain nothing.
const MOST_FETCHED: u32 = 1 << 20;

/// The report and the CSV files are of every row, in one run.
pub fn check(overrides: &Overrides) -> Result<()> {
    let refused = [
        ("--target", overrides.target.is_some()),
        ("--table", !overrides.tables.is_empty()),
        ("--action refresh", overrides.action == Some(Action::Refresh)),
        ("--action watch", overrides.action == Some(Action::Watch)),
        ("--mode", overrides.options.mode.is_some_and(|mode| mode != Mode::Rows)),
        ("--resume", overrides.options.resume.is_some()),
    ];
    refused.iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(flag, _)| {
        Err(Error::new(format!("a dataCompJ.xml takes no {flag}"))
            .with_help("leave it out, or use a TOML job"))
    })
}

/// Without its tables. To a repair, no `only` means every kind, so a SYNC with no switch on is a comparison.
pub fn job(path: &Path, overrides: &Overrides, config: &Config) -> Job {
    let kinds: Vec<_> = Kind::ALL.iter().copied().filter(|&kind| config.switches[kind]).collect();
    let apply = config.operation == Operation::Sync && !kinds.is_empty() && overrides.action.is_none();
    let action = overrides.action.unwrap_or(if apply { Action::Repair } else { Action::Compare });
    let (sides, file) = (&config.connections, quote(&path.to_string_lossy()));
    let to_apply = Some("<Operation> to SYNC, and the <Sync> switches,");
    let mut job = Job {
        name: path.file_stem().map(|stem| stem.to_string_lossy().into_owned()),
        apply,
        plan: overrides.plan,
        fetch_rows: NonZeroUsize::new(
            sides.source.fetch_size.min(sides.target.fetch_size).min(MOST_FETCHED) as usize
        ),
        origin: Some(Origin { command: format!("rowproof run {file}"), file, to_apply }),
        ..Job::new(action, &sides.source.endpoint.address, &sides.target.endpoint.address)
    };
    job.options.threads = Some(threads(config.max_thread));
    if action == Action::Repair {
        (job.options.only, job.options.batch_size) = (kinds, Some(sides.target.batch_size));
    }
    job.options.replace(
        &overrides.options.keeping(|spec| action == Action::Repair || !CONSENTS.contains(&spec.key())),
    );
    job
}

/// Which of the report's two layouts the run has.
pub fn operation(overrides: &Overrides, config: &Config, job: &Job) -> Operation {
    let has_switch = Kind::ALL.iter().any(|&kind| config.switches[kind]);
    match job.action {
        Action::Compare if has_switch || overrides.action.is_some() => Operation::Diff,
        Action::Compare => config.operation,
        _ => Operation::Sync,
    }
}

fn threads(max_thread: u32) -> usize {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    if max_thread == 0 { cores() } else { max_thread as usize }.min(MOST_THREADS)
}
