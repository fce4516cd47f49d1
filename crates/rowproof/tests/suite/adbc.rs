//! DuckDB files and ADBC drivers, from the command line.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rowproof_testkit::{Engine, programs};
use tempfile::TempDir;

use crate::cli::{Outcome, Rowproof};
use crate::fixtures::database;

/// The program, in a folder of its own and with the drivers installed.
struct Host {
    rowproof: Rowproof,
    folder: TempDir,
}

impl Host {
    fn new() -> Host {
        Host { rowproof: Rowproof::new(), folder: TempDir::new().unwrap() }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.rowproof.command(arguments);
        command.current_dir(&self.folder).env("LD_LIBRARY_PATH", programs::DUCKDB.lib());
        command.env("ADBC_DRIVER_PATH", programs::adbc_folder("postgresql"));
        command
    }

    fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command(arguments).spawn().unwrap())
    }

    /// Runs `sql` in DuckDB's Python client, which keeps the file open until its input is closed.
    fn duckdb(&self, file: &str, sql: &str) -> Child {
        // This client is newer than the library that reads the file.
        const CLIENT: &str = "import duckdb, sys; \
            db = duckdb.connect(sys.argv[1], config={'storage_compatibility_version': 'v1.0.0'}); \
            db.execute(sys.argv[2]); print(flush=True); sys.stdin.read()";
        let mut python = Command::new(programs::python());
        python.args(["-c", CLIENT, file, sql]).current_dir(&self.folder);
        let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap(), 1);
        child
    }
}

fn holds(folder: &Path, text: &str) -> bool {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).any(|path| match fs::read(&path) {
        Ok(bytes) => bytes.windows(text.len()).any(|window| window == text.as_bytes()),
        Err(_) => holds(&path, text),
    })
}

const ORDERS: &str = r#"CREATE TABLE orders (id bigint, code text, total decimal(30, 4), paid timestamptz, tag uuid,
        wait interval, sizes int[], flags bit(3), PRIMARY KEY (id, code));
    INSERT INTO orders VALUES (1, 'it''s', 12345678901234567890.0001, '2024-01-01 00:00:00.000001+09',
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '1 month 2 days', ARRAY[1, NULL], '101'),
        (2, 'b', 0, 'infinity', NULL, NULL, NULL, NULL);"#;

#[test]
fn a_duckdb_file_is_compared_and_repaired_from_but_never_written() {
    let (host, copy) = (Host::new(), database(Engine::Postgres, ORDERS));
    let (copy, orders) = (copy.url(), ORDERS.replace("bit(3)", "bit"));
    let mut writer =
        host.duckdb("shop.db", &format!("{orders} CHECKPOINT; UPDATE orders SET total = 1 WHERE id = 2"));
    host.run(&["compare", "shop.db", &copy])
        .assert_exit(2)
        .assert_mentions(&["open for writing", "close it"]);
    // Its last commit is then only in the write-ahead log.
    writer.kill().and_then(|()| writer.wait()).unwrap();
    let files = || ["shop.db", "shop.db.wal"].map(|name| fs::read(host.folder.path().join(name)).unwrap());
    let before = files();

    let found =
        host.run(&["compare", &copy, "shop.db", "--live", "--retry-delay", "10ms", "--format", "jsonl"]);
    found
        .assert_exit(1)
        .assert_differences(&[r#"changed orders ["2","b"]"#])
        .assert_mentions(&["shop.db.wal"]);
    host.run(&["repair", &copy, "duckdb:shop.db", "--apply"])
        .assert_exit(2)
        .assert_mentions(&["never writes"]);
    host.run(&["compare", &copy, "shop.db", "--format", "json", "--output", "shop.db.wal"])
        .assert_exit(2)
        .assert_mentions(&["overwrite"]);
    host.run(&["repair", "shop.db", &copy, "--apply"]).assert_exit(0);
    let agent = format!("{} agent --read-only", env!("CARGO_BIN_EXE_rowproof"));
    host.run(&["compare", "duckdb:shop.db", &copy, "--source-via", &agent, "--where", "id > 0"])
        .assert_exit(0);
    host.run(&["compare", "adbc:./x.so", &copy, "--source-via", &agent])
        .assert_exit(2)
        .assert_mentions(&["by its name"]);
    host.run(&["compare", "shop.db", "duckdb:./shop.db"]).assert_exit(2).assert_mentions(&["the same table"]);
    host.run(&["plan", "--self-test", "shop.db"]).assert_exit(0).assert_mentions(&["Nothing was written"]);
    host.run(&["compare", "duckdb:absent.db", &copy]).assert_exit(2).assert_mentions(&["never creates"]);
    assert!(files() == before && fs::read_dir(&host.folder).unwrap().count() == 2);

    let without = host.command(&["compare", "shop.db", &copy]).env_remove("LD_LIBRARY_PATH").spawn();
    Outcome::of(without.unwrap())
        .assert_exit(2)
        .assert_mentions(&["cannot find DuckDB's library", "LD_LIBRARY_PATH"]);
}

#[test]
fn every_schema_of_a_duckdb_file_is_compared() {
    let host = Host::new();
    let same = "CREATE TABLE t (id int PRIMARY KEY);";
    let with = |id: u8| {
        format!(
            "{same} CREATE SCHEMA s; CREATE TABLE s.u (id int PRIMARY KEY); INSERT INTO s.u VALUES ({id})"
        )
    };
    for (file, sql) in [("one.db", with(1)), ("two.db", with(2)), ("flat.db", same.to_owned())] {
        host.duckdb(file, &sql).wait().unwrap();
    }
    for [source, target] in [["one.db", "two.db"], ["one.db", "flat.db"], ["flat.db", "one.db"]] {
        host.run(&["compare", source, target]).assert_exit(1).assert_mentions(&["s.u"]);
    }
    host.run(&["compare", &database(Engine::Postgres, &with(1)).url(), "one.db"]).assert_exit(0);
}

#[test]
fn postgresqls_driver_reads_what_the_native_connector_reads() {
    let sql = format!(
        r#"CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('low'); {ORDERS}
        CREATE TABLE kinds AS SELECT 1 AS id, true AS a, 1::int2 AS b, 4294967295::oid AS c, 'NaN'::numeric AS d,
            1.5::money AS e, 0.1::real AS f, 0.1::float8 AS g, 'a'::char(3) AS h, '\x00'::bytea AS i,
            '-infinity'::date AS j, '24:00'::time AS k, '12:00+01'::timetz AS l, '294276-12-31'::timestamp AS m,
            '2000000000 hours'::interval AS n, '{{"a": 1.0}}'::jsonb AS o, 'low'::mood AS p, '::1'::inet AS q,
            '[0:1][1:1]={{{{1}},{{2}}}}'::int[] AS r, 'a=>1'::hstore AS s, point(1, 2) AS t, int4range(1, 2) AS u,
            '<a/>'::xml AS v, 'a b'::tsvector AS w"#
    );
    let (host, source, copy) =
        (Host::new(), database(Engine::Postgres, &sql), database(Engine::Postgres, &sql));
    let (user, copy_url) = (source.create_reader(), copy.url());
    let address = format!("adbc:postgresql?uri={}", user.url);
    host.run(&["compare", &address, &copy_url, "--exact", "--structure"]).assert_exit(0);
    host.run(&["compare", &address, &source.url()]).assert_exit(2).assert_mentions(&["the same table"]);
    host.run(&["plan", "--self-test", &address]).assert_exit(0);

    copy.execute("UPDATE kinds SET r = '{1,2}'");
    let bare = address.replace(&format!(":{}@", user.password), "@");
    let job = format!(
        "target = '{copy_url}'\n[[table]]\nname = 'kinds'\nkey = 'id'\nsource_query = 'SELECT * FROM kinds'\n\
         [source]\naddress = '{bare}'\npassword_command = 'echo $WORD'"
    );
    fs::write(host.folder.path().join("job.toml"), job).unwrap();
    let from_variable = format!("{bare}&env.password=WORD");
    for arguments in
        [&["run", "job.toml"][..], &["compare", &from_variable, &copy_url, "kinds", "--key", "id"]]
    {
        let outcome = host.command(arguments).args(["--format", "jsonl"]).env("WORD", &user.password).spawn();
        Outcome::of(outcome.unwrap()).assert_exit(1).assert_differences(&[r#"changed kinds ["1"]"#]);
    }
    host.run(&["repair", &address, &copy_url, "kinds", "--key", "id", "--apply"]).assert_exit(0);

    // libpq repeats a malformed password.
    let wrong =
        host.run(&["compare", &address.replace(&format!(":{}@", user.password), ":%zzSECRET@"), &copy_url]);
    assert!(!wrong.assert_exit(2).assert_mentions(&["[secret]"]).transcript().contains("SECRET"));
    let logged = host.run(&["compare", &address, &copy_url, "kinds", "-vv"]);
    assert!(
        !logged.assert_exit(0).transcript().contains(&user.password)
            && !holds(host.rowproof.home(), &user.password)
    );

    host.run(&["compare", "adbc:nosuch", &copy_url]).assert_exit(2).assert_mentions(&["ADBC_DRIVER_PATH"]);
}
