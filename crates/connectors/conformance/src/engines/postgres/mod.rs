//! PostgreSQL.

pub mod samples;

use rowproof_sql::hex;
use rowproof_testkit as testkit;

use super::{Engine, KeySyntax, Scratch};
use crate::samples::Sample;

pub const POSTGRES: Engine = Engine {
    name: "PostgreSQL",
    create: |sql| create(testkit::Scratch::url, sql),
    respell: str::to_owned,
    inserts_many_rows: true,
    samples: edge_values,
    before_samples: samples::SETUP,
    keys: Some(KeySyntax {
        charset: "",
        text_holds_nul: false,
        text: |text| format!("convert_from('\\x{}', 'UTF8')", hex(text.as_bytes())),
        bytes_type: "bytea",
        bytes_prefix: "'\\x",
        timestamp_type: "timestamptz",
    }),
    allow_writes_beside_reads: "",
    limit_lock_waits: "SET lock_timeout = '20s'; ",
    endless_filter: "pg_sleep(60) IS NULL",
};

pub const POSTGRES_BY_ODBC: Engine =
    Engine { create: |sql| create(testkit::Scratch::odbc_url, sql), ..POSTGRES };

fn create(url: fn(&testkit::Scratch) -> String, sql: &str) -> Scratch {
    Scratch::of(testkit::Engine::Postgres, url, &format!("SET timezone = 'UTC';{sql}"))
}

fn edge_values() -> Vec<Sample> {
    Vec::from_iter(samples::samples().into_iter().map(|sample| {
        let constants = sample.inputs.iter().map(|input| format!("$v${input}$v$"));
        Sample::new(sample.declared, constants.zip(sample.shown.iter().copied()))
    }))
}

/// A database of its own encoding, in the place of a scratch one and dropped as that would be.
pub fn scratch_in(encoding: &str, sql: &str) -> testkit::Scratch {
    let scratch = testkit::Scratch::new(testkit::Engine::Postgres);
    let name = scratch.name();
    scratch.endpoint().administer(&format!(
        "DROP DATABASE {name}; CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'"
    ));
    scratch.execute(sql);
    scratch
}
