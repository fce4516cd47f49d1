//! `cargo xtask dependencies`: every dependency has an allowed licence, and is used where it is declared.

use std::process::{Command, ExitCode};

use rowproof_testkit::programs;

use crate::install;

pub fn run() -> Result<ExitCode, String> {
    install::ensure(&[install::CARGO_DENY, install::CARGO_MACHETE])?;
    // Licences, and entries of [workspace.dependencies] that no package uses. The rules are in deny.toml.
    let mut deny = tool("cargo-deny")?;
    deny.args(["--locked", "--workspace", "check", "licenses", "bans"]);
    // Dependencies that a package's code never names. The metadata brings in those of the tests.
    let mut machete = tool("cargo-machete")?;
    machete.args(["--with-metadata", "crates", "xtask"]);
    // Those that only a library's tests use are found by clippy, through an attribute at the top of each library.

    let mut outcome = ExitCode::SUCCESS;
    for mut check in [deny, machete] {
        check.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
        if !check.status().map_err(|error| format!("cannot run {check:?}: {error}"))?.success() {
            outcome = ExitCode::from(2);
        }
    }
    Ok(outcome)
}

fn tool(name: &str) -> Result<Command, String> {
    let mut command = Command::new(programs::find(&[name]).ok_or(format!("cannot find {name}"))?);
    // With this set, cargo-machete takes its first argument for the name of cargo's subcommand.
    command.env_remove("CARGO");
    Ok(command)
}
