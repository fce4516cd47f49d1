//! Ties a server's life to ours.
//!
//! A small shell runs the server and watches a pipe from this process. The system closes that pipe however
//! we end, so no server outlives a panic, Ctrl-C or `kill -9`, and no signal handler is needed.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::folder::Folder;

pub const LOG: &str = "server.log";

// A line on the pipe is an orderly stop. Without one, nobody else is left to remove a temporary folder.
// The watcher stays until it is killed, or its process id could be another's by the time the server has stopped.
const SCRIPT: &str = r#"
signal=$1 temporary=$2
shift 2
exec 3<&0
"$@" 3<&- &
server=$!
{
    read -r _ <&3 || [ -z "$temporary" ] || : >"$temporary/abandoned"
    kill -s "$signal" "$server"
    exec sleep 600 >/dev/null 2>&1 3<&-
} &
watcher=$!
wait "$server"
kill "$watcher" 2>/dev/null
if [ -n "$temporary" ] && [ -e "$temporary/abandoned" ]; then rm -rf "$temporary"; fi
"#;

pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub stop_signal: &'static str,
}

pub struct Supervisor {
    shell: Child,
}

impl Supervisor {
    pub fn spawn(launch: &Launch, folder: &Folder) -> Supervisor {
        let log = claim_log(folder);
        let shell = folder
            .command("sh")
            .args(["-c", SCRIPT, "supervisor", launch.stop_signal])
            .arg(if folder.is_kept() { "".as_ref() } else { folder.path() })
            .arg(&launch.program)
            .args(&launch.arguments)
            // Out of the terminal's group, so that the shell survives Ctrl-C and can clean up.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().expect("cannot share the server's log"))
            .stderr(log)
            .spawn()
            .expect("cannot run sh");
        Supervisor { shell }
    }

    pub fn id(&self) -> u32 {
        self.shell.id()
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.shell.try_wait(), Ok(None))
    }
}

/// Opens the log, empty. Every process of the server inherits it and so holds its lock, which makes the next
/// server in this folder wait until the last of them has gone.
fn claim_log(folder: &Folder) -> File {
    let log = File::options().create(true).append(true).open(folder.file(LOG));
    let log = log.expect("cannot create the server's log");
    if log.try_lock().is_err() {
        eprintln!("waiting for the server in {} to stop", folder.path().display());
        log.lock().expect("cannot lock the server's log");
    }
    log.set_len(0).expect("cannot empty the server's log");
    log
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // Both fail only if the server has already ended.
        self.shell.stdin.take().map(|mut pipe| pipe.write_all(b"\n"));
        self.shell.wait().ok();
    }
}
