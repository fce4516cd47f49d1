//! Losses that a catalog's lists do not show at first sight.

use rowproof_testkit::{Engine, Flavor, Scratch};

use super::{assert_finds, assert_finds_and_mends, not_compared, structure};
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

#[test]
fn a_table_that_loses_its_rows_is_no_copy_of_a_durable_one() {
    let with = |kind: &str| database(Engine::Postgres, &format!("CREATE {kind} TABLE t (n int)"));
    let (durable, unlogged, memory) =
        (with(""), with("UNLOGGED"), mariadb("CREATE TABLE t (n int) ENGINE = MEMORY"));
    for (target, name) in [(&unlogged, "UNLOGGED"), (&memory, "MEMORY")] {
        assert_finds(
            structure(&durable, target, &[]).assert_mentions(&[name]),
            &["changed check t.durability"],
        );
        assert_finds(&structure(target, &durable, &[]), &[]);
    }
    assert_finds(&structure(&unlogged, &memory, &[]), &[]);

    let divided = |kind: &str| {
        let schema = format!(
            "CREATE TABLE t (n int) PARTITION BY LIST (n); CREATE {kind} TABLE rest PARTITION OF t DEFAULT"
        );
        database(Engine::Postgres, &schema)
    };
    assert_finds(&structure(&divided(""), &divided("UNLOGGED"), &[]), &["changed check t.rest.durability"]);
}

#[test]
fn a_trigger_keeps_whether_replication_sets_it_off() {
    let schema = "CREATE TABLE t (n int); CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
         CREATE TRIGGER kept BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()";
    let (source, target) = (database(Engine::Postgres, schema), database(Engine::Postgres, schema));
    let modes = ["ENABLE", "ENABLE ALWAYS", "DISABLE", "ENABLE REPLICA"];
    for (own, other) in [(0, 1), (1, 0), (1, 1), (2, 3), (3, 2), (3, 3)] {
        source.execute(&format!("ALTER TABLE t {} TRIGGER kept", modes[own]));
        target.execute(&format!("ALTER TABLE t {} TRIGGER kept", modes[other]));
        let wanted: &[&str] = if own == other { &[] } else { &["changed trigger t.kept"] };
        assert_finds(&structure(&source, &target, &[]), wanted);
    }
    source.execute("DROP TRIGGER kept ON t");
    assert_finds(&structure(&source, &target, &[]), &["extra trigger t.kept"]);
}

#[test]
fn sqlite_keeps_autoincrement_and_strict() {
    let with = |counter: &str, options: &str| {
        database(
            Engine::Sqlite,
            &format!("CREATE TABLE t (id INTEGER PRIMARY KEY {counter}, n INTEGER) {options}"),
        )
    };
    let (source, plain) = (with("AUTOINCREMENT", "STRICT"), with("", ""));
    assert_finds(&structure(&source, &with("AUTOINCREMENT", "STRICT"), &[]), &[]);
    assert_finds(&structure(&source, &plain, &[]), &["changed sequence t.id", "changed column t.n"]);
    assert_finds(&structure(&plain, &with("AUTOINCREMENT", ""), &[]), &[]);
    let other = mariadb("CREATE TABLE t (id bigint AUTO_INCREMENT PRIMARY KEY, n bigint)");
    assert_finds(&structure(&other, &with("AUTOINCREMENT", ""), &[]), &[]);
    assert_finds(&structure(&other, &plain, &[]), &["changed sequence t.id"]);
}

#[test]
fn a_default_reads_the_clock_as_finely() {
    let source = database(
        Engine::Postgres,
        "CREATE TABLE t (a timestamptz DEFAULT now(), b timestamp DEFAULT now(), c timestamptz DEFAULT now(),
             d timestamp(3) DEFAULT now(), e timestamp(3) DEFAULT current_timestamp(3))",
    );
    let target = database(
        Engine::Postgres,
        "CREATE TABLE t (a timestamptz DEFAULT current_timestamp(0), b timestamp DEFAULT now()::timestamp(0),
             c timestamptz DEFAULT current_timestamp(6), d timestamp(3) DEFAULT current_timestamp(3), e timestamp DEFAULT now())",
    );
    assert_finds_and_mends(&source, &target, &[], &["changed default t.a +", "changed default t.b +"]);

    let with =
        |digits: u8| mariadb(&format!("CREATE TABLE t (a datetime(6) DEFAULT current_timestamp({digits}))"));
    assert_finds(&structure(&with(3), &with(6), &[]), &["changed default t.a"]);
    assert_finds_and_mends(&with(6), &with(3), &[], &["changed default t.a +"]);
}

#[test]
fn a_type_keeps_what_it_refuses_and_how_it_sorts() {
    let source = database(
        Engine::Postgres,
        "CREATE TYPE size AS ENUM ('s', 'm');
         CREATE TABLE t (doc json, parsed jsonb, same size, turned size, grown size, plain size, checked size)",
    );
    let target = database(
        Engine::Postgres,
        "CREATE TYPE size AS ENUM ('s', 'm'); CREATE TYPE back AS ENUM ('m', 's'); CREATE TYPE more AS ENUM ('s', 'm', 'l');
         CREATE TABLE t (doc jsonb, parsed json, same size, turned back, grown more, plain text,
             checked text CHECK (checked IN ('s', 'm')))",
    );
    assert_finds(
        &structure(&source, &target, &[]),
        &[
            "changed column t.doc",
            "changed column t.turned",
            "changed column t.grown",
            "changed column t.plain",
        ],
    );
    let other = mariadb(
        "CREATE TABLE t (doc json, parsed json, same enum('s', 'm'), turned enum('m', 's'), grown enum('s', 'm', 'l'),
             plain text, checked text)",
    );
    assert_finds(&structure(&source, &other, &[]), &[]);
    assert_finds(&structure(&other, &target, &["--columns", "doc"]), &[]);
}

#[test]
fn a_column_is_as_visible_as_the_sources() {
    let with = |word: &str| mariadb(&format!("CREATE TABLE t (a int, b int {word})"));
    let (hidden, shown, other) =
        (with("INVISIBLE"), with(""), database(Engine::Postgres, "CREATE TABLE t (a int, b int)"));
    assert_finds(&structure(&hidden, &with("INVISIBLE"), &[]), &[]);
    for (source, target) in [(&hidden, &shown), (&shown, &hidden), (&other, &hidden)] {
        assert_finds(&structure(source, target, &[]), &["changed column t.b"]);
    }
    let outcome = structure(&hidden, &other, &[]);
    assert_finds(&outcome, &[]);
    assert!(not_compared(&outcome).contains("1 invisible column (b)"), "{}", outcome.stdout);
}

#[test]
fn a_check_under_another_collation_is_not_passed() {
    let schema = |collation: &str| {
        format!(
            "CREATE TABLE t (a varchar(9) {collation}, CONSTRAINT known CHECK (a IN ('x', 'y')),
                 CONSTRAINT filled CHECK (char_length(a) > 0))"
        )
    };
    let [exact, loose] =
        ["nopad_bin", "general_ci"].map(|name| mariadb(&schema(&format!("COLLATE utf8mb4_{name}"))));
    let other = database(Engine::Postgres, &schema(""));
    for (source, target, is_listed) in
        [(&exact, &loose, true), (&other, &loose, true), (&other, &exact, false)]
    {
        let outcome = structure(source, target, &[]);
        assert_finds(&outcome, &[]);
        assert_eq!(not_compared(&outcome).contains("1 check (known)"), is_listed, "{}", outcome.stdout);
    }
}

#[test]
fn a_generated_column_or_partial_index_under_another_collation_is_not_passed() {
    let [exact, loose] = ["BINARY", "NOCASE"].map(|collation| {
        let sql = format!(
            "CREATE TABLE t (id int, a text COLLATE {collation}, is_x int AS (a = 'x'));
             CREATE UNIQUE INDEX only_x ON t (id) WHERE a = 'x'"
        );
        database(Engine::Sqlite, &sql)
    });
    let outcome = structure(&exact, &loose, &[]);
    for listed in ["1 generated column (is_x)", "1 index condition (only_x)"] {
        assert!(not_compared(&outcome).contains(listed), "{}", outcome.stdout);
    }
}

#[test]
fn json_that_became_text_differs_within_an_engine() {
    for (engine, text) in [(Engine::Postgres, "text"), (Engine::MariaDb, "longtext")] {
        let [source, target] =
            ["json", text].map(|kind| database(engine, &format!("CREATE TABLE t (doc {kind})")));
        assert_finds(&structure(&source, &target, &[]), &["changed column t.doc"]);
    }
}

#[test]
fn a_statement_is_shown_for_a_name_that_has_an_apostrophe() {
    let with =
        |default: &str| database(Engine::Postgres, &format!("CREATE TABLE \"o'r\" (a text {default})"));
    let target = with("");
    let run = |default: &str| Rowproof::new().between("structure", &with(default), &target, &[]);
    run("DEFAULT 'x'").assert_exit(1).assert_mentions(&["\"o'r\" ALTER COLUMN"]);
    // The line ends inside a string, after an even number of apostrophes.
    run("DEFAULT 'x\ny'").assert_exit(1).assert_mentions(&["cannot be shown exactly"]);
}

/// MariaDB has that engine only as a plug-in.
#[test]
fn a_black_hole_is_no_copy_even_of_a_table_in_memory() {
    let [durable, memory, hole] = ["InnoDB", "MEMORY", "BLACKHOLE"].map(|engine| {
        let scratch = Scratch::of(Flavor::MySql);
        scratch.execute(&format!("CREATE TABLE t (n int) ENGINE = {engine}"));
        scratch
    });
    for source in [&durable, &memory] {
        let outcome = structure(source, &hole, &[]);
        assert_finds(outcome.assert_mentions(&["keeps no row"]), &["changed check t.durability"]);
    }
    assert_finds(&structure(&hole, &memory, &[]), &[]);
}
