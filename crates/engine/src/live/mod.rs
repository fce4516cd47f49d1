//! `--live`: telling rows that are wrong from rows that are still being replicated.
//!
//! Each key that differs in the scan becomes a *suspect*. It waits in a queue, and is read again (`round`) on other
//! threads, until both sides agree or its rechecks are used up. A watch adds what the source's change log shows of it
//! (`logged`).

mod absence;
mod case;
mod faults;
mod fence;
mod history;
mod logged;
mod round;
mod ruling;
mod sighting;
#[cfg(test)]
mod simulation;
mod table_state;
mod versions;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rowproof_model::{Error, Evidence, Result, Side, Sides};
use serde::{Deserialize, Serialize};

use crate::context::is_version;
use crate::lookup::{BATCH_BYTES, RowLookup};
use crate::merge::{Finding, FindingRef};
use crate::plan::TablePlan;
use crate::queue::Queue;
use crate::scan::Reader;
use crate::{Context, Live, Stop};
pub(crate) use faults::{Fault, faults};
pub(crate) use fence::{FenceOutcome, Fences};
use history::History;
use ruling::Anchor;
use table_state::TableState;
pub(crate) use versions::{Follower, LoggedVersions};

/// A due suspect waits at most this long, so that others can join its batch.
const BATCHING_DELAY: Duration = Duration::from_millis(100);

/// The largest batch. Its suspects share one wait for the fence.
const MAX_SUSPECTS: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Suspect {
    /// A position in the rechecker's readers.
    pub table: usize,
    pub lookup: RowLookup,
    due: Duration,
    history: History,
    anchor: Option<Anchor>,
}

impl Suspect {
    pub(crate) fn new(table: usize, plan: &TablePlan, found: &FindingRef<'_>) -> Self {
        let hashes = Sides::from_fn(|side| plan.hash_rows(side, found.rows[side].into_iter()));
        let first = faults(&[Finding::from(*found)], found.rows.map(|row| usize::from(row.is_some())));
        let mut history = History::new(hashes, first.iter().map(|fault| fault.id).collect());
        history.saw_values(faults::value_hashes(found.rows[Side::Source].into_iter()));
        Suspect { table, lookup: RowLookup::new(plan, found), due: Duration::ZERO, history, anchor: None }
    }
}

pub(crate) enum RecheckResult {
    InFlight,
    /// Persistent or unsettled. `late` says that the target did not reach the last fence in time.
    Wrong {
        judged: Vec<JudgedFinding>,
        evidence: Evidence,
        late: bool,
    },
    /// No verdict, because its table has been halted, or the key has had this one before.
    Dropped,
}

pub(crate) struct JudgedFinding {
    pub finding: Finding,
    /// The ids of its persistent faults. If there are none, it is unsettled.
    pub faults: Vec<u64>,
}

pub(crate) trait RecheckListener: Sync {
    /// Called once for each suspect.
    fn settled(&self, suspect: Suspect, settled: RecheckResult);

    fn saw_lag(&self, table: usize, lag: Duration);
}

pub(crate) struct Rechecker<'a> {
    context: &'a Context,
    live: &'a Live,
    readers: &'a [Reader<'a>],
    listener: &'a dyn RecheckListener,
    fences: Fences<'a>,
    /// Every suspect waits equally long, so they come due in the order in which they were queued.
    queue: Mutex<Queue<Suspect>>,
    /// Requested when no more suspects will come.
    closed: Stop,
    random: Mutex<fastrand::Rng>,
    /// One for each table.
    states: Vec<Mutex<TableState>>,
    /// Whether the tables are scanned, and so will be read again after the rechecks.
    reads_again: bool,
    follower: Option<Arc<Follower>>,
}

/// What a worker should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Again,
    WaitUntil(Duration),
    Idle,
}

impl<'a> Rechecker<'a> {
    pub(crate) fn new(
        context: &'a Context,
        live: &'a Live,
        folder: &'a std::path::Path,
        readers: &'a [Reader<'a>],
        listener: &'a dyn RecheckListener,
        reads_again: bool,
    ) -> Self {
        let (fences, queue) = (Fences::new(context, live), Mutex::new(Queue::new(folder)));
        let random = Mutex::new(fastrand::Rng::with_seed(context.clock.now().nanos as u64));
        let closed = Stop::default();
        let states = readers.iter().map(|_| Mutex::default()).collect();
        Rechecker {
            context,
            live,
            readers,
            listener,
            fences,
            queue,
            closed,
            random,
            states,
            reads_again,
            follower: None,
        }
    }

    /// Has it consult the source's log, which must go on being read while it works.
    pub(crate) fn with_follower(self, follower: Arc<Follower>) -> Self {
        Rechecker { follower: Some(follower), ..self }
    }

    pub(crate) fn state_of(&self, table: usize) -> MutexGuard<'_, TableState> {
        self.states[table].lock()
    }

    /// Waits for the target to catch up, unless replication is already known to be stalled.
    pub(crate) fn pass_fence(&self, plan: &TablePlan) -> Result<FenceOutcome> {
        Ok(self.fences.pass(&[plan], 0)?.pop().map_or(FenceOutcome::NoFence, |(fence, _)| fence))
    }

    /// Queues the key for its first recheck. A key must not be queued again before it is settled.
    pub(crate) fn suspect(&self, table: usize, found: &FindingRef<'_>) -> Result<()> {
        self.enqueue(Suspect::new(table, self.readers[table].plan, found))
    }

    fn enqueue(&self, suspect: Suspect) -> Result<()> {
        let mut queue = self.queue.lock();
        queue.push(&Suspect { due: self.context.clock.elapsed() + self.live.retry_delay, ..suspect })
    }

    pub(crate) fn close(&self) {
        self.closed.request();
    }

    /// Rechecks until the queue is closed and empty. An error halts every table.
    pub(crate) fn work(&self) {
        let tick = self.batching_delay().max(Duration::from_millis(5));
        let run = || loop {
            let closed = self.closed.is_requested();
            match self.step()? {
                Next::Again => {}
                Next::WaitUntil(due) => self
                    .context
                    .sleep(due.saturating_sub(self.context.clock.elapsed()).min(BATCHING_DELAY))?,
                Next::Idle if closed => return Ok(()),
                Next::Idle => self.context.clock.sleep(tick, &self.closed),
            }
        };
        run().unwrap_or_else(|error: Error| {
            self.readers.iter().for_each(|reader| drop(reader.halt(error.clone())))
        });
    }

    fn batching_delay(&self) -> Duration {
        BATCHING_DELAY.min(self.live.retry_delay / 4)
    }

    /// Rechecks one batch, if any is due.
    pub(crate) fn step(&self) -> Result<Next> {
        let (batch, next) = self.take_due()?;
        let (batch, dropped): (Vec<_>, Vec<_>) =
            batch.into_iter().partition(|suspect| !self.is_halted(suspect));
        dropped.into_iter().for_each(|suspect| self.settle(suspect, RecheckResult::Dropped));
        if batch.is_empty() {
            return Ok(next);
        }
        tracing::debug!("rechecking {}", rowproof_model::counted(batch.len() as u64, "row"));
        for (suspect, settled) in self.recheck(batch)? {
            match settled {
                _ if self.is_halted(&suspect) => self.settle(suspect, RecheckResult::Dropped),
                Some(RecheckResult::InFlight) if self.was_in_flight(&suspect) => {
                    self.settle(suspect, RecheckResult::Dropped)
                }
                Some(settled) => {
                    if let RecheckResult::Wrong { .. } = settled {
                        self.state_of(suspect.table).report(&suspect.lookup.key);
                    }
                    self.settle(suspect, settled)
                }
                None => self.enqueue(suspect)?,
            }
        }
        Ok(next)
    }

    fn settle(&self, suspect: Suspect, result: RecheckResult) {
        if let Some(follower) = &self.follower {
            follower.release(&self.readers[suspect.table].plan.subject.selector, &suspect.lookup.key);
        }
        self.listener.settled(suspect, result);
    }

    /// Notes a key that has caught up. Each reading of a pinned version finds it again, and it is to count once.
    fn was_in_flight(&self, suspect: &Suspect) -> bool {
        let tables = &self.readers[suspect.table].plan.tables;
        self.reads_again
            && tables.any(|table| table.incarnation.iter().any(|id| is_version(id)))
            && self.state_of(suspect.table).has_caught_up_again(&suspect.lookup.key)
    }

    fn is_halted(&self, suspect: &Suspect) -> bool {
        self.readers[suspect.table].halted().is_some()
    }

    fn take_due(&self) -> Result<(Vec<Suspect>, Next)> {
        let (mut queue, now) = (self.queue.lock(), self.context.clock.elapsed());
        let (mut batch, mut bytes, mut next) = (Vec::<Suspect>::new(), 0, Next::Idle);
        while batch.len() < MAX_SUSPECTS && bytes < BATCH_BYTES {
            let batching_delay = if batch.is_empty() { self.batching_delay() } else { Duration::ZERO };
            let is_due = |suspect: &Suspect| {
                next = Next::WaitUntil(suspect.due + batching_delay);
                suspect.due + batching_delay <= now || self.is_halted(suspect)
            };
            let Some(suspect) = queue.pop_if(is_due)? else { break };
            bytes += suspect.lookup.bytes;
            batch.push(suspect);
        }
        let next = if batch.is_empty() { next } else { Next::Again };
        Ok((batch, next))
    }
}
