//! One bash, in an empty folder, that is given a page's commands one by one.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

use rowproof_testkit::programs;
use tempfile::TempDir;

use super::{scene, servers};

/// Turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const POLL: Duration = Duration::from_millis(100);

pub struct Shell {
    bash: Child,
    answers: Receiver<String>,
    /// Holds the commands' output, and the folder that they work in.
    home: TempDir,
    commands: usize,
}

/// A command that was left running, as in a second terminal.
pub struct Running {
    process: String,
    output: PathBuf,
}

impl Running {
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap_or_default()).into_owned()
    }
}

impl Shell {
    /// A scene's scripts find their own folder in `$SCENES`, and the tests' Python in `$PYTHON`.
    pub fn start() -> Shell {
        let home = TempDir::new().unwrap();
        let work = home.path().join("work");
        fs::create_dir(&work).unwrap();
        let program = Path::new(env!("CARGO_BIN_EXE_rowproof")).parent().unwrap().to_owned();
        let inherited = env::var_os("PATH").unwrap();
        let path = env::join_paths([program].into_iter().chain(env::split_paths(&inherited))).unwrap();
        let mut bash = Command::new("bash");
        bash.current_dir(work).env_clear().env("PATH", path).env("HOME", home.path());
        bash.envs([("PGPASSWORD", servers::PASSWORD), ("MYSQL_PWD", servers::PASSWORD)]);
        bash.envs([("LANG", "C.UTF-8"), ("TZ", "UTC")]);
        bash.env("SCENES", scene::folder()).env("PYTHON", programs::python());
        let mut bash = bash.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, answers) = mpsc::channel();
        let lines = BufReader::new(bash.stdout.take().unwrap()).lines();
        thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut shell = Shell { bash, answers, home, commands: 0 };
        // If the tests are killed, the shell's input ends, and it takes its process group with it.
        shell.ask("trap 'kill -KILL 0' EXIT; echo");
        shell
    }

    fn ask(&mut self, script: &str) -> String {
        writeln!(self.bash.stdin.as_ref().unwrap(), "{script}").unwrap();
        self.answers.recv_timeout(PATIENCE).unwrap_or_else(|error| panic!("{error}: {script}"))
    }

    fn next_output(&mut self) -> PathBuf {
        self.commands += 1;
        self.home.path().join(format!("output-{}", self.commands))
    }

    /// The exit status, and both of the command's outputs as a terminal would show them.
    pub fn run(&mut self, command: &str) -> (i32, String) {
        let output = self.next_output();
        let status = self.ask(&format!("{{ {command}\n}} </dev/null >{} 2>&1; echo $?", quoted(&output)));
        (status.parse().unwrap(), fs::read_to_string(output).unwrap())
    }

    pub fn leave_running(&mut self, command: &str) -> Running {
        let output = self.next_output();
        let process =
            self.ask(&format!("{{ exec {command}\n}} </dev/null >{} 2>&1 & echo $!", quoted(&output)));
        Running { process, output }
    }

    pub fn is_alive(&mut self, running: &Running) -> bool {
        self.ask(&format!("kill -0 {} 2>/dev/null; echo $?", running.process)) == "0"
    }

    pub fn stop(&mut self, Running { process, .. }: &Running) {
        self.ask(&format!("kill {process}; wait {process}; echo"));
    }

    pub fn save(&mut self, name: &str, text: &str) {
        fs::write(Path::new(&self.ask("pwd")).join(name), text).unwrap();
    }
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned()
}

impl Drop for Shell {
    /// Ends the shell's own process group, which holds whatever the page left running.
    fn drop(&mut self) {
        Command::new("bash").args(["-c", &format!("kill -KILL -- -{}", self.bash.id())]).status().ok();
        self.bash.wait().ok();
    }
}
