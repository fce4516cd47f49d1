//! The `prove` and `watch` workloads, whose servers keep change logs.

mod process;
pub mod prove;
pub mod replication;

use std::time::Instant;

use crate::Result;

fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut sorted = Vec::from_iter(figures);
    sorted.sort_by(f64::total_cmp);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}
