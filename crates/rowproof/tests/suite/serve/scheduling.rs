//! The scheduler, with real jobs. Its rules have their own tests, on a virtual clock.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use rowproof_testkit::{Engine, Proxy, Scratch, wait_until};
use serde_json::Value;

use super::Served;
use crate::fixtures::{DRIFTED, drifted};

/// A job that has read part of its source, and gets no more until the proxy is healed.
fn held_up(rest: &str) -> (Served, Proxy, (Scratch, Scratch)) {
    let (source, target) = drifted(Engine::Postgres, Engine::Sqlite, 4000);
    let (mut served, proxy) = (Served::new(), Proxy::to(source.endpoint().port));
    let (from, to) = (source.url_at_port(proxy.port()), target.url());
    served.write(
        "shop",
        &format!("source = '{from}'\ntarget = '{to}'\n{rest}\n[defaults]\npartitions = 20\nthreads = 1"),
    );
    proxy.cut_after(500_000);
    served.start(&[]);
    wait_until("the source is cut off", || proxy.bytes_to_client() >= 500_000);
    (served, proxy, (source, target))
}

#[test]
fn a_run_that_was_killed_with_its_server_is_finished_after_a_restart() {
    let (mut served, proxy, _databases) = held_up("schedule = 'every 1d'");
    let id = served.runs("shop")[0]["id"].clone();
    served.kill();
    let is_running = || served.rowproof.run(&["history", "--format=jsonl"]).stdout.contains("\"running\"");
    wait_until("the orphan has stopped", || !is_running());
    proxy.heal();
    served.start(&[]);
    served.wait_for("shop", "waiting");
    let runs = served.runs("shop");
    assert_eq!((runs.len(), &runs[0]["id"]), (1, &id), "{}", served.log("shop"));
    served.rowproof.run(&["show", "--format=jsonl"]).assert_exit(1).assert_differences(&DRIFTED);
    assert!(proxy.bytes_to_client() < 1_000_000, "it read the whole table again");
}

#[test]
fn a_run_that_cannot_be_resumed_is_made_anew() {
    let (mut served, proxy, (source, target)) = held_up("schedule = 'every 1d'");
    served.kill();
    for side in [&source, &target] {
        side.execute("ALTER TABLE t ADD more integer");
    }
    proxy.heal();
    served.start(&[]);
    served.wait_for("shop", "waiting");
    assert_eq!(served.runs("shop")[0]["verdict"], "different", "{}", served.log("shop"));
}

#[test]
fn a_job_that_resumes_gets_past_a_run_that_cannot_be_resumed() {
    let (mut served, proxy, (source, target)) = held_up("schedule = 'every 1d'");
    served.order("shop", "cancel");
    served.wait_for("shop", "waiting");
    served.kill();
    drop(proxy);
    served.write_job("shop", &source, &target, "[defaults]\nresume = true");
    served.start(&["--job-retries=0"]);
    served.run_now("shop");
    assert_eq!(served.runs("shop")[0]["verdict"], "different", "{}", served.log("shop"));
}

#[test]
fn an_edit_is_seen_although_the_file_keeps_its_time_and_length() {
    let mut served = Served::new();
    let write = |served: &Served, schedule: &str| {
        served.write("shop", &format!("source = 'a.db'\ntarget = 'b.db'\nschedule = '{schedule}'"));
        let file = std::fs::File::options().write(true).open(served.folder().join("shop.toml")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    write(&served, "0 1 29 2 * UTC");
    served.start(&[]);
    write(&served, "0 2 29 2 * UTC");
    wait_until("the edit is seen", || served.job("shop")["schedule"] == "0 2 29 2 * UTC");
}

#[test]
fn a_cancelled_run_stops_and_is_not_retried() {
    let (served, _proxy, _databases) = held_up("schedule = 'every 1d'");
    served.order("shop", "cancel");
    served.wait_for("shop", "waiting");
    assert_eq!(
        (served.runs("shop")[0]["verdict"].as_str(), served.job("shop")["failures"].as_u64()),
        (Some("failed"), Some(0))
    );
    assert_eq!(served.job("shop")["standing"], "cancelled");
}

#[test]
fn only_a_job_that_says_so_repairs() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 10);
    let mut served = Served::new();
    served.write("broken", "source = ");
    served.write_job("shop", &source, &target, "action = 'repair'");
    served.start(&[]);
    served.run_now("shop");
    served.rowproof.compare(&source, &target, &[]).assert_differences(&DRIFTED);
    assert!(served.job("broken.toml")["problem"].as_str().unwrap().contains("line 1"));
    served.write_job("shop", &source, &target, "action = 'repair'\napply = true\nschedule = 'every 1d'");
    served.wait_for("shop", "waiting");
    served.rowproof.compare(&source, &target, &[]).assert_exit(0);
    let combined = served.request("GET", "/api/v1/log").1;
    assert!(served.log("shop").contains("ended: identical") && combined.contains("shop: ended: identical"));
    let folder = served.folder().to_str().unwrap();
    served
        .rowproof
        .run(&["serve", folder, "--listen=127.0.0.1:0"])
        .assert_exit(2)
        .assert_mentions(&["another"]);
}

#[test]
fn a_retry_repeats_only_the_target_that_failed() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 10);
    let mut served = Served::new();
    let targets = format!(
        "[{{ name = 'near', address = '{}' }}, {{ name = 'far', address = 'sqlite:far.db' }}]",
        target.url()
    );
    served.write("shop", &format!("source = '{}'\ntarget = {targets}\nschedule = 'every 1d'", source.url()));
    served.start(&["--backoff=50ms", "--job-retries=2"]);
    served.wait_for("shop", "waiting");
    assert_eq!(served.job("shop")["failures"], 3);
    assert_eq!(served.runs("shop").iter().filter(|run| run["target_name"] == "near").count(), 1);
}

#[test]
fn a_script_is_refused_rather_than_made_without_its_jobs_limits() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 10);
    let mut served = Served::new();
    served.write_job("shop", &source, &target, "[defaults]\nonly = ['missing']");
    served.start(&[]);
    let path = format!("/api/v1/runs/{}/repair-script", served.run_now("shop"));
    let assert_refused = |cause: &str| {
        let (status, body) = served.request("POST", &path);
        let problem: Value = serde_json::from_str(&body).unwrap();
        assert!(status == 409 && body.contains(cause) && problem["help"].is_string(), "{body}");
    };
    served.write("shop", "source = 'a.db'\ntarget = [{ name = 'other', address = 'b.db' }]");
    assert_refused("no longer has");
    served.write("shop", "source = ");
    served.wait_for("shop.toml", "broken");
    assert_refused("line 1");
}

#[test]
fn a_script_from_some_of_the_differences_says_so() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 10);
    let mut served = Served::new();
    served.write_job("all", &source, &target, "");
    served.write_job("some", &source, &target, "[defaults]\nmax_stored = 1");
    served.start(&[]);
    for (job, name) in [("all", "repair-"), ("some", "partial-repair-")] {
        let (_, tar) = served.request("POST", &format!("/api/v1/runs/{}/repair-script", served.run_now(job)));
        assert!(tar.starts_with(name), "{tar}");
    }
}

/// Answers one request with `status`, and gives its body.
pub fn receive(listener: &TcpListener, status: u16) -> Value {
    let mut connection = None;
    wait_until("the webhook is called", || {
        connection = listener.accept().ok();
        connection.is_some()
    });
    let mut stream = BufReader::new(connection.unwrap().0);
    let head: Vec<_> =
        stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let body = serde_json::from_reader(stream.by_ref().take(length.unwrap())).unwrap();
    write!(stream.get_mut(), "HTTP/1.1 {status} -\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        .unwrap();
    body
}

#[test]
fn the_webhook_hears_each_new_verdict_although_it_fails_at_first() {
    let (source, target) = drifted(Engine::Sqlite, Engine::Sqlite, 10);
    let (mut served, listener) = (Served::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let webhook = format!("webhook = 'http://{}/s3cret'", listener.local_addr().unwrap());
    served.write_job("shop", &source, &target, &webhook);
    served.start(&["--backoff=50ms"]);
    let id = served.run_now("shop");
    let alert = receive(&listener, 503);
    assert_eq!((&alert["verdict"], &alert["targets"][0]["run"]), (&"different".into(), &id.into()));
    assert_eq!(receive(&listener, 200), alert);
    served.run_now("shop");
    served.rowproof.between("repair", &source, &target, &["--apply"]).assert_exit(0);
    served.run_now("shop");
    assert_eq!(receive(&listener, 200)["verdict"], "identical");
    let state = std::fs::read_to_string(served.rowproof.home().join("serve/state.json")).unwrap();
    assert!(!(state + &served.log("shop")).contains("s3cret"));
}
