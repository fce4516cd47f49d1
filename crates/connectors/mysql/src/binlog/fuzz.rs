use rowproof_model::{Changes, Result, Row, RowBuf, TableName, Watched};
use rowproof_testkit::{Engine, Scratch, fuzz};

use super::definition::{Definitions, Found, parse};
use super::event::Unpacker;
use super::relation::Relations;
use super::transactions::Transactions;
use crate::address::{Environment, open_in};

/// The samples are files without checksums, from MariaDB 10.11 and MySQL 9.6. Each holds an insert, an update and an XA
/// delete on this table as `shop.t`, first plain and then compressed, and a TRUNCATE.
const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, n decimal(40, 5), c char(3) CHARACTER SET utf16, b bit(9),
    at timestamp(3) NULL, d datetime(6), t time(4), y year, f float, j json, m enum('a', 'b'), s set('x'), k binary(4),
    parent int, FOREIGN KEY (parent) REFERENCES t (id) ON DELETE SET NULL)";
const SAMPLES: [&[u8]; 2] =
    [include_bytes!("samples/mariadb.binlog"), include_bytes!("samples/mysql.binlog")];

/// Counts the rows, and prints every value.
struct Printer(u32);

fn print(row: Row<'_>) {
    row.values().for_each(|value| drop(value.to_string()));
}

impl Changes for Printer {
    fn row(&mut self, _: usize, key: Row<'_>) -> Result<bool> {
        self.0 += 1;
        print(key);
        Ok(true)
    }

    fn version(&mut self, values: Option<&[Option<RowBuf>]>) -> Result<()> {
        values.into_iter().flatten().flatten().for_each(|value| print(value.as_row()));
        Ok(())
    }

    fn rows(&mut self, table: usize, _: &[usize], values: Row<'_>) -> Result<()> {
        self.row(table, values).map(drop)
    }

    fn table(&mut self, _: usize, _: &str) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self, _: u128) -> Result<()> {
        Ok(())
    }
}

fn events(file: &[u8]) -> Vec<u8> {
    let mut rest = &file[4..];
    fuzz::join(std::iter::from_fn(|| {
        let event;
        (event, rest) = rest.split_at(u32::from_le_bytes(*rest.get(9..)?.first_chunk()?) as usize);
        Some(event)
    }))
}

#[test]
fn a_binary_log() {
    let scratch = Scratch::new(Engine::MariaDb);
    scratch.execute(TABLE);
    let name = |schema: &str| TableName { schema: schema.to_owned(), name: "t".to_owned() };
    let mut connection = open_in(&scratch.url(), &Environment::default()).unwrap().connect().unwrap();
    let mut table = connection.describe(&[name(scratch.name())]).unwrap().remove(0).unwrap();
    let text = scratch.select("SHOW CREATE TABLE t").concat().replace("\\n", "\n");
    drop((connection, scratch));
    // MariaDB's sample holds its JSON as text, and MySQL's fits this too.
    table.columns[9].native = "longtext".to_owned();
    table.name = name("shop");
    let mut definitions = Definitions::default();
    definitions.all.insert(name("shop"), Found::Table(parse("shop", &text)));
    let columns = [(name("shop"), table.columns.clone())].into();
    let watched = Watched { key: vec![0], columns: (0..table.columns.len()).collect(), table, filter: None };
    let mut transactions = Transactions::default();
    transactions.follow(Relations::new(&[watched], definitions, columns), true);

    fuzz::bytes(2000, &SAMPLES.map(events), "XA BEGIN ROLLBACK /*! */ DROP CREATE", |input| {
        let (mut unpacker, mut printer) = (Unpacker::default(), Printer(0));
        transactions.restart(Default::default());
        let mut read = |head, body: &[u8]| transactions.read(head, body, &mut printer).map(drop);
        let is_read = fuzz::parts(input).into_iter().all(|event| unpacker.unpack(event, &mut read).is_ok());
        is_read && printer.0 >= 6
    });
}
