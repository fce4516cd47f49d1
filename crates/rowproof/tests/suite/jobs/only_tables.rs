//! `run JOB --table NAME`.

use rowproof_store::Store;
use rowproof_testkit::Engine::{Postgres, Sqlite};

use super::Job;
use crate::cli::Outcome;
use crate::fixtures::{DRIFTED, database, drifted};

fn tables(names: &str, rows: &str) -> String {
    let table =
        |name| format!("CREATE TABLE {name} (id integer PRIMARY KEY); INSERT INTO {name} VALUES {rows};");
    names.split(' ').map(table).collect()
}

fn compared(outcome: &Outcome) -> Vec<String> {
    let name = |table: &serde_json::Value| table["table"].as_str().unwrap().replace("public.", "");
    let mut names = Vec::from_iter(outcome.records("table").iter().map(name));
    names.sort();
    names
}

#[test]
fn a_named_table_is_run_as_in_the_whole_job_and_no_other_is() {
    let rest =
        "CREATE TABLE child () INHERITS (parent); ALTER TABLE items ADD stamp integer; CREATE SEQUENCE free;";
    let fill = |renamed: &str, rows: &str| {
        let all = tables(&format!("orders s.orders items secret parent {renamed}"), rows);
        database(Postgres, &format!("CREATE SCHEMA s; {all} {rest}"))
    };
    let (source, target) = (fill("old", "(1), (7)"), fill("new", "(2), (8)"));
    source.execute("CREATE VIEW v AS SELECT 1 AS n; INSERT INTO child VALUES (3); SELECT setval('free', 50)");
    let settings = "action = 'repair'\napply = true\ntables = ['*', 's.*', 'old=new']\n\
                    [defaults]\nsequences = true\nexclude_table = 'secret'\nexclude = 'stamp'\n\
                    [[table]]\nname = 'orders'\nwhere = 'id < 5'";
    let job = Job::between(&source, &target, settings);
    let compare = |names: &[&str]| job.jsonl(&[&["--action=compare"], names].concat());
    assert_eq!(compared(compare(&["--table=new", "--table=s.ORDERS"]).assert_exit(1)), ["old", "s.orders"]);
    assert_eq!(compared(compare(&["--table=*r*"]).assert_exit(1)), ["orders", "parent"]);
    job.run(&["--action=compare", "--table=orders"])
        .assert_mentions(&["other tables", "'--table=orders' --action repair"]);
    let structure = compare(&["--table=items", "--mode=structure"]);
    assert!(structure.assert_exit(0).records("structure").is_empty(), "the view is no part of it");

    job.run(&["--table=ordres", "--table=items"])
        .assert_exit(2)
        .assert_mentions(&["`ordres`", "are `orders`"]);
    job.run(&["--table=secret"]).assert_exit(2).assert_mentions(&["the job excludes"]);
    job.run(&["--table=orders", "--action=watch"]).assert_exit(2).assert_mentions(&["takes no --table"]);
    let misspelt = Job::between(&source, &target, &settings.replace("stamp", "stmap"));
    misspelt.run(&["--table=items"]).assert_exit(2).assert_mentions(&["stmap"]);

    job.run(&["--table=orders", "--table=parent"]).assert_exit(0);
    for (table, ids) in
        [("orders", "1,8"), ("parent", "1,7"), ("s.orders", "2,8"), ("items", "2,8"), ("secret", "2,8")]
    {
        assert_eq!(target.select(&format!("SELECT id FROM {table} ORDER BY id")).join(","), ids, "{table}");
    }
    assert_eq!(target.select("SELECT last_value FROM free"), ["1"]);
}

#[test]
fn a_partial_run_never_stands_for_the_job() {
    let (source, target) = drifted(Sqlite, Sqlite, 600);
    [&source, &target].into_iter().for_each(|side| side.execute(&tables("same", "(1)")));
    let job = Job::between(&source, &target, "");
    job.run(&["--table=t", "--max-rows-per-second=1", "--deadline=300ms"])
        .assert_exit(2)
        .assert_mentions(&["same --table"]);
    let whole = job.jsonl(&["--resume"]);
    assert_eq!(compared(whole.assert_exit(1).assert_mentions(&["no unfinished run"])), ["same", "t"]);
    job.jsonl(&["--table=t", "--resume"]).assert_differences(&DRIFTED).assert_mentions(&["resuming run"]);
    let part = job.jsonl(&["--table=same"]);
    part.assert_exit(0).assert_mentions(&["1 other table (t)"]);

    let store = Store::open(job.rowproof.home()).unwrap();
    let header = store.find(None).unwrap().header;
    assert_eq!(header.only_tables, ["same"]);
    let whole = store.find(whole.records("run")[0]["id"].as_str()).unwrap();
    let question = whole.header.question.clone().unwrap();
    assert_eq!(store.latest("nightly", &header.target_name.unwrap(), &question).unwrap(), [whole]);
}
