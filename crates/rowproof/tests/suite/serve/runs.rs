//! What the lists of runs and the trends say: on the pages, in the API and in `history`.

use rowproof_testkit::{Engine, wait_until};
use serde_json::{Value, json};

use super::Served;
use crate::fixtures::{DRIFT, drifted};

fn page(served: &Served, path: &str) -> String {
    let (status, page) = served.request("GET", path);
    assert_eq!(status, 200, "{page}");
    page
}

/// The job's trend as the API has it, after a check that its chart and its reading are these, wherever it is shown.
#[track_caller]
fn trend(served: &Served, steps: &str, badge: &str) -> Value {
    let trend = served.json("/api/v1/trends?job=shop&last=1")["trends"][0].clone();
    assert_eq!(served.json("/api/v1/trends")["trends"], json!([trend]));
    for flags in [&["--job=shop"][..], &[]] {
        let history = served.rowproof.run(&[&["history", "--format=jsonl"], flags].concat());
        assert_eq!(history.records("trend"), std::slice::from_ref(&trend));
    }
    served.rowproof.run(&["history"]).assert_mentions(&[steps]);
    for page in ["/jobs/shop", "/runs", "/trends"].map(|path| page(served, path)) {
        assert!(
            page.contains(&format!("first: {steps}\"")) && page.contains(&format!(">{badge}<")),
            "{page}"
        );
    }
    trend
}

#[test]
fn a_loss_that_was_mended_is_never_called_lag() {
    let ((source, target), mut served) = (drifted(Engine::Sqlite, Engine::Sqlite, 5), Served::new());
    served.write_job("shop", &source, &target, "");
    served.start(&[]);
    served.rowproof.compare(&source, &target, &[]).assert_exit(1);
    served.run_now("shop");
    trend(&served, "3, 3", "lost");
    served.rowproof.compare(&source, &target, &["--max-differences=1"]).assert_exit(1);
    let trends = page(&served, "/trends");
    assert!(trends.contains("A later run has no count") && trends.contains("badge lost"), "{trends}");

    served.rowproof.between("repair", &source, &target, &["--apply"]).assert_exit(0);
    assert_eq!(trend(&served, "3, 3, repair", "written since")["reading"], "undecided");
    assert_eq!(served.json("/api/v1/runs")["runs"][0]["rows_written"], 3);
    served.rowproof.run(&["history"]).assert_mentions(&["3 rows written"]);
    assert!(page(&served, "/runs").contains("<td>3 rows written</td>"));
    served.run_now("shop");
    let repaired = trend(&served, "3, 3, repair, 0", "repaired");
    assert_eq!(
        (&repaired["counts"], &repaired["repairs"][0]["counts_before"]),
        (&json!([0]), &json!([3, 3]))
    );

    target.execute(DRIFT);
    served.run_now("shop");
    served.run_now("shop");
    source.execute(DRIFT);
    served.run_now("shop");
    trend(&served, "3, 3, repair, 0, 3, 3, 0", "undecided");

    target.execute("ALTER TABLE t RENAME TO u");
    served.run_now("shop");
    let run = &served.runs("shop")[0];
    assert_eq!(json!([run["missing_tables"], run["extra_tables"]]), json!([1, 1]));
    assert!(page(&served, "/runs").contains("<td>1 missing table, 1 extra table</td>"));
    served.rowproof.run(&["history"]).assert_mentions(&["1 missing table + 1 extra table", "(outdated)"]);
}

#[test]
fn a_run_is_cancelled_only_if_it_was_told_to_stop() {
    let ((source, target), mut served) = (drifted(Engine::Sqlite, Engine::Sqlite, 5), Served::new());
    served.write_job("shop", &source, &target, "[defaults]\nlive = true\nretry_delay = '1h'");
    served.start(&[]);
    served.order("shop", "run");
    wait_until("it is planned", || served.runs("shop").iter().any(|run| run["tables"] == 1));
    served.order("shop", "cancel");
    wait_until("it has ended", || served.runs("shop")[0]["state"] == "ended");
    let listed = page(&served, "/runs");
    assert!(listed.contains(">cancelled<") && !listed.contains("failed"), "{listed}");
    served.rowproof.run(&["history"]).assert_mentions(&["cancelled"]);

    served
        .rowproof
        .compare(&source, &target, &["--live", "--retry-delay=1h", "--deadline=100ms"])
        .assert_exit(2);
    served.rowproof.compare(&source, &target, &["absent"]).assert_exit(2);
    let runs = served.json("/api/v1/runs")["runs"].as_array().unwrap().clone();
    let endings = Vec::from_iter(runs.iter().map(|run| json!([run["verdict"], run["cancelled"]])));
    assert_eq!(json!(endings), json!([["failed", false], ["failed", false], ["failed", true]]));
}
