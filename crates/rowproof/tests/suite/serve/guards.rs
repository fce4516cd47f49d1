//! What the server refuses, and what it keeps to itself.

use rowproof_testkit::{Engine, Scratch, wait_until};

use super::Served;
use super::wire::{FORMATS, ROUTES, ask, ask_with_body, filled};
use crate::fixtures::drifted;

const PAGES: [&str; 11] = [
    "GET /",
    "GET /jobs/{job}",
    "GET /runs",
    "GET /runs/{run}",
    "GET /runs/{run}/tables/{table}",
    "GET /runs/{run}/proof",
    "GET /trends",
    "GET /no-such-page",
    "POST /runs/{run}/prove",
    "POST /runs/{run}/repair-script",
    "POST /jobs/{job}/suspend",
];
const TOKEN: &str = "open-sesame-0123456789";

/// A server with a token, and the one run of its job.
fn guarded(source: &Scratch, target: &Scratch) -> (Served, String) {
    let mut served = Served::new();
    served.token = Some(TOKEN.into());
    served.write_job("shop", source, target, "");
    served.start(&["--allow-host=checks.test"]);
    let run = served.run_now("shop");
    wait_until("the log is whole", || served.request("GET", "/api/v1/log").1.contains("ended: "));
    (served, run)
}

fn state(served: &Served) -> [String; 3] {
    ["/api/v1/jobs", "/api/v1/runs", "/api/v1/log"].map(|path| served.request("GET", path).1)
}

#[test]
fn a_stranger_changes_and_learns_nothing() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 5);
    let (served, run) = guarded(&source, &target);
    let before = state(&served);
    for (header, status) in [
        (("authorization", ""), 401),
        (("authorization", "Bearer open-sesame"), 401),
        (("authorization", "Basic dTpvcGVu"), 401),
        (("origin", "http://other.test"), 403),
        (("origin", "null"), 403),
        (("sec-fetch-site", "cross-site"), 403),
        (("host", "other.test"), 403),
        (("host", "checks.test.other.test"), 403),
        (("host", ""), 403),
    ] {
        let blank = ask(&served, "GET /nothing", &[header]);
        for line in
            ROUTES.iter().chain(&PAGES).chain(&["OPTIONS /api/v1/jobs"]).map(|route| filled(route, &run))
        {
            let reply = ask(&served, &line, &[header]);
            let is_public = line == "GET /healthz" && status == 401;
            let wanted = if is_public { (200, "ok\n") } else { (status, blank.body.as_str()) };
            assert_eq!((reply.status, reply.body.as_str()), wanted, "{line} with {header:?}");
            assert!(!reply.head.contains("access-control"), "{reply:?}");
        }
        for line in ROUTES.iter().chain(&PAGES).skip(1).map(|route| filled(route, &run)) {
            let reply = ask(&served, &line, &[header, ("accept", "text/html,*/*")]);
            assert!(reply.status == status && reply.body.contains("<h1"), "{line}: {reply:?}");
            assert!(reply.header("content-type").starts_with("text/html"), "{reply:?}");
            assert_eq!(reply.header("www-authenticate").starts_with("Basic"), status == 401);
        }
        assert!(!blank.body.contains("shop") && !blank.body.contains(&run), "{blank:?}");
    }
    assert_eq!(state(&served), before);
    let friend = [("host", "checks.test:8642"), ("origin", "https://checks.test:8642")];
    assert_eq!(ask(&served, "POST /api/v1/jobs/shop/suspend", &friend).status, 202);
    assert_ne!(state(&served), before);
}

#[test]
fn an_oversized_request_is_refused_unread() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 5);
    let (served, _) = guarded(&source, &target);
    let (before, line, long) = (state(&served), "POST /api/v1/jobs/shop/run", "x".repeat(100_000));
    // No body follows, so a server that waited for one would never answer.
    assert_eq!(ask(&served, line, &[("content-length", "10000000000")]).status, 413);
    assert_eq!(ask(&served, line, &[("content-length", ""), ("transfer-encoding", "chunked")]).status, 413);
    assert_eq!(ask(&served, line, &[("cookie", &long)]).status, 431);
    assert_eq!(ask(&served, &format!("{line}?{long}"), &[]).status, 431);
    assert_eq!(state(&served), before);
}

#[test]
fn no_address_or_sql_is_taken_from_a_request() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 5);
    let (served, run) = guarded(&source, &target);
    let before = state(&served);
    for route in ROUTES.iter().filter(|route| route.contains("/api/")) {
        for query in [format!("target={}", source.url()), "where=id%3D0".into(), "apply=true".into()] {
            let reply = ask(&served, &format!("{}?{query}", filled(route, &run)), &[]);
            assert!(reply.status == 400 && !reply.body.contains(&source.url()), "{route}: {reply:?}");
        }
    }
    assert_eq!(state(&served), before);
    let body = serde_json::json!({ "target": source.url(), "where": "id = 0", "apply": true }).to_string();
    let json = [("content-type", "application/json")];
    assert_eq!(ask_with_body(&served, "POST /api/v1/jobs/shop/run", &json, &body).status, 202);
    served.wait_for("shop", "idle");
    let runs = served.runs("shop");
    assert_eq!((runs.len(), &runs[0]["target"], &runs[0]["differences"]), (2, &runs[1]["target"], &3.into()));
    let quoted = "%27%20OR%20%271%27%3D%271";
    assert!(served.runs(quoted).is_empty());
    let page = served.json(&format!("/api/v1/runs/{run}/tables/0/differences?key={quoted}"));
    assert_eq!(page["differences"], serde_json::json!([]));
}

#[test]
fn no_answer_holds_a_password() {
    let (source, target) = drifted(Engine::Postgres, Engine::MariaDb, 5);
    let (reader, other) = (source.create_reader(), target.create_reader());
    let wrong = reader.url.replace(&reader.password, &format!("{}x", reader.password));
    let mut served = Served::new();
    served.token = Some(TOKEN.into());
    let job = |source: &str, end: &str| format!("source = '{source}'\ntarget = '{}{end}\n", other.url);
    served.write("shop", &job(&reader.url, "'"));
    served.write("refused", &job(&wrong, "'"));
    served.write("broken", &job(&reader.url, ""));
    served.start(&["--job-retries=0"]);
    let run = served.run_now("shop");
    served.order("refused", "run");
    served.wait_for("refused", "idle");
    assert!(["refused", "broken.toml"].iter().all(|job| served.job(job)["problem"].is_string()));
    let reports = FORMATS.map(|format| format!("GET /api/v1/runs/{run}/report?format={format}"));
    let others = ["refused", "broken.toml"].map(|job| format!("GET /jobs/{job}"));
    let mistaken = ["jobs/", "runs/", "runs?before=", "runs?limit=", "log?job=", "jobs?"];
    let mistaken = mistaken.map(|path| format!("GET /api/v1/{path}{}", reader.password));
    let lines = PAGES.iter().chain(&ROUTES).map(|route| filled(route, &run));
    let replies = lines.chain(reports).chain(others).chain(mistaken).map(|line| ask(&served, &line, &[]));
    let all: String = replies.map(|reply| reply.head + &reply.body).collect();
    assert!(all.contains(&reader.name));
    for secret in [&reader.password, &other.password, TOKEN] {
        assert_eq!(all.lines().find(|line| line.contains(secret)), None);
    }
}

#[test]
fn a_server_that_is_given_no_token_makes_a_private_one_and_keeps_it() {
    use std::os::unix::fs::PermissionsExt;
    let mut served = Served::new();
    let file = served.rowproof.home().join("serve/token");
    served.start(&[]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for line in ["GET /", "GET /api/v1/runs", "POST /api/v1/jobs/shop/run"] {
        assert_eq!(ask(&served, line, &[("authorization", "")]).status, 401, "{line}");
    }
    served.kill();
    let first = served.token.take();
    served.start(&[]);
    assert_eq!((&served.token, served.request("GET", "/").0), (&first, 200));
    served.kill();
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o644)).unwrap();
    let mut command =
        served.rowproof.command(&["serve", served.folder().to_str().unwrap(), "--listen=127.0.0.1:0"]);
    let refused = crate::cli::Outcome::of(command.env_remove("ROWPROOF_TOKEN").spawn().unwrap());
    refused.assert_exit(2).assert_mentions(&["other users may read"]);
}
