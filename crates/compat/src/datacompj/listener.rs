//! Hears a run: rows go to their files at once, and counts are kept for the report.

use super::wording::Reworded;
use super::{Candidate, Config, DataLog, DiffFiles, FailedRows, Operation, Tally};
use rowproof_app::{Control, Exporter, Format, Listener, ReportOptions, Tee, WatchOutput};
use rowproof_model::{
    Action, Difference, Failure, PlanSummary, RepairResult, RepairedTable, Reporter, Result, RunResult,
    RunStart, TableResult, Trend, WatchPlan, counted, pass_on,
};

/// Passes everything on to the caller's listener, and the findings to dataCompJ's files too.
pub struct WithFiles<'a> {
    pub files: &'a mut Findings,
    pub listener: &'a mut dyn Listener,
}

impl Listener for WithFiles<'_> {
    pass_on! { to self.listener;
        fn connecting(self: &mut Self, control: Control) -> Result<()>;
        fn exporters(self: &Self) -> &'static [Exporter];
        fn planned(self: &mut Self, plan: &PlanSummary, watch: Option<&WatchPlan>, format: Format) -> Result<()>;
        fn watching(self: &mut Self, start: &RunStart, report: ReportOptions) -> Result<Box<dyn WatchOutput + '_>>;
        fn trends(self: &mut Self, trends: &[Trend], fixes: &[String], format: Format) -> Result<()>;
    }

    fn reporter(&mut self, report: ReportOptions) -> Result<Box<dyn Reporter + '_>> {
        Ok(Box::new(Reworded(Box::new(Tee(vec![
            Box::new(&mut *self.files),
            self.listener.reporter(report)?,
        ])))))
    }
}

pub struct Findings {
    operation: Operation,
    files: Option<DiffFiles>,
    trace: Option<DataLog>,
    failed: FailedRows,
    /// The run's, once it has started.
    pub id: Option<String>,
    /// By `Subject::number`.
    pub tallies: Vec<Tally>,
}

impl Findings {
    pub fn new(config: &Config, operation: Operation, tables: &[Candidate]) -> Result<Findings> {
        let logging = &config.logging;
        let files = || DiffFiles::create(&config.diff_folder, logging.encoding, tables);
        let titles = || tables.iter().map(Candidate::title).collect();
        let trace = || DataLog::create(logging, titles());
        Ok(Findings {
            operation,
            files: (operation == Operation::Diff).then(files).transpose()?,
            trace: logging.traces.then(trace).transpose()?,
            failed: FailedRows::open(logging, titles())?,
            id: None,
            tallies: vec![Tally::default(); tables.len()],
        })
    }

    fn keep(&mut self, table: usize, mut tally: Tally) {
        tally
            .notes
            .extend((tally.unsettled > 0).then(|| format!("unsettled: {}", counted(tally.unsettled, "row"))));
        tally.failures = self.failed.summary(table);
        if let Some(place) = self.tallies.get_mut(table) {
            *place = tally;
        }
    }
}

impl Reporter for &mut Findings {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.id = Some(start.id.clone());
        Ok(())
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.files.iter_mut().try_for_each(|files| files.difference(difference))?;
        self.trace.iter_mut().try_for_each(|trace| trace.difference(difference))
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        let TableResult { rows, found, unsettled, .. } = *table;
        let (number, mut notes) = (table.subject.number, table.notes.clone());
        notes.extend(self.files.as_mut().map(|files| files.close(number)).transpose()?.flatten());
        notes.extend(left_alone(found.total()).filter(|_| self.operation == Operation::Sync));
        self.keep(number, Tally { rows, found, unsettled, notes, ..Tally::default() });
        Ok(())
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        self.failed.add(failure)?;
        self.trace.iter_mut().try_for_each(|trace| trace.failure(failure))
    }

    fn flush(&mut self) -> Result<()> {
        self.trace.iter_mut().try_for_each(Reporter::flush)
    }

    fn finish(&mut self, _run: &RunResult) -> Result<()> {
        self.flush()
    }

    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        for table in &run.tables {
            let RepairedTable { rows, done, failed, unsettled, .. } = *table;
            let mut tally = Tally { rows, unsettled, notes: table.notes.clone(), ..Tally::default() };
            tally.notes.extend(left_alone(table.skipped));
            if run.action == Action::Apply {
                (tally.written, tally.failed) = (done, failed);
            } else {
                tally.notes.push(format!("a preview: {} would be written", counted(done.total(), "row")));
            }
            self.keep(table.subject.number, tally);
        }
        self.flush()
    }
}

fn left_alone(rows: u64) -> Option<String> {
    (rows > 0).then(|| format!("left different, by a switch that is off: {}", counted(rows, "row")))
}
