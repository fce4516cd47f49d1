//! `cargo xtask test --mysql`: the tests that MySQL may answer differently from MariaDB.
//!
//! The test programs are run from here, because `cargo test` gives all of them the same filters, and passes when a
//! filter matches nothing.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use serde::Deserialize;

use crate::system::output_of;

/// Each test program, and the filters that choose its tests. The empty filter chooses all, and `--skip=` leaves out
/// tests that need nothing of the server that MySQL does otherwise.
const CHOSEN: &[(&str, &[&str])] = &[
    (
        "rowproof_mysql",
        &["", "--skip=fuzz::", "--skip=a_row_that_takes_several_packets", "--skip=in_the_old_format"],
    ),
    (
        "rowproof_connectors",
        &["replication_tests::binlog::", "tests::structure::mysql::", "tests::structure::across::"],
    ),
    (
        "suite",
        &[
            "audit::a_replica_",
            "notations::",
            "repair::json::",
            "repair::online::a_replica_by_file_and_position",
            "repair_rules::",
            "small_tables::",
        ],
    ),
];

/// The message in which cargo names a program that it has built.
#[derive(Deserialize)]
struct Built {
    executable: PathBuf,
    manifest_path: PathBuf,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

pub fn run(
    cargo_test: &mut Command,
    arguments: &[String],
    variables: &[(&str, OsString)],
) -> Result<ExitCode, String> {
    if let Some(other) = arguments.iter().find(|argument| *argument != "--locked") {
        return Err(format!(
            "--mysql chooses its own tests, and does not take `{other}`\n\
             help: to run others on MySQL, use --newest-servers"
        ));
    }
    cargo_test.args(arguments).args(["--no-run", "--message-format=json-render-diagnostics"]);
    let messages = output_of(cargo_test.stderr(Stdio::inherit()))?;
    let built: Vec<Built> = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();

    let mut outcome = ExitCode::SUCCESS;
    for &(name, filters) in CHOSEN {
        let stale = |what| format!("{what}\nhelp: correct the list in {}", file!());
        let program = built.iter().find(|program| program.target.name == name);
        let program = program.ok_or_else(|| stale(format!("there is no test program called {name}")))?;
        let listed = output_of(Command::new(&program.executable).args(["--list", "--format=terse"]))?;
        let mut parts = filters.iter().map(|filter| filter.trim_start_matches("--skip="));
        if let Some(filter) = parts.find(|part| !listed.lines().any(|test| test.contains(part))) {
            return Err(stale(format!("{name} has no test with `{filter}` in its name")));
        }
        let mut tests = Command::new(&program.executable);
        tests
            .args(filters)
            .envs(variables.iter().cloned())
            .current_dir(program.manifest_path.with_file_name(""));
        if !tests.status().map_err(|error| format!("cannot run {name}: {error}"))?.success() {
            outcome = ExitCode::FAILURE;
        }
    }
    Ok(outcome)
}
