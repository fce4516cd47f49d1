//! Writing checkpoints, and reading them back.
//!
//! A range's differences are in the run's store already, so the range only says which they are. A resumed run stores its
//! differences afresh, so just before that they are copied to their ranges.
//!
//! Findings that are not reported as they are, such as suspects, are saved with their range. Resuming passes them through
//! the same steps as new findings, so they are counted, capped, rechecked and reported in the same way.

use rowproof_model::{Checkpoints, DateTime, Difference, Kind, Result, RowBuf, Sides};
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};

use super::coverage::FinishedRange;
use super::reported::Reported;
use super::seal::{List, Sealed, damaged, seal};
use crate::Clock;
use crate::merge::FindingRef;

/// Findings are staged once they fill this much memory.
const PART_BYTES: usize = 256 << 10;

const KEY_REPEATS: usize = 1 << 6;
const IS_COPY: usize = 1 << 5;

/// It is written from borrowed bytes, and read into owned ones.
#[derive(Serialize, Deserialize)]
struct SavedFinding<Key = Vec<u8>, Values = RowBuf, Columns = Vec<usize>> {
    key: Key,
    /// A position in `Kind::ALL`, plus `KEY_REPEATS` and `IS_COPY` where they hold.
    kind: usize,
    rows: Sides<Option<Values>>,
    columns: Columns,
    checked: DateTime,
}

/// A committed range. What is saved with it is stored under the id `range`, in `parts` parts.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedRange {
    pub finished: FinishedRange,
    range: i64,
    parts: u32,
    /// It was read between these times.
    pub read: [DateTime; 2],
    /// If there are any, the parts hold their copies. Otherwise the parts hold findings.
    pub reported: Reported,
}

/// What a range repeats when its run is resumed.
pub(super) enum Saved<'a> {
    /// With the time at which it was made.
    Finding(FindingRef<'a>, DateTime),
    /// Without its subject.
    Difference(Difference),
}

/// Stages what is saved with one range.
struct Parts<'a> {
    checkpoints: &'a dyn Checkpoints,
    range: i64,
    staged: u32,
    items: List,
}

impl<'a> Parts<'a> {
    fn new(checkpoints: &'a dyn Checkpoints) -> Self {
        Parts { checkpoints, range: fastrand::i64(..), staged: 0, items: List::default() }
    }

    fn push(&mut self, item: &impl Serialize) -> Result<()> {
        self.items.push(item)?;
        if self.items.bytes() >= PART_BYTES { self.stage() } else { Ok(()) }
    }

    fn stage(&mut self) -> Result<()> {
        let count = self.items.len();
        if count > 0 {
            self.checkpoints.stage(self.range, self.staged, &self.items.seal()?, count)?;
            self.staged += 1;
        }
        Ok(())
    }
}

/// Collects one thread's findings, and commits them when their range is finished.
pub(super) struct CheckpointWriter<'a> {
    clock: &'a dyn Clock,
    began: DateTime,
    table: usize,
    findings: Parts<'a>,
    pub reported: Reported,
    /// Whether the range showed something that a checkpoint has no place for, so that a resumed run must read it again.
    pub is_unsavable: bool,
    /// Finished, but not yet committed.
    held: Option<FinishedRange>,
}

impl<'a> CheckpointWriter<'a> {
    pub(super) fn new(checkpoints: &'a dyn Checkpoints, clock: &'a dyn Clock, table: usize) -> Self {
        let (findings, reported) = (Parts::new(checkpoints), Reported::default());
        CheckpointWriter {
            clock,
            began: clock.now(),
            table,
            findings,
            reported,
            is_unsavable: false,
            held: None,
        }
    }

    pub(super) fn found(&mut self, found: FindingRef<'_>, checked: DateTime) -> Result<()> {
        self.findings.push(&SavedFinding {
            key: Bytes::new(found.key),
            kind: found.kind as usize
                + usize::from(found.key_repeats) * KEY_REPEATS
                + usize::from(found.is_copy) * IS_COPY,
            rows: found.rows.map(|row| row.map(|row| Bytes::new(row.as_bytes()))),
            columns: found.columns,
            checked,
        })
    }

    /// Commits the range. `overshot` says that a larger, cancelled read had already compared keys beyond it. Their
    /// findings are mixed with its own, so it is held back and committed together with the next ranges.
    pub(super) fn finished(&mut self, finished: FinishedRange, overshot: bool) -> Result<()> {
        let whole = match self.held.take() {
            Some(held) => held.followed_by(finished),
            None => Some(finished),
        };
        if overshot && whole.is_some() {
            self.held = whole;
            return Ok(());
        }
        let checkpoints = self.findings.checkpoints;
        let CheckpointWriter { began, mut findings, reported, is_unsavable, .. } =
            std::mem::replace(self, CheckpointWriter::new(checkpoints, self.clock, self.table));
        let Some(finished) = whole.filter(|_| !is_unsavable) else { return Ok(()) };
        findings.stage()?;
        let read = [began, self.began];
        SavedRange { finished, range: findings.range, parts: findings.staged, read, reported }
            .commit(checkpoints, self.table)
    }
}

impl SavedRange {
    pub(super) fn all(checkpoints: &dyn Checkpoints, table: usize) -> Result<Vec<SavedRange>> {
        checkpoints.ranges(table)?.iter().map(|sealed| Sealed::open(sealed)?.read()).collect()
    }

    /// Reads a range of any version, and says whether that is the current one. Version 1 did not record when a range
    /// was read, so it gets the times `within`.
    pub(super) fn migrate(sealed: &[u8], within: [DateTime; 2]) -> Result<(SavedRange, bool)> {
        let sealed = Sealed::open(sealed)?;
        match sealed.version {
            1 => sealed.read().map(|(finished, range, parts)| {
                (SavedRange { finished, range, parts, read: within, reported: Reported::default() }, false)
            }),
            _ => Ok((sealed.read()?, true)),
        }
    }

    pub(super) fn commit(&self, checkpoints: &dyn Checkpoints, table: usize) -> Result<()> {
        checkpoints.commit(table, self.range, &seal(self)?)
    }

    /// Whether it has differences, and no copy of them.
    pub(super) fn lacks_copy(&self) -> bool {
        self.parts == 0 && !self.reported.is_empty()
    }

    /// Stages a copy of its differences if it lacks one. `None` if they are not all stored.
    pub(super) fn with_copy(self, checkpoints: &dyn Checkpoints, table: usize) -> Result<Option<SavedRange>> {
        if !self.lacks_copy() {
            return Ok(Some(self));
        }
        let mut copy = Parts::new(checkpoints);
        if !self.reported.fetch(checkpoints, table, |one| copy.push(&(Bytes::new(&one.order), one)))? {
            return Ok(None);
        }
        copy.stage()?;
        Ok(Some(SavedRange { range: copy.range, parts: copy.staged, ..self }))
    }

    pub(super) fn replay(
        &self,
        checkpoints: &dyn Checkpoints,
        mut take: impl FnMut(Saved<'_>) -> Result<()>,
    ) -> Result<()> {
        // To go on would be to call the range clean.
        if self.lacks_copy() {
            return Err(damaged());
        }
        for part in 0..self.parts {
            let part = checkpoints.findings(self.range, part)?.ok_or_else(damaged)?;
            let part = Sealed::open(&part)?;
            if !self.reported.is_empty() {
                for (order, difference) in part.read::<Vec<(ByteBuf, Difference)>>()? {
                    take(Saved::Difference(Difference { order: order.into_vec(), ..difference }))?;
                }
                continue;
            }
            for SavedFinding { key, kind, rows, columns, checked } in &part.read::<Vec<SavedFinding>>()? {
                let (key_repeats, is_copy) = (kind & KEY_REPEATS != 0, kind & IS_COPY != 0);
                let kind = *Kind::ALL.get(kind & !(KEY_REPEATS | IS_COPY)).ok_or_else(damaged)?;
                let rows = rows.as_ref().map(|row| row.as_ref().map(RowBuf::as_row));
                take(Saved::Finding(
                    FindingRef { key, kind, rows, columns, key_repeats, is_copy },
                    *checked,
                ))?;
            }
        }
        Ok(())
    }
}
