//! Formats in which each value has a type and no column has one, as in JSON and in spreadsheets. A column's type is
//! settled from its values and its partner, and its strings are read as a CSV file's fields are.

mod reading;
mod scan;
mod seen;
mod typing;

use rowproof_model::{Result, Value};

pub(crate) use seen::Seen;
pub(crate) use typing::{Found, Typed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Json,
    /// Its blanks and its words for NULL leave the same doubts as CSV's.
    Sheet,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    Null,
    Text(&'a [u8]),
    /// As it is written.
    Number(&'a [u8]),
    /// A double that may stand for any of several whole numbers.
    Rounded(f64),
    /// The JSON text of an array or an object.
    Nested(&'a [u8]),
    /// A boolean, a date, a time, or a float that has no digits.
    Other(Value<'static>),
}

/// A cursor over rows. It starts before the first.
pub(crate) trait Records {
    /// Moves to the next row, if there is one.
    fn advance(&mut self) -> Result<bool>;

    /// The number under which an editor shows the row.
    fn line(&self) -> u64;

    /// Where a cell is, for a message.
    fn place(&self, column: usize) -> String;

    /// An error concerns this cell alone.
    fn cell<'a>(&'a self, column: usize, spare: &'a mut Vec<u8>) -> Result<Cell<'a>>;
}
