//! Sends one thread's findings to the rechecker under `--live`, and otherwise to the collector.

use std::collections::BTreeSet;

use rowproof_model::{DateTime, Difference, Mode, Persistence, Result, Row, Side, Sides};

use super::checkpoint::CheckpointWriter;
use super::collector::WrongKey;
use super::held::Held;
use super::schedule::Scheduler;
use crate::lookup::RowLookup;
use crate::merge::{FindingRef, FindingSink};
use crate::rule::Cause;

/// Differences that fill no batch are held back for so many of the merge's ticks.
const MOST_TICKS: u32 = 4;

pub(super) struct FindingRouter<'a> {
    scheduler: Scheduler<'a>,
    table: usize,
    /// For noticing a new key: the findings of one key arrive together.
    last_key: Option<Vec<u8>>,
    /// Whether the table is being read again, so that keys which have been reported are skipped.
    is_rereading: bool,
    /// How many differences this thread has met.
    pub seen: u64,
    /// Present if the run keeps checkpoints.
    pub checkpoints: Option<CheckpointWriter<'a>>,
    /// In checksum mode, checkpoints keep the rows of only the first finding with each cause, for the notes.
    kept_causes: BTreeSet<(usize, Cause)>,
    held: Held<'a>,
    /// Whether differences may wait in `held` until `flush`.
    holds_back: bool,
    /// Since the last `flush`.
    ticks: u32,
    /// The time of the first finding since the last tick or `flush`. It spares the others a look at the clock.
    now: Option<DateTime>,
}

impl<'a> FindingRouter<'a> {
    pub(super) fn new(scheduler: Scheduler<'a>, table: usize) -> Self {
        FindingRouter {
            scheduler,
            table,
            last_key: None,
            is_rereading: false,
            seen: 0,
            checkpoints: None,
            kept_causes: BTreeSet::new(),
            held: scheduler.collector.holder(table),
            holds_back: false,
            ticks: 0,
            now: None,
        }
    }

    /// For a caller that calls `flush` at the end of each range, as a merge does.
    pub(super) fn in_batches(scheduler: Scheduler<'a>, table: usize) -> Self {
        FindingRouter {
            holds_back: scheduler.collector.takes_batches(),
            ..FindingRouter::new(scheduler, table)
        }
    }

    pub(super) fn for_rereading(scheduler: Scheduler<'a>, table: usize) -> Self {
        FindingRouter { is_rereading: true, ..FindingRouter::new(scheduler, table) }
    }

    fn is_new(&mut self, key: &[u8]) -> bool {
        let is_new = self.last_key.as_deref() != Some(key);
        key.clone_into(self.last_key.get_or_insert_default());
        is_new
    }

    pub(super) fn pass_on(&mut self, found: FindingRef<'_>, checked: DateTime) -> Result<()> {
        let Scheduler { collector, rechecker, readers, .. } = self.scheduler;
        if self.is_rereading && rechecker.is_some_and(|it| it.state_of(self.table).is_reported(found.key)) {
            return Ok(());
        }
        let is_new = self.is_new(found.key);
        self.seen += 1;
        match rechecker {
            Some(rechecker) if is_new => {
                collector.tally(self.table).pending += 1;
                rechecker.suspect(self.table, &found)
            }
            Some(_) => Ok(()),
            None => {
                if is_new {
                    collector.keep_key(|| WrongKey {
                        table: self.table,
                        lookup: RowLookup::new(readers[self.table].plan, &found),
                        faults: None,
                    })?;
                }
                self.held.push(found, Persistence::Unknown, None, checked);
                self.flush_if_due()
            }
        }
    }

    /// Reports a difference again that was reported before the run was resumed.
    pub(super) fn repeat(&mut self, difference: Difference) -> Result<()> {
        self.held.push_again(difference);
        self.flush_if_due()
    }

    fn flush_if_due(&mut self) -> Result<()> {
        let waits = self.holds_back && !self.held.is_full(self.scheduler.plan_run.strategy.batch_rows);
        if waits { Ok(()) } else { self.flush() }
    }

    /// Whether each finding is reported as it is, and so stored. Checkpoints then need no copy of it.
    fn reports_findings(&self) -> bool {
        self.scheduler.rechecker.is_none() && self.scheduler.collector.reports_rows()
    }
}

impl FindingSink for FindingRouter<'_> {
    fn found(&mut self, found: FindingRef<'_>) -> Result<()> {
        let plan_run = self.scheduler.plan_run;
        let checked = *self.now.get_or_insert_with(|| plan_run.context.clock.now());
        if !self.reports_findings()
            && let Some(checkpoints) = &mut self.checkpoints
        {
            let only_counted = plan_run.strategy.mode == Mode::Checksum && plan_run.strategy.live.is_none();
            let known = self.kept_causes.len();
            if only_counted {
                self.kept_causes.extend(
                    self.scheduler.readers[self.table].plan.row_rules().causes(found.rows, found.columns),
                );
            }
            let is_bare = only_counted && self.kept_causes.len() == known;
            let bare = FindingRef { key: &[], rows: Sides::default(), columns: &[], ..found };
            checkpoints.found(if is_bare { bare } else { found }, checked)?;
        }
        self.pass_on(found, checked)
    }

    fn tick(&mut self) -> Result<()> {
        (self.ticks, self.now) = (self.ticks + 1, None);
        if self.ticks < MOST_TICKS { Ok(()) } else { self.flush() }
    }

    fn repeated_in_sources(&mut self, key: &[u8], row: Row<'_>) -> Result<()> {
        if self.is_rereading {
            return Ok(());
        }
        self.checkpoints.iter_mut().for_each(|checkpoints| checkpoints.is_unsavable = true);
        let mut lookup = RowLookup { key: key.to_vec(), ..RowLookup::default() };
        lookup.saw(self.scheduler.readers[self.table].plan, Side::Source, row);
        self.scheduler.collector.repeated_in_sources(
            self.table,
            lookup,
            self.last_key.as_deref() == Some(key),
        )
    }

    fn flush(&mut self) -> Result<()> {
        (self.ticks, self.now) = (0, None);
        if self.reports_findings()
            && let Some(checkpoints) = &mut self.checkpoints
        {
            checkpoints.reported.add(self.held.differences(), &self.held.causes);
        }
        let outcome = self.scheduler.collector.differences(self.table, &mut self.held);
        self.held.clear();
        outcome
    }
}
