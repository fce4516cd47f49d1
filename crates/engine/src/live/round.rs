//! One recheck of a batch of suspects. A *round* reads the source, waits for the fence, reads the target, and reads
//! the source again.
//!
//! Every case gets one round, and more if a change log is consulted (`logged`). Its `State` then says what more it
//! needs:
//!
//! | state | next step | verdict, if it stays in that state |
//! |---|---|---|
//! | `Agreed` | none | in flight |
//! | `Waiting` | back to the queue | none yet |
//! | `Proven` | none | persistent |
//! | `Confirming` | `confirm`: quick rounds, which the faults must survive | persistent |
//! | `Chasing` | `chase`: quick reads, to catch the sides in step | as for `Undecided` |
//! | `Undecided` | none | in flight if the target follows the source, and otherwise unsettled |

use std::time::Duration;

use rowproof_model::{Result, Side};

use super::case::{Case, State};
use super::fence::FenceOutcome;
use super::{RecheckResult, Rechecker, Suspect};
use crate::lookup::{KeyRows, fetch_compared};

/// How many quick rounds a fault must survive, since a value can go from A to B and back between two reads.
const CONFIRMATIONS: u32 = 5;

/// The same, in a table where a value was seen to do that. Such a row survives a round up to one time in four, and
/// there may be thousands of them.
const CONFIRMATIONS_IF_FLICKERING: u32 = 20;

/// How many times a changing row is read on both sides, in the hope of catching them in step.
const CHASES: u32 = 30;

/// A chase that needs the fence waits out the lag each time, so those end after `--retry-delay`, or after this long.
const MIN_CHASE_TIME: Duration = Duration::from_secs(1);
const LONGEST_JITTER_MICROS: u64 = 8000;

impl<'a> Rechecker<'a> {
    /// Returns each suspect with its verdict, or with `None` if it needs another recheck.
    pub(crate) fn recheck(
        &self,
        mut suspects: Vec<Suspect>,
    ) -> Result<Vec<(Suspect, Option<RecheckResult>)>> {
        suspects.sort_by_key(|suspect| suspect.table);
        let open = |suspect: Suspect| Case::new(&self.readers[suspect.table], suspect, self.live.retry_max);
        let mut cases = Vec::from_iter(suspects.into_iter().map(open));
        self.rounds_with_log(&mut cases)?;
        self.confirm(&mut cases)?;
        self.chase(&mut cases)?;
        for ending in select(&mut cases, |case| case.state() != State::Waiting).chunk_by_mut(same_table) {
            // The table's reader keeps the error.
            let _ = self.check_absences(ending).map_err(|error| ending[0].reader.halt(error));
        }
        // A wrong row that has vanished was deleted, or has another key. Only reading the table again can tell.
        for case in cases.iter().filter(|case| case.was_wrong && case.is_gone()) {
            self.state_of(case.suspect.table).may_have_moved = true;
        }
        Ok(cases.into_iter().map(Case::conclude).collect())
    }

    pub(super) fn first_round(&self, cases: &mut [&mut Case<'a>]) -> Result<()> {
        self.open_windows(cases, false)?;
        self.read(cases, Side::Source)?;
        self.finish_round(cases, false)?;
        for case in cases.iter_mut() {
            if case.suspect.history.had_steady_fault() {
                self.note_flicker(case);
            }
            case.update_history();
        }
        self.close_windows(cases)
    }

    fn confirm(&self, cases: &mut [Case<'a>]) -> Result<()> {
        for done in 0..CONFIRMATIONS_IF_FLICKERING {
            let needs_more = |table: usize| done < CONFIRMATIONS || self.state_of(table).is_flickering;
            let mut some =
                select(cases, |case| case.state() == State::Confirming && needs_more(case.suspect.table));
            if some.is_empty() {
                break;
            }
            self.pause()?;
            self.finish_round(&mut some, true)?;
            for case in some {
                self.note_flicker(case);
                case.drop_unconfirmed_faults();
            }
        }
        Ok(())
    }

    fn chase(&self, cases: &mut [Case<'a>]) -> Result<()> {
        let deadline = self.context.clock.elapsed() + self.live.retry_delay.max(MIN_CHASE_TIME);
        for _ in 0..CHASES {
            let mut some = select(cases, |case| case.state() == State::Chasing);
            if some.is_empty() {
                break;
            }
            self.pause()?;
            for side in [Side::Source, Side::Source, Side::Target] {
                self.read(&mut some, side)?;
            }
            some.iter_mut().try_for_each(|case| case.compare().map(|_| case.accept_match()))?;
            // One match does not clear a row whose numbers change. That takes a whole round.
            some.retain(|case| !case.agreed && case.suspect.history.numbers_changed);
            if !some.is_empty() && self.context.clock.elapsed() < deadline {
                self.read(&mut some, Side::Source)?;
                self.finish_round(&mut some, true)?;
            }
        }
        Ok(())
    }

    /// The rest of a round whose first source read is done.
    pub(super) fn finish_round(&self, cases: &mut [&mut Case<'a>], is_quick: bool) -> Result<()> {
        self.wait_for_fences(cases, is_quick)?;
        self.read(cases, Side::Target)?;
        let before = cases.iter_mut().map(|case| case.compare_first_read()).collect::<Result<Vec<_>>>()?;
        self.read(cases, Side::Source)?;
        cases.iter_mut().zip(before).try_for_each(|(case, before)| case.compare_second_read(&before))
    }

    fn wait_for_fences(&self, cases: &mut [&mut Case<'a>], is_quick: bool) -> Result<()> {
        // All quick rounds share one number, so that together they wait only once for stalled replication.
        let round =
            cases.iter().map(|case| case.suspect.history.rounds).max().unwrap_or(0) + u32::from(is_quick);
        let plans: Vec<_> = cases.chunk_by(same_table).map(|some| some[0].reader.plan).collect();
        let pass = || self.fences.pass(&plans, round);
        // The reader of a halted table would not try to reconnect.
        let outcomes = match cases.iter().find(|case| case.reader.halted().is_none()) {
            Some(case) => case.reader.reconnecting(pass)?,
            None => pass()?,
        };
        for (some, (outcome, lag)) in cases.chunk_by_mut(same_table).zip(outcomes) {
            lag.into_iter().for_each(|lag| self.listener.saw_lag(some[0].suspect.table, lag));
            some.iter_mut().for_each(|case| case.fence = outcome);
        }
        Ok(())
    }

    /// An error halts only its own table, whose rows then read as absent and whose verdicts are dropped.
    pub(super) fn read(&self, cases: &mut [&mut Case<'a>], side: Side) -> Result<()> {
        for some in cases.chunk_by_mut(same_table) {
            let reader = some[0].reader;
            let lookups: Vec<_> = some.iter().map(|case| &case.suspect.lookup).collect();
            let groups = fetch_compared(reader, (side, side == Side::Source), &lookups)
                .map_err(|error| reader.halt(error))
                .unwrap_or_else(|_| vec![KeyRows::default(); some.len()]);
            some.iter_mut().zip(groups).for_each(|(case, group)| case.record_read(side, group));
        }
        self.context.stop.check()
    }

    /// For a case that had a steady fault. If its sides have since matched, a value went from A to B and back. Without
    /// a fence or a heartbeat, plain lag would explain the match.
    fn note_flicker(&self, case: &Case<'_>) {
        if case.matched && case.fence != FenceOutcome::NoFence {
            self.state_of(case.suspect.table).is_flickering = true;
        }
    }

    /// Random, so that quick rounds do not fall into step with a regular writer.
    pub(super) fn pause(&self) -> Result<()> {
        self.context.sleep(Duration::from_micros(self.random.lock().u64(..LONGEST_JITTER_MICROS)))
    }
}

pub(super) fn select<'c, 'a>(
    cases: &'c mut [Case<'a>],
    test: impl Fn(&Case<'a>) -> bool,
) -> Vec<&'c mut Case<'a>> {
    cases.iter_mut().filter(|case| test(case)).collect()
}

fn same_table(one: &&mut Case<'_>, other: &&mut Case<'_>) -> bool {
    one.suspect.table == other.suspect.table
}
