//! What is said of a job, by the pages, the API, the metrics and the alerts alike.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use rowproof_testkit::{Engine, wait_until};

use super::Served;
use super::scheduling::receive;
use crate::fixtures::{DRIFT, database, numbered};

impl Served {
    #[track_caller]
    fn assert_stands(&self, job: &str, standing: &str) {
        wait_until(&format!("{job} is {standing}"), || self.job(job)["standing"] == standing);
        let gauge = format!("rowproof_job_standing{{job_name=\"{job}\",standing=\"{standing}\"}} 1");
        assert!(self.request("GET", "/metrics").1.contains(&gauge));
        let page = self.request("GET", &format!("/jobs/{job}")).1;
        assert_eq!(page.contains("job identical"), standing == "identical", "{page}");
        assert!(page.contains(&format!("{}</span>", standing.replace('_', " "))), "{page}");
    }

    fn finish(&self, job: &str) {
        self.order(job, "run");
        self.wait_for(job, "idle");
    }
}

#[test]
fn a_job_is_green_only_if_all_that_it_now_compares_was_found_identical() {
    let tables = numbered(5) + "CREATE TABLE u (id integer PRIMARY KEY);";
    let [source, target, other] = [(); 3].map(|()| database(Engine::Sqlite, &tables));
    let mut served = Served::new();
    served.write_job("shop", &source, &target, "");
    served.write_job("unstored", &source, &target, "[defaults]\nno_store = true");
    served.write_job("counts", &source, &target, "[defaults]\nmode = 'count'");
    served.start(&[]);
    let file = served.folder().join("shop.toml");
    let by_hand = |served: &Served, flags: &[&str]| {
        served.rowproof.run(&[&["run", file.to_str().unwrap()], flags].concat());
    };
    by_hand(&served, &["--table=u"]);
    by_hand(&served, &["--mode=keys"]);
    served.assert_stands("shop", "not_yet_run");
    by_hand(&served, &["--threads=1"]);
    served.assert_stands("shop", "identical");
    served.finish("unstored");
    served.assert_stands("unstored", "identical");

    target.execute(DRIFT);
    by_hand(&served, &["--table=t"]);
    by_hand(&served, &["--table=u"]);
    served.assert_stands("shop", "different");
    served.finish("counts");
    served.assert_stands("counts", "counts_match");
    served.finish("unstored");
    served.kill();
    served.start(&[]);
    served.assert_stands("unstored", "different");

    served.write_job("shop", &source, &other, "");
    served.assert_stands("shop", "not_yet_run");
    served.finish("shop");
    served.write_job("shop", &source, &other, "[defaults]\nthreads = 1");
    served.order("shop", "unsuspend");
    served.assert_stands("shop", "identical");

    let targets =
        format!("[{{ name = 'target', address = '{}' }}, {{ name = 'new', address = 'b.db' }}]", other.url());
    served.write("shop", &format!("source = '{}'\ntarget = {targets}", source.url()));
    served.order("shop", "unsuspend");
    served.assert_stands("shop", "not_yet_run");
    assert_eq!(served.job("shop")["standings"][0]["standing"], "identical");

    let list = served.folder().join("tables.txt");
    std::fs::write(&list, "u").unwrap();
    std::fs::File::options().write(true).open(&list).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    served.write_job("shop", &source, &other, "tables = '@tables.txt'");
    served.finish("shop");
    served.assert_stands("shop", "identical");
    std::fs::write(&list, "u\nt").unwrap();
    served.order("shop", "unsuspend");
    served.assert_stands("shop", "not_yet_run");
}

#[test]
fn a_file_that_is_broken_or_half_saved_is_shown_and_announced_and_never_run() {
    let [source, target] = [5, 1].map(|rows| database(Engine::Sqlite, &numbered(rows)));
    let (mut served, listener) = (Served::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    served.write("torn", &format!("source = \nwebhook = 'http://{}/'", listener.local_addr().unwrap()));
    let start = "action = 'repair'\napply = true\n[defaults]\n";
    served.write_job("mend", &source, &target, &format!("{start}where = 'id < 2'\n"));
    served.start(&[]);
    let alert = receive(&listener, 200);
    assert_eq!([&alert["job"], &alert["verdict"], &alert["standing"]], ["torn", "failed", "broken"]);
    assert!(served.request("GET", "/jobs/torn").1.contains("line 1"));

    served.write_job("mend", &source, &target, start);
    for restarts in [false, true] {
        if restarts {
            served.kill();
            served.start(&[]);
        }
        for path in ["/jobs/mend/run", "/api/v1/jobs/mend/run", "/api/v1/jobs/mend.toml/run"] {
            assert!(matches!(served.request("POST", path).0, 404 | 409), "{path}");
        }
        served.assert_stands("mend.toml", "broken");
        assert!(served.request("GET", "/jobs/mend").1.contains("now ends before `defaults.where`"));
    }
    assert_eq!(target.select("SELECT count(*) FROM t"), ["1"]);
    served.write_job("mend", &source, &target, &format!("{start}# end\n"));
    assert_eq!(served.request("POST", "/api/v1/jobs/mend/run?version=earlier").0, 409);
    let version = served.job("mend")["version"].as_str().unwrap().to_owned();
    served.order("mend", &format!("run?version={version}"));
    served.wait_for("mend", "idle");
    assert_eq!(target.select("SELECT count(*) FROM t"), ["5"]);
}

#[test]
fn a_run_by_hand_is_announced_and_outlasts_its_pruning() {
    let [source, target] = [(); 2].map(|()| database(Engine::Sqlite, &numbered(5)));
    let (mut served, listener) = (Served::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    served.write_job(
        "shop",
        &source,
        &target,
        &format!("webhook = 'http://{}/'", listener.local_addr().unwrap()),
    );
    served.start(&[]);
    served.finish("shop");
    target.execute(DRIFT);
    served.rowproof.run(&["run", served.folder().join("shop.toml").to_str().unwrap(), "--table=t"]);
    let alert = receive(&listener, 200);
    assert_eq!([&alert["standing"], &alert["previous"]], ["different", "identical"]);
    assert_eq!(served.job("shop")["standings"][0]["run"], alert["targets"][0]["run"]);
    for _ in 0..2 {
        let mut other = served.rowproof.command(&["compare", &source.url(), &target.url()]);
        other.env("ROWPROOF_KEEP_RUNS", "1").output().unwrap();
    }
    assert!(served.runs("shop").is_empty());
    served.assert_stands("shop", "different");
}

#[test]
fn another_search_path_is_another_target() {
    let [source, target] = [(); 2].map(|()| database(Engine::Postgres, &numbered(5)));
    let mut served = Served::new();
    served.write_job("shop", &source, &target, "");
    served.start(&[]);
    served.finish("shop");
    served.assert_stands("shop", "identical");
    let (url, joint) = (target.url(), if target.url().contains('?') { '&' } else { '?' });
    served.write(
        "shop",
        &format!("source = '{}'\ntarget = '{url}{joint}options=-csearch_path%3Dnew'", source.url()),
    );
    served.order("shop", "unsuspend");
    served.assert_stands("shop", "not_yet_run");
}

#[test]
fn a_long_query_that_its_server_is_running_counts_as_progress() {
    let source = database(Engine::Sqlite, &numbered(1));
    let slow = [
        (Engine::Postgres, "CREATE VIEW t AS SELECT 1 AS id FROM pg_sleep(600)"),
        (
            Engine::MariaDb,
            "CREATE TABLE u (id int); INSERT INTO u VALUES (1); CREATE VIEW t AS SELECT id FROM u WHERE sleep(600) = 0",
        ),
    ];
    let targets = slow.map(|(engine, view)| database(engine, view));
    let mut served = Served::new();
    for (number, target) in targets.iter().enumerate() {
        let rest = "schedule = 'every 1d'\ntables = ['t']\n[defaults]\nmode = 'keys'\nkey = 'id'";
        served.write_job(&number.to_string(), &source, target, rest);
    }
    served.start(&[]);
    let beats = |job: usize| {
        let pulse = std::fs::read(served.rowproof.home().join(format!("serve/rounds/{job}.pulse"))).ok()?;
        serde_json::from_slice::<serde_json::Value>(&pulse).ok()?["beats"].as_u64()
    };
    // A worker beats twice a second while it takes steps, so a beat after a longer silence is the server's word.
    let mut last = [(None, Instant::now(), false); 2];
    wait_until("both runs beat during their queries", || {
        for (job, (seen, since, has_beaten)) in last.iter_mut().enumerate() {
            if let Some(now) = beats(job).filter(|now| Some(*now) != *seen) {
                *has_beaten |= *seen > Some(0) && since.elapsed() > Duration::from_millis(1500);
                (*seen, *since) = (Some(now), Instant::now());
            }
        }
        last.iter().all(|(.., has_beaten)| *has_beaten)
    });
    for job in ["0", "1"] {
        assert_eq!(served.job(job)["state"], "running");
        served.order(job, "cancel");
        served.wait_for(job, "waiting");
    }
}

#[cfg(unix)]
#[test]
fn a_link_that_leads_elsewhere_is_another_target_and_another_version() {
    let [source, target, other] = [(); 3].map(|()| database(Engine::Sqlite, &numbered(5)));
    let mut served = Served::new();
    let link = served.folder().join("current.db");
    std::os::unix::fs::symlink(target.path(), &link).unwrap();
    served.write("shop", &format!("source = '{}'\ntarget = 'current.db'", source.url()));
    served.start(&[]);
    served.finish("shop");
    served.assert_stands("shop", "identical");
    let version = served.job("shop")["version"].as_str().unwrap().to_owned();
    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(other.path(), &link).unwrap();
    assert_eq!(served.request("POST", &format!("/api/v1/jobs/shop/run?version={version}")).0, 409);
    served.assert_stands("shop", "not_yet_run");
}
