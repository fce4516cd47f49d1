//! `rowproof run`: a job file, or a dataCompJ.xml.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rowproof_app::Action;
use rowproof_app::job_file::{JobFile, Overrides};
use rowproof_app::options::{Group, Spec};
use rowproof_compat::datacompj::{self, CONSENTS};
use rowproof_model::{Error, ErrorKind, Verdict};
use rowproof_server::Schedule;

use super::Outcome;
use super::flags::{Flags, Offered};
use super::screen::tell_errors;
use super::terminal::Terminal;

#[derive(Args)]
pub struct RunArguments {
    /// The job file or dataCompJ.xml; `rowproof plan --write-job FILE` drafts one
    job: PathBuf,
    /// Run only for this one of the job's targets
    #[arg(long, value_name = "NAME", help_heading = "The job")]
    target: Option<String>,
    /// Run only this one of the job's tables, with its settings: a name, a glob or @FILE
    #[arg(long, value_name = "NAME", help_heading = "The job")]
    table: Vec<String>,
    /// Give one of the job's variables a value
    #[arg(long, value_name = "NAME=VALUE", help_heading = "The job")]
    var: Vec<String>,
    /// Do this in place of the job's action, and never write to the target
    #[arg(long, value_parser = action(), help_heading = "The job")]
    action: Option<Action>,
    /// Make the checks and show the choices, without comparing or writing
    #[arg(long, help_heading = "The job")]
    plan: bool,
    #[command(flatten)]
    flags: Flags<Self>,
}

fn action() -> impl TypedValueParser<Value = Action> {
    PossibleValuesParser::new(Action::ALL.iter().map(|action| action.word()))
        .try_map(|word| Action::from_word(&word).ok_or("not an action"))
}

/// The options that leave alone which rows and columns are compared, and those for which the XML has no element.
impl Offered for RunArguments {
    fn includes(spec: &Spec) -> bool {
        match spec.group {
            Group::Watching | Group::Work | Group::LongRuns | Group::Storage => true,
            Group::Live | Group::Output => spec.actions == Action::ALL || spec.key() == "summary",
            _ => ["mode", "allow_rounding", "epoch"].contains(&spec.key()) || CONSENTS.contains(&spec.key()),
        }
    }

    fn heading(spec: &Spec) -> &'static str {
        if CONSENTS.contains(&spec.key()) { "For a dataCompJ.xml's SYNC" } else { spec.group.word() }
    }
}

pub fn run(RunArguments { job: path, target, table, var, action, plan, flags }: RunArguments) -> Outcome {
    run_file(&path, &var, &Overrides { target, tables: table, action, plan, options: flags.0 })
}

pub fn run_file(path: &Path, var: &[String], overrides: &Overrides) -> Outcome {
    if datacompj::is_configuration(path) {
        if !var.is_empty() {
            let error = Error::new("a dataCompJ.xml takes no --var");
            return Err(error.with_help("leave it out, or use a TOML job").into());
        }
        return Ok(datacompj::run(path, overrides, &mut Terminal::new(&overrides.options))?.verdict.into());
    }
    if let Some((spec, _)) = overrides.options.given().find(|(spec, _)| CONSENTS.contains(&spec.key())) {
        let error = Error::new(format!("{} is for a dataCompJ.xml", spec.flag()));
        return Err(error.with_help(format!("set `{}` under the job's [defaults]", spec.key())).into());
    }
    let file = JobFile::read(path, var)?;
    file.schedule(str::parse::<Schedule>)?;
    let (jobs, mut worst) = (file.jobs(overrides)?, Verdict::Identical);
    for job in &jobs {
        if jobs.len() > 1 {
            introduce(&file, job.target.name.as_deref().unwrap_or_default());
        }
        let ends_all =
            |error: &Error| matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::DeadlinePassed);
        let outcome = rowproof_app::run(job, &mut Terminal::new(&job.options));
        worst = worst.max(match outcome {
            Ok(outcome) => outcome.verdict,
            Err(errors) if errors.iter().any(ends_all) => return Err(errors),
            Err(errors) => {
                tell_errors(&errors);
                Verdict::Failed
            }
        });
    }
    Ok(worst.into())
}

pub fn introduce(file: &JobFile, target: &str) {
    tracing::info!("== {}: target {target} ==", file.name);
}
