//! rowproof's row hash alone, summed over each whole table in physical order. One sum cannot say where the rows
//! differ, so this is the floor for the digest method.

use std::process::Command;

use serde::Deserialize;

use super::Tools;
use crate::Result;
use crate::contest::Subject;
use crate::measure::Turn;

/// As in rowproof's own queries.
const SETTINGS: &str = "SET jit = off; SET max_parallel_workers_per_gather = 0";

#[derive(Deserialize)]
struct Plan {
    source_query: String,
}

pub fn turn(subject: &Subject, tools: &Tools) -> Result<Turn> {
    let sides = [&subject.source, &subject.target];
    let mut plan = Command::new(&tools.rowproof);
    let printed = plan.arg("plan").args(sides.map(|side| side.url())).arg("--format=jsonl").output()?.stdout;
    let plan: Plan = serde_json::from_slice(printed.split(|&byte| byte == b'\n').next().unwrap_or_default())?;
    let sums = plan.source_query.split_once("count(*)").and_then(|(_, rest)| rest.split_once(" GROUP BY"));
    let (sums, _) = sums.ok_or("rowproof plans no digests")?;
    let commands = sides.map(|side| {
        let mut client = side.endpoint.client(&side.name);
        client.arg(format!("--command={SETTINGS}; SELECT count(*){sums}"));
        client
    });
    Ok(Turn { commands: commands.into(), exit_code: 0, keeps_output: false })
}
