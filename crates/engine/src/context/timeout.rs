//! A time limit on planning. Catalog queries have no limit of their own, and can wait behind another session's lock, so
//! a thread watches the connections in use.

use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{Error, Result, Server, Side, Sides};

use super::Context;
use super::threads::ticking;

const TICK: Duration = Duration::from_millis(100);

/// After this long, the user is told of a wait. It is also the shortest pause between two checks for a lock.
pub(super) const NOTICEABLE: Duration = Duration::from_secs(2);

/// One call may describe many tables. It is allowed one query's time limit for each group of this many.
const TABLES_FOR_A_QUERY: usize = 20;

const HELP: &str = "run again when the session that holds the table has finished, or raise --max-query-time";

pub(crate) struct PlanningTimeout<'a> {
    context: &'a Context,
    limits: Sides<Duration>,
    /// Files have no time limit: they may be slow to read, and a database in a file gives up on a lock by itself.
    is_server: Sides<bool>,
    /// The tables that are being planned: how many, and some of their names.
    tables: Mutex<(usize, String)>,
}

/// How long one connection has been in use.
#[derive(Clone, Copy)]
struct Wait {
    lease: u64,
    since: Duration,
    /// The wait at which the server is next asked about locks.
    next_look: Duration,
    is_told: bool,
}

impl<'a> PlanningTimeout<'a> {
    pub(crate) fn new(context: &'a Context, servers: &Sides<Server>, limits: Sides<Duration>) -> Self {
        let is_server =
            servers.as_ref().map(|server| server.encrypted.is_some() || server.shows_default_schema);
        PlanningTimeout { context, limits, is_server, tables: Mutex::default() }
    }

    pub(crate) fn set_tables(&self, count: usize, names: String) {
        *self.tables.lock() = (count, names);
        self.context.progress.step();
    }

    /// Runs `work`, and stops the whole run if that waits too long for a server.
    pub(crate) fn during<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut waits = Sides::<Option<Wait>>::default();
        let look = || {
            let looked = Side::BOTH.into_iter().try_for_each(|side| self.look(side, &mut waits[side]));
            looked.inspect_err(|_| self.context.stop.request()).err()
        };
        match ticking(TICK, look, work) {
            (_, Some(expired)) => Err(expired),
            (outcome, None) => outcome.map_err(|error| self.context.stop.cause(error)),
        }
    }

    fn look(&self, side: Side, wait: &mut Option<Wait>) -> Result<()> {
        let Some((lease, handle)) = self.context.pools[side].oldest_lease() else { return Ok(()) };
        let (now, limit) = (self.context.clock.elapsed(), self.limits[side]);
        let new = Wait { lease, since: now, next_look: limit.min(NOTICEABLE), is_told: false };
        let wait = wait.insert(wait.filter(|wait| wait.lease == lease).unwrap_or(new));
        let waited = now.saturating_sub(wait.since);
        if waited < wait.next_look {
            return Ok(());
        }
        let (count, names) = self.tables.lock().clone();
        let queries = u32::try_from(count.div_ceil(TABLES_FOR_A_QUERY)).unwrap_or(u32::MAX).max(1);
        let (what, allowed) = match handle.awaited_lock() {
            Some(lock) => {
                self.context.progress.set_awaited_lock(format!("{lock}, in the {side}"));
                (lock, limit)
            }
            None if self.is_server[side] => {
                ("the server's answer".to_owned(), limit.max(NOTICEABLE).saturating_mul(queries))
            }
            None => {
                wait.next_look = waited + NOTICEABLE;
                return Ok(());
            }
        };
        let task = if names.is_empty() { "list the tables".to_owned() } else { format!("plan {names}") };
        if waited >= allowed {
            let message = format!("cannot {task}: gave up after {allowed:?} of waiting for {what}");
            return Err(Error::new(message).with_help(HELP).on(side));
        }
        if !std::mem::replace(&mut wait.is_told, true) {
            tracing::info!("{side}: to {task}, waiting up to {allowed:?} for {what}");
        }
        wait.next_look = (waited * 2).min(if waited < limit { limit } else { allowed });
        Ok(())
    }
}
