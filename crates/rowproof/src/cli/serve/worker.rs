//! The processes that the server starts: how they are called, and their start. It is no interface for users.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Subcommand;
use jiff::Timestamp;
use rowproof_app::job_file::JobFile;
use rowproof_model::{Error, Result};
use rowproof_server::{Definition, Download, FileHash, Mistake, Webhook, Workers, record_worker_errors};

use super::{TOKEN, WEBHOOK, definition, download, round, watch};
use crate::cli::{Outcome, Status, signals};

/// A variable, since any user can read a command line.
const FILE_HASH: &str = "ROWPROOF_JOB_HASH";

static IS_STOPPING: AtomicBool = AtomicBool::new(false);

#[derive(Subcommand)]
pub enum Work {
    Round {
        job: PathBuf,
        record: PathBuf,
        began: Timestamp,
    },
    Watch {
        job: PathBuf,
        target: String,
        lock: PathBuf,
    },
    /// A table's diff file, or else the repair script.
    Download {
        run: String,
        folder: PathBuf,
        #[arg(long)]
        job: Option<PathBuf>,
        #[arg(long)]
        table: Option<usize>,
    },
}

pub fn work(work: &Work) -> Outcome {
    // The pipe closes when the server says stop, and also when it is killed.
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        IS_STOPPING.store(true, Ordering::Relaxed);
        signals::signal_self();
    });
    perform(work).inspect_err(|errors| record_worker_errors(errors))
}

fn perform(work: &Work) -> Outcome {
    let file_hash = std::env::var(FILE_HASH).ok().and_then(|number| number.parse().ok()).map(FileHash);
    match work {
        Work::Round { job, record, began } => round::run(job, file_hash, record, *began)?,
        Work::Watch { job, target, lock } => watch::run(job, file_hash, target, lock)?,
        Work::Download { run, folder, job, table } => download::write(run, job.as_deref(), *table, folder)?,
    }
    Ok(Status::Identical)
}

pub fn check_not_stopping() -> Result<()> {
    if IS_STOPPING.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
}

pub struct Program {
    /// Taken at the start, since after an upgrade the system names the deleted file.
    path: PathBuf,
    /// For the jobs that have none.
    webhook: Option<Webhook>,
}

impl Program {
    pub fn new(webhook: Option<Webhook>) -> Result<Program> {
        let path = std::env::current_exe()
            .map_err(|error| Error::new(format!("cannot find this program: {error}")))?;
        Ok(Program { path, webhook })
    }

    fn command(&self, work: &str) -> Command {
        let mut command = Command::new(&self.path);
        command.args(["worker", work]).env_remove(TOKEN).env_remove(WEBHOOK).env("NO_COLOR", "1");
        command
    }
}

impl Workers for Program {
    fn read(&self, path: &Path) -> Result<Definition, Mistake> {
        let webhook = |own: Option<Webhook>| own.or_else(|| self.webhook.clone());
        match definition::read(path) {
            Ok(job) => Ok(Definition { webhook: webhook(job.webhook), ..job }),
            Err(error) => {
                let own = JobFile::webhook_of_broken(path).and_then(|address| Webhook::new(&address).ok());
                Err(Mistake { error, webhook: webhook(own).map(Box::new) })
            }
        }
    }

    fn run(&self, job: &Definition, round: &Path, began: Timestamp) -> Command {
        let mut command = self.command("round");
        command.env(FILE_HASH, job.file_hash.0.to_string());
        command.arg("--").arg(&job.path).arg(round).arg(began.to_string());
        command
    }

    fn watch(&self, job: &Definition, target: &str, lock: &Path) -> Command {
        let mut command = self.command("watch");
        command.env(FILE_HASH, job.file_hash.0.to_string());
        command.arg("--").arg(&job.path).arg(target).arg(lock);
        command
    }

    fn download(&self, run: &str, job: Option<&Path>, download: Download, folder: &Path) -> Command {
        let mut command = self.command("download");
        if let Some(job) = job {
            command.arg("--job").arg(Path::new(".").join(job));
        }
        if let Download::DiffFile { table } = download {
            command.arg(format!("--table={table}"));
        }
        command.arg("--").arg(run).arg(folder);
        command
    }
}
