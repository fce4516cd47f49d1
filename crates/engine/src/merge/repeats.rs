//! A key that repeats: equal rows pair off, and the rest are missing or extra.
//!
//! The key's rows are gathered before any is reported, and may be more than memory holds. They are sorted by
//! their other columns: first those that must match exactly, then those whose rules are lenient.

use rowproof_model::{Result, Row, RowBuf, Side, Sides};

use super::cursor::Cursor;
use super::matching::maximum_matching;
use super::{FindingSink, Merger};
use crate::rule::Rule;
use crate::sort::{Sorted, Sorter};

const GROUP_BYTES: usize = 1 << 20;

/// The best pairing is searched for among at most this many rows of each side at a time.
const WINDOW: usize = 256;

impl<F: FindingSink> Merger<'_, F> {
    pub(super) fn repeated(&mut self, key: &[u8], cursors: &mut Sides<Cursor<'_>>) -> Result<()> {
        let gathered = Sides::try_from_fn(|side| self.gather(key, side, &mut cursors[side]))?;
        self.pair_off(key, gathered)
    }

    pub(super) fn repeated_alone(&mut self, key: &[u8], side: Side, cursor: &mut Cursor<'_>) -> Result<()> {
        let mut gathered = Sides::<Sorted>::default();
        gathered[side] = self.gather(key, side, cursor)?;
        self.pair_off(key, gathered)
    }

    /// Sorts one side's rows with `key`. Each row's sort key ends with the length of its exactly compared part.
    fn gather(&mut self, key: &[u8], side: Side, cursor: &mut Cursor<'_>) -> Result<Sorted> {
        let (mut sorter, mut order) = (Sorter::new(&self.strategy.temp_dir, GROUP_BYTES), Vec::new());
        let (rest, mut spare) = (self.rules.key_len..self.rules.rules.len(), RowBuf::new());
        while let Some((_, row)) = cursor.head().filter(|(head, _)| *head == key) {
            order.clear();
            self.rules.write_columns(side, row, rest.clone(), |rule| !rule.is_lenient(), &mut order);
            let exact = order.len();
            let others = self.rules.rules.iter().zip(row.values()).skip(rest.start);
            for (rule, value) in others.filter(|(rule, _)| rule.is_lenient()) {
                rule.write_order(side, value, &mut spare, &mut order);
            }
            // So that the same copies are left over whatever order the rows came in.
            order.extend_from_slice(row.as_bytes());
            order.extend_from_slice(&exact.to_le_bytes());
            sorter.push(&order, row)?;
            cursor.advance()?;
        }
        sorter.finish()
    }

    fn pair_off(&mut self, key: &[u8], mut gathered: Sides<Sorted>) -> Result<()> {
        let source = Cursor::new(&mut gathered.source, WINDOW)?;
        let mut cursors = Sides { source, target: Cursor::new(&mut gathered.target, WINDOW)? };
        let lenient = self.rules.rules[self.rules.key_len..].iter().any(Rule::is_lenient);
        let (mut waiting, mut alike) = (Sides::<Vec<RowBuf>>::default(), Vec::new());
        let mut last_pairs = Vec::new();
        let repeats = self.may_share_keys && cursors.source.next_key().is_some();
        let repeated = cursors.source.head().filter(|_| repeats).map(|(_, row)| row.to_buf());
        while let Some(sides) = self.next_sides(&cursors) {
            for &side in sides {
                let Some((order, row)) = cursors[side].head() else { continue };
                if exact_part(order) != alike {
                    self.settle(key, &mut waiting, &mut last_pairs, lenient, 0)?;
                    exact_part(order).clone_into(&mut alike);
                }
                waiting[side].push(row.to_buf());
                cursors[side].advance()?;
            }
            if waiting.any(|rows| rows.len() >= WINDOW) {
                self.settle(key, &mut waiting, &mut last_pairs, lenient, WINDOW / 2)?;
            }
        }
        self.settle(key, &mut waiting, &mut last_pairs, lenient, 0)?;
        repeated.iter().try_for_each(|row| self.findings.repeated_in_sources(key, row.as_row()))?;
        self.mark_done(key);
        Ok(())
    }

    /// The side whose head comes first; or both if the heads are equal, so that a long run of copies cannot fill
    /// the window before their partners arrive.
    fn next_sides(&mut self, cursors: &Sides<Cursor<'_>>) -> Option<&'static [Side]> {
        Some(match (cursors.source.head(), cursors.target.head()) {
            (Some((_, source)), Some((_, target))) if self.rules.judge(Sides { source, target }) => {
                &Side::BOTH
            }
            (Some((source, _)), Some((target, _))) if source > target => &[Side::Target],
            (Some(_), _) => &[Side::Source],
            (None, Some(_)) => &[Side::Target],
            (None, None) => return None,
        })
    }

    /// Pairs the waiting rows, and reports all but the newest `keep` of those left on each side. `last_pairs` holds the
    /// latest rows that were paired. The order puts any copies of those next.
    fn settle(
        &mut self,
        key: &[u8],
        waiting: &mut Sides<Vec<RowBuf>>,
        last_pairs: &mut Vec<Sides<RowBuf>>,
        lenient: bool,
        keep: usize,
    ) -> Result<()> {
        let rows = |at: Sides<usize>| Sides::from_fn(|side| waiting[side][at[side]].as_row());
        let counts = waiting.as_ref().map(Vec::len);
        let mut pairs = if lenient {
            maximum_matching(counts, |at| self.rules.judge(rows(at)))
        } else {
            let in_turn = (0..counts.source.min(counts.target)).map(|at| Sides { source: at, target: at });
            in_turn.filter(|&at| self.rules.judge(rows(at))).collect()
        };
        if self.pairs_once {
            pairs.truncate(last_pairs.is_empty().into());
        }
        if !pairs.is_empty() {
            let distinct = if lenient { &pairs[..] } else { &pairs[..1] };
            *last_pairs = distinct.iter().map(|&at| rows(at).map(Row::to_buf)).collect();
        }
        let mut paired = counts.map(|count| vec![false; count]);
        for at in pairs {
            self.pair(key, rows(at))?;
            Side::BOTH.into_iter().for_each(|side| paired[side][at[side]] = true);
        }
        for side in Side::BOTH {
            let mut paired = paired[side].iter();
            waiting[side].retain(|_| paired.next() == Some(&false));
            let overdue = waiting[side].len().saturating_sub(keep);
            for row in waiting[side].drain(..overdue) {
                let is_copy = last_pairs.iter().any(|pair| {
                    self.rules
                        .judge(Sides::from_fn(|at| if at == side { row.as_row() } else { pair[at].as_row() }))
                });
                self.unpaired(key, side, row.as_row(), is_copy)?;
            }
        }
        Ok(())
    }
}

fn exact_part(order: &[u8]) -> &[u8] {
    order.last_chunk().and_then(|length| order.get(..usize::from_le_bytes(*length))).unwrap_or_default()
}
