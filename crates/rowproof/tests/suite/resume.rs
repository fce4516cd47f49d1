//! Runs that are killed, stopped by a deadline or cut off from a server, and go on.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::Duration;

use rowproof_testkit::{Engine, Proxy, Scratch, Server, sqlite, wait_until};

use crate::cli::{Outcome, Rowproof, gist};
use crate::fixtures::{DRIFT, SERVERS, database, numbered};

const ROWS: u32 = 4000;
const PARTITIONS: u64 = 40;
const THREADS: u64 = 2;

/// A source behind a proxy, which can hold a run up at any byte, and a copy with differences in every partition.
struct Pair {
    source: Scratch,
    target: Scratch,
    proxy: Proxy,
    rowproof: Rowproof,
}

impl Pair {
    fn new(source: Scratch, target: Engine) -> Pair {
        source.execute(&numbered(ROWS));
        if source.engine() == Engine::Postgres {
            source.execute("ANALYZE t");
        }
        let drift = "UPDATE t SET v = -v WHERE id % 50 = 7; DELETE FROM t WHERE id % 90 = 9;";
        let target = database(target, &(numbered(ROWS) + DRIFT + drift));
        let proxy = Proxy::to(source.endpoint().port);
        Pair { source, target, proxy, rowproof: Rowproof::new() }
    }

    fn spawn(&self, arguments: &[&str]) -> Child {
        let (source, target) = (self.source.url_at_port(self.proxy.port()), self.target.url());
        let (partitions, threads) = (format!("--partitions={PARTITIONS}"), format!("--threads={THREADS}"));
        let usual = ["compare", &source, &target, &partitions, &threads, "--format=jsonl"];
        self.rowproof.command(&[&usual, arguments].concat()).spawn().unwrap()
    }

    /// With the bytes that the source sent. Up to half come after the comparison, when so small a table is read again
    /// to explain its missing rows.
    fn finish(&self, arguments: &[&str]) -> (Outcome, u64) {
        self.proxy.heal();
        let before = self.proxy.bytes_to_client();
        (Outcome::of(self.spawn(arguments)), self.proxy.bytes_to_client() - before)
    }

    /// Starts a run, and returns once the source has sent it `bytes`, which is all that it gets.
    fn cut_off(&self, bytes: u64, arguments: &[&str]) -> Child {
        let end = self.proxy.bytes_to_client() + bytes;
        self.proxy.cut_after(bytes);
        let mut child = self.spawn(arguments);
        // Its output is held here until it ends, since a full pipe would stop it before the cut.
        let (mut output, (held, mut relay)) = (child.stdout.take().unwrap(), std::io::pipe().unwrap());
        child.stdout = Some(OwnedFd::from(held).into());
        std::thread::spawn(move || {
            let mut printed = Vec::new();
            output.read_to_end(&mut printed).and_then(|_| relay.write_all(&printed))
        });
        while self.proxy.bytes_to_client() < end {
            assert!(child.try_wait().unwrap().is_none(), "{}", Outcome::of(child).transcript());
            std::thread::sleep(Duration::from_millis(1));
        }
        child
    }

    fn kill_after(&self, bytes: u64, arguments: &[&str]) {
        let mut child = self.cut_off(bytes, arguments);
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

#[test]
fn a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one_and_repeats_only_open_partitions() {
    const KILLS: u64 = 4;
    let mut random = fastrand::Rng::with_seed(6);
    for (source, target) in [(Engine::Postgres, Engine::MariaDb), (Engine::MariaDb, Engine::Sqlite)] {
        let pair = Pair::new(Scratch::new(source), target);
        let (_, overhead) = pair.finish(&["--method=stream", "--where=id < 0"]);
        let (unbroken, whole) = pair.finish(&["--method=stream"]);
        let mut sent = 0;
        for kill in 0..KILLS {
            let bytes = random.u64(whole / 8..whole / 5);
            pair.kill_after(bytes, &["--method=stream", "--resume"][..if kill == 0 { 1 } else { 2 }]);
            sent += bytes;
        }
        let (resumed, rest) = pair.finish(&["--method=stream", "--resume"]);
        assert_eq!(gist(resumed.assert_exit(1)), gist(&unbroken));
        let allowed = KILLS * (THREADS * whole / PARTITIONS + overhead);
        assert!(
            sent + rest <= whole + allowed && rest < whole * 3 / 4,
            "{sent} + {rest} of {whole} + {allowed}"
        );
        pair.finish(&["--resume", resumed.records("run")[0]["id"].as_str().unwrap()])
            .0
            .assert_exit(2)
            .assert_mentions(&["it has finished"]);
    }
}

#[test]
fn every_way_of_comparing_can_be_resumed() {
    let pair = Pair::new(Scratch::new(Engine::Postgres), Engine::Postgres);
    for way in
        ["--method=digest", "--mode=keys", "--retry-delay=10ms", "--local-sort", "--max-differences=900"]
    {
        let (unbroken, whole) = pair.finish(&[way]);
        pair.kill_after(whole / 4, &[way]);
        assert_eq!(gist(pair.finish(&[way, "--resume"]).0.assert_exit(1)), gist(&unbroken), "{way}");
    }
}

#[test]
fn a_run_that_is_still_going_or_was_redacted_or_whose_table_has_changed_is_refused() {
    let pair = Pair::new(Scratch::new(Engine::MariaDb), Engine::Sqlite);
    let refused = |why| {
        let outcome = pair.finish(&["--resume"]).0;
        assert_eq!(outcome.assert_exit(2).assert_mentions(&["cannot resume run", why]).stdout, "");
    };
    pair.kill_after(200_000, &["--redact"]);
    refused("--redact");
    let mut child = pair.cut_off(200_000, &[]);
    pair.rowproof.run(&["compare", "--resume"]).assert_exit(2).assert_mentions(&["still running"]);
    child.kill().unwrap();
    child.wait().unwrap();
    pair.source.execute("ALTER TABLE t MODIFY v bigint");
    refused("t has changed, in the source's columns");
    pair.source.execute("ALTER TABLE t MODIFY v integer");
    pair.finish(&["--resume"]).0.assert_exit(1);
}

#[test]
fn a_deadline_stops_the_run_and_prints_a_command_that_finishes_it() {
    let (source, target) = crate::fixtures::drifted(Engine::Sqlite, Engine::Sqlite, 600);
    let rowproof = Rowproof::new();
    let stopped = rowproof.compare(&source, &target, &["--max-rows-per-second=400", "--deadline=300ms"]);
    let id = stopped.assert_exit(2).assert_mentions(&["--deadline"]).records("run")[0]["id"].clone();
    let (_, command) = stopped.stderr.split_once("to go on: rowproof ").unwrap();
    let resumed = rowproof.run(&command.split_whitespace().collect::<Vec<_>>());
    assert_eq!(
        resumed.assert_exit(1).assert_differences(&crate::fixtures::DRIFTED).records("run")[0]["id"],
        id
    );
    rowproof
        .compare(&source, &target, &["--deadline=25:00"])
        .assert_exit(2)
        .assert_mentions(&["time of day"]);
}

#[test]
fn a_cut_connection_is_survived_unless_the_table_has_changed_meanwhile() {
    for engine in SERVERS {
        let pair = Pair::new(Scratch::new(engine), engine);
        for way in ["--method=stream", "--method=digest", "--local-sort", "--retry-delay=10ms"] {
            let (unbroken, whole) = pair.finish(&[way]);
            let child = pair.cut_off(whole / 4, &[way]);
            pair.proxy.cut_now();
            pair.proxy.heal();
            let outcome = Outcome::of(child);
            assert_eq!(gist(outcome.assert_mentions(&["reconnected"])), gist(&unbroken), "{engine} {way}");
        }
        let child = pair.cut_off(200_000, &["--method=stream"]);
        pair.proxy.cut_now();
        pair.source.execute("ALTER TABLE t ADD COLUMN w integer");
        pair.proxy.heal();
        Outcome::of(child).assert_exit(2).assert_mentions(&["after reconnecting, the table has changed"]);
    }
}

#[test]
fn a_server_may_restart_during_a_run_or_between_its_parts() {
    let mut server = Server::postgres().start();
    let pair = Pair::new(Scratch::on(&server), Engine::Sqlite);
    let (unbroken, whole) = pair.finish(&[]);
    pair.source.execute("CHECKPOINT");
    pair.kill_after(whole / 6, &[]);
    server.restart();
    let child = pair.cut_off(whole / 6, &["--resume"]);
    server.stop();
    pair.proxy.heal();
    server.restart();
    assert_eq!(gist(Outcome::of(child).assert_mentions(&["reconnected"])), gist(&unbroken));
}

/// SQL that gives the name `t` to a table with only the later rows of it, which still match.
const SWAP: &str = "CREATE TABLE u (id integer PRIMARY KEY, v integer, filler varchar(200));
    INSERT INTO u SELECT * FROM t WHERE id >= 100; ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t";

impl Pair {
    /// A slow run that has finished its first ranges.
    fn under_way(&self) -> Child {
        let (source, slowly) = (self.source.url(), "--max-rows-per-second=2000");
        let arguments =
            ["compare", &source, &self.target.url(), "t", "--partitions=40", "--method=stream", slowly];
        let child = self.rowproof.command(&arguments).spawn().unwrap();
        let store = self.rowproof.home().join("runs.db");
        let ranges = || sqlite::select(&store, "SELECT count(*) > 3 FROM checkpoint_ranges");
        wait_until("some ranges are finished", || {
            store.exists() && ranges().is_ok_and(|enough| enough == ["1"])
        });
        child
    }

    fn identical(target: Engine) -> Pair {
        let pair = Pair::new(Scratch::new(Engine::Postgres), target);
        pair.target.execute(&format!("DROP TABLE t; {}", numbered(ROWS)));
        // MySQL knows a table only by the second in which it was made.
        if target == Engine::MariaDb {
            let aged = "SELECT now() > create_time + INTERVAL 1 SECOND FROM information_schema.tables
                WHERE table_schema = database() AND table_name = 't'";
            wait_until("the table is a second old", || pair.target.select(aged) == ["1"]);
        }
        pair
    }
}

#[test]
fn a_table_that_is_swapped_or_gains_a_column_during_the_run_is_not_identical() {
    for (target, change) in [Engine::Postgres, Engine::MariaDb, Engine::Sqlite]
        .map(|engine| (engine, SWAP))
        .into_iter()
        .chain([(Engine::Sqlite, "")])
    {
        let pair = Pair::identical(target);
        let child = pair.under_way();
        match change {
            "" => pair.source.execute("ALTER TABLE t ADD COLUMN w integer DEFAULT 1"),
            swap if target == Engine::MariaDb => pair.target.execute(&swap.replace(
                "ALTER TABLE t RENAME TO old; ALTER TABLE u RENAME TO t",
                "RENAME TABLE t TO old, u TO t",
            )),
            swap => pair.target.execute(&format!("BEGIN; {swap}; COMMIT")),
        }
        Outcome::of(child).assert_exit(2).assert_mentions(&["changed during the run"]);
    }
}

#[test]
fn a_target_that_is_made_again_or_reloaded_before_resuming_is_read_again() {
    let remade = format!("DROP TABLE t; {} UPDATE t SET v = -1 WHERE id = 5", numbered(ROWS));
    let changes = [
        (remade.as_str(), r#"changed t ["5"]"#, "replaced"),
        ("DELETE FROM t WHERE id = 5", r#"missing t ["5"]"#, "count had changed"),
    ];
    for target in [Engine::Postgres, Engine::MariaDb, Engine::Sqlite] {
        for (change, difference, why) in changes {
            let pair = Pair::identical(target);
            pair.kill_after(300_000, &["--method=stream"]);
            pair.target.execute(change);
            pair.finish(&["--resume"])
                .0
                .assert_exit(1)
                .assert_differences(&[difference])
                .assert_mentions(&[why]);
        }
    }
}

#[test]
fn an_option_that_is_put_back_to_its_default_has_changed() {
    let pair = Pair::new(Scratch::new(Engine::Postgres), Engine::Sqlite);
    pair.kill_after(20_000, &["--mode=keys", "--where=id > 10", "--method=stream"]);
    for changed in [&["--mode=rows", "--where=id > 10"][..], &["--mode=keys"], &[]] {
        pair.finish(&[changed, &["--resume"]].concat()).0.assert_exit(2).assert_mentions(&["have changed"]);
    }
    pair.rowproof
        .run(&["compare", "--resume", "--mode=rows"])
        .assert_exit(2)
        .assert_mentions(&["have changed"]);
    let resumed = pair.finish(&["--mode=keys", "--where=id > 10", "--resume"]).0;
    resumed.assert_exit(1);
}

#[test]
fn a_merge_refuses_shards_that_read_two_tables_of_one_name() {
    let pair = Pair::identical(Engine::Postgres);
    let path = |name: &str| pair.rowproof.home().join(name).display().to_string();
    pair.rowproof
        .between("plan", &pair.source, &pair.target, &["t", "--shards=2", "--save", &path("plan")])
        .assert_exit(0);
    for shard in ["0", "1"] {
        let (plan, output) = (path("plan"), path(&format!("{shard}.shard")));
        let arguments = ["--plan", &plan, "--shard", shard, "--output", &output];
        pair.rowproof.between("compare", &pair.source, &pair.target, &arguments).assert_exit(0);
        pair.target.execute(&format!(
            "DROP TABLE IF EXISTS old; {}",
            SWAP.replace("integer PRIMARY KEY", &format!("integer CONSTRAINT k{shard} PRIMARY KEY"))
        ));
    }
    pair.rowproof.run(&["merge", &path("")]).assert_exit(2).assert_mentions(&["between its shards"]);
}

#[test]
fn a_run_that_may_store_no_difference_leaves_no_row_value_even_when_it_is_resumed() {
    let table = |note: &str| {
        format!(
            "CREATE TABLE t (id text NOT NULL PRIMARY KEY, note text) WITHOUT ROWID; INSERT INTO t SELECT 'private' || n, '{note}' FROM {}",
            crate::fixtures::numbers(600)
        )
    };
    let [source, target] = ["private", "other"].map(|note| database(Engine::Sqlite, &table(note)));
    let rowproof = Rowproof::new();
    let slowly = ["--max-stored=0", "--partitions=20", "--max-rows-per-second=60", "--deadline=2s"];
    rowproof.compare(&source, &target, &slowly).assert_exit(2);
    rowproof
        .run(&["compare", "--resume", "--max-rows-per-second=100000"])
        .assert_exit(1)
        .assert_mentions(&["600"]);
    for file in std::fs::read_dir(rowproof.home())
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("private"), "{file:?}");
    }
}

#[test]
fn rows_that_a_reload_loses_behind_the_scan_are_found() {
    let pair = Pair::identical(Engine::MariaDb);
    pair.target.execute("CREATE TABLE rest AS SELECT * FROM t WHERE id <> 5");
    let child = pair.under_way();
    pair.target.execute("LOCK TABLES t WRITE, rest READ; TRUNCATE t; INSERT INTO t SELECT * FROM rest");
    // MySQL may give the table a new creation time, and then the run fails instead.
    let outcome = Outcome::of(child);
    let is_found = outcome.code == Some(1) && outcome.stdout.contains("id=5");
    assert!(is_found || outcome.stderr.contains("changed during the run"), "{}", outcome.transcript());
}
