//! Worker processes. Jobs and downloads run in them, so that a run's memory and its crashes stay out of the server.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rowproof_model::{Error, Result};

use super::definition::{Definition, Mistake};
use crate::control::Download;
use crate::files;

/// Names the file in which a worker that fails records its errors.
const ERRORS_FILE: &str = "ROWPROOF_WORKER_ERRORS";

/// How long a worker has to cancel its queries and exit, before it is killed.
const GRACE: Duration = Duration::from_secs(15);
const MAX_LINE_BYTES: u64 = 16_000;
/// How long output is still read after a worker exits. A program that it started may keep the pipe open for ever.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(2);

/// What the scheduler needs from the program: reading a job file, and the commands that start workers. A worker must
/// stop when its standard input closes, and call `record_worker_errors` before it exits with a failure.
pub trait Workers: Send + Sync {
    fn read(&self, path: &Path) -> Result<Definition, Mistake>;

    /// The worker runs the targets that the `Round` in the file `round` lacks, and exits 0 once it has recorded them
    /// all. It saves a `Pulse` as it goes. It fails if the job's file has been edited since `job` was read.
    fn run(&self, job: &Definition, round: &Path, began: Timestamp) -> Command;

    /// The worker watches one target until it is stopped. It first waits for the file `lock`, which the worker of a
    /// server that was killed may still hold. It fails if the job's file has been edited since `job` was read.
    fn watch(&self, job: &Definition, target: &str, lock: &Path) -> Command;

    /// The worker writes `download` into `folder`. `job` is the file of the run's job, if the server has it.
    fn download(&self, run: &str, job: Option<&Path>, download: Download, folder: &Path) -> Command;
}

/// Tells the server why this worker fails. What a worker prints is only logged, and never parsed.
pub fn record_worker_errors(errors: &[Error]) {
    // If this fails, the server still has the exit status, and the errors are still printed.
    let _ = std::env::var_os(ERRORS_FILE).map(|path| files::save(Path::new(&path), &errors));
}

pub(super) struct Process {
    errors_file: PathBuf,
    child: Child,
    reader: JoinHandle<()>,
    stopped: Option<Instant>,
    exited: Option<Instant>,
}

impl Process {
    /// `on_line` gets each line of standard output and standard error.
    pub fn start(
        mut command: Command,
        errors_file: PathBuf,
        mut on_line: impl FnMut(&str) + Send + 'static,
    ) -> io::Result<Process> {
        // An earlier worker may have left one.
        let _ = std::fs::remove_file(&errors_file);
        command.env(ERRORS_FILE, &errors_file);
        let (output, writer) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        // In its own process group, so that Ctrl-C reaches only the server, which then stops its workers.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let reader = thread::Builder::new().spawn(move || {
            let (mut output, mut line) = (BufReader::new(output), Vec::new());
            while output
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                .is_ok_and(|bytes| bytes > 0)
            {
                on_line(String::from_utf8_lossy(&line).trim_end());
                line.clear();
            }
        })?;
        Ok(Process { errors_file, child: command.spawn()?, reader, stopped: None, exited: None })
    }

    pub fn stop(&mut self) {
        drop(self.child.stdin.take());
        self.stopped.get_or_insert_with(Instant::now);
    }

    /// `None` until the process has exited and its output has been read.
    pub fn poll(&mut self) -> Option<Result<()>> {
        if self.stopped.is_some_and(|stopped| stopped.elapsed() > GRACE) {
            let _ = self.child.kill();
        }
        let status = self.child.try_wait().transpose()?;
        let waited = self.exited.get_or_insert_with(Instant::now).elapsed();
        (self.reader.is_finished() || waited > OUTPUT_TIMEOUT).then(|| match status {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(self
                .recorded_error()
                .unwrap_or_else(|| Error::new(format!("the worker process ended early ({status})")))),
            Err(error) => Err(Error::new(format!("cannot wait for the worker process: {error}"))),
        })
    }

    /// All the recorded errors as one, with the first remedy among them.
    fn recorded_error(&self) -> Option<Error> {
        let errors: Vec<Error> = files::load(&self.errors_file).ok()??;
        let error = Error::new(errors.iter().map(Error::to_string).collect::<Vec<_>>().join("\n"));
        Some(errors.iter().filter_map(Error::help).fold(error, Error::or_help))
    }
}
