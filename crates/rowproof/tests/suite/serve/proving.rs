//! A served watch's charts, and the proofs that its button and the API ask for.

use rowproof_testkit::{Engine, Scratch, Server, wait_until};
use serde_json::json;

use super::Served;
use super::webdriver::Browser;
use super::wire::ask;
use crate::fixtures::{DRIFT, database, numbered};

const WATCH: &str = "action = 'watch'\n[defaults]\nretry_delay = '20ms'\n";

#[test]
fn prove_ends_in_a_report_on_both_engines_change_logs() {
    let with_binlog = || {
        Server::mariadb()
            .setting("server-id", "1")
            .setting("log-bin", "binlog")
            .setting("binlog-format", "ROW")
    };
    let (postgres, mariadb) = (Server::postgres().start(), with_binlog().start());
    let (source, target, mut served) = (Scratch::on(&postgres), Scratch::on(&mariadb), Served::new());
    [&source, &target].iter().for_each(|side| side.execute(&numbered(20)));
    served.write_job("shop", &source, &target, WATCH);
    served.start(&[]);
    let (browser, login) = (Browser::start(), format!("http://any:{}@", served.token.as_ref().unwrap()));
    let watch = served.watch_in("shop", 0, "identical");
    assert_eq!(watch["status"]["tables"][0]["basis"], "logs");

    browser.open(&format!("{}/live.js", served.url.replace("http://", &login)));
    browser.open(&format!("{}/jobs/shop", served.url));
    browser.find("//*[@aria-label='Open differences over 30 minutes: none']");
    target.execute(DRIFT);
    browser.click("//button[.='Prove']");
    browser.find("//h1[.='The table differs']");
    let page = browser.texts("main").concat();
    assert!(["Proven as of", "LSN", "Audit record"].iter().all(|words| page.contains(words)), "{page}");
    browser.click("//a[.='HTML']");
    assert!(browser.downloaded("html").contains("Proven as of"));
    browser.open(&format!("{}/jobs/shop", served.url));
    browser.find("//*[starts-with(@aria-label, 'Open differences over 30 minutes: at most 3')]");

    source.execute(DRIFT);
    let reply = ask(&served, &format!("POST /api/v1/runs/{}/prove", watch["run"].as_str().unwrap()), &[]);
    let proof = format!("/api/v1/runs/{}", reply.json()["run"].as_str().unwrap());
    wait_until("the proof has ended", || served.json(&proof)["run"]["state"] == "ended");
    assert_eq!((reply.status, &served.json(&proof)["run"]["verdict"]), (202, &json!("identical")));
}

#[test]
fn the_tables_of_a_watch_can_be_filtered_and_sorted() {
    let tables =
        ["d", "c", "b", "a"].map(|name| format!("CREATE TABLE {name} (id integer PRIMARY KEY);")).concat();
    let source = database(Engine::Sqlite, &format!("{tables} INSERT INTO c VALUES (1)"));
    let (target, mut served) = (database(Engine::Sqlite, &tables), Served::new());
    served.write_job("shop", &source, &target, WATCH);
    served.start(&[]);
    let listed = |query: &str| -> String {
        let page = served.request("GET", &format!("/jobs/shop?{query}")).1;
        let rows = page.split(r#"<tr id="table-"#).skip(1);
        rows.filter_map(|row| row.split_once("</a>")?.0.chars().next_back()).collect()
    };
    wait_until("only c needs attention", || listed("show=attention") == "c");
    assert_eq!([&listed("")[..1], &listed("sort=name"), &listed("q=B")], ["c", "abcd", "b"]);
}

#[test]
fn a_proof_says_what_it_waits_for_and_why_it_failed() {
    let [source, target] = [(); 2].map(|()| database(Engine::Sqlite, &numbered(5000)));
    let mut served = Served::new();
    served.write_job("shop", &source, &target, &format!("{WATCH}max_rows_per_second = 1"));
    served.start(&[]);
    wait_until("the watch is up", || served.watch_in("shop", 0, "unproven")["up"] == true);
    let button = format!("POST /runs/{}/prove", served.runs("shop")[0]["id"].as_str().unwrap());
    let page = ask(&served, &button, &[]).header("location").to_owned();
    let shows = |words: &str| wait_until(words, || served.request("GET", &page).1.contains(words));
    shows("1 table to compare whole");

    served.order("shop", "suspend");
    shows("the watch ended before the proof was complete");
    served.wait_for("shop", "suspended");
    let refusal = ask(&served, &button, &[]);
    assert!(refusal.status == 409 && refusal.body.contains("this watch has ended"), "{refusal:?}");
    assert!(served.request("GET", "/runs").1.contains(">stopped<"));
}
