//! The `prove` and `watch` workloads, whose servers keep change logs.

mod process;
pub mod prove;
pub mod replication;

use std::time::Instant;

use crate::Result;

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}
