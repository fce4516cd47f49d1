//! A stored comparison's differences, as the engine takes them to read their keys again.

use std::sync::{Mutex, PoisonError};

use rowproof_engine::{PriorRun, PriorTable};
use rowproof_model::{Difference, Result, Subject, Verdict};
use rowproof_store::{Store, StoredRun, StoredTable};

pub struct StoredKeys {
    store: Mutex<Store>,
    pub run: StoredRun,
    tables: Vec<(StoredTable, PriorTable)>,
}

fn summarise(store: &Store, run: &StoredRun, table: StoredTable) -> Result<(StoredTable, PriorTable)> {
    let result = store.compared(&table)?;
    // A proof reads only the rows that changed, and so counts none.
    let is_proven = run.header.watch.is_some() && run.verdict != Verdict::Failed;
    let was_read = result.rows.all(Option::is_some) || is_proven;
    // A busy watch always has keys that wait for a verdict, which are no differences yet.
    let is_busy = run.is_watch() && result.verdict == Verdict::Inconclusive;
    let is_explained = result.rows_verdict() == Verdict::Identical || table.reported > 0 || is_busy;
    let is_whole = was_read && is_explained && table.stored == table.reported;
    let summary = PriorTable { kept: table.stored, is_whole, target_rows: result.rows.target };
    Ok((table, summary))
}

impl StoredKeys {
    pub fn read(store: Store, run: StoredRun) -> Result<StoredKeys> {
        let tables = store.tables(&run)?.into_iter().map(|table| summarise(&store, &run, table));
        let tables = tables.collect::<Result<_>>()?;
        Ok(StoredKeys { store: Mutex::new(store), run, tables })
    }

    fn find(&self, subject: &Subject) -> Option<&(StoredTable, PriorTable)> {
        self.tables.iter().find(|(table, _)| table.subject.names == subject.names)
    }
}

impl PriorRun for StoredKeys {
    fn id(&self) -> &str {
        &self.run.start.id
    }

    fn table(&self, subject: &Subject) -> PriorTable {
        self.find(subject).map(|(_, summary)| *summary).unwrap_or_default()
    }

    fn differences(&self, subject: &Subject, take: &mut dyn FnMut(&Difference) -> Result<()>) -> Result<()> {
        let store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        self.find(subject).map_or(Ok(()), |(table, _)| store.differences(&self.run, table, take))
    }
}
