//! One side's connections, reused from query to query.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rowproof_model::{Cancel, Connection, Database, Result};

use super::stop::{CancelGuard, Stop};

pub(super) struct Pool {
    database: Arc<dyn Database>,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    /// The connections in use, by lease number.
    leased: Mutex<BTreeMap<u64, Arc<dyn Cancel>>>,
    leases: AtomicU64,
}

pub(crate) struct Lease<'a> {
    pool: &'a Pool,
    number: u64,
    /// Present until the lease is dropped.
    connection: Option<Box<dyn Connection>>,
    _guard: CancelGuard<'a>,
}

impl Pool {
    pub(super) fn new(database: Arc<dyn Database>) -> Self {
        Pool { database, idle: Mutex::default(), leased: Mutex::default(), leases: AtomicU64::new(0) }
    }

    pub(super) fn database(&self) -> &dyn Database {
        &*self.database
    }

    pub(super) fn oldest_lease(&self) -> Option<(u64, Arc<dyn Cancel>)> {
        self.leased.lock().first_key_value().map(|(&number, handle)| (number, Arc::clone(handle)))
    }

    pub(super) fn leases(&self) -> Vec<Arc<dyn Cancel>> {
        self.leased.lock().values().cloned().collect()
    }

    /// An idle connection, which no stop cancels and which is not given back.
    pub(super) fn take_idle(&self) -> Option<Box<dyn Connection>> {
        self.idle.lock().pop()
    }

    pub(super) fn drop_idle(&self) {
        drop(std::mem::take(&mut *self.idle.lock()));
    }

    pub(super) fn lease<'a>(&'a self, stop: &'a Stop) -> Result<Lease<'a>> {
        stop.check()?;
        let idle = self.idle.lock().pop();
        let connect = || {
            self.database
                .connect()
                .map_err(|error| error.context(format!("cannot open {}", self.database.address())))
        };
        let connection = idle.map_or_else(connect, Ok)?;
        let (_guard, number) =
            (stop.guard(connection.canceller())?, self.leases.fetch_add(1, Ordering::Relaxed));
        self.leased.lock().insert(number, connection.canceller());
        Ok(Lease { pool: self, number, _guard, connection: Some(connection) })
    }
}

impl Deref for Lease<'_> {
    type Target = dyn Connection;

    fn deref(&self) -> &Self::Target {
        self.connection.as_deref().unwrap_or_else(|| unreachable!("a lease holds its connection"))
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.connection.as_deref_mut().unwrap_or_else(|| unreachable!("a lease holds its connection"))
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.leased.lock().remove(&self.number);
        self.pool.idle.lock().extend(self.connection.take().filter(|connection| connection.is_usable()));
    }
}
