//! A running `rowproof serve`.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{io, thread};

use ureq::Agent;

use super::site::Site;
use crate::Result;
use crate::measure::memory_bytes;

const TIMEOUT: Duration = Duration::from_secs(300);

/// It is stopped when it is dropped.
pub struct Server {
    child: Child,
    url: String,
    token: String,
    agent: Agent,
}

impl Server {
    /// `jobs` is a folder of the site's.
    pub fn start(site: &Site, jobs: &str) -> Result<Server> {
        let token = format!("{:x}", RandomState::new().hash_one(jobs));
        let errors = site.folder.join("serve.errors");
        let mut command = site.command();
        command
            .args(["serve", jobs, "--listen", "127.0.0.1:0", "--max-jobs", "4"])
            .env("ROWPROOF_TOKEN", &token);
        let child = command.stdout(Stdio::piped()).stderr(File::create(&errors)?).spawn()?;
        let agent = Agent::config_builder().proxy(None).timeout_global(Some(TIMEOUT)).build().into();
        let mut server = Server { child, url: String::new(), token, agent };
        let mut output = BufReader::new(server.child.stdout.take().ok_or("the server has no output")?);
        let mut line = String::new();
        output.read_line(&mut line)?;
        let Some(url) = line.trim().strip_prefix("listening on ") else {
            return Err(format!("the server did not start: {}", fs::read_to_string(errors)?).into());
        };
        url.clone_into(&mut server.url);
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        Ok(server)
    }

    /// Fails on an error's status.
    pub fn get(&self, path: &str) -> Result<String> {
        Ok(self
            .agent
            .get(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {}", self.token))
            .call()?
            .body_mut()
            .read_to_string()?)
    }

    /// Its own, without that of the runs, which are processes.
    pub fn resident_bytes(&self) -> Result<f64> {
        memory_bytes(self.child.id(), "VmRSS")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Asked politely, it stops its runs too.
        let asked = Command::new("kill").arg(self.child.id().to_string()).status();
        if !asked.is_ok_and(|status| status.success()) {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
