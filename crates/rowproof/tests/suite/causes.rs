//! The causes of changed columns, where a server did the damage by itself.

use rowproof_testkit::Engine::{MariaDb, Postgres, Sqlite};
use rowproof_testkit::Scratch;

use crate::cli::Rowproof;
use crate::fixtures::{database, numbers};

/// Checks each explanation's `column cause rows: text`, and returns their options.
#[track_caller]
fn assert_explained(source: &Scratch, target: &Scratch, options: &[String], wanted: &[&str]) -> Vec<String> {
    let outcome =
        Rowproof::new().compare(source, target, &Vec::from_iter(options.iter().map(String::as_str)));
    let tables = outcome.assert_exit(i32::from(!wanted.is_empty())).records("table");
    let explanations = tables[0]["explanations"].as_array().cloned().unwrap_or_default();
    let line = |one: &serde_json::Value| {
        let [column, cause, text] = ["column", "cause", "text"].map(|field| one[field].as_str().unwrap());
        format!("{column} {cause} {}: {text}", one["rows"])
    };
    assert_eq!(Vec::from_iter(explanations.iter().map(line)), wanted);
    let options = explanations.iter().filter_map(|one| one["option"].as_str());
    options.flat_map(str::split_whitespace).map(str::to_owned).collect()
}

#[test]
fn a_latin1_connection_garbles_text() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, name varchar(40)) CHARACTER SET utf8mb4;";
    let rows = "INSERT INTO t VALUES (1, 'Zoë'), (2, 'plain'), (3, 'Łódź “東京”'), (4, 'Á');";
    let [source, target] =
        ["utf8mb4", "latin1"].map(|names| database(MariaDb, &format!("{table} SET NAMES {names}; {rows}")));
    assert_explained(&source, &target, &[], &["name mojibake 3: UTF-8 that was read as Windows-1252"]);
}

#[test]
fn a_lax_server_fits_values_to_narrower_columns() {
    let rows = "INSERT INTO t VALUES
        (1, 'ok 😀 then', 'Zoë in 東京', 'añejo reserva', 300, 1234.5, '2050-01-01 00:00:00'),
        (2, 'née', 'Zoë', 'rum', -300, 1.005, '2020-01-01 00:00:00');";
    let wide = "emoji text, latin text, short text, small int, price numeric, due timestamp";
    let source = database(Postgres, &format!("CREATE TABLE t (id int PRIMARY KEY, {wide}); {rows}"));
    let narrow = "emoji text CHARACTER SET utf8mb3, latin text CHARACTER SET latin1,
                  short varchar(5) CHARACTER SET utf8mb4, small tinyint, price decimal(5, 2), due timestamp NULL";
    let session = "SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00'";
    let target =
        database(MariaDb, &format!("CREATE TABLE t (id int PRIMARY KEY, {narrow}); {session}; {rows}"));
    let wanted = [
        "emoji replaced_characters 1: 4-byte characters, such as emoji, became '?'",
        "latin replaced_characters 1: characters outside ASCII became '?'",
        "short truncated 1: cut to 5 characters",
        "small overflow 2: clamped to the range of a signed 8-bit integer",
        "price rounded 1: rounded to 2 decimal places",
        "price overflow 1: clamped to the column's limit, ±999.99",
        "due overflow 1: out of range, and stored as the zero date",
    ];
    assert_eq!(assert_explained(&source, &target, &[], &wanted), ["--tolerance", "price=0.005"]);
}

#[test]
fn a_session_s_time_zone_is_named_and_its_option_accepts_the_copy() {
    let [source, target] = ["timestamptz", "timestamp(0)"].map(|kind| {
        let times = "timestamptz '2024-01-01 00:00:00.25Z' + n * interval '41 hours'";
        let table = format!("CREATE TABLE t (id int PRIMARY KEY, placed_at {kind})");
        let rows = format!("INSERT INTO t SELECT n, {times} FROM {}", numbers(400));
        database(Postgres, &format!("SET TIME ZONE 'America/Denver'; {table}; {rows}"))
    });
    let wanted = "placed_at time_zone 400: the target is 7 or 6 hours earlier, as America/Denver is from UTC, \
                  and one side is rounded";
    let options = assert_explained(&source, &target, &[], &[wanted]);
    assert_explained(&source, &target, &options, &[]);
}

#[test]
fn columns_that_hold_anything_are_explained_by_their_values() {
    let table = |values: &str| {
        let columns = "id integer PRIMARY KEY, seen text, name text, total real";
        database(
            Sqlite,
            &format!("CREATE TABLE t ({columns}); INSERT INTO t SELECT n, {values} FROM {}", numbers(50)),
        )
    };
    let source = table("datetime(1704067200 + n * 99991, 'unixepoch'), 'name ' || n, (n + 1) / 7.0");
    let target =
        table("datetime(1704074400 + n * 99991, 'unixepoch'), 'name ' || n || ' ', round((n + 1) / 7.0, 2)");
    let shift = "seen time_shift 50: the target is 2 hours later";
    let wanted = [
        shift,
        "name whitespace 50: differs only in trailing spaces",
        "total rounded 43: rounded to 2 decimal places",
    ];
    let options = assert_explained(&source, &target, &[], &wanted);
    assert_explained(&source, &target, &options, &[shift]);
}
