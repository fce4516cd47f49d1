//! Private servers on free loopback ports.

pub mod cluster;
mod folder;
mod mariadb;
mod pgbouncer;
mod postgres;
pub mod seaweed;
mod supervisor;
pub mod virtuoso;

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use crate::authority::Identity;
use crate::endpoint::{Endpoint, Engine, Flavor, find_client};
use crate::programs;
use folder::Folder;
use supervisor::{Launch, Supervisor};

const HOST: &str = "127.0.0.1";
const START_LIMIT: Duration = Duration::from_secs(180);

/// A running server. It stops when this value is dropped or this process ends, however that happens, so it
/// may also live in a `static`.
pub struct Server {
    // Declared first, so that the server stops before its folder goes.
    supervisor: Option<Supervisor>,
    endpoint: Endpoint,
    builder: ServerBuilder,
    folder: Folder,
}

#[derive(Clone)]
pub struct ServerBuilder {
    kind: Kind,
    settings: Vec<(String, String)>,
    hba: Option<String>,
    tls: Option<Identity>,
    programs: Option<PathBuf>,
    kept_in: Option<PathBuf>,
    copy_of: Option<Original>,
}

/// The PostgreSQL server whose base backup a new one starts from.
#[derive(Clone)]
struct Original {
    endpoint: Endpoint,
    is_followed: bool,
}

#[derive(Clone)]
enum Kind {
    Postgres,
    MariaDb,
    PgBouncer { upstream: Endpoint },
}

impl Server {
    /// PostgreSQL, with password authentication and `wal_level=logical`.
    pub fn postgres() -> ServerBuilder {
        ServerBuilder::new(Kind::Postgres)
    }

    /// MariaDB, or MySQL if [`ServerBuilder::programs`] names its folder or no MariaDB is installed.
    pub fn mariadb() -> ServerBuilder {
        ServerBuilder::new(Kind::MariaDb)
    }

    /// This very product, whichever of the two [`Server::mariadb`] would start.
    #[track_caller]
    pub fn of(flavor: Flavor) -> ServerBuilder {
        Server::mariadb().programs(match flavor {
            Flavor::MariaDb => programs::require(&["mariadbd"]).with_file_name(""),
            Flavor::MySql => programs::MYSQL_9.bin(),
        })
    }

    /// PgBouncer in transaction mode, for every database and user of `upstream`.
    pub fn pgbouncer(upstream: &Endpoint) -> ServerBuilder {
        ServerBuilder::new(Kind::PgBouncer { upstream: upstream.clone() })
    }

    /// The address, with the administrator's login.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn url(&self) -> String {
        self.endpoint.url()
    }

    pub fn port(&self) -> u16 {
        self.endpoint.port
    }

    /// Holds the data, the log and the Unix socket (`.s.PGSQL.PORT` or `mysql.sock`).
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn log(&self) -> String {
        self.folder.read(supervisor::LOG).unwrap_or_default()
    }

    /// The ancestor of all of the server's processes, while it runs.
    pub fn process_id(&self) -> Option<u32> {
        self.supervisor.as_ref().map(Supervisor::id)
    }

    /// Stops the server. A throwaway one stops as in a crash.
    pub fn stop(&mut self) {
        self.supervisor = None;
    }

    /// Stops the server if it runs, and starts it again with the same data and port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        if let Err(problem) = self.launch() {
            panic!("{problem}");
        }
    }

    fn launch(&mut self) -> Result<(), String> {
        let Server { builder, folder, endpoint, .. } = &*self;
        let launch: Launch = match &builder.kind {
            Kind::Postgres => postgres::prepare(builder, folder, endpoint),
            Kind::MariaDb => mariadb::prepare(builder, folder, endpoint),
            Kind::PgBouncer { upstream } => pgbouncer::prepare(builder, folder, endpoint, upstream),
        };
        let mut supervisor = Supervisor::spawn(&launch, folder);
        let deadline = Instant::now() + START_LIMIT;
        while let Err(refusal) = self.probe() {
            if supervisor.has_ended() || Instant::now() > deadline {
                return Err(format!("{} did not start: {refusal}\n{}", launch.program.display(), self.log()));
            }
            thread::sleep(Duration::from_millis(25));
        }
        self.supervisor = Some(supervisor);
        Ok(())
    }

    fn probe(&self) -> Result<(), String> {
        TcpStream::connect((HOST, self.port())).map_err(|error| error.to_string())?;
        self.endpoint.try_administer("SELECT 1").map(drop)
    }
}

impl ServerBuilder {
    fn new(kind: Kind) -> ServerBuilder {
        ServerBuilder {
            kind,
            settings: Vec::new(),
            hba: None,
            tls: None,
            programs: None,
            kept_in: None,
            copy_of: None,
        }
    }

    /// One of the server's own settings. It overrides ours. For MariaDB an empty value gives a bare `--name`.
    pub fn setting(mut self, name: &str, value: &str) -> ServerBuilder {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// The lines of PostgreSQL's `pg_hba.conf`. They do not apply to the administrator over TCP, who always
    /// logs in by password.
    pub fn hba(self, rules: &str) -> ServerBuilder {
        ServerBuilder { hba: Some(rules.into()), ..self }
    }

    /// Offers TLS with this identity, and trusts client certificates from the same authority.
    pub fn tls(self, identity: &Identity) -> ServerBuilder {
        ServerBuilder { tls: Some(identity.clone()), ..self }
    }

    /// Takes the server's programs from this `bin` folder.
    pub fn programs(self, folder: impl Into<PathBuf>) -> ServerBuilder {
        ServerBuilder { programs: Some(folder.into()), ..self }
    }

    /// Keeps the data in `folder`, using what an earlier server left there, and shuts down cleanly.
    pub fn kept_in(self, folder: impl Into<PathBuf>) -> ServerBuilder {
        ServerBuilder { kept_in: Some(folder.into()), ..self }
    }

    /// Makes PostgreSQL a streaming standby of `primary`.
    pub fn standby_of(self, primary: &Endpoint) -> ServerBuilder {
        ServerBuilder { copy_of: Some(Original { endpoint: primary.clone(), is_followed: true }), ..self }
    }

    /// Starts PostgreSQL from a backup of `original`, as a server that goes its own way.
    pub fn clone_of(self, original: &Endpoint) -> ServerBuilder {
        ServerBuilder { copy_of: Some(Original { endpoint: original.clone(), is_followed: false }), ..self }
    }

    /// Returns once the server answers queries.
    #[track_caller]
    pub fn start(self) -> Server {
        // Galera's rsync gives up root, and must still be able to write the folder.
        let is_galera = self.settings.iter().any(|(name, _)| name == "wsrep-on");
        let folder =
            Folder::create(self.kept_in.as_deref(), is_galera || !matches!(self.kind, Kind::MariaDb));
        if let Some(identity) = &self.tls {
            folder.install(identity);
        }
        let endpoint = self.endpoint(&folder);
        let mut server = Server { supervisor: None, endpoint, builder: self, folder };
        let mut tries_left = 5;
        loop {
            server.endpoint.port = free_port();
            match server.launch() {
                Ok(()) => return server,
                // Another process can take the port before the server binds it.
                Err(problem) if tries_left > 0 && problem.contains("already in use") => tries_left -= 1,
                Err(problem) => panic!("{problem}"),
            }
        }
    }

    fn endpoint(&self, folder: &Folder) -> Endpoint {
        let (engine, user) = match &self.kind {
            Kind::Postgres => (Engine::Postgres, "postgres"),
            Kind::MariaDb => (Engine::MariaDb, "root"),
            Kind::PgBouncer { upstream } => return Endpoint { host: HOST.into(), ..upstream.clone() },
        };
        let client = find_client(engine, self.programs.as_deref());
        Endpoint {
            engine,
            host: HOST.into(),
            port: 0,
            user: user.into(),
            password: self
                .copy_of
                .as_ref()
                .map_or_else(|| folder.password(), |of| of.endpoint.password.clone()),
            client,
        }
    }

    #[track_caller]
    fn program(&self, names: &[&str]) -> PathBuf {
        let Some(folder) = &self.programs else { return programs::require(names) };
        programs::find_in(folder, names)
            .unwrap_or_else(|| panic!("{} has no {}", folder.display(), names.join(" or ")))
    }

    /// `ours`, followed by the caller's settings, which win because every server takes the last.
    fn settings_after<'a>(&'a self, ours: &[(&'a str, &'a str)]) -> impl Iterator<Item = (&'a str, &'a str)> {
        ours.iter().copied().chain(self.settings.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }
}

fn free_port() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot listen on loopback");
    listener.local_addr().expect("a listener has an address").port()
}
