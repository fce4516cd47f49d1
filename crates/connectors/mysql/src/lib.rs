//! Internal to rowproof: MySQL 5.7 and later and MariaDB 10 and later, through their wire protocol.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod address;
mod binlog;
mod cancel;
mod catalog;
mod charset;
mod connection;
mod decode;
mod derived;
mod dialect;
mod digest;
mod entry;
mod error;
mod fields;
mod filter;
#[cfg(test)]
mod fuzz;
mod indexes;
mod literal;
mod login;
mod option_file;
mod query;
mod replication;
mod scan;
mod scramble;
mod session;
mod statement;
mod structure;
#[cfg(test)]
mod tests;
mod together;
mod types;
mod url;
mod visibility;
mod wire;
mod write;
mod write_mark;

pub use entry::CONNECTOR;
