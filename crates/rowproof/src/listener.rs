//! Hearing a job while it runs.

use std::sync::Arc;

use rowproof_app::{Attempt, Exporter, Format, Outcome, ReportOptions, WatchOutput};
use rowproof_formats::text;
use rowproof_model::{
    Choices, DateTime, PlanSummary, Reporter, Result, RunStart, Subject, TableResult, Trend, Verdict,
    WatchPlan, WatchReporter, WatchStatus,
};

use crate::{Difference, Error, Report, TableReport};

/// Hears a job's findings as they are made, from one thread at a time. A closure that takes a [`Difference`] is one.
///
/// Warnings, notices and the log go to [`tracing`](https://docs.rs/tracing).
pub trait Listener: Send {
    /// A row that differs. In a repair, a change that is planned.
    fn difference(&mut self, difference: Difference<'_>);

    /// A difference that a watch has reported no longer holds.
    fn resolved(&mut self, _difference: Difference<'_>) {}

    /// Called before the databases are contacted, and again for each pass.
    fn connecting(&mut self, _control: Control) {}

    /// A table of a comparison has its result.
    fn table(&mut self, _table: TableReport<'_>) {}

    /// A row of `table` cannot be repaired. `reason` gives the cause and the remedy.
    fn failure(&mut self, _table: &str, _key: Vec<crate::Field<'_>>, _reason: Error) {}

    /// The plan of a job that only plans, as `rowproof plan -v` prints it.
    fn planned(&mut self, _plan: &str) {}
}

impl<F: FnMut(Difference<'_>) + Send> Listener for F {
    fn difference(&mut self, difference: Difference<'_>) {
        self(difference);
    }
}

/// Lets another thread follow a run, or stop it.
#[derive(Clone)]
pub struct Control(rowproof_app::Control);

impl Control {
    /// Cancels the run's queries. The job then ends with an error.
    pub fn stop(&self) {
        self.0.stop.request();
    }

    /// The rows read so far on both sides, and an estimate of all of them.
    pub fn rows(&self) -> (u64, u64) {
        self.0.progress.rows()
    }
}

/// A public listener, as the internal crates take one.
pub(crate) struct Adapter<'a> {
    listener: &'a mut dyn Listener,
    run: Option<String>,
    only_planned: bool,
}

impl<'a> Adapter<'a> {
    pub fn new(listener: &'a mut dyn Listener) -> Self {
        Adapter { listener, run: None, only_planned: false }
    }

    /// Has `work` run with `listener`.
    pub fn report(
        listener: &'a mut dyn Listener,
        work: impl FnOnce(&mut Self) -> Attempt<Outcome>,
    ) -> Result<Report, Error> {
        let mut adapter = Adapter::new(listener);
        let mut outcome = work(&mut adapter).map_err(|causes| Error { causes, run: adapter.run.take() })?;
        if adapter.only_planned {
            outcome.verdict = outcome.verdict.max(Verdict::Inconclusive);
        }
        Ok(Report(outcome))
    }
}

impl rowproof_app::Listener for Adapter<'_> {
    fn connecting(&mut self, control: rowproof_app::Control) -> Result<()> {
        self.listener.connecting(Control(control));
        Ok(())
    }

    fn reporter(&mut self, _: ReportOptions) -> Result<Box<dyn Reporter + '_>> {
        Ok(Box::new(self))
    }

    fn exporters(&self) -> &'static [Exporter] {
        rowproof_compat::EXPORTERS
    }

    fn watching(&mut self, start: &RunStart, _: ReportOptions) -> Result<Box<dyn WatchOutput + '_>> {
        self.run = Some(start.id.clone());
        Ok(Box::new(Watching(self.listener)))
    }

    fn planned(&mut self, plan: &PlanSummary, watch: Option<&WatchPlan>, _: Format) -> Result<()> {
        self.only_planned = true;
        let text = watch.map_or_else(|| text::plan(plan, true), |watch| text::watch_plan(plan, watch, true));
        self.listener.planned(&anstream::adapter::strip_str(&text).to_string());
        Ok(())
    }

    /// The verdict of a job with passes already takes its trends into account.
    fn trends(&mut self, _: &[Trend], _: &[String], _: Format) -> Result<()> {
        Ok(())
    }
}

impl Reporter for &mut Adapter<'_> {
    fn start(&mut self, start: &RunStart) -> Result<()> {
        self.run = Some(start.id.clone());
        Ok(())
    }

    fn difference(&mut self, difference: &rowproof_model::Difference) -> Result<()> {
        self.listener.difference(Difference(difference));
        Ok(())
    }

    fn table(&mut self, table: &TableResult) -> Result<()> {
        self.listener.table(TableReport(table));
        Ok(())
    }

    fn failure(&mut self, failure: &rowproof_model::Failure) -> Result<()> {
        let key = failure.subject.key().iter().zip(failure.key.as_row().values()).map(crate::report::field);
        self.listener.failure(failure.subject.name(), key.collect(), failure.reason.clone().into());
        Ok(())
    }
}

/// A public listener hears a watch's differences. `show` and `prove` give the rest.
struct Watching<'a>(&'a mut dyn Listener);

impl WatchReporter for Watching<'_> {
    fn planned(&mut self, _: &[Arc<Subject>], _: &Choices) -> Result<()> {
        Ok(())
    }

    fn differs(&mut self, differences: &[rowproof_model::Difference]) -> Result<()> {
        differences.iter().for_each(|difference| self.0.difference(Difference(difference)));
        Ok(())
    }

    fn resolved(&mut self, differences: &[rowproof_model::Difference], _: DateTime) -> Result<()> {
        differences.iter().for_each(|difference| self.0.resolved(Difference(difference)));
        Ok(())
    }

    fn gap(&mut self, tables: &[Arc<Subject>], reason: &str, _: DateTime) -> Result<()> {
        tables.iter().for_each(|table| tracing::info!("comparing {} again, because {reason}", table.name()));
        Ok(())
    }

    fn status(&mut self, _: &WatchStatus) -> Result<()> {
        Ok(())
    }
}

impl WatchOutput for Watching<'_> {
    fn ended(&mut self, _: &[rowproof_model::Error]) -> Result<()> {
        Ok(())
    }
}
