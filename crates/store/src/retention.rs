//! Keeping the store within its limits.

use rowproof_model::{Error, Result};

use crate::{State, Store, StoredRun};

/// One run's row values may take at most the store's size divided by this.
const RUNS_IN_A_FULL_STORE: u64 = 8;

/// A store without auto-vacuum is rewritten once it has this much free space.
const WASTED_BYTES: u64 = 32_000_000;

/// Deletes a run's row values, and keeps its counts.
const FORGET_ROWS: [&str; 5] = [
    "DELETE FROM batches WHERE run = ?",
    "DELETE FROM differences WHERE run = ?",
    "DELETE FROM failures WHERE run = ?",
    "UPDATE tables SET stored = 0 WHERE run = ?",
    "UPDATE runs SET differences = 0 WHERE number = ?",
];

fn forget_rows(run: &StoredRun) -> Vec<&'static str> {
    let resolved = "DELETE FROM watch_events WHERE run = ? AND table_number IS NOT NULL";
    FORGET_ROWS.into_iter().chain(run.is_watch().then_some(resolved)).collect()
}

/// A run that is resumed without them reads its tables again.
const FORGET_CHECKPOINTS: [&str; 2] =
    ["DELETE FROM checkpoint_ranges WHERE run = ?", "DELETE FROM checkpoint_findings WHERE run = ?"];

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub runs: u64,
    /// Beyond this many in all, the oldest runs keep only their counts.
    pub differences: u64,
    /// The same for the size of the file.
    pub bytes: u64,
}

impl Retention {
    pub fn from_environment() -> Result<Self> {
        Ok(Retention {
            runs: limit("ROWPROOF_KEEP_RUNS", 10_000)?,
            differences: limit("ROWPROOF_KEEP_DIFFERENCES", 5_000_000)?,
            bytes: limit("ROWPROOF_KEEP_MB", 2_000)? * 1_000_000,
        })
    }

    pub(crate) fn bytes_for_a_run(self) -> u64 {
        self.bytes / RUNS_IN_A_FULL_STORE
    }
}

fn limit(name: &str, usual: u32) -> Result<u64> {
    let Some(given) = std::env::var_os(name).filter(|given| !given.is_empty()) else {
        return Ok(usual.into());
    };
    let number = given.to_str().and_then(|text| text.trim().parse::<u32>().ok()).filter(|&number| number > 0);
    number.map(u64::from).ok_or_else(|| {
        Error::new(format!("{name} is not a number from 1 to {}", u32::MAX))
            .with_help(format!("write it in digits, or unset it to keep {usual}"))
    })
}

impl Store {
    /// Deletes what is over the limits, except running runs and the differences of the last run that has any.
    pub fn prune(&self, retention: Retention) -> Result<()> {
        // Only this deletes runs, so the newest have no gaps among their numbers.
        self.delete_runs("WHERE number <= (SELECT max(number) FROM runs) - ?", retention.runs)?;
        let over_limit = self.select(
            "WHERE differences > 0 AND number <= ?",
            [self.last_over_limit(retention.differences)?],
        )?;
        for run in over_limit.iter().filter(|run| run.state != State::Running) {
            self.change(run.number, &forget_rows(run))?;
        }
        self.fit(retention.bytes - retention.bytes_for_a_run())?;
        self.prune_watches()?;
        self.shrink_older_format()
    }

    /// Frees space until at most `most` bytes are in use: the oldest runs' rows first, and then whole runs.
    fn fit(&self, most: u64) -> Result<()> {
        let is_within = || {
            Ok::<_, Error>(
                self.bytes_of("page_count")?.saturating_sub(self.bytes_of("freelist_count")?) <= most,
            )
        };
        if is_within()? {
            return Ok(());
        }
        let with_rows = "WHERE number IN (
            SELECT number FROM runs WHERE differences > 0
            UNION SELECT run FROM failures UNION SELECT run FROM checkpoint_findings
            ORDER BY 1 DESC LIMIT -1 OFFSET 1
          ) AND number IS NOT (SELECT max(number) FROM runs WHERE differences > 0) ORDER BY number";
        for run in self.select(with_rows, [])?.iter().filter(|run| run.state != State::Running) {
            self.change(run.number, &[&forget_rows(run)[..], &FORGET_CHECKPOINTS].concat())?;
            if is_within()? {
                return Ok(());
            }
        }
        // The spared rows may be the cause, so runs are deleted only until their own records fit half the store.
        let oldest = "WHERE number < (SELECT max(number) FROM (
            SELECT number, sum(length(request) + coalesce(length(plan), 0) + (
              SELECT total(length(subject) + coalesce(length(result), 0)) FROM tables WHERE run = runs.number
            )) OVER (ORDER BY number DESC) AS bytes FROM runs
          ) WHERE bytes > ?)";
        self.delete_runs(oldest, most / 2)
    }

    /// Release 0.1 made stores that keep their free pages. Rewriting one needs the disk and the store to itself, so it
    /// may fail, and is then tried by the next run.
    fn shrink_older_format(&self) -> Result<()> {
        if self.bytes_of("freelist_count")? >= WASTED_BYTES {
            let _ = self.connection.execute_batch("PRAGMA auto_vacuum = FULL");
            self.try_write("VACUUM", []);
        }
        Ok(())
    }

    /// The size of the pages that the pragma `count` counts.
    fn bytes_of(&self, count: &str) -> Result<u64> {
        let sql = format!("SELECT {count} * page_size FROM pragma_{count}, pragma_page_size");
        self.read(|connection| Ok(connection.query_row(&sql, [], |row| row.get(0))?))
    }

    fn delete_runs(&self, clauses: &str, parameter: u64) -> Result<()> {
        for run in self.select(clauses, [parameter])?.iter().filter(|run| run.state != State::Running) {
            self.change(run.number, &["DELETE FROM runs WHERE number = ?"])?;
            let _ = std::fs::remove_file(self.lock_path(&run.start.id));
        }
        Ok(())
    }

    /// Runs `statements` on one run, in one transaction.
    fn change(&self, run: i64, statements: &[&str]) -> Result<()> {
        self.write(|transaction| {
            Ok(statements.iter().try_for_each(|sql| transaction.execute(sql, [run]).map(drop))?)
        })
    }

    /// The number of the newest run whose differences must go for the rest to be at most `most`, or 0.
    fn last_over_limit(&self, most: u64) -> Result<i64> {
        self.read(|connection| {
            let sql = "SELECT number, differences, (SELECT sum(differences) FROM runs WHERE differences > 0)
                       FROM runs WHERE differences > 0 ORDER BY number";
            let mut statement = connection.prepare(sql)?;
            let (mut rows, mut last, mut dropped) = (statement.query([])?, 0, 0);
            while let Some(row) = rows.next()? {
                let (own, left) = (row.get::<_, u64>(1)?, row.get::<_, u64>(2)? - dropped);
                if left <= most.max(own) {
                    break;
                }
                (last, dropped) = (row.get(0)?, dropped + own);
            }
            Ok(last)
        })
    }
}
