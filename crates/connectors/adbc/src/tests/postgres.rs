//! PostgreSQL's driver.

use std::time::Duration;

use rowproof_conformance::engines::POSTGRES;
use rowproof_conformance::{Engine, ids};
use rowproof_model::{Connection, ErrorKind, Queries, Read, TableName, read_all};
use rowproof_testkit as testkit;

use super::{address, connect};

const ENGINE: Engine = Engine {
    create: |sql| {
        let mut scratch = (POSTGRES.create)(sql);
        scratch.url = address("postgresql", &scratch.url);
        scratch
    },
    ..POSTGRES
};

rowproof_conformance::suite!(conformance, crate::CONNECTOR, ENGINE, direct_only);

#[test]
fn a_session_only_reads_sees_policies_and_tells_its_failures_apart() {
    let scratch = testkit::Scratch::new(testkit::Engine::Postgres);
    scratch.execute(
        "CREATE TABLE t AS SELECT generate_series(1, 9) AS id; CREATE SEQUENCE s; GRANT ALL ON s TO PUBLIC;
         CREATE TABLE hidden (id int); ALTER TABLE hidden ENABLE ROW LEVEL SECURITY;
         CREATE VIEW v WITH (security_invoker) AS TABLE hidden",
    );
    let user = scratch.create_reader();
    let url = address("postgresql", &user.url);
    let name = |table: &str| TableName { schema: "public".to_owned(), name: table.to_owned() };
    let mut connection = connect(&url);
    let tables =
        Vec::from_iter(connection.describe(&["t", "hidden", "v"].map(name)).unwrap().into_iter().flatten());
    assert_eq!(Vec::from_iter(tables.iter().map(|table| table.row_security)), [false, true, true]);
    assert!(connection.describe_query(&name("q"), "TABLE hidden").unwrap().row_security);
    for (filter, time_limit, said, kind) in [
        ("nextval('s') > 0", None, "read-only", ErrorKind::Other),
        ("pg_sleep(60) IS NULL", Some(Duration::from_millis(1)), "time limit", ErrorKind::Cancelled),
        ("id < 5 OR pg_terminate_backend(pg_backend_pid())", None, "", ErrorKind::Disconnected),
    ] {
        let read = Read { filter: Some(filter), time_limit, ..ids(&tables[0]) };
        let error = read_all(&mut connect(&url), &read).unwrap_err();
        assert!(error.to_string().contains(said) && error.kind() == kind, "{filter}: {error:?}");
    }
}
