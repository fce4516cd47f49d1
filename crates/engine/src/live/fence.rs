//! Fences: noting the source's replication position, and waiting until the target has applied it.

use std::time::Duration;

use parking_lot::Mutex;
use rowproof_model::{Fence, Result, Side};

use crate::plan::{TablePlan, read_heartbeat};
use crate::{Context, Live};

const FIRST_POLL: Duration = Duration::from_millis(1);
const SLOWEST_POLL: Duration = Duration::from_millis(200);

/// What is known of the target after the wait between a source read and a target read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FenceOutcome {
    /// Nothing: the table has no fence and no heartbeat.
    NoFence,
    /// A later heartbeat has arrived, but it may have overtaken the row.
    Heartbeat,
    /// The target applied everything up to the source's position.
    Reached,
    /// It did not get there within `--fence-wait`.
    TimedOut,
}

#[derive(Clone, PartialEq)]
enum Goal {
    /// A replication position of that side.
    Position(Side, Fence, String),
    /// The source's heartbeat, as `read_heartbeat` returns it.
    Heartbeat(Option<Vec<u8>>),
}

/// A position that the target did not reach within `--fence-wait`, and the last recheck round that waited.
#[derive(Clone)]
struct Stall {
    goal: Goal,
    round: u32,
    since: Duration,
}

pub(crate) struct Fences<'a> {
    context: &'a Context,
    live: &'a Live,
    stalls: Mutex<Vec<Stall>>,
}

impl Goal {
    /// `None` for the heartbeat.
    fn stream(&self) -> Option<(Side, &Fence)> {
        match self {
            Goal::Position(side, fence, _) => Some((*side, fence)),
            Goal::Heartbeat(_) => None,
        }
    }
}

impl<'a> Fences<'a> {
    pub(crate) fn new(context: &'a Context, live: &'a Live) -> Self {
        Fences { context, live, stalls: Mutex::default() }
    }

    /// Notes the source's position, and waits for the target to reach it. Returns each table's outcome and lag.
    pub(crate) fn pass(
        &self,
        tables: &[&TablePlan],
        round: u32,
    ) -> Result<Vec<(FenceOutcome, Option<Duration>)>> {
        let (start, mut goals) = (self.context.clock.elapsed(), Vec::new());
        for (side, fence) in tables.iter().flat_map(|table| table.replication.all_fences()) {
            if !goals.iter().any(|goal: &Goal| goal.stream() == Some((side, fence))) {
                let position =
                    self.context.ask_about((side, fence), |sender, fence| sender.position(fence))?;
                goals.push(Goal::Position(side, fence.clone(), position));
            }
        }
        if let Some(query) = &self.live.fence_query {
            goals.push(Goal::Heartbeat(read_heartbeat(self.context, Side::Source, query)?));
        }
        let waits = goals.iter().map(|goal| self.wait(goal, start, round)).collect::<Result<Vec<_>>>()?;
        let for_table = |table: &&TablePlan| {
            let is_own = |stream| table.replication.all_fences().any(|own| own == stream);
            let own = goals.iter().zip(&waits).filter(|(goal, _)| goal.stream().is_none_or(is_own));
            let (arrived, lag) = own.fold((true, None), |(all, most), (_, &(arrived, lag))| {
                (all && arrived, most.max(Some(lag)))
            });
            let outcome = match () {
                () if !arrived => FenceOutcome::TimedOut,
                () if !table.replication.fences.is_empty() => FenceOutcome::Reached,
                () if lag.is_some() => FenceOutcome::Heartbeat,
                () => FenceOutcome::NoFence,
            };
            (outcome, lag)
        };
        Ok(tables.iter().map(for_table).collect())
    }

    /// Returns whether the target reached the position, and its lag. While replication is stalled, only the first batch
    /// of each round waits.
    fn wait(&self, goal: &Goal, start: Duration, round: u32) -> Result<(bool, Duration)> {
        let clock = &self.context.clock;
        let is_ours = |stall: &Stall| stall.goal.stream() == goal.stream();
        let known = self.stalls.lock().iter().find(|stall| is_ours(stall)).cloned();
        let stalled = match known {
            Some(stall) if !self.has_arrived(&stall.goal)? => Some(stall),
            _ => None,
        };
        let has_waited = stalled.as_ref().is_some_and(|stall| round <= stall.round);
        if !has_waited && self.arrives_by(goal, start + self.live.fence_wait)? {
            self.stalls.lock().retain(|stall| !is_ours(stall));
            return Ok((true, clock.elapsed().saturating_sub(start)));
        }
        let stall = stalled.unwrap_or(Stall { goal: goal.clone(), round, since: start });
        let since = stall.since;
        let mut stalls = self.stalls.lock();
        stalls.retain(|stall| !is_ours(stall));
        stalls.push(Stall { round: round.max(stall.round), ..stall });
        drop(stalls);
        let reported = self.context.ask(Side::Target, |target| target.lag())?;
        Ok((false, clock.elapsed().saturating_sub(since).max(reported.unwrap_or_default())))
    }

    fn arrives_by(&self, goal: &Goal, deadline: Duration) -> Result<bool> {
        let mut poll = FIRST_POLL;
        while !self.has_arrived(goal)? {
            let left = deadline.saturating_sub(self.context.clock.elapsed());
            if left.is_zero() {
                return Ok(false);
            }
            self.context.sleep(poll.min(left))?;
            poll = (poll * 3 / 2).min(SLOWEST_POLL);
        }
        Ok(true)
    }

    fn has_arrived(&self, goal: &Goal) -> Result<bool> {
        match (goal, &self.live.fence_query) {
            (Goal::Position(_, fence, position), _) => self
                .context
                .ask_about((fence.witness, fence), |witness, fence| witness.has_applied(fence, position)),
            (Goal::Heartbeat(beat), Some(query)) => {
                Ok(read_heartbeat(self.context, Side::Target, query)? > *beat)
            }
            (Goal::Heartbeat(_), None) => Ok(false),
        }
    }
}
