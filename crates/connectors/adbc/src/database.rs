//! A checked address.

use std::sync::Arc;

use rowproof_model::{Connection, Database, Error, OneServer, Result, WriteOptions, Writer};
use rowproof_net::PasswordCommand;

use super::address::Address;
use super::connection::AdbcConnection;

/// Its clones are cheap.
#[derive(Clone)]
pub(crate) struct Adbc(pub Arc<Login>);

pub(crate) struct Login {
    pub address: Address,
    pub password_command: Option<PasswordCommand>,
    pub server: OneServer,
}

pub(crate) fn open(address: &str, password_command: Option<PasswordCommand>) -> Result<Arc<dyn Database>> {
    Ok(Arc::new(Adbc::new(address, password_command)?))
}

pub(crate) fn not_writable() -> Error {
    Error::new("rowproof never writes to a DuckDB file, or through ADBC")
        .with_help("give it as the source, or write to it through an odbc: address")
}

impl Adbc {
    pub fn new(address: &str, password_command: Option<PasswordCommand>) -> Result<Adbc> {
        let (address, server) = (Address::parse(address)?, OneServer::default());
        Ok(Adbc(Arc::new(Login { address, password_command, server })))
    }
}

impl Database for Adbc {
    fn address(&self) -> String {
        self.0.address.location()
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(AdbcConnection::open(self)?))
    }

    fn one_server(&self) -> Option<&OneServer> {
        Some(&self.0.server)
    }

    fn writer(&self, _options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Err(not_writable())
    }
}
