//! A proof: is the copy identical, as of now?
//!
//! One *round* catches up with the source's log, passes the fence, catches up with the target's, and waits until every
//! mark up to there is judged. Then only the keys that have records can differ, and those are compared afresh. Last, it
//! catches up with both logs again. If they have named nothing since, every read saw the tables as they were at the
//! first two positions, and the answer is exactly a full comparison's. Otherwise it has the meaning of `--live`.

mod read;
mod report;
mod spool;
mod wait;

use std::collections::BTreeMap;

use rowproof_model::{
    Error, ErrorKind, Proof, Proven, Reporter, Result, RunResult, RunStart, Side, Sides, Verdict,
};

use super::Watch;
use super::board::{CaughtUp, TableId};
use crate::plan::{Entry, Plan, TablePlan};
use crate::run::{Compared, conclude};
use crate::{Context, Request, Stop};
use spool::Spool;

const MAX_ROUNDS: u32 = 10;

struct Prover<'p> {
    watch: &'p Watch<'p>,
    context: &'p Context,
    request: Request,
    /// Whether the keys may be read only once, where the logs and a fence or earlier rechecks make that enough.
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
    /// As its last comparison counted them.
    rows: Sides<Option<u64>>,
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
        self.note("checking the tables");
        let mut plan = self.watch.make_plan(context, &self.request)?;
        let Some(known) = self.recognise(&plan, &positions) else {
            return self.wait_for_plan().map(|()| None);
        };
        let is_fence_late = fence?;
        for (table, known) in plan.tables_mut().zip(&known) {
            table.is_logged = known.sweep_reason.is_none();
            for side in Side::BOTH {
                table.tables[side].rows = table.tables[side].rows.max(known.rows[side]);
            }
        }
        let tables = Vec::from_iter(plan.tables().zip(&known));
        let (logged, swept): (Vec<_>, Vec<_>) =
            tables.iter().copied().partition(|(table, _)| table.is_logged);

        let mut spool = Spool::new(&self.request.strategy.temp_dir);
        let Some(failed) = self.wait_for_judge(&logged, &positions)? else { return Ok(None) };
        let is_hurried = self.compare_records(&logged, failed, (&positions, is_fence_late), &mut spool)?;
        let mut later = self.catch_up(&Side::BOTH)?;
        if !self.is_last_round
            && !logged.is_empty()
            && self.needs_another(&positions, &later, is_hurried, &spool)
        {
            return Ok(None);
        }
        let unseen = self.describe(&logged, &mut spool);
        let marks = self.write_marks(&tables);
        if !swept.is_empty() {
            self.sweep(&swept, is_fence_late, &mut spool)?;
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
            let is_covered = |side: Side| {
                let is_followed = positions[side].as_ref().is_some_and(|caught_up| caught_up.began > id);
                is_followed && board.follows(table, side) || board.obstacle(table, side).is_some()
            };
            let follows = Sides::from_fn(|side| board.follows(table, side));
            let rows = table.compared.map(|compared| compared.rows).unwrap_or_default();
            let known = Known { id, follows, rows, sweep_reason: board.sweep_reason(table) };
            (is_same && Side::BOTH.into_iter().all(is_covered)).then_some(known)
        };
        plan.tables().zip(prints).map(known).collect()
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
        // One read shows a persistent difference only if the source held still.
        let was_rash =
            is_hurried && written.source && spool.tables.iter().any(|it| it.verdict != Verdict::Identical);
        self.may_hurry &= !was_rash;
        was_rash || Side::BOTH.into_iter().any(is_surprised) || written.target && !written.source
    }
}

/// Whether that side's followed tables were written after its position. `None` if its log cannot tell.
fn was_written(positions: &Positions, later: &Positions, side: Side) -> Option<bool> {
    let (then, now) = positions[side].as_ref().zip(later[side].as_ref())?;
    Some(then.named.max(now.named) > then.end.order || now.surprises != then.surprises)
}
