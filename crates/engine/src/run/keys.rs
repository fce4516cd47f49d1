//! Comparing only some keys: those of an earlier run, or those that a repair has written.

use parking_lot::Mutex;
use rowproof_model::{Result, Side, Sides};

use super::router::FindingRouter;
use super::schedule::{Keys, Scheduler};
use crate::context::threads;
use crate::lookup::{
    BatchBudget, KeyRows, RowLookup, fetch_compared, look_outside_filter, scan_for_missed, take_batch,
};
use crate::merge::{FindingSink, compare_group};
use crate::queue::Queue;

/// The most keys that one table scan looks for. Long keys make it fewer.
const MAX_KEYS_FOR_A_SCAN: usize = 100_000;

/// Keys that a query may have missed, each with its table and the sides that did not return it.
type Unverified = Queue<(usize, RowLookup, Sides<bool>)>;

impl Scheduler<'_> {
    pub(super) fn compare_keys(self, keys: Keys) {
        let unverified = Mutex::new(Unverified::new(&self.plan_run.strategy.temp_dir));
        let outcome = self.compare_each(keys, Some(&unverified)).and_then(|()| {
            let mut scanned = Keys::new(&self.plan_run.strategy.temp_dir);
            self.scan_unverified(unverified.into_inner(), &mut scanned)?;
            self.compare_each(scanned, None)
        });
        (0..self.readers.len()).for_each(|table| self.collector.scanned(table, outcome.clone()));
    }

    fn compare_each(self, keys: Keys, unverified: Option<&Mutex<Unverified>>) -> Result<()> {
        let (keys, strategy) = (Mutex::new(keys), self.plan_run.strategy);
        let budget = BatchBudget::of(strategy.batching.list_keys).with_scans(strategy);
        let work = || loop {
            let mut batch = take_batch(&mut keys.lock(), budget, |(table, lookup)| {
                (self.readers[*table].plan, lookup.bytes)
            })?;
            if batch.is_empty() {
                return Ok(());
            }
            for some in batch.chunk_by_mut(|one, other| one.0 == other.0) {
                let (table, lookups) = (some[0].0, some.iter_mut().map(|(_, lookup)| lookup).collect());
                // The table's reader keeps the error.
                let _ = self
                    .compare_some(table, lookups, unverified)
                    .map_err(|error| self.readers[table].halt(error));
            }
        };
        threads::in_parallel(self.plan_run.strategy.threads, work).into_iter().collect()
    }

    fn scan_unverified(self, mut unverified: Unverified, scanned: &mut Keys) -> Result<()> {
        while unverified.len() > 0 {
            let mut batch =
                take_batch(&mut unverified, BatchBudget::of(MAX_KEYS_FOR_A_SCAN), |(table, lookup, _)| {
                    (self.readers[*table].plan, lookup.key.len() / 8)
                })?;
            batch.sort_by_key(|&(table, ..)| table);
            for some in batch.chunk_by_mut(|one, other| one.0 == other.0) {
                let reader = &self.readers[some[0].0];
                let mut some =
                    Vec::from_iter(some.iter_mut().map(|(_, lookup, not_found)| (lookup, *not_found)));
                let _ = scan_for_missed(reader, &mut some).map_err(|error| reader.halt(error));
            }
            batch.into_iter().try_for_each(|(table, lookup, _)| scanned.push(&(table, lookup)))?;
        }
        Ok(())
    }

    fn compare_some(
        self,
        table: usize,
        mut lookups: Vec<&mut RowLookup>,
        unverified: Option<&Mutex<Unverified>>,
    ) -> Result<()> {
        let reader = &self.readers[table];
        let all = Vec::from_iter(lookups.iter().map(|lookup| &**lookup));
        let groups: Sides<Vec<KeyRows>> =
            threads::try_both(|side| fetch_compared(reader, (side, false), &all))?;
        let (mut router, mut gone) = (FindingRouter::new(self, table), Vec::new());
        for (at, lookup) in lookups.drain(..).enumerate() {
            let rows: Sides<&[_]> = groups.as_ref().map(|groups| groups[at].rows.as_slice());
            let not_found = rows.map(<[_]>::is_empty);
            let needs_check = |&side: &Side| not_found[side] && lookup.may_be_missed(reader.plan, side);
            if let Some(unverified) = unverified.filter(|_| Side::BOTH.iter().any(needs_check)) {
                unverified.lock().push(&(table, lookup.clone(), not_found))?;
            } else if not_found.all(|&not_found| not_found) && !lookup.left_filter {
                gone.push(lookup);
            } else {
                let findings = compare_group(reader.plan, reader.strategy, rows)?;
                findings.iter().try_for_each(|finding| router.found(finding.with_key(&lookup.key)))?;
                if let [_, row, ..] = rows.source
                    && reader.plan.may_share_keys()
                {
                    router.repeated_in_sources(&lookup.key, row.as_row())?;
                }
            }
        }
        look_outside_filter(reader, &mut gone)?;
        gone.retain(|lookup| lookup.left_filter);
        if gone.is_empty() { Ok(()) } else { self.compare_some(table, gone, None) }
    }
}
