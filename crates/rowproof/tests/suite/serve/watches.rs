//! A job that is a watch. When it starts and what it tells its webhook have their own tests, on a virtual clock.

use std::net::TcpListener;

use rowproof_testkit::{Engine, wait_until};
use serde_json::{Value, json};

use super::Served;
use super::scheduling::receive;
use crate::fixtures::{DRIFT, DRIFTED, database, numbered};

const WATCH: &str = "action = 'watch'\n";
const LIVE: &str = "\n[defaults]\nretry_delay = '20ms'\n";

impl Served {
    /// The watch of that target, once it is in that state.
    #[track_caller]
    pub fn watch_in(&self, job: &str, target: usize, state: &str) -> Value {
        let mut watch = Value::Null;
        wait_until(&format!("{job} is {state}"), || {
            watch = self.json(&format!("/api/v1/watches?job={job}"))["watches"][target].clone();
            watch["state"] == state
        });
        watch
    }

    #[track_caller]
    fn assert_shows(&self, path: &str, parts: &[&str]) -> String {
        let (status, body) = self.request("GET", path);
        parts.iter().for_each(|part| assert!(status == 200 && body.contains(part), "{part} in {body}"));
        body
    }

    #[track_caller]
    fn assert_not_green(&self, run: &Value) {
        for path in ["/", "/jobs/shop", "/runs", &format!("/runs/{}", run.as_str().unwrap())] {
            let page = self.assert_shows(path, &[]);
            assert!(!page.contains("identical\""), "{page}");
        }
    }
}

#[test]
fn a_watch_tells_of_differences_and_their_repair_and_answers_prove() {
    let [source, target] = [(); 2].map(|()| database(Engine::Sqlite, &numbered(20)));
    let (mut served, listener) = (Served::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let webhook = format!("webhook = 'http://{}/'", listener.local_addr().unwrap());
    served.write_job("shop", &source, &target, &format!("{WATCH}{webhook}{LIVE}"));
    served.write_job("other", &source, &target, "");
    served.start(&["--max-jobs=1"]);
    let run = served.watch_in("shop", 0, "identical")["run"].as_str().unwrap().to_owned();
    served.run_now("other");
    served.assert_shows("/jobs/shop", &["job identical", "proven as of"]);
    served.assert_shows(&format!("/runs/{run}"), &["No differences", "Proven as of"]);

    target.execute(DRIFT);
    let alert = receive(&listener, 200);
    assert_eq!((&alert["verdict"], &alert["targets"][0]["run"]), (&json!("different"), &json!(run)));
    served.rowproof.run(&["prove", "--format=jsonl"]).assert_exit(1).assert_differences(&DRIFTED);
    let of_table = r#"job_name="shop",target_name="target",table="t",target_table="t""#;
    let gauge = format!("rowproof_watch_table_differences{{{of_table},kind=\"extra\"}} 1");
    wait_until("it is counted", || served.request("GET", "/metrics").1.contains(&gauge));
    served.assert_shows(
        "/metrics",
        &[
            r#"rowproof_watch_up{job_name="shop",target_name="target"} 1"#,
            r#"rowproof_watch_log_followed{job_name="shop",target_name="target",side="source"} 0"#,
            &format!("rowproof_watch_table_basis{{{of_table},basis=\"sweep\"}} 1"),
        ],
    );
    let proof = served.runs("shop")[0]["id"].as_str().unwrap().to_owned();
    served.assert_shows(&format!("/runs/{proof}"), &["The table differs", &format!("by watch {run}")]);

    served.rowproof.between("repair", &source, &target, &["--apply"]).assert_exit(0);
    assert_eq!(receive(&listener, 200)["text"], "rowproof watch shop (target: all differences are resolved)");
    served.assert_shows("/api/v1/log?job=shop", &["t  resolved  id=2  was changed"]);
}

#[test]
fn a_watch_follows_its_file_and_its_server_and_is_green_only_while_it_runs() {
    let [source, target] = [(); 2].map(|()| database(Engine::Sqlite, &numbered(20)));
    let mut served = Served::new();
    served.write_job("shop", &source, &target, WATCH);
    served.write_job("timed", &source, &target, &format!("{WATCH}schedule = 'every 1h'"));
    served.start(&[]);
    assert!(served.job("timed.toml")["problem"].as_str().unwrap().contains("leave `schedule` out"));
    let first = served.watch_in("shop", 0, "identical")["run"].clone();

    served.write_job("shop", &source, &target, &format!("{WATCH}[defaults]\nmode = 'keys'"));
    wait_until("it is restarted", || served.watch_in("shop", 0, "identical")["run"] != first);
    assert!(!served.assert_shows("/jobs/shop", &["same keys"]).contains(">identical<"));
    served.kill();
    let is_running = || served.rowproof.run(&["history", "--format=jsonl"]).stdout.contains("\"running\"");
    wait_until("the orphan has stopped", || !is_running());
    served.start(&[]);
    let run = served.watch_in("shop", 0, "identical")["run"].clone();

    served.order("shop", "suspend");
    served.wait_for("shop", "suspended");
    assert_eq!(served.watch_in("shop", 0, "stopped")["up"], false);
    served.assert_not_green(&run);
    served.assert_shows(&format!("/api/v1/runs/{}/report", run.as_str().unwrap()), &["no longer runs"]);
    let runs = served.runs("shop");
    assert!(runs.len() == 3 && runs.iter().all(|run| run["state"] == "ended"), "{runs:?}");
    assert_eq!(served.job("shop")["failures"], 0);
}

#[test]
fn a_target_that_fails_is_tried_again_while_the_others_are_watched() {
    let [source, near] = [(); 2].map(|()| database(Engine::Sqlite, &numbered(20)));
    let (mut served, listener) = (Served::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let (from, to, hook) = (source.url(), near.url(), listener.local_addr().unwrap());
    let targets =
        format!("[{{ name = 'near', address = '{to}' }}, {{ name = 'far', address = 'sqlite:far.db' }}]");
    served
        .write("shop", &format!("{WATCH}source = '{from}'\ntarget = {targets}\nwebhook = 'http://{hook}/'"));
    served.start(&["--backoff=100ms", "--job-retries=0"]);
    assert_eq!(receive(&listener, 200)["text"], "rowproof watch shop (far: the watch has failed)");
    let run = served.watch_in("shop", 0, "identical")["run"].clone();
    served.assert_shows("/", &["job failed", "far.db"]);

    let draft = served.folder().join("draft.db");
    near.execute(&format!("VACUUM INTO '{}'", draft.display()));
    std::fs::rename(draft, served.folder().join("far.db")).unwrap();
    assert_eq!(receive(&listener, 200)["verdict"], "identical");
    assert_eq!(served.watch_in("shop", 0, "identical")["run"], run);
    assert_eq!(served.job("shop")["problem"], Value::Null);
}

#[test]
fn a_table_that_the_target_lacks_is_a_difference() {
    let source = database(Engine::Sqlite, &(numbered(5) + "; CREATE TABLE lost (id integer PRIMARY KEY)"));
    let (target, mut served) = (database(Engine::Sqlite, &numbered(5)), Served::new());
    served.write_job("shop", &source, &target, WATCH);
    served.start(&[]);
    let run = served.watch_in("shop", 0, "different")["run"].as_str().unwrap().to_owned();
    served.assert_shows(&format!("/runs/{run}"), &["header class=\"different\"", "only in the source"]);
}
