//! Finding the rows that moved while a table was read.
//!
//! A scan takes many queries. A wrong row whose key changes can leave a range before it is read, for one that has
//! been read, and then no query sees it. So a live table is read a second time, once its rechecks are over, unless
//! it can be shown that neither side was written. A row that never stops moving still shows in the sides' counts.

use std::time::Duration;

use rowproof_model::{Mode, Result, Side, Sides};

use super::router::FindingRouter;
use super::schedule::Scheduler;
use crate::context::threads::{is_in_turn, try_both};
use crate::live::{FenceOutcome, Rechecker};
use crate::locate::Locator;
use crate::merge::Merger;
use crate::plan::{Axis, Chunk, Slice};
use crate::scan::{Reader, Span, TablePass};

/// The most readings after the first. More than one is needed only if a wrong row moves again.
const MAX_READINGS: u32 = 3;

/// How often unequal counts are taken in quick succession, before the timed rechecks.
const QUICK_COUNTS: u32 = 12;
const POLL: Duration = Duration::from_millis(10);

impl Scheduler<'_> {
    /// Whether the table, which has been read to its end, must go through `find_moved_rows`. Without `--live`, that is
    /// one which was read in several ranges and seems identical: it may have been emptied and reloaded during the scan.
    /// Every shard would count the whole table, so shards do this only for a replica.
    pub(super) fn may_hide_moved_rows(self, table: usize) -> bool {
        let Reader { plan, strategy, .. } = self.readers[table];
        let tally = self.collector.tally(table);
        let is_split = tally.block_count() > 1 || plan.is_large(strategy);
        let seems_identical = tally.found.total() == 0 && tally.rows.source == tally.rows.target;
        drop(tally);
        let is_counted = || plan.slice == Slice::Whole || self.collector.is_replica(table);
        strategy.mode != Mode::Count
            && !plan.is_logged
            && !plan.tables.all(|table| table.is_file)
            && (plan.live || is_split && seems_identical && is_counted())
    }

    pub(super) fn find_moved_rows(self, tables: &[usize]) {
        let unless_halted = |table: usize, work: &dyn Fn() -> Result<()>| {
            let reader = &self.readers[table];
            let _ = reader.check_running().and_then(|()| work().map_err(|error| reader.halt(error)));
        };
        for reading in 1..=MAX_READINGS {
            self.each_table(tables, |table, threads, memory| {
                unless_halted(table, &|| match self.wants_reading(table, reading)? {
                    true => self.read_again(table, threads, memory),
                    false => Ok(()),
                })
            });
        }
        self.each_table(tables, |table, _, _| {
            unless_halted(table, &|| self.check_counts(table));
            self.collector.scanned(table, self.readers[table].check_running());
        });
    }

    fn await_rechecks(self, table: usize) -> Result<()> {
        while self.collector.tally(table).pending > 0 {
            self.readers[table].check_running()?;
            self.rechecker.filter(|_| is_in_turn()).map(Rechecker::step).transpose()?;
            self.plan_run.context.sleep(POLL)?;
        }
        Ok(())
    }

    fn wants_reading(self, table: usize, reading: u32) -> Result<bool> {
        let Some(rechecker) = self.rechecker else {
            return Ok(reading == 1 && self.unequal_counts(table)?.is_some());
        };
        self.await_rechecks(table)?;
        let tally = self.collector.tally(table);
        // In both cases the table cannot be called identical, so another reading would add nothing.
        let is_decided =
            tally.late || self.plan_run.strategy.mode == Mode::Checksum && tally.found.total() > 0;
        drop(tally);
        if reading == 1 && !is_decided && self.was_unwritten(table)? {
            self.collector.tally(table).was_unwritten = true;
            return Ok(false);
        }
        let mut state = rechecker.state_of(table);
        Ok((std::mem::take(&mut state.may_have_moved) || reading == 1) && !is_decided && !state.is_full())
    }

    fn was_unwritten(self, table: usize) -> Result<bool> {
        let (reader, tally) = (&self.readers[table], self.collector.tally(table));
        let (plan, write_marks, saw_writes) = (reader.plan, tally.write_marks.clone(), tally.in_flight > 0);
        drop(tally);
        if saw_writes || write_marks.any(Option::is_none) {
            return Ok(false);
        }
        let unwritten = try_both(|side| {
            let axis = if plan.ordered { Axis::shared(plan) } else { reader.own_axis(side) };
            reader.is_unwritten((side, &axis), plan.filter_of_influence(side), write_marks[side].as_ref())
        })?;
        Ok(unwritten.all(|&unwritten| unwritten))
    }

    /// Reads the table again for new findings. Its rows are not counted a second time.
    fn read_again(self, table: usize, threads: usize, memory: usize) -> Result<()> {
        let reader = &self.readers[table];
        let Reader { plan, strategy, context, .. } = *reader;
        context.progress.expect(plan.rows_to_read());
        let worker = || Merger::new(plan, strategy, FindingRouter::for_rereading(self, table));
        let compare = |span: Span<'_>, memory, merger: &mut Merger<'_, FindingRouter<'_>>| {
            let locator =
                plan.digest.as_ref().map(|digest| Locator { reader, digest, memory, is_decided: None });
            match (locator.map(|locator| locator.locate(span, merger)).transpose()?.flatten(), span) {
                (Some(_), _) => Ok(()),
                (None, Span::Range(axis, chunk)) => reader.merge_in_order(axis, chunk, merger).map(drop),
                (None, _) => reader.merge_sorted(span, None, memory, merger).map(drop),
            }
        };
        if !plan.ordered {
            return compare(Span::Table { threads }, memory, &mut worker());
        }
        let (axis, own) = match &plan.slice {
            Slice::Range { from, to, .. } => {
                (Axis::shared(plan), Chunk { from: from.clone(), to: to.clone(), indivisible: false })
            }
            _ => (Axis::shared(plan), Chunk::default()),
        };
        let pass = TablePass::new(reader, &axis, threads)?.only(vec![own]);
        pass.run(
            worker,
            |merger, chunk| compare(Span::Range(&axis, chunk), memory / threads, merger),
            |_| Ok(()),
        )
        .map(drop)
    }

    /// Notes the sides' row counts if they stay unequal, which points to a wrong row that no reading caught.
    fn check_counts(self, table: usize) -> Result<()> {
        let Some((live, rechecker)) = self.plan_run.strategy.live.as_ref().zip(self.rechecker) else {
            return Ok(());
        };
        self.await_rechecks(table)?;
        let tally = self.collector.tally(table);
        let seems_identical = tally.found.total() == 0 && tally.unsettled == 0;
        // A shard's rows may have moved to another's range before it began.
        if tally.was_unwritten && matches!(self.readers[table].plan.slice, Slice::Whole) {
            return Ok(());
        }
        drop(tally);
        let Some(first) = seems_identical.then(|| self.unequal_counts(table)).transpose()?.flatten() else {
            return Ok(());
        };
        for round in 0..QUICK_COUNTS + live.retry_max {
            self.plan_run.context.sleep(if round < QUICK_COUNTS {
                POLL * round / 3
            } else {
                live.retry_delay
            })?;
            if !self.stays_apart(table, rechecker, first)? {
                return Ok(());
            }
        }
        self.collector.tally(table).miscounted = Some(first);
        Ok(())
    }

    /// Counts both sides again. Behind a fence, a correct target's count is normally between the source's counts before
    /// and after the wait. Without a fence, lag can explain any counts that change.
    fn stays_apart(self, table: usize, rechecker: &Rechecker<'_>, first: Sides<u64>) -> Result<bool> {
        let reader = &self.readers[table];
        let before = reader.count_compared(Side::Source)?;
        let fence = reader.reconnecting(|| rechecker.pass_fence(reader.plan))?;
        self.collector.tally(table).late |= fence == FenceOutcome::TimedOut;
        let (target, after) = (reader.count_compared(Side::Target)?, reader.count_compared(Side::Source)?);
        let is_apart = |source: Option<u64>| match source.zip(target) {
            Some((source, target)) if fence == FenceOutcome::Reached => {
                source.cmp(&target) == first.source.cmp(&first.target)
            }
            counts => counts == Some((first.source, first.target)),
        };
        Ok(is_apart(before) && is_apart(after))
    }

    fn unequal_counts(self, table: usize) -> Result<Option<Sides<u64>>> {
        let counts = try_both(|side| self.readers[table].count_compared(side))?;
        let unequal = counts.source.zip(counts.target).filter(|(source, target)| source != target);
        Ok(unequal.map(|(source, target)| Sides { source, target }))
    }
}
