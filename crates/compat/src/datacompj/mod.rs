//! Running a dataCompJ.xml: its configuration becomes a `Job`, and a listener writes the report, logs and CSV files
//! that its users expect.

mod build;
mod catalog;
mod config;
mod diff_files;
mod encoding;
#[cfg(test)]
mod fuzz;
mod hazards;
mod job;
mod listener;
mod log;
mod name;
mod output;
mod phases;
mod report;
mod wording;
mod xml;

use std::fs::{self, File};
use std::path::Path;

use rowproof_app::{Identifier, Name};
use rowproof_model::{Error, Kind, Result};

use config::{Config, Connection, Logging, Operation, TablePair};
use diff_files::DiffFiles;
use encoding::FileEncoding;
pub use job::CONSENTS;
use log::{DataLog, FailedRows, Log};
use name::table_list;
pub use phases::{is_configuration, run};
use report::{Build, Candidate, Phase, Problem, Report, Tally, timestamp};
use xml::{Element, is_xml};

const REPORT: &str = "dataCompJ_report.txt";
const LOG: &str = "dataCompJ.log";
const DATA_LOG: &str = "dataCompJ_data.log";

/// dataCompJ's word for a kind of difference.
fn class(kind: Kind) -> &'static str {
    match kind {
        Kind::Changed => "MOSO",
        Kind::Missing => "MOSX",
        Kind::Extra => "MXSO",
    }
}

fn unwritable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot write {}: {error}", path.display()))
        .with_help("check <DirPath>, its permissions and its disk")
}

fn make_folder_of(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(|error| unwritable(path, error))
}

/// A link in the file's place is replaced, and never written through.
fn replace(path: &Path) -> Result<File> {
    make_folder_of(path)?;
    let _ = fs::remove_file(path);
    File::create_new(path).map_err(|error| unwritable(path, error))
}
