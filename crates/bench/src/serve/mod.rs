//! The `serve` workload: whether the server's pages slow down as the store grows, and its memory with time.

mod memory;
mod routes;
mod server;
mod site;

use std::fs;

use crate::Result;
use crate::contender::Tools;
use crate::goal::judged;
use crate::options::{FULL_SCALE, Options};
use site::Site;

pub const NAME: &str = "serve";
pub const ABOUT: &str =
    "pages with 10,000 runs and a million differences, and memory over 1,000 scheduled runs";

const FEW_RUNS: u64 = 5;
const FEW_DIFFERENCES: u64 = 100;

/// Returns whether every answer was right.
pub fn run(tools: &Tools, options: &Options) -> Result<bool> {
    let scaled = |full: f64, least: u64| ((full * options.scale / FULL_SCALE) as u64).max(least);
    let folder = tools.data.join(NAME);
    if folder.try_exists()? {
        fs::remove_dir_all(&folder)?;
    }
    let build = |name, runs, differences| Site::build(&tools.rowproof, folder.join(name), runs, differences);
    let small = build("small", FEW_RUNS, FEW_DIFFERENCES)?;
    let large = build("large", scaled(1e4, FEW_RUNS), scaled(1e6, FEW_DIFFERENCES))?;
    println!("\n### {NAME}: {ABOUT}\n");
    let are_pages_right = routes::compare(&small, &large, options.rounds)?;
    Ok(memory::watch(&large, scaled(1e3, 100))? && are_pages_right)
}
