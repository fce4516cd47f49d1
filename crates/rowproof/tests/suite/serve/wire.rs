//! Requests spelled out byte by byte, and the routes to try them on.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::Served;

/// A release freezes these.
pub const ROUTES: [&str; 19] = [
    "GET /healthz",
    "GET /metrics",
    "GET /api/v1/openapi.json",
    "GET /api/v1/jobs",
    "GET /api/v1/jobs/{job}",
    "GET /api/v1/log",
    "GET /api/v1/watches",
    "GET /api/v1/runs",
    "GET /api/v1/runs/{run}",
    "GET /api/v1/runs/{run}/tables/{table}/differences",
    "GET /api/v1/trends",
    "GET /api/v1/runs/{run}/report",
    "POST /api/v1/runs/{run}/tables/{table}/diff-file",
    "POST /api/v1/runs/{run}/repair-script",
    "POST /api/v1/runs/{run}/prove",
    "POST /api/v1/jobs/{job}/suspend",
    "POST /api/v1/jobs/{job}/unsuspend",
    "POST /api/v1/jobs/{job}/run",
    "POST /api/v1/jobs/{job}/cancel",
];

pub const FORMATS: [&str; 7] = ["html", "markdown", "junit", "csv", "json", "jsonl", "text"];

/// For the first table of a run of the job `shop`.
pub fn filled(route: &str, run: &str) -> String {
    route.replace("{job}", "shop").replace("{run}", run).replace("{table}", "0")
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// Each of `headers` replaces the usual one of its name, and one without a value removes it.
pub fn ask(served: &Served, line: &str, headers: &[(&str, &str)]) -> Reply {
    ask_with_body(served, line, headers, "")
}

pub fn ask_with_body(served: &Served, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let address = served.url.strip_prefix("http://").unwrap();
    let token = served.token.as_ref().map(|token| format!("Bearer {token}")).unwrap_or_default();
    let length = body.len().to_string();
    let usual =
        [("host", address), ("connection", "close"), ("authorization", &token), ("content-length", &length)];
    let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
    let sent = usual.chain(headers).filter(|(_, value)| !value.is_empty());
    let sent: String = sent.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let (mut stream, mut bytes) = (TcpStream::connect(address).unwrap(), Vec::new());
    // A server that refuses a request need not read the rest of it, and its closing then resets the connection.
    let _ = stream.write_all(format!("{line} HTTP/1.1\r\n{sent}\r\n{body}").as_bytes());
    let _ = stream.read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no answer to {line:.80}"));
    Reply { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
}
