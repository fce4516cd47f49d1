//! Rounds that consult the source's change log, which tells what the source held between two reads.
//!
//! A *window* opens before a read of the source, and closes at the end of the log after the target was read. Behind a
//! fence each round has its own. Otherwise one lasts from a suspect's first recheck to its last.

use std::time::Duration;

use rowproof_model::{LogPosition, Result, Side};

use super::case::Case;
use super::fence::FenceOutcome;
use super::round::select;
use super::ruling::Ruling;
use super::sighting::{Sighting, sight};
use super::versions::{Follower, Shown, key_id};
use super::{Rechecker, Suspect};

const POLL: Duration = Duration::from_millis(2);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// Quick rounds end after so many, or after `QUICK_TIME` once there have been the fewest.
const MOST_QUICK_ROUNDS: u32 = 30;
const FEWEST_QUICK_ROUNDS: u32 = 2;
const QUICK_TIME: Duration = Duration::from_secs(1);

impl<'a> Rechecker<'a> {
    fn logged_key(&self, suspect: &Suspect) -> (&str, u128) {
        let selector = self.readers[suspect.table].plan.subject.selector.as_str();
        (selector, key_id(selector, &suspect.lookup.key))
    }

    /// Before a round's first read.
    pub(super) fn open_windows(&self, cases: &mut [&mut Case<'a>], is_quick: bool) -> Result<()> {
        let Some(follower) = &self.follower else { return Ok(()) };
        let (mut opening, mut awaited) = (Vec::new(), Vec::new());
        for case in cases {
            let ((selector, id), replication) =
                (self.logged_key(&case.suspect), &case.reader.plan.replication);
            let is_fenced = !replication.fences.is_empty();
            let is_new = is_fenced || case.suspect.history.rounds == 1;
            // Under two-way replication, the target may rightly hold a write that the source has yet to log.
            if is_new && replication.fences_back.is_empty() && follower.follow(selector, id) {
                // Most suspects agree in their first round, and behind a fence the others can have another window.
                awaited.extend((is_quick || !is_fenced).then_some(id));
                opening.push(case);
            }
        }
        self.wait_while(|| follower.is_too_early(&awaited))?;
        let mark = follower.mark();
        opening.into_iter().for_each(|case| case.mark = Some(mark));
        Ok(())
    }

    /// After a round's last read.
    pub(super) fn close_windows(&self, cases: &mut [&mut Case<'a>]) -> Result<()> {
        let Some(follower) = &self.follower else { return Ok(()) };
        cases.iter_mut().for_each(|case| case.ruling = Ruling::None);
        let mut closing = Vec::from_iter(cases.iter_mut().filter(|case| case.is_for_the_log()));
        if closing.is_empty() {
            return Ok(());
        }
        let Some(end) = self.log_end()? else { return Ok(()) };
        self.wait_while(|| follower.is_behind(&end))?;
        let is_behind = follower.is_behind(&end);
        for case in &mut closing {
            let sighting = self.sighting(follower, case, &end)?;
            case.record_sighting(sighting);
            if is_behind {
                case.end_quick_rounds();
            }
        }
        Ok(())
    }

    fn sighting(&self, follower: &Follower, case: &Case<'a>, end: &LogPosition) -> Result<Sighting> {
        let Some(anchor) = &case.suspect.anchor else { return Ok(Sighting::Unknown) };
        match follower.shown(self.logged_key(&case.suspect), anchor.mark, end) {
            Shown::Nothing => Ok(Sighting::Unknown),
            Shown::Incomplete => Ok(Sighting::Written),
            Shown::Window(window) => sight(case.reader, &window, &case.reads_since(anchor)),
        }
    }

    /// The first round, and then quick ones until the log has ruled on every case that it can.
    pub(super) fn rounds_with_log(&self, cases: &mut [Case<'a>]) -> Result<()> {
        let Some(follower) = &self.follower else { return self.first_round(&mut select(cases, |_| true)) };
        for case in cases.iter_mut() {
            case.strikes = follower.take_strikes(self.logged_key(&case.suspect).1);
        }
        self.first_round(&mut select(cases, |_| true))?;
        let deadline = self.context.clock.elapsed() + QUICK_TIME;
        for done in 0..MOST_QUICK_ROUNDS {
            let mut some = select(cases, |case| case.ruling == Ruling::Pending);
            if some.is_empty() || done >= FEWEST_QUICK_ROUNDS && self.context.clock.elapsed() >= deadline {
                break;
            }
            self.pause()?;
            self.open_windows(&mut some, true)?;
            self.read(&mut some, Side::Source)?;
            self.finish_round(&mut some, true)?;
            some.iter_mut().for_each(|case| case.drop_unconfirmed_faults());
            self.close_windows(&mut some)?;
        }
        for case in cases {
            case.end_quick_rounds();
            if case.fence == FenceOutcome::Reached {
                case.suspect.anchor = None;
            }
            if !case.agreed && case.strikes.is_worth_keeping() {
                follower.keep_strikes(self.logged_key(&case.suspect).1, std::mem::take(&mut case.strikes));
            }
        }
        Ok(())
    }

    /// `None` if the source cannot tell. Whoever reads its log reports why.
    fn log_end(&self) -> Result<Option<LogPosition>> {
        let end =
            self.context.ask(Side::Source, |it| it.as_change_logs().map(|logs| logs.log_end()).transpose());
        self.context.stop.check()?;
        Ok(end.ok().flatten())
    }

    fn wait_while(&self, condition: impl Fn() -> bool) -> Result<()> {
        let deadline = self.context.clock.elapsed() + LONGEST_WAIT;
        while condition() && self.context.clock.elapsed() < deadline {
            self.context.sleep(POLL)?;
        }
        Ok(())
    }
}
