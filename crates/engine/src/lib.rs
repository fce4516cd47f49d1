//! Internal to rowproof: planning and comparing. It knows no driver, no SQL and no engine by name.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod context;
pub mod explain;
mod latest;
mod live;
mod locate;
mod lookup;
mod merge;
pub mod numbering;
mod options;
mod placeholders;
pub mod plan;
mod prior_run;
mod queue;
mod quoting;
pub mod repair;
mod rule;
mod run;
mod scan;
pub mod self_test;
mod sequences;
pub mod shard;
mod sort;
mod structure;
#[cfg(test)]
mod tests;
mod throttle;
mod union;
mod watch;

pub use context::threads::ticking;
pub use context::{Clock, Context, Progress, Stop, SystemClock};
pub use options::{
    Batching, HIDDEN, Live, Pipeline, Request, Scope, SoftDelete, Strategy, TableScope, quoted_column,
    shown_sql,
};
pub use plan::Topology;
pub use prior_run::{PriorRun, PriorTable, compare_from};
pub use queue::Queue;
pub use quoting::outside_quotes;
pub use rule::EpochUnit;
pub use run::{Resumption, compare, compare_resumably, start};
pub use union::{Source, Union};
pub use watch::{Watch, WatchOptions, plan_watch};
