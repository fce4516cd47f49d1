//! Taking the suspects through the same rechecks as `--live`, and keeping their verdicts in the records.
//!
//! A verdict may be out of date by the time it is kept, and *in flight* does not always rest on equal rows. So after
//! every verdict the key is marked again, and the judge has the last word.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Error, Fence, Persistence, Result, Side};
use serde::{Deserialize, Serialize};

use super::Watch;
use super::board::{Board, TableId, Tick};
use super::marks::{Marks, Origin};
use super::records::Record;
use super::steps::{RECHECK_THREADS, Steps};
use super::table::{Failure, Table};
use crate::live::{RecheckListener, RecheckResult, Rechecker, Suspect};
use crate::lookup::BATCH_BYTES;
use crate::plan::TablePlan;
use crate::queue::Queue;
use crate::run::difference_of;
use crate::scan::Reader;

const MAX_SUSPECTS: usize = 10_000;

/// A slow table takes no more threads than this. Tables with one fence leave a thread for the others.
const THREADS_FOR_A_TABLE: usize = 2;
const THREADS_FOR_A_FENCE: usize = RECHECK_THREADS - 1;

/// After this long, a commit that the source has logged and still does not show is taken to be held back.
const HELD_BACK: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Waiting {
    due: Duration,
    ticket: Tick,
    suspect: Suspect,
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
struct Part {
    id: TableId,
    plan: Arc<TablePlan>,
    is_flickering: bool,
    waiting: Vec<Waiting>,
}

struct Unheard;

impl RecheckListener for Unheard {
    fn settled(&self, _suspect: Suspect, _settled: RecheckResult) {}

    fn saw_lag(&self, _table: usize, _lag: Duration) {}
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
            let batches = std::collections::BTreeSet::from_iter(sharing.flat_map(|it| &it.suspects.batches));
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
    fn take_due(&self) -> Result<(Tick, Vec<Part>)> {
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
}

impl Steps<'_> {
    pub(super) fn recheck(&self) -> Result<bool> {
        let watch = self.watch;
        let (batch, mut parts) = watch.take_due()?;
        if parts.is_empty() {
            return Ok(false);
        }
        let (mut suspects, mut tickets) = (Vec::new(), HashMap::new());
        for (at, part) in parts.iter_mut().enumerate() {
            for Waiting { ticket, mut suspect, .. } in std::mem::take(&mut part.waiting) {
                let Some(record) =
                    watch.record(part.id, &suspect.lookup.key)?.filter(|it| it.ticket == Some(ticket))
                else {
                    self.follower.release(&part.plan.subject.selector, &suspect.lookup.key);
                    continue;
                };
                suspect.table = at;
                suspect.lookup.absorb(&record.lookup);
                suspect.lookup.left_filter &= !part.plan.is_logged;
                tickets.insert((at, record.lookup.key), ticket);
                suspects.push(suspect);
            }
        }

        let (context, strategy) = (&watch.context, &watch.request.strategy);
        let readers =
            Vec::from_iter(parts.iter().map(|it| Reader::new(context, strategy, &it.plan, &watch.throttle)));
        let rechecker = Rechecker::new(context, &watch.live, &strategy.temp_dir, &readers, &Unheard, false)
            .with_follower(Arc::clone(&self.follower));
        for (at, part) in parts.iter().enumerate() {
            rechecker.state_of(at).is_flickering = part.is_flickering;
        }
        let outcome = if suspects.is_empty() { Ok(Vec::new()) } else { rechecker.recheck(suspects) };
        context.stop.check()?;
        let (mut results, failure) = (BTreeMap::<usize, Vec<_>>::new(), outcome.as_ref().err().cloned());
        for (suspect, result) in outcome.unwrap_or_default() {
            let ticket =
                tickets.get(&(suspect.table, suspect.lookup.key.clone())).copied().unwrap_or_default();
            results.entry(suspect.table).or_default().push((ticket, suspect, result));
        }

        for (at, part) in parts.iter().enumerate() {
            let error = failure.as_ref().or(readers[at].halted());
            match error {
                None => self.keep_verdicts(part, results.remove(&at).unwrap_or_default())?,
                Some(_) => self.start_again(part, tickets.iter().filter(|((table, _), _)| *table == at))?,
            }
            self.end_part(part.id, batch, rechecker.state_of(at).is_flickering, error);
        }
        Ok(true)
    }

    fn end_part(&self, id: TableId, batch: Tick, is_flickering: bool, error: Option<&Error>) {
        let (mut board, now) = (self.watch.board.lock(), self.watch.now());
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

    /// After an error, which leaves what the suspects have seen so far of no use.
    fn start_again<'t>(
        &self,
        part: &Part,
        tickets: impl Iterator<Item = (&'t (usize, Vec<u8>), &'t Tick)>,
    ) -> Result<()> {
        let mut tickets = Vec::from_iter(tickets.map(|((_, key), &ticket)| (key, ticket)));
        tickets.sort_unstable();
        let nothing = super::judge::nothing_found();
        let dropped = |(key, ticket): (&Vec<u8>, Tick)| {
            (ticket, Suspect::new(0, &part.plan, &nothing.with_key(key)), Some(RecheckResult::Dropped))
        };
        self.keep_verdicts(part, tickets.into_iter().map(dropped).collect())
    }

    fn keep_verdicts(&self, part: &Part, results: Vec<(Tick, Suspect, Option<RecheckResult>)>) -> Result<()> {
        let (watch, mut reporter) = (self.watch, self.reporter.lock());
        let tick = watch.board.lock().next_tick();
        let (mut update, mut again, mut marks) = (watch.begin_update(part.id), Vec::new(), Marks::default());
        for (ticket, suspect, result) in results {
            let Some(result) = result else {
                again.push((ticket, suspect));
                continue;
            };
            self.follower.release(&part.plan.subject.selector, &suspect.lookup.key);
            let old = watch.record(part.id, &suspect.lookup.key)?.filter(|old| old.ticket == Some(ticket));
            let Some((old, update)) = old.zip(update.as_mut()) else { continue };
            let mut new = Record { ticket: None, ..old.clone() };
            new.lookup.absorb(&suspect.lookup);
            self.apply(&mut new, result, &part.plan, tick);
            watch.replace_record(update, Some(&old), Some(&new))?;
            marks.lookups.push(new.lookup);
        }
        update.map_or(Ok(()), |update| watch.finish_update(update, &mut **reporter))?;
        watch.add_marks(&mut watch.board.lock(), Origin::Watch, [(part.id, marks)])?;
        watch.queue_suspects(part.id, again.into_iter())
    }

    fn apply(&self, record: &mut Record, result: RecheckResult, plan: &TablePlan, tick: Tick) {
        match result {
            RecheckResult::Dropped => {}
            RecheckResult::InFlight => {
                let lookup = std::mem::take(&mut record.lookup);
                *record = Record {
                    lookup,
                    doubted_since: Some(tick),
                    is_absence_checked: true,
                    ..Record::default()
                };
            }
            RecheckResult::Wrong { mut judged, evidence, .. } => {
                judged.retain(|judged| !judged.faults.is_empty());
                if judged.is_empty() {
                    record.is_unsettled = record.open.is_empty();
                    return;
                }
                let now = self.watch.context.clock.now();
                let findings = judged.iter().map(|judged| judged.finding.with_key(&record.lookup.key));
                let open = findings
                    .map(|found| difference_of(plan, found, Persistence::Persistent, Some(evidence), now));
                let mut faults =
                    Vec::from_iter(judged.iter().flat_map(|judged| judged.faults.iter().copied()));
                faults.sort_unstable();
                if faults != record.faults {
                    (record.open, record.faults) = (open.collect(), faults);
                }
                (record.doubted_since, record.is_unsettled) = (None, false);
            }
        }
    }
}
