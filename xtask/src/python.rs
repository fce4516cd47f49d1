//! `cargo xtask python`: lints all of the project's Python, and checks the types of what is not a test.

use std::process::{Command, ExitCode};

use rowproof_testkit::programs;

use crate::{exit_code_of, install};

const CHECKS: [&[&str]; 2] = [
    &["ruff", "check", "--no-cache", "."],
    // pyarrow has no type hints.
    &[
        "mypy",
        "--strict",
        "--cache-dir=target/mypy",
        "--ignore-missing-imports",
        "crates/bench/src/lake.py",
        "python/generate_options.py",
        "python/rowproofdb",
    ],
];

pub fn run() -> Result<ExitCode, String> {
    install::python()?;
    for check in CHECKS {
        let mut command = Command::new(programs::python());
        let code = exit_code_of(
            command.arg("-m").args(check).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")),
        )?;
        if code != ExitCode::SUCCESS {
            return Ok(code);
        }
    }
    Ok(ExitCode::SUCCESS)
}
