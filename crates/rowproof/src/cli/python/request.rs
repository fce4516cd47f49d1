//! What the package asks for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rowproof_app::job_file::{JobFile, Overrides};
use rowproof_app::{Action, Job, Options, TableOptions};
use rowproof_compat::datacompj::CONSENTS;
use rowproof_model::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::cli::flags::Offered;
use crate::cli::run::RunArguments;

/// Options are read apart from the rest, so that a mistake in one keeps its help.
type Written = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    Job {
        job: Box<Job>,
        options: Written,
        table_options: Vec<(String, Written)>,
    },
    File {
        path: PathBuf,
        target: Option<String>,
        tables: Vec<String>,
        variables: Vec<String>,
        action: Option<Action>,
        options: Written,
    },
}

impl Request {
    pub fn read(line: &str) -> Result<Request> {
        // The parser's message may quote the request, which holds passwords.
        serde_json::from_str(line).map_err(|_| {
            Error::new("an argument has the wrong type, or holds text that is not Unicode")
                .with_help("check the call against the function's signature")
        })
    }

    /// One for each target.
    pub fn jobs(self) -> Result<Vec<Job>> {
        let jobs = match self {
            Request::Job { job, options, table_options } => {
                let table = |(name, options)| Ok(TableOptions { name, options: Options::of_json(options)? });
                let table_options = table_options.into_iter().map(table).collect::<Result<_>>()?;
                vec![Job { options: Options::of_json(options)?, table_options, ..*job }]
            }
            Request::File { path, target, tables, variables, action, options } => {
                let options = Options::of_json(options)?;
                check_overrides(&options)?;
                let overrides = Overrides { target, tables, action, plan: false, options };
                JobFile::read(&path, &variables)?.jobs(&overrides)?
            }
        };
        jobs.iter().try_for_each(check).map(|()| jobs)
    }
}

/// As with `rowproof run`, the file alone says which rows are compared, and what may be written.
fn check_overrides(options: &Options) -> Result<()> {
    match options.given().find(|(spec, _)| !RunArguments::includes(spec) || CONSENTS.contains(&spec.key())) {
        Some((spec, _)) => Err(Error::new(format!("`{}` cannot be laid over a job file", spec.key()))
            .with_help("set it under the job's [defaults]")),
        None => Ok(()),
    }
}

fn check(job: &Job) -> Result<()> {
    if job.action == Action::Watch {
        return Err(Error::new("the job is a watch, which never ends")
            .with_help("give action=\"compare\", or start it with `rowproof run`"));
    }
    if [&job.source, &job.target].iter().any(|side| ["-", "/dev/stdin"].contains(&side.address.as_str())) {
        return Err(Error::new("from Python, a side cannot be standard input")
            .with_help("give a file's path, or a frame"));
    }
    Ok(())
}
