//! A proof: is the copy identical, as of now?
//!
//! One *round* catches up with the source's log, passes the fence, catches up with the target's, and waits until every
//! mark up to there is judged. Then only the keys that have records can differ, and those are compared afresh. Last, it
//! catches up with both logs again. If they have named nothing since, every read saw the tables as they were at the
//! first two positions, and the answer is exactly a full comparison's. Otherwise it has the meaning of `--live`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    DateTime, Error, ErrorKind, Proof, Proven, Reporter, Result, RunResult, RunStart, Side, Sides,
    TableResult, Verdict,
};

use super::Watch;
use super::board::{Board, CaughtUp, TableId, Tick};
use super::compare::write_mark;
use super::spool::Spool;
use super::table::{Failure, Table};
use crate::live::{FenceOutcome, Fences};
use crate::plan::{Entry, Plan, TablePlan};
use crate::run::{Compared, Keys, PlanRun, conclude};
use crate::{Context, Live, Request, Stop, Strategy};

const MAX_ROUNDS: u32 = 10;
const POLL: Duration = Duration::from_millis(3);

/// A table has failed once the watch has tried it this many more times during the proof.
const TRIES: u32 = 3;

struct Prover<'p> {
    watch: &'p Watch<'p>,
    context: &'p Context,
    request: Request,
    /// Whether rechecks may leave out their delays, where a fence or earlier rechecks make those needless.
    may_hurry: bool,
    is_last_round: bool,
}

/// What a round has found.
struct Round {
    plan: Plan,
    spool: Spool,
    unseen: Vec<String>,
    proof: Proof,
}

/// One table of the proof's plan, as the watch knows it.
struct Known {
    id: TableId,
    follows: Sides<bool>,
    /// `None` if it rests on the logs.
    sweep_reason: Option<String>,
}

/// Each side's, if its log is followed.
type Positions = Sides<Option<CaughtUp>>;

struct CountedProof<'a>(&'a Watch<'a>);

impl Drop for CountedProof<'_> {
    fn drop(&mut self) {
        self.0.board.lock().proofs -= 1;
    }
}

impl Watch<'_> {
    /// Called from another thread while `run` runs. It reports an ordinary run, which has failed if `stop` is requested
    /// or the watch ends before the proof is complete.
    pub fn prove(
        &self,
        start: RunStart,
        structure: bool,
        stop: &Stop,
        reporter: &mut dyn Reporter,
    ) -> RunResult {
        let (began, context) = (self.now(), self.context.with_own_stop());
        self.board.lock().proofs += 1;
        let _counted = CountedProof(self);
        let request = Request { structure, ..self.request.clone() };
        let mut prover =
            Prover { watch: self, context: &context, request, may_hurry: true, is_last_round: false };
        let mut prove = || -> Result<Compared, Vec<Error>> {
            reporter.start(&start)?;
            let _follows =
                (stop.guard(context.stop.clone())?, self.context.stop.guard(context.stop.clone())?);
            let round = prover.rounds()?;
            Ok(prover.report(round, reporter))
        };
        let mut compared = prove().unwrap_or_else(|errors| Compared { errors, ..Compared::default() });
        if compared.verdict() == Verdict::Failed && self.context.stop.is_requested() && !stop.is_requested() {
            compared.errors.retain(|error| error.kind() != ErrorKind::Interrupted);
            compared.errors.push(
                Error::new("the watch ended before the proof was complete")
                    .with_help("start the watch again, and then ask for another proof"),
            );
        }
        conclude(&context, (start, began), compared, reporter)
    }
}

impl Prover<'_> {
    fn rounds(&mut self) -> Result<Round, Vec<Error>> {
        self.wait("the watch to plan its tables", |board| Ok((board.planned > 0).then_some(())))?;
        for round in 1..=MAX_ROUNDS {
            self.is_last_round = round == MAX_ROUNDS;
            if let Some(round) = self.round()? {
                return Ok(round);
            }
        }
        let error = Error::new("the tables or their logs kept changing during the proof");
        Err(error.with_help("ask again once no table is being created, altered or dropped").into())
    }

    /// `None` if another round is needed.
    fn round(&mut self) -> Result<Option<Round>, Vec<Error>> {
        let (context, at) = (self.context, self.context.clock.now());
        let source = self.catch_up(&[Side::Source])?.source;
        let fence = self.pass_fences();
        let positions = Sides { source, target: self.catch_up(&[Side::Target])?.target };
        let mut plan = self.watch.make_plan(context, &self.request)?;
        let Some(known) = self.recognise(&plan, &positions) else {
            return self.wait_for_plan().map(|()| None);
        };
        let is_fence_late = fence?;
        plan.tables_mut()
            .zip(&known)
            .for_each(|(table, known)| table.is_logged = known.sweep_reason.is_none());
        let tables = Vec::from_iter(plan.tables().zip(&known));
        let (logged, swept): (Vec<_>, Vec<_>) =
            tables.iter().copied().partition(|(table, _)| table.is_logged);

        let mut spool = Spool::new(&self.request.strategy.temp_dir);
        let Some(failed) = self.wait_for_judge(&logged, &positions)? else { return Ok(None) };
        let is_hurried = self.compare_records(&logged, failed, (&positions, is_fence_late), &mut spool)?;
        let mut later = self.catch_up(&Side::BOTH)?;
        if !self.is_last_round && self.needs_another(&positions, &later, is_hurried, &spool) {
            return Ok(None);
        }
        let unseen = self.describe(&logged, &mut spool);
        let marks = self.write_marks(&tables);
        if !swept.is_empty() {
            self.sweep(&swept, is_fence_late, &mut spool);
            later = self.catch_up(&Side::BOTH)?;
        }
        let marks_later = self.write_marks(&tables);
        let written = Sides::from_fn(|side| {
            let is_unmarked = marks[side].is_some() && marks[side] == marks_later[side];
            match was_written(&positions, &later, side) {
                Some(true) => Some(true),
                None if positions[side].is_some() => None,
                _ => is_unmarked.then_some(false),
            }
        });
        let as_of = Proven { at, positions: positions.map(|caught_up| Some(caught_up?.end.shown)) };
        Ok(Some(Round { plan, spool, unseen, proof: Proof { watch: self.watch.id.clone(), as_of, written } }))
    }

    fn wait<T>(
        &self,
        what: &str,
        mut outcome: impl FnMut(&mut Board) -> Result<Option<T>, Vec<Error>>,
    ) -> Result<T, Vec<Error>> {
        self.context.progress.set_activity(format!("waiting for {what}"));
        loop {
            if let Some(outcome) = outcome(&mut self.watch.board.lock())? {
                return Ok(outcome);
            }
            self.context.sleep(POLL)?;
        }
    }

    /// Has those sides' logs read to where they end now.
    fn catch_up(&self, sides: &[Side]) -> Result<Positions, Vec<Error>> {
        let mut board = self.watch.board.lock();
        let tick = board.next_tick();
        sides.iter().for_each(|&side| board.logs[side].wanted = tick);
        drop(board);
        self.wait("the change logs to be read", |board| {
            let positions = || board.logs.as_ref().map(|log| log.caught_up.clone().filter(|_| !log.is_down));
            Ok(sides.iter().all(|&side| board.logs[side].is_past(tick)).then(positions))
        })
    }

    /// Returns whether any fence was not reached in time.
    fn pass_fences(&self) -> Result<bool> {
        self.context.progress.set_activity("waiting for the target to apply the source's changes".to_owned());
        let plans = Vec::from_iter(self.watch.board.lock().plans().map(|(_, plan)| Arc::clone(plan)));
        let plans = Vec::from_iter(plans.iter().map(|plan| &**plan));
        let outcomes = Fences::new(self.context, &self.watch.live).pass(&plans, 0)?;
        Ok(outcomes.iter().any(|(outcome, _)| *outcome == FenceOutcome::TimedOut))
    }

    /// `None` unless the watch had the same plan for each table when the positions were taken.
    fn recognise(&self, plan: &Plan, positions: &Positions) -> Option<Vec<Known>> {
        let entries = plan.entries.iter().filter(|entry| matches!(entry, Entry::Compare(_)));
        let prints = Vec::from_iter(entries.map(|entry| self.watch.print_of(entry)));
        let board = self.watch.board.lock();
        let tables =
            BTreeMap::from_iter(board.tables.iter().map(|(&id, it)| (&it.subject.selector, (id, it))));
        let known = |(plan, print): (&TablePlan, Option<u128>)| {
            let &(id, table) = tables.get(&plan.subject.selector)?;
            let is_same =
                table.print == print && table.plan.is_some() && table.fences() == plan.replication.fences;
            let is_covered = |side: Side| match &positions[side] {
                Some(caught_up) => {
                    caught_up.began > id && (table.logged[side].is_some() || board.logs[side].is_down)
                }
                None => !board.follows(table, side),
            };
            let follows = Sides::from_fn(|side| board.follows(table, side));
            let known = Known { id, follows, sweep_reason: board.sweep_reason(table) };
            (is_same && Side::BOTH.into_iter().all(is_covered)).then_some(known)
        };
        plan.tables().zip(prints).map(known).collect()
    }

    fn wait_for_plan(&self) -> Result<(), Vec<Error>> {
        let (wanted, failures) = {
            let mut board = self.watch.board.lock();
            (board.want_plan(), board.plan_failures)
        };
        self.wait("the watch to plan its tables again", |board| {
            check_planning(board, failures)?;
            Ok((board.planned > wanted).then_some(()))
        })
    }

    /// Waits until each table's work up to the positions is done or has failed, and returns the errors of those that
    /// failed. `None` if a table no longer rests on the logs.
    fn wait_for_judge(
        &self,
        tables: &[(&TablePlan, &Known)],
        positions: &Positions,
    ) -> Result<Option<BTreeMap<TableId, Vec<Error>>>, Vec<Error>> {
        let barrier: Tick =
            Side::BOTH.iter().filter_map(|&it| Some(positions[it].as_ref()?.barrier)).max().unwrap_or(0);
        let mut board = self.watch.board.lock();
        board.urgent = board.urgent.max(barrier);
        let (now, plan_failures, mut owed) = (self.watch.now(), board.plan_failures, Vec::new());
        for (_, Known { id, .. }) in tables {
            let Some(table) = board.tables.get_mut(id) else { return Ok(None) };
            // The proof does not sit out the pause after an old failure.
            for (failure, after) in [
                (&mut table.comparing_failure, &mut table.compare_after),
                (&mut table.judging_failure, &mut table.judge_after),
            ] {
                if failure.in_a_row > 0 {
                    (failure.in_a_row, *after) = (failure.in_a_row.min(2), now);
                }
            }
            owed.push((*id, failures(table).map(|failure| failure.in_a_row)));
        }
        drop(board);
        let mut failed = BTreeMap::new();
        self.wait("the changed keys to be judged, and any table to be compared", |board| {
            check_planning(board, plan_failures)?;
            let mut is_lost = false;
            owed.retain(|(id, before)| {
                let table =
                    board.tables.get(id).filter(|table| table.plan.is_some() && board.is_logged(table));
                let Some(table) = table else {
                    is_lost = true;
                    return false;
                };
                let lasting = failures(table)
                    .into_iter()
                    .zip(before)
                    .find(|(it, before)| it.in_a_row >= *before + TRIES);
                let is_owed = !table.is_judged_to(barrier);
                failed.extend(lasting.filter(|_| is_owed).map(|(failure, _)| (*id, failure.errors.clone())));
                is_owed && lasting.is_none()
            });
            Ok(if is_lost { Some(None) } else { owed.is_empty().then(|| Some(std::mem::take(&mut failed))) })
        })
    }

    /// Compares the keys that have records. Returns whether the rechecks left out their delays.
    fn compare_records(
        &self,
        tables: &[(&TablePlan, &Known)],
        mut failed: BTreeMap<TableId, Vec<Error>>,
        (positions, is_fence_late): (&Positions, bool),
        spool: &mut Spool,
    ) -> Result<bool> {
        self.context.progress.set_activity("reading the keys that may differ".to_owned());
        let (mut keys, mut read) = (Keys::new(&self.request.strategy.temp_dir), Vec::new());
        let mut is_hurried = self.may_hurry
            && positions.source.as_ref().is_some_and(|source| source.named <= source.end.order);
        for &(table, Known { id, .. }) in tables {
            if let Some(errors) = failed.remove(id) {
                spool.tables.push(TableResult::failed(Arc::clone(&table.subject), errors));
                continue;
            }
            self.watch.each_record(*id, |mut record| {
                // Without a fence, only time tells a new difference from lag.
                is_hurried &= record.doubted_since.is_none() || !table.replication.fences.is_empty();
                record.lookup.left_filter = false;
                keys.push(&(read.len(), record.lookup))
            })?;
            // A table that was retired meanwhile has lost records that no read has cleared.
            match self.watch.board.lock().tables.contains_key(id) {
                true => read.push(table),
                false => return Err(altered(table)),
            }
        }
        let mut live = self.live(is_fence_late);
        if is_hurried {
            (live.retry_delay, live.retry_max) = (Duration::ZERO, live.retry_max.min(2));
        }
        self.run(&read, Some(keys), live, spool);
        spool.tables.iter_mut().for_each(|result| result.rows = Sides::default());
        self.context.stop.check().map(|()| is_hurried)
    }

    fn live(&self, is_fence_late: bool) -> Live {
        let live = self.watch.live.clone();
        // The proof has waited for the fence once already.
        Live { fence_wait: if is_fence_late { Duration::ZERO } else { live.fence_wait }, ..live }
    }

    fn run(&self, tables: &[&TablePlan], keys: Option<Keys>, live: Live, spool: &mut Spool) {
        if tables.is_empty() {
            return;
        }
        let entries = tables.iter().map(|&table| Entry::Compare(Box::new(table.clone()))).collect();
        let (plan, strategy) = (
            Plan { entries, ..Plan::default() },
            Strategy { live: Some(live), ..self.request.strategy.clone() },
        );
        let run = PlanRun { context: self.context, strategy: &strategy, plan: &plan, keeps_keys: false };
        let compared = run.run_with_versions(keys, &self.watch.versions, spool);
        spool.tables.extend(compared.tables);
        spool.errors.extend(compared.errors);
    }

    fn needs_another(
        &mut self,
        positions: &Positions,
        later: &Positions,
        is_hurried: bool,
        spool: &Spool,
    ) -> bool {
        let written = Sides::from_fn(|side| was_written(positions, later, side) == Some(true));
        let is_surprised = |side: Side| {
            positions[side]
                .as_ref()
                .is_some_and(|then| later[side].as_ref().is_none_or(|it| it.surprises != then.surprises))
        };
        // The delays were left out on the strength of a source that was not being written.
        let was_rash =
            is_hurried && written.source && spool.tables.iter().any(|it| it.verdict != Verdict::Identical);
        self.may_hurry &= !was_rash;
        was_rash || Side::BOTH.into_iter().any(is_surprised) || written.target && !written.source
    }

    /// Notes what each table's verdict rests on, and returns what the logs cannot have shown.
    fn describe(&self, tables: &[(&TablePlan, &Known)], spool: &mut Spool) -> Vec<String> {
        let (board, mut earliest) = (self.watch.board.lock(), None::<DateTime>);
        let ids = BTreeMap::from_iter(tables.iter().map(|(table, known)| (table.subject.number, known.id)));
        for result in spool.tables.iter_mut().filter(|result| result.verdict != Verdict::Failed) {
            let table = ids.get(&result.subject.number).and_then(|id| board.tables.get(id));
            let Some(began) = table.and_then(|table| Some(table.compared?.began)) else { continue };
            earliest = Some(earliest.map_or(began, |earliest| earliest.min(began)));
            result.notes.push(format!(
                "compared in full at {}, and followed in both change logs since",
                to_the_second(began)
            ));
        }
        let unseen = |side: Side| {
            Some(format!(
                "the {side}'s {} since {}",
                board.logs[side].unlogged.as_ref()?,
                to_the_second(earliest?)
            ))
        };
        Side::BOTH.into_iter().filter_map(unseen).collect()
    }

    /// For each side, those of the tables that its log does not follow. `None` if one of them has none.
    fn write_marks(&self, tables: &[(&TablePlan, &Known)]) -> Sides<Option<Vec<String>>> {
        Sides::from_fn(|side| {
            let unfollowed = tables.iter().filter(|(_, known)| !known.follows[side]);
            unfollowed.map(|(table, _)| write_mark(self.context, table, side)).collect()
        })
    }

    /// Compares the tables that rest on the sweep, as `--live` does.
    fn sweep(&self, tables: &[(&TablePlan, &Known)], is_fence_late: bool, spool: &mut Spool) {
        let first = spool.tables.len();
        self.run(
            &Vec::from_iter(tables.iter().map(|&(table, _)| table)),
            None,
            self.live(is_fence_late),
            spool,
        );
        let known = BTreeMap::from_iter(tables.iter().map(|&(table, known)| (table.subject.number, known)));
        let mut board = self.watch.board.lock();
        for result in &mut spool.tables[first..] {
            let Some(Known { id, sweep_reason: Some(reason), .. }) = known.get(&result.subject.number) else {
                continue;
            };
            result.notes.push(format!("compared in full, because {reason}"));
            // What the watch reports should not trail the proof by a whole pause of the sweep.
            let is_stale = |table: &Table| table.counts.open != result.found && table.comparing.is_none();
            if result.verdict != Verdict::Failed && board.tables.get(id).is_some_and(is_stale) {
                let tick = board.next_tick();
                board.require_comparison(*id, "a proof found other differences than the last sweep", tick);
            }
        }
    }

    fn report(
        &self,
        Round { plan, mut spool, unseen, proof }: Round,
        reporter: &mut dyn Reporter,
    ) -> Compared {
        let mut report = |reporter: &mut dyn Reporter| {
            reporter.planned(&plan.choices());
            spool.tables.extend(plan.decided().cloned());
            let unreported = spool.replay(reporter).err();
            let mut errors = [&plan.errors[..], &spool.errors].concat();
            errors.extend(unreported.into_iter().chain(self.context.stop.check().err()));
            errors.dedup();
            Compared {
                tables: std::mem::take(&mut spool.tables),
                notes: plan.notes.clone(),
                not_compared: [&plan.not_compared[..], &unseen].concat(),
                errors,
                ..Compared::default()
            }
        };
        let run = PlanRun {
            context: self.context,
            strategy: &self.request.strategy,
            plan: &plan,
            keeps_keys: false,
        };
        let compared = match self.request.structure {
            true => run.with_structure(&self.request, reporter, &mut report),
            false => report(reporter),
        };
        Compared { proof: Some(proof), ..compared }
    }
}

fn failures(table: &Table) -> [&Failure; 2] {
    [&table.comparing_failure, &table.judging_failure]
}

/// Fails once planning has failed often enough since it had failed `before` times.
fn check_planning(board: &Board, before: u32) -> Result<(), Vec<Error>> {
    if board.plan_failures >= before + TRIES { Err(board.plan_errors.clone()) } else { Ok(()) }
}

/// Whether that side's followed tables were written after its position. `None` if its log cannot tell.
fn was_written(positions: &Positions, later: &Positions, side: Side) -> Option<bool> {
    let (then, now) = positions[side].as_ref().zip(later[side].as_ref())?;
    Some(then.named.max(now.named) > then.end.order || now.surprises != then.surprises)
}

fn altered(table: &TablePlan) -> Error {
    Error::new(format!("{} was altered during the proof", table.subject.name()))
        .with_help("ask for another proof")
}

fn to_the_second(time: DateTime) -> String {
    format!("{}Z", time.to_string().chars().take(19).collect::<String>())
}
