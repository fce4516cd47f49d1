//! Catching up with a log: noting where it ends, reading until that is visible, and inspecting the catalog. Every
//! claim that a table is proven as of some moment starts here. A log that is merely quiet proves nothing.

use std::time::Duration;

use rowproof_model::{DateTime, Error, LogPosition, Result};

use super::board::{CaughtUp, Tick};
use super::check::NO_LOG;
use super::follow::Following;

/// How often it is done when nothing asks for it.
const INTERVAL: Duration = Duration::from_secs(3);

pub(super) struct Goal {
    began: Tick,
    at: DateTime,
    end: LogPosition,
    planned: Tick,
    /// The order that must be visible: the end's, or that of a later commit which had been read by then.
    order: u128,
}

impl Following<'_> {
    pub(super) fn set_goal(&mut self) -> Result<()> {
        let (watch, side) = (self.watch, self.side);
        let mut board = watch.board.lock();
        let log = &board.logs[side];
        let is_wanted = log.caught_up.as_ref().is_none_or(|caught_up| caught_up.began < log.wanted);
        let is_due = self.goal.is_none() && (is_wanted || watch.now() >= self.next_goal);
        // It vouches for every table of the current plan, so those must be followed first.
        if !is_due || board.planned != self.planned {
            return Ok(());
        }
        let (began, at) = (board.next_tick(), watch.context.clock.now());
        drop(board);
        let end = watch.context.ask(side, |it| it.as_change_logs().map(|logs| logs.log_end()).transpose())?;
        let end = end.ok_or_else(|| Error::new(NO_LOG))?;
        self.check_history(&end)?;
        let order = end.order.max(self.progress.read.order);
        self.goal = Some(Goal { began, at, end, planned: self.planned, order });
        Ok(())
    }

    pub(super) fn has_reached_goal(&self) -> bool {
        self.goal.as_ref().is_some_and(|goal| self.progress.visible.order >= goal.order)
    }

    /// The listener's marks must have been written.
    pub(super) fn finish_goal(&mut self) -> Result<()> {
        let Some(Goal { began, at, end, planned, .. }) = self.goal.take() else { return Ok(()) };
        self.inspect()?;
        let mut board = self.watch.board.lock();
        let (barrier, named) = (board.next_tick(), self.listener.named());
        let log = &mut board.logs[self.side];
        log.caught_up = Some(CaughtUp { began, at, end, planned, barrier, named, surprises: log.surprises });
        log.problem = None;
        (self.next_goal, self.has_caught_up) = (self.watch.now() + INTERVAL, true);
        Ok(())
    }
}
