//! `adbc:DRIVER?option=value`, `duckdb:PATH`, or a DuckDB file's bare path.

use std::path::Path;
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rowproof_entry::plain_path;
use rowproof_model::{Error, Result};

use super::secrets::{self, Url};
use super::{CONNECTOR, DUCKDB};

/// Before an option's name, it says that the value is the name of an environment variable.
const FROM_VARIABLE: &str = "env.";
/// Long enough for a login through a browser.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'&');
/// `parse` refuses all but the first two as they are, and a driver's folder may have them in its name.
const ESCAPED_IN_DRIVER: &AsciiSet =
    &CONTROLS.add(b'%').add(b'?').add(b':').add(b'@').add(b'=').add(b';').add(b'&');
/// Without these two, a value is not taken as written.
const ESCAPED_IN_URL: &AsciiSet = &ESCAPED.add(b':').add(b'@');

/// Engines that have a connector of their own, whose ADBC drivers change values or are untried.
const NATIVE: [&str; 3] = ["sqlite", "mysql", "mariadb"];

/// No `Debug`: it may hold secrets.
#[derive(Clone)]
pub(crate) struct Address {
    /// A name, a manifest or a library.
    pub driver: String,
    options: Vec<(String, String)>,
}

/// The text is never repeated, since any part of it may be a password.
fn malformed(what: &str) -> Error {
    Error::new(format!("the ADBC address {what}"))
        .with_help("write it as adbc:DRIVER?OPTION=VALUE&OPTION=VALUE, with %26 for an & within a value")
}

fn decoded(text: &str) -> Result<String> {
    let text = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    text.map(String::from).ok_or_else(|| malformed("holds a % code that is not text"))
}

/// A URL has % codes of its own, which are the driver's to read.
fn is_taken_as_written(name: &str, value: &str) -> bool {
    name == "uri" && (value.contains("://") || value.contains('@'))
}

pub(crate) fn refuse_native(name: &str) -> Result<()> {
    let name = name.to_lowercase();
    NATIVE.iter().find(|engine| name.contains(**engine)).map_or(Ok(()), |engine| {
        Err(Error::new(format!(
            "{engine} is not read through ADBC, whose types cannot hold all of its values"
        ))
        .with_help(format!("give a {engine}: address")))
    })
}

impl Address {
    pub fn parse(text: &str) -> Result<Address> {
        let rest = text.split_once(':').map_or(text, |(_, rest)| rest);
        if DUCKDB.claims(text) {
            return Address::of_file(rest.strip_prefix("//").unwrap_or(rest));
        } else if !CONNECTOR.claims(text) {
            return Address::of_file(text);
        }
        let (driver, query) = rest.split_once('?').unwrap_or((rest, ""));
        if driver.is_empty() || driver.contains([':', '@', '=', ';', '&']) {
            return Err(malformed("does not start with a driver's name or path"));
        }
        let mut address = Address { driver: decoded(driver)?, options: Vec::new() };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            let pair = pair.split_once('=').filter(|(name, _)| !name.is_empty() && is_name(name));
            let (name, value) = pair.ok_or_else(|| malformed("holds something other than OPTION=VALUE"))?;
            let value = if is_taken_as_written(name, value) { value.to_owned() } else { decoded(value)? };
            address.options.retain(|(earlier, _)| earlier != name);
            address.options.push((name.to_owned(), value));
        }
        address.check().map(|()| address)
    }

    fn of_file(path: &str) -> Result<Address> {
        // Other tools put a token after a `?`.
        let path = plain_path(path).ok().filter(|path| !path.contains(['?', '\0'])).ok_or_else(|| {
            Error::new("the address is not a plain path")
                .with_help("write it as duckdb:PATH, without parameters")
        })?;
        Ok(Address { driver: "duckdb".to_owned(), options: vec![("path".to_owned(), path.to_owned())] })
    }

    fn check(&self) -> Result<()> {
        refuse_native(self.driver_name())?;
        self.connect_timeout()?;
        for (name, value) in &self.options {
            if name.starts_with(FROM_VARIABLE) {
                if value.is_empty() || !value.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                    return Err(malformed(&format!("gives `{name}` something other than a variable's name")));
                }
            } else if !is_secret(name) {
                Url::split(value).check().map_err(|error| error.context(format!("the option `{name}`")))?;
            }
            if name.ends_with("use_high_precision") && !matches!(value.as_str(), "true" | "enabled") {
                return Err(Error::new(format!("`{name}` would have the driver round numbers"))
                    .with_help("leave the option out"));
            }
        }
        Ok(())
    }

    pub fn option(&self, wanted: &str) -> Option<&str> {
        self.options.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    pub fn connect_timeout(&self) -> Result<Duration> {
        self.option("connect_timeout").map_or(Ok(CONNECT_TIMEOUT), |seconds| {
            let seconds = seconds.parse::<u32>().ok().filter(|&seconds| seconds > 0);
            let seconds = seconds.ok_or_else(|| malformed("has a connect_timeout that is not in seconds"))?;
            Ok(Duration::from_secs(seconds.into()))
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.options
            .iter()
            .filter(|(name, _)| name.starts_with(FROM_VARIABLE))
            .map(|(_, value)| value.as_str())
    }

    /// The same address, with its variables' values. `password` takes the place of any other.
    pub fn resolved(&self, password: Option<&str>) -> Result<Address> {
        let mut resolved = Address { driver: self.driver.clone(), options: Vec::new() };
        for (name, value) in &self.options {
            match name.strip_prefix(FROM_VARIABLE) {
                Some(name) => resolved.set(name, &variable(value)?),
                None => resolved.set(name, value),
            }
        }
        password.inspect(|password| resolved.set("password", password));
        Ok(resolved)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.take(name);
        self.options.push((name.to_owned(), value.to_owned()));
    }

    pub fn take(&mut self, wanted: &str) -> Option<String> {
        let at = self.options.iter().position(|(name, _)| name == wanted)?;
        Some(self.options.remove(at).1)
    }

    pub fn options(&self) -> &[(String, String)] {
        &self.options
    }

    pub fn is_driver_a_path(&self) -> bool {
        self.driver.contains(['/', '\\', '.'])
    }

    /// Without its folder.
    pub fn driver_name(&self) -> &str {
        self.driver.rsplit('/').next().unwrap_or_default()
    }

    /// Some options must be chosen before the driver can be asked what it is.
    pub fn names_driver(&self, word: &str) -> bool {
        let names = [self.driver_name(), self.option("entrypoint").unwrap_or_default()];
        names.iter().any(|name| name.to_lowercase().contains(word))
    }

    pub fn file(&self) -> Option<&str> {
        self.option("path").filter(|_| self.names_driver("duckdb"))
    }

    pub fn anchored(mut self, folder: &Path) -> Address {
        let whole = |path: &str| Path::new(&folder.join(path)).components().collect::<std::path::PathBuf>();
        if let Some(path) = self.file().map(whole) {
            self.set("path", &path.to_string_lossy());
        }
        // A bare `libdriver.so` is looked for on the library path.
        if self.driver.contains('/') || self.driver.ends_with(".toml") {
            self.driver = whole(&self.driver).to_string_lossy().into_owned();
        }
        self
    }

    /// The values that no message may repeat.
    pub fn secrets(&self) -> Vec<String> {
        let of = |(name, value): &(String, String)| match is_secret(name) {
            true => vec![value.clone()],
            false => Url::split(value).secrets(),
        };
        self.options.iter().flat_map(of).collect()
    }

    pub fn without_secrets(&self) -> Address {
        self.keeping(|name| !is_secret(name), |url| url.spelled(true))
    }

    /// Where it leads, whoever logs in.
    pub fn location(&self) -> String {
        let is_about_place = |name: &str| {
            let name = name.strip_prefix(FROM_VARIABLE).unwrap_or(name);
            !is_secret(name) && !["username", "password_option", "connect_timeout"].contains(&name)
        };
        self.keeping(is_about_place, |url| url.spelled(false)).spelled()
    }

    fn keeping(&self, is_kept: impl Fn(&str) -> bool, spell: fn(Url<'_>) -> String) -> Address {
        let kept = self.options.iter().filter(|(name, _)| is_kept(name));
        let options = kept.map(|(name, value)| (name.clone(), spell(Url::split(value)))).collect();
        Address { driver: self.driver.clone(), options }
    }

    /// Text that `parse` reads back.
    pub fn spelled(&self) -> String {
        if let ("duckdb", [_], Some(path)) = (self.driver.as_str(), self.options.as_slice(), self.file())
            && Address::of_file(path).is_ok()
        {
            // `parse` takes one `//` for part of the scheme.
            return format!("duckdb:{}{path}", if path.starts_with("//") { "//" } else { "" });
        }
        let pair = |(name, value): &(String, String)| match is_taken_as_written(name, value) {
            true if !value.contains('&') => format!("{name}={value}"),
            true => format!("{name}={}", utf8_percent_encode(value, ESCAPED_IN_URL)),
            false => format!("{name}={}", utf8_percent_encode(value, ESCAPED)),
        };
        let query = Vec::from_iter(self.options.iter().map(pair)).join("&");
        let mark = if query.is_empty() { "" } else { "?" };
        format!("adbc:{}{mark}{query}", utf8_percent_encode(&self.driver, ESCAPED_IN_DRIVER))
    }
}

/// A variable's name is no secret.
fn is_secret(name: &str) -> bool {
    !name.starts_with(FROM_VARIABLE) && secrets::names_secret(name)
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(|| {
        Error::new(format!("the environment variable {name} is unset, empty or not text"))
            .with_help(format!("export {name}"))
    })
}
