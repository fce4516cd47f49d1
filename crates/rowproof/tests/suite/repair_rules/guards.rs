//! What a repair refuses, and what it says.

use rowproof_testkit::Engine;

use super::{ENGINES, Pair, counting_trigger};
use crate::fixtures::{DRIFT, DRIFTED, numbered};

#[test]
fn nothing_is_written_without_apply_or_beyond_the_limits() {
    let pair = Pair::new(Engine::Sqlite, &numbered(5), "", DRIFT);
    pair.run("repair").assert_exit(1).assert_mentions(&["3 rows would be written", "To apply it", "--apply"]);
    pair.run("repair --max-changes 2").assert_exit(1).assert_mentions(&["As it stands it would be refused"]);
    pair.run("refresh --no-undo").assert_exit(1).assert_mentions(&["no undo", "--apply"]);
    pair.run("repair --apply --max-changes 2").assert_exit(2).assert_mentions(&["3 changes"]);
    pair.run("compare --format jsonl").assert_differences(&DRIFTED);
    pair.run("repair --apply --only missing,changed --max-changes 2").assert_exit(1);
    pair.run("compare --format jsonl").assert_differences(&DRIFTED[2..]);
}

#[test]
fn deleting_most_of_a_large_table_needs_force() {
    let pair = Pair::new(Engine::Sqlite, &numbered(101), "DELETE FROM t WHERE id >= 50;", "");
    pair.run("repair --apply").assert_exit(2).assert_mentions(&["swapped", "--force"]);
    pair.assert_target("SELECT count(*) FROM t", &["101"]);
    pair.run("repair --apply --force").assert_exit(0);
}

#[test]
fn what_a_trigger_does_to_other_rows_is_repaired_too() {
    for engine in ENGINES {
        let pair = counting_trigger(engine);
        pair.run("repair --apply").assert_exit(2).assert_mentions(&["noted", "--triggers"]);
        pair.run("repair --apply --triggers fire").assert_exit(0).assert_mentions(&["2 rows written"]);
        pair.run("compare").assert_exit(0);
    }
}

#[test]
fn skipped_triggers_do_not_run_and_are_still_there() {
    for engine in [Engine::Postgres, Engine::Sqlite] {
        let pair = counting_trigger(engine);
        pair.run("repair --apply --triggers skip").assert_exit(0).assert_mentions(&["1 row written"]);
        pair.target.execute("INSERT INTO items VALUES (2)");
        pair.assert_target("SELECT n FROM counts", &["2"]);
    }
    counting_trigger(Engine::MariaDb).run("repair --apply --triggers skip").assert_exit(2);
}

#[test]
fn another_tenants_row_is_not_overwritten() {
    let pair = Pair::new(
        Engine::Sqlite,
        "",
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'ours'), (2, 'ours');",
        "CREATE TABLE t (id int PRIMARY KEY, v text, tenant int); INSERT INTO t VALUES (1, 'old', 1), (2, 'theirs', 2);",
    );
    pair.run("repair --apply --target-where tenant=1")
        .assert_exit(1)
        .assert_mentions(&["outside its filter"]);
    pair.assert_target("SELECT * FROM t ORDER BY id", &["1|ours|1", "2|theirs|2"]);
}

#[test]
fn a_key_that_repeats_outside_the_filter_leaves_those_rows_alone() {
    let pair = Pair::new(
        Engine::Sqlite,
        "CREATE TABLE t (tenant int, id int, v text, PRIMARY KEY (tenant, id));",
        "INSERT INTO t VALUES (1, 5, 'ours'), (2, 5, 'b');",
        "INSERT INTO t VALUES (2, 5, 'b'), (3, 5, 'theirs');",
    );
    pair.run("repair --apply --key id --where tenant=1").assert_exit(0);
    pair.assert_target("SELECT * FROM t ORDER BY tenant", &["1|5|ours", "2|5|b", "3|5|theirs"]);
    pair.source.execute("INSERT INTO t VALUES (1, 6, 'ours')");
    pair.target.execute("INSERT INTO t VALUES (2, 6, 'theirs')");
    pair.run("repair --apply --key id --where tenant=1")
        .assert_exit(1)
        .assert_mentions(&["outside its filter"]);
    pair.assert_target("SELECT * FROM t WHERE id = 6", &["2|6|theirs"]);
}

#[test]
fn a_table_without_transactions_is_refused_and_keep_going_passes_it() {
    let tables = numbered(5) + "CREATE TABLE old (id int PRIMARY KEY) ENGINE = MyISAM;";
    let pair = Pair::new(Engine::MariaDb, &tables, "INSERT INTO old VALUES (1);", DRIFT);
    pair.run("repair --apply").assert_exit(2).assert_mentions(&["MyISAM"]);
    pair.run("compare t").assert_exit(1);
    pair.run("repair --apply --keep-going").assert_exit(2).assert_mentions(&["MyISAM", "3 rows written"]);
    pair.run("compare --format jsonl").assert_differences(&[r#"missing old ["1"]"#]);
}

#[test]
fn a_script_is_kept_exactly_when_it_is_whole() {
    let odd = |columns: &str| format!("CREATE TABLE odd ({columns});");
    let pair = Pair::new(Engine::Sqlite, &numbered(5), &odd("a int, b int"), &(odd("a int") + DRIFT));
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("fix.sql");
    let command = format!("repair --keep-going --script {}", script.display());
    pair.run(&format!("{command} --max-changes 1")).assert_exit(2);
    assert!(!script.exists());
    pair.run(&command).assert_exit(2).assert_mentions(&["the script writes 3 rows", "fix.undo.sql"]);
    pair.target.run_script(&std::fs::read_to_string(script).unwrap());
    pair.run("compare t").assert_exit(0);
}

#[test]
fn a_sequence_moves_forward_only_and_the_report_says_so() {
    let pair = Pair::new(
        Engine::Postgres,
        "CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t VALUES (9);",
        "",
        "",
    );
    pair.run("compare").assert_exit(0).assert_mentions(&["is behind"]);
    pair.run("repair --sequences").assert_mentions(&["1 sequence would be moved", "--apply"]);
    pair.assert_target("SELECT nextval('t_id_seq')", &["1"]);
    pair.run("repair --sequences --apply").assert_exit(0).assert_mentions(&["1 sequence moved"]);
    pair.assert_target("SELECT nextval('t_id_seq'), nextval('t_id_seq')", &["10|11"]);
    pair.run("repair --sequences --apply").assert_mentions(&["nothing was written"]);
    pair.assert_target("SELECT nextval('t_id_seq')", &["12"]);
}

#[test]
fn rows_are_not_deleted_and_inserted_again_for_want_of_their_key() {
    let table = "CREATE TABLE t (id integer PRIMARY KEY, code text, v int);";
    let (source, target) = ("INSERT INTO t VALUES (1, 'a', 1);", "INSERT INTO t VALUES (7, 'a', 2);");
    let pair = Pair::new(Engine::Sqlite, table, source, target);
    pair.run("repair --apply --exclude id").assert_exit(2).assert_mentions(&["primary key", "--key"]);
    pair.assert_target("SELECT * FROM t", &["7|a|2"]);
    pair.run("repair --apply --exclude id --key code").assert_exit(0);
    pair.assert_target("SELECT * FROM t", &["7|a|1"]);
}

#[test]
fn a_filter_whose_column_the_server_would_take_for_a_string_is_refused() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, v int);";
    let pair = Pair::new(Engine::MariaDb, table, "", "INSERT INTO t VALUES (1, 5);");
    pair.run(r#"repair --apply --where "v"=0"#).assert_exit(2).assert_mentions(&["for a string"]);
    pair.assert_target("SELECT * FROM t", &["1|5"]);
}

/// Citus is not installed, so its catalog table is made by hand.
#[test]
fn a_table_that_citus_distributes_is_not_written_without_a_key() {
    let pair = Pair::new(
        Engine::Postgres,
        "CREATE TABLE keyed (id int PRIMARY KEY, v int); CREATE TABLE keyless (id int); CREATE TABLE whole (id int);",
        "",
        "INSERT INTO keyed VALUES (1, 1); INSERT INTO keyless VALUES (1); INSERT INTO whole VALUES (1);
         SET allow_system_table_mods = on;
         CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass, partmethod \"char\");
         INSERT INTO pg_dist_partition VALUES ('keyed', 'h'), ('keyless', 'h'), ('whole', 'n');",
    );
    for line in
        ["repair keyless --apply", "refresh keyless --apply", "repair keyed --exclude id --key v --apply"]
    {
        pair.run(line).assert_exit(2).assert_mentions(&["Citus distributes it", "no unique index"]);
    }
    pair.assert_target("SELECT id FROM keyless UNION ALL SELECT id FROM keyed", &["1", "1"]);
    pair.run("repair keyed whole --apply").assert_exit(0);
}
