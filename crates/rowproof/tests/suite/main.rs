//! Tests of the `rowproof` program on real databases. `cargo xtask test` starts the servers and runs them.

// Clippy allows these in a test function, but not in the helpers that it calls.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod access;
mod adbc;
mod agents;
mod architecture;
mod asntdiff;
mod audit;
mod bad_input;
mod case_file;
mod cases;
mod causes;
mod cli;
mod compatibility;
mod csv;
mod datacompj;
mod engine_pairs;
mod faults;
mod file_filters;
mod file_formats;
mod fixtures;
mod fuzz;
mod hvr;
mod jobs;
mod kubernetes;
#[cfg(feature = "lakes")]
mod lakes;
mod large_tables;
mod library;
mod limits;
mod live;
mod log;
mod lost_precision;
mod manual;
mod notations;
#[cfg(feature = "cloud")]
mod objects;
#[cfg(feature = "odbc")]
mod odbc_reading;
mod options;
mod output;
mod parquet;
mod pgloader;
mod pushdown;
mod repair;
mod repair_rules;
mod reports;
mod resume;
mod scope;
mod self_test;
mod serve;
mod shards;
mod slow_queries;
mod small_tables;
mod stored;
mod structure;
mod transformations;
mod unpaired;
#[cfg(feature = "odbc")]
mod virtuoso;
mod watching;
