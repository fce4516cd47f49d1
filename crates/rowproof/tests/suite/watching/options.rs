//! What a watch takes, from flags and from job files, and its plan.

use super::Pair;

#[test]
fn what_makes_no_sense_for_a_watch_is_refused_with_its_remedy() {
    let pair = Pair::equal(1);
    for (line, remedy) in [
        ("watch BOTH --structure", "rowproof prove --structure"),
        ("watch BOTH --output a.html", "rowproof prove --output"),
        ("watch BOTH --deadline 1h", "rowproof prove --deadline"),
        ("watch BOTH --resume", "goes on by itself"),
        ("watch BOTH --no-store", "--max-stored 0"),
        ("watch BOTH --mode count", "--mode keys"),
        ("watch BOTH --format html", "text or jsonl"),
        ("watch shop.db", "TARGET is missing"),
        ("watch shop.toml --where id<5", "set it in the file"),
        ("plan BOTH --slot mine", "plan --watch"),
    ] {
        pair.run(line).assert_exit(2).assert_mentions(&[remedy]);
    }
    assert!(pair.history().is_empty());
}

#[test]
fn a_job_file_is_watched() {
    let pair = Pair::equal(9);
    pair.target.execute("DELETE FROM t WHERE id > 6");
    let (path, source, target) =
        (pair.rowproof.home().join("shop.toml"), pair.source.url(), pair.target.url());
    let write = |head: &str, defaults: &str| {
        let table = "[[table]]\nname = 't'\nwhere = 'id < 8'";
        std::fs::write(&path, format!("source = '{source}'\n{head}\n[defaults]\n{defaults}\n{table}"))
            .unwrap();
    };
    let jobs = [
        ("watch", "compare", "output = 'report.html'\ndeadline = '1s'"),
        ("run", "watch", "sweep_every = '1h'"),
    ];
    for (verb, action, defaults) in jobs {
        write(&format!("action = '{action}'\ntarget = '{target}'"), defaults);
        let watcher = pair.start(&format!("{verb} {}", path.display()));
        pair.run("prove --format jsonl").assert_exit(1).assert_differences(&[r#"missing t ["7"]"#]);
        pair.run("history --job shop").assert_mentions(&[&watcher.id]);
    }
    write(
        &format!("target = [{{ name = 'a', address = '{target}' }}, {{ name = 'b', address = '{target}' }}]"),
        "",
    );
    pair.run(&format!("watch {}", path.display()))
        .assert_exit(2)
        .assert_mentions(&["--action watch --target a"]);
}

#[test]
fn a_plan_exits_3_if_a_table_would_rest_on_the_sweep() {
    let pair = Pair::equal(1);
    pair.run("plan BOTH --watch").assert_exit(3).assert_mentions(&["sweep"]);
    pair.run("plan BOTH absent --watch").assert_exit(2);
}
