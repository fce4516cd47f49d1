//! The source's change log, as a watch would feed it to the rechecker.

use std::collections::BTreeMap;
use std::time::Duration;

use rowproof_model::{
    ChangeLog, ChangeLogs, DateTime, LogCheck, LogOptions, LogPosition, LogProgress, Result, RowBuf, Side,
    Value, Watched,
};

use super::connection::Simulated;
use super::world::World;
use crate::live::LoggedVersions;
use crate::plan::TablePlan;
use crate::{Clock, Stop};

#[derive(Clone, Copy, Debug, Default)]
pub struct LogSetting {
    /// How long after a commit it is read, and how much later it is known to be visible.
    pub delay: Duration,
    pub visible_after: Duration,
    /// A column whose values the log does not tell.
    pub untold: Option<usize>,
}

pub struct Drain {
    versions: LoggedVersions,
    selector: String,
    keys: BTreeMap<i64, Vec<u8>>,
    read: Duration,
}

fn position(time: Duration) -> LogPosition {
    LogPosition { order: time.as_micros(), ..LogPosition::default() }
}

impl World {
    pub fn start_log(&self, plan: &TablePlan, from: Duration) -> LoggedVersions {
        let (versions, selector) = (LoggedVersions::default(), plan.subject.selector.clone());
        versions.start([selector.clone()], &position(from));
        let row = |id| RowBuf::from_iter([id, 0, 0, 0].map(Value::integer));
        let keys = self.setting.lives.keys().map(|&id| (id, plan.key_of(Side::Source, row(id).as_row())));
        let drain = Drain { versions: versions.clone(), selector, keys: keys.collect(), read: from };
        *self.drain.lock() = Some(drain);
        versions
    }

    pub fn read_log(&self) {
        let (Some(log), Some(drain)) = (self.setting.log, &mut *self.drain.lock()) else { return };
        let (from, to) = (drain.read, self.clock.elapsed().saturating_sub(log.delay).max(drain.read));
        let mut writes = Vec::new();
        for (&id, life) in &self.setting.lives {
            writes.extend((life.writes_by(from)..life.writes_by(to)).map(|write| (life.time_of(write), id)));
        }
        writes.sort_unstable();
        for transaction in writes.chunk_by(|one, other| one.0 == other.0) {
            for &(time, id) in transaction {
                if drain.versions.row(&drain.selector, &drain.keys[&id]) {
                    let cells = self.rows(Side::Source, id, time, false).pop().map(|row| {
                        let cells = row.as_row().split_each().enumerate();
                        Vec::from_iter(
                            cells.map(|(at, cell)| (Some(at) != log.untold).then(|| cell.to_buf())),
                        )
                    });
                    drain.versions.version(cells.as_deref());
                }
            }
            drain.versions.commit(transaction[0].0.as_micros());
        }
        drain.read = to;
        let visible = position(to.saturating_sub(log.visible_after));
        drain.versions.progress(&LogProgress { read: position(to), visible });
    }
}

/// The log is read while the rechecker sleeps.
impl Clock for World {
    fn elapsed(&self) -> Duration {
        self.clock.elapsed()
    }

    fn now(&self) -> DateTime {
        self.clock.now()
    }

    fn sleep(&self, duration: Duration, stop: &Stop) {
        self.clock.sleep(duration, stop);
        self.read_log();
    }
}

impl ChangeLogs for Simulated {
    fn check_log(&mut self, _tables: &[Watched], _options: &LogOptions) -> Result<LogCheck> {
        unreachable!()
    }

    fn change_log(&mut self, _options: &LogOptions) -> Result<Box<dyn ChangeLog>> {
        unreachable!()
    }

    fn log_end(&mut self) -> Result<LogPosition> {
        Ok(position(self.world.call()))
    }
}
