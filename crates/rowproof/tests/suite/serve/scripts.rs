//! The repair script that a run's page gives, in each engine's own client.

use std::io::Read;
use std::process::Command;

use rowproof_testkit::{Engine, Scratch, programs};

use super::Served;
use super::wire::ask;
use crate::fixtures::{database, drifted};

/// It would be a statement if it ended the comment that names it.
const KEY: &str = "k\nDELETE FROM t;";

/// Each file's name and text.
fn unpacked(tar: &str) -> Vec<(String, String)> {
    let mut archive = tar::Archive::new(tar.as_bytes());
    let files = archive.entries().unwrap().map(|entry| {
        let (mut entry, mut text) = (entry.unwrap(), String::new());
        entry.read_to_string(&mut text).unwrap();
        (entry.path().unwrap().display().to_string(), text)
    });
    let mut files: Vec<_> = files.collect();
    files.sort();
    files
}

fn run_in_client(database: &Scratch, script: &str) {
    if database.engine() != Engine::Sqlite {
        return database.run_script(script);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    let mut client = Command::new(programs::find(&["sqlite3"]).expect("`cargo xtask test` installs sqlite3"));
    let output = client.arg("-bail").arg(database.path()).stdin(file.reopen().unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn a_downloaded_script_says_what_it_leaves_out_and_its_undo_takes_it_back() {
    let table = |rule: &str, rows: &str| {
        format!("CREATE TABLE t (id varchar(30) PRIMARY KEY, v integer {rule}); INSERT INTO t VALUES {rows}")
    };
    let mut served = Served::new();
    let pairs = [Engine::Postgres, Engine::MariaDb, Engine::Sqlite].map(|engine| {
        let source = database(engine, &table("", &format!("('a', 1), ('b', 2), ('{KEY}', NULL)")));
        let target = database(engine, &table("NOT NULL", "('b', 0), ('c', 3)"));
        served.write_job(&format!("{engine:?}"), &source, &target, "");
        (source, target)
    });
    served.start(&[]);
    for (source, target) in &pairs {
        let run = served.run_now(&format!("{:?}", target.engine()));
        let download = |query: &str| ask(&served, &format!("POST /runs/{run}/repair-script{query}"), &[]);
        let rows = || target.select("SELECT id, v FROM t ORDER BY id");
        let (warning, left_out) = (download(""), "t: left out: 1 row that cannot be written.");
        assert!(warning.body.contains(left_out) && warning.body.contains("?partial"), "{warning:?}");

        let reply = download("?partial");
        assert!(reply.header("content-disposition").ends_with(&format!("\"partial-repair-{run}.tar\"")));
        let [(name, script), (undo_name, undo)] = &unpacked(&reply.body)[..] else { panic!("{reply:?}") };
        assert_eq!(
            [name, undo_name],
            [".sql", ".undo.sql"].map(|end| format!("partial-repair-{run}{end}")).each_ref()
        );
        assert!(script.starts_with("-- PARTIAL REPAIR") && script.contains(left_out), "{script}");
        assert!(script.contains(r"--   missing id='k\nDELETE FROM t;': "), "{script}");
        run_in_client(target, script);
        assert_eq!(rows(), ["a|1", "b|2"]);
        run_in_client(target, undo);
        assert_eq!(rows(), ["b|0", "c|3"]);

        source.execute("DELETE FROM t WHERE v IS NULL");
        let (name, script) = &unpacked(&download("").body)[0];
        assert!(name.starts_with("repair-") && !script.contains("PARTIAL"), "{name}: {script}");
    }
}

#[test]
fn a_diff_file_is_named_partial_unless_its_run_kept_every_difference() {
    let ((source, target), mut served) = (drifted(Engine::Sqlite, Engine::Sqlite, 5), Served::new());
    served.start(&[]);
    for (flag, is_partial) in
        [("--max-differences=1", true), ("--max-stored=1", true), ("--max-stored=9", false)]
    {
        let run = served.rowproof.compare(&source, &target, &[flag]).records("run").remove(0);
        let reply = ask(
            &served,
            &format!("POST /api/v1/runs/{}/tables/0/diff-file", run["id"].as_str().unwrap()),
            &[],
        );
        assert_eq!(
            (reply.status, reply.header("content-disposition").contains("partial-")),
            (200, is_partial),
            "{flag}"
        );
    }
}

#[test]
fn a_script_from_the_command_line_names_the_tables_and_kinds_that_it_leaves_out() {
    let table = "CREATE TABLE t (id integer PRIMARY KEY); INSERT INTO t VALUES";
    let source =
        database(Engine::Sqlite, &format!("{table} (1); CREATE TABLE lost (id integer PRIMARY KEY)"));
    let (target, rowproof) = (database(Engine::Sqlite, &format!("{table} (2)")), crate::cli::Rowproof::new());
    let path = rowproof.home().join("fix.sql");
    rowproof
        .between("repair", &source, &target, &["--only=missing", "--script", path.to_str().unwrap()])
        .assert_exit(1);
    let script = std::fs::read_to_string(path).unwrap();
    for line in ["-- lost: the target has no such table", "-- t: left out: 1 row of kinds"] {
        assert!(script.contains(line), "{script}");
    }
    run_in_client(&target, &script);
    assert_eq!(target.select("SELECT id FROM t ORDER BY id"), ["1", "2"]);
}
