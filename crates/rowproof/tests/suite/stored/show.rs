//! `rowproof show`, and what is stored.

use std::io::{BufRead, BufReader};

use rowproof_testkit::Engine;

use super::Pair;
use crate::fixtures::{DRIFTED, database, numbered};

#[test]
fn a_run_is_shown_as_it_was_printed() {
    let pair = Pair::drifted();
    for (line, code) in
        [("compare BOTH", 1), ("compare BOTH nowhere", 2), ("repair BOTH --apply", 0), ("compare BOTH", 0)]
    {
        let [printed, shown] = [line, "show"].map(|line| {
            let outcome = pair.run(&format!("{line} --format jsonl"));
            let mut lines: Vec<_> = outcome.assert_exit(code).stdout.lines().map(str::to_owned).collect();
            lines.sort_unstable();
            lines
        });
        assert_eq!(printed, shown);
    }
}

#[test]
fn a_run_is_found_by_a_unique_start_of_its_id() {
    let pair = Pair::drifted();
    pair.run("show").assert_exit(2).assert_mentions(&["no run is stored"]);
    let id = pair.id_of("compare BOTH");
    pair.run("repair BOTH --apply").assert_exit(0);
    pair.run(&format!("show {}", &id[..id.len() - 1]))
        .assert_exit(1)
        .assert_mentions(&["The table differs", "id=2"]);
    pair.run("show 2").assert_exit(2).assert_mentions(&["more than one", &id]);
    pair.run("show x").assert_exit(2).assert_mentions(&["no such run"]);
}

#[test]
fn every_report_discloses_the_cap() {
    let pair = Pair::drifted();
    for line in
        ["repair BOTH --max-stored 2", "show", "compare BOTH --max-stored 2", "show", "show --format jsonl"]
    {
        pair.run(line).assert_exit(1).assert_mentions(&["holds only 2 of 3 differences"]);
    }
}

#[test]
fn no_store_leaves_nothing_and_needs_no_sound_store() {
    let pair = Pair::drifted();
    pair.run("compare BOTH --no-store --redact").assert_exit(1);
    assert_eq!(pair.rowproof.home().read_dir().unwrap().count(), 0);
    std::fs::write(pair.rowproof.home().join("runs.db"), "damage ".repeat(99)).unwrap();
    assert_eq!(pair.run("compare BOTH --no-store").assert_exit(1).stderr, "");
}

#[test]
fn a_store_that_cannot_be_opened_stops_a_repair_and_not_a_comparison() {
    for (name, why) in [("runs.db", "is damaged"), ("running", "cannot use")] {
        let pair = Pair::drifted();
        std::fs::write(pair.rowproof.home().join(name), "damage ".repeat(99)).unwrap();
        pair.run("repair BOTH --apply").assert_exit(2).assert_mentions(&[why, "--no-store"]);
        pair.run("compare BOTH --passes 2").assert_exit(2).assert_mentions(&[why]);
        for line in ["compare BOTH", "compare BOTH --redact"] {
            pair.run(line).assert_exit(1).assert_mentions(&["is not stored", why, "--no-store"]);
        }
    }
}

#[test]
fn a_comparison_outlasts_a_store_that_fails_midway_and_can_be_resumed() {
    for table in ["differences", "checkpoint_plans", "checkpoint_findings", "checkpoint_ranges"] {
        let pair = Pair::drifted();
        pair.run("compare BOTH nowhere").assert_exit(2);
        let store = rusqlite::Connection::open(pair.rowproof.home().join("runs.db")).unwrap();
        let fail =
            format!("CREATE TRIGGER no_room BEFORE INSERT ON {table} BEGIN SELECT raise(FAIL, 'full'); END");
        store.execute_batch(&fail).unwrap();
        // Checkpoints hold rows of their own only for the suspects of a live run.
        let live = if table == "checkpoint_findings" { " --retry-delay=10ms" } else { "" };
        let outcome = pair.run(&format!("compare BOTH --format jsonl{live}"));
        outcome.assert_exit(1).assert_differences(&DRIFTED).assert_mentions(&["warning", "--no-store"]);
        store.execute_batch("DROP TRIGGER no_room").unwrap();
        if table == "differences" {
            pair.run("show").assert_exit(2).assert_mentions(&["compare --resume"]);
            pair.run("compare --resume").assert_exit(1);
        }
        pair.run("show --format jsonl").assert_exit(1).assert_differences(&DRIFTED);
    }
}

#[test]
fn an_unfinished_run_that_was_since_done_again_is_resumed_only_by_its_id() {
    let pair = Pair::drifted();
    let id = pair.id_of("compare BOTH --max-rows-per-second=1 --deadline=1ms");
    pair.run("compare BOTH").assert_exit(1);
    pair.run("compare --resume").assert_exit(2).assert_mentions(&["no unfinished run"]);
    pair.run(&format!("compare --resume {id} --max-rows-per-second=9999")).assert_exit(1);
}

#[test]
fn a_running_or_killed_run_is_listed_and_never_identical() {
    let pair = Pair::of([(); 2].map(|()| database(Engine::Sqlite, &numbered(500))).into());
    let (source, target) = (pair.source.url(), pair.target.url());
    for verb in [&["compare"][..], &["repair", "--apply"]] {
        let line = [verb, &[&source, &target, "--max-rows-per-second=1", "--format=jsonl"]].concat();
        let mut child = pair.rowproof.command(&line).spawn().unwrap();
        let (mut output, mut start) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut start).unwrap();
        pair.run("show").assert_exit(2).assert_mentions(&["still going"]);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(pair.run("show --format jsonl").assert_exit(2).records("run")[0]["verdict"], "failed");
        let listed = &pair.run("history --last 1 --format jsonl").records("stored_run")[0];
        assert!(listed["state"] == "interrupted" && start.contains(listed["id"].as_str().unwrap()));
    }
}

#[test]
fn resume_passes_over_runs_of_other_addresses_and_runs_without_checkpoints() {
    let (pair, stop) = (Pair::drifted(), "--max-rows-per-second=1 --deadline=1ms");
    let id = pair.id_of(&format!("compare BOTH {stop}"));
    pair.run(&format!("compare BOTH --from {id}")).assert_exit(2);
    pair.run(&format!("compare BOTH --redact {stop}")).assert_exit(2);
    pair.run(&format!("compare {} {} {stop}", pair.target.url(), pair.source.url())).assert_exit(2);
    pair.run("compare BOTH --resume --max-rows-per-second=9999").assert_exit(1).assert_mentions(&[&id]);
}
