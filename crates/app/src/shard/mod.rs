//! Shards: `plan --shards` freezes a plan, `compare --plan` runs one shard of it, and `merge` makes a run of them all.

mod compare;
mod freeze;
mod gather;
mod kubernetes;
mod merge;
mod plan_file;

pub(crate) use compare::compare;
pub use freeze::{Frozen, Sharding, freeze};
pub use kubernetes::Cluster;
pub use merge::{is_for_merge, merge};

use rowproof_engine::Request;
use rowproof_model::{Audit, DateTime, RunStart};
use rowproof_store::RunHeader;
use serde::{Deserialize, Serialize};

/// What a shard's result says of itself. It is enough to merge by, without the plan's file.
#[derive(Serialize, Deserialize)]
struct Label {
    plan: String,
    shard: usize,
    shards: usize,
    rowproof: String,
    header: RunHeader,
    request: Request,
    start: RunStart,
    ended: DateTime,
    /// Empty in a result of version 1.
    #[serde(default)]
    audit: Audit,
}
