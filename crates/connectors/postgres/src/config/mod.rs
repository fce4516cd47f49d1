//! Where and how to connect, resolved once and with libpq's meanings.

pub mod keywords;
mod parameters;
mod passfile;
pub(super) mod url;

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rowproof_model::{Error, Result};
use rowproof_net::{Address, Password, PasswordCommand, Tls, TlsOptions, TlsVersion, Verify, stall_limit};

pub use self::parameters::Environment;
use self::parameters::Parameters;

const DEFAULT_PORT: u16 = 5432;
const DEFAULT_TIMEOUT_SECONDS: u64 = 10;
/// libpq's default is one of these, chosen when it is built.
const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/run/postgresql", "/tmp"];

pub struct Config {
    /// Tried in order.
    pub endpoints: Vec<Endpoint>,
    pub user: String,
    /// Takes the place of each endpoint's password.
    pub password_command: Option<PasswordCommand>,
    pub database: String,
    pub application_name: String,
    pub options: Option<String>,
    pub timeout: Option<Duration>,
    pub stall_limit: Option<Duration>,
    pub encryption: Encryption,
    pub tls: Option<Tls>,
    pub channel_binding: Demand,
    /// The ways in which the server may have us log in, by their names in `require_auth`.
    pub logins: Vec<&'static str>,
    /// Whether `require_auth` names the plain password, which may then go to a server that is not verified.
    pub expects_cleartext: bool,
    pub role: Role,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub address: Address,
    /// The name that TLS verifies, which differs from the address under `hostaddr`.
    pub host: String,
    /// Or why the password file was ignored, which matters only if the server asks for a password.
    pub password: Result<Option<Password>, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encryption {
    Never,
    IfServerInsists,
    IfOffered,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    Disable,
    Prefer,
    Require,
}

/// Which of several hosts will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

const ROLES: [(&str, Role); 6] = [
    ("any", Role::Any),
    ("read-write", Role::ReadWrite),
    ("read-only", Role::ReadOnly),
    ("primary", Role::Primary),
    ("standby", Role::Standby),
    ("prefer-standby", Role::PreferStandby),
];
const LOGINS: [&str; 7] = ["password", "md5", "scram-sha-256", "none", "gss", "sspi", "oauth"];
const TLS_VERSIONS: [(&str, u8); 4] = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
const DEMANDS: [(&str, Demand); 3] =
    [("disable", Demand::Disable), ("prefer", Demand::Prefer), ("require", Demand::Require)];
const SSL_MODES: [(&str, (Encryption, Verify)); 6] = [
    ("disable", (Encryption::Never, Verify::Nothing)),
    ("allow", (Encryption::IfServerInsists, Verify::Nothing)),
    ("prefer", (Encryption::IfOffered, Verify::Nothing)),
    ("require", (Encryption::Always, Verify::Nothing)),
    ("verify-ca", (Encryption::Always, Verify::Ca)),
    ("verify-full", (Encryption::Always, Verify::CaAndHost)),
];

impl Config {
    pub fn resolve(address: &str, environment: Environment<'_>) -> Result<Config> {
        let environment = &|name: &str| environment(name).filter(|value| !value.is_empty());
        let parameters = Parameters::gather(&url::parse(address)?, environment)?;
        parameters.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
        let user = user(&parameters, environment)?;
        let database = parameters.get("dbname").unwrap_or(&user).to_owned();
        let (encryption, tls_options) = tls_options(&parameters)?;
        let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
        Ok(Config {
            endpoints: endpoints(&parameters, &database, &user)?,
            user,
            password_command: None,
            database,
            application_name: name.unwrap_or("rowproof").to_owned(),
            options: parameters.get("options").map(str::to_owned),
            timeout: timeout(&parameters)?,
            stall_limit: stall_limit("stall_timeout", parameters.get("stall_timeout"))?,
            encryption,
            tls: (encryption != Encryption::Never).then(|| Tls::new(&tls_options)).transpose()?,
            channel_binding: parameters.choice("channel_binding", &DEMANDS)?.unwrap_or(Demand::Prefer),
            logins: logins(&parameters)?,
            expects_cleartext: parameters
                .get("require_auth")
                .is_some_and(|list| list.split(',').any(|name| name == "password")),
            role: parameters.choice("target_session_attrs", &ROLES)?.unwrap_or(Role::Any),
        })
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = self.endpoints.iter().map(|endpoint| {
            let place = endpoint.address.to_string().replace('/', "%2F");
            let place = place.replace("%2F.s.PGSQL.", ":");
            place.strip_suffix(&format!(":{DEFAULT_PORT}")).unwrap_or(&place).to_owned()
        });
        write!(f, "postgres://{}/{}", places.collect::<Vec<_>>().join(","), self.database)
    }
}

fn user(parameters: &Parameters, environment: Environment<'_>) -> Result<String> {
    let given = parameters.get("user").map(str::to_owned);
    given.or_else(|| ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(environment)).ok_or_else(|| {
        Error::new("the URL names no user")
            .with_help("write it as postgres://USER@HOST/DATABASE, or set PGUSER")
    })
}

fn timeout(parameters: &Parameters) -> Result<Option<Duration>> {
    let seconds =
        parameters.get("connect_timeout").map_or(Ok(DEFAULT_TIMEOUT_SECONDS), str::parse).map_err(|_| {
            Error::new("connect_timeout is not a whole number of seconds")
                .with_help("give one, or 0 for no limit")
        })?;
    Ok((seconds > 0).then(|| Duration::from_secs(seconds)))
}

/// `require_auth` lists either the logins that are allowed or, each after a `!`, those that are not.
fn logins(parameters: &Parameters) -> Result<Vec<&'static str>> {
    let Some(list) = parameters.get("require_auth") else { return Ok(LOGINS.to_vec()) };
    let forbids = list.starts_with('!');
    let names = list.split(',').map(|name| if forbids { name.strip_prefix('!') } else { Some(name) });
    let names: Option<Vec<&str>> = names.map(|name| name.filter(|name| LOGINS.contains(name))).collect();
    let names = names.ok_or_else(|| {
        Error::new("require_auth is not a list of logins")
            .with_help(format!("list some of {}, with a ! before all or none", LOGINS.join(", ")))
    })?;
    Ok(LOGINS.into_iter().filter(|login| names.contains(login) != forbids).collect())
}

fn only_tls_version(parameters: &Parameters) -> Result<Option<TlsVersion>> {
    let least = parameters.choice("ssl_min_protocol_version", &TLS_VERSIONS)?.unwrap_or(2).max(2);
    match (least, parameters.choice("ssl_max_protocol_version", &TLS_VERSIONS)?.unwrap_or(3)) {
        (2, 3) => Ok(None),
        (2, 2) => Ok(Some(TlsVersion::V1_2)),
        (3, 3) => Ok(Some(TlsVersion::V1_3)),
        _ => Err(Error::new("ssl_max_protocol_version leaves no version of TLS to use")
            .with_help("raise it to TLSv1.2 or later, and to at least ssl_min_protocol_version")),
    }
}

fn tls_options(parameters: &Parameters) -> Result<(Encryption, TlsOptions)> {
    let given = |name| parameters.get(name).map(PathBuf::from);
    let default = |name| parameters.home_file(&format!(".postgresql/{name}"), name);
    let system_roots = parameters.get("sslrootcert") == Some("system");
    let (encryption, verify) = parameters.choice("sslmode", &SSL_MODES)?.unwrap_or(match system_roots {
        true => (Encryption::Always, Verify::CaAndHost),
        false => (Encryption::IfOffered, Verify::Nothing),
    });
    let ca_file =
        given("sslrootcert").or_else(|| default("root.crt").filter(|_| encryption == Encryption::Always));
    let ca_file = ca_file.filter(|_| !system_roots);
    let verify = match (verify, &ca_file) {
        (Verify::CaAndHost, _) => Verify::CaAndHost,
        (_, Some(_)) => Verify::Ca,
        (Verify::Nothing, None) if !system_roots => Verify::Nothing,
        // Anyone can get a certificate from a public CA, so only its host name proves anything.
        (_, None) => {
            return Err(Error::new("the system's CAs can be trusted only under sslmode=verify-full")
                .with_help(
                    "use sslmode=verify-full, or give your own CA's certificate as sslrootcert=FILE",
                ));
        }
    };
    // The usual negotiation reaches the same servers, but this one promises that nothing goes in plain text.
    let is_direct = parameters.choice("sslnegotiation", &[("postgres", false), ("direct", true)])?;
    if is_direct == Some(true) && encryption != Encryption::Always {
        return Err(
            Error::new("sslnegotiation=direct needs TLS").with_help("use sslmode=require or stricter")
        );
    }
    let presents = parameters.choice("sslcertmode", &[("allow", true), ("disable", false)])? != Some(false);
    let client_certificate = given("sslcert").or_else(|| default("postgresql.crt")).filter(|_| presents);
    let client_key = given("sslkey").or_else(|| client_certificate.as_ref().and(default("postgresql.key")));
    let options = TlsOptions {
        verify,
        ca_file,
        client_certificate,
        client_key: client_key.filter(|_| presents),
        only_version: only_tls_version(parameters)?,
        hides_name: parameters.get("sslsni") == Some("0"),
    };
    Ok((encryption, options))
}

fn endpoints(parameters: &Parameters, database: &str, user: &str) -> Result<Vec<Endpoint>> {
    let list = |name| parameters.get(name).unwrap_or_default().split(',').collect::<Vec<_>>();
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = hosts.len().max(addresses.len());
    if [&hosts, &addresses, &ports].iter().any(|list| list.len() != 1 && list.len() != count) {
        return Err(Error::new("the lists of hosts and ports differ in length")
            .with_help("give one port for all hosts, or one for each"));
    }
    let passfile = parameters.get("passfile").map(PathBuf::from);
    let passfile = passfile.or_else(|| parameters.home_file(".pgpass", "pgpass.conf"));
    let each = hosts.iter().cycle().zip(addresses.iter().cycle()).zip(ports.iter().cycle()).take(count);
    each.map(|((host, hostaddr), port)| {
        let port = parse_port(port)?;
        let (place, host) = match (*host, *hostaddr) {
            (only, "") | ("", only) => (only, only),
            (host, hostaddr) => (hostaddr, host),
        };
        let host = if host.is_empty() || SOCKET_FOLDERS.contains(&host) { "localhost" } else { host };
        let password = match (parameters.get("password"), &passfile) {
            (Some(password), _) => Ok(Some(Password::new(password))),
            (None, Some(path)) => passfile::look_up(path, [host, &port.to_string(), database, user]),
            (None, None) => Ok(None),
        };
        Ok(Endpoint { address: address(place, port), host: host.to_owned(), password })
    })
    .collect()
}

fn parse_port(text: &str) -> Result<u16> {
    if text.is_empty() {
        return Ok(DEFAULT_PORT);
    }
    text.parse()
        .map_err(|_| Error::new("the port is not a number up to 65535").with_help("check port and PGPORT"))
}

fn address(place: &str, port: u16) -> Address {
    let socket_in = |folder: &str| Path::new(folder).join(format!(".s.PGSQL.{port}"));
    let tcp = |host: &str| Address::Tcp { host: host.to_owned(), port };
    if place.is_empty() {
        let socket = SOCKET_FOLDERS.into_iter().map(socket_in).find(|socket| socket.exists());
        socket.map_or_else(|| tcp("localhost"), Address::Unix)
    } else if Path::new(place).is_absolute() {
        Address::Unix(socket_in(place))
    } else {
        tcp(place)
    }
}
