//! Keeping one side's log open and read. This waits for nothing but the log and the disk, so that a target which is
//! stuck never makes a server keep its log.

use std::time::Duration;

use rowproof_model::{Error, ErrorKind, LogPosition, LogStart, Result, Side};

use super::Watch;
use super::check::{NO_LOG, check_log, watched};
use super::follow::Following;
use super::store::position_key;
use super::table::back_off;

/// How long a log may be lost before its tables fall back on the sweep.
const PATIENCE: Duration = Duration::from_secs(10);

/// How often a log that lacks a setting or a privilege is asked about again.
const LACK_INTERVAL: Duration = Duration::from_secs(30);

/// How often the position is saved, and the log before it released.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Drain<'w> {
    watch: &'w Watch<'w>,
    side: Side,
    following: Option<Following<'w>>,
    /// Every change up to here has been saved as a mark or judged.
    saved: Option<LogPosition>,
    next_save: Duration,
    next_try: Duration,
    failures: u32,
    /// When it last read from the log, in this process.
    last_read: Option<Duration>,
}

impl<'w> Drain<'w> {
    pub(super) fn new(watch: &'w Watch<'w>, side: Side) -> Result<Self> {
        let (saved, now) = (watch.load(&position_key(side))?, watch.now());
        Ok(Drain {
            watch,
            side,
            following: None,
            saved,
            next_save: now,
            next_try: now,
            failures: 0,
            last_read: None,
        })
    }

    pub(super) fn step(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.watch.board.lock().logs[self.side].is_replaced) {
            (self.following, self.failures) = (None, 0);
            self.lose("its server has been replaced".to_owned(), Duration::ZERO);
        }
        let outcome = match self.following.take() {
            Some(following) => self.read(following),
            None if self.watch.now() >= self.next_try => self.open().map(|()| true),
            None => {
                self.give_up_if_due();
                Ok(false)
            }
        };
        outcome.or_else(|error| {
            self.watch.context.stop.check()?;
            self.failures = self.failures.saturating_add(1);
            // Planning finds out whether the address now leads to another server.
            if error.kind() == ErrorKind::Disconnected {
                self.watch.board.lock().want_plan();
            }
            self.lose(self.watch.in_words(&error), back_off(self.failures));
            self.give_up_if_due();
            Ok(false)
        })
    }

    fn lose(&mut self, problem: String, pause: Duration) {
        if self.side == Side::Source {
            self.watch.versions.stop();
        }
        self.next_try = self.watch.now().saturating_add(pause);
        let mut board = self.watch.board.lock();
        let tick = board.tick;
        let log = &mut board.logs[self.side];
        (log.problem, log.position, log.waiting_for) = (Some(problem), None, None);
        // A mark of a commit that is not visible yet will be made again, since the log is reopened from before it.
        (log.ready, log.unready_since) = (tick, None);
        log.surprises += 1;
    }

    fn give_up_if_due(&mut self) {
        if self.last_read.is_none_or(|last| self.watch.now() >= last + PATIENCE) {
            self.watch.board.lock().logs[self.side].is_down = true;
        }
    }

    fn open(&mut self) -> Result<()> {
        let (watch, side) = (self.watch, self.side);
        let (context, options) = (&watch.context, &watch.options.logs[side]);
        let tables = Vec::from_iter(watch.board.lock().plans().map(|(_, plan)| watched(plan, side)));
        let obstacle = match check_log(context, side, &tables, options)? {
            None => Some((NO_LOG.to_owned(), Duration::MAX)),
            Some(check) if check.lacks.is_empty() => None,
            Some(check) => Some((
                Vec::from_iter(check.lacks.into_iter().map(|lack| lack.problem)).join("; "),
                LACK_INTERVAL,
            )),
        };
        if let Some((problem, pause)) = obstacle {
            self.lose(problem, pause);
            watch.board.lock().logs[side].is_down = true;
            return Ok(());
        }
        let log =
            context.ask(side, |it| it.as_change_logs().map(|logs| logs.change_log(options)).transpose())?;
        let mut log = log.ok_or_else(|| Error::new(NO_LOG))?;
        let guard = context.stop.guard(log.canceller())?;
        let mut waiting = |what: &str| watch.board.lock().logs[side].waiting_for = Some(what.to_owned());
        watch.board.lock().logs[side].reopened_by = self.last_read.map(|last| last + PATIENCE);
        let start = log.start(self.saved.as_ref(), &mut waiting);
        watch.board.lock().logs[side].reopened_by = None;
        let start = start?;
        self.note_gap(&start)?;
        self.save(&start.position)?;
        watch.board.lock().logs[side].is_down = false;
        self.following = Some(Following::new(watch, side, (log, guard), start.position));
        Ok(())
    }

    /// Must be saved before the position is, which would hide the gap from the next watch.
    fn note_gap(&self, start: &LogStart) -> Result<()> {
        let (side, mut board) = (self.side, self.watch.board.lock());
        board.logs[side].waiting_for = None;
        let reason = match (&start.gap, &self.saved) {
            (Some(gap), _) => format!("on the {side}, {gap}"),
            (None, Some(saved)) if saved.history == start.position.history => return Ok(()),
            (None, _) => format!("the {side}'s log is not the one that was followed, as after a failover"),
        };
        let followed = board.tables.iter().filter(|(_, table)| table.stamps[side].is_some());
        let (followed, tick) = (Vec::from_iter(followed.map(|(&id, _)| id)), board.next_tick());
        followed.iter().for_each(|&id| board.lose_proof(id, &reason, tick));
        self.watch.save_tables(&board, followed)
    }

    fn save(&mut self, position: &LogPosition) -> Result<()> {
        let watch = self.watch;
        watch.or_end(watch.state.write(&[watch.put(position_key(self.side), position)?], true))?;
        (self.saved, self.next_save) = (Some(position.clone()), watch.now() + SAVE_INTERVAL);
        Ok(())
    }

    /// After an error the reader is dropped, with the marks that it has not written.
    fn read(&mut self, mut following: Following<'w>) -> Result<bool> {
        let is_busy = following.step()?;
        let visible = following.progress.visible.clone();
        if self.watch.now() >= self.next_save && self.saved.as_ref() != Some(&visible) {
            following.listener.flush()?;
            self.save(&visible)?;
            following.log.release(&visible)?;
        }
        // A log that opens and then always fails at the same place is not working.
        if following.has_caught_up {
            (self.failures, self.last_read) = (0, Some(self.watch.now()));
        }
        self.following = Some(following);
        Ok(is_busy)
    }
}
