//! A stored run's diff file or repair script, from a fresh read of its keys. Nothing is written to a database.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use rowproof_app::job_file::JobFile;
use rowproof_app::options::{Group, Spec};
use rowproof_app::{Action, Job, script_notice, stored};
use rowproof_model::{Error, Verdict};
use rowproof_server::Download;
use rowproof_store::StoredRun;

use crate::cli::between;

/// The options of a job that limit a repair.
const LIMITS: [&str; 7] =
    ["only", "max_changes", "batch_size", "force", "triggers", "trust_timers", "sequences"];

/// The diff file of `table`, or without one the script.
pub fn write(run: &str, job: Option<&Path>, table: Option<usize>, folder: &Path) -> Result<(), Vec<Error>> {
    let store = stored::store()?;
    let run = store.find(Some(run))?;
    let file = job.map(|path| JobFile::read(path, &[])).transpose()?;
    let tables = store.tables(&run)?;
    let Some(number) = table else {
        return script(&run, job_from(&run, file.as_ref(), Action::Repair)?, folder);
    };
    let table = tables.iter().find(|table| table.subject.number == number);
    let table = table.ok_or_else(|| vec![Error::new("the run has no such table")])?;
    let mut job = job_from(&run, file.as_ref(), Action::Compare)?;
    (job.tables, job.options.diff_dir) = (table.subject.selectors().collect(), Some(folder.to_owned()));
    between::run(&job)?;
    // The command's notes say this, but a download is only its file.
    let is_whole = run.has_covered(&store.compared(table)?) && table.stored == table.reported;
    if run.verdict == Verdict::Failed || !is_whole {
        mark_as_partial(folder)?;
    }
    Ok(())
}

fn script(run: &StoredRun, mut job: Job, folder: &Path) -> Result<(), Vec<Error>> {
    let path = folder.join(format!("repair-{}.sql", run.start.id));
    job.options.script = Some(path.clone());
    between::run(&job)?;
    let lines = BufReader::new(File::open(&path).map_err(failed)?).lines().map_while(Result::ok);
    let omissions = script_notice::read(lines);
    if omissions.is_empty() && run.verdict != Verdict::Failed {
        return archive(folder, &path.with_extension("tar"));
    }
    mark_as_partial(folder)?;
    archive(folder, &partial(&path.with_extension("tar")))?;
    let failure = (run.verdict == Verdict::Failed)
        .then(|| "The run did not finish, so other rows may differ.".to_owned());
    let omissions = Vec::from_iter(failure.into_iter().chain(omissions)).join("\n");
    std::fs::write(folder.join(Download::OMISSIONS), omissions).map_err(failed)
}

fn partial(file: &Path) -> PathBuf {
    file.with_file_name(format!("partial-{}", file.file_name().unwrap_or_default().display()))
}

fn mark_as_partial(folder: &Path) -> Result<(), Vec<Error>> {
    files(folder)?.iter().try_for_each(|file| std::fs::rename(file, partial(file))).map_err(failed)
}

/// The stored run says what is compared. Its job file, if any, gives the passwords and its care for the databases.
fn job_from(run: &StoredRun, file: Option<&JobFile>, action: Action) -> Result<Job, Error> {
    let target = file.and_then(|file| {
        file.target_names()
            .into_iter()
            .rfind(|name| run.header.target_name.as_ref().is_none_or(|own| own == name))
    });
    let mut job = match file.zip(target) {
        None if file.is_some() && action == Action::Repair => {
            return Err(Error::new(
                "the job no longer has this run's target, so its limits on a repair may not fit",
            )
            .with_help("run the job again, and download the script of that run"));
        }
        Some((file, target)) => file.unchecked_job(&target, Some(action))?,
        None => Job { action, name: run.header.job.clone(), ..Job::default() },
    };
    let is_care =
        |spec: &Spec| matches!(spec.group, Group::Live | Group::Work) && spec.actions == Action::ALL;
    job.options = job.options.keeping(|spec| is_care(spec) || LIMITS.contains(&spec.key()));
    (job.options.from, job.options.no_store) = (Some(run.start.id.clone()), true);
    job.target.name = job.target.name.or(run.header.target_name.clone());
    Ok(Job { tables: Vec::new(), table_options: Vec::new(), ..job })
}

fn failed(error: io::Error) -> Vec<Error> {
    vec![Error::new(format!("cannot write the download: {error}")).with_help("check the room in TMPDIR")]
}

fn files(folder: &Path) -> Result<Vec<PathBuf>, Vec<Error>> {
    let paths =
        std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    Some(paths.map_err(failed)?).filter(|paths: &Vec<_>| !paths.is_empty()).ok_or_else(|| {
        vec![Error::new("none of the rows that this run found differs now").with_help("compare again")]
    })
}

/// A script and its undo come from one read, and are of no use apart.
fn archive(folder: &Path, path: &Path) -> Result<(), Vec<Error>> {
    let scripts = files(folder)?;
    let write = || {
        let mut archive = tar::Builder::new(File::create(path)?);
        for script in &scripts {
            archive.append_path_with_name(script, script.file_name().unwrap_or_default())?;
            std::fs::remove_file(script)?;
        }
        archive.finish()
    };
    write().map_err(failed)
}
