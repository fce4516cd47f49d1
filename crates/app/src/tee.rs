//! Several reporters that hear one run.

use rowproof_model::{
    Choices, Difference, Encoder, Failure, RepairResult, Reporter, Result, RunResult, RunStart, TableResult,
    Verdict,
};

use crate::report_file::ReportFile;
use crate::{Listener, Options, ReportOptions};

/// Any one's error fails the run. All hear its end, in order, and those after a failure hear that it failed.
pub struct Tee<'a>(pub Vec<Box<dyn Reporter + 'a>>);

impl Tee<'_> {
    fn each(&mut self, mut tell: impl FnMut(&mut dyn Reporter) -> Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        for reporter in &mut self.0 {
            outcome = outcome.and(tell(&mut **reporter));
        }
        outcome
    }
}

/// One for each reporter.
struct Encoders(Vec<Box<dyn Encoder>>);

impl Encoder for Encoders {
    fn encode(&mut self, differences: &[Difference]) {
        self.0.iter_mut().for_each(|encoder| encoder.encode(differences));
    }
}

impl Reporter for Tee<'_> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.each(|reporter| reporter.start(start))
    }

    fn planned(&mut self, choices: &Choices) {
        self.0.iter_mut().for_each(|reporter| reporter.planned(choices));
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.each(|reporter| reporter.difference(difference))
    }

    fn encoder(&mut self) -> Box<dyn Encoder> {
        Box::new(Encoders(self.0.iter_mut().map(|reporter| reporter.encoder()).collect()))
    }

    fn differences(&mut self, differences: &[Difference], encoder: &mut dyn Encoder) -> Result<()> {
        let pairs = self.0.iter_mut().zip(&mut encoder.downcast::<Encoders>()?.0);
        let mut outcome = Ok(());
        for (reporter, encoder) in pairs {
            outcome = outcome.and(reporter.differences(differences, &mut **encoder));
        }
        outcome
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        self.each(|reporter| reporter.table(table))
    }

    fn flush(&mut self) -> Result<()> {
        self.each(|reporter| reporter.flush())
    }

    fn finish(&mut self, run: &RunResult) -> Result<()> {
        let mut run = run.clone();
        self.each(|reporter| {
            reporter.finish(&run).inspect_err(|error| {
                run.verdict = Verdict::Failed;
                run.errors.push(error.clone());
            })
        })
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        self.each(|reporter| reporter.failure(failure))
    }

    fn repaired(&mut self, run: &RepairResult) -> Result<()> {
        let mut run = run.clone();
        self.each(|reporter| {
            reporter.repaired(&run).inspect_err(|error| {
                run.verdict = Verdict::Failed;
                run.errors.push(error.clone());
            })
        })
    }
}

/// The report's file, if `options` ask for one, and then the listener.
pub fn reporters<'a>(
    options: &Options,
    report: ReportOptions,
    listener: &'a mut dyn Listener,
) -> Result<Tee<'a>> {
    let mut all: Vec<Box<dyn Reporter + 'a>> = Vec::new();
    if let Some((path, format)) = options.report_file()? {
        all.push(Box::new(ReportFile::create(path, report.for_file(format))?));
    }
    all.push(listener.reporter(report)?);
    Ok(Tee(all))
}
