//! `cargo xtask lint`: lints the project's Python and JavaScript, and checks the types of what is not a test.

use std::process::{Command, ExitCode};

use rowproof_testkit::programs::{self, Pinned};

use crate::{exit_code_of, install};

const WEB_LINTERS: Pinned =
    Pinned { name: "web-linters", packages: &["typescript=5.9", "biome=2.4"], file: "bin/biome" };

const PYTHON: [&str; 3] = ["crates/bench/src/lake.py", "python/generate_options.py", "python/rowproofdb"];
const JAVASCRIPT: [&str; 1] = ["crates/server/src/pages/live.js"];

pub fn run() -> Result<ExitCode, String> {
    install::python()?;
    let (python, web) = (programs::python(), install::pinned(&WEB_LINTERS)?);
    let checks = [
        (&python, "-m ruff check --no-cache", &["."][..]),
        // pyarrow has no type hints.
        (&python, "-m mypy --strict --cache-dir=target/mypy --ignore-missing-imports", &PYTHON),
        // Biome takes a script for a module, which would be strict by itself.
        (&web.join("biome"), "lint --error-on-warnings --skip=suspicious/noRedundantUseStrict", &JAVASCRIPT),
        (&web.join("tsc"), "--noEmit --strict --checkJs --target es2022", &JAVASCRIPT),
    ];
    // conda's `tsc` finds its code by this variable, and Node.js by the path.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([web.clone()].into_iter().chain(std::env::split_paths(&path)));
    let variables =
        [("CONDA_PREFIX", WEB_LINTERS.prefix().into()), ("PATH", path.map_err(|error| error.to_string())?)];
    for (program, arguments, files) in checks {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).args(files).envs(variables.clone());
        let code = exit_code_of(command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")))?;
        if code != ExitCode::SUCCESS {
            return Ok(code);
        }
    }
    Ok(ExitCode::SUCCESS)
}
