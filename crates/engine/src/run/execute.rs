//! Running a plan's tables: the scans, with the recheck threads beside them.

use std::sync::Arc;
use std::thread;

use rowproof_model::{Checkpoints, Error, Reporter, Verdict};

use super::collector::{Collector, Compared, KeySink};
use super::schedule::{Keys, Scheduler};
use super::table::TableRun;
use super::{PlanRun, Silent};
use crate::context::threads::is_in_turn;
use crate::live::{Follower, LoggedVersions, Rechecker};
use crate::plan::TablePlan;
use crate::scan::{Reader, fetch_together, groups};
use crate::throttle::Throttle;

/// Two, so that one can work while the other waits for a fence.
const RECHECK_THREADS: usize = 2;

/// What only some runs have.
#[derive(Default)]
struct Extras<'a> {
    checkpoints: Option<&'a dyn Checkpoints>,
    versions: Option<&'a LoggedVersions>,
    /// One that other runs share.
    throttle: Option<&'a Throttle>,
    key_sink: Option<&'a KeySink<'a>>,
}

impl PlanRun<'_> {
    /// Compares every row, or only `keys`.
    pub(crate) fn run(self, keys: Option<Keys>, reporter: &mut dyn Reporter) -> Compared {
        self.run_with(keys, None, reporter)
    }

    /// Like `run`. A scan skips the ranges in `checkpoints`, and saves those that it finishes.
    pub(super) fn run_with(
        self,
        keys: Option<Keys>,
        checkpoints: Option<&dyn Checkpoints>,
        reporter: &mut dyn Reporter,
    ) -> Compared {
        self.execute(keys, Extras { checkpoints, ..Extras::default() }, reporter)
    }

    /// Like `run`, with rechecks that consult the source's change log.
    pub(crate) fn run_with_versions(
        self,
        keys: Option<Keys>,
        versions: &LoggedVersions,
        reporter: &mut dyn Reporter,
    ) -> Compared {
        self.execute(keys, Extras { versions: Some(versions), ..Extras::default() }, reporter)
    }

    /// Compares every row. A run that `keeps_keys` passes each to `sink` as soon as it is found.
    pub(crate) fn find_keys(self, throttle: &Throttle, sink: &KeySink<'_>) -> Compared {
        self.execute(
            None,
            Extras { throttle: Some(throttle), key_sink: Some(sink), ..Extras::default() },
            &mut Silent,
        )
    }

    fn execute(self, keys: Option<Keys>, extras: Extras<'_>, reporter: &mut dyn Reporter) -> Compared {
        let (PlanRun { context, strategy, plan, .. }, Extras { checkpoints, versions, throttle, key_sink }) =
            (self, extras);
        reporter.planned(&plan.choices());
        let can_run = plan.can_run(strategy);
        let (plans, own_throttle): (Vec<&TablePlan>, _) =
            (plan.tables().filter(|_| can_run).collect(), Throttle::new(strategy));
        let readers: Vec<_> = plans
            .iter()
            .map(|plan| {
                Reader::new(context, strategy, plan, throttle.unwrap_or(&own_throttle)).with_reconnects()
            })
            .collect();
        let collector = Collector::new(self, &readers, key_sink, reporter);
        let decided = plan.decided().filter(|result| can_run || result.verdict == Verdict::Failed);
        decided.for_each(|result| collector.publish(result.clone()));
        let rechecker = strategy.live.as_ref().map(|live| {
            let rechecker =
                Rechecker::new(context, live, &strategy.temp_dir, &readers, &collector, keys.is_none());
            match versions {
                Some(versions) => rechecker.with_follower(Arc::new(Follower::new(versions))),
                None => rechecker,
            }
        });
        let scheduler = Scheduler {
            plan_run: self,
            readers: &readers,
            collector: &collector,
            rechecker: rechecker.as_ref(),
            checkpoints,
        };
        thread::scope(|scope| {
            for rechecker in rechecker.iter().cycle().take(if is_in_turn() { 0 } else { RECHECK_THREADS }) {
                scope.spawn(|| rechecker.work());
            }
            // Closes the queue even if a thread panics. Otherwise the scope would wait for ever.
            let _closer = CloseQueueOnDrop(rechecker.as_ref());
            context.reporting_locks(|| match keys {
                Some(keys) => scheduler.compare_keys(keys),
                None => scheduler.scan_all(),
            })
        });
        rechecker.iter().filter(|_| is_in_turn()).for_each(Rechecker::work);
        let mut compared = collector.close();
        compared.errors.splice(..0, plan.errors.iter().cloned());
        let explained =
            !compared.errors.is_empty() || compared.tables.iter().any(|table| !table.errors.is_empty());
        if compared.verdict() == Verdict::Failed && !explained {
            compared.errors.push(Error::interrupted());
        }
        compared.notes.splice(..0, plan.notes.iter().cloned());
        Compared { not_compared: plan.not_compared.clone(), ..compared }
    }
}

struct CloseQueueOnDrop<'a>(Option<&'a Rechecker<'a>>);

impl Drop for CloseQueueOnDrop<'_> {
    fn drop(&mut self) {
        self.0.into_iter().for_each(Rechecker::close);
    }
}

impl Scheduler<'_> {
    fn scan_all(self) {
        let context = self.plan_run.context;
        self.readers.iter().for_each(|reader| context.progress.expect(reader.plan.rows_to_read()));
        let open = parking_lot::Mutex::new(Vec::new());
        let divide = |small: &[usize]| groups(self.readers, small, self.plan_run.strategy.threads);
        self.each_group(&Vec::from_iter(0..self.readers.len()), divide, |group, threads, memory| {
            let readers = Vec::from_iter(group.iter().map(|&table| &self.readers[table]));
            let mut ahead = fetch_together(&readers, memory).into_iter();
            for &table in group {
                match TableRun::new(self, table, threads, memory, ahead.next()).run() {
                    Ok(()) if self.may_hide_moved_rows(table) => open.lock().push(table),
                    outcome => self.collector.scanned(table, outcome),
                }
            }
        });
        if self.rechecker.is_some() {
            context.progress.set_activity("rechecking".to_owned());
        }
        self.find_moved_rows(&open.into_inner());
    }
}
