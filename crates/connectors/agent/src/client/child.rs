//! The process that the user's command starts, and the last of what it says on standard error.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use rowproof_model::Via;

use crate::{lock, secrets};

const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 4;
const POLL: Duration = Duration::from_millis(1);
/// How long standard error may stay open after the exit, as it does while ssh keeps a master connection.
const LAST_WORDS: Duration = Duration::from_millis(300);

pub type Pipes = (Box<dyn Read + Send>, Box<dyn Write + Send>);

pub(super) struct Child {
    process: process::Child,
    command: String,
    tail: Arc<Mutex<Vec<u8>>>,
    /// Disconnected when standard error ends.
    quiet: mpsc::Receiver<()>,
}

impl Child {
    /// It stays in our process group, so that ssh can ask for a password on the terminal.
    pub(super) fn spawn(via: &Via) -> std::io::Result<(Child, Pipes)> {
        let mut shell = Command::new("sh");
        shell.args(["-c", &in_place_of_shell(&via.command)]);
        if Path::new(&via.folder).is_dir() {
            shell.current_dir(&via.folder);
        }
        let mut process =
            shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = process.stdout.take().zip(process.stdin.take()).zip(process.stderr.take());
        let ((input, output), errors) = pipes.ok_or(std::io::ErrorKind::BrokenPipe)?;
        let (tail, (talking, quiet)) = (Arc::<Mutex<Vec<u8>>>::default(), mpsc::channel());
        let kept = Arc::clone(&tail);
        std::thread::Builder::new().spawn(move || {
            keep_tail(errors, &kept);
            drop(talking);
        })?;
        Ok((
            Child { process, command: via.command.clone(), tail, quiet },
            (Box::new(input), Box::new(output)),
        ))
    }

    /// Its status, if it exits within `timeout`. Otherwise it is killed.
    pub(super) fn end(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + timeout;
        while let Ok(status) = self.process.try_wait() {
            if status.is_some() {
                return status;
            }
            if Instant::now() >= deadline {
                break;
            }
            std::thread::sleep(POLL);
        }
        let _ = self.process.kill().and_then(|()| self.process.wait());
        None
    }

    /// On one line, and without the command's secrets.
    pub(super) fn last_words(&self) -> String {
        let _ = self.quiet.recv_timeout(LAST_WORDS);
        let tail = self.hidden(&String::from_utf8_lossy(&lock(&self.tail)));
        let lines: Vec<_> = tail.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join(" | ").replace(char::is_control, " ")
    }

    pub(super) fn hidden(&self, printed: &str) -> String {
        secrets::hidden(printed, &self.command)
    }
}

/// Not every shell does so unasked, and killing one would leave its command running.
fn in_place_of_shell(command: &str) -> String {
    let program = command.split_whitespace().next().unwrap_or_default();
    let is_simple = !command.contains([';', '&', '|', '(', '{', '\n'])
        && !program.contains('=')
        && !["exec", "exit", "eval", "command", "time", "."].contains(&program);
    if is_simple { format!("exec {command}") } else { command.to_owned() }
}

fn keep_tail(mut errors: impl Read, tail: &Mutex<Vec<u8>>) {
    let mut buffer = [0; TAIL_BYTES];
    while let Ok(size @ 1..) = errors.read(&mut buffer) {
        let mut tail = lock(tail);
        tail.extend_from_slice(&buffer[..size]);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }
}
