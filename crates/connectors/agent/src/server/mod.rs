//! The agent: one database, and a thread for each connection that its client opens to it.
//!
//! A read-only agent refuses to open a session that writes, and is no sandbox. The client chooses the address, and
//! its filters are SQL, in which a read-only transaction does not stop a function such as `dblink_exec`.

mod reading;
mod writing;

use std::io::{Read, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rowproof_model::{Cancel, Database, Error, OneServer, Result};
use rowproof_net::{Password, PasswordCommand};

use super::greeting::{self, AGENT, CLIENT, Unheard, Wait};
use super::host::{Marker, THIS_HOST};
use super::line::{Channel, Fault, Line};
use super::message::Opening;
use super::{Registry, lock};

const GREETING_TIME: Duration = Duration::from_secs(60);
const LEAST_TIMEOUT: Duration = Duration::from_millis(100);
const MOST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
/// How long the servers have to take a cancel, once the client is gone.
const WINDING_DOWN: Duration = Duration::from_secs(10);

pub struct Agent {
    line: Arc<Line>,
    service: Arc<Service>,
    /// Hears nothing, and is disconnected once the service is dropped.
    idle: mpsc::Receiver<()>,
}

/// Held by each connection's thread and by each cancel that is under way.
struct Service {
    registry: Registry,
    read_only: bool,
    host: u64,
    opened: Mutex<Option<(String, Arc<dyn Database>)>>,
    password: Arc<Mutex<Option<Password>>>,
    _busy: mpsc::Sender<()>,
}

impl Agent {
    /// Greets the client, and from then on serves it on other threads.
    pub fn start(
        registry: Registry,
        input: Box<dyn Read + Send>,
        output: Box<dyn Write + Send>,
        read_only: bool,
    ) -> Result<Agent> {
        Agent::start_on(registry, *THIS_HOST, (input, output), read_only)
    }

    pub(super) fn start_on(
        registry: Registry,
        host: u64,
        (input, mut output): (Box<dyn Read + Send>, Box<dyn Write + Send>),
        read_only: bool,
    ) -> Result<Agent> {
        greeting::say(&mut output, AGENT, None).map_err(|_| ungreeted(Unheard::Ended))?;
        let (input, timeout) =
            greeting::hear(input, CLIENT, Wait::from_now(GREETING_TIME)).map_err(ungreeted)?;
        let timeout = timeout.unwrap_or(GREETING_TIME).clamp(LEAST_TIMEOUT, MOST_TIMEOUT);
        let ((_busy, idle), (opened, password)) = (mpsc::channel(), Default::default());
        let service = Arc::new(Service { registry, read_only, host, opened, password, _busy });
        let weak = Arc::downgrade(&service);
        // Whatever ends a thread, or keeps it from starting, drops its channel and so tells the client.
        let accept = move |channel: Channel| {
            let serve =
                |service: Arc<Service>| std::thread::Builder::new().spawn(move || service.serve(&channel));
            drop(weak.upgrade().map(serve));
        };
        Ok(Agent { line: Line::start(input, output, timeout, Some(Box::new(accept))), service, idle })
    }

    /// Makes `wait` return, as if the client had gone.
    pub fn stopper(&self) -> Arc<dyn Cancel> {
        self.line.clone()
    }

    /// Returns once the client is gone, and its queries are cancelled.
    pub fn wait(self) -> Result<()> {
        let fault = self.line.wait();
        drop(self.service);
        let _ = self.idle.recv_timeout(WINDING_DOWN);
        match fault {
            Fault::Ended => Ok(()),
            Fault::Silent(time) => Err(Error::new(format!("the client has sent nothing for {time:?}"))
                .with_help("check the network; its queries have been cancelled")),
            _ => Err(Error::new("the client sent something other than rowproof's protocol")
                .with_help("the command must pass standard input on unchanged, without a terminal")),
        }
    }
}

fn ungreeted(why: Unheard) -> Error {
    match why {
        Unheard::Version(theirs) => {
            Error::new(format!("the client is {theirs}, and this agent is {}", greeting::own_version()))
                .with_help("install the same version on both hosts")
        }
        _ => Error::new("no client greeted this agent on its standard input").with_help(
            "name this command in --source-via or --target-via; `docker exec` and `kubectl exec` need -i",
        ),
    }
}

impl Service {
    fn serve(self: Arc<Self>, channel: &Channel) -> Result<(), Fault> {
        let opening: Opening = channel.hear()?;
        let refuse = |error: Error| channel.reply::<()>(Err(error), false);
        let accept = |database: &dyn Database| {
            channel.reply(Ok(database.one_server().and_then(OneServer::known)), true)
        };
        let Some(options) = &opening.writing else {
            let marker = Marker::new(self.registry, &opening.address, self.host, opening.client_host);
            return self.database(&opening).and_then(|it| Ok((it.connect()?, it))).map_or_else(
                refuse,
                |(connection, database)| {
                    accept(&*database)?;
                    reading::serve(channel, &self.awaited(connection.canceller()), connection, &marker)
                },
            );
        };
        if self.read_only {
            return refuse(
                Error::new("the agent was started with --read-only, and refuses to write").with_help(
                    "give --target-via a command without it, or write the fix to a file with --script",
                ),
            );
        }
        self.database(&opening).and_then(|it| Ok((it.writer(options)?, it))).map_or_else(
            refuse,
            |(writer, database)| {
                accept(&*database)?;
                writing::serve(channel, &self.awaited(writer.canceller()), writer)
            },
        )
    }

    /// The connections share one, so that they see the same files.
    fn database(&self, opening: &Opening) -> Result<Arc<dyn Database>> {
        if let Some(password) = &opening.password {
            *lock(&self.password) = Some(Password::new(password));
        }
        let mut opened = lock(&self.opened);
        if let Some((_, database)) = opened.as_ref().filter(|(address, _)| *address == opening.address) {
            return Ok(Arc::clone(database));
        }
        let password = opening.password.as_ref().map(|_| PasswordCommand::relayed(self.password.clone()));
        let database = rowproof_hashing::around((self.registry.open)(&opening.address, password)?);
        if let Some((one_server, known)) = database.one_server().zip(opening.server.clone()) {
            one_server.admit(known);
        }
        *opened = Some((opening.address.clone(), Arc::clone(&database)));
        Ok(database)
    }

    fn awaited(self: &Arc<Self>, canceller: Arc<dyn Cancel>) -> Arc<dyn Cancel> {
        Arc::new(Awaited { canceller, _service: Arc::clone(self) })
    }
}

/// Keeps the agent from ending before its cancel has been sent.
struct Awaited {
    canceller: Arc<dyn Cancel>,
    _service: Arc<Service>,
}

impl Cancel for Awaited {
    fn cancel(&self) {
        self.canceller.cancel();
    }

    fn awaited_lock(&self) -> Option<String> {
        self.canceller.awaited_lock()
    }
}

fn malformed() -> Error {
    Error::new("the agent was sent a malformed request").with_help("install the same build on both hosts")
}
