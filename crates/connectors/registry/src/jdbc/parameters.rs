//! A JDBC URL's parameters.

use percent_encoding::percent_decode_str;
use rowproof_model::jdbc::Login;
use rowproof_model::{Error, Result};

/// A parameter with one of these in its name protects the link, or picks the server or the rows. It is never ignored.
const WEIGHTY: &[&str] = &[
    "ssl",
    "tls",
    "cert",
    "trust",
    "keystore",
    "gss",
    "auth",
    "socketfactory",
    "proxy",
    "pipe",
    "host",
    "port",
    "dbname",
    "database",
    "service",
    "sessionvariables",
    "initsql",
    "servertype",
    "servername",
    "alternateserver",
    "failoverpartner",
    "instance",
    "encrypt",
    "security",
    "kerberos",
    "wallet",
    "token",
    "tns",
    "currentschema",
];

pub(super) type Pairs = Vec<(&'static str, String)>;

/// Those that have not been translated yet.
pub(super) struct Parameters {
    pairs: Vec<(String, String)>,
    /// If so, any name may be the tail of a password that was not escaped.
    had_password: bool,
}

impl Parameters {
    /// `PLACE?name=value&name=value`
    pub(super) fn of_query(rest: &str) -> (&str, Parameters) {
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, "true"));
            (name.trim().to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned())
        });
        (location, Parameters { pairs: pairs.collect(), had_password: false })
    }

    /// `name=value;name={val;ue}`
    pub(super) fn of_properties(rest: &str) -> Result<Parameters> {
        let broken = |_| {
            Error::new("the JDBC URL's properties cannot be read")
                .with_help("write ;NAME=VALUE, with a value that holds a semicolon in {braces}")
        };
        let attributes = rowproof_odbc::attributes(rest).map_err(broken)?;
        let pairs = attributes.iter().map(|it| (it.name.clone(), it.value())).collect();
        Ok(Parameters { pairs, had_password: false })
    }

    pub(super) fn set_login(&mut self, user: &str, password: &str) {
        self.pairs.extend(
            [("user", user), ("password", password)].map(|(name, value)| (name.into(), value.into())),
        );
    }

    /// The user and the password, from `apart` or else from the URL.
    pub(super) fn login(&mut self, apart: Option<Login<'_>>) -> Result<(String, String)> {
        let (user, password) = (self.take("user").or(self.take("userName")), self.take("password"));
        self.had_password = password.is_some();
        match apart {
            None => Ok((user.unwrap_or_default(), password.unwrap_or_default())),
            Some(login) if user.or(password).is_none() => {
                Ok((login.user.to_owned(), login.password.to_owned()))
            }
            Some(_) => Err(Error::new("it holds a login").with_help("move that to <UserId> and <Password>")),
        }
    }

    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        self.pairs
            .extract_if(.., |(given, _)| given.eq_ignore_ascii_case(name))
            .last()
            .map(|(_, value)| value)
    }

    pub(super) fn take_if(&mut self, name: &str, value: &str) -> bool {
        let is_it = |pair: &mut (String, String)| {
            pair.0.eq_ignore_ascii_case(name) && pair.1.eq_ignore_ascii_case(value)
        };
        self.pairs.extract_if(.., is_it).count() > 0
    }

    pub(super) fn switch(&mut self, name: &str) -> Result<Option<bool>> {
        let neither = |_| Error::new(format!("{name} is not a switch")).with_help("write true or false");
        self.take(name).map(|value| value.to_ascii_lowercase().parse().map_err(neither)).transpose()
    }

    pub(super) fn renamed(&mut self, names: &[(&str, &'static str)]) -> Pairs {
        names.iter().filter_map(|&(theirs, ours)| Some((ours, self.take(theirs)?))).collect()
    }

    /// The names of those that can be ignored, if all can.
    pub(super) fn rest(self) -> Result<Vec<String>> {
        let names: Vec<_> = self.pairs.into_iter().map(|(name, _)| name).collect();
        let is_weighty = |name: &&String| WEIGHTY.iter().any(|word| name.to_ascii_lowercase().contains(word));
        let Some(name) = names.iter().find(is_weighty) else { return Ok(names) };
        let which =
            if self.had_password { "a parameter".to_owned() } else { format!("the parameter {name}") };
        Err(Error::new(format!("{which} has no equivalent here, and is not safe to ignore")).with_help(
            "leave it out; for TLS give sslMode and serverSslCert, or sslmode and sslrootcert, with PEM files; \
             or write an odbc: address in the driver's own words",
        ))
    }
}
