//! The latest runs of a job's target, found at a cost that does not grow with the store.

use std::time::Duration;

use rowproof_model::{Result, Verdict};
use serde::Deserialize;

use crate::{State, Store, StoredRun, StoredTable};

/// A run with `--from` or `--table` is left out, since it says nothing about the whole target.
const NEWEST: &str = "WHERE job = ?1 AND json_extract(header, '$.target_name') = ?2 AND verdict IS ?3
    AND json_extract(header, '$.from') IS NULL AND json_extract(header, '$.only_tables') IS NULL
    ORDER BY number DESC LIMIT 1";

impl Store {
    /// The newest run with each verdict, newest first. An interrupted run counts as failed; a running one is skipped.
    pub fn latest(&self, job: &str, target: &str) -> Result<Vec<StoredRun>> {
        let mut runs = Vec::new();
        for verdict in Verdict::ALL.iter().map(|verdict| Some(verdict.word())).chain([None]) {
            runs.extend(self.select(NEWEST, (job, target, verdict))?);
        }
        runs.retain(|run| run.state != State::Running);
        runs.sort_by_key(|run| std::cmp::Reverse(run.number));
        Ok(runs)
    }

    /// Absent unless the run has ended.
    pub fn time_taken(&self, run: &StoredRun) -> Result<Option<Duration>> {
        #[derive(Deserialize)]
        struct Timed {
            elapsed: Duration,
        }
        Ok(self.field(run, "result")?.map(|Timed { elapsed }| elapsed))
    }
}

impl StoredTable {
    pub fn has_result(&self) -> bool {
        self.result.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_run_is_found_by_its_index() {
        let home = tempfile::tempdir().unwrap();
        let sql = format!("EXPLAIN QUERY PLAN SELECT start FROM runs {NEWEST}");
        let store = Store::open(home.path()).unwrap();
        let plan: String = store.connection.query_row(&sql, ("a", "b", "c"), |row| row.get(3)).unwrap();
        assert!(plan.contains("runs_by_verdict (job=? AND <expr>=? AND verdict=?)"), "{plan}");
    }
}
