//! A watch on PostgreSQL's change logs, across a kill.

use rowproof_testkit::{Scratch, Server};

use super::Pair;
use crate::fixtures::{DRIFT, DRIFTED, numbered};

#[test]
fn a_watch_with_slots_goes_on_after_a_kill() {
    let server = Server::postgres().start();
    let pair = Pair::of((Scratch::on(&server), Scratch::on(&server)));
    let slots = "--slot of_source --target-slot of_target";
    for database in [&pair.source, &pair.target] {
        database.execute(&numbered(50));
    }
    pair.run(&format!("plan BOTH --watch {slots}"))
        .assert_exit(3)
        .assert_mentions(&["pg_create_logical_replication_slot"]);
    for (database, slot) in [(&pair.source, "of_source"), (&pair.target, "of_target")] {
        database.execute(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'test_decoding')"));
    }
    pair.run(&format!("plan BOTH --watch {slots}")).assert_exit(0);

    let mut first = pair.start(&format!("watch BOTH {slots}"));
    pair.run("prove").assert_exit(0).assert_mentions(&["LSN"]);
    pair.target.execute(DRIFT);
    let table = first.settle(3)["tables"][0].clone();
    assert_eq!(table["basis"], "logs");
    drop(first);

    pair.source.execute("UPDATE t SET v = NULL WHERE id IN (2, 30)");
    let mut second = pair.start(&format!("watch BOTH {slots}"));
    let open = [DRIFTED[0], DRIFTED[2], r#"changed t ["30"]"#];
    pair.run("prove --format jsonl").assert_exit(1).assert_differences(&open);
    assert_eq!(second.settle(3)["tables"][0]["compared"], table["compared"], "it compared the table again");
    assert!(second.records("gap").is_empty());
    pair.run(&format!("repair BOTH --from {} --apply", second.id)).assert_exit(0);
    pair.run("prove").assert_exit(0);
    second.settle(0);
    second.stop().assert_exit(0);
}
