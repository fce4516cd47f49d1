//! Reads a job file into what the server may know of it, which is no password.

use std::path::Path;

use rowproof_app::Action;
use rowproof_app::job_file::{JobFile, Overrides};
use rowproof_model::{Error, Result};
use rowproof_server::{Check, Definition, Extent, FileHash, Outline, Webhook};

pub fn read(path: &Path) -> Result<Definition> {
    let file = JobFile::read(path, &[])?;
    file.refuse_pipes()?;
    let is_watch = file.action() == Action::Watch;
    let schedule = |text: &str| match is_watch {
        true => Err(Error::new("a watch runs all the time").with_help("leave `schedule` out")),
        false => text.parse(),
    };
    let (targets, options) = (file.target_names(), file.options());
    let waits = [options.max_query_time, options.pass_delay].into_iter().flatten();
    Ok(Definition {
        is_watch,
        file_hash: hash(&file),
        table_lists: file.table_lists(),
        outline: Outline::new(file.outline(), &file.last_line()),
        is_settled: false,
        schedule: file.schedule(schedule)?,
        // A target that is faulty fails when it is run, and does not stop the others.
        checks: targets.iter().map(|name| (name.clone(), check(&file, name).unwrap_or_default())).collect(),
        targets,
        action: file.action().word(),
        extent: Extent::of(options.mode.unwrap_or_default(), options.from.is_some()),
        longest_wait: waits.max().unwrap_or_default(),
        writes: file.applies,
        webhook: file.webhook(Webhook::new)?,
        name: file.name,
        path: file.path,
    })
}

pub fn hash(file: &JobFile) -> FileHash {
    FileHash::of_job(&file.content, &file.table_lists())
}

fn check(file: &JobFile, target: &str) -> Result<Check> {
    let job = file.job(target, &Overrides::default(), file.target_names().len() > 1)?;
    Ok(Check { question: job.question()?, address: job.shown_target()? })
}
