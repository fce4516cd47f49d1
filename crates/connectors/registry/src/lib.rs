//! Internal to rowproof: the registry of connectors, and the choice among them by address.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod agent;
pub mod jdbc;
mod registry;
#[cfg(test)]
mod replication_tests;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod write_tests;

use std::path::Path;
use std::sync::Arc;

use rowproof_entry::UNREADABLE;
use rowproof_model::{Database, Error, Result, Sides};
use {rowproof_files as files, rowproof_hashing as hashing, rowproof_sqlite as sqlite};

pub use rowproof_adbc::anchored as anchored_adbc;
pub use rowproof_files::{check_csv_setting, is_object_url, is_pipe};
pub use rowproof_net as net;
pub use rowproof_postgres::keywords;
pub use rowproof_sql::redact_log;
pub use rowproof_sqlite::{create_sqlite, sqlite_path};

/// Checks `address` and picks its connector. Contacts nothing.
pub fn open(address: &str) -> Result<Arc<dyn Database>> {
    open_with(address, None)
}

/// As `open`. What `password_command` prints, at each login, takes the place of any other password.
pub fn open_with(address: &str, password_command: Option<&str>) -> Result<Arc<dyn Database>> {
    let database = pick(address, password_command.map(net::PasswordCommand::new))?;
    Ok(if is_files(address) { hashing::around(database) } else { database })
}

/// As `open_with`, for a side whose rows are to be hashed in this process, as an agent hashes the other's.
pub fn open_hashing(address: &str, password_command: Option<&str>) -> Result<Arc<dyn Database>> {
    pick(address, password_command.map(net::PasswordCommand::new)).map(hashing::around)
}

fn pick(address: &str, password_command: Option<net::PasswordCommand>) -> Result<Arc<dyn Database>> {
    if jdbc::is_url(address) {
        return pick(&jdbc::endpoint(address, None)?.address, password_command);
    }
    match registry::of(address) {
        Some(connector) => (connector.open)(address, password_command),
        _ if files::claims(address) => files::shown(address).map(|_| files::open(address)),
        // What is left may be a mistyped URL that holds a password, so it is never repeated.
        _ if !Path::new(address).exists() && address.contains([':', '@', '=']) => {
            Err(Error::new("the address is neither a known kind of URL nor an existing file")
                .with_help(registry::address_help()))
        }
        _ => sqlite::open_path(address),
    }
}

/// Fails with what is wrong with each of the addresses.
pub fn open_both(addresses: Sides<&str>) -> Result<Sides<Arc<dyn Database>>, Vec<Error>> {
    Sides::from_fn(|side| open(addresses[side]).map_err(|error| error.on(side))).transpose()
}

/// Whether an address that `open` has accepted leads to files other than SQLite's, which are never written.
pub fn is_files(address: &str) -> bool {
    is_catalog(address) || registry::of(address).is_none() && files::claims(address)
}

/// Whether it is the address of a lake's catalog, whose tables are files.
pub fn is_catalog(address: &str) -> bool {
    files::CATALOG.claims(address)
}

/// Whether `address` leads to a DuckDB file or through ADBC, and so is never written.
pub fn is_adbc(address: &str) -> bool {
    registry::of(address).is_some_and(|it| it.has_scheme("adbc") || it.has_scheme("duckdb"))
}

/// The queries by which a self-test proves an address that `is_adbc`.
pub fn constants(address: &str, password_command: Option<&str>) -> Result<rowproof_adbc::Constants> {
    rowproof_adbc::Constants::of(address, password_command.map(net::PasswordCommand::new))
}

/// Whether `path` is a DuckDB file or the write-ahead log of one, which no output may replace.
pub fn belongs_to_duckdb(path: &Path) -> bool {
    let is_log = path.extension().is_some_and(|extension| extension == "wal");
    rowproof_adbc::is_duckdb_file(path) || is_log && rowproof_adbc::is_duckdb_file(&path.with_extension(""))
}

/// Whether `path` is a file of rows that `address` leads to, and so must not be replaced by any output.
pub fn reads_file(address: &str, path: &Path) -> bool {
    is_files(address) && files::reads(address, path)
}

/// An address that `open` has accepted, fit to be shown in a command to run next.
pub fn without_password(address: &str) -> String {
    match registry::of_elsewhere(address) {
        _ if jdbc::is_url(address) => translated(address, without_password),
        Some(connector) => (connector.without_password)(address).unwrap_or_else(|_| UNREADABLE.to_owned()),
        None if is_object_url(address) => files::shown(address).unwrap_or_else(|_| UNREADABLE.to_owned()),
        None if address.contains("://") => UNREADABLE.to_owned(),
        None => address.to_owned(),
    }
}

/// As `without_password`, and fit to be used from another folder.
pub fn for_later(address: &str) -> String {
    match registry::of(address) {
        _ if jdbc::is_url(address) => translated(address, for_later),
        Some(connector) => (connector.for_later)(address).unwrap_or_else(|_| UNREADABLE.to_owned()),
        None if is_object_url(address) => without_password(address),
        None if files::claims(address) => files::absolute(address),
        None if address.contains("://") => UNREADABLE.to_owned(),
        None => sqlite::absolute(address),
    }
}

fn translated(url: &str, spell: fn(&str) -> String) -> String {
    jdbc::endpoint(url, None).map_or_else(|_| UNREADABLE.to_owned(), |found| spell(&found.address))
}
