//! Making the target equal to the source.
//!
//! Each round (`rounds`) compares the tables, reads the differing keys again to make changes of them (`confirm`), sorts
//! the changes so that no constraint is broken (`order`), and writes them (`apply` or `script`).

mod added_columns;
mod apply;
mod calls;
mod change;
mod change_file;
mod children;
mod confirm;
mod create;
mod cycle;
mod dependencies;
mod hazards;
mod journal;
mod limits;
mod load_journal;
mod lossy_keys;
mod order;
mod reach;
mod refresh;
mod reload;
mod rounds;
mod script;
mod script_guard;
mod sequences;
#[cfg(test)]
mod simulation;
mod site;
mod spellings;
mod tally;
mod target;
mod time_forms;
mod transformed;
mod undo;
mod unwritable;
mod violations;

use std::io::Write;
use std::time::Duration;

use rowproof_model::{
    Action, ByKind, Error, ErrorKind, Journal, RepairResult, RepairedTable, Reporter, Result, RunStart,
    Script, Side, TableResult, Triggers, Verdict, WriteOptions,
};

use crate::plan::{Entry, Plan};
use crate::prior_run::{other_rows, qualify};
use crate::run::add_once;
use crate::scan::Reader;
use crate::throttle::Throttle;
use crate::{Context, Live, Request, Strategy, Topology};
pub use limits::would_be_refused;
pub use reach::OpenSource;
pub use refresh::refresh;
use rounds::Commit;
use tally::Tally;
use target::Targets;
pub use undo::{Replay, undo};

/// Short, so that a repair gives way to the application rather than queue behind it.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// The options of a repair, a refresh or an undo.
#[derive(Clone, Debug)]
pub struct Repair {
    pub only: ByKind<bool>,
    pub batch_size: usize,
    /// Lets a transaction exceed `batch_size` where each one costs a table scan.
    pub long_batches: bool,
    pub max_changes: Option<u64>,
    /// Allows most of a large table to be deleted.
    pub force: bool,
    pub triggers: Option<Triggers>,
    /// Allows writes to a replica whose rechecks had only timers, and no fence or heartbeat.
    pub trust_timers: bool,
    /// Moves sequences that are behind either side's rows, or the source's sequence.
    pub sequences: bool,
    /// For a refresh: creates the tables that the target lacks.
    pub create: bool,
    /// Allows writes that an undo cannot take back exactly, a bulk reload among them.
    pub no_undo: bool,
    /// Forbids deletes, since the rows that a pipe lacks may only have been cut off.
    pub source_is_pipe: bool,
}

impl Default for Repair {
    fn default() -> Self {
        Repair {
            only: ByKind { missing: true, extra: true, changed: true },
            batch_size: 1000,
            long_batches: false,
            max_changes: None,
            force: false,
            triggers: None,
            trust_timers: false,
            sequences: false,
            create: false,
            no_undo: false,
            source_is_pipe: false,
        }
    }
}

/// Where the changes go. Only `Apply` opens the target for writing.
pub enum Destination<'a> {
    Preview,
    Script { forward: &'a mut dyn Write, undo: &'a mut dyn Write },
    Apply(&'a mut dyn Journal),
}

impl Destination<'_> {
    pub fn action(&self) -> Action {
        match self {
            Destination::Preview => Action::Preview,
            Destination::Script { .. } => Action::Script,
            Destination::Apply(_) => Action::Apply,
        }
    }
}

/// The inputs of one repair, refresh or undo.
pub struct RepairTask<'a> {
    pub context: &'a Context,
    pub repair: &'a Repair,
    pub start: &'a RunStart,
    /// The run whose keys alone are repaired.
    pub prior: Option<&'a dyn crate::PriorRun>,
    pub destination: Destination<'a>,
    pub reporter: &'a mut dyn Reporter,
}

/// What the steps of a repair share, for one set of tables.
struct Session<'a> {
    context: &'a Context,
    strategy: &'a Strategy,
    repair: &'a Repair,
    action: Action,
    prior: Option<&'a dyn crate::PriorRun>,
    options: WriteOptions,
    plan: &'a Plan,
    targets: &'a Targets<'a>,
    readers: &'a [Reader<'a>],
    throttle: &'a Throttle,
    script: &'a dyn Script,
    tally: Tally<'a>,
}

impl Session<'_> {
    fn fires_triggers(&self, target: &target::Target<'_>) -> bool {
        self.options.triggers == Triggers::Fire && !target.constraints.triggers.is_empty()
    }
}

/// A plan that has been checked for writing.
struct Prepared {
    plan: Plan,
    strategy: Strategy,
    options: WriteOptions,
}

/// Never fails: what went wrong is in the result, whose verdict is then `Failed`.
pub fn repair(task: RepairTask<'_>, request: &Request) -> RepairResult {
    task.run(|task, result| {
        let plan = task.plan(request, result)?;
        let prepared = task.prepare(plan, &request.strategy, &mut result.tables)?;
        task.in_session(&prepared, |session, to| {
            session.repair_tables(to, Commit::EachBatch, &mut result.tables)
        })?;
        task.move_other_sequences(request, &prepared, result)
    })
}

impl RepairTask<'_> {
    /// Runs `work`, and reports the result. `work` fills that in as it goes, so a failure loses no count of writes.
    fn run(
        mut self,
        work: impl FnOnce(&mut Self, &mut RepairResult) -> Result<(), Vec<Error>>,
    ) -> RepairResult {
        let (began, action) = (self.context.clock.elapsed(), self.destination.action());
        let mut result = RepairResult { id: self.start.id.clone(), action, ..RepairResult::default() };
        let outcome =
            self.reporter.start(self.start).map_err(Vec::from).and_then(|()| work(&mut self, &mut result));
        result.tables.sort_by_key(|table| table.subject.number);
        if let Some(prior) = self.prior {
            result.not_compared.insert(0, other_rows(prior));
            for RepairedTable { subject, verdict, notes, errors, .. } in &mut result.tables {
                qualify(prior, subject, verdict, notes, errors);
            }
        }
        result.finished = outcome.is_ok();
        result.errors = outcome.err().unwrap_or_default();
        // If a table has its own error, that is why the others were interrupted.
        if result.tables.iter().any(|table| !table.errors.is_empty()) {
            result.errors.retain(|error| error.kind() != ErrorKind::Interrupted);
        }
        let verdict = result.tables.iter().map(|table| table.verdict).max().unwrap_or(Verdict::Identical);
        result.verdict = if result.finished { verdict } else { Verdict::Failed };
        result.elapsed = self.context.clock.elapsed().saturating_sub(began);
        if let Err(error) = self.reporter.repaired(&result) {
            result.verdict = Verdict::Failed;
            add_once(&mut result.errors, error);
        }
        result
    }

    fn plan(&self, request: &Request, result: &mut RepairResult) -> Result<Plan, Vec<Error>> {
        let plan = Plan::make(self.context, request)?;
        (result.notes, result.not_compared) = (plan.notes.clone(), plan.not_compared.clone());
        plan.tables().try_for_each(|table| unwritable::check_source(&table.tables.source))?;
        Ok(plan)
    }

    /// Checks the plan for writing. Tables that cannot be repaired move from the plan to `tables`.
    fn prepare(
        &self,
        mut plan: Plan,
        strategy: &Strategy,
        tables: &mut Vec<RepairedTable>,
    ) -> Result<Prepared, Vec<Error>> {
        if !plan.errors.is_empty() || !plan.can_run(strategy) {
            return Err(plan.problems().cloned().collect());
        }
        plan.check_apart(self.context)?;
        let topology = Topology::of(self.context, &plan)?;
        let options = self.write_options(&topology)?;
        self.compare_unwritable(&mut plan, strategy, tables)?;
        if strategy.keep_going {
            self.set_aside_unwritable(&mut plan, tables)?;
        }
        for entry in plan.entries.extract_if(.., |entry| matches!(entry, Entry::Decided(_))) {
            if let Entry::Decided(TableResult { subject, verdict, mut notes, errors, .. }) = entry {
                let is_absent = plan.absent.iter().any(|absent| absent.number == subject.number);
                notes.extend(is_absent.then(|| "`rowproof refresh --create` makes it".to_owned()));
                tables.push(RepairedTable { notes, errors, ..RepairedTable::new(subject, verdict) });
            }
        }
        plan.tables_mut().try_for_each(|table| {
            time_forms::learn(self.context, table).and_then(|()| table.keep_spellings(self.context))
        })?;
        let mut strategy = strategy.clone();
        // On a replica, an insert ahead of replication would halt it on a duplicate key, so rechecks are turned on.
        if topology.is_replica() && strategy.live.is_none() {
            plan.find_fences(self.context, strategy.live.insert(Live::default()))?;
        }
        Ok(Prepared { plan, strategy, options })
    }

    fn set_aside_unwritable(&self, plan: &mut Plan, tables: &mut Vec<RepairedTable>) -> Result<()> {
        let mut numbers = Vec::new();
        for target in Targets::read(self.context, &plan.tables().collect::<Vec<_>>())?.all {
            if let Some(objection) = target.objection() {
                let failed = RepairedTable::new(target.plan.subject.clone(), Verdict::Failed);
                numbers.push(failed.subject.number);
                tables.push(RepairedTable { errors: vec![objection], ..failed });
            }
        }
        plan.entries.retain(|entry| !numbers.contains(&entry.subject().number));
        Ok(())
    }

    fn write_options(&self, topology: &Topology) -> Result<WriteOptions> {
        let triggers = self.repair.triggers.unwrap_or(Triggers::Fire);
        Ok(WriteOptions { triggers, lock_timeout: LOCK_TIMEOUT, logging: topology.permit()? })
    }

    /// Reads the target's constraints, and runs `work` in a session for the prepared tables.
    fn in_session<T>(
        &mut self,
        Prepared { plan, strategy, options }: &Prepared,
        work: impl FnOnce(&Session<'_>, &mut Destination<'_>) -> Result<T>,
    ) -> Result<T, Vec<Error>> {
        self.reporter.planned(&plan.choices());
        let (context, plans) = (self.context, plan.tables().collect::<Vec<_>>());
        let targets =
            Targets::read(context, &plans).and_then(|targets| targets.check_distinct().map(|()| targets))?;
        let objections: Vec<Error> = targets.all.iter().filter_map(target::Target::objection).collect();
        if !objections.is_empty() {
            return Err(objections);
        }
        let script = context.connect(Side::Target).and_then(|mut connection| connection.script(options));
        let (mut script, throttle) =
            (script.map_err(|error| vec![error.on(Side::Target)])?, Throttle::new(strategy));
        if let Destination::Script { .. } = self.destination {
            script_guard::to_target(&mut *script, context, &targets, options)?;
        }
        let readers: Vec<_> =
            plans.iter().map(|plan| Reader::new(context, strategy, plan, &throttle)).collect();
        let session = Session {
            context,
            strategy,
            repair: self.repair,
            action: self.destination.action(),
            prior: self.prior,
            options: *options,
            plan,
            targets: &targets,
            readers: &readers,
            throttle: &throttle,
            script: &*script,
            tally: Tally::new(context, &targets, &strategy.temp_dir, &mut *self.reporter),
        };
        work(&session, &mut self.destination).map_err(Vec::from)
    }
}
