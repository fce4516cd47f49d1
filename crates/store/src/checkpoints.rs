//! Storing a comparison's checkpoints, and finding the runs that can be resumed.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rowproof_model::{Checkpoints, Difference, Error, ErrorKind, Result, Subject, Verdict};
use rusqlite::{OptionalExtension, Params};

use crate::database::{compress, decompress};
use crate::{Command, Cursor, RunHeader, State, Store, StoredRun};

/// Once a run's saved findings reach this size, further ranges with findings are not saved, and would be read again.
const MAX_BYTES: u64 = 256 << 20;

/// Stored differences are read so many at a time.
const PAGE: u32 = 1024;

/// Small tables finish by the thousand. Past so many tables in such a time, their ranges wait and share a transaction.
/// A stop loses those, which are quickly read again.
const BURST: (usize, Duration) = (16, Duration::from_millis(100));

/// One run's checkpoints. It has its own connection, which the scanning threads share.
pub struct RunCheckpoints {
    run: i64,
    /// False if no row value may be stored: even a range without findings holds the keys that bound it.
    keeps_ranges: bool,
    shared: Mutex<Shared>,
}

struct Shared {
    store: Store,
    /// How many more bytes of findings fit, and how many more findings.
    room: (u64, u64),
    /// The unfinished ranges of which some findings did not fit.
    incomplete: HashSet<i64>,
    /// The tables whose ranges were committed since this time.
    recent: (HashSet<usize>, Instant),
    /// Each range that is still to be written: its table, id and summary.
    waiting: Vec<(usize, i64, Vec<u8>)>,
}

impl Shared {
    fn write_waiting(&mut self, run: i64) -> Result<()> {
        let sql = "INSERT INTO checkpoint_ranges (run, table_number, range_id, summary) VALUES (?, ?, ?, ?)";
        let waiting = std::mem::take(&mut self.waiting);
        self.store.write(|transaction| {
            for (table, range, summary) in &waiting {
                transaction.prepare_cached(sql)?.execute((run, table, range, summary))?;
            }
            Ok(())
        })
    }
}

impl RunCheckpoints {
    /// This process saves at most `most_findings` findings. With 0, it saves no value of any row.
    pub fn open(home: &Path, id: &str, most_findings: u64) -> Result<Self> {
        Self::within(home, id, MAX_BYTES, most_findings)
    }

    fn within(home: &Path, id: &str, most_bytes: u64, most_findings: u64) -> Result<Self> {
        let store = Store::open(home)?;
        let run = store.find(Some(id))?.number;
        let sql = "SELECT coalesce(sum(coalesce(size, length(findings))), 0) FROM checkpoint_findings
                   WHERE run = ?1 AND range_id IN (SELECT range_id FROM checkpoint_ranges WHERE run = ?1)";
        let used: u64 = store.read(|connection| Ok(connection.query_row(sql, [run], |row| row.get(0))?))?;
        let shared = Shared {
            store,
            room: (most_bytes.saturating_sub(used), most_findings),
            incomplete: HashSet::new(),
            recent: (HashSet::new(), Instant::now()),
            waiting: Vec::new(),
        };
        Ok(RunCheckpoints { run, keeps_ranges: most_findings > 0, shared: Mutex::new(shared) })
    }

    fn execute(&self, sql: &str, parameters: impl Params) -> Result<()> {
        self.shared
            .lock()
            .store
            .write(|transaction| Ok(transaction.prepare_cached(sql)?.execute(parameters)?))
            .map(drop)
    }
}

impl Checkpoints for RunCheckpoints {
    fn plan(&self) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT fingerprint FROM checkpoint_plans WHERE run = ?";
        self.shared
            .lock()
            .store
            .read(|connection| Ok(connection.query_row(sql, [self.run], |row| row.get(0)).optional()?))
    }

    fn save_plan(&self, plan: &[u8]) -> Result<()> {
        self.execute(
            "INSERT OR REPLACE INTO checkpoint_plans (run, fingerprint) VALUES (?, ?)",
            (self.run, plan),
        )
    }

    fn stage(&self, range: i64, part: u32, findings: &[u8], count: u64) -> Result<()> {
        let mut shared = self.shared.lock();
        let Some(room) =
            shared.room.0.checked_sub(findings.len() as u64).zip(shared.room.1.checked_sub(count))
        else {
            shared.incomplete.insert(range);
            return Ok(());
        };
        shared.room = room;
        drop(shared);
        let sql =
            "INSERT INTO checkpoint_findings (run, range_id, part, findings, size) VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (self.run, range, part, compress(findings), findings.len()))
    }

    fn commit(&self, table: usize, range: i64, summary: &[u8]) -> Result<()> {
        let mut shared = self.shared.lock();
        if shared.incomplete.remove(&range) || !self.keeps_ranges {
            return Ok(());
        }
        if shared.recent.1.elapsed() >= BURST.1 {
            shared.recent = (HashSet::new(), Instant::now());
        }
        shared.recent.0.insert(table);
        shared.waiting.push((table, range, summary.to_vec()));
        if shared.recent.0.len() > BURST.0 { Ok(()) } else { shared.write_waiting(self.run) }
    }

    fn ranges(&self, table: usize) -> Result<Vec<Vec<u8>>> {
        self.shared.lock().store.read(|connection| {
            let sql = "SELECT summary FROM checkpoint_ranges WHERE run = ? AND table_number = ?";
            connection
                .prepare_cached(sql)?
                .query_and_then((self.run, table), |row| Ok(row.get(0)?))?
                .collect()
        })
    }

    fn findings(&self, range: i64, part: u32) -> Result<Option<Vec<u8>>> {
        let sql =
            "SELECT findings, size FROM checkpoint_findings WHERE run = ? AND range_id = ? AND part = ?";
        self.shared.lock().store.read(|connection| {
            let found =
                connection.query_row(sql, (self.run, range, part), |row| row.try_into()).optional()?;
            let whole = |(bytes, size): (Vec<u8>, Option<usize>)| match size {
                Some(size) => decompress(&bytes, size),
                None => Ok(bytes),
            };
            found.map(whole).transpose()
        })
    }

    fn reported(
        &self,
        table: usize,
        first: &[u8],
        last: &[u8],
        take: &mut dyn FnMut(&Difference) -> Result<()>,
    ) -> Result<()> {
        // A connection of its own, since `take` may stage what it is given.
        let store = Store::open(&self.shared.lock().store.home)?;
        let subject = Arc::new(Subject { number: table, ..Subject::default() });
        let (mut cursor, mut goes_on) = (Cursor { key: first.to_vec(), ..Cursor::default() }, true);
        while goes_on {
            let mut take = |one: &Difference| if one.order.as_slice() <= last { take(one) } else { Ok(()) };
            let count = store.page_of((self.run, &subject), &mut cursor, PAGE, &mut take)?;
            goes_on = count == PAGE && cursor.key.as_slice() <= last;
        }
        Ok(())
    }

    fn forget(&self, table: usize) -> Result<()> {
        self.shared.lock().waiting.retain(|(own, ..)| *own != table);
        self.execute("DELETE FROM checkpoint_ranges WHERE run = ? AND table_number = ?", (self.run, table))
    }
}

impl StoredRun {
    /// Fails with the reason why it cannot be resumed.
    pub fn check_resumable(&self) -> Result<()> {
        let (why, help) = match () {
            () if self.header.watch.is_some() => ("it is a watch's proof", "run `rowproof prove` again"),
            () if self.header.command != Command::Compare => {
                ("it is not a comparison", "run the same command again, which does what is left")
            }
            () if self.state == State::Running => ("it is still running", "wait for it, or stop it"),
            () if self.verdict != Verdict::Failed => ("it has finished", "`rowproof show` gives its result"),
            () if self.header.redacted => {
                ("it ran with --redact, and checkpoints would have held row values", "start a new run")
            }
            () if self.header.from.is_some() => {
                ("it ran with --from, and kept no checkpoints", "run it again")
            }
            () => return Ok(()),
        };
        Err(Error::new(format!("cannot resume run {}: {why}", self.start.id))
            .with_kind(ErrorKind::NotResumable)
            .with_help(help))
    }
}

impl Store {
    /// The unfinished comparisons of one target of a job, or else of no job, newest first. A comparison that has since
    /// been repeated to its end is left out, since its ranges are out of date.
    pub fn unfinished(&self, job: Option<&str>, target_name: Option<&str>) -> Result<Vec<StoredRun>> {
        let clauses = "INDEXED BY runs_unfinished
            WHERE job IS ? AND coalesce(verdict, 'failed') = 'failed' AND NOT EXISTS (
              SELECT 1 FROM runs AS later INDEXED BY runs_finished
              WHERE later.verdict <> 'failed' AND later.header = runs.header
                AND later.request ->> 'tables' IS runs.request ->> 'tables' AND later.number > runs.number)
            ORDER BY number DESC";
        let is_wanted = |run: &StoredRun| {
            let RunHeader { command, watch, target_name: own, .. } = &run.header;
            *command == Command::Compare && watch.is_none() && own.as_deref() == target_name
        };
        Ok(self.select(clauses, [job])?.into_iter().filter(is_wanted).collect())
    }
}

#[cfg(test)]
mod tests {
    use rowproof_model::{Date, Mode, RunStart, Sides};

    use super::*;
    use crate::Recorder;

    #[test]
    fn only_ranges_whose_findings_all_fit_outlast_a_resumption() {
        let home = tempfile::tempdir().unwrap();
        let store = || Store::open(home.path()).unwrap();
        let started = Date { year: 2026, month: 3, day: 1 }.midnight();
        let start = RunStart {
            id: "a".to_owned(),
            started,
            addresses: Sides::default(),
            mode: Mode::Rows,
            from: None,
        };
        let recorder = Recorder::begin(store(), &start, &RunHeader::default(), &(), 0).unwrap();
        let checkpoints = RunCheckpoints::within(home.path(), "a", 10, 9).unwrap();
        for (range, part) in [(1, 0), (2, 0), (2, 1)] {
            checkpoints.stage(range, part, b"four", 1).unwrap();
        }
        (1..=3).for_each(|range| checkpoints.commit(0, range, &[range as u8]).unwrap());
        let run = || store().find(None).unwrap();
        let refusal = run().check_resumable().unwrap_err();
        assert!(refusal.to_string().contains("still running") && refusal.kind() == ErrorKind::NotResumable);
        drop(recorder);
        run().check_resumable().unwrap();
        let _recorder = Recorder::resume(store(), &run(), 0, || Ok(())).unwrap();
        assert_eq!(checkpoints.ranges(0).unwrap(), [[1], [3]]);
        assert_eq!(
            [1, 2].map(|range| checkpoints.findings(range, 0).unwrap()),
            [Some(b"four".to_vec()), None]
        );
    }
}
