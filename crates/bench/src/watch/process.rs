//! A running `rowproof watch`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Result;
use crate::contender::Tools;
use crate::measure::{cpu_seconds, memory_bytes};

const PATIENCE: Duration = Duration::from_secs(1800);

/// It is killed when it is dropped.
pub struct Watch {
    child: Child,
    program: PathBuf,
    home: PathBuf,
    records: Receiver<Value>,
}

impl Watch {
    /// Returns once its first comparison is over. `name` is that of a fresh state folder.
    pub fn start(tools: &Tools, name: &str, urls: &[String; 2], table: &str) -> Result<Watch> {
        let home = tools.data.join("watches").join(name);
        if home.try_exists()? {
            fs::remove_dir_all(&home)?;
        }
        fs::create_dir_all(&home)?;
        let mut command = Command::new(&tools.rowproof);
        command.arg("watch").args(urls).args([table, "--format", "jsonl"]).args(&tools.arguments);
        command.env("ROWPROOF_HOME", &home).stdout(Stdio::piped()).stderr(File::create(home.join("errors"))?);
        let mut child = command.spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("the watch has no output")?);
        let (sender, records) = mpsc::channel();
        thread::spawn(move || {
            let mut parsed = output.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
            parsed.try_for_each(|record| sender.send(record))
        });
        let watch = Watch { child, program: tools.rowproof.clone(), home, records };
        let is_proven = |table: &Value| !table["proven_as_of"].is_null();
        let status = watch.wait_for("status", |status| status["tables"].get(0).is_some_and(is_proven))?;
        if status["tables"][0]["basis"] != "logs" {
            return Err(format!("the watch does not follow both logs: {status}").into());
        }
        Ok(watch)
    }

    /// Skips records until one of this type passes the test.
    pub fn wait_for(&self, kind: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        let deadline = Instant::now() + PATIENCE;
        while let Ok(record) = self.records.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            if record["type"] == kind && test(&record) {
                return Ok(record);
            }
        }
        Err(format!("the watch gave no such {kind}: {}", fs::read_to_string(self.home.join("errors"))?)
            .into())
    }

    /// Runs `prove`, which must end with `code`. Returns the file that holds its JSONL.
    pub fn prove(&self, code: i32) -> Result<PathBuf> {
        let (report, mut command) = (self.home.join("proof.jsonl"), Command::new(&self.program));
        command.args(["prove", "--format", "jsonl"]).env("ROWPROOF_HOME", &self.home);
        let output = command.stdout(File::create(&report)?).output()?;
        match output.status.code() == Some(code) {
            true => Ok(report),
            false => {
                Err(format!("prove: {}: {}", output.status, String::from_utf8_lossy(&output.stderr)).into())
            }
        }
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        Ok(memory_bytes(self.child.id(), "VmHWM")? / 1e6)
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        cpu_seconds(&[self.child.id()])
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
