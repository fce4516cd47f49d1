//! Sides that keep every version of a row, and the presets for the pipelines that write such tables.

use std::fs;

use rowproof_testkit::Engine;

use super::{Channel, LIVE, PAIRS};
use crate::agents::VIA;
use crate::cli::Rowproof;
use crate::fixtures::database;

const PLAIN: &str =
    "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1,1), (2,2), (3,3), (4,4), (5,5);";

/// Against `PLAIN`: 1 was deleted, 2 went on to 20, 3 and 4 agree, 5 was revived, 8 is gone and 9 is not.
const HISTORY: &str = "CREATE TABLE t (id int, seq int, v int, gone int, PRIMARY KEY (id, seq));
    INSERT INTO t VALUES (1,1,1,0), (1,2,1,1), (2,9,2,0), (2,10,20,0), (3,1,30,0), (3,2,3,0), (4,1,4,0),
        (5,1,5,0), (5,2,NULL,1), (5,3,5,0), (8,1,8,0), (8,2,NULL,1), (9,1,9,0);";

#[test]
fn only_the_newest_version_counts_and_its_table_is_not_written() {
    for engines in &PAIRS[..3] {
        let channel = Channel::new(*engines, PLAIN, HISTORY, "--target-latest seq --target-soft-delete gone");
        channel.assert_differences(&super::DRIFTED);
        let run = channel.run("compare", &["--format", "jsonl"]);
        let id = run.records("start")[0]["id"].as_str().unwrap().to_owned();
        channel
            .rowproof
            .run(&[
                "compare",
                "--from",
                &id,
                &channel.source.url(),
                &channel.target.url(),
                "--format",
                "jsonl",
            ])
            .assert_differences(&super::DRIFTED);
        // Key 2 had an old version inside the filter, and key 3 one outside it.
        for more in [&[][..], &LIVE, &VIA] {
            channel
                .run("compare", &[more, &["--where", "v < 6", "--format", "jsonl"]].concat())
                .assert_differences(&[r#"missing t ["1"]"#, r#"missing t ["2"]"#]);
        }
        channel
            .run("compare", &["--mode", "count"])
            .assert_exit(0)
            .assert_mentions(&["older versions of rows"]);
        for verb in ["repair", "refresh"] {
            channel
                .run(verb, &["--apply"])
                .assert_exit(1)
                .assert_mentions(&["it keeps versions of its rows"]);
        }
        assert_eq!(channel.target.select("SELECT count(*) FROM t"), ["13"]);
    }
}

#[test]
fn a_repair_takes_the_sources_newest_version() {
    let options = "--source-latest seq --source-soft-delete gone";
    let newest = ["2|20", "3|3", "4|4", "5|5", "9|9"];
    for engines in &PAIRS[..3] {
        Channel::new(*engines, HISTORY, PLAIN, options)
            .assert_repairs("SELECT * FROM t ORDER BY id", &newest);
    }
    let channel = Channel::new(PAIRS[0], HISTORY, "CREATE TABLE other (id int)", options);
    channel.run("refresh", &["t", "--create", "--apply"]).assert_exit(0);
    assert_eq!(channel.target.select("SELECT id, v FROM t ORDER BY id"), newest);
    channel.run("plan", &["t"]).assert_mentions(&["id (the source's primary key)"]);
}

#[test]
fn a_tie_is_a_difference_and_is_not_repaired() {
    let tied = "CREATE TABLE t (id int, v int, seq int, gone int);
        INSERT INTO t VALUES (1,1,1,0), (1,1,1,0), (2,2,1,0), (2,7,1,0), (3,3,1,0), (3,3,1,1), (4,0,NULL,0), (4,4,0,0),
            (5,6,1,0);";
    let channel = Channel::new(PAIRS[0], PLAIN, tied, "--target-latest seq --target-soft-delete gone");
    channel.assert_differences(&[r#"extra t ["2"]"#, r#"extra t ["3"]"#, r#"changed t ["5"]"#]);
    let channel = Channel::new(PAIRS[2], tied, PLAIN, "--source-latest seq --source-soft-delete gone");
    channel.run("repair", &["--apply"]).assert_exit(1).assert_mentions(&["tie, and disagree"]);
    assert_eq!(channel.target.select("SELECT * FROM t ORDER BY id"), ["1|1", "2|2", "3|3", "4|4", "5|6"]);
}

#[test]
fn versions_that_cannot_be_told_apart_are_refused() {
    let source =
        "CREATE TABLE t (id int, v int); INSERT INTO t VALUES (1,1); CREATE TABLE u (id int PRIMARY KEY);";
    let target = "CREATE TABLE t (id int, v int, seq text); INSERT INTO t VALUES (1,1,'v9'), (1,2,'v10');
        CREATE TABLE u (tenant int, id int, seq int, PRIMARY KEY (tenant, id, seq));";
    let channel = Channel::new((Engine::Sqlite, Engine::Postgres), source, target, "");
    for (line, cause) in [
        ("t --target-latest sq", "did you mean `seq`"),
        ("t --target-latest seq", "it has no key"),
        ("t --target-latest seq --mode count", "it has no key"),
        ("t --target-latest v --key id,v", "both the version and a part of the key"),
        ("t --target-latest seq --key id", "does not show which is newer"),
        ("u --target-latest seq", "its own key also has `tenant`"),
        ("t --target-pipeline stitch", "fivetran"),
    ] {
        channel.run("compare", &Vec::from_iter(line.split(' '))).assert_exit(2).assert_mentions(&[cause]);
    }
    let converted =
        ["t", "--key", "id", "--target-latest", "seq", "--target-expression", "seq=substr(seq, 2)::int"];
    channel
        .run("compare", &[&converted[..], &["--format", "jsonl"]].concat())
        .assert_differences(&[r#"changed t ["1"]"#]);
}

/// Each pipeline's own columns, and rows after `id` and `v`: the source's 1 is deleted, 2 is right, and 3 is gone.
const PIPELINES: [(&str, &str, &str); 7] = [
    (
        "fivetran",
        "_FIVETRAN_DELETED boolean, _FIVETRAN_SYNCED int",
        "1,1,true,1; 2,2,false,1; 2,0,true,2; 3,3,true,1",
    ),
    ("fivetran", "_fivetran_active boolean, _fivetran_start int", "1,1,false,1; 2,0,false,1; 2,2,true,2"),
    (
        "airbyte",
        "_ab_cdc_deleted_at timestamp NULL, _ab_cdc_lsn int, _airbyte_extracted_at int",
        "1,1,NULL,NULL,1; 1,NULL,'2026-01-02 03:04:05',7,2; 2,0,NULL,9,3; 2,2,NULL,10,3",
    ),
    (
        "debezium",
        "__deleted varchar(5), __source_ts_ms bigint",
        "1,1,'false',1; 1,NULL,'true',2; 2,0,'false',9; 2,2,'false',10; 2,2,'false',10; 3,NULL,'true',1",
    ),
    ("peerdb", "_peerdb_is_deleted smallint, _peerdb_version bigint", "1,1,0,1; 1,0,1,2; 2,0,0,9; 2,2,0,10"),
    (
        "estuary",
        "_meta_op varchar(1), flow_published_at int",
        "1,1,'c',1; 1,NULL,'d',2; 2,2,'u',1; 3,3,'d',1",
    ),
    (
        "sling",
        "_sling_deleted_at timestamp NULL, _sling_synced_op varchar(1)",
        "1,1,NULL,'D'; 2,2,NULL,'U'; 3,3,'2026-01-02 03:04:05','I'",
    ),
];

#[test]
fn a_pipelines_preset_gives_one_answer_on_every_kind_of_side() {
    let source = database(
        Engine::Sqlite,
        "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1,1), (2,2)",
    );
    let (rowproof, source) = (Rowproof::new(), (source.url(), source));
    let targets = [Engine::Postgres, Engine::MariaDb, Engine::Sqlite]
        .map(|engine| database(engine, "CREATE TABLE t (id int)"));
    let file = rowproof.home().join("t.csv");
    for (pipeline, columns, rows) in PIPELINES {
        let names =
            Vec::from_iter(columns.split(", ").filter_map(|column| column.split(' ').next())).join(",");
        let lines = rows.replace("; ", "\n").replace("NULL", "").replace('\'', "");
        fs::write(&file, format!("id,v,{}\n{lines}\n", names.replace("_meta_op", "_meta/op"))).unwrap();
        let mut addresses = vec![file.to_str().unwrap().to_owned()];
        for target in &targets {
            let rows = rows.replace("; ", "), (");
            target.execute(&format!(
                "DROP TABLE t; CREATE TABLE t (id int, v int, {columns}); INSERT INTO t VALUES ({rows})"
            ));
            addresses.push(target.url());
        }
        for address in &addresses {
            let line =
                ["compare", &source.0, address, "t", "--target-pipeline", pipeline, "--format", "jsonl"];
            rowproof.run(&[&line[..], &LIVE].concat()).assert_differences(&[r#"missing t ["1"]"#]);
        }
        let hint = format!("--target-pipeline {pipeline}");
        rowproof.run(&["plan", &source.0, &addresses[0], "t"]).assert_mentions(&[&hint]);
    }
}

#[test]
fn a_pipelines_columns_are_named_and_one_that_the_source_has_is_compared() {
    let source = "CREATE TABLE t (id int PRIMARY KEY, body text, __op text); INSERT INTO t VALUES (1,'a','d'), (2,'b','x')";
    let target = "CREATE TABLE t (id int PRIMARY KEY, body text, __op text, __lsn int, __deleted text);
        INSERT INTO t VALUES (1,'a','d',1,'false'), (2,'__debezium_unavailable_value','x',1,'false')";
    let channel = Channel::new(PAIRS[3], source, target, "--target-pipeline debezium");
    channel.assert_differences(&[r#"changed t ["2"]"#]);
    let said =
        ["left out as Debezium's: `__lsn`, `__deleted`", "the source has them too: `__op`", "by `__lsn`"];
    channel.run("plan", &[]).assert_exit(0).assert_mentions(&said);
    let report = channel.run("compare", &[]);
    report.assert_mentions(&[
        "older versions of rows",
        "rows marked as deleted",
        "--target-pipeline debezium",
    ]);
    report.assert_mentions(&["leaves out __deleted, __op"]);
    assert!(!report.stdout.contains("To see the fix"));
    channel.run("structure", &[]).assert_exit(0);
    channel.run("repair", &["--apply"]).assert_exit(1).assert_mentions(&["a pipeline writes it"]);
    channel.target.execute("UPDATE t SET __deleted = 'maybe'");
    channel.run("compare", &[]).assert_exit(2).assert_mentions(&["neither true nor false"]);
}

#[test]
fn a_jobs_table_has_its_own_version_and_a_file_of_versions_repairs_a_table() {
    let (rowproof, target) = (Rowproof::new(), database(Engine::Postgres, PLAIN));
    let (folder, job) = (rowproof.home().join("files"), rowproof.home().join("job.toml"));
    fs::create_dir(&folder).unwrap();
    fs::write(
        folder.join("t.csv"),
        "id,v,at,op\n1,1,9,c\n1,7,10,u\n2,2,1,c\n2,,2,d\n3,3,1,c\n4,4,1,c\n5,5,1,c\n",
    )
    .unwrap();
    let table = "[[table]]\nname = 't'\nsource_latest = ['at']\nsource_soft_delete = 'op=c,d'";
    let sides = format!("source = '{}'\ntarget = '{}'", folder.display(), target.url());
    fs::write(&job, format!("action = 'repair'\napply = true\n{sides}\n{table}")).unwrap();
    rowproof.run(&["run", job.to_str().unwrap()]).assert_exit(0);
    assert_eq!(target.select("SELECT * FROM t ORDER BY id"), ["1|7", "3|3", "4|4", "5|5"]);
}

#[test]
fn small_tables_that_could_be_read_together_are_picked_too() {
    let twice = |sql: &str| format!("{sql} {} ANALYZE;", sql.replace(" t ", " u "));
    let options = "--target-latest seq --target-soft-delete gone --threads 1";
    let channel = Channel::new(PAIRS[3], &twice(PLAIN), &twice(HISTORY), options);
    let of_u = super::DRIFTED.map(|difference| difference.replace(" t ", " u "));
    channel.assert_differences(&Vec::from_iter(of_u.iter().map(String::as_str).chain(super::DRIFTED)));
}

#[test]
fn a_repair_deletes_no_row_that_only_seems_an_older_version() {
    let source = "CREATE TABLE t (tenant int, seq int, id int, PRIMARY KEY (tenant, seq));
        INSERT INTO t VALUES (1,1,1), (1,2,2), (1,3,2);
        CREATE TABLE u (id int, v int, seq int); INSERT INTO u VALUES (1,1,1), (NULL,2,1), (NULL,3,2);";
    let target =
        "CREATE TABLE t (tenant int, id int, PRIMARY KEY (tenant, id)); INSERT INTO t VALUES (1,1), (1,2);
        CREATE TABLE u (id int, v int); INSERT INTO u VALUES (1,1), (NULL,2), (NULL,3);";
    let channel = Channel::new((Engine::Sqlite, Engine::Sqlite), source, target, "--source-latest seq");
    channel.run("repair", &["t", "--apply"]).assert_exit(2).assert_mentions(&["lacks the target's `id`"]);
    channel.run("compare", &["t", "--key", "tenant,id"]).assert_exit(0);
    channel
        .run("repair", &["u", "--key", "id", "--apply"])
        .assert_exit(2)
        .assert_mentions(&["NULL for a key"]);
    channel.run("compare", &["u", "--key", "id", "--where", "id IS NOT NULL"]).assert_exit(0);
    assert_eq!(channel.target.select("SELECT count(*) FROM u"), ["3"]);
}
