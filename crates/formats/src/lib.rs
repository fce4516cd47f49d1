//! Internal to rowproof: one module for each format that it writes.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod audit;
pub mod count;
mod format;
pub mod history;
pub mod input;
pub mod jsonl;
pub mod report;
pub mod spreadsheet;
pub mod text;
pub mod watch;

use std::io;

pub use format::{Format, ReportOptions};
use rowproof_model::Error;
pub use watch::{WatchOutput, watch_output};

/// A report that did not reach its reader must not pass for a verdict.
pub fn output_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::new("the output was closed before all of it was written")
            .with_help("send it to a file, or to a program that reads it to the end"),
        _ => Error::new(format!("cannot write the output: {error}"))
            .with_help("check the disk that it goes to"),
    }
}
