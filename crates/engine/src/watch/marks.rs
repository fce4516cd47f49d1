//! Marks: the keys that must be read again. Each table has a queue of them on disk for each origin.

use std::ops::{Index, IndexMut};

use rowproof_model::{Result, RowBuf, Side, Sides, StateEdit};
use serde::{Deserialize, Serialize};

use super::Watch;
use super::board::{Board, TableId, Tick};
use super::store::marks_key;
use crate::lookup::RowLookup;

/// How many entries are loaded at once. Each may take megabytes.
const PAGE: usize = 4;

/// A front ends after about this many bytes of keys, however few those are.
const FRONT_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Log(Side),
    /// A comparison or a recheck.
    Watch,
}

impl Origin {
    pub(super) const ALL: [Origin; 3] = [Origin::Log(Side::Source), Origin::Log(Side::Target), Origin::Watch];

    pub(super) fn number(self) -> u8 {
        match self {
            Origin::Log(Side::Source) => 0,
            Origin::Log(Side::Target) => 1,
            Origin::Watch => 2,
        }
    }
}

/// One entry of a queue.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Marks {
    pub tick: Tick,
    /// From a log: keys as its side spells them.
    pub keys: Vec<RowBuf>,
    /// From a log: rows that are named by other values, each with those values' positions in `Subject::columns`.
    pub values: Vec<(Vec<usize>, RowBuf)>,
    /// From the watch.
    pub lookups: Vec<RowLookup>,
}

impl Marks {
    pub(super) fn count(&self) -> u64 {
        (self.keys.len() + self.values.len() + self.lookups.len()) as u64
    }

    fn bytes(&self) -> usize {
        let values = self.keys.iter().chain(self.values.iter().map(|(_, values)| values));
        let keys = self.lookups.iter().map(|lookup| lookup.key.len());
        values.map(|values| values.as_row().as_bytes().len()).chain(keys).sum()
    }
}

/// What one queue holds, in constant memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Backlog {
    pub count: u64,
    /// No entry is before the first, and one is at the last.
    first: Tick,
    last: Tick,
}

impl Backlog {
    pub(super) fn first(&self) -> Option<Tick> {
        (self.count > 0).then_some(self.first)
    }

    pub(super) fn has_after(&self, tick: Tick) -> bool {
        self.count > 0 && self.last > tick
    }

    pub(super) fn add(&mut self, marks: &Marks) {
        self.first = self.first().unwrap_or(marks.tick);
        (self.last, self.count) = (marks.tick, self.count + marks.count());
    }
}

#[derive(Default)]
pub(super) struct Backlogs {
    logs: Sides<Backlog>,
    watch: Backlog,
}

impl Index<Origin> for Backlogs {
    type Output = Backlog;

    fn index(&self, origin: Origin) -> &Backlog {
        if let Origin::Log(side) = origin { &self.logs[side] } else { &self.watch }
    }
}

impl IndexMut<Origin> for Backlogs {
    fn index_mut(&mut self, origin: Origin) -> &mut Backlog {
        if let Origin::Log(side) = origin { &mut self.logs[side] } else { &mut self.watch }
    }
}

/// The front of a queue.
pub(super) struct Front {
    pub origin: Origin,
    pub entries: Vec<Marks>,
    /// The queue has no other entry up to this tick.
    through: Tick,
}

impl Watch<'_> {
    /// Adds an entry to each of these tables' queues, and returns the entries' tick.
    pub(super) fn add_marks(
        &self,
        board: &mut Board,
        origin: Origin,
        all: impl IntoIterator<Item = (TableId, Marks)>,
    ) -> Result<Tick> {
        let (tick, mut edits) = (board.next_tick(), Vec::new());
        for (id, marks) in all {
            let Some(table) = board.tables.get_mut(&id).filter(|_| marks.count() > 0) else { continue };
            let marks = Marks { tick, ..marks };
            edits.push(self.put(marks_key(id, origin, tick), &marks)?);
            table.backlogs[origin].add(&marks);
        }
        self.write(&edits).map(|()| tick)
    }

    /// The entries from tick `from` to tick `to`, or as many of them as hold about `most` marks.
    pub(super) fn front(
        &self,
        id: TableId,
        origin: Origin,
        (from, to): (Tick, Tick),
        most: u64,
    ) -> Result<Front> {
        let (mut entries, mut next, mut count, mut bytes) = (Vec::new(), from, 0, 0);
        let end = marks_key(id, origin, to + 1);
        loop {
            let page: Vec<Marks> = self.load_range(&marks_key(id, origin, next), &end, PAGE)?;
            let is_last = page.len() < PAGE;
            for marks in page {
                if count >= most || bytes >= FRONT_BYTES {
                    return Ok(Front { origin, entries, through: marks.tick - 1 });
                }
                (next, count, bytes) = (marks.tick + 1, count + marks.count(), bytes + marks.bytes());
                entries.push(marks);
            }
            if is_last {
                return Ok(Front { origin, entries, through: to });
            }
        }
    }

    pub(super) fn remove_fronts(&self, board: &mut Board, id: TableId, fronts: &[Front]) -> Result<()> {
        let Some(table) = board.tables.get_mut(&id) else { return Ok(()) };
        let mut edits = Vec::new();
        for Front { origin, entries, through } in fronts {
            let backlog = &mut table.backlogs[*origin];
            backlog.count = backlog.count.saturating_sub(entries.iter().map(Marks::count).sum());
            backlog.first = through + 1;
            let [from, to] = [0, through + 1].map(|tick| marks_key(id, *origin, tick));
            edits.push(StateEdit::DeleteRange { from, to });
        }
        self.write(&edits)
    }
}
