//! Flight SQL, on Sail's server. That speaks Spark's SQL, and lacks ADBC's catalog calls.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use rowproof_conformance::engines::KeySyntax;
use rowproof_conformance::samples::listed;
use rowproof_conformance::{Engine, Scratch, Suite, ids, lookups, reads, scans, values};
use rowproof_model::{Connection, Deletion, Output, Queries, Read, TableKind, TableName, Value, read_all};
use rowproof_sql::{Syntax, hex, tokens};
use rowproof_testkit::{programs, wait_until};

use super::{address, connect};
use crate::CONNECTOR;

static URL: OnceLock<String> = OnceLock::new();

struct Sail(Child);

impl Sail {
    fn start(folder: &std::path::Path) -> Sail {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(programs::python().with_file_name("sail"));
        command
            .args(["flight", "server", "--ip", "127.0.0.1", "--port", &port.to_string()])
            .current_dir(folder);
        let sail = Sail(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_until("Sail listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        URL.set(address("flightsql", &format!("grpc://127.0.0.1:{port}"))).unwrap();
        sail
    }
}

impl Drop for Sail {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// There is one database, so its tables are dropped first.
fn create(sql: &str) -> Scratch {
    let (url, sql) =
        (URL.get().unwrap(), sql.replace(", PRIMARY KEY (tens, units)", "").replace("v text", "v string"));
    let mut connection = connect(url);
    let drops =
        connection.tables("default").unwrap().into_iter().map(|it| format!("DROP TABLE {};", it.name.name));
    let sql = String::from_iter(drops) + &sql;
    for statement in tokens(&sql, Syntax::MySql).split(|token| *token == ";").map(<[&str]>::concat) {
        if !statement.trim().is_empty() {
            connection.worker.run(move |session| session.schema_of(&statement)).unwrap();
        }
    }
    Scratch::new(url.clone(), |_| unreachable!())
}

const TYPES: &[(&str, &[(&str, &str)])] = &[
    ("boolean", &[("false", ""), ("true", "")]),
    ("decimal(38, 2)", &[("-0.01", ""), ("999999999999999999999999999999999999.99", "")]),
    ("binary", &[("X''", "0x"), ("X'00ff'", "0x00ff")]),
    ("date", &[("DATE '0001-01-01'", "0001-01-01")]),
    ("timestamp_ntz", &[("TIMESTAMP_NTZ '9999-12-31 23:59:59.999999'", "9999-12-31T23:59:59.999999")]),
    ("timestamp", &[("TIMESTAMP '2024-01-01 00:00:00+09:00'", "2023-12-31T15:00:00Z")]),
    ("array<int>", &[("array(1, NULL)", "{1,NULL}")]),
];

const ENGINE: Engine = Engine {
    name: "Sail",
    create,
    respell: str::to_owned,
    inserts_many_rows: true,
    samples: || listed(TYPES, &[]),
    before_samples: "",
    keys: Some(KeySyntax {
        charset: "",
        text_holds_nul: true,
        text: |text| format!("CAST(X'{}' AS STRING)", hex(text.as_bytes())),
        bytes_type: "binary",
        bytes_prefix: "X'",
        timestamp_type: "timestamp_ntz",
    }),
    allow_writes_beside_reads: "",
    limit_lock_waits: "",
    endless_filter: "id < (SELECT count(*) FROM range(1000000000000) WHERE id % 7 = 9)",
};

#[test]
fn a_flight_sql_server_keeps_the_promises_of_a_reader() {
    let folder = tempfile::tempdir().unwrap();
    let _sail = Sail::start(folder.path());
    let suite =
        Suite { engine: ENGINE, direct: |url| (CONNECTOR.open)(url, None).unwrap(), through_agent: None };
    for test in [
        values::every_type_keeps_the_promises_of_its_description_at_its_edge_values,
        lookups::whatever_a_scan_returns_a_lookup_finds,
        reads::a_filter_a_range_and_a_selection_all_apply,
        reads::each_read_is_checked_on_its_own_and_no_filter_is_more_than_a_condition,
        scans::a_cancel_from_another_thread_ends_an_endless_scan_with_an_error,
    ] {
        test(suite);
    }

    let sql = "CREATE TABLE t (id int, gone boolean); INSERT INTO t VALUES (1, true), (2, false), (3, NULL);
        CREATE VIEW v AS SELECT id FROM t";
    let mut connection = connect(&create(sql).url);
    let mut listed = connection.tables("default").unwrap();
    listed.sort_by_key(|entry| entry.name.clone());
    assert_eq!(Vec::from_iter(listed.iter().map(|entry| entry.kind)), [TableKind::Table, TableKind::View]);
    let mut table = connection.describe(&[listed.remove(0).name]).unwrap().remove(0).unwrap();
    assert!(table.notes.concat().contains("may bill for a scan"));
    table.columns.push(connection.describe_expression(&table, "twice", "id * 2").unwrap());
    let deletion = Deletion::Is([Value::Bool(true)].into_iter().collect());
    let undeleted = connection.undeleted(&table, &table.columns[1], &deletion).unwrap();
    let output = Output::Rows { columns: &[2], order: &[0], window: None };
    let rows =
        read_all(&mut connection, &Read { filter: Some(&undeleted), ..Read::new(&table, output) }).unwrap();
    assert_eq!(rows, [4, 6].map(|twice| [Value::integer(twice)].into_iter().collect()));

    let name = TableName { schema: String::new(), name: "q".to_owned() };
    let late =
        connection.describe_query(&name, "SELECT id FROM range(90000) WHERE assert_true(id < 80000) IS NULL");
    assert!(read_all(&mut connection, &ids(&late.unwrap())).unwrap_err().to_string().contains("is not true"));
}
