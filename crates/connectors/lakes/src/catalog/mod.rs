//! An Iceberg REST catalog, which names each table's current metadata.

mod failure;
mod signing;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ::iceberg::io::MemoryStorageFactory;
use ::iceberg::{Catalog as _, CatalogBuilder, NamespaceIdent, TableIdent};
use iceberg_catalog_rest::{RestCatalog, RestCatalogBuilder};
use rowproof_model::{Error, Result, TableName};
use rowproof_objects::{Location, wait_for};

use crate::iceberg::{self, Paths};
use crate::{CatalogLogin, Choice, Snapshot};
use failure::Failure;
use signing::Signer;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(120);
/// The waits before the second and later tries.
const RETRIES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];
const MOST_LEVELS: usize = 16;
const BAD_REQUEST: u16 = 400;

/// A table's properties that say where its files are, and `object_store`'s names for them.
const PLACES: [(&str, &str); 3] =
    [("s3.endpoint", "aws_endpoint"), ("client.region", "aws_region"), ("s3.region", "aws_region")];
const KEYS: [(&str, &str); 3] = [
    ("s3.access-key-id", "aws_access_key_id"),
    ("s3.secret-access-key", "aws_secret_access_key"),
    ("s3.session-token", "aws_session_token"),
];

pub struct Catalog {
    login: CatalogLogin,
    session: Mutex<Option<Arc<Session>>>,
    /// Those that have been listed, since a level's name may hold a dot.
    namespaces: Mutex<HashMap<String, NamespaceIdent>>,
}

struct Session {
    client: RestCatalog,
    secret: Option<String>,
}

impl Catalog {
    /// Contacts nothing.
    pub fn new(login: CatalogLogin) -> Result<Catalog> {
        Ok(Catalog { login, session: Mutex::default(), namespaces: Mutex::default() })
    }

    /// At every depth, with dots between their levels.
    pub fn namespaces(&self) -> Result<Vec<String>> {
        let mut all = self.ask(async |client| client.list_namespaces(None).await)??;
        let mut next = 0;
        while let Some(parent) = all.get(next).cloned() {
            next += 1;
            let children = match self.ask(async |client| client.list_namespaces(Some(&parent)).await)? {
                // The answer of a catalog whose namespaces have one level.
                Err(failure) if failure.status == Some(BAD_REQUEST) => Vec::new(),
                children => children?,
            };
            // Others ignore the parent.
            let is_child =
                |child: &NamespaceIdent| child.len() == parent.len() + 1 && child.starts_with(&parent);
            all.extend(children.into_iter().filter(is_child));
            if all.last().is_some_and(|deepest| deepest.len() > MOST_LEVELS) {
                return Err(Error::new(format!(
                    "the catalog's namespaces are over {MOST_LEVELS} levels deep"
                )));
            }
        }
        let names: Vec<String> = all.iter().map(|levels| levels.join(".")).collect();
        self.namespaces.lock().unwrap_or_else(PoisonError::into_inner).extend(names.iter().cloned().zip(all));
        Ok(names)
    }

    pub fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        let levels = self.levels(namespace);
        let listed = self.ask(async |client| client.list_tables(&levels).await)?;
        let tables =
            listed.map_err(|failure| Error::from(failure).context(format!("namespace `{namespace}`")))?;
        Ok(tables.into_iter().map(|table| table.name).collect())
    }

    pub(crate) fn read(
        &self,
        name: &TableName,
        choice: &Choice,
        known: Option<&str>,
    ) -> Result<Option<Snapshot>> {
        let table = TableIdent::new(self.levels(&name.schema), name.name.clone());
        let table = self.ask(async |client| client.load_table(&table).await)??;
        let (given, keys) = (table.file_io().config(), KEYS.iter().filter(|_| self.login.takes_keys));
        let setting = |(theirs, ours): &(&str, &str)| Some(((*ours).to_owned(), given.get(theirs)?.clone()));
        let settings: Vec<_> = PLACES.iter().chain(keys).filter_map(setting).collect();
        let root = Location::parse(".")?.locate(table.metadata().location())?.with_settings(&settings);
        iceberg::read(table.metadata(), &Paths::as_written(root), choice, known)
    }

    fn levels(&self, namespace: &str) -> NamespaceIdent {
        let listed = self.namespaces.lock().unwrap_or_else(PoisonError::into_inner).get(namespace).cloned();
        let split = || NamespaceIdent::from_strs(namespace.split('.')).ok();
        listed.or_else(split).unwrap_or_else(|| NamespaceIdent::new(namespace.to_owned()))
    }

    /// Each further try logs in again, as a token may have expired.
    fn ask<T>(
        &self,
        request: impl AsyncFn(&RestCatalog) -> ::iceberg::Result<T>,
    ) -> Result<Result<T, Failure>> {
        let mut waits = RETRIES.into_iter();
        loop {
            let session = self.session()?;
            let failure = match wait_for(request(&session.client))? {
                Ok(answer) => return Ok(Ok(answer)),
                Err(error) => Failure::of(&error, session.secret.as_deref()),
            };
            let Some(wait) = waits.next().filter(|_| failure.may_pass) else { return Ok(Err(failure)) };
            *self.session.lock().unwrap_or_else(PoisonError::into_inner) = None;
            std::thread::sleep(wait);
        }
    }

    fn session(&self) -> Result<Arc<Session>> {
        let mut known = self.session.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(session) = &*known {
            return Ok(Arc::clone(session));
        }
        let (login, secret) = (&self.login, (self.login.secret)()?);
        let http = reqwest::Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(TIMEOUT).build();
        let http = http.map_err(|error| Error::new(format!("cannot set up HTTPS: {error}")))?;
        // The crate insists on a storage, through which nothing is read.
        let mut builder = RestCatalogBuilder::default().with_storage_factory(Arc::new(MemoryStorageFactory));
        if let Some(service) = &login.signing_name {
            builder = builder.with_auth_manager(Signer::new(service, login.signing_region.as_deref())?);
        }
        let client =
            wait_for(builder.with_client(http).load("rowproof", self.properties(secret.as_deref())?))?;
        let client = client.map_err(|error| Failure::of(&error, secret.as_deref()))?;
        Ok(Arc::clone(known.insert(Arc::new(Session { client, secret }))))
    }

    fn properties(&self, secret: Option<&str>) -> Result<HashMap<String, String>> {
        let login = &self.login;
        let mut all: HashMap<String, String> = login.properties.iter().cloned().collect();
        let mut set = |name: &str, value: &str| all.insert(name.to_owned(), value.to_owned());
        set("uri", &login.uri);
        set("rest.auth.type", if secret.is_some() { "oauth2" } else { "none" });
        if login.takes_keys {
            set("header.X-Iceberg-Access-Delegation", "vended-credentials");
        }
        match (&login.client, secret) {
            (Some(client), Some(secret)) => set("credential", &format!("{client}:{secret}")),
            (None, Some(token)) => set("token", token),
            (Some(_), None) => {
                return Err(Error::new("the catalog's address has a client, and no secret")
                    .with_help("give the secret as its password"));
            }
            (None, None) => None,
        };
        Ok(all)
    }
}
