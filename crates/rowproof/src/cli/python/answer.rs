//! What the package is told of one target's run.

use std::io::Write;
use std::ops::Range;

use rowproof_app::{Control, Exporter, Format, Job, Listener, ReportOptions, Tee, WatchOutput};
use rowproof_formats::jsonl::Jsonl;
use rowproof_formats::{output_error, text};
use rowproof_model::{
    Difference, Error, Failure, PlanSummary, Reporter, Result, RunStart, Trend, Verdict, WatchPlan,
};
use serde::Serialize;

use super::rows::Rows;
use crate::cli::terminal::Terminal;

#[derive(Default, Serialize)]
pub struct Answer {
    target: Option<String>,
    verdict: Verdict,
    /// The report as the terminal shows it, without the command that it suggests.
    text: String,
    /// The report as JSONL, without the records that there can be one of for each row.
    records: String,
    /// Where those are in the file of rows. Of several passes, only the last one's count.
    rows: Range<u64>,
    /// Each with its help.
    errors: Vec<(String, Option<String>)>,
}

impl Answer {
    pub fn refusal(error: &Error) -> Answer {
        Answer { errors: vec![with_help(error)], ..Answer::default() }
    }

    /// Also gives the errors that made the run fail.
    pub fn run(job: &Job, rows: &mut Rows) -> Result<(Answer, Vec<Error>)> {
        let (terminal, first_row) = (Terminal::new(&job.options), rows.length()?);
        let mut collector = Collector { terminal, text: Vec::new(), records: Vec::new(), rows, first_row };
        let (verdict, errors) = match rowproof_app::run(job, &mut collector) {
            Ok(outcome) => (outcome.verdict, Vec::new()),
            Err(errors) => (Verdict::Failed, errors),
        };
        let answer = Answer {
            target: job.target.name.clone(),
            verdict,
            text: anstream::adapter::strip_str(&String::from_utf8_lossy(&collector.text)).to_string(),
            records: String::from_utf8_lossy(&collector.records).into_owned(),
            rows: collector.first_row..collector.rows.length()?,
            errors: errors.iter().map(with_help).collect(),
        };
        Ok((answer, errors))
    }
}

fn with_help(error: &Error) -> (String, Option<String>) {
    (error.to_string(), error.help().map(str::to_owned))
}

struct Collector<'a> {
    /// For signals and the progress in the log.
    terminal: Terminal,
    text: Vec<u8>,
    records: Vec<u8>,
    rows: &'a mut Rows,
    first_row: u64,
}

impl Listener for Collector<'_> {
    fn connecting(&mut self, control: Control) -> Result<()> {
        self.terminal.connecting(control).and_then(|()| super::check_not_stopping())
    }

    fn reporter(&mut self, report: ReportOptions) -> Result<Box<dyn Reporter + '_>> {
        if let Some(title) = &report.title {
            writeln!(self.text, "{title}").map_err(output_error)?;
        }
        self.first_row = self.rows.length()?;
        let records = Box::new(Records { jsonl: Jsonl::new(&mut self.records), rows: self.rows });
        Ok(Box::new(Tee(vec![records, report.for_file(Format::Text).writing_to(&mut self.text)?])))
    }

    fn watching(&mut self, _: &RunStart, _: ReportOptions) -> Result<Box<dyn WatchOutput + '_>> {
        Err(Error::new("the Python package cannot watch"))
    }

    fn exporters(&self) -> &'static [Exporter] {
        self.terminal.exporters()
    }

    fn planned(&mut self, _: &PlanSummary, _: Option<&WatchPlan>, _: Format) -> Result<()> {
        Err(Error::new("the Python package cannot plan"))
    }

    fn trends(&mut self, trends: &[Trend], _: &[String], _: Format) -> Result<()> {
        write!(self.text, "{}", text::trends(trends)).map_err(output_error)
    }
}

struct Records<'a> {
    jsonl: Jsonl<&'a mut Vec<u8>>,
    rows: &'a mut Rows,
}

impl Reporter for Records<'_> {
    fn inner(&mut self) -> Option<&mut dyn Reporter> {
        Some(&mut self.jsonl)
    }

    fn difference(&mut self, difference: &Difference) -> Result<()> {
        self.rows.difference(difference)
    }

    fn failure(&mut self, failure: &Failure) -> Result<()> {
        self.rows.failure(failure)
    }
}
