//! `rowproof python`: one call of the Python package. It is no interface for users, and the two have one version.
//!
//! 1. The program makes a private folder, and prints its path as a line of JSON. The package puts its frames there,
//!    and an empty file for the rows that differ, which it keeps open.
//! 2. The package sends a `Request` as one line of standard input, so that no password is in an argument or a file.
//! 3. The program prints an `Answer` as one line for each target.
//!
//! Standard input then stays open. Its end means that Python has gone, and stops the run as a signal would.

mod answer;
mod request;
mod rows;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Args;
use rowproof_app::Format;
use rowproof_formats::output_error;
use rowproof_model::{Error, ErrorKind, Result};
use serde::Serialize;
use tempfile::TempDir;

use self::answer::Answer;
use self::request::Request;
use self::rows::Rows;
use super::{Outcome, Status, screen, signals};

static IS_STOPPING: AtomicBool = AtomicBool::new(false);

#[derive(Args)]
pub struct PythonArguments {
    /// The package's version
    package: String,
    /// Where the private folder is made
    within: PathBuf,
}

pub fn serve(PythonArguments { package, within }: &PythonArguments) -> Outcome {
    // Python spells a pre-release in its own way.
    let numbers =
        |version: &str| String::from_iter(version.chars().take_while(|c| matches!(c, '0'..='9' | '.')));
    if numbers(package) != numbers(env!("CARGO_PKG_VERSION")) {
        let message =
            format!("the program is version {}, and the package {package}", env!("CARGO_PKG_VERSION"));
        return Err(Error::new(message).with_help("install the same version of both").into());
    }
    let folder = private_folder(within)?;
    clear_up_on_signal(folder.path().to_owned())?;
    send(&folder.path().to_string_lossy())?;
    let mut line = String::new();
    io::stdin().read_line(&mut line).map_err(|error| Error::new(format!("cannot read the job: {error}")))?;
    if line.is_empty() {
        // The package has found a mistake in a frame, or has gone.
        return Ok(Status::Failed);
    }
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signals::signal_self();
    });
    let jobs = match Request::read(&line).and_then(Request::jobs) {
        Ok(jobs) => jobs,
        Err(error) => return Ok(send(&Answer::refusal(&error)).map(|()| Status::Identical)?),
    };
    let mut rows = Rows::open(&folder.path().join("rows"))?;
    for job in &jobs {
        let (answer, errors) = Answer::run(job, &mut rows)?;
        send(&answer)?;
        if errors.iter().any(|it| matches!(it.kind(), ErrorKind::Interrupted | ErrorKind::DeadlinePassed)) {
            break;
        }
    }
    // This only says that the answers are whole. The verdicts are in them.
    Ok(Status::Identical)
}

fn private_folder(within: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("rowproofdb-").tempdir_in(within).map_err(|error| {
        Error::new(format!("cannot make a folder in {}: {error}", within.display()))
            .with_help("set TMPDIR, or the option temp_dir, to a folder that can be written to")
    })
}

/// A killed Python cannot remove its frames. This goes first, since a run that is slow to stop ends abruptly.
fn clear_up_on_signal(folder: PathBuf) -> Result<()> {
    signals::on_signal(move || {
        IS_STOPPING.store(true, Ordering::SeqCst);
        let _ = std::fs::remove_dir_all(&folder);
        signals::end_after_grace();
    })
}

/// For a signal that came before the run listened for one.
fn check_not_stopping() -> Result<()> {
    if IS_STOPPING.load(Ordering::SeqCst) { Err(Error::interrupted()) } else { Ok(()) }
}

fn send(message: &impl Serialize) -> Result<()> {
    let mut line = serde_json::to_vec(message).map_err(|error| output_error(error.into()))?;
    line.push(b'\n');
    let mut out = screen::stdout(Format::Jsonl);
    out.write_all(&line).and_then(|()| out.flush()).map_err(output_error)
}
