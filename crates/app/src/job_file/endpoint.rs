//! A job's source or target: its address, its agent, and where its password comes from.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowproof_connectors::{anchored_adbc, is_object_url, jdbc, keywords, sqlite_path};
use rowproof_model::{Error, Result};

use super::document::{Node, Value};
use super::variables::substitute;
use crate::Endpoint;

/// With `-` for any `_`.
const FILE_PARAMETERS: [&str; 11] = [
    "sslrootcert",
    "sslcert",
    "sslkey",
    "passfile",
    "servicefile",
    "ssl-ca",
    "ssl-cert",
    "ssl-key",
    "server-public-key-path",
    "socket",
    "unix-socket",
];
/// The colon stays, so that one variable can hold `user:password`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b':');

/// The environment is read only for the targets that are run.
pub struct FileEndpoint {
    address: Node,
    password: Option<Node>,
    password_command: Option<String>,
    via: Option<String>,
}

pub struct Target {
    pub name: String,
    pub endpoint: FileEndpoint,
}

impl FileEndpoint {
    pub fn read(node: &Node) -> Result<FileEndpoint> {
        FileEndpoint::with_keys(node, &super::schema::endpoint_keys())
    }

    /// For a section that may have any of `keys`.
    pub fn with_keys(node: &Node, keys: &serde_json::Value) -> Result<FileEndpoint> {
        if let Value::Text(_) = node.value {
            return Ok(FileEndpoint {
                address: node.clone(),
                password: None,
                password_command: None,
                via: None,
            });
        }
        node.allow_only(keys)?;
        let (password, command) = (node.get("password"), node.get("password_command"));
        if let (Some(_), Some(command)) = (password, command) {
            return Err(command.error("there is both a `password` and a `password_command`", "keep one"));
        }
        Ok(FileEndpoint {
            via: node.get("via").map(Node::filled_text).transpose()?.map(str::to_owned),
            address: node.require("address")?.clone(),
            password: password.cloned(),
            password_command: command.map(Node::filled_text).transpose()?.map(str::to_owned),
        })
    }

    /// With its password, if the file or the environment gives one.
    pub fn address(&self, folder: &Path) -> Result<String> {
        let address = substitute(self.address.filled_text()?, |name, before, after| {
            environment(name).map(|value| as_part(value, before, after))
        });
        let address = address.and_then(|address| self.resolved(address, folder));
        let mut address = address.map_err(|error| self.address.locate(error))?;
        if !takes_password(&address) && (self.password.is_some() || self.password_command.is_some()) {
            return Err(self.address.error("a file takes no password", "leave the password out"));
        }
        if let Some(node) = &self.password {
            let password = substitute(node.text()?, |name, _, _| environment(name));
            let password = password.map_err(|error| node.locate(error))?;
            address = if is_odbc(&address) {
                format!("{};PWD={}", address.trim_end_matches(';'), jdbc::braced(&password))
            } else {
                format!(
                    "{address}{}password={}",
                    if address.contains('?') { '&' } else { '?' },
                    escaped(&password)
                )
            };
        }
        let via = Endpoint { via: self.via.clone(), ..Endpoint::default() }.agent(Some(folder))?;
        crate::address::open(&address, via.as_ref(), None).map_err(|error| self.address.locate(error))?;
        Ok(address)
    }

    pub fn endpoint(&self, name: Option<&str>, folder: &Path) -> Result<Endpoint> {
        let (via, password_command) = (self.via.clone(), self.password_command.clone());
        Ok(Endpoint { name: name.map(str::to_owned), address: self.address(folder)?, via, password_command })
    }

    /// Behind an agent, the paths and the drivers are those of its host.
    fn resolved(&self, address: String, folder: &Path) -> Result<String> {
        let is_keywords = keywords::claims(&address, self.via.is_none().then_some(folder));
        let address = if is_keywords { keywords::to_url(&address)? } else { address };
        Ok(match (&self.via, jdbc::is_url(&address)) {
            (Some(_), true) => jdbc::endpoint_elsewhere(&address)?.address,
            (Some(_), false) => address,
            (None, true) => anchored(&jdbc::endpoint(&address, None)?.address, folder),
            (None, false) => anchored(&address, folder),
        })
    }
}

impl Target {
    pub fn read_all(node: &Node) -> Result<Vec<Target>> {
        let mut targets: Vec<Target> = Vec::new();
        for item in node.items() {
            let endpoint = FileEndpoint::read(item)?;
            let named = if node.items().len() > 1 { Some(item.require("name")?) } else { item.get("name") };
            let name = named.map_or(Ok("target"), plain_name)?.to_owned();
            if targets.iter().any(|target| target.name == name) {
                return Err(item.error(format_args!("two targets are named `{name}`"), "rename one"));
            }
            targets.push(Target { name, endpoint });
        }
        if targets.is_empty() {
            return Err(node.error("the job has no target", "add target = \"ADDRESS\""));
        }
        Ok(targets)
    }
}

/// A job's or a target's name may become part of a file's.
pub fn plain_name(node: &Node) -> Result<&str> {
    let is_plain = |name: &&str| {
        !name.starts_with(['.', '-']) && name.chars().all(|c| c.is_alphanumeric() || "._- ".contains(c))
    };
    let help = "use letters, digits, spaces and . _ -, and start with a letter or digit";
    Some(node.filled_text()?).filter(is_plain).ok_or_else(|| node.error("the name is not plain", help))
}

pub fn environment(name: &str) -> Result<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(|| {
        Error::new(format!("the environment variable {name} is unset, empty or not text"))
            .with_help(format!("export {name} before running the job"))
    })
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A variable's value, spelled so that it stays one part of the address around it.
fn as_part(value: String, before: &str, after: &str) -> String {
    let has_properties = is_odbc(before) || (jdbc::is_url(before) && !before.contains('?'));
    let is_in_login = after.split('?').next().is_some_and(|place| place.contains('@'));
    match () {
        () if has_properties && before.ends_with('=') => jdbc::braced(&value),
        () if has_properties && before.ends_with("={") => value.replace('}', "}}"),
        () if !has_properties && is_url(before) && (is_in_login || before.ends_with('=')) => escaped(&value),
        () => keywords::continuing(before, &value).unwrap_or(value),
    }
}

fn is_odbc(address: &str) -> bool {
    address.to_ascii_lowercase().starts_with("odbc:")
}

pub fn takes_password(address: &str) -> bool {
    is_url(address) || is_odbc(address)
}

/// A server's. An object's URL is like a path: it has no login, and nothing in it is escaped.
fn is_url(address: &str) -> bool {
    let lower = address.to_ascii_lowercase();
    let is_other = is_odbc(address) || is_object_url(address) || lower.starts_with("sqlite");
    lower.starts_with("adbc:") || address.contains("://") && !is_other
}

/// `address` with each relative path in it taken from `folder`.
pub fn anchored(address: &str, folder: &Path) -> String {
    if let Some(anchored) = anchored_adbc(address, folder) {
        return anchored;
    }
    if is_url(address) {
        let Some((place, query)) = address.rsplit_once('?') else { return address.to_owned() };
        let pairs: Vec<_> = query.split('&').map(|pair| anchored_parameter(pair, folder)).collect();
        return format!("{place}?{}", pairs.join("&"));
    }
    match sqlite_path(address, folder) {
        Some(path) => format!("sqlite:{}", path.display()),
        None if address == "-" || is_object_url(address) => address.to_owned(),
        None if address.contains(':') && !folder.join(address).exists() => address.to_owned(),
        None => folder.join(address).display().to_string(),
    }
}

fn anchored_parameter(pair: &str, folder: &Path) -> String {
    let is_relative = |path: &str| {
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        !matches!(&*path, "" | "system") && Path::new(&*path).is_relative()
    };
    match pair.split_once('=') {
        Some((name, path)) if FILE_PARAMETERS.contains(&&*name.replace('_', "-")) && is_relative(path) => {
            format!("{name}={}/{path}", escaped(&folder.to_string_lossy()))
        }
        _ => pair.to_owned(),
    }
}

/// A TABLE argument, with the path of an `@FILE` taken from `folder`.
pub fn anchored_list(table: &str, folder: &Path) -> String {
    table.strip_prefix('@').map_or(table.to_owned(), |path| format!("@{}", folder.join(path).display()))
}
