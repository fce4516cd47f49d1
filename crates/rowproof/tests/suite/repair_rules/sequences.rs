//! `--sequences` leaves no value to be handed out that the source has used.

use rowproof_testkit::{Endpoint, Engine};

use super::{ENGINES, Pair};
use crate::cli::Rowproof;
use crate::fixtures::database;

const NEXT: &str = "INSERT INTO t (v) VALUES (9); SELECT max(id) FROM t";

fn counted(engine: Engine) -> String {
    let id = match engine {
        Engine::Postgres => "serial PRIMARY KEY",
        Engine::MariaDb => "int AUTO_INCREMENT PRIMARY KEY",
        Engine::Sqlite => "integer PRIMARY KEY AUTOINCREMENT",
    };
    format!("CREATE TABLE t (id {id}, v int);")
}

/// Leaves only the first of four rows.
const USED: &str = "INSERT INTO t (v) VALUES (1), (2), (3), (4); DELETE FROM t WHERE v > 1;";

#[test]
fn a_sequence_moves_to_the_sources_position() {
    for (from, to) in ENGINES.into_iter().zip(ENGINES.into_iter().cycle().skip(1)) {
        let source = database(from, &(counted(from) + USED));
        for verb in ["repair", "refresh"] {
            let target = database(to, &counted(to));
            Rowproof::new().between(verb, &source, &target, &["--sequences", "--apply"]).assert_exit(0);
            target.execute("INSERT INTO t (v) VALUES (9)");
            assert_eq!(target.select("SELECT max(id) FROM t"), ["5"], "{verb} from {from} to {to}");
        }
    }
}

#[test]
fn a_source_without_a_sequence_counts_with_all_its_rows() {
    let (rowproof, target) = (Rowproof::new(), database(Engine::Postgres, &counted(Engine::Postgres)));
    let file = rowproof.home().join("t.csv");
    std::fs::write(&file, "id,v\n7,1\n3,1\n").unwrap();
    rowproof
        .run(&["repair", file.to_str().unwrap(), &target.url(), "--only=extra", "--sequences", "--apply"])
        .assert_exit(1);
    assert_eq!(target.select(NEXT), ["8"]);
}

#[test]
fn a_position_that_cannot_be_read_is_not_guessed() {
    let pair = Pair::new(Engine::Postgres, &counted(Engine::Postgres), USED, "");
    let reader = pair.source.create_reader();
    let outcome = pair.rowproof.run(&["repair", &reader.url, &pair.target.url(), "--sequences", "--apply"]);
    outcome.assert_exit(2).assert_mentions(&["source", "GRANT SELECT ON public.t_id_seq"]);
}

#[test]
fn a_sequence_object_keeps_its_step_and_gives_up_its_cache() {
    // MySQL has none, and there PostgreSQL's stand in.
    let (engine, next, cache) = match Endpoint::shared(Engine::MariaDb).is_mysql() {
        true => (Engine::Postgres, "nextval('s')", ["", ""]),
        false => (Engine::MariaDb, "NEXT VALUE FOR s", ["NOCACHE", "CACHE 100"]),
    };
    let table = |start, cache| {
        format!(
            "CREATE SEQUENCE s START WITH {start} INCREMENT BY 10 {cache}; CREATE TABLE t (id int PRIMARY KEY DEFAULT {next}, v int);"
        )
    };
    for by_script in [false, true] {
        let pair = Pair::new(
            engine,
            "",
            &(table(1, cache[0]) + USED),
            &(table(3, cache[1]) + "INSERT INTO t (v) VALUES (1);"),
        );
        let script = pair.rowproof.home().join("fix.sql");
        if by_script {
            pair.run(&format!("repair --sequences --script {}", script.display())).assert_exit(1);
            pair.target.run_script(&std::fs::read_to_string(script).unwrap());
        } else {
            pair.run("repair --sequences --apply").assert_exit(0).assert_mentions(&["the sequence", " 40"]);
            let again = pair.run("repair --sequences --apply");
            assert!(!again.assert_exit(0).stdout.contains("moved"), "{}", again.stdout);
        }
        pair.assert_target(NEXT, &["43"]);
    }
}

#[test]
fn a_sequence_that_feeds_no_column_moves_only_with_the_whole_database() {
    let is_mysql = Endpoint::shared(Engine::MariaDb).is_mysql();
    let other = if is_mysql { Engine::Postgres } else { Engine::MariaDb };
    let with_sequences = |engine, start| {
        let cache = if engine == Engine::MariaDb { "NOCACHE" } else { "" };
        let sql =
            format!("CREATE SEQUENCE s START WITH {start} {cache}; CREATE TABLE t (id int PRIMARY KEY);");
        database(engine, &format!("{sql} CREATE SEQUENCE only{start};"))
    };
    let next = |engine| if engine == Engine::MariaDb { "SELECT nextval(s)" } else { "SELECT nextval('s')" };
    for (from, to) in [(Engine::Postgres, other), (other, Engine::Postgres)] {
        let source = with_sequences(from, 50);
        assert_eq!(source.select(next(from)), ["50"]);
        for (verb, by_script) in [("repair", false), ("refresh", false), ("repair", true)] {
            let (rowproof, target) = (Rowproof::new(), with_sequences(to, 1));
            let run = |more: &[&str]| {
                rowproof.run(&[&[verb, &source.url(), &target.url(), "--sequences"], more].concat())
            };
            run(&["t", "--apply"]).assert_exit(0);
            run(&[]).assert_mentions(&["1 sequence would be moved", "only1"]);
            assert_eq!(target.select(next(to)), ["1"]);
            if by_script {
                let script = rowproof.home().join("fix.sql");
                run(&["--script", script.to_str().unwrap()]).assert_exit(0);
                target.run_script(&std::fs::read_to_string(script).unwrap());
            } else {
                run(&["--apply"]).assert_exit(0).assert_mentions(&["1 sequence moved"]);
            }
            assert!(!run(&["--apply"]).stdout.contains("moved"));
            assert_eq!(target.select(next(to)), ["51"], "{verb} from {from} to {to}");
        }
    }
}

#[test]
fn from_moves_a_sequence_that_feeds_no_column_if_its_run_covered_the_whole_database() {
    let both = "CREATE SEQUENCE s; CREATE TABLE t (id int PRIMARY KEY);";
    let pair = Pair::new(Engine::Postgres, both, "SELECT setval('s', 50)", "");
    let (source, target) = (pair.source.url(), pair.target.url());
    for (tables, next) in [(&["t"][..], "1"), (&[], "51")] {
        let run = pair.rowproof.compare(&pair.source, &pair.target, tables).assert_exit(0).records("run");
        let from = ["--from", run[0]["id"].as_str().unwrap(), "--sequences", "--apply"];
        pair.rowproof.run(&[&["repair", &source, &target][..], &from].concat()).assert_exit(0);
        pair.assert_target("SELECT nextval('s')", &[next]);
    }
}

#[test]
fn from_moves_the_sequences_of_a_run_that_found_nothing_else() {
    let both = "CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t VALUES (7);";
    let pair = Pair::new(Engine::Postgres, both, "SELECT setval('t_id_seq', 7)", "");
    let (source, target) = (pair.source.url(), pair.target.url());
    let run =
        pair.rowproof.compare(&pair.source, &pair.target, &["--structure"]).assert_exit(1).records("run");
    let from = ["--from", run[0]["id"].as_str().unwrap(), "--sequences", "--apply"];
    pair.rowproof.run(&[&["repair", &source, &target][..], &from].concat()).assert_exit(0);
    pair.assert_target("SELECT nextval('t_id_seq')", &["8"]);
}

#[test]
fn the_sequence_of_an_excluded_table_stays() {
    let both = counted(Engine::Postgres) + "CREATE TABLE u (id int PRIMARY KEY);";
    let pair = Pair::new(Engine::Postgres, &both, USED, "");
    let (source, target) = (pair.source.url(), pair.target.url());
    pair.rowproof
        .run(&["repair", &source, &target, "--exclude-table=t", "--sequences", "--apply"])
        .assert_exit(0);
    pair.assert_target(NEXT, &["1"]);
}
