//! Headless Chromium, driven through chromedriver.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use rowproof_testkit::{programs, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';

const FLAGS: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

pub struct Browser {
    driver: Child,
    /// The driver's address, and later its session's.
    url: String,
    folder: TempDir,
}

fn program(names: &[&str]) -> PathBuf {
    programs::find(names)
        .unwrap_or_else(|| panic!("cannot find {}: `cargo xtask test` installs it", names[0]))
}

impl Browser {
    pub fn start() -> Browser {
        // The driver picks a port that is free on IPv6, and exits if another test has it on IPv4.
        let mut browser = (0..5).find_map(|_| Browser::start_driver()).expect("chromedriver starts");
        let session = browser.post("", &json!({ "capabilities": { "alwaysMatch": browser.capabilities() } }));
        browser.url = format!("{}/{}", browser.url, session["sessionId"].as_str().unwrap());
        browser
    }

    fn start_driver() -> Option<Browser> {
        let (folder, mut command) =
            (TempDir::new().unwrap(), Command::new(program(programs::CHROMIUM_DRIVER)));
        command.arg("--port=0").env("TMPDIR", folder.path()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut browser = Browser { driver: command.spawn().unwrap(), url: String::new(), folder };
        let mut output = BufReader::new(browser.driver.stdout.take().unwrap());
        let port = (&mut output).lines().find_map(|line| {
            Some(
                line.unwrap().split_once("started successfully on port ")?.1.trim_end_matches('.').to_owned(),
            )
        })?;
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));
        browser.url = format!("http://127.0.0.1:{port}/session");
        Some(browser)
    }

    fn capabilities(&self) -> Value {
        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!("--user-data-dir={}", self.folder.path().join("profile").display()));
        flags.extend(programs::is_root().then(|| "--no-sandbox".to_owned()));
        json!({
            // Looking for an element waits for it, up to here.
            "timeouts": { "implicit": 60_000 },
            "goog:loggingPrefs": { "performance": "ALL", "browser": "ALL" },
            "goog:chromeOptions": {
                "binary": program(programs::CHROMIUM),
                "args": flags,
                "prefs": { "download.default_directory": self.folder.path().join("downloads") },
            },
        })
    }

    fn agent() -> ureq::Agent {
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        let mut response =
            Browser::agent().post(format!("{}{path}", self.url)).send(body.to_string()).unwrap();
        let answer: Value = serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap();
        assert!(response.status().is_success(), "{path} {body}: {}", answer["value"]["message"]);
        answer["value"].clone()
    }

    pub fn open(&self, url: &str) {
        self.post("/url", &json!({ "url": url }));
    }

    /// Waits for an element.
    #[track_caller]
    pub fn find(&self, xpath: &str) -> String {
        let element = self.post("/element", &json!({ "using": "xpath", "value": xpath }));
        element.as_object().unwrap().values().next().unwrap().as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn click(&self, xpath: &str) {
        self.post(&format!("/element/{}/click", self.find(xpath)), &json!({}));
    }

    /// Moves the mouse to an element, and clicks that many times in quick succession.
    #[track_caller]
    pub fn point(&self, xpath: &str, clicks: usize) {
        let origin = json!({ "element-6066-11e4-a52e-4f735466cecf": self.find(xpath) });
        let mut actions = vec![json!({ "type": "pointerMove", "origin": origin, "x": 0, "y": 0 })];
        for _ in 0..clicks {
            actions.extend(["pointerDown", "pointerUp"].map(|way| json!({ "type": way, "button": 0 })));
            actions.push(json!({ "type": "pause", "duration": 150 }));
        }
        self.post(
            "/actions",
            &json!({ "actions": [{ "type": "pointer", "id": "mouse", "actions": actions }] }),
        );
    }

    /// Sends a command of Chromium's own protocol.
    #[track_caller]
    pub fn emulate(&self, command: &str, parameters: &Value) {
        self.post(
            "/goog/cdp/execute",
            &json!({ "cmd": format!("Emulation.{command}"), "params": parameters }),
        );
    }

    /// Presses each key, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({ "type": way, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
        self.post("/actions", &json!({ "actions": [keyboard] }));
    }

    /// Presses Tab until the focus is on an element that matches `selector`.
    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        let is_reached = (0..30).any(|_| {
            self.press(&TAB.to_string());
            self.has_focus(selector)
        });
        assert!(is_reached, "the keyboard does not reach {selector}");
    }

    pub fn has_focus(&self, selector: &str) -> bool {
        self.value(&format!("document.activeElement.matches({})", json!(selector))) == true
    }

    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.post("/execute/sync", &json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The text of each element that matches `selector`.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})].map(it => it.textContent)", json!(selector));
        serde_json::from_value(self.value(&all)).unwrap()
    }

    /// Waits for a download whose name has this extension.
    pub fn downloaded(&self, extension: &str) -> String {
        let find = || {
            let paths =
                fs::read_dir(self.folder.path().join("downloads")).ok()?.flatten().map(|entry| entry.path());
            let mut whole = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
            // Chromium may reserve the name with an empty file.
            fs::read_to_string(whole.next()?).ok().filter(|text| !text.is_empty())
        };
        wait_until("the download arrives", || find().is_some());
        find().unwrap()
    }

    /// The lines of one of the driver's logs, since it was last read.
    pub fn log(&self, kind: &str) -> Vec<String> {
        let entries = self.post("/se/log", &json!({ "type": kind }));
        entries
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["message"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The address of each request that a page under `site` has made.
    pub fn requests_from(&self, site: &str) -> Vec<String> {
        let requested = |line: &String| {
            let event = &serde_json::from_str::<Value>(line).unwrap()["message"];
            let is_ours = event["params"]["documentURL"].as_str()?.starts_with(site);
            let address = event["params"]["request"]["url"].as_str()?.to_owned();
            (is_ours && event["method"] == "Network.requestWillBeSent").then_some(address)
        };
        self.log("performance").iter().filter_map(requested).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ending the session ends Chromium.
        let _ = Browser::agent().delete(&self.url).call();
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}
