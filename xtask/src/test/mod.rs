//! `cargo xtask test`.

mod on_mysql;
mod on_wheel;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::thread;

use rowproof_testkit::{Engine, Server, ServerBuilder, programs};

use crate::{cargo, exit_code_of, install};

const THREADS: &str = "RUST_TEST_THREADS";

/// The servers that one pass of the suite runs on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Pair {
    /// Those that the environment names, or else the installed PostgreSQL and MariaDB.
    System,
    /// The same PostgreSQL, and MySQL 9. Only a part of the suite runs.
    MySql,
    /// PostgreSQL 18 and MySQL 9.
    Newest,
}

pub fn run(arguments: &[String]) -> Result<ExitCode, String> {
    let (pairs, arguments) = choose_pairs(arguments);
    install_programs()?;
    let mut outcome = ExitCode::SUCCESS;
    for &pair in pairs {
        let code = run_on(pair, &arguments)?;
        if code != ExitCode::SUCCESS {
            outcome = code;
        }
    }
    Ok(outcome)
}

/// Also returns the arguments that are cargo's.
fn choose_pairs(arguments: &[String]) -> (&'static [Pair], Vec<String>) {
    let mut pairs: &[Pair] = &[Pair::System];
    let mut for_cargo = Vec::new();
    for argument in arguments {
        match argument.as_str() {
            "--all-servers" => pairs = &[Pair::System, Pair::Newest],
            "--mysql" => pairs = &[Pair::MySql],
            "--newest-servers" => pairs = &[Pair::Newest],
            _ => for_cargo.push(argument.clone()),
        }
    }
    (pairs, for_cargo)
}

pub fn install_programs() -> Result<(), String> {
    install::ensure(&[install::POSTGRES, install::MARIADB, install::ODBC])?;
    let others = install::ensure(&[
        install::POSTGIS,
        install::PGLOGICAL,
        install::GALERA,
        install::PGLOADER,
        install::PGBOUNCER,
        install::SQLITE_CLIENT,
        install::OPENSSL,
        install::OPENSSH,
        install::ODBC_DRIVERS,
        install::VIRTUOSO,
        install::CHROMIUM,
        install::CURL,
    ]);
    let releases =
        [programs::MYSQL_9, programs::MYSQL_5_7, programs::SEAWEEDFS, programs::DUCKDB, programs::ACTIONLINT];
    let releases = releases.map(|release| install::pinned(&release).err());
    for problem in releases.into_iter().chain([others.err(), install::python().err()]).flatten() {
        eprintln!("warning: some tests will fail: {problem}");
    }
    Ok(())
}

fn run_on(pair: Pair, arguments: &[String]) -> Result<ExitCode, String> {
    let mut command = cargo();
    command.args(["test", "--no-fail-fast", "--all-features"]);
    if !names_a_package(arguments) {
        command.args(["--workspace", "--exclude", "rowproof-bench"]);
    }
    let (builders, folders) = servers_of(pair)?;
    // A server stops when it is dropped or when this process ends, which covers Ctrl-C.
    let servers = start(builders)?;
    let urls =
        servers.iter().filter_map(|server| Some((server.endpoint().engine.variable()?, server.url().into())));
    // The servers that the tests start for themselves are then of the same releases.
    let mut variables = Vec::from_iter(urls.chain([(programs::SEARCH_VARIABLE, search_path(folders)?)]));
    // Many tests wait for a server or a timer, so one more than the cores keeps those busy.
    let threads = thread::available_parallelism().map_or(2, |cores| cores.get() + 1);
    variables.push((THREADS, env::var_os(THREADS).unwrap_or_else(|| threads.to_string().into())));
    let code = match pair {
        Pair::MySql => on_mysql::run(&mut command, arguments, &variables)?,
        Pair::System | Pair::Newest => run_all(&mut command, arguments, &variables)?,
    };
    let versions: Vec<_> = servers.iter().map(|server| server.endpoint().version()).collect();
    if !versions.is_empty() {
        eprintln!(
            "{} on {}",
            if code == ExitCode::SUCCESS { "passed" } else { "FAILED" },
            versions.join(" and ")
        );
    }
    Ok(code)
}

/// Rust's tests, and then Python's on the program that those have built.
fn run_all(
    cargo: &mut Command,
    arguments: &[String],
    variables: &[(&str, OsString)],
) -> Result<ExitCode, String> {
    cargo.envs(variables.iter().cloned());
    if let Some(at) = arguments.iter().position(|argument| argument == "--python") {
        let built = exit_code_of(cargo.args(&arguments[..at]).arg("--no-run"))?;
        return if built == ExitCode::SUCCESS {
            on_wheel::run(&arguments[at + 1..], variables)
        } else {
            Ok(built)
        };
    }
    let code = exit_code_of(cargo.args(arguments))?;
    let is_neutral =
        |argument: &String| ["--locked", "--offline", "--frozen", "--quiet"].contains(&argument.as_str());
    // After a failure, the program may be that of an earlier build.
    if code == ExitCode::SUCCESS && arguments.iter().all(is_neutral) {
        on_wheel::run(&[], variables)
    } else {
        Ok(code)
    }
}

fn names_a_package(arguments: &[String]) -> bool {
    let mut for_cargo = arguments.iter().take_while(|argument| *argument != "--");
    for_cargo.any(|argument| ["-p", "--package", "--workspace"].iter().any(|flag| argument.starts_with(flag)))
}

/// The servers to start, and the folders of those that are not the system's.
fn servers_of(pair: Pair) -> Result<(Vec<ServerBuilder>, Vec<PathBuf>), String> {
    let releases = match pair {
        Pair::System => [None, None],
        Pair::MySql => [None, Some(programs::MYSQL_9)],
        Pair::Newest => [Some(programs::POSTGRES_18), Some(programs::MYSQL_9)],
    };
    let engines = [(Engine::Postgres, Server::postgres()), (Engine::MariaDb, Server::mariadb())];
    let (mut builders, mut folders) = (Vec::new(), Vec::new());
    for ((engine, builder), release) in engines.into_iter().zip(releases) {
        if let Some(release) = release {
            let folder = install::pinned(&release)?;
            builders.push(builder.programs(&folder));
            folders.push(folder);
        } else if engine.variable().and_then(env::var_os).is_none() {
            builders.push(builder);
        }
    }
    Ok((builders, folders))
}

/// `folders`, and then those that the user named.
fn search_path(mut folders: Vec<PathBuf>) -> Result<OsString, String> {
    folders.extend(env::var_os(programs::SEARCH_VARIABLE).iter().flat_map(env::split_paths));
    env::join_paths(folders).map_err(|error| error.to_string())
}

fn start(builders: Vec<ServerBuilder>) -> Result<Vec<Server>, String> {
    let starting: Vec<_> = builders.into_iter().map(|builder| thread::spawn(|| builder.start())).collect();
    starting.into_iter().map(|thread| thread.join().map_err(|_| "a server did not start".into())).collect()
}
