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
    let is_explained = result.rows_verdict() == Verdict::Identical || table.reported > 0;
    let is_whole = run.has_covered(&result) && is_explained && table.stored == table.reported;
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
