//! `{table}` and `{table_name}`.

use std::fs;

use rowproof_testkit::Engine::{self, MariaDb, Postgres, Sqlite};

use super::{Channel, PAIRS};
use crate::agents::VIA;
use crate::cli::Rowproof;
use crate::fixtures::database;
use crate::shards::Sharded;

/// A name with every kind of quote in it.
const ODD: &str = "o'\"`k";

/// `t` and the odd table, each with `rows`; and `wanted`, which lists the ids that count in each of them.
fn tables(engine: Engine, prefix: &str, rows: &str) -> String {
    let mark = if engine == MariaDb { "`" } else { "\"" };
    let table = |(name, id): (&str, u8)| {
        let name = format!("{prefix}{name}");
        let (quoted, text) = (name.replace(mark, &mark.repeat(2)), name.replace('\'', "''"));
        format!(
            "CREATE TABLE {mark}{quoted}{mark} (id integer PRIMARY KEY, v integer);
             INSERT INTO {mark}{quoted}{mark} VALUES {rows}; INSERT INTO wanted VALUES ('{text}', {id});"
        )
    };
    format!(
        "CREATE TABLE wanted (name varchar(20), id integer); {}",
        [("t", 1), (ODD, 2)].map(table).concat()
    )
}

const FILTER: &str = "EXISTS (SELECT 1 FROM wanted WHERE name = {table_name} AND wanted.id = {table}.id)";

#[test]
fn one_filter_serves_every_table_with_each_sides_own_name() {
    for engines in PAIRS.into_iter().take(3) {
        let (source, target) =
            (tables(engines.0, "a_", "(1, 1), (2, 2)"), tables(engines.1, "b_", "(1, 0), (2, 0)"));
        let channel = Channel::new(engines, &source, &target, &format!("'a_*=b_*' --where '{FILTER}'"));
        let keys = |outcome: crate::cli::Outcome| {
            let found = outcome.assert_exit(1).differences().into_iter();
            let mut keys = Vec::from_iter(found.map(|it| (it.table == "a_t", it.key[0].clone().unwrap())));
            keys.sort();
            assert_eq!(keys, [(false, "2".to_owned()), (true, "1".to_owned())], "{engines:?}");
        };
        keys(channel.run("compare", &["--format=jsonl"]));
        keys(channel.run("compare", &[&VIA[..], &["--format=jsonl"]].concat()));
        let flags = ["a_*=b_*", "--where", FILTER];
        keys(
            Sharded::plan(&channel.rowproof, &channel.source, &channel.target, 2, &flags)
                .run_all()
                .merge(&["--format=jsonl"]),
        );
        channel.run("repair", &["--apply"]).assert_exit(0);
        assert_eq!(channel.target.select("SELECT * FROM b_t ORDER BY id"), ["1|1", "2|0"]);
    }
}

#[test]
fn one_query_or_expression_serves_several_tables_and_sources() {
    let own = "CREATE TABLE a (id integer PRIMARY KEY); CREATE TABLE b (id integer PRIMARY KEY);";
    let east = database(Postgres, &format!("{own} INSERT INTO a VALUES (1), (7); INSERT INTO b VALUES (2)"));
    let west = database(MariaDb, &format!("{own} INSERT INTO a VALUES (3); INSERT INTO b VALUES (4), (8)"));
    let target = database(
        Sqlite,
        "CREATE TABLE landed (id integer, origin text);
         INSERT INTO landed VALUES (1, 'a'), (2, 'b'), (3, 'a'), (5, 'b')",
    );
    let (folder, rowproof) = (tempfile::tempdir().unwrap(), Rowproof::new());
    let (path, target) = (folder.path().join("job.toml").display().to_string(), target.url());
    let [east, west] = [("east", &east), ("west", &west)].map(|(name, source)| {
        format!("[[source]]\nname = '{name}'\naddress = '{}'\nwhere = '{{table}}.id <> 7'\n", source.url())
    });
    let settings = "[defaults]\nkey = 'id'\nsource_query = 'SELECT id FROM {table}'\nsource_where = '{table}.id <> 8'\n\
                    source_expression = { origin = \"concat({table_name}, '')\" }\n\
                    target_query = 'SELECT * FROM landed WHERE origin = {table_name}'";
    fs::write(&path, format!("target = '{target}'\ntables = ['a', 'b']\n{east}{west}{settings}")).unwrap();
    rowproof
        .run(&["run", &path, "--format=jsonl"])
        .assert_differences(&[r#"missing b ["4"]"#, r#"extra b ["5"]"#]);
}

#[test]
fn files_take_the_name_and_one_in_quotes_is_refused() {
    let (folder, rowproof) = (tempfile::tempdir().unwrap(), Rowproof::new());
    let file = folder.path().join("t.csv").display().to_string();
    fs::write(&file, "id,origin\n1,t\n2,u\n").unwrap();
    let target =
        database(Sqlite, r#"CREATE TABLE t (id integer PRIMARY KEY, origin text); CREATE TABLE "a\b" (id)"#);
    let compare =
        |filter: &str| rowproof.run(&["compare", &file, &target.url(), "--format=jsonl", "--where", filter]);
    compare("origin = {table_name}").assert_differences(&[r#"missing t ["1"]"#]);
    compare("origin = '{table_name}'").assert_exit(2).assert_mentions(&["leave out the quotes"]);
    let source = database(Sqlite, r#"CREATE TABLE "a\b" (id)"#);
    rowproof
        .compare(&source, &target, &[r#""a\b""#, "--where=id <> {table_name}"])
        .assert_exit(2)
        .assert_mentions(&["backslash"]);
}
