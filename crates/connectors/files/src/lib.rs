//! Internal to rowproof: files as a database that can only be read. That is one file, a table in parts, or a folder
//! of tables.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod address;
mod binary;
mod connection;
mod contents;
mod csv;
mod file;
mod filter;
mod format;
mod index;
mod ipc;
mod json;
mod lake;
mod layout;
mod mixed;
mod parquet;
mod pipe;
mod scan;
mod table;
#[cfg(test)]
mod test_scans;
mod xlsx;

pub use address::{absolute, claims, open, reads, shown};
pub use csv::check_csv_setting;
pub use format::is_named_as_files;
pub use lake::CATALOG;
pub use pipe::is_pipe;
pub use rowproof_objects::is_url as is_object_url;
