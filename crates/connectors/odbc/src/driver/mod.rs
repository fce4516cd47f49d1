//! Connections through the system's driver manager.

mod catalog;
mod computed;
mod connection;
mod dialect;
mod error;
mod extras;
mod fetch;
#[cfg(test)]
mod fuzz;
mod literal;
mod masks;
mod outline;
mod policies;
mod profile;
mod replication;
mod scan;
mod session;
mod structure;
#[cfg(test)]
mod tests;
mod types;
mod utf16;
mod worker;
mod write;

use std::sync::{Arc, OnceLock};

use rowproof_model::{Connection, Database, Error, Logging, OneServer, Result, WriteOptions, Writer};
use rowproof_net::PasswordCommand;

use crate::address::Attributes;
use connection::OdbcConnection;
use profile::Profile;

pub(crate) use write::unpack_script;

/// A checked address, with all that a login needs. Its clones are cheap.
#[derive(Clone)]
struct Odbc(Arc<Login>);

struct Login {
    attributes: Attributes,
    password_command: Option<PasswordCommand>,
    /// Known once the first login has named the product. Later ones give the driver that product's options.
    profile: OnceLock<&'static Profile>,
    server: OneServer,
}

pub(crate) fn open(address: &str, password_command: Option<PasswordCommand>) -> Result<Arc<dyn Database>> {
    Ok(Arc::new(Odbc::new(address, password_command)?))
}

/// The drivers' names. `product` is only for the error.
pub fn installed_drivers(product: &str) -> Result<Vec<String>> {
    let drivers = odbc_api::environment().and_then(|environment| environment.drivers()).map_err(|error| {
        Error::new(format!("cannot look for an ODBC driver for {product}: {error}"))
            .with_help("check the driver manager's odbcinst.ini")
    })?;
    Ok(drivers.into_iter().map(|driver| driver.description).collect())
}

impl Odbc {
    fn new(address: &str, password_command: Option<PasswordCommand>) -> Result<Odbc> {
        let attributes = Attributes::parse(address)?;
        Ok(Odbc(Arc::new(Login {
            attributes,
            password_command,
            profile: OnceLock::new(),
            server: OneServer::default(),
        })))
    }
}

impl Database for Odbc {
    fn address(&self) -> String {
        self.0.attributes.location()
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(OdbcConnection::open(self)?))
    }

    fn one_server(&self) -> Option<&OneServer> {
        Some(&self.0.server)
    }

    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer>> {
        if options.logging != Logging::Usual {
            return Err(Error::new(
                "its server is a replica, whose log cannot be kept in order through ODBC",
            )
            .with_help("give its mysql:// address"));
        }
        Ok(Box::new(write::OdbcWriter::open(OdbcConnection::open(self)?, options)?))
    }
}
