//! Writing checkpoints, and reading them back.
//!
//! A range is saved with its findings from before any recheck. Resuming passes them through the same steps as new
//! findings, so they are counted, capped, rechecked and reported in the same way.

use rowproof_model::{Checkpoints, DateTime, Kind, Result, RowBuf, Sides};
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use super::coverage::FinishedRange;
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

/// A committed range. Its findings are stored under the id `range`, in `parts` parts.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedRange {
    pub finished: FinishedRange,
    range: i64,
    parts: u32,
    /// It was read between these times.
    pub read: [DateTime; 2],
}

/// Collects one thread's findings, and commits them when their range is finished.
pub(super) struct CheckpointWriter<'a> {
    checkpoints: &'a dyn Checkpoints,
    clock: &'a dyn Clock,
    began: DateTime,
    table: usize,
    range: i64,
    parts: u32,
    findings: List,
    /// Finished, but not yet committed.
    held: Option<FinishedRange>,
}

impl<'a> CheckpointWriter<'a> {
    pub(super) fn new(checkpoints: &'a dyn Checkpoints, clock: &'a dyn Clock, table: usize) -> Self {
        let (range, began) = (fastrand::i64(..), clock.now());
        CheckpointWriter {
            checkpoints,
            clock,
            began,
            table,
            range,
            parts: 0,
            findings: List::default(),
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
        })?;
        if self.findings.bytes() >= PART_BYTES { self.stage() } else { Ok(()) }
    }

    fn stage(&mut self) -> Result<()> {
        let count = self.findings.len();
        if count > 0 {
            self.checkpoints.stage(self.range, self.parts, &self.findings.seal()?, count)?;
            self.parts += 1;
        }
        Ok(())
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
        if let Some(finished) = whole {
            self.stage()?;
            let read = [self.began, self.clock.now()];
            SavedRange { finished, range: self.range, parts: self.parts, read }
                .commit(self.checkpoints, self.table)?;
        }
        *self = CheckpointWriter::new(self.checkpoints, self.clock, self.table);
        Ok(())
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
            1 => sealed
                .read()
                .map(|(finished, range, parts)| (SavedRange { finished, range, parts, read: within }, false)),
            _ => Ok((sealed.read()?, true)),
        }
    }

    pub(super) fn commit(&self, checkpoints: &dyn Checkpoints, table: usize) -> Result<()> {
        checkpoints.commit(table, self.range, &seal(self)?)
    }

    /// Passes each finding to `take`, with the time at which it was made.
    pub(super) fn replay(
        &self,
        checkpoints: &dyn Checkpoints,
        mut take: impl FnMut(FindingRef<'_>, DateTime) -> Result<()>,
    ) -> Result<()> {
        for part in 0..self.parts {
            let findings: Vec<SavedFinding> =
                Sealed::open(&checkpoints.findings(self.range, part)?.ok_or_else(damaged)?)?.read()?;
            for SavedFinding { key, kind, rows, columns, checked } in &findings {
                let (key_repeats, is_copy) = (kind & KEY_REPEATS != 0, kind & IS_COPY != 0);
                let kind = *Kind::ALL.get(kind & !(KEY_REPEATS | IS_COPY)).ok_or_else(damaged)?;
                let rows = rows.as_ref().map(|row| row.as_ref().map(RowBuf::as_row));
                take(FindingRef { key, kind, rows, columns, key_repeats, is_copy }, *checked)?;
            }
        }
        Ok(())
    }
}
