//! Proves that two copies of a database table hold the same rows, shows where they don't, and repairs the copy.
//!
//! [`Comparison`] is the short form:
//!
//! ```no_run
//! use rowproof::{Comparison, Verdict};
//!
//! let report = Comparison::new("postgres://db1/shop", "mysql://db2/shop")
//!     .table("orders")
//!     .exclude(["synced_at"])
//!     .run(|difference| println!("{} {:?}", difference.kind(), difference.key()))?;
//! assert_eq!(report.verdict(), Verdict::Identical);
//! # Ok::<(), rowproof::Error>(())
//! ```
//!
//! A [`Job`] has every option of the command line, and can write:
//!
//! ```no_run
//! use rowproof::{Action, Difference, Job};
//!
//! let mut job = Job::new(Action::Repair, "postgres://db1/shop", "mysql://db2/shop");
//! job.tables.push("orders".into());
//! job.options.max_changes = Some(500);
//! job.apply = true;
//! let report = rowproof::run(&job, &mut |change: Difference| println!("{:?}", change.key()))?;
//!
//! let undo = Job { undo: report.id().map(String::from), ..Job::new(Action::Repair, "", "") };
//! rowproof::run(&undo, &mut |_: Difference| {})?;
//! # Ok::<(), rowproof::Error>(())
//! ```
//!
//! | to | call |
//! |---|---|
//! | stop a job, or follow its progress | [`run`], with a [`Listener`] of your own |
//! | use a job file or a dataCompJ.xml | [`read_jobs`], [`write_job`], [`run_datacompj`] |
//! | divide the work | [`freeze`], [`run`] with [`Job::shard`], and [`merge`] |
//! | watch, and ask for a proof | [`run`] with [`Action::Watch`], and [`prove`] from another thread or process |
//! | look at stored runs | [`show`], [`show_filtered`], [`history`] |
//! | prove a server | [`self_test`] |
//!
//! A [`Job`] is stored unless `no_store` is set, and a [`Comparison`] never is. If a repair fails part-way,
//! [`Error::run_id`] is the run to undo. Warnings and the log go to `tracing`. `examples/compare.rs` is a whole program.
//!
//! Addresses, table names and options mean what they do on the command line. Turn off the default feature `cli` to
//! leave out the program, with its argument parser and its web server. The crates that this one depends on, named
//! `rowproof-…`, are internal and may change in any release.

#![warn(missing_docs)]

mod commands;
mod comparison;
mod listener;
mod report;
mod structure;

pub use commands::{
    freeze, history, merge, prove, read_jobs, run, run_datacompj, self_test, show, show_filtered, write_job,
};
pub use comparison::Comparison;
pub use listener::{Control, Listener};
pub use report::{Difference, Error, Explanation, Field, RepairReport, Report, TableReport};
pub use rowproof_app::job_file::Overrides;
pub use rowproof_app::shard::{Cluster, Sharding};
pub use rowproof_app::{
    Action, Deadline, Endpoint, Filter, Format, Job, Options, Resume, Shard, Source, TableOptions,
};
pub use rowproof_engine::{EpochUnit, Pipeline, SoftDelete};
pub use rowproof_model::structure::Object;
pub use rowproof_model::{ErrorKind, Ignore, Kind, Method, Mode, Reason, Sides, Triggers, Verdict};
pub use structure::StructureDifference;
