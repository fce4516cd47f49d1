//! `rowproof serve`, as a real process on a free loopback port.

mod api;
mod browser;
mod buttons;
mod guards;
mod openapi;
mod proving;
mod runs;
mod scheduling;
mod scripts;
mod standing;
mod tables;
mod watches;
mod webdriver;
mod wire;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};

use rowproof_testkit::{Scratch, wait_until};
use serde_json::Value;
use tempfile::TempDir;

use crate::cli::Rowproof;

/// A folder of jobs, a home, and perhaps a server on them.
pub struct Served {
    pub rowproof: Rowproof,
    folder: TempDir,
    child: Option<Child>,
    /// `http://127.0.0.1:PORT`
    pub url: String,
    /// Sent with every request. Unless it is set before the start, it is the one that the server makes.
    pub token: Option<String>,
}

impl Served {
    pub fn new() -> Served {
        Served {
            rowproof: Rowproof::new(),
            folder: TempDir::new().unwrap(),
            child: None,
            url: String::new(),
            token: None,
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes `NAME.toml`, with a time so old that the server need not wait for it to settle.
    pub fn write(&self, name: &str, text: &str) {
        let draft = self.folder().join("draft");
        std::fs::write(&draft, text).unwrap();
        std::fs::File::options()
            .write(true)
            .open(&draft)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
        std::fs::rename(draft, self.folder().join(format!("{name}.toml"))).unwrap();
    }

    pub fn write_job(&self, name: &str, source: &Scratch, target: &Scratch, rest: &str) {
        self.write(name, &format!("source = '{}'\ntarget = '{}'\n{rest}", source.url(), target.url()));
    }

    pub fn start(&mut self, flags: &[&str]) {
        let folder = self.folder().to_str().unwrap();
        let mut command =
            self.rowproof.command(&[&["serve", folder, "--listen=127.0.0.1:0"], flags].concat());
        command.env_remove("ROWPROOF_TOKEN").envs(self.token.iter().map(|token| ("ROWPROOF_TOKEN", token)));
        let child = self.child.insert(command.stderr(Stdio::null()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        self.url = line.trim().strip_prefix("listening on ").expect("the server starts").to_owned();
        let own = || std::fs::read_to_string(self.rowproof.home().join("serve/token")).unwrap();
        self.token = self.token.take().or_else(|| Some(own().trim().to_owned()));
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }

    /// The status and the body.
    pub fn request(&self, method: &str, path: &str) -> (u16, String) {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let mut request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let mut response = agent.run(request.body("").unwrap()).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let (status, body) = self.request("GET", path);
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    #[track_caller]
    pub fn order(&self, job: &str, order: &str) {
        let (status, body) = self.request("POST", &format!("/api/v1/jobs/{job}/{order}"));
        assert_eq!(status, 202, "{body}");
    }

    /// Null if there is no such job.
    pub fn job(&self, name: &str) -> Value {
        let jobs = self.json("/api/v1/jobs");
        jobs["jobs"].as_array().unwrap().iter().find(|job| job["name"] == name).cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, job: &str, state: &str) {
        wait_until(&format!("{job} is {state}"), || self.job(job)["state"] == state);
    }

    /// Newest first.
    pub fn runs(&self, job: &str) -> Vec<Value> {
        self.json(&format!("/api/v1/runs?job={job}"))["runs"].as_array().unwrap().clone()
    }

    /// Runs a job that has no schedule to its end, and gives the run's id.
    #[track_caller]
    pub fn run_now(&self, job: &str) -> String {
        self.order(job, "run");
        self.wait_for(job, "idle");
        self.runs(job)[0]["id"].as_str().unwrap().to_owned()
    }

    pub fn log(&self, job: &str) -> String {
        self.request("GET", &format!("/api/v1/log?job={job}")).1
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.kill();
    }
}
