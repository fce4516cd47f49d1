//! Losses that a catalog's lists do not show at first sight.

use rowproof_testkit::{Engine, Flavor, Scratch};

use super::{assert_finds, not_compared, structure};
use crate::cli::Rowproof;
use crate::fixtures::database;

fn mariadb(schema: &str) -> Scratch {
    let scratch = Scratch::of(Flavor::MariaDb);
    scratch.execute(schema);
    scratch
}

#[test]
fn what_the_catalog_shows_as_a_question_mark_is_not_passed() {
    let with = |mark: &str| {
        mariadb(&format!(
            "CREATE TABLE t (a varchar(9) NOT NULL DEFAULT '{mark}', e enum('{mark}', 'b'), c varchar(9),
                 g varchar(20) AS (concat(c, '{mark}')), CONSTRAINT other CHECK (c <> '{mark}')) CHARSET utf8mb4;
             CREATE VIEW v AS SELECT '{mark}' AS a; CREATE FUNCTION f() RETURNS text RETURN '{mark}';
             CREATE TRIGGER kept BEFORE INSERT ON t FOR EACH ROW SET NEW.c = '{mark}'"
        ))
    };
    let (source, target) = (with("🌲"), with("🌵"));
    let outcome = structure(&source, &target, &[]);
    assert_finds(&outcome, &[]);
    let omitted = not_compared(&outcome);
    for listed in [
        "default (a)",
        "column type (e)",
        "column (g)",
        "check (other)",
        "view definition (v)",
        "routine definition (f)",
        "trigger (kept)",
    ] {
        assert!(omitted.contains(listed), "{listed}: {omitted}");
    }
    // A statement would set the default to a question mark.
    target.execute("ALTER TABLE t ALTER a DROP DEFAULT");
    assert_finds(&structure(&source, &target, &[]), &["missing default t.a"]);

    let original = database(Engine::Postgres, "CREATE TYPE e AS ENUM ('🌲', 'b'); CREATE TABLE t (e e)");
    let outcome = structure(&original, &source, &["t", "--columns", "e", "--ignore", "trigger"]);
    assert_finds(&outcome, &[]);
    assert!(not_compared(&outcome).contains("column type (e)"), "{}", outcome.stdout);
}

#[test]
fn triggers_fire_as_often_and_in_the_same_order() {
    for engine in [Engine::Postgres, Engine::MariaDb, Engine::Sqlite] {
        let with = |steps: &[u8]| {
            let mut schema = "CREATE TABLE t (n integer);".to_owned();
            if engine == Engine::Postgres {
                schema += "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';";
            }
            for (at, step) in steps.iter().enumerate() {
                let body = match engine {
                    Engine::Postgres => format!("EXECUTE FUNCTION f({step})"),
                    Engine::MariaDb => format!("SET NEW.n = {step}"),
                    Engine::Sqlite => format!("BEGIN SELECT {step}; END"),
                };
                // Only PostgreSQL goes by their names.
                let name =
                    if engine == Engine::Postgres { format!("a{at}") } else { format!("s{step}_{at}") };
                schema += &format!("CREATE TRIGGER {name} BEFORE INSERT ON t FOR EACH ROW {body};");
            }
            database(engine, &schema)
        };
        let source = with(&[1, 2, 2]);
        assert_finds(&structure(&source, &with(&[1, 2, 2]), &[]), &[]);
        structure(&source, &with(&[2, 1, 2]), &[]).assert_exit(1).assert_mentions(&["in the other order"]);
        let fewer = structure(&source, &with(&[1, 2]), &[]);
        assert_eq!(fewer.assert_exit(1).records("structure")[0]["kind"], "missing");
    }
}

#[test]
fn stored_code_keeps_its_sql_mode_and_character_sets() {
    let with = |mode: &str, set: &str| {
        mariadb(&format!(
            "CREATE TABLE t (n int); CREATE PROCEDURE p(a varchar(9) CHARSET {set}) SELECT a;
             SET sql_mode = '{mode}';
             CREATE TRIGGER kept BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 1 || 2;
             CREATE FUNCTION f() RETURNS int RETURN 1 || 2;
             CREATE EVENT e ON SCHEDULE EVERY 1 DAY DISABLE DO SELECT 1 || 2"
        ))
    };
    let source = with("PIPES_AS_CONCAT", "utf8mb4");
    assert_finds(&structure(&source, &with("PIPES_AS_CONCAT,NO_AUTO_CREATE_USER", "utf8mb4"), &[]), &[]);
    assert_finds(
        &structure(&source, &with("", "latin1"), &[]),
        &["changed trigger t.kept", "changed routine e", "changed routine f", "changed routine p"],
    );
}

#[test]
fn a_key_that_lets_periods_overlap_is_weaker() {
    let with = |key: &str| {
        mariadb(&format!(
            "CREATE TABLE t (room int, s date NOT NULL, e date NOT NULL, PERIOD FOR p (s, e), UNIQUE KEY once (room, {key}))"
        ))
    };
    let source = with("p WITHOUT OVERLAPS");
    assert_finds(&structure(&source, &with("p WITHOUT OVERLAPS"), &[]), &[]);
    assert_finds(&structure(&source, &with("e, s"), &[]), &["changed unique t.once"]);
}

#[test]
fn a_constraint_that_replaces_or_skips_rows_counts_as_a_trigger() {
    let with = |columns: &str| database(Engine::Sqlite, &format!("CREATE TABLE t ({columns})"));
    let source = with("a int UNIQUE ON CONFLICT REPLACE, b int NOT NULL");
    let faithful = with("b int NOT NULL ON CONFLICT ABORT, a int, UNIQUE (\"A\") on conflict replace");
    assert_finds(&structure(&source, &faithful, &[]), &[]);
    let plain = with("a int UNIQUE, b int NOT NULL");
    assert_finds(&structure(&source, &plain, &[]), &["missing trigger t.unique (a) on conflict"]);
    let skipping = with("a int UNIQUE, b int NOT NULL ON CONFLICT IGNORE");
    assert_finds(&structure(&plain, &skipping, &[]), &["extra trigger t.not null (b) on conflict"]);
}

#[test]
fn a_collation_that_ignores_trailing_spaces_is_named_with_its_remedy() {
    let source = database(Engine::Postgres, "CREATE TABLE t (code varchar(9) UNIQUE)");
    let target = mariadb("CREATE TABLE t (code varchar(9) COLLATE utf8mb4_bin UNIQUE)");
    structure(&source, &target, &[])
        .assert_exit(1)
        .assert_mentions(&["only in trailing spaces; give it the collation utf8mb4_nopad_bin"]);
    target.execute("ALTER TABLE t MODIFY code varchar(9) COLLATE utf8mb4_nopad_bin");
    assert_finds(&structure(&source, &target, &[]), &[]);
}

#[test]
fn databases_without_tables_are_compared_by_what_else_they_hold() {
    let with = |n: u8| database(Engine::Sqlite, &format!("CREATE VIEW v AS SELECT {n}"));
    let (source, same, other) = (with(1), with(1), with(2));
    for tables in [&[][..], &["main.*"]] {
        assert_finds(&structure(&source, &same, tables), &[]);
        assert_finds(&structure(&source, &other, tables), &["changed view v"]);
    }
    let compare = |source, target| Rowproof::new().between("compare", source, target, &["--structure"]);
    compare(&source, &same).assert_exit(0);
    compare(&source, &other).assert_exit(1);
    let empty = [(); 2].map(|()| database(Engine::Sqlite, "CREATE TABLE t (n int); DROP TABLE t"));
    structure(&empty[0], &empty[1], &[]).assert_exit(2).assert_mentions(&["the source has no table"]);
    compare(&empty[0], &empty[1]).assert_exit(2);
}
