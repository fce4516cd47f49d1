//! The three clouds, through the `object_store` crate.

mod aws;
mod azure;
mod client;
mod environment;
mod errors;
mod google;
mod process;
mod profile;
mod runtime;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use object_store::ObjectStore;
use object_store::path::Path;
use parking_lot::Mutex;
use rowproof_model::{Error, Result};

use crate::bucket::{Bucket, Cloud};
use crate::location::{Location, Place};
use crate::store::Store;
pub use aws::aws_login;
use client::Client;
use environment::Environment;
use errors::Wording;
pub use runtime::{runtime, wait_for};

/// A catalog may hand out new credentials for as long as a run lasts, and each set has its own client.
const MOST_CLIENTS: usize = 64;

/// A client holds the connections and the credentials, which are slow to get.
static CLIENTS: LazyLock<Mutex<HashMap<Bucket, Arc<Client>>>> = LazyLock::new(Mutex::default);

pub(crate) fn open(bucket: &Bucket) -> Result<Arc<dyn Store>> {
    Ok(client(bucket)?)
}

fn client(bucket: &Bucket) -> Result<Arc<Client>> {
    if let Some(client) = CLIENTS.lock().get(bucket) {
        return Ok(Arc::clone(client));
    }
    let client = Arc::new(connect(bucket, &Environment::of_process())?);
    let mut clients = CLIENTS.lock();
    if clients.len() >= MOST_CLIENTS {
        clients.clear();
    }
    Ok(Arc::clone(clients.entry(bucket.clone()).or_insert(client)))
}

fn connect(bucket: &Bucket, environment: &Environment) -> Result<Client> {
    match bucket.cloud {
        Cloud::Aws => aws::connect(bucket, environment),
        Cloud::Google => google::connect(bucket, environment),
        Cloud::Azure => azure::connect(bucket, environment),
    }
}

impl Location {
    /// For a library that makes its own requests, on the `runtime`: the bucket's store, and the key in it. `None` for a
    /// path.
    pub fn store(&self) -> Result<Option<(Arc<dyn ObjectStore>, Path)>> {
        let Place::Remote(object) = &self.0 else { return Ok(None) };
        let found =
            client(&object.bucket).and_then(|client| Ok((client.objects(), client::path(&object.key)?)));
        found.map(Some).map_err(|error| object.blame(error))
    }
}

/// Words the failure of a request that was made of `Location::store`, without any secret.
pub fn store_error(location: &Location, error: &object_store::Error) -> Error {
    let Place::Remote(object) = &location.0 else {
        return Error::new(format!("cannot read {location}: {error}"));
    };
    let known = CLIENTS.lock().get(&*object.bucket).map(|client| client.wording.clone());
    let wording = known.unwrap_or_else(|| Wording::new(&object.bucket, &Environment::of_process()));
    object.blame(wording.explain(error))
}
