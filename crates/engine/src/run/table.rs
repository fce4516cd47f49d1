//! Scanning one table, by digests or by streaming, range by range.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};
use rowproof_model::{Checkpoints, Mode, Result, Sides, counted};

use super::checkpoint::{CheckpointWriter, Saved, SavedRange};
use super::coverage::{self, FinishedRange, KeyPosition};
use super::recount;
use super::router::FindingRouter;
use super::schedule::Scheduler;
use super::tally::Tally;
use crate::locate::{BLOCK_ROWS, Locator};
use crate::merge::{FindingSink, Merger};
use crate::plan::{Axis, Chunk, Slice};
use crate::scan::{Ahead, Reader, Span, TablePass};

pub(super) struct TableRun<'a> {
    scheduler: Scheduler<'a>,
    table: usize,
    reader: &'a Reader<'a>,
    threads: usize,
    memory: usize,
    /// Its rows, if they were fetched with those of other small tables.
    ahead: Option<Ahead>,
    /// Whether the last range had so many differences that the next is not worth hashing.
    crowded: AtomicBool,
    /// The ranges that are finished, in this process or an earlier one.
    chunks: Mutex<Vec<Chunk>>,
}

type Worker<'a> = Merger<'a, FindingRouter<'a>>;

impl<'a> TableRun<'a> {
    pub(super) fn new(
        scheduler: Scheduler<'a>,
        table: usize,
        threads: usize,
        memory: usize,
        ahead: Option<Ahead>,
    ) -> Self {
        TableRun {
            scheduler,
            table,
            reader: &scheduler.readers[table],
            threads,
            memory,
            ahead,
            crowded: AtomicBool::new(false),
            chunks: Mutex::default(),
        }
    }

    pub(super) fn run(&self) -> Result<()> {
        self.reader.context.progress.set_activity(self.reader.plan.subject.name().to_owned());
        let name = self.reader.plan.subject.name();
        tracing::debug!("{name}: reading on {}", counted(self.threads as u64, "thread"));
        self.reader.check_running()?;
        let (took, ()) = self.reader.context.timed(|| self.read())?;
        tracing::debug!("{name}: read {} in {took:.1?}", counted(self.chunks.lock().len() as u64, "range"));
        if !self.scheduler.plan_run.keeps_keys {
            let notes = crate::sequences::notes(self.reader, self.ahead.as_ref());
            self.tally().notes.extend(notes);
        }
        Ok(())
    }

    fn read(&self) -> Result<()> {
        let gaps = match &self.reader.plan.slice {
            Slice::Range { from, to, .. } => {
                self.leave_out_all_but(Chunk { from: from.clone(), to: to.clone(), indivisible: false })?
            }
            _ => self.replay()?,
        };
        let is_resumed = !matches!(self.reader.plan.slice, Slice::Range { .. }) && gaps != [Chunk::default()];
        if self.reader.plan.live && !is_resumed {
            let write_marks = Sides::from_fn(|side| self.reader.write_mark(side));
            self.tally().write_marks = write_marks;
        }
        if !gaps.is_empty() {
            self.read_gaps(gaps)?;
        }
        coverage::prove(self.reader.plan, &self.chunks.lock())
    }

    /// The rest of the table is for other shards to read.
    fn leave_out_all_but(&self, own: Chunk) -> Result<Vec<Chunk>> {
        let own = vec![own];
        *self.chunks.lock() = coverage::gaps(self.reader.plan, &own)?;
        Ok(own)
    }

    /// If not, the sides have no ranges in common, and the table is finished all at once.
    fn is_read_in_ranges(&self) -> bool {
        self.reader.plan.ordered && self.reader.strategy.mode != Mode::Count
    }

    /// Whether the first difference settles the table. Under `--live` it does not, since it may be in flight.
    fn is_verdict_only(&self) -> bool {
        self.reader.strategy.mode == Mode::Checksum && !self.reader.plan.live
    }

    /// Counts and reports the saved ranges again, and returns the ranges that are left to read.
    fn replay(&self) -> Result<Vec<Chunk>> {
        let (plan, whole) = (self.reader.plan, vec![Chunk::default()]);
        let Some(checkpoints) = self.scheduler.checkpoints else { return Ok(whole) };
        let mut saved = SavedRange::all(checkpoints, plan.subject.number)?;
        saved.sort_by_cached_key(|range| KeyPosition::of(plan, &range.finished.from, KeyPosition::Start));
        let chunks: Vec<_> = saved.iter().map(|range| range.finished.chunk()).collect();
        if !saved.is_empty() && !coverage::gaps(plan, &chunks)?.is_empty() && !self.is_read_in_ranges() {
            // New statistics can make a table that was read in order into one that is sorted here.
            return checkpoints.forget(plan.subject.number).map(|()| whole);
        }
        let saved = self.without_stale(checkpoints, saved)?;
        let chunks: Vec<_> = saved.iter().map(|range| range.finished.chunk()).collect();
        let gaps = coverage::gaps(plan, &chunks)?;
        let mut router = FindingRouter::in_batches(self.scheduler, self.table);
        for range in &saved {
            self.reader.check_running()?;
            self.tally().blocks.begin(plan, &range.finished.chunk());
            range.replay(checkpoints, |saved| match saved {
                Saved::Finding(found, checked) => router.pass_on(found, checked),
                Saved::Difference(difference) => router.repeat(difference),
            })?;
            router.flush()?;
            self.tally().add_causes(&range.reported.causes);
            self.tally().add(&range.finished);
            self.scheduler.collector.reused(range.read);
            self.reader.context.progress.add(range.finished.rows.source + range.finished.rows.target);
        }
        let mut tally = self.tally();
        if tally.found.total() == 0 && saved.iter().any(|range| range.finished.decided) {
            tally.found.changed = 1;
        }
        *self.chunks.lock() = chunks;
        Ok(gaps)
    }

    /// Drops the saved ranges in which only one side has since gained or lost rows, from the checkpoints too.
    fn without_stale(
        &self,
        checkpoints: &dyn Checkpoints,
        saved: Vec<SavedRange>,
    ) -> Result<Vec<SavedRange>> {
        let plan = self.reader.plan;
        let axis = (self.is_read_in_ranges()
            && saved.iter().all(|range| range.finished.chunk() != Chunk::default()))
        .then(|| Axis::shared(plan));
        let valid = recount::still_valid(self.reader, axis.as_ref(), self.threads, &saved)?;
        let kept: Vec<_> =
            saved.into_iter().zip(&valid).filter(|(_, holds)| **holds).map(|(range, _)| range).collect();
        if kept.len() < valid.len() {
            let stale = counted((valid.len() - kept.len()) as u64, "range");
            self.tally()
                .notes
                .push(format!("read again on resuming: {stale} in which one side's count had changed"));
            checkpoints.forget(plan.subject.number)?;
            kept.iter().try_for_each(|range| range.commit(checkpoints, plan.subject.number))?;
        }
        Ok(kept)
    }

    fn read_gaps(&self, gaps: Vec<Chunk>) -> Result<()> {
        if self.reader.strategy.mode == Mode::Count {
            return self.finish(&Chunk::default(), self.reader.count(self.threads)?, &mut self.worker());
        }
        if let Some(ahead) = self.ahead.as_ref().filter(|_| gaps == [Chunk::default()]) {
            let mut worker = self.worker();
            let rows = self.reader.merge_ahead(ahead, &mut worker)?;
            return self.finish_and_report(&Chunk::default(), rows, &mut worker);
        }
        if !self.is_read_in_ranges() {
            return self.compare_span(
                Span::Table { threads: self.threads },
                &Chunk::default(),
                &mut self.worker(),
            );
        }
        let axis = Axis::shared(self.reader.plan);
        let work = |worker: &mut Worker<'a>, chunk: &Chunk| {
            self.compare_span(Span::Range(&axis, chunk), chunk, worker)
        };
        TablePass::new(self.reader, &axis, self.threads)?
            .only(gaps)
            .run(|| self.worker(), work, |_| Ok(()))
            .map(drop)
    }

    fn tally(&self) -> MutexGuard<'a, Tally> {
        self.scheduler.collector.tally(self.table)
    }

    fn worker(&self) -> Worker<'a> {
        let (plan, mut router) = (self.reader.plan, FindingRouter::in_batches(self.scheduler, self.table));
        router.checkpoints = self.scheduler.checkpoints.map(|checkpoints| {
            CheckpointWriter::new(checkpoints, &*self.reader.context.clock, plan.subject.number)
        });
        Merger::new(plan, self.reader.strategy, router)
    }

    fn compare_span(&self, span: Span<'_>, chunk: &Chunk, worker: &mut Worker<'a>) -> Result<()> {
        self.tally().blocks.begin(self.reader.plan, chunk);
        let rows = match self.locate(span, worker)? {
            Some(rows) => rows,
            None => self.stream(span, worker)?,
        };
        self.finish_and_report(chunk, rows, worker)
    }

    fn finish_and_report(&self, chunk: &Chunk, rows: Sides<u64>, worker: &mut Worker<'a>) -> Result<()> {
        self.finish(chunk, rows, worker)?;
        self.scheduler.collector.publish_if_due();
        self.scheduler.collector.report(|reporter| reporter.flush())
    }

    fn finish(&self, chunk: &Chunk, rows: Sides<u64>, worker: &mut Worker<'a>) -> Result<()> {
        let mut tally = self.tally();
        let finished = FinishedRange {
            from: chunk.from.clone(),
            to: chunk.to.clone(),
            rows,
            leniencies: std::mem::take(&mut worker.leniencies),
            digested: tally.digested,
            streamed: tally.streamed,
            decided: self.is_verdict_only() && tally.found.total() > 0,
        };
        tally.add(&finished);
        drop(tally);
        self.chunks.lock().push(chunk.clone());
        let end = KeyPosition::of(self.reader.plan, &chunk.to, KeyPosition::End);
        let overshot = worker.last_key().is_some_and(|key| KeyPosition::Key(key.to_vec()) >= end);
        let Some(checkpoints) = &mut worker.findings.checkpoints else { return Ok(()) };
        // The range is of use only once its differences are stored.
        if !checkpoints.reported.is_empty() {
            self.scheduler.collector.report(|reporter| reporter.flush())?;
        }
        checkpoints.finished(finished, overshot)
    }

    fn locate(&self, span: Span<'_>, worker: &mut Worker<'a>) -> Result<Option<Sides<u64>>> {
        let Some(digest) = &self.reader.plan.digest else { return Ok(None) };
        let is_decided = || self.tally().found.total() > 0;
        let verdict_only = self.is_verdict_only();
        if self.crowded.load(Ordering::Relaxed) && !(verdict_only && is_decided()) {
            return Ok(None);
        }
        let memory = if let Span::Range(..) = span { self.memory / self.threads } else { self.memory };
        let locator =
            Locator { reader: self.reader, digest, memory, is_decided: verdict_only.then_some(&is_decided) };
        let rows = locator.locate(span, worker)?;
        // Other threads need not wait until this range has been streamed to learn of it.
        self.crowded.fetch_or(rows.is_none(), Ordering::Relaxed);
        let mut tally = self.tally();
        tally.digested |= rows.is_some();
        tally.streamed |= rows.is_none();
        // Ranges whose counts differ could add up to equal totals.
        if verdict_only && rows.is_some_and(|rows| rows.source != rows.target) {
            tally.found.changed += 1;
        }
        Ok(rows)
    }

    fn stream(&self, span: Span<'_>, worker: &mut Worker<'a>) -> Result<Sides<u64>> {
        let Span::Range(axis, chunk) = span else {
            return self.reader.merge_sorted(span, None, self.memory, worker);
        };
        let unequal = |worker: &Worker<'a>| worker.findings.seen + worker.leniencies.values().sum::<u64>();
        let before = unequal(worker);
        let rows = self.reader.merge_in_order(axis, chunk, worker)?;
        self.crowded.store(
            (unequal(worker) - before) * BLOCK_ROWS > rows.source.max(rows.target) / 4,
            Ordering::Relaxed,
        );
        Ok(rows)
    }
}
