//! The universal DIFF table of IBM's asntdiff: its columns, the rows that stand for a difference, and writing them.

mod destination;
mod export;
mod rows;
mod shape;

pub(crate) use export::export;
use rows::{Pair, Rows};
use shape::{KEY_COLS_CHARS, positions, template};
