//! The project's chores, run as `cargo xtask TASK`.

mod dependencies;
mod dist;
mod install;
mod kubernetes;
mod lint;
mod metadata;
mod notices;
mod system;
mod test;
mod wheel;

use std::env;
use std::process::{Command, ExitCode};

const USAGE: &str = "\
usage: cargo xtask TASK [ARGUMENT...]

  test          start throwaway database servers, and run `cargo test` with the arguments.
                Unless those pick tests, the Python package's follow
                  --python ...      only the Python package's tests, with what follows for pytest
                  --mysql           only the tests that MySQL 9 may answer differently, on that
                  --newest-servers  on PostgreSQL 18 and MySQL 9 from conda-forge, not on the system's
                  --all-servers     on the system's servers, and then on those
  install       only install the servers and other programs that the tests need
  bench         measure rowproof against its peers (see `cargo xtask bench --help`)
  dependencies  check that each dependency is used, and has an allowed licence
  lint          lint the Python and JavaScript files, and check their types
  dist          build a tarball, a .deb and a wheel in target/dist
  kubernetes    run what `rowproof plan --kubernetes` prints on a throwaway control plane";

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.split_first() {
        Some((task, rest)) if task == "test" => test::run(rest),
        Some((task, [])) if task == "install" => test::install_programs().map(|()| ExitCode::SUCCESS),
        Some((task, rest)) if task == "bench" => bench(rest),
        Some((task, [])) if task == "dependencies" => dependencies::run(),
        Some((task, [])) if task == "lint" => lint::run(),
        Some((task, [])) if task == "dist" => dist::run(),
        Some((task, [])) if task == "kubernetes" => kubernetes::run(),
        Some((task, _)) if ["help", "--help", "-h"].contains(&task.as_str()) => {
            println!("{USAGE}");
            Ok(ExitCode::SUCCESS)
        }
        _ => Err(format!("name a task\n{USAGE}")),
    };
    outcome.unwrap_or_else(|problem| {
        eprintln!("error: {problem}");
        ExitCode::from(2)
    })
}

/// The benchmark is a crate of its own, so that only those who run it compile its data generator.
fn bench(arguments: &[String]) -> Result<ExitCode, String> {
    install::ensure(&[install::POSTGRES, install::MARIADB, install::GNU_TIME])?;
    let mut command = cargo();
    command.args(["run", "--release", "--package", "rowproof-bench"]);
    if arguments.iter().any(|argument| argument == "odbc" || argument == "all") {
        command.arg("--features=odbc");
    }
    exit_code_of(command.arg("--").args(arguments))
}

fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // These describe xtask itself. Build scripts that watch them would run again whenever a build through
    // xtask follows a direct one.
    for (name, _) in env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    command
}

fn exit_code_of(command: &mut Command) -> Result<ExitCode, String> {
    let program = command.get_program().display().to_string();
    let status = command.status().map_err(|error| format!("cannot run {program}: {error}"))?;
    Ok(status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}
