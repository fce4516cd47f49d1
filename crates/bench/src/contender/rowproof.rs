//! rowproof itself.

use std::collections::BTreeSet;
use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Tools, run, turn_of};
use crate::Result;
use crate::answer::{Answer, Kind, difference};
use crate::contest::Subject;
use crate::files::Files;
use crate::measure::Turn;
use crate::options::target_folder;
use crate::workload::{Access, Task};

/// It gets the arguments of `compare`.
const SHARDS: &str = r#"
    "$0" plan "$2" "$3" --shards 16 --save plan >/dev/null
    for i in $(seq 0 15); do "$0" compare "$2" "$3" --plan plan --shard "$i" --output "$i.shard" --exit-zero; done
    exec "$0" merge ./*.shard --format jsonl"#;

/// Copies what passes each way to a file, whose size is then the traffic.
const AGENT: &str = r#"tee -a "$WIRE" | "$AGENT" agent | tee -a "$WIRE""#;
const WIRE: &str = "wire";

pub fn agents_bytes(work: &Path) -> u64 {
    work.join(WIRE).metadata().map_or(0, |file| file.len())
}

pub fn build() -> Result<PathBuf> {
    let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let features = if cfg!(feature = "odbc") { "--features=lakes,odbc" } else { "--features=lakes" };
    run(Command::new(cargo).args(["build", "--release", "--package", "rowproof", features]))?;
    Ok(target_folder()?.join("release/rowproof"))
}

pub fn turn(subject: &Subject, arguments: &[&str], tools: &Tools) -> Turn {
    let (task, exit_code) = match subject.workload.task {
        Task::Compare | Task::Summarize | Task::Show | Task::Shards => {
            ("compare", i32::from(!subject.answer.is_identical()))
        }
        Task::Repair => ("repair", 0),
        Task::Refresh => ("refresh", 0),
    };
    let mut command = Command::new(&tools.rowproof);
    if subject.workload.task == Task::Show {
        // One process, so that its peak memory is the higher of the two commands'.
        command = Command::new("sh");
        command.args(["-c", r#""$0" "$@" >/dev/null; exec "$0" show --format jsonl"#]).arg(&tools.rowproof);
    }
    if subject.workload.task == Task::Shards {
        command = Command::new("sh");
        command.args(["-ec", SHARDS]).arg(&tools.rowproof).current_dir(&tools.work);
    }
    let addresses = [&subject.source, &subject.target].map(|database| match subject.workload.access {
        Access::Odbc => format!("odbc:{}", database.connection_string()),
        _ => database.url(),
    });
    command.arg(task).args(addresses).args(arguments);
    if subject.workload.access == Access::Agents {
        command.args(["--source-via", AGENT, "--target-via", AGENT]);
        command.env("AGENT", &tools.rowproof).env("WIRE", tools.work.join(WIRE));
    }
    let format = if subject.workload.task == Task::Summarize { "text" } else { "jsonl" };
    finish(command, format, exit_code, tools)
}

pub fn turn_on_files(files: &Files, paths: [&Path; 2], tools: &Tools) -> Turn {
    let mut command = Command::new(&tools.rowproof);
    command.arg("compare").args(paths).args(files.workload.arguments);
    finish(command, "jsonl", i32::from(!files.answer.is_identical()), tools)
}

fn finish(mut command: Command, format: &str, exit_code: i32, tools: &Tools) -> Turn {
    command.args(["--format", format]).args(&tools.arguments).env("ROWPROOF_HOME", tools.work.join("home"));
    turn_of(command, exit_code)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    r#type: String,
    table: String,
    kind: String,
    key: IndexMap<String, String>,
    method: String,
}

pub fn check(output: &Path, answer: &Answer) -> Result<String> {
    let (mut found, mut methods) = (Vec::new(), BTreeSet::new());
    for line in BufReader::new(File::open(output)?).lines() {
        let record: Record = serde_json::from_str(&line?)?;
        if record.r#type == "table" {
            methods.insert(record.method);
        } else if record.r#type == "difference" {
            let kind = Kind::named(&record.kind).ok_or("a difference of an unknown kind")?;
            // A schema may come before it, and the extension of a lake's folder after it.
            let table = record.table.split(['.', '"']).find(|part| part.starts_with("lineitem"));
            let table = table.unwrap_or_default();
            found.push(difference(kind, table, &Vec::from_iter(record.key.into_values()).join("\t")));
        }
    }
    answer.check_exactly(found)?;
    Ok(Vec::from_iter(methods).join(" and "))
}

/// Checks a text report of one table: its counts, and that one explanation accounts for every changed row.
pub fn check_summary(output: &Path, answer: &Answer) -> Result<String> {
    let report = std::fs::read_to_string(output)?.replace(',', "");
    let line = report.lines().nth(1).ok_or("the report has no table")?;
    let counts = line.split_whitespace().filter_map(|word| word.parse().ok());
    let [_, _, missing, extra, changed] = *Vec::<usize>::from_iter(counts) else {
        return Err(format!("the report has no counts in `{line}`").into());
    };
    if !report.contains(&format!(" {changed} rows ")) {
        return Err("no explanation counts all the changed rows".into());
    }
    let found = [(Kind::Missing, missing), (Kind::Extra, extra), (Kind::Changed, changed)];
    answer.check_counts(&found.map(|(kind, count)| vec![kind; count]).concat()).map(|()| String::new())
}
