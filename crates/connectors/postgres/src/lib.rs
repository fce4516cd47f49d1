//! Internal to rowproof: PostgreSQL, through a thin blocking client of our own. It decodes rows where they arrive,
//! and uses no named statement or session setting that a transaction pooler would hand to someone else.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod catalog;
mod change_log;
mod check;
mod client;
mod config;
mod connection;
mod decode;
mod dialect;
mod digest;
mod entry;
#[cfg(test)]
mod fuzz;
mod literal;
mod replication;
mod scan;
mod structure;
#[cfg(test)]
mod tests;
mod together;
mod transaction;
mod types;
mod write;
mod write_mark;

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use rowproof_model::{Connection, Database, Error, ErrorKind, OneServer, Result, WriteOptions, Writer};
use rowproof_net::{PasswordCommand, Reached, Route};
use rowproof_sql::instance;

use self::client::Client;
pub use self::config::keywords;
use self::config::{Config, Endpoint, Role};
use self::connection::Session;
pub use self::entry::CONNECTOR;

pub(crate) fn open(address: &str, password_command: Option<PasswordCommand>) -> Result<Arc<dyn Database>> {
    let config = Config::resolve(address, &|name| std::env::var(name).ok())?;
    Ok(database(Config { password_command, ..config }))
}

fn database(config: Config) -> Arc<dyn Database> {
    Arc::new(Postgres {
        config: Arc::new(config),
        chosen: OnceLock::new(),
        route: Route::default(),
        log_readers: Arc::default(),
    })
}

struct Postgres {
    config: Arc<Config>,
    /// Of several hosts, the first that would do. One run must not read from two.
    chosen: OnceLock<Endpoint>,
    route: Route,
    log_readers: Arc<AtomicUsize>,
}

impl Postgres {
    fn client(&self) -> Result<Client> {
        let first = Cell::new(None);
        if self.chosen.get().is_none() {
            let (client, endpoint) = self.choose(self.config.role)?;
            let is_chosen = self.chosen.get_or_init(|| endpoint.clone()).address == endpoint.address;
            first.set(is_chosen.then_some(client));
        }
        let chosen = self.chosen.wait();
        self.route.connect(&chosen.address, |address| {
            let log_in =
                || Client::connect(&self.config, &Endpoint { address: address.clone(), ..chosen.clone() });
            let mut client = first.take().map_or_else(log_in, Ok)?;
            let [rows] = transaction::query(&mut client, [instance::OF_POSTGRES])?;
            let instance = rows
                .first()
                .map(|row| instance::parse(|at| row.get(at).and_then(Option::as_deref).unwrap_or_default()));
            Ok(Reached { peer: client.peer(), connection: client, instance })
        })
    }

    fn choose(&self, role: Role) -> Result<(Client, &Endpoint)> {
        let mut failure = Error::new("the URL names no host");
        for endpoint in &self.config.endpoints {
            match Client::connect(&self.config, endpoint) {
                Ok(mut client) => {
                    if has_role(&mut client, role)? {
                        return Ok((client, endpoint));
                    }
                    failure =
                        Error::new(format!("{} is not what target_session_attrs asks for", endpoint.address))
                            .with_help("list a host that is, or leave target_session_attrs out");
                }
                Err(error) if error.kind() == ErrorKind::Disconnected => failure = error,
                Err(error) => return Err(error),
            }
        }
        if role == Role::PreferStandby { self.choose(Role::Any) } else { Err(failure) }
    }
}

fn has_role(client: &mut Client, role: Role) -> Result<bool> {
    let read_only = "(pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool)";
    let condition = match role {
        Role::Any => return Ok(true),
        Role::ReadOnly => read_only,
        Role::ReadWrite => &format!("NOT {read_only}"),
        Role::Primary => "NOT pg_is_in_recovery()",
        Role::Standby | Role::PreferStandby => "pg_is_in_recovery()",
    };
    let [rows] = transaction::query(client, [&format!("SELECT WHERE {condition}")])?;
    Ok(!rows.is_empty())
}

impl Database for Postgres {
    fn address(&self) -> String {
        self.config.to_string()
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Session { client: self.client()?, log_readers: self.log_readers.clone() }))
    }

    fn one_server(&self) -> Option<&OneServer> {
        Some(&self.route.server)
    }

    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Ok(Box::new(write::PostgresWriter::new(self.client()?, options)?))
    }
}
