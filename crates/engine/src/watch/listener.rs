//! Turning what one log says into marks, in bounded memory.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{Changes, Error, LogProgress, Result, Row, RowBuf, Side};

use super::Watch;
use super::board::{TableId, Tick};
use super::by_value::searchable_columns;
use super::marks::{Marks, Origin};
use crate::plan::TablePlan;

/// Marks are written once they take this much memory, or have waited this long. Until then a repeated one costs nothing.
const BUFFER_BYTES: usize = 512 << 10;
const BUFFER_TIME: Duration = Duration::from_millis(200);

/// What a set spends on an entry, beside its values.
const ENTRY_BYTES: usize = 64;

const NOT_BY_KEY: &str = "its log names rows by values that cannot be looked up on both sides";

#[derive(Default)]
struct Buffer {
    keys: BTreeSet<RowBuf>,
    values: BTreeSet<(Vec<usize>, RowBuf)>,
}

/// Marks that are written, and whose commits may not be visible yet.
struct Unready {
    tick: Tick,
    written: Duration,
    /// The order of their last commit. `None` until that has been read.
    order: Option<u128>,
}

pub(super) struct Listener<'w> {
    watch: &'w Watch<'w>,
    side: Side,
    /// The followed tables, in the log's order.
    pub tables: Vec<(TableId, Arc<TablePlan>)>,
    buffers: BTreeMap<TableId, Buffer>,
    bytes: usize,
    buffered_since: Option<Duration>,
    unready: VecDeque<Unready>,
    /// The tables that are marked whole, and why: by the transaction that is being read, and by earlier ones.
    uncommitted_tables: BTreeMap<TableId, String>,
    committed_tables: BTreeMap<TableId, String>,
    is_in_transaction: bool,
    last_commit: u128,
    /// The changes since the last `publish`.
    changes: u64,
    key: Vec<u8>,
}

impl<'w> Listener<'w> {
    pub(super) fn new(watch: &'w Watch<'w>, side: Side) -> Self {
        Listener {
            watch,
            side,
            tables: Vec::new(),
            buffers: BTreeMap::new(),
            bytes: 0,
            buffered_since: None,
            unready: VecDeque::new(),
            uncommitted_tables: BTreeMap::new(),
            committed_tables: BTreeMap::new(),
            is_in_transaction: false,
            last_commit: 0,
            changes: 0,
            key: Vec::new(),
        }
    }

    /// The order of the last commit that named anything.
    pub(super) fn named(&self) -> u128 {
        if self.is_in_transaction { u128::MAX } else { self.last_commit }
    }

    /// Writes the buffered marks.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.buffered_since.take().is_none() {
            return Ok(());
        }
        let all = std::mem::take(&mut self.buffers).into_iter().map(|(id, Buffer { keys, values })| {
            (id, Marks { keys: Vec::from_iter(keys), values: Vec::from_iter(values), ..Marks::default() })
        });
        let tick = self.watch.add_marks(&mut self.watch.board.lock(), Origin::Log(self.side), all)?;
        let order = (!self.is_in_transaction).then_some(self.last_commit);
        self.unready.push_back(Unready { tick, written: self.watch.now(), order });
        self.bytes = 0;
        Ok(())
    }

    /// Called after each read of the log. Returns whether that named anything.
    pub(super) fn publish(&mut self, progress: &LogProgress) -> Result<bool> {
        let watch = self.watch;
        if self.buffered_since.is_some_and(|since| watch.now() >= since + BUFFER_TIME) {
            self.flush()?;
        }
        if self.side == Side::Source {
            watch.versions.progress(progress);
        }
        let mut board = watch.board.lock();
        let log = &mut board.logs[self.side];
        let is_visible = |first: &&Unready| first.order.is_some_and(|order| order <= progress.visible.order);
        while let Some(first) = self.unready.front().filter(is_visible) {
            log.ready = first.tick;
            self.unready.pop_front();
        }
        let changes = std::mem::take(&mut self.changes);
        log.unready_since = self.unready.front().map(|first| first.written);
        log.position = Some(progress.read.shown.clone());
        log.changes += changes;
        let tick = board.next_tick();
        let mut wholes = std::mem::take(&mut self.committed_tables);
        wholes.retain(|id, _| board.tables.get(id).is_some_and(|table| !table.awaits_comparison()));
        wholes.iter().for_each(|(&id, reason)| board.lose_proof(id, reason, tick));
        watch.save_tables(&board, wholes.into_keys())?;
        Ok(changes > 0)
    }

    fn named_table(&mut self, table: usize) -> Result<(TableId, Arc<TablePlan>)> {
        (self.is_in_transaction, self.changes) = (true, self.changes + 1);
        let unknown = || Error::new("the change log named a table that is not followed");
        self.tables.get(table).cloned().ok_or_else(unknown)
    }

    /// `insert` returns whether the mark is new.
    fn mark(&mut self, id: TableId, values: Row<'_>, insert: impl FnOnce(&mut Buffer) -> bool) -> Result<()> {
        self.buffered_since.get_or_insert_with(|| self.watch.now());
        if insert(self.buffers.entry(id).or_default()) {
            self.bytes += values.as_bytes().len() + ENTRY_BYTES;
        }
        if self.bytes >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn doubt_versions(&self, plan: &TablePlan) {
        if self.side == Side::Source {
            self.watch.versions.doubt(&plan.subject.selector);
        }
    }
}

impl Changes for Listener<'_> {
    fn row(&mut self, table: usize, key: Row<'_>) -> Result<bool> {
        let (id, plan) = self.named_table(table)?;
        self.mark(id, key, |buffer| buffer.keys.insert(key.to_buf()))?;
        if self.side == Side::Target {
            return Ok(false);
        }
        self.key.clear();
        plan.row_rules().write_key(self.side, key, &mut self.key);
        Ok(self.watch.versions.row(&plan.subject.selector, &self.key))
    }

    fn version(&mut self, values: Option<&[Option<RowBuf>]>) -> Result<()> {
        if self.side == Side::Source {
            self.watch.versions.version(values);
        }
        Ok(())
    }

    fn rows(&mut self, table: usize, columns: &[usize], values: Row<'_>) -> Result<()> {
        let (id, plan) = self.named_table(table)?;
        self.doubt_versions(&plan);
        match searchable_columns(&plan, self.side, columns, values) {
            Some(columns) => self.mark(id, values, |buffer| buffer.values.insert((columns, values.to_buf()))),
            None => {
                self.uncommitted_tables.entry(id).or_insert_with(|| NOT_BY_KEY.to_owned());
                Ok(())
            }
        }
    }

    fn table(&mut self, table: usize, reason: &str) -> Result<()> {
        let ((id, plan), side) = (self.named_table(table)?, self.side);
        self.doubt_versions(&plan);
        self.uncommitted_tables.entry(id).or_insert_with(|| format!("on the {side}, {reason}"));
        Ok(())
    }

    fn commit(&mut self, order: u128) -> Result<()> {
        (self.is_in_transaction, self.last_commit) = (false, order);
        let waiting = self.unready.iter_mut().rev().take_while(|unready| unready.order.is_none());
        waiting.for_each(|unready| unready.order = Some(order));
        for (id, reason) in std::mem::take(&mut self.uncommitted_tables) {
            self.committed_tables.entry(id).or_insert(reason);
        }
        if self.side == Side::Source {
            self.watch.versions.commit(order);
        }
        Ok(())
    }
}
