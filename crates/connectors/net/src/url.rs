//! Splits `scheme://user:password@host:port,host:port/database?name=value`.
//!
//! In a malformed URL any part may be a piece of the password, so errors quote next to nothing.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rowproof_model::{Error, Result};

const ESCAPE_HELP: &str = "write it as scheme://user:password@host:port/database?name=value, \
    with @ / ? & % inside a part as %40 %2F %3F %26 %25";
/// The whole URL is read once for each.
const MOST_AT_SIGNS: usize = 64;

/// Text that `Debug` does not show.
#[derive(Clone, PartialEq, Eq, derive_more::Debug)]
#[debug("Password(..)")]
pub struct Password(String);

impl Password {
    pub fn new(text: impl Into<String>) -> Self {
        Password(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// A name, an address without brackets, or a socket's path; empty where only a port was given.
    pub name: String,
    pub port: Option<u16>,
}

/// Every part is percent-decoded, and an empty one is `None`. `Display` and `Debug` show no password.
#[derive(Clone, PartialEq, Eq, derive_more::Debug)]
#[debug("{self}")]
pub struct Url {
    /// In lower case.
    pub scheme: String,
    pub user: Option<String>,
    /// From before the `@`, or from a `password` parameter, which wins.
    pub password: Option<Password>,
    pub hosts: Vec<Host>,
    pub database: Option<String>,
    /// In order, without `password`.
    pub parameters: Vec<(String, String)>,
}

impl Url {
    /// A parameter other than `password` is an error unless `is_known` accepts its name. Knowing the names
    /// also tells a `?` in a password from the one that starts the parameters.
    pub fn parse(text: &str, is_known: impl Fn(&str) -> bool) -> Result<Url> {
        let (scheme, rest) = text
            .split_once("://")
            .filter(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(is_name_character))
            .ok_or_else(|| malformed("it does not start with a scheme and ://"))?;
        if rest.matches('@').count() > MOST_AT_SIGNS {
            return Err(malformed("it has too many @"));
        }
        let splits = rest.match_indices('@').map(|(at, _)| (&rest[..at], &rest[at + 1..]));
        let (mut readings, mut failure) = (Vec::new(), None);
        for (login, place) in std::iter::once(("", rest)).chain(splits).filter(|(login, _)| is_login(login)) {
            match read(scheme, login, place, &is_known) {
                Ok(url) => readings.push((url, place)),
                // The last reading takes the most for a password, so its error can quote none of it.
                Err(error) => failure = Some(error),
            }
        }
        let several = readings.len() > 1;
        match readings.into_iter().next() {
            Some((_, place)) if several && cut(place, '?').0.contains('@') => {
                Err(malformed("it is not clear which @ ends the password"))
            }
            Some((url, _)) => Ok(url),
            None => Err(failure.unwrap_or_else(|| malformed("it has no host"))),
        }
    }

    /// Under one of its engine's schemes, and without the port where that is the `usual` one.
    pub fn spelled_as(mut self, scheme: &str, usual: u16) -> String {
        scheme.clone_into(&mut self.scheme);
        self.hosts.iter_mut().for_each(|host| host.port = host.port.filter(|&port| port != usual));
        self.to_string()
    }

    /// The URL as it could be given again, with the password coming from somewhere else.
    pub fn without_password(&self) -> String {
        const PART: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
        const HOST: &AsciiSet = &PART.remove(b':');
        const VALUE: &AsciiSet = &PART.remove(b'/').remove(b':').remove(b',');
        let part = |text: &Option<String>| Some(utf8_percent_encode(text.as_ref()?, PART).to_string());
        let host = |host: &Host| Host { name: utf8_percent_encode(&host.name, HOST).to_string(), ..*host };
        let place = Url {
            user: part(&self.user),
            hosts: self.hosts.iter().map(host).collect(),
            database: part(&self.database),
            parameters: Vec::new(),
            ..self.clone()
        };
        let open = self.parameters.iter().filter(|(name, _)| !name.contains("password"));
        let pairs: Vec<_> =
            open.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, VALUE))).collect();
        if pairs.is_empty() { place.to_string() } else { format!("{place}?{}", pairs.join("&")) }
    }

    /// For a connector alone: never to be shown or stored.
    pub fn with_password(&self) -> String {
        let bare = self.without_password();
        let Some(password) = &self.password else { return bare };
        let separator = if bare.contains('?') { '&' } else { '?' };
        format!("{bare}{separator}password={}", utf8_percent_encode(password.expose(), NON_ALPHANUMERIC))
    }

    /// Takes SQLAlchemy's driver out of a scheme such as `mysql+pymysql`.
    pub fn take_driver(&mut self) -> Option<String> {
        let (engine, driver) = self.scheme.split_once('+')?;
        let driver = driver.to_owned();
        self.scheme = engine.to_owned();
        Some(driver)
    }

    /// The last value given for `name`.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// Shows only what says where the database is.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://", self.scheme)?;
        if let Some(user) = &self.user {
            write!(f, "{user}@")?;
        }
        for (index, Host { name, port }) in self.hosts.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            if name.contains(':') {
                write!(f, "{comma}[{name}]")?;
            } else {
                write!(f, "{comma}{}", name.replace('/', "%2F"))?;
            }
            if let Some(port) = port {
                write!(f, ":{port}")?;
            }
        }
        if let Some(database) = &self.database {
            write!(f, "/{database}")?;
        }
        let places = ["host", "hostaddr", "port", "dbname", "socket", "service"];
        let shown = self.parameters.iter().filter(|(name, _)| places.contains(&name.as_str()));
        for (index, (name, value)) in shown.enumerate() {
            write!(f, "{}{name}={value}", if index == 0 { '?' } else { '&' })?;
        }
        Ok(())
    }
}

fn is_login(login: &str) -> bool {
    !cut(login, ':').0.contains(['/', '?', '[', '=', ';', '&'])
}

fn read(scheme: &str, login: &str, place: &str, is_known: &impl Fn(&str) -> bool) -> Result<Url> {
    let (user, password) = cut(login, ':');
    let (place, query) = cut(place, '?');
    let (hosts, database) = cut(place, '/');
    // `db&password=x` and `db;password=x` are slips for `db?password=x`.
    if database.contains(['/', '=']) {
        return Err(malformed("the database name has a / or an = in it"));
    }
    let mut url = Url {
        scheme: scheme.to_ascii_lowercase(),
        user: decode_part(user)?,
        password: decode_part(password)?.map(Password),
        hosts: hosts.split(',').filter(|host| !host.is_empty()).map(read_host).collect::<Result<_>>()?,
        database: decode_part(database)?,
        parameters: Vec::new(),
    };
    read_parameters(query, is_known, &mut url)?;
    Ok(url)
}

fn read_host(text: &str) -> Result<Host> {
    let bad_host = || malformed("the host is not a name, an address or an [IPv6 address]");
    let (name, port) = match text.strip_prefix('[') {
        Some(rest) => match rest.split_once(']').ok_or_else(bad_host)? {
            (name, "") => (name, ""),
            (name, port) => (name, port.strip_prefix(':').ok_or_else(bad_host)?),
        },
        None => cut(text, ':'),
    };
    if !name.chars().all(|c| is_name_character(c) || matches!(c, '%' | ':')) {
        return Err(bad_host());
    }
    let port = match port {
        "" => None,
        _ => Some(port.parse().map_err(|_| malformed("the port is not a number up to 65535"))?),
    };
    Ok(Host { name: decode(name)?, port })
}

fn read_parameters(query: &str, is_known: &impl Fn(&str) -> bool, url: &mut Url) -> Result<()> {
    let mut after_password = false;
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) =
            pair.split_once('=').ok_or_else(|| malformed("a parameter has no = and value"))?;
        let name = decode(name)?;
        let is_password = name.to_ascii_lowercase().contains("password");
        if name == "password" {
            url.password = decode_part(value)?.map(Password);
        } else if !is_known(&name) {
            // It may be the tail of a password that has an & in it.
            return Err(if after_password || !name.chars().all(is_name_character) {
                malformed("it has an unknown parameter")
            } else {
                Error::new(format!("the URL has an unknown parameter, `{name}`"))
                    .with_help("check its spelling, or leave it out")
            });
        } else if !is_password && value.to_ascii_lowercase().contains("password=") {
            return Err(malformed("its parameters are not separated by &"));
        } else {
            url.parameters.push((name, decode(value)?));
        }
        after_password |= is_password;
    }
    Ok(())
}

fn cut(text: &str, separator: char) -> (&str, &str) {
    text.split_once(separator).unwrap_or((text, ""))
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '+')
}

fn decode(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(malformed("a % escape in it does not give text")),
    }
}

fn decode_part(text: &str) -> Result<Option<String>> {
    Ok(Some(decode(text)?).filter(|text| !text.is_empty()))
}

fn malformed(why: &str) -> Error {
    Error::new(format!("cannot read the URL: {why}")).with_help(ESCAPE_HELP)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Url> {
        Url::parse(text, |name| ["user", "host", "sslmode"].contains(&name))
    }

    #[test]
    fn every_part_is_split_and_decoded() {
        let url =
            parse("Postgres://a%40b:p%2Fw@[::1]:5433,db2,%2Ftmp:1/my%20db?user=me@corp&sslmode=x").unwrap();
        assert_eq!(url.password, Some(Password::new("p/w")));
        assert_eq!(url.parameter("user"), Some("me@corp"));
        assert_eq!(url.hosts[0], Host { name: "::1".into(), port: Some(5433) });
        assert_eq!(url.to_string(), "postgres://a@b@[::1]:5433,db2,%2Ftmp:1/my db");
        assert_eq!(parse("postgres:///db?host=/tmp").unwrap().to_string(), "postgres:///db?host=/tmp");
        assert_eq!(parse("mysql://h:1/db?user=me@corp").unwrap().to_string(), "mysql://h:1/db");
    }

    #[test]
    fn passwords_need_no_escapes_where_one_reading_fits() {
        for password in ["p@ss", "p#ss", "p/ss", "p?ss", "a@b/c", "12/34", "a@b?c=d", "p:s%", "@@", "1?a=b"] {
            let url = parse(&format!("mysql://me:{password}@host:1/db?sslmode=x")).unwrap();
            assert_eq!(url.password, Some(Password::new(password)));
            assert_eq!(url.to_string(), "mysql://me@host:1/db");
        }
    }

    #[test]
    fn a_url_without_its_password_leads_to_the_same_host() {
        for host in ["a%2Cb", "%2Fmy%20sockets", "%2Fa%40b%3Fc", "[fe80::1%25ab0]:1"] {
            let url = parse(&format!("postgres://me:x@{host}/db")).unwrap();
            assert_eq!(url.without_password(), format!("postgres://me@{host}/db"));
        }
    }

    #[test]
    fn an_ambiguous_url_is_refused() {
        assert!(parse("mysql://me:a@b/c@d").unwrap_err().to_string().contains("which @"));
        assert!(parse(&format!("mysql://me:{}h", "a@".repeat(50_000))).is_err());
    }

    #[test]
    fn no_error_or_display_form_shows_a_password() {
        for text in [
            "mysql://me:SECRET@host/db",
            "mysql://me:SECRET",
            "mysql://me:SECRET/db",
            "mysql:/me:SECRET@host/db",
            "me:SECRET@mysql://host",
            "mysql://me:SECRET@host:port/db",
            "mysql://me:SECRET@[::1/db",
            "mysql://me:SECRET%ff@host/db",
            "mysql://me:a@b?SECRET=d@host:port",
            "mysql://host/db?password=SECRET",
            "mysql://host/db?PASSWORD=SECRET",
            "mysql://host/db?password=a&SECRET",
            "mysql://host/db?password=a&SECRET=b",
            "mysql://host/db?password:SECRET=",
            "mysql://host/db&password=SECRET",
            "mysql://host;password=SECRET@x",
            "mysql://host/db?host=a?password=SECRET",
        ] {
            let shown = format!("{:?}", parse(text));
            assert!(!shown.contains("SECRET"), "{text} gave {shown}");
        }
    }
}
