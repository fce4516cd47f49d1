//! Counting one side's rows in key order, up to each key that differs.

use parking_lot::Mutex;
use rowproof_model::{Error, Result, Row, RowBuf, Side};
use serde::{Deserialize, Serialize};

use super::hash;
use crate::plan::{Axis, Chunk};
use crate::queue::Queue;
use crate::rule::RowRules;
use crate::scan::{Part, Reader, Span, TablePass};

/// A key that differs, as one side was seen to hold it.
#[derive(Serialize, Deserialize)]
pub(super) struct Probe {
    key: Vec<u8>,
    /// How many of the key's differences have a row on this side, and the sum of those rows' hashes.
    copies: u64,
    sum: u64,
    /// Whether one of those differences has no row on this side.
    lacks: bool,
    is_unsettled: bool,
}

/// Where a probe's key is among one side's rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    /// The rows before the first copy that differs. Under a repeated key, the copies that pair off come first.
    before: u64,
    pub next_number: Option<u64>,
    /// The row after the key. Absent if it is not needed, or if the previous position has the same.
    pub next_row: Option<RowBuf>,
    pub is_gone: bool,
    pub has_moved: bool,
}

impl Probe {
    pub(super) fn new(key: Vec<u8>) -> Self {
        Probe { key, copies: 0, sum: 0, lacks: false, is_unsettled: false }
    }

    pub(super) fn add(&mut self, row: Option<Row<'_>>, is_unsettled: bool) {
        self.is_unsettled |= is_unsettled;
        match row {
            Some(row) => (self.copies, self.sum) = (self.copies + 1, self.sum.wrapping_add(hash(row))),
            None => self.lacks = true,
        }
    }
}

impl Position {
    pub(super) fn take_number(&mut self) -> u64 {
        self.before += 1;
        self.before
    }
}

struct Walker<'a, 'p> {
    side: Side,
    rules: RowRules<'a>,
    probes: &'p mut Queue<Probe>,
    probe: Option<Probe>,
    positions: Queue<Position>,
    passed: u64,
    /// How many of the passed rows have the probe's key, and the sum of their hashes.
    equal: (u64, u64),
    /// The number of the last row that was given as a `next_row`.
    carried: u64,
}

/// Returns the position of each probe, in order.
pub(super) fn walk(reader: &Reader<'_>, side: Side, probes: &mut Queue<Probe>) -> Result<Queue<Position>> {
    let (rules, positions, probe) =
        (reader.plan.row_rules(), Queue::new(&reader.strategy.temp_dir), probes.pop()?);
    let mut walker = Walker { side, rules, probes, probe, positions, passed: 0, equal: (0, 0), carried: 0 };
    if reader.plan.ordered && !reader.plan.picking[side].is_needed() {
        along_index(reader, &mut walker)?;
    } else {
        let span = Span::Table { threads: reader.strategy.threads };
        reader.sort(span, side, None, reader.strategy.sort_memory() / 2)?.each(|key, row| {
            reader.check_running()?;
            walker.pass(key, row).map(|()| walker.probe.is_some())
        })?;
    }
    while let Some(probe) = walker.probe.take() {
        walker.answer(&probe, None)?;
    }
    Ok(walker.positions)
}

impl Walker<'_, '_> {
    fn pass(&mut self, key: &[u8], row: Row<'_>) -> Result<()> {
        while let Some(probe) = self.probe.take_if(|probe| probe.key.as_slice() < key) {
            self.answer(&probe, Some(row))?;
        }
        if let Some(probe) = self.probe.as_ref().filter(|probe| probe.key == key) {
            let hash = if probe.is_unsettled { hash(self.rules.shown(self.side, row).as_row()) } else { 0 };
            self.equal = (self.equal.0 + 1, self.equal.1.wrapping_add(hash));
        }
        self.passed += 1;
        Ok(())
    }

    fn answer(&mut self, probe: &Probe, next: Option<Row<'_>>) -> Result<()> {
        let ((equal, sum), number) = (std::mem::take(&mut self.equal), self.passed + 1);
        let next_row = next.filter(|_| probe.lacks && std::mem::replace(&mut self.carried, number) != number);
        self.positions.push(&Position {
            before: self.passed - equal.min(probe.copies),
            next_number: next.map(|_| number),
            next_row: next_row.map(Row::to_buf),
            is_gone: equal < probe.copies,
            has_moved: probe.is_unsettled && sum != probe.sum,
        })?;
        self.probe = self.probes.pop()?;
        Ok(())
    }
}

/// How far a read has come: its last key, and the number of rows under it.
#[derive(Default, PartialEq, PartialOrd)]
struct Reached(Vec<u8>, u64);

impl Reached {
    /// Returns whether the key is in order.
    fn step(&mut self, key: &[u8]) -> bool {
        let order = key.cmp(&self.0);
        if order.is_gt() {
            key.clone_into(&mut self.0);
            self.1 = 0;
        }
        self.1 += 1;
        order.is_ge()
    }
}

/// Reads on one thread, so that the chunks come in order. A chunk that is read again skips the rows already counted.
fn along_index(reader: &Reader<'_>, walker: &mut Walker<'_, '_>) -> Result<()> {
    let (plan, side, axis) = (reader.plan, walker.side, Axis::shared(reader.plan));
    let disorder = || {
        let error = Error::new("the rows did not come in key order").with_help("run again with --local-sort");
        reader.failed(side, error)
    };
    let state = Mutex::new((walker, Reached::default(), None::<RowBuf>));
    let read = |(): &mut (), chunk: &Chunk| {
        let (walker, counted, end) = &mut *state.lock();
        if walker.probe.is_none() {
            return Ok(());
        }
        if chunk.from != *end {
            return Err(disorder());
        }
        let range = axis.range(plan, side, chunk);
        let part = Part { side, range: &range, only: None, indivisible: chunk.indivisible };
        let output = plan.in_key_order(side, &plan.columns[side]);
        let (mut reached, mut key) = (Reached::default(), Vec::new());
        reader.each_batch(part, output, |batch| {
            for row in batch.rows() {
                key.clear();
                walker.rules.write_key(side, row, &mut key);
                if !reached.step(&key) {
                    return Err(disorder());
                }
                if reached > *counted {
                    counted.step(&key);
                    walker.pass(&key, row)?;
                }
            }
            reader.record_rows(side, batch.len() as u64)
        })?;
        end.clone_from(&chunk.to);
        Ok(())
    };
    TablePass::new(reader, &axis, 1)?.run(|| (), read, Ok).map(drop)
}
