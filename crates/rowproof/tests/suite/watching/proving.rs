//! How `prove` finds its watch, and what it says when the proof cannot be completed.

use rowproof_testkit::wait_until;

use super::{Pair, SLOW};
use crate::cli::Outcome;
use crate::fixtures::{DRIFT, DRIFTED};

#[test]
fn each_proof_is_as_of_its_own_request() {
    let pair = Pair::equal(9);
    let watcher = pair.start("watch BOTH");
    pair.run("prove").assert_exit(0).assert_mentions(&["identical", &watcher.id]);
    pair.target.execute(DRIFT);
    let at_once = [(); 3].map(|()| pair.command("prove --format jsonl").spawn().unwrap());
    let mut ids = at_once.map(Outcome::of).map(|proof| {
        let run = &proof.assert_exit(1).assert_differences(&DRIFTED).records("run")[0];
        assert_eq!(run["proof"]["watch"], watcher.id);
        run["id"].as_str().unwrap().to_owned()
    });
    ids.sort();
    assert!(ids[0] != ids[1] && ids[1] != ids[2], "{ids:?}");
    pair.run(&format!("show {} --format jsonl", ids[0])).assert_exit(1).assert_differences(&DRIFTED);
    pair.run(&format!("repair --from {} --apply", ids[0])).assert_exit(0);
    pair.target.execute("CREATE UNIQUE INDEX added ON t (v)");
    pair.source.execute("CREATE VIEW lost AS SELECT 1");
    pair.run("prove --structure").assert_exit(1).assert_mentions(&["lost"]);
}

#[test]
fn prove_takes_the_only_running_watch_and_no_dead_one() {
    let pair = Pair::equal(9);
    let report = pair.rowproof.home().join("proof.md");
    pair.run("prove").assert_exit(2).assert_mentions(&["no watch is running"]);
    let (mut all, some) = (pair.start("watch BOTH"), pair.start("watch BOTH --where id<5"));
    pair.run("watch BOTH --threads 1")
        .assert_exit(2)
        .assert_mentions(&[&format!("watch {} already", all.id)]);
    pair.run("prove").assert_exit(2).assert_mentions(&["2 watches", &all.id, &some.id]);
    let (killed, stopped) = (some.id.clone(), all.id.clone());
    drop(some);
    pair.run(&format!("prove {killed}")).assert_exit(2).assert_mentions(&["was killed"]);
    pair.run(&format!("prove --output {}", report.display())).assert_exit(0).assert_mentions(&[&stopped]);
    // A proof compares a swept table itself, and so may end before the watch's own first comparison.
    all.settle(0);
    all.stop().assert_exit(0);
    pair.run(&format!("prove {stopped} --output {}", report.display()))
        .assert_exit(2)
        .assert_mentions(&["has ended"]);
    let report = std::fs::read_to_string(report).unwrap();
    assert!(report.contains("failed") && !report.contains("identical"), "{report}");
}

#[test]
fn a_proof_that_is_not_complete_fails() {
    let pair = Pair::slow();
    let watcher = pair.start(&format!("watch BOTH {SLOW}"));
    let last_proof_is = |count: usize, state: &str| {
        wait_until(state, || pair.history().get(count).is_some_and(|run| *run == format!("prove {state}")));
    };
    pair.run("prove --deadline 500ms").assert_exit(2).assert_mentions(&["not complete at --deadline"]);
    let count = pair.history().len();

    let mut killed = pair.command("prove").spawn().unwrap();
    last_proof_is(count, "running");
    killed.kill().and_then(|()| killed.wait()).unwrap();
    last_proof_is(count, "ended");
    pair.run("show").assert_exit(2);
    pair.run("compare --resume").assert_exit(2).assert_mentions(&["no unfinished run"]);

    let orphan = pair.command("prove").spawn().unwrap();
    last_proof_is(count + 1, "running");
    drop(watcher);
    Outcome::of(orphan).assert_exit(2).assert_mentions(&["was killed before the proof was complete"]);

    let watcher = pair.start(&format!("watch BOTH {SLOW}"));
    let cut_short = pair.command("prove").spawn().unwrap();
    last_proof_is(count + 3, "running");
    pair.run(&format!("show {}", watcher.id)).assert_exit(3);
    watcher.stop().assert_exit(2).assert_mentions(&["stopped before it had proven"]);
    Outcome::of(cut_short).assert_exit(2).assert_mentions(&["before the proof was complete"]);
}
