//! Internal to rowproof: SQLite files, through the library that is compiled in.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod address;
mod catalog;
mod connection;
mod create;
mod dialect;
mod entry;
mod error;
mod log;
mod origins;
mod scan;
mod size;
mod structure;
#[cfg(test)]
mod tests;
mod write;
mod write_mark;

pub use address::{absolute, open_path, sqlite_path};
pub use create::create_sqlite;
pub use entry::CONNECTOR;
