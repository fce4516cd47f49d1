//! DuckDB files.

use std::path::Path;

use adbc_core::{Connection as _, Database as _, Driver, Statement};
use rowproof_conformance::engines::KeySyntax;
use rowproof_conformance::samples::Sample;
use rowproof_conformance::{Engine, Scratch, Suite, ids, open_through_agent};
use rowproof_model::{Connection, ErrorKind, Output, Read, RowBuf, TableName, Value, read_all};
use rowproof_sql::hex;

use super::{DUCKDB, connect, duckdb_library};
use crate::CONNECTOR;
use crate::dialect::Engine as Dialect;

const ENGINE: Engine = Engine {
    name: "DuckDB",
    create,
    respell: |sql| sql.replace(" STORED", " VIRTUAL"),
    inserts_many_rows: true,
    samples,
    before_samples: "",
    keys: Some(KeySyntax {
        charset: "",
        text_holds_nul: true,
        text: |text| format!("decode(from_hex('{}'))", hex(text.as_bytes())),
        // It has no constant of plain hex digits, so only the samples have bytes.
        bytes_type: "text",
        bytes_prefix: "'",
        timestamp_type: "timestamptz",
    }),
    allow_writes_beside_reads: "",
    limit_lock_waits: "",
    endless_filter: "(SELECT count(*) FROM range(1000000000000) r(i) WHERE i % 7 = 9) = 0",
};

/// A type, and values of it between bars: as DuckDB reads each, and after ` => ` as it is then shown, if that differs.
const SAMPLES: &[(&str, &str)] = &[
    ("boolean", "false|true"),
    ("tinyint", "-128|127"),
    ("bigint", "-9223372036854775808|0|9223372036854775807"),
    ("ubigint", "0|18446744073709551615"),
    ("hugeint", "-170141183460469231731687303715884105728|-1|170141183460469231731687303715884105727"),
    ("uhugeint", "0|340282366920938463463374607431768211455"),
    (
        "bignum",
        "-1000000000000000000000000000000000000000001|-256|0|255|1000000000000000000000000000000000000000001",
    ),
    ("decimal(4,1)", "-999.9|0"),
    ("decimal(38,38)", "0.99999999999999999999999999999999999998|0.99999999999999999999999999999999999999"),
    ("float", "-Infinity|0.1|NaN"),
    ("double", "0.1|0.10000000000000002"),
    ("text", "| |a |a'b\\c\"d|\u{1f600}"),
    ("text COLLATE nocase", "a|A"),
    ("blob", " => 0x|\\x00\\xFF => 0x00ff"),
    ("bit", "0|1|00000000|100000001"),
    ("uuid", "00000000-0000-0000-0000-000000000000|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("enum('low', 'it''s')", "low|it's"),
    ("json", "null|{ \"b\":1.00}"),
    ("date", "-infinity|0044-03-15 (BC) => -0043-03-15|2024-02-29|5874897-12-31 => +5874897-12-31|infinity"),
    ("time", "00:00:00|23:59:59.999999|24:00:00"),
    ("time_ns", "23:59:59.999999999"),
    ("timetz", "12:00:00+01|11:00:00+00|12:00:00.5-01:30:10|24:00:00-15:59"),
    (
        "timestamp",
        "-infinity|0044-03-15 (BC) 12:00:00 => -0043-03-15T12:00:00|9999-12-31T23:59:59.999999|infinity",
    ),
    ("timestamp_s", "2024-01-01T00:00:01|infinity"),
    ("timestamp_ms", "2024-01-01T00:00:00.001"),
    ("timestamp_ns", "-infinity|1969-12-31T23:59:59.999999999|infinity"),
    ("timestamptz", "0044-03-15T12:00:00Z|2024-01-01 00:00:00+09 => 2023-12-31T15:00:00Z|infinity"),
    (
        "interval",
        "0 days => PT0S|1 year 2 months -3 days -00:00:00.5 => P14M-3DT-0.5S|1 month => P1M\
         |2000000000 hours => PT7200000000000S",
    ),
    ("interval[][]", "[[2000000000 hours, NULL], []] => {{PT7200000000000S,NULL},{}}"),
    ("hugeint[]", "[-1, NULL] => {-1,NULL}|[] => {}"),
    ("boolean[2]", "[true, false] => {true,false}"),
    ("struct(a bit, b uuid[])", "{'a': 101, 'b': [NULL]} => {\"a\":\"101\",\"b\":[null]}"),
    (
        "struct(TINYINT tinyint, \"BOOLEAN\" boolean, m map(text, boolean[]))",
        "{TINYINT: 2, BOOLEAN: false, m: {a=[false, true]}} => {\"TINYINT\":2,\"BOOLEAN\":false,\"m\":{\"a\":[false,true]}}",
    ),
    ("map(text, int)", "{a=1} => {\"a\":1}"),
    ("union(n int, t text)", "a => {\"t\":\"a\"}"),
    ("geometry", "POINT(1 2) => 0101000000000000000000F03F0000000000000040"),
];

fn samples() -> Vec<Sample> {
    Vec::from_iter(SAMPLES.iter().map(|(declared, values)| {
        let pairs = values.split('|').map(|value| value.split_once(" => ").unwrap_or((value, value)));
        Sample::new(declared, pairs.map(|(input, shown)| (format!("$v${input}$v$"), shown)))
    }))
}

fn write(path: &Path, sql: &str) {
    let options = [("path", path.to_str().unwrap()), ("storage_compatibility_version", "latest")];
    let database =
        DUCKDB.clone().new_database_with_opts(options.map(|(name, value)| (name.into(), value.into())));
    let mut statement = database.unwrap().new_connection().unwrap().new_statement().unwrap();
    // DuckDB would otherwise commit, and so flush, each statement.
    statement.set_sql_query(format!("SET TimeZone = 'UTC'; BEGIN; {sql}; COMMIT")).unwrap();
    statement.execute_update().unwrap();
}

fn create(sql: &str) -> Scratch {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shop.duckdb");
    write(&path, sql);
    let url = format!("adbc:{}?path={}", duckdb_library(), path.display());
    Scratch::new(url, move |sql| write(&folder.path().join("shop.duckdb"), sql))
}

const SUITE: Suite = Suite {
    engine: ENGINE,
    direct: |url| (CONNECTOR.open)(url, None).unwrap(),
    through_agent: Some(|url| open_through_agent(&CONNECTOR, url)),
};

// The rest of the suite reads structure, or writes while a connection is open, which DuckDB's lock forbids.
rowproof_conformance::suite! { @tests
    catalog::every_table_and_view_is_listed_and_can_be_read_under_its_name
    catalog::each_name_gets_its_own_description_or_error_in_order
    catalog::a_table_has_one_identity_and_its_namesake_another
    lookups::whatever_a_scan_returns_a_lookup_finds
    reads::a_range_holds_its_start_and_not_its_end_by_whole_keys_or_their_first_columns
    reads::a_window_is_taken_from_either_end_and_columns_may_repeat
    reads::a_filter_a_range_and_a_selection_all_apply
    reads::each_read_is_checked_on_its_own_and_no_filter_is_more_than_a_condition
    scans::a_fill_appends_at_least_one_row_and_then_stops_when_the_batch_is_full
    scans::a_connection_that_calls_itself_usable_is_so_after_an_error_or_an_unfinished_scan
    scans::a_cancel_from_another_thread_ends_an_endless_scan_with_an_error
    values::every_type_keeps_the_promises_of_its_description_at_its_edge_values
}

fn name(schema: &str, table: &str) -> TableName {
    TableName { schema: schema.to_owned(), name: table.to_owned() }
}

#[test]
fn what_cannot_be_read_exactly_is_an_error_and_spares_the_other_columns() {
    let scratch = create(
        "CREATE SCHEMA shop; CREATE TABLE shop.shop.t (id int, v variant, s struct(i interval), g geometry,
             gs geometry[], us union(n int)[], u union(n int), absent union(n int), named struct(GEOMETRY int));
         INSERT INTO shop.shop.t VALUES (1, 1, NULL, 'POINT Z (1 2 3)', [], [], union_value(n := NULL::int), NULL, NULL);
         CREATE VIEW late AS SELECT CASE i WHEN 290000 THEN error('too late') ELSE i END FROM range(300000) r(i)",
    );
    let mut connection = connect(&scratch.url);
    let tables = connection.describe(&[name("shop", "t"), name("main", "late")]).unwrap();
    let [Ok(table), Ok(late)] = &tables[..] else { panic!("{tables:?}") };
    assert_eq!(read_all(&mut connection, &ids(table)).unwrap().len(), 1);
    let nulls = read_all(&mut connection, &Read::new(table, Output::unordered(&[7, 8]))).unwrap();
    assert_eq!(nulls, [RowBuf::from_iter([Value::Null, Value::Null])]);
    for (table, at, reason) in [
        (table, 1, "VARIANT"),
        (table, 2, "interval"),
        (table, 3, "Z or M"),
        (table, 4, "a geometry within"),
        (table, 5, "union within"),
        (table, 6, "whose member is NULL"),
    ] {
        let error = read_all(&mut connection, &Read::new(table, Output::unordered(&[at]))).unwrap_err();
        assert!(error.to_string().contains(reason) && error.kind() == ErrorKind::Other, "{error}");
    }
    // A failing thread of DuckDB's interrupts the others, and now and then that is the error which it reports.
    let error = read_all(&mut connection, &ids(late)).unwrap_err();
    let is_its_own = ["too late", "INTERRUPT Error"].iter().any(|words| error.to_string().contains(words));
    assert!(is_its_own && error.kind() == ErrorKind::Other, "{error}");
}

#[test]
fn a_file_that_changes_while_it_is_open_is_an_error() {
    let scratch = create("CREATE TABLE t AS SELECT 1 AS id");
    let mut connection = connect(&scratch.url);
    let table = connection.describe(&[name("main", "t")]).unwrap().remove(0).unwrap();
    let file = std::fs::File::options().append(true).open(crate::file_of(&scratch.url).unwrap()).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(
        read_all(&mut connection, &ids(&table))
            .unwrap_err()
            .to_string()
            .contains("changed while it was read")
    );
}

/// Snowflake and BigQuery are described in this way.
#[test]
fn adbcs_own_catalog_gives_tables_and_their_declared_keys() {
    let scratch = create(
        "CREATE TABLE a_b (a int, b text NOT NULL, c int, PRIMARY KEY (b, a)); CREATE TABLE axb (z int);
         CREATE VIEW v AS SELECT 1 AS one; INSERT INTO a_b VALUES (1, 'x', 2)",
    );
    let mut connection = connect(&scratch.url);
    connection.sql.engine = Dialect::Other;
    let sql = connection.sql;
    connection.worker.run(move |session| Ok(std::mem::replace(&mut session.sql, sql))).unwrap();
    assert_eq!(connection.schemas().unwrap(), ["main"]);
    let mut listed = Vec::from_iter(
        connection.tables("main").unwrap().iter().map(|it| format!("{} {:?}", it.name.name, it.kind)),
    );
    listed.sort();
    assert_eq!(listed, ["a_b Table", "axb Table", "v View"]);
    let table = connection.describe(&[name("main", "a_b")]).unwrap().remove(0).unwrap();
    let [key] = &table.indexes[..] else { panic!("{table:?}") };
    assert_eq!((&key.columns[..], key.primary, key.unique), (&[1, 0][..], true, false));
    assert_eq!(read_all(&mut connection, &ids(&table)).unwrap().len(), 1);
}

#[test]
fn a_result_with_fewer_rows_than_were_counted_is_an_error() {
    let scratch = create("CREATE TABLE t AS FROM range(5)");
    let fetched = connect(&scratch.url).worker.run(|session| {
        let (sender, _batches) = std::sync::mpsc::sync_channel(9);
        crate::scan::fetch(session, "FROM t LIMIT 4", Some("SELECT count(*) FROM t"), &sender)
    });
    assert!(fetched.unwrap_err().to_string().contains("after 4 of 5 rows"));
}
