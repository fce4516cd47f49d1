//! What the command line's commands do, as functions. Each blocks until it has ended.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rowproof_app::job_file::JobFile;

use crate::listener::Adapter;
use crate::{Endpoint, Error, Filter, Job, Listener, Options, Overrides, Report, Sharding, Verdict};

/// Compares, watches, repairs, refreshes, undoes or plans, as `job` says. It is stored unless `options.no_store` is
/// set. A watch goes on until [`Control::stop`](crate::Control::stop).
///
/// # Errors
///
/// If the job could not be finished. So a report is never [`Verdict::Failed`].
pub fn run(job: &Job, listener: &mut impl Listener) -> Result<Report, Error> {
    Adapter::report(listener, |adapter| rowproof_app::run(job, adapter))
}

/// Has a running watch, in this process or another, prove its tables as of now. Without an id, the only one that runs.
/// Of `options` it takes `structure`, `deadline`, and those of [`show`].
pub fn prove(watch: Option<&str>, options: &Options, listener: &mut impl Listener) -> Result<Report, Error> {
    Adapter::report(listener, |adapter| rowproof_app::watch::prove(watch, options, adapter))
}

/// A TOML job file's jobs, one for each target, checked and ready to [`run`]. `variables` holds `NAME=VALUE`s.
pub fn read_jobs(
    path: impl AsRef<Path>,
    variables: &[String],
    overrides: &Overrides,
) -> Result<Vec<Job>, Error> {
    Ok(JobFile::read(path.as_ref(), variables)?.jobs(overrides)?)
}

/// Plans a comparison, and writes it to a new job file, without passwords.
pub fn write_job(job: &Job, path: impl AsRef<Path>, listener: &mut impl Listener) -> Result<Report, Error> {
    Adapter::report(listener, |adapter| rowproof_app::job_file::draft(job, path.as_ref(), adapter))
}

/// Runs a dataCompJ.xml, and writes the report, logs and CSV files that it asks for.
pub fn run_datacompj(
    path: impl AsRef<Path>,
    overrides: &Overrides,
    listener: &mut impl Listener,
) -> Result<Report, Error> {
    Adapter::report(listener, |adapter| rowproof_compat::datacompj::run(path.as_ref(), overrides, adapter))
}

/// Divides a comparison into shards, each of which is then a job with [`Job::shard`] set. Gives the Kubernetes
/// objects, if those are asked for.
pub fn freeze(job: &Job, sharding: &Sharding, listener: &mut impl Listener) -> Result<Option<String>, Error> {
    let frozen = rowproof_app::shard::freeze(job, sharding, &mut Adapter::new(listener))?;
    if frozen.problems.is_empty() { Ok(frozen.objects) } else { Err(frozen.problems.into()) }
}

/// Makes one run of all the results of a plan's shards, after waiting up to `wait` for those that are missing.
pub fn merge(
    results: &[PathBuf],
    wait: Duration,
    options: &Options,
    listener: &mut impl Listener,
) -> Result<Report, Error> {
    Adapter::report(listener, |adapter| rowproof_app::shard::merge(results, wait, options, adapter))
}

/// Tells the listener of a stored run again, or of the last one, and writes it to `options.output` if that is set.
pub fn show(id: Option<&str>, options: &Options, listener: &mut impl Listener) -> Result<Verdict, Error> {
    show_filtered(id, &Filter::default(), options, listener)
}

/// Like [`show`], with only the differences that `filter` passes. The verdict is still the whole run's.
pub fn show_filtered(
    id: Option<&str>,
    filter: &Filter,
    options: &Options,
    listener: &mut impl Listener,
) -> Result<Verdict, Error> {
    Ok(rowproof_app::stored::show(id, filter, options, &mut Adapter::new(listener))?.verdict)
}

/// The id and the verdict of the `last` stored runs, of one job or of all, oldest first. One that has not ended
/// has no verdict.
pub fn history(job: Option<&str>, last: u32) -> Result<Vec<(String, Option<Verdict>)>, Error> {
    let (runs, _) = rowproof_app::stored::history(job, last)?;
    Ok(runs.into_iter().map(|run| (run.start.id, run.verdict)).collect())
}

/// Sends edge values through a scratch table, which it **creates** and drops. Gives [`Verdict::Identical`] if all
/// came back unchanged, and a report for people.
pub fn self_test(database: &Endpoint) -> Result<(Verdict, String), Error> {
    Ok(rowproof_app::self_test::run(database, |_| Ok(Default::default()))?)
}
