//! A small replication product, from MariaDB or MySQL to PostgreSQL. It offers no fence.
//!
//! Triggers note each changed key. A thread copies those keys' current rows, so it skips versions in between.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::endpoint::Endpoint;
use crate::replica::wait_until;

const PAUSE: Duration = Duration::from_millis(50);

/// It stops when dropped, and then fails the test if it could not copy a row.
pub struct Replicator {
    copier: Arc<Copier>,
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

struct Copier {
    source: Endpoint,
    target: Endpoint,
    database: String,
    table: String,
    columns: Vec<String>,
    lost: Mutex<BTreeSet<u64>>,
}

impl Replicator {
    /// Copies the changes to `table`, which both servers have in `database`, and whose key is the integer `id`. Text
    /// must hold no quote, backslash, bar or line end.
    #[track_caller]
    pub fn start(source: &Endpoint, target: &Endpoint, database: &str, table: &str) -> Replicator {
        let note = |event: &str, keys: &str| {
            format!(
                "CREATE TRIGGER {table}_{event} AFTER {event} ON {table} FOR EACH ROW
                INSERT INTO {table}_changes (id) VALUES {keys};"
            )
        };
        let set_up = [
            format!("CREATE TABLE {table}_changes (number bigint AUTO_INCREMENT PRIMARY KEY, id bigint);"),
            note("insert", "(NEW.id)"),
            note("update", "(OLD.id), (NEW.id)"),
            note("delete", "(OLD.id)"),
            format!(
                "SELECT column_name FROM information_schema.columns
                WHERE table_schema = database() AND table_name = '{table}' ORDER BY ordinal_position"
            ),
        ];
        let copier = Arc::new(Copier {
            columns: source.query(database, &set_up.concat()),
            source: source.clone(),
            target: target.clone(),
            database: database.into(),
            table: table.into(),
            lost: Mutex::default(),
        });
        let ((stop, stopped), own) = (mpsc::channel(), Arc::clone(&copier));
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                own.copy_some();
            }
        });
        Replicator { copier, running: Some((stop, thread)) }
    }

    /// From now on it drops the changes to these keys, and to no others.
    pub fn lose(&self, ids: impl IntoIterator<Item = u64>) {
        *self.copier.lost.lock().unwrap() = ids.into_iter().collect();
    }

    /// Waits until it has dealt with every change that is committed now.
    #[track_caller]
    pub fn catch_up(&self) {
        let Copier { source, database, table, .. } = &*self.copier;
        let last =
            source.query(database, &format!("SELECT coalesce(max(number), 0) FROM {table}_changes")).concat();
        let waiting = format!("SELECT 1 FROM {table}_changes WHERE number <= {last} LIMIT 1");
        wait_until("the replicator catches up", || source.query(database, &waiting).is_empty());
    }
}

impl Drop for Replicator {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.running.take() else { return };
        drop(stop);
        assert!(thread.join().is_ok() || thread::panicking(), "the replicator failed");
    }
}

impl Copier {
    fn copy_some(&self) {
        let Copier { source, target, database, table, columns, lost } = self;
        let values = Vec::from_iter(columns.iter().map(|column| format!("quote(t.{column})"))).join(", ");
        let changes = source.query(
            database,
            &format!(
                "SET group_concat_max_len = 100000000;
                SELECT group_concat(c.number), c.id, max(if(t.id IS NULL, '', concat_ws(', ', {values})))
                FROM {table}_changes c LEFT JOIN {table} t USING (id) GROUP BY c.id"
            ),
        );
        let (mut numbers, mut ids, mut rows) = (Vec::new(), vec!["NULL"], Vec::new());
        for change in &changes {
            let [number, id, row] = change.splitn(3, '|').collect::<Vec<_>>()[..] else { panic!("{change}") };
            numbers.push(number);
            if !lost.lock().unwrap().contains(&id.parse().unwrap()) {
                ids.push(id);
                rows.extend((!row.is_empty()).then(|| format!("({row})")));
            }
        }
        if numbers.is_empty() {
            return;
        }
        let insert = match rows.is_empty() {
            true => String::new(),
            false => format!("INSERT INTO {table} VALUES {};", rows.join(", ")),
        };
        target.query(
            database,
            &format!("BEGIN; DELETE FROM {table} WHERE id IN ({}); {insert} COMMIT", ids.join(", ")),
        );
        // Without gap locks, which would hold up the triggers.
        source.query(
            database,
            &format!(
                "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
                DELETE FROM {table}_changes WHERE number IN ({})",
                numbers.join(", ")
            ),
        );
    }
}
