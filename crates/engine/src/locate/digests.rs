//! Both sides' block digests, and the blocks in which they disagree.

use parking_lot::Mutex;
use rowproof_model::{Error, Output, Result, Row, Side, Sides};

use super::Locator;
use super::grid::{Grid, MAX_BLOCKS};
use crate::context::threads::try_both;
use crate::scan::{Part, Reader, Span};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Digest {
    rows: u64,
    sum: u64,
}

/// Digests add up, so a block may be read in several parts.
#[derive(Default)]
struct Digests {
    /// After `tidy`, ascending and each block once. Parts mostly come in runs, which sort faster than a map takes them.
    blocks: Vec<(i64, Digest)>,
    overflowed: bool,
}

pub(super) struct Suspects {
    /// Ascending.
    pub blocks: Vec<i64>,
    /// The number of rows in those blocks, and in the blocks that match.
    pub rows: Sides<u64>,
    pub cleared: Sides<u64>,
}

impl Suspects {
    /// On both sides together.
    pub(super) fn count(&self) -> u64 {
        self.rows.source + self.rows.target
    }

    pub(super) fn total(&self) -> Sides<u64> {
        Sides::from_fn(|side| self.rows[side] + self.cleared[side])
    }
}

impl Digests {
    fn add(&mut self, block: i64, part: Digest) {
        if !self.overflowed {
            self.blocks.push((block, part));
        }
        if self.blocks.len() >= 2 * MAX_BLOCKS {
            self.tidy();
        }
    }

    fn absorb(&mut self, mut other: Digests) {
        self.overflowed |= other.overflowed;
        self.blocks.append(&mut other.blocks);
        self.tidy();
    }

    fn tidy(&mut self) {
        self.blocks.sort_by_key(|&(block, _)| block);
        self.blocks.dedup_by(|(block, part), (kept, digest)| {
            if block == kept {
                *digest = Digest {
                    rows: digest.rows.saturating_add(part.rows),
                    sum: digest.sum.wrapping_add(part.sum),
                };
            }
            block == kept
        });
        self.overflowed |= self.blocks.len() > MAX_BLOCKS;
        if self.overflowed {
            self.blocks.clear();
        }
    }
}

impl Locator<'_> {
    /// Hashes the span, or only `within` some blocks of a coarser grid. `None` if there are too many blocks.
    pub(super) fn compare_digests(
        &self,
        span: Span<'_>,
        grid: &Grid,
        within: Option<(&Grid, &[i64])>,
    ) -> Result<Option<Suspects>> {
        let digests = try_both(|side| self.digests(span, side, grid, within))?;
        if digests.any(|digests| digests.overflowed) {
            return Ok(None);
        }
        let mut suspects = Suspects { blocks: Vec::new(), rows: Sides::default(), cleared: Sides::default() };
        let mut rest = digests.map(|digests| digests.blocks.into_iter().peekable());
        while let Some(block) = Side::BOTH.into_iter().filter_map(|side| Some(rest[side].peek()?.0)).min() {
            let both = rest.as_mut().map(|rest| rest.next_if(|&(own, _)| own == block).unwrap_or_default().1);
            let differs = both.source != both.target;
            suspects.blocks.extend(differs.then_some(block));
            let counts = if differs { &mut suspects.rows } else { &mut suspects.cleared };
            Side::BOTH.into_iter().for_each(|side| counts[side] += both[side].rows);
        }
        Ok(Some(suspects))
    }

    fn digests(
        &self,
        span: Span<'_>,
        side: Side,
        grid: &Grid,
        within: Option<(&Grid, &[i64])>,
    ) -> Result<Digests> {
        let output = Output::Digests { rows: &self.digest.rows[side], blocks: &grid.0[side] };
        let selection = within.map(|(coarse, blocks)| coarse.select(side, blocks));
        let queries =
            selection.as_ref().map_or(vec![None], |some| some.queries().into_iter().map(Some).collect());
        // A file's parts are never taken back, so its threads need no memory for totals of their own.
        let (is_file, shared) = (self.reader.plan.tables[side].is_file, Mutex::new(Digests::default()));
        let add = |reader: &Reader<'_>, all: &mut Digests, part: Part<'_>| {
            // Kept apart until the part is complete, because a cancelled one is read again.
            let (mut read, mut rows) = (Digests::default(), 0);
            for &only in &queries {
                reader.each_batch(Part { only, ..part }, output, |batch| {
                    batch.rows().try_for_each(|row| {
                        let (block, digest) =
                            parse(row).ok_or_else(|| self.reader.failed(side, malformed()))?;
                        rows += digest.rows;
                        read.add(block, digest);
                        Ok(())
                    })
                })?;
            }
            if is_file {
                shared.lock().absorb(read);
            } else {
                all.absorb(read);
            }
            if within.is_none() { self.reader.record_rows(side, rows) } else { Ok(()) }
        };
        let workers = self.reader.each_part((span, side), Digests::default, add, Ok)?;
        let mut all = shared.into_inner();
        workers.into_iter().filter(|_| !is_file).for_each(|worker| all.absorb(worker));
        Ok(all)
    }
}

fn parse(row: Row<'_>) -> Option<(i64, Digest)> {
    let mut numbers = row.values().map(|value| value.as_i128());
    let (block, rows, sum) = (numbers.next()??, numbers.next()??, numbers.next()??);
    Some((
        block.try_into().ok()?,
        Digest { rows: u64::try_from(rows).ok().filter(|&rows| rows < 1 << 48)?, sum: sum as u64 },
    ))
}

fn malformed() -> Error {
    Error::new("the server could not compute a digest").with_help("run again with --method stream")
}
