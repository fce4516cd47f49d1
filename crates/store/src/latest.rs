//! The latest runs of a job's target, found without reading those of other jobs.

use std::time::Duration;

use rowproof_model::{Result, Verdict};
use serde::Deserialize;

use crate::{Question, State, Store, StoredRun, StoredTable};

/// The newest run with a verdict whose `Question` has this `part`. A run with `--from` is left out, since it says
/// nothing about the whole target.
fn newest(part: &str) -> String {
    format!(
        "WHERE job = ?1 AND json_extract(header, '$.target_name') = ?2 AND verdict IS ?3
         AND json_extract(header, '$.from') IS NULL AND json_extract(header, '$.question.{part}') = ?4
         ORDER BY number DESC LIMIT 1"
    )
}

impl Store {
    /// Of the runs that were asked `question`, the newest with each verdict, newest first. An interrupted run counts as
    /// failed; a running one is skipped.
    pub fn latest(&self, job: &str, target: &str, question: &Question) -> Result<Vec<StoredRun>> {
        let (mut runs, clauses) = (Vec::new(), newest("whole"));
        for verdict in Verdict::ALL.iter().map(|verdict| Some(verdict.word())).chain([None]) {
            runs.extend(self.select(&clauses, (job, target, verdict, &question.whole))?);
        }
        runs.retain(|run| run.state != State::Running);
        runs.sort_by_key(|run| std::cmp::Reverse(run.number));
        Ok(runs)
    }

    /// The newest run that found the databases of `question` different, whatever it compared in them.
    pub fn last_different(&self, job: &str, target: &str, question: &Question) -> Result<Option<StoredRun>> {
        let asked = (job, target, Verdict::Different.word(), &question.databases);
        Ok(self.select(&newest("databases"), asked)?.pop())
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
        let sql = format!("EXPLAIN QUERY PLAN SELECT start FROM runs {}", newest("whole"));
        let store = Store::open(home.path()).unwrap();
        let plan: String = store.connection.query_row(&sql, ("a", "b", "c", "d"), |row| row.get(3)).unwrap();
        assert!(plan.contains("runs_by_verdict (job=? AND <expr>=? AND verdict=?)"), "{plan}");
    }
}
