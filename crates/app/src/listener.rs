//! What a caller hears of a job while it runs, and what it gets back.

use std::sync::Arc;

use rowproof_engine::{Context, Progress, Stop, SystemClock};
use rowproof_model::{
    Audit, Database, Error, Mismatch, PlanSummary, RepairResult, RepairedTable, Reporter, Result, RunResult,
    RunStart, Side, Sides, TableResult, Trend, Verdict, WatchPlan,
};
use rowproof_store::Redactor;

use crate::{Attempt, Format, ReportOptions, Resolved, WatchOutput, address, sources};

/// An error from any method fails the job.
pub trait Listener {
    /// Called before the databases are contacted, and again for each pass.
    fn connecting(&mut self, control: Control) -> Result<()>;

    /// What is to hear one run's findings, once they have been redacted and stored.
    fn reporter(&mut self, report: ReportOptions) -> Result<Box<dyn Reporter + '_>>;

    /// The same for a watch, which has begun.
    fn watching(&mut self, start: &RunStart, report: ReportOptions) -> Result<Box<dyn WatchOutput + '_>>;

    /// The outputs in other products' forms. Each is asked whether the job wants it.
    fn exporters(&self) -> &'static [Exporter];

    /// Takes the place of a run in a job that only plans.
    fn planned(&mut self, plan: &PlanSummary, watch: Option<&WatchPlan>, format: Format) -> Result<()>;

    /// What the passes of a comparison mean, and the commands that would show the fix for what is lost.
    fn trends(&mut self, trends: &[Trend], fixes: &[String], format: Format) -> Result<()>;
}

/// Gives a reporter if the job asks for its output. That hears each finding before it is redacted, and may read the
/// databases. If its `finish` fails, the run is stored and reported as failed.
pub type Exporter =
    for<'a> fn(&'a Resolved, &'a Context, Option<Arc<Redactor>>) -> Result<Option<Box<dyn Reporter + 'a>>>;

/// Lets another thread follow a run, or stop it.
#[derive(Clone, Default)]
pub struct Control {
    pub stop: Arc<Stop>,
    pub progress: Arc<Progress>,
}

/// How a job ended. Its verdict is never `Failed`: such a job gives its errors instead.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    /// The run's id, or the last pass's. A plan and a shard have none.
    pub id: Option<String>,
    pub compared: Vec<TableResult>,
    pub repaired: Vec<RepairedTable>,
    pub not_compared: Vec<String>,
    /// The differences in structure that belong to no table.
    pub mismatches: Vec<Mismatch>,
    pub audit: Audit,
}

impl Outcome {
    pub fn new(verdict: Verdict) -> Outcome {
        let (id, compared, repaired, not_compared, mismatches, audit) = Default::default();
        Outcome { verdict, id, compared, repaired, not_compared, mismatches, audit }
    }

    pub(crate) fn of_comparison(run: RunResult) -> Attempt<Outcome> {
        if run.verdict == Verdict::Failed {
            return Err(run.all_errors().cloned().collect());
        }
        let RunResult { id, verdict, tables, not_compared, mismatches, audit, .. } = run;
        Ok(Outcome {
            id: Some(id),
            compared: tables,
            not_compared,
            mismatches,
            audit,
            ..Outcome::new(verdict)
        })
    }

    pub(crate) fn of_repair(run: RepairResult) -> Attempt<Outcome> {
        if run.verdict == Verdict::Failed {
            return Err(run.all_errors().cloned().collect());
        }
        let RepairResult { id, verdict, tables, not_compared, audit, .. } = run;
        Ok(Outcome { id: Some(id), repaired: tables, not_compared, audit, ..Outcome::new(verdict) })
    }
}

impl Resolved {
    /// Checks both addresses. The connections are made when they are first needed.
    pub fn open(&self, listener: &mut dyn Listener) -> Attempt<Context> {
        // A stored run or a frozen plan may have supplied the addresses by now.
        self.check_pipes()?;
        let on_source = |error: Error| error.on(Side::Source);
        let several = self.several_sources().map_err(on_source)?;
        let has_agent = self.vias.any(Option::is_some) || several.iter().any(|source| source.agent.is_some());
        let union =
            (!several.is_empty()).then(|| sources::open(&several, has_agent, self.job.options.redact));
        let union = union.transpose().map_err(on_source)?;
        let open = |side: Side| -> Result<Arc<dyn Database>> {
            if let Some(union) = union.clone().filter(|_| side == Side::Source) {
                return Ok(union);
            }
            let (address, password_command) =
                (&self.addresses[side], self.password_commands[side].as_deref());
            match &self.vias[side] {
                None if has_agent => rowproof_connectors::open_hashing(address, password_command),
                via => address::open(address, via.as_ref(), password_command),
            }
        };
        let databases = Sides::from_fn(|side| open(side).map_err(|error| error.on(side))).transpose()?;
        self.read_pipes(&databases)?;
        let each = union.iter().flat_map(|union| &union.sources);
        let context = Context::new(databases, Arc::new(SystemClock::default()), Arc::default())
            .with_sources(each.map(|source| (source.name.clone(), Arc::clone(&source.database))));
        listener.connecting(Control {
            stop: Arc::clone(&context.stop),
            progress: Arc::clone(&context.progress),
        })?;
        Ok(context)
    }
}
