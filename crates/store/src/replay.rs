//! Reading a run back: through any reporter, or a page of differences at a time.

use std::sync::Arc;

use rowproof_model::audit::Part;
use rowproof_model::{
    Audit, Choices, Difference, Error, Failure, Grouped, Mismatch, RepairResult, RepairedTable, Reporter,
    Result, RunResult, TableResult, Verdict, counted,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::database::{from_json, unpack};
use crate::{Cursor, Progress, State, Store, StoredRun, StoredTable};

/// Differences are read in pages, so that a slow output does not hold a snapshot open.
const PAGE: u32 = 10_000;

/// The note for a table that has more differences than were stored.
pub(crate) fn unstored_note(reported: u64, stored: u64) -> Option<String> {
    (stored < reported).then(|| {
        format!("the run store holds only {} of {}", Grouped(stored), counted(reported, "difference"))
    })
}

impl Store {
    pub fn plan(&self, run: &StoredRun) -> Result<Option<Choices>> {
        self.field(run, "plan")
    }

    /// The run's audit record, as far as the run got.
    pub fn audit(&self, run: &StoredRun) -> Result<Audit> {
        #[derive(Deserialize)]
        struct Ended {
            audit: Option<Audit>,
        }
        let is_recorded = |audit: &Audit| !audit.parts.is_empty();
        if let Some(audit) = self.parsed(&run.result)?.and_then(|it: Ended| it.audit).filter(is_recorded) {
            return Ok(audit);
        }
        let plan = self.plan(run)?.unwrap_or_default();
        if is_recorded(&plan.audit) {
            return Ok(plan.audit);
        }
        // Only that release kept no record, and its plan has the servers' versions.
        let before = plan.servers.map(|server| Some(server).filter(|server| !server.product.is_empty()));
        Ok(Audit {
            options: Vec::new(),
            parts: vec![Part { before, ..Part::new("0.1.0", run.start.started) }],
        })
    }

    pub fn progress(&self, run: &StoredRun) -> Result<Option<Progress>> {
        self.field(run, "progress")
    }

    /// Passes all of a table's stored differences to `take`, in key order.
    pub fn differences(
        &self,
        run: &StoredRun,
        table: &StoredTable,
        take: &mut dyn FnMut(&Difference) -> Result<()>,
    ) -> Result<()> {
        // A watch's differences come and go meanwhile. One that is newer must not be listed beside `identical`.
        let is_changing = run.is_watch() && run.state == State::Running;
        if is_changing && table.stored == 0 {
            return Ok(());
        }
        let (mut cursor, mut total) = (Cursor::default(), 0);
        loop {
            let count = self.page((run, table), &mut cursor, PAGE, take)?;
            total += u64::from(count);
            if count < PAGE {
                break;
            }
        }
        if total < table.stored && !is_changing {
            let message = format!("some of the differences of run {} are gone from the store", run.start.id);
            return Err(Error::new(message).with_help("compare again"));
        }
        Ok(())
    }

    fn failures(&self, run: &StoredRun, table: &StoredTable, reporter: &mut dyn Reporter) -> Result<()> {
        self.read(|connection| {
            let sql = "SELECT body FROM failures WHERE run = ? AND table_number = ? ORDER BY number";
            let mut statement = connection.prepare_cached(sql)?;
            let mut rows = statement.query((run.number, table.subject.number))?;
            while let Some(row) = rows.next()? {
                let subject = Arc::clone(&table.subject);
                reporter.failure(&Failure { subject, ..unpack(&row.get::<_, Vec<u8>>(0)?)? })?;
            }
            Ok(())
        })
    }

    pub(crate) fn parsed<T: DeserializeOwned>(&self, result: &Option<String>) -> Result<Option<T>> {
        self.read(|_| result.as_deref().map(from_json).transpose())
    }

    /// A comparison's result for the table, which is a failure unless it got to its end.
    pub fn compared(&self, table: &StoredTable) -> Result<TableResult> {
        let subject = Arc::clone(&table.subject);
        let mut result = match self.parsed(&table.result)? {
            Some(result) => TableResult { subject, ..result },
            None => TableResult {
                notes: vec![UNFINISHED.to_owned()],
                ..TableResult::new(subject, Verdict::Failed)
            },
        };
        result.notes.extend(unstored_note(table.reported, table.stored));
        Ok(result)
    }

    /// The run's own notes and errors. It reads none of the differences.
    pub fn remarks(&self, run: &StoredRun) -> Result<Remarks> {
        Ok(self
            .parsed(&run.result)?
            .unwrap_or_else(|| Remarks { errors: unended(run), ..Remarks::default() }))
    }

    /// The result of a comparison that has ended.
    pub fn comparison(&self, run: &StoredRun) -> Result<RunResult> {
        let tables = self.tables(run)?.iter().map(|table| self.compared(table)).collect::<Result<_>>()?;
        Ok(RunResult { tables, ..self.parsed(&run.result)?.unwrap_or_default() })
    }

    /// Tells `reporter` what the run found, table by table. Returns every reason why the run failed.
    pub fn replay(&self, run: &StoredRun, reporter: &mut dyn Reporter) -> Result<Vec<Error>> {
        if run.is_watch() {
            return self.replay_watch(run, reporter).map(|result| result.all_errors().cloned().collect());
        }
        reporter.start(&run.start)?;
        let (id, verdict, errors) = (run.start.id.clone(), run.verdict, unended(run));
        let audit = self.audit(run)?;
        let (mut compared, mut repaired) = (Vec::new(), Vec::new());
        for table in self.tables(run)? {
            self.differences(run, &table, &mut |difference| reporter.difference(difference))?;
            if run.header.action.is_some() {
                self.failures(run, &table, reporter)?;
                repaired.extend(self.repaired(&table)?);
            } else {
                let result = self.compared(&table)?;
                reporter.table(&result)?;
                compared.push(result);
            }
        }
        let Some(action) = run.header.action else {
            let blank = RunResult { id, verdict, errors, ..RunResult::default() };
            let result = RunResult { tables: compared, audit, ..self.parsed(&run.result)?.unwrap_or(blank) };
            return reporter.finish(&result).map(|()| result.all_errors().cloned().collect());
        };
        let blank = RepairResult { id, action, verdict, errors, ..RepairResult::default() };
        let result = RepairResult { tables: repaired, audit, ..self.parsed(&run.result)?.unwrap_or(blank) };
        reporter.repaired(&result).map(|()| result.all_errors().cloned().collect())
    }

    /// `None` if the repair left no result, since counts of zero would claim that it wrote nothing.
    pub fn repaired(&self, table: &StoredTable) -> Result<Option<RepairedTable>> {
        Ok(self.parsed(&table.result)?.map(|result| {
            let mut result = RepairedTable { subject: Arc::clone(&table.subject), ..result };
            result.notes.extend(unstored_note(table.reported, table.stored));
            result
        }))
    }
}

/// What a run's result says outside any one table.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Remarks {
    pub notes: Vec<String>,
    pub not_compared: Vec<String>,
    pub mismatches: Vec<Mismatch>,
    pub proof: Option<rowproof_model::Proof>,
    pub errors: Vec<Error>,
}

const UNFINISHED: &str = "the run has not finished this table";

pub(crate) fn unended(run: &StoredRun) -> Vec<Error> {
    let id = &run.start.id;
    let error = match run.state {
        State::Ended => return Vec::new(),
        State::Running if run.is_watch() => return Vec::new(),
        State::Interrupted if run.is_watch() => Error::new(format!("watch {id} was killed, and proves nothing any more"))
            .with_help("start it again with the same command, which goes on from what it saved where it can"),
        State::Running => Error::new(format!("run {id} is still going")).with_help("show it again when it has ended"),
        State::Interrupted => Error::new(format!("run {id} was interrupted, and left no result")).with_help(
            match run.header.action {
                Some(rowproof_model::Action::Apply) => format!(
                    "run it again to finish; `rowproof repair --undo {id}` takes back any rows that it repaired"
                ),
                _ if run.check_resumable().is_ok() && run.header.job.is_none() => {
                    format!("to go on: rowproof compare --resume {id}")
                }
                _ => "run it again".to_owned(),
            },
        ),
    };
    vec![error]
}
