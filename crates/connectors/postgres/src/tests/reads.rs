//! How reads begin, end and fail.

use std::time::Duration;

use rowproof_model::{Batch, ErrorKind, Fill, Only, Range, RowBuf, Value};
use rowproof_testkit::{Proxy, Server};

use super::*;

const NUMBERS: &str = "CREATE TABLE t AS SELECT generate_series(1, 30000) AS id, 0 AS v;
    CREATE VIEW slow AS SELECT 1 AS id FROM pg_sleep(600);";

/// Returns once the number of our sessions that sleep in a query is `wanted`.
fn await_sleepers(scratch: &Scratch, wanted: u32) {
    scratch.execute(&format!(
        "SET statement_timeout = '60s'; DO $$ BEGIN
            WHILE (SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                AND application_name = 'rowproof' AND wait_event = 'PgSleep') <> {wanted}
            LOOP PERFORM pg_sleep(0.01), pg_stat_clear_snapshot(); END LOOP;
        END $$"
    ));
}

#[test]
fn a_filter_is_one_condition_and_cannot_write() {
    let scratch = scratch(&format!("{NUMBERS} CREATE SEQUENCE s"));
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    let mut filtered = |filter| try_lines(connection, &Read { filter: Some(filter), ..first_column(&table) });
    for filter in ["true; DELETE FROM t", "true)) TO STDOUT; COMMIT; DELETE FROM t; --", "false) OR (true"] {
        assert_fails(filtered(filter), "one SQL condition");
    }
    assert_fails(filtered("nextval('s') > 0"), "read-only");
    assert_eq!(filtered("id = 7 AND timestamptz '2000-01-01' = '2000-01-01Z' -- ;)").unwrap(), ["7"]);
    assert_eq!(scratch.select("SELECT count(*) FROM t"), ["30000"]);
}

#[test]
fn a_column_whose_type_changed_is_an_error() {
    let scratch = scratch("CREATE TABLE t AS SELECT 1::int AS a, 1::numeric(5, 1) AS b");
    let table = describe(&mut *connect(&scratch.url()), "t");
    scratch.execute("ALTER TABLE t ALTER a TYPE real, ALTER b TYPE numeric(5, 2)");
    for (column, words) in [(0, "`a` changed"), (1, "`b` changed")] {
        let read = Read::new(&table, Output::unordered(std::slice::from_ref(&column)));
        assert_fails(try_lines(&mut *connect(&scratch.url()), &read), words);
    }
}

#[test]
fn page_ranges_cover_a_table_until_it_is_rewritten() {
    let scratch = scratch(NUMBERS);
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    let middle = Some(table.storage.as_ref().unwrap().pages / 2);
    let halves =
        [Range::Storage { from: None, to: middle }, Range::Storage { from: middle, to: Some(u64::MAX) }];
    let [first, second] =
        halves.each_ref().map(|range| lines(connection, &Read { range, ..first_column(&table) }));
    assert!(first.len().abs_diff(second.len()) < 1000);
    assert_eq!([first, second].concat(), lines(connection, &first_column(&table)));
    scratch.execute("VACUUM FULL t");
    assert_fails(try_lines(connection, &Read { range: &halves[0], ..first_column(&table) }), "rewritten");
}

#[test]
fn thousands_of_keys_of_two_columns_go_in_one_query() {
    let scratch = scratch(NUMBERS);
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    let keys: Vec<RowBuf> =
        (1..=20_000).map(|id| [id, id % 2].map(Value::integer).into_iter().collect()).collect();
    let only = Some(Only::Keys { columns: &[0, 1], keys: &keys });
    assert_eq!(lines(connection, &Read { only, ..Read::new(&table, Output::Count) }), ["10000"]);
}

#[test]
fn a_connection_cut_at_any_point_is_an_error() {
    let scratch = scratch(NUMBERS);
    let proxy = Proxy::to(scratch.endpoint().port);
    let url = scratch.url_at_port(proxy.port());
    let connection = &mut *connect(&url);
    let table = describe(connection, "t");
    let before = proxy.bytes_to_client();
    assert_eq!(lines(connection, &first_column(&table)).len(), 30_000);
    let whole = proxy.bytes_to_client() - before;
    for bytes in [0, 100, whole / 2, whole - 70, whole - 50, whole - 1] {
        proxy.heal();
        let connection = &mut *connect(&url);
        proxy.cut_after(bytes);
        let error = assert_fails(try_lines(connection, &first_column(&table)), "lost the connection");
        assert_eq!((error.kind(), connection.is_usable()), (ErrorKind::Disconnected, false));
    }
}

#[test]
fn a_terminated_session_is_a_lost_connection() {
    let scratch = scratch(NUMBERS);
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    let read =
        Read { filter: Some("id < 20000 OR pg_terminate_backend(pg_backend_pid())"), ..first_column(&table) };
    assert_eq!(try_lines(connection, &read).unwrap_err().kind(), ErrorKind::Disconnected);
}

#[test]
fn cancelling_or_dropping_a_scan_stops_its_query() {
    let scratch = scratch(NUMBERS);
    let pooler = Server::pgbouncer(scratch.endpoint()).start();
    for url in [scratch.url(), scratch.url_at_port(pooler.port())] {
        let connection = &mut *connect(&url);
        let (slow, canceller) = (describe(connection, "slow"), connection.canceller());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                await_sleepers(&scratch, 1);
                canceller.cancel();
            });
            assert_eq!(
                try_lines(connection, &first_column(&slow)).unwrap_err().kind(),
                ErrorKind::Interrupted
            );
        });
        assert!(!connection.is_usable());
        await_sleepers(&scratch, 0);

        let connection = &mut *connect(&url);
        let scan = connection.scan(&first_column(&slow)).unwrap();
        await_sleepers(&scratch, 1);
        drop(scan);
        await_sleepers(&scratch, 0);
    }
}

#[test]
fn the_lower_of_two_time_limits_cancels_a_read_and_spares_the_connection() {
    let scratch = scratch(NUMBERS);
    let slow = describe(&mut *connect(&scratch.url()), "slow");
    for (servers, ours) in [(0, 50), (3_600_000, 50), (900, 3_600_000)] {
        let options = format!("-c statement_timeout={servers}");
        let connection = &mut *connect_in(&scratch.url(), &[("PGOPTIONS", &options)]).unwrap();
        let read = Read { time_limit: Some(Duration::from_millis(ours)), ..first_column(&slow) };
        assert_eq!(try_lines(connection, &read).unwrap_err().kind(), ErrorKind::Cancelled);
        let own = connection.server().unwrap().statement_timeout;
        assert_eq!(own, (servers > 0).then(|| Duration::from_millis(servers)));
    }
}

#[test]
fn batches_are_filled_and_the_end_is_told_once_confirmed() {
    let scratch = scratch("CREATE TABLE t AS SELECT generate_series(1, 3) AS id");
    let connection = &mut *connect(&scratch.url());
    let table = describe(connection, "t");
    let mut scan = connection.scan(&first_column(&table)).unwrap();
    for expected in [(Fill::More, 2), (Fill::End, 1), (Fill::End, 0)] {
        let mut batch = Batch::with_max_rows(2);
        assert_eq!((scan.fill(&mut batch).unwrap(), batch.len()), expected);
    }
    drop(scan);
    connection.download(1_000_000).unwrap();
}

#[test]
fn nothing_is_left_behind_in_a_transaction_pooler() {
    let scratch = scratch(NUMBERS);
    let pooler = Server::pgbouncer(scratch.endpoint()).setting("default_pool_size", "1").start();
    let state = || {
        let sql = "SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors),
            (SELECT string_agg(name || setting, ',' ORDER BY name) FROM pg_settings)";
        pooler.endpoint().query(scratch.name(), sql)
    };
    let before = state();
    // With one server connection, two clients can take turns only if neither holds a transaction.
    let mut connections = [(); 2].map(|()| connect(&scratch.url_at_port(pooler.port())));
    for turn in 0..4 {
        let connection = &mut *connections[turn % 2];
        let table = describe(connection, "t");
        let read = Read { time_limit: Some(Duration::from_secs(60)), ..first_column(&table) };
        assert_eq!(lines(connection, &read).len(), 30_000);
        assert_fails(
            try_lines(connection, &Read { filter: Some("1 / (id - 20000) = 0"), ..read }),
            "division",
        );
        assert_eq!(connection.check(&[read]).unwrap(), [Ok(())]);
        assert_eq!(state(), before);
    }
}

#[test]
fn a_table_that_is_read_with_others_is_confirmed_only_if_nothing_about_it_has_changed() {
    let changes = [
        ("UPDATE @ SET v = 2", true),
        ("ANALYZE @", true),
        ("ALTER TABLE @ ADD more int", false),
        ("ALTER TABLE @ ALTER v SET NOT NULL", false),
        ("ALTER TABLE @ RENAME v TO w; ALTER TABLE @ RENAME id TO v; ALTER TABLE @ RENAME w TO id", false),
        ("TRUNCATE @; INSERT INTO @ VALUES (1, 1)", false),
        ("ALTER TABLE @ RENAME TO gone; CREATE TABLE @ AS TABLE gone", false),
        ("CREATE TABLE child () INHERITS (@)", false),
        ("ALTER TABLE @ ENABLE ROW LEVEL SECURITY", false),
    ];
    let names = Vec::from_iter((0..changes.len()).map(|at| format!("t{at}")));
    let create = |name| format!("CREATE TABLE {name} AS SELECT 1 AS id, 1 AS v;");
    let scratch = scratch(&names.iter().map(create).collect::<String>());
    let connection = &mut *connect(&scratch.url());
    let tables = Vec::from_iter(names.iter().map(|name| describe(connection, name)));
    scratch.execute(
        &changes.iter().zip(&names).map(|((sql, _), name)| sql.replace('@', name) + ";").collect::<String>(),
    );

    let reads = Vec::from_iter(tables.iter().map(|table| Read::new(table, Output::unordered(&[0, 1]))));
    let fetched = connection.as_pipelines().unwrap().read_together(&reads, 1 << 20).unwrap();
    let found = Vec::from_iter(fetched.iter().map(|fetched| (fetched.rows.len(), fetched.is_as_described)));
    assert_eq!(found, changes.map(|(_, is_same)| (1, is_same)));

    scratch.execute("ALTER TABLE t1 ALTER v TYPE real");
    let refusal = connection.as_pipelines().unwrap().read_together(&reads, 1 << 20).err().unwrap();
    assert!(refusal.to_string().contains("the type of column `v` changed"), "{refusal}");
}
