//! A watch as a stored run: `show`, `history`, `--from`, and what stays out of the state folder.

use rowproof_testkit::Engine;

use super::Pair;
use crate::fixtures::{DRIFT, DRIFTED, database, drifted};
use crate::stored::secrets::assert_no_file_holds;

#[test]
fn what_is_open_is_shown_and_repaired_while_the_watch_runs() {
    let pair = Pair::of(drifted(Engine::Sqlite, Engine::Sqlite, 9));
    pair.run("compare BOTH").assert_exit(1);
    let mut watcher = pair.start("watch BOTH");
    let id = watcher.id.clone();
    watcher.settle(3);
    pair.run("show").assert_exit(1).assert_mentions(&["sweep", "id=-1", &format!(".db --from {id}")]);
    pair.run("show --format jsonl").assert_exit(1).assert_differences(&DRIFTED);
    pair.run("show --kind extra --format jsonl").assert_exit(1).assert_differences(&DRIFTED[2..]);
    let trends = pair.run("history --format jsonl").records("trend");
    assert_eq!(
        (trends.len(), pair.history()),
        (1, ["compare ended", "watch running"].map(String::from).into())
    );
    pair.run(&format!("compare --from {id} --format jsonl")).assert_exit(1).assert_differences(&DRIFTED);
    pair.run(&format!("repair --from {id} --apply")).assert_exit(0);
    pair.run("prove").assert_exit(0);
    watcher.settle(0);
    let shown = pair.run(&format!("show {id} --format jsonl"));
    assert_eq!(shown.assert_exit(0).assert_differences(&[]).records("resolved").len(), 3);
    assert_eq!(watcher.records("resolved").len(), 3);
    drop(watcher);
    pair.run(&format!("show {id}")).assert_exit(2).assert_mentions(&["was killed", "no longer runs"]);
}

#[test]
fn a_watch_that_is_stopped_exits_by_what_is_open() {
    let pair = Pair::equal(9);
    pair.target.execute(DRIFT);
    let mut watcher = pair.start("watch BOTH");
    watcher.settle(3);
    assert_eq!(watcher.stop().assert_exit(1).assert_differences(&DRIFTED).records("watch_end").len(), 1);
    pair.run("show --format jsonl").assert_exit(1).assert_differences(&DRIFTED);
}

#[test]
fn a_table_on_one_side_only_is_never_passed_over() {
    let pair = Pair::equal(9);
    pair.source.execute("CREATE TABLE uncopied (id integer PRIMARY KEY)");
    let mut watcher = pair.start("watch BOTH");
    pair.run("prove").assert_exit(1).assert_mentions(&["uncopied"]);
    let is_proven = |table: &serde_json::Value| table["proven_as_of"].is_string();
    let status =
        watcher.wait_for("status", |status| status["tables"].as_array().unwrap().iter().any(is_proven));
    assert_ne!(status["verdict"], "identical");
    pair.run(&format!("show {}", watcher.id)).assert_exit(1).assert_mentions(&["uncopied"]);
    watcher.stop().assert_exit(1);
}

#[test]
fn no_value_of_a_redacted_watch_and_no_password_is_kept() {
    const MARKER: &str = "zq7marker";
    let table = "CREATE TABLE t (id varchar(20) PRIMARY KEY, v varchar(20));";
    let rows = format!("{table} INSERT INTO t VALUES ('{MARKER}', '{MARKER}')");
    let pair = Pair::of((database(Engine::Postgres, &rows), database(Engine::Sqlite, table)));
    let reader = pair.source.create_reader();
    for (flag, secret) in [("--redact", MARKER), ("", &reader.password)] {
        let mut watcher = pair.start(&format!("watch {} {} {flag}", reader.url, pair.target.url()));
        watcher.settle(1);
        let (proof, shown) = (pair.run("prove"), pair.run(&format!("show {}", watcher.id)));
        assert_no_file_holds(pair.rowproof.home(), secret);
        for outcome in [proof, shown, watcher.stop()] {
            assert!(!outcome.assert_exit(1).transcript().contains(secret), "{}", outcome.transcript());
        }
        assert_no_file_holds(pair.rowproof.home(), secret);
    }
}
