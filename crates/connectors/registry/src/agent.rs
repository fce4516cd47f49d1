//! Agents, with this build's connectors. An address on an agent's host is judged by its text alone, since this
//! host's files and settings say nothing of it.

use std::io::{Read, Write};
use std::sync::Arc;

use rowproof_agent::{Agent, Registry};
use rowproof_entry::plain_path;
use rowproof_model::{Database, Error, Result, Via};

use crate::{files, jdbc, registry};

pub use rowproof_agent::{abandon_starts, via};

const REGISTRY: Registry = Registry { connectors: registry::ALL, open: open_for_client };

fn open_for_client(
    address: &str,
    password: Option<crate::net::PasswordCommand>,
) -> Result<Arc<dyn Database>> {
    rowproof_adbc::check_for_agent(address)?;
    // An agent's own standard input is its link to the client.
    if files::is_pipe(address) {
        return Err(Error::new("an agent cannot read a pipe")
            .with_help("give the pipe without an agent, or save its rows to a file"));
    }
    crate::pick(address, password)
}

/// Checks what it can of `address`, which is opened on the agent's host. Starts nothing.
pub fn open(address: &str, via: &Via, password_command: Option<&str>) -> Result<Arc<dyn Database>> {
    let shown = shown(address, via)?;
    let address =
        if jdbc::is_url(address) { jdbc::endpoint_elsewhere(address)?.address } else { address.to_owned() };
    rowproof_agent::open(REGISTRY, (address, shown), via, password_command)
}

/// Greets the client, and from then on serves it on other threads.
pub fn start(input: Box<dyn Read + Send>, output: Box<dyn Write + Send>, read_only: bool) -> Result<Agent> {
    Agent::start(REGISTRY, input, output, read_only)
}

/// Where the address leads on the agent's host, whoever logs in.
pub fn location(address: &str) -> Result<String> {
    let location = match registry::of_elsewhere(address) {
        _ if jdbc::is_url(address) => location(&jdbc::endpoint_elsewhere(address)?.address),
        Some(connector) => (connector.location)(address),
        None if files::is_object_url(address) => files::shown(address),
        None => plain_path(address).map(str::to_owned),
    };
    location.map_err(|error| error.or_help(registry::address_help()))
}

/// For reports.
pub fn shown(address: &str, via: &Via) -> Result<String> {
    Ok(format!("{} via {}", location(address)?, via::label(via)))
}

/// Whether it is a path whose meaning depends on the folder in which the agent starts.
pub fn is_relative(address: &str) -> bool {
    location(address).is_ok_and(|location| {
        let path = location
            .strip_prefix("sqlite:")
            .or(location.strip_prefix("duckdb:"))
            .or(registry::of_elsewhere(&location).is_none().then_some(&location));
        path.is_some_and(|path| !path.starts_with('/') && !files::is_object_url(path))
    })
}

/// Whether its name says that it leads to files other than SQLite's.
pub fn is_files(address: &str) -> bool {
    location(address).is_ok_and(|location| {
        files::CATALOG.claims(&location)
            || registry::of_elsewhere(&location).is_none() && files::is_named_as_files(&location)
    })
}
