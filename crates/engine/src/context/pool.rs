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
    /// The connections of earlier leases are closed when they are given back.
    first_kept: AtomicU64,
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
        Pool {
            database,
            idle: Mutex::default(),
            leased: Mutex::default(),
            leases: AtomicU64::new(0),
            first_kept: AtomicU64::new(0),
        }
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

    /// No connection that is open now is used again, once it has been given back.
    pub(super) fn drop_all(&self) {
        let mut idle = self.idle.lock();
        self.first_kept.store(self.leases.load(Ordering::SeqCst), Ordering::SeqCst);
        idle.clear();
    }

    pub(super) fn lease<'a>(&'a self, stop: &'a Stop) -> Result<Lease<'a>> {
        stop.check()?;
        let number = self.leases.fetch_add(1, Ordering::SeqCst);
        let idle = self.idle.lock().pop();
        let connect = || {
            self.database
                .connect()
                .map_err(|error| error.context(format!("cannot open {}", self.database.address())))
        };
        let connection = idle.map_or_else(connect, Ok)?;
        let _guard = stop.guard(connection.canceller())?;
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
        let connection = self.connection.take().filter(|connection| connection.is_usable());
        let mut idle = self.pool.idle.lock();
        idle.extend(connection.filter(|_| self.number >= self.pool.first_kept.load(Ordering::SeqCst)));
    }
}
