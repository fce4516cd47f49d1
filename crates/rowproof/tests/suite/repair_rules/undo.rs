//! Taking a repair back.

use std::fs;

use rowproof_testkit::{Engine, Scratch, Server};

use super::{ENGINES, Pair};
use crate::cli::{Outcome, Rowproof};
use crate::fixtures::{DRIFT, DRIFTED, numbered};

#[test]
fn an_undo_spares_later_writes_and_does_nothing_twice() {
    for engine in ENGINES {
        let pair = Pair::new(engine, &numbered(3), "", DRIFT);
        let run = pair.run("repair --apply");
        pair.target.execute("UPDATE t SET v = 77 WHERE id = 2");
        for put_back in ["2 rows put back", "0 rows put back"] {
            pair.undo(&run).assert_exit(1).assert_mentions(&[put_back, "id=2", "changed since the repair"]);
            pair.assert_target("SELECT id, v FROM t ORDER BY id", &["-1|0", "0|0", "2|77"]);
        }
    }
}

#[test]
fn an_undo_can_itself_be_undone() {
    let pair = Pair::new(Engine::Sqlite, &numbered(3), "", DRIFT);
    let undone = pair.undo(&pair.run("repair --apply"));
    pair.run("compare --format jsonl").assert_differences(&DRIFTED);
    pair.undo(&undone).assert_exit(0);
    pair.run("compare").assert_exit(0);
}

#[test]
fn the_demo_leads_on_to_a_repair_and_an_undo() {
    let (rowproof, folder) = (Rowproof::new(), tempfile::tempdir().unwrap());
    let run_last = |printed: &str| {
        let (_, command) = printed.rsplit_once("rowproof repair ").unwrap();
        rowproof.run(&["repair"].into_iter().chain(command.split_whitespace()).collect::<Vec<_>>())
    };
    let repaired = run_last(&rowproof.run(&["demo", folder.path().to_str().unwrap()]).stdout);
    repaired.assert_exit(0).assert_mentions(&["2,765 rows written"]);
    run_last(&repaired.stdout).assert_exit(0).assert_mentions(&["2,765 rows put back"]);
}

#[test]
fn an_undo_reaches_only_the_server_that_was_written_whatever_the_environment_says() {
    let mut server = Server::postgres().start();
    let (source, target) = (Scratch::new(Engine::Postgres), Scratch::on(&server));
    let bystander = Scratch::new(Engine::Postgres);
    [&source, &target, &bystander].iter().for_each(|side| side.execute(&numbered(3)));
    target.execute(DRIFT);
    let rowproof = Rowproof::new();
    let run = |at: &Scratch, arguments: &[&str]| {
        let (login, mut command) = (at.endpoint(), rowproof.command(arguments));
        let port = login.port.to_string();
        command.envs([("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGDATABASE", at.name())]);
        Outcome::of(command.envs([("PGUSER", &login.user), ("PGPASSWORD", &login.password)]).spawn().unwrap())
    };
    let repaired = run(&target, &["repair", &source.url(), "postgres://", "--apply"]);
    let id = repaired.assert_exit(0).stdout.rsplit_once("--undo ").unwrap().1.trim();
    run(&source, &["repair", "--undo", id, "--force"]).assert_exit(2).assert_mentions(&["that run's source"]);
    run(&bystander, &["repair", "--undo", id])
        .assert_exit(2)
        .assert_mentions(&["that run wrote to", "--force"]);
    rowproof.compare(&source, &bystander, &[]).assert_exit(0);
    target.execute("CHECKPOINT");
    server.restart();
    run(&target, &["repair", "--undo", id]).assert_exit(0);
    rowproof.compare(&source, &target, &[]).assert_differences(&DRIFTED);
}

#[test]
fn an_undo_outlasts_a_new_column_and_leaves_its_values() {
    let bare = "CREATE TABLE bare (n int); INSERT INTO bare VALUES (1), (1);";
    for engine in ENGINES {
        let pair = Pair::new(
            engine,
            &(numbered(3) + bare),
            "INSERT INTO bare VALUES (1)",
            &format!("{DRIFT} INSERT INTO bare VALUES (2)"),
        );
        let run = pair.run("repair --apply");
        pair.target.execute(
            "ALTER TABLE t ADD w int DEFAULT 7; UPDATE t SET w = 8 WHERE id <> 1; ALTER TABLE bare ADD w int DEFAULT 7",
        );
        pair.undo(&run).assert_exit(0);
        pair.assert_target(
            "SELECT id, coalesce(v, -9), w FROM t ORDER BY id",
            &["-1|0|7", "0|0|8", "2|-9|8"],
        );
        pair.assert_target("SELECT n, w FROM bare ORDER BY n", &["1|7", "1|7", "2|7"]);
    }
}

#[test]
fn an_undo_deletes_no_row_that_has_a_value_in_a_new_column() {
    let tables =
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE bare (n int); INSERT INTO bare VALUES (1);";
    let source = "INSERT INTO t VALUES (1), (2), (3), (4); INSERT INTO bare VALUES (1), (2);";
    for engine in ENGINES {
        let pair = Pair::new(engine, tables, source, "");
        let run = pair.run("repair --apply");
        pair.target.execute(
            "ALTER TABLE t ADD note varchar(9); ALTER TABLE t ADD state varchar(9) NOT NULL DEFAULT 'it''s new';
             ALTER TABLE t ADD price decimal(6, 2) DEFAULT -1.5; ALTER TABLE t ADD flag boolean DEFAULT false;
             UPDATE t SET note = 'mine' WHERE id = 1; UPDATE t SET state = 'It''s new' WHERE id = 2;
             UPDATE t SET price = 0 WHERE id = 3;
             ALTER TABLE bare ADD w int; DELETE FROM bare; INSERT INTO bare VALUES (1, 5), (1, NULL), (2, 6);",
        );
        pair.target.execute(match engine {
            Engine::Postgres => "ALTER TABLE t ADD seen timestamptz DEFAULT now()",
            Engine::MariaDb => "ALTER TABLE t ADD seen int NOT NULL",
            Engine::Sqlite => "ALTER TABLE t ADD seen text DEFAULT 1",
        });
        pair.undo(&run).assert_exit(1).assert_mentions(&["id=1", "new column `note`", "`state`", "`price`"]);
        pair.assert_target("SELECT id FROM t ORDER BY id", &["1", "2", "3"]);
        pair.assert_target("SELECT n, w FROM bare ORDER BY n", &["1|5", "2|6"]);
    }
}

#[test]
fn an_undo_needs_no_room_in_the_state_folder() {
    let pair = Pair::new(Engine::Postgres, &numbered(3), "", DRIFT);
    let run = pair.run("repair --apply");
    let id = run.stdout.rsplit_once("--undo ").unwrap().1.trim();
    let mut command = std::process::Command::new("sh");
    command.args(["-c", r#"trap '' XFSZ; ulimit -f 0; exec "$@""#, "sh", env!("CARGO_BIN_EXE_rowproof")]);
    command.args(["repair", "--undo", id, &pair.target.url()]).env("ROWPROOF_HOME", pair.rowproof.home());
    let child = command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).spawn();
    let undone = Outcome::of(child.unwrap());
    undone.assert_exit(0).assert_mentions(&["3 rows put back", "only a new repair can take it back"]);
    assert!(!undone.stdout.contains("repair --undo"), "{}", undone.stdout);
    pair.run("compare --format jsonl").assert_differences(&DRIFTED);
}

#[test]
fn an_undo_script_is_never_replaced() {
    let pair = Pair::new(Engine::Sqlite, &numbered(3), "", DRIFT);
    let path = |name: &str| pair.rowproof.home().join(name);
    let script = |name: &str| pair.run(&format!("repair --script {}", path(name).display()));
    let run = |name: &str| pair.target.run_script(&fs::read_to_string(path(name)).unwrap());
    script("fix.sql").assert_exit(1);
    run("fix.sql");
    script("fix.sql").assert_exit(0);
    pair.target.execute("DELETE FROM t WHERE id = 0");
    script("fix.sql").assert_exit(1).assert_mentions(&["fix.undo.2.sql takes it back"]);
    script("fix.undo.sql").assert_exit(2).assert_mentions(&["never replaced"]);
    run("fix.sql");
    run("fix.undo.sql");
    pair.run("compare --format jsonl").assert_differences(&DRIFTED);
}
