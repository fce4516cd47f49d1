//! The address of an Iceberg REST catalog, whose namespaces are schemas.

use std::sync::Arc;

use rowproof_entry::Connector;
use rowproof_lakes::{Catalog, CatalogLogin, Choice, Lake};
use rowproof_model::{Database, Error, Result, TableName};
use rowproof_net::{Password, PasswordCommand, Url};

/// Under the names that Iceberg's own clients give them.
const PROPERTIES: [&str; 6] = ["warehouse", "prefix", "oauth2-server-uri", "scope", "audience", "resource"];
const OWN: [&str; 4] = ["namespace", "sigv4", "region", "keys"];
const FORM: &str = "iceberg+https://HOST/PATH";

pub const CATALOG: Connector = Connector {
    schemes: &["iceberg+https", "iceberg+http"],
    form: FORM,
    open,
    without_password: |address| Ok(parse(address)?.without_password()),
    for_later: |address| Ok(parse(address)?.without_password()),
    location: |address| Ok(location(&parse(address)?)),
    local_identity: |_| None,
    unpack_script: |_| None,
};

pub(crate) struct Namespaces {
    pub catalog: Arc<Catalog>,
    /// The one in which a bare name is looked for.
    pub default: Option<String>,
    pub is_encrypted: bool,
    choice: Choice,
}

impl Namespaces {
    pub(crate) fn lake(&self, name: &TableName) -> Lake {
        Lake::in_catalog(&self.catalog, name, &self.choice)
    }
}

fn parse(address: &str) -> Result<Url> {
    // A URL's parser expects one name after the host, and a catalog's path may have several.
    let (place, query) = address.split_at(address.find('?').unwrap_or(address.len()));
    let path = place.match_indices('/').nth(2).map_or(place.len(), |(at, _)| at + 1);
    let joined =
        format!("{}{}{query}", &place[..path], place[path..].trim_end_matches('/').replace('/', "%2F"));
    let url = Url::parse(&joined, |name| [&PROPERTIES[..], &OWN, &Choice::NAMES].concat().contains(&name))?;
    match url.hosts.as_slice() {
        [host] if !host.name.is_empty() && !host.name.contains('/') => Ok(url),
        _ => Err(Error::new("a catalog's address needs one host")
            .with_help(format!("write it as {FORM}, with a / in a password as %2F"))),
    }
}

/// Without its login.
fn location(url: &Url) -> String {
    let places = ["warehouse", "prefix", "namespace", "version", "as-of"];
    let pairs = places.into_iter().filter_map(|name| Some(format!("{name}={}", url.parameter(name)?)));
    let query = Vec::from_iter(pairs).join("&");
    format!("{}{}{query}", Url { user: None, ..url.clone() }, if query.is_empty() { "" } else { "?" })
}

fn open(address: &str, command: Option<PasswordCommand>) -> Result<Arc<dyn Database>> {
    let (url, mut choice) = (parse(address)?, Choice::default());
    let among = |names: &'static [&str]| {
        url.parameters.iter().filter(move |(name, _)| names.contains(&name.as_str()))
    };
    among(&Choice::NAMES).try_for_each(|(name, value)| choice.set(name, value))?;
    let (given, parameter) = (url.password.clone(), |name| url.parameter(name).map(str::to_owned));
    let signing_name = parameter("sigv4");
    if signing_name.is_some() && (url.user.is_some() || given.is_some() || command.is_some()) {
        return Err(
            Error::new("the catalog's address has both `sigv4` and a login").with_help("give one of them")
        );
    }
    let secret = move || {
        let password = command.as_ref().map(PasswordCommand::password).transpose()?;
        Ok(password.as_ref().or(given.as_ref()).map(Password::expose).map(str::to_owned))
    };
    let uri = Url { user: None, ..url.clone() }.to_string();
    let catalog = Catalog::new(CatalogLogin {
        uri: uri.trim_start_matches("iceberg+").to_owned(),
        client: url.user.clone(),
        secret: Box::new(secret),
        properties: among(&PROPERTIES).cloned().collect(),
        signing_name,
        signing_region: parameter("region"),
        takes_keys: match url.parameter("keys") {
            None | Some("catalog") => true,
            Some("own") => false,
            Some(_) => return Err(Error::new("the address's `keys` is neither `catalog` nor `own`")),
        },
    })?;
    let (default, is_encrypted) = (parameter("namespace"), url.scheme.ends_with("https"));
    let namespaces = Namespaces { catalog: Arc::new(catalog), default, is_encrypted, choice };
    Ok(crate::address::database(&location(&url), Some(namespaces)))
}
