//! Merging two sides' rows, in key order, into findings.

mod cursor;
mod group;
mod matching;
mod repeats;

use std::cmp::Ordering;
use std::collections::BTreeMap;

use rowproof_model::{Kind, Result, Row, Side, Sides};

use crate::Strategy;
use crate::plan::TablePlan;
use crate::rule::{Cause, Leniency, RowRules};
use cursor::Cursor;
pub(crate) use cursor::{InOrder, KeyedBatch};
pub(crate) use group::{Finding, compare_group};

/// A difference as the merge finds it, before any recheck. It borrows its rows.
#[derive(Clone, Copy)]
pub(crate) struct FindingRef<'a> {
    pub key: &'a [u8],
    pub kind: Kind,
    pub rows: Sides<Option<Row<'a>>>,
    pub columns: &'a [usize],
    /// As `Difference::key_repeats` and `Difference::is_copy`.
    pub key_repeats: bool,
    pub is_copy: bool,
}

pub(crate) trait FindingSink {
    /// An error ends the merge.
    fn found(&mut self, found: FindingRef<'_>) -> Result<()>;

    /// For a table of several sources: they have more than one row with `key`, and `row` is one. It follows any
    /// findings of that key.
    fn repeated_in_sources(&mut self, _key: &[u8], _row: Row<'_>) -> Result<()> {
        Ok(())
    }

    /// A merge calls it after every few thousand keys, so that no finding need be held back for long.
    fn tick(&mut self) -> Result<()> {
        Ok(())
    }

    /// Passes on any findings that are held back. A merge calls it when it ends, for any reason.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

const KEYS_BETWEEN_TICKS: usize = 4096;

/// For each column and reason, the number of rows in which unequal values were allowed to count as equal.
pub(crate) type Leniencies = BTreeMap<(usize, Leniency), u64>;

/// For each column and cause, the number of differences that it accounts for.
pub(crate) type Causes = BTreeMap<(usize, Cause), u64>;

pub(crate) struct Merger<'a, F> {
    rules: RowRules<'a>,
    strategy: &'a Strategy,
    /// Whether rows that share a key are identical, so that they can be paired as they arrive.
    pairs_in_turn: bool,
    /// Whether a side keeps versions. Its key then repeats only in a tie, which must not pair off.
    pairs_once: bool,
    may_share_keys: bool,
    pub findings: F,
    pub leniencies: Leniencies,
    /// The last key that was compared. When a cancelled chunk is read again, rows up to it are only counted.
    done: Option<Vec<u8>>,
    /// Whether both sides have the current key.
    is_shared: bool,
}

impl<'a, F: FindingSink> Merger<'a, F> {
    pub(crate) fn new(plan: &'a TablePlan, strategy: &'a Strategy, findings: F) -> Self {
        // An ordered read can be cancelled between two copies of a row, so there they are gathered first.
        let pairs_once = plan.has_any_versions();
        let may_share_keys = plan.may_share_keys();
        let pairs_in_turn =
            plan.subject.key_len == plan.rules.len() && !plan.ordered && !pairs_once && !may_share_keys;
        let rules = plan.row_rules();
        Merger {
            rules,
            strategy,
            pairs_in_turn,
            pairs_once,
            may_share_keys,
            findings,
            leniencies: Leniencies::new(),
            done: None,
            is_shared: false,
        }
    }

    /// Returns the number of rows on each side.
    pub(crate) fn merge(&mut self, supplies: Sides<&mut dyn InOrder>) -> Result<Sides<u64>> {
        let source = Cursor::new(supplies.source, self.strategy.batch_rows)?;
        let mut cursors = Sides { source, target: Cursor::new(supplies.target, self.strategy.batch_rows)? };
        if let Some(done) = &self.done {
            for cursor in [&mut cursors.source, &mut cursors.target] {
                while cursor.head().is_some_and(|(key, _)| key <= done.as_slice()) {
                    cursor.advance()?;
                }
            }
        }
        let (merged, flushed) = (self.all_steps(&mut cursors), self.findings.flush());
        merged.and(flushed).map(|()| cursors.map(|cursor| cursor.passed))
    }

    fn all_steps(&mut self, cursors: &mut Sides<Cursor<'_>>) -> Result<()> {
        while self.some_steps(cursors)? {
            self.findings.tick()?;
        }
        Ok(())
    }

    /// Returns whether there may be more rows.
    fn some_steps(&mut self, cursors: &mut Sides<Cursor<'_>>) -> Result<bool> {
        for _ in 0..KEYS_BETWEEN_TICKS {
            if !self.step(cursors)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) fn last_key(&self) -> Option<&[u8]> {
        self.done.as_deref()
    }

    /// Compares the rows with the lowest key. Returns whether there were any.
    #[inline]
    fn step(&mut self, cursors: &mut Sides<Cursor<'_>>) -> Result<bool> {
        let ((key, source), (target_key, target)) = match (cursors.source.head(), cursors.target.head()) {
            (Some(source), Some(target)) => (source, target),
            (Some(_), None) => return self.alone(Side::Source, &mut cursors.source),
            (None, Some(_)) => return self.alone(Side::Target, &mut cursors.target),
            (None, None) => return Ok(false),
        };
        match key.cmp(target_key) {
            Ordering::Less => return self.alone(Side::Source, &mut cursors.source),
            Ordering::Greater => return self.alone(Side::Target, &mut cursors.target),
            Ordering::Equal => self.is_shared = true,
        }
        if !self.pairs_in_turn && cursors.any(|cursor| cursor.next_key() == Some(key)) {
            let key = key.to_vec();
            return self.repeated(&key, cursors).map(|()| true);
        }
        if source != target {
            self.pair(key, Sides { source, target })?;
        }
        self.mark_done(key);
        cursors.source.advance()?;
        cursors.target.advance()?;
        Ok(true)
    }

    /// Reports the cursor's row, whose key the other side lacks.
    fn alone(&mut self, side: Side, cursor: &mut Cursor<'_>) -> Result<bool> {
        let Some((key, row)) = cursor.head() else { return Ok(false) };
        self.is_shared &= self.done.as_deref() == Some(key);
        if !self.pairs_in_turn && cursor.next_key() == Some(key) {
            let key = key.to_vec();
            return self.repeated_alone(&key, side, cursor).map(|()| true);
        }
        self.unpaired(key, side, row, self.pairs_in_turn && self.is_shared)?;
        self.mark_done(key);
        cursor.advance().map(|()| true)
    }

    fn pair(&mut self, key: &[u8], rows: Sides<Row<'_>>) -> Result<()> {
        let equal = self.rules.judge(rows);
        for &lenient in &self.rules.lenient {
            *self.leniencies.entry(lenient).or_default() += 1;
        }
        if equal {
            return Ok(());
        }
        self.findings.found(FindingRef {
            key,
            kind: Kind::Changed,
            rows: rows.map(Some),
            columns: &self.rules.different,
            key_repeats: false,
            is_copy: false,
        })
    }

    fn unpaired(&mut self, key: &[u8], side: Side, row: Row<'_>, is_copy: bool) -> Result<()> {
        let kind = if side == Side::Source { Kind::Missing } else { Kind::Extra };
        let rows = Sides::from_fn(|holder| (holder == side).then_some(row));
        self.findings.found(FindingRef {
            key,
            kind,
            rows,
            columns: &[],
            key_repeats: self.is_shared,
            is_copy,
        })
    }

    #[inline]
    fn mark_done(&mut self, key: &[u8]) {
        let done = self.done.get_or_insert_default();
        done.clear();
        done.extend_from_slice(key);
    }
}

impl<F: FindingSink> FindingSink for &mut F {
    fn found(&mut self, found: FindingRef<'_>) -> Result<()> {
        (**self).found(found)
    }

    fn tick(&mut self) -> Result<()> {
        (**self).tick()
    }

    fn repeated_in_sources(&mut self, key: &[u8], row: Row<'_>) -> Result<()> {
        (**self).repeated_in_sources(key, row)
    }

    fn flush(&mut self) -> Result<()> {
        (**self).flush()
    }
}
