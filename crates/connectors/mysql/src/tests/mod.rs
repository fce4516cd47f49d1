//! Tests on real servers. They run on MariaDB and on MySQL, whichever the test kit is given.

mod address;
mod binlog;
mod catalog;
mod digests;
mod login;
mod lookups;
mod scans;
mod types;
mod write_guards;
mod write_values;

use rowproof_conformance::engines::MARIADB;
use rowproof_model::{
    Connection, Error, KeyRange, Only, Output, Range, Read, Result, RowBuf, Table, TableName, read_all,
};
use rowproof_testkit::{Engine, Scratch};

use super::address::{Environment, open_in};

rowproof_conformance::suite!(conformance, crate::CONNECTOR, MARIADB);

/// Whoever runs the tests may have an option file, which must not reach them.
fn try_connect(url: &str) -> Result<Box<dyn Connection>> {
    open_in(url, &Environment::default())?.connect()
}

#[track_caller]
fn connect(url: &str) -> Box<dyn Connection> {
    try_connect(url).unwrap()
}

/// Asserts that the message or its remedy has each of `words`.
#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &[&str]) -> Error {
    let Err(error) = result else { panic!("it succeeded, and should have failed with {words:?}") };
    let text = format!("{error}\n{}", error.help().expect("every error has a remedy"));
    assert!(words.iter().all(|word| text.contains(word)), "{text} lacks one of {words:?}");
    error
}

/// A scratch database and a connection to it.
struct Fixture {
    connection: Box<dyn Connection>,
    scratch: Scratch,
}

impl Fixture {
    #[track_caller]
    fn new(sql: &str) -> Fixture {
        Fixture::on(Scratch::new(Engine::MariaDb), sql)
    }

    #[track_caller]
    fn on(scratch: Scratch, sql: &str) -> Fixture {
        let fixture = Fixture { connection: connect(&scratch.url()), scratch };
        fixture.execute(sql);
        fixture
    }

    /// In a session that stores whatever a table can hold.
    #[track_caller]
    fn execute(&self, sql: &str) {
        self.scratch.execute(&format!("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'; {sql}"));
    }

    /// Whether the server is `product`, in `release` or a later one.
    fn is(&mut self, product: &str, release: &[u32]) -> bool {
        let own = self.connection.server().unwrap().product;
        let (name, version) = own.split_once(' ').unwrap();
        name == product && version.split('.').map(|part| part.parse::<u32>().unwrap()).ge(release.to_vec())
    }

    fn is_mariadb(&mut self) -> bool {
        self.is("MariaDB", &[])
    }

    fn name(&self, table: &str) -> TableName {
        TableName { schema: self.scratch.name().to_owned(), name: table.to_owned() }
    }

    fn try_table(&mut self, name: &str) -> Result<Table> {
        let name = self.name(name);
        self.connection.describe(&[name]).unwrap().pop().unwrap()
    }

    #[track_caller]
    fn table(&mut self, name: &str) -> Table {
        self.try_table(name).unwrap()
    }

    fn try_read(&mut self, read: &Read<'_>) -> Result<Vec<RowBuf>> {
        read_all(&mut *self.connection, read)
    }

    #[track_caller]
    fn read(&mut self, read: &Read<'_>) -> Vec<RowBuf> {
        let query = self.connection.explain(read).unwrap();
        self.try_read(read).unwrap_or_else(|error| panic!("{error}\n{query:.2000}"))
    }

    /// `columns` of every row, in the order of the first column of the table.
    #[track_caller]
    fn values(&mut self, table: &Table, columns: &[usize]) -> Vec<RowBuf> {
        self.read(&Read::new(table, Output::Rows { columns, order: &[0], window: None }))
    }

    /// The first column of the rows that `read` selects, in order.
    #[track_caller]
    fn ids(&mut self, table: &Table, range: &Range, only: Option<Only<'_>>) -> Vec<i128> {
        let rows = self.read(&Read { range, only, ..Read::new(table, Output::unordered(&[0])) });
        let mut ids: Vec<i128> = rows.iter().map(|row| number(row, 0)).collect();
        ids.sort_unstable();
        ids
    }

    #[track_caller]
    fn find(&mut self, table: &Table, columns: &[usize], keys: &[RowBuf]) -> Vec<i128> {
        self.ids(table, &Range::All, Some(Only::Keys { columns, keys }))
    }

    /// The rows before `bound`, and the rest.
    #[track_caller]
    fn split(&mut self, table: &Table, columns: &[usize], bound: &RowBuf) -> [Vec<i128>; 2] {
        [(None, Some(bound.clone())), (Some(bound.clone()), None)].map(|(from, to)| {
            self.ids(table, &Range::Keys(KeyRange { columns: columns.to_vec(), from, to }), None)
        })
    }

    /// Carries on as another user, or through a proxy.
    fn reconnect(&mut self, url: &str) {
        self.connection = connect(url);
    }
}

fn number(row: &RowBuf, position: usize) -> i128 {
    row.as_row().get(position).unwrap().as_i128().unwrap()
}

/// Each row's values, with `|` between them.
fn shown(rows: &[RowBuf]) -> Vec<String> {
    let line =
        |row: &RowBuf| row.as_row().values().map(|value| value.to_string()).collect::<Vec<_>>().join("|");
    rows.iter().map(line).collect()
}

/// A subquery whose column `n` runs from 0 to `10^digits - 1`.
fn numbers(digits: u32) -> String {
    let ten = (0..10).map(|digit| format!("SELECT {digit} d")).collect::<Vec<_>>().join(" UNION ALL ");
    let sum: Vec<String> = (0..digits).map(|place| format!("d{place}.d * {}", 10u64.pow(place))).collect();
    let tables: Vec<String> = (0..digits).map(|place| format!("({ten}) d{place}")).collect();
    format!("(SELECT {} n FROM {}) numbers", sum.join(" + "), tables.join(", "))
}
