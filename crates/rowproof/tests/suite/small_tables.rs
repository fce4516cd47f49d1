//! Small tables are read together, and that never changes the answer.

use rowproof_testkit::{Engine, Scratch};

use crate::cli::{Outcome, Rowproof, gist};
use crate::fixtures::{SERVERS, database};

const FELL_BACK: &str = "small tables one by one";
/// A limit on the rate has every table read alone.
const ALONE: &str = "--max-rows-per-second=1000000000";

/// Tables whose reads differ: by a generated column, a column that is read through an expression, no key and no rows.
fn tables(engine: Engine) -> String {
    let converted = if engine == Engine::Postgres { "inet" } else { "varchar(20) CHARACTER SET sjis" };
    let plain = |n| {
        format!("CREATE TABLE t{n} (id int PRIMARY KEY, v int); INSERT INTO t{n} VALUES (2, {n}), (1, 0);")
    };
    (0..12).map(plain).collect::<String>()
        + &format!(
            "CREATE TABLE computed (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
             INSERT INTO computed (id) VALUES (1);
             CREATE TABLE converted (id int PRIMARY KEY, v {converted}); INSERT INTO converted VALUES (1, '10.0.0.1');
             CREATE TABLE keyless (v int); INSERT INTO keyless VALUES (1), (NULL), (1);
             CREATE TABLE vacant (id int PRIMARY KEY);
             CREATE TABLE counted (id serial PRIMARY KEY);"
        )
}

fn compare(source: &Scratch, target: &Scratch, arguments: &[&str]) -> Outcome {
    Rowproof::new().compare(source, target, &[&["-vv", "--threads=2"], arguments].concat())
}

/// Only then is `t3` read in key order.
fn is_read_alone(outcome: &Outcome) -> bool {
    outcome.stderr.replace(['"', '`'], "").contains("t3 ORDER BY")
}

#[test]
fn together_they_give_the_answer_that_each_gives_alone() {
    const DRIFT: &str =
        "UPDATE t3 SET v = 4 WHERE id = 2; DELETE FROM t11 WHERE id = 1; INSERT INTO vacant VALUES (5);
        UPDATE converted SET v = '10.0.0.2'; INSERT INTO keyless VALUES (1);";
    for engine in SERVERS {
        let (source, target) =
            (database(engine, &tables(engine)), database(engine, &(tables(engine) + DRIFT)));
        let together = compare(&source, &target, &[]);
        assert!(!together.stderr.contains(FELL_BACK), "{}", together.transcript());
        assert!(!is_read_alone(&together));
        assert_eq!(together.assert_exit(1).differences().len(), 5, "{}", together.transcript());
        let alone = compare(&source, &target, &[ALONE]);
        assert!(is_read_alone(&alone));
        assert_eq!(gist(&together), gist(&alone));
        compare(&source, &target, &["t1", "t2", "t3", "t11", "--where", "id = 2"])
            .assert_differences(&[r#"changed t3 ["2"]"#]);
    }
}

#[test]
fn a_sequence_that_is_behind_is_noticed_in_the_fetched_rows() {
    let filled = tables(Engine::Postgres) + "INSERT INTO counted VALUES (7), (3);";
    let (source, target) = (database(Engine::Postgres, &filled), database(Engine::Postgres, &filled));
    compare(&source, &target, &[]).assert_exit(0).assert_mentions(&["it gives 1 next, and the rows reach 7"]);
}

#[test]
fn a_table_that_only_looks_small_has_its_group_read_one_by_one() {
    // Compressed, it takes about 100 kB.
    let swollen = |letter| {
        tables(Engine::Postgres)
            + &format!(
                "CREATE TABLE swollen (id int PRIMARY KEY, v text);
                 INSERT INTO swollen VALUES (1, repeat('x', 9000000)), (2, '{letter}');"
            )
    };
    let (source, target) =
        (database(Engine::Postgres, &swollen('a')), database(Engine::Postgres, &swollen('b')));
    let outcome = compare(&source, &target, &[]);
    outcome.assert_exit(1).assert_differences(&[r#"changed swollen ["2"]"#]).assert_mentions(&[FELL_BACK]);
}

#[test]
fn a_table_that_fails_among_others_fails_alone() {
    for engine in SERVERS {
        let fails = match engine {
            Engine::Postgres => "1 / (v - 5) IS NOT NULL",
            _ => "(SELECT 1 UNION SELECT 2 FROM DUAL WHERE v = 5) = 1",
        };
        let (source, target) = (database(engine, &tables(engine)), database(engine, &tables(engine)));
        let outcome = compare(&source, &target, &["t4", "t5", "t6", "t7", "--keep-going", "--where", fails]);
        let tables = outcome.assert_exit(2).records("table");
        let failed = tables.iter().filter(|table| table["verdict"] != "identical");
        assert_eq!((tables.len(), failed.count()), (4, 1), "{}", outcome.transcript());
    }
}
