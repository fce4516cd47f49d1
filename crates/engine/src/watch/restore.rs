//! Going on from what an earlier watch left in the state.

use std::sync::Arc;

use rowproof_model::{Result, StateEdit};

use super::Watch;
use super::board::{Board, TableId, Tick};
use super::marks::Origin;
use super::steps::Steps;
use super::store::{SavedTable, VERSION, VERSION_KEY, table_key};
use super::table::Table;

/// How many tables, and about how many marks, are loaded at once.
const TABLES: usize = 1000;
const MARKS: u64 = 50_000;

impl Watch<'_> {
    /// Puts the saved tables on the board. They have no plans yet.
    pub(super) fn restore(&self) -> Result<()> {
        if self.load(VERSION_KEY)? != Some(VERSION) {
            let everything = StateEdit::DeleteRange { from: Vec::new(), to: vec![u8::MAX] };
            return self.write(&[everything, self.put(VERSION_KEY.to_vec(), &VERSION)?]);
        }
        let (mut board, mut needs) = (Board::default(), Vec::new());
        loop {
            let next = board.tables.last_key_value().map_or(0, |(id, _)| id + 1);
            let page: Vec<SavedTable> =
                self.load_range(&table_key(next), &table_key(TableId::MAX), TABLES)?;
            if page.is_empty() {
                break;
            }
            for SavedTable { id, subject, print, stamps, need, compared } in page {
                let new = Table::new(Arc::new(subject), print, &self.request.strategy.temp_dir);
                let mut table = Table { stamps, compared, ..new };
                board.tick = board.tick.max(id).max(self.count_saved(id, &mut table)?);
                board.tables.insert(id, table);
                needs.extend(need.map(|reason| (id, reason)));
            }
        }
        let restored = board.tick;
        // A mark of a commit that was not yet visible will be made again, since its log is read from before it.
        (board.restored, board.logs.source.ready, board.logs.target.ready) = (restored, restored, restored);
        // The suspects were lost with the process, and reading their keys again brings them back.
        let tick = board.next_tick();
        board.tables.values_mut().for_each(|table| table.rereading.wanted = tick);
        for (id, reason) in needs {
            board.require_comparison(id, &reason, 0);
        }
        let mut shared = self.board.lock();
        *shared = Board { proofs: shared.proofs, ..board };
        Ok(())
    }

    /// Counts the table's marks and records, and returns the latest tick in them.
    fn count_saved(&self, id: TableId, table: &mut Table) -> Result<Tick> {
        let mut latest = 0;
        for origin in Origin::ALL {
            let mut next = 0;
            loop {
                let entries = self.front(id, origin, (next, Tick::MAX - 1), MARKS)?.entries;
                let Some(last) = entries.last() else { break };
                (next, latest) = (last.tick + 1, latest.max(last.tick));
                entries.iter().for_each(|marks| table.backlogs[origin].add(marks));
            }
        }
        self.each_record(id, |record| {
            latest = latest.max(record.ticket.max(record.doubted_since).unwrap_or(0));
            table.counts.add(&record);
            Ok(())
        })?;
        Ok(latest)
    }
}

impl Steps<'_> {
    pub(super) fn repeat_open(&self) -> Result<()> {
        let (watch, mut reporter) = (self.watch, self.reporter.lock());
        let board = watch.board.lock();
        let open = board.tables.iter().filter(|(_, table)| table.counts.open.total() > 0);
        let open = Vec::from_iter(open.map(|(&id, table)| (id, Arc::clone(&table.subject))));
        drop(board);
        open.iter().try_for_each(|(id, subject)| {
            watch.each_record(*id, |record| match record.differences(subject).as_slice() {
                [] => Ok(()),
                differences => watch.or_end(reporter.differs(differences)),
            })
        })
    }
}
