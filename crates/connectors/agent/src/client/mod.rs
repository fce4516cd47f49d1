//! The connector for a database behind an agent. All its connections share one agent, which is started when the
//! first is opened, and again if it has died.

mod child;
mod connection;
mod keys;
mod peer;
mod session;
mod writer;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rowproof_model::{
    Advice, Connection, Database, Error, ErrorKind, Instance, OneServer, Result, Table, TableName, Via,
    WriteOptions, Writer,
};
use rowproof_net::PasswordCommand;

use super::host::THIS_HOST;
use super::message::{Call, Opening};
use super::{Registry, lock, via};
use connection::AgentConnection;
use keys::Spellings;
pub use peer::Peer;
use session::Session;
use writer::AgentWriter;

const TIMEOUT_VARIABLE: &str = "ROWPROOF_AGENT_TIMEOUT";
const TIMEOUT: Duration = Duration::from_secs(30);

type Launch = Box<dyn Fn() -> Result<Peer> + Send + Sync>;

/// `address` is opened on the agent's host, and reports call it `shown`. Starts nothing. `password_command` is run
/// here, at each login.
pub fn open(
    registry: Registry,
    (address, shown): (String, String),
    via: &Via,
    password_command: Option<&str>,
) -> Result<Arc<dyn Database>> {
    via::check(via)?;
    let (via, timeout) = (via.clone(), timeout()?);
    let launch = Box::new(move || Peer::start(&via, timeout));
    Ok(with_launch(registry, address, shown, password_command.map(PasswordCommand::new), launch))
}

/// As `open`, for an agent that `launch` starts.
pub fn with_launch(
    registry: Registry,
    address: String,
    shown: String,
    password_command: Option<PasswordCommand>,
    launch: Launch,
) -> Arc<dyn Database> {
    let (peer, advised, spellings, server) = Default::default();
    let remote =
        Remote { registry, address, shown, password_command, launch, peer, advised, spellings, server };
    Arc::new(AgentDatabase(Arc::new(remote)))
}

fn timeout() -> Result<Duration> {
    let Some(given) = std::env::var_os(TIMEOUT_VARIABLE) else { return Ok(TIMEOUT) };
    let seconds =
        given.to_str().and_then(|text| text.parse().ok()).filter(|it| (0.1..=86_400.0).contains(it));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| {
        Error::new(format!("{TIMEOUT_VARIABLE} is not a number of seconds"))
            .with_help("give it one from 0.1 to 86400, or unset it")
    })
}

struct AgentDatabase(Arc<Remote>);

struct Remote {
    registry: Registry,
    address: String,
    shown: String,
    password_command: Option<PasswordCommand>,
    launch: Launch,
    /// The latest agent, or why the first did not start: asking again could mean another prompt for a password.
    peer: Mutex<Option<Result<Arc<Peer>>>>,
    /// How each file is read, which a new agent must be told.
    advised: Mutex<BTreeMap<TableName, (Advice, Table)>>,
    spellings: Spellings,
    /// Where the last connection went, which a new agent must keep to.
    server: Mutex<Option<Instance>>,
}

impl Remote {
    fn peer(&self) -> Result<Arc<Peer>> {
        let mut latest = lock(&self.peer);
        let peer = match &*latest {
            None => (self.launch)().map(Arc::new).map_err(|error| match error.kind() {
                ErrorKind::Disconnected => error.with_kind(ErrorKind::Other),
                _ => error,
            }),
            Some(Ok(peer)) if peer.line.fault().is_some() => Ok(self.start_again()?),
            Some(known) => return known.clone(),
        };
        latest.insert(peer).clone()
    }

    fn start_again(&self) -> Result<Arc<Peer>> {
        let (peer, advised) = (Arc::new((self.launch)()?), lock(&self.advised).clone());
        if advised.is_empty() {
            return Ok(peer);
        }
        let session = self.open(Arc::clone(&peer), None)?;
        for (name, (advice, then)) in advised {
            let now: Option<Table> = session.call(&Call::Advise(name, advice))?;
            if now.is_none_or(|now| now.storage != then.storage || now.columns != then.columns) {
                return Err(Error::new(format!("{} changed while the agent was away", then.name.name))
                    .with_help("wait until it has been written, and start a new run"));
            }
        }
        Ok(peer)
    }

    fn open(&self, peer: Arc<Peer>, writing: Option<WriteOptions>) -> Result<Session> {
        let password = self.password_command.as_ref().map(PasswordCommand::password).transpose()?;
        let password = password.map(|password| password.expose().to_owned());
        let session = Session::new(peer)?;
        let (address, server) = (self.address.clone(), lock(&self.server).clone());
        let reached =
            session.call(&Opening { address, password, client_host: *THIS_HOST, writing, server })?;
        *lock(&self.server) = reached;
        Ok(session)
    }
}

impl Database for AgentDatabase {
    fn address(&self) -> String {
        self.0.shown.clone()
    }

    fn instance(&self) -> Option<Instance> {
        lock(&self.0.server).clone()
    }

    fn connect(&self) -> Result<Box<dyn Connection>> {
        let session = self.0.open(self.0.peer()?, None)?;
        Ok(Box::new(AgentConnection { session, remote: Arc::clone(&self.0) }))
    }

    fn writer(&self, options: &WriteOptions) -> Result<Box<dyn Writer>> {
        Ok(Box::new(AgentWriter(self.0.open(self.0.peer()?, Some(*options))?)))
    }

    /// The agent keeps its connections on one server, and `instance` says which.
    fn one_server(&self) -> Option<&OneServer> {
        None
    }
}
