//! Internal to rowproof: the connector for ADBC drivers and DuckDB files. It only reads.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod address;
mod catalog;
mod column;
mod connection;
mod constants;
mod database;
mod dialect;
mod driver;
mod duckdb_file;
mod entry;
mod literal;
mod postgres;
mod scan;
mod secrets;
mod session;
#[cfg(test)]
mod tests;
mod worker;

pub use constants::Constants;
pub use duckdb_file::is_duckdb_file;
pub use entry::{CONNECTOR, DUCKDB, anchored, check_for_agent, file_of};
