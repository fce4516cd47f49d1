//! One reader of a log: the tables that it follows, and their stamps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rowproof_model::{
    ChangeLog, Changes, Error, LogPosition, LogProgress, Logged, Result, Row, RowBuf, Side, Watched,
};

use super::Watch;
use super::board::{TableId, Tick};
use super::catch_up::Goal;
use super::check::{NO_LOG, check_log, watched};
use super::listener::Listener;
use crate::context::CancelGuard;
use crate::plan::TablePlan;

pub(super) struct Following<'w> {
    pub watch: &'w Watch<'w>,
    pub side: Side,
    pub log: Box<dyn ChangeLog>,
    _guard: CancelGuard<'w>,
    pub listener: Listener<'w>,
    pub progress: LogProgress,
    /// The plan whose tables it follows.
    pub planned: Tick,
    /// The tables that the server was last asked about. `None` if its answer may be out of date.
    asked: Option<Vec<(TableId, Watched)>>,
    listing: Option<String>,
    pub goal: Option<Goal>,
    pub next_goal: Duration,
    pub has_caught_up: bool,
}

impl<'w> Following<'w> {
    pub(super) fn new(
        watch: &'w Watch<'w>,
        side: Side,
        (log, guard): (Box<dyn ChangeLog>, CancelGuard<'w>),
        position: LogPosition,
    ) -> Self {
        Following {
            watch,
            side,
            log,
            _guard: guard,
            listener: Listener::new(watch, side),
            progress: LogProgress { read: position.clone(), visible: position },
            planned: 0,
            asked: None,
            listing: None,
            goal: None,
            next_goal: Duration::ZERO,
            has_caught_up: false,
        }
    }

    /// Returns whether there may be more to do at once.
    pub(super) fn step(&mut self) -> Result<bool> {
        self.follow_plan()?;
        self.set_goal()?;
        let mut has_moved = false;
        if !self.has_reached_goal() {
            let progress = self.log.read(&mut self.listener)?;
            self.check_history(&progress.read)?;
            has_moved = progress.read.order > self.progress.read.order;
            self.progress = progress;
        }
        let has_reached = self.has_reached_goal();
        if has_reached {
            self.listener.flush()?;
        }
        let has_named = self.listener.publish(&self.progress)?;
        if has_reached {
            self.finish_goal()?;
        }
        Ok(has_moved || has_named || has_reached)
    }

    pub(super) fn check_history(&self, position: &LogPosition) -> Result<()> {
        match position.history == self.progress.read.history {
            true => Ok(()),
            false => Err(Error::new("the server has begun another log, as after a failover")),
        }
    }

    fn follow_plan(&mut self) -> Result<()> {
        let (watch, side) = (self.watch, self.side);
        let board = watch.board.lock();
        if board.planned == self.planned && self.asked.is_some() {
            return Ok(());
        }
        let plans = Vec::from_iter(board.plans().map(|(id, plan)| (id, Arc::clone(plan))));
        self.planned = board.planned;
        drop(board);
        let tables = Vec::from_iter(plans.iter().map(|(_, plan)| watched(plan, side)));
        let asked =
            Vec::from_iter(plans.iter().zip(&tables).map(|((id, _), it)| (*id, without_estimates(it))));
        if self.asked.as_ref() == Some(&asked) {
            return Ok(());
        }

        let check = check_log(&watch.context, side, &tables, &watch.options.logs[side])?;
        let check = check.ok_or_else(|| Error::new(NO_LOG))?;
        if let Some(lack) = check.lacks.first() {
            return Err(Error::new(&lack.problem));
        }
        let mut logged = BTreeMap::from_iter(plans.iter().map(|(id, _)| *id).zip(check.tables));
        let is_followed = |id: &TableId| matches!(logged.get(id), Some(Logged::Rows | Logged::Coarsely(_)));
        let (plans, tables): (Vec<(TableId, Arc<TablePlan>)>, Vec<Watched>) =
            plans.into_iter().zip(tables).filter(|((id, _), _)| is_followed(id)).unzip();
        self.log.follow(&tables)?;
        if side == Side::Source {
            watch
                .versions
                .start(plans.iter().map(|(_, plan)| plan.subject.selector.clone()), &self.progress.read);
            watch.versions.progress(&self.progress);
        }

        let (mut board, mut unfollowed, mut new) = (watch.board.lock(), Vec::new(), Vec::new());
        for (&id, table) in &mut board.tables {
            table.logged[side] = logged.remove(&id);
            match matches!(table.logged[side], Some(Logged::Rows | Logged::Coarsely(_))) {
                true => new.extend(table.stamps[side].is_none().then_some(id)),
                false => unfollowed.extend(table.stamps[side].take().map(|_| id)),
            }
        }
        for &id in &new {
            board.require_comparison(id, &format!("the {side}'s log has only now begun to follow it"), 0);
            // Commits that the log passed over before it followed the table must be visible to the comparison.
            board.renew_need(id);
        }
        board.logs[side].unlogged = check.unlogged;
        watch.save_tables(&board, unfollowed.into_iter().chain(new))?;
        (self.listener.tables, self.asked, self.goal) = (plans, Some(asked), None);
        self.next_goal = Duration::ZERO;
        Ok(())
    }

    /// Has every table compared again that has changed in a way which the log does not show.
    pub(super) fn inspect(&mut self) -> Result<()> {
        let (side, mut bypassed) = (self.side, Bypassed::default());
        let stamps = self.log.inspect(&mut bypassed)?;
        if stamps.tables.len() != self.listener.tables.len() {
            return Err(Error::new("the catalog was not inspected for every table"));
        }
        let (mut board, mut changed) = (self.watch.board.lock(), Vec::new());
        let tick = board.next_tick();
        for (at, ((id, plan), stamp)) in self.listener.tables.iter().zip(stamps.tables).enumerate() {
            let Some(table) = board.tables.get_mut(id) else { continue };
            let before = table.stamps[side].replace(stamp.clone());
            let is_altered = before.as_ref().is_some_and(|before| *before != stamp);
            if is_altered {
                self.asked = None;
            }
            let altered = || is_altered.then(|| "its definition or its storage has changed".to_owned());
            match bypassed.0.remove(&at).or_else(altered) {
                Some(reason) => {
                    board.lose_proof(*id, &format!("on the {side}, {reason}"), tick);
                    board.logs[side].surprises += 1;
                    if side == Side::Source {
                        self.watch.versions.doubt(&plan.subject.selector);
                    }
                }
                // A first stamp vouches only for a comparison that begins after it.
                None if before.is_none() => {
                    board.require_comparison(
                        *id,
                        &format!("the {side}'s log has only now begun to follow it"),
                        0,
                    );
                }
                None => continue,
            }
            changed.push(*id);
        }
        // A first listing may already be newer than the plan.
        if self.listing.replace(stamps.listing.clone()) != Some(stamps.listing) || self.asked.is_none() {
            board.want_plan();
        }
        self.watch.save_tables(&board, changed)
    }
}

/// What stays the same from one plan to the next while the table does.
fn without_estimates(watched: &Watched) -> Watched {
    let mut watched = watched.clone();
    (watched.table.rows, watched.table.bytes, watched.table.storage) = (None, None, None);
    watched
}

/// The tables that an inspection names, by their positions, and why.
#[derive(Default)]
struct Bypassed(BTreeMap<usize, String>);

impl Changes for Bypassed {
    fn row(&mut self, table: usize, _key: Row<'_>) -> Result<bool> {
        self.table(table, "a write bypassed the log").map(|()| false)
    }

    fn version(&mut self, _values: Option<&[Option<RowBuf>]>) -> Result<()> {
        Ok(())
    }

    fn rows(&mut self, table: usize, _columns: &[usize], values: Row<'_>) -> Result<()> {
        self.row(table, values).map(drop)
    }

    fn table(&mut self, table: usize, reason: &str) -> Result<()> {
        self.0.entry(table).or_insert_with(|| reason.to_owned());
        Ok(())
    }

    fn commit(&mut self, _order: u128) -> Result<()> {
        Ok(())
    }
}
