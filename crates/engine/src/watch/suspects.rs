//! The suspects that wait for their next recheck. They are lost with the process, and their records bring them back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Error, Fence, Result, Side};
use serde::{Deserialize, Serialize};

use super::Watch;
use super::board::{Board, TableId, Tick};
use super::marks::Origin;
use super::steps::RECHECK_THREADS;
use super::table::{Failure, Table};
use crate::live::Suspect;
use crate::lookup::BATCH_BYTES;
use crate::plan::TablePlan;
use crate::queue::Queue;

const MAX_SUSPECTS: usize = 10_000;

/// A slow table takes no more threads than this. Tables with one fence leave a thread for the others.
const THREADS_FOR_A_TABLE: usize = 2;
const THREADS_FOR_A_FENCE: usize = RECHECK_THREADS - 1;

/// After this long, a commit that the source has logged and still does not show is taken to be held back.
const HELD_BACK: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(super) struct Waiting {
    pub due: Duration,
    pub ticket: Tick,
    pub suspect: Suspect,
}

/// One table's suspects. All wait equally long, so they come due in order.
pub(super) struct Suspects {
    folder: PathBuf,
    queue: Queue<Waiting>,
    /// None is due before this.
    next_due: Duration,
    /// The batches that are being rechecked and have some of them, each by the tick at which it was taken.
    batches: Vec<Tick>,
    is_flickering: bool,
    pub failure: Failure,
}

impl Suspects {
    pub(super) fn new(folder: &Path) -> Self {
        Suspects {
            folder: folder.to_owned(),
            queue: Queue::new(folder),
            next_due: Duration::ZERO,
            batches: Vec::new(),
            is_flickering: false,
            failure: Failure::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.len() == 0
    }

    fn pop_due(&mut self, now: Duration) -> Result<Option<Waiting>> {
        let popped = self.queue.pop_if(|first| {
            self.next_due = first.due;
            first.due <= now
        })?;
        if self.is_empty() {
            // Gives back its buffers and its file.
            self.queue = Queue::new(&self.folder);
        }
        Ok(popped)
    }
}

/// One table's part of a batch.
pub(super) struct Part {
    pub id: TableId,
    pub plan: Arc<TablePlan>,
    pub is_flickering: bool,
    pub waiting: Vec<Waiting>,
}

impl Board {
    fn can_recheck(&self, table: &Table, now: Duration) -> bool {
        let (source, suspects) = (&self.logs.source, &table.suspects);
        // The target may already show such a commit, and would seem wrong.
        let is_held_back = || {
            source.unready_since.is_some_and(|since| now >= since + HELD_BACK)
                && table.backlogs[Origin::Log(Side::Source)].has_after(source.ready)
        };
        let is_crowded = || {
            let sharing = self.tables.values().filter(|other| other.fences() == table.fences());
            let batches = BTreeSet::from_iter(sharing.flat_map(|it| &it.suspects.batches));
            suspects.batches.len() >= THREADS_FOR_A_TABLE || batches.len() >= THREADS_FOR_A_FENCE
        };
        let is_due = !suspects.is_empty() && now >= suspects.next_due;
        is_due && table.plan.is_some() && !table.is_stalled && !is_held_back() && !is_crowded()
    }
}

impl Watch<'_> {
    pub(super) fn queue_suspects(
        &self,
        id: TableId,
        all: impl Iterator<Item = (Tick, Suspect)>,
    ) -> Result<()> {
        let (mut board, due) = (self.board.lock(), self.now() + self.live.retry_delay);
        let Some(table) = board.tables.get_mut(&id) else { return Ok(()) };
        for (ticket, suspect) in all {
            self.or_end(table.suspects.queue.push(&Waiting { due, ticket, suspect }))?;
        }
        Ok(())
    }

    /// The suspects that are due, of tables that have the same fences and so share their waits.
    pub(super) fn take_due(&self) -> Result<(Tick, Vec<Part>)> {
        let (mut board, now) = (self.board.lock(), self.now());
        let due = board.tables.iter().filter(|(_, table)| board.can_recheck(table, now));
        let mut due: Vec<(Duration, TableId, Vec<Fence>)> =
            due.map(|(&id, table)| (table.suspects.next_due, id, table.fences().to_vec())).collect();
        due.sort_by_key(|&(due, id, _)| (due, id));
        let (batch, mut parts, mut count, mut bytes) = (board.next_tick(), Vec::new(), 0, 0);
        for (_, id, _) in due.iter().filter(|(_, _, fences)| *fences == due[0].2) {
            let Some((plan, table)) = board.plan_of(*id).zip(board.tables.get_mut(id)) else { continue };
            let mut waiting = Vec::new();
            while count < MAX_SUSPECTS && bytes < BATCH_BYTES {
                let Some(one) = self.or_end(table.suspects.pop_due(now))? else { break };
                (count, bytes) = (count + 1, bytes + one.suspect.lookup.bytes);
                waiting.push(one);
            }
            if !waiting.is_empty() {
                table.suspects.batches.push(batch);
                parts.push(Part { id: *id, plan, is_flickering: table.suspects.is_flickering, waiting });
            }
        }
        Ok((batch, parts))
    }

    pub(super) fn end_part(&self, id: TableId, batch: Tick, is_flickering: bool, error: Option<&Error>) {
        let (mut board, now) = (self.board.lock(), self.now());
        if error.is_some() {
            board.want_plan();
        }
        let Some(suspects) = board.tables.get_mut(&id).map(|table| &mut table.suspects) else { return };
        suspects.batches.retain(|&other| other != batch);
        suspects.is_flickering |= is_flickering;
        match error {
            Some(error) => suspects.next_due = now + suspects.failure.add(vec![error.clone()]),
            None => suspects.failure = Failure::default(),
        }
    }
}
