//! One read query on one table, without its SQL. Columns are positions in `Table::columns`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Blocks, Hashing, Row, RowBuf, Table};

/// One query. It covers the rows that meet `filter`, `range` and `only` alike.
#[derive(Clone, Debug)]
pub struct Read<'a> {
    pub table: &'a Table,
    pub output: Output<'a>,
    /// The user's condition, in the engine's own SQL. Times in it are in UTC.
    pub filter: Option<&'a str>,
    pub range: &'a Range,
    pub only: Option<Only<'a>>,
    /// After this long, an engine that can do so gives up with `ErrorKind::Cancelled`. A lower limit of the
    /// server's own still applies.
    pub time_limit: Option<Duration>,
    /// Whether a table that keeps versions is read at its newest, and not at the one that was described. Only with
    /// `Range::All`.
    pub newest: bool,
}

impl<'a> Read<'a> {
    /// A read of the whole table, without a time limit.
    pub fn new(table: &'a Table, output: Output<'a>) -> Self {
        Read { table, output, filter: None, range: &Range::All, only: None, time_limit: None, newest: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Output<'a> {
    /// The values of `columns` (which may repeat) for each row, sorted by `order` unless that is empty.
    Rows { columns: &'a [usize], order: &'a [usize], window: Option<Window> },
    /// The values of `columns` for each row, in any order, and then its version: a number that changes whenever
    /// the row is written, even with the same values. NULL where the engine or the table has none.
    Versioned { columns: &'a [usize] },
    /// One row of one number.
    Count,
    /// For each block that has rows, in any order, three integers: the block's number, its count of rows, and
    /// the sum of their hashes. Only the sum's remainder modulo 2^64 matters. A block may come in several
    /// parts, which add up.
    Digests { rows: &'a Hashing, blocks: &'a Blocks },
}

impl<'a> Output<'a> {
    pub fn unordered(columns: &'a [usize]) -> Self {
        Output::Rows { columns, order: &[], window: None }
    }
}

/// A few rows from a known place in the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub direction: Direction,
    pub skip: u64,
    pub take: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Ascending,
    Descending,
}

/// A part of a table. `from` is inside it and `to` is not; an absent end is open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Range {
    All,
    Keys(KeyRange),
    /// Pages, for a table with `Table::storage`.
    Storage {
        from: Option<u64>,
        to: Option<u64>,
    },
}

/// Rows between two bounds, in the server's order of `columns`, none of which is nullable or `Order::None`.
///
/// A bound holds values for the first few of the columns, and is compared with those alone. Each value was
/// read from that column, or else the column is `Order::Canonical` and the value is a plain one of its kind:
/// any finite number (also one that the column could not hold), printable ASCII, a date on the calendar from
/// the year 1001 to 9998, or an instant from 1971 to 2037.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyRange {
    pub columns: Vec<usize>,
    pub from: Option<RowBuf>,
    pub to: Option<RowBuf>,
}

/// A scattered selection of rows. An empty list selects none.
#[derive(Clone, Copy, Debug)]
pub enum Only<'a> {
    /// At least the rows whose `columns` hold one of `keys`, each row once, through an index if there is one.
    /// Others may come too, such as those that a collation calls equal. NULL matches NULL, and a value that
    /// its column cannot hold matches nothing and is no error. The columns are never floats, JSON, arrays or
    /// `Type::Other` with `Order::None`.
    Keys { columns: &'a [usize], keys: &'a [RowBuf] },
    /// Exactly the rows in any of these ranges.
    Ranges(&'a [KeyRange]),
    /// Exactly the rows that `Blocks::Hash { key, count }` puts in one of `blocks`.
    Blocks { key: &'a Hashing, count: u32, blocks: &'a [i64] },
    /// At least the rows to which `keying` gives one of `keys`, each once. Only for a table that `is_file`.
    Keyed { keying: Keying<'a>, keys: &'a [&'a [u8]] },
}

/// The caller's way to derive a key from a row of the read's columns.
#[derive(Clone, Copy, derive_more::Debug)]
#[debug("{name}")]
pub struct Keying<'a> {
    /// Two with the same name give the same keys.
    pub name: &'a str,
    /// How many of the row's first values the key depends on.
    pub leading: usize,
    /// Appends the key.
    pub write: &'a (dyn Fn(Row<'_>, &mut Vec<u8>) + Sync),
}
