//! The connector, through each driver that can be run here.

#![allow(clippy::panic, clippy::unwrap_used)]

mod addresses;
mod duckdb;
mod flight;
mod postgres;

use std::sync::LazyLock;

use adbc_core::options::AdbcVersion;
use adbc_driver_manager::ManagedDriver;
use rowproof_testkit::programs;

use crate::connection::AdbcConnection;
use crate::database::Adbc;

fn duckdb_library() -> String {
    programs::DUCKDB.prefix().join(programs::DUCKDB.file).display().to_string()
}

/// It needs a newer C++ library than the system's, which it brings. So it is loaded before any other driver.
static DUCKDB: LazyLock<ManagedDriver> = LazyLock::new(|| {
    ManagedDriver::load_dynamic_from_filename(duckdb_library(), Some(b"duckdb_adbc_init"), AdbcVersion::V110)
        .unwrap()
});

fn address(driver: &str, uri: &str) -> String {
    LazyLock::force(&DUCKDB);
    format!("adbc:{}/libadbc_driver_{driver}.so?uri={uri}", programs::adbc_folder(driver).display())
}

fn connect(address: &str) -> AdbcConnection {
    AdbcConnection::open(&Adbc::new(address, None).unwrap()).unwrap()
}
