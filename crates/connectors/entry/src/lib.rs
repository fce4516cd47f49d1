//! Internal to rowproof: a connector's entry in the registry.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

use std::sync::Arc;

use rowproof_model::{Database, Error, Result, Script};
use rowproof_net::PasswordCommand;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Stands for an address that cannot be parsed, and so may hold a password anywhere.
pub const UNREADABLE: &str = "ADDRESS";

/// SQLAlchemy's, as in `postgresql+psycopg2://`. Its ODBC drivers are left out: to them a host is a data source.
const DRIVERS: [&str; 16] = [
    "psycopg",
    "psycopg_async",
    "psycopg2",
    "psycopg2cffi",
    "asyncpg",
    "pg8000",
    "pygresql",
    "mysqldb",
    "pymysql",
    "mysqlconnector",
    "mariadbconnector",
    "aiomysql",
    "asyncmy",
    "cymysql",
    "pysqlite",
    "aiosqlite",
];

pub type Open = fn(&str, Option<PasswordCommand>) -> Result<Arc<dyn Database>>;
type Unpack = fn(&[u8]) -> Option<Box<dyn Script>>;

/// All that the rest of rowproof knows of an engine. Each function but the last takes a whole address.
pub struct Connector {
    /// In lower case. The first is its name.
    pub schemes: &'static [&'static str],
    /// For the help: `postgres://USER@HOST/DATABASE`.
    pub form: &'static str,
    /// Checks the address, and contacts nothing.
    pub open: Open,
    pub without_password: fn(&str) -> Result<String>,
    /// The same, and fit to be used from another folder.
    pub for_later: fn(&str) -> Result<String>,
    /// Where it leads, whoever logs in. By its text alone, since it may be for an agent's host.
    pub location: fn(&str) -> Result<String>,
    /// How a `Table::identity` starts if it means something on one host only.
    pub local_identity: fn(&str) -> Option<String>,
    /// Takes what was given to `pack_script`, encoded.
    pub unpack_script: Unpack,
}

impl Connector {
    pub fn has_scheme(&self, scheme: &str) -> bool {
        self.schemes.iter().any(|own| own.eq_ignore_ascii_case(scheme))
    }

    /// Whether `address` starts with one of its schemes.
    pub fn claims(&self, address: &str) -> bool {
        let Some((scheme, rest)) = address.split_once(':') else { return false };
        let is_driver = |driver: &str| DRIVERS.iter().any(|known| known.eq_ignore_ascii_case(driver));
        match scheme.split_once('+') {
            Some((engine, driver)) if is_driver(driver) && rest.starts_with("//") => self.has_scheme(engine),
            _ => self.has_scheme(scheme),
        }
    }

    /// For `Script::packed`. An agent sends its client the whole script, since a repair asks it about every value
    /// and a round trip for each would be too slow.
    pub fn pack_script(&self, script: &impl Serialize) -> Result<Vec<u8>> {
        postcard::to_stdvec(&(self.schemes[0], script))
            .map_err(|error| Error::new(format!("cannot encode a message: {error}")))
    }
}

/// A mistyped URL may hold a password, and would be shown and stored if it were taken for a path.
pub fn plain_path(text: &str) -> Result<&str> {
    let lower = text.to_lowercase();
    let has_login = text.contains(':') && text.contains('@');
    if text.is_empty()
        || has_login
        || ["://", "password=", "pwd=", "key="].iter().any(|it| lower.contains(it))
    {
        return Err(Error::new("the address is neither a known kind of URL nor a plain path"));
    }
    Ok(text)
}

/// A `Connector::unpack_script` for a script that was packed as it is.
pub fn unpack_script<S: Script + DeserializeOwned + 'static>(bytes: &[u8]) -> Option<Box<dyn Script>> {
    Some(Box::new(postcard::from_bytes::<S>(bytes).ok()?))
}
