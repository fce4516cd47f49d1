//! From an open socket to a session that is ready for queries: TLS, then authentication.

use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;
use rowproof_model::{Error, Result};
use rowproof_net::{Address, PasswordCommand, Socket};

use super::error::{Failure, ServerError, garbled};
use super::wire::{Announced, Cursor, Wire};
use crate::config::{Config, Demand, Encryption, Endpoint};

/// Far above any real message of a login, and far below what another protocol's bytes would claim.
const LONGEST_MESSAGE: usize = 30_000;

const OLDEST_VERSION: u32 = 10;

const AUTHENTICATED: i32 = 0;
const CLEARTEXT: i32 = 3;
const MD5: i32 = 5;
const SASL: i32 = 10;
const SASL_CONTINUE: i32 = 11;
const SASL_FINAL: i32 = 12;

/// Returns the session, and the key that cancels its queries.
pub fn log_in(
    config: &Config,
    endpoint: &Endpoint,
    parameter: Option<(&str, &str)>,
) -> Result<(Wire, Vec<u8>)> {
    // Before the socket is opened, so that a slow command does not use up the time for the login.
    let printed = config.password_command.as_ref().map(PasswordCommand::password).transpose()?;
    let endpoint = &printed.map_or_else(
        || endpoint.clone(),
        |password| Endpoint { password: Ok(Some(password)), ..endpoint.clone() },
    );
    let attempt = |encryption| -> Result<_, Failure> {
        let mut login =
            Login { wire: Wire::new(open(config, endpoint, encryption, config.timeout)?), config, endpoint };
        let key = login.run(parameter)?;
        login.wire.socket.finish_login(config.stall_limit)?;
        check_version(&login.wire.announced)?;
        Ok((login.wire, key))
    };
    let attempt = |encryption| super::despite_conflicts(|| attempt(encryption));
    let result = match attempt(config.encryption) {
        Err(Failure::Server(error))
            if error.sqlstate == "28000" && config.encryption == Encryption::IfServerInsists =>
        {
            attempt(Encryption::IfOffered)
        }
        result => result,
    };
    result.map_err(|failure| match failure {
        Failure::Server(error) => {
            Error::from(*error).context(format_args!("cannot log in to {}", endpoint.address))
        }
        Failure::Other(error) => error,
    })
}

/// A proxy may announce no version.
fn check_version(server: &Announced) -> Result<()> {
    if (1..OLDEST_VERSION).contains(&server.major_version()) {
        let version = server.version.escape_debug();
        return Err(Error::new(format!(
            "the server is PostgreSQL {version}, and the oldest that rowproof reads is {OLDEST_VERSION}"
        ))
        .with_help("upgrade the server, or export its tables as CSV files and compare those"));
    }
    Ok(())
}

/// Connects, and starts TLS if `encryption` and the server agree. As in libpq, never on a Unix socket.
pub fn open(
    config: &Config,
    endpoint: &Endpoint,
    encryption: Encryption,
    timeout: Option<Duration>,
) -> Result<Socket> {
    let mut socket = Socket::connect(&endpoint.address, timeout)?;
    let (Some(tls), Address::Tcp { .. }, Encryption::IfOffered | Encryption::Always) =
        (&config.tls, &endpoint.address, encryption)
    else {
        return Ok(socket);
    };
    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    socket.send(&request)?;
    match socket.take(1)? {
        b"S" => socket.start_tls(tls, &endpoint.host)?,
        b"N" if encryption == Encryption::IfOffered => {}
        b"N" => {
            return Err(Error::new(format!(
                "{} does not offer TLS, which sslmode requires",
                endpoint.address
            ))
            .with_help("turn ssl on in the server, or use sslmode=disable to connect unencrypted"));
        }
        _ => return Err(garbled()),
    }
    Ok(socket)
}

struct Login<'a> {
    wire: Wire,
    config: &'a Config,
    endpoint: &'a Endpoint,
}

impl Login<'_> {
    fn run(&mut self, parameter: Option<(&str, &str)>) -> Result<Vec<u8>, Failure> {
        let config = self.config;
        let always = [
            ("user", config.user.as_str()),
            ("database", &config.database),
            ("application_name", &config.application_name),
            ("client_encoding", "UTF8"),
        ];
        let options = config.options.as_deref().map(|options| ("options", options));
        self.wire
            .send(|out| frontend::startup_message(always.into_iter().chain(options).chain(parameter), out))?;
        self.authenticate()?;
        let mut key = Vec::new();
        loop {
            match self.receive()? {
                (b'K', body) => key = body,
                (b'Z', _) => return Ok(key),
                _ => return Err(garbled().into()),
            }
        }
    }

    fn receive(&mut self) -> Result<(u8, Vec<u8>), Failure> {
        match self.wire.receive_at_most(LONGEST_MESSAGE)? {
            (b'E', body) => Err(ServerError::parse(body).into()),
            (tag, body) => Ok((tag, body.to_vec())),
        }
    }

    fn request(&mut self) -> Result<(i32, Vec<u8>), Failure> {
        let (b'R', body) = self.receive()? else { return Err(garbled().into()) };
        let mut cursor = Cursor(&body);
        Ok((cursor.i32().ok_or_else(garbled)?, cursor.0.to_vec()))
    }

    fn expect(&mut self, wanted: i32) -> Result<Vec<u8>, Failure> {
        let (code, data) = self.request()?;
        if code == wanted { Ok(data) } else { Err(garbled().into()) }
    }

    fn authenticate(&mut self) -> Result<(), Failure> {
        let request = self.request()?;
        self.check_allowed(request.0)?;
        match request {
            (SASL, mechanisms) => self.scram(&mechanisms)?,
            _ if self.config.channel_binding == Demand::Require => return Err(unbound().into()),
            (AUTHENTICATED, _) => return Ok(()),
            (CLEARTEXT, _) if !self.may_send_cleartext() => return Err(unverified().into()),
            (CLEARTEXT, _) => self.send_password(&self.password()?)?,
            (MD5, salt) => {
                let salt = salt.try_into().map_err(|_| garbled())?;
                self.send_password(&md5_hash(
                    self.config.user.as_bytes(),
                    self.password()?.as_bytes(),
                    salt,
                ))?;
            }
            _ => return Err(unsupported().into()),
        }
        self.expect(AUTHENTICATED).map(drop)
    }

    fn check_allowed(&self, request: i32) -> Result<()> {
        let login = match request {
            AUTHENTICATED => "none",
            CLEARTEXT => "password",
            MD5 => "md5",
            SASL => "scram-sha-256",
            _ => return Err(unsupported()),
        };
        if self.config.logins.contains(&login) {
            return Ok(());
        }
        Err(Error::new(format!("the server's login is `{login}`, which require_auth does not allow"))
            .with_help("check that this is the right server, and its pg_hba.conf; or change require_auth"))
    }

    /// Anyone who poses as the server can ask for the password itself.
    fn may_send_cleartext(&self) -> bool {
        let is_verified =
            self.wire.socket.is_encrypted() && self.config.tls.as_ref().is_some_and(|tls| tls.verifies());
        is_verified || self.config.expects_cleartext || self.endpoint.address.is_on_this_machine()
    }

    fn send_password(&mut self, password: &str) -> Result<()> {
        self.wire.send(|out| frontend::password_message(password.as_bytes(), out))
    }

    fn scram(&mut self, mechanisms: &[u8]) -> Result<(), Failure> {
        let (mechanism, binding) = self.choose(mechanisms)?;
        let mut scram = ScramSha256::new(self.password()?.as_bytes(), binding);
        let unproven = |error| {
            Error::new(format!("{} did not prove that it knows the password: {error}", self.endpoint.address))
                .with_help("check that this is the right server, and use sslmode=verify-full")
        };
        self.wire.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out))?;
        scram.update(&self.expect(SASL_CONTINUE)?).map_err(unproven)?;
        self.wire.send(|out| frontend::sasl_response(scram.message(), out))?;
        Ok(scram.finish(&self.expect(SASL_FINAL)?).map_err(unproven)?)
    }

    fn choose(&self, mechanisms: &[u8]) -> Result<(&'static str, ChannelBinding)> {
        let offers =
            |name: &str| mechanisms.split(|byte| *byte == 0).any(|offered| offered == name.as_bytes());
        let demand = self.config.channel_binding;
        match self.wire.socket.channel_binding().filter(|_| demand != Demand::Disable) {
            Some(hash) if offers(SCRAM_SHA_256_PLUS) => {
                Ok((SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash)))
            }
            _ if demand == Demand::Require => Err(unbound()),
            _ if !offers(SCRAM_SHA_256) => Err(unsupported()),
            Some(_) => Ok((SCRAM_SHA_256, ChannelBinding::unrequested())),
            None => Ok((SCRAM_SHA_256, ChannelBinding::unsupported())),
        }
    }

    fn password(&self) -> Result<String> {
        let help = "put it in the URL, in PGPASSWORD or in ~/.pgpass";
        let help = match &self.endpoint.password {
            Ok(Some(password)) => return Ok(password.expose().to_owned()),
            Ok(None) => help.to_owned(),
            Err(ignored) => format!("{help}; {ignored}"),
        };
        let (address, user) = (&self.endpoint.address, &self.config.user);
        Err(Error::new(format!("{address} asks for the password of {user}, and none was given"))
            .with_help(help))
    }
}

fn unverified() -> Error {
    Error::new("the server asks for the password in clear text, and its certificate was not verified")
        .with_help(
            "connect with sslmode=verify-full; or, on a network that you trust, with require_auth=password",
        )
}

fn unbound() -> Error {
    Error::new("channel_binding=require is set, and the server's login does not use channel binding")
        .with_help("it needs TLS and scram-sha-256 in pg_hba.conf; or use channel_binding=prefer")
}

fn unsupported() -> Error {
    Error::new("the server asks for a kind of login, such as Kerberos or OAuth, that is not supported")
        .with_help("allow this user a password or a client certificate in pg_hba.conf")
}
