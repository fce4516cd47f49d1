//! What every part of a run shares: connections, the clock, the stop signal and progress.

mod clock;
mod locks;
mod pool;
mod progress;
mod retry;
mod servers;
mod sources;
mod stop;
pub(crate) mod threads;
mod timeout;
mod versions;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rowproof_model::{Database, Error, Result, Script, Server, Side, Sides, WriteOptions, Writer};

pub use clock::{Clock, SystemClock};
pub(crate) use pool::Lease;
use pool::Pool;
pub use progress::Progress;
pub(crate) use sources::{blame, fence_of, in_source};
pub(crate) use stop::CancelGuard;
pub use stop::Stop;
pub(crate) use timeout::PlanningTimeout;
use versions::Versions;
pub(crate) use versions::is_version;

pub struct Context {
    pools: Sides<Arc<Pool>>,
    /// If the source is a union: each of its sources, by name.
    sources: Vec<(String, Arc<Pool>)>,
    first_answers: Sides<Arc<OnceLock<Server>>>,
    versions: Sides<Arc<Versions>>,
    /// Whether the user has been told of a lost connection that is not yet restored.
    outage: AtomicBool,
    pub clock: Arc<dyn Clock>,
    pub stop: Arc<Stop>,
    pub progress: Arc<Progress>,
}

impl Context {
    pub fn new(databases: Sides<Arc<dyn Database>>, clock: Arc<dyn Clock>, stop: Arc<Stop>) -> Self {
        Context {
            pools: databases.map(Pool::new).map(Arc::new),
            sources: Vec::new(),
            first_answers: Sides::default(),
            versions: Sides::default(),
            outage: AtomicBool::new(false),
            clock,
            stop,
            progress: Arc::default(),
        }
    }

    /// For work that can be stopped alone. It shares the connections. To have it stop with this context, give its
    /// stop to this one's `Stop::guard`.
    pub(crate) fn with_own_stop(&self) -> Context {
        Context {
            pools: self.pools.clone(),
            sources: self.sources.clone(),
            first_answers: self.first_answers.clone(),
            versions: self.versions.clone(),
            outage: AtomicBool::new(false),
            clock: Arc::clone(&self.clock),
            stop: Arc::default(),
            progress: Arc::clone(&self.progress),
        }
    }

    pub fn addresses(&self) -> Sides<String> {
        Sides::from_fn(|side| self.database(side).address())
    }

    pub(crate) fn database(&self, side: Side) -> &dyn Database {
        self.pools[side].database()
    }

    pub(crate) fn instance(&self, side: Side) -> Option<rowproof_model::Instance> {
        self.pools[side].database().instance()
    }

    /// An idle connection, or a new one. A stop cancels its work for as long as it is held.
    pub(crate) fn connect(&self, side: Side) -> Result<Lease<'_>> {
        self.pools[side].lease(&self.stop).map_err(|error| error.on(side))
    }

    /// A generator of SQL in that side's dialect. It writes nothing.
    pub fn script(&self, side: Side, options: &WriteOptions) -> Result<Box<dyn Script>> {
        self.connect(side)?.script(options).map_err(|error| error.on(side))
    }

    /// No connection to that side that is open now is used again.
    pub(crate) fn drop_connections(&self, side: Side) {
        self.pools[side].drop_all();
    }

    pub(crate) fn drop_idle_connections(&self) {
        Side::BOTH.into_iter().for_each(|side| self.pools[side].drop_idle());
        self.sources.iter().for_each(|(_, pool)| pool.drop_idle());
    }

    /// Tells the user once, and drops the idle connections, which have probably been lost too.
    pub(crate) fn connection_lost(&self, error: &Error, limit: Duration) {
        self.drop_idle_connections();
        if !self.outage.swap(true, Ordering::Relaxed) {
            tracing::info!("{error}; reconnecting for up to {limit:?}");
        }
    }

    pub(crate) fn connection_restored(&self) {
        if self.outage.swap(false, Ordering::Relaxed) {
            tracing::info!("reconnected");
        }
    }

    /// A session that may write. Only the target has one.
    pub(crate) fn writer(&self, options: &WriteOptions) -> Result<(Box<dyn Writer>, CancelGuard<'_>)> {
        let writer = self.pools.target.database().writer(options);
        let writer = writer.map_err(|error| error.context("cannot open it for writing").on(Side::Target))?;
        let guard = self.stop.guard(writer.canceller())?;
        Ok((writer, guard))
    }

    pub(crate) fn sleep(&self, duration: Duration) -> Result<()> {
        self.progress.pausing(|| self.clock.sleep(duration, &self.stop));
        self.stop.check()
    }

    /// How long `work` took, and its result.
    pub(crate) fn timed<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
        let start = self.clock.elapsed();
        let result = work()?;
        Ok((self.clock.elapsed().saturating_sub(start), result))
    }
}
