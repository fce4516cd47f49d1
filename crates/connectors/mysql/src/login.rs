//! The handshake: greeting, TLS and authentication.

use std::sync::atomic::Ordering;
use std::time::Duration;

use rowproof_model::{Error, ErrorKind, Result};
use rowproof_net::{Address, Password, PasswordCommand, Socket};

use super::address::{Encryption, PublicKey, Settings};
use super::error::{Refusal, malformed};
use super::fields::Fields;
use super::scramble;
use super::wire::Wire;

const LONG_PASSWORD: u32 = 1;
const FOUND_ROWS: u32 = 1 << 1;
const LONG_FLAG: u32 = 1 << 2;
const WITH_DATABASE: u32 = 1 << 3;
const PROTOCOL_41: u32 = 1 << 9;
const SSL: u32 = 1 << 11;
const TRANSACTIONS: u32 = 1 << 13;
const SECURE_CONNECTION: u32 = 1 << 15;
const PLUGIN_AUTH: u32 = 1 << 19;
const ATTRIBUTES: u32 = 1 << 20;

const NEEDED: u32 = PROTOCOL_41 | SECURE_CONNECTION | PLUGIN_AUTH;
/// Without local files and without several statements in one text, so a filter cannot add a statement.
const READER: u32 = NEEDED | LONG_PASSWORD | LONG_FLAG | TRANSACTIONS;
/// An UPDATE counts the rows that it matched, whether or not it changed them.
const WRITER: u32 = READER | FOUND_ROWS;

const MAX_PACKET: u32 = 1 << 30;
const UTF8MB4_GENERAL_CI: u8 = 45;
const NONCE_BYTES: usize = 20;
/// The longest honest login takes four: a switch, a demand for the password, a key and the verdict.
const MAX_ROUNDS: usize = 8;

/// How the greetings start of the releases that were built with yaSSL, or without elliptic-curve key exchange. MariaDB
/// puts `5.5.5-` before its version.
const WITH_OLD_TLS: [&str; 5] = ["5.6.", "5.7.", "5.5.5-10.1.", "5.5.5-10.2.", "5.5.5-10.3."];
const OLD_TLS_HELP: &str = "rowproof needs TLS 1.2 with ECDHE, which MySQL has from 8.0; reach an older server \
    through an ssh tunnel or an agent";

const NATIVE: &str = "mysql_native_password";
const CACHING_SHA2: &str = "caching_sha2_password";
const SHA256: &str = "sha256_password";
const CLEAR_TEXT: &str = "mysql_clear_password";
const ED25519: &str = "client_ed25519";

/// Logs in at `address`. The timeout is still running when this returns.
pub(super) fn log_in(settings: &Settings, address: &Address, timeout: Option<Duration>) -> Result<Wire> {
    log_in_with(READER, settings, address, timeout, PasswordCommand::password)
}

/// As `log_in`, and waits no longer than `patience` for a password command either.
pub(super) fn log_in_to_cancel(settings: &Settings, address: &Address, patience: Duration) -> Result<Wire> {
    log_in_with(READER, settings, address, Some(patience), |command| command.password_within(patience))
}

pub(super) fn log_in_to_write(settings: &Settings, address: &Address) -> Result<Wire> {
    log_in_with(WRITER, settings, address, settings.timeout, PasswordCommand::password)
}

fn log_in_with(
    abilities: u32,
    settings: &Settings,
    address: &Address,
    timeout: Option<Duration>,
    ask: impl FnOnce(&PasswordCommand) -> Result<Password>,
) -> Result<Wire> {
    let printed = settings.password_command.as_ref().map(ask).transpose()?;
    let password = printed.as_ref().map_or(&*settings.password, |password| password.expose().as_bytes());
    let (mut wire, wanted, challenge) = open(abilities, settings, address, timeout)?;
    let login = Login { settings, password };
    let proof = login.first_proof(&challenge, &wire.socket)?;
    wire.reply(&introduction(wanted, settings, &challenge.plugin, &proof))?;
    login.authenticate(&mut wire, challenge).map_err(|error| {
        if !settings.lacks_modern_tls.load(Ordering::Relaxed) {
            return error;
        }
        let help = error.help().unwrap_or_default().to_owned();
        error.with_help(format!("{help}. TLS was not used, as the server's is too old: {OLD_TLS_HELP}"))
    })?;
    Ok(wire)
}

/// Connects, and starts TLS if the settings and the server agree. Also returns the capabilities to ask for.
fn open(
    abilities: u32,
    settings: &Settings,
    address: &Address,
    timeout: Option<Duration>,
) -> Result<(Wire, u32, Challenge)> {
    let mut wire = Wire::new(Socket::connect(address, timeout)?);
    let Greeting { offered, may_have_old_tls, challenge } = Greeting::read(&mut wire)?;
    let mut wanted = abilities | offered & ATTRIBUTES;
    wanted |= if settings.database.is_some() { WITH_DATABASE } else { 0 };
    let (tls, is_optional) = match (&settings.encryption, offered & SSL != 0) {
        (Encryption::IfOffered(tls), true) => (tls, may_have_old_tls && !tls.has_client_certificate()),
        (Encryption::Required(tls), true) => (tls, false),
        (Encryption::Required(_), false) => {
            return Err(Error::new(format!("{address} does not offer TLS"))
                .with_help("turn TLS on in the server, or accept plain text with ssl-mode=DISABLED"));
        }
        _ => return Ok((wire, wanted, challenge)),
    };
    if is_optional && settings.lacks_modern_tls.load(Ordering::Relaxed) {
        return Ok((wire, wanted, challenge));
    }
    wire.reply(&preamble(wanted | SSL))?;
    let host = match &settings.address {
        Address::Tcp { host, .. } => host,
        Address::Unix(_) => "localhost",
    };
    match wire.socket.start_tls(tls, host) {
        Ok(()) => Ok((wire, wanted | SSL, challenge)),
        // A lost connection says nothing of the server's TLS.
        Err(error) if error.kind() == ErrorKind::Disconnected => Err(error),
        // To `PREFERRED`, TLS that cannot be used is TLS that is not offered.
        Err(error) if is_optional => {
            drop(wire);
            settings.lacks_modern_tls.store(true, Ordering::Relaxed);
            open(abilities, settings, address, timeout).map_err(|_| error)
        }
        Err(error) if may_have_old_tls => {
            let help = error.help().unwrap_or_default().to_owned();
            Err(error.with_help(format!("{help}. {OLD_TLS_HELP}, with ssl-mode=DISABLED")))
        }
        Err(error) => Err(error),
    }
}

struct Greeting {
    offered: u32,
    may_have_old_tls: bool,
    challenge: Challenge,
}

impl Greeting {
    fn read(wire: &mut Wire) -> Result<Greeting> {
        // Another protocol's banner would read as the length of a packet that never comes.
        if !matches!(wire.socket.peek(4)?, [_, _, 0, 0 | 1]) {
            return Err(malformed("a greeting"));
        }
        let packet = wire.read()?;
        match Refusal::parse(packet) {
            Some(refusal) => Err(refusal.into()),
            None => Greeting::parse(Fields(packet)).ok_or_else(|| malformed("a greeting")),
        }
    }

    fn parse(mut fields: Fields<'_>) -> Option<Greeting> {
        let (protocol, version, _id) = (fields.u8()?, fields.terminated(), fields.u32()?);
        let (nonce_start, _filler) = (fields.bytes(8)?, fields.u8()?);
        let (low, _charset_and_status, high) = (fields.u16()?, fields.bytes(3)?, fields.u16()?);
        let (nonce_length, _reserved) = (usize::from(fields.u8()?), fields.bytes(10)?);
        let nonce = [nonce_start, fields.bytes(nonce_length.saturating_sub(8).max(13))?].concat();
        // If the account needs another plugin, the server asks for it.
        let plugin = if fields.terminated() == CACHING_SHA2.as_bytes() { CACHING_SHA2 } else { NATIVE };
        let offered = u32::from(high) << 16 | u32::from(low);
        let challenge = Challenge { plugin: plugin.to_owned(), nonce };
        let may_have_old_tls = WITH_OLD_TLS.iter().any(|start| version.starts_with(start.as_bytes()));
        (protocol == 10 && offered & NEEDED == NEEDED).then_some(Greeting {
            offered,
            may_have_old_tls,
            challenge,
        })
    }
}

fn preamble(capabilities: u32) -> Vec<u8> {
    [&capabilities.to_le_bytes()[..], &MAX_PACKET.to_le_bytes(), &[UTF8MB4_GENERAL_CI], &[0; 23]].concat()
}

fn introduction(capabilities: u32, settings: &Settings, plugin: &str, proof: &[u8]) -> Vec<u8> {
    // A proof and our attributes are short enough for a length of one byte.
    let sized = |bytes: &[u8]| [&[bytes.len() as u8], bytes].concat();
    let mut packet = [preamble(capabilities), terminated(settings.user.as_bytes()), sized(proof)].concat();
    packet.extend(settings.database.iter().flat_map(|name| terminated(name.as_bytes())));
    packet.extend(terminated(plugin.as_bytes()));
    if capabilities & ATTRIBUTES != 0 {
        let version = env!("CARGO_PKG_VERSION");
        let pairs = ["program_name", "rowproof", "_client_name", "rowproof", "_client_version", version];
        packet.extend(sized(&pairs.map(|text| sized(text.as_bytes())).concat()));
    }
    packet
}

fn terminated(bytes: &[u8]) -> Vec<u8> {
    [bytes, &[0]].concat()
}

/// Answers a server's challenges. Some ask for the password itself, and the server may be an impostor.
struct Login<'a> {
    settings: &'a Settings,
    password: &'a [u8],
}

impl Login<'_> {
    fn authenticate(&self, wire: &mut Wire, mut challenge: Challenge) -> Result<()> {
        let asks_for_key = matches!(self.settings.public_key, PublicKey::FromServer);
        for _ in 0..MAX_ROUNDS {
            let packet = wire.read()?.to_vec();
            let proof = match (packet.as_slice(), challenge.plugin.as_str()) {
                ([0x00, ..], _) => return Ok(()),
                ([0xFE, switch @ ..], _) => {
                    let mut fields = Fields(switch);
                    let plugin = String::from_utf8_lossy(fields.terminated()).into_owned();
                    challenge = Challenge { plugin, nonce: fields.0.to_vec() };
                    self.first_proof(&challenge, &wire.socket)?
                }
                // The server knew the password from an earlier login, and its verdict follows.
                ([0x01, 3], CACHING_SHA2) => continue,
                // The server has not cached the account, as at its first login.
                ([0x01, 4], CACHING_SHA2) if wire.socket.is_encrypted() || is_local(&wire.socket) => {
                    self.for_sha256(&wire.socket)?
                }
                ([0x01, 4], CACHING_SHA2) => self.under_rsa(&challenge, &wire.socket, 2)?,
                ([0x01, key @ ..], CACHING_SHA2 | SHA256) if asks_for_key || is_local(&wire.socket) => {
                    scramble::encrypted(self.password, challenge.short_nonce()?, key)?
                }
                ([0x02, ..], _) => return Err(unsupported("a second factor")),
                _ => {
                    return Err(
                        Refusal::parse(&packet).map_or_else(|| malformed("a login step"), Error::from)
                    );
                }
            };
            wire.reply(&proof)?;
        }
        Err(malformed("a login step"))
    }

    fn first_proof(&self, challenge: &Challenge, socket: &Socket) -> Result<Vec<u8>> {
        let password = self.password;
        Ok(match challenge.plugin.as_str() {
            NATIVE | CACHING_SHA2 if password.is_empty() => Vec::new(),
            NATIVE => scramble::native(password, challenge.short_nonce()?),
            CACHING_SHA2 => scramble::caching_sha2(password, challenge.short_nonce()?),
            ED25519 => scramble::ed25519(password, &challenge.nonce),
            SHA256 | CLEAR_TEXT if password.is_empty() => terminated(password),
            SHA256 if socket.is_encrypted() => self.for_sha256(socket)?,
            SHA256 => self.under_rsa(challenge, socket, 1)?,
            CLEAR_TEXT => self.in_clear_text(socket)?,
            "" => return Err(unsupported("mysql_old_password")),
            other => return Err(unsupported(&other.escape_debug().to_string())),
        })
    }

    /// Whether the server's certificate was verified, or the user has said that it need not be.
    fn trusts_tls(&self) -> bool {
        self.settings.enables_cleartext
            || matches!(&self.settings.encryption, Encryption::Required(tls) if tls.verifies())
    }

    /// Over TLS or a socket, the SHA-256 plugins take the password as it is.
    fn for_sha256(&self, socket: &Socket) -> Result<Vec<u8>> {
        let trusts_any_server = matches!(self.settings.public_key, PublicKey::FromServer);
        if self.trusts_tls() || trusts_any_server || socket.address().is_on_this_machine() {
            return Ok(terminated(self.password));
        }
        Err(Error::new("the server asks for the password itself, and its certificate was not verified").with_help(
            "add ssl-ca=FILE, with a copy of ca.pem from the server's data folder, or ssl-mode=VERIFY_IDENTITY; or, \
             on a network that you trust, get-server-public-key=true. MySQL also asks this after a wrong password",
        ))
    }

    fn in_clear_text(&self, socket: &Socket) -> Result<Vec<u8>> {
        if is_local(socket) || socket.is_encrypted() && self.trusts_tls() {
            return Ok(terminated(self.password));
        }
        Err(if socket.is_encrypted() {
            Error::new("the server asks for the password in clear text, and its certificate was not verified")
                .with_help(
                    "connect with ssl-mode=VERIFY_IDENTITY, or with ssl-ca=FILE; or, on a network that you trust, \
                     with enable-cleartext-plugin=true",
                )
        } else {
            Error::new("the server asks for the password in clear text, without TLS")
                .with_help("connect with ssl-mode=VERIFY_IDENTITY")
        })
    }

    /// The encrypted password, or else `request`, which asks for the key.
    fn under_rsa(&self, challenge: &Challenge, socket: &Socket, request: u8) -> Result<Vec<u8>> {
        match &self.settings.public_key {
            PublicKey::Pem(key) => scramble::encrypted(self.password, challenge.short_nonce()?, key),
            PublicKey::Unknown if !is_local(socket) => {
                Err(Error::new("the server asks for the password itself, without TLS").with_help(
                    "connect with TLS, or give the server's RSA key as server-public-key-path=FILE; or, on a \
                     network that you trust, add get-server-public-key=true",
                ))
            }
            _ => Ok(vec![request]),
        }
    }
}

fn is_local(socket: &Socket) -> bool {
    matches!(socket.address(), Address::Unix(_))
}

struct Challenge {
    plugin: String,
    nonce: Vec<u8>,
}

impl Challenge {
    /// Without the NUL that follows it.
    fn short_nonce(&self) -> Result<&[u8]> {
        self.nonce.get(..NONCE_BYTES).ok_or_else(|| malformed("a login step"))
    }
}

fn unsupported(method: &str) -> Error {
    Error::new(format!("the account logs in with {method}, which rowproof does not support"))
        .with_help(format!("use an account with {CACHING_SHA2}, {NATIVE}, {SHA256} or ed25519"))
}
