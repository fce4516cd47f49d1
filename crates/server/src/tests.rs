//! The listener, over a loopback socket.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use rowproof_model::{Date, Error, Mode, Result, RunStart, Sides};
use rowproof_store::{Recorder, RunHeader, Store, StoredRun};

use crate::{Control, Download, JobCommand, JobStatus, Listener};

#[derive(Default)]
struct OneJob(Mutex<Vec<JobCommand>>);

impl Control for OneJob {
    fn jobs(&self) -> Vec<JobStatus> {
        vec![JobStatus { name: "a/\"b".into(), ..JobStatus::default() }]
    }

    fn reload(&self) {}

    fn command(&self, _: &str, command: JobCommand, _: Option<&str>) -> Result<()> {
        self.0.lock().unwrap().push(command);
        Ok(())
    }

    fn log(&self, _: Option<&JobStatus>) -> Result<String> {
        Ok("started".into())
    }

    fn download(&self, _: &StoredRun, _: Download, _: &Path) -> Result<()> {
        Err(Error::new("it has no databases"))
    }
}

#[test]
fn only_admitted_requests_are_answered_and_obeyed() {
    let (home, control) = (tempfile::tempdir().unwrap(), Arc::new(OneJob::default()));
    let listener = Listener::bind(([127, 0, 0, 1], 0).into(), "key", vec![]).unwrap();
    let (address, served, path) = (listener.address, control.clone(), home.path().join("home"));
    std::thread::spawn(move || listener.serve(served, path, |_| Box::new(|_| Vec::new())));
    let token = "Authorization: Bearer key\r\n";
    for (line, headers, status, part) in [
        ("GET /healthz", token, 200, "ok\n"),
        ("GET /api/v1/jobs", token, 200, r#""state":"idle""#),
        ("GET /api/v1/jobs", "", 401, "www-authenticate: Basic"),
        ("GET /api/v1/log", token, 200, "started"),
        ("GET /api/v1/log?job=other", token, 404, "no such job"),
        ("GET /api/v1/runs", token, 200, r#""runs":[]"#),
        ("GET /api/v1/runs/none", token, 404, "no such run"),
        ("GET /api/v1/runs/", token, 200, r#""runs":[]"#),
        ("GET /api/v1/runs?limit=0", token, 400, "`limit` must be a number from 1 to 1000"),
        ("GET /api/v1/runs?limit=1&limit=2", token, 400, "only once"),
        ("GET /api/v1/runs?jobs=a", token, 400, "this route takes job, limit, before"),
        ("GET /api/v1/runs/a/report?format=pdf", token, 400, "`format` must be one of text, jsonl"),
        ("GET /api/v1/runs/a/tables/0/differences?kind=a", token, 400, "`kind` must be one of missing"),
        ("GET /api/v1/nothing", token, 404, r#"{"error":"there is no such route""#),
        ("GET /nothing", token, 404, "<h1>Not Found</h1>"),
        ("GET /runs/none", token, 404, "<h1>Not Found</h1>"),
        ("GET /style.css", token, 200, "content-type: text/css"),
        ("GET /healthz?probe=1", "", 200, "ok\n"),
        ("POST /healthz", "", 401, "token"),
        ("POST /api/v1/jobs", token, 405, "does not take that method"),
        ("GET /%ff", token, 400, "UTF-8"),
        ("GET /metrics", token, 200, r#"rowproof_job_state{job_name="a/\"b",state="idle"} 1"#),
        ("POST /api/v1/jobs/a%2F%22b/run", token, 202, ""),
        ("POST /api/v1/jobs/a%2F%22b/cancel", "", 401, "token"),
        (
            "POST /api/v1/jobs/a%2F%22b/cancel",
            &format!("{token}Origin: http://other.test\r\n"),
            403,
            "origin",
        ),
        ("POST /api/v1/jobs/a%2F%22b/cancel", &format!("{token}Content-Length: 999999999\r\n"), 413, "body"),
    ] {
        let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
        let request = format!("{line} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{headers}\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(part),
            "{line}: {answer}"
        );
        assert!(answer.contains("content-security-policy: default-src 'none'"), "{line}: {answer}");
    }
    assert_eq!(*control.0.lock().unwrap(), [JobCommand::Run]);
}

fn serve(home: &Path) -> SocketAddr {
    let listener = Listener::bind(([127, 0, 0, 1], 0).into(), "key", vec![]).unwrap();
    let (address, home) = (listener.address, home.to_owned());
    std::thread::spawn(move || {
        listener.serve(Arc::new(OneJob::default()), home, |_| Box::new(|_| Vec::new()))
    });
    address
}

fn get(address: SocketAddr, path: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    let headers = "Host: localhost\r\nConnection: close\r\nAuthorization: Bearer key";
    stream.write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{path}: {answer}");
    answer
}

#[test]
fn slow_clients_give_way_to_a_request() {
    let home = tempfile::tempdir().unwrap();
    let address = serve(home.path());
    let slow = (0..300).map(|_| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\nHo").unwrap();
        stream.set_nonblocking(true).unwrap();
        stream
    });
    let slow: Vec<_> = slow.collect();
    get(address, "/healthz");
    get(address, "/runs");
    // So the answers did not wait for a time limit, and room was made from the oldest.
    let is_open = |stream: &TcpStream| {
        stream.peek(&mut [0]).is_err_and(|it| it.kind() == std::io::ErrorKind::WouldBlock)
    };
    assert_eq!([0, 100, 200, 299].map(|at| is_open(&slow[at])), [false, false, true, true]);
}

#[test]
fn the_runs_are_paged_both_ways() {
    let home = tempfile::tempdir().unwrap();
    for number in 100..160 {
        let started = Date { year: 2026, month: 3, day: 1 }.midnight();
        let start = RunStart {
            id: number.to_string(),
            started,
            addresses: Sides::default(),
            mode: Mode::Rows,
            from: None,
        };
        Recorder::begin(Store::open(home.path()).unwrap(), &start, &RunHeader::default(), &(), 0).unwrap();
    }
    let address = serve(home.path());
    let mut page = get(address, "/runs");
    for (link, first, last) in [
        ("Older", "134", "110"),
        ("Older", "109", "100"),
        ("Newer", "134", "110"),
        ("Oldest", "124", "100"),
        ("Newer", "149", "125"),
        ("Newer", "159", "135"),
    ] {
        page = get(address, page.split_once(&format!("\">{link}<")).unwrap().0.rsplit('"').next().unwrap());
        let ids: Vec<_> = page.split("id=\"run-").skip(1).map(|row| &row[..3]).collect();
        assert_eq!((ids[0], ids[ids.len() - 1]), (first, last), "{link}");
        assert_eq!([">Newer<", ">Older<"].map(|link| page.contains(link)), [first != "159", last != "100"]);
    }
}
