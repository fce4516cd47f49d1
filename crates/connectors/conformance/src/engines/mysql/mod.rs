//! MariaDB, or MySQL if the test kit is given that.

pub mod cases;

use rowproof_sql::hex;
use rowproof_testkit as testkit;

use super::{Engine, KeySyntax, Scratch};
use crate::samples::Sample;
use cases::{numbers_and_bits, particular, strings, times};

pub const MARIADB: Engine = Engine {
    name: "MariaDB",
    create: |sql| create(testkit::Scratch::url, sql),
    respell: |sql| sql.replace('"', "`"),
    inserts_many_rows: true,
    samples: edge_values,
    before_samples: "",
    keys: Some(KeySyntax {
        charset: " CHARACTER SET utf8mb4",
        text_holds_nul: true,
        text: |text| format!("CONVERT(x'{}' USING utf8mb4)", hex(text.as_bytes())),
        bytes_type: "blob",
        bytes_prefix: "x'",
        timestamp_type: "datetime(6)",
    }),
    allow_writes_beside_reads: "",
    limit_lock_waits: "SET lock_wait_timeout = 20; ",
    endless_filter: "sleep(60) = 2",
};

pub const MARIADB_BY_ODBC: Engine =
    Engine { create: |sql| create(testkit::Scratch::odbc_url, sql), ..MARIADB };

fn create(url: fn(&testkit::Scratch) -> String, sql: &str) -> Scratch {
    let settings = "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00';";
    Scratch::of(testkit::Engine::MariaDb, url, &format!("{settings}{sql}"))
}

fn edge_values() -> Vec<Sample> {
    let cases = [numbers_and_bits(), times(), strings(), particular()];
    Vec::from_iter(cases.iter().flatten().map(|case| {
        Sample::new(
            &format!("{} NULL", case.declared),
            case.constants().map(str::to_owned).zip(case.expected()),
        )
    }))
}
