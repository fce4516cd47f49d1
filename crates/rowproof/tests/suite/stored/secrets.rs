//! Passwords and, under `--redact`, row values reach no output and no file.

use std::path::Path;

use rowproof_testkit::Engine;
use tempfile::TempDir;

use super::Pair;
use crate::cli::Outcome;
use crate::fixtures::{SERVERS, database, drifted};

const MARKER: &str = "zq7marker";

/// Also checks that only their owner may read the files.
pub fn assert_no_file_holds(folder: &Path, secret: &str) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0, "{path:?}");
        match path.is_dir() {
            true => assert_no_file_holds(&path, secret),
            false => {
                assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(secret), "{path:?}")
            }
        }
    }
}

#[track_caller]
fn assert_kept(pair: &Pair, outcome: &Outcome, secret: &str) {
    for outcome in [outcome, &pair.run("show"), &pair.run("show --format jsonl"), &pair.run("history")] {
        assert!(
            !outcome.stdout.contains(secret) && !outcome.stderr.contains(secret),
            "{}",
            outcome.transcript()
        );
    }
    assert_no_file_holds(pair.rowproof.home(), secret);
}

#[test]
fn no_password_is_stored() {
    for engine in SERVERS {
        let pair = Pair::of(drifted(engine, Engine::Sqlite, 9));
        let reader = pair.source.create_reader();
        let (url, password, target) = (&reader.url, &reader.password, pair.target.url());
        let id = pair.id_of(&format!("compare {url} {target}"));
        for (line, code) in [("compare", 1), ("repair --apply", 0)] {
            assert_kept(
                &pair,
                pair.run(&format!("{line} {url} {target} --from {id}")).assert_exit(code),
                password,
            );
        }
    }
}

#[test]
fn redaction_keeps_values_out_of_reports_errors_and_the_store() {
    for (engine, quoting_filter) in [
        (Engine::Postgres, "v::int>0"),
        // MariaDB only warns of bad values in a filter. It quotes one when it refuses the duplicate below.
        (Engine::MariaDb, "nowhere"),
        (Engine::Sqlite, "json_extract('{}',v)"),
    ] {
        let table = |more: &str, rows: &str| {
            let sql =
                format!("CREATE TABLE t (id varchar(20) PRIMARY KEY, v {more}); INSERT INTO t VALUES {rows}");
            database(engine, &sql.replace('@', MARKER))
        };
        let source = table(
            "varchar(40)",
            "('@1', '@a'), ('@2', '@b'), ('@3', '@b'), ('@4', '@ is far too long to fit')",
        );
        let pair =
            Pair::of((source, table("varchar(12) UNIQUE", "('@1', '@x'), ('@2', '@b'), ('@5', '@y')")));
        let (filtered, folder) = (format!("compare BOTH --where {quoting_filter}"), TempDir::new().unwrap());
        let unredacted = pair.run(&format!("{filtered} --no-store"));
        assert_eq!(unredacted.assert_exit(2).stderr.contains(MARKER), engine != Engine::MariaDb);
        let write = format!("BOTH --apply --undo-dir {}", folder.path().display());
        for (line, code) in [
            ("compare BOTH", 1),
            ("compare BOTH --format jsonl", 1),
            (&filtered, 2),
            ("repair BOTH", 1),
            ("repair BOTH --apply", 2),
            (&format!("refresh {write}"), 2),
            (&format!("repair {write}"), 1),
        ] {
            assert_kept(&pair, pair.run(&format!("{line} --redact")).assert_exit(code), MARKER);
        }
        let id = pair.id_of("show");
        let undone = pair.run(&format!("repair {write} --redact --undo {id}"));
        assert_kept(&pair, undone.assert_exit(0), MARKER);
    }
}

#[test]
fn a_misplaced_address_is_not_echoed() {
    let (pair, address) = (Pair::drifted(), format!("postgres://u:{MARKER}@db/shop"));
    pair.run("compare BOTH").assert_exit(1);
    for (line, code) in [("show --key ", 1), ("structure BOTH --ignore index:", 2)] {
        assert_kept(&pair, pair.run(&format!("{line}{address}")).assert_exit(code), MARKER);
    }
}

#[test]
fn a_password_in_sql_is_neither_reported_nor_stored() {
    let (pair, login) = (Pair::drifted(), format!("'host=db;password={MARKER}'"));
    pair.source.execute(&format!("CREATE VIEW remote AS SELECT {login} AS login"));
    for (line, code) in [
        ("structure BOTH".to_owned(), 1),
        (format!("compare BOTH t --where {login}<>''"), 1),
        (format!("compare BOTH t --source-expression id=id+0*length({login})"), 1),
        (format!("compare BOTH t --source-query SELECT*FROM(t)WHERE{login}<>''"), 1),
        (format!("repair BOTH t --where {login}<>''"), 1),
    ] {
        assert_kept(&pair, pair.run(&line).assert_exit(code), MARKER);
    }
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("file").display().to_string();
    for (line, code) in [
        (format!("plan BOTH t -v --where {login}<>''"), 0),
        (format!("compare BOTH t -vv --where {login}<>''"), 1),
        (format!("compare BOTH t --where {login}<>nowhere"), 2),
        (format!("plan BOTH t --where {login}<>'' --shards 2 --save {file}"), 2),
        (format!("plan BOTH t --where {login}<>'' --write-job {file}"), 2),
    ] {
        assert_kept(&pair, pair.run(&line).assert_exit(code), MARKER);
        assert!(!Path::new(&file).exists());
    }
    let id = pair.id_of(&format!("compare BOTH t --where {login}<>''"));
    pair.run(&format!("repair --from {id} --apply")).assert_exit(2).assert_mentions(&["password in its SQL"]);
    // An auditor must still see a condition that only looks like a login.
    let outcome = pair.run("compare BOTH t --where filler<>'https://a/' --format jsonl");
    assert_eq!(outcome.records("run")[0]["audit"]["options"]["where"], "filler<>'https://a/'");
}

#[test]
fn redaction_keeps_out_the_values_in_sql_and_in_definitions() {
    for engine in [Engine::Postgres, Engine::MariaDb, Engine::Sqlite] {
        let own = match engine {
            Engine::Postgres => "CREATE INDEX some_rows ON t (id) WHERE v = '@'",
            Engine::MariaDb => "ALTER TABLE t MODIFY s enum('a', '@')",
            _ => "CREATE INDEX by_end ON t (v || '@')",
        };
        let table = "CREATE TABLE t (id int PRIMARY KEY, s varchar(20), v varchar(20)";
        let source = format!(
            "{table} DEFAULT '@' CHECK (v <> '@x')); INSERT INTO t VALUES (1, 'a', 'a'); {own};
             CREATE VIEW w AS SELECT id FROM t WHERE v = '@'"
        );
        let narrow = if engine == Engine::MariaDb { "ALTER TABLE t MODIFY s enum('a')" } else { "SELECT 1" };
        let target = database(engine, &format!("{table}); {narrow}"));
        let pair = Pair::of((database(engine, &source.replace('@', MARKER)), target));
        pair.run("structure BOTH --no-store").assert_exit(1).assert_mentions(&[MARKER]);
        let mut lines = vec![
            "structure BOTH",
            "compare BOTH t --where v<>'@' --source-expression v=nullif(v,'@')",
            "repair BOTH t --where v<>'@' --exclude v --insert-expression v=nullif(v,'@')",
        ];
        if engine == Engine::Sqlite {
            lines.push("compare BOTH t --source-query SELECT*FROM(t)WHERE(v<>'@') --key id");
            lines.push("compare BOTH t --exclude v --target-soft-delete v=@a,@b");
        }
        for line in lines {
            let outcome = pair.run(&format!("{} --redact", line.replace('@', MARKER)));
            assert_kept(&pair, outcome.assert_exit(1), MARKER);
        }
    }
}

#[test]
fn redaction_keeps_the_furthest_key_out_of_a_note_on_a_sequence() {
    let sql = "CREATE TABLE t (id bigserial PRIMARY KEY); INSERT INTO t VALUES (7319046285)";
    let pair = Pair::of([(); 2].map(|()| database(Engine::Postgres, sql)).into());
    for line in ["compare BOTH --redact", "repair BOTH --sequences --redact"] {
        assert_kept(&pair, pair.run(line).assert_mentions(&["sequence"]), "7319046285");
    }
}
