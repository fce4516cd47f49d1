//! The connector's two entries in the registry, and what else the registry asks about an address.

use std::path::{Path, PathBuf};

use rowproof_entry::Connector;
use rowproof_model::{Error, Result};

use super::address::Address;
use super::database::open;

/// The only variables that an agent's client may have sent to a server.
const AGENT_VARIABLES: &str = "ADBC_";

pub const CONNECTOR: Connector = Connector {
    schemes: &["adbc"],
    form: "adbc:DRIVER?OPTION=VALUE",
    open,
    without_password: |address| Ok(Address::parse(address)?.without_secrets().spelled()),
    for_later: |address| {
        let here = std::env::current_dir().unwrap_or_default();
        Ok(Address::parse(address)?.without_secrets().anchored(&here).spelled())
    },
    location: |address| Ok(Address::parse(address)?.location()),
    local_identity: |_| Some("adbc/".to_owned()),
    unpack_script: |_| None,
};

/// It also takes a bare path.
pub const DUCKDB: Connector = Connector { schemes: &["duckdb"], form: "duckdb:PATH", ..CONNECTOR };

fn claimed(address: &str) -> Option<Address> {
    Address::parse(address).ok().filter(|_| CONNECTOR.claims(address) || DUCKDB.claims(address))
}

/// `address` with each relative path in it taken from `folder`, if it has one of this connector's schemes.
pub fn anchored(address: &str, folder: &Path) -> Option<String> {
    Some(claimed(address)?.anchored(folder).spelled())
}

/// The DuckDB file that an address of this connector names.
pub fn file_of(address: &str) -> Option<PathBuf> {
    Address::parse(address).ok()?.file().map(PathBuf::from)
}

/// An agent's client chooses the address. So it may name only a driver that the agent's host has installed, and only
/// the variables that were meant for one.
pub fn check_for_agent(address: &str) -> Result<()> {
    let Some(address) = claimed(address) else { return Ok(()) };
    if address.is_driver_a_path() || address.option("entrypoint").is_some() {
        return Err(Error::new("an agent loads a driver only by its name")
            .with_help("on the agent's host, put the driver or its manifest in ADBC_DRIVER_PATH"));
    }
    if address.variables().any(|name| !name.starts_with(AGENT_VARIABLES)) {
        return Err(Error::new(format!(
            "an agent reads only variables whose names start with {AGENT_VARIABLES}"
        ))
        .with_help("rename the variable, or give the password by password_command"));
    }
    Ok(())
}
