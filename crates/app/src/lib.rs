//! Internal to rowproof: a `Job`, and running it. Every front door builds a `Job`, and every output is a `Listener`.
//!
//! Notices and warnings go to `tracing`. Nothing here prints, or knows how an option was typed.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod action;
pub mod address;
mod audit;
mod best_effort;
mod compare;
mod deadline;
mod dispatcher;
mod filter;
mod format;
mod from_run;
mod job;
pub mod job_file;
mod listener;
mod name;
pub mod options;
mod passes;
mod pipes;
mod plan;
mod question;
mod repair;
pub mod report_file;
mod resolved;
mod resume;
mod run;
mod script_files;
pub mod script_notice;
pub mod self_test;
pub mod shard;
pub mod shell;
mod sources;
pub mod stored;
mod stored_keys;
mod suggestion;
mod table_list;
mod tee;
mod undo;
pub mod watch;

pub use action::Action;
pub use best_effort::warn;
pub use deadline::Deadline;
pub use filter::Filter;
pub use job::{Endpoint, Job, Origin, Shard, TableOptions};
pub use listener::{Control, Exporter, Listener, Outcome};
pub use name::{Identifier, Name};
pub use options::{Options, Resume};
pub use resolved::Resolved;
pub use rowproof_formats::{Format, ReportOptions, WatchOutput};
pub use run::run;
pub use sources::Source;
pub use tee::Tee;

/// A result, or everything that stood in its way.
pub type Attempt<T> = Result<T, Vec<rowproof_model::Error>>;
