//! What the threads of a run share, and how they are divided among its tables.

use std::sync::atomic::{AtomicUsize, Ordering};

use rowproof_model::Checkpoints;

use super::PlanRun;
use super::collector::Collector;
use crate::context::threads;
use crate::live::Rechecker;
use crate::lookup::RowLookup;
use crate::queue::Queue;
use crate::scan::Reader;

/// Keys to compare again, each with its table's position in `Plan::tables`.
pub(crate) type Keys = Queue<(usize, RowLookup)>;

#[derive(Clone, Copy)]
pub(super) struct Scheduler<'a> {
    pub plan_run: PlanRun<'a>,
    pub readers: &'a [Reader<'a>],
    pub collector: &'a Collector<'a>,
    pub rechecker: Option<&'a Rechecker<'a>>,
    pub checkpoints: Option<&'a dyn Checkpoints>,
}

impl Scheduler<'_> {
    /// Calls `work` for each table, with the threads and the memory that it may use. Tables that are not worth
    /// splitting get a thread each. The others get all the threads, in turn.
    pub(super) fn each_table(self, tables: &[usize], work: impl Fn(usize, usize, usize) + Sync) {
        let alone = |small: &[usize]| small.iter().map(|&table| vec![table]).collect();
        self.each_group(tables, alone, |group, threads, memory| {
            group.iter().for_each(|&table| work(table, threads, memory));
        });
    }

    /// Like `each_table`, where a thread takes a whole one of the groups into which `divide` puts the small tables.
    pub(super) fn each_group(
        self,
        tables: &[usize],
        divide: impl FnOnce(&[usize]) -> Vec<Vec<usize>>,
        work: impl Fn(&[usize], usize, usize) + Sync,
    ) {
        let strategy = self.plan_run.strategy;
        let (large, small): (Vec<_>, Vec<_>) =
            tables.iter().copied().partition(|&at| self.readers[at].plan.is_large(strategy));
        let small = divide(&small);
        let (threads, next) = (strategy.threads.min(small.len()).max(1), AtomicUsize::new(0));
        threads::in_parallel(threads, || {
            while let Some(group) = small.get(next.fetch_add(1, Ordering::Relaxed)) {
                work(group, 1, strategy.sort_memory() / threads);
            }
            self.collector.publish_finished();
        });
        for table in large {
            work(&[table], strategy.threads, strategy.sort_memory());
            self.collector.publish_finished();
        }
    }
}
