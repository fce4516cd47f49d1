//! Loading a driver, and logging in through it.

use std::sync::Arc;

use adbc_core::error::{Error as DriverError, Status};
use adbc_core::options::AdbcVersion;
use adbc_core::{Database, Driver, LOAD_FLAG_DEFAULT, Optionable};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedDriver};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rowproof_model::{Error, ErrorKind, Result};

use super::address::Address;
use super::duckdb_file::OpenFile;
use super::secrets::Secrets;

/// Options that start so are set on the connection, and all others on the database.
const OF_CONNECTION: &str = "adbc.connection.";

/// `address` is resolved. The file is present if the driver is DuckDB's.
pub(crate) fn log_in(
    mut address: Address,
    secrets: &Secrets,
) -> Result<(ManagedConnection, Option<Arc<OpenFile>>)> {
    address.take("connect_timeout");
    place_password(&mut address);
    let file =
        address.names_driver("duckdb").then(|| OpenFile::open(address.clone(), secrets)).transpose()?;
    let database = file.as_ref().map_or_else(|| open(&address, secrets), |file| Ok(file.database.clone()))?;
    let mut connection = database.new_connection().map_err(|error| refusal(&error, secrets))?;
    for (name, value) in address.options().iter().filter(|(name, _)| name.starts_with(OF_CONNECTION)) {
        let set = connection.set_option(name.as_str().into(), value.as_str().into());
        set.map_err(|error| refusal(&error, secrets))?;
    }
    Ok((connection, file))
}

/// Puts `password` where the driver looks for it.
fn place_password(address: &mut Address) {
    let option = address.take("password_option");
    let Some(password) = address.take("password") else { return };
    match (option, address.option("uri")) {
        (Some(option), _) => address.set(&option, &password),
        // PostgreSQL's driver has no option for it.
        (None, Some(uri)) if address.names_driver("postgres") && uri.contains("://") => {
            let mark = if uri.contains('?') { '&' } else { '?' };
            let uri = format!("{uri}{mark}password={}", utf8_percent_encode(&password, NON_ALPHANUMERIC));
            address.set("uri", &uri);
        }
        (None, _) => address.set("password", &password),
    }
}

pub(crate) fn open(address: &Address, secrets: &Secrets) -> Result<ManagedDatabase> {
    let options = (address.options().iter())
        .filter(|(name, _)| name != "entrypoint" && !name.starts_with(OF_CONNECTION))
        .map(|(name, value)| (name.as_str().into(), value.as_str().into()));
    load(address)?.new_database_with_opts(options).map_err(|error| refusal(&error, secrets))
}

/// Why a login failed.
pub(crate) fn refusal(error: &DriverError, secrets: &Secrets) -> Error {
    let said = Error::new(secrets.hide(error.message.trim()));
    // PostgreSQL's driver has one status for every failure to log in.
    let is_denied =
        ["authentication", "password", "does not exist"].iter().any(|it| error.message.contains(it));
    match error.status {
        Status::IO | Status::Timeout if !is_denied => said
            .with_kind(ErrorKind::Disconnected)
            .with_help("check that the server is up and can be reached"),
        Status::NotImplemented | Status::InvalidArguments => said
            .with_help("check the options against the driver's manual, and write an & within a value as %26"),
        _ => said.with_help("check the user, the password and the database in the address"),
    }
}

fn load(address: &Address) -> Result<ManagedDriver> {
    let is_duckdb = address.names_driver("duckdb");
    let entrypoint =
        address.option("entrypoint").or(is_duckdb.then_some("duckdb_adbc_init")).map(str::as_bytes);
    let mut names = vec![address.driver.clone()];
    names.extend((!address.is_driver_a_path()).then(|| format!("adbc_driver_{}", address.driver)));
    let mut reason = None;
    for name in names {
        let load =
            |version| ManagedDriver::load_from_name(&name, entrypoint, version, LOAD_FLAG_DEFAULT, None);
        let loaded = match load(AdbcVersion::V110) {
            Err(error) if error.status == Status::NotImplemented => load(AdbcVersion::V100),
            loaded => loaded,
        };
        match loaded {
            Ok(driver) => return Ok(driver),
            Err(error) => reason = reason.or(reason_beyond_absence(&error, &name)),
        }
    }
    let (what, help) = if is_duckdb {
        (
            "DuckDB's library".to_owned(),
            "get libduckdb from https://duckdb.org/install, or by `conda install -c conda-forge libduckdb`, and name \
             its folder in LD_LIBRARY_PATH"
                .to_owned(),
        )
    } else if address.is_driver_a_path() {
        let help =
            "check the path, and name the library's first function with entrypoint=NAME if it is unusual";
        (format!("the ADBC driver {}", address.driver), help.to_owned())
    } else {
        let name = address.driver.trim_start_matches("adbc_driver_");
        let help = format!(
            "install it, as by `pip install adbc-driver-{name}`, and name the folder of libadbc_driver_{name}.so or of \
             a manifest {name}.toml in ADBC_DRIVER_PATH"
        );
        (format!("the ADBC driver {name}"), help)
    };
    let message =
        reason.map_or_else(|| format!("cannot find {what}"), |why| format!("cannot load {what}: {why}"));
    Err(Error::new(message).with_help(help))
}

/// A search reports that it found nothing even if it met a library that would not load. Its details tell.
fn reason_beyond_absence(error: &DriverError, name: &str) -> Option<String> {
    if error.status != Status::NotFound {
        return Some(error.message.clone());
    }
    let absent = format!("lib{name}{}: cannot open", std::env::consts::DLL_SUFFIX);
    let is_absence =
        |line: &&str| [&absent, "Driver not found", "no such file"].iter().any(|it| line.contains(it));
    let details = error.details.iter().flatten().filter_map(|(_, text)| str::from_utf8(text).ok());
    let line = details.flat_map(str::lines).find(|line| !is_absence(line))?;
    Some(line.split(" (sqlstate").next()?.trim_start_matches("Internal: ").to_owned())
}
