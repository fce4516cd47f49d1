//! A worker that watches one target of a job.

use std::path::Path;

use rowproof_app::Attempt;
use rowproof_app::job_file::Overrides;
use rowproof_model::ErrorKind;
use rowproof_server::FileHash;

use super::round::{read_unedited, wait_for_turn};
use super::worker::check_not_stopping;
use crate::cli::terminal::Terminal;

/// Returns once it is told to stop, whatever it has proven by then.
pub fn run(path: &Path, file_hash: Option<FileHash>, target: &str, lock: &Path) -> Attempt<()> {
    let _turn = wait_for_turn(lock)?;
    let file = read_unedited(path, file_hash)?;
    let job = file.job(target, &Overrides::default(), file.target_names().len() > 1)?;
    check_not_stopping()?;
    match rowproof_app::run(&job, &mut Terminal::new(&job.options)) {
        Err(errors) if errors.iter().any(|error| error.kind() != ErrorKind::Interrupted) => Err(errors),
        _ => Ok(()),
    }
}
