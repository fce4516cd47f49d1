//! What the suite must know of an engine. These are shared, since ODBC and the tests across engines reach them too.
//! Another engine may be described in its connector's own tests.

pub mod mysql;
pub mod postgres;
mod sqlite;
mod virtuoso;

use rowproof_testkit as testkit;

use crate::samples::Sample;

pub use mysql::{MARIADB, MARIADB_BY_ODBC};
pub use postgres::{POSTGRES, POSTGRES_BY_ODBC};
pub use sqlite::SQLITE;
pub use virtuoso::VIRTUOSO;

#[derive(Clone, Copy)]
pub struct Engine {
    pub name: &'static str,
    /// A fresh database, in which the SQL has run: in UTC, and in a session that stores whatever a table can hold.
    pub create: fn(&str) -> Scratch,
    /// Turns standard DDL, with names in double quotes, into its own.
    pub respell: fn(&str) -> String,
    pub inserts_many_rows: bool,
    /// Every type at its edge values.
    pub samples: fn() -> Vec<Sample>,
    /// Creates the types that the samples name.
    pub before_samples: &'static str,
    /// Without it, random keys are only numbers.
    pub keys: Option<KeySyntax>,
    /// Statements, each with its semicolon, or nothing if the engine needs none.
    pub allow_writes_beside_reads: &'static str,
    pub limit_lock_waits: &'static str,
    /// A condition that takes a minute or more.
    pub endless_filter: &'static str,
}

/// How the usual types of keys are declared, and their values written.
#[derive(Clone, Copy)]
pub struct KeySyntax {
    /// What follows a type of text, so that it holds all of Unicode.
    pub charset: &'static str,
    pub text_holds_nul: bool,
    pub text: fn(&str) -> String,
    pub bytes_type: &'static str,
    /// Hex digits and a quote follow it.
    pub bytes_prefix: &'static str,
    pub timestamp_type: &'static str,
}

/// A database that lasts until this is dropped.
pub struct Scratch {
    pub url: String,
    execute: Box<dyn Fn(&str)>,
}

impl Scratch {
    /// `execute` runs SQL in the engine's own client.
    pub fn new(url: String, execute: impl Fn(&str) + 'static) -> Scratch {
        Scratch { url, execute: Box::new(execute) }
    }

    fn of(engine: testkit::Engine, url: fn(&testkit::Scratch) -> String, sql: &str) -> Scratch {
        let scratch = testkit::Scratch::new(engine);
        scratch.execute(sql);
        Scratch::new(url(&scratch), move |sql| scratch.execute(sql))
    }

    pub fn execute(&self, sql: &str) {
        (self.execute)(sql);
    }
}
