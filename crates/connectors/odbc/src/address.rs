//! `odbc:NAME=VALUE;NAME={VALUE};...`, and which of it may be shown.

use std::time::Duration;

use rowproof_model::{Error, Result};

const HELP: &str = "write it as 'odbc:DSN=NAME;UID=USER' or 'odbc:Driver={NAME};Server=HOST;...', in quotes for \
                    the shell, and put braces around a value that holds a semicolon";
const DEFAULT_LOGIN_TIMEOUT: Duration = Duration::from_secs(15);

/// Our own attribute, by which the user says that masks show them real values. No driver is given it.
const TRUST_MASKS: &str = "TrustMasks";

/// Parts of the names under which drivers take secrets.
const SECRET_WORDS: [&str; 9] =
    ["pwd", "passw", "passphrase", "passcode", "secret", "token", "credential", "key", "jwt"];
const USER_NAMES: [&str; 5] = ["uid", "user", "username", "user id", "userid"];
/// The names that say where the database is.
const LOCATION_NAMES: [&str; 16] = [
    "dsn",
    "filedsn",
    "driver",
    "server",
    "servername",
    "servernode",
    "host",
    "hostname",
    "address",
    "port",
    "port_no",
    "database",
    "databasename",
    "db",
    "dbq",
    "dbalias",
];

/// No `Debug`: it may hold a password.
#[derive(Clone)]
pub(super) struct Attributes(Vec<Attribute>);

#[derive(Clone)]
pub struct Attribute {
    pub name: String,
    /// As it was written, with any braces, since drivers differ on whether they take them.
    written: String,
}

impl Attribute {
    fn is(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.name.eq_ignore_ascii_case(name))
    }

    pub fn value(&self) -> String {
        let inner = self.written.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        inner.map_or_else(|| self.written.trim().to_owned(), |inner| inner.replace("}}", "}"))
    }

    /// A value may also hold a login of its own, as `pqopt={password=...}` and `DBQ=user/password@host` do.
    fn is_secret(&self) -> bool {
        let (name, value) = (self.name.to_lowercase(), self.written.to_lowercase());
        let names_a_secret = |text: &str| SECRET_WORDS.iter().any(|word| text.contains(word));
        names_a_secret(&name)
            || name == "pass"
            || value.rsplit_once('=').is_some_and(|(before, _)| names_a_secret(before))
            || value.rsplit_once('@').is_some_and(|(before, _)| before.contains(['/', ':']))
    }
}

impl Attributes {
    /// No error repeats any of `address`, as a stray piece may be part of a password.
    pub fn parse(address: &str) -> Result<Attributes> {
        let wrong = |what: &str| Error::new(format!("the ODBC connection string {what}")).with_help(HELP);
        let rest = address.split_once(':').map_or("", |(_, rest)| rest);
        if rest.contains('\0') || rest.len() > i16::MAX as usize / 2 {
            return Err(wrong("is too long, or holds a NUL"));
        }
        let all = Attributes(attributes(rest).map_err(wrong)?);
        if all.get(&["driver", "dsn", "filedsn"]).is_none() {
            return Err(wrong("names neither a Driver nor a DSN"));
        }
        all.login_timeout().and(all.trusts_masks()).map(|_| all)
    }

    /// The first value under any of `names`.
    pub fn get(&self, names: &[&str]) -> Option<String> {
        self.0.iter().find(|attribute| attribute.is(names)).map(Attribute::value)
    }

    pub fn user(&self) -> Option<String> {
        self.get(&USER_NAMES)
    }

    pub fn login_timeout(&self) -> Result<Duration> {
        let Some(given) = self.get(&["LoginTimeout"]) else { return Ok(DEFAULT_LOGIN_TIMEOUT) };
        let seconds = given.parse::<u16>().ok().filter(|seconds| *seconds > 0);
        seconds.map(|seconds| Duration::from_secs(seconds.into())).ok_or_else(|| {
            Error::new("LoginTimeout is not a number of seconds").with_help("write it as LoginTimeout=30")
        })
    }

    pub fn trusts_masks(&self) -> Result<bool> {
        match self.get(&[TRUST_MASKS]).map(|given| given.to_lowercase()).as_deref() {
            None | Some("no") => Ok(false),
            Some("yes") => Ok(true),
            Some(_) => {
                Err(Error::new("TrustMasks is neither yes nor no").with_help("write it as TrustMasks=yes"))
            }
        }
    }

    /// For reports.
    pub fn location(&self) -> String {
        format!("odbc:{}", self.joined(|attribute| attribute.is(&LOCATION_NAMES) && !attribute.is_secret()))
    }

    /// The same for two addresses that differ only in their login, or in the order and case of their names.
    pub fn fingerprint(&self) -> u128 {
        let is_login = |attribute: &Attribute| {
            attribute.is(&USER_NAMES) || attribute.is(&["pwd", "password", TRUST_MASKS])
        };
        let kept = self.0.iter().filter(|attribute| !is_login(attribute));
        let mut parts = Vec::from_iter(kept.map(|kept| {
            // Of a secret, only the host that may follow it.
            let value = kept.value();
            let host = || value.rsplit_once('@').map_or("", |(_, host)| host);
            format!("{}={}", kept.name.to_lowercase(), if kept.is_secret() { host() } else { &value })
        }));
        parts.sort();
        xxhash_rust::xxh3::xxh3_128(parts.join(";").as_bytes())
    }

    pub fn with_password(mut self, password: &str) -> Attributes {
        self.0.retain(|attribute| !attribute.is(&["pwd", "password"]));
        let is_plain = !password.contains([';', '{', '}', '+', '%', '=', ' ']);
        let written = if is_plain { password.to_owned() } else { in_braces(password) };
        self.0.push(Attribute { name: "PWD".to_owned(), written });
        self
    }

    /// For the driver manager alone. The user's own attributes win over `defaults`.
    pub fn connection_string(&self, defaults: &[(&str, &str)]) -> String {
        let absent = defaults.iter().filter(|(name, _)| self.get(&[name]).is_none());
        let given = self.joined(|attribute| !attribute.is(&[TRUST_MASKS]));
        absent.fold(given, |all, (name, value)| format!("{all};{name}={value}"))
    }

    /// What must be taken out of a driver's messages, longest first.
    pub fn secrets(&self) -> Vec<String> {
        let secret = self.0.iter().filter(|attribute| attribute.is_secret());
        let mut all = Vec::from_iter(secret.flat_map(|secret| [secret.written.clone(), secret.value()]));
        all.retain(|secret| !secret.is_empty());
        all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        all
    }

    fn joined(&self, keep: impl Fn(&Attribute) -> bool) -> String {
        let kept = self.0.iter().filter(|attribute| keep(attribute));
        Vec::from_iter(kept.map(|Attribute { name, written }| format!("{name}={written}"))).join(";")
    }
}

/// In braces a value may hold a semicolon, and its own closing braces are doubled. JDBC's properties do the same.
pub fn in_braces(value: &str) -> String {
    format!("{{{}}}", value.replace('}', "}}"))
}

/// The `NAME=VALUE` pairs between semicolons, or else what is wrong with `text`.
pub fn attributes(mut text: &str) -> Result<Vec<Attribute>, &'static str> {
    let mut all = Vec::new();
    while let Some(start) = text.find(|c: char| c != ';' && !c.is_whitespace()) {
        let (name, after) = (text[start..].split_once('='))
            .filter(|(name, _)| !name.is_empty() && !name.contains(';'))
            .ok_or("has a part that is not NAME=VALUE")?;
        let written;
        (written, text) = split_value(after.trim_start())
            .ok_or("has a value in braces that does not end with its closing brace")?;
        all.push(Attribute { name: name.trim().to_owned(), written: written.to_owned() });
    }
    Ok(all)
}

/// The value at the start of `text`, as it is written, and what follows it.
fn split_value(text: &str) -> Option<(&str, &str)> {
    if !text.starts_with('{') {
        return Some(text.split_once(';').unwrap_or((text, "")));
    }
    let end = text.replace("}}", "__").find('}')?;
    let (value, rest) = text.split_at_checked(end + 1)?;
    (rest.trim_start().is_empty() || rest.trim_start().starts_with(';')).then_some((value, rest))
}

pub(crate) fn without_password(address: &str) -> Result<String> {
    Ok(format!("odbc:{}", Attributes::parse(address)?.joined(|attribute| !attribute.is_secret())))
}

pub(crate) fn location(address: &str) -> Result<String> {
    Attributes::parse(address).map(|all| all.location())
}

/// How its tables' identities begin if the server cannot say which it is, and another host would take the same
/// words to mean another server.
pub(crate) fn identity_on_this_host(address: &str) -> Option<String> {
    let all = Attributes::parse(address).ok()?;
    let location = all.location().to_lowercase();
    let is_own = ["dsn=", "localhost", "127.0.0.1", "::1", "=/"].iter().any(|mark| location.contains(mark));
    is_own.then(|| format!("odbc/{:x}/", all.fingerprint()))
}
