//! Holding marks back until the target has had its chance to apply them. Nothing here waits: a gate is only looked
//! at, so one fence that is stuck holds up only its own tables, and their marks stay on disk.

use std::time::Duration;

use rowproof_model::{Fence, Result, Side};

use super::Watch;
use super::board::Tick;
use super::marks::Origin;
use super::table::Table;

/// No gate opens sooner. Marks gather meanwhile, and most of the target's join the source's for the same keys.
const SHORTEST_WAIT: Duration = Duration::from_millis(400);

/// A fence is asked about less often the longer it takes.
const POLLS_FOR_A_WAIT: u32 = 10;
const SLOWEST_POLL: Duration = Duration::from_secs(1);

const NOTICEABLE: Duration = Duration::from_secs(5);

/// For all the tables that have these fences, which may be none.
pub(super) struct Gate {
    fences: Vec<Fence>,
    tick: Tick,
    since: Duration,
    next_poll: Duration,
    /// The source's position for each fence, from after `tick`.
    positions: Option<Vec<String>>,
}

impl Table {
    /// Suspects need no gate, but one shows whether their rechecks would wait in vain.
    fn wants_gate(&self) -> bool {
        self.plan.is_some()
            && (Origin::ALL.into_iter().any(|origin| self.backlogs[origin].has_after(self.passed))
                || self.need.as_ref().is_some_and(|need| need.raised > self.passed)
                || !self.suspects.is_empty() && !self.fences().is_empty())
    }
}

impl Watch<'_> {
    /// Returns whether any gate opened.
    pub(super) fn pass_gates(&self, gates: &mut Vec<Gate>) -> bool {
        self.set_up_gates(gates);
        let before = gates.len();
        gates.retain_mut(|gate| {
            if self.now() < gate.next_poll {
                return true;
            }
            let outcome = self.poll(gate);
            let waited = self.now().saturating_sub(gate.since);
            gate.next_poll =
                (self.now() + (waited / POLLS_FOR_A_WAIT).min(SLOWEST_POLL)).max(gate.since + SHORTEST_WAIT);
            let (is_open, mut board) = (outcome == Ok(true), self.board.lock());
            if !gate.fences.is_empty() {
                board.fence_problem = outcome.err().map(|error| self.in_words(&error));
            }
            for table in board.tables.values_mut().filter(|table| table.fences() == gate.fences) {
                table.is_stalled = !is_open && waited > self.live.fence_wait.max(SHORTEST_WAIT);
                table.is_behind = table.is_stalled || !is_open && waited > NOTICEABLE;
                table.passed = if is_open { gate.tick } else { table.passed };
            }
            !is_open
        });
        gates.len() < before
    }

    fn set_up_gates(&self, gates: &mut Vec<Gate>) {
        let (mut board, mut wanted) = (self.board.lock(), Vec::<Vec<Fence>>::new());
        for table in board.tables.values_mut() {
            let wants_gate = table.wants_gate();
            if !wants_gate || table.fences().is_empty() {
                (table.is_behind, table.is_stalled) = (false, false);
            }
            if wants_gate && !wanted.iter().any(|fences| fences == table.fences()) {
                wanted.push(table.fences().to_vec());
            }
        }
        gates.retain(|gate| wanted.contains(&gate.fences));
        wanted.retain(|fences| !gates.iter().any(|gate| gate.fences == *fences));
        for fences in wanted {
            let (tick, since) = (board.next_tick(), self.now());
            gates.push(Gate { fences, tick, since, next_poll: since, positions: None });
        }
    }

    fn poll(&self, gate: &mut Gate) -> Result<bool> {
        let context = &self.context;
        let Some(positions) = &gate.positions else {
            let position = |fence| context.ask(Side::Source, |source| source.position(fence));
            gate.positions = Some(gate.fences.iter().map(position).collect::<Result<_>>()?);
            return Ok(false);
        };
        for (fence, position) in gate.fences.iter().zip(positions) {
            if !context.ask(fence.witness, |witness| witness.has_applied(fence, position))? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
