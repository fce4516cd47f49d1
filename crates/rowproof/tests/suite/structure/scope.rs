//! What a comparison of structure covers, what it leaves out, and what it refuses.

use rowproof_testkit::{Engine, Flavor, Scratch};

use super::{assert_finds, not_compared, structure};
use crate::cli::Rowproof;
use crate::fixtures::database;

#[test]
fn named_tables_bring_what_they_use_and_a_whole_schema_brings_everything() {
    let schema = |version: u8| {
        format!(
            "CREATE SCHEMA app; SET search_path = app;
             CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n = {version}; RETURN NEW; END';
             CREATE FUNCTION other() RETURNS integer LANGUAGE sql AS 'SELECT {version}';
             CREATE TABLE parent (id integer PRIMARY KEY); CREATE TABLE t (n integer REFERENCES parent);
             CREATE TRIGGER kept BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION keep();
             CREATE VIEW v AS SELECT {version} AS n; CREATE VIEW same AS SELECT n FROM t;"
        )
    };
    let source = database(Engine::Postgres, &schema(1));
    let target = database(Engine::Postgres, &(schema(2) + "ALTER SCHEMA app RENAME TO moved"));
    let named = structure(&source, &target, &["app.t=moved.t"]);
    assert_finds(&named, &["changed routine app.keep"]);
    assert!(not_compared(&named).contains("2 views (app.same, app.v), other routines"), "{}", named.stdout);
    assert_finds(&structure(&source, &target, &["app.v=moved.v"]), &["changed view v.app.v"]);
    let routines = ["changed routine app.keep", "changed routine app.other"];
    assert_finds(
        &structure(&source, &target, &["app.*=moved.*"]),
        &[routines[0], routines[1], "changed view app.v"],
    );
    assert_finds(&structure(&source, &target, &["app.*=moved.*", "--exclude-table", "v"]), &routines);
}

fn drifted() -> (Scratch, Scratch) {
    let source = "CREATE TABLE t (id integer PRIMARY KEY, a text DEFAULT 'x', b text); CREATE INDEX by_a ON t (a);
                  CREATE INDEX by_b ON t (b); CREATE TABLE u (id integer PRIMARY KEY); CREATE INDEX again ON u (id + 1);";
    let target = "CREATE TABLE t (id integer PRIMARY KEY, a text); CREATE TABLE u (id integer PRIMARY KEY);";
    (database(Engine::Sqlite, source), database(Engine::Sqlite, target))
}

#[test]
fn what_is_ignored_or_excluded_is_said_beside_the_verdict() {
    let (source, target) = drifted();
    let run = |line: &str| structure(&source, &target, &Vec::from_iter(line.split(' ')));
    let some = run("--exclude b --ignore index:t.* --ignore view:typo");
    assert_finds(&some, &["missing default t.a", "missing index u.again +"]);
    assert!(
        not_compared(&some).starts_with("rows, 1 column (b), 1 ignored difference (index:t.*)"),
        "{}",
        some.stdout
    );
    some.assert_mentions(&["ignored: missing index `by_a`", "--ignore view:typo matches no difference"]);
    assert_finds(&run("--ignore index --ignore default:a --ignore column:t.b"), &[]);
    run("--ignore indexes").assert_exit(2).assert_mentions(&["the kinds are column, default, primary_key"]);
    run("--ignore index:").assert_exit(2).assert_mentions(&["give a name after the colon"]);
    run("--exclude nothing").assert_exit(2).assert_mentions(&["no source table has such a column"]);
}

#[test]
fn tables_whose_rows_cannot_be_compared_still_show_their_structure() {
    let (source, target) = drifted();
    let outcome = Rowproof::new().between("compare", &source, &target, &["--structure"]);
    outcome.assert_exit(2).assert_mentions(&[
        "only the source has the column `b`",
        "missing  column b",
        "missing  index again",
    ]);

    let source = database(Engine::Postgres, "CREATE TABLE t (id integer PRIMARY KEY, at date)");
    let target = database(Engine::Postgres, "CREATE TABLE t (id integer PRIMARY KEY, at integer)");
    assert_finds(&structure(&source, &target, &[]), &["changed column t.at"]);
}

#[test]
fn a_missing_table_differs_and_an_extra_one_only_if_it_holds_rows_back() {
    let shared = "CREATE TABLE t (id integer PRIMARY KEY);";
    let plain = database(Engine::Sqlite, shared);
    let more = database(Engine::Sqlite, &format!("{shared} CREATE TABLE log (id integer)"));
    let outcome = structure(&plain, &more, &[]);
    assert_finds(&outcome, &[]);
    assert!(not_compared(&outcome).contains("1 extra table (log)"));
    assert_eq!(structure(&more, &plain, &[]).assert_exit(1).records("table")[0]["presence"], "source");
    more.execute("CREATE TABLE pin (id integer, CONSTRAINT holds FOREIGN KEY (id) REFERENCES t)");
    assert_finds(&structure(&plain, &more, &[]), &["extra foreign_key pin.holds"]);
}

#[test]
fn what_a_user_cannot_see_is_neither_missing_nor_the_same() {
    let schema = "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE VIEW v AS SELECT n FROM t;
                  CREATE TRIGGER kept BEFORE INSERT ON t FOR EACH ROW SET NEW.n = 1; CREATE PROCEDURE p() SELECT 1";
    let [source, target] = [(); 2].map(|()| Scratch::of(Flavor::MariaDb));
    source.execute(schema);
    target.execute(schema);
    let outcome =
        Rowproof::new().run(&["structure", &source.url(), &target.create_reader().url, "--format=jsonl"]);
    assert_finds(&outcome, &[]);
    let omitted = not_compared(&outcome);
    assert!(
        ["1 routine (p)", "1 trigger (kept)", "1 view definition (v)"].iter().all(|it| omitted.contains(it)),
        "{omitted}"
    );
}

#[test]
fn a_run_that_can_compare_nothing_fails() {
    let (database, rowproof) =
        (database(Engine::Sqlite, "CREATE TABLE t (id integer PRIMARY KEY)"), Rowproof::new());
    let file = rowproof.home().join("t.csv");
    std::fs::write(&file, "id\n").unwrap();
    let (url, file) = (database.url(), file.to_str().unwrap());
    rowproof
        .run(&["structure", &url, file])
        .assert_exit(2)
        .assert_mentions(&["no structure could be compared: a file"]);
    let rows = rowproof.run(&["compare", &url, file, "--structure"]);
    rows.assert_exit(0).assert_mentions(&["not compared: structure (a file has none)"]);
    rowproof.run(&["structure", &url, &url]).assert_exit(2).assert_mentions(&["are the same table"]);
    rowproof.run(&["structure", &Scratch::new(Engine::Sqlite).url(), &url]).assert_exit(2);
}

#[test]
fn options_that_cannot_cover_structure_refuse_it() {
    let ((source, target), rowproof) = (drifted(), Rowproof::new());
    let plan = rowproof.home().join("plan");
    for (verb, options, words) in [
        ("compare", &["--ignore", "index"][..], "add --structure"),
        ("compare", &["--structure", "--passes", "2"], "--passes cannot be used with --structure"),
        ("plan", &["--mode", "structure"], "has no plan"),
        (
            "plan",
            &["--structure", "--shards", "2", "--save", plan.to_str().unwrap()],
            "`rowproof structure` once",
        ),
    ] {
        rowproof.between(verb, &source, &target, options).assert_exit(2).assert_mentions(&[words]);
    }
}
