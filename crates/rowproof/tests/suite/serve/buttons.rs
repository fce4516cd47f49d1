//! The list of jobs and its buttons, in a browser, while real servers hold runs up with locks.

use std::io::Write;
use std::process::{Child, Stdio};

use rowproof_testkit::{Engine, Scratch, wait_until};
use serde_json::json;

use super::Served;
use super::browser::logged_in;
use super::webdriver::{Browser, ENTER};
use crate::fixtures::{SERVERS, database, drifted, numbered};

/// The lock is held until the client's input is closed.
fn lock(database: &Scratch) -> Child {
    let (lock, unless_locked) = match database.engine() {
        Engine::Postgres => ("BEGIN; LOCK TABLE t;", "BEGIN; LOCK TABLE t IN ACCESS SHARE MODE NOWAIT"),
        _ => ("LOCK TABLES t WRITE;", "SET lock_wait_timeout = 0; SELECT * FROM t"),
    };
    let mut client = database.endpoint().client(database.name());
    let holder = client.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    writeln!(holder.stdin.as_ref().unwrap(), "{lock}").unwrap();
    wait_until("the table is locked", || database.try_execute(unless_locked).is_err());
    holder
}

fn button(label: &str, job: &str) -> String {
    format!("//section[@id='job-{job}']//button[starts-with(., '{label}')]")
}

/// Has the page look at the server until it lists `jobs` first.
#[track_caller]
fn wait_for_first(browser: &Browser, jobs: &[&str]) {
    wait_until(&format!("{jobs:?} come first"), || {
        browser.value("document.dispatchEvent(new Event('visibilitychange'))");
        browser.texts("#jobs h2").get(..jobs.len()).is_some_and(|first| first == jobs)
    });
}

#[test]
fn runs_that_wait_for_locks_are_shown_as_stuck_and_give_way() {
    let [(source, postgres), (_, mariadb)] = SERVERS.map(|engine| drifted(Engine::Sqlite, engine, 5));
    let (holders, mut served) = ([&postgres, &mariadb].map(lock), Served::new());
    let copy = database(Engine::Sqlite, &numbered(5));
    served.write_job("maria", &source, &mariadb, "action = 'repair'\napply = true");
    served.write_job("pg", &source, &postgres, "[defaults]\nno_store = true");
    served.write_job("a", &source, &copy, "");
    served.start(&[]);
    served.order("maria", "run");
    let browser = logged_in(&served);
    browser.open(&served.url);
    browser.point(&button("Run now", "pg"), 2);
    let order = browser.texts("#jobs h2");
    served.wait_for("pg", "running");
    served.order("a", "run");
    served.wait_for("a", "idle");
    for job in ["maria", "pg"] {
        browser.find(&format!(
            "//section[@id='job-{job}' and contains(@class, 'stuck')]/pre[contains(., 'lock')]"
        ));
        assert_eq!([&served.job(job)["state"], &served.job(job)["standing"]], ["running", "stuck"]);
    }
    assert_eq!(served.job("a")["standing"], "identical");
    assert_eq!(browser.texts("#jobs h2"), order, "no row moves under the pointer");
    browser.point("//h1", 0);
    wait_for_first(&browser, &["maria", "pg", "a"]);

    for mut holder in holders {
        holder.wait().unwrap();
    }
    browser.find("//section[@id='job-maria']//span[.='now identical']");
    browser.find("//section[@id='job-pg']//span[.='different']");
    assert!(!served.log("pg").contains("cancel") && served.runs("maria").len() == 1);
    assert_eq!(browser.log("browser"), [""; 0]);
}

#[test]
fn among_many_jobs_each_button_does_what_was_meant() {
    let ((source, target), mut served) = (drifted(Engine::Sqlite, Engine::Sqlite, 5), Served::new());
    (10..50).for_each(|number| served.write_job(&format!("j{number}"), &source, &target, ""));
    served.start(&[]);
    served.run_now("j49");
    let browser = logged_in(&served);
    let suspended = || {
        let all = served.json("/api/v1/jobs")["jobs"].as_array().unwrap().clone();
        Vec::from_iter(all.into_iter().filter(|job| job["suspended"] == true).map(|job| job["name"].clone()))
    };
    browser.open(&served.url);
    wait_for_first(&browser, &["j49", "j10"]);
    let scrolled = browser.value("document.getElementById('job-j30').scrollIntoView(), scrollY");
    browser.point(&button("Suspend", "j30"), 2);
    browser.find(&button("Unsuspend", "j30"));
    assert_eq!((suspended(), browser.value("scrollY")), (vec![json!("j30")], scrolled));
    assert!(browser.has_focus("#job-j30 .unsuspend button"));

    // On a phone's screen, and by the keyboard alone.
    browser.emulate(
        "setDeviceMetricsOverride",
        &json!({ "width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true }),
    );
    browser.open(&served.url);
    assert_eq!(browser.value("document.documentElement.scrollWidth"), 390);
    browser.tab_to("[name=q]");
    browser.press("j21");
    browser.find("//p[starts-with(., 'Showing 1 of 40')]");
    assert_eq!(browser.value("location.search"), "?q=j21");

    // The job comes to write while its page is open, and is edited again while the question is.
    let repair = "action = 'repair'\napply = true\n[defaults]\n";
    browser.tab_to(".run button");
    served.write_job("j21", &source, &target, &format!("{repair}only = 'missing'"));
    browser.press(&ENTER.to_string());
    browser.find("//dialog[@open]//h1[.='Run j21?']");
    served.write_job("j21", &source, &target, &format!("{repair}only = 'extra'"));
    browser.click("//button[.='Run and write']");
    browser.find("//dialog[@open]//p[starts-with(., 'Nothing has run')]");
    assert!(served.runs("j21").is_empty() && served.job("j21")["state"] == "idle");
    browser.click("//button[.='Run and write']");
    browser.find("//span[.='still different']");
    assert_eq!(target.select("SELECT id FROM t WHERE id < 2 ORDER BY id"), ["0"]);
    assert_eq!(browser.log("browser"), [""; 0]);

    browser.emulate("clearDeviceMetricsOverride", &json!({}));
    browser.emulate("setScriptExecutionDisabled", &json!({ "value": true }));
    browser.open(&format!("{}/?sort=name&q=j2", served.url));
    browser.click(&button("Run now", "j21"));
    browser.click("//main//button[.='Run and write']");
    browser.find("//input[@value='j2']");
    wait_until("it has run again", || served.runs("j21").len() == 2);
    browser.open(&format!("{}/?sort=name&q=j1", served.url));
    browser.point(&button("Suspend", "j11"), 2);
    browser.find(&button("Unsuspend", "j11"));
    assert_eq!(suspended(), ["j11", "j30"]);
}
