//! A watch's past: the differences that were resolved, and the gaps. Only the latest of each are kept.

use std::collections::HashMap;
use std::sync::Arc;

use rowproof_model::{DateTime, Difference, Result, Subject};
use rusqlite::Transaction;
use serde::{Deserialize, Serialize};

use crate::database::{StoreResult, pack, unpack};
use crate::{Store, StoredRun};

/// Both limits hold for resolved differences and for gaps apart, so that a flood of one does not push out the other.
pub(super) const MOST_EVENTS: usize = 1000;
const MOST_BYTES: usize = 4_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum WatchEvent {
    Resolved {
        difference: Difference,
        at: DateTime,
    },
    /// The subjects have no columns.
    Gap {
        tables: Vec<Arc<Subject>>,
        reason: String,
        at: DateTime,
    },
}

#[derive(Serialize, Deserialize)]
enum StoredEvent {
    Resolved { order: Vec<u8>, difference: Difference, at: DateTime },
    Gap { tables: Vec<Subject>, reason: String, at: DateTime },
}

/// An event that is ready to be inserted.
pub(super) struct PendingEvent {
    table: Option<usize>,
    pub body: Vec<u8>,
}

impl PendingEvent {
    pub fn resolved(table: usize, difference: &Difference, at: DateTime) -> StoreResult<Self> {
        let (order, difference) = (difference.order.clone(), difference.clone());
        Ok(PendingEvent { table: Some(table), body: pack(&StoredEvent::Resolved { order, difference, at })? })
    }

    pub fn gap(tables: &[Arc<Subject>], reason: &str, at: DateTime) -> StoreResult<Self> {
        let named = |subject: &Arc<Subject>| Subject {
            names: subject.names.clone(),
            selector: subject.selector.clone(),
            ..Subject::default()
        };
        let (tables, reason) = (tables.iter().map(named).collect(), reason.to_owned());
        Ok(PendingEvent { table: None, body: pack(&StoredEvent::Gap { tables, reason, at })? })
    }
}

/// Adds `events`, and deletes the oldest that are then over the limits.
pub(super) fn insert(transaction: &Transaction<'_>, run: i64, events: &[PendingEvent]) -> StoreResult<()> {
    if events.is_empty() {
        return Ok(());
    }
    let sql = "INSERT INTO watch_events (run, table_number, body) VALUES (?, ?, ?)";
    for PendingEvent { table, body } in events {
        transaction.prepare_cached(sql)?.execute((run, table, body))?;
    }
    let sql = "DELETE FROM watch_events WHERE number IN (
                 SELECT number FROM (
                   SELECT number, count(*) OVER newer AS events, sum(bytes) OVER newer AS bytes
                   FROM (SELECT number, table_number, length(body) AS bytes FROM watch_events WHERE run = ?)
                   WINDOW newer AS (PARTITION BY table_number IS NULL ORDER BY number DESC))
                 WHERE events > ? OR bytes > ?)";
    transaction.prepare_cached(sql)?.execute((run, MOST_EVENTS, MOST_BYTES))?;
    Ok(())
}

impl Store {
    /// Oldest first.
    pub fn watch_events(&self, run: &StoredRun) -> Result<Vec<WatchEvent>> {
        if !run.is_watch() {
            return Ok(Vec::new());
        }
        self.at_one_moment(|| {
            let tables = self.recorded_tables(run)?.into_iter();
            let subjects: HashMap<_, _> = tables.map(|table| (table.subject.number, table.subject)).collect();
            let event = |row: &rusqlite::Row<'_>| {
                let subject =
                    row.get::<_, Option<usize>>(0)?.and_then(|number| subjects.get(&number).cloned());
                Ok(match unpack(&row.get::<_, Vec<u8>>(1)?)? {
                    StoredEvent::Resolved { order, difference, at } => {
                        let subject = subject.unwrap_or_default();
                        WatchEvent::Resolved { difference: Difference { subject, order, ..difference }, at }
                    }
                    StoredEvent::Gap { tables, reason, at } => {
                        WatchEvent::Gap { tables: tables.into_iter().map(Arc::new).collect(), reason, at }
                    }
                })
            };
            self.read(|connection| {
                let sql = "SELECT table_number, body FROM watch_events WHERE run = ? ORDER BY number";
                connection.prepare_cached(sql)?.query_and_then([run.number], event)?.collect()
            })
        })
    }
}
